"""`verify` and `reproduce` on small experiments, and proof that they catch what they should."""

import json
import re
import subprocess
import sys
from dataclasses import replace

import pooch
import pytest

from mfsgd.cli import main
from mfsgd.mnist import compiled as mnist_engine
from mfsgd.mnist import data
from mfsgd.paper import FIGURES, PaperFigure
from mfsgd.paper import figure as figures
from mfsgd.runs import ensemble, store
from mfsgd.sgd.compiled import CompiledNetwork

SMALL = {
    "fig1-regression": {"batch_sizes": [1, 4], "N": 40, "d": 5, "replicas": 5, "samples": 2},
    "fig1-balanced": {"batch_sizes": [1, 4], "N": 40, "d": 5, "replicas": 5, "samples": 2},
    "fig2": {"betas": [0.75, 1.0], "N": 50, "T": 1.0, "replicas": 4},
    "fig1-mnist": {"batch_sizes": [1, 4], "N": 64, "steps": 12, "replicas": 3, "samples": 1},
    "fig1-mnist-settings": {"batch_sizes": [1], "held_out": [4], "alphas": [0.1], "N": 64}
    | {"steps": 12, "replicas": 3, "samples": 2},
}


@pytest.fixture(autouse=True)
def in_this_process(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(ensemble, "_local_workers", lambda *_: 1)
    monkeypatch.delenv("MFSGD_MNIST_DIR", raising=False)
    monkeypatch.setattr(pooch, "os_cache", lambda name: tmp_path / name)


@pytest.fixture
def small(tmp_path, monkeypatch):
    """Stand small experiments in for the paper's, with their own stored results."""
    monkeypatch.setattr(figures, "STORED", tmp_path / "stored")
    for name, changes in SMALL.items():
        changes = changes | ({"dataset": "sample"} if "mnist" in name else {})
        monkeypatch.setattr(FIGURES[name], "defaults", FIGURES[name].defaults | changes)
        FIGURES[name]().compute(figures.STORED / name, progress=False)
    return figures.STORED


@pytest.fixture
def digits(monkeypatch):
    monkeypatch.setattr(data, "require_at_hand", lambda: None)


def rewrite(folder, change):
    """Alter a store as a forger would, with a new checksum."""
    path = sorted(folder.glob("*.nc"))[0]
    store.save(path, change(store.read(path)))


def shift(name, by, **where):
    def change(runs):
        runs[name][where] += by
        return runs

    return change


def test_untouched_results_pass(small, digits, capsys):
    assert main(["verify"]) == 0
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
def test_altered_results_fail(figure, change, cause, small, digits, capsys):
    rewrite(small / figure, change)
    assert main(["verify", figure]) == 1
    said = capsys.readouterr().out
    assert cause in said and "passed" not in said


def test_a_damaged_or_missing_store_fails(small, capsys):
    first, second = (small / name for name in ("fig2/beta=1.nc", "fig1-balanced/batch_size=4.nc"))
    first.write_bytes(first.read_bytes()[:-100])
    second.unlink()
    assert main(["verify"]) == 1
    assert "not verified: fig2, fig1-balanced" in capsys.readouterr().err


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
    monkeypatch.setattr(PaperFigure, "sample", 1)
    assert main(["verify", "fig1-regression", "--seed", "0"]) == 0
    faster(monkeypatch, CompiledNetwork)
    assert main(["verify", "fig1-regression", "--seed", "0"]) == 1
    assert capsys.readouterr().out.count("norm is off") == 9


def test_a_changed_step_fails_in_each_experiment(small, digits, monkeypatch, capsys):
    faster(monkeypatch, CompiledNetwork)
    faster(monkeypatch, mnist_engine.CompiledNetwork)
    assert main(["verify", "--seed", "0"]) == 1
    assert capsys.readouterr().out.count("FAILED") == len(FIGURES)


def test_other_rounding_leaves_the_end_of_mnist_unchecked(small, digits, capsys):
    rewrite(small / "fig1-mnist", shift("mean_weight", 1e-9, step=1))
    assert main(["verify", "fig1-mnist"]) == 0
    assert "later steps are not checked" in capsys.readouterr().out


def test_without_the_complete_mnist_nothing_passes_for_it(small, capsys):
    assert main(["verify"]) == 0
    assert main(["verify", "fig1-mnist"]) == 1
    said = capsys.readouterr().out
    assert said.count("fig1-mnist: not checked") == 2 and "fig1-mnist: passed" not in said


def test_the_seed_picks_the_sample_and_is_new_each_time(small, monkeypatch, capsys):
    monkeypatch.setattr(PaperFigure, "sample", 5)
    rewrite(small / "fig1-regression", shift("norm", 1.0, replica=3))
    command = ["verify", "fig1-regression"]
    statuses = [main([*command, "--seed", str(seed)]) for seed in [*range(6), *range(6)]]
    assert statuses[:6] == statuses[6:] and set(statuses) == {0, 1}
    capsys.readouterr()
    main(command), main(command)
    assert len(set(re.findall(r"--seed (\d+)", capsys.readouterr().out))) == 2


@pytest.mark.parametrize("figure", SMALL)
def test_reproduce_computes_draws_and_compares(figure, small, tmp_path, capsys):
    assert main(["reproduce", figure, "--out", "mine"]) == 0
    assert "identical to the last bit" in capsys.readouterr().out
    folder = tmp_path / "mine" / figure
    assert len(list(folder.glob("runs-*/*.nc"))) == len(FIGURES[figure]().ensembles())
    assert (folder / f"{figure}.png").read_bytes().startswith(b"\x89PNG")
    about = json.loads((folder / f"{figure}.json").read_text(encoding="utf-8"))
    assert about["command"] == f"mfsgd reproduce {figure}"


def test_reproduce_resumes_and_reports_a_mismatch(small, tmp_path, capsys):
    command = ["reproduce", "fig1-regression"]
    assert main([*command, "-p", "samples", "1"]) == 0
    (runs,) = tmp_path.glob("_build/fig1-regression/runs-*")
    rewrite(runs, shift("norm", 1e-3, replica=2))  # it stays only if the run resumes
    drawn = (runs.parent / "fig1-regression.png").read_bytes()
    assert main(command) == 1
    assert "off in 1 of 10 networks" in capsys.readouterr().err
    assert (runs.parent / "fig1-regression.png").read_bytes() == drawn


def test_reproduce_replaces_no_file_of_the_readers(tmp_path):
    mine = tmp_path / "_build" / "fig2" / "fig2.pdf"
    mine.parent.mkdir(parents=True)
    mine.write_text("mine")
    assert main(["reproduce", "fig2"]) == 2
    assert mine.read_text() == "mine"


def test_other_settings_are_kept_apart_and_say_so(small, tmp_path, capsys):
    changes = "-p betas 0.8,inf -p alpha 0.2"
    assert main(f"reproduce fig2 {changes}".split()) == 0
    assert "Not compared" in capsys.readouterr().out
    folder = tmp_path / "_build" / "fig2"
    about = json.loads((folder / "fig2.json").read_text(encoding="utf-8"))
    assert about["command"] == f"mfsgd reproduce fig2 {changes}"
    assert "published" not in (folder / "fig2.csv").read_text(encoding="utf-8")
    assert main(["reproduce", "fig2", "-p", "seed", "1"]) == 0
    said = capsys.readouterr().out
    assert "stored" in said and "Network by network" not in said
    assert len(list(folder.glob("runs-*"))) == 2


def test_reproduce_lists_every_figure_with_its_cost(small, capsys):
    assert main(["reproduce", "--workers", "1"]) == 0
    said = capsys.readouterr().out
    assert "fig2: Figure 2. 8 networks, about 1 min on 1 core" in said
    assert said.count(" min on ") == len(FIGURES)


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
    monkeypatch.undo()
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file").touch()
    assert main(command.split()) == 2
    assert cause in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["file"]


def test_every_parameter_has_a_rule_that_keeps_its_default():
    for figure in FIGURES.values():
        for name, value in figure.defaults.items():
            assert figure.parameters[name](name, value) == value


def test_reproduce_runs_on_dask(tmp_path):
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 1, "processes": False, "protocol": "tcp://", "host": "127.0.0.1"}
    with distributed.LocalCluster(**options, dashboard_address="127.0.0.1:0") as cluster:
        command = "reproduce fig1-regression -p batch_sizes 2 -p replicas 3 -p samples 1"
        said = subprocess.check_output(
            [
                sys.executable,
                "-m",
                "mfsgd",
                *command.split(),
                "--scheduler",
                cluster.scheduler_address,
            ],
            encoding="utf-8",
        )
    assert "Network by network: 3 networks" in said
