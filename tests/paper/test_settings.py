"""The screen of Keras choices picks on some batch sizes, and is judged on the others."""

from dataclasses import replace

import numpy as np
import pytest
import xarray as xr
from scipy import stats

from mfsgd.paper import FIGURES, fig1_mnist_settings
from mfsgd.paper.verify import recompute

Screen = FIGURES["fig1-mnist-settings"]
SMALL = {
    "N": 32,
    "steps": 12,
    "replicas": 3,
    "samples": 1,
    "dataset": "sample",
    "batch_sizes": [1],
    "held_out": [2],
}


def test_the_two_nearest_sound_candidates_go_on_to_the_test():
    figure, unit = Screen(), stats.zscore(np.random.default_rng(0).normal(size=150), ddof=1)
    exact, near, third = (figure.candidates[i] for i in (3, 9, 5))

    def plant(value, factor):
        m = unit * np.sqrt(factor * figure.theirs[value.batch_size])
        figure.runs[value] = xr.Dataset({"mean_weight": (("replica", "step"), m[:, None])})

    stages = figure.stages()
    for value in next(stages):
        plant(value, {exact: 1, near: 1.4, third: 0.7}.get(replace(value, batch_size=1), 0.6))
    assert figure.finalists() == [exact, near]
    figure.runs[replace(exact, batch_size=3)]["mean_weight"][7] = np.nan
    tested = next(stages)
    assert tested == [replace(c, batch_size=B) for c in (near, third) for B in (2, 4, 5, 15, 20)]
    for value in tested:
        plant(value, 0.5 if value.batch_size > (10 if value in tested[:5] else 2) else 1.1)
    assert [claim.reproduced for claim in figure.claims()] == [1, 1, 1, 0, 0, 1, 0, 0, 0, 0]
    assert "the best at 3 of 5, and by the runner-up at 1 of 5." in figure.verdict(figure.claims())


def test_the_published_median_is_corrected_as_its_protocol_asks():
    medians = np.median(np.random.default_rng(0).normal(size=(2000, 10, 30)).var(axis=2), axis=1)
    # The median of ten leans 0.2% towards the mean.
    assert abs(medians.mean() - fig1_mnist_settings.MEDIAN_SHARE) < 4 * stats.sem(medians)
    assert stats.variation(medians) == pytest.approx(fig1_mnist_settings.PUBLISHED_ERROR, rel=0.1)


def test_networks_that_blow_up_are_kept_drawn_and_verified(tmp_path):
    figure = Screen(alphas=[0.01, 1e5], **SMALL).compute(tmp_path, progress=False, workers=1)
    lost = [value for value in figure.runs if np.isnan(figure.final(value)).any()]
    assert len(lost) == 8 and {value.alpha for value in lost} == {1e5}
    assert np.isfinite(figure.runs[lost[0]]["mean_weight"].sel(step=0)).all()
    assert sum("†" in t.get_text() for t in figure.plot()[0].axes[0].get_yticklabels()) == 8
    assert recompute(figure, 0).identical
    with pytest.raises(RuntimeError, match="under every candidate"):
        Screen(alphas=[1e5], **SMALL).compute(tmp_path, progress=False, workers=1)
