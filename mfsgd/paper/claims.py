"""The paper's figures as a list of claims, and the rule that judges each."""

from dataclasses import dataclass, replace
from math import sqrt
from typing import Any

import numpy as np

from mfsgd.paper import estimates
from mfsgd.paper.estimates import Estimate
from mfsgd.paper.protocols import Results


@dataclass(frozen=True)
class Claim:
    """A quantity read from a published figure. A `trend` claims only that it is above 1.

    Two values agree if they are within `threshold` standard errors of their difference.
    """

    text: str
    published: Estimate
    ours: Estimate
    predicted: float | None = None
    trend: bool = False
    threshold: float = 3.0

    def _agrees(self, other: Estimate) -> bool:
        return bool(abs(self.ours.distance(other)) <= self.threshold)

    @property
    def reproduced(self) -> bool:
        """Whether our runs bear out the published figure."""
        if self.trend:
            ratio, error = self.ours
            return bool(np.log(ratio) > self.threshold * error / ratio)
        return self._agrees(self.published)

    @property
    def as_predicted(self) -> bool | None:
        """Whether our runs agree with the theory, if there is one."""
        return None if self.predicted is None else self._agrees(Estimate(self.predicted))


def _of_variance(results: Results) -> list[Claim]:
    name, B = results.protocol.name, np.array(list(results.runs))
    theirs, ours = estimates.published_variance(results), estimates.variance(results)
    line = None if name == "fig1-mnist" else estimates.predicted_line(results)
    theory: list[Any] = [None if line is None else line[0] + line[1] / size for size in B]
    values = [
        Claim(f"$V({size})$", theirs.at(i), ours.at(i), theory[i]) for i, size in enumerate(B)
    ]
    if name == "fig1-balanced":
        return values
    trend = Claim(
        f"Trend, $V({B[0]})/V({B[-1]})$",
        theirs.at(0).over(theirs.at(-1)),
        ours.at(0).over(ours.at(-1)),
        None if line is None else theory[0] / theory[-1],
        trend=True,
    )
    return [trend, *values]


def _of_fluctuations(results: Results) -> list[Claim]:
    eta, N = estimates.Fluctuations(results), results.settings["N"]
    shifts = [
        Claim(
            rf"Shift at $\beta = {beta:g}$",
            estimates.published_shift(beta).at(-1),
            eta.shift(beta).at(-1),
            eta.predicted_shift(beta)[-1],
        )
        for beta in sorted(results.runs, reverse=True)[1:]
    ]
    curve, last = estimates.published_curve(1).at(-1), eta.paths[1][:, -1]
    runs = 20_000  # behind each published curve
    spread = curve.error * sqrt(runs)
    # The published level also holds the error of the one network that stands in for the limit.
    error = np.hypot(curve.error, spread * sqrt(N / estimates.REFERENCE_WIDTH))
    level = Claim(
        r"Mean at $\beta = 1$",
        Estimate(curve.value, error),
        estimates.mean(last),
        eta.predicted[1][-1],
    )
    scatter = Claim(
        r"Variance at $\beta = 1$",
        Estimate(spread**2, spread**2 * sqrt(2 / runs)),
        estimates.pooled_variance(last),
        eta.spread[-1] ** 2,
    )
    return [*shifts, level, scatter]


def claims(results: Results, threshold: float = 3.0) -> list[Claim]:
    """Return the claims that an experiment at its default settings tests."""
    found = (_of_fluctuations if results.protocol.name == "fig2" else _of_variance)(results)
    return [replace(claim, threshold=threshold) for claim in found]


def _tally(found: list[Claim]) -> str:
    values = [claim for claim in found if not claim.trend]
    words = f"{sum(claim.reproduced for claim in values)} of {len(values)} published values"
    judged = [claim.as_predicted for claim in values if claim.as_predicted is not None]
    return words + (f" and {sum(judged)} of {len(judged)} predicted ones" if judged else "")


def _verdict(found: list[Claim]) -> str:
    trends = [claim.reproduced for claim in found if claim.trend]
    if all(claim.reproduced for claim in found):
        return "reproduces"
    return "reproduces in trend only" if trends and all(trends) else "does not reproduce in full"


def summary(found: dict[str, list[Claim]]) -> dict[str, str]:
    """Return the verdict on each of the paper's figures, as words that follow its name."""
    left, right, balanced = (found[f"fig1-{name}"] for name in ("regression", "mnist", "balanced"))
    factor = left[1].ours.over(left[1].published).value
    matched = f"{sum(claim.reproduced for claim in balanced)} of the {len(balanced)}"
    return {
        "fig2": f"{_verdict(found['fig2'])}: our runs agree with {_tally(found['fig2'])}.",
        "fig1-regression": f"{_verdict(left)}: our runs agree with {_tally(left)}, and at batch "
        f"size 1 have {factor:.1f} times the published variance. A guess made afterwards, data "
        f"with exactly half of each class, matches the paper at {matched} batch sizes tried.",
        "fig1-mnist": f"{_verdict(right)}: our runs agree with {_tally(right)}. That says little, "
        "since the paper states no learning rate for it, and we had to choose one.",
    }
