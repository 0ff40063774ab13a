import numpy as np
import pytest
import xarray as xr
from scipy import stats

from mfsgd import DivergenceError, mnist
from mfsgd.mnist.experiment import require

BOTH = ["mean_weight", "accuracy"]


def simulate(**changes):
    small = {"N": 40, "steps": 20, "alpha": 0.01, "workers": 1, "progress": False}
    return mnist.simulate(**small | changes)


def test_the_networks_learn():
    runs = simulate(N=200, steps=[0, 500], batch_size=20, alpha=0.1, observables=BOTH, replicas=2)
    assert runs["accuracy"].dims == ("replica", "step")
    assert (runs["accuracy"].sel(step=0) < 0.25).all()
    assert (runs["accuracy"].sel(step=500) > 0.85).all()


def test_the_mean_weight_starts_with_the_law_of_a_mean_of_xavier_weights():
    m = simulate(N=10, steps=0, replicas=300)["mean_weight"].values.ravel()
    assert stats.kstest(m / np.sqrt(2 / (10 * 20)), "norm").pvalue > 1e-3


def test_both_engines_give_the_same_ensemble():
    call = {"steps": [0, 5, 30], "batch_size": 3, "observables": BOTH, "replicas": [4, 1]}
    ours, keras = simulate(**call), simulate(engine="keras", **call)
    assert (ours.attrs["engine"], keras.attrs["engine"]) == ("compiled", "keras")
    np.testing.assert_allclose(ours["mean_weight"], keras["mean_weight"], atol=1e-7, rtol=0)
    np.testing.assert_allclose(ours["accuracy"], keras["accuracy"], atol=1.5e-3, rtol=0)


def test_a_replica_depends_on_its_number_and_seed_alone(tmp_path):
    together = simulate(replicas=6, steps=200)
    xr.testing.assert_equal(simulate(replicas=6, steps=200, workers=2), together)
    simulate(replicas=[4], steps=200, store=tmp_path / "runs.nc")
    xr.testing.assert_equal(simulate(replicas=6, steps=200, store=tmp_path / "runs.nc"), together)
    other = simulate(replicas=6, steps=200, seed=1)
    assert len(np.unique([together["mean_weight"], other["mean_weight"]])) == 12


@pytest.mark.parametrize("engine", ["compiled", "keras"])
def test_divergence_is_reported(engine):
    with pytest.raises(DivergenceError, match="replica 0 .* smaller alpha"):
        simulate(alpha=1e6, steps=5, batch_size=3, engine=engine)


@pytest.mark.parametrize(
    "changes, error, message",
    [
        ({"N": 0}, ValueError, "N must be at least 1"),
        ({"N": 1e11}, ValueError, "GB of memory"),
        ({"steps": []}, ValueError, "steps must not be empty"),
        ({"steps": [5, 5]}, ValueError, "increasing"),
        ({"steps": 2.5}, ValueError, "steps must be a whole number"),
        ({"steps": "30"}, TypeError, "steps must be an integer"),
        ({"batch_size": [1, 2]}, TypeError, "batch_size must be an integer"),
        ({"batch_size": 10**6}, ValueError, "batch_size must be at most"),
        ({"alpha": 0}, ValueError, "alpha must be above 0"),
        ({"alpha": np.nan}, ValueError, "alpha must be a finite"),
        ({"seed": -1}, ValueError, "seed must be at least 0"),
        ({"replicas": 0}, ValueError, "replicas must be at least 1"),
        ({"engine": "Keras"}, ValueError, "Did you mean 'keras'"),
        ({"observables": "acuracy"}, ValueError, "Did you mean 'accuracy'"),
        ({"dataset": "full", "path": 3}, TypeError, "path must name"),
    ],
)
def test_bad_arguments_are_named(changes, error, message):
    with pytest.raises(error, match=message):
        simulate(**changes)


def test_a_run_is_refused_for_its_width_and_never_for_its_steps():
    require(100_000, 10**8, 1, 1, "compiled")
    with pytest.raises(ValueError, match="GB of memory"):
        require(10**10, 1, 1, 1, "compiled")


def test_replicas_may_come_from_a_generator_and_steps_have_a_limit():
    xr.testing.assert_equal(simulate(replicas=iter([2, 0])), simulate(replicas=[2, 0]))
    with pytest.raises(ValueError, match="steps must hold at most"):
        simulate(steps=range(10**9))
