"""Rules that read a parameter as people type it: 3/4, 1e3, inf, 1,2,4. Nothing is evaluated.

A rule takes the parameter's name and its value, as text or already as a number or a list. It
returns the value in its proper type, or raises ValueError or TypeError.
"""

import csv
import math
import re
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from mfsgd import checks
from mfsgd.model.activations import ACTIVATIONS
from mfsgd.model.batches import MAX_BATCH
from mfsgd.runs.seeds import MAX_SEED

Rule = Callable[[str, Any], Any]

LARGEST_INTEGER = 2**63 - 1
LONGEST_LIST = 1000
MAX_D = 10_000


def _as_number(value: object) -> object:
    """Return the number that a text spells. Anything else is left for the checks to refuse."""
    if not isinstance(value, str):
        return value
    spelled = value.strip().lower().replace("−", "-").replace("∞", "inf").replace(".inf", "inf")
    top, slash, bottom = spelled.partition("/")
    try:
        if slash:
            return float(top) / float(bottom)
        return int(top) if re.fullmatch(r"[+-]?[\d_]{1,30}", top) else float(top)
    except (ValueError, ZeroDivisionError):
        return value


def integer(low: int = 1, high: int = LARGEST_INTEGER) -> Rule:
    """A whole number from `low` to `high`."""
    return lambda name, value: checks.integer(name, _as_number(value), low, high)


def number(
    low: float = 0.0, high: float = math.inf, *, strict: bool = False, infinite: bool = False
) -> Rule:
    """A number from `low` (left out if `strict`) to `high`. It may be inf if `infinite`."""

    def read(name: str, value: object) -> float:
        try:
            result = checks.real(name, _as_number(value), low, strict=strict, infinite=infinite)
        except OverflowError:
            raise ValueError(f"{name} is too large to be held as a number") from None
        if result > high:
            raise ValueError(f"{name} must be at most {high:g}, not {value}")
        return result

    return read


def choice(options: Iterable[str]) -> Rule:
    """One of a few words."""
    words = tuple(options)
    return lambda name, value: checks.choice(name, value, words)


def text() -> Rule:
    """Any text, such as a path."""

    def read(name: str, value: object) -> str:
        if isinstance(value, bool) or not isinstance(value, str | int):
            raise checks.WrongType(f"{name} must be text, not {value!r}")
        return str(value)

    return read


def flag() -> Rule:
    """True or false, also spelled yes or no, and 1 or 0."""
    spellings = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}

    def read(name: str, value: object) -> bool:
        word = str(value).strip().lower()
        if word not in spellings:
            raise checks.WrongType(f"{name} must be true or false, not {value!r}")
        return spellings[word]

    return read


def optional(rule: Rule) -> Rule:
    """What `rule` takes, or None, also spelled none or null."""

    def read(name: str, value: object) -> Any:
        absent = str(value).strip().lower() in ("none", "null", "~", "")
        return None if absent else rule(name, value)

    return read


def _entries(value: Any) -> list[Any]:
    if isinstance(value, list | tuple | range | np.ndarray):
        return list(value[: LONGEST_LIST + 1])
    if not isinstance(value, str):
        return [value]
    inner = value.strip()
    if inner[:1] + inner[-1:] in ("[]", "()"):
        inner = inner[1:-1]
    inner = re.sub(r"\s*/\s*", "/", inner).strip().removesuffix(",").strip()
    return [entry.strip("'\"") for entry in re.split(r"\s*,\s*|\s+", inner)] if inner else []


def list_of(rule: Rule, at_least: int = 1, *, sort: bool = False) -> Rule:
    """A list of at least `at_least` different values, put in increasing order if `sort`."""

    def read(name: str, value: object) -> list[Any]:
        entries = [rule(f"each of {name}", entry) for entry in _entries(value)]
        if not at_least <= len(entries) <= LONGEST_LIST:
            raise ValueError(
                f"{name} must hold from {at_least} to {LONGEST_LIST:,} values, not {value!r:.80}"
            )
        if len(set(entries)) < len(entries):
            raise ValueError(f"{name} must hold no value twice, not {value!r:.80}")
        return sorted(entries) if sort else entries

    return read


class File:
    """The rule of a path, which may be none."""

    def __call__(self, name: str, value: object) -> str | None:
        return optional(text())(name, value)


def file() -> Rule:
    """A path, or none. Pages, commands and citations give the file's name, never its folder."""
    return File()


def _verbatim(name: str, value: object) -> str | None:
    """Text as it was typed, since a column may be called none and a separator may be a space."""
    return None if value is None or value == "" else text()(name, value)


def _names(name: str, value: Any) -> list[str] | None:
    """Names between commas, or a list of them. A name may hold spaces, and in quotes commas."""
    try:
        typed = next(csv.reader([str(value)], skipinitialspace=True, strict=True))
    except csv.Error:
        typed = str(value).split(",")
    listed = value if isinstance(value, list | tuple) else typed
    return optional(lambda *_: [text()(name, one).strip() for one in listed])(name, value)


def _marks(name: str, value: Any) -> list[str] | None:
    """Marks of a missing value, or lines. Unlike none, [] says that the file has no such one."""
    if isinstance(value, list | tuple | float):
        return [str(mark) for mark in _entries(value)]
    return [] if str(value).strip() == "[]" else _names(name, value)


def _mark(name: str, value: object) -> str | None:
    """One character, or the word tab."""
    return {"tab": "\t", "\\t": "\t", "none": None}.get(str(value).lower(), _verbatim(name, value))


USUAL: dict[str, Rule] = {
    "N": integer(2),
    "widths": list_of(integer(2), sort=True),
    "d": integer(1, MAX_D),
    "dimensions": list_of(integer(1, MAX_D), sort=True),
    "activation": choice(ACTIVATIONS),
    "batch_size": integer(1, MAX_BATCH),
    "batch_sizes": list_of(integer(1, MAX_BATCH), sort=True),
    "beta": number(0.5, infinite=True),
    "betas": list_of(number(0.5, infinite=True), sort=True),
    **dict.fromkeys(["delta", "noise_std"], number()),
    **dict.fromkeys(["alpha", "init_scale", "T"], number(strict=True)),
    "alphas": list_of(number(strict=True), sort=True),
    "steps": integer(),
    "replicas": integer(3),
    "samples": integer(),
    "seed": integer(0, MAX_SEED),
    "dataset": choice(["sample", "full"]),
    "engine": choice(["compiled", "keras"]),
    **dict.fromkeys(["path", "data", "new"], file()),
    "encoding": optional(text()),
    "target": _verbatim,
    **dict.fromkeys(["features", "exclude"], _names),
    **dict.fromkeys(["missing", "skip_lines"], _marks),
    **dict.fromkeys(["drop_incomplete", "header"], flag()),
    **dict.fromkeys(["separator", "decimal"], _mark),
}
USUAL["high_d"] = USUAL["d"]


def usual(names: str) -> dict[str, Rule]:
    """The rules of parameters that chapters share, as in `**usual("widths alpha seed")`."""
    return {checks.choice("names", name, USUAL): USUAL[name] for name in names.split()}
