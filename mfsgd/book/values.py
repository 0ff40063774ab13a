"""Rules that read a parameter as people type it: 3/4, 1e3, inf, 1,2,4. Nothing is evaluated.

A rule takes the parameter's name and its value, as text or already as a number or a list. It
returns the value in its proper type, or raises ValueError or TypeError.
"""

import difflib
import math
import re
from collections.abc import Callable, Collection, Iterable
from typing import Any

import numpy as np

from mfsgd import checks

Rule = Callable[[str, Any], Any]

LARGEST_INTEGER = 2**63 - 1
LONGEST_LIST = 1000


def require_known(kind: str, name: object, known: Collection[str]) -> None:
    """Refuse a name that is not among `known`, and suggest the nearest."""
    if name in known:
        return
    folded = {option.lower(): option for option in known}
    nearest = difflib.get_close_matches(str(name).lower(), folded, n=1, cutoff=0.5)
    hint = f" Did you mean {folded[nearest[0]]!r}?" if nearest else ""
    raise ValueError(f"there is no {kind} {name!r}.{hint} The {kind}s are {', '.join(known)}")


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
            raise TypeError(f"{name} must be text, not {value!r}")
        return str(value)

    return read


def flag() -> Rule:
    """True or false, also spelled yes or no, and 1 or 0."""
    spellings = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}

    def read(name: str, value: object) -> bool:
        word = str(value).strip().lower()
        if word not in spellings:
            raise TypeError(f"{name} must be true or false, not {value!r}")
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
