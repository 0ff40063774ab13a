"""What `predict` returns: the limit, and the Gaussian law of the fluctuations about it."""

import math
import warnings
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike
from scipy.special import ndtri

from mfsgd import checks, machine
from mfsgd.checks import Array
from mfsgd.model import batches
from mfsgd.model import sampling as samplings
from mfsgd.model.draws import steps_at
from mfsgd.model.identity import Identity
from mfsgd.model.problem import Problem
from mfsgd.runs import ensemble
from mfsgd.theory import added_noise, first_order, passes, sizing
from mfsgd.theory.columns import Columns
from mfsgd.theory.doubts import AccuracyWarning, SolverWarning
from mfsgd.theory.general import influence as general
from mfsgd.theory.radial import bias
from mfsgd.theory.radial import influence as radial
from mfsgd.theory.radial.density import density
from mfsgd.theory.radial.diffusion import Diffused, diffuse
from mfsgd.theory.radial.forward import Flow
from mfsgd.theory.solution import QUANTITIES, Estimate

NO_DRIFT = (
    "the noise's effect on the mean (drift, noise_shift, or mean with noise): that needs the "
    "second derivatives of ψ, and its particles carry the first. For beta above 3/4 the effect "
    "vanishes as N grows"
)

NO_BIAS = (
    "the bias of order 1/N: that needs the second derivatives of ψ and the covariance of every "
    "pair of particles. Measure it on narrow networks, as N times the mean of simulate less "
    "first_order"
)


def _probability(name: str, value: float, high: float) -> float:
    if (value := checks.real(name, value, strict=True)) >= high:
        raise ValueError(f"{name} must be below {high:g}, not {value:g}")
    return value


class Prediction:
    """The limit ⟨f, μ̄_t⟩ of each observable, and the law of ⟨f, η_t⟩ = √N ⟨f, μᴺ_t − μ̄_t⟩.

    In every method, `beta` and `noise_std` are β and s as in `simulate`, and `N=None` stands for
    N → ∞, where the noise counts only if β = 1/2. An `Output` has the further dimension `point`.
    The general solver refuses `drift`, `density`, `bias` and `width`, and `noise_shift` and `mean`
    with noise.

    Attributes:
        limit: ⟨f, μ̄_t⟩. Like the next three, a Dataset with a variable per observable, along t.
        var_init: The variance of ⟨f, η_t⟩ that comes from the initial weights.
        var_sgd: The variance that comes from the data, at |B| = 1.
        var_noise: The variance that comes from the noise, per unit of s² N^(1 − 2β).
        error: An estimate of the absolute error of those four and `drift`, with dims (quantity, t).
        solver: "radial" or "general".
    """

    def __init__(self, problem: Problem, found: Estimate, columns: Columns) -> None:
        solution, error, self._allowed = found
        self._problem, self._solution, self._noise_error = problem, solution, error[3]
        self._columns, self._dataset = columns, columns.dataset
        self._times, self._observables, self._names = (
            columns.times,
            columns.observables,
            columns.names,
        )
        self._known: Identity | None = None
        with suppress(ValueError):  # an init that ignores its generator can still be solved for
            self._known = Identity(problem, columns.observables, 128, columns.times[-1])
        self._spreading = added_noise.Spreading(problem, columns.times[-1])
        self._diffused: dict[float, Diffused] = {}
        rows = [self._dataset(row) for row in solution.quantities()]
        self.limit, self.var_init, self.var_sgd, self.var_noise = rows[:4]
        self._drift = rows[-1]
        self.error = self._dataset(error, quantity=list(QUANTITIES[: len(rows)]))
        self.solver = "radial" if solution.flow else "general"

    def _radial(self, refusal: str = NO_DRIFT) -> tuple[Flow, Array]:
        """Return the flow and the drift, which the general solver lacks."""
        if self._solution.flow is None or self._solution.drift is None:
            raise ValueError(f"the general solver does not give {refusal}")
        return self._solution.flow, self._solution.drift

    @property
    def drift(self) -> xr.Dataset:
        """The shift in the mean that comes from the noise, per unit of s² N^(3/2 − 2β)."""
        self._radial()
        return self._drift

    def __repr__(self) -> str:
        t = self._times
        span = f"t = {t[0]:g}" if t.size == 1 else f"{t.size} times from {t[0]:g} to {t[-1]:g}"
        return f"<Prediction of {', '.join(self._names)} at {span}>"

    def _require_same(self) -> None:
        """Some results call a user's functions only when they are first asked for."""
        if self._known:
            self._known.require_same("now than when predict was called. Call it again")

    def _from_data(self, batch_size: Any, N: int | None, sampling: str) -> Array:
        """Return the covariance that the data give at |B| = 1, for a way of sampling."""
        T, width = self._times[-1], 10**12 if N is None else N  # wide enough to stand for ∞
        sizes = batches.resolve(batch_size)
        way = samplings.resolve(sampling, self._problem.data, sizes, steps_at(width, T))
        if math.isinf(tau := way.period() / width):
            return self._solution.sgd
        if N is None and tau < T / 2:
            raise ValueError(f"N must be given for sampling {sampling!r}: it sets a pass's length")
        with machine.one_blas_thread:
            return passes.covariance(self._influence, way, tau, self._solution.sgd)

    def _covariance(
        self,
        batch_size: Any,
        N: int | None,
        beta: float,
        noise_std: float,
        sampling: str = "independent",
    ) -> Array:
        solution, inverse = self._solution, batches.resolve(batch_size).mean_inverse()
        noise = added_noise.strength(N, beta, noise_std)
        remedy = "Measure the variance with simulate"
        self._spreading.warn_past(added_noise.MILD_FOR_VARIANCE, noise, remedy, 4)
        if self.solver == "general":
            doubt = noise * self._noise_error
            allowed = self._allowed[1] + inverse * self._allowed[2]
            if np.any(doubt > allowed):
                warnings.warn(
                    "with noise this strong, the error in var_noise takes the variance past its "
                    f"tolerance: it may be off by {doubt[doubt > allowed].max():.1e}. See .error",
                    AccuracyWarning,
                    stacklevel=3,
                )
        return (
            solution.init
            + inverse * self._from_data(batch_size, N, sampling)
            + noise * solution.noise
        )

    def variance(
        self,
        batch_size: Any = 1,
        N: int | None = None,
        beta: float = 1.0,
        noise_std: float = 0.1,
        *,
        sampling: str = "independent",
    ) -> xr.Dataset:
        """Var ⟨f, η_t⟩ = var_init + E[1/|B|] var_sgd + s² N^(1 − 2β) var_noise.

        Divide by N for the variance of ⟨f, μᴺ_t⟩. `batch_size` is an integer or a frozen law of
        scipy.stats. The last term is of first order in the noise. With another `sampling`, as in
        `simulate`, part of var_sgd cancels. A balanced run is taken to end at the last time.
        """
        covariance = self._covariance(batch_size, N, beta, noise_std, sampling)
        return self._dataset(np.maximum(np.diag(covariance), 0))

    def noise_shift(self, N: int | None, beta: float = 1.0, noise_std: float = 0.1) -> xr.Dataset:
        """s² N^(3/2 − 2β) drift: what the noise adds to the mean of ⟨f, ηᴺ_t⟩, to first order.

        With `N=None` it is 0 above β = 3/4, and is refused below, where it grows without bound.
        """
        noise = added_noise.strength(N, beta, noise_std)
        if noise_std == 0 or math.isinf(beta) or (N is None and beta > 0.75):
            return xr.zeros_like(self.limit)
        if N is None and beta < 0.75:
            raise ValueError("N must be given: for beta below 3/4 the shift grows without bound")
        remedy = "Use mean, which holds to all orders"
        self._spreading.warn_past(added_noise.MILD_FOR_SHIFT, noise, remedy, 3)
        return self._dataset(self._radial()[1] * (noise_std**2 if N is None else N**0.5 * noise))

    def covariance(
        self,
        a: str,
        b: str | None = None,
        batch_size: Any = 1,
        N: int | None = None,
        beta: float = 1.0,
        noise_std: float = 0.1,
        *,
        sampling: str = "independent",
    ) -> xr.DataArray:
        """Cov(⟨a, η_t⟩, ⟨b, η_t2⟩), with dims (t, t2), for the observables named a and b (or a).

        If a is an `Output`, `point` follows t, and if b is one, `point2` follows t2.
        """
        i = self._names.index(checks.choice("a", a, self._names))
        j = i if b is None else self._names.index(checks.choice("b", b, self._names))
        whole = self._covariance(batch_size, N, beta, noise_std, sampling)
        block = whole.reshape(2 * (self._times.size, self._columns.each))
        block = block[:, self._columns.at(i)][..., self._columns.at(j)]
        first, second = (self.limit[self._names[k]].dims for k in (i, j))
        dims = [*first, *(f"{dim}2" for dim in second)]
        return xr.DataArray(block, {"t": self._times, "t2": self._times}, dims, name="covariance")

    def sample_paths(
        self,
        replicas: int,
        batch_size: Any = 1,
        N: int | None = None,
        beta: float = 1.0,
        noise_std: float = 0.1,
        seed: int = 0,
        *,
        sampling: str = "independent",
    ) -> xr.Dataset:
        """Draw the centred Gaussian process ⟨f, η_t⟩, jointly in f and t: dims (replica, t)."""
        replicas = checks.integer("replicas", replicas)
        rng = np.random.default_rng(checks.integer("seed", seed, low=0))
        covariance = self._covariance(batch_size, N, beta, noise_std, sampling)
        checks.require_memory(24 * replicas * len(covariance), f"replicas={replicas:,}")
        std = np.sqrt(np.maximum(np.diag(covariance), 0))
        unit = np.where(std > 0, std, 1)
        values, vectors = np.linalg.eigh(covariance / np.outer(unit, unit))
        # The symmetric root is unique, so the paths do not depend on the eigenvectors' signs.
        root = vectors * np.sqrt(np.maximum(values, 0)) @ vectors.T
        paths = rng.standard_normal((replicas, std.size)) @ root * std
        return self._dataset(paths, replica=np.arange(replicas))

    def _diffuse(self, epsilon: float) -> Diffused:
        allowed = self._allowed[0].reshape(self._times.size, -1)
        if epsilon not in self._diffused:
            flow = self._radial()[0]
            self._require_same()
            with machine.one_blas_thread:
                found = diffuse(flow, epsilon, self._times, self._observables, allowed)
            self._diffused[epsilon] = found
        result = self._diffused[epsilon]
        if np.any(result.error > allowed):
            warnings.warn(
                "the limit with diffusion did not reach its tolerance: the observables may be "
                f"off by {result.error[result.error > allowed].max():.1e}",
                AccuracyWarning,
                stacklevel=3,
            )
        return result

    def mean(self, N: int | None = None, beta: float = 1.0, noise_std: float = 0.1) -> xr.Dataset:
        """The observables under the limit with the diffusion (s²/2) N^(1 − 2β) Δ, along t.

        At β = 1/2 this is the law of large numbers. Above it, √N (mean − limit) is `noise_shift`
        to all orders in the noise. Neither holds the `bias` of a finite network.
        """
        epsilon = added_noise.strength(N, beta, noise_std) / 2
        if epsilon == 0 and self.solver == "general":
            return self.limit.copy(deep=True)
        shift = 2 * epsilon * self._radial()[1]
        if np.all(np.abs(shift) <= self._allowed[0]) and epsilon * self._times[-1] < 1e-5:
            return self._dataset(self._solution.limit + shift)  # the next order is negligible
        return self._dataset(self._diffuse(epsilon).mean.ravel())

    def density(
        self,
        r: ArrayLike | None = None,
        N: int | None = None,
        beta: float = 1.0,
        noise_std: float = 0.1,
    ) -> xr.DataArray:
        """The density of |w| under μ̄_t, or under the limit with diffusion, with dims (t, r).

        By default `r` is 501 radii that cover the law at every time. With ReLU and no noise, mass
        can collapse on w = 0: it is left out of the density, and is the coordinate `at_origin`.
        """
        flow = self._radial("the density of |w|: it has too few particles to draw one")[0]
        epsilon = added_noise.strength(N, beta, noise_std) / 2
        radii = (
            None if r is None else np.array([checks.real("r", x) for x in checks.listed("r", r)])
        )
        return density(flow, self._diffuse(epsilon) if epsilon else None, self._times, radii)

    @cached_property
    def _influence(self) -> first_order.Influence:
        self._require_same()
        with machine.one_blas_thread:
            if flow := self._solution.flow:
                return radial.Influence(flow, self._times, self._observables)
            return general.Influence(self._problem, self._times, self._observables)

    def first_order(
        self,
        N: int = 800,
        batch_size: Any = 1,
        replicas: int | Iterable[int] = 1,
        seed: int = 0,
        *,
        sampling: str = "independent",
        workers: int | None = 1,
        progress: bool = True,
    ) -> xr.Dataset:
        """limit + (1/N) [Σᵢ ψ₀(W₀ⁱ) + Σ_k (α/|B_k|) Σ_{B_k} Q(x, y)], each term less its mean.

        This predicts each network that `simulate` would train with the same arguments, from its
        initial weights and its data, with no training. The result is shaped like `simulate`'s.
        It leaves out the added noise and the `bias`, so its mean is `limit`, and its difference
        from `limit` is a control variate. `workers=None` uses every core.

        Example:
            >>> from mfsgd import Problem, TwoGaussians, predict
            >>> theory = predict(Problem(TwoGaussians(d=5)), times=[0, 1])
            >>> dict(theory.first_order(N=100, replicas=3)["norm"].sizes)
            {'replica': 3, 't': 2}
        """
        self._require_same()
        numbers, limit = ensemble.replica_numbers(replicas), self._solution.limit
        asked = self._problem, self._times, self._observables
        job = first_order.experiment(
            *asked, limit, lambda: self._influence, N, batch_size, seed, sampling
        )
        return ensemble.run(job, numbers, workers, progress=progress)

    @cached_property
    def _expansion(self) -> bias.Bias:
        self._radial(NO_BIAS)
        self._require_same()
        with machine.one_blas_thread:
            return bias.solve(self._problem, self._times, self._observables)

    def _bias(self, batch_size: Any) -> Array:
        inverse = batches.resolve(batch_size).mean_inverse()
        (b0, b1), _, _, error, allowed = self._expansion
        if missed := self._columns.worst(error, allowed):
            message = f"the bias did not reach its tolerance: that of {'; of '.join(missed)}"
            warnings.warn(message, AccuracyWarning, stacklevel=3)
        return b0 + inverse * b1

    def bias(self, batch_size: Any = 1) -> xr.Dataset:
        """b = b₀ + b₁ E[1/|B|], where E⟨f, μᴺ_t⟩ = limit + b/N + O(1/N²) without noise.

        This is a formal expansion, solved and not fitted. It takes Nt to be a whole number of
        steps. At β = 1 the noise adds s² `drift` to b.
        """
        return self._dataset(self._bias(batch_size))

    def interval(
        self,
        N: int,
        batch_size: Any = 1,
        level: float = 0.95,
        beta: float = 1.0,
        noise_std: float = 0.1,
        *,
        sampling: str = "independent",
    ) -> tuple[xr.Dataset, xr.Dataset]:
        """`mean` + `bias`/N ± z √(`variance`/N): two ends that hold one network with odds `level`.

        The centre also allows for the part of a step by which ⌊Nt⌋ falls short of Nt. The general
        solver centres it on `limit`, and warns of that.
        """
        N, z = checks.integer("N", N), ndtri((1 + _probability("level", level, 1)) / 2)
        variance = np.maximum(
            np.diag(self._covariance(batch_size, N, beta, noise_std, sampling)), 0
        )
        if self._solution.flow:
            if samplings.SAMPLINGS[sampling] is not samplings.Independent:
                raise ValueError(
                    f"sampling {sampling!r} changes the bias, and that is not solved for"
                )
            b, lag = self._bias(batch_size), [N * t - steps_at(N, t) for t in self._times]
            b -= np.repeat(lag, len(self._names)) * self._expansion.speed
            centre = self.mean(N, beta, noise_std) + self._dataset(b / N)
        else:
            centre = self.limit
            warnings.warn(
                "the general solver's interval is centred on the limit: it leaves out the bias of "
                "order 1/N and the noise's shift, so it may hold too few narrow networks",
                SolverWarning,
                stacklevel=2,
            )
        half = self._dataset(z * np.sqrt(variance / N))
        return centre - half, centre + half

    def width(
        self, batch_size: Any = 1, coverage: float = 0.93, beta: float = 1.0, noise_std: float = 0.1
    ) -> xr.Dataset:
        """The least N from which on limit ± 1.96 √(`variance`/N) has that coverage, below 95%.

        What it misses is the offset `bias`/√N + `noise_shift`. If that does not fade, as at
        β ≤ 3/4, the answer may be infinite. Where it is tiny, the variance's own error of order 1/N
        decides, and the answer is only a rule of thumb, of at least 118 at the default coverage.
        """
        coverage = _probability("coverage", coverage, sizing.LEVEL)
        unit = added_noise.strength(1, beta, noise_std)
        variance = np.diag(self._covariance(batch_size, None, math.inf, 0)).clip(0)
        variance = variance + (1e-6 * self._solution.size) ** 2 + 1e-100  # rounding, if f is flat
        b, drift, spread = self._bias(batch_size), self._radial()[1], np.diag(self._solution.noise)

        def offset(N: Array) -> Array:
            noise = unit * N ** (1 - 2 * beta)
            return (b + N * noise * drift) / np.sqrt(N * (variance + noise * spread))

        gain = self._expansion.gain * batches.resolve(batch_size).mean_inverse()
        return self._dataset(sizing.least_width(offset, gain, coverage))

    def plan(self, budget: float) -> sizing.Plan:
        """The N and |B| of least (var_init + var_sgd/|B|)/N, among those with N² t |B| ≤ budget.

        The budget counts the meetings of a neuron with a point. The plan weighs the variance
        alone, with neither `bias` nor noise. At t = 0 nothing is spent, so N is infinite.
        """
        budget = checks.real("budget", budget, self._times[-1], strict=True)
        _, init, sgd, *_ = self._solution.quantities()
        times = np.repeat(self._times, self._columns.each)
        return sizing.Plan(*map(self._dataset, sizing.plans(init, sgd, times, budget)))
