"""Before a store is resumed, train its replicas again where today's code may not give them."""

import warnings
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from mfsgd.runs.experiment import Results
from mfsgd.runs.workers import Chunk

MOST = 16
"""A spot check trains up to this many, for as long as a chunk lasts, and at least one."""


def in_full(results: Results) -> bool:
    """Whether a user's code is not known to be what made the store. No sample can settle that."""
    return results.experiment.own_code and results.code != results.experiment.code


def doubted(results: Results) -> list[int]:
    """Return the stored replicas to train again. Even unchanged code may read a changed file."""
    experiment = results.experiment
    if experiment.rounding is None or not (experiment.own_code or ";" in results.versions):
        return []
    return results.numbers[results.done][: None if in_full(results) else MOST].tolist()


def _difference(results: Results, numbers: list[int], again: Chunk) -> str | None:
    own, rows = results.experiment.own_code, np.searchsorted(results.numbers, numbers)
    # A user's functions may work in single precision, whatever the engine does.
    rounding = max(results.experiment.rounding or 0, 1e-4 * own)
    for name, array in results.arrays.items():
        stored, fresh = array[rows], np.reshape(again.stacked[name], array[rows].shape)
        gap = np.abs(fresh - stored)
        # A few more rows give the scale, as one replica's value can be near zero by chance.
        allowed = rounding * np.abs([*stored, *array[np.flatnonzero(results.done)[:MOST]]]).max()
        if not own and stored.ndim > 1 and stored.shape[1] > 1:
            # Where training moves a value by less than its rounding, the movement is what counts.
            allowed = min(allowed, np.ptp(fresh, axis=1).max() / 10 or allowed)
        if gap.max() > allowed:
            at = np.unravel_index(gap.argmax(), gap.shape)
            now = f"which now gives {fresh[at]:.7g}"
            return f"holds {name} = {stored[at]:.7g} for replica {numbers[at[0]]}, {now}"
    return None


def compare(results: Results, chunks: Iterable[tuple[list[int], Chunk]], path: Path | None) -> None:
    """Refuse a store that a user's functions no longer give. Where none takes part, warn."""
    rounding = "or training has amplified the rounding of another processor"
    for numbers, again in chunks:
        if again.error:
            raise again.error
        found = _difference(results, numbers, again)
        if found and results.experiment.own_code:
            raise ValueError(
                f"store {path} {found}. One of your functions has changed, {rounding}. "
                f"{results.hints}Give another store: this one was left as it is, "
                "and xarray opens it"
            )
        if found:
            cause = f"Other versions made it: a result was corrected since, {rounding}"
            warnings.warn(f"store {path} {found}. {cause}", stacklevel=5)
        elif results.code and in_full(results):  # an edit can move values by less than rounding
            results.add(numbers, again.stacked)
