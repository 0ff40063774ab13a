"""The look of the book's figures."""

from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
"""From Okabe and Ito's palette, which readers with colour blindness can tell apart."""

MARKERS = ("o", "s", "^", "D", "v", "P")

THEORY: dict[str, Any] = {"color": "black", "linestyle": "--", "linewidth": 1.4, "zorder": 3}
"""How a prediction is drawn: `ax.plot(t, limit, **THEORY)`."""

WIDTH = 7.2
DPI = 160

_SETTINGS: dict[Any, Any] = {
    "axes.prop_cycle": cycler(color=COLORS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.titlesize": 10,
    "axes.formatter.use_mathtext": True,
    "axes.formatter.useoffset": False,
    "errorbar.capsize": 2,
    "font.size": 10,
    "grid.color": "0.92",
    "image.cmap": "viridis",
    "legend.fontsize": 9,
    "legend.frameon": False,
    "lines.linewidth": 1.6,
    "lines.markersize": 4.5,
    "xtick.labelsize": 9,
    "ytick.labelsize": 9,
}


def subplots(nrows: int = 1, ncols: int = 1, *, height: float = 0, **options: Any) -> Any:
    """Return a figure as wide as the page, in the book's style, and its axes.

    `height` is in inches, and `options` go to matplotlib's `Figure.subplots`. The figure is
    unknown to pyplot, so it appears only when it is given to `Chapter.figure`.
    """
    mpl.rcdefaults()
    mpl.rcParams.update(_SETTINGS)
    height = height or (3.4 if ncols == nrows == 1 else 0.5 + 2.6 * nrows)
    figure = Figure(figsize=(WIDTH, height), dpi=DPI, layout="constrained")
    FigureCanvasAgg(figure)
    return figure, figure.subplots(nrows, ncols, **options)


def shades(count: int) -> list[Any]:
    """Return `count` colours from light to dark, for an ordered family such as widths or times."""
    return list(mpl.colormaps["viridis"](np.linspace(0.05, 0.8, count)))[::-1]
