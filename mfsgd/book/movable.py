"""The HTML of a figure that the reader can move: its numbers, which static/movable.js draws."""

import json
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mfsgd import checks

KINDS = {
    "weights": {"widths", "times", "steps", "edges", "counts", "r", "density"}
    | {"distances", "independent"},
    "regimes": {"times", "noise_std", "var_init", "var_sgd", "var_noise", "drift", "second_order"},
}
"""The figures that the script can draw, and the arrays that each needs."""

DIGITS = 6
MAX_NUMBERS = 200_000
"""About a megabyte of page."""


def _plain(name: str, values: ArrayLike) -> Any:
    """Return nested lists, with integers whole and other numbers cut to DIGITS digits."""
    array = np.asarray(values)
    if array.dtype.kind in "iu":
        return array.tolist()
    if array.dtype.kind != "f" or not np.isfinite(array).all():
        raise ValueError(f"{name} must hold finite numbers alone")
    return np.reshape([float(f"{x:.{DIGITS}g}") for x in array.ravel()], array.shape).tolist()


def fragment(kind: str, **arrays: ArrayLike) -> str:
    """Return what `Chapter.figure` takes as `movable`. It is hidden until the script draws it."""
    needed = KINDS[checks.choice("kind", kind, KINDS)]
    if set(arrays) != needed:
        raise ValueError(f"a figure of kind {kind} takes exactly {', '.join(sorted(needed))}")
    size = sum(np.size(values) for values in arrays.values())
    if size > MAX_NUMBERS:
        raise ValueError(f"a movable figure holds at most {MAX_NUMBERS:,} numbers, not {size:,}")
    plain = {name: _plain(name, values) for name, values in arrays.items()}
    return (
        f'<div class="mfsgd-movable" data-kind="{kind}" hidden>'
        f'<script type="application/json">{json.dumps(plain, separators=(",", ":"))}</script></div>'
    )
