"""The figure of chapters/explore.ipynb that trains in the page, against Python and as it is used.

Most tests open the chapter's stored fragment alone, which loads quickly. The last ones open the
chapter's page, so MFSGD_TEST_SITE may name the folder that `mfsgd run explore` wrote.
"""

import io
import json
import re
import shutil
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from PIL import Image
from scipy import stats

import mfsgd
from mfsgd.book import sources
from mfsgd.model.activations import ACTIVATIONS
from mfsgd.sgd.reference import step

STATIC = Path(mfsgd.__file__).parent / "site" / "static"
SCRIPTS = "".join(f'<script src="live{x}.js"></script>' for x in ("-sgd", "-plot", "-save", ""))
HEAD = """<!doctype html><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<link rel="stylesheet" href="live.css"><body style="min-height: 3000px">"""
(FRAGMENT,) = (r["movable"] for r in sources.figures_in(sources.read("explore")) if "movable" in r)
GIVEN = json.loads(BeautifulSoup(FRAGMENT, "html.parser").script.string)
TASK, COUNT = GIVEN["task"], GIVEN["replicas"]
SLOWEST = "?N=1000&batch_size=16"

# What a reader sees in a panel: the heights of its marks, measured against its grid lines.
SEEN = """(panel) => {
    const [a, b] = panel.querySelectorAll("[data-y]");
    const [ya, yb] = [a, b].map((rule) => rule.y1.baseVal.value);
    const value = (y) => +a.dataset.y + (y - ya) * (b.dataset.y - a.dataset.y) / (yb - ya);
    const heights = (kind) => [...panel.querySelectorAll(`:is(polyline, polygon).${kind}`)]
        .map((mark) => [...mark.points].map((p) => value(p.y)));
    const kinds = ["network", "followed", "limit", "theorem", "measured", "floor"];
    return Object.fromEntries(kinds.map((kind) => [kind, heights(kind)]));
}"""
ENSEMBLE = """([job, length]) => {
    const { train, meanSquare } = mfsgdEngine();
    return Array.from({ length }, (_, replica) => train(job, replica).map(meanSquare));
}"""


def problem(**changed):
    def uniform(rng, N):
        return rng.uniform(-TASK["reach"], TASK["reach"], (N, 2))

    model = {"activation": TASK["activation"], "alpha": TASK["alpha"], "init": uniform}
    return mfsgd.Problem(mfsgd.Table(TASK["x"], TASK["y"]), **model | changed)


@pytest.fixture(scope="module")
def alone(reader_of, tmp_path_factory):
    folder = tmp_path_factory.mktemp("live")
    shutil.copytree(STATIC, folder, dirs_exist_ok=True)
    return reader_of(folder)


@pytest.fixture
def show(alone):
    """`show(query, **changed)` opens the fragment, with changes to the numbers that it is given."""

    def show(query="?N=10", *, motion=False, **changed):
        soup = BeautifulSoup(FRAGMENT, "html.parser")
        soup.script.string = json.dumps(GIVEN | changed)
        name = f"{len(list(alone.folder.iterdir()))}.html"
        (alone.folder / name).write_text(f"{HEAD}{soup}{SCRIPTS}", encoding="utf-8")
        return alone.open(name + query, motion=motion)

    alone.faults.clear()
    yield show
    assert not alone.faults


def seen(page, panel):
    found = page.locator(".panels > div").nth(panel).evaluate(SEEN)
    return {kind: np.array(marks) for kind, marks in found.items()}


def trained(page):
    """Wait for the last network, and return every curve."""
    page.get_by_text(re.compile(r"Trained \d+ networks")).wait_for(timeout=120_000)
    return seen(page, 2)["network"].tolist()


def settings(page):
    """Return what the controls say, which must be what the address says."""
    chosen = page.evaluate(
        "Object.fromEntries(new FormData(document.querySelector('form:has([name=N])')))"
    )
    del chosen["time"]
    assert dict(parse_qsl(urlsplit(page.url).query)).items() <= chosen.items()
    return chosen


def choose(page, name, word):
    page.locator(f"[name={name}][value='{word}']").check()


def saved(page, button):
    with page.expect_download() as download:
        page.get_by_role("button", name=button).click()
    return Path(download.value.path()).read_bytes()


# The mathematics


def test_its_step_is_pythons(show):
    page, rng = show(), np.random.default_rng(0)
    x, y = np.array(TASK["x"]), np.array(TASK["y"])
    for activation in ACTIVATIONS:
        for N, size, beta in [(30, 16, 0.6), (40, 1, np.inf)]:
            W, eps = rng.normal(size=(2, N, 2))
            rows, model = rng.integers(len(y), size=size), problem(activation=activation)
            job = TASK | {"beta": beta, "activation": activation}
            found = page.evaluate(
                "([job, W, ...rest]) => (mfsgdEngine().step(job, W, ...rest), W)",
                [job, *(array.ravel().tolist() for array in (W, rows, eps))],
            )
            assert not np.allclose(step(model, W, x[rows], y[rows], 0.0, beta), W)
            expected = step(model, W, x[rows], y[rows], eps, beta).ravel()
            assert found == pytest.approx(expected, abs=1e-12), activation


def test_its_networks_have_the_law_of_pythons(show):
    """This covers what one step does not: the initial weights, the data and the noise."""
    sgd, count = {"N": 10, "batch_size": 2, "beta": 0.75, "noise_std": 0.5, "seed": 0}, 600
    asked = {"times": [0, 0.3, 1], "observables": "norm2", "workers": 1, "progress": False}
    runs = mfsgd.simulate(problem(), replicas=count, engine="numpy", **sgd, **asked)
    job = TASK | sgd | {"steps": runs["step"].values.tolist()}
    ours, pythons = np.array(show().evaluate(ENSEMBLE, [job, 10 * count])), runs["norm2"].values
    for a, b in [(ours, pythons), [(each - each.mean(0)) ** 2 for each in (ours, pythons)]]:
        assert np.all(np.abs(a.mean(0) - b.mean(0)) < 4 * np.hypot(stats.sem(a), stats.sem(b)))
    assert abs(np.corrcoef(ours[:-1, -1], ours[1:, -1])[0, 1]) < 4 / np.sqrt(len(ours))


@pytest.mark.parametrize(
    ("N", "size", "beta", "count"),
    [("10", "16", "inf", 1000), ("30", "1", "0.6", 1000), ("100", "4", "0.75", 500)],
)
def test_the_measured_band_holds_its_own_networks(show, N, size, beta, count):
    job = TASK | {"N": int(N), "batch_size": int(size), "beta": float(beta), "seed": 1}
    job["steps"] = GIVEN["steps"][GIVEN["offered"]["N"].index(N)]
    page = show(f"?N={N}&batch_size={size}&beta={beta}", replicas=1)
    curves, (low, high) = np.array(page.evaluate(ENSEMBLE, [job, count])), seen(page, 2)["measured"]
    inside = np.mean((low <= curves) & (curves <= high), axis=0)[[10, 20]]
    # The band's own error is that of a quantile of the chapter's 1,000 networks.
    assert np.all(np.abs(inside - 0.95) < 3.5 * np.sqrt(0.95 * 0.05 * (1 / count + 1 / 1000)))


def test_a_wide_quiet_network_follows_the_limit_that_is_drawn(show):
    page = show("?N=1000&batch_size=16&beta=inf", replicas=1)
    trained(page)
    job = TASK | {"N": 1000, "batch_size": 16, "beta": np.inf, "seed": 0, "steps": [0, 2000]}
    weights = page.evaluate("(job) => mfsgdEngine().train(job, 0).map((W) => [...W])", job)
    before, after = np.reshape(weights, (2, -1, 2))
    start, end = np.reshape(GIVEN["mesh"], (21, -1, 2))[[0, -1]]
    nearest = np.linalg.norm(before[:, None] - start, axis=2).argmin(axis=1)
    assert np.median(np.linalg.norm(after - end[nearest], axis=1)) < 0.1
    drawn, own = seen(page, 1), np.tanh(after @ np.transpose(GIVEN["circle"])).mean(axis=0)
    assert drawn["followed"][0] == pytest.approx(own, abs=1e-3)
    assert drawn["limit"][0] == pytest.approx(own, abs=0.05) and np.ptp(own) > 1


def test_the_counts_the_panels_and_the_saved_numbers_agree(show):
    page = show("?N=30&batch_size=4&beta=3/4")
    trained(page)
    table = pd.read_csv(io.BytesIO(saved(page, "Save numbers")))
    assert table[["N", "batch_size", "beta", "seed"]].eq([30, 4, 0.75, 0]).all(axis=None)
    curves, limit = table.filter(like="network").to_numpy().T, table["limit"].to_numpy()
    theorem, measured = (table.filter(like=x).to_numpy().T for x in ("theorem", "measured"))
    half = 1.96 * np.sqrt(
        [GIVEN["var_init"], np.add(GIVEN["var_init"], np.divide(GIVEN["var_sgd"], 4))]
    )
    assert 30**0.5 * (theorem - limit) == pytest.approx(np.outer([-1, 1], half[1]), abs=1e-4)
    for panel, scaled in [(2, np.asarray), (3, lambda values: 30**0.5 * (values - limit))]:
        drawn = seen(page, panel)
        assert np.roll(drawn["network"], 1, axis=0) == pytest.approx(scaled(curves), abs=2e-3)
        assert drawn["measured"] == pytest.approx(scaled(measured), abs=2e-3)
        assert drawn["theorem"][0, :21] == pytest.approx(scaled(theorem)[1], abs=2e-3)
    assert drawn["floor"][1] == pytest.approx(half[0], abs=2e-3)
    inside = [
        ((low <= curves) & (curves <= high))[:, -1].sum() for low, high in (theorem, measured)
    ]
    said = page.locator(".counts b").all_inner_texts()
    assert said == [f"{n} of {COUNT}" for n in inside] and inside[0] < inside[1]


def test_what_the_three_buttons_say_is_so_of_the_bands():
    def magnified(N, size, beta):
        low, high = (
            N**0.5 * (np.array(GIVEN["bands"][f"{N} {size} {beta}"]) - GIVEN["limit"])[:, -1]
        )
        return (low + high) / 2, (high - low) / 3.92

    floor = GIVEN["var_init"][-1] ** 0.5
    assert 0.9 * floor < magnified(300, 16, 1)[1] < 1.25 * floor < magnified(300, 1, 1)[1] / 1.25
    fades, stays, grows = (
        magnified(1000, 16, b)[0] / magnified(100, 16, b)[0] for b in (1, 0.75, 0.6)
    )
    assert fades < 0.5 and 0.8 < stays < 1.2 and grows > 1.5


# The controls


def test_each_button_sets_up_its_result_and_says_what_to_watch(show):
    page, said = show(replicas=1), set()
    for button, chosen in [("Wider", "1000 1 1"), ("Larger", "300 16 1"), ("Noise", "300 1 0.75")]:
        page.get_by_role("button", name=button).click()
        assert " ".join(settings(page).values()) == f"{chosen} 0"
        assert page.get_by_role("button", pressed=True).inner_text().startswith(button)
        said.add(sentence := page.inner_text(".watch"))
    choose(page, "N", 1000)  # as the sentence asks
    assert len(said) == 3 and page.inner_text(".watch") == sentence


def test_train_again_takes_a_typed_seed_and_otherwise_a_fresh_one(show):
    page, runs = show(), []
    for typed, used in [("7", "7"), ("", "8"), ("", "9"), ("7", "7")]:
        if typed:
            page.get_by_label("Seed").fill(typed)
        page.get_by_role("button", name="Train again").click()
        runs.append(trained(page))
        assert settings(page)["seed"] == used and f"seed={used}" in page.url
    assert runs[0] == runs[3] and runs[0] != runs[1] != runs[2]


def test_back_and_forward_bring_the_controls_and_the_picture_along(show):
    page = show()
    first = trained(page), settings(page)
    choose(page, "N", 30)
    second = trained(page), settings(page)
    for go, (curves, chosen) in [(page.go_back, first), (page.go_forward, second)]:
        go()
        page.locator(f"[name=N][value='{chosen['N']}']:checked").wait_for()
        assert (trained(page), settings(page)) == (curves, chosen)
    assert first[0] != second[0]


def test_the_keyboard_sets_everything_and_the_link_gives_the_same_picture(show, alone):
    page = show("?N=10&other=kept")
    alone.context.grant_permissions(["clipboard-read", "clipboard-write"])
    for key in ["Tab"] * 3 + ["Tab", "ArrowRight"] * 3 + ["Tab"] * 3 + ["7", "Enter"]:
        page.keyboard.press(key)
    assert page.url.endswith("?N=30&other=kept&batch_size=4&beta=inf&seed=7")
    curves, final = trained(page), page.get_attribute(".neurons", "d")
    for key in ["Tab", "Home", "ArrowRight"]:
        page.keyboard.press(key)
    assert page.get_by_label("Time", exact=True).get_attribute("aria-valuetext") == "t = 0.1"
    assert page.get_attribute(".neurons", "d") != final
    for key in ["Tab"] * 4 + ["Enter"]:
        page.keyboard.press(key)
    page.get_by_text("The link is copied").wait_for()
    link = page.evaluate("navigator.clipboard.readText()")
    assert trained(alone.open(link.removeprefix(alone.base))) == curves


def test_an_address_is_read_as_the_command_line_is(show):
    for typed, word in [("3/4", "0.75"), ("0.60", "0.6"), ("Inf", "inf")]:
        page = show(f"?N=1e1&beta={typed}&d=2&activation=tanh")
        assert page.input_value("[name=beta]:checked") == word and not page.inner_text(".refusal")


def test_a_bad_address_is_explained_and_the_rest_of_it_is_used(show):
    for bad in [
        {"N": "1e9", "batch_size": "<b>4</b>", "seed": "1.5", "d": "40"},
        {"N": "", "seed": "4294967296", "noise_std": "1/0/"},
    ]:
        page = show("?beta=0.6&" + "&".join(map("=".join, bad.items())), replicas=1)
        said = page.get_by_role("alert").inner_text().splitlines()
        for line, (name, typed) in zip(said, bad.items(), strict=True):
            assert line.startswith(f"{name} must be") and f"“{typed}”" in line
        assert page.input_value("[name=beta]:checked") == "0.6" and trained(page)


def test_the_slowest_ensemble_says_how_long_it_will_take_and_can_be_stopped(show):
    page = show(SLOWEST)
    page.get_by_text(re.compile(r"about \d+ (s|min) left")).wait_for()
    (worker,) = page.workers
    with worker.expect_event("close"):
        page.get_by_role("button", name="Stop").click()
    kept = len(seen(page, 2)["network"])
    assert page.inner_text(".progress-line").strip() == f"Stopped after {kept} of {COUNT} networks."


def test_a_network_that_diverges_is_reported(show):
    page = show(task=TASK | {"activation": "softplus", "alpha": 1e200})
    page.get_by_text("Network 1 diverged").wait_for()
    assert "NaN" not in page.inner_html(".view")


def test_the_neurons_move_unless_the_reader_asks_for_less_motion(show):
    time = "document.querySelector('[name=time]').valueAsNumber"
    page = show()
    assert trained(page) and page.evaluate(time) == 20
    page = show(motion=True)
    page.wait_for_function(f"0 < {time} && {time} < 20")
    before = page.get_attribute(".neurons", "d")
    page.wait_for_function(
        "(d) => document.querySelector('.neurons').getAttribute('d') !== d", arg=before
    )


def test_the_saved_picture_stands_alone(show, alone):
    page = show()
    trained(page)
    picture = saved(page, "Save picture")
    assert b"N = 10" in picture and page.inner_text(".counts b").encode() in picture
    (alone.folder / "saved.svg").write_bytes(picture)
    page.goto(f"{alone.base}saved.svg")
    pixels = np.asarray(Image.open(io.BytesIO(page.screenshot())).convert("RGB"), dtype=int)
    assert np.sum(np.abs(pixels - [0x00, 0x7A, 0x58]).max(axis=2) < 30) > 500  # the measured band
    assert np.mean(pixels.max(axis=2) < 60) < 0.02  # a shape without its style would be black


def test_a_finger_on_a_control_scrolls_the_page_and_changes_nothing(show, alone, browser):
    address = show().url
    with browser.new_context(has_touch=True, is_mobile=True, reduced_motion="reduce") as phone:
        page = phone.new_page()
        page.set_viewport_size({"width": 390, "height": 844})
        page.goto(address)
        trained(page)
        finger = phone.new_cdp_session(page)
        for control in (page.locator("[name=time]"), page.locator("[name=N][value='300']")):
            page.evaluate("scrollTo(0, 0)")
            box = control.bounding_box()
            x, y = box["x"] + 20, box["y"] + box["height"] / 2
            for kind, up in [("Start", 0), *(("Move", 20 * k) for k in range(1, 6)), ("End", None)]:
                points = [] if up is None else [{"x": x, "y": y - up}]
                finger.send(
                    "Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points}
                )
            page.wait_for_function("scrollY > 40")
            assert page.input_value("[name=time]") == "20" and settings(page)["N"] == "10"


# The chapter's page


@pytest.fixture
def chapter(site):
    return next(site.rglob("explore.html"))


@pytest.mark.parametrize(("width", "height"), [(1280, 680), (390, 750)])
def test_the_figure_and_its_controls_are_on_the_first_screen(visit, site, chapter, width, height):
    page = visit(f"{chapter.relative_to(site).as_posix()}?N=10", width, dark=True, height=height)
    trained(page)
    assert page.evaluate("scrollY") == 0
    parts = ".lessons button, .panels > div, .keys span, [type=radio], [name=again], .panels text"
    boxes = page.locator(".mfsgd-live").evaluate(
        """(root, parts) => [...root.querySelectorAll(parts)]
            .filter((it) => it.checkVisibility()).map((it) => it.getBoundingClientRect())""",
        parts,
    )
    assert len(boxes) > 40
    assert all(b["height"] >= 12 and b["right"] <= width and b["bottom"] <= height for b in boxes)


def test_the_chapter_trains_from_a_file_with_no_network_and_prints_its_still(browser, chapter):
    with browser.new_context(offline=True, reduced_motion="reduce") as context:
        page = context.new_page()
        page.goto(f"{chapter.as_uri()}?N=10")
        choose(page, "N", 30)
        assert len(trained(page)) == COUNT and "explore.html?N=30&" in page.url
        assert saved(page, "Save numbers").startswith(b"N,batch_size")
        still = page.locator("#explore-ensemble img:visible")
        assert not still.count()
        page.emulate_media(media="print")
        assert still.count() == 1 and not page.locator(".mfsgd-live").is_visible()


def test_without_scripts_the_still_shows(browser, chapter):
    with browser.new_context(java_script_enabled=False, offline=True) as context:
        page = context.new_page()
        page.goto(chapter.as_uri())
        assert page.locator("#explore-ensemble img:visible").count() == 1
        assert not page.locator(".mfsgd-live").is_visible()
