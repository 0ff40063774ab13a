"""own_problem at its defaults: python tests/benchmarks/own_problem.py

The five public tables need scikit-learn and statsmodels. They were fixed before the chapter's rule
for the rate and the time was written.
"""

from pathlib import Path

import pandas as pd

ROOT = Path(__file__).parents[2]


def public_tables():
    """Yield each table's name, its rows and its target."""
    from sklearn.datasets import load_breast_cancer, load_diabetes
    from statsmodels.datasets import anes96, randhie

    yield "Diabetes", load_diabetes(as_frame=True, scaled=False).frame, "target"
    yield "Breast cancer", load_breast_cancer(as_frame=True).frame, "target"
    penguins = pd.read_csv(ROOT / "chapters/data/penguins.csv")
    yield "Penguins", penguins.drop(columns=["species", "island", "year"]).dropna(), "sex"
    yield "1996 election survey", anes96.load_pandas().data, "vote"
    yield "RAND health insurance", randhie.load_pandas().data, "mdvis"
