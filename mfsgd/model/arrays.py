"""Arrays that come from a user: checked, copied, and identified by their content."""

import hashlib

import numpy as np
from numpy.typing import ArrayLike

from mfsgd.checks import Array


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
    x, y = points(f"{source}x", x), finite(f"{source}y", y)
    if y.shape not in [(len(x),), (len(x), 1)]:
        raise ValueError(
            f"{source}y must hold one number for each of the {len(x):,} rows of x, "
            f"but has the shape {y.shape}"
        )
    return x, y.ravel()


def sha256(*arrays: Array) -> str:
    """The SHA-256 of each array's shape, as Python prints it, and little-endian float64 values."""
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(str(array.shape).encode())
        digest.update(np.ascontiguousarray(array, dtype="<f8").data)
    return digest.hexdigest()
