"""What `lln` and `clt` say of the limit and of ψ, checked by other routes than the chapters'."""

from pathlib import Path

import nbformat
import numpy as np
import pytest
from scipy import integrate, stats

import mfsgd

CLT = Path(__file__).parents[2] / "chapters" / "clt.ipynb"


def test_psi_is_what_a_little_more_mass_does_to_the_final_mean():
    names = {"np": np, "mfsgd": mfsgd}
    for cell in nbformat.read(CLT, as_version=4).cells:
        if cell.cell_type == "code" and ("def carry" in cell.source or "var_sgd +=" in cell.source):
            exec(cell.source, names)
    x, y, f, start, psi = (names[name] for name in ("x", "y", "f", "clouds", "psis"))
    start, psi = start[0], psi[0]

    def final_mean(mass):
        def velocity(_, flat):
            response = np.tanh(flat.reshape(-1, 2) @ x.T)
            return (4 * ((y - mass @ response) * (1 - response**2)) @ x / 8).ravel()

        end = integrate.solve_ivp(velocity, (0, 1), start.ravel(), rtol=1e-7, atol=1e-9).y[:, -1]
        return mass @ f(end.reshape(-1, 2))

    even, h = np.full(len(start), 1 / len(start)), 1e-3
    for j in (0, 700, 2000):
        nudge = h * ((np.arange(len(start)) == j) - even)
        effect = (final_mean(even + nudge) - final_mean(even - nudge)) / (2 * h)
        assert effect == pytest.approx(psi[j] - psi.mean(), abs=0.003)  # Euler's error


def test_the_lengths_of_trained_weights_have_the_limits_density():
    problem, N = mfsgd.Problem(mfsgd.TwoGaussians(d=5)), 2000
    asked = {"times": [0, 1.25], "observables": "weights", "batch_size": 4}
    run = mfsgd.simulate(problem, N=N, **asked, workers=1, progress=False)
    lengths = np.linalg.norm(run["weights"].values[0, 1], axis=1)
    density = mfsgd.predict(problem, times=[0, 1.25], rtol=0.01).density()
    before, after = (
        stats.kstest(lengths, lambda r, cdf=cdf: np.interp(r, density.r, cdf)).pvalue
        for cdf in integrate.cumulative_trapezoid(density, density.r, initial=0)
    )
    assert before < 1e-6 < 0.001 < after
