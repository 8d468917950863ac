"""The compiled twin of `weighted_blx`. It rounds alike, and so gives the same children."""

import numpy as np
from numba import njit  # type: ignore[import-not-found, import-untyped, unused-ignore]

from evoframe._support.annotations import Array


@njit(cache=True, nogil=True)
def weighted_blx(
    first: Array, second: Array, share: Array, draws: Array, alpha: float, low: float, high: float
) -> Array:
    """Cross rows of selectors and then coefficients, in single precision."""
    size, children = draws.shape[2], np.empty((2, *first.shape), np.float32)
    reach, width, half = np.float32(alpha), np.float32(1 + 2 * alpha), np.float32(0.5)
    for pair in range(len(first)):
        chance = share[pair]
        for child in range(2):
            for s in range(size):
                c = np.uint64(size + s)  # an unsigned index needs no test for counting from the end
                s1, c1, s2, c2 = first[pair, s], first[pair, c], second[pair, s], second[pair, c]
                agree, u = (s1 >= half) == (s2 >= half), draws[child, pair, s]
                blended = min(max((width * u - reach) * (c2 - c1) + c1, low), high)
                selector, coefficient = (s1, c1) if u < chance else (s2, c2)
                children[child, pair, s] = np.float32(s1 >= half) if agree else selector
                children[child, pair, c] = blended if agree else coefficient
    return children
