"""Train a random sample of the stored networks again, and compare."""

from dataclasses import dataclass, field

import numpy as np
import xarray as xr

from mfsgd.paper.protocols import Results
from mfsgd.runs import store

SAMPLE = {"fig1-regression": 30, "fig1-mnist": 4, "fig2": 2, "fig1-balanced": 30}
"""How many networks are drawn from each ensemble."""

TOLERANCE = {"norm": 2e-5, "norm2": 2e-5, "mean_weight": 2e-5, "final_accuracy": 2.5e-4}
"""How far a measurement may move, which leaves room for the rounding of another processor."""

EARLY = 10
"""Past this step, MNIST training can amplify a difference in rounding beyond the tolerance."""


@dataclass
class Report:
    """What a comparison found. It passed if there are no `faults`."""

    networks: int = 0
    gaps: dict[str, float] = field(default_factory=dict)
    faults: list[str] = field(default_factory=list)

    @property
    def identical(self) -> bool:
        """Whether every bit was the same."""
        return not self.faults and not any(self.gaps.values())

    def add(self, what: str, stored: xr.Dataset, fresh: xr.Dataset) -> None:
        """Compare the replicas and the steps that two runs of the ensemble `what` share."""
        stored, fresh = xr.align(stored, fresh, join="inner")
        self.networks += fresh.sizes["replica"]
        for name in map(str, fresh.data_vars):
            gap = np.nan_to_num(abs(fresh[name].values - stored[name].values), nan=np.inf)
            worst = gap.reshape(len(gap), -1).max(axis=1)
            self.gaps[name] = max(self.gaps.get(name, 0.0), float(worst.max()))
            if off := np.count_nonzero(worst > TOLERANCE[name]):
                self.faults.append(
                    f"{what}: {name} is off in {off:,} of {len(worst):,} networks, by up to "
                    f"{worst.max():.1e} (replica {fresh['replica'].values[worst.argmax()]}), "
                    f"where {TOLERANCE[name]:g} is allowed"
                )

    def __str__(self) -> str:
        if self.identical:
            return f"{self.networks:,} networks, identical to the last bit"
        gaps = (
            f"{k} by up to {gap:.1e} of {TOLERANCE[k]:g} allowed" for k, gap in self.gaps.items()
        )
        return f"{self.networks:,} networks, which differ in {', '.join(gaps)}"


def _early(runs: xr.Dataset) -> xr.Dataset:
    """Return what an MNIST run would hold had it stopped at the step EARLY, untested."""
    return runs[["mean_weight"]].sel(step=slice(EARLY)).assign_attrs(observables="mean_weight")


def compare(stored: Results, fresh: Results) -> Report:
    """Compare two computations with one seed, network by network. MNIST's only at early steps."""
    report = Report()
    for value in (value for value in fresh.runs if value in stored.runs):
        runs = fresh.runs[value]
        if "mean_weight" in runs:
            runs = _early(runs)
        report.add(stored.protocol.label(value), stored.runs[value], runs)
    return report


def recompute(results: Results, seed: int, *, whole: bool = False) -> Report:
    """Check a sample of `results`, which `seed` picks, against today's code.

    MNIST networks are trained for their first steps alone. With `whole`, one of each ensemble is
    trained to the end, which can match only on a processor that rounds as the first one did.
    """
    protocol, settings, report = results.protocol, results.settings, Report()
    rng, count = np.random.default_rng(seed), protocol.count(settings)
    early = protocol.name == "fig1-mnist" and not whole
    options = {"progress": False}
    if early:
        settings = {**settings, "steps": EARLY}
        options["accuracy"] = False
    for value, stored in results.runs.items():
        what = protocol.label(value)
        if not np.array_equal(stored["replica"], np.arange(count)):
            report.faults.append(f"{what}: holds {stored.sizes['replica']:,} of {count:,} networks")
            continue
        chosen = rng.choice(count, 1 if whole else min(count, SAMPLE[protocol.name]), replace=False)
        fresh = protocol.train(settings, value, replicas=sorted(chosen), **options)
        if early:
            stored = _early(stored)
        if other := store.differences(stored, fresh):
            report.faults.append(f"{what}: was stored with other settings: {'; '.join(other)}")
        else:
            report.add(what, stored, fresh)
    return report
