"""What the figures on MNIST share: how their networks are trained, checked and timed."""

from abc import abstractmethod
from typing import Any

import xarray as xr

from mfsgd.mnist import data
from mfsgd.mnist.experiment import Classifier, experiment
from mfsgd.mnist.network import Recipe
from mfsgd.paper.figure import PaperFigure, timed
from mfsgd.runs.experiment import Experiment

CHECKPOINTS = (0, 1, 3, 10, 30, 100, 300, 1000)
"""The steps at which a run is measured, before its last."""

TEST_SET_RATIO = 10
"""The complete MNIST has this many times the test digits of the sample, on which it is timed."""


class OnMnist(PaperFigure):
    """The ensemble of batch size |B| has the seed `seed + |B|`."""

    observable, sweep = "mean_weight", "batch_sizes"
    methods = ("lecun2010mnist",)
    numerics = ("mnist",)
    sample, tolerances = 4, {"final_accuracy": 2.5e-4}
    early = 10
    """Past this step, training can amplify a difference in rounding beyond the tolerance."""
    horizon = f"to step {early}"
    replica = Classifier

    @abstractmethod
    def recipe(self, value: Any) -> Recipe:
        """Return how the networks are trained at one value of the sweep."""

    def _run(self, how: Recipe, steps: int, tested: bool, dataset: str, path: Any) -> Experiment:
        at = [k for k in CHECKPOINTS if k < steps] + [steps]
        watched = ["mean_weight", *["final_accuracy"] * tested]
        seed, place = self.settings["seed"] + how.batch_size, data.locate(dataset, path)
        return experiment(how, at, watched, seed, dataset, place, None, self.replica)

    def experiment(self, value: Any) -> Experiment:
        return self._run(self.recipe(value), tested=True, **self.pick("steps", "dataset", "path"))

    def opening_experiment(self, value: Any) -> Experiment:
        return self._run(self.recipe(value), self.early, False, **self.pick("dataset", "path"))

    def opening(self, runs: xr.Dataset) -> xr.Dataset:
        early = runs[["mean_weight"]].sel(step=slice(self.early))
        return early.assign_attrs(observables="mean_weight")

    def require_data(self, *, download: bool) -> None:
        if download:
            data.load(**self.pick("dataset", "path"))
        else:
            data.require_at_hand()

    def seconds(self, value: int) -> float:
        how, steps = Recipe(self.settings["N"], value, 0.01), 2400 // value
        cases = (0, False), (0, True), (steps, False)
        start, tested, trained = (timed(self._run(how, *case, "sample", None)) for case in cases)
        training = (trained - start) * self.settings["steps"] / steps
        return start + TEST_SET_RATIO * max(tested - start, 0) + training
