import pytest

from mfsgd.paper import FIGURES


@pytest.fixture(scope="session")
def stored():
    """The figures as shipped. They keep what they solve, so each is solved once."""
    return {name: figure.stored() for name, figure in FIGURES.items()}


@pytest.fixture(scope="module", autouse=True)
def in_this_process():
    """Starting workers would take longer than these small ensembles do."""
    with pytest.MonkeyPatch.context() as environment:
        environment.setenv("MFSGD_WORKERS", "1")
        environment.delenv("MFSGD_MNIST_DIR", raising=False)
        yield
