"""long_time's own formulas, against exact recursions for a linear neuron and against sampling."""

import ast
import math
from pathlib import Path

import nbformat
import numpy as np
import pytest
from scipy.special import erf

NOTEBOOK = Path(__file__).parents[2] / "chapters" / "long_time.ipynb"


def function(name, *plant):
    """Return a function that the notebook defines, with one piece of its text replaced if asked."""
    cells = [c.source for c in nbformat.read(NOTEBOOK, 4).cells if c.cell_type == "code"]
    nodes = [node for cell in cells for node in ast.parse(cell).body]
    (node,) = [n for n in nodes if isinstance(n, ast.FunctionDef) and n.name == name]
    node.decorator_list = []
    source, space = ast.unparse(node), {"np": np, "math": math}
    if plant and plant[0] not in source:
        raise LookupError(f"{name} does not hold {plant[0]!r}")
    exec(source.replace(*plant) if plant else source, space)
    return space[name]


def linear_neuron(rate, times, curvature, sigma, N=4000):
    """N Var of the output's mean over `times`, by the exact moments of SGD on y = σξ from w = 0.

    x is N(0, curvature). `total` is the sum of the weights that have been read so far.
    """
    read = {round(N * t) for t in times}
    square = cross = total = 0.0  # E w², E (w total) and E total²
    for k in range(max(read)):
        h = rate(k / N) / N
        square *= (1 - h * curvature) ** 2 + 2 * (h * curvature) ** 2
        square += h**2 * sigma**2 * curvature
        cross *= 1 - h * curvature
        if k + 1 in read:
            total, cross = total + 2 * cross + square, cross + square
    return N * curvature * total / len(read) ** 2


def check_modes(modes_variance):
    curvatures = np.array([0.2, 1.5])
    for rate, times in [
        (lambda t: 2, [0.5]),
        (lambda t: 2 - t / 3, [6]),
        (lambda t: 2, [2, 2.5, 3, 6]),
    ]:
        exact = sum(linear_neuron(rate, times, c, 0.3) for c in curvatures)
        assert modes_variance(rate, times, curvatures, 0.3) == pytest.approx(exact, rel=3e-3)
    floor = 2 * 0.3**2 * curvatures.sum() / 2
    assert modes_variance(2, [30], curvatures, 0.3) == pytest.approx(floor, rel=1e-4)


def check_plateau(plateau):
    x, sigma = np.array([0.5, 1, 2]), 0.3
    for order, h, rel in [(0, 0.002, 5e-3), (1, 0.2, 1e-6)]:
        square = 0.0
        for _ in range(5000):
            square = np.mean((1 - h * x**2) ** 2 * square + (h * sigma * x) ** 2)
        assert plateau(h, sigma, x**2)[order] == pytest.approx(np.mean(x**2) * square / 2, rel=rel)


def gap(W, x):
    return erf(x[..., :4] / 2**0.5).mean(axis=-1) - erf(x @ W.T / 2**0.5).mean(axis=-1)


def check_risk(erf_risk):
    rng = np.random.default_rng(0)
    W = 0.7 * np.eye(8, 100) + 0.1 * rng.standard_normal((8, 100))
    losses = gap(W, rng.standard_normal((20_000, 100))) ** 2 / 2
    assert erf_risk(W) == pytest.approx(losses.mean(), abs=4 * losses.std() / len(losses) ** 0.5)


def check_step(descend):
    """A step of size h = α/N is −α times the loss's gradient, here in a random direction."""
    start, direction = 0.1 * np.random.default_rng(0).standard_normal((2, 8, 100))
    *x, noise = np.random.default_rng(1).standard_normal(101)
    up, down = (
        (gap(start + e * direction, np.array(x)) + 1e-3**0.5 * noise) ** 2 / 2
        for e in (1e-5, -1e-5)
    )
    W = start.copy()
    descend(W, 0.08 / 8, 1, np.random.default_rng(1))
    assert np.sum((W - start) * direction) == pytest.approx(-0.08 * (up - down) / 2e-5, rel=1e-6)


CASES = [
    ("modes_variance", check_modes, ("np.cumsum((a * ", "np.cumsum((a[::-1] * ")),
    ("plateau", check_plateau, ("np.mean(diagonal ** 2)", "np.mean(diagonal) ** 2")),
    ("erf_risk", check_risk, ("1 + np.sum", "2 + np.sum")),
    ("descend", check_step, ("x[i // 2]", "x[i]")),
]


@pytest.mark.parametrize(("name", "check", "plant"), CASES, ids=[case[0] for case in CASES])
def test_a_formula_holds_and_a_planted_error_is_caught(name, check, plant):
    check(function(name))
    wrong = function(name, *plant)
    with pytest.raises(AssertionError):
        check(wrong)
