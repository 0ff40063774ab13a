"""Figure 2: the mean of ⟨|w|², ηᴺ_t⟩ for several β. They share one seed, so they are paired."""

from functools import cached_property
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from mfsgd.book import estimates, style
from mfsgd.book.estimates import Estimate
from mfsgd.checks import Array
from mfsgd.intervals import predict
from mfsgd.paper import published
from mfsgd.paper.claim import Claim
from mfsgd.paper.figure import PaperFigure, timed
from mfsgd.runs.experiment import Experiment
from mfsgd.sgd.simulate import experiment
from mfsgd.theory.prediction import Prediction

PUBLISHED_RUNS = 20_000
REFERENCE_WIDTH = 250_000
"""The width of the network that stands in for the limit in the paper."""

LEVEL = r"mean of $\langle |w|^2, \eta^N_t \rangle$"
THEORY: dict[str, Any] = style.THEORY | {"linewidth": 1}
PUBLISHED: dict[str, Any] = {"linewidth": 1, "alpha": 0.6}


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


class Fluctuations(PaperFigure):
    name, title, observable, sweep = "fig2", "Figure 2", "norm2", "betas"
    subject = "The mean fluctuation during training, for each noise exponent β"
    bars = {
        "raw": "two standard errors of the plain mean",
        "": "two standard errors, with the first-order prediction as a control variate",
    }
    defaults = {"betas": [0.6, 0.75, 0.8, 0.9, 1.0], "N": 20_000, "d": 1, "T": 8.0, "alpha": 0.1}
    defaults |= {"batch_size": 1, "noise_std": 0.1, "replicas": 200, "seed": 0}
    statistic, sample = ("mean", estimates.mean), 2

    @property
    def t(self) -> Array:
        return np.linspace(0, self.settings["T"], 21)

    @property
    def base(self) -> float:
        """The largest β, from whose curve the shifts are measured."""
        return max(self.runs)

    def experiment(self, value: float, share: float = 1) -> Experiment:
        sgd = self.pick("N", "batch_size", "noise_std", "seed")
        return experiment(
            self.problem, times=share * self.t, observables="norm2", beta=value, **sgd
        )

    def seconds(self, value: float) -> float:
        return 10 * timed(self.experiment(value, 0.1))

    @cached_property
    def theory(self) -> Prediction:
        return predict(self.problem, times=self.t, observables="norm2")

    def _scaled(self, values: Array) -> Array:
        return np.sqrt(self.settings["N"]) * (values - self.theory.limit["norm2"].values)

    @cached_property
    def paths(self) -> dict[float, Array]:
        """For each β, a row of fluctuations for each network."""
        return {beta: self._scaled(runs["norm2"].values) for beta, runs in self.runs.items()}

    @cached_property
    def control(self) -> Array:
        """Each network's fluctuation to first order in its draws. Its mean is known to be zero."""
        asked = self.pick("N", "batch_size", "seed")
        return self._scaled(self.theory.first_order(replicas=self.count, **asked)["norm2"].values)

    def level(self, beta: float, count: int | None = None) -> Estimate:
        """Return the mean fluctuation of the first `count` networks, with the solver's error."""
        value, error = estimates.mean((self.paths[beta] - self.control)[:count])
        solver = self.theory.error["norm2"].sel(quantity="limit").values
        return Estimate(value, np.hypot(error, np.sqrt(self.settings["N"]) * solver))

    @cached_property
    def predicted(self) -> dict[float, Array]:
        """For each β, the predicted mean, to all orders in the noise and with the bias."""
        means = {b: self.theory.mean(beta=b, **self.pick("N", "noise_std")) for b in self.runs}
        bias = self.theory.bias(self.settings["batch_size"]) / self.settings["N"]
        return {beta: self._scaled((mean + bias)["norm2"].values) for beta, mean in means.items()}

    @property
    def spread(self) -> Array:
        """The predicted standard deviation of one network at the largest β."""
        sgd = self.pick("batch_size", "N", "noise_std")
        return np.sqrt(self.theory.variance(beta=self.base, **sgd)["norm2"].values)

    def shift(self, beta: float) -> Estimate:
        """Return the mean paired difference from the runs at the largest β."""
        return estimates.mean(self.paths[beta] - self.paths[self.base])

    def predicted_shift(self, beta: float) -> Array:
        """Return what `shift` should be."""
        return self.predicted[beta] - self.predicted[self.base]

    def findings(self) -> list[Claim]:
        shifts = [
            Claim(
                rf"Shift at $\beta = {beta:g}$",
                published_shift(beta).at(-1),
                self.shift(beta).at(-1),
                self.predicted_shift(beta)[-1],
            )
            for beta in sorted(self.runs, reverse=True)[1:]
        ]
        curve, last = published_curve(1).at(-1), self.paths[1][:, -1]
        spread = curve.error * np.sqrt(PUBLISHED_RUNS)
        # The published level also holds the error of the one network that stands in for the limit.
        error = np.hypot(curve.error, spread * np.sqrt(self.settings["N"] / REFERENCE_WIDTH))
        level = Estimate(curve.value, error), self.level(1).at(-1), self.predicted[1][-1]
        theirs = Estimate(spread**2, spread**2 * np.sqrt(2 / PUBLISHED_RUNS))
        known = self.theory.variance(self.settings["batch_size"])["norm2"].values[-1]
        ours = estimates.controlled_variance(last, self.control[:, -1], known)
        scatter = theirs, ours, self.spread[-1] ** 2
        at = r"at $\beta = 1$"
        return [*shifts, Claim(f"Mean {at}", *level), Claim(f"Variance {at}", *scatter)]

    def _curve(self, ax: Axes, beta: float, look: dict[str, Any]) -> Any:
        level, name = self.level(beta), rf"$\beta = {beta:g}$"
        ax.plot(self.t, self.predicted[beta], **THEORY, label=f"_theory, {name}")
        return ax.errorbar(self.t, level.value, 2 * level.error, **style.POINTS, **look, label=name)

    def plot(self) -> tuple[Figure, str, str]:
        theirs = list(published.figure2()["beta"].values) if self.as_published else []
        weak = [beta for beta in self.runs if beta >= 0.75] or [self.base]
        figure, (left, right) = style.subplots(1, 2, height=4.2)
        keys = []
        for beta in self.runs:
            look = style.beta_look(beta)
            keys.append(self._curve(left, beta, look))
            if beta in weak:
                self._curve(right, beta, look)
            raw, name = estimates.mean(self.paths[beta]), rf"$\beta = {beta:g}$"
            unseen = {"alpha": 0, "label": f"_raw mean, {name} (not drawn)"}
            left.errorbar(self.t, raw.value, 2 * raw.error, **style.POINTS, **look, **unseen)
            if beta in theirs:
                line = {"color": look["color"], **PUBLISHED, "label": f"_published, {name}"}
                left.plot(self.t, published_curve(beta).value, **line)
                if beta == 0.75:
                    line["label"] = (
                        rf"_published inset: the mean at {name} minus that at $\beta = 1$"
                    )
                    right.plot(self.t, published.figure2()["inset"], **line)
        whole = "as in the paper" if self.as_published else r"every $\beta$"
        left.set(title=whole, xlabel="time $t$", ylabel=LEVEL)
        right.set(title=rf"magnified: $\beta \geq {weak[0]:g}$", xlabel="time $t$", ylabel=LEVEL)
        kinds = [
            Line2D([], [], color="0.3", marker="o", markersize=4.5, ls="none", label="our runs"),
            Line2D([], [], label="theory", **THEORY),
            *[Line2D([], [], color="0.3", label="published", **PUBLISHED)] * self.as_published,
        ]
        figure.legend(handles=keys, loc="outside upper center", ncols=min(len(keys), 5))
        figure.legend(handles=kinds, loc="outside lower center", ncols=3)
        inset = (
            r" The second panel's thin line is the paper's inset: $\beta = 0.75$ less $\beta = 1$."
        )
        return (
            figure,
            f"The mean fluctuation of {self.count:,} networks of width {self.settings['N']:,} for "
            r"each $\beta$, against the solved limit, with two standard errors. From each network "
            "we subtract its first-order prediction, whose mean is known to be zero. That removes "
            "scatter and adds no bias; the raw means are in the figure's CSV. The curves share "
            "their draws, so they err together. Nothing is fitted."
            + inset
            * (0.75 in theirs and 0.75 in self.runs),
            "The mean fluctuation against time for each noise exponent, then magnified. "
            "Points are our runs, and dashed curves are the theory.",
        )
