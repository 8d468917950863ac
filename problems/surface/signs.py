"""The accuracy of many polynomials on two classes, where only an output's sign matters."""

from collections.abc import Sequence

import numpy as np

from evoframe._support.arrays import Array
from evoframe._support.compiled import compiled
from evoframe.problems.surface.model import Monomial
from evoframe.problems.surface.scoring import Scorer, row_blocks
from evoframe.problems.training import TrainingSet

_KERNELS = "evoframe.problems.surface.signs_compiled"
_MOST_OUTPUTS = 2**24  # 64 MiB at once; fewer would reread a long table more often
FEW_TERMS = 16
_FEW_OUTPUTS = 100_000  # so many are computed sooner than their range is
# What a product of its own costs a group, in multiplications: to call, and to add an output.
_CALL, _SCATTER = 5e5, 30
_MOST_NONZERO = 40  # with more nonzero terms in a row, BLAS beats the compiled kernel
_TINY = np.finfo(float).tiny
_ROUNDING = 1e-12
_DOUBT = np.float32(2**-20)  # sixteen roundings of a single-precision number up to 1


class SignCounter(Scorer):
    """The same accuracies as `Scorer`'s, sooner, for two classes and equal weights.

    A quick test settles most rows for all the polynomials at once, and double precision is spent
    on the rest.
    """

    def __init__(self, data: TrainingSet, values: Array, terms: Sequence[Monomial]) -> None:
        super().__init__(data, values)
        self._positive = data.y == 1
        # With the first class's rows negated, an output is right if it passes its row's threshold.
        self._signs = np.where(self._positive, 1.0, -1.0)
        self._thresholds = np.where(self._positive, 0.0, np.nextafter(0.0, -1.0))[:, None]
        # On rows of length 1, single precision is off by a known share of the coefficients' length.
        lengths = np.sqrt(np.einsum("ij,ij->j", values, values))
        self._signed = np.empty(values.shape, dtype=np.float32)
        np.divide(values, self._signs * lengths, out=self._signed)
        # A term is zero wherever its rarest factor is. Terms with the same one form a group.
        self._supports = [np.flatnonzero(column) for column in data.X.T]
        self._sizes = np.array([*map(len, self._supports), len(lengths)])
        rarest = (min(term, key=self._sizes.__getitem__, default=data.X.shape[1]) for term in terms)
        self._groups = np.fromiter(rarest, np.intp, len(terms))
        self._is_indicator = np.array([((row == 0) | (row == 1)).all() for row in values])
        self._density = np.count_nonzero(values) / values.size
        self._has_groups = self._sizes.min() < len(lengths) / 2
        self._tables: dict[int, tuple[Array, Array]] = {}
        for group in np.flatnonzero(self._sizes < len(lengths) / 2).tolist():
            members = np.flatnonzero(self._groups == group)
            self._tables[group] = members, self._signed[members].take(self._supports[group], 1)

    def __call__(self, coefficients: Array, used: Array) -> Array:
        n_rows, weights = len(self._positive), coefficients[:, 0].T
        step = max(_MOST_OUTPUTS // n_rows, 1)
        if len(coefficients) <= step:
            return self._count(weights, used) / n_rows
        starts = range(0, len(coefficients), step)
        return (
            np.concatenate([self._count(weights[:, i : i + step], used) for i in starts]) / n_rows
        )

    def compiled(self, genes: Array) -> tuple[Array, Array] | None:
        usable = genes.dtype == np.float32 and genes.flags.c_contiguous
        kernels = usable and compiled(_KERNELS, genes.size)
        if not kernels:
            return None
        used, n_terms = kernels.terms_in_use(genes)
        weights = kernels.masked(genes, used)
        if len(used) * self._density > _MOST_NONZERO:
            return self(weights[:, None], used), n_terms
        by_term = weights.T.copy()
        right = kernels.count_right(by_term, used, self._signed, self._values, self._positive)
        return right / len(self._positive), n_terms

    def _count(self, weights: Array, used: Array) -> Array:
        """Count the rows that each column of `weights` gets right."""
        n_rows = len(self._positive)
        if len(used) <= FEW_TERMS and n_rows * weights.shape[1] > _FEW_OUTPUTS:
            if self._is_indicator.take(used).all() and 2 ** len(used) <= n_rows / 4:
                return self._by_pattern(weights, used)
            right, open_rows = self._by_range(weights, used)
            if 2 * len(open_rows) <= n_rows:
                return right + self._exact_count(weights, used, open_rows)
        single = weights.astype(np.float32, copy=False)
        doubt = _DOUBT * np.sqrt(np.einsum("ij,ij->j", single, single).max(initial=0))
        outputs = self._outputs(single, used)
        hits, settled = outputs > doubt, outputs < -doubt
        settled |= hits
        counts = _column_counts(hits)
        if np.count_nonzero(settled) < settled.size:
            rows = (~settled.all(axis=1)).nonzero()[0]
            columns = (~settled.take(rows, 0).all(axis=0)).nonzero()[0]
            exact = self._exact_count(weights[:, columns], used, rows)
            counts[columns] += exact - _column_counts(hits.take(rows, 0))[columns]
        return counts

    def _exact_count(self, weights: Array, used: Array, rows: Array) -> Array:
        weights, right = weights.astype(float, copy=False), np.zeros(weights.shape[1], np.intp)
        for block in row_blocks(len(rows), weights.shape[1], len(used)):
            some = rows[block]
            values = self._values.take(used[:, None] * len(self._signs) + some)
            values *= self._signs.take(some)
            right += _column_counts(values.T @ weights > self._thresholds.take(some, 0))
        return right

    def _by_pattern(self, weights: Array, used: Array) -> Array:
        """A few terms that are all 0 or 1 leave few distinct rows, and each is judged once."""
        bits = 1 << np.arange(len(used))
        codes = (bits @ self._values.take(used, 0)).astype(np.intp)
        leads = np.bincount(codes, self._signs)  # of the second class over the first
        found = leads.nonzero()[0]
        answers = (found[:, None] & bits > 0) @ weights.astype(float) > 0
        return np.count_nonzero(~self._positive) + leads.take(found) @ answers

    def _by_range(self, weights: Array, used: Array) -> tuple[int, Array]:
        """Late polynomials are alike: most rows have one sign over their coefficients' range.

        Returns how many of those rows are right, and the others.
        """
        directions = weights / (np.ones(len(used)) @ np.abs(weights) + _TINY)
        low, high = directions.min(axis=1), directions.max(axis=1)
        values = self._values.take(used, 0)
        middle, reach = (high + low) @ values, (high - low + _ROUNDING) @ np.abs(values)
        above = middle > reach
        settled = above | (middle <= -reach)
        right = int(np.count_nonzero(settled & (above == self._positive)))
        return right, (~settled).nonzero()[0]

    def _outputs(self, weights: Array, used: Array) -> Array:
        """The signed outputs in single precision. A large group is multiplied on its rows alone."""
        n_rows, n = len(self._positive), weights.shape[1]
        if not self._has_groups or len(used) * n_rows * n < 20 * _CALL:
            return self._signed.take(used, 0).T @ weights
        groups = self._groups.take(used)
        savings = np.bincount(groups, minlength=len(self._sizes)) * (n_rows - self._sizes)
        apart = (n * (savings - _SCATTER * self._sizes) > _CALL) & (self._sizes < n_rows / 2)
        keys = np.where(apart.take(groups), groups, -1)
        order = keys.argsort(kind="stable")
        used, chosen = used.take(order), apart.nonzero()[0]
        weights = weights.T.take(order, 1).T if weights.flags.f_contiguous else weights[order]
        starts = [*keys.take(order).searchsorted(chosen).tolist(), len(used)]
        outputs = self._signed.take(used[: starts[0]], 0).T @ weights[: starts[0]]
        kernels = compiled(_KERNELS, weights.size)
        add_rows = kernels.add_rows if kernels else _add_rows
        for group, start, end in zip(chosen.tolist(), starts, starts[1:], strict=False):
            (members, table), rows = self._tables[group], self._supports[group]
            if end - start < len(members):
                table = table.take(members.searchsorted(used[start:end]), 0)
            add_rows(outputs, rows, table.T @ weights[start:end])
        return outputs


def _add_rows(total: Array, rows: Array, part: Array) -> None:
    part += total.take(rows, 0)
    total[rows] = part


def _column_counts(flags: Array) -> Array:
    """Sums within a byte are several times quicker than `count_nonzero` along an axis."""
    counts, ones = np.zeros(flags.shape[1], np.intp), flags.view(np.uint8)
    for start in range(0, len(flags), 255):
        counts += np.add.reduce(ones[start : start + 255], axis=0, dtype=np.uint8)
    return counts
