import subprocess
import sys
import tracemalloc
from fractions import Fraction

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import mfsgd
from mfsgd import Problem, TwoGaussians
from mfsgd.model.draws import steps_at

ENGINES = ["compiled", "numpy"]


def simulate(problem=None, **settings):
    defaults = {"N": 20, "times": [0, 1], "workers": 1, "progress": False}
    return mfsgd.simulate(problem or Problem(TwoGaussians(3)), **(defaults | settings))


@given(st.integers(1, 10**6), st.integers(0, 20_000))
def test_a_time_means_what_was_typed(N, thousandths):
    assert steps_at(N, thousandths / 1000) == N * Fraction(thousandths, 1000) // 1


def test_the_result_is_labelled():
    runs = simulate(N=100, times=[0, 0.29], observables=["norm", "weights"], replicas=2, seed=5)
    assert runs["norm"].dims == ("replica", "t")
    assert runs["weights"].sizes == {"replica": 2, "t": 2, "neuron": 100, "coordinate": 3}
    assert runs["step"].values.tolist() == [0, 29]
    assert runs.attrs.items() >= {"N": 100, "seed": 5, "engine": "compiled", "alpha": 0.1}.items()


def test_observables_are_means_over_the_neurons():
    def first(W):
        W *= 2  # must not reach the network, or the other observables
        return W[:, 0] / 2

    runs = simulate(observables=[first, "norm", "norm2", "weights", lambda W: W[:, 1]])
    W = runs["weights"].values
    r = np.linalg.norm(W, axis=-1)
    for name, values in {"first": W[..., 0], "norm": r, "norm2": r**2, "f4": W[..., 1]}.items():
        np.testing.assert_allclose(runs[name], values.mean(axis=-1))


@pytest.mark.parametrize("engine", ENGINES)
def test_a_replica_can_be_rerun_alone(engine):
    settings = {"engine": engine, "batch_size": stats.geom(0.5)}
    runs = simulate(replicas=5, **settings)
    xr.testing.assert_identical(simulate(replicas=[3, 1], **settings), runs.sel(replica=[3, 1]))
    assert len(np.unique(runs["norm"])) == 10
    assert not np.isin(simulate(replicas=5, seed=1, **settings)["norm"], runs["norm"]).any()


@pytest.mark.parametrize("batch_size", [1, 3])
@pytest.mark.parametrize("engine", ENGINES)
def test_measuring_does_not_disturb_training(engine, batch_size):
    settings = {"engine": engine, "batch_size": batch_size, "observables": "weights"}
    often = simulate(times=np.linspace(0, 60, 14), **settings)
    xr.testing.assert_identical(often.sel(t=[60]), simulate(times=60, **settings))


@pytest.mark.parametrize("engine", ENGINES)
def test_noise_has_its_size_and_is_paired_across_beta(engine):
    """With a tiny α, weights move by noise alone: by s N^(−β) √steps times one N(0, 1) draw."""
    problem, moves = Problem(TwoGaussians(50), alpha=1e-12), []
    for beta in (0.5, 0.75):
        runs = simulate(problem, N=400, times=[0, 0.1], observables="weights", beta=beta,
                        noise_std=0.3, engine=engine)  # fmt: skip
        moves.append(runs["weights"].diff("t").values.ravel() / (0.3 * 400**-beta * np.sqrt(40)))
    assert abs(moves[0].var() - 1) < 4 * np.sqrt(2 / moves[0].size)
    np.testing.assert_allclose(moves[0], moves[1], atol=1e-4)


@pytest.mark.parametrize("engine", ENGINES)
def test_beta_changes_nothing_but_the_noise(engine):
    settings = {"engine": engine, "batch_size": stats.geom(0.5), "replicas": 3}
    silent = simulate(beta=np.inf, **settings)["norm"]
    assert np.array_equal(silent, simulate(beta=1, noise_std=0, **settings)["norm"])
    np.testing.assert_allclose(silent, simulate(beta=6, **settings)["norm"], atol=1e-6)


def test_a_blow_up_short_of_overflow_is_an_error():
    with pytest.raises(mfsgd.DivergenceError):
        simulate(Problem(activation="relu", alpha=10), N=10, times=3, replicas=3)
    wide = simulate(Problem(init_scale=1e5), noise_std=1e6)
    assert wide["norm"].min() > 1e4


@pytest.mark.parametrize("batch_size", [1, 2])
@pytest.mark.parametrize("engine", ENGINES)
def test_divergence_is_an_error(engine, batch_size):
    problem = Problem(TwoGaussians(40), activation="relu", alpha=1e200)
    with pytest.raises(mfsgd.DivergenceError, match=r"replica 0 .* alpha = 1e\+200"):
        simulate(problem, engine=engine, batch_size=batch_size)


def test_memory_does_not_grow_with_the_steps():
    def peak(T):
        tracemalloc.start()
        simulate(times=T)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    peak(1)
    assert peak(20_000) < 1.5 * peak(200)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("N", value) for value in (0, 2.5, "20", True, 10**11)],
        *[("times", value) for value in ([], [1, 0], [1, 1], [-1], [np.nan], "1", [[0, 1]], 1e20)],
        *[("beta", value) for value in (0.49, np.nan, "3/4")],
        *[("noise_std", value) for value in (-1, np.inf)],
        *[("batch_size", value) for value in (0, 1.5, [1, 2], 10**7, lambda k: k, lambda k: 1.5)],
        *[("batch_size", law) for law in (stats.poisson(3), stats.norm(), stats.geom)],
        ("batch_size", stats.zipf(1.5)),
        *[("observables", value) for value in ([], "nrom", ["norm", "norm"], [3], {"t": "norm"})],
        ("observables", lambda W: W),
        ("observables", lambda W: np.full(len(W), np.nan)),
        *[("replicas", value) for value in (0, [], [1, 1], [-1], "3", 10**9)],
        *[("seed", value) for value in (-1, None, 2**64)],
        ("engine", "jax"),
        ("workers", 0),
        ("store", 3),
    ],
)
def test_a_bad_argument_is_named(name, value):
    with pytest.raises((ValueError, TypeError), match=name):
        simulate(**{name: value})


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: TwoGaussians(d=0), "d must be at least 1"),
        (lambda: TwoGaussians(delta=1), "delta must be below 1"),
        (lambda: Problem("gaussians"), "data must be"),
        (lambda: Problem(activation="ReLU"), "Did you mean 'relu'"),
        (lambda: Problem(init="cube"), "init must be"),
        (lambda: Problem(alpha=0), "alpha must be above 0"),
        (lambda: simulate(N=10**6, observables="weights", replicas=10**6), "GB of memory"),
        (lambda: simulate(Problem(TwoGaussians(10**9)), N=10**3), "GB of memory"),
    ],
)
def test_a_bad_problem_is_refused(make, message):
    with pytest.raises((ValueError, TypeError), match=message):
        make()


def test_the_import_is_light():
    """So is a worker's, which every run with workers waits for."""
    heavy = {"tensorflow", "sphinx", "dask", "xarray", "scipy.stats", "scipy.interpolate"}
    code = f"import mfsgd.runs.workers, mfsgd.sgd.replica, sys; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_a_blow_up_is_noticed_long_before_the_next_measurement():
    problem = mfsgd.Problem(mfsgd.TwoGaussians(2), activation="relu", neuron="full", alpha=1000)
    with pytest.raises(mfsgd.DivergenceError, match="by step 1,000,"):
        mfsgd.simulate(problem, N=10, times=1e8)


@pytest.mark.parametrize(
    "bad", [{"replicas": 0}, {"workers": 0}, {"store": 3}, {"seed": -1}, {"N": 10**10, "times": 1}]
)
def test_arguments_are_checked_before_a_schedule_is_walked(bad):
    with pytest.raises((ValueError, TypeError)):
        mfsgd.simulate(mfsgd.Problem(), batch_size=lambda k: k and pytest.fail() or 1, **bad)


@pytest.mark.parametrize("name", ["times", "replicas"])
def test_an_endless_list_is_refused_and_not_unrolled(name):
    with pytest.raises(ValueError, match=f"{name} must hold at most"):
        mfsgd.simulate(mfsgd.Problem(), **{name: range(10**12)})
