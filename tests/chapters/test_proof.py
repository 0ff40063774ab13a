"""The open cells of the chapter `proof`, run as they are shown, and with errors planted in them."""

from itertools import combinations_with_replacement, pairwise
from pathlib import Path
from unittest.mock import Mock

import nbformat
import numpy as np
import pandas as pd
import pytest
from scipy.integrate import cumulative_simpson, solve_ivp

import mfsgd
from mfsgd.book import estimates

NOTEBOOK = Path(__file__).parents[2] / "chapters" / "proof.ipynb"
CELLS = [
    cell.source
    for cell in nbformat.read(NOTEBOOK, as_version=4).cells
    if cell.cell_type == "code" and cell.metadata.get("tags", []) in ([], ["parameters"])
    if "book.subplots" not in cell.source
]
SMALL = {"widths": [16, 128], "replicas": 30, "alpha": 3.0, "T": 0.5, "betas": [0.6, 0.75, 1.0]}

# The text of an open cell, an error to put in its place, and the checks that must then fail.
PLANTED = [
    ("(np.cos(h) - 1) +", "(np.cos(h) - 1) / 2 +", ["The terms add up"]),
    ("len(batch) - drift", "len(batch)", ["The terms add up"]),
    ("V=-ongoing / 2", "V=ongoing / 2", ["The terms add up"]),
    ("(len(W) * len(y))", "((len(W) - 1) * len(y))", ["The terms add up"]),
    (
        "np.full_like(mean, mean[0])",
        "np.full_like(mean, f(W0).sum())",
        ["Size of start, over its prediction", "Slope of start"],
    ),
    (  # The identity cannot see this one: the drift and M are wrong by opposite amounts.
        "((Y - g) @ A) / 8",
        "((Y - g) @ A)",
        ["Size of M, over its prediction", "Slope of M", "Quadratic variation, batches of 1"],
    ),
    ("V=-ongoing / 2", "V=-drift / 2", ["Size of V, over its prediction", "Slope of V"]),
    (
        "(np.sin(h) - h)) / N",
        "np.sin(h)) / N",
        ["Size of R, over its prediction", "Slope of R", "Mean of √N R, β = 0.75"],
    ),
    (
        "cos @ (noise @ e) / N",
        "cos @ (noise @ e)",
        ["Size of noise, over its prediction", "Slope of noise"],
    ),
    (
        "rng.integers(8, size=B)",
        "np.full(B, rng.integers(8))",
        ["Quadratic variation, batches of 4"],
    ),
    (
        "- h)) / N",
        "- h))",
        [f"Slope of √N R, β = {beta:g}" for beta in SMALL["betas"]],
    ),
    ('["W0"].reshape(-1, 2), [T]', '["W0"].reshape(-1, 2), [0]', ["Size of Θ", "Slope of Υ"]),
    (
        "N * abs(fourier(W, 1 / N, m)",
        "abs(fourier(W, 1 / N, m)",
        ["Slope of the squared norm, J = 0"],
    ),
    ("fourier(W, 1 / N, m) - smooth", "fourier(W, 1 / N, m)", ["Slope of the squared norm, J = 2"]),
    ("A[batch]) / len(batch)", "A[batch]) * N**0.5 / len(batch)", ["Slope of the largest jump"]),
    (
        "rng.standard_t(1.5, len(y))",
        "rng.normal(size=len(y))",
        ["Slope of the largest jump, heavy tails"],
    ),
]


def open_cells(cells=CELLS, **settings):
    """Run the open cells one by one, and yield their names after each."""
    names = {"np": np, "pd": pd, "estimates": estimates, "chapter": Mock(["table"])}
    names |= {"solve_ivp": solve_ivp, "cumulative_simpson": cumulative_simpson}
    exec(cells[0], names)
    names |= settings
    for source in cells[1:]:
        exec(source, names)
        yield names


def defined(name, **settings):
    """Run the chapter until it has defined a name."""
    return next(names for names in open_cells(**settings) if name in names)


def problem_of(names):
    def square(rng, N):
        return rng.uniform(-1, 1, (N, 2))

    data = mfsgd.Table(names["X"], names["Y"])
    return mfsgd.Problem(data, activation="tanh", alpha=names["alpha"], init=square)


def test_every_check_passes_as_shown_and_has_an_error_planted_for_it():
    *_, names = open_cells(**SMALL)
    assert [claim for claim, (*_, passed) in names["checks"].items() if not passed] == []
    assert set(names["checks"]) == {claim for *_, claims in PLANTED for claim in claims}


@pytest.mark.parametrize(("right", "wrong", "claims"), PLANTED, ids=[row[1] for row in PLANTED])
def test_a_planted_error_fails_its_checks(right, wrong, claims):
    assert "".join(CELLS).count(right) == 1
    cells = open_cells([source.replace(right, wrong) for source in CELLS], **SMALL)
    checks = next(n["checks"] for n in cells if set(claims) <= set(n.get("checks", ())))
    assert [claim for claim in claims if checks[claim][-1]] == []


@pytest.mark.parametrize("batch_size", [1, 3])
def test_each_step_of_simulate_is_the_chapters_step_on_some_batch(batch_size):
    names, N = defined("step"), 20
    X, Y, step = names["X"], names["Y"], names["step"]
    sgd = {"batch_size": batch_size, "beta": np.inf, "engine": "numpy", "workers": 1}
    times = np.arange(N + 1) / N
    runs = mfsgd.simulate(problem_of(names), N=N, times=times, observables="weights", **sgd)
    batches = [list(rows) for rows in combinations_with_replacement(range(8), batch_size)]
    for W, moved in pairwise(runs["weights"].values[0]):
        misses = [abs(step(W, X[rows], Y[rows], 0) - moved).max() for rows in batches]
        assert min(misses) < 1e-13 and abs(moved - W).max() > 1e-6


def test_the_noise_spreads_the_weights_as_that_of_simulate():
    """With next to no learning, a weight's whole move is the noise."""
    names, N = defined("train", alpha=1e-9, noise_std=0.7, T=0.1), 500
    ours = names["train"](N, 0, beta=0.6)
    sgd = {"beta": 0.6, "noise_std": 0.7, "engine": "numpy", "workers": 1}
    runs = mfsgd.simulate(problem_of(names), N=N, times=[0, 0.1], observables="weights", **sgd)
    moves = ours["W"] - ours["W0"], np.diff(runs["weights"].values[0], axis=0)
    first, second = (estimates.mean(move.ravel() ** 2) for move in moves)
    assert abs(first.value - second.value) < 4 * np.hypot(first.error, second.error)


def test_the_limit_and_equation_15_against_an_independent_solver():
    names = defined("total", widths=[24, 48])
    assert names["mass"] @ names["f"](names["flow"][-1]) == pytest.approx(0.515821, abs=2e-6)
    assert names["total"].variance == pytest.approx(0.35375, abs=1e-5)
    assert names["limit"].risk.values[[0, -1]] == pytest.approx([0.1819, 0.01394], rel=1e-3)
