"""How strong the added noise is, and whether first order in it can be trusted."""

import math
import warnings
from functools import cached_property

import numpy as np

from mfsgd import checks
from mfsgd.model.problem import Problem
from mfsgd.theory.doubts import AccuracyWarning

MILD_FOR_VARIANCE, MILD_FOR_SHIFT = 0.25, 1.0
"""First order holds to about 10% while the noise adds at most this share to the weights' initial
mean square. That was measured on the paper's task, for d = 1, 10 and 40."""


def strength(N: int | None, beta: float, noise_std: float) -> float:
    """Return s² N^(1 − 2β), the variance that the noise gives a coordinate in unit time."""
    width = math.inf if N is None else checks.integer("N", N)
    beta = checks.real("beta", beta, 0.5, infinite=True)
    s = checks.real("noise_std", noise_std)
    return 0.0 if math.isinf(beta) else s * s * width ** (1 - 2 * beta)


class Spreading:
    """Compares what the noise adds to the weights by the time T with their initial size."""

    def __init__(self, problem: Problem, T: float) -> None:
        self._problem, self._T = problem, T

    @cached_property
    def _start(self) -> float:
        W, omega = self._problem.mu0.nodes(np.random.default_rng(0), 128)
        return omega @ np.sum(W * W, axis=1)

    def warn_past(self, share: float, noise: float, remedy: str, depth: int) -> None:
        """Warn if noise of this strength adds more than that share to the mean of |w|²."""
        if (added := noise * self._T * self._problem.p) > share * self._start:
            warnings.warn(
                f"first order in the noise may be far off: by t = {self._T:g} it adds "
                f"{added:.2g} to the mean of |w|², which starts at {self._start:.2g}. {remedy}",
                AccuracyWarning,
                stacklevel=depth,
            )
