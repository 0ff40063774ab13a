import numpy as np
import pytest

from mfsgd import Problem, TwoGaussians
from mfsgd.model.activations import ACTIVATIONS, Activation
from mfsgd.model.risk import POINTS, risk


@pytest.mark.parametrize("d", [1, 2, 40])
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_against_a_large_test_set(activation, d):
    problem, rng = Problem(TwoGaussians(d), activation=activation), np.random.default_rng(0)
    W = problem.initial_weights(rng, 100)
    x, y = problem.data.sample(rng, 50_000)
    blocks = np.split(x, 250)  # which stay in the cache
    g, mirrored = (
        np.concatenate([problem.phi.value(sign * block @ W.T).mean(axis=1) for block in blocks])
        for sign in (1, -1)
    )
    loss = (y - g) ** 2 / 2
    own_error = np.std(((g - mirrored) / 2) ** 2) / np.sqrt(POINTS)
    assert abs(risk(problem, W) - loss.mean()) < 4 * np.hypot(loss.std() / 50_000**0.5, own_error)


@pytest.mark.parametrize("d", [1, 2, 3, 40, 1000])
def test_closed_form_for_a_square(d):
    """With φ(u) = u² and an orthonormal set of weights, g = |x|²/d, whose moments are known."""
    square = Activation("square", np.square, lambda u: 2 * u)
    exact = np.mean([(1 - 2 * y * s**2 + s**4 * (1 + 2 / d)) / 2 for y, s in [(1, 1.2), (-1, 0.8)]])
    assert risk(Problem(TwoGaussians(d), activation=square), np.eye(d)) == pytest.approx(exact)
