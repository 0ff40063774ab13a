"""How well a network does on data of your choice, such as a test set."""

from typing import Any

import numpy as np

from mfsgd import checks
from mfsgd.checks import Array
from mfsgd.model import arrays
from mfsgd.model.laws import Law
from mfsgd.model.losses import require_binary
from mfsgd.model.observables import Measure, Observable
from mfsgd.model.problem import Problem


class _Score(Observable):
    def __init__(self, data: Law, points: int | None = None) -> None:
        if not isinstance(data, Law):
            raise TypeError(f"data must be a Table or another law, not {data!r:.80}")
        count = None if points is None else checks.integer("points", points, high=10**7)
        checks.require_memory(32 * (count or 0) * data.d, f"points={points}")
        self.test, self.kind = data.test_points(count), self.name
        if data.own:  # by its code, as the points that it draws depend on the processor
            self.own, self.code = True, (getattr(data, "function", None), count)
        self._names = {key: getattr(data, key, None) for key in ("features", "labels")}

    def require_fit(self, problem: Problem) -> None:
        (x, y), who = self.test, f"observables: the data of {self.name}"
        if x.shape[1] != problem.d:
            raise ValueError(f"{who} must have {problem.d} features, not {x.shape[1]}")
        if problem.ell.binary:
            require_binary(f"observables: {self.name}", y)
        for key, here in self._names.items():
            there = getattr(problem.data, key, None)
            ours, theirs = ([name.casefold() for name in names or ()] for names in (here, there))
            swapped = here and there and here != there and sorted(here) == sorted(there)
            if here and there and (ours != theirs or swapped):
                what = f"their {key} in another order" if {*ours} == {*theirs} else f"other {key}"
                way = "Read or spell them as in training. Table(x, y) goes by position alone"
                raise ValueError(f"{who} have {what}: {here}, not {there}. {way}")

    def label(self, probe: Array) -> str:
        return f"{self.kind} {arrays.rounded_sha256(*self.test)[:12]}"

    def __repr__(self) -> str:
        return f"<{type(self).__name__} on {len(self.test[1]):,} points>"


class Risk(_Score):
    """The observable E ℓ(g(x), y) on `data`, for the problem's loss. It is named "risk".

    Args:
        data: A `Table`, or any other law.
        points: How many fixed points to average over: by default all the rows of a table, and
            8,192 draws from another law. Fewer are quicker. `simulate` and `predict` use the same.

    Example:
        >>> from mfsgd import Problem, Risk, Table, simulate
        >>> train, test = Table(range(8), [1, -1] * 4).split(test=0.25)
        >>> list(simulate(Problem(train), N=20, observables={"test risk": Risk(test)}))
        ['test risk']
    """

    name = "risk"

    def read(self, measure: Measure) -> Any:
        return measure.risk(self.test)


class Accuracy(_Score):
    """The share of `data` at which g(x) has the sign of the label y = ±1. It is named "accuracy".

    It takes the arguments of `Risk`. `predict` refuses it, since it has no derivative.
    """

    name = "accuracy"
    no_limit = (
        "Accuracy has no derivative, and on a finite set its fluctuation is not Gaussian. Predict "
        "Output(test.x), and count the right signs in limit + sample_paths(...)/√N"
    )

    def __init__(self, data: Law, points: int | None = None) -> None:
        super().__init__(data, points)
        require_binary("Accuracy", self.test[1])

    def read(self, measure: Measure) -> Any:
        x, y = self.test
        return np.mean(y * measure.outputs(x) > 0)
