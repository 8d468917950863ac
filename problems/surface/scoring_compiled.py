"""`SignCounter` for Numba: the same quick tests, a row at a time, on its nonzero terms alone."""

import numpy as np
from numba import njit  # type: ignore[import-not-found, import-untyped, unused-ignore]

from evoframe._support.annotations import Array

_TOLERANCE = np.float32(2**-20)
_ROUNDING = 2.0**-18
_ANY_ORDER = {"contract", "reassoc", "nnan", "nsz"}  # `_TOLERANCE` covers sums in any order


@njit(cache=True, nogil=True)
def terms_in_use(genes: Array) -> tuple[Array, Array]:
    """Return the terms that any individual has, and how many each individual has."""
    size = genes.shape[1] // 2
    users, n_terms = np.zeros(size, np.int32), np.empty(len(genes), np.int32)
    for j in range(len(genes)):
        count = np.int32(0)
        for i in range(size):
            present = np.int32(genes[j, i] >= np.float32(0.5))
            users[i] += present
            count += present
        n_terms[j] = count
    return np.flatnonzero(users), n_terms


@njit(cache=True, nogil=True)
def masked(genes: Array, used: Array) -> Array:
    """Return each individual's coefficients of the terms in use, and zero where one is absent."""
    weights = np.empty((len(genes), len(used)), np.float32)
    # An unsigned index needs no test for counting from the end.
    s, c = used.astype(np.uint32), (used + genes.shape[1] // 2).astype(np.uint32)
    for j in range(len(genes)):
        for k in range(len(used)):
            weights[j, k] = genes[j, c[k]] * np.float32(genes[j, s[k]] >= np.float32(0.5))
    return weights


@njit(cache=True, nogil=True, fastmath=_ANY_ORDER)
def count_right(
    weights: Array, used: Array, signed: Array, values: Array, positive: Array
) -> Array:
    """Count the rows that each column of `weights` gets right."""
    n_used, n = weights.shape
    lengths = np.full(n, 1e-30, np.float32)
    for k in range(n_used):
        for j in range(n):
            lengths[j] += weights[k, j] * weights[k, j]
    lengths = np.sqrt(lengths)
    middle, reach = _ranges(weights, np.float32(1) / lengths, used, signed)
    tolerance = _TOLERANCE * lengths.max()
    counts, outputs, settled = np.zeros(n, np.int32), np.empty(n, np.float32), 0
    terms, factors = np.zeros(n_used + 4, np.uint32), np.zeros(n_used + 4, np.float32)
    for row in range(len(positive)):
        if abs(middle[row]) >= reach[row]:
            settled += middle[row] > 0 if reach[row] else not positive[row]
            continue
        found = 0
        for k in range(n_used):
            terms[found], factors[found] = k, signed[used[k], row]
            found += factors[found] != 0
        factors[found : found + 4] = 0
        outputs[:] = 0
        for k in range(0, found, 4):
            a, b, c, d = factors[k], factors[k + 1], factors[k + 2], factors[k + 3]
            p, q, r, s = terms[k], terms[k + 1], terms[k + 2], terms[k + 3]
            for j in range(n):
                outputs[j] += (
                    a * weights[p, j] + b * weights[q, j] + c * weights[r, j] + d * weights[s, j]
                )
        in_doubt = False
        for j in range(n):
            counts[j] += outputs[j] > tolerance
            in_doubt |= abs(outputs[j]) <= tolerance
        for j in range(n if in_doubt else 0):
            if abs(outputs[j]) <= tolerance:
                exact = 0.0
                for k in terms[:found]:
                    exact += values[used[k], row] * weights[k, j]
                counts[j] += (exact > 0) == positive[row]
    return counts + settled


@njit(cache=True, nogil=True, fastmath=_ANY_ORDER)
def _ranges(weights: Array, scales: Array, used: Array, signed: Array) -> tuple[Array, Array]:
    """The middle of each row's outputs and how far from it they may lie, at a length of 1."""
    middle, reach = np.zeros(signed.shape[1]), np.zeros(signed.shape[1])
    for k, term in enumerate(used):
        low = high = weights[k, 0] * scales[0]
        for j in range(len(scales)):
            low, high = min(low, weights[k, j] * scales[j]), max(high, weights[k, j] * scales[j])
        for row in range(len(middle)):
            middle[row] += (high + low) * signed[term, row]
            reach[row] += (high - low + _ROUNDING) * abs(signed[term, row])
    return middle, reach
