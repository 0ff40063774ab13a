"""What is measured: built-in observables, and users' own test functions."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from mfsgd import checks
from mfsgd.checks import Array
from mfsgd.model import arrays


class Output:
    """The observable g(x) = ⟨σ*(·, x), μ⟩: the network's prediction at the inputs x.

    Its result has the further dimension `point`, and is named "output" unless `observables` is a
    dict.

    Args:
        x: The inputs, of shape (points, d). A flat list holds inputs of a single feature.

    Example:
        >>> from mfsgd import Output, Problem, Table, simulate
        >>> problem = Problem(Table([-1, 0, 1], [1, 0, 1]), neuron="full", activation="tanh")
        >>> runs = simulate(problem, N=20, times=[0, 1], observables=Output([-0.5, 0, 0.5]))
        >>> dict(runs["output"].sizes)
        {'replica': 1, 't': 2, 'point': 3}
    """

    def __init__(self, x: ArrayLike) -> None:
        self.x = arrays.points("Output: x", x)
        self.x.flags.writeable = False

    def __repr__(self) -> str:
        return f"<Output at x of shape {self.x.shape}>"


TestFunction = Callable[[Array], Array]
Entry = str | TestFunction | Output
Observables = Entry | Iterable[Entry] | Mapping[str, Entry]

BUILT_IN = ("norm", "norm2", "risk", "weights")
RESERVED = ("replica", "t", "neuron", "coordinate")


@dataclass(frozen=True)
class Observable:
    """A quantity to measure, under its name in the result.

    `kind` is one of BUILT_IN, "own" or "output". `f` is the test function of ⟨f, μ⟩, and None for
    the risk, the weights and an output. `named` is false where the name had to be made up, as for
    a lambda. `x` holds the inputs of an output.
    """

    name: str
    kind: str
    f: TestFunction | None = None
    named: bool = True
    x: Array | None = field(default=None, compare=False)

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
    if isinstance(entry, Output):
        return Observable(_usable(name or "output"), "output", x=entry.x)
    if entry is Output or (isinstance(entry, str) and entry == "output"):
        raise ValueError("observables: an output needs its inputs, as in mfsgd.Output(x)")
    if isinstance(entry, str):
        kind = checks.choice("observables", entry, BUILT_IN)
        f = {"norm": _norm, "norm2": _norm2}.get(kind)
        return Observable(_usable(name or kind), kind, f)
    if not callable(entry):
        raise TypeError(f"observables must hold names, functions and Output(x), not {entry!r}")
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


def require_fit(observables: Iterable[Observable], d: int) -> None:
    """Refuse outputs whose inputs lack d features, or that cannot share the dimension `point`."""
    shapes = {o.name: o.x.shape for o in observables if o.x is not None}
    for name, shape in shapes.items():
        if shape[1] != d:
            raise ValueError(
                f"observables: the x of {name} must have the shape (points, {d}), as the data have "
                f"{d} feature{'s' * (d > 1)}, not {shape}. Write a single input as a row, [[...]]"
            )
    if len(set(shapes.values())) > 1:
        raise ValueError(
            f"observables: outputs share the dimension point, so they need equally many inputs, "
            f"not {shapes}. Stack their inputs in one Output"
        )
    if shapes and any(observable.name == "point" for observable in observables):
        raise ValueError(
            "observables: 'point' is a dimension of Output, so it cannot name a result"
        )
