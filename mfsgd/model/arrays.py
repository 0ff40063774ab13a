"""Arrays and functions that come from a user: checked, and identified by their content."""

import hashlib
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from mfsgd.checks import Array
from mfsgd.model.scope import CLASSES


def finite(name: str, values: ArrayLike) -> Array:
    """Return a float64 copy of `values`, which must all be finite, real numbers."""
    try:
        given = np.asarray(values)
        if given.dtype.kind not in "biufO":
            raise TypeError(f"its type is {given.dtype}")
        if given.dtype.kind == "O" and any(isinstance(item, str | bytes) for item in given.flat):
            raise TypeError("it holds text")
        array = np.array(given, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise TypeError(f"{name} must be an array of real numbers: {error}") from None
    if isinstance(values, np.ma.MaskedArray):
        array[np.ma.getmaskarray(values)] = np.nan
    if not np.isfinite(array).all():
        index = np.argwhere(~np.isfinite(np.atleast_1d(array)))[0].tolist()
        value = np.atleast_1d(array)[tuple(index)]
        raise ValueError(f"{name} must hold finite numbers, but has {value} at {index}")
    return array


def points(name: str, values: ArrayLike) -> Array:
    """Return inputs as the rows of a matrix. A flat list holds inputs of one feature each."""
    x = finite(name, values)
    if x.ndim not in (1, 2) or x.size == 0:
        raise ValueError(f"{name} must have the shape (points, features), not {x.shape}")
    return x.reshape(len(x), -1)


def pairs(x: ArrayLike, y: ArrayLike, source: str = "") -> tuple[Array, Array]:
    """Return x with the shape (n, d) and y with the shape (n,)."""
    x = points(f"{source}x", x)
    try:
        y = finite(f"{source}y", y)
    except TypeError as error:
        raise TypeError(f"{error}. Give two classes as −1 and +1. {CLASSES}") from None
    if y.shape not in [(len(x),), (len(x), 1)]:
        raise ValueError(
            f"{source}y must hold one number for each of the {len(x):,} rows of x, "
            f"but has the shape {y.shape}" + f". {CLASSES}" * (y.shape[:-1] == (len(x),))
        )
    return x, y.ravel()


def sha256(*arrays: Array) -> str:
    """The SHA-256 of each array's shape, as Python prints it, and little-endian float64 values."""
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(str(array.shape).encode())
        digest.update(np.ascontiguousarray(array, dtype="<f8").data)
    return digest.hexdigest()


def rounded_sha256(*draws: Array) -> str:
    """A hash of 20 bits of each value, which rounding in double precision seldom changes."""
    return sha256(*(np.ldexp(np.rint(m * 2**20), e - 20) for m, e in map(np.frexp, draws)))


def jumps(f: Callable[[Array], Array], start: Array, stop: Array, least: ArrayLike) -> Array:
    """Return the points at which f jumps by over `least`, between each row of `start` and `stop`.

    Each segment is cut in 16, again and again, and the part that rises most oddly is kept.
    """
    span = stop - start
    for _ in range(8):
        span = span / 16
        rises = np.diff(np.array([f(start + k * span) for k in range(17)], dtype=float), axis=0)
        odd = np.abs(rises - np.median(rises, axis=0))
        start = start + odd.argmax(axis=0)[:, None] * span
    return start[odd.max(axis=0) > least]
