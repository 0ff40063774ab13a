"""The attributes of a result: all that determines it, with data and code known by their content."""

import hashlib

import numpy as np

from mfsgd.checks import Array
from mfsgd.model import arrays
from mfsgd.model.activations import ACTIVATIONS
from mfsgd.model.data import Data, Table, TwoGaussians
from mfsgd.model.observables import Observable
from mfsgd.model.problem import Problem
from mfsgd.model.risk import risk_points
from mfsgd.sgd.training import Training

Settings = dict[str, str | int | float]


def settings(training: Training) -> Settings:
    """Describe `training`, apart from its times and batch sizes."""
    problem = training.problem
    activation = problem.phi.name
    if problem.phi not in ACTIVATIONS.values():
        activation += " " + _signature(problem.phi.value(np.linspace(-5, 5, 64)))
    W = _probe(problem, training.N)
    labels = sorted(f"{o.name}: {_label(o, W)}" for o in training.observables)
    init: Settings = (
        {"init": f"function {_rounded_sha256(W)[:12]}"}
        if callable(problem.init)
        else {"init": problem.init, "init_scale": problem.init_scale}
    )
    return {
        "experiment": "mean-field",
        **_data(problem.data),
        **({} if problem.neuron == "inner" else {"neuron": problem.neuron}),
        "activation": activation,
        **init,
        "alpha": problem.alpha,
        "N": training.N,
        "beta": training.beta,
        "noise_std": training.noise_std,
        "observables": ", ".join(labels),
        "seed": training.seed,
        "engine": training.engine,
    }


def _data(data: Data) -> Settings:
    if isinstance(data, TwoGaussians):
        return {"data": "TwoGaussians", "d": data.d, "delta": data.delta}
    if isinstance(data, Table):
        return {"data": "Table", "d": data.d, "rows": len(data.y), "data_sha256": data.sha256}
    drawn = risk_points(data)
    return {"data": "Sampler", "d": data.d, "data_sha256": _rounded_sha256(drawn.x, drawn.y)}


def _probe(problem: Problem, N: int) -> Array:
    """Fixed weights from μ₀. A user's function is asked for N, as it may know no other width."""
    if not callable(problem.init):
        return problem.initial_weights(np.random.default_rng(0), 64)
    W, again = (problem.initial_weights(np.random.default_rng(0), N) for _ in range(2))
    if not np.array_equal(W, again):
        raise ValueError(
            "init gave different weights for the same seed: "
            "it must take all its randomness from its argument rng"
        )
    return W


def _label(observable: Observable, W: Array) -> str:
    """Identify a user's function by its values, so that a store notices if it is rewritten."""
    if observable.x is not None:
        return f"output {arrays.sha256(observable.x)[:12]}"
    if observable.kind != "own":
        return observable.kind
    probe = np.resize(W, (64, W.shape[1])) * np.geomspace(0.25, 4, 64)[:, None]
    with np.errstate(all="ignore"):
        return f"function {_signature(observable.values(probe))}"


def _signature(values: Array) -> str:
    """A short hash of six digits of each value, which rounding on another machine leaves alone."""
    return hashlib.sha256(" ".join(f"{value:.5e}" for value in values).encode()).hexdigest()[:12]


def _rounded_sha256(*draws: Array) -> str:
    """The same for many values: a hash of 20 bits of each."""
    return arrays.sha256(*(np.ldexp(np.rint(m * 2**20), e - 20) for m, e in map(np.frexp, draws)))
