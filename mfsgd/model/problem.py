"""What is trained: the data, the neuron, the initial law μ₀ and the learning rate."""

from dataclasses import KW_ONLY, dataclass, field

import numpy as np

from mfsgd import checks
from mfsgd.checks import Array
from mfsgd.model.activations import ACTIVATIONS, Activation
from mfsgd.model.data import TwoGaussians

INITS = ("gaussian", "ball")


@dataclass(frozen=True)
class Problem:
    """The network g(x) = (1/N) Σᵢ φ(Wⁱ·x), fitted to `data` under the square loss.

    The defaults are the paper's.

    Args:
        data: The law π of (x, y).
        activation: φ, one of "ramp", "smooth_ramp", "tanh", "sigmoid" and "relu".
        init: The law μ₀ of each initial weight. "gaussian" is N(0, init_scale²/d I). "ball" is
            uniform on a ball about the origin, so it has the compact support that A6 asks for.
        init_scale: The root mean square of |w| under μ₀, for either law.
        alpha: The learning rate α.
    """

    data: TwoGaussians = field(default_factory=TwoGaussians)
    _: KW_ONLY
    activation: str | Activation = "ramp"
    init: str = "gaussian"
    init_scale: float = 0.8
    alpha: float = 0.1

    def __post_init__(self) -> None:
        if not isinstance(self.data, TwoGaussians):
            raise TypeError(f"data must be a law such as TwoGaussians(d=40), not {self.data!r}")
        if not isinstance(self.activation, Activation):
            checks.choice("activation", self.activation, ACTIVATIONS)
        checks.choice("init", self.init, INITS)
        for name in ("init_scale", "alpha"):
            object.__setattr__(self, name, checks.real(name, getattr(self, name), strict=True))

    @property
    def d(self) -> int:
        """The dimension of each neuron's weight."""
        return self.data.d

    @property
    def phi(self) -> Activation:
        """The activation: `phi.value(u)` is φ(u) and `phi.slope(u)` is φ′(u)."""
        if isinstance(self.activation, Activation):
            return self.activation
        return ACTIVATIONS[self.activation]

    def initial_weights(self, rng: np.random.Generator, N: int) -> Array:
        """Draw N independent weights from μ₀, as the rows of an (N, d) array."""
        d = self.d
        if self.init == "gaussian":
            return self.init_scale / np.sqrt(d) * rng.standard_normal((N, d))
        # The first d coordinates of a uniform point on the sphere of R^(d+2) fill the ball evenly.
        z = rng.standard_normal((N, d + 2))
        radius = self.init_scale * np.sqrt((d + 2) / d)
        return radius * z[:, :d] / np.linalg.norm(z, axis=1, keepdims=True)
