"""The chapter own_problem on a reader's files: what it refuses, and whether its answer is right."""

import html
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given as for_all
from hypothesis import settings
from hypothesis import strategies as st
from matplotlib import rc_context
from numpy.testing import assert_allclose
from scipy import optimize

import mfsgd
from mfsgd import cli
from mfsgd.book import parameters, sources

pytestmark = pytest.mark.filterwarnings("error")

QUICK = {"widths": [20], "batch_sizes": [8], "alpha": 2, "T": 2, "replicas": 39, "precision": 9}
GOOD = "x,y\n" + "".join(f"{k * k % 17 / 3},{k * k % 7 / 2}\n" for k in range(20))


@pytest.fixture(autouse=True)
def alone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MFSGD_WORKERS", "1")


def file(content, **more):
    text = content if isinstance(content, str) else content.to_csv(index=False)
    Path("my.csv").write_text(text, encoding="utf-8")
    return {"data": "my.csv", "target": "y"} | more


def check(values):
    return parameters.check(sources.read("own_problem"), values)


def run(values, until=None):
    """Return the names that the cells define. Those that only draw are left out."""
    names = {}
    with rc_context():
        for cell in sources.read("own_problem").cells:
            tags = cell.metadata.get("tags", [])
            if cell.cell_type == "code" and "hide-input" not in tags and until not in names:
                exec(cell.source, names)
                names |= values if "parameters" in tags else {}
    return names


def line_table(rows=120, noise=5.0):
    """A straight line, in units far from 1, with a feature that never varies."""
    rng = np.random.default_rng(0)
    x = rng.normal(1000, 50, rows)
    return pd.DataFrame({"x": x, "site": 3.5, "y": 2 * x - 700 + rng.normal(0, noise, rows)})


@settings(max_examples=25, derandomize=True, deadline=None)
@for_all(st.integers(-(10**6), 10**6), st.floats(1e-3, 1e6))
def test_units_forget_the_origin_and_the_scale(origin, scale):
    x, y = np.array([1.0, 2, 6]), np.array([5.0, 0, 1])
    table = mfsgd.Table(np.c_[origin + scale * x, np.full(3, origin)], origin + scale * y)
    units = mfsgd.Units(table)
    standard = units.table(table)
    assert_allclose(standard.x, np.c_[[-2, -1, 3]] / np.sqrt(14 / 3), atol=1e-6)
    assert_allclose(units.centre + units.scale * standard.y, table.y, atol=1e-8 * (1 + scale))


def test_units_keep_labels_and_refuse_other_columns():
    table = mfsgd.Table([[0, 1], [1, 0], [2, 2]], [1, 1, -1], features=["a", "b"])
    units = mfsgd.Units(table)
    assert list(units.table(table).y) == [1, 1, -1]
    with pytest.raises(ValueError, match="must have the features"):
        units.table(mfsgd.Table(table.x, table.y, features=["b", "a"]))
    with pytest.raises(ValueError, match=r"shape \(rows, 2\)"):
        units.inputs([1, 2])


def test_predictions_go_by_the_files_lines_and_are_in_its_units():
    frame = line_table()
    Path("new.csv").write_text("site,name,x\n3.5,a,950\n\n3.5,b,1040\n")
    values = file("A title\n" + frame.to_csv(index=False), new="new.csv")
    found = run(QUICK | values | {"alpha": None, "T": None}, until="answer")
    answer = pd.read_csv(found["saved"])
    held, new = (answer[answer.file == name] for name in ("my.csv", "new.csv"))

    assert list(answer) == ["file", "line", "target", "prediction", "low", "high"]
    assert len(held) == 30
    assert_allclose(held.target, frame.y[held.line - 3])
    assert_allclose(held.prediction, 2 * frame.x[held.line - 3] - 700, atol=20)
    assert list(new.line) == [2, 4] and new.target.isna().all()
    assert_allclose(new.prediction, [1200, 1380], atol=10)
    seen = frame.drop(held.line - 3)
    assert found["units"].centre == pytest.approx(seen.y.mean())
    straight = np.polyval(np.polyfit(seen.x, seen.y, 1), frame.x[held.line - 3])
    error = np.sqrt(np.mean((straight - held.target.values) ** 2))
    assert found["score"](found["linear"].mean()) == pytest.approx(error, rel=0.1)


def test_held_out_targets_take_no_part_in_any_choice():
    frame, values = line_table(40), QUICK | {"T": None}
    first = run(values | file(frame), until="answer")
    frame.loc[first["answer"].line - 2, "y"] *= -1.5
    second = run(values | file(frame), until="answer")
    assert second["risk"] > 10 * first["risk"]
    assert list(second["answer"].prediction) == list(first["answer"].prediction)


def test_the_bands_hold_fresh_networks():
    """With 39 networks, NumPy's usual quantiles would hold 90%."""
    values, held = QUICK | file(line_table(noise=60), T=0.2), []
    found = run(values, until="answer")
    asked = found["fit"], 2, 0.2, mfsgd.Output(found["inputs"])
    fresh = found["in_own_units"](found["train"](*asked, 300, seed=99)["output"].values[:, 0])
    for seed in range(25):
        answer = run(values | {"seed": seed}, until="answer")["answer"]
        held.append(np.mean((answer.low.values <= fresh) & (fresh <= answer.high.values)))
    # The fresh networks are shared, so their own error counts once.
    error = np.hypot(np.std(held) / 5, np.sqrt(0.05 * 0.95 / 300))
    assert abs(np.mean(held) - 0.95) < 2.5 * error < 0.04


@pytest.mark.parametrize(("low", "high"), [("no", "yes"), (0, 1), (-1, 7)])
def test_two_classes_get_a_probability_and_a_share_of_flips(low, high):
    rng = np.random.default_rng(0)
    x = rng.normal(size=200)
    sign = np.where(2 * x + rng.logistic(size=200) > 0, 1, -1)
    frame = pd.DataFrame({"x": x, "y": np.where(sign > 0, high, low)})
    found = run(QUICK | file(frame, alpha=8), until="answer")
    answer = pd.read_csv(found["saved"])
    at = answer.line - 2

    assert list(answer.target) == list(frame.y[at])
    assert_allclose(answer.prediction, 1 / (1 + np.exp(-2 * x[at])), atol=0.15)
    assert list(answer.label) == [high if p > 0.5 else low for p in answer.prediction]
    assert list(answer.flip_share > 0) == list((answer.low < 0.5) & (answer.high > 0.5))
    fit = found["fit"]
    ridge = optimize.minimize(
        lambda w: np.logaddexp(0, -fit.y * (w[0] * fit.x[:, 0] + w[1])).sum() + w @ w / 2, [0, 0]
    )
    assert_allclose(found["w"], ridge.x, atol=1e-4)


def test_the_chosen_size_reaches_the_precision():
    found = run(QUICK | file(line_table(noise=60), precision=0.1), until="both")
    size = {"N": found["best_N"], "batch_size": found["best_B"], "seed": 5}
    runs = found["train"](found["fit"], 2, 2, mfsgd.Output(found["scored"].x), 200, **size)
    half = 1.96 * np.sqrt(runs["output"].var("replica").mean())
    assert found["best_N"] > 40
    assert 0.06 < half < 0.11


@pytest.mark.parametrize(
    ("schedule", "rates"),
    [
        ("constant", [2, 2, 2]),
        ("linear", [2, 1.5, 0]),
        ("cosine", [2, 1 + 0.5**0.5, 0]),
        ("inverse", [2, 4 / 3, 2 / 3]),
        ("0,1,1/2", [0, 1, 1]),
        ([1, 1, 0], [2, 2, 0]),
    ],
)
def test_a_schedule_multiplies_the_learning_rate(schedule, rates):
    found = run({"data": None, "schedule": schedule}, until="problem")
    assert_allclose(found["problem"](found["fit"], 2, 2).rates(np.array([0, 0.5, 2])), rates)


def test_a_file_comes_before_a_built_in_name(tmp_path):
    (tmp_path / "penguins").write_text(GOOD)
    assert run({"data": "penguins", "target": "y"}, until="table")["example"] is None


@pytest.mark.parametrize(
    ("content", "more", "message"),
    [
        (None, {"schedule": "2/(1+t)"}, "schedule must be one of"),
        (None, {"schedule": "0,0"}, "schedule must be one of"),
        (None, {"test": 1}, "test must leave"),
        (None, {"test": 0, "split_seed": 1}, "add -p test"),
        (None, {"d": 3}, "describe a teacher"),
        (None, {"data": "teacher_student", "target": "y"}, "target describes a file"),
        (None, {"data": None, "header": "no"}, "header describes a file"),
        (None, {"new_skip_lines": 2}, "name one with -p new"),
        (None, {"T": 0.01}, "T is too short"),
        (GOOD, {"loss": "logistic"}, "needs a target of two classes"),
        (GOOD, {"sampling": "balanced"}, "needs a target of two classes"),
        (GOOD, {"target": None}, "target must name"),
        (GOOD, {"data": "absent.csv"}, "absent.csv"),
        (GOOD + "3,\n", {}, "-p drop_incomplete true"),
        ("x,y\n1,a\n2,b\n4,c\n", {}, "out of scope"),
        ("x,y\n1,2\n3,4\n7,1\n2,9\n", {}, "too few"),
        ("x,y\n1,2\n3,2\n7,2\n2,2\n", {}, "the target has one value"),
        ("x,y\n1,2\n1,3\n1,7\n1,1\n", {}, "every feature has one value"),
        ("x,y\n1e200,2\n1,3\n2,7\n", {"test": 0}, "change its unit"),
    ],
)
def test_bad_input_is_refused_before_any_training(content, more, message):
    with pytest.raises(ValueError, match=message):
        check(file(content, **more) if content else more)


def typed(line):
    return cli._given(cli._parser().parse_args(cli._shield(shlex.split(f"run own_problem {line}"))))


@pytest.mark.parametrize("value", ["-y", "-p", "--out", "--", "-h", " ", "-1/2"])
def test_any_word_after_a_name_is_its_value(value):
    assert typed(f"-p target '{value}' -p T 1") == {"target": value, "T": "1"}


@pytest.mark.parametrize("name", ["-a", "none", "city, state", "it's $5", 'a "b"'])
def test_the_advice_can_be_typed(name):
    header, *rows = GOOD.splitlines()
    quoted = name.replace('"', '""')
    values = file("\n".join([f'"{quoted}",{header}', *(f"text,{row}" for row in rows)]))
    with pytest.raises(ValueError, match="pass -p exclude") as refusal:
        check(values)
    assert check(values | typed(str(refusal.value).partition(", pass ")[2])).parameters[
        "exclude"
    ] == [name]


def test_the_page_says_that_it_lost_and_gives_away_nothing(tmp_path, capfd):
    target = "cost $ per $ \\frac"
    frame = line_table(440).rename(columns={"y": target})
    frame.loc[0, "x"] = None
    private = tmp_path / "private-folder"
    private.mkdir()
    frame.to_csv(private / "my.csv", index=False)
    values = QUICK | {"T": 0.1, "widths": 20, "batch_sizes": 8, "drop_incomplete": True}
    values |= {"data": private / "my.csv", "target": target, "input_label": "体重"}
    words = [str(word) for pair in values.items() for word in ("-p", *pair)]
    assert cli.main(["run", "own_problem", "--out", "out", *words]) == 0

    folder = tmp_path / "out/own_problem"
    page = html.unescape(re.sub("<[^>]*>", "", (folder / "own_problem.html").read_text("utf-8")))
    terminal = capfd.readouterr().err
    assert page.index("The network loses to a linear model.") < page.index("How sure is that")
    assert "{admonition}" not in page
    assert "dropped 1 of 440 rows" in page and terminal.count("dropped 1 of 440 rows") == 1
    assert "Glyph" not in terminal
    files = [path for path in folder.rglob("*") if path.is_file()]
    assert [path.name for path in files if b"private-folder" in path.read_bytes()] == []
    tables = {path.stem: pd.read_csv(path) for path in files if path.suffix == ".csv"}
    assert len(tables["predictions"]) == 110
    assert len(tables["own_problem-held-out"]) == 100
    assert "target" not in [*tables["own_problem-learning"], *tables["own_problem-precision"]]
