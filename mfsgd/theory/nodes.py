"""Random quadrature rules for μ₀ and for π, quasi-Monte Carlo wherever the law is known."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri
from scipy.stats import qmc

from mfsgd.checks import Array
from mfsgd.model.data import Table, TwoGaussians
from mfsgd.model.problem import Problem

ROWS_A_PARTICLE = 16
"""Random rows converge more slowly than scrambled particles, so there are more of them."""


@dataclass(frozen=True)
class Nodes:
    """Particles W with masses ω, which stand for μ₀, and rows (x, y) with masses π."""

    W: Array
    omega: Array
    x: Array
    y: Array
    pi: Array


def _normals(rng: np.random.Generator, count: int, k: int) -> tuple[Array, Array]:
    """Return points and masses for N(0, I_k), from a scrambled Sobol' sequence.

    The points are spread too widely and then weighted back, so that the integrand fades at the
    faces of the unit cube. Otherwise the Gaussian's tails would set the rate of convergence.
    """
    u = qmc.Sobol(k, bits=30, seed=rng).random(count) + 2.0**-31
    spread = 1 + 1.5 / (k + 1)
    z = spread * ndtri(u)
    exponent = (spread**-2 - 1) * (z * z).sum(axis=1) / 2
    mass = np.exp(exponent - exponent.max())
    return z, mass / mass.sum()


def rows(problem: Problem, particles: int) -> int:
    """Return how many rows go with so many particles."""
    if isinstance(problem.data, TwoGaussians):
        return 2 * particles
    drawn = ROWS_A_PARTICLE * particles
    return min(drawn, len(problem.data.y)) if isinstance(problem.data, Table) else drawn


def _data(problem: Problem, rng: np.random.Generator, n: int) -> tuple[Array, Array, Array]:
    data = problem.data
    if isinstance(data, TwoGaussians):
        z, mass = _normals(rng, n // 2, data.d)
        y = np.repeat([1.0, -1.0], n // 2)
        return (1 + data.delta * y)[:, None] * np.tile(z, (2, 1)), y, np.tile(mass, 2) / 2
    if isinstance(data, Table):
        chosen = np.sort(rng.choice(len(data.y), n, replace=False))
        return data.x[chosen], data.y[chosen], np.full(n, 1 / n)
    return *data.sample(rng, n), np.full(n, 1 / n)


def draw(problem: Problem, particles: int, scramble: int) -> Nodes:
    """Return one of many independent rules. `particles` is a power of 2."""
    rng = np.random.default_rng([particles, scramble])
    if callable(problem.init):
        W, omega = problem.initial_weights(rng, particles), np.full(particles, 1 / particles)
    else:
        z, omega = _normals(rng, particles, problem.normals)
        W = problem.weights_from_normals(z)
    return Nodes(W, omega, *_data(problem, rng, rows(problem, particles)))
