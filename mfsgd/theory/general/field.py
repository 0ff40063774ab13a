"""The right-hand sides of the flow and of the backward equation, as matrix products.

A neuron is σ*(w, x) = a φ(θ·x). For the full neuron w = (a, θ) and x gains a last coordinate 1;
for the inner one w = θ and a = 1. So ∇σ* = (φ, a φ′ x) is never formed: every sum over particles
or over rows is a product with the matrix φ, φ′ or φ″ of particles by rows.

The pull −∂ℓ(ḡ, y) is y − ḡ for the square loss, and λ is the weight decay.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from mfsgd.checks import Array
from mfsgd.model.problem import Problem
from mfsgd.theory.general.kinks import Rounded
from mfsgd.theory.general.nodes import Nodes

AT_ONCE = 256
"""Neurons or rows are taken this many at a time, which keeps their products in the cache."""


def uses_hessian(inputs: int, columns: int) -> bool:
    """Tell whether forming each particle's Hessian is cheaper than applying it column by column."""
    return inputs**2 < columns * (2 * inputs + 60)


class Field:
    """A problem on the rows of a quadrature rule, in single or in double precision."""

    def __init__(self, problem: Problem, nodes: Nodes, dtype: type[np.floating]) -> None:
        self.problem, self.loss, self.blur, self.dtype = problem, problem.ell, nodes.blur, dtype
        self.first = problem.sigma.outer  # where θ starts in w
        self.x = self.inputs(nodes.x)
        self.y, self.pi, self.omega = (v.astype(dtype) for v in (nodes.y, nodes.pi, nodes.omega))

    def inputs(self, x: Array) -> Array:
        return np.hstack([x, np.ones((len(x), self.first))]).astype(self.dtype)

    @cached_property
    def _squares(self) -> tuple[Array, NDArray[np.intp]]:
        """The distinct entries of x xᵀ at each row, and where each of all its entries is."""
        i, j = np.triu_indices(self.x.shape[1])
        place = np.zeros(2 * self.x.shape[1:], np.intp)
        place[i, j] = place[j, i] = np.arange(i.size)
        return self.x[:, i] * self.x[:, j], place

    def _neurons(self, W: Array, x: Array) -> tuple[Array, Rounded, Array, Array]:
        """Return the column a, and the activation, φ and φ′ with a row for each particle."""
        W = W.astype(self.dtype)
        phi = Rounded(self.problem.phi, self.blur, W[:, self.first :] @ x.T)
        return W[:, :1] if self.first else np.ones_like(W[:, :1]), phi, phi.value, phi.slope

    def _output(self, a: Array, value: Array) -> Array:
        return (self.omega * a[:, 0]) @ value

    def _descent(self, a: Array, value: Array, slope: Array, c: Array) -> Array:
        """Return Σᵢ cᵢ ∇σ*(w, xᵢ) at each particle."""
        inner = a * (slope @ (c[:, None] * self.x))
        return np.column_stack([value @ c, inner]) if self.first else inner

    def velocity(self, s: float, W: Array) -> Array:
        """v_s(w) = α_s (E_π[−∂ℓ(ḡ, y) ∇σ*(w, x)] − λw)."""
        return self.problem.rate(s) * (self.gradient(W) - self.problem.weight_decay * W)

    def gradient(self, W: Array) -> Array:
        """E_π[−∂ℓ(ḡ, y) ∇σ*(w, x)]."""
        a, _, value, slope = self._neurons(W, self.x)
        return self._descent(
            a, value, slope, self.pi * self.loss.pull(self._output(a, value), self.y)
        )

    def response(self, W: Array, p: Array) -> tuple[Array, Array]:
        """Return ḡ at each row, and A as (row, column)."""
        a, _, value, slope = self._neurons(W, self.x)
        return self._output(a, value), self._feedback(a, value, slope, p)

    def follow(self, s: float, W: Array, g: Array) -> tuple[Array, Array]:
        """Return σ* as (neuron, row), and the velocity, for neurons that do not change ḡ."""
        a, _, value, slope = self._neurons(W, self.x)
        descent = self._descent(a, value, slope, self.pi * self.loss.pull(g, self.y))
        return a * value, self.problem.rate(s) * (descent - self.problem.weight_decay * W)

    def on(self, W: Array, x: Array, y: Array, masses: Array) -> Iterator["Field"]:
        """Yield the same field on other rows, a few at a time."""
        for i in range(0, len(y), AT_ONCE):
            rows = slice(i, i + AT_ONCE)
            nodes = Nodes(W, self.omega, x[rows], y[rows], masses[rows], self.blur)
            yield Field(self.problem, nodes, self.dtype)

    def outputs(self, W: Array, x: Array) -> tuple[Array, Array]:
        """Return σ*(w, x) as (particle, point), and ∇σ* as (particle, coordinate, point)."""
        x = self.inputs(x)
        a, _, value, slope = self._neurons(W, x)
        inner = (a * slope)[:, None, :] * x.T
        return a * value, np.hstack([value[:, None, :], inner]) if self.first else inner

    def risk(self, W: Array) -> tuple[float, Array, Array]:
        """Return the risk, its derivative in the measure f = E_π[∂ℓ(ḡ, y) σ*(·, x)], and ∇f."""
        a, _, value, slope = self._neurons(W, self.x)
        g = self._output(a, value)
        c, risk = -self.pi * self.loss.pull(g, self.y), float(self.pi @ self.loss.value(g, self.y))
        return risk, a[:, 0] * (value @ c), self._descent(a, value, slope, c)

    def _feedback(self, a: Array, value: Array, slope: Array, p: Array) -> Array:
        """Return A(x) = ⟨p·∇σ*(·, x), μ̄⟩ as (row, column)."""
        weighted = (self.omega[:, None] * a) * p[:, self.first :].reshape(len(p), -1)
        sums = (slope.T @ weighted).reshape(*self.x.shape, -1)
        A = (self.x[:, None, :] @ sums)[:, 0]
        return A + value.T @ (self.omega[:, None] * p[:, 0]) if self.first else A

    def _stretch(self, a: Array, phi: Rounded, slope: Array, c: Array, p: Array) -> Array:
        """Return ∇v p = Σᵢ cᵢ ∇²σ*(w, xᵢ) p at each particle."""
        first, (particles, size, columns), inputs = self.first, p.shape, self.x.shape[1]
        bend, cx = phi.curvature(), c[:, None] * self.x
        mixed = slope @ cx if first else None
        if uses_hessian(inputs, columns):
            H = np.zeros((particles, size, size), self.dtype)
            squares, place = self._squares
            H[:, first:, first:] = (a * (bend @ (c[:, None] * squares)))[:, place]
            if mixed is not None:
                H[:, 0, 1:] = H[:, 1:, 0] = mixed
            return H @ p
        result = np.empty_like(p)
        for k in range(columns):
            along = np.ascontiguousarray(p[:, first:, k]) @ self.x.T
            result[:, first:, k] = a * ((bend * along) @ cx)
        if mixed is not None:
            result[:, :1] = mixed[:, None, :] @ p[:, 1:]
            result[:, 1:] += mixed[:, :, None] * p[:, :1]
        return result

    def adjoint(self, s: float, W: Array, state: Array, rates: Array) -> Array:
        """Put d/ds of `state` in `rates`, and return √π α (Q − E_π Q) as (row, column).

        The state is (particle, 1 + coordinate, column): ψ, then p = ∇ψ.
        """
        p, first, alpha = state[:, 1:], self.first, self.problem.rate(s)
        a, phi, value, slope = self._neurons(W, self.x)
        g, A = self._output(a, value), alpha * self._feedback(a, value, slope, p)
        residual, source = (
            self.loss.pull(g, self.y),
            (self.pi * self.loss.bend(g, self.y))[:, None] * A,
        )
        S = value @ source
        rates[:, 0] = a * S
        if first:
            rates[:, 1] = S
        pushes = (self.x[:, :, None] * source[:, None, :]).reshape(len(A), -1)
        np.matmul(a * slope, pushes, out=rates.reshape(len(p), -1)[:, -pushes.shape[1] :])
        rates[:, 1:] -= self._stretch(a, phi, slope, alpha * self.pi * residual, p)
        if self.problem.weight_decay:
            rates[:, 1:] += alpha * self.problem.weight_decay * p

        Q = residual[:, None] * A
        return np.sqrt(self.pi)[:, None] * (Q - self.pi @ Q)
