"""Each sampler against its law. A Kolmogorov-Smirnov test fails below p = 10⁻⁴."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from mfsgd import Problem, TwoGaussians
from mfsgd.model import batches

COUNT = 40_000


def follows(sample, law):
    return stats.kstest(sample, law.cdf).pvalue > 1e-4


@pytest.mark.parametrize("d", [1, 7])
def test_two_gaussians(d):
    x, y = TwoGaussians(d, delta=0.2).sample(np.random.default_rng(0), COUNT)
    assert set(y) == {-1, 1}
    assert abs(y.mean()) < 4 / np.sqrt(COUNT)
    for label, scale in [(1, 1.2), (-1, 0.8)]:
        assert follows(x[y == label, 0], stats.norm(scale=scale))
        assert follows(np.linalg.norm(x[y == label], axis=1), stats.chi(d, scale=scale))


@given(st.integers(1, 5), st.lists(st.integers(1, 9), min_size=1, max_size=5))
def test_data_do_not_depend_on_how_they_are_cut(d, counts):
    data, rng = TwoGaussians(d), np.random.default_rng(0)
    pieces = np.concatenate([data.sample(rng, count)[0] for count in counts])
    assert np.array_equal(pieces, data.sample(np.random.default_rng(0), sum(counts))[0])


@pytest.mark.parametrize("d", [1, 3, 40])
@pytest.mark.parametrize("init", ["gaussian", "ball"])
def test_initial_weights(init, d):
    problem = Problem(TwoGaussians(d), init=init, init_scale=0.8)
    W = problem.initial_weights(np.random.default_rng(0), COUNT)
    r = np.linalg.norm(W, axis=1)
    laws = {
        "gaussian": stats.chi(d, scale=0.8 / np.sqrt(d)),
        "ball": stats.powerlaw(d, scale=0.8 * np.sqrt(1 + 2 / d)),
    }
    assert laws[init].moment(2) == pytest.approx(0.64)
    assert follows(r, laws[init])
    assert abs(np.sign(W[:, 0]).mean()) < 4 / np.sqrt(COUNT)
    if d > 1:
        assert follows((W[:, -1] / r) ** 2, stats.beta(0.5, (d - 1) / 2))


@pytest.mark.parametrize(
    ("law", "mean_inverse"),
    [
        (stats.geom(0.25), np.log(4) / 3),
        (stats.poisson(3, loc=1), (1 - np.exp(-3)) / 3),
        (stats.rv_discrete(values=([1, 100], [0.5, 0.5])), 0.505),
    ],
)
def test_random_batch_sizes(law, mean_inverse):
    resolved = batches.resolve(law)
    sizes = resolved.sizes(np.random.default_rng(0), 0, COUNT)
    for size in (1, 2, 5, 100):
        p = law.pmf(size)
        assert abs(np.mean(sizes == size) - p) <= 4 * np.sqrt(p * (1 - p) / COUNT)
    assert resolved.mean_inverse() == pytest.approx(mean_inverse)


def test_a_schedule_counts_from_zero():
    assert batches.resolve(lambda k: k + 1).sizes(None, 2, 5).tolist() == [3, 4, 5]
