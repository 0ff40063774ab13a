"""Figure 1, right, under the choices that a user of Keras usually makes.

The candidates and the way that they are judged are fixed in `chapters/manual/guesses.md`.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby, product
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import stats

from mfsgd.book import estimates, rules, style
from mfsgd.book.estimates import Estimate
from mfsgd.mnist.experiment import Classifier
from mfsgd.mnist.network import SCALINGS, Recipe
from mfsgd.paper import published
from mfsgd.paper.claim import Claim
from mfsgd.paper.fig1_mnist import Mnist
from mfsgd.paper.on_mnist import OnMnist
from mfsgd.paper.variance_panel import OURS, THEIRS

MEDIAN_SHARE = stats.chi2.median(29) / 30
"""A published median over the variance, if the 30 values of a sample are Gaussian."""

PUBLISHED_ERROR = 0.1
"""The relative standard error of the median of 10 such samples."""

PLACES = ("best", "runner-up")
"""The candidates that go on from the screen to the test."""

KERAS = {"biases": True, "truncated": True, "sampling": "epochs"}


class Expendable(Classifier):
    """A network that may blow up. It then stops, and each later measurement of it is NaN."""

    sound = True

    def train(self, start: int, stop: int) -> bool:
        self.sound = self.sound and super().train(start, stop)
        return True

    def mean_weight(self) -> float:
        return super().mean_weight() if self.sound else math.nan

    def accuracy(self) -> float:
        return super().accuracy() if self.sound else math.nan


def words(candidate: Recipe) -> str:
    """Return what sets a candidate apart."""
    pixels = candidate.pixels.replace("_", " ")
    return f"{pixels}, rate {candidate.alpha:g}, {'Keras' if candidate.biases else 'plain'}"


class MnistSettings(OnMnist):
    """The screen trains one sample of `replicas` networks at each point, and the test `samples`."""

    name, title = "fig1-mnist-settings", "Figure 1, right, under the usual choices in Keras"
    subject = "The variance on MNIST under the usual choices in Keras"
    variant_of = Mnist.name
    defaults = {"batch_sizes": [1, 3, 10], "held_out": [2, 4, 5, 15, 20], "alphas": [0.1, 0.2]}
    defaults |= {"N": 10_000, "steps": 3000, "dataset": "full", "path": None}
    defaults |= {"replicas": 30, "samples": 5, "seed": 0}
    parameters = OnMnist.parameters | {"held_out": rules.USUAL["batch_sizes"]}
    swept = ("held_out", "alphas")
    bars = "one standard error"
    replica, may_blow_up = Expendable, True
    early = 3
    """The unstable candidates amplify rounding sooner than the paper's figure does."""
    horizon = f"to step {early}"

    def __init__(self, /, **given: Any) -> None:
        super().__init__(**given)
        self.theirs = published.figure1()["mnist"]["median"].to_series() / MEDIAN_SHARE
        s = self.settings
        if unknown := {*s["batch_sizes"], *s["held_out"]} - {*self.theirs.index}:
            raise ValueError(
                f"batch_sizes and held_out must be among the published {list(self.theirs.index)}, "
                f"and {min(unknown)} is not"
            )
        if both := {*s["batch_sizes"]} & {*s["held_out"]}:
            raise ValueError(f"held_out must not repeat batch_sizes, and {min(both)} is in both")
        self.candidates = [
            Recipe(s["N"], 1, alpha, pixels, **options)
            for pixels, alpha, options in product(SCALINGS, s["alphas"], list[Any]([{}, KERAS]))
        ]

    def recipe(self, value: Recipe) -> Recipe:
        return value

    def label(self, value: Recipe) -> str:
        rest = f"{'keras' if value.biases else 'plain'}-batch_size={value.batch_size}"
        return f"{value.pixels}-alpha={value.alpha:.15g}-{rest}"

    def stages(self) -> Iterator[list[Recipe]]:
        s = self.settings
        yield [replace(each, batch_size=B) for each in self.candidates for B in s["batch_sizes"]]
        yield [replace(each, batch_size=B) for each in self.finalists() for B in s["held_out"]]

    def ensembles(self) -> list[tuple[int, int]]:
        sizes = self.settings["batch_sizes"] * len(self.candidates)
        sizes += self.settings["held_out"] * len(PLACES)
        return [(B, self.networks(replace(self.candidates[0], batch_size=B))) for B in sizes]

    def networks(self, value: Recipe) -> int:
        tested = value.batch_size in self.settings["held_out"]
        return self.count if tested else self.settings["replicas"]

    def variance(self, candidate: Recipe, sizes: list[int]) -> Estimate:
        """Return V at these batch sizes. It is NaN where a network blew up."""
        finals = (self.final(replace(candidate, batch_size=B)) for B in sizes)
        return Estimate(*np.transpose([estimates.pooled_variance(m) for m in finals]))

    def published_variance(self, sizes: list[int]) -> Estimate:
        return Estimate(self.theirs[sizes].values, PUBLISHED_ERROR * self.theirs[sizes].values)

    def miss(self, candidate: Recipe) -> float:
        """Return the sum of log²(our V / the published one) over the screen."""
        sizes = self.settings["batch_sizes"]
        return np.square(
            np.log(self.variance(candidate, sizes).value / self.theirs[sizes])
        ).values.sum()

    def finalists(self) -> list[Recipe]:
        """Return the candidates that miss least, of those in which no network blew up."""
        sound = [each for each in self.candidates if np.isfinite(self.miss(each))]
        if not sound:
            raise RuntimeError("networks blew up under every candidate. Try smaller alphas")
        return sorted(sound, key=self.miss)[: len(PLACES)]

    def findings(self) -> list[Claim]:
        sizes, found = self.settings["held_out"], []
        for place, candidate in zip(PLACES, self.finalists(), strict=False):
            theirs, ours = self.published_variance(sizes), self.variance(candidate, sizes)
            found += [
                Claim(f"{place}, $V({B})$", theirs.at(i), ours.at(i)) for i, B in enumerate(sizes)
            ]
        return found

    @classmethod
    def verdict(cls, found: list[Claim]) -> str:
        tests = groupby(found, lambda claim: claim.text.partition(",")[0])
        passed = {place: [claim.reproduced for claim in claims] for place, claims in tests}
        counts = (f"the {place} at {sum(each)} of {len(each)}" for place, each in passed.items())
        return (
            "We also screened the usual choices in Keras. On batch sizes kept out of the screen, "
            f"the published values are matched by {', and by '.join(counts)}."
        )

    def _screen(self, ax: Axes) -> None:
        sizes, rows = self.settings["batch_sizes"], np.arange(len(self.candidates))
        V, error = np.transpose([self.variance(each, sizes) for each in self.candidates], (1, 2, 0))
        for i, (B, color) in enumerate(zip(sizes, style.shades(len(sizes)), strict=True)):
            at, place = np.isfinite(V[i]), rows + 0.5 * ((i + 0.5) / len(sizes) - 0.5)
            ratio, bar = (part[i, at] / self.theirs[B] for part in (V, error))
            look: dict[str, Any] = {"color": color, "marker": style.MARKERS[i % len(style.MARKERS)]}
            ax.errorbar(ratio, place[at], xerr=bar, label=f"$|B| = {B}$", **look, **style.POINTS)
        ax.axvline(1, color=THEIRS, linewidth=1.2)
        marks = ["" if np.isfinite(self.miss(each)) else "† " for each in self.candidates]
        names = [mark + words(each) for mark, each in zip(marks, self.candidates, strict=True)]
        ax.set_yticks(rows, names, fontsize=8)
        for finalist in self.finalists():
            ax.get_yticklabels()[self.candidates.index(finalist)].set_fontweight("bold")
        ax.set(xscale="log", xlabel="our $V$ / published $V$", ylim=(len(rows) - 0.5, -0.5))
        ax.set(ylabel="pixels, rate, other choices")
        ax.legend(
            loc="lower center", bbox_to_anchor=(0.4, 1), ncols=3, handletextpad=0, columnspacing=0.4
        )

    def _test(self, ax: Axes) -> None:
        s = self.settings
        sizes = sorted(s["batch_sizes"] + s["held_out"])
        V, error = 1e6 * np.array(self.published_variance(sizes))
        ax.errorbar(sizes, V, error, color=THEIRS, marker="s", label="published", **style.POINTS)
        for i, (place, candidate) in enumerate(zip(PLACES, self.finalists(), strict=False)):
            color, marker = [(OURS, "o"), (style.COLORS[2], "^")][i]
            look: dict[str, Any] = style.POINTS | {"color": color, "marker": marker}
            look["transform"] = style.aside(ax, 2 * i, 3)
            for key, stage, face in ("batch_sizes", "screen", "white"), ("held_out", "test", color):
                points = np.array([s[key], *1e6 * np.array(self.variance(candidate, s[key]))])
                B, V, error = points[:, np.isfinite(points[1])]
                ax.errorbar(B, V, error, mfc=face, label=f"{place}, {stage}", **look)
                ax.update_datalim(np.column_stack([np.tile(B, 2), np.r_[V - error, V + error]]))
        style.log_axis(ax, sizes)
        ax.tick_params(axis="x", labelsize=8)
        ax.set(yscale="log", ylabel=r"variance $V\ \times\ 10^6$")
        ax.legend(loc="lower left", handletextpad=0)

    def plot(self) -> tuple[Figure, str, str]:
        figure, (left, right) = style.subplots(1, 2, height=4.4)
        self._screen(left)
        self._test(right)
        return (
            figure,
            f"The variance $V$ of the mean output weight, at width {self.settings['N']:,}. "
            f"First panel: every candidate that was tried, with {self.settings['replicas']:,} "
            "networks at each point. "
            '"Keras" adds biases, truncated initial weights and shuffled epochs. † marks one in '
            "which a network blew up. Second panel: the two best, in bold, also at batch sizes "
            f"that played no part in choosing them, with {self.count:,} networks at each.",
            "A dot chart of our variance over the published one, with a row for each candidate, "
            "then the variance of the two best and the published one against the batch size.",
        )
