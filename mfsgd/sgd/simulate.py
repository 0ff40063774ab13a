"""`simulate`: check the arguments, describe the experiment, and hand it to the runner."""

import os
import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from mfsgd import checks
from mfsgd.model import batches
from mfsgd.model.activations import ACTIVATIONS
from mfsgd.model.data import SAMPLER_BLOCK, Sampler, Table
from mfsgd.model.observables import Observable, Observables, require_fit, resolve
from mfsgd.model.problem import Problem
from mfsgd.model.risk import TEST_SIZE
from mfsgd.runs import ensemble
from mfsgd.runs.experiment import Experiment
from mfsgd.runs.seeds import MAX_SEED
from mfsgd.sgd.settings import settings
from mfsgd.sgd.shipping import shipped_once
from mfsgd.sgd.training import ENGINES, Training, steps_at

NUMERICS_VERSION = 1
"""Raise this whenever the draws, the steps or a built-in observable change."""

MAX_STEPS = 10**10
LARGE = 250_000
"""A table of more bytes than this goes to each local worker once, and not with every task."""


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

    Each step is Wⁱ ← Wⁱ + α/(N|B|) Σ (y − g(x)) ∇σ*(Wⁱ, x) + εⁱ/N^β, with the sum over a fresh
    batch B and εⁱ ~ N(0, s² I). The time t stands for ⌊Nt⌋ steps.

    Args:
        problem: The data, neuron, initial law and learning rate.
        N: The number of neurons.
        times: The increasing times at which to measure.
        observables: A list of "norm" (the mean of |w| over the neurons), "norm2" (of |w|²),
            "risk", "weights", `Output(x)` and functions of your own; or a dict that gives each a
            name. A function takes weights as the rows of an (n, p) array and returns n numbers,
            whose mean is recorded under the function's name. For the full neuron, w is all of
            (a, v, b). The risk is E (y − g(x))²/2: exact on a table, by quadrature for the paper's
            data and neuron, and otherwise a mean over 8,192 fixed points.
        batch_size: An integer; a frozen discrete law of scipy.stats, drawn afresh at each step;
            or a function of the step k = 0, 1, ...
        beta: The noise's exponent β ≥ 1/2. With `math.inf` there is no noise.
        noise_std: The noise's standard deviation s.
        replicas: How many networks to train, or a list of their numbers. A replica depends only
            on its number and the seed, so runs that differ in `beta` alone are paired.
        seed: An integer of at least 0.
        engine: "compiled" (the default) or "numpy", the slow reference. They share initial
            weights, data and batch sizes, but draw different noise. Only "numpy" runs your own
            `Activation`. Your own sampler, μ₀ and test functions run with either.
        workers: The number of processes. By default, one for each core.
        store: A netCDF file that keeps finished replicas, from which the same call resumes.
        scheduler: A Dask scheduler's address or a Dask client, to use in place of local workers.
        progress: Whether to show a progress bar.

    Returns:
        A dataset with a variable for each observable, of dimensions (replica, t), and the
        settings in its attributes. The weights have dimensions (replica, t, neuron, coordinate),
        and an output has (replica, t, point).

    Raises:
        DivergenceError: If the weights of a replica blow up.

    Warns:
        UserWarning: If `engine` is left out and your own activation needs the NumPy engine.

    Example:
        >>> from mfsgd import Problem, TwoGaussians, simulate
        >>> runs = simulate(Problem(TwoGaussians(d=5)), N=100, times=[0, 1], replicas=3, workers=1)
        >>> dict(runs["norm"].sizes)
        {'replica': 3, 't': 2}
    """
    experiment = _experiment(
        problem, N, times, observables, batch_size, beta, noise_std, seed, engine, store is not None
    )
    if engine is None and experiment.settings["engine"] == "numpy":
        warnings.warn(
            f"your activation {problem.phi.name} is not compiled, so the slower NumPy engine runs "
            "it. Pass engine='numpy' to silence this warning",
            stacklevel=2,
        )
    with shipped_once(
        experiment, wanted=scheduler is None and _table_bytes(problem) > LARGE
    ) as job:
        return ensemble.run(
            job,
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
    require_fit(training.observables, problem.d)
    for observable in training.observables:
        if stored and not observable.named:
            raise ValueError(
                "observables: a function needs a name to go into a store. "
                "Define it with def, or pass a dict such as {'my_name': function}"
            )
    survey = training.batches.survey(training.steps[-1])
    working = _working_bytes(training, survey.largest)
    what = f"N = {N:,}, d = {problem.d:,} and batch_size up to {survey.largest:,}"
    checks.require_memory(working, what)
    return Experiment(
        measure=training,
        variables={o.name: {"t": len(t), **_sizes(o, training)} for o in training.observables},
        coords={"t": t, "step": ("t", np.array(training.steps))},
        settings=settings(training)
        | {"numerics_version": NUMERICS_VERSION, "batch_size": survey.label},
        working_bytes=working,
    )


def _sizes(observable: Observable, training: Training) -> dict[str, int]:
    """The dimensions of an observable at one time."""
    if observable.kind == "weights":
        return {"neuron": training.N, "coordinate": training.problem.p}
    return {} if observable.x is None else {"point": len(observable.x)}


def _table_bytes(problem: Problem) -> int:
    data = problem.data
    return data.x.nbytes + data.y.nbytes if isinstance(data, Table) else 0


def _working_bytes(training: Training, B: int) -> int:
    """Weights and their temporaries; pre-activations; the batch; the risk's points; the table."""
    problem = training.problem
    tested = isinstance(problem.data, Sampler) or problem.neuron == "full"
    points = B + (TEST_SIZE + SAMPLER_BLOCK if tested else 1024)
    network = ENGINES[training.engine].BYTES * training.N * (problem.p + B)
    return network + 32 * problem.d * points + 2 * _table_bytes(problem)


def _engine(problem: Problem, engine: str | None) -> str:
    built_in = problem.phi in ACTIVATIONS.values()
    if engine is None:
        return "compiled" if built_in else "numpy"
    if checks.choice("engine", engine, ENGINES) == "compiled" and not built_in:
        raise ValueError("engine 'compiled' runs the built-in activations only: use 'numpy'")
    return engine
