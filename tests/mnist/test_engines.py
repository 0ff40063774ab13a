"""The compiled engine against Keras, and against the step written out in float64."""

import os
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from mfsgd import mnist
from mfsgd.mnist.compiled import CompiledNetwork
from mfsgd.mnist.network import SCALINGS, Recipe
from mfsgd.mnist.reference import KerasNetwork, libraries
from mfsgd.runs.seeds import streams

DIGITS = mnist.load()
PROBE = DIGITS.test_images[:130]


def start(engine, N, batch_size, alpha=0.01, seed=0, **options):
    recipe = Recipe(N, batch_size, alpha, **options)
    return engine(DIGITS.train_images, DIGITS.train_labels, recipe, streams(seed, 0))


def by_the_equations(N, batch_size, steps, alpha=0.01, seed=0):
    """Return V, the probe's logits, and the nearest that a ReLU came to its kink."""
    rng = streams(seed, 0)
    V, pieces = Recipe(N, batch_size, alpha).initial_weights(rng.init)
    V, W = V.astype(float), np.concatenate(list(pieces)).astype(float)
    nearest = np.inf
    for _ in range(steps):
        rows = rng.data.integers(4000, size=batch_size)
        x = DIGITS.train_images[rows].reshape(-1, 784) / 255
        z = x @ W.T
        h = np.maximum(z, 0)
        e = np.eye(10)[DIGITS.train_labels[rows]] - special.softmax(h @ V.T, axis=1)
        W += alpha / batch_size * ((e @ V) * (z > 0)).T @ x
        V += alpha / batch_size * e.T @ h
        nearest = min(nearest, abs(z).min())
    return V, np.maximum(PROBE.reshape(-1, 784) / 255 @ W.T, 0) @ V.T, nearest


@pytest.mark.parametrize(
    "N, batch_size, steps, options",
    [
        (70, 1, 260, {}),
        (33, 20, 15, {}),
        (70, 7, 40, {"pixels": "unit_columns", "biases": True, "alpha": 0.1}),
        (33, 3, 50, {"pixels": "standardised", "truncated": True, "sampling": "epochs"}),
    ],
)
def test_the_compiled_engine_follows_keras(N, batch_size, steps, options):
    engines = CompiledNetwork, KerasNetwork
    ours, keras = (start(engine, N, batch_size, **options) for engine in engines)
    before = ours.output_weights()
    np.testing.assert_array_equal(before, keras.output_weights())
    ours.train(steps)
    keras.train(steps)
    assert abs(ours.output_weights() - before).max() > 5e-3
    np.testing.assert_allclose(ours.output_weights(), keras.output_weights(), atol=2e-6, rtol=0)
    np.testing.assert_allclose(ours.logits(PROBE), keras.logits(PROBE), atol=2e-5, rtol=0)


@pytest.mark.parametrize(
    "name, value, N", [("floatx", "float16", 34), ("dtype_policy", "mixed_bfloat16", 35)]
)
def test_no_global_setting_of_keras_changes_a_run_or_is_changed(name, value, N):
    config = libraries()[0].config
    read, write = getattr(config, name), getattr(config, f"set_{name}")
    write(value)
    try:
        before, network = read(), start(KerasNetwork, N, 3)
        network.train(10)
        V, logits = network.output_weights(), network.logits(PROBE)
        assert read() == before
    finally:
        write("float32")
    exact = by_the_equations(N, 3, 10)
    np.testing.assert_allclose(V, exact[0], atol=3e-6, rtol=0)
    np.testing.assert_allclose(logits, exact[1], atol=3e-5, rtol=0)


@given(
    N=st.integers(1, 140),
    batch_size=st.sampled_from([1, 2, 3, 5, 7, 13, 20, 61, 120, 121, 250]),
    images=st.integers(0, 500),
    seed=st.integers(0, 1000),
)
def test_the_compiled_engine_follows_the_equations(N, batch_size, images, seed):
    steps = images // batch_size
    V, logits, nearest = by_the_equations(N, batch_size, steps, seed=seed)
    ours = start(CompiledNetwork, N, batch_size, seed=seed)
    ours.train(steps)
    # Rounding may put a neuron on the other side of its kink, which moves its weights visibly.
    slack = 1 if nearest > 1e-6 else 1000
    np.testing.assert_allclose(ours.output_weights(), V, atol=3e-6 * slack, rtol=0)
    np.testing.assert_allclose(ours.logits(PROBE), logits, atol=3e-5 * slack, rtol=0)


@given(st.sampled_from([1, 3, 20]), st.lists(st.integers(0, 130), min_size=1, max_size=3))
def test_observing_a_run_changes_no_bit_of_it(batch_size, stretches):
    watched, alone = (start(CompiledNetwork, 70, batch_size, alpha=0.1) for _ in range(2))
    for steps in stretches:
        watched.train(steps)
        watched.logits(PROBE)
    alone.train(sum(stretches))
    np.testing.assert_array_equal(watched.output_weights(), alone.output_weights())


def test_the_kernels_hold_without_the_processors_extensions(tmp_path):
    script = (
        "import sys, numpy; from mfsgd import mnist; from mfsgd.mnist.lanes import LANES;"
        "runs = mnist.simulate(N=70, steps=50, batch_size=5, alpha=0.01, progress=False);"
        "print(LANES, runs['mean_weight'].item(), 'tensorflow' in sys.modules)"
    )
    generic = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    done = subprocess.run(
        [sys.executable, "-c", script], env=generic, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    lanes, mean, tensorflow = done.stdout.split()
    assert (lanes, tensorflow) == ("16", "False")
    assert float(mean) == pytest.approx(by_the_equations(70, 5, 50)[0][0].mean(), abs=1e-7)


def test_the_starts_are_he_and_xavier_normal():
    V, pieces = Recipe(300, 1, 0.1).initial_weights(np.random.default_rng(0))
    W = np.concatenate(list(pieces))
    assert (V.shape, W.shape) == ((10, 300), (300, 784))
    assert stats.kstest(W.ravel() / np.sqrt(2 / 784), "norm").pvalue > 1e-3
    narrow = [Recipe(10, 1, 0.1).initial_weights(np.random.default_rng(k))[0] for k in range(200)]
    assert stats.kstest(np.ravel(narrow) / np.sqrt(2 / 20), "norm").pvalue > 1e-3


def test_truncated_starts_have_the_law_of_those_of_keras():
    _, pieces = Recipe(300, 1, 0.1, truncated=True).initial_weights(np.random.default_rng(0))
    ours = np.concatenate(list(pieces)).ravel()
    theirs = np.ravel(libraries()[0].initializers.HeNormal(seed=0)((784, 300)))
    assert stats.ks_2samp(ours, theirs).pvalue > 1e-3
    assert abs(ours).max() == pytest.approx(abs(theirs).max(), rel=1e-3)


def test_each_scaling_of_the_pixels_does_what_its_name_says():
    x = {name: Recipe(1, 1, 0.1, name).inputs(DIGITS.train_images) for name in SCALINGS}
    assert (x["zero_to_one"].min(), x["zero_to_one"].max()) == (0, 1)
    assert (x["standardised"].mean(), x["standardised"].std()) == pytest.approx((0, 1), abs=0.01)
    np.testing.assert_allclose(np.linalg.norm(x["unit_images"], axis=1), 1, rtol=1e-5)
    by_keras = libraries()[0].utils.normalize(DIGITS.train_images.astype(float), axis=1)
    np.testing.assert_allclose(x["unit_columns"], by_keras.reshape(-1, 784), atol=1e-6)


@given(st.integers(1, 30), st.lists(st.integers(1, 50), min_size=1, max_size=8))
def test_an_epoch_shows_each_image_once_however_it_is_cut_into_batches(count, sizes):
    recipe = Recipe(1, 1, 0.1, sampling="epochs")
    cut, whole = (recipe.rows(np.random.default_rng(0), count) for _ in range(2))
    passes = whole(400 * count).reshape(400, count)
    assert (np.sort(passes) == np.arange(count)).all()
    assert count == 1 or (passes != passes[0]).any()
    assert np.array_equal(np.concatenate(list(map(cut, sizes))), passes.ravel()[: sum(sizes)])


def peak_bytes(N, batch_size, steps):
    tracemalloc.start()
    ours = start(CompiledNetwork, N, batch_size)
    ours.train(steps)
    ours.output_weights()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def test_memory_does_not_grow_with_steps_and_is_as_stated_at_ten_times_the_papers_width():
    start(CompiledNetwork, 1, 1).train(1)
    assert peak_bytes(64, 20, 2000) < 1.05 * peak_bytes(64, 20, 20)
    assert peak_bytes(100_000, 20, 7) < 1.01 * CompiledNetwork.working_bytes(100_000, 20) < 400e6
