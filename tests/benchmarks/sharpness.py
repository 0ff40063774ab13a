"""The time to reach the paper's error bars: the control variate against plain Monte Carlo.

Networks a second, ours and the fastest peer's, come from the race in this same run. The numbers of
networks come from the scatter of the stored runs, so every total is extrapolated. Our side pays for
`predict` and `first_order` too, on one core.
"""

import time

import numpy as np
import regression

from mfsgd.book import estimates
from mfsgd.paper import fig1_regression, fig2
from mfsgd.paper.figure import published

FEWEST = 20
"""No ensemble is counted as smaller than this, or it could not estimate its own error."""
SAMPLE = 1000


def timed(work):
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def speeds(row):
    return np.array([row["ours"], max(row["peers"].values())])


def figure2(row):
    stored = fig2.Fluctuations.stored()
    _, solving = timed(lambda: (stored.theory.first_order(20_000), stored.theory.limit))
    _, controls = timed(lambda: stored.paths)
    betas = [beta for beta in stored.runs if beta >= 0.75]
    errors, bars = stored.table().set_index("beta"), published("figure2").set_index("beta")
    shares = [
        np.max(2 * errors["mean_error"][b].values / bars["halfwidth"][f"{b:g}"].values)
        for b in betas
    ]
    needed = np.maximum(np.ceil(stored.sweep.count * np.square(shares)), FEWEST)
    ours, peer = 160_000 / regression.WORKS[2].steps / speeds(row)
    seconds = solving + needed.max() * controls / stored.sweep.count + needed.sum() * ours
    plain = len(betas) * fig2.PUBLISHED_RUNS
    return needed.sum(), seconds, plain, plain * peer


def controlled(stored, B):
    """V from the first stored networks, with their first order as a control variate."""
    N, seed = stored.settings["N"], stored.settings["seed"] + B
    control = stored.theory.first_order(N, B, SAMPLE, seed, progress=False)["norm"].values[:, 0]
    known = stored.theory.variance(B)["norm"].item() / N
    return estimates.controlled_variance(stored.sweep.final(B).ravel()[:SAMPLE], control, known)


def figure1(smallest, largest):
    stored, total = fig1_regression.Regression.stored(), np.zeros(4)
    _, total[1] = timed(lambda: stored.theory.first_order())
    ends = 1 / np.array([speeds(smallest), speeds(largest)])
    for B in stored.runs:
        ours, peer = (np.interp(B, [1, 20], side) for side in ends.T)
        sharp, controls = timed(lambda B=B: controlled(stored, B))
        plain = stored.estimate(stored.sweep.final(B))
        wanted = stored.published_error() * plain.value
        few, many = (
            SAMPLE * (sharp.error / wanted) ** 2,
            stored.sweep.count * (plain.error / wanted) ** 2,
        )
        total += few, few * (ours + controls / SAMPLE), many, many * peer
    return total


def report(raced):
    print("\n| Figure | Our networks | Our time | Plain networks | The peer's time | Ratio |")
    print("|:--|--:|--:|--:|--:|--:|")
    found = {"2, β ≥ 3/4": figure2(raced[2]), "1, left": figure1(*raced[:2])}
    for name, (few, ours, many, peer) in found.items():
        cells = f"{few:,.0f} | {ours:,.0f} s | {many:,.0f} | {peer / 3600:,.1f} h"
        print(f"| {name} | {cells} | {peer / ours:,.0f}× |")


if __name__ == "__main__":
    report(regression.rows())
