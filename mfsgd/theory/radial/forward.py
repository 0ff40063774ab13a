"""The limit μ̄_t, as particles that the flow carries.

    dr_j/ds = v_s(r_j),    d log J_j/ds = v_s′(r_j)

J is the factor by which the flow has stretched lengths, so the density is that of μ₀ over J.
"""

import numpy as np
from scipy.integrate import solve_ivp
from scipy.interpolate import CubicSpline

from mfsgd.checks import Array
from mfsgd.theory.meter import Meter
from mfsgd.theory.radial.laws import Particles
from mfsgd.theory.radial.neurons import Grid, Neurons


def evaluations() -> Meter:
    """Return the meter of one differential equation."""
    return Meter(100_000, "Lower alpha, init_scale or the last of the times")


class Flow:
    """The solution on [0, T], from the given particles."""

    def __init__(self, grid: Grid, particles: Particles, T: float, tolerance: float) -> None:
        self.grid, self.particles, self.T = grid, particles, T
        self.start, self.omega, self.spacing = particles.r, particles.omega, particles.spacing
        self.blur = np.minimum(1.5 * self.spacing, self.start / 8)
        n = self.start.size
        slack = tolerance * grid.problem.init_scale if grid.pointed else 1e-200
        self.meter = evaluations()
        solution = solve_ivp(
            self._rates,
            (0, T or 1e-12),
            np.concatenate([self.start, np.zeros(n)]),
            method="DOP853",
            dense_output=True,
            rtol=tolerance,
            atol=np.repeat([slack, 100 * tolerance], n),
        )
        radii = solution.y[:n]
        if not solution.success or not radii.max() < grid.ceiling:
            raise ValueError(
                f"the weights grow past |w| = {grid.ceiling:g}, which the solver does not follow: "
                "lower alpha or the last of the times"
            )
        self._state = solution.sol
        self.extent = max(float(radii.min()), 0.0), float(radii.max())
        scaled = np.log(np.maximum(radii, 0) + 0.05 * min(grid.problem.init_scale, 1.0))
        self._gaps = np.diff(scaled, axis=0).max(axis=1) * (self.omega[1:] > 1e-11)
        sunk = self.omega @ np.maximum(-radii, 0)
        if np.max(np.maximum.accumulate(sunk) - sunk) > 1e-6 * grid.problem.init_scale:
            raise ValueError(
                "with this activation, neurons collapse on the origin and later leave it, "
                "which the solver does not follow: ask for earlier times"
            )

    def _rates(self, s: float, state: Array) -> Array:
        self.meter.charge()
        neurons = Neurons(self.grid, state[: self.start.size], self.blur)
        return np.concatenate(neurons.velocity(neurons.output(self.omega), derivatives=1))

    def refined_particles(self) -> Particles:
        """Return about twice the particles, with more where the flow has torn them apart."""
        # With αt of about 2 or more, a ramp gathers neurons in clusters, with wide gaps between.
        extra = np.clip(self._gaps / self.grid.h - 2, 0, 20) * self.grid.curved
        base = 1.5 if extra.max() > 2 else 2.0
        return self.particles.refined(base + extra / max(1.0, extra.mean()))

    def at(self, s: float) -> tuple[Neurons, Array]:
        """Return the particles at the time s, and the distances between them."""
        r, log_J = self._state(s).reshape(2, -1)
        return Neurons(self.grid, r, self.blur), self.spacing * np.exp(np.clip(log_J, -200, 200))

    def collapsed(self, neurons: Neurons) -> float:
        """Return the mass that sits at the origin."""
        return float(self.omega @ (1 - neurons.positive_part[1]))

    def density(self, s: float, r: Array) -> Array:
        """Return the density of |w| under μ̄_s at the radii r, without any mass at the origin."""
        neurons, spacing = self.at(s)
        # Radius and log density are smooth in the particle's number, if not in each other.
        n = spacing.size
        curve = CubicSpline(np.arange(n), [neurons.r, np.log(self.omega / spacing)], axis=1)
        radii, log_density = curve(np.linspace(0, n - 1, 16 * n))
        radii = np.maximum.accumulate(radii)
        inside = (r >= radii[0]) & (r <= radii[-1])
        if self.grid.problem.d == 1:  # the density does not vanish at the origin
            inside |= (r < radii[0]) & (r >= radii[0] - 10 * spacing[0])
        return np.exp(np.interp(r, radii, log_density)) * inside
