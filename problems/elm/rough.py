"""A quick first pass over the paper's networks, mostly in single precision."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from scipy.linalg import lapack

from evoframe._support.arrays import Array
from evoframe.problems.elm.labelled import LabelledRows
from evoframe.problems.elm.network import sigmoid_of_negated
from evoframe.problems.elm.readout import CONDITION_LIMIT, negated_inputs

# Four roundings in single precision, which makes the doubt several times the errors seen.
_TIE = 2.0**-22
_BATCH_CELLS = 2**20
_MOST_ROWS = 30_000
_MOST_CLASSES = 100
_UNITS_PER_INPUT = 3


class RoughJudge:
    """Class rates of Moore–Penrose networks on the rows that they are fitted to, all of weight 1.

    The rows are sorted by class, so HᵀY is a sum over each run of rows. Only the normal equations
    are in double precision. Every product is made for one network, so none depends on another.
    """

    def __init__(self, rows: LabelledRows) -> None:
        inputs = negated_inputs(rows.X[np.argsort(rows.codes, kind="stable")])
        self._inputs = inputs.astype(np.float32)
        self._longest_row = np.linalg.norm(inputs, axis=0).max()
        self._counts = np.bincount(rows.codes)
        self._starts = self._counts.cumsum() - self._counts
        self._runs = [slice(*ends) for ends in pairwise([*self._starts, len(rows)])]
        classes = np.arange(len(self._counts))
        self._rivals = np.array([np.delete(classes, own) for own in classes])

    @staticmethod
    def suits(rows: LabelledRows, n_units: int) -> bool:
        """Many rows hold a near tie, and many units on few inputs magnify rounding."""
        return bool(
            len(rows) <= _MOST_ROWS
            and len(rows.classes) <= _MOST_CLASSES
            and n_units <= _UNITS_PER_INPUT * (rows.X.shape[1] + 1)
            and (rows.weights == 1).all()
            and rows.shares.all()
            and max(rows.X.max(), -rows.X.min()) < 1 / _TIE
        )

    def judge(self, layers: Array) -> tuple[Array, Array, Array]:
        """Return rates and norms, and the networks with an output too near a tie to trust them."""
        hits = np.empty((len(layers), len(self._counts)))
        norms, trusted = np.empty(len(layers)), np.empty(len(layers), bool)
        for done, margins, sizes, doubts in self.margins(layers):
            hits[done] = np.add.reduceat(margins > 0, self._starts, axis=1, dtype=np.int32)
            norms[done], trusted[done] = sizes, np.abs(margins, out=margins).min(axis=1) > doubts
        return hits / self._counts, norms, np.flatnonzero(~trusted)

    def margins(self, layers: Array) -> Iterator[tuple[slice, Array, Array, Array]]:
        """Yield batches of networks, with their sorted rows' margins, their norms and doubts."""
        n_units, n_rows = layers.shape[1], self._inputs.shape[1]
        height = n_units + len(self._counts)
        cells = height * max(height, len(self._counts) ** 2, n_rows)
        step = max(1, min(len(layers), _BATCH_CELLS // cells))
        spreads = 1 + np.abs(layers).max(axis=(1, 2)) * self._longest_row / 4
        layers = layers.astype(np.float32)
        singles = np.empty((step, n_units, n_rows), np.float32)
        doubles = np.empty((step, n_units, n_rows))
        for start in range(0, len(layers), step):
            block = layers[done := slice(start, start + step)]
            hidden, wide = singles[: len(block)], doubles[: len(block)]
            wide[:] = sigmoid_of_negated(np.matmul(block, self._inputs, out=hidden))
            readouts, gains = self._readouts(wide)
            norms = np.sqrt(np.einsum("ijk,ijk->i", readouts, readouts))
            # A unit's error reaches an output through the read-out, and by changing it. The sum
            # over the units is rounded too.
            doubts = _TIE * (spreads[done] * (norms + gains) + n_units**0.5 / 2 * norms)
            yield done, self._leads(readouts, hidden), norms, doubts

    def _readouts(self, hidden: Array) -> tuple[Array, Array]:
        """Return read-outs (networks, classes, units + 1), and how much each magnifies an error."""
        n_networks, n_units, n_rows = hidden.shape
        sums = np.add.reduceat(hidden, self._starts, axis=2)
        means = sums.sum(axis=2, keepdims=True) / n_rows
        # Centring takes the constant unit out of the equations.
        factors = hidden @ hidden.swapaxes(1, 2) - n_rows * means * means.swapaxes(1, 2)
        failed = np.zeros(n_networks, bool)
        for index, gram in enumerate(factors):
            factor, failed[index] = lapack.dpotrf(gram.T, overwrite_a=True)
            gram[:] = 0 if failed[index] else lapack.dtrtri(factor, overwrite_c=True)[0].T
        slopes = (factors @ (sums - means * self._counts)).swapaxes(1, 2) @ factors
        intercepts = self._counts[:, None] / n_rows - slopes @ means
        # The trace of an inverse bounds its norm, and no entry of HᵀH exceeds the number of rows.
        bounds = (n_units + 1) * np.einsum("ijk,ijk->i", factors, factors)
        failed |= ~(bounds * n_rows < CONDITION_LIMIT)
        readouts = np.concatenate([slopes, intercepts], axis=2)
        readouts[failed], bounds[failed] = 0, np.inf
        return readouts, np.sqrt(bounds)

    def _leads(self, readouts: Array, hidden: Array) -> Array:
        """How far each row's own class is ahead of its best rival."""
        gaps = (readouts[:, :, None] - readouts[:, self._rivals]).astype(np.float32)
        leads = np.empty((len(hidden), hidden.shape[2]), np.float32)
        for own, run in enumerate(self._runs):
            ahead = gaps[:, own, :, :-1] @ hidden[:, :, run]
            ahead += gaps[:, own, :, -1:]
            ahead.min(axis=1, out=leads[:, run])
        return leads
