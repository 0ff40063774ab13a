"""The paper's classification experiment: a wide ReLU network trained on MNIST by plain SGD."""

from mfsgd.mnist.data import load
from mfsgd.mnist.experiment import require, simulate
from mfsgd.mnist.prediction import predict

__all__ = ["load", "predict", "require", "simulate"]
