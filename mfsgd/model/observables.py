"""What is measured: built-in observables, and users' own test functions."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from mfsgd import checks
from mfsgd.checks import Array

TestFunction = Callable[[Array], Array]
Observables = str | TestFunction | Iterable[str | TestFunction] | Mapping[str, str | TestFunction]

BUILT_IN = ("norm", "norm2", "risk", "weights")
RESERVED = ("replica", "t", "neuron", "coordinate")


@dataclass(frozen=True)
class Observable:
    """A quantity to measure, under its name in the result.

    `kind` is one of BUILT_IN, or "own". `f` is the test function of ⟨f, μ⟩, and None for the
    risk and the weights. `named` is false where the name had to be made up, as for a lambda.
    """

    name: str
    kind: str
    f: TestFunction | None = None
    named: bool = True

    def values(self, W: Array) -> Array:
        """Return f(Wⁱ) for each row of W."""
        assert self.f is not None
        result = np.asarray(self.f(W), dtype=float)
        if result.shape != W.shape[:1]:
            raise ValueError(
                f"observables: {self.name} must give one number for each row of an array of "
                f"weights, but for the shape {W.shape} it gave the shape {result.shape}"
            )
        return result


def _norm2(W: Array) -> Array:
    return np.einsum("ij,ij->i", W, W)


def _norm(W: Array) -> Array:
    return np.sqrt(_norm2(W))


def _resolve_one(name: object, entry: object, position: int) -> Observable:
    if isinstance(entry, str):
        kind = checks.choice("observables", entry, BUILT_IN)
        f = {"norm": _norm, "norm2": _norm2}.get(kind)
        return Observable(_usable(name or kind), kind, f)
    if not callable(entry):
        raise TypeError(f"observables must hold names and functions, not {entry!r}")
    own_name = getattr(entry, "__name__", "")
    if name is None and not own_name.isidentifier():
        return Observable(f"f{position}", "own", entry, named=False)
    return Observable(_usable(name or own_name), "own", entry)


def _usable(name: object) -> str:
    if not isinstance(name, str) or not name.isidentifier() or name in RESERVED:
        raise ValueError(
            f"observables: {name!r} cannot name a result. Use letters, digits and "
            f"underscores, and none of {', '.join(RESERVED)}"
        )
    return name


def resolve(observables: Observables) -> list[Observable]:
    """Read the `observables` argument: one entry, a list, or a mapping from names to entries."""
    entries: list[tuple[object, object]]
    if isinstance(observables, Mapping):
        entries = list(observables.items())
    elif isinstance(observables, str) or not isinstance(observables, Iterable):
        entries = [(None, observables)]
    else:
        entries = [(None, entry) for entry in observables]
    resolved = [_resolve_one(name, entry, i) for i, (name, entry) in enumerate(entries)]
    names = [observable.name for observable in resolved]
    if not names or len(set(names)) < len(names):
        raise ValueError(f"observables must hold at least one entry and no name twice, not {names}")
    return resolved
