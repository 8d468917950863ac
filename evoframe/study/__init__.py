"""Comparisons of models or of optimisers, with stored cells, statistics and reports."""

import lazy_loader

# The names in __init__.pyi load on first use, so that workers start without the plots.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
