"""The values plotted by Descours, Guillin, Michel and Nectoux (JMLR 2024, CC BY 4.0).

They were read from the vector graphics of the paper: see `data/CREDIT.txt`.
"""

import csv
from importlib import resources

import xarray as xr


def _rows(name: str) -> list[dict[str, str]]:
    text = (resources.files(__package__) / "data" / name).read_text(encoding="utf-8")
    return list(csv.DictReader(text.splitlines()))


def figure1() -> dict[str, xr.Dataset]:
    """Return the boxplots of the variance V in the panels "regression" and "mnist".

    Each has `whisker_lo`, `q1`, `median`, `q3` and `whisker_hi` along `batch_size`.
    """
    panels = {}
    for panel in ("regression", "mnist"):
        rows = [row for row in _rows("figure1.csv") if row["panel"] == panel]
        panels[panel] = xr.Dataset(
            {
                name: ("batch_size", [float(row[name]) for row in rows])
                for name in ("whisker_lo", "q1", "median", "q3", "whisker_hi")
            },
            coords={"batch_size": [int(row["batch_size"]) for row in rows]},
        )
    return panels


def figure2() -> xr.Dataset:
    """Return the curves of ⟨|w|², ηᴺ_t⟩: `mean` and its error bar `halfwidth`, along (beta, t).

    `inset`, along t, is the curve for β = 3/4 less the curve for β = 1.
    """
    curves: dict[str, list[dict[str, str]]] = {}
    for row in _rows("figure2.csv"):
        curves.setdefault(row["beta"], []).append(row)
    inset = curves.pop("inset")
    figure = xr.Dataset(
        {
            name: (("beta", "t"), [[float(row[name]) for row in rows] for rows in curves.values()])
            for name in ("mean", "halfwidth")
        },
        coords={"beta": [float(beta) for beta in curves], "t": [float(row["t"]) for row in inset]},
    )
    return figure.assign(inset=("t", [float(row["mean"]) for row in inset]))
