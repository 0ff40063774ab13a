"""Sending a large table to each local worker once, through a file, and not with every task."""

import dataclasses
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

import cloudpickle

from mfsgd.runs.experiment import Experiment, Measurement
from mfsgd.runs.files import write_atomically

Measure = Callable[[int], Measurement]


@lru_cache(maxsize=1)
def _load(path: Path) -> Measure:
    return cloudpickle.loads(path.read_bytes())


@dataclasses.dataclass(frozen=True)
class _ThroughFile:
    """`measure`, which pickles as the path of a file. That is written when first needed."""

    measure: Measure
    path: Path

    def __call__(self, replica: int) -> Measurement:
        return self.measure(replica)

    def __reduce__(self) -> tuple[Callable[[Path], Measure], tuple[Path]]:
        if not self.path.exists():
            write_atomically(self.path, cloudpickle.dumps(self.measure))
        return _load, (self.path,)


@contextmanager
def shipped_once(experiment: Experiment, wanted: bool) -> Iterator[Experiment]:
    """`experiment`, with small tasks if `wanted`. Its workers must share this machine's disk."""
    if not wanted:
        yield experiment
        return
    with tempfile.TemporaryDirectory(prefix="mfsgd-") as folder:
        measure = _ThroughFile(experiment.measure, Path(folder, "training.pickle"))
        yield dataclasses.replace(experiment, measure=measure)
