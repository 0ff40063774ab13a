"""A user's own data, activation and initial law, and the two neurons."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from mfsgd import Activation, Output, Problem, Sampler, Table, TwoGaussians
from mfsgd.model.activations import ACTIVATIONS, derive

COUNT = 40_000


def two_draws(rng, n):
    """Its sequence would depend on n, if it were called with whatever n is needed."""
    return rng.normal(size=(n, 2)), rng.uniform(size=n)


def test_rows_are_drawn_uniformly_and_whole():
    table = Table(np.arange(7), 10 * np.arange(7))
    x, y = table.sample(np.random.default_rng(0), COUNT)
    assert np.array_equal(10 * x[:, 0], y)
    assert stats.chisquare(np.bincount(x[:, 0].astype(int), minlength=7)).pvalue > 1e-4


@pytest.mark.parametrize("data", [Table(np.eye(7), np.arange(7)), Sampler(two_draws, d=2)])
@given(counts=st.lists(st.integers(1, 2500), min_size=1, max_size=5))
def test_data_do_not_depend_on_how_they_are_cut(data, counts):
    pieces = list(map(data.stream(np.random.default_rng(0)), counts))
    whole = data.stream(np.random.default_rng(0))(sum(counts))
    for parts, expected in zip(zip(*pieces, strict=True), whole, strict=True):
        assert np.array_equal(np.concatenate(parts), expected)


def test_a_table_cannot_change():
    x = np.ones((3, 2))
    table = Table(x, [1, 2, 3])
    x[0, 0] = 5
    assert table == Table(np.ones((3, 2)), [[1], [2], [3]]) != Table(x, [1, 2, 3])
    with pytest.raises(ValueError, match="read-only"):
        table.x[0, 0] = 5


@pytest.mark.parametrize("init", ["gaussian", "ball"])
def test_initial_law_of_the_full_neuron(init):
    problem = Problem(TwoGaussians(3), neuron="full", init=init, init_scale=0.5)
    W = problem.initial_weights(np.random.default_rng(0), COUNT)
    white = W / (0.5 * np.sqrt([1, 1 / 3, 1 / 3, 1 / 3, 1]))
    np.testing.assert_allclose(white.T @ white / COUNT, np.eye(5), atol=4 * np.sqrt(2 / COUNT))
    law = stats.chi(5) if init == "gaussian" else stats.powerlaw(5, scale=np.sqrt(7))
    assert stats.kstest(np.linalg.norm(white, axis=1), law.cdf).pvalue > 1e-4


@pytest.mark.parametrize("phi", [*ACTIVATIONS.values(), Activation("sine", np.sin, np.cos)])
def test_the_second_derivative_against_differences_of_the_value(phi):
    u, h = np.linspace(-3, 3, 61) + 0.03, 1e-4
    expected = (phi.value(u + h) - 2 * phi.value(u) + phi.value(u - h)) / h**2
    np.testing.assert_allclose(phi.second_derivative(u), expected, atol=1e-4)


def test_the_output_in_blocks():
    rng = np.random.default_rng(0)
    W, x = rng.normal(size=(300, 3)), rng.normal(size=(1100, 1))
    sigma = Problem(TwoGaussians(1), neuron="full", activation="tanh").sigma
    a, v, b = W.T
    np.testing.assert_allclose(sigma.output(W, x), np.tanh(x * v + b) @ a / 300, atol=1e-14)
    inner = Problem(TwoGaussians(1), activation="tanh").sigma
    np.testing.assert_allclose(inner.output(W[:, :1], x), np.tanh(x * a).mean(axis=1), atol=1e-14)


@pytest.mark.parametrize(
    ("value", "slope", "kinks"),
    [
        (np.abs, np.sign, [0]),
        (lambda u: np.maximum(u, 0), lambda u: u > 0, [0]),
        (lambda u: np.clip(u, -1, 6), lambda u: 1.0 * ((u > -1) & (u < 6)), [-1, 6]),
        (
            lambda u: np.sin(u) + np.abs(u - 0.3) / 20,
            lambda u: np.cos(u) + np.sign(u - 0.3) / 20,
            [0.3],
        ),
        (lambda u: np.maximum(u, 0) ** 2, lambda u: 2 * np.maximum(u, 0), []),
        (lambda u: np.tanh(200 * u), lambda u: 200 * (1 - np.tanh(200 * u) ** 2), []),
        (lambda u: np.exp(-u * u), lambda u: -2 * u * np.exp(-u * u), []),
        (lambda u: np.sin(30 * u), lambda u: 30 * np.cos(30 * u), []),
        (lambda u: u**5, lambda u: 5 * u**4, []),
        (np.exp, np.exp, []),
    ],
)
def test_kinks_are_found_where_there_are_some(value, slope, kinks):
    assert Activation("own", value, slope).kinks == pytest.approx(kinks)
    assert Activation("own", value, slope, kinks=[*kinks, 50]).kinks == (*kinks, 50)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Table([[1, 2], [3, np.nan]], [1, 2]), r"x must hold finite .* at \[1, 1\]"),
        (lambda: Table([1, 2], [1, None]), r"y must hold finite .* at \[1\]"),
        (lambda: Table(np.ma.array([1, 2], mask=[0, 1]), [1, 2]), "x must hold finite"),
        (lambda: Table([1, 2], [1, 2, 3]), "each of the 2 rows"),
        (lambda: Table([1, 2], np.eye(2)), "each of the 2 rows"),
        (lambda: Table([], []), "x must have the shape"),
        (lambda: Table(["1", "2"], [1, 2]), "x must be an array of real numbers"),
        (lambda: Table([[1, 2], [3]], [1, 2]), "x must be an array of real numbers"),
        (lambda: Table([1j], [1]), "x must be an array of real numbers"),
        (lambda: Table([1], [1], features=["a", "b"]), "features must name"),
        (lambda: Sampler(two_draws, d=3), r"shape \(n, d\)"),
        (lambda: Sampler(lambda rng, n: np.ones(n), d=1), "a pair"),
        (lambda: Sampler(lambda _, n: two_draws(np.random.default_rng(), n), d=2), "same seed"),
        (lambda: Sampler([1, 2], d=1), "function must be"),
        (lambda: Output([np.inf]), "Output: x"),
        (lambda: Activation("a", np.sin, np.sin), "slope must be the derivative of value"),
        (lambda: Activation("a", np.sin, np.cos, curvature=np.sin), "curvature must be the deriv"),
        (lambda: Activation("a", math.sin, math.cos), "value must be a function that acts on each"),
        (lambda: Activation("a", lambda u: u, lambda u: 1.0), "slope must be a function"),
        (lambda: Activation("a", np.sign, np.zeros_like), "jumps at 0"),
        (lambda: Activation(np.sin, np.cos, np.sin), "name must be"),
        (lambda: Problem(activation=np.tanh), "give Activation"),
        (lambda: Problem(neuron="Full"), "Did you mean 'full'"),
    ],
)
def test_bad_input_is_refused(make, message):
    with pytest.raises((ValueError, TypeError), match=message):
        make()


@pytest.mark.parametrize("shift", [0, 1])
def test_a_derivative_borrowed_from_tanh_is_right_for_any_value(shift):
    tanh, u = ACTIVATIONS["tanh"], np.linspace(-3, 3, 61)
    value = (lambda u: np.tanh(u) + shift) if shift else np.tanh
    phi = Activation("borrowed", value, tanh.slope, curvature=tanh.curvature)
    np.testing.assert_allclose(derive(phi, phi.slope, u, value(u)), np.cosh(u) ** -2)
    expected = -2 * np.sinh(u) / np.cosh(u) ** 3
    np.testing.assert_allclose(derive(phi, phi.curvature, u, value(u)), expected)


def test_a_scale_for_an_own_initial_law_is_refused():
    with pytest.raises(ValueError, match="init_scale has no effect"):
        Problem(TwoGaussians(2), init=lambda rng, N: rng.normal(size=(N, 2)), init_scale=2)
