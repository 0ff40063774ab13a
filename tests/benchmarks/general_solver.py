"""The general solver against an ensemble: python tests/benchmarks/general_solver.py

Both sides are timed by the processor's clock, summed over their threads.
"""

import resource
import sys
import time

import numpy as np
from scipy import stats
from threadpoolctl import threadpool_limits

import mfsgd

ROWS, FEATURES, POINTS, ALPHA, T = 500, 10, 50, 2.0, 4.0
SAMPLES = {25: 4000, 100: 4000, 400: 2000, 1600: 300}


def task():
    """Return a nonlinear regression with a standardised target, and new inputs to predict at."""
    rng = np.random.default_rng(0)
    x = rng.standard_normal((ROWS + POINTS, FEATURES))
    y = np.sin(x[:, 0] + x[:, 1]) + (x[:, 2] * x[:, 3] + x[:, 4]) / 2
    y = stats.zscore(y + 0.3 * rng.standard_normal(len(y)))
    table = mfsgd.Table(x[:ROWS], y[:ROWS])
    problem = mfsgd.Problem(table, activation="tanh", neuron="full", init_scale=1.0, alpha=ALPHA)
    return problem, {"times": T, "observables": mfsgd.Output(x[ROWS:])}


def timed(function, *arguments, **more):
    start = time.process_time()
    return function(*arguments, **more), time.process_time() - start


def main():
    problem, asked = task()
    theory, solving = timed(mfsgd.predict, problem, **asked)
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
    V = theory.variance()["output"].values[0]
    error = theory.error["output"].sel(quantity=["var_init", "var_sgd"]).sum("quantity").values[0]
    accuracy = np.median(error / V)
    # The variance of R Gaussian values has the relative standard error √(2/R).
    needed = round(2 * (stats.norm.ppf(0.995) / accuracy) ** 2)
    print(
        f"predict: {solving:.0f} s, {peak / 1e6:.0f} MB. Estimated error in the variance: "
        f"{accuracy:.1%} at the median point, {np.max(error / V):.1%} at the worst. "
        f"An ensemble needs {needed:,} networks for {accuracy:.1%} at 99% confidence.\n"
    )
    print("| N | Networks timed | Their variance over the predicted | Ensemble | Over `predict` |")
    print("|--:|--:|--:|--:|--:|")
    sgd = {"beta": np.inf, "workers": 1, "progress": False, **asked}
    mfsgd.simulate(problem, N=100, replicas=1, **sgd)  # compiles
    for N, replicas in SAMPLES.items():
        runs, seconds = timed(mfsgd.simulate, problem, N=N, replicas=replicas, **sgd)
        outputs = runs["output"].values[:, 0]
        ratios = (N * (outputs - outputs.mean(axis=0)) ** 2 / V).mean(axis=1)
        ratios *= replicas / (replicas - 1)
        training = seconds / replicas * needed
        print(
            f"| {N:,} | {replicas:,} | {ratios.mean():.2f} ± {stats.sem(ratios):.2f} "
            f"| {training:,.1f} s | {training / solving:.2g}× |"
        )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
