"""The numbers that a figure plots, read from its matplotlib artists."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection, QuadMesh
from matplotlib.contour import ContourSet
from matplotlib.figure import Figure

from mfsgd.checks import Array

KEPT = 250
"""A longer series is stored as the means of this many consecutive runs of its values."""


def _panels(axes: list[Any]) -> Iterator[Axes]:
    for ax in axes:
        yield ax
        yield from _panels(ax.child_axes)


def panels(figure: Figure) -> list[Axes]:
    """Return a figure's axes with their insets, and without its colour bars."""
    return [ax for ax in _panels(figure.axes) if not hasattr(ax, "_colorbar")]


def filled(values: Any) -> Array:
    """Return `values` as floats, with NaN for those that are masked."""
    return np.ma.filled(np.ma.asarray(values, dtype=float), np.nan)


def _points(ax: Axes) -> Iterator[tuple[str, Any, Array]]:
    """Yield a name, the transform and the (n, 2) points of everything drawn at an x and a y."""
    for i, line in enumerate(ax.lines, start=1):
        yield f"line {i}", line.get_transform(), filled(line.get_xydata())
    for i, item in enumerate(ax.collections, start=1):
        if isinstance(item, PathCollection):
            yield f"points {i}", item.get_offset_transform(), filled(item.get_offsets())
        elif not isinstance(item, QuadMesh | ContourSet):
            for path in item.get_paths():
                yield f"band or bars {i}", item.get_transform(), filled(path.vertices)
    for patch in ax.patches:
        corners = patch.get_patch_transform().transform(patch.get_path().vertices)
        yield "shapes", patch.get_data_transform(), filled(corners)


def _series(ax: Axes) -> Iterator[tuple[str, Array, str, Any]]:
    """Yield the name, the values, the axis's scale and its limits for each series of a panel."""
    groups: dict[str, list[Array]] = {}
    for name, transform, points in _points(ax):
        if len(points):
            if np.isfinite(points).all():
                points = (transform - ax.transData).transform(points)
            groups.setdefault(name, []).append(points)
    for name, parts in groups.items():
        x, y = np.concatenate(parts).T
        yield f"{name}, x", x, ax.get_xscale(), ax.get_xlim()
        yield f"{name}, y", y, ax.get_yscale(), ax.get_ylim()
    coloured: list[Any] = [*ax.images, *ax.collections]
    for i, item in enumerate(coloured):
        if item.get_array() is not None:
            yield f"colours {i + 1}", filled(item.get_array()).ravel(), "linear", item.get_clim()


def record(figure: Figure) -> dict[str, str]:
    """Return each series of a drawn figure as one line: its scale, its axis's span, its values.

    On a logarithmic axis these are decimal logarithms. A value that is not finite is refused.
    """
    result = {}
    for panel, ax in enumerate(_panels(figure.axes), start=1):
        if hasattr(ax, "_colorbar"):
            continue
        for name, values, scale, limits in _series(ax):
            if not np.isfinite(values).all():
                raise ValueError(f"panel {panel}, {name} holds NaN or an infinite value")
            if scale == "log":
                values = np.log10(np.maximum(values, min(limits) / 10))
                limits = np.log10(limits)
            if len(values) > KEPT:
                values = np.array([run.mean() for run in np.array_split(values, KEPT)])
            span = abs(limits[1] - limits[0]) or 1.0
            # Five decimals of the span are kept: far more than any tolerance needs.
            rounded = np.round(values, 5 - int(np.floor(np.log10(span)))) + 0.0
            numbers = " ".join(f"{value:.12g}" for value in rounded)
            result[f"panel {panel}, {name}"] = f"{scale} {span:.4g} {numbers}"
    return result


def read(line: str) -> tuple[float, Array]:
    """Return the span and the values in a line of a record."""
    _, span, *values = line.split()
    return float(span), np.array(values, dtype=float)
