"""What a chapter's author uses."""

import lazy_loader

# Listing parameters and printing a citation need none of the names in __init__.pyi.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
