"""The laws of r = |w| under μ₀ and of ρ = |x| under π, and quadrature rules for them.

Both rules are trapezoid rules in a logarithmic variable, which converge faster than any power
of the step on smooth integrands.
"""

from typing import Any

import numpy as np
from scipy import stats
from scipy.special import expit

from mfsgd.checks import Array
from mfsgd.model.problem import Problem

TAIL = 1e-12
"""The mass that a rule may leave out."""


def initial_law(problem: Problem) -> Any:
    """Return the law of |w| under μ₀, as a frozen law of scipy.stats."""
    d = problem.d
    if problem.init == "gaussian":
        return stats.chi(d, scale=problem.init_scale / np.sqrt(d))
    return stats.powerlaw(d, scale=problem.init_scale * np.sqrt((d + 2) / d))


def particles(problem: Problem, h: float) -> tuple[Array, Array, Array]:
    """Return radii r_j, masses ω_j and spacings that stand for μ₀, about h apart in log r.

    The nodes thin out towards the origin, and crowd towards the edge of a ball.
    """
    law, d = initial_law(problem), problem.d
    ball = problem.init == "ball"
    if ball:
        h *= min(1.0, 2 / np.sqrt(d))  # this law is 1/d wide, where χ_d is 1/√d wide
    low = np.log(max(law.ppf(TAIL), 1e-8 * problem.init_scale))
    high = np.log(law.isf(TAIL))
    knee = np.log(min(problem.init_scale, 1.0)) - 3
    xi = np.arange(max(low, knee - 3), high + 0.1 + 24 * h, h)
    x, dx = xi - np.exp(knee - xi), h * (1 + np.exp(knee - xi))
    if ball:
        x, dx = high - h * np.logaddexp(0, (high - x) / h), dx * expit((high - x) / h)
    keep = (x > low - 1) & (x <= high) & (dx > 1e-9 * h)
    r, spacing = np.exp(x[keep]), np.exp(x[keep]) * dx[keep]
    omega = law.pdf(r) * spacing
    return r, omega / omega.sum(), spacing


def data_rule(problem: Problem, h: float) -> tuple[Array, Array, Array]:
    """Return whole numbers i, the masses of the nodes ρ_i = exp((i + ½)h), and E[y | ρ_i]."""
    d, delta = problem.d, problem.data.delta
    masses, laws = [], [stats.chi(d, scale=1 + y * delta) for y in (1, -1)]
    # Inputs shorter than this are all alike to the network, so the first node takes their mass.
    shortest = max(laws[1].ppf(TAIL), 1e-4 / max(problem.init_scale, 1.0))
    i = np.arange(np.floor(np.log(shortest) / h), np.log(laws[0].isf(TAIL)) / h)
    rho = np.exp((i + 0.5) * h)
    for law in laws:
        mass = law.pdf(rho) * rho * h
        mass[0] += max(1 - mass.sum(), 0) if law.cdf(rho[0]) > 10 * TAIL else 0
        masses.append(mass / mass.sum() / 2)
    total = masses[0] + masses[1]
    keep = total > TAIL * h
    return i[keep], total[keep], (masses[0] - masses[1])[keep] / total[keep]
