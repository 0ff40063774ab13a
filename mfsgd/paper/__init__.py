"""The figures of Descours, Guillin, Michel and Nectoux (2024), at the paper's size."""

from mfsgd.paper.fig1_balanced import Balanced
from mfsgd.paper.fig1_mnist import Mnist
from mfsgd.paper.fig1_mnist_settings import MnistSettings
from mfsgd.paper.fig1_regression import Regression
from mfsgd.paper.fig2 import Fluctuations
from mfsgd.paper.figure import PaperFigure, published

__all__ = ["FIGURES", "PaperFigure", "published"]

FIGURES: dict[str, type[PaperFigure]] = {
    figure.name: figure for figure in (Regression, Mnist, Fluctuations, Balanced, MnistSettings)
}
