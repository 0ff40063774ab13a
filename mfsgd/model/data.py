"""The law π of the data."""

from dataclasses import dataclass

import numpy as np

from mfsgd import checks
from mfsgd.checks import Array


@dataclass(frozen=True)
class TwoGaussians:
    """The paper's task: y = ±1 with equal odds, and x ~ N(0, (1 + yΔ)² I_d).

    Args:
        d: The dimension of x, and of each neuron's weight.
        delta: Δ in [0, 1), which sets how far the two classes differ.
    """

    d: int = 40
    delta: float = 0.2

    def __post_init__(self) -> None:
        object.__setattr__(self, "d", checks.integer("d", self.d))
        object.__setattr__(self, "delta", checks.real("delta", self.delta))
        if self.delta >= 1:
            raise ValueError(f"delta must be below 1, not {self.delta}")

    def sample(self, rng: np.random.Generator, n: int) -> tuple[Array, Array]:
        """Draw x of shape (n, d) and y of shape (n,).

        Each point takes d + 1 normal draws, so the sequence of points does not depend on how
        it is cut into calls.
        """
        z = rng.standard_normal((n, self.d + 1))
        y = np.where(z[:, 0] > 0, 1.0, -1.0)
        return (1 + self.delta * y)[:, None] * z[:, 1:], y
