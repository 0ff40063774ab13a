"""A figure laid out again for a phone: its panels in one column, and no label too small to read."""

import copy
import re
import textwrap
from itertools import pairwise
from typing import Any

from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import FixedLocator
from matplotlib.transforms import offset_copy

WIDTH, PANEL = 3.8, 2.5
"""In inches: the width of the picture, and the height of each of several panels."""

POINTS = 9
"""The least size of a text, which is over 11 px where the picture is 342 px wide."""


def _inches(artist: Any) -> Any:
    figure = artist.get_figure(root=True)
    return artist.get_window_extent().transformed(figure.dpi_scale_trans.inverted())


def _panels(figure: Figure) -> list[Any]:
    return [ax for ax in figure.axes if ax.get_subplotspec() and not hasattr(ax, "_colorbar")]


def _shared_label(ax: Any, axis: str) -> str:
    """Return the label of an axis, which may stand on another that it is shared with."""
    others = getattr(ax, f"get_shared_{axis}_axes")().get_siblings(ax)
    return next(filter(None, (getattr(a, f"get_{axis}label")() for a in [ax, *others])), "")


def _stack(figure: Figure) -> None:
    """Put the panels in one column, each with the labels that it shared with its neighbours."""
    panels = _panels(figure)
    specs: dict[Any, Any] = {ax: ax.get_subplotspec() for ax in panels}
    places = {ax: (spec.rowspan.start, spec.colspan.start) for ax, spec in specs.items()}
    # Where the top row alone has titles or legends, each heads a column that stays together.
    headed = {row for ax, (row, _) in places.items() if ax.get_title() or ax.get_legend()} == {0}
    order = sorted(set(places.values()), key=lambda place: place[::-1] if headed else place)
    labels = {ax: [_shared_label(ax, axis) for axis in "xy"] for ax in panels}
    grid = figure.add_gridspec(max(len(order), 1), 1)
    for ax in panels:
        ax.set_subplotspec(grid[order.index(places[ax])])
        for axis, label, side in zip(
            (ax.xaxis, ax.yaxis), labels[ax], ("bottom", "left"), strict=True
        ):
            if axis.get_label_position() == side:
                axis.set_label_text(label).set_visible(True)
                axis.set_tick_params(which="both", label1On=True)
                axis.get_offset_text().set_visible(True)
    figure.set_layout_engine("constrained", h_pad=0.08)
    figure.set_size_inches(WIDTH, 0.6 + PANEL * max(len(order), 1))


def _narrow(legend: Any, room: float) -> None:
    """Deal a legend's entries into fewer columns, until it is at most `room` inches wide."""
    for text in legend.texts:
        _wrap(text, room - 0.6)
    columns = legend.get_children()[0].get_children()[-1].get_children()
    entries = [entry for column in columns for entry in column.get_children()]
    while len(columns) > 1 and _inches(legend).width > room:
        rows = -(-len(entries) // (len(columns) - 1))
        del columns[-(-len(entries) // rows) :]
        for i, column in enumerate(columns):
            column.get_children()[:] = entries[i * rows : (i + 1) * rows]


def _wrap(text: Text, room: float) -> None:
    """Break a text that is longer than `room` inches, between words and never within maths."""
    if text.get_text() and (length := max(_inches(text).size)) > room:
        parts = re.split(r"(?<!\\)\$", text.get_text())
        held = "$".join(p.replace(" ", "\0") if i % 2 else p for i, p in enumerate(parts))
        width = max(1, int(0.9 * len(held) * room / length))
        lines = textwrap.fill(held, width, break_long_words=False, break_on_hyphens=False)
        text.set_text(lines.replace("\0", " "))


def _place_legends(figure: Figure, widths: dict[Any, float]) -> None:
    """Fit the legends, given the share of the page that each panel had."""
    outside = list(figure.legends)
    for legend in outside:
        if getattr(legend, "_outside_loc", None) in ("left", "right"):
            legend.set_loc("outside lower center")
        _narrow(legend, WIDTH - 0.1)
    for ax, width in widths.items():
        if inner := ax.get_legend():
            _narrow(inner, WIDTH - 0.8)
            # In a panel that has shrunk, a legend would cover what it once left free.
            if width > 0.6:
                below = offset_copy(ax.transAxes, figure, y=-30, units="points")
                inner.set_loc("upper center")
                inner.set_bbox_to_anchor((0.5, 0), below)
                outside.append(inner)
    figure.set_figheight(figure.get_figheight() + sum(_inches(each).height for each in outside))


def _thin_ticks(ax: Any) -> None:
    """Where fixed ticks crowd each other, leave every other one out, and again if need be."""
    while isinstance(ax.xaxis.get_major_locator(), FixedLocator):
        labels = ax.get_xticklabels()
        if not any(_inches(a).overlaps(_inches(b)) for a, b in pairwise(labels)):
            return
        limits = ax.get_xlim()
        ax.set_xticks(ax.get_xticks()[::2], [label.get_text() for label in labels[::2]])
        ax.set_xlim(limits)


def stacked(wide: Figure) -> Figure:
    """Return a copy of a figure that has been drawn, for a narrow screen."""
    figure = copy.deepcopy(wide)
    panels = _panels(figure)
    widths = {ax: ax.get_position().width for ax in panels}
    _stack(figure)
    for ax in figure.axes:
        ax.tick_params(which="both", labelsize=POINTS)
    for text in figure.findobj(Text):
        text.set_fontsize(max(POINTS, float(text.get_fontsize())))
    for ax in panels:
        for text, room in (
            (ax.title, WIDTH - 0.8),
            (ax.xaxis.label, WIDTH - 0.8),
            (ax.yaxis.label, PANEL - 0.2),
        ):
            _wrap(text, room)
    for text in figure.texts:
        _wrap(text, WIDTH - 0.2)
    _place_legends(figure, widths)
    figure.draw_without_rendering()
    for ax in panels:
        _thin_ticks(ax)
    return figure
