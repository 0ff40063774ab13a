"""The HTML of the figure that trains in the page: the settings on offer, and their theory.

static/live.js reads it. The page trains its own networks, and solves nothing.
"""

import json
import math
import shlex
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from mfsgd.book import sources
from mfsgd.book.origin import spelled
from mfsgd.checks import Array
from mfsgd.intervals import predict
from mfsgd.model.draws import steps_at
from mfsgd.model.laws import TwoGaussians
from mfsgd.model.problem import Problem
from mfsgd.theory.added_noise import MILD_FOR_VARIANCE
from mfsgd.theory.doubts import SolverWarning
from mfsgd.theory.prediction import Prediction

OFFERED: dict[str, list[Any]] = {
    "N": [10, 20, 50, 100, 200, 500, 1000, 2000],
    "d": [1, 3, 10, 40],
    "batch_size": [1, 2, 4, 8, 16, 32],
    "beta": [0.5, 0.55, 0.6, 0.65, 0.7, 0.75, 0.8, 0.9, 1, math.inf],
    "noise_std": [0, 0.05, 0.1, 0.15, 0.2],
}
"""The positions of the sliders. The chapter's own values are added to them."""

FIXED = ("delta", "activation", "init_scale", "alpha", "T")
"""The chapter's parameters that the page keeps as they are."""

NETWORKS = 40
RTOL = 0.01
"""The solver's tolerance: a band is then right to half a percent of its height."""


def _parts(theory: Prediction, widths: list[Any], noises: list[float]) -> dict[str, Any]:
    """Return the pieces from which the page puts `Prediction.interval` together."""
    quiet = [theory.interval(N, beta=math.inf) for N in widths]
    # At β = 1/2 the noise's variance κ is s², whatever the width.
    per_kappa = [
        (theory.mean(1, 0.5, s) - theory.limit) / s**2 if s**2 else theory.drift for s in noises
    ]
    curves = {name: getattr(theory, name) for name in ("limit", "var_init", "var_sgd", "var_noise")}
    curves["bias_sgd"] = 2 * (theory.bias(1) - theory.bias(2))

    def plain(found: Any) -> list[float]:
        return [float(f"{x:.7g}") for x in found["norm2"].values]

    return {name: plain(curve) for name, curve in curves.items()} | {
        "quiet": [plain((low + high) / 2) for low, high in quiet],
        "per_kappa": [plain(curve) for curve in per_kappa],
    }


def _solve(d: int, given: Mapping[str, Any], times: Array, offered: Mapping[str, Any]) -> Any:
    """Return the theory in one dimension with the solver's warnings, or else its refusal."""
    model = {name: given[name] for name in ("activation", "init_scale", "alpha")}
    problem = Problem(TwoGaussians(d, given["delta"]), **model)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", SolverWarning)
        try:
            theory = predict(problem, times=times, observables="norm2", rtol=RTOL)
            parts = _parts(theory, offered["N"], offered["noise_std"])
        except ValueError as error:
            return {"refused": str(error)}
    said = (str(each.message) for each in caught if issubclass(each.category, SolverWarning))
    return parts | {"warnings": list(dict.fromkeys(said))}


def fragment(given: Mapping[str, Any], times: Array) -> str:
    """Return what `Chapter.figure` takes as `movable`. It is hidden until the script draws it.

    `given` holds the parameters of the chapter `explore`, and the width `N` to start from.
    """
    offered = {name: sorted({*values, given[name]}) for name, values in OFFERED.items()}
    defaults, command = sources.defaults("explore"), ["mfsgd", "run", "explore"]
    for name in FIXED:
        command += ["-p", name, spelled(given[name])] * (given[name] != defaults[name])

    def word(value: float) -> str:
        return str(value).removesuffix(".0")  # the script reads decimals, and no fractions

    page = {name: given[name] for name in FIXED} | {
        "offered": {name: [word(value) for value in values] for name, values in offered.items()},
        "start": {name: word(given[name]) for name in [*OFFERED, "seed"]},
        "networks": NETWORKS,
        "command": shlex.join(command),
        "mild": MILD_FOR_VARIANCE,
        "times": np.asarray(times).tolist(),
        "steps": [[steps_at(N, t) for t in times] for N in offered["N"]],
        "theory": [_solve(d, given, times, offered) for d in offered["d"]],
    }
    text = json.dumps(page, separators=(",", ":"), allow_nan=False).replace("<", r"\u003c")
    return f'<div class="mfsgd-live" hidden><script type="application/json">{text}</script></div>'
