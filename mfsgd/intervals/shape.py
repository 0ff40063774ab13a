"""The ends of an interval in standard deviations, from the quantiles of narrow networks.

What a quantile has beyond the Gaussian's is of order 1/N (Cornish and Fisher's expansion), and
stays so for a risk near its minimum, which is a sum of squares.
"""

import numpy as np
from scipy.special import ndtr, ndtri

from mfsgd.checks import Array

GRID = np.linspace(-3.6, 3.6, 37)
"""The Gaussian's quantiles, at whose odds those of the networks are kept."""
MARGIN = 0.25


def ends(quantiles: Array, share: Array, level: float) -> Array:
    """Return them for a law that keeps `share` of what these quantiles have beyond GRID."""
    z, found = ndtri((1 + level) / 2), []
    for q in (GRID[:, None] + share * (quantiles - GRID[:, None])).T:
        side = 1 if np.interp([-z, z], GRID, q).sum() > 0 else -1
        q = side * q[::side]  # now the lower tail is the short one
        # A sum of squares has a sharp edge there, and an end a little inside it would lose many
        # networks. So that end steps back, and the other gives up what this gains.
        short = np.interp(-z, GRID, q)
        short = max(short - MARGIN, min(short, -z))
        below = ndtr(np.interp(short, q, GRID, left=-np.inf))
        found.append(np.sort([side * short, side * np.interp(ndtri(level + below), GRID, q)]))
    return np.transpose(found)
