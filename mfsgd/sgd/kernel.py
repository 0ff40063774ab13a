"""The SGD step and its Gaussian noise, as loops that numba turns into vector instructions.

Every inner loop runs over neurons or generator lanes, with no branch and no library call. That is
why log, exp, sine and cosine are written out here as series, cut at single precision. All of it
stays in one file because numba's cache does not notice a change in a callee from another.
"""

import math

import numpy as np
from numba import njit
from numpy import float32 as f32
from numpy import int32 as i32
from numpy import uint32 as u32
from numpy.typing import NDArray

from mfsgd.checks import Array

ACTIVATIONS = ("ramp", "smooth_ramp", "tanh", "sigmoid", "relu")
RAMP, SMOOTH_RAMP, TANH, SIGMOID, RELU = range(5)

LANES = 256
ROUND = 2 * LANES
"""The noise generator runs LANES independent streams, and each gives two numbers a round."""

TILE = 2048
"""Sums over neurons are carried in double precision from one tile of this many to the next."""

# Sums may be reordered and fused, but NaN and infinity keep their meaning: divergence shows.
OPTIONS: dict = {"fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy", "nogil": True}
helper = njit(forceinline=True, **OPTIONS)
compiled = njit(cache=True, **OPTIONS)


# Elementary functions


@helper
def _minus_log(u: f32) -> f32:
    """−log u for 0 < u ≤ 1. With u = 2ᵉ m and m near 1, log m = 2 atanh((m − 1)/(m + 1))."""
    bits = f32(u).view(i32)
    e = i32(i32(bits - 0x3F3504F3) >> 23)  # the constant is √½, so that √½ ≤ m < √2
    m = i32(bits - (e << 23)).view(f32)
    s = (f32(1) - m) / (f32(1) + m)
    q = s * s
    return s * (f32(2) + q * (f32(2 / 3) + q * (f32(2 / 5) + q * f32(2 / 7)))) - f32(e) * f32(
        math.log(2)
    )


@helper
def _sin_cos(a: f32) -> tuple[f32, f32]:
    """Taylor's series, for |a| ≤ π/4."""
    q = a * a
    sin = f32(1) + q * (f32(-1 / 6) + q * (f32(1 / 120) + q * f32(-1 / 5040)))
    cos = f32(1) + q * (f32(-1 / 2) + q * (f32(1 / 24) + q * (f32(-1 / 720) + q * f32(1 / 40320))))
    return a * sin, cos


@helper
def _logistic(u: f32) -> f32:
    """1/(1 + e⁻ᵘ), where e⁻ᵘ = 2ⁿ eʳ with a whole n and |r| ≤ (log 2)/2."""
    z = min(max(f32(-u), f32(-40)), f32(40))
    n = i32(z * f32(1 / math.log(2)) + f32(64.5)) - 64
    r = z - f32(i32(n)) * f32(math.log(2))
    tail = f32(1 / 24) + r * (f32(1 / 120) + r * (f32(1 / 720) + r * f32(1 / 5040)))
    exp = f32(1) + r * (f32(1) + r * (f32(1 / 2) + r * (f32(1 / 6) + r * tail)))
    return f32(1) / (f32(1) + exp * i32((n + 127) << 23).view(f32))


# Gaussian noise


@helper
def _rotate(word: u32, by: int) -> u32:
    return u32(u32(word << by) | u32(word >> (32 - by)))


@helper
def xoshiro(a: u32, b: u32, c: u32, d: u32) -> tuple[u32, u32, u32, u32, u32]:
    """One step of Blackman and Vigna's generator xoshiro128++: its output, then its new state."""
    output = u32(_rotate(u32(a + d), 7) + a)
    ac, bd = u32(a ^ c), u32(b ^ d)
    return output, u32(a ^ bd), u32(b ^ ac), u32(ac ^ u32(b << 9)), _rotate(bd, 11)


@helper
def box_muller(first: u32, second: u32) -> tuple[f32, f32]:
    """Two independent N(0, 1) numbers from 64 random bits, by Box and Muller's transform.

    39 bits set the radius √(−2 log u), which reaches 7.4. Then 23 set the angle π/4 + a within
    a quadrant, and two choose the quadrant.
    """
    low = f32(i32((second >> 1) & 0xFF)) + f32(0.5)
    u = f32(i32(first >> 1)) * f32(2.0**-31) + low * f32(2.0**-39)
    radius = np.sqrt(abs(_minus_log(u)))  # short of a factor √2, which cos ± sin has over
    sin, cos = _sin_cos(f32(i32(second | 0x1FF) - i32(255)) * f32(math.pi / 4 * 2.0**-31))
    z0 = u32(f32(radius * (cos - sin)).view(u32) ^ u32(first << 31))
    z1 = u32(f32(radius * (cos + sin)).view(u32) ^ u32(second << 31))
    return u32(z0).view(f32), u32(z1).view(f32)


@compiled
def add_noise(flat: Array, scale: float, state: NDArray[np.uint32]) -> None:
    """Add independent N(0, scale²) noise to `flat`, whose length is a multiple of ROUND."""
    size = f32(scale)
    for start in range(0, len(flat), ROUND):
        out = flat[start : start + ROUND]
        for i in range(LANES):
            a, b, c, d = state[i], state[LANES + i], state[2 * LANES + i], state[3 * LANES + i]
            first, a, b, c, d = xoshiro(a, b, c, d)
            second, a, b, c, d = xoshiro(a, b, c, d)
            state[i], state[LANES + i], state[2 * LANES + i], state[3 * LANES + i] = a, b, c, d
            z0, z1 = box_muller(first, second)
            out[i] += size * z0
            out[LANES + i] += size * z1


# The step


@helper
def _phi(activation: int, u: f32) -> tuple[f32, f32]:
    """φ(u) and φ′(u)."""
    if activation == RAMP:
        inside = (u > f32(0.5)) & (u < f32(1.5))
        return min(max(f32(10) * u - f32(7.5), f32(-2.5)), f32(7.5)), f32(10) if inside else f32(0)
    if activation == SMOOTH_RAMP:
        left, right = u - f32(0.5), u - f32(1.5)
        a, b = np.sqrt(left * left + f32(0.01)), np.sqrt(right * right + f32(0.01))
        return f32(2.5) + f32(5) * (left + right) / (a + b), f32(5) * (left / a - right / b)
    if activation == TANH:
        p = _logistic(f32(2) * u)
        return f32(2) * p - f32(1), f32(4) * p * (f32(1) - p)
    if activation == SIGMOID:
        p = _logistic(u)
        return p, p * (f32(1) - p)
    return max(u, f32(0)), f32(1) if u > f32(0) else f32(0)


@helper
def _sweep(activation: int, u: Array) -> float:
    total = 0.0
    for start in range(0, len(u), TILE):
        tile = u[start : start + TILE]
        part = f32(0)
        for i in range(len(tile)):
            value, tile[i] = _phi(activation, tile[i])
            part += value
        total += part
    return total


@compiled
def activate(activation: int, u: Array) -> float:
    """Return Σ φ(uᵢ), and overwrite each uᵢ with φ′(uᵢ). Each call below is its own loop."""
    if activation == RAMP:
        return _sweep(RAMP, u)
    if activation == SMOOTH_RAMP:
        return _sweep(SMOOTH_RAMP, u)
    if activation == TANH:
        return _sweep(TANH, u)
    if activation == SIGMOID:
        return _sweep(SIGMOID, u)
    return _sweep(RELU, u)


@helper
def _add_multiple(target: Array, factor: f32, source: Array) -> None:
    for i in range(len(target)):
        target[i] += factor * source[i]


@compiled
def train(
    flat: Array,
    W: Array,
    x: Array,
    y: Array,
    sizes: NDArray[np.int64],
    activation: int,
    alpha: float,
    noise: float,
    state: NDArray[np.uint32],
) -> None:
    """Take a step for each of `sizes`. W is the start of `flat`, seen as (d, N); x is used up."""
    d, N = W.shape
    u = np.empty((sizes.max(), N), W.dtype)
    descent = np.empty(d * N if sizes.max() > 1 else 0, W.dtype)
    stop = 0
    for B in sizes:
        start, stop = stop, stop + B
        batch = x[start:stop]
        if B == 1:
            row = u[0]
            for i in range(N):
                row[i] = batch[0, 0] * W[0, i]
            for j in range(1, d):
                _add_multiple(row, batch[0, j], W[j])
        else:
            np.dot(batch, W, u[:B])

        for b in range(B):
            g = activate(activation, u[b]) / N
            factor = alpha / (N * B) * (y[start + b] - g)
            for j in range(d):
                batch[b, j] *= factor

        if B == 1:
            for j in range(d):
                _add_multiple(W[j], batch[0, j], u[0])
        else:
            np.dot(batch.T, u[:B], descent.reshape(d, N))
            _add_multiple(flat[: d * N], f32(1), descent)
        if noise > 0:
            add_noise(flat, noise, state)
