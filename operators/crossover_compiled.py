"""The compiled twin of `weighted_blx`. It rounds alike, and so gives the same children."""

import numpy as np
from numba import njit  # type: ignore[import-not-found, import-untyped, unused-ignore]

from evoframe._support.arrays import Array


@njit(cache=True, nogil=True)
def weighted_blx(first: Array, second: Array, share: Array, draws: Array, alpha: float) -> Array:
    """Cross rows of selectors and then coefficients, in single precision."""
    size, children = draws.shape[2], np.empty((2, *first.shape), np.float32)
    reach, width = np.float32(alpha), np.float32(1 + 2 * alpha)
    for pair in range(len(first)):
        one, other, chance = first[pair], second[pair], share[pair]
        s1, c1, s2, c2 = one[:size], one[size:], other[:size], other[size:]
        for child in range(2):
            s, c, u = children[child, pair, :size], children[child, pair, size:], draws[child, pair]
            # Every value is loaded and chosen without a branch, so that the loop is vectorised.
            for i in range(size):
                a, b, x, y = s1[i], s2[i], c1[i], c2[i]
                present = a >= np.float32(0.5)
                agree, from_second = present == (b >= np.float32(0.5)), u[i] >= chance
                blended = (x - reach * (y - x)) + u[i] * (width * (y - x))
                selector, coefficient = b if from_second else a, y if from_second else x
                s[i] = np.float32(present) if agree else selector
                c[i] = blended if agree else coefficient
    return children
