"""The compiled twin of `weighted_blx`. It rounds alike, and so gives the same children."""

import numpy as np
from numba import njit  # type: ignore[import-not-found, import-untyped, unused-ignore]

from evoframe._support.arrays import Array


@njit(cache=True, nogil=True)
def weighted_blx(
    first: Array, second: Array, share: Array, draws: Array, alpha: float, low: float, high: float
) -> Array:
    """Cross rows of selectors and then coefficients, in single precision."""
    size, children = draws.shape[2], np.empty((2, *first.shape), np.float32)
    reach, width, half = np.float32(alpha), np.float32(1 + 2 * alpha), np.float32(0.5)
    for pair in range(len(first)):
        s1, c1 = first[pair, :size], first[pair, size:]
        s2, c2 = second[pair, :size], second[pair, size:]
        for child in range(2):
            s, c, u = children[child, pair, :size], children[child, pair, size:], draws[child, pair]
            chance = share[pair]
            # Two loops that load every value before they choose, so that both are vectorised.
            for i in range(size):
                a, b = s1[i], s2[i]
                inherited = a if u[i] < chance else b
                rounded = np.float32(1) if a >= half else np.float32(0)
                s[i] = rounded if (a >= half) == (b >= half) else inherited
            for i in range(size):
                x, y = c1[i], c2[i]
                inherited = x if u[i] < chance else y
                blended = (x - reach * (y - x)) + u[i] * (width * (y - x))
                blended = min(max(blended, low), high)
                c[i] = blended if (s1[i] >= half) == (s2[i] >= half) else inherited
    return children
