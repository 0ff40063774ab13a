"""Results do not depend on who computes them, nor on what happens along the way."""

import os
import pickle
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress

import numpy as np
import psutil
import pytest
import xarray as xr
from scipy import stats
from threadpoolctl import threadpool_info

import mfsgd
from mfsgd.runs import ensemble
from mfsgd.runs import workers as pools
from mfsgd.runs.experiment import Experiment

pytestmark = pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")

# Starting a process is most of these tests' time, and the NumPy engine spares each one numba.
SETTINGS = {"N": 30, "times": 1, "batch_size": 3, "replicas": 60, "engine": "numpy"}

# No `__main__` guard. The pause makes the run last, and changes no value.
SCRIPT = f"""
import signal, sys, time
import mfsgd
from mfsgd.runs import ensemble

signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits SIG_IGN
ensemble.SAVE_SECONDS = float(sys.argv[2])

def first(W):
    time.sleep(0.3 * (len(W) == 30))
    return W[:, 0]

mfsgd.simulate(mfsgd.Problem(), observables=["norm", first], store=sys.argv[1], workers=2,
               **{SETTINGS})
"""


def simulate(first=lambda W: W[:, 0], **where):
    observables = {"norm": "norm", "first": first}
    return mfsgd.simulate(mfsgd.Problem(), observables=observables, **SETTINGS | where)


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@contextmanager
def running(*arguments, **options):
    """A Python process in a group of its own, of which nothing outlives the block."""
    process = subprocess.Popen([sys.executable, *arguments], start_new_session=True, **options)
    try:
        yield process
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def script(folder, save_seconds):
    (folder / "script.py").write_text(SCRIPT)
    return running(folder / "script.py", folder / "runs.nc", str(save_seconds))


def test_fresh_and_cached_machine_code_round_alike(tmp_path):
    code = """
import mfsgd, mfsgd.mnist
for batch_size in (1, 3):
    for activation in ("ramp", "smooth_ramp", "tanh"):
        runs = mfsgd.simulate(mfsgd.Problem(activation=activation), N=230, batch_size=batch_size)
        print(runs["norm"].values.tolist())
    print(mfsgd.mnist.simulate(N=230, steps=50, batch_size=batch_size, replicas=1).to_dict())
"""
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    fresh, cached = (subprocess.check_output([sys.executable, "-c", code], env=env) for _ in "ab")
    assert list(tmp_path.rglob("*.nbi"))
    assert fresh == cached


def test_workers_and_chunks_change_nothing():
    """In the second run each replica is a task, as none is known to be quick before it is done."""

    def run(workers, replicas):
        settings = {"observables": ["norm", "risk"], "batch_size": stats.geom(0.1), "times": 0.5}
        return mfsgd.simulate(
            mfsgd.Problem(), N=200, workers=workers, replicas=replicas, **settings
        )

    alone = run(1, 24)
    xr.testing.assert_identical(run(2, 24), alone)
    xr.testing.assert_identical(run(2, [5, 17, 23]), alone.sel(replica=[5, 17, 23]))


def test_a_large_table_is_not_sent_with_each_task(monkeypatch, tmp_path):
    table = mfsgd.Table(np.sin(np.arange(60_000)), np.cos(np.arange(60_000)))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with pools.local(2) as pool:
        job = pool.share(table)
        assert len(pickle.dumps(job)) < 1000 < table.x.nbytes
        assert pool.executor.submit(getattr, job, "sha256").result() == table.sha256
    here, there = (mfsgd.simulate(mfsgd.Problem(table), N=9, replicas=4, workers=n) for n in (1, 2))
    xr.testing.assert_identical(here, there)
    assert not list(tmp_path.glob("mfsgd-*"))


@pytest.mark.parametrize("workers", [1, 2])
def test_blas_has_one_thread_in_a_worker(workers):
    def measure(replica):
        return {"threads": max(pool["num_threads"] for pool in threadpool_info())}

    runs = ensemble.run(Experiment(measure, {"threads": {}}, {}, {}), replicas=4, workers=workers)
    assert np.all(runs["threads"] == 1)


def test_progress_shows_the_time_left(capsys):
    experiment = Experiment(lambda _: time.sleep(0.25) or {"x": 0}, {"x": {}}, {}, {})
    ensemble.run(experiment, replicas=5, workers=1)
    assert "<00:0" in capsys.readouterr().err


def test_a_run_survives_a_kill_a_rival_and_ctrl_c(tmp_path):
    path = tmp_path / "runs.nc"

    def held():
        return xr.load_dataset(path).sizes["replica"] if path.exists() else 0

    with script(tmp_path, 0.5) as process:
        until(lambda: held() > 1)  # the second save, which the clock alone brings about
        with pytest.raises(ValueError, match="being written by another run"):
            mfsgd.simulate(mfsgd.Problem(), store=path)
        workers = psutil.Process(process.pid).children()
        process.kill()
        process.wait()
        until(lambda: all(not w.is_running() or w.status() == "zombie" for w in workers))
    after_kill = held()
    (tmp_path / ".runs.nc.0123abcd.tmp").write_text("as if killed while saving")

    with script(tmp_path, 1e9) as process:  # which saves its first result, and on the way out
        until(lambda: held() > after_kill)
        saved = held()
        time.sleep(1.5)
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait(timeout=30) != 0
    assert saved < held() < 60
    assert not list(tmp_path.glob(".*.tmp"))

    expected, stored = simulate(workers=1), xr.load_dataset(path)
    xr.testing.assert_equal(stored, expected.sel(replica=stored["replica"]))
    xr.testing.assert_equal(simulate(workers=1, store=path), expected)


@contextmanager
def scheduler(workers):
    """A Dask scheduler in this process, a client, and workers that can be killed."""
    from distributed import Client, LocalCluster

    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    options = "--nthreads=1 --no-nanny --host 127.0.0.1 --no-dashboard --dashboard-address"
    with ExitStack() as stack:
        cluster = stack.enter_context(LocalCluster(n_workers=0, **local))
        command = "-m", "dask", "worker", cluster.scheduler_address, *options.split(), "127.0.0.1:0"
        started = [stack.enter_context(running(*command)) for _ in range(workers)]
        client = stack.enter_context(Client(cluster, set_as_default=False))
        until(lambda: len(client.nthreads()) == workers)
        yield client, started


def test_dask_with_a_worker_killed_midway_and_then_the_last(tmp_path):
    def first(W):
        time.sleep(0.05)
        return W[:, 0]

    path = tmp_path / "runs.nc"
    with scheduler(2) as (client, workers), ThreadPoolExecutor() as thread:
        run = thread.submit(simulate, first, store=path, scheduler=client.scheduler.address)
        until(lambda: run.done() or (path.exists() and all(client.processing().values())))
        workers[0].kill()
        assert xr.load_dataset(path).sizes["replica"] < 60
        xr.testing.assert_identical(run.result(120), simulate(workers=1))
        xr.testing.assert_equal(xr.load_dataset(path), run.result())

        through_client = simulate(scheduler=client, replicas=4)
        xr.testing.assert_identical(through_client, simulate(replicas=4, workers=1))
        assert client.status == "running"

        client.cluster.scheduler.allowed_failures = 0
        deadly = Experiment(lambda _: os._exit(1), {"x": {}}, {}, {})
        with pytest.raises(RuntimeError, match="brought down several"):
            ensemble.run(deadly, 1, scheduler=client)


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_run_that_is_stopped_as_its_workers_start_leaves_nothing_behind(stop, tmp_path):
    start = (
        "import signal, sys; signal.signal(2, signal.default_int_handler); from mfsgd import cli"
    )
    command = "-c", f"{start}; sys.exit(cli.main())", "reproduce", "fig2", "--workers", "2"
    with running(*command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        children = psutil.Process(process.pid).children
        until(lambda: sum("LokyProcess" in " ".join(c.cmdline()) for c in children()) == 2)
        workers = children()
        time.sleep(0.3)
        (os.killpg if stop == signal.SIGINT else os.kill)(process.pid, stop)
        process.wait(timeout=60)
        until(lambda: all(not w.is_running() or w.status() == "zombie" for w in workers))
        said = process.stderr.read()
    if stop == signal.SIGINT:
        assert process.returncode == 130 and "to resume" in said and "Traceback" not in said


def test_a_killed_worker_is_named(tmp_path):
    experiment = Experiment(lambda _: os.kill(os.getpid(), 9), {"x": {}}, {}, {})
    with pytest.raises(RuntimeError, match="a worker was killed(.|\n)*again to resume"):
        ensemble.run(experiment, 4, workers=2, store=tmp_path / "runs.nc")


def test_a_lost_scheduler_is_named(tmp_path):
    from distributed import Client

    contact = tmp_path / "scheduler.json"
    options = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
    command = "-m", "dask", "scheduler", "--port", "0", *options, "--scheduler-file", contact
    with ThreadPoolExecutor() as thread, running(*command) as process:
        with Client(scheduler_file=str(contact), timeout=120, set_as_default=False) as client:
            run = thread.submit(simulate, scheduler=client.scheduler.address)
            until(lambda: client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks)))
        process.kill()
        with pytest.raises(RuntimeError, match="scheduler was lost(.|\n)*would resume"):
            run.result(120)
