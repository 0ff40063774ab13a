"""Observables as functions of r = |w|: their values, and the test functions that they define."""

import numpy as np

from mfsgd.checks import Array
from mfsgd.model.observables import Observable
from mfsgd.model.problem import Problem
from mfsgd.theory import laws
from mfsgd.theory.neurons import Neurons


class NotRadial(ValueError):
    """The problem, or an observable, is not invariant under rotation."""


def _along_axis(observable: Observable, r: Array, d: int) -> Array:
    """Return f(r e₁)."""
    if observable.kind != "own":
        return r if observable.kind == "norm" else r * r
    W = np.zeros((r.size, d))
    W[:, 0] = r
    values = observable.values(W)
    if not np.all(np.isfinite(values)):
        raise ValueError(
            f"observables: {observable.name} is not finite at |w| = "
            f"{r[~np.isfinite(values)][0]:.3g}"
        )
    return values


def require_radial(observable: Observable, problem: Problem, r: Array | None = None) -> None:
    """Refuse an observable that is not a function of |w|, judging it at the radii r."""
    if observable.kind == "output":
        raise NotRadial(f"{observable.name} depends on the direction of w")
    if observable.kind != "own":
        return
    rng = np.random.default_rng(0)
    if r is None:
        r = laws.initial_law(problem).ppf(rng.uniform(size=64))
    u = rng.standard_normal((r.size, problem.d))
    W = r[:, None] * u / np.linalg.norm(u, axis=1, keepdims=True)
    expected = _along_axis(observable, r, problem.d)
    if not np.allclose(observable.values(W), expected, 1e-6, 1e-9 * np.abs(expected).max()):
        raise NotRadial(f"{observable.name} depends on the direction of w")


def _derivatives(observable: Observable, r: Array, step: Array, d: int) -> tuple[Array, Array]:
    """Return f′ and f″ at r ≥ 0, for a user's f by five-point differences.

    A step as long as the distance between particles lets no kink of f slip between them.
    """
    if observable.kind == "norm":
        return np.ones_like(r), np.zeros_like(r)
    if observable.kind == "norm2":
        return 2 * r, np.full_like(r, 2.0)
    centre = np.maximum(r, 2.5 * step)
    f = np.array([_along_axis(observable, centre + k * step, d) for k in range(-2, 3)])
    f -= f[2]
    second = np.array([-1, 16, 0, 16, -1]) @ f / (12 * step**2)
    return np.array([1, -8, 0, 8, -1]) @ f / (12 * step) + (r - centre) * second, second


def linearise(
    observable: Observable, neurons: Neurons, omega: Array, spacing: Array
) -> tuple[float, Array, float]:
    """Return an observable's value, the rows f, f′ and f″ at the particles, and f′(0+).

    For the risk, f is its derivative in the measure, −E_π[(y − ḡ) σ*(·, x)].
    """
    grid = neurons.grid
    if observable.kind == "risk":
        g = neurons.output(omega)
        c = -grid.residual(g)
        return grid.risk(g), np.array(neurons.combine(c)), float(grid.cone @ c)
    d, least = grid.problem.d, 1e-4 * grid.problem.init_scale
    r = np.maximum(neurons.r, 0)
    f = _along_axis(observable, r, d)
    p, q = _derivatives(observable, r, np.maximum(np.minimum(spacing, r / 8), least), d)
    tip = 0.0
    if grid.pointed:
        tip = float(_derivatives(observable, np.zeros(1), np.full(1, least), d)[0][0])
        part, step, spike = neurons.positive_part
        f, p, q = f + tip * (part - r), (p - tip) * (r > 0) + tip * step, q * step + tip * spike
    return float(omega @ f), np.array([f, p, q]), tip


def measure(observable: Observable, neurons: Neurons, omega: Array) -> float:
    """Return an observable's value under the masses ω at positive radii."""
    if observable.kind == "risk":
        return neurons.grid.risk(neurons.output(omega))
    return float(omega @ _along_axis(observable, neurons.r, neurons.grid.problem.d))
