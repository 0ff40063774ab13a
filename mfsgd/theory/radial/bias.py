"""The bias of a finite width: E⟨f, μᴺ_t⟩ = limit + (b₀ + b₁ E[1/|B|]) / N + O(1/N²), formally.

Expand one step of ⟨ψ_u, μᴺ_u − μ̄_u⟩ to second order, where ψ is the backward solution from f.
Three terms are left, to be integrated over u from 0 to t:

    curvature   E[1/|B|] (α²/2) ⟨tr(∇²ψ Cov_π[(y − ḡ) ∇σ*]), μ̄⟩
    feedback    −α E_π Cov(⟨σ*(·, x), η⟩, ⟨∇ψ·∇σ*(·, x), η⟩)
    step        −½ ⟨∇ψ·d²w/du², μ̄⟩,  the error of Euler's method.

The risk is quadratic in the measure, and gains ½ E_π Var⟨σ*(·, x), η_t⟩ as well. Each term is a
weighted sum of ψ′ and ψ″ over the particles. The weights do not depend on f or t, so they are
found once, and then met by the backward sweep.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mfsgd.checks import Array
from mfsgd.model.observables import Mean, Observable
from mfsgd.model.problem import Problem
from mfsgd.theory.radial import kernel, profiles
from mfsgd.theory.radial.backward import layer, sweep
from mfsgd.theory.radial.forward import Flow
from mfsgd.theory.radial.harmonics import Degree, SphereMean, multiplicity
from mfsgd.theory.radial.refine import flows

RTOL = 0.05
"""The error allowed, as a share of |b₀| + |b₁|, or of the standard deviation of η if larger."""
SWEEP_TOLERANCE = 1e-5
MAX_WORK = 3e10
"""No level is refined once it has taken this many multiplications: some seconds' worth."""


class Bias(NamedTuple):
    """The results, each with a column for each time and, within it, observable."""

    b: Array
    """The rows b₀ and b₁."""
    gain: Array
    """The largest α E_π⟨|∇σ*|², μ̄⟩ so far: a step at |B| = 1 undoes gain/N of its residual."""
    error: Array
    allowed: Array


class _Terms(NamedTuple):
    """What the terms need of the flow. The first axis is time, and the second is (b₀, b₁)."""

    weights: Array
    """Those of ψ′ and of ψ″, at each particle."""
    scatter: Array
    """E_π Var⟨σ*(·, x), η⟩."""
    layer: Array
    """N times what the neurons that have collapsed on the origin add to ⟨|w|, μᴺ⟩."""
    gain: Array
    """As in `Bias`, at each time alone."""


@dataclass(frozen=True)
class _Bend:
    """A `Measure` that answers with what an observable's own curvature in μ adds to (b₀, b₁)."""

    scatter: Array

    def mean(self, mean: Mean) -> float:
        return 0.0

    def outputs(self, x: Array) -> float:
        return 0.0

    def risk(self, test: object = None) -> Array:
        return self.scatter / 2


def _local_terms(flow: Flow, times: Array) -> _Terms:
    """Return the curvature, the step, and the feedback that independent neurons would have."""
    grid, omega = flow.grid, flow.omega
    alpha, d, slope = grid.problem.rate(0), grid.problem.d, grid.problem.phi.slope
    along = SphereMean(grid, lambda z: slope(z) ** 2, np.square)
    across = SphereMean(grid, lambda z: slope(z) ** 2, lambda u: 1 - u * u)
    square = SphereMean(grid, lambda z: grid.centred(z) ** 2, np.ones_like)
    terms = _Terms(np.zeros((times.size, 2, 2, omega.size)), *np.zeros((3, times.size, 2)))
    for s, weights, scatter, sunk, gain in zip(times, *terms, strict=True):
        neurons, spacing = flow.at(s)
        g = neurons.output(omega)
        v, stretch = neurons.velocity(g, derivatives=1)

        force = alpha**2 * grid.pi * grid.squared_error(g) * grid.rho**2
        parts = np.array([along(neurons.r), across(neurons.r)])
        radial, tangential = parts @ force
        gain[1] = alpha * omega @ parts.sum(axis=0) @ (grid.pi * grid.rho**2)
        weights[1] = omega / 2 * np.array([tangential * neurons.reciprocal(), radial - v * v])
        if grid.pointed:  # the steps hold collapsed neurons off the origin, as a diffusion would
            sunk[1] = layer(flow, neurons, g) * (radial[0] + tangential[0]) / d
            weights[1, 0] -= alpha * sunk[1] * omega * neurons.slopes(grid.pi * grid.cone)
        elif d == 1:  # ψ″ has the point mass 2ψ′(0+) at the origin
            weights[1, 0, 0] += radial[0] * omega[0] / spacing[0] / 2

        g_rate = neurons.response(omega * v * neurons.positive_part[1])
        acceleration = v * stretch - alpha * neurons.slopes(grid.pi * g_rate)
        weights[0, 0] = -omega / 2 * (acceleration + alpha * square(neurons.r, 1) @ grid.pi)
        scatter[0] = omega @ square(neurons.r) @ grid.pi
    return terms


def _solve(
    flow: Flow, times: Array, observables: list[Observable], level: int
) -> tuple[Array, Array, Array, float]:
    """Return (b₀, b₁), the gain and η's variance at one resolution, and the work."""
    grid, omega = flow.grid, flow.omega
    # Short intervals at the start, where η relaxes fastest, and wherever ψ needs short steps.
    edges = [*times, *times[-1] * np.linspace(0, 1, 5 + 2 * level) ** 2]
    sweep(flow, times, observables, 100 * SWEEP_TOLERANCE, lambda low, *_: edges.append(low))
    nodes, lengths = kernel.gauss(np.unique(edges), 2)
    stops = np.union1d(nodes, times)

    terms, work = _local_terms(flow, stops), 0.0
    # Feedback needs η's covariance in every direction. The low degrees are solved, and correct
    # the closed sum of `_local_terms`, in which the higher ones count as for independent neurons.
    for number in range(5 + 2 * level):
        if multiplicity(number, grid.problem.d):
            degree = Degree(flow, number)
            for k, (covariance, variance) in enumerate(degree.moments(stops)):
                terms.weights[k] -= grid.problem.rate(0) * covariance
                terms.scatter[k] += variance
            work += 16 * degree.meter.calls * omega.size**2 * grid.pi.size

    b: Array = np.zeros((2, times.size * len(observables)))
    weights = terms.weights[np.searchsorted(stops, nodes)] * lengths[:, None, None, None]

    def integrate(low: float, high: float, basis: Callable[[float], Array], mix: Array) -> None:
        for k in np.flatnonzero((low < nodes) & (nodes <= high)):
            b[:, -mix.shape[1] :] += np.tensordot(weights[k], basis(nodes[k])[1:]) @ mix

    solution, _ = sweep(flow, times, observables, SWEEP_TOLERANCE, integrate)
    ends, added = np.searchsorted(stops, times), []
    for t, k in zip(times, ends, strict=True):
        neurons, spacing = flow.at(t)
        for observable in observables:
            tip = observable.read(profiles.Linearised(neurons, omega, spacing))[2]
            added.append(tip * terms.layer[k] + observable.read(_Bend(terms.scatter[k])))
    gain = np.repeat(np.maximum.accumulate(terms.gain[:, 1])[ends] * (times > 0), len(observables))
    return b + np.transpose(added), gain, np.diag(solution.init + solution.sgd), work


def solve(problem: Problem, times: Array, observables: list[Observable]) -> Bias:
    """Add particles, degrees and time steps until two resolutions agree or the work is spent."""
    b = np.full(1, np.inf)
    for level, flow in enumerate(flows(problem, times[-1], first=-1)):
        before, (b, gain, variance, work) = b, _solve(flow, times, observables, level)
        error = np.abs(np.cumsum(b - before, axis=0)).max(axis=0)  # at |B| = ∞ and at |B| = 1
        allowed = RTOL * np.maximum(np.abs(b).sum(axis=0), np.sqrt(np.abs(variance))) + 1e-9
        if level and (np.all(error <= allowed) or work > MAX_WORK):
            break
    return Bias(b, gain, error, allowed)
