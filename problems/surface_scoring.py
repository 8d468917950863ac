"""Accuracy or R² of many polynomials at once, from the values of their terms.

A scorer takes coefficients and their presence, both of shape (n, equations, terms in use), and
which terms those are.
"""

from collections.abc import Iterator

import numpy as np

from evoframe.core.genome import Array
from evoframe.problems.training import TrainingSet

_BLOCK_BYTES = 2**18  # this many bytes of outputs stay in the cache while they are judged
_FEW_TERMS = 32
_WORD = 8
_LONGEST_SUM = 255 * _WORD
_DOUBT = np.float32(2**-20)  # sixteen roundings of a single-precision number up to 1


class Scorer:
    """Any task and any weights, in double precision. `values` has shape (terms, rows)."""

    def __init__(self, data: TrainingSet, values: Array) -> None:
        self._data = data
        self._values = values

    def __call__(self, coefficients: Array, present: Array, used: Array | slice) -> Array:
        data, total = self._data, np.zeros(len(coefficients))
        for rows, outputs in _outputs(coefficients * present, self._values[used]):
            if data.classes is None:
                merit = -((outputs[:, 0] - data.y[rows]) ** 2)
            elif data.n_equations == 1:
                merit = (outputs[:, 0] > 0) == (data.y[rows] == 1)
            else:
                merit = outputs.argmax(axis=1) == data.y[rows]
            total += merit @ data.weights[rows]
        mean = total / len(data.y)
        # The target is standardised, so R² is one minus the mean squared error.
        return mean if data.classes is not None else np.maximum(1 + mean, 0)


class SignCounter(Scorer):
    """The same accuracies, sooner, for two classes and equal weights.

    Only an output's sign matters, so rows are scaled to length 1, where single precision is off by
    a known share of the coefficients' length. A polynomial with an output that near zero is scored
    again in double precision.

    Signs are counted eight at a time: adding 8-byte words of flags adds each of their bytes, for
    up to 255 words before a byte would overflow.
    """

    def __init__(self, data: TrainingSet, values: Array) -> None:
        super().__init__(data, values)
        lengths = np.sqrt(np.einsum("ij,ij->j", values, values))
        n_words = -(-len(data.y) // _WORD)
        # With the first class's rows negated, an output is positive where it is right.
        self._signed = np.zeros((len(values), n_words * _WORD), dtype=np.float32)
        np.divide(values, np.where(data.y, lengths, -lengths), out=self._signed[:, : len(data.y)])
        self._sums_start = np.arange(0, n_words, _LONGEST_SUM // _WORD)

    def __call__(self, coefficients: Array, present: Array, used: Array | slice) -> Array:
        n_rows, width = len(self._data.y), self._signed.shape[1]
        single = np.multiply(coefficients[:, 0], present[:, 0], dtype=np.float32)
        doubt = _DOUBT * np.sqrt(np.einsum("ij,ij->i", single, single).max())
        flags = np.empty((2, len(single), width), dtype=bool)
        values = self._signed[used]
        step = max(_BLOCK_BYTES // (4 * width), len(values), 16)
        for start in range(0, len(single), step):
            outputs = single[start : start + step] @ values
            np.greater(outputs, doubt, out=flags[0, start : start + step])
            np.less(outputs, -doubt, out=flags[1, start : start + step])
        sums = np.add.reduceat(flags.view(np.uint64), self._sums_start, axis=2).view(np.uint8)
        right, wrong = sums @ np.ones(sums.shape[2])
        if len(values) <= _FEW_TERMS:
            # Indicators leave rows on which every term is zero. Those go to the first class.
            blank = self._data.y[~values[:, :n_rows].any(axis=0)]
            right += len(blank) - blank.sum()
            wrong += blank.sum()
        accuracies = right / n_rows
        if len(doubtful := np.flatnonzero(right + wrong < n_rows)):
            own = np.flatnonzero(present[doubtful].any(axis=(0, 1)))
            chosen = np.ix_(doubtful, np.arange(1), own)
            terms = np.arange(len(self._values))[used][own]
            accuracies[doubtful] = super().__call__(coefficients[chosen], present[chosen], terms)
        return accuracies


def scorer_for(data: TrainingSet, values: Array) -> Scorer:
    """Choose the quickest scorer that suits the data."""
    countable = data.classes is not None and data.n_equations == 1 and (data.weights == 1).all()
    return (SignCounter if countable else Scorer)(data, values)


def _outputs(coefficients: Array, values: Array) -> Iterator[tuple[slice, Array]]:
    """Yield blocks of rows, with every polynomial's outputs on them."""
    n, n_equations, n_used = coefficients.shape
    flat = coefficients.reshape(n * n_equations, n_used)
    step = max(_BLOCK_BYTES // (8 * len(flat)), n_used, 64)
    for start in range(0, values.shape[1], step):
        rows = slice(start, start + step)
        yield rows, (flat @ values[:, rows]).reshape(n, n_equations, -1)
