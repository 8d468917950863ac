"""Accuracy or R² of many polynomials at once, from the values of their terms.

A scorer takes coefficients of shape (n, equations, terms in use), and which terms those are.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from evoframe._support.arrays import Array
from evoframe.problems.training import TrainingSet

_BLOCK_BYTES = 2**18  # this many bytes of outputs stay in the cache while they are judged
_MOST_OUTPUTS = 2**24  # 64 MiB at once; fewer would reread a long table more often
_FEW_TERMS = 16
_RARE = 0.08  # a term that is nonzero on at most this share of rows is quicker as a sparse one
_TINY = np.finfo(float).tiny
_ROUNDING = 1e-12
_DOUBT = np.float32(2**-20)  # sixteen roundings of a single-precision number up to 1


class Scorer:
    """Any task and any weights, in double precision. `values` has shape (terms, rows)."""

    def __init__(self, data: TrainingSet, values: Array) -> None:
        self._data = data
        self._values = values

    def __call__(self, coefficients: Array, used: Array) -> Array:
        """Return each polynomial's accuracy or, for regression, its R² floored at 0."""
        data = self._data
        mean = self._sums(coefficients, used, data.weights) / len(data.y)
        # The target is standardised, so R² is one minus the mean squared error.
        return mean if data.classes is not None else np.maximum(1 + mean, 0)

    def class_rates(self, coefficients: Array, used: Array) -> Array:
        """Return the share of each class that each polynomial gets right; NaN without rows."""
        sums = self._sums(coefficients, used, self._membership)
        with np.errstate(invalid="ignore"):
            return np.minimum(sums / self._membership.sum(axis=0), 1.0)

    @cached_property
    def shares(self) -> Array:
        """Each class's share of the weight."""
        return self._membership.mean(axis=0)

    @cached_property
    def _membership(self) -> Array:
        data = self._data
        assert data.classes is not None
        return (data.y[:, None] == np.arange(len(data.classes))) * data.weights[:, None]

    def _sums(self, coefficients: Array, used: Array, weights: Array) -> Array:
        """Add up hits, or squared errors negated, with a weight or a row of weights for each."""
        data, total = self._data, np.zeros((len(coefficients), *weights.shape[1:]))
        for rows, outputs in _outputs(coefficients, self._values, used):
            if data.classes is None:
                merit = -((outputs[:, 0] - data.y[rows]) ** 2)
            elif data.n_equations == 1:
                merit = (outputs[:, 0] > 0) == (data.y[rows] == 1)
            else:
                merit = outputs.argmax(axis=1) == data.y[rows]
            total += merit @ weights[rows]
        return total


class SignCounter(Scorer):
    """The same accuracies, sooner, for two classes and equal weights.

    Only an output's sign matters. A quick test settles most rows for all the polynomials at once,
    and double precision is spent on the rest.
    """

    def __init__(self, data: TrainingSet, values: Array) -> None:
        super().__init__(data, values)
        self._positive = data.y == 1
        # On rows of length 1, single precision is off by a known share of the coefficients' length.
        lengths = np.sqrt(np.einsum("ij,ij->j", values, values))
        self._signed = np.empty(values.shape, dtype=np.float32)
        np.divide(values, np.where(self._positive, lengths, -lengths), out=self._signed)
        # Products of indicators are zero on most rows.
        self._is_rare = np.count_nonzero(values, axis=1) <= _RARE * len(lengths)
        self._rare = csr_array(self._signed[self._is_rare])
        self._place_among_rare = np.cumsum(self._is_rare) - 1

    def __call__(self, coefficients: Array, used: Array) -> Array:
        n_rows = len(self._positive)
        step = max(_MOST_OUTPUTS // n_rows, 1)
        starts = range(0, len(coefficients), step)
        counts = [self._count(coefficients[at : at + step, 0].T, used) for at in starts]
        return np.concatenate(counts) / n_rows

    def _count(self, weights: Array, used: Array) -> Array:
        """Count the rows that each column of `weights` gets right."""
        right, open_rows = self._quick_count(weights, used)
        weights = weights.astype(float, copy=False)
        for block in _row_blocks(len(open_rows), weights.shape[1], len(used)):
            rows = open_rows[block]
            answers = self._values[used[:, None], rows].T @ weights > 0
            right += _column_counts(answers == self._positive[rows, None])
        return right

    def _quick_count(self, weights: Array, used: Array) -> tuple[Array, Array]:
        """Return the counts on the rows that a quick test settles, and the rows left open."""
        if len(used) <= _FEW_TERMS:
            right, open_rows = self._by_range(weights, used)
            if 2 * len(open_rows) <= len(self._positive):
                return right, open_rows
        return self._in_single_precision(weights, used)

    def _by_range(self, weights: Array, used: Array) -> tuple[Array, Array]:
        """Late polynomials are alike: most rows have one sign over their coefficients' range."""
        directions = weights / (np.abs(weights).sum(axis=0, dtype=float) + _TINY)
        low, high = directions.min(axis=1), directions.max(axis=1)
        values = self._values[used]
        middle, reach = (high + low) @ values, (high - low + _ROUNDING) @ np.abs(values)
        above = middle > reach
        settled = above | (middle <= -reach)
        right = np.count_nonzero(settled & (above == self._positive))
        return np.full(weights.shape[1], right), (~settled).nonzero()[0]

    def _in_single_precision(self, weights: Array, used: Array) -> tuple[Array, Array]:
        """A row stays open if any output on it is too near zero to trust its sign."""
        weights, rare = weights.astype(np.float32, copy=False), self._is_rare[used]
        doubt = _DOUBT * np.sqrt(np.einsum("ij,ij->j", weights, weights).max())
        if np.count_nonzero(rare) > _FEW_TERMS:
            outputs = self._signed[used[~rare]].T @ weights[~rare]
            outputs += self._rare[self._place_among_rare[used[rare]]].T @ weights[rare]
        else:
            outputs = self._signed[used].T @ weights
        right = outputs > 0  # the first class's rows are negated
        open_rows = (~(np.abs(outputs, out=outputs).min(axis=1) > doubt)).nonzero()[0]
        right[open_rows] = False
        return _column_counts(right), open_rows


def scorer_for(data: TrainingSet, values: Array) -> Scorer:
    """Choose the quickest scorer that suits the data."""
    countable = data.classes is not None and data.n_equations == 1 and (data.weights == 1).all()
    return (SignCounter if countable else Scorer)(data, values)


def _outputs(coefficients: Array, values: Array, used: Array) -> Iterator[tuple[slice, Array]]:
    """Yield blocks of rows, with every polynomial's outputs on them."""
    n, n_equations, n_used = coefficients.shape
    flat = coefficients.reshape(n * n_equations, n_used)
    for rows in _row_blocks(values.shape[1], len(flat), n_used):
        yield rows, (flat @ values[used, rows]).reshape(n, n_equations, -1)


def _row_blocks(n_rows: int, n_outputs: int, n_terms: int) -> Iterator[slice]:
    step = max(_BLOCK_BYTES // (8 * n_outputs), n_terms, 64)
    return (slice(start, start + step) for start in range(0, n_rows, step))


def _column_counts(flags: Array) -> Array:
    """Narrow sums are several times quicker than `count_nonzero` along an axis."""
    narrowest = np.min_scalar_type(len(flags))
    return np.add.reduce(flags.view(np.uint8), axis=0, dtype=narrowest).astype(np.intp)
