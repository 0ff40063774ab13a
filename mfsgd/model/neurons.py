"""The two kinds of neuron σ*(w, x), with their derivatives in w.

Throughout, W holds n weights as rows, x holds m inputs as rows, and c has a number for each input.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from mfsgd.checks import Array
from mfsgd.model.activations import Activation

BLOCK = 128, 1024
"""`output` takes this many neurons and inputs at a time."""


@dataclass(frozen=True)
class Neuron(ABC):
    """σ*(w, x), for the activation φ and inputs of d features."""

    phi: Activation
    d: int

    @property
    @abstractmethod
    def shares(self) -> Array:
        """The variance of each coordinate of w under μ₀, in units of init_scale²/d."""

    @abstractmethod
    def value(self, W: Array, x: Array) -> Array:
        """σ*(Wⁱ, x_b), of shape (n, m)."""

    @abstractmethod
    def gradient(self, W: Array, x: Array) -> Array:
        """∇σ*(Wⁱ, x_b), of shape (n, m, p)."""

    @abstractmethod
    def descent(self, W: Array, x: Array, c: Array) -> Array:
        """Σ_b c_b ∇σ*(Wⁱ, x_b), of shape (n, p)."""

    @abstractmethod
    def hessian(self, W: Array, x: Array, c: Array) -> Array:
        """Σ_b c_b ∇²σ*(Wⁱ, x_b), of shape (n, p, p)."""

    def output(self, W: Array, x: Array) -> Array:
        """The network's output g(x_b) = (1/n) Σᵢ σ*(Wⁱ, x_b), of shape (m,)."""
        g, (neurons, inputs) = np.zeros(len(x)), BLOCK
        for b in range(0, len(x), inputs):
            for i in range(0, len(W), neurons):
                g[b : b + inputs] += self.value(W[i : i + neurons], x[b : b + inputs]).sum(axis=0)
        return g / len(W)


def _weighted_squares(weights: Array, x: Array) -> Array:
    """Σ_b weights[i, b] x_b x_bᵀ, for each i."""
    m, d = x.shape
    return (weights @ (x[:, :, None] * x[:, None, :]).reshape(m, d * d)).reshape(-1, d, d)


class Inner(Neuron):
    """σ*(w, x) = φ(w·x): the paper's neuron."""

    @property
    def shares(self) -> Array:
        return np.ones(self.d)

    def value(self, W: Array, x: Array) -> Array:
        return self.phi.value(W @ x.T)

    def gradient(self, W: Array, x: Array) -> Array:
        return self.phi.slope(W @ x.T)[:, :, None] * x

    def descent(self, W: Array, x: Array, c: Array) -> Array:
        return self.phi.slope(W @ x.T) @ (c[:, None] * x)

    def hessian(self, W: Array, x: Array, c: Array) -> Array:
        return _weighted_squares(c * self.phi.second_derivative(W @ x.T), x)


def _with_ones(x: Array) -> Array:
    return np.column_stack([x, np.ones(len(x))])


class Full(Neuron):
    """σ*((a, v, b), x) = a φ(v·x + b). With z = (x, 1), that is a φ(u) for u = (v, b)·z."""

    @property
    def shares(self) -> Array:
        return np.array([self.d, *[1.0] * self.d, self.d])

    def value(self, W: Array, x: Array) -> Array:
        return W[:, :1] * self.phi.value(W[:, 1:] @ _with_ones(x).T)

    def gradient(self, W: Array, x: Array) -> Array:
        a, z = W[:, :1], _with_ones(x)
        u = W[:, 1:] @ z.T
        return np.dstack([self.phi.value(u), (a * self.phi.slope(u))[:, :, None] * z])

    def descent(self, W: Array, x: Array, c: Array) -> Array:
        a, z = W[:, :1], _with_ones(x)
        u = W[:, 1:] @ z.T
        return np.column_stack([self.phi.value(u) @ c, a * (self.phi.slope(u) @ (c[:, None] * z))])

    def hessian(self, W: Array, x: Array, c: Array) -> Array:
        a, z = W[:, :1], _with_ones(x)
        u = W[:, 1:] @ z.T
        H = np.zeros((len(W), self.d + 2, self.d + 2))
        H[:, 0, 1:] = H[:, 1:, 0] = self.phi.slope(u) @ (c[:, None] * z)
        H[:, 1:, 1:] = a[:, :, None] * _weighted_squares(c * self.phi.second_derivative(u), z)
        return H


NEURONS: dict[str, type[Inner | Full]] = {"inner": Inner, "full": Full}
