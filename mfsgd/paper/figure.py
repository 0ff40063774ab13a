"""What every figure at the paper's size has: a sweep of ensembles, each in a store of its own."""

import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from mfsgd import checks
from mfsgd.book import estimates, rules
from mfsgd.book.origin import Origin, spelled
from mfsgd.checks import Array
from mfsgd.model.draws import MAX_STEPS
from mfsgd.model.laws import TwoGaussians
from mfsgd.model.problem import Problem
from mfsgd.paper.claim import Claim, tally
from mfsgd.runs import ensemble, store
from mfsgd.runs.experiment import Experiment

STORED = Path(__file__).parent / "results"
CREDIT = "Published values are read from the paper by Descours et al. (2024), under CC BY 4.0."

_BETA = rules.number(0.5, strict=True, infinite=True)


class PaperFigure(ABC):
    """A figure's `settings`, and its `runs` under each value of the setting `sweep`."""

    name: ClassVar[str]
    title: ClassVar[str]
    subject: ClassVar[str]
    """What it shows, as the title of its citation."""
    bars: ClassVar[str | dict[str, str]] = ""
    methods: ClassVar[tuple[str, ...]] = ("descours2026uncertainty",)
    observable: ClassVar[str]
    sweep: ClassVar[str]
    swept: ClassVar[tuple[str, ...]] = ()
    """Any other settings that say which ensembles there are."""
    defaults: ClassVar[dict[str, Any]]
    numerics: tuple[str, ...] = ("sgd", "theory")
    """The code that trains the networks, then any other behind the picture."""
    variant_of = ""
    """The paper's figure whose verdict this one adds to, if it is an experiment of ours."""
    parameters = rules.USUAL | {
        "beta": _BETA,
        "betas": rules.list_of(_BETA, sort=True),
        "seed": rules.integer(0, 2**62),
    }
    statistic: ClassVar[tuple[str, Any]] = "variance", estimates.pooled_variance
    """What `reproduce` prints of each ensemble."""
    sample = 30
    """How many networks of each ensemble `verify` trains again."""
    tolerances: ClassVar[dict[str, float]] = {}
    """How far another processor's rounding may move a measurement, where that is not as usual."""
    may_blow_up = False
    """Whether a network that blows up is kept, with NaN for its later measurements."""
    horizon = ""
    """How far runs on two processors can be compared, in words, if not to their end."""

    def __init__(self, /, **given: Any) -> None:
        for name in given:
            checks.choice("parameter", name, self.defaults, kind=True)
        s = self.defaults | {key: self.parameters[key](key, value) for key, value in given.items()}
        self.settings, self.count = s, int(s["replicas"] * s.get("samples", 1))
        self.runs: dict[Any, xr.Dataset] = {}
        if self.count > ensemble.MAX_REPLICAS:
            raise ValueError(f"samples × replicas must be at most {ensemble.MAX_REPLICAS:,}")
        if "T" in s and not 1 <= s["N"] * s["T"] <= MAX_STEPS:
            raise ValueError(f"N × T is the number of steps, and must be from 1 to {MAX_STEPS:.0e}")

    @abstractmethod
    def experiment(self, value: Any) -> Experiment:
        """Describe the ensemble at one value of the sweep."""

    @abstractmethod
    def plot(self) -> tuple[Figure, str, str]:
        """Return the picture, its caption and its alt text."""

    @abstractmethod
    def findings(self) -> list[Claim]:
        """Return the claims that the runs at the default settings test."""

    @classmethod
    def verdict(cls, found: list[Claim]) -> str:
        """Return what the claims come to, in words."""
        return f"{tally(found)}."

    def require_data(self, *, download: bool) -> None:
        """Raise ValueError or OSError unless the data can be read."""
        return None

    def opening(self, runs: xr.Dataset) -> xr.Dataset:
        """Return what a run would hold had it stopped at the `horizon`."""
        return runs

    def opening_experiment(self, value: Any) -> Experiment:
        """Describe such a run."""
        return self.experiment(value)

    def seconds(self, value: Any) -> float:
        """Estimate the time of one network on one core."""
        return timed(self.experiment(value))

    def pick(self, *names: str) -> dict[str, Any]:
        """Return some of the settings."""
        return {name: self.settings[name] for name in names}

    @property
    def problem(self) -> Problem:
        """The paper's regression task, in this dimension and at this rate."""
        return Problem(TwoGaussians(self.settings["d"]), alpha=self.settings["alpha"])

    @property
    def as_published(self) -> bool:
        """Whether each network has the law that it has at the default settings."""
        return all(
            value == self.defaults[key] for key, value in self.fixed().items() if key != "seed"
        )

    def fixed(self) -> dict[str, Any]:
        """Return the settings that every network depends on, whichever ones are asked for."""
        free = {"replicas", "samples", "path", self.sweep, *self.swept}
        return self.pick(*self.settings.keys() - free)

    def stages(self) -> Iterator[list[Any]]:
        """Yield the values of the sweep in groups. Each may depend on the runs of those before."""
        yield self.settings[self.sweep]

    def ensembles(self) -> list[tuple[Any, int]]:
        """Return each ensemble's value of the setting `sweep`, and its size, without running."""
        return [(value, self.count) for value in self.settings[self.sweep]]

    def networks(self, value: Any) -> int:
        """Return the size of one ensemble."""
        return self.count

    def label(self, value: Any) -> str:
        """Return the name of one ensemble, which is also that of its store."""
        return f"{self.sweep.removesuffix('s')}={value:.15g}"

    def compute(self, folder: Path, progress: bool = True, **runner: Any) -> Self:
        """Train whatever networks the stores in `folder` do not hold yet."""
        for values in self.stages():
            experiments = {value: self.experiment(value) for value in values}
            for value, each in experiments.items():
                ensemble.admit(each, self.networks(value), **runner)
            for value, each in experiments.items():
                label, place = self.label(value), f"{len(self.runs) + 1}/{len(self.ensembles())}"
                if progress:
                    print(f"[{place}] {label}", file=sys.stderr)
                path, count = folder / f"{label}.nc", self.networks(value)
                self.runs[value] = ensemble.run(
                    each, count, store=path, progress=progress, **runner
                )
        return self

    @classmethod
    def stored(cls) -> Self:
        """Return the figure at its default settings, whose runs ship with the package."""
        self = cls()
        for value in chain.from_iterable(self.stages()):
            self.runs[value] = store.read(STORED / self.name / f"{self.label(value)}.nc")
        return self

    def final(self, value: Any) -> Array:
        """Return each network's last measurement, with a row for each sample."""
        return (
            self.runs[value][self.observable].values[:, -1].reshape(-1, self.settings["replicas"])
        )

    def claims(self, threshold: float = 3.0) -> list[Claim]:
        """Return the findings, to be judged at `threshold` standard errors."""
        return [replace(claim, threshold=threshold) for claim in self.findings()]

    def origin(self) -> Origin:
        """Return the settings, with the command that computes them from nothing."""
        # The digits are checked against a checksum, wherever they lie.
        settings = {key: value for key, value in self.settings.items() if key != "path"}
        changed = [key for key, value in settings.items() if value != self.defaults[key]]
        options = "".join(f" -p {key} {spelled(settings[key])}" for key in changed)
        return Origin(f"mfsgd reproduce {self.name}{options}", settings, numerics=self.numerics)

    def draw(self) -> dict[str, Any]:
        """Return the figure, as the arguments of `Chapter.figure`."""
        figure, caption, alt = self.plot()
        caption += f" {CREDIT}" * self.as_published
        told = dict(caption=caption, alt=alt, title=self.subject, bars=self.bars)
        return dict(
            figure=figure, name=self.name, origin=self.origin(), methods=self.methods, **told
        )

    def core_seconds(self) -> float:
        """Estimate the time of the whole figure on one core. It is linear in the batch size."""
        values, counts = zip(*self.ensembles(), strict=True)
        ends = [min(values), max(values)]
        return np.interp(values, ends, list(map(self.seconds, ends))) @ counts


def timed(experiment: Experiment) -> float:
    """Return the time of one replica: the shorter of two tries, which leaves out compiling."""
    seconds = []
    for _ in range(2):
        start = time.perf_counter()
        ensemble.run(experiment, 1, workers=1, progress=False)
        seconds.append(time.perf_counter() - start)
    return min(seconds)
