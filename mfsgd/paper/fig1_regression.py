"""Figure 1, left: the variance of the mean of |w| on the regression task."""

from functools import cached_property

import numpy as np
from matplotlib.figure import Figure

from mfsgd.book import estimates, style
from mfsgd.checks import Array
from mfsgd.intervals import predict
from mfsgd.paper.claim import Claim, tally
from mfsgd.paper.variance_panel import VariancePanel
from mfsgd.runs.experiment import Experiment
from mfsgd.sgd.simulate import experiment
from mfsgd.theory.prediction import Prediction


class Regression(VariancePanel):
    name, title, observable, panel = "fig1-regression", "Figure 1, left", "norm", "regression"
    defaults = {"batch_sizes": [1, 2, 3, 4, 5, 8, 10, 15, 20], "N": 800, "d": 40, "T": 1.25}
    defaults |= {"alpha": 0.1, "beta": 1.0, "noise_std": 0.1}
    defaults |= {"replicas": 1000, "samples": 10, "seed": 0}
    subject = "The variance of a trained network against its batch size"
    lead = "The variance $V$ of the mean weight length, against the batch size."

    sampling = "independent"

    def experiment(self, value: int) -> Experiment:
        s, sgd = self.settings, self.pick("N", "beta", "noise_std")
        return experiment(
            self.problem, times=s["T"], batch_size=value, seed=s["seed"] + value, **sgd
        )

    def estimate(self, final: Array) -> estimates.Estimate:
        """With groups of 1,000, the median of V is the variance to 0.2%. Pooling is sharper."""
        return estimates.pooled_variance(final)

    def published_error(self) -> float:
        """That of the median of 10 values of V, each from 1,000 Gaussian values."""
        return np.sqrt(2 / 999 * np.pi / 20)

    @cached_property
    def theory(self) -> Prediction:
        return predict(self.problem, times=self.settings["T"])

    def controlled(self, B: int, count: int) -> estimates.Estimate:
        """Return V from the first `count` networks, with their first order as a control variate."""
        N, seed = self.settings["N"], self.settings["seed"] + B
        control = self.theory.first_order(N, B, count, seed, progress=False)["norm"].values[:, 0]
        known = self.theory.variance(B)["norm"].item() / N
        return estimates.controlled_variance(self.final(B).ravel()[:count], control, known)

    def coverage(self, B: int) -> tuple[float, float]:
        """Return the share of networks within 1.96 deviations of the limit, and in `interval`."""
        m, sgd = self.final(B), self.pick("N", "beta", "noise_std")
        low, high = (end["norm"].item() for end in self.theory.interval(batch_size=B, **sgd))
        spread = np.sqrt(self.theory.variance(B, **sgd)["norm"].item() / sgd["N"])
        plain = np.abs(m - self.theory.limit["norm"].item()) <= 1.96 * spread
        return plain.mean(), np.mean((low <= m) & (m <= high))

    def predicted_line(self) -> tuple[float, float]:
        """Return a and b in the prediction V = a + b/|B|."""
        sgd = self.pick("N", "beta", "noise_std")
        sgd["sampling"] = self.sampling
        one, two = (self.theory.variance(B, **sgd)["norm"].item() / sgd["N"] for B in (1, 2))
        return 2 * two - one, 2 * (one - two)

    def predicted(self) -> list[float]:
        a, b = self.predicted_line()
        return [a + b / B for B in self.runs]

    @classmethod
    def verdict(cls, found: list[Claim]) -> str:
        factor = found[1].ours.over(found[1].published).value
        return (
            f"{tally(found)}, and at batch size 1 have {factor:.1f} times the published variance."
        )

    def plot(self) -> tuple[Figure, str, str]:
        figure, ax = style.subplots(height=4)
        boxes = self.boxplot(ax)
        a, b = 1e6 * (1 - 1 / self.settings["replicas"]) * np.array(self.predicted_line())
        low, high = ax.get_xlim()
        sizes = np.geomspace(low, high, 80)
        ax.plot(sizes, a + b / sizes, **style.THEORY, label="theory")
        ax.axhline(a, color="black", ls=":", linewidth=1.2, label=r"its floor, $|B| = \infty$")
        ax.legend(loc="upper right")
        return (
            figure,
            f"{self.lead} {boxes} Nothing is fitted.",
            "Boxplots of the variance against the batch size, with a dashed predicted curve that "
            "falls towards a dotted floor.",
        )
