"""The command `reproduce`: compute a figure from nothing, compare it and draw it."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mfsgd import checks, machine
from mfsgd.book import bundle, sources
from mfsgd.book.origin import Origin, spelled
from mfsgd.paper import FIGURES, PaperFigure
from mfsgd.paper.verify import Report
from mfsgd.runs.files import require_writable


def list_figures(workers: int | None) -> None:
    """Print each figure with its parameters, and the time that it would take here."""
    cores = min(machine.cores(), checks.integer("workers", 10**6 if workers is None else workers))
    print("Timing a few short runs...", file=sys.stderr)
    for name, kind in FIGURES.items():
        figure = kind()
        networks = sum(count for _, count in figure.ensembles())
        minutes = max(1.0, float(f"{figure.core_seconds() / cores / 60:.2g}"))
        print(
            f"{name}: {figure.title}. {networks:,} networks, about {minutes:,.0f} min on {cores} "
            f"core{'s' * (cores > 1)}\n    "
            + " ".join(f"{key}={spelled(value)}" for key, value in figure.settings.items()),
            flush=True,
        )


def costs() -> Iterator[tuple[str, float]]:
    """Yield the command of each figure that the book shows, with its time here on one core."""
    for name in sorted(FIGURES.keys() & sources.figures().keys()):
        figure = FIGURES[name]()
        yield figure.origin().command, figure.core_seconds()


def _compare(fresh: PaperFigure) -> None:
    """Print how `fresh` stands to the stored result, and raise if they ought to match and don't."""
    stored, report, (what, estimate) = fresh.stored(), Report(fresh), fresh.statistic
    shared = [value for value in fresh.runs if value in stored.runs]
    if not fresh.as_published or not shared:
        print("Not compared with the stored result, whose settings are different.")
        return
    print(f"The {what} of {fresh.observable} at the end, with its standard error:")
    for value in shared:
        here, there = (estimate(figure.final(value).ravel()) for figure in (fresh, stored))
        print(
            f"  {fresh.label(value):14} here {here.value:#.5g} ± {here.error:.1e}"
            f"   stored {there.value:#.5g} ± {there.error:.1e}"
        )
        report.add(fresh.label(value), stored.runs[value], fresh.opening(fresh.runs[value]))
    if fresh.settings["seed"] == stored.settings["seed"]:
        print(f"Network by network{fresh.horizon and ', '}{fresh.horizon}: {report}")
        if report.faults:
            raise RuntimeError("the stored result does not match:\n" + "\n".join(report.faults))


def reproduce(name: str, given: dict[str, Any], out: Path, **runner: Any) -> None:
    """Compute a figure in `out`/`name`, resuming if it can, then compare it and draw it."""
    figure = FIGURES[checks.choice("figure", name, FIGURES, kind=True)](**given)
    # Stores are shared by the runs that differ only in how many networks they ask for.
    known_by = Origin("", figure.fixed(), numerics=figure.numerics[:1])
    runs = out / name / f"runs-{known_by.fingerprint}"
    require_writable(runs)
    if any((out / name).glob(f"{name}.*")) and not (out / name / f"{name}.json").exists():
        raise ValueError(f"--out: {out / name} holds a figure that mfsgd did not make")
    figure.require_data(download=True)
    print(f"Networks are kept in {runs}. The same command resumes.", file=sys.stderr)
    _compare(figure.compute(runs, **runner))
    made = bundle.write(folder=out / name, **figure.draw())
    print(f"Figure: {made[0].absolute()}, with its other formats, numbers and citation beside it")
