"""The activations φ of the neuron σ*(w, x) = φ(w·x)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from mfsgd.checks import Array

ROUNDING = 0.1
"""The width h over which the smoothed ramp rounds each corner of the paper's."""


@dataclass(frozen=True)
class Activation:
    """A function φ, its derivative, and the points where the derivative jumps."""

    name: str
    value: Callable[[Array], Array]
    slope: Callable[[Array], Array]
    kinks: tuple[float, ...] = ()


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


def _tanh(u: Array) -> Array:
    return np.tanh(u)


def _tanh_slope(u: Array) -> Array:
    return 1 - np.tanh(u) ** 2


def _sigmoid(u: Array) -> Array:
    return expit(u)


def _sigmoid_slope(u: Array) -> Array:
    return expit(u) * expit(-u)


def _relu(u: Array) -> Array:
    return np.maximum(u, 0)


def _relu_slope(u: Array) -> Array:
    return 1.0 * (u > 0)


ACTIVATIONS = {
    activation.name: activation
    for activation in [
        Activation("ramp", _ramp, _ramp_slope, kinks=(0.5, 1.5)),
        Activation("smooth_ramp", _smooth_ramp, _smooth_ramp_slope),
        Activation("tanh", _tanh, _tanh_slope),
        Activation("sigmoid", _sigmoid, _sigmoid_slope),
        Activation("relu", _relu, _relu_slope, kinks=(0.0,)),
    ]
}
