"""A pluggable evolutionary framework on DEAP, with readable and class-fair models."""

from pathlib import Path

import lazy_loader

from evoframe._version import __version__ as __version__

# A checkout made without symlinks has `operators` and `problems` only beside this package.
if not Path(__file__).with_name("operators").is_dir():
    __path__.append(str(Path(__file__).parents[1]))

# The names in __init__.pyi load on first use, so that `evoframe --help` imports no numeric library.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
