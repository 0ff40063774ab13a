"""The command `verify`: train a random sample of the stored networks again, and compare."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import xarray as xr

from mfsgd import checks
from mfsgd.paper import FIGURES, PaperFigure
from mfsgd.paper.sweep import Sweep
from mfsgd.runs import ensemble, store

TOLERANCE = 2e-5
"""How far a measurement may move, which leaves room for the rounding of another processor."""


@dataclass
class Report:
    """What a comparison found. It passed if there are no `faults`."""

    sweep: Sweep
    networks: int = 0
    gaps: dict[str, float] = field(default_factory=dict)
    faults: list[str] = field(default_factory=list)

    @property
    def identical(self) -> bool:
        """Whether every bit was the same."""
        return not self.faults and not any(self.gaps.values())

    def _allowed(self, name: str) -> float:
        return self.sweep.tolerances.get(name, TOLERANCE)

    def add(self, what: str, stored: xr.Dataset, fresh: xr.Dataset) -> None:
        """Compare the replicas and the steps that two runs of the ensemble `what` share."""
        stored, fresh = xr.align(stored, fresh, join="inner")
        self.networks += fresh.sizes["replica"]
        for name in map(str, fresh.data_vars):
            here, there = fresh[name].values, stored[name].values
            gap = np.nan_to_num(abs(here - there), nan=np.inf)
            if self.sweep.may_blow_up:
                gap[np.isnan(here) & np.isnan(there)] = 0
            worst = gap.reshape(len(gap), -1).max(axis=1)
            self.gaps[name] = max(self.gaps.get(name, 0.0), float(worst.max()))
            if off := np.count_nonzero(worst > self._allowed(name)):
                self.faults.append(
                    f"{what}: {name} is off in {off:,} of {len(worst):,} networks, by up to "
                    f"{worst.max():.1e} (replica {fresh['replica'].values[worst.argmax()]}), "
                    f"where {self._allowed(name):g} is allowed"
                )

    def __str__(self) -> str:
        if self.identical:
            return f"{self.networks:,} networks, identical to the last bit"
        gaps = (
            f"{k} by up to {v:.1e} of {self._allowed(k):g} allowed" for k, v in self.gaps.items()
        )
        return f"{self.networks:,} networks, which differ in {', '.join(gaps)}"


def recompute(sweep: Sweep, seed: int, *, whole: bool = False) -> Report:
    """Check a sample of a sweep's runs, which `seed` picks, against today's code.

    They are trained as far as its horizon. With `whole`, one of each ensemble is trained
    to the end, which can match only on a processor that rounds as the first one did.
    """
    rng, report = np.random.default_rng(seed), Report(sweep)
    for value, stored in sweep.runs.items():
        what, count = sweep.label(value), sweep.networks(value)
        if not np.array_equal(stored["replica"], np.arange(count)):
            report.faults.append(f"{what}: holds {stored.sizes['replica']:,} of {count:,} networks")
            continue
        chosen = rng.choice(count, 1 if whole else min(count, sweep.sample), replace=False)
        described = sweep.experiment(value) if whole else sweep.opening_experiment(value)
        fresh = ensemble.run(described, sorted(chosen), progress=False)
        stored = stored if whole else sweep.opening(stored)
        if other := store.differences(stored, fresh):
            report.faults.append(f"{what}: was stored with other settings: {'; '.join(other)}")
        else:
            report.add(what, stored, fresh)
    return report


def _verdict(kind: type[PaperFigure], seed: int) -> tuple[str, str]:
    status = "FAILED"
    try:
        sweep, status = kind.stored().sweep, "not checked"
        sweep.require_data(download=False)
    except (ValueError, OSError) as error:
        return status, str(error)
    report = recompute(sweep, seed)
    detail, faults = str(report), report.faults
    if sweep.horizon and not faults:
        detail = f"{sweep.horizon}, {detail}; "
        if report.identical:
            whole = recompute(sweep, seed, whole=True)
            detail, faults = f"{detail}to the end, {whole}", whole.faults
        else:
            detail += "later steps are not checked, since this processor rounds differently"
    return ("FAILED", "\n  ".join(["", *faults])) if faults else ("passed", detail)


def verify(
    name: str | None, seed: int | None, figures: Mapping[str, type[PaperFigure]] = FIGURES
) -> None:
    """Check the stored result of one figure, or of all. Raise RuntimeError if one fails."""
    names = figures if name is None else [checks.choice("figure", name, figures, kind=True)]
    seed = secrets.randbelow(10**9) if seed is None else checks.integer("seed", seed, 0)
    print(f"The sample is picked by --seed {seed}", flush=True)
    failed = []
    for each in names:
        status, detail = _verdict(figures[each], seed)
        print(f"{each}: {status}: {detail}", flush=True)
        if status == "FAILED" or (status == "not checked" and name is not None):
            failed.append(each)
    if failed:
        raise RuntimeError(f"not verified: {', '.join(failed)}")
