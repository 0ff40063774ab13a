"""`simulate`: train many MNIST networks on the shared runner, and measure them."""

import functools
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from mfsgd import checks
from mfsgd.checks import BLOW_UP, Array, DivergenceError
from mfsgd.mnist import compiled, data, reference
from mfsgd.mnist.network import Network
from mfsgd.runs import ensemble
from mfsgd.runs.experiment import Experiment
from mfsgd.runs.seeds import MAX_SEED, streams

NUMERICS_VERSION = 1
"""Raise this whenever the draws, the steps or an observable change."""

ENGINES: dict[str, Callable[..., Network]] = {
    "compiled": compiled.CompiledNetwork,
    "keras": reference.KerasNetwork,
}
OBSERVABLES = ("mean_weight", "accuracy", "final_accuracy")
MAX_STEPS = 10**9
MAX_BATCH_SIZE = 60_000
STEPS_BETWEEN_CHECKS = 1000

_digits = functools.lru_cache(maxsize=1)(data.read)


def simulate(
    *,
    N: int = 10_000,
    steps: int | Iterable[int] = 3000,
    observables: str | Iterable[str] = ("mean_weight",),
    batch_size: int = 1,
    alpha: float = 0.1,
    replicas: int | Iterable[int] = 1,
    seed: int = 0,
    dataset: str = "sample",
    path: str | os.PathLike[str] | None = None,
    engine: str | None = None,
    workers: int | None = None,
    store: str | os.PathLike[str] | None = None,
    scheduler: Any = None,
    progress: bool = True,
) -> xr.Dataset:
    """Train independent networks ŷ(x) = softmax(V (W x)₊) on MNIST, and measure them.

    W starts as N(0, 2/784) and V as N(0, 2/(N + 10)). Each step is plain SGD on the mean
    cross-entropy of |B| training images, drawn with replacement, with pixels scaled to [0, 1].

    Args:
        N: The number of hidden neurons.
        steps: The number of steps, or an increasing list of the steps at which to measure.
            Measuring a run does not change it.
        observables: "mean_weight", the paper's (1/N) Σ_j V_0j; "accuracy", the share of the
            test digits that are classified correctly; and "final_accuracy", the same at the last
            step alone, which saves a pass over the test digits at each of the others.
        batch_size: |B|, an integer.
        alpha: The learning rate. It is not divided by N.
        replicas: How many networks to train, or a list of their numbers. A replica's initial
            weights and its stream of images depend only on its number and the seed.
        seed: An integer of at least 0.
        dataset: "sample", the 5,000 digits that ship with the package, or "full".
        path: Where the full set is: see `mfsgd.mnist.load`.
        engine: "compiled" (the default) or "keras", the slow reference. They take the same steps
            from the same draws, and differ by rounding, which a large `alpha` amplifies.
        workers: The number of processes. By default, one for each core.
        store: A netCDF file that keeps finished replicas, from which the same call resumes.
        scheduler: A Dask scheduler's address or a Dask client, to use in place of local workers.
        progress: Whether to show a progress bar.

    Returns:
        A dataset with a variable for each observable, of dimensions (replica, step), or (replica)
        for "final_accuracy". Its attributes hold the settings, with the name and the checksum of
        the data.

    Raises:
        DivergenceError: If the weights of a replica blow up.
    """
    place = data.locate(dataset, path)
    experiment = _experiment(N, steps, observables, batch_size, alpha, seed, dataset, place, engine)
    ensemble.replica_numbers(replicas)
    _digits(dataset, place)  # refuse bad data, or download once, before any worker starts
    return ensemble.run(
        experiment,
        replicas=replicas,
        workers=workers,
        store=store,
        scheduler=scheduler,
        progress=progress,
    )


def memory_needed(
    *,
    N: int,
    steps: int | Iterable[int] = 3000,
    batch_size: int = 1,
    replicas: int = 1,
    engine: str | None = None,
) -> int:
    """The bytes that `simulate` needs with one worker. It checks the arguments on the way."""
    experiment = _experiment(N, steps, OBSERVABLES, batch_size, 0.1, 0, "full", None, engine)
    return ensemble.memory_needed(experiment, len(ensemble.replica_numbers(replicas)))


@dataclass(frozen=True)
class Training:
    """Train one replica. This holds the data's place, not the data, so it is cheap to send."""

    N: int
    steps: tuple[int, ...]
    observables: tuple[str, ...]
    batch_size: int
    alpha: float
    seed: int
    dataset: str
    place: Path | None
    engine: str

    def __call__(self, replica: int) -> dict[str, Array]:
        digits = _digits(self.dataset, self.place)
        network = ENGINES[self.engine](
            digits.train_images,
            digits.train_labels,
            self.N,
            self.batch_size,
            self.alpha,
            streams(self.seed, replica),
        )
        values: dict[str, Array] = {name: np.empty(len(self.steps)) for name in self.observables}
        k = 0
        for i, checkpoint in enumerate(self.steps):
            while k < checkpoint:
                more = min(checkpoint - k, STEPS_BETWEEN_CHECKS)
                network.train(more)
                k += more
                self._require_below(BLOW_UP, network.output_weights(), replica, k)
            if "mean_weight" in values:
                values["mean_weight"][i] = network.output_weights()[0].mean(dtype=np.float64)
            if "accuracy" in values:
                values["accuracy"][i] = self._accuracy(network, replica, k)
        if "final_accuracy" in values:
            values["final_accuracy"] = np.array(self._accuracy(network, replica, k))
        return values

    def _accuracy(self, network: Network, replica: int, k: int) -> float:
        digits = _digits(self.dataset, self.place)
        logits = network.logits(digits.test_images)
        self._require_below(np.inf, logits, replica, k)
        return float(np.mean(logits.argmax(axis=1) == digits.test_labels))

    def _require_below(self, bound: float, values: Array, replica: int, k: int) -> None:
        if not np.abs(values).max() < bound:
            raise DivergenceError(
                f"training diverged: replica {replica} blew up by step {k:,} with "
                f"alpha = {self.alpha:g} and batch_size = {self.batch_size}. Try a smaller alpha"
            )


def _listed(name: str, values: Any) -> list[Any]:
    values = values.tolist() if isinstance(values, np.ndarray) else values
    many = isinstance(values, Iterable) and not isinstance(values, str)
    listed = list(values) if many else [values]
    if not listed:
        raise ValueError(f"{name} must not be empty")
    return listed


def _experiment(
    N: int,
    steps: int | Iterable[int],
    observables: str | Iterable[str],
    batch_size: int,
    alpha: float,
    seed: int,
    dataset: str,
    place: Path | None,
    engine: str | None,
) -> Experiment:
    checkpoints = [checks.integer("steps", k, 0, MAX_STEPS) for k in _listed("steps", steps)]
    if np.any(np.diff(checkpoints) <= 0):
        raise ValueError(f"steps must be in increasing order, not {checkpoints}")
    names = [
        checks.choice("observables", o, OBSERVABLES) for o in _listed("observables", observables)
    ]
    training = Training(
        N=checks.integer("N", N, high=10**12),
        steps=tuple(checkpoints),
        observables=tuple(name for name in OBSERVABLES if name in names),
        batch_size=checks.integer("batch_size", batch_size, high=MAX_BATCH_SIZE),
        alpha=checks.real("alpha", alpha, strict=True),
        seed=checks.integer("seed", seed, 0, MAX_SEED),
        dataset=dataset,
        place=place,
        engine=checks.choice("engine", "compiled" if engine is None else engine, ENGINES),
    )
    module = compiled if training.engine == "compiled" else reference
    working = module.working_bytes(training.N, training.batch_size) + 55_000_000  # the digits
    checks.require_memory(working, f"N = {training.N:,} and batch_size = {training.batch_size:,}")
    return Experiment(
        measure=training,
        variables={
            name: {} if name == "final_accuracy" else {"step": len(checkpoints)}
            for name in training.observables
        },
        coords={"step": np.array(checkpoints)},
        settings={
            "experiment": "mnist",
            "dataset": dataset,
            "dataset_sha256": data.CONTENT_SHA256[dataset],
            "N": training.N,
            "batch_size": training.batch_size,
            "alpha": training.alpha,
            "observables": ", ".join(training.observables),
            "seed": training.seed,
            "engine": training.engine,
            "numerics_version": NUMERICS_VERSION,
        },
        working_bytes=working,
    )
