"""Compare what a chapter has just published with what its notebook stores."""

import base64
import io
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.testing.compare import calculate_rms
from PIL import Image

from mfsgd.book.sources import record_of

LEVELS = 200
"""A picture's root mean square change, in levels of 255, may be this many times its tolerance."""


def _results(new: dict[str, Any], old: dict[str, Any]) -> Iterator[str]:
    if len(new["results"]) != len(old["results"]):
        yield f"{len(new['results'])} entries, but {len(old['results'])} are stored"
        return
    for a, b in zip(new["results"], old["results"], strict=True):
        if "value" in a and "value" in b:
            # A relative tolerance grows with its value, so the smaller of the two counts.
            if abs(a["value"] - b["value"]) > (allowed := min(a["tolerance"], b["tolerance"])):
                yield f"{a['value']}, but {b['value']} is stored (tolerance {allowed})"
        elif a["text"] != b["text"]:
            yield f"{a['text']!r}, but {b['text']!r} is stored"


def _table(new: str, old: str, tolerance: float) -> Iterator[str]:
    fresh, stored = (pd.read_csv(io.StringIO(text)) for text in (new, old))
    if list(fresh) != list(stored) or len(fresh) != len(stored):
        yield f"{len(fresh)} rows of {list(fresh)}, but {len(stored)} of {list(stored)} are stored"
        return
    for name in fresh:
        a, b = fresh[name], stored[name]
        differ = (a != b) & ~(a.isna() & b.isna())
        if differ.any() and {a.dtype.kind, b.dtype.kind} <= {"i", "f"}:
            finite = b[np.isfinite(b)]
            # A column that hardly varies is measured against its size.
            span = max(finite.max() - finite.min(), finite.abs().max() / 10) or 1
            if not (moved := (a - b)[differ].abs().max(skipna=False) / span) <= tolerance:
                yield f"{name} moved by {moved:.2g} of its span (tolerance {tolerance:g})"
        elif differ.any():
            yield f"{name} holds {a[differ].iloc[0]!r}, but {b[differ].iloc[0]!r} is stored"


def _figure(new: dict[str, Any], old: dict[str, Any]) -> Iterator[str]:
    for key in ("caption", "alt", "title", "bars", "methods", "columns"):
        if new.get(key) != old.get(key):
            yield f"its {key} must be stored again"
    for key in ("fingerprint", "command"):
        if new["origin"][key] != old["origin"][key]:
            yield f"the {key} is {new['origin'][key]}, but {old['origin'][key]} is stored"
    tolerance = min(new["tolerance"], old["tolerance"])
    if "table" in new and "table" in old:
        yield from _table(new["table"], old["table"], tolerance)
    a, b = (
        np.array(Image.open(io.BytesIO(base64.b64decode(each["png"]))).convert("RGB"), np.int16)
        for each in (new, old)
    )
    rms = calculate_rms(a, b) if a.shape == b.shape else np.inf
    if rms > LEVELS * tolerance:
        yield f"the picture has changed, by {rms:.2g} levels (tolerance {LEVELS * tolerance:g})"


def _records(outputs: list[Any]) -> list[dict[str, Any]]:
    """Captions are compared with their figures, and nbval sees a warning on stderr."""
    published = [o for o in outputs if record_of(o).get("kind") in ("number", "table", "figure")]
    return [record_of(output) | {"png": output["data"].get("image/png")} for output in published]


def differences(fresh: list[Any], stored: list[Any]) -> list[str]:
    """Describe each way in which one cell's records differ by more than their tolerances."""
    new, old = _records(fresh), _records(stored)
    names = [[f"{r['kind']} {r['name']}" for r in records] for records in (new, old)]
    if names[0] != names[1]:
        return [f"the cell published {names[0]}, but {names[1]} is stored"]
    return [
        f"{name}: {difference}"
        for name, a, b in zip(names[0], new, old, strict=True)
        for difference in (_figure if a["kind"] == "figure" else _results)(a, b)
    ]
