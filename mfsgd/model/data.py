"""The law π of the data."""

from collections.abc import Callable, Iterable
from dataclasses import KW_ONLY, dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from mfsgd import checks
from mfsgd.checks import Array
from mfsgd.model import arrays

SAMPLER_BLOCK = 1024
"""In training, a sampler is always asked for this many points."""


@dataclass(frozen=True)
class TwoGaussians:
    """The paper's task: y = ±1 with equal odds, and x ~ N(0, (1 + yΔ)² I_d).

    Args:
        d: The dimension of x.
        delta: Δ in [0, 1), which sets how far the two classes differ.

    Example:
        >>> import numpy as np
        >>> from mfsgd import TwoGaussians
        >>> x, y = TwoGaussians(d=3).sample(np.random.default_rng(0), 5)
        >>> x.shape, y.shape
        ((5, 3), (5,))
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


class Table:
    """Your own data: π is uniform on the rows (x, y), which are drawn with replacement.

    The numbers are taken as given. Nothing is centred or scaled, though training works best if
    each feature, and y, is of order 1.

    Args:
        x: The inputs, of shape (rows, d). A flat list is a single feature.
        y: The target, a number for each row.
        features: The names of the columns of x, if they have any.
        target: The name of y.

    Attributes:
        x, y: Read-only copies, as float64.
        sha256: A hash of x and y, by which a store knows the table.

    Example:
        >>> from mfsgd import Problem, Table
        >>> table = Table([[0, 1], [1, 0], [1, 1]], [1, 1, 0])
        >>> table
        <Table of 3 rows and 2 features>
        >>> problem = Problem(table, neuron="full", activation="tanh")
    """

    def __init__(
        self,
        x: ArrayLike,
        y: ArrayLike,
        *,
        features: Iterable[str] | None = None,
        target: str | None = None,
    ) -> None:
        self._x, self._y = arrays.pairs(x, y)
        self._x.flags.writeable = self._y.flags.writeable = False
        if isinstance(features, str):
            features = [features]
        self.features = None if features is None else tuple(map(str, features))
        if self.features is not None and len(self.features) != self.d:
            raise ValueError(f"features must name the {self.d} columns of x, not {self.features}")
        self.target = target
        self.sha256 = arrays.sha256(self._x, self._y)

    @property
    def x(self) -> Array:
        return self._x

    @property
    def y(self) -> Array:
        return self._y

    @property
    def d(self) -> int:
        """The number of features."""
        return self._x.shape[1]

    def sample(self, rng: np.random.Generator, n: int) -> tuple[Array, Array]:
        """Draw n rows. Their sequence does not depend on how it is cut into calls."""
        rows = rng.integers(len(self._y), size=n)
        return self._x[rows], self._y[rows]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Table) and self.sha256 == other.sha256

    def __hash__(self) -> int:
        return hash(self.sha256)

    def __repr__(self) -> str:
        rows, d = self._x.shape
        return f"<Table of {rows:,} row{'s' * (rows > 1)} and {d:,} feature{'s' * (d > 1)}>"


@dataclass(frozen=True)
class Sampler:
    """Your own law π, as a function that draws from it.

    The observable "risk" is then a mean over 8,192 points that are drawn once, with a fixed seed.
    Every replica and time shares them, and so shares most of their sampling error.

    Args:
        function: `function(rng, n)` returns n independent points: x of shape (n, d), and y of
            shape (n,). It must take all its randomness from `rng`, a NumPy generator.
        d: The number of features.

    Example:
        >>> import numpy as np
        >>> from mfsgd import Problem, Sampler
        >>> def noisy_sine(rng, n):
        ...     x = rng.uniform(-3, 3, n)
        ...     return x, np.sin(x) + rng.normal(0, 0.1, n)
        >>> problem = Problem(Sampler(noisy_sine, d=1), neuron="full", activation="tanh")
    """

    function: Callable[[np.random.Generator, int], tuple[ArrayLike, ArrayLike]]
    _: KW_ONLY
    d: int

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise TypeError(f"function must be a function of (rng, n), not {self.function!r}")
        object.__setattr__(self, "d", checks.integer("d", self.d))
        first, again = (self.sample(np.random.default_rng(0), SAMPLER_BLOCK) for _ in range(2))
        if not all(map(np.array_equal, first, again)):
            raise ValueError(
                "the sampler's function gave different points for the same seed: "
                "it must take all its randomness from its argument rng"
            )

    def sample(self, rng: np.random.Generator, n: int) -> tuple[Array, Array]:
        """Call the function, and check what it returns."""
        drawn = self.function(rng, n)
        if not isinstance(drawn, tuple | list) or len(drawn) != 2:
            raise TypeError("the sampler's function must return a pair (x, y)")
        x, y = arrays.pairs(drawn[0], drawn[1], "the sampler's ")
        if x.shape != (n, self.d):
            raise ValueError(
                f"the sampler's x must have the shape (n, d) = {n, self.d}, not {x.shape}"
            )
        return x, y


Data = TwoGaussians | Table | Sampler


class _Buffer:
    """Hands out a sampler's points as they are needed, having drawn them in equal blocks."""

    def __init__(self, sampler: Sampler, rng: np.random.Generator) -> None:
        self.sampler, self.rng = sampler, rng
        self.left: tuple[Array, ...] = np.empty((0, sampler.d)), np.empty(0)

    def __call__(self, n: int) -> tuple[Array, Array]:
        x, y = self.left
        if n > len(y):
            blocks = [
                self.sampler.sample(self.rng, SAMPLER_BLOCK)
                for _ in range(len(y), n, SAMPLER_BLOCK)
            ]
            x, y = map(np.concatenate, zip(self.left, *blocks, strict=True))
        self.left = x[n:], y[n:]
        return x[:n], y[:n]


def stream(data: Data, rng: np.random.Generator) -> Callable[[int], tuple[Array, Array]]:
    """A function that gives the next n points of one sequence, however it is cut into calls."""
    return _Buffer(data, rng) if isinstance(data, Sampler) else partial(data.sample, rng)
