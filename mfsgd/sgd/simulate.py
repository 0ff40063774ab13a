"""`simulate`: check the arguments, describe the experiment, and hand it to the runner."""

import hashlib
import os
from collections.abc import Iterable
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from mfsgd import checks
from mfsgd.checks import Array
from mfsgd.model import batches
from mfsgd.model.activations import ACTIVATIONS
from mfsgd.model.observables import Observable, Observables, resolve
from mfsgd.model.problem import Problem
from mfsgd.runs import ensemble
from mfsgd.runs.experiment import Experiment
from mfsgd.runs.seeds import MAX_SEED
from mfsgd.sgd.training import ENGINES, Training, steps_at

NUMERICS_VERSION = 1
"""Raise this whenever the draws, the steps or a built-in observable change."""

MAX_STEPS = 10**10


def simulate(
    problem: Problem,
    *,
    N: int = 800,
    times: ArrayLike = (0, 1.25),
    observables: Observables = ("norm",),
    batch_size: Any = 1,
    beta: float = 1.0,
    noise_std: float = 0.1,
    replicas: int | Iterable[int] = 1,
    seed: int = 0,
    engine: str | None = None,
    workers: int | None = None,
    store: str | os.PathLike[str] | None = None,
    scheduler: Any = None,
    progress: bool = True,
) -> xr.Dataset:
    """Train independent networks of width N by the paper's noisy mini-batch SGD, and measure them.

    Each step is Wⁱ ← Wⁱ + α/(N|B|) Σ (y − g(x)) φ′(Wⁱ·x) x + εⁱ/N^β, with the sum over a fresh
    batch B and εⁱ ~ N(0, s² I). The time t stands for ⌊Nt⌋ steps.

    Args:
        problem: The data, activation, initial law and learning rate.
        N: The number of neurons.
        times: The increasing times at which to measure.
        observables: A list of "norm" (the mean of |w| over the neurons), "norm2" (of |w|²),
            "risk", "weights" and functions of your own; or a dict that gives each a name. A
            function takes weights as the rows of an (n, d) array and returns n numbers, whose
            mean is recorded under the function's name.
        batch_size: An integer; a frozen discrete law of scipy.stats, drawn afresh at each step;
            or a function of the step k = 0, 1, ...
        beta: The noise's exponent β ≥ 1/2. With `math.inf` there is no noise.
        noise_std: The noise's standard deviation s.
        replicas: How many networks to train, or a list of their numbers. A replica depends only
            on its number and the seed, so runs that differ in `beta` alone are paired.
        seed: An integer of at least 0.
        engine: "compiled" (the default) or "numpy", the slow reference. They share initial
            weights, data and batch sizes, but draw different noise.
        workers: The number of processes. By default, one for each core.
        store: A netCDF file that keeps finished replicas, from which the same call resumes.
        scheduler: A Dask scheduler's address or a Dask client, to use in place of local workers.
        progress: Whether to show a progress bar.

    Returns:
        A dataset with a variable for each observable, of dimensions (replica, t), and the
        settings in its attributes. The weights have dimensions (replica, t, neuron, coordinate).

    Raises:
        DivergenceError: If the weights of a replica blow up.
    """
    experiment = _experiment(
        problem, N, times, observables, batch_size, beta, noise_std, seed, engine, store is not None
    )
    return ensemble.run(
        experiment,
        replicas=replicas,
        workers=workers,
        store=store,
        scheduler=scheduler,
        progress=progress,
    )


def memory_needed(
    problem: Problem,
    *,
    N: int,
    times: ArrayLike,
    observables: Observables = ("norm",),
    replicas: int = 1,
    batch_size: Any = 1,
    engine: str | None = None,
) -> int:
    """The bytes that `simulate` needs with one worker. It checks the arguments on the way."""
    experiment = _experiment(problem, N, times, observables, batch_size, 1, 0, 0, engine, False)
    return ensemble.memory_needed(experiment, len(ensemble.replica_numbers(replicas)))


def _experiment(
    problem: Problem,
    N: int,
    times: ArrayLike,
    observables: Observables,
    batch_size: Any,
    beta: float,
    noise_std: float,
    seed: int,
    engine: str | None,
    stored: bool,
) -> Experiment:
    if not isinstance(problem, Problem):
        raise TypeError(f"problem must be a mfsgd.Problem, not {problem!r}")
    N = checks.integer("N", N, high=10**12)
    t = checks.time_grid(times)
    if N * t[-1] > MAX_STEPS:
        raise ValueError(f"N × times asks for {N * t[-1]:.3g} steps; the limit is {MAX_STEPS:.0e}")
    training = Training(
        problem=problem,
        N=N,
        steps=tuple(steps_at(N, time) for time in t),
        observables=tuple(resolve(observables)),
        batches=batches.resolve(batch_size),
        beta=checks.real("beta", beta, 0.5, infinite=True),
        noise_std=checks.real("noise_std", noise_std),
        seed=checks.integer("seed", seed, 0, MAX_SEED),
        engine=_engine(problem, engine),
    )
    for observable in training.observables:
        if stored and not observable.named:
            raise ValueError(
                "observables: a function needs a name to go into a store. "
                "Define it with def, or pass a dict such as {'my_name': function}"
            )
    survey = training.batches.survey(training.steps[-1])
    d = problem.d
    # Weights and their temporaries; pre-activations; the batch; the risk's test points.
    working = ENGINES[training.engine].BYTES * (N * d + N * survey.largest) + 32 * d * (
        survey.largest + 1024
    )
    checks.require_memory(working, f"N = {N:,}, d = {d:,} and batch_size up to {survey.largest:,}")
    weights = {"neuron": N, "coordinate": d}
    return Experiment(
        measure=training,
        variables={
            observable.name: {"t": len(t), **(weights if observable.kind == "weights" else {})}
            for observable in training.observables
        },
        coords={"t": t, "step": ("t", np.array(training.steps))},
        settings=_settings(training) | {"batch_size": survey.label},
        working_bytes=working,
    )


def _engine(problem: Problem, engine: str | None) -> str:
    built_in = problem.phi in ACTIVATIONS.values()
    if engine is None:
        return "compiled" if built_in else "numpy"
    if checks.choice("engine", engine, ENGINES) == "compiled" and not built_in:
        raise ValueError("engine 'compiled' runs the built-in activations only: use 'numpy'")
    return engine


def _settings(training: Training) -> dict[str, str | int | float]:
    problem = training.problem
    activation = problem.phi.name
    if problem.phi not in ACTIVATIONS.values():
        activation += " " + _signature(problem.phi.value(np.linspace(-5, 5, 64)))
    labels = sorted(f"{o.name}: {_label(o, problem)}" for o in training.observables)
    return {
        "experiment": "mean-field",
        "data": "TwoGaussians",
        "d": problem.d,
        "delta": problem.data.delta,
        "activation": activation,
        "init": problem.init,
        "init_scale": problem.init_scale,
        "alpha": problem.alpha,
        "N": training.N,
        "beta": training.beta,
        "noise_std": training.noise_std,
        "observables": ", ".join(labels),
        "seed": training.seed,
        "engine": training.engine,
        "numerics_version": NUMERICS_VERSION,
    }


def _label(observable: Observable, problem: Problem) -> str:
    """Identify a user's function by its values, so that a store notices if it is rewritten."""
    if observable.kind != "own":
        return observable.kind
    probe = problem.initial_weights(np.random.default_rng(0), 64)
    with np.errstate(all="ignore"):
        values = observable.values(probe * np.geomspace(0.25, 4, 64)[:, None])
    return f"function {_signature(values)}"


def _signature(values: Array) -> str:
    """A short hash of six digits of each value, which rounding on another machine leaves alone."""
    return hashlib.sha256(" ".join(f"{value:.5e}" for value in values).encode()).hexdigest()[:12]
