"""Refusing, before a chapter starts, an ensemble that is too large."""

import math
from typing import Any

from mfsgd import checks
from mfsgd.model import batches
from mfsgd.model.draws import checkpoints
from mfsgd.model.observables import Observables, resolve
from mfsgd.model.problem import Problem

BYTES = {"compiled": 32, "numpy": 48}
"""What an engine takes for each weight and each pre-activation, with its temporaries."""


def require_memory(
    problem: Problem,
    *,
    N: int,
    replicas: int = 1,
    times: Any = (0, 1.25),
    observables: Observables = "norm",
    batch_size: Any = 1,
    engine: str | None = None,
) -> None:
    """Refuse at once a call of `simulate` with these arguments, if it is too large or too long."""
    t, each = checks.time_grid(times), BYTES[checks.choice("engine", engine or "compiled", BYTES)]
    B = batches.resolve(batch_size).survey(min(checkpoints(N, t)[-1], 1))[1]
    kept = sum(math.prod(o.sizes(N, problem.p).values()) for o in resolve(observables, problem))
    size = each * N * (problem.p + B) + 32 * problem.d * B + 16.0 * replicas * (1 + t.size * kept)
    what = f"{replicas:,} replicas with N = {N:,}, d = {problem.d:,} and batch_size up to {B:,}"
    checks.require_memory(size, what)
