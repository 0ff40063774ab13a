"""Mini-batch and noisy SGD in wide two-layer networks: simulation, and the limit it tends to."""

import lazy_loader

# The names in __init__.pyi load at their first use, so the command line is up before slow imports.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
