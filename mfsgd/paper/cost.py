"""How long an experiment takes here, from the time of a few shortened networks."""

import time
from typing import Any

import numpy as np

from mfsgd.paper.protocols import Protocol

TEST_SET_RATIO = 10
"""The complete MNIST has this many times the test digits of the sample, on which it is timed."""


def _timed(protocol: Protocol, value: float, changes: dict[str, Any], **more: Any) -> float:
    """The shorter of two tries, so that compiling is not counted."""
    settings, seconds = {**protocol.defaults, **changes}, []
    for _ in range(2):
        start = time.perf_counter()
        protocol.train(settings, value, replicas=1, workers=1, progress=False, **more)
        seconds.append(time.perf_counter() - start)
    return min(seconds)


def _one_network(protocol: Protocol, value: float) -> float:
    if protocol.name == "fig2":
        return 10 * _timed(protocol, value, {"T": protocol.defaults["T"] / 10})
    if protocol.name != "fig1-mnist":
        return _timed(protocol, value, {})
    steps, sample = int(2400 // value), {"dataset": "sample"}
    start = _timed(protocol, value, sample | {"steps": 0}, accuracy=False)
    testing = _timed(protocol, value, sample | {"steps": 0}) - start
    training = _timed(protocol, value, sample | {"steps": steps}, accuracy=False) - start
    return start + TEST_SET_RATIO * max(testing, 0) + training * protocol.defaults["steps"] / steps


def core_seconds(protocol: Protocol) -> float:
    """Estimate the time on one core at the default settings. It is linear in the batch size."""
    values = protocol.defaults[protocol.sweep]
    ends = [values[0], values[-1]]
    each = np.interp(values, ends, [_one_network(protocol, value) for value in ends])
    return float(each.sum()) * protocol.count(protocol.defaults)
