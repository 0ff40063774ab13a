"""`verify` and `reproduce` on small experiments, and proof that they catch what they should."""

import json
import re
import shutil
from dataclasses import replace

import pooch
import pytest

from mfsgd.cli import main
from mfsgd.mnist import compiled as mnist_engine
from mfsgd.paper import FIGURES
from mfsgd.paper.reproduce import compute
from mfsgd.paper.verify import verify
from mfsgd.runs import store
from mfsgd.sgd.compiled import CompiledNetwork

REGRESSION = {"batch_sizes": [1, 4], "N": 40, "d": 5, "replicas": 5, "samples": 2}
MNIST = {"N": 64, "steps": 12, "replicas": 3, "dataset": "sample"}
SMALL = {
    "fig1-regression": REGRESSION,
    "fig1-mnist": MNIST | {"batch_sizes": [1, 4], "samples": 1},
    "fig2": {"betas": [0.75, 1.0], "N": 50, "T": 1.0, "replicas": 4},
    "fig1-balanced": REGRESSION,
    "fig1-mnist-settings": MNIST
    | {"batch_sizes": [1], "held_out": [4], "alphas": [0.1], "samples": 2},
}


def variant(kind, results=None, **sweep):
    """Return a figure with other stored results, or other attributes of its sweep."""
    trains = type("Variant", (kind.trains,), sweep)
    return type("Variant", (kind,), {"trains": trains, "results": results or kind.results})


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stored")
    for name, changes in SMALL.items():
        FIGURES[name](**changes).sweep.compute(folder / name, progress=False)
    return folder


@pytest.fixture
def results(originals, tmp_path):
    return shutil.copytree(originals, tmp_path / "stored")


@pytest.fixture
def small(results):
    """Small figures that stand in for the paper's, with stored results that a test may alter."""
    return {
        name: variant(kind, results, defaults=kind.trains.defaults | SMALL[name])
        for name, kind in FIGURES.items()
    }


def rewrite(folder, change):
    """Alter a store as a forger would, with a new checksum."""
    path = sorted(folder.glob("*.nc"))[0]
    store.save(path, change(store.read(path)))


def shift(name, by, **where):
    def change(runs):
        runs[name][where] += by
        return runs

    return change


def passes(name, seed, figures):
    try:
        verify(name, seed, figures)
    except RuntimeError as error:
        assert str(error).startswith("not verified")
        return False
    return True


def test_untouched_results_pass(small, capsys):
    assert passes(None, None, small)
    said = capsys.readouterr().out
    assert said.count(": passed: ") == len(FIGURES) and "to the end, 2 networks, identical" in said


@pytest.mark.parametrize(
    ("figure", "change", "cause"),
    [
        ("fig1-regression", shift("norm", 2e-4, replica=7), "off in 1 of 10 networks"),
        ("fig1-regression", shift("norm", float("nan"), replica=7), "(replica 7)"),
        ("fig1-regression", lambda runs: runs.isel(replica=slice(9)), "holds 9 of 10"),
        ("fig1-balanced", lambda runs: runs.assign_attrs(N=41), "N is 41 there and 40 here"),
        ("fig2", shift("norm2", 3e-4, t=11), "norm2 is off"),
        ("fig1-mnist", shift("mean_weight", 1e-4, step=1), "mean_weight is off"),
        ("fig1-mnist", shift("mean_weight", 1e-4, step=-1), "mean_weight is off"),
        ("fig1-mnist", shift("final_accuracy", 0.01), "final_accuracy is off"),
    ],
)
def test_altered_results_fail(figure, change, cause, small, results, capsys):
    rewrite(results / figure, change)
    assert not passes(figure, 0, small)
    said = capsys.readouterr().out
    assert cause in said and "passed" not in said


def test_a_damaged_or_missing_store_fails(small, results):
    first, second = results / "fig2/beta=1.nc", results / "fig1-balanced/batch_size=4.nc"
    first.write_bytes(first.read_bytes()[:-100])
    second.unlink()
    del small["fig1-mnist-settings"]  # it has the most stores to read
    with pytest.raises(RuntimeError, match=r"not verified: fig2, fig1-balanced$"):
        verify(None, 0, small)


def faster(monkeypatch, network):
    """Plant a step that is 1% too long."""
    start = network.__init__

    def __init__(self, *arguments):
        start(self, *arguments)
        if network is CompiledNetwork:
            self.problem = replace(self.problem, alpha=1.01 * self.problem.alpha)
        else:
            self.recipe = replace(self.recipe, alpha=1.01 * self.recipe.alpha)

    monkeypatch.setattr(network, "__init__", __init__)


def test_a_changed_step_fails_against_the_shipped_results(monkeypatch, capsys):
    shipped = {"left": variant(FIGURES["fig1-regression"], sample=1)}
    assert passes("left", 0, shipped)
    faster(monkeypatch, CompiledNetwork)
    assert not passes("left", 0, shipped)
    assert capsys.readouterr().out.count("norm is off") == 9


def test_a_changed_step_fails_in_each_experiment(small, monkeypatch, capsys):
    faster(monkeypatch, CompiledNetwork)
    faster(monkeypatch, mnist_engine.CompiledNetwork)
    assert not passes(None, 0, small)
    assert capsys.readouterr().out.count("FAILED") == len(FIGURES)


def test_other_rounding_leaves_the_end_of_mnist_unchecked(small, results, capsys):
    rewrite(results / "fig1-mnist", shift("mean_weight", 1e-9, step=1))
    assert passes("fig1-mnist", 0, small)
    assert "later steps are not checked" in capsys.readouterr().out


def test_without_the_complete_mnist_nothing_passes_for_it(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(pooch, "os_cache", lambda name: tmp_path / name)
    assert passes(None, 0, {"fig1-mnist": FIGURES["fig1-mnist"]})
    assert main(["verify", "fig1-mnist"]) == 1
    said = capsys.readouterr().out
    assert said.count("fig1-mnist: not checked") == 2 and "passed" not in said


def test_the_seed_picks_the_sample_and_is_new_each_time(small, results, capsys):
    half = {"left": variant(small["fig1-regression"], sample=5)}
    rewrite(results / "fig1-regression", shift("norm", 1.0, replica=3))
    passed = [passes("left", seed, half) for seed in [*range(6), *range(6)]]
    assert passed[:6] == passed[6:] and set(passed) == {True, False}
    capsys.readouterr()
    verify(None, None, {}), verify(None, None, {})
    assert len(set(re.findall(r"--seed (\d+)", capsys.readouterr().out))) == 2


@pytest.mark.parametrize("name", SMALL)
def test_reproduce_computes_and_compares(name, small, tmp_path, capsys):
    figure = small[name]()
    compute(figure, tmp_path)
    assert "identical to the last bit" in capsys.readouterr().out
    assert len(list(tmp_path.glob("runs-*/*.nc"))) == (10 if name.endswith("settings") else 2)
    assert figure.origin().command == f"mfsgd reproduce {name}"


def test_reproduce_replaces_no_file_of_the_readers(tmp_path):
    mine = tmp_path / "fig2" / "fig2.pdf"
    mine.parent.mkdir()
    mine.write_text("mine")
    assert main(["reproduce", "fig2", "--out", str(tmp_path)]) == 2
    assert mine.read_text() == "mine"


def test_other_settings_are_kept_apart_and_say_so(small, tmp_path, capsys):
    figure = small["fig2"](betas="0.8,inf", alpha="0.2")
    compute(figure, tmp_path)
    assert "Not compared" in capsys.readouterr().out
    drawn = figure.draw()
    assert drawn["origin"].command == "mfsgd reproduce fig2 -p betas 0.8,inf -p alpha 0.2"
    assert not drawn["credits"] and "paper" not in drawn["caption"]
    assert list(drawn["data"]) == ["beta", "t", "mean", "mean_error", "predicted"]
    compute(small["fig2"](seed="1"), tmp_path)
    said = capsys.readouterr().out
    assert "stored" in said and "Network by network" not in said
    assert len(list(tmp_path.glob("runs-*"))) == 2


def test_reproduce_lists_every_figure_with_its_parameters(capsys):
    assert main(["reproduce"]) == 0
    said = capsys.readouterr().out
    assert re.findall(r"(?m)^(fig\S+):", said) == list(FIGURES) and "N=20000 d=1" in said


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("reproduce figure2", "Did you mean 'fig2'"),
        ("verify fig3", "there is no figure"),
        ("verify --seed -1", "seed must be at least 0"),
        ("reproduce -p N 5", "-p needs a FIGURE"),
        ("reproduce fig2 -p samples 2", "there is no parameter"),
        ("reproduce fig2 -p betas 0.5", "must be above 0.5"),
        ("reproduce fig2 -p T 1e-9", "number of steps"),
        ("reproduce fig2 --workers 0", "workers must be at least 1"),
        ("reproduce fig1-regression -p replicas 1e6 -p samples 11", "at most 10,000,000"),
        ("reproduce fig1-balanced -p N 1e9", "GB of memory"),
        ("reproduce fig1-mnist -p dataset sample -p batch_sizes 1,70000", "at most 60,000"),
        ("reproduce fig1-regression -p N 1e5 -p batch_sizes 1,1e6", "GB of memory"),
        ("reproduce fig1-mnist -p path absent", "does not exist"),
        ("reproduce fig1-mnist-settings -p batch_sizes 7", "among the published"),
        ("reproduce fig1-mnist-settings -p held_out 1,2", "1 is in both"),
        ("reproduce fig2 --out file", "is not a folder"),
    ],
)
def test_bad_input_exits_2_and_writes_nothing(command, cause, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file").touch()
    assert main(command.split()) == 2
    assert cause in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["file"]


def test_every_parameter_has_a_rule_that_keeps_its_default():
    for figure in FIGURES.values():
        for name, value in figure.trains.defaults.items():
            assert figure.trains.parameters[name](name, value) == value


def test_reproduce_runs_on_dask_draws_resumes_and_reports_a_mismatch(tmp_path, capsys):
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 1, "processes": False, "protocol": "tcp://", "host": "127.0.0.1"}
    command = "reproduce fig1-regression -p batch_sizes 2 -p replicas 3"
    here = [*command.split(), "--out", str(tmp_path), "-p", "samples"]
    with distributed.LocalCluster(**options, dashboard_address="127.0.0.1:0") as cluster:
        assert main([*here, "1", "--scheduler", cluster.scheduler_address]) == 0
    assert "Network by network: 3 networks" in capsys.readouterr().out
    folder = tmp_path / "fig1-regression"
    about = json.loads((folder / "fig1-regression.json").read_bytes())
    assert about["command"] == f"mfsgd {command} -p samples 1"
    drawn = (folder / "fig1-regression.png").read_bytes()
    assert drawn.startswith(b"\x89PNG")
    # Earlier releases gave the folder this name too, so their runs resume.
    rewrite(folder / "runs-9483165130", shift("norm", 1e-3, replica=2))
    assert main([*here, "2"]) == 1
    assert "off in 1 of 6 networks" in capsys.readouterr().err
    assert (folder / "fig1-regression.png").read_bytes() == drawn
