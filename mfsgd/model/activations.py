"""The activations φ: five that are built in, and users' own."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from mfsgd.checks import Array
from mfsgd.model import arrays

ROUNDING = 0.1
"""The width h over which the smoothed ramp rounds each corner of the paper's."""

REACH = 20
"""An activation is checked, and searched for kinks, from −REACH to REACH."""

Function = Callable[[Array], Array]


@dataclass(frozen=True)
class Activation:
    """Your own activation φ, to give to `Problem` as `activation`.

    Each function acts on every entry of a NumPy array. The derivatives are compared with finite
    differences on [−20, 20], so that a slip in one is an error and not a wrong result. `simulate`
    runs your activation with the NumPy engine, and warns that it does.

    Args:
        name: What results and stores call it.
        value: φ, which must be continuous.
        slope: φ′.
        kinks: The points where φ′ jumps. Those in [−20, 20] are looked for, and added if you leave
            them out. The search can miss one that is within 0.04 of another, or very slight.
        curvature: φ″, which only `predict` uses. By default, a finite difference of φ′.

    Example:
        >>> import numpy as np
        >>> from mfsgd import Activation, Problem
        >>> problem = Problem(activation=Activation("sine", np.sin, np.cos))
        >>> Activation("absolute", np.abs, np.sign).kinks
        (0.0,)
    """

    name: str
    value: Function
    slope: Function
    kinks: tuple[float, ...] = ()
    curvature: Function | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.name, str):
            raise TypeError(f"activation: name must be a string, not {self.name!r}")
        # An odd offset keeps round numbers, where kinks tend to be, off the grid.
        u = np.linspace(-REACH, REACH, 1000).reshape(2, -1) + np.pi / 1000
        with np.errstate(all="ignore"):
            for role in ("value", "slope", "curvature")[: 2 if self.curvature is None else 3]:
                _require_elementwise(role, getattr(self, role), u)
            _require_derivative("slope", self.slope, "value", self.value, u)
            if self.curvature is not None:
                _require_derivative("curvature", self.curvature, "slope", self.slope, u)
            if steps := _jumps(self.value, u.ravel()):
                raise ValueError(f"activation: value must be continuous, but jumps at {steps[0]:g}")
            found = _jumps(self.slope, u.ravel())
        given = arrays.finite("activation: kinks", self.kinks).ravel().tolist()
        new = [kink for kink in found if all(abs(kink - other) > 1e-6 for other in given)]
        object.__setattr__(self, "kinks", tuple(sorted(given + new)))

    def second_derivative(self, u: Array) -> Array:
        """φ″(u), away from the kinks."""
        return _difference(self.slope, u, 1e-5) if self.curvature is None else self.curvature(u)


def _difference(f: Function, u: Array, h: float) -> Array:
    return np.subtract(f(u + h), f(u - h), dtype=float) / (2 * h)


def _require_elementwise(role: str, f: Function, u: Array) -> None:
    rule = f"activation: {role} must be a function that acts on each entry of an array"
    try:
        shape = np.shape(f(u.copy()))
    except (TypeError, ValueError) as error:
        raise TypeError(f"{rule}, as np.tanh does: {error}") from error
    if shape != u.shape:
        raise ValueError(f"{rule}, but for the shape {u.shape} it gave the shape {shape}")


def _require_derivative(role: str, given: Function, of: str, f: Function, u: Array) -> None:
    """Refuse `given` unless it is f′, to within what differences at two spacings can tell."""
    claimed, fine, coarse = given(u.copy()), _difference(f, u, 1e-4), _difference(f, u, 1e-3)
    rounding = 1e-9 * np.abs(f(u.copy())) + 1e-9
    wrong = np.abs(claimed - fine) > 1e-4 * np.abs(fine) + 2 * np.abs(fine - coarse) + rounding
    if wrong.any():
        i = np.where(wrong, np.abs(u), np.inf).argmin()
        raise ValueError(
            f"activation: {role} must be the derivative of {of}, but at {u.flat[i]:.4g} it is "
            f"{claimed.flat[i]:.6g} where a finite difference gives {fine.flat[i]:.6g}"
        )


def _jumps(f: Function, grid: Array) -> list[float]:
    """Where f jumps: halve each cell of the grid again and again, and see what change remains."""
    ends = np.array([grid[:-1], grid[1:]])
    values = np.asarray(f(ends.copy()), dtype=float)
    first, cells = np.abs(values[1] - values[0]), np.arange(ends.shape[1])
    for _ in range(32):
        middle = ends.mean(axis=0)
        value = f(middle.copy())
        dropped = (np.abs(value - values[0]) > np.abs(value - values[1])).astype(int)
        ends[dropped, cells], values[dropped, cells] = middle, value
    last = np.abs(values[1] - values[0])
    jumped = last > 1e-3 * first + 1e-6 * (1 + np.abs(values[0]))
    return (ends.mean(axis=0)[jumped].round(9) + 0.0).tolist()


def _ramp(u: Array) -> Array:
    return np.clip(10 * u - 7.5, -2.5, 7.5)


def _ramp_slope(u: Array) -> Array:
    return 10.0 * ((u > 0.5) & (u < 1.5))


def _rounded_abs(u: Array) -> Array:
    return np.sqrt(u * u + ROUNDING**2)


def _smooth_ramp(u: Array) -> Array:
    """The ramp, 2.5 + 5(|u − 1/2| − |u − 3/2|), with √(v² + h²) in place of |v|.

    The difference of the two roots is written as a quotient, which does not cancel.
    """
    return 2.5 + 10 * (u - 1) / (_rounded_abs(u - 0.5) + _rounded_abs(u - 1.5))


def _smooth_ramp_slope(u: Array) -> Array:
    return 5 * ((u - 0.5) / _rounded_abs(u - 0.5) - (u - 1.5) / _rounded_abs(u - 1.5))


def _smooth_ramp_curvature(u: Array) -> Array:
    return 5 * ROUNDING**2 * (_rounded_abs(u - 0.5) ** -3 - _rounded_abs(u - 1.5) ** -3)


def _tanh(u: Array) -> Array:
    return np.tanh(u)


def _tanh_slope(u: Array) -> Array:
    return 1 - np.tanh(u) ** 2


def _tanh_curvature(u: Array) -> Array:
    value = np.tanh(u)
    return 2 * value * (value * value - 1)


def _sigmoid(u: Array) -> Array:
    return expit(u)


def _sigmoid_slope(u: Array) -> Array:
    return expit(u) * expit(-u)


def _sigmoid_curvature(u: Array) -> Array:
    return _sigmoid_slope(u) * np.tanh(-u / 2)


def _relu(u: Array) -> Array:
    return np.maximum(u, 0)


def _relu_slope(u: Array) -> Array:
    return 1.0 * (u > 0)


ACTIVATIONS = {
    activation.name: activation
    for activation in [
        Activation("ramp", _ramp, _ramp_slope, kinks=(0.5, 1.5), curvature=np.zeros_like),
        Activation(
            "smooth_ramp", _smooth_ramp, _smooth_ramp_slope, curvature=_smooth_ramp_curvature
        ),
        Activation("tanh", _tanh, _tanh_slope, curvature=_tanh_curvature),
        Activation("sigmoid", _sigmoid, _sigmoid_slope, curvature=_sigmoid_curvature),
        Activation("relu", _relu, _relu_slope, kinks=(0.0,), curvature=np.zeros_like),
    ]
}
