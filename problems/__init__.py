"""Problems: each gives a genome and its evaluation, and makes a toolbox for any strategy."""

import lazy_loader

# The names in __init__.pyi load on first use, so that `minimize` imports no table model.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
