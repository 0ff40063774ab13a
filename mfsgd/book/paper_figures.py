"""The figures at the paper's size: our runs, the published values and the theory together."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator

from mfsgd.book import style
from mfsgd.book.origin import Origin, spelled
from mfsgd.paper import estimates, published
from mfsgd.paper.protocols import Results

OURS, THEIRS = style.COLORS[:2]
CREDIT = "Published values are read from the paper by Descours et al. (2024), under CC BY 4.0."
_POINTS: dict[str, Any] = {"linestyle": "none", "markersize": 3.5, "elinewidth": 1, "capsize": 0}


def boxes(at: Any, color: Any, width: float = 0.12) -> dict[str, Any]:
    """Return the options of `boxplot` for boxes at the places `at` of a logarithmic axis."""
    line = {"color": color, "linewidth": 1.1}
    return {
        "positions": at,
        "widths": width * np.array(at),
        "manage_ticks": False,
        "showfliers": False,
        "patch_artist": True,
        "boxprops": {"facecolor": (color, 0.25), "edgecolor": color},
        "medianprops": line | {"linewidth": 1.8},
        "whiskerprops": line,
        "capprops": line,
    }


def log_axis(ax: Axes, ticks: Any, label: str = "batch size $|B|$") -> None:
    """Make the x axis logarithmic, with the given ticks alone."""
    ax.set(xscale="log", xlabel=label)
    ax.set_xticks(ticks, [str(tick) for tick in ticks])
    ax.set_xticks([], minor=True)


def _variances(ax: Axes, results: Results) -> None:
    """Draw the boxes of V, in millionths, with the published ones if they are comparable."""
    sizes = ticks = list(results.runs)
    V = [1e6 * results.final(B).var(axis=1) for B in sizes]
    ax.boxplot(V, whis=(0, 100), label="our runs", zorder=2.5, **boxes(sizes, OURS, 0.08))
    if results.as_published:
        theirs = 1e6 * estimates.published_boxes(results)
        keys = {"whislo": "whisker_lo", "med": "median", "whishi": "whisker_hi"}
        keys |= {"q1": "q1", "q3": "q3"}
        at = theirs["batch_size"].values.tolist()
        listed = [
            {key: theirs[name].sel(batch_size=B).item() for key, name in keys.items()} for B in at
        ]
        ax.bxp(listed, label="published", **boxes(at, THEIRS, 0.15))
        ticks = sorted({*sizes, *at})
    log_axis(ax, ticks)
    ax.set(xlim=(ticks[0] / 1.25, ticks[-1] * 1.25))
    ax.set(yscale="log", ylabel=r"variance $V\ \times\ 10^6$")
    ax.yaxis.set(major_locator=LogLocator(subs=(1, 2, 3, 5)), major_formatter="{x:g}")
    ax.set_yticks([], minor=True)


def _protocol_words(results: Results) -> str:
    s = results.settings
    return (
        f"A box holds the quartiles of {len(results.final(min(results.runs)))} values of $V$, each "
        f"from {s['replicas']:,} networks of width {s['N']:,}. Our whiskers reach the extremes."
    )


def _regression(results: Results) -> tuple[Figure, str, str]:
    figure, ax = style.subplots(height=4)
    _variances(ax, results)
    a, b = (
        1e6 * (1 - 1 / results.settings["replicas"]) * np.array(estimates.predicted_line(results))
    )
    low, high = ax.get_xlim()
    sizes = np.geomspace(low, high, 80)
    ax.plot(sizes, a + b / sizes, **style.THEORY, label="theory")
    ax.axhline(a, color="black", linestyle=":", linewidth=1.2, label=r"its floor, $|B| = \infty$")
    ax.legend(loc="upper right")
    caption = "The variance $V$ of the mean weight length, against the batch size."
    if results.protocol.name == "fig1-balanced":
        caption += " Each of our networks is trained on data that hold exactly half of each class."
    return (
        figure,
        f"{caption} {_protocol_words(results)} Nothing is fitted.",
        "Boxplots of the variance against the batch size, with a dashed predicted curve that falls "
        "towards a dotted floor.",
    )


def _mnist(results: Results) -> tuple[Figure, str, str]:
    figure, (left, right) = style.subplots(1, 2, height=3.8, width_ratios=(3, 2))
    _variances(left, results)
    left.legend(loc="upper right")
    sizes = list(results.runs)
    accuracy = [100 * runs["final_accuracy"].values for runs in results.runs.values()]
    right.boxplot(accuracy, whis=(0, 100), label="our runs", **boxes(sizes, OURS))
    log_axis(right, sizes)
    right.tick_params(axis="x", labelsize=8)
    right.set(xlim=left.get_xlim(), ylabel="test accuracy (%)")
    s = results.settings
    return (
        figure,
        f"MNIST after {s['steps']:,} steps at the learning rate {s['alpha']:g}, which is our "
        f"choice. Left: the variance $V$ of the mean output weight. {_protocol_words(results)} "
        "Right: the test accuracy of all the networks.",
        "Left, boxplots of the variance against the batch size, on logarithmic axes. Right, "
        "boxplots of the test accuracy against the batch size.",
    )


def _inset(ax: Axes, eta: estimates.Fluctuations, compared: bool) -> None:
    color = style.COLORS[list(eta.paths).index(0.75) % len(style.COLORS)]
    shift = eta.shift(0.75)
    if compared:
        theirs = published.figure2()
        ax.plot(theirs["t"], theirs["inset"], color=color, lw=1, label="_published")
    ax.errorbar(eta.t, shift.value, 2 * shift.error, **_POINTS, marker="s", c=color, label="_ours")
    ax.plot(eta.t, eta.predicted_shift(0.75), **style.THEORY, label="_theory")
    ax.set_title(rf"$\beta = 0.75$ less $\beta = {eta.base:g}$", fontsize=9, pad=3)
    ax.tick_params(labelsize=8)
    ax.grid(False)
    ax.spines[:].set_visible(True)


def _fluctuations(results: Results) -> tuple[Figure, str, str]:
    eta = estimates.Fluctuations(results)
    theirs = published.figure2() if results.as_published else None
    figure, (left, right) = style.subplots(1, 2, height=4.6, width_ratios=(3, 2))
    keys = []
    for i, (beta, paths) in enumerate(eta.paths.items()):
        name, color = rf"$\beta = {beta:g}$", style.COLORS[i % len(style.COLORS)]
        look = {"color": color, "marker": style.MARKERS[i % len(style.MARKERS)], **_POINTS}
        theory = style.THEORY | {"linewidth": 1, "label": f"_theory, {name}"}
        level, shift = estimates.mean(paths), eta.shift(beta)
        keys.append(left.errorbar(eta.t, level.value, **look, label=name))
        if beta in (eta.base, min(eta.paths)):  # the curves between them share this error
            low, high = level.value - 2 * level.error, level.value + 2 * level.error
            left.fill_between(eta.t, low, high, color=color, alpha=0.15, lw=0, label=f"_{name}")
        left.plot(eta.t, eta.predicted[beta], **theory)
        if beta != eta.base:
            right.errorbar(eta.t, shift.value, 2 * shift.error, **look, label=f"_ours, {name}")
            right.plot(eta.t, eta.predicted_shift(beta), **theory)
        if theirs is not None and beta in theirs["beta"]:
            line = {"color": color, "linewidth": 1, "label": f"_published, {name}"}
            left.plot(theirs["t"], theirs["mean"].sel(beta=beta), **line)
            if beta != eta.base == 1:
                right.plot(theirs["t"], estimates.published_shift(beta).value, **line)
    left.set(xlabel="time $t$", ylabel=r"mean of $\langle |w|^2, \eta^N_t \rangle$")
    right.set(xlabel="time $t$", ylabel=rf"the same, less that at $\beta = {eta.base:g}$")
    left.grid(False)
    right.set_yscale("symlog", linthresh=0.01, linscale=0.6)
    right.yaxis.set_major_formatter("{x:g}")
    if 0.75 in eta.paths and eta.base != 0.75:
        low, high = left.get_ylim()
        left.set_ylim(low, high + 0.15 * (high - low))
        _inset(left.inset_axes((0.14, 0.68, 0.42, 0.27)), eta, theirs is not None and eta.base == 1)
    kinds = [
        Line2D([], [], color="0.3", linestyle="none", marker="o", label="our runs"),
        Line2D([], [], label="theory", **style.THEORY),
        *([Line2D([], [], color="0.3", linewidth=1, label="published")] * (theirs is not None)),
    ]
    figure.legend(handles=keys, loc="outside upper center", ncols=min(len(keys), 5))
    figure.legend(handles=kinds, loc="outside lower center", ncols=3)
    return (
        figure,
        f"The mean fluctuation of {len(eta.paths[eta.base]):,} networks of width "
        f"{results.settings['N']:,} for each $\\beta$, against the solved limit, with two standard "
        "errors. Left: as in the paper. Our curves share their initial weights and data, and so "
        "their sampling error, which is shaded around the outer two. Right: the paired "
        "differences, on an axis that is logarithmic above 0.01. Nothing is fitted.",
        "Left, the mean fluctuation against time for each noise exponent, with an inset for three "
        "quarters. Right, each curve less the one with the least noise. Points are our runs, and "
        "dashed curves are the theory.",
    )


def origin(results: Results) -> Origin:
    """Return the settings of `results`, with the command that computes them from nothing."""
    protocol, settings = results.protocol, dict(results.settings)
    settings.pop("path", None)  # the digits are checked against a checksum, wherever they lie
    changed = [key for key, value in settings.items() if value != protocol.defaults[key]]
    options = "".join(f" -p {key} {spelled(settings[key])}" for key in changed)
    return Origin(f"mfsgd reproduce {protocol.name}{options}", settings)


def draw(results: Results) -> dict[str, Any]:
    """Return the figure of an experiment, as the arguments of `Chapter.figure`."""
    name = results.protocol.name
    drawer = {"fig1-mnist": _mnist, "fig2": _fluctuations}.get(name, _regression)
    figure, caption, alt = drawer(results)
    caption += f" {CREDIT}" * results.as_published
    return {
        "figure": figure,
        "name": name,
        "caption": caption,
        "alt": alt,
        "origin": origin(results),
    }
