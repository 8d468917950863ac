"""Accuracy or R² of many polynomials at once, from the values of their terms."""

from collections.abc import Callable, Iterator

import numpy as np

from evoframe.core.genome import Array
from evoframe.problems.training import TrainingSet

Expansion = Callable[[Array], Array]  # rows of inputs → (terms, rows)
Scorer = Callable[[Array, Array], Array]  # coefficients (n, equations, used), used → (n,)

_BLOCK_CELLS = 2**16  # half a megabyte of outputs stays in the cache while it is judged
_WORD = 8
_LONGEST_SUM = 255 * _WORD


def scorer_for(data: TrainingSet, expand: Expansion) -> Scorer:
    """Choose the quickest scorer that is exact for the data."""
    if data.classes is not None and data.n_equations == 1 and np.ptp(data.weights) == 0:
        return _CountedAccuracy(data, expand)
    return _WeightedScore(data, expand)


class _WeightedScore:
    def __init__(self, data: TrainingSet, expand: Expansion) -> None:
        self._data = data
        self._values = expand(data.X)

    def __call__(self, coefficients: Array, used: Array) -> Array:
        data, total = self._data, np.zeros(len(coefficients))
        for rows, outputs in _outputs(coefficients, self._values[used]):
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


class _CountedAccuracy:
    """Two classes and equal weights: count positive outputs in each class, eight at a time.

    Each class's rows are padded to whole 8-byte words with rows whose output is zero. Adding such
    words adds their eight flags apiece, for up to 255 words before a byte would overflow.
    """

    def __init__(self, data: TrainingSet, expand: Expansion) -> None:
        classes = [np.flatnonzero(data.y == label) for label in (0, 1)]
        rows = np.concatenate(
            [np.pad(own, (0, -len(own) % _WORD), constant_values=-1) for own in classes]
        )
        self._values = expand(data.X[rows])
        self._values[:, rows < 0] = 0
        self._n_rows, self._n_negative = len(data.y), len(classes[0])
        border = self._n_negative + -self._n_negative % _WORD
        starts = np.array(
            [*range(0, border, _LONGEST_SUM), *range(border, len(rows), _LONGEST_SUM)]
        )
        self._starts = starts // _WORD
        self._signs = np.repeat(np.where(starts < border, -1.0, 1.0), _WORD)

    def __call__(self, coefficients: Array, used: Array) -> Array:
        positive = np.empty((len(coefficients), self._values.shape[1]), dtype=bool)
        for rows, outputs in _outputs(coefficients, self._values[used]):
            np.greater(outputs[:, 0], 0, out=positive[:, rows])
        counts = np.add.reduceat(positive.view(np.uint64), self._starts, axis=1).view(np.uint8)
        return (counts @ self._signs + self._n_negative) / self._n_rows


def _outputs(coefficients: Array, values: Array) -> Iterator[tuple[slice, Array]]:
    """Yield blocks of rows, with every polynomial's outputs on them."""
    n, n_equations, n_used = coefficients.shape
    flat = coefficients.reshape(n * n_equations, n_used)
    step = max(_BLOCK_CELLS // len(flat), n_used, 64)
    for start in range(0, values.shape[1], step):
        rows = slice(start, start + step)
        yield rows, (flat @ values[:, rows]).reshape(n, n_equations, -1)
