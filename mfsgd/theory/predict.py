"""Choose a solver. The radial one goes to finer and finer resolutions, until two in a row agree."""

import warnings
from collections.abc import Iterator
from itertools import product

import numpy as np
from numpy.typing import ArrayLike

from mfsgd import checks
from mfsgd.checks import Array
from mfsgd.model.data import TwoGaussians
from mfsgd.model.observables import Observable, Observables, require_fit, resolve
from mfsgd.model.problem import Problem
from mfsgd.theory import general, profiles
from mfsgd.theory.adjoint import points
from mfsgd.theory.backward import Solution, sweep
from mfsgd.theory.forward import Flow
from mfsgd.theory.laws import Particles
from mfsgd.theory.neurons import Grid
from mfsgd.theory.prediction import (
    QUANTITIES,
    AccuracyWarning,
    Prediction,
    SolverWarning,
    quantities,
)

SOLVERS = ("auto", "radial", "general")
MAX_D = 10_000
MAX_COLUMNS = 1_000
MAX_LEVEL = 7
MAX_WORK = 5e7
"""No level is refined once it has taken this much work, a few seconds' worth, for 30 columns."""


def solutions(problem: Problem, times: Array, observables: list[Observable]) -> Iterator[Solution]:
    """Solve again and again, each time with more particles, a finer table and shorter steps."""
    h = min(0.1, 0.7 / np.sqrt(problem.d))
    particles = Particles(problem, h / 2)
    for level in range(MAX_LEVEL + 1):
        grid = Grid(problem, h / 2 ** (level / 2))
        flow = Flow(grid, particles, times[-1], max(3e-8 / 4**level, 1e-12))
        yield sweep(flow, times, observables, 2e-5 / 4**level)
        particles = flow.refined_particles()


def _allowed(solution: Solution, count: int, rtol: float) -> Array:
    """Return the error that each result may have. Near zero, the tolerance is absolute."""
    values = np.abs(quantities(solution)).reshape(len(QUANTITIES), count, -1)
    size = solution.size.reshape(count, -1).max(axis=0)
    natural = np.array([0.1 * size, *[1e-6 * size**2] * 3, 1e-3 * size])
    floor = np.maximum(0.01 * values.max(axis=1), natural) + 1e-20
    allowed = rtol * np.maximum(values, floor[:, None]).reshape(len(QUANTITIES), -1)
    allowed[0] /= 100  # the limit's error is multiplied by √N
    return allowed


def _safety(change: Array, before: Array) -> Array:
    """Return what the changes still to come add up to, over the last one, held between 1 and 4.

    If each is c times the one before, that is c / (1 − c).
    """
    ratio = np.clip(change / (before + 1e-100), 0.5, 0.8)
    return ratio / (1 - ratio)


def predict(
    problem: Problem,
    *,
    times: ArrayLike = (0, 1.25),
    observables: Observables = ("norm",),
    rtol: float | None = None,
    solver: str = "auto",
) -> Prediction:
    """Solve for the mean-field limit μ̄_t and the law of the fluctuations η_t about it.

        ∂_t μ̄ + div(v μ̄) = 0,    v_t(w) = α E_π[(y − ⟨σ*(·, x), μ̄_t⟩) ∇σ*(w, x)]

    No network is trained and nothing is fitted. Where rotation invariance leaves equations in
    r = |w| alone, the radial solver takes them. Otherwise the general solver follows
    quasi-Monte Carlo particles. It needs a smooth activation, and does not give the drift.

    Args:
        problem: What is trained.
        times: Increasing times t ≥ 0. A network of width N is there after ⌊Nt⌋ steps.
        observables: "norm", "norm2", "risk", an `Output`, or functions as `simulate` takes them:
            from an (n, p) array of weights to n values. Times × observables is at most 1,000,
            where each point of an `Output` counts as one.
        rtol: The relative error allowed in the variances and the drift: by default 1e-3 for the
            radial solver and 0.05 for the general one. The first holds the limit to rtol/100 of
            itself, and the second to rtol/5 of the standard deviation of η.
        solver: "radial", "general", or "auto" for the first wherever it applies.

    Warns:
        AccuracyWarning: If the estimated error is still above the tolerance when the budget of
            work is spent.
        SolverWarning: If the radial solver finds that μ̄ does not move, as with an odd activation.

    Example:
        >>> from mfsgd import Problem, predict
        >>> theory = predict(Problem(), times=[0, 1.25], observables=["norm"])
        >>> print(f"{theory.limit['norm'][-1]:.4f}, {theory.variance(4)['norm'][-1]:.4f}")
        1.0716, 0.0046
    """
    if not isinstance(problem, Problem):
        raise TypeError(f"problem must be a mfsgd.Problem, not {problem!r}")
    checks.integer("d", problem.d, high=MAX_D)
    t, resolved = checks.time_grid(times), resolve(observables)
    require_fit(resolved, problem.d)
    checks.choice("solver", solver, SOLVERS)
    if rtol is not None and (rtol := checks.real("rtol", rtol, 1e-6)) >= 1:
        raise ValueError(f"rtol must be below 1, not {rtol:g}")
    each = sum(map(points, resolved))
    if t.size * each > MAX_COLUMNS:
        raise ValueError(
            f"times × observables must be at most {MAX_COLUMNS:,}, not {t.size:,} × {each:,}"
        )
    if any(observable.kind == "weights" for observable in resolved):
        raise ValueError(
            'observables: "weights" has no limit to predict, as the limit is a law and not a '
            "list of neurons. Use predict(...).density() for the law of |w|"
        )

    why = ""
    if solver != "general":
        try:
            return _radial(problem, t, resolved, rtol or 1e-3)
        except profiles.NotRadial as reason:
            why = f"the radial solver does not apply, as {reason}"
        if solver == "radial":
            raise ValueError(why)
    if obstacle := general.obstacle(problem):
        raise ValueError(f"{why}; and {obstacle}" if why else obstacle)
    law, error, allowed, *_ = general.estimate(problem, t, resolved, rtol)
    if np.any(error > allowed):
        warnings.warn(_shortfall(error, allowed, t, resolved), AccuracyWarning, stacklevel=2)
    return Prediction(law, error, allowed, t, resolved)


def _radial(problem: Problem, t: Array, resolved: list[Observable], rtol: float) -> Prediction:
    if not isinstance(problem.data, TwoGaussians):
        raise profiles.NotRadial("the data are not TwoGaussians")
    if problem.neuron != "inner":
        raise profiles.NotRadial("the neuron is the full one")
    if callable(problem.init):
        raise profiles.NotRadial("init is your own function")
    for observable in resolved:
        profiles.require_radial(observable, problem)

    levels = solutions(problem, t, resolved)
    fine = next(levels)
    for observable in resolved:  # again, wherever the weights have gone
        profiles.require_radial(observable, problem, np.linspace(*fine.flow.extent, 257)[1:])
    if not (fine.flow.grid.curved or fine.flow.grid.pointed):
        warnings.warn(
            f"nothing moves: the activation {problem.phi.name} is odd up to a constant, and both "
            "the data and the weights are symmetric, so the limit stays at its initial law",
            SolverWarning,
            stacklevel=3,
        )
    change = np.zeros(1)
    for finer in levels:
        coarse, fine = fine, finer
        before, change = change, np.abs(quantities(fine) - quantities(coarse))
        error = change * _safety(change, before)
        allowed = _allowed(fine, t.size, rtol)
        if np.all(error <= allowed) or fine.work > MAX_WORK * max(1, fine.limit.size / 30):
            break
    if np.any(error > allowed):
        warnings.warn(_shortfall(error, allowed, t, resolved), AccuracyWarning, stacklevel=3)
    return Prediction(fine, error, allowed, t, resolved)


def _shortfall(error: Array, allowed: Array, times: Array, observables: list[Observable]) -> str:
    """Name each result that missed its tolerance, at its worst time and point."""
    shape = len(error), times.size, -1
    excess, error = (error / allowed).reshape(shape), error.reshape(shape)
    starts = np.cumsum([0, *map(points, observables)])
    missed = []
    for i, (j, observable) in product(range(len(error)), enumerate(observables)):
        own = excess[i, :, starts[j] : starts[j + 1]]
        k, point = np.unravel_index(own.argmax(), own.shape)
        if own[k, point] > 1:
            missed.append(
                f"{QUANTITIES[i]} of {observable.name} may be off by "
                f"{error[i, k, starts[j] + point]:.1e} at t = {times[k]:g}"
                + ("" if observable.x is None else f" and point {point}")
            )
    return f"predict did not reach its tolerance: {'; '.join(missed)}. See .error"
