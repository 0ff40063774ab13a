"""The mean of a dear quantity, sharpened by a cheap one that is known on more rules.

This is the regression estimator for sampling in two phases.
"""

import numpy as np
from scipy import stats

from mfsgd.checks import Array

CONFIDENCE = 0.99


def estimate(dear: Array, cheap: Array, more: int = 0) -> tuple[Array, Array]:
    """Return the mean, and the half-width of its confidence interval after `more` dear rules.

    Both have a rule on each index of the first axis, and `dear` is NaN where it is unknown. If it
    is known on every rule, these are the plain mean and Student's interval.
    """
    cheap = np.broadcast_to(cheap, dear.shape)
    known = np.isfinite(dear)
    n, mean, centre = known.sum(axis=0), dear.mean(axis=0, where=known), cheap.mean(0, where=known)
    y, z = np.where(known, dear - mean, 0), np.where(known, cheap - centre, 0)
    yy, yz, zz = ((a * b).sum(axis=0) for a, b in [(y, y), (y, z), (z, z)])
    used = (n < len(dear)) & (zz > n * (1e-5 * centre) ** 2)  # else z is only rounding
    zz, gap = np.where(used, zz, np.inf), cheap.mean(axis=0) - centre
    residual = np.maximum(yy - yz**2 / zz, 0) / (n - 1 - used)
    some, every = n + more, len(dear) + more
    variance = yy / (n - 1) / every + residual * (1 / some - 1 / every + gap**2 / zz * n / some)
    quantile = stats.t.ppf((1 + CONFIDENCE) / 2, some - 1 - used)
    return mean + yz / zz * gap, quantile * np.sqrt(variance)
