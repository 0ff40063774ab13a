"""The warnings that come with a prediction."""


class SolverWarning(UserWarning):
    """Something that whoever reads a prediction should know."""


class AccuracyWarning(SolverWarning):
    """The solver's estimate of its own error is above the tolerance."""
