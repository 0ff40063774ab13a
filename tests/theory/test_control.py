"""The general solver's control variate, against least squares and against known means."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

from mfsgd import Output, Problem, Table
from mfsgd.model.observables import resolve
from mfsgd.theory.general import control, level


def draws(seed, correlation, known, rules, columns):
    """Return a dear quantity of mean 0 that only the first rules know, and a cheap one."""
    z, noise = np.random.default_rng(seed).standard_normal((2, rules, columns))
    dear = correlation * z + np.sqrt(1 - correlation**2) * noise
    dear[known:] = np.nan
    return dear, 5 + z


@settings(max_examples=25, deadline=None)
@given(seed=st.integers(0, 1000), known=st.integers(3, 12))
def test_the_mean_is_the_fitted_line_at_the_mean_of_the_cheap_quantity(seed, known):
    dear, cheap = draws(seed, 0.8, known, 12, 1)
    line = np.polyfit(cheap[:known, 0], dear[:known, 0], 1)
    assert_allclose(control.estimate(dear, cheap)[0], np.polyval(line, cheap.mean()), atol=1e-9)


@pytest.mark.parametrize(("rules", "spread"), [(8, 1), (30, 0), (30, 1e-9)])
def test_with_nothing_to_learn_it_is_students_interval(rules, spread):
    dear, cheap = draws(0, 0.8, 8, rules, 3)
    mean, half = control.estimate(dear, 1 + spread * cheap)
    expected = stats.t.interval(0.99, 7, dear[:8].mean(axis=0), stats.sem(dear[:8]))
    assert_allclose([mean - half, mean + half], expected)


@pytest.mark.parametrize("correlation", [0, 0.6, 0.95])
def test_the_interval_misses_no_more_often_than_it_says(correlation):
    trials = 40_000
    mean, half = control.estimate(*draws(1, correlation, 8, 40, trials))
    assert np.mean(np.abs(mean) > half) < 0.01 + 4 * np.sqrt(0.01 / trials)
    # The variance of sampling in two phases, with the cost of fitting the slope to 8 points.
    expected = 1 / 40 + (1 - correlation**2) * (1 / 8 - 1 / 40) * (1 + 1 / 5)
    assert abs(np.mean(mean**2) - expected) < 4 * stats.sem(mean**2)


def test_rules_that_follow_only_the_flow_bring_the_variances_nearer_to_those_of_whole_rules():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((90, 8))
    data = Table(x[:60], np.sin(x[:60, 0] + x[:60, 1]))
    problem = Problem(data, activation="tanh", neuron="full", init_scale=1.0, alpha=2.0)
    task = level.Task(problem, np.array([2.0]), resolve(Output(x[60:]), problem), np.float32, 99)
    plain, scouted, whole = (level.Level(task, 64, 0.04) for _ in range(3))
    scouted.add(40, ~task.everything)
    whole.add(40, task.everything)
    gaps = [np.linalg.norm((r.quantities() - whole.quantities())[2]) for r in (plain, scouted)]
    assert gaps[1] < 0.7 * gaps[0]
