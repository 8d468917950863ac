"""`cross_dual` for Numba, in single precision. It rounds alike, and so gives the same children."""

import numpy as np
from numba import njit  # type: ignore[import-not-found, import-untyped, unused-ignore]

from evoframe._support.arrays import Array


def cross_rows(
    genes: Array,
    couples: Array,
    thresholds: Array,
    alpha: float,
    rng: np.random.Generator,
    out: Array,
    limits: tuple[float, float],
) -> Array:
    """Write the first and then the second children of `couples`, and tell which of them are new.

    `rng` must be SFC64's. A draw of its pair's threshold or more copies from the second parent.
    """
    state = rng.bit_generator.state
    numbers = np.array([1 + 2 * alpha, alpha, *limits], np.float32)
    new = _cross(genes, couples[0], couples[1], thresholds, numbers, state["state"]["state"], out)
    rng.bit_generator.state = state
    return new


@njit(cache=True, nogil=True)
def _draw(state: Array, words: Array) -> None:
    """SFC64, as NumPy has it. Calling NumPy's for each word takes three times as long."""
    a, b, c, counter = state[0], state[1], state[2], state[3]
    for i in range(len(words)):
        words[i] = word = a + b + counter
        counter += np.uint64(1)
        a = b ^ (b >> np.uint64(11))
        b = c + (c << np.uint64(3))
        c = ((c << np.uint64(24)) | (c >> np.uint64(40))) + word
    state[0], state[1], state[2], state[3] = a, b, c, counter


@njit(cache=True, nogil=True)
def _cross(
    genes: Array,
    first: Array,
    second: Array,
    thresholds: Array,
    numbers: Array,
    state: Array,
    out: Array,
) -> Array:
    n_pairs, size = len(first), genes.shape[1] // 2
    widening, alpha, low, high = numbers[0], numbers[1], numbers[2], numbers[3]
    words = np.empty(n_pairs * size, np.uint64)
    _draw(state, words)
    draws, new = words.view(np.uint32).reshape(2 * n_pairs, size), np.zeros(2 * n_pairs, np.bool_)
    for pair in range(n_pairs):
        one, other, threshold = genes[first[pair]], genes[second[pair]], thresholds[pair]
        s1, c1, s2, c2 = one[:size], one[size:], other[:size], other[size:]
        for row in (pair, pair + n_pairs):
            bits, selectors, coefficients = draws[row], out[row, :size], out[row, size:]
            # Every value is loaded and chosen without a branch, so that the loop is vectorised.
            for i in range(size):
                a, b, x, y = s1[i], s2[i], c1[i], c2[i]
                draw = np.float32(np.int32(bits[i] >> 8)) * np.float32(2.0**-24)
                blended = draw * ((y - x) * widening) + (x - (y - x) * alpha)
                present = a >= np.float32(0.5)
                agreed, switched = present == (b >= np.float32(0.5)), draw >= threshold
                selector, coefficient = b if switched else a, y if switched else x
                exact = np.float32(1) if present else np.float32(0)
                selectors[i] = exact if agreed else selector
                coefficients[i] = min(max(blended, low), high) if agreed else coefficient
            parent = one if row == pair else other
            for i in range(2 * size - 1, -1, -1):
                if out[row, i] != parent[i]:
                    new[row] = True
                    break
    return new
