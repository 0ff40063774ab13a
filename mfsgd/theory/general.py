"""The general solver: average independent quadrature rules, and refine until they agree.

The error estimate is a sum of three terms:

    scatter   the half-width of the 99% Student interval over the independent rules;
    bias      that of one rule, taken to fall as 1/particles: a third of the change since the
              level with a quarter of the particles;
    steps     twice the change in one rule when its time steps are held 20 times more tightly.
"""

from typing import NamedTuple

import numpy as np
from scipy import stats

from mfsgd.checks import Array
from mfsgd.model.observables import Observable
from mfsgd.model.problem import Problem
from mfsgd.theory import adjoint, nodes
from mfsgd.theory.adjoint import Law, Meter
from mfsgd.theory.field import Field, uses_hessian

RTOL = 0.05
MAX_P = 500
MAX_MEMORY = 1.2e9
BUDGET = 45.0
"""The work, in the units of `adjoint.cost`, at which refinement stops, if rtol ≥ 0.01."""
CHEAP = 4.0
FIRST = 32
SCRAMBLES, MAX_SCRAMBLES = 8, 48
CONFIDENCE = 0.99


class Estimate(NamedTuple):
    """A law, and the error that it has and may have, with a row for each of its four results."""

    law: Law
    error: Array
    allowed: Array
    particles: int
    scrambles: int


def results(law: Law) -> Array:
    """Return the limit, var_init, var_sgd and var_noise as rows."""
    return np.array([law.limit, *(np.diag(c) for c in (law.init, law.sgd, law.noise))])


def _jumps(observable: Observable, W: Array) -> bool:
    """Look for a jump on the segments between pairs of weights, closing in on the oddest part."""
    start, span = W[::2], W[1::2] - W[::2]
    spread = np.ptp(adjoint.finite_values(observable, W.copy()))
    for _ in range(7):
        span = span / 16
        line = [adjoint.finite_values(observable, start + k * span) for k in range(17)]
        rises = np.diff(line, axis=0)
        odd = np.abs(rises - np.median(rises, axis=0))
        start = start + odd.argmax(axis=0)[:, None] * span
    return bool(odd.max() > 1e-3 * spread + 1e-12 * np.abs(line).max())


def obstacle(problem: Problem) -> str:
    """Return why the general solver cannot take this problem, or nothing if it can."""
    if problem.phi.kinks:
        return (
            f"the general solver needs a smooth activation, but {problem.phi.name} has a kink at "
            f"u = {problem.phi.kinks[0]:g}. The backward equation holds φ″, which has a point mass "
            'there that particles would miss. Use "tanh", "sigmoid", "smooth_ramp" or your own'
        )
    if problem.p > MAX_P:
        return f"the general solver takes at most {MAX_P} weights a neuron, not {problem.p:,}"
    return ""


def _require_continuous(
    problem: Problem, times: Array, observables: list[Observable], meter: Meter
) -> None:
    own = [observable for observable in observables if observable.kind == "own"]
    if not own:
        return
    rule = nodes.draw(problem, 4 * FIRST, 0)
    flow = adjoint.forward(Field(problem, rule, np.float64), rule.W, times[-1], 1e-3, meter)
    visited = np.vstack([flow(t) for t in times[[0, times.size // 2, -1]]])
    for observable in own:
        if _jumps(observable, visited):
            raise ValueError(
                f"observables: {observable.name} has a jump, and the general solver needs its "
                "gradient. Smooth it, as a steep sigmoid smooths a step"
            )


def _allowed(law: Law, count: int, rtol: float) -> Array:
    """Return the error that each result may have, given that the variances are added up.

    var_noise is not held to anything. It can be dominated by the few particles that the flow tears
    apart, and its factor is usually tiny, so `Prediction` judges it once that factor is known.
    """
    values = np.abs(results(law))
    total = (values[1] + values[2]).reshape(count, -1)
    total = np.maximum(total, 0.01 * total.max(axis=0)).ravel()
    total = np.maximum(total, 1e-6 * law.size**2) + 1e-30
    init, sgd = np.maximum(values[1:3], 0.3 * total)
    return rtol * np.array([np.sqrt(total) / 5, init, sgd, np.full_like(total, np.inf)])


class _Task:
    """What is asked, and what solving it costs."""

    def __init__(
        self, problem: Problem, times: Array, observables: list[Observable], rtol: float
    ) -> None:
        self.problem, self.times, self.observables = problem, times, observables
        self.columns = times.size * sum(map(adjoint.points, observables))
        self.dtype = np.float32 if rtol >= 1e-3 else np.float64
        self.budget = BUDGET * float(np.clip(0.01 / rtol, 1, 10))
        self.meter = Meter(5 * self.budget)

    def solve(self, particles: int, scramble: int, tolerance: float) -> Law:
        rule = nodes.draw(self.problem, particles, scramble)
        return adjoint.solve(
            self.problem, rule, self.times, self.observables, tolerance, self.meter, self.dtype
        )

    def cost(self, particles: int) -> float:
        rows = nodes.rows(self.problem, particles)
        return adjoint.cost(self.problem, self.dtype, particles, rows, self.columns)

    def memory(self, particles: int, calls: float = 0) -> float:
        """Return about how many bytes a rule takes, if it needs so many right-hand sides."""
        rows, p = nodes.rows(self.problem, particles), self.problem.p + 1
        numbers = 10 * particles * rows + (16 * particles + 3 * rows) * p * self.columns
        numbers += 3 * (particles + rows) * p * p * uses_hessian(p, self.columns)
        return np.dtype(self.dtype).itemsize * numbers + 6 * calls * particles * p

    def require_feasible(self, tolerance: float) -> None:
        """Refuse, after one small rule at most, a task whose first two levels are out of reach."""
        rule = Meter(3 * self.budget / SCRAMBLES / (1 + self.cost(4 * FIRST) / self.cost(FIRST)))
        if self.memory(4 * FIRST) > MAX_MEMORY:
            raise ValueError(
                f"{self.columns:,} results for neurons of {self.problem.p} weights would take the "
                f"general solver past {MAX_MEMORY / 1e9:g} GB: ask for fewer times or points"
            )
        start = nodes.draw(self.problem, FIRST, 0)
        asked = self.problem, start, self.times, self.observables
        adjoint.solve(*asked, tolerance, rule, self.dtype)


class _Level:
    """Independent solutions with one number of particles."""

    def __init__(self, task: _Task, particles: int, tolerance: float) -> None:
        self.task, self.particles, self.tolerance = task, particles, tolerance
        self.each: list[Array] = []
        self._sums: list[Array | float] = [0.0] * 5
        self.add(SCRAMBLES)

    def add(self, count: int) -> None:
        meter = self.task.meter
        work, calls = meter.work, meter.calls
        for _ in range(count):
            law = self.task.solve(self.particles, len(self.each), self.tolerance)
            self.each.append(results(law))
            self._sums = [a + b for a, b in zip(self._sums, vars(law).values(), strict=True)]
        self._work, self._calls = (meter.work - work) / count, (meter.calls - calls) / count

    def mean(self) -> Law:
        return Law(*(np.asarray(total) / len(self.each) for total in self._sums))

    def scatter(self, n: int) -> Array:
        """Return the half-width of the confidence interval that n rules give."""
        return stats.t.ppf((1 + CONFIDENCE) / 2, n - 1) * np.std(self.each, 0, ddof=1) / np.sqrt(n)

    def steps(self, allowed: Array) -> tuple[float, Array]:
        """Return a tolerance at which the time steps err by under `allowed`, and by how much."""
        tolerance, after = self.tolerance, self.each[0]
        while True:
            before, after = after, results(self.task.solve(self.particles, 0, tolerance / 20))
            error = 2 * np.abs(after - before)
            if np.all(error <= allowed) or tolerance < 1e3 * np.finfo(self.task.dtype).eps:
                return tolerance, error
            tolerance /= 20

    def affords(self, factor: int, count: int, budget: float) -> bool:
        """Tell whether `count` rules with `factor` times the particles fit the work and memory."""
        task, particles = self.task, factor * self.particles
        work = 1.25 * count * self._work * task.cost(particles) / task.cost(self.particles)
        fits = task.memory(particles, self._calls) <= MAX_MEMORY
        return fits and task.meter.work + work <= budget


def estimate(
    problem: Problem, times: Array, observables: list[Observable], rtol: float | None
) -> Estimate:
    """Add rules or particles until the error is within `rtol`, or the budget is spent.

    Without an `rtol`, RTOL is allowed, and a fifth of it is aimed at for as long as that is cheap.
    """
    eager, rtol = rtol is None, rtol or RTOL
    task, tolerance = _Task(problem, times, observables, rtol), min(rtol, 0.04) / 10
    task.require_feasible(tolerance)
    _require_continuous(problem, times, observables, task.meter)
    fine = _Level(task, FIRST, tolerance)
    goal: Array = _allowed(fine.mean(), times.size, rtol) / (5 if eager else 1)
    while True:
        coarse = fine
        tolerance, steps = coarse.steps(np.maximum(goal, coarse.scatter(SCRAMBLES) / 2) / 4)
        fine = _Level(task, 4 * coarse.particles, tolerance)
        while True:
            law, count = fine.mean(), len(fine.each)
            bias = np.abs(results(law) - results(coarse.mean())) / 3
            error = fine.scatter(count) + bias + steps
            found = Estimate(law, error, _allowed(law, times.size, rtol), fine.particles, count)
            spare = eager and np.all(error <= found.allowed)
            goal, budget = (found.allowed / 5, CHEAP) if spare else (found.allowed, task.budget)
            if np.all(error <= goal):
                return found
            # Three times the rules cost less than four times the particles, if they will do.
            enough = 3 * SCRAMBLES
            hopeful = count < enough and np.all(fine.scatter(enough) + bias / 2 + steps <= goal)
            if not hopeful and fine.affords(4, SCRAMBLES, budget):
                break
            if count >= MAX_SCRAMBLES or not fine.affords(1, 4, budget):
                return found
            fine.add(4)
            coarse.add(4)
