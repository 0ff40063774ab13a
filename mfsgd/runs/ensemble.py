"""The runner: compute the missing replicas of an experiment, and keep them as they finish."""

import math
import os
import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import xarray as xr
from tqdm import tqdm

from mfsgd import checks, machine
from mfsgd.runs import recheck
from mfsgd.runs import store as stores
from mfsgd.runs import workers as pools
from mfsgd.runs.experiment import Experiment, Results

MAX_REPLICAS = 10_000_000
SAVE_SECONDS = 4.0
TASK_SECONDS = 0.25
TASK_BYTES = 20_000_000
Done = tuple[list[int], pools.Chunk]


def replica_numbers(replicas: int | Iterable[int]) -> Sequence[int]:
    """Read the `replicas` argument: a count, or the numbers of the replicas wanted."""
    if isinstance(replicas, str) or not isinstance(replicas, Iterable):
        return range(checks.integer("replicas", replicas, high=MAX_REPLICAS))
    if isinstance(replicas, range) and replicas and 0 <= replicas[0] <= replicas[-1] < MAX_REPLICAS:
        return replicas
    listed = checks.listed("replicas", replicas, MAX_REPLICAS)
    numbers = [checks.integer("replicas", number, 0, MAX_REPLICAS - 1) for number in listed]
    if not numbers or len(set(numbers)) < len(numbers):
        raise ValueError("replicas must list at least one replica, and none twice")
    return numbers


def memory_needed(experiment: Experiment, replicas: int) -> int:
    """The bytes for one worker, the table of results and the copy that is returned."""
    return experiment.working_bytes + (2 * replicas + 2) * experiment.replica_bytes


def admit(
    experiment: Experiment,
    count: int,
    workers: Any = None,
    store: Any = None,
    scheduler: Any = None,
) -> int:
    """Refuse what `run` would refuse at once, and return the number of local workers."""
    if workers is not None and scheduler is not None:
        raise ValueError("workers counts local processes: leave it out when you give a scheduler")
    if store is not None:
        stores.locate(store)
    # A cluster's workers have their own memory.
    working = experiment.working_bytes if scheduler is None else 0
    checks.require_memory(working, experiment.size)
    needed = memory_needed(experiment, count) - experiment.working_bytes + working
    checks.require_memory(needed, f"{count:,} replicas of this size")
    return _local_workers(experiment, workers, needed)


def run(
    experiment: Experiment,
    replicas: int | Iterable[int],
    workers: int | None = None,
    store: str | os.PathLike[str] | None = None,
    scheduler: Any = None,
    progress: bool = True,
) -> xr.Dataset:
    """Return the `replicas` of `experiment`, computing those that `store` does not hold."""
    numbers = replica_numbers(replicas)
    workers = admit(experiment, len(numbers), workers, store, scheduler)
    with ExitStack() as stack:
        path = None if store is None else stack.enter_context(stores.claim(store))
        results = _resume(experiment, numbers, path)
        missing = results.numbers[~results.done].tolist()
        doubted, in_full = recheck.doubted(results), recheck.in_full(results)
        if path and missing:
            stores.require_writable(path)
        if missing or doubted:
            stack.enter_context(_saying_how_to_resume(path))
            pool = stack.enter_context(
                pools.local(workers if len(missing) + in_full * len(doubted) > 1 else 1)
                if scheduler is None
                else pools.cluster(scheduler)
            )
            job = pool.share(experiment.measure)
            train = partial(_finished, job, experiment.replica_bytes, pool, disable=not progress)
            if in_full:
                again = train(doubted, total=len(doubted), desc="checking the store")
                recheck.compare(results, filter(None, again), path)
                if path and not stores.read_only(path):
                    stores.save(path, results.dataset(), experiment.code)
            elif doubted:
                chunk = pool.executor.submit(pools.compute, job, doubted).result()
                recheck.compare(results, [(doubted[: chunk.count], chunk)], path)
            held = len(numbers) - len(missing)
            _collect(train(missing, total=len(numbers), initial=held), results, path)
    return results.dataset(numbers)


@contextmanager
def _saying_how_to_resume(path: Path | None) -> Iterator[None]:
    try:
        yield
    except (KeyboardInterrupt, pools.WorkersLost) as stop:
        kept = f"Finished replicas are in {path}: run the same again to resume."
        stop.add_note(kept if path else "With store=, the same call would resume where it stopped.")
        raise


def _local_workers(experiment: Experiment, workers: int | None, needed: int) -> int:
    """The workers asked for, or as many as there are cores and memory for."""
    each = experiment.working_bytes + 2 * experiment.replica_bytes
    if workers is None:
        room = (0.8 * machine.memory() - needed) // each
        return int(min(machine.workers(), 1 + room))
    workers = checks.integer("workers", workers, high=max(64, 4 * machine.cores()))
    checks.require_memory(needed + (workers - 1) * each, f"{workers} workers")
    return workers


def _resume(experiment: Experiment, numbers: Sequence[int], path: Path | None) -> Results:
    """A table for `numbers` that also holds everything in the store."""
    stored, hints = stores.load(path, experiment) if path and path.exists() else (None, "")
    held = [] if stored is None else stored["replica"].values.tolist()
    results = Results(experiment, [*held, *numbers] if held else numbers)
    size = len(results.numbers) * experiment.replica_bytes
    if path and size > stores.MAX_BYTES:
        raise ValueError(
            f"store would hold {size / 1e6:,.0f} MB, past the limit of {stores.MAX_BYTES / 1e6:.0f}"
            " MB. Give ranges of replicas to several stores, or keep fewer weights"
        )
    if stored is not None:
        results.add(held, {name: stored[name].values for name in experiment.variables})
        results.code, results.hints = stored.attrs.get("code_sha256", ""), hints
        earlier = stored.attrs["versions"].split("; ")
        results.versions = "; ".join(dict.fromkeys([*earlier, results.versions]))
    return results


def _finished(
    job: Any, replica_bytes: int, pool: pools.Pool, missing: list[int], **shown: Any
) -> Iterator[Done | None]:
    """Yield chunks as they finish, and None for each second that passes without one."""
    queue = deque(missing)
    running: dict[Future, list[int]] = {}
    size = 1
    with tqdm(unit=" networks", delay=1, mininterval=0.5, smoothing=0.05, **shown) as bar:
        while queue or running:
            capacity = pool.capacity()
            while queue and len(running) < capacity:
                share = math.ceil(len(queue) / capacity)
                task = [queue.popleft() for _ in range(min(size, share))]
                running[pool.executor.submit(pools.compute, job, task)] = task
            done, _ = wait(running, timeout=1, return_when=FIRST_COMPLETED)
            if not done:
                yield None
            for future in done:
                task, chunk = running.pop(future), future.result()
                bar.update(chunk.count)
                yield task[: chunk.count], chunk
                if chunk.error:
                    raise chunk.error
                queue.extendleft(reversed(task[chunk.count :]))
                by_time = TASK_SECONDS * chunk.count / max(chunk.seconds, 1e-4)
                size = max(1, int(min(by_time, TASK_BYTES / replica_bytes)))


def _collect(finished: Iterator[Done | None], results: Results, path: Path | None) -> None:
    """Fill in `results`, and save them every few seconds and on the way out."""
    unsaved, saved_at = False, -math.inf
    try:
        for item in finished:
            # With no worker process, nothing can be saved until the next chunk is over.
            next_chance = time.monotonic()
            if item and item[0]:
                numbers, chunk = item
                results.add(numbers, chunk.stacked)
                unsaved, next_chance = True, next_chance + chunk.seconds
            if path and unsaved and next_chance - saved_at > SAVE_SECONDS:
                stores.save(path, results.dataset(), results.experiment.code)
                unsaved, saved_at = False, time.monotonic()
    finally:
        if path and unsaved:
            stores.save(path, results.dataset(), results.experiment.code)
