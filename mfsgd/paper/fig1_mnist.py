"""Figure 1, right: the variance of the mean output weight on MNIST."""

from matplotlib.figure import Figure

from mfsgd.book import estimates, style
from mfsgd.checks import Array
from mfsgd.mnist.network import Recipe
from mfsgd.paper.claim import Claim, tally
from mfsgd.paper.on_mnist import OnMnist
from mfsgd.paper.variance_panel import OURS, VariancePanel


class Mnist(OnMnist, VariancePanel):
    name, title, panel = "fig1-mnist", "Figure 1, right", "mnist"
    defaults = {"batch_sizes": [1, 2, 3, 4, 5, 10, 15, 20], "N": 10_000, "steps": 3000}
    defaults |= {"alpha": 0.1, "dataset": "full", "path": None}
    defaults |= {"replicas": 30, "samples": 10, "seed": 0}
    subject = "Variance and accuracy against the batch size, on MNIST"

    def recipe(self, value: int) -> Recipe:
        return Recipe(self.settings["N"], value, self.settings["alpha"])

    def estimate(self, final: Array) -> estimates.Estimate:
        """With groups of 30, the median of V is not the variance."""
        return estimates.median_variance(final)

    def published_error(self) -> Array:
        """The values need not be Gaussian, so it is taken to be that of our own."""
        ours = self.variance()
        return ours.error / ours.value

    @classmethod
    def verdict(cls, found: list[Claim]) -> str:
        return (
            f"{tally(found)}. That says little, since the paper states no learning rate for it, "
            "and we had to choose one."
        )

    def plot(self) -> tuple[Figure, str, str]:
        figure, (left, right) = style.subplots(1, 2, height=3.8, width_ratios=(3, 2))
        boxes, sizes, s = self.boxplot(left), list(self.runs), self.settings
        rule = [1e6 * self.recipe(B).settled_variance() for B in sizes]
        left.plot(sizes, rule, **style.THEORY, label="the rule")
        left.legend(loc="upper right")
        accuracy = [100 * runs["final_accuracy"].values for runs in self.runs.values()]
        right.boxplot(accuracy, whis=(0, 100), label="our runs", **style.boxes(sizes, OURS))
        style.log_axis(right, sizes)
        right.tick_params(axis="x", labelsize=8)
        right.set(xlim=left.get_xlim(), ylabel="test accuracy (%)")
        return (
            figure,
            f"MNIST after {s['steps']:,} steps at the learning rate {s['alpha']:g}, which is our "
            f"choice. First panel: the variance $V$ of the mean output weight. {boxes} "
            r"The rule is $\alpha / (2N|B|)$, with nothing fitted. "
            "Second panel: the test accuracy of all the networks.",
            "Boxplots of the variance against the batch size, on logarithmic axes and along a "
            "dashed line, then boxplots of the test accuracy against the batch size.",
        )
