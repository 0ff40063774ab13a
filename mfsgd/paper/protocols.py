"""The experiments behind the figures at the paper's size, and the results that ship with them.

An experiment is a sweep of ensembles, each in a store of its own. The ensembles of Figure 1 use
the seed `seed + |B|`, so they are independent. Those of Figure 2 share one, so they are paired.
"""

import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from mfsgd import mnist
from mfsgd.checks import Array
from mfsgd.model.data import TwoGaussians
from mfsgd.model.problem import Problem
from mfsgd.paper import balanced
from mfsgd.runs import store
from mfsgd.sgd.simulate import simulate

Settings = Mapping[str, Any]

STORED = Path(__file__).parent / "results"
CHECKPOINTS = (0, 1, 3, 10, 30, 100, 300, 1000)
"""The steps at which an MNIST run is measured, before its last."""

SAMPLING = ("replicas", "samples", "seed", "batch_sizes", "betas", "path")
"""The settings that leave the law of each network as it is."""


def problem_of(settings: Settings) -> Problem:
    """Return the paper's regression task, in the dimension and at the rate of `settings`."""
    return Problem(TwoGaussians(d=settings["d"]), alpha=settings["alpha"])


def _pick(settings: Settings, *names: str) -> dict[str, Any]:
    return {name: settings[name] for name in names}


def _regression(s: Settings, B: int, **runner: Any) -> xr.Dataset:
    sgd = _pick(s, "N", "beta", "noise_std")
    sgd.update(batch_size=B, seed=s["seed"] + B)
    return simulate(problem_of(s), times=[s["T"]], observables="norm", **sgd, **runner)


def _balanced(s: Settings, B: int, **runner: Any) -> xr.Dataset:
    sgd = _pick(s, "d", "alpha", "N", "T", "beta", "noise_std")
    return balanced.simulate(balanced.Training(**sgd, batch_size=B, seed=s["seed"] + B), **runner)


def _fluctuations(s: Settings, beta: float, **runner: Any) -> xr.Dataset:
    sgd = _pick(s, "N", "batch_size", "noise_std", "seed")
    times = np.linspace(0, s["T"], 21)
    return simulate(problem_of(s), times=times, observables="norm2", beta=beta, **sgd, **runner)


def _mnist(s: Settings, B: int, accuracy: bool = True, **runner: Any) -> xr.Dataset:
    return mnist.simulate(
        steps=[k for k in CHECKPOINTS if k < s["steps"]] + [s["steps"]],
        observables=["mean_weight", "final_accuracy"] if accuracy else "mean_weight",
        batch_size=B,
        seed=s["seed"] + B,
        **_pick(s, "N", "alpha", "dataset", "path"),
        **runner,
    )


@dataclass(frozen=True)
class Protocol:
    """An experiment. `train(settings, value, **runner)` runs one ensemble of its `sweep`."""

    name: str
    title: str
    train: Callable[..., xr.Dataset]
    observable: str
    sweep: str
    defaults: Settings

    def count(self, settings: Settings) -> int:
        """Return the number of networks in each ensemble."""
        return int(settings["replicas"] * settings.get("samples", 1))

    def label(self, value: float) -> str:
        """Return the name of one ensemble, which is also that of its store."""
        return f"{self.sweep.removesuffix('s')}={value:.15g}"

    def compute(
        self, settings: Settings, folder: Path, progress: bool = True, **runner: Any
    ) -> "Results":
        """Train whatever networks the stores in `folder` do not hold yet."""
        runs, values = {}, settings[self.sweep]
        runner |= {"replicas": self.count(settings), "progress": progress}
        for i, value in enumerate(values, start=1):
            label = self.label(value)
            if progress:
                print(f"[{i}/{len(values)}] {label}", file=sys.stderr)
            runs[value] = self.train(settings, value, store=folder / f"{label}.nc", **runner)
        return Results(self, settings, runs)

    def stored(self) -> "Results":
        """Return the results at the default settings, which ship with the package."""
        folder, values = STORED / self.name, self.defaults[self.sweep]
        runs = {value: store.read(folder / f"{self.label(value)}.nc") for value in values}
        return Results(self, self.defaults, runs)


@dataclass(frozen=True)
class Results:
    """An experiment's ensembles, each under its batch size or its β."""

    protocol: Protocol
    settings: Settings
    runs: Mapping[Any, xr.Dataset]

    @property
    def as_published(self) -> bool:
        """Whether each network has the law that it has at the default settings."""
        defaults = self.protocol.defaults
        return all(self.settings[key] == defaults[key] for key in defaults if key not in SAMPLING)

    def final(self, value: float) -> Array:
        """Return each network's last measurement, with a row for each sample."""
        last = self.runs[value][self.protocol.observable].values[:, -1]
        return last.reshape(-1, self.settings["replicas"])


_FIGURE_1 = {"N": 800, "d": 40, "T": 1.25, "alpha": 0.1, "beta": 1.0, "noise_std": 0.1}

PROTOCOLS = {
    protocol.name: protocol
    for protocol in [
        Protocol(
            "fig1-regression",
            "Figure 1, left",
            _regression,
            "norm",
            "batch_sizes",
            {"batch_sizes": [1, 2, 3, 4, 5, 8, 10, 15, 20], **_FIGURE_1}
            | {"replicas": 1000, "samples": 10, "seed": 0},
        ),
        Protocol(
            "fig1-mnist",
            "Figure 1, right",
            _mnist,
            "mean_weight",
            "batch_sizes",
            {"batch_sizes": [1, 2, 3, 4, 5, 10, 15, 20], "N": 10_000, "steps": 3000, "alpha": 0.1}
            | {"dataset": "full", "path": None, "replicas": 30, "samples": 10, "seed": 0},
        ),
        Protocol(
            "fig2",
            "Figure 2",
            _fluctuations,
            "norm2",
            "betas",
            {"betas": [0.6, 0.75, 0.8, 0.9, 1.0], "N": 20_000, "d": 1, "T": 8.0, "alpha": 0.1}
            | {"batch_size": 1, "noise_std": 0.1, "replicas": 200, "seed": 0},
        ),
        Protocol(
            "fig1-balanced",
            "Figure 1, left, with balanced classes",
            _balanced,
            "norm",
            "batch_sizes",
            {"batch_sizes": [1, 2, 3, 4, 5], **_FIGURE_1}
            | {"replicas": 1000, "samples": 3, "seed": 0},
        ),
    ]
}
