"""The commands `reproduce` and `verify`: their parameters, and what they write and print."""

import secrets
import sys
from pathlib import Path
from typing import Any

import loky
import numpy as np

from mfsgd import checks, mnist
from mfsgd.book import bundle, folder, paper_figures, values
from mfsgd.book.origin import Origin, spelled
from mfsgd.mnist import data
from mfsgd.mnist.experiment import MAX_BATCH_SIZE
from mfsgd.paper import cost, estimates, verify
from mfsgd.paper.protocols import PROTOCOLS, Protocol, Results
from mfsgd.runs.ensemble import MAX_REPLICAS
from mfsgd.sgd.simulate import MAX_STEPS
from mfsgd.theory.predict import MAX_D

_BETA = values.number(0.5, strict=True, infinite=True)
RULES: dict[str, values.Rule] = {
    "batch_sizes": values.list_of(values.integer(1, MAX_BATCH_SIZE), sort=True),
    "batch_size": values.integer(1, MAX_BATCH_SIZE),
    "betas": values.list_of(_BETA, sort=True),
    "beta": _BETA,
    "N": values.integer(2),
    "d": values.integer(1, MAX_D),
    "T": values.number(strict=True),
    "steps": values.integer(1),
    "alpha": values.number(strict=True),
    "noise_std": values.number(),
    "replicas": values.integer(3, MAX_REPLICAS),
    "samples": values.integer(1, MAX_REPLICAS),
    "seed": values.integer(0, 2**62),
    "dataset": values.choice(data.CONTENT_SHA256),
    "path": values.optional(values.text()),
}


def _protocol(name: str) -> Protocol:
    values.require_known("figure", name, PROTOCOLS)
    return PROTOCOLS[name]


def _say(message: str) -> None:
    print(message, flush=True)


def list_figures(workers: int | None) -> None:
    """Print each figure with its parameters, and the time that it would take here."""
    cores = min(loky.cpu_count(), checks.integer("workers", 10**6 if workers is None else workers))
    print("Timing a few short runs...", file=sys.stderr)
    for name, protocol in PROTOCOLS.items():
        settings = protocol.defaults
        networks = protocol.count(settings) * len(settings[protocol.sweep])
        minutes = max(1.0, float(f"{cost.core_seconds(protocol) / cores / 60:.2g}"))
        _say(
            f"{name}: {protocol.title}. {networks:,} networks, about {minutes:,.0f} min on {cores} "
            f"core{'s' * (cores > 1)}\n    "
            + " ".join(f"{key}={spelled(value)}" for key, value in settings.items())
        )


def _settings(protocol: Protocol, given: dict[str, Any]) -> dict[str, Any]:
    for name in given:
        values.require_known("parameter", name, protocol.defaults)
    settings = {**protocol.defaults, **{key: RULES[key](key, given[key]) for key in given}}
    if protocol.count(settings) > MAX_REPLICAS:
        raise ValueError(f"samples × replicas must be at most {MAX_REPLICAS:,}")
    if "T" in settings and not 1 <= settings["N"] * settings["T"] <= MAX_STEPS:
        raise ValueError(f"N × T is the number of steps, and must be from 1 to {MAX_STEPS:.0e}")
    return settings


def _runs_folder(protocol: Protocol, settings: dict[str, Any], out: Path) -> Path:
    """Stores are shared by the runs that differ only in how many networks they ask for."""
    free = ("replicas", "samples", "path", protocol.sweep)
    fixed = Origin("", {key: value for key, value in settings.items() if key not in free})
    return out / protocol.name / f"runs-{fixed.fingerprint}"


def _compare(fresh: Results) -> None:
    """Print how `fresh` stands to the stored result, and raise if they ought to match and don't."""
    protocol = fresh.protocol
    shared = [value for value in fresh.runs if value in protocol.defaults[protocol.sweep]]
    if not fresh.as_published or not shared:
        _say("Not compared with the stored result, whose settings are different.")
        return
    stored = protocol.stored()
    estimate = estimates.mean if protocol.name == "fig2" else estimates.pooled_variance
    what = "mean" if protocol.name == "fig2" else "variance"
    _say(f"The {what} of {protocol.observable} at the end, with its standard error:")
    for value in shared:
        here, there = (estimate(np.ravel(results.final(value))) for results in (fresh, stored))
        _say(
            f"  {protocol.label(value):14} here {here.value:#.5g} ± {here.error:.1e}"
            f"   stored {there.value:#.5g} ± {there.error:.1e}"
        )
    if fresh.settings["seed"] == stored.settings["seed"]:
        report = verify.compare(stored, fresh)
        early = f", to step {verify.EARLY}" if protocol.name == "fig1-mnist" else ""
        _say(f"Network by network{early}: {report}")
        if report.faults:
            raise RuntimeError("the stored result does not match:\n" + "\n".join(report.faults))


def figure(name: str, given: dict[str, Any], out: Path, **runner: Any) -> None:
    """Compute a figure in `out`/`name`, resuming if it can, then compare it and draw it."""
    protocol = _protocol(name)
    settings = _settings(protocol, given)
    runs = _runs_folder(protocol, settings, out)
    folder.require_writable(runs)
    if any((out / name).glob(f"{name}.*")) and not (out / name / f"{name}.json").exists():
        raise ValueError(f"--out: {out / name} holds a figure that mfsgd did not make")
    if name == "fig1-mnist":
        mnist.load(settings["dataset"], settings["path"])
    print(f"Networks are kept in {runs}. The same command resumes.", file=sys.stderr)
    results = protocol.compute(settings, runs, **runner)
    _compare(results)
    made = bundle.write(folder=out / name, **paper_figures.draw(results))
    _say(f"Figure: {made[0].absolute()}, with its other formats, numbers and citation beside it")


def _verdict(protocol: Protocol, seed: int) -> tuple[str, str]:
    try:
        stored = protocol.stored()
    except (ValueError, OSError) as error:
        return "FAILED", str(error)
    if protocol.name == "fig1-mnist":
        try:
            data.require_at_hand()
        except (ValueError, OSError) as error:
            return "not checked", str(error)
    report = verify.recompute(stored, seed)
    detail, faults = str(report), report.faults
    if protocol.name == "fig1-mnist" and not faults:
        detail = f"to step {verify.EARLY}, {detail}; "
        if report.identical:
            whole = verify.recompute(stored, seed, whole=True)
            detail, faults = f"{detail}to the end, {whole}", whole.faults
        else:
            detail += "later steps are not checked, since this processor rounds differently"
    return ("FAILED", "\n  ".join(["", *faults])) if faults else ("passed", detail)


def verify_figures(name: str | None, seed: int | None) -> None:
    """Check the stored result of one figure, or of all. Raise RuntimeError if one fails."""
    protocols = list(PROTOCOLS.values()) if name is None else [_protocol(name)]
    seed = secrets.randbelow(10**9) if seed is None else checks.integer("seed", seed, 0)
    _say(f"The sample is picked by --seed {seed}")
    failed = []
    for protocol in protocols:
        status, detail = _verdict(protocol, seed)
        _say(f"{protocol.name}: {status}: {detail}")
        if status == "FAILED" or (status == "not checked" and name is not None):
            failed.append(protocol.name)
    if failed:
        raise RuntimeError(f"not verified: {', '.join(failed)}")
