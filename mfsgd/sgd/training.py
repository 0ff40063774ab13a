"""One replica: draw its weights and data, train it, and measure it at the times asked for."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mfsgd.checks import BLOW_UP, Array, DivergenceError
from mfsgd.model.batches import Batches
from mfsgd.model.data import TwoGaussians, stream
from mfsgd.model.observables import Observable
from mfsgd.model.problem import Problem
from mfsgd.model.risk import risk
from mfsgd.runs.seeds import streams
from mfsgd.sgd.compiled import CompiledNetwork
from mfsgd.sgd.reference import ReferenceNetwork

ENGINES: dict[str, type[CompiledNetwork | ReferenceNetwork]] = {
    "compiled": CompiledNetwork,
    "numpy": ReferenceNetwork,
}

BLOCK_STEPS = 1024
BLOCK_FLOATS = 2**15
"""Data are drawn in blocks of at most this many steps and numbers, or of one large batch."""


def steps_at(N: int, t: float) -> int:
    """⌊Nt⌋ for the t that was meant: 100 × 0.29 is 29, though floating point falls just short."""
    return math.floor(N * t * (1 + 1e-13))


@dataclass(frozen=True)
class Training:
    """All that a worker needs to compute any replica of one call to `simulate`."""

    problem: Problem
    N: int
    steps: tuple[int, ...]
    observables: tuple[Observable, ...]
    batches: Batches
    beta: float
    noise_std: float
    seed: int
    engine: str

    def __call__(self, replica: int) -> dict[str, Array]:
        rng = streams(self.seed, replica)
        W = self.problem.initial_weights(rng.init, self.N)
        network = ENGINES[self.engine](self.problem, W, self.beta, self.noise_std, rng.noise)
        draw = stream(self.problem.data, rng.data)
        scale = max(1, self.problem.weight_scale(W))  # what weights may fairly grow to
        rows = []
        for start, stop in zip((0, *self.steps), self.steps, strict=False):
            with np.errstate(over="ignore", invalid="ignore"):
                for sizes in self._blocks(rng.batches, start, stop):
                    x, y = draw(int(sizes.sum()))
                    network.train(x, y, sizes)
                    scale = max(scale, np.abs(y).max())
            W = network.weights()
            blur = self.noise_std * math.sqrt(stop / self.N)
            if not np.abs(W).max() < BLOW_UP * max(scale, blur):
                own_data = not isinstance(self.problem.data, TwoGaussians)
                raise DivergenceError(
                    f"training diverged: the weights of replica {replica} blew up by step {stop}, "
                    f"with alpha = {self.problem.alpha:g} and N = {self.N}. "
                    "Try a smaller alpha or a larger N"
                    + ", or scale the data to order 1"
                    * own_data
                )
            rows.append([self._measure(observable, W) for observable in self.observables])
        columns = zip(self.observables, zip(*rows, strict=True), strict=True)
        return {observable.name: np.array(column) for observable, column in columns}

    def _blocks(
        self, rng: np.random.Generator, start: int, stop: int
    ) -> Iterator[NDArray[np.int64]]:
        """The batch sizes of the steps from `start` to `stop`, a few at a time."""
        for first in range(start, stop, BLOCK_STEPS):
            sizes = self.batches.sizes(rng, first, min(first + BLOCK_STEPS, stop))
            block = np.cumsum(sizes) * self.problem.d // BLOCK_FLOATS
            yield from np.split(sizes, np.flatnonzero(np.diff(block)) + 1)

    def _measure(self, observable: Observable, W: Array) -> Array | float:
        if observable.kind == "weights":
            return W
        if observable.kind == "risk":
            return risk(self.problem, W)
        if observable.x is not None:
            return self.problem.sigma.output(W, observable.x)
        # A copy, since a user's function may write to its argument.
        value = observable.values(W.copy() if observable.kind == "own" else W).mean()
        if not np.isfinite(value):
            raise ValueError(f"observables: {observable.name} gave {value} on finite weights")
        return float(value)
