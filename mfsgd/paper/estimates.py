"""What the figures show, three ways: as published, from our runs, and as predicted."""

from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from scipy import stats

from mfsgd.checks import Array
from mfsgd.paper import balanced, published
from mfsgd.paper.protocols import Results, problem_of
from mfsgd.theory.predict import predict

REFERENCE_WIDTH = 250_000
"""The width of the network that stands in for the limit in the paper's Figure 2."""


class Estimate(NamedTuple):
    """A value and its standard error, or an array of each."""

    value: Any
    error: Any = 0.0

    def at(self, index: int) -> "Estimate":
        """Return one entry."""
        return Estimate(self.value[index], np.broadcast_to(self.error, np.shape(self.value))[index])

    def over(self, other: "Estimate") -> "Estimate":
        """Return the ratio to an independent estimate."""
        ratio = self.value / other.value
        return Estimate(ratio, ratio * np.hypot(self.error / self.value, other.error / other.value))

    def distance(self, other: "Estimate") -> Any:
        """Return the difference from an independent estimate, in its standard errors."""
        return (self.value - other.value) / np.hypot(self.error, other.error)


def mean(values: Array) -> Estimate:
    """Return the mean over the first axis."""
    return Estimate(values.mean(axis=0), stats.sem(values))


def pooled_variance(m: Array) -> Estimate:
    """Return the unbiased variance of all the values. Its error assumes no Gaussian law."""
    return mean((m - m.mean()).ravel() ** 2 * m.size / (m.size - 1))


def median_variance(m: Array) -> Estimate:
    """Return the median of V over the rows of `m`, with an error from resampling the networks."""
    resampled = np.random.default_rng(0).choice(m.ravel(), (400, *m.shape))
    return Estimate(np.median(m.var(axis=1)), np.median(resampled.var(axis=2), axis=1).std())


def variance(results: Results) -> Estimate:
    """Return V at each batch size of an experiment of Figure 1.

    With groups of 1,000 networks, the median of V is the variance to within 0.2%, so we pool the
    groups, which is more precise. With MNIST's groups of 30 it is not, and we take the median.
    """
    estimate = median_variance if results.protocol.name == "fig1-mnist" else pooled_variance
    return Estimate(*np.transpose([estimate(results.final(B)) for B in results.runs]))


def published_boxes(results: Results) -> xr.Dataset:
    """Return the published boxes of the panel that `results` belong to."""
    return published.figure1()["mnist" if results.protocol.name == "fig1-mnist" else "regression"]


def published_variance(results: Results) -> Estimate:
    """Return the published medians at the batch sizes of `results`.

    For regression, the error is that of the median of 10 values of V, each from 1,000 Gaussian
    values. On MNIST the values need not be Gaussian, so we take the relative error of our own.
    """
    medians = published_boxes(results)["median"].sel(batch_size=list(results.runs)).values
    if results.protocol.name != "fig1-mnist":
        return Estimate(medians, medians * np.sqrt(2 / 999 * np.pi / 20))
    ours = variance(results)
    return Estimate(medians, medians * ours.error / ours.value)


def predicted_line(results: Results) -> tuple[float, float]:
    """Return a and b in the prediction V = a + b/|B| for a regression experiment."""
    s = results.settings
    theory = predict(problem_of(s), times=[s["T"]])
    var_sgd = theory.var_sgd["norm"].item()
    floor = theory.variance(1, s["N"], s["beta"], s["noise_std"])["norm"].item() - var_sgd
    if results.protocol.name == "fig1-balanced":
        var_sgd -= balanced.imbalance_variance(problem_of(s), s["T"])
    return floor / s["N"], var_sgd / s["N"]


def fitted_line(batch_sizes: Array, V: Estimate) -> tuple[Estimate, Estimate]:
    """Return a and b in V = a + b/|B|, by least squares weighted with the standard errors."""
    (b, a), covariance = np.polyfit(1 / batch_sizes, V.value, 1, w=1 / V.error, cov="unscaled")
    b_error, a_error = np.sqrt(np.diag(covariance))
    return Estimate(a, a_error), Estimate(b, b_error)


class Fluctuations:
    """⟨|w|², ηᴺ_t⟩ in the runs of Figure 2, against the solved limit.

    Attributes:
        t: The times.
        base: The largest β, from whose curve the shifts are measured.
        paths: For each β, a row for each network.
        predicted: For each β, the predicted mean, to all orders in the noise.
        spread: The predicted standard deviation of one network at the largest β.
    """

    def __init__(self, results: Results) -> None:
        s = results.settings
        self.base = max(results.runs)
        self.t = results.runs[self.base]["t"].values
        theory = predict(problem_of(s), times=self.t, observables="norm2")
        limit, root = theory.limit["norm2"].values, np.sqrt(s["N"])
        self.paths, self.predicted = {}, {}
        for beta, runs in results.runs.items():
            noise = s["N"], beta, s["noise_std"]
            self.paths[beta] = root * (runs["norm2"].values - limit)
            self.predicted[beta] = root * (theory.mean(*noise)["norm2"].values - limit)
        variance = theory.variance(s["batch_size"], s["N"], self.base, s["noise_std"])
        self.spread = np.sqrt(variance["norm2"].values)

    def shift(self, beta: float) -> Estimate:
        """Return the mean paired difference from the runs at the largest β."""
        return mean(self.paths[beta] - self.paths[self.base])

    def predicted_shift(self, beta: float) -> Array:
        """Return what `shift` should be."""
        return self.predicted[beta] - self.predicted[self.base]


def published_curve(beta: float) -> Estimate:
    """Return a curve of the paper's Figure 2.

    Its bars are two standard errors: that is what they come to at t = 0, where the law is known.
    """
    curve = published.figure2().sel(beta=beta)
    return Estimate(curve["mean"].values, curve["halfwidth"].values / 2)


def published_shift(beta: float) -> Estimate:
    """Return a published curve less that for β = 1. They differ at t = 0, so are not paired."""
    curve, base = published_curve(beta), published_curve(1)
    return Estimate(curve.value - base.value, np.hypot(curve.error, base.error))
