"""`SignCounter` for Numba: the same quick tests, a row at a time, on its nonzero terms alone."""

import numpy as np
from numba import njit  # type: ignore[import-not-found, import-untyped, unused-ignore]

from evoframe._support.arrays import Array

_TOLERANCE = 2.0**-20
_ROUNDING = 2.0**-18  # outweighs that of a range, which is found in single precision
_ANY_ORDER = {"contract", "reassoc", "nnan", "nsz"}  # `_TOLERANCE` covers sums in any order


@njit(cache=True, nogil=True)
def terms_in_use(genes: Array) -> tuple[Array, Array]:
    """Return the terms that any individual has, and how many each individual has."""
    size = genes.shape[1] // 2
    users, n_terms = np.zeros(size, np.int32), np.empty(len(genes), np.int32)
    for j in range(len(genes)):
        selectors, count = genes[j], np.int32(0)
        for i in range(size):
            present = np.int32(selectors[i] >= np.float32(0.5))
            users[i] += present
            count += present
        n_terms[j] = count
    return np.flatnonzero(users), n_terms


@njit(cache=True, nogil=True)
def masked(genes: Array, used: Array) -> Array:
    """Return each individual's coefficients of the terms in use, and zero where one is absent."""
    size, weights = genes.shape[1] // 2, np.empty((len(genes), len(used)), np.float32)
    places = used.astype(np.uint32)  # an unsigned index needs no test for counting from the end
    for j in range(len(genes)):
        selectors, coefficients, row = genes[j, :size], genes[j, size:], weights[j]
        for k in range(len(places)):
            row[k] = coefficients[places[k]] * np.float32(selectors[places[k]] >= np.float32(0.5))
    return weights


@njit(cache=True, nogil=True)
def add_rows(total: Array, rows: Array, part: Array) -> None:
    """Add each row of `part` to the row of `total` that `rows` names."""
    for i, row in enumerate(rows):
        target, source = total[row], part[i]
        for j in range(len(source)):
            target[j] += source[j]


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
    middle, reach = _ranges(weights, lengths, used, signed)
    tolerance = np.float32(_TOLERANCE) * lengths.max()
    counts, outputs = np.zeros(n, np.int32), np.empty(n, np.float32)
    terms, factors, settled = np.zeros(n_used + 4, np.intp), np.zeros(n_used + 4, np.float32), 0
    for row in range(len(positive)):
        if abs(middle[row]) > reach[row]:
            settled += middle[row] > 0
            continue
        found = 0
        for k in range(n_used):
            terms[found], factors[found] = k, signed[used[k], row]
            found += factors[found] != 0
        factors[found : found + 4] = 0
        outputs[:] = 0
        for k in range(0, found, 4):
            a, b, c, d = factors[k], factors[k + 1], factors[k + 2], factors[k + 3]
            p, q = weights[terms[k]], weights[terms[k + 1]]
            r, s = weights[terms[k + 2]], weights[terms[k + 3]]
            for j in range(n):
                outputs[j] += a * p[j] + b * q[j] + c * r[j] + d * s[j]
        doubtful = 0
        for j in range(n):
            counts[j] += outputs[j] > tolerance
            doubtful += abs(outputs[j]) <= tolerance
        if doubtful:
            _add_exact(
                counts, np.abs(outputs) <= tolerance, weights, used, values[:, row], positive[row]
            )
    return counts + settled


@njit(cache=True, nogil=True, fastmath=_ANY_ORDER)
def _ranges(weights: Array, lengths: Array, used: Array, signed: Array) -> tuple[Array, Array]:
    """The middle of each row's outputs and how far from it they may lie, at a length of 1."""
    middle, reach = np.zeros(signed.shape[1]), np.full(signed.shape[1], 1e-30)
    for k, term in enumerate(used):
        low = high = weights[k, 0] / lengths[0]
        for j in range(len(lengths)):
            direction = weights[k, j] / lengths[j]
            low, high = min(low, direction), max(high, direction)
        for row in range(len(middle)):
            middle[row] += (high + low) * signed[term, row]
            reach[row] += (high - low + _ROUNDING) * abs(signed[term, row])
    return middle, reach


@njit(cache=True, nogil=True)
def _add_exact(
    counts: Array, doubtful: Array, weights: Array, used: Array, values: Array, positive: bool
) -> None:
    """Judge one row in double precision, for the polynomials in doubt."""
    for j in np.flatnonzero(doubtful):
        output = 0.0
        for k, term in enumerate(used):
            output += values[term] * weights[k, j]
        counts[j] += (output > 0) == positive
