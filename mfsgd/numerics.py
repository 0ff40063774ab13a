"""The numerics versions, which stores and figures' fingerprints hold."""

VERSIONS = {"sgd": 1, "theory": 1, "mnist": 1}
"""Raise an engine's whenever its draws, its steps or a built-in observable change, and the theory's
whenever a solver changes a figure by more than its tolerance."""
