"""Workers and stores follow a user's functions as they are now."""

import importlib
import os
import sys

import numpy as np
import pytest
import xarray as xr

import mfsgd
from mfsgd.runs import store as stores

MODULE = """
import functools, threading
import numpy as np

C, LOCK = {}, threading.Lock()

def plain(W):
    return C * W[:, 0]

def locked(W):
    with LOCK:
        return C * W[:, 0]

@functools.cache
def named(scale):
    return C * scale

def cached(W):
    return named(1) * W[:, 0]

def data(rng, n):
    return C * rng.normal(size=(n, 2)), np.ones(n)
"""


def simulate(problem=None, **settings):
    settings = {"N": 50, "times": 1.25, "replicas": 4, "workers": 1, "progress": False} | settings
    return mfsgd.simulate(problem or mfsgd.Problem(), **settings)


def test_workers_run_a_module_as_this_process_has_it(tmp_path, monkeypatch):
    def check(name):
        problem = mfsgd.Problem(mfsgd.Sampler(mine.data, d=2))
        here, there = (
            simulate(problem, observables=getattr(mine, name), workers=n, engine="numpy")
            for n in (1, 2)
        )
        xr.testing.assert_identical(here, there)
        return here[name].values

    path = tmp_path / "my_functions.py"
    path.write_text(MODULE.format(1))
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setitem(sys.modules, path.stem, mine := importlib.import_module(path.stem))
    first = check("locked")
    path.write_text(MODULE.format(1.5))
    os.utime(path, (0, 0))
    importlib.reload(mine)
    assert not np.allclose(check("locked"), first)
    mine.C = 0.5  # no file shows this
    check("plain")
    with pytest.raises(ValueError, match="other values in a worker"):
        check("cached")


def above(c):
    return {"observables": {"f": lambda W: 1.0 * (np.linalg.norm(W, axis=1) > c)}}


def clipped(top):
    phi = mfsgd.Activation(
        "clipped", lambda u: np.clip(u, 0, top), lambda u: 1.0 * (u > 0) * (u < top)
    )
    problem = mfsgd.Problem(mfsgd.TwoGaussians(2), activation=phi, init_scale=3)
    return {"problem": problem, "engine": "numpy"}


@pytest.mark.parametrize(("made", "old", "new"), [(above, 1.01, 1.15), (clipped, 6, 20)])
def test_an_edit_that_the_attributes_miss_is_caught(made, old, new, tmp_path):
    path = tmp_path / "runs.nc"
    first = simulate(store=path, **made(old))
    assert simulate(**made(new)).attrs == first.attrs
    xr.testing.assert_equal(simulate(store=path, **made(old)), first)
    before = path.read_bytes()
    with pytest.raises(ValueError, match="One of your functions has changed"):
        simulate(store=path, **made(new))
    assert path.read_bytes() == before


def test_an_edit_that_few_replicas_show_is_caught(tmp_path):
    asked = {"problem": mfsgd.Problem(mfsgd.TwoGaussians(2)), "N": 30, "times": 1, "replicas": 60}
    old, new = (simulate(**asked, **above(c)) for c in (2.0, 2.05))
    assert old.attrs == new.attrs and (old == new)["f"][:16].all() and not old.equals(new)
    simulate(store=tmp_path / "runs.nc", **asked, **above(2.0))
    with pytest.raises(ValueError, match="One of your functions has changed"):
        simulate(store=tmp_path / "runs.nc", **asked, **above(2.05))


def test_only_changed_code_is_checked_in_full(tmp_path, capsys):
    def trained(scale):
        def f(W):
            print(end="." * (len(W) == 5))
            return scale * W[:, 0]

        runs = simulate(store=tmp_path / "runs.nc", observables=f, N=5, times=1, replicas=40)
        count = len(capsys.readouterr().out)
        xr.testing.assert_equal(runs, simulate(observables=f, N=5, times=1, replicas=40))
        capsys.readouterr()
        return count

    first, same, nudged, same_again = map(trained, [1.0, 1.0, 1 + 1e-9, 1 + 1e-9])
    assert first == nudged == 40 and max(same, same_again) <= 16


def test_a_result_that_another_version_got_wrong_is_warned_of(tmp_path):
    path = tmp_path / "runs.nc"
    runs = simulate()
    stores.save(path, (1.001 * runs).assign_attrs(runs.attrs, versions="mfsgd 0.0"))
    with pytest.warns(UserWarning, match="Other versions made it") as caught:
        simulate(store=path)
    assert caught[0].filename == __file__


def test_so_is_one_that_lost_all_of_a_small_movement(tmp_path):
    problem = mfsgd.Problem(mfsgd.Table([-1e-4, 1e-4], [-1, 1]), activation="tanh")
    asked = {"times": [0, 2], "observables": "weights", "beta": np.inf, "replicas": 1}
    runs = simulate(problem, **asked)
    runs["weights"][:, 1] = runs["weights"][:, 0]
    stores.save(tmp_path / "runs.nc", runs.assign_attrs(versions="mfsgd 0.0"))
    with pytest.warns(UserWarning, match="Other versions made it"):
        simulate(problem, store=tmp_path / "runs.nc", **asked)
