"""The figures of Descours, Guillin, Michel and Nectoux (2024), at the paper's size."""

from mfsgd.paper.claim import Claim
from mfsgd.paper.fig1_balanced import Balanced
from mfsgd.paper.fig1_mnist import Mnist
from mfsgd.paper.fig1_mnist_settings import MnistSettings
from mfsgd.paper.fig1_regression import Regression
from mfsgd.paper.fig2 import Fluctuations
from mfsgd.paper.figure import PaperFigure

FIGURES: dict[str, type[PaperFigure]] = {
    figure.name: figure for figure in (Regression, Mnist, Fluctuations, Balanced, MnistSettings)
}


def summary(found: dict[str, list[Claim]]) -> dict[str, str]:
    """Return the verdict on each of the paper's own figures, as words that follow its name."""
    words: dict[str, list[str]] = {}
    for name, figure in FIGURES.items():
        if name in found:
            words.setdefault(figure.variant_of or name, []).append(figure.verdict(found[name]))
    return {name: " ".join(sentences) for name, sentences in words.items()}
