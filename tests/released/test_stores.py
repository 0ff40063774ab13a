"""Stores of format 1 open and resume, and each engine still gives the values that they hold."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import mfsgd
from mfsgd.cli import main
from mfsgd.paper import FIGURES

from .calls import CALLS, REPRODUCE, X

STORES = Path(__file__).with_name("stores")
ROUNDING = 2e-5
"""What single precision on another processor may change. Other draws would change 1e-2."""


@pytest.mark.parametrize("name", CALLS)
def test_a_store_resumes_and_its_seed_gives_its_values(name, tmp_path):
    path = shutil.copy(STORES / f"{name}.nc", tmp_path)
    stored = xr.load_dataset(path)
    resumed = CALLS[name](replicas=4, store=path)
    xr.testing.assert_equal(resumed.isel(replica=slice(3)), stored)
    assert xr.load_dataset(path).sizes["replica"] == 4
    xr.testing.assert_allclose(CALLS[name](replicas=4), resumed, atol=ROUNDING)


@pytest.mark.parametrize("released", [True, False])
def test_a_sampler_in_single_precision_resumes_on_another_processor(
    released, tmp_path, monkeypatch
):
    path = tmp_path / "single.nc"
    if released:
        shutil.copy(STORES / path.name, path)
    else:
        CALLS["single"](replicas=3, store=path)
    stored = xr.load_dataset(path)
    monkeypatch.setenv("OTHER_PROCESSOR", "1")
    resumed = CALLS["single"](replicas=4, store=path)
    assert resumed.attrs["data_sha256"] != stored.attrs["data_sha256"]
    xr.testing.assert_equal(resumed.isel(replica=slice(3)), stored)


def test_a_released_store_refuses_an_edit(tmp_path):
    with pytest.raises(ValueError, match="One of your functions has changed"):
        CALLS["single"](edge=0.9, replicas=3, store=shutil.copy(STORES / "single.nc", tmp_path))


@pytest.mark.parametrize("figure", REPRODUCE)
def test_reproduce_resumes_in_the_folder_that_it_made(figure, tmp_path):
    shutil.copytree(STORES / figure, tmp_path / figure)
    command = f"reproduce {figure} {REPRODUCE[figure]} -p replicas 4 --workers 1 --out"
    assert main([*command.split(), str(tmp_path)]) == 0
    words = REPRODUCE[figure].split()
    given = dict(zip(words[1::3], words[2::3], strict=True))
    sweep = FIGURES[figure](**given, replicas=4).sweep
    sweep.compute(tmp_path / "new", progress=False, workers=1)
    for path in (STORES / figure).glob("runs-*/*.nc"):
        old = xr.load_dataset(tmp_path / path.relative_to(STORES))
        xr.testing.assert_equal(old.isel(replica=slice(3)), xr.load_dataset(path))
        xr.testing.assert_allclose(
            old, xr.load_dataset(tmp_path / "new" / path.name), atol=ROUNDING
        )


@pytest.mark.parametrize(
    ("problem", "name", "released", "rtol"),
    [
        (mfsgd.Problem(), "norm", [1.0716346, 0.00141176, 0.0127112], 1e-4),
        (
            mfsgd.Problem(mfsgd.Table(X, X.sum(axis=1)), neuron="full", activation="tanh"),
            "risk",
            [0.40177, 0.026851, 0.00042327],
            0.02,  # twice the error that it reported
        ),
    ],
)
def test_each_solver_gives_its_values(problem, name, released, rtol):
    theory = mfsgd.predict(problem, times=1.25, observables=name)
    found = [part[name].item() for part in (theory.limit, theory.var_init, theory.var_sgd)]
    np.testing.assert_allclose(found, released, rtol=rtol)
