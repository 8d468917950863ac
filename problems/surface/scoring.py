"""Accuracy or R² of many polynomials at once, from the values of their terms.

A scorer takes coefficients of shape (n, equations, terms in use), and which terms those are.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from evoframe._support.arrays import Array
from evoframe.problems.training import TrainingSet

_BLOCK_BYTES = 2**18  # this many bytes of outputs stay in the cache while they are judged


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

    def compiled(self, genes: Array) -> tuple[Array, Array] | None:
        """Return accuracies and numbers of terms from compiled kernels, if any can serve."""
        return None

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


def _outputs(coefficients: Array, values: Array, used: Array) -> Iterator[tuple[slice, Array]]:
    """Yield blocks of rows, with every polynomial's outputs on them."""
    n, n_equations, n_used = coefficients.shape
    flat = coefficients.reshape(n * n_equations, n_used)
    for rows in row_blocks(values.shape[1], len(flat), n_used):
        yield rows, (flat @ values[used, rows]).reshape(n, n_equations, -1)


def row_blocks(n_rows: int, n_outputs: int, n_terms: int) -> Iterator[slice]:
    """Cut the rows so that one block's outputs stay in the cache."""
    step = max(_BLOCK_BYTES // (8 * n_outputs), n_terms, 64)
    return (slice(start, start + step) for start in range(0, n_rows, step))
