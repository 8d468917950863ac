"""Accuracy or R² of many polynomials at once, from the values of their terms.

A scorer takes coefficients of shape (n, equations, terms in use), and which terms those are.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from evoframe._support.annotations import Array
from evoframe._support.compiled import compiled
from evoframe.problems.surface.model import Monomial
from evoframe.problems.training import TrainingSet

_BLOCK_BYTES = 2**18  # this many bytes of outputs stay in the cache while they are judged
_TWIN = "evoframe.problems.surface.scoring_compiled"
_MOST_OUTPUTS = 2**24  # 64 MiB at once; fewer would reread a long table more often
# What a product of its own costs a group, in multiplications: to call, and to add an output.
_CALL, _SCATTER = 5e5, 30
_MOST_NONZERO = 40  # with more nonzero terms in a row, BLAS beats the compiled twin
_TOLERANCE = np.float32(2**-20)  # sixteen roundings of a single-precision number up to 1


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
        sums = self._sums(coefficients, used, self.membership)
        with np.errstate(invalid="ignore"):
            return np.minimum(sums / self.membership.sum(axis=0), 1.0)

    @cached_property
    def membership(self) -> Array:
        """Each row's weight, in the column of its class."""
        data = self._data
        assert data.classes is not None
        return (data.y[:, None] == np.arange(len(data.classes))) * data.weights[:, None]

    def _sums(self, coefficients: Array, used: Array, weights: Array) -> Array:
        """Add up hits, or squared errors negated, with a weight or a row of weights for each."""
        data, total = self._data, np.zeros((len(coefficients), *weights.shape[1:]))
        n, n_equations, n_used = coefficients.shape
        flat = coefficients.reshape(n * n_equations, n_used)
        for rows in _row_blocks(len(data.y), len(flat), n_used):
            outputs = (flat @ self._values[used, rows]).reshape(n, n_equations, -1)
            if data.classes is None:
                merit = -((outputs[:, 0] - data.y[rows]) ** 2)
            elif data.n_equations == 1:
                merit = (outputs[:, 0] > 0) == (data.y[rows] == 1)
            else:
                merit = outputs.argmax(axis=1) == data.y[rows]
            total += merit @ weights[rows]
        return total


def _row_blocks(n_rows: int, n_outputs: int, n_terms: int) -> Iterator[slice]:
    """Cut the rows so that one block's outputs stay in the cache."""
    step = max(_BLOCK_BYTES // (8 * n_outputs), n_terms, 64)
    return (slice(start, start + step) for start in range(0, n_rows, step))


class SignCounter(Scorer):
    """The same accuracies as `Scorer`'s, sooner, for two classes and equal weights.

    Single precision settles nearly every output, and double precision is spent on the rest.
    """

    def __init__(self, data: TrainingSet, values: Array, terms: Sequence[Monomial]) -> None:
        super().__init__(data, values)
        self._positive = data.y == 1
        # On rows of length 1, single precision is off by a known share of the coefficients' length.
        # Those of the first class are negated, so that a positive output is right.
        lengths = np.sqrt(np.einsum("ij,ij->j", values, values))
        self._signed = np.empty(values.shape, dtype=np.float32)
        np.divide(values, np.where(self._positive, lengths, -lengths), out=self._signed)
        self._density = np.count_nonzero(values) / values.size
        # A term is zero wherever its rarest factor is. Terms with the same one form a group.
        self._sizes = np.append(np.count_nonzero(data.X, axis=0), len(lengths))
        rarest = (min(term, key=self._sizes.__getitem__, default=data.X.shape[1]) for term in terms)
        self._groups = np.fromiter(rarest, np.intp, len(terms))
        self._tables = {}
        for group in np.flatnonzero(self._sizes < len(lengths) / 2):
            members, rows = np.flatnonzero(self._groups == group), np.flatnonzero(data.X[:, group])
            self._tables[group] = members, rows, self._signed[members].take(rows, 1)

    def __call__(self, coefficients: Array, used: Array) -> Array:
        n_rows, weights = len(self._positive), coefficients[:, 0].T
        step = max(_MOST_OUTPUTS // n_rows, 1)
        batches = (weights[:, i : i + step] for i in range(0, max(len(coefficients), 1), step))
        return np.concatenate([self._count(batch, used) for batch in batches]) / n_rows

    def compiled(self, genes: Array) -> tuple[Array, Array] | None:
        """Return accuracies and numbers of terms from the compiled twin, if it can serve."""
        if not (twin := genes.flags.c_contiguous and compiled(_TWIN, genes)):
            return None
        used, n_terms = twin.terms_in_use(genes)
        weights = twin.masked(genes, used)
        if len(used) * self._density > _MOST_NONZERO:
            return self(weights[:, None], used), n_terms
        by_term = weights.T.copy()
        right = twin.count_right(by_term, used, self._signed, self._values, self._positive)
        return right / len(self._positive), n_terms

    def _count(self, weights: Array, used: Array) -> Array:
        """Count the rows that each column of `weights` gets right."""
        single = weights.astype(np.float32, copy=False)
        tolerance = _TOLERANCE * np.sqrt(np.einsum("ij,ij->j", single, single).max(initial=0))
        outputs = self._outputs(single, used)
        hits, settled = outputs > tolerance, outputs < -tolerance
        settled |= hits
        counts = _column_counts(hits)
        if np.count_nonzero(settled) < settled.size:
            rows = (~settled.all(axis=1)).nonzero()[0]
            columns = (~settled.take(rows, 0).all(axis=0)).nonzero()[0]
            exact = self._count_exactly(weights[:, columns].astype(float), used, rows)
            counts[columns] += exact - _column_counts(hits.take(rows, 0))[columns]
        return counts

    def _count_exactly(self, weights: Array, used: Array, rows: Array) -> Array:
        right = np.zeros(weights.shape[1], np.intp)
        for block in _row_blocks(len(rows), weights.shape[1], len(used)):
            values = self._values.take(used[:, None] * len(self._positive) + rows[block])
            right += _column_counts((values.T @ weights > 0) == self._positive[rows[block], None])
        return right

    def _outputs(self, weights: Array, used: Array) -> Array:
        """The signed outputs in single precision. A large group is multiplied on its rows alone."""
        n_rows, n = len(self._positive), weights.shape[1]
        if not self._tables or len(used) * n_rows * n < 20 * _CALL:
            return self._signed.take(used, 0).T @ weights
        groups = self._groups.take(used)
        savings = np.bincount(groups, minlength=len(self._sizes)) * (n_rows - self._sizes)
        apart = (n * (savings - _SCATTER * self._sizes) > _CALL) & (self._sizes < n_rows / 2)
        rest = ~apart.take(groups)
        outputs = self._signed.take(used[rest], 0).T @ weights[rest]
        for group in apart.nonzero()[0].tolist():
            (members, rows, table), own = self._tables[group], (groups == group).nonzero()[0]
            if len(own) < len(members):
                table = table.take(members.searchsorted(used[own]), 0)
            part = table.T @ weights[own]
            outputs[rows] = np.add(part, outputs.take(rows, 0), out=part)
        return outputs


def _column_counts(flags: Array) -> Array:
    """Sums within a byte are several times quicker than `count_nonzero` along an axis."""
    counts, ones = np.zeros(flags.shape[1], np.intp), flags.view(np.uint8)
    for start in range(0, len(flags), 255):
        counts += np.add.reduce(ones[start : start + 255], axis=0, dtype=np.uint8)
    return counts
