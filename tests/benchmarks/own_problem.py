"""own_problem at its defaults: python tests/benchmarks/own_problem.py [tables] [sizes] [CHECKOUT]

`tables` needs scikit-learn and statsmodels. Its five tables were fixed before the chapter's rule
for the rate and the time was written. CHECKOUT is the folder of another version, to time beside
this one. Times are the processor's, with one worker.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
from scipy.special import expit

import mfsgd

ROOT = Path(__file__).parents[2]
FRESH, WATCHED = 2000, 200


def public_tables():
    """Yield each table's name, its rows and its target."""
    from sklearn.datasets import load_breast_cancer, load_diabetes
    from statsmodels.datasets import anes96, randhie

    yield "Diabetes", load_diabetes(as_frame=True, scaled=False).frame, "target"
    yield "Breast cancer", load_breast_cancer(as_frame=True).frame, "target"
    penguins = pd.read_csv(ROOT / "chapters/data/penguins.csv")
    yield "Penguins", penguins.drop(columns=["species", "island", "year"]).dropna(), "sex"
    yield "1996 election survey", anes96.load_pandas().data, "vote"
    yield "RAND health insurance", randhie.load_pandas().data, "mdvis"


def synthetic(rows, features):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((rows, features))
    y = np.sin(x[:, 0] + x[:, 1]) + (x[:, 2] * x[:, 3] + x[:, 4]) / 2
    return pd.DataFrame(x).add_prefix("x").assign(y=y + 0.3 * rng.standard_normal(rows))


def run(frame, target, *more, checkout=ROOT):
    """Return the seconds and megabytes of the command, its glued texts and its predictions."""
    with tempfile.TemporaryDirectory() as folder:
        frame.to_csv(Path(folder, "my.csv"), index=False)
        words = ["run", "own_problem", "-p", "data", "my.csv", "-p", "target", target, *more]
        child = subprocess.Popen(
            [sys.executable, "-m", "mfsgd", *words, "--out", "out"],
            cwd=folder,
            env=os.environ | {"PYTHONPATH": str(checkout), "MFSGD_WORKERS": "1"},
            stdout=subprocess.DEVNULL,
        )
        _, status, used = os.wait4(child.pid, 0)
        if status:
            sys.exit("own_problem failed")
        out = Path(folder, "out/own_problem")
        cells = nbformat.read(out / "own_problem.ipynb", 4).cells
        records = [
            o.get("metadata", {}).get("mfsgd", {}) for c in cells for o in c.get("outputs", [])
        ]
        glued = {r["name"]: r["results"][0]["text"] for r in records if r.get("kind") == "number"}
        answer = pd.read_csv(out / "predictions.csv") if checkout == ROOT else None
    megabytes = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    return used.ru_utime + used.ru_stime, megabytes, glued, answer


def judge(frame, target, glued, answer):
    """Return the losses of fresh networks and of scikit-learn's model, and each band's coverage."""
    from sklearn.linear_model import LinearRegression, LogisticRegression

    y, two = frame[target].to_numpy(), frame[target].nunique() == 2
    table = mfsgd.Table(frame.drop(columns=target), np.where(y == max(y), 1, -1) if two else y)
    held = np.isin(np.arange(len(y)) + 2, answer.line)
    units = mfsgd.Units(table.take(~held))
    fit, test = units.table(table.take(~held)), units.table(table.take(held))
    network = {"neuron": "full", "activation": "softplus", "init_scale": 1}
    loss = "logistic" if two else "square"
    problem = mfsgd.Problem(fit, **network, alpha=float(glued["rate"]), loss=loss)
    sgd = {"N": 100, "times": [float(glued["time"])], "batch_size": 8, "seed": 1, "progress": False}

    risk = mfsgd.simulate(problem, observables=mfsgd.Risk(test), replicas=100, **sgd)["risk"]
    model = (LogisticRegression(max_iter=1000) if two else LinearRegression()).fit(fit.x, fit.y)
    rival = problem.ell.value((model.decision_function if two else model.predict)(test.x), test.y)
    some = np.unique(np.linspace(0, len(test.y) - 1, WATCHED).astype(int))
    runs = mfsgd.simulate(problem, observables=mfsgd.Output(test.x[some]), replicas=FRESH, **sgd)
    g = runs["output"].values[:, 0]
    fresh = expit(g) if two else units.centre + units.scale * g
    inside = (answer.low.values[some] <= fresh) & (fresh <= answer.high.values[some])
    unit = 1 if two else 2 * units.scale**2
    return unit * risk.mean().item(), unit * rival.mean(), inside.mean(axis=0)


def tables():
    print("| Table | Rows × features | α, T | Network | Linear | Ratio | Held | Rows | Time |")
    for name, frame, target in public_tables():
        seconds, _, glued, answer = run(frame, target, "--no-page")
        network, linear, held = judge(frame, target, glued, answer)
        print(
            f"| {name} | {len(frame):,} × {frame.shape[1] - 1} | {glued['rate']}, {glued['time']} "
            f"| {network:.4g} | {linear:.4g} | {network / linear:.2f} "
            f"| {held.mean():.1%} ({held.min():.1%} to {held.max():.1%}) "
            f"| {np.sum(abs(held - 0.95) <= 0.02 + 1e-9)} of {len(held)} | {seconds:.0f} s |",
            flush=True,
        )


def sizes():
    for rows, features in [(500, 10), (50_000, 10), (500, 100)]:
        seconds, megabytes, glued, _ = run(synthetic(rows, features), "y")
        chosen = f"{glued['rate']}, {glued['time']}"
        print(
            f"| {rows:,} × {features} | {chosen} | {seconds:.0f} s | {megabytes:.0f} MB |",
            flush=True,
        )


def against(checkout):
    new, old = (run(synthetic(500, 10), "y", checkout=at)[0] for at in (ROOT, checkout))
    print(f"500 × 10: {new:.0f} s here, {old:.0f} s in {checkout.name}, a ratio of {new / old:.2f}")


if __name__ == "__main__":
    for word in sys.argv[1:] or ["tables", "sizes"]:
        if part := {"tables": tables, "sizes": sizes}.get(word):
            part()
        else:
            against(Path(word).absolute())
