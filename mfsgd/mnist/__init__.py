"""The paper's classification experiment: a wide ReLU network trained on MNIST by plain SGD."""

from mfsgd.mnist.data import load
from mfsgd.mnist.experiment import simulate

__all__ = ["load", "simulate"]
