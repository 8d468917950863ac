"""Kernels that Numba compiles, if the extra ``fast`` has installed it."""

from functools import cache
from importlib import import_module
from types import ModuleType

# Loading Numba takes half a second, which a run with fewer genes in a generation never repays.
_LEAST_GENES = 5000


def compiled(module: str, n_genes: int) -> ModuleType | None:
    """Return a module of kernels for work on so many genes, or None if NumPy is to do it."""
    return _load(module) if n_genes >= _LEAST_GENES else None


@cache
def _load(module: str) -> ModuleType | None:
    try:
        return None if import_module("numba").config.DISABLE_JIT else import_module(module)
    except (ImportError, RuntimeError):  # the second if there is nowhere to cache the kernels
        return None
