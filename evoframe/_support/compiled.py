"""Kernels that Numba compiles, if the extra ``fast`` has installed it."""

from functools import cache
from importlib import import_module
from types import ModuleType

import numpy as np

# Loading Numba takes half a second, which a run with fewer genes in a batch never repays.
_LEAST_GENES = 5000


def compiled(module: str, genes: np.ndarray) -> ModuleType | None:
    """Return a module of single-precision kernels, or None if NumPy is to work on these genes."""
    suited = genes.dtype == np.float32 and genes.size >= _LEAST_GENES
    return _load(module) if suited else None


@cache
def _load(module: str) -> ModuleType | None:
    try:
        return None if import_module("numba").config.DISABLE_JIT else import_module(module)
    except (ImportError, RuntimeError):  # the second if there is nowhere to cache the kernels
        return None
