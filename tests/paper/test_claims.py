"""The estimates and verdicts, against values derived another way."""

import io
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import stats

import mfsgd
from mfsgd.book import estimates, figure_csv, sources
from mfsgd.book.estimates import Estimate
from mfsgd.paper import FIGURES, Claim, fig2, summary
from mfsgd.runs.seeds import streams
from mfsgd.theory.radial.imbalance import imbalance_variance


@pytest.fixture(scope="module")
def results():
    return {name: figure.stored() for name, figure in FIGURES.items()}


@pytest.mark.parametrize(
    ("name", "ensembles", "shape"),
    [
        ("fig1-regression", 9, (10, 1000)),
        ("fig1-mnist", 8, (10, 30)),
        ("fig2", 5, (1, 200)),
        ("fig1-balanced", 9, (10, 1000)),
    ],
)
def test_the_shipped_results_have_their_full_size(name, ensembles, shape):
    results = FIGURES[name].stored()
    assert [results.final(value).shape for value in results.runs] == [shape] * ensembles


def test_the_shipped_screen_and_test_have_the_sizes_that_were_fixed_beforehand(results):
    screen = results["fig1-mnist-settings"]
    assert [screen.final(value).size for value in screen.runs] == [30] * 48 + [150] * 10


@pytest.mark.parametrize("estimate", [estimates.pooled_variance, estimates.median_variance])
def test_an_error_is_the_scatter_of_its_estimate(estimate):
    rng, trials = np.random.default_rng(0), 200
    value, error = np.transpose([estimate(rng.laplace(size=(10, 30))) for _ in range(trials)])
    ratio = value.std(ddof=1) / np.sqrt(np.mean(error**2))
    # Errors that assumed Gaussian values would give about 1.6.
    assert abs(ratio - 1) < 4 / np.sqrt(2 * trials)


def test_the_error_of_a_published_median_is_that_of_its_protocol():
    V = stats.chi2.rvs(999, size=(4000, 10), random_state=0) / 1000
    theirs = FIGURES["fig1-regression"].stored().published_variance()
    # π/2n is the variance of a median for large n. At n = 10 it is 13% too high.
    assert theirs.error / theirs.value == pytest.approx(np.median(V, axis=1).std(), rel=0.1)


def test_the_published_bars_are_two_standard_errors():
    """At t = 0 a weight is N(0, 0.64), so its square has the variance 2 × 0.64²."""
    errors = [fig2.published_curve(beta).error[0] for beta in (0.6, 0.75, 0.8, 0.9, 1)]
    # Each is measured on 20,000 runs, so to 0.5%. Bars of 1.96 errors would be 2% off.
    assert np.mean(errors) == pytest.approx(np.sqrt(2 * 0.64**2 / 20_000), rel=4 * 0.005 / 5**0.5)


@given(st.floats(0.1, 10), st.floats(0.1, 10))
def test_a_line_is_recovered(a, b):
    B = np.array([1, 2, 5, 20])
    found = estimates.fitted_line(B, Estimate(a + b / B, 0.1 / B))
    assert [part.value for part in found] == pytest.approx([a, b])


def test_the_rule_and_the_verdicts():
    near = Claim("", Estimate(10, 3), Estimate(24.9, 4), predicted=13.0)
    far = Claim("", Estimate(10, 3), Estimate(25.1, 4), predicted=13.0)
    rises = Claim("", Estimate(9, 1), Estimate(np.e, 0.33 * np.e), trend=True)
    flat = Claim("", Estimate(9, 1), Estimate(np.e, 0.34 * np.e), trend=True)
    assert near.reproduced and near.as_predicted and not far.reproduced and not far.as_predicted
    lines = summary(
        {
            "fig2": [near, near],
            "fig1-regression": [rises, far, near],
            "fig1-mnist": [flat, near],
            "fig1-balanced": [near, far, far],
        }
    )
    assert lines["fig2"].startswith("reproduces: our runs agree with 2 of 2")
    assert re.match(
        "reproduces in trend.* 1 of 2 .* 2.5 times .* 1 of the 3", lines["fig1-regression"]
    )
    assert lines["fig1-mnist"].startswith("does not reproduce")


@given(st.integers(1, 200))
def test_balanced_data_hold_half_of_each_class(n):
    x, y = mfsgd.TwoGaussians(d=300).balanced(np.random.default_rng(n), n)(n)
    assert y.sum() == n % 2
    assert np.array_equal(np.mean(x**2, axis=1) > 1, y > 0)


def test_the_mean_label_moves_a_run_as_the_solver_says():
    """Regress stored networks on the mean label of their data, drawn again from their seeds."""
    problem, B, count = mfsgd.Problem(), 4, 500
    runs = FIGURES["fig1-regression"].stored().runs[B]
    draws = (streams(int(runs.attrs["seed"]), replica).data for replica in range(count))
    labels = [problem.data.sample(rng, 1000 * B)[1].mean() for rng in draws]
    fit = stats.linregress(labels, runs["norm"].values[:count, 0])
    c = np.sqrt(1.25 * imbalance_variance(problem, 1.25))
    assert abs(fit.slope - c) < 4 * fit.stderr < 0.2 * c


def test_balanced_classes_lack_just_the_term_of_the_mean_label(results):
    (a, b), halves = (results[f"fig1-{n}"].predicted_line() for n in ("regression", "balanced"))
    lacking = imbalance_variance(mfsgd.Problem(), 1.25) / 800
    assert halves == pytest.approx((a, b - lacking), rel=0.005)


def test_a_controlled_variance_is_unbiased_and_knows_its_error():
    control, rest = np.random.default_rng(0).normal(size=(2, 200, 2000))
    value, error = estimates.controlled_variance(1.1 * control + 0.2 * rest, control, 1)
    assert abs(value.mean() - 1.25) < 4 * stats.sem(value)
    assert value.std() / np.sqrt(np.mean(error**2)) == pytest.approx(1, abs=4 / np.sqrt(4000))


def test_figure_2_is_sharper_than_the_papers_and_so_is_its_quick_setting(results):
    stored = results["fig2"]
    assert stored.level(1).error.max() < 0.002
    for beta in (0.75, 0.8, 0.9, 1):
        assert np.all(stored.level(beta, 72).error < fig2.published_curve(beta).error)
    table = pd.read_csv(io.StringIO(figure_csv.as_csv(stored.plot()[0])))
    raw = table[table["label"] == r"raw mean, $\beta = 1$ (not drawn)"]
    np.testing.assert_allclose(raw["y"], stored.paths[1].mean(axis=0))


def test_the_readme_states_the_coverage(results):
    stored = results["fig1-regression"]
    plain, centred = np.transpose([stored.coverage(B) for B in stored.runs])
    readme = " ".join((sources.ROOT / "README.md").read_text(encoding="utf-8").split())
    assert f"as few as {plain.min():.0%}" in readme
    assert f"{centred.min():.1%} to {centred.max():.1%}" in readme


def test_the_readme_shows_the_computed_verdicts_and_figure(results):
    readme = " ".join((sources.ROOT / "README.md").read_text(encoding="utf-8").split())
    for line in summary({name: r.claims() for name, r in results.items()}).values():
        assert line in readme
    with Image.open(sources.ROOT / "docs" / "fig2.png") as image:
        assert results["fig2"].origin().fingerprint in image.text["Description"]
