"""Training data that hold exactly as many points of one class as of the other.

The paper draws each label independently, so the mean label ȳ of a run's n points has the variance
1/n. If the limit of an observable moves by c ȳ when the classes' odds are tilted to (1 ± ȳ)/2,
then this one number adds c²/(T|B|) to the variance of the fluctuation. Data made as two equal
halves and then shuffled have ȳ = 0, and to leading order lack just that term.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from mfsgd import checks
from mfsgd.checks import BLOW_UP, Array, DivergenceError
from mfsgd.model.data import TwoGaussians
from mfsgd.model.problem import Problem
from mfsgd.runs import ensemble
from mfsgd.runs.experiment import Experiment
from mfsgd.runs.seeds import streams
from mfsgd.sgd.compiled import CompiledNetwork
from mfsgd.sgd.simulate import NUMERICS_VERSION
from mfsgd.sgd.training import steps_at
from mfsgd.theory.forward import Flow
from mfsgd.theory.laws import Particles
from mfsgd.theory.neurons import Grid


def draw(data: TwoGaussians, rng: np.random.Generator, n: int) -> tuple[Array, Array]:
    """Return n points in random order, half of them from each class."""
    y = rng.permutation(np.resize([1.0, -1.0], n))
    return (1 + data.delta * y)[:, None] * rng.standard_normal((n, data.d)), y


@dataclass(frozen=True)
class Training:
    """Train one replica on balanced data, and measure the mean of |w| at the time T."""

    d: int
    alpha: float
    N: int
    T: float
    batch_size: int
    beta: float
    noise_std: float
    seed: int

    def __call__(self, replica: int) -> dict[str, Array]:
        data, rng = TwoGaussians(self.d), streams(self.seed, replica)
        problem = Problem(data, alpha=self.alpha)
        W = problem.initial_weights(rng.init, self.N)
        network = CompiledNetwork(problem, W, self.beta, self.noise_std, rng.noise)
        sizes = np.full(steps_at(self.N, self.T), self.batch_size)
        network.train(*draw(data, rng.data, int(sizes.sum())), sizes)
        W = network.weights()
        if not np.abs(W).max() < BLOW_UP:
            raise DivergenceError(f"training diverged in replica {replica}. Try a smaller alpha")
        return {"norm": np.linalg.norm(W, axis=1).mean(keepdims=True)}


def simulate(training: Training, **runner: Any) -> xr.Dataset:
    """Run replicas of `training`, with the keywords of `mfsgd.simulate` that concern the runner."""
    N, d, B = training.N, training.d, training.batch_size
    working = int(32 * (N * (d + B) + N * training.T * B * d))
    checks.require_memory(working, f"N = {N:,}, d = {d:,} and batch_size = {B:,}")
    settings = dict(
        vars(training), experiment="balanced classes", numerics_version=NUMERICS_VERSION
    )
    experiment = Experiment(training, {"norm": {"t": 1}}, {"t": [training.T]}, settings, working)
    return ensemble.run(experiment, **runner)


def imbalance_variance(problem: Problem, T: float, power: int = 1) -> float:
    """Return c²/T for the mean of |w|^power: the part of `var_sgd` that balanced data lack."""
    h, tilt = min(0.05, 0.2 / np.sqrt(problem.d)), 1e-3
    ends = []
    for mean_label in (tilt, -tilt):
        grid = Grid(problem, h)
        weight = 1 + mean_label * grid.label
        grid.pi, grid.label = grid.pi * weight, (grid.label + mean_label) / weight
        flow = Flow(grid, Particles(problem, h / 2), T, 1e-10)
        ends.append(flow.omega @ flow.at(T)[0].positive_part[0] ** power)
    return float(((ends[0] - ends[1]) / (2 * tilt)) ** 2 / T)
