"""What was asked of a solver, and where each time, observable and point lies among its columns."""

from typing import Any

import numpy as np
import xarray as xr

from mfsgd.checks import Array
from mfsgd.model.observables import Observable


class Columns:
    """A column for each time and, within it, for each observable and point."""

    def __init__(self, times: Array, observables: list[Observable]) -> None:
        self.times, self.observables = times, observables
        self.names = [observable.name for observable in observables]
        self._starts = np.cumsum([0, *(observable.points for observable in observables)]).tolist()
        self.each = self._starts[-1]

    def at(self, k: int) -> int | slice:
        """Return where the kth observable lies among the columns of one time."""
        start, stop = self._starts[k : k + 2]
        return start if self.observables[k].x is None else slice(start, stop)

    def dataset(self, columns: Array, **leading: Any) -> xr.Dataset:
        """Give each observable its columns, whose other axes have the coordinates `leading`."""
        values = columns.reshape(*columns.shape[:-1], self.times.size, -1)
        variables = {
            o.name: (
                (*leading, "t", *["point"] * (o.x is not None)),
                values[..., self.at(k)].copy(),
            )
            for k, o in enumerate(self.observables)
        }
        return xr.Dataset(variables, coords={**leading, "t": self.times})

    def worst(self, error: Array, allowed: Array) -> list[str]:
        """Name each observable whose error is more than is allowed, at its worst time and point."""
        excess, errors, missed = self.dataset(error / allowed), self.dataset(error), []
        for name in (name for name in self.names if excess[name].max() > 1):
            at = np.unravel_index(excess[name].values.argmax(), excess[name].shape)
            missed.append(
                f"{name} may be off by {errors[name].values[at]:.1e} at t = {self.times[at[0]]:g}"
                + "".join(f" and point {point}" for point in at[1:])
            )
        return missed

    def past(self, excess: Array) -> str:
        """Name the column at which `excess` is largest, if that is not within 1."""
        if np.all(excess <= 1):
            return ""
        time, place = divmod(int(np.argmax(excess)), self.each)
        k = int(np.searchsorted(self._starts, place, side="right")) - 1
        point = "" if self.observables[k].x is None else f" and point {place - self._starts[k]}"
        return f"{self.names[k]} at t = {self.times[time]:g}{point}"
