"""Small programs written against the releases, which wrote the files in stores/ by them.

e7db68f wrote single.nc, and baf9465 the others.
"""

import os

import numpy as np
from scipy import stats

import mfsgd

X = np.linspace(-1, 1, 12).reshape(6, 2) ** 3
QUIET = {"workers": 1, "progress": False}


def wave(rng, n):
    x = rng.normal(size=(n, 2))
    return x, np.sin(x[:, 0])


def first(W):
    return W[:, 0]


def task(**more):
    problem = mfsgd.Problem(mfsgd.TwoGaussians(2))
    return mfsgd.simulate(problem, N=10, times=[0, 1], **QUIET, **more)


def smooth(**more):
    problem = mfsgd.Problem(mfsgd.TwoGaussians(3), activation="smooth_ramp", init="ball")
    asked = {"times": [0.5, 2], "observables": ["norm", "norm2", "risk"], "beta": 0.6, "seed": 3}
    return mfsgd.simulate(problem, N=40, **asked, **QUIET, **more)


def table(**more):
    problem = mfsgd.Problem(mfsgd.Table(X, X.sum(axis=1)), neuron="full", activation="tanh")
    asked = {"observables": ["risk", mfsgd.Output(X[:2])], "batch_size": lambda k: 1 + k // 9}
    return mfsgd.simulate(problem, N=20, **asked, **QUIET, **more)


def own(**more):
    problem = mfsgd.Problem(
        mfsgd.Sampler(wave, d=2),
        activation=mfsgd.Activation("sine", np.sin, np.cos),
        init=lambda rng, N: rng.uniform(-1, 1, (N, 2)),
    )
    return mfsgd.simulate(problem, N=20, observables=[first], engine="numpy", **QUIET, **more)


def in_single(rng, n):
    """With OTHER_PROCESSOR set, the last bit differs, as a float32 sine's can from chip to chip."""
    x = rng.normal(size=(n, 2)).astype(np.float32)
    y = np.sin(x[:, 0].astype(float)).astype(np.float32)
    return x, np.nextafter(y, np.float32(2)) if os.getenv("OTHER_PROCESSOR") else y


def single(edge=1.0, **more):
    data = mfsgd.Sampler(in_single, d=2)
    problem = mfsgd.Problem(data, activation="tanh", alpha=lambda t: 1 / (1 + t))
    asked = {"far": lambda W: 1.0 * (np.abs(W[:, 0]) > edge), "test": mfsgd.Risk(data, 500)}
    return mfsgd.simulate(problem, N=20, observables=asked, engine="numpy", **QUIET, **more)


def digits(**more):
    asked = {"steps": [0, 8], "observables": ["mean_weight", "accuracy", "final_accuracy"]}
    return mfsgd.mnist.simulate(N=24, batch_size=2, alpha=0.01, **asked, **QUIET, **more)


CALLS = {
    "weights": lambda **more: task(observables=["norm", "weights"], beta=np.inf, **more),
    "compiled": smooth,
    "random-batches": lambda **more: smooth(batch_size=stats.geom(0.3), **more),
    "numpy": lambda **more: smooth(engine="numpy", batch_size=2, **more),
    "table": table,
    "own": own,
    "single": single,
    "mnist": digits,
    "keras": lambda **more: digits(engine="keras", **more),
}

REPRODUCE = {
    "fig1-balanced": "-p batch_sizes 1,3 -p N 30 -p d 4 -p samples 1",
    "fig2": "-p betas 0.75,1 -p N 30 -p T 1",
}
"""The options with which `mfsgd reproduce FIGURE -p replicas 3` made the folders in stores/."""
