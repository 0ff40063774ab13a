"""Mini-batch and noisy SGD in wide two-layer networks: simulation, and the limit it tends to."""

from mfsgd.checks import DivergenceError
from mfsgd.model.data import TwoGaussians
from mfsgd.model.problem import Problem

__all__ = ["DivergenceError", "Problem", "TwoGaussians"]
