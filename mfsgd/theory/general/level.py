"""Independent quadrature rules of one size: what they cost, their mean and their scatter."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray
from scipy.sparse.csgraph import connected_components

from mfsgd import machine
from mfsgd.checks import Array
from mfsgd.model.observables import Observable
from mfsgd.model.problem import Problem
from mfsgd.theory.general import adjoint, control, nodes
from mfsgd.theory.general.field import uses_hessian
from mfsgd.theory.solution import Solution

MAX_MEMORY = 1.2e9
SCRAMBLES, MAX_SCRAMBLES = 8, 96
TWINS = 0.99
"""Results that are correlated above this must share their rules, or the scatter between the rules
would swamp the small variance of their difference."""

Kept = NDArray[np.bool_]
"""Marks the results, among those of one time, whose variances a rule solves for."""


class Task:
    """What is asked, and what solving it costs."""

    def __init__(
        self,
        problem: Problem,
        times: Array,
        observables: list[Observable],
        dtype: type[np.floating],
        budget: float,
    ) -> None:
        self.problem, self.times, self.observables = problem, times, observables
        self.everything = np.ones(sum(observable.points for observable in observables), bool)
        self.columns = times.size * self.everything.size
        self.dtype, self.meter = dtype, adjoint.meter(5 * budget)

    def solve(
        self, particles: int, scrambles: range, tolerance: float, kept: Kept, pieces: int = 1
    ) -> list[Solution]:
        """Solve independent rules side by side. No result depends on the number of threads."""
        meters = {k: adjoint.meter(self.meter.ceiling - self.meter.work) for k in scrambles}

        def one(k: int) -> Solution:
            asked = nodes.draw(self.problem, particles, k), self.times, self.observables
            how = tolerance, meters[k], self.dtype
            return adjoint.solve(self.problem, *asked, *how, kept=kept, pieces=pieces)

        # A user's function need not be safe in threads.
        own = self.problem.own or any(observable.own for observable in self.observables)
        threads = min(machine.cores(), int(MAX_MEMORY // self.memory(particles)), 1 if own else 8)
        with ThreadPoolExecutor(max(threads, 1)) as pool:
            solved = list((pool.map if threads > 1 else map)(one, scrambles))
        self.meter.calls += sum(meter.calls for meter in meters.values()) - 1
        self.meter.charge(sum(meter.work for meter in meters.values()))
        return solved

    def cost(self, particles: int, kept: Kept) -> float:
        rows, columns = self.problem.data.rows(particles), self.times.size * int(kept.sum())
        return adjoint.cost(self.problem, self.dtype, particles, rows, columns)

    def memory(self, particles: int, calls: float = 0) -> float:
        """Return about how many bytes a rule takes, if it needs so many right-hand sides."""
        rows, p = self.problem.data.rows(particles), self.problem.p + 1
        numbers = 10 * particles * rows + (16 * particles + 3 * rows) * p * self.columns
        numbers += 3 * (particles + rows) * p * p * uses_hessian(p, self.columns)
        numbers += 7 * rows * self.columns
        return np.dtype(self.dtype).itemsize * numbers + 6 * calls * particles * p


def _rescaled(covariance: Array, variances: Array) -> Array:
    """Return the covariance with the same correlations and these variances."""
    old = np.diag(covariance)
    factor = np.sqrt(np.divide(variances, old, out=np.ones_like(old), where=old > 0))
    return factor[:, None] * covariance * factor


class Level:
    """Independent solutions with one number of particles.

    A variance is the mean over the rules that kept it, corrected by how far their steepness is from
    that of all the rules. The correlations are those of the rules that kept everything. So the
    covariances stay positive semidefinite.
    """

    def __init__(self, task: Task, particles: int, tolerance: float) -> None:
        self.task, self.particles, self.tolerance = task, particles, tolerance
        self.each: list[Array] = []
        """Each rule's quantities, with NaN for a variance that it did not keep."""
        self.count = 0
        """The number of rules, without those of `scout`."""
        self._steepness: list[Array | None] = []
        self._whole, self._sums = 0, list[Array | float]([0.0] * 4)
        self.add(SCRAMBLES, task.everything)

    def add(self, count: int, kept: Kept) -> None:
        task, meter = self.task, self.task.meter
        work, calls = meter.work, meter.calls
        self._solve(count, kept)
        self.count += count
        self._calls = (meter.calls - calls) / count
        self._effort = (meter.work - work) / count / task.cost(self.particles, kept)

    def scout(self, kept: Kept, budget: float) -> bool:
        """Add rules that follow the flow alone, and tell whether it did.

        It does so once, and only if three for each present rule cost less than those did.
        """
        nothing = np.zeros_like(kept)
        worth = self._effort * self.task.cost(self.particles, kept) * self.count
        flow = self._calls * self.task.cost(self.particles, nothing)
        count = int(min(min(worth, budget - self.task.meter.work) / flow, MAX_SCRAMBLES))
        if self.count < len(self.each) or count < 3 * self.count:
            return False
        self._solve(count, nothing)
        return True

    def _solve(self, count: int, kept: Kept) -> None:
        task = self.task
        scrambles = range(len(self.each), len(self.each) + count)
        for law in task.solve(self.particles, scrambles, self.tolerance, kept):
            found = np.full((4, task.columns), np.nan)
            found[0], found[1:, np.tile(kept, task.times.size)] = law.limit, law.variances()
            self.each.append(found)
            self._steepness.append(law.steepness)
            if kept.all():
                parts = law.init, law.sgd, law.noise, law.size
                self._sums = [a + b for a, b in zip(self._sums, parts, strict=True)]
                self._whole += 1

    def _estimate(self, more: int = 0) -> tuple[Array, Array]:
        return control.estimate(np.array(self.each), np.array(self._steepness)[:, None], more)

    def quantities(self) -> Array:
        mean = self._estimate()[0]
        return np.vstack([mean[:1], np.maximum(mean[1:], 0)])

    def mean(self) -> Solution:
        *covariances, size = (np.asarray(part) / self._whole for part in self._sums)
        limit, *variances = self.quantities()
        init, sgd, noise = map(_rescaled, covariances, variances)
        return Solution(limit, init, sgd, noise, size)

    def with_twins(self, kept: Kept) -> Kept:
        """Return these results, and all that a chain of twins links to one of them."""
        covariance = np.add(self._sums[0], self._sums[1])
        deviation = np.sqrt(np.abs(np.diag(covariance)))
        close = np.abs(covariance) > TWINS * np.outer(deviation, deviation)
        linked = close.reshape(2 * (self.task.times.size, kept.size)).any(axis=(0, 2))
        family = connected_components(linked, directed=False)[1]
        return np.isin(family, family[kept])

    def scatter(self, more: int = 0) -> Array:
        """Return the half-width of the confidence interval, as it would be after `more` rules."""
        return self._estimate(more)[1]

    def steps(self, allowed: Array) -> tuple[float, Array]:
        """Return a tolerance at which the time steps err by under `allowed`, and by how much."""
        task, tolerance, found = self.task, self.tolerance, self.each[0]

        def first(tolerance: float, pieces: int) -> Array:
            (law,) = task.solve(self.particles, range(1), tolerance, task.everything, pieces)
            return law.quantities()

        while True:
            # A tighter tolerance alone can give the very same steps, and so hide their error.
            error = 2 * np.abs(first(tolerance / 20, 3) - found)
            if np.all(error <= allowed) or tolerance < 1e3 * np.finfo(task.dtype).eps:
                return tolerance, error
            tolerance /= 20
            found = first(tolerance, 1)

    def affords(self, factor: int, kept: Kept, budget: float) -> int:
        """Return how many more rules with `factor` times the particles fit the work and memory."""
        task, particles = self.task, factor * self.particles
        work = 1.25 * self._effort * task.cost(particles, kept) + 1e-9
        fits = task.memory(particles, self._calls) <= MAX_MEMORY
        return fits * int(np.clip((budget - task.meter.work) // work, 0, MAX_SCRAMBLES))
