"""The formulas that the chapter `solvable` derives by hand, against the solver and the engines.

They use only E x² = 1, E x⁴ = 3 and the label noise's mean and variance, so a table of six rows
stands for the Gaussian exactly. On it, ReLU is linear for positive weights, which lets the compiled
engine take part.
"""

import ast
from pathlib import Path

import nbformat
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mfsgd

NOTEBOOK = Path(__file__).parents[2] / "chapters" / "solvable.ipynb"
QUIET = {"workers": 1, "progress": False}
ALPHA, TARGET, MEAN, TAU, SIGMA = MODEL = 1.5, 21.0, 20.0, 0.6, 0.7


def from_the_chapter(name):
    cells = nbformat.read(NOTEBOOK, as_version=4).cells
    code = ast.parse("\n".join(cell.source for cell in cells if cell.cell_type == "code"))
    (definition,) = [node for node in code.body if getattr(node, "name", "") == name]
    names = {"np": np}
    exec(ast.unparse(definition), names)
    return names[name]


by_hand, exact = from_the_chapter("by_hand"), from_the_chapter("exact")


def m(W):
    return W[:, 0]


def start(rng, N):
    return rng.normal(MEAN, TAU, N)


def table(target):
    x, xi = np.repeat([0, 0, np.sqrt(3)], 2), np.tile([-1, 1], 3)
    return mfsgd.Table(x, target * x + SIGMA * xi)


PROBLEM = mfsgd.Problem(table(TARGET), activation="relu", init=start, alpha=ALPHA)


def assert_mean(samples, expected):
    assert abs(samples.mean() - expected) < 4 * samples.std() / np.sqrt(len(samples))


def test_predict_gives_the_limit_and_each_source_of_variance():
    linear = mfsgd.Activation("linear", lambda u: u, np.ones_like, curvature=np.zeros_like)
    problem = mfsgd.Problem(table(1.3), activation=linear, init_scale=TAU, alpha=ALPHA)
    times = np.array([0.2, 1.0])
    theory = mfsgd.predict(problem, times=times, observables=m, rtol=0.002)
    found = [
        part["m"] for part in (theory.limit, theory.var_init, theory.var_sgd, theory.var_noise)
    ]
    np.testing.assert_allclose(found, by_hand(times, ALPHA, 1.3, 0, TAU, SIGMA), rtol=0.002)


@pytest.mark.parametrize("engine", ["numpy", "compiled"])
@pytest.mark.parametrize("batch_size", [1, 3])
def test_narrow_networks_have_the_exact_moments(engine, batch_size):
    N, T, beta, s = 6, 1.0, 0.75, 0.8
    sgd = {"batch_size": batch_size, "beta": beta, "noise_std": s, "engine": engine}
    asked = {"times": [T], "observables": [m, "norm2"]}
    runs = mfsgd.simulate(PROBLEM, N=N, replicas=2000, **asked, **sgd, **QUIET)
    mean, variance = exact(N, T, batch_size, beta, s, *MODEL)
    assert_mean(runs["m"].values, mean)
    assert_mean(N * (runs["m"].values - mean) ** 2, variance)
    # Only the noise spreads the neurons, and their own mean takes up one part in N of it.
    spread = (1 - 1 / N) * (TAU**2 + s**2 * T * N ** (1 - 2 * beta))
    assert_mean((runs["norm2"] - runs["m"] ** 2).values, spread)


@given(st.floats(0.2, 3), st.floats(0.1, 2), st.integers(1, 8), st.floats(0.5, 1.5))
@settings(max_examples=15, derandomize=True, deadline=None)
def test_the_recursion_meets_the_formula_at_the_rate_one_over_n(alpha, T, batch_size, beta):
    N, model = 20_000, (alpha, *MODEL[1:])
    limit, init, sgd, noise = by_hand(T, *model)
    V = init + sgd / batch_size + N ** (1 - 2 * beta) * noise
    assert exact(N, T, batch_size, beta, 1, *model) == pytest.approx((limit, V), rel=20 / N)
