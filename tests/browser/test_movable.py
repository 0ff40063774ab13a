"""The two figures of chapters/explore.ipynb, moved as a reader would move them."""

import ast
import itertools
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import mfsgd
from mfsgd.book import movable, sources

PAGE = "chapters/explore.html"
FIGURES = ("weights", "regimes")
GIVEN = {p.name: ast.literal_eval(p.default) for p in sources.parameters(sources.read("explore"))}
TIMES = np.linspace(0, GIVEN["T"], 21)

MOVE = """(root, values) => Object.entries(values).forEach(([symbol, wanted]) => {
    const labels = [...root.querySelectorAll("label")];
    const input = labels.find((label) => label.textContent.endsWith(symbol)).control;
    for (let i = 0; i <= input.max; i++) {
        const text = input.getAttribute("aria-valuetext");
        if (Number(text.replaceAll(",", "").replace("inf", "Inf")) === wanted) return;
        input.value = i;
        input.dispatchEvent(new Event("input", {bubbles: true}));
    }
    if (Number(input.ariaValueText.replaceAll(",", "").replace("inf", "Inf")) !== wanted)
        throw new Error(`no position for ${symbol} = ${wanted}`);
})"""

# What a reader sees: the readings, and the first panel's marks measured against its grid lines.
SEEN = """(root) => {
    const panel = root.querySelector("svg");
    const [a, b] = panel.querySelectorAll("[data-y]");
    const [ya, yb] = [a, b].map((rule) => rule.y1.baseVal.value);
    const value = (y) => +a.dataset.y + (y - ya) * (b.dataset.y - a.dataset.y) / (yb - ya);
    const heights = (kind) => [...panel.querySelector(kind)?.points ?? []].map((p) => value(p.y));
    const readings = [...root.querySelectorAll("[data-name]")];
    return {
        ...Object.fromEntries(readings.map((cell) => [cell.dataset.name, +cell.dataset.value])),
        printed: readings.map((cell) => cell.textContent),
        centre: heights(".shift"), band: heights(".band"), limit: heights(".limit"),
        bars: [...panel.querySelectorAll(".bar")].map((bar) => value(bar.y.baseVal.value)),
        regime: root.querySelector("[aria-pressed=true]")?.textContent,
        warned: !!root.querySelector(".failing"),
    };
}"""


@pytest.fixture(scope="module")
def problem():
    data = mfsgd.TwoGaussians(d=GIVEN["d"], delta=GIVEN["delta"])
    return mfsgd.Problem(data, **{k: GIVEN[k] for k in ("activation", "init_scale", "alpha")})


@pytest.fixture(scope="module")
def theory(problem):
    return mfsgd.predict(problem, times=TIMES, observables="norm2")


def figure(page, name):
    return page.locator(f".mfsgd-movable[data-kind={name}]")


def seen(root, values):
    root.evaluate(MOVE, values)
    return root.evaluate(SEEN)


def test_every_slider_moves_the_picture_by_keyboard_and_by_mouse_but_not_the_axes(visit):
    page = visit(PAGE)
    for name, labels in zip(FIGURES, ["tN", ["N", "|B|", "β"]], strict=True):
        root = figure(page, name)
        picture, axes = root.locator("svg svg").first, root.locator(".rule, .axis:not(polyline)")
        scale = axes.evaluate_all("(lines) => lines.map((line) => line.outerHTML)")
        assert root.get_by_role("slider").count() == len(labels)
        root.get_by_role("slider").first.focus()
        for label in labels:
            slider = page.locator("input:focus")
            assert slider.evaluate("(input) => input.labels[0].textContent").endswith(label)
            pictures, texts = set(), set()
            for key in ("Home", "ArrowRight", "End"):
                page.keyboard.press(key)
                pictures.add(picture.inner_html())
                texts.add(spoken := slider.get_attribute("aria-valuetext"))
                shown = slider.evaluate("(input) => input.nextElementSibling.textContent")
                assert shown.replace("∞", "infinity") == spoken
            assert len(texts) == 3 and len(pictures) == 3, label
            before = root.inner_html()
            slider.click()
            assert root.inner_html() != before
            page.keyboard.press("Tab")
        assert axes.evaluate_all("(lines) => lines.map((line) => line.outerHTML)") == scale


def test_the_shift_and_the_band_are_those_of_the_solver(visit, theory):
    root, s = figure(visit(PAGE), "regimes"), GIVEN["noise_std"]
    regimes = {0.5: "β = ½", 0.525: "½ < β < ¾", 0.725: "½ < β < ¾", 0.75: "β = ¾"}
    regimes |= {0.775: "β > ¾", np.inf: "β > ¾"}
    for beta, (N, size) in itertools.product(regimes, [(10, 128), (2000, 4), (10**6, 1)]):
        shown = seen(root, {"N": N, "|B|": size, "β": beta})
        shift = theory.noise_shift(N, beta, s)["norm2"].values
        half = stats.norm.ppf(0.975) * np.sqrt(theory.variance(size, N, beta, s)["norm2"].values)
        assert shown["regime"] == regimes[beta]
        assert [shown["shift"], shown["half"]] == pytest.approx([shift[-1], half[-1]], rel=1e-3)
        assert float(shown["printed"][1]) == pytest.approx(half[-1], rel=0.006)
        close = dict(rel=1e-3, abs=1e-3)
        assert shown["centre"] == pytest.approx(shift, **close)
        assert shown["band"] == pytest.approx([*(shift + half), *(shift - half)[::-1]], **close)


def test_the_warning_comes_where_first_order_parts_from_the_full_solution(visit, theory):
    root, s = figure(visit(PAGE), "regimes"), GIVEN["noise_std"]
    warned = []
    for N, beta in [(100, 0.5), (10**6, 0.5), (10**6, 0.525), (10**6, 0.6)]:
        shown = seen(root, {"N": N, "β": beta})
        full = np.sqrt(N) * (theory.mean(N, beta, s) - theory.limit)
        left_out = abs((full - theory.noise_shift(N, beta, s))["norm2"].values[-1])
        assert shown["neglected"] == pytest.approx(left_out, rel=0.1, abs=0.005)
        assert shown["warned"] == (left_out > 0.05 * 2 * shown["half"])
        warned.append(shown["warned"])
    assert any(warned) and not all(warned)
    for button in root.get_by_role("button").all():
        button.press("Enter")
        assert button.get_attribute("aria-pressed") == "true"
        assert "Proved:" in root.get_by_role("status").inner_text()


def test_the_histogram_is_that_of_a_trained_network(visit, problem, theory):
    root = figure(visit(PAGE), "weights")
    data = root.evaluate("(root) => JSON.parse(root.querySelector('script').textContent)")
    sgd = {k: GIVEN[k] for k in ("batch_size", "beta", "noise_std", "seed")}
    sgd |= {"times": TIMES, "workers": 1, "progress": False}
    limit = theory.density()
    for i, k in [(0, 0), (1, 7), (2, 20)]:
        N, first = GIVEN["widths"][i], [i * GIVEN["replicas"]]
        runs = mfsgd.simulate(problem, N=N, observables="weights", replicas=first, **sgd)
        lengths = np.linalg.norm(runs["weights"].values[0, k], axis=-1)
        shown = seen(root, {"t": round(TIMES[k], 6), "N": N})
        assert shown["steps"] == runs.step[k]
        heights = np.histogram(lengths, data["edges"], density=True)[0]
        assert shown["bars"] == pytest.approx(heights, abs=1e-3)
        assert shown["limit"] == pytest.approx(np.interp(data["r"], limit.r, limit[k]), abs=5e-3)
        distance = stats.wasserstein_distance(lengths, limit.r, None, limit[k])
        assert shown["distance"] == pytest.approx(distance, rel=0.02)

    # The line for independent draws, against such draws.
    rng, masses = np.random.default_rng(0), limit.values[k] / limit.values[k].sum()
    draws = rng.choice(limit.r.values, (400, N), p=masses)
    distances = [stats.wasserstein_distance(each, limit.r, None, masses) for each in draws]
    assert shown["independent"] == pytest.approx(np.mean(distances), abs=4 * stats.sem(distances))


def test_on_a_phone_the_text_keeps_its_size_and_in_print_the_still_shows(visit):
    page = visit(PAGE, width=390, dark=True)
    for name in FIGURES:
        boxes = [text.bounding_box() for text in figure(page, name).locator("text").all()]
        assert all(b["height"] >= 12 and 0 <= b["x"] <= 390 - b["width"] for b in boxes)
        assert not page.locator(f"#explore-{name} img").is_visible()
    page.emulate_media(media="print")
    for name in FIGURES:
        assert page.locator(f"#explore-{name} img").is_visible()
        assert not figure(page, name).is_visible()


def test_without_scripts_the_still_shows(browser, site):
    with browser.new_context(java_script_enabled=False, offline=True) as context:
        page = context.new_page()
        page.goto((site / PAGE).as_uri())
        for name in FIGURES:
            assert page.locator(f"#explore-{name} img").is_visible()
            assert not figure(page, name).is_visible()


def test_no_noise_and_a_negative_drift_can_be_drawn(reader_of, tmp_path):
    for suffix in ("js", "css"):
        shutil.copy(Path(movable.__file__).parent / "static" / f"movable.{suffix}", tmp_path)
    parts = dict(times=[0, 1], var_init=[1, 1], var_sgd=[0, 0], var_noise=[0, 1], second_order=0)
    fragments = [movable.fragment("regimes", noise_std=s, drift=[0, -3], **parts) for s in (0, 2)]
    head = '<meta charset="utf-8"><link rel="stylesheet" href="movable.css">'
    html = f'<!doctype html>{head}{"".join(fragments)}<script src="movable.js"></script>'
    (tmp_path / "page.html").write_text(html, encoding="utf-8")
    reader = reader_of(tmp_path)
    roots = figure(reader.open("page.html"), "regimes").all()
    for root, shift in zip(roots, [0, -12], strict=True):
        assert seen(root, {"β": 0.75})["shift"] == pytest.approx(shift)
        assert "NaN" not in root.inner_html()
    assert not reader.faults
