"""Networks of one width that stand in for wider ones: what they cost, and what they show."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr

from mfsgd.checks import Array
from mfsgd.intervals.shape import GRID
from mfsgd.model import batches
from mfsgd.model.observables import TrainingRisk
from mfsgd.runs.ensemble import MAX_REPLICAS
from mfsgd.sgd.simulate import simulate
from mfsgd.theory.terms import Terms


class Run(NamedTuple):
    """An ensemble, as all that decides it but its batch size."""

    N: int
    pace: int
    """The width whose steps it takes: so many in unit time, each at the rate α/pace."""
    steps: tuple[float, ...]
    """Where it is read. Between two steps, its statistics are interpolated."""
    strength: float
    sampling: str
    seed: int
    level: float = 0.95
    networks: int = 0


class Found(NamedTuple):
    """The statistics of each column."""

    mean: Array
    mean_error: Array
    variance: Array
    variance_error: Array
    low: Array
    high: Array
    held: Array
    """The share from `low` to `high`, which ties raise above the level."""
    quantiles: Array
    """A row for each entry of `shape.GRID`."""


def _around(run: Run) -> tuple[Array, Array]:
    """Return the whole steps before and after each of the run's."""
    before = np.maximum(np.floor(run.steps), 0)
    return before, before + (before != run.steps)


def cost(terms: Terms, run: Run, batch_size: Any) -> float:
    """Return the work in one network: a count of operations, scaled to be roughly seconds."""
    problem, steps = terms.problem, np.unique(_around(run))
    B = batches.resolve(batch_size).sizes(np.random.default_rng(0), 0, 64).mean()
    step = run.N * (problem.p * (0.1 * B + 0.7 * (run.strength > 0)) + 1.5 * B) + 25 * B * problem.p
    step = 6e4 + 20 * step if problem.phi.own else step  # the NumPy engine
    points = 0
    for o in terms.columns.observables:
        test = problem.data.test_points() if isinstance(o, TrainingRisk) else getattr(o, "test", ())
        points += len(test[1]) if test else o.points
    return 1e-9 * (
        5e5
        + steps[-1] * (step + (700 if callable(problem.alpha) else 200))
        + steps.size * (1e5 + 6 * run.N * points)
    )


def measure(terms: Terms, run: Run, batch_size: Any) -> Found:
    """Train the networks. They are the last replicas, so a user's own are others."""
    before, after = _around(run)
    steps, problem, c = np.unique([before, after]), terms.problem, run.N / run.pace
    if callable(alpha := problem.alpha):
        problem = problem if c == 1 else replace(problem, alpha=lambda t: c * alpha(c * t))
    else:
        problem = replace(problem, alpha=c * alpha)
    runs = simulate(
        problem,
        N=run.N,
        times=steps / run.N,
        observables=terms.columns.observables,
        batch_size=batch_size,
        sampling=run.sampling,
        beta=0.5,  # where the strength is s², whatever the width
        noise_std=(c * run.strength) ** 0.5,
        replicas=range(MAX_REPLICAS - run.networks, MAX_REPLICAS),
        seed=run.seed,
        engine="numpy" if problem.phi.own else "compiled",
        workers=1,
        progress=False,
    )
    X = np.dstack([runs[name].values for name in terms.columns.names])
    # Weibull's positions make the mean coverage the level, for any law.
    odds = [(1 - run.level) / 2, (1 + run.level) / 2, *ndtr(GRID)]
    low, high, *rest = np.quantile(X, odds, 0, method="weibull")
    squares, held = (X - X.mean(0)) ** 2, np.mean((low <= X) & (high >= X), 0)
    errors = X.std(0) / run.networks**0.5, squares.std(0) / run.networks**0.5
    found = np.array([X.mean(0), errors[0], X.var(0, ddof=1), errors[1], low, high, held, *rest])
    first, second = (found[:, np.searchsorted(steps, k)] for k in (before, after))
    rows = (first + (run.steps - before)[:, None] * (second - first)).reshape(len(found), -1)
    return Found._make([*rows[:7], rows[7:]])
