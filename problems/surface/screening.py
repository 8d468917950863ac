"""Which of the many possible terms are worth a closer look."""

from collections.abc import Iterable, Sequence

import numpy as np

from evoframe._support.arrays import Array
from evoframe.problems.surface.model import Monomial
from evoframe.problems.surface.prices import shape_of

_SHORTLIST = 24
_SCREENED_PRODUCTS = 2**27  # rows × parents × inputs in one screening
_FEWEST_PARENTS = 32
_RANDOM_PAIRS = 6


class Screen:
    """Finds promising terms without building them all.

    Every candidate is a parent monomial times one input, so a matrix product of the parents with
    the inputs measures all of them against the residual at once. The parents are the constant,
    the inputs, the model's own terms, those terms less one factor, and a few random products.
    """

    def __init__(self, columns: Array, groups: Array, degree: int) -> None:
        n_inputs, n_rows = columns.shape
        self._degree = degree
        low, high = columns.min(axis=1, keepdims=True), columns.max(axis=1, keepdims=True)
        self.usable = np.flatnonzero(high > low)
        # The last row is ones, and pads monomials to one length.
        self._columns = np.vstack([columns, np.ones(n_rows)], dtype=np.float32)
        self._inputs = np.ascontiguousarray(self._columns[self.usable].T)
        self._squares = self._inputs**2
        # Two factors of one group never meet: a two-valued column's square adds nothing to it,
        # and two levels of a category are never 1 together.
        codes = np.unique(groups, return_inverse=True)[1]
        self.two_valued = ((columns == low) | (columns == high)).all(axis=1)
        self._groups = np.append(np.where(self.two_valued, codes, -1), -1)
        self._n_parents = max(_SCREENED_PRODUCTS // max(n_rows * n_inputs, 1), _FEWEST_PARENTS)

    def shortlist(
        self,
        present: Sequence[Monomial],
        residuals: Array,
        curvatures: Array,
        prices: Array,
        rng: np.random.Generator,
    ) -> list[Monomial]:
        """Return new monomials that follow the residual best for their price.

        `prices[degree, inputs]` is the price of a term of that shape.
        """
        if not len(self.usable):
            return []
        parents = self._parents(present, rng)
        ones = len(self._columns) - 1
        width = max(map(len, parents)) or 1
        factors = np.array([parent + (ones,) * (width - len(parent)) for parent in parents])
        merit = self._merit(factors, residuals, curvatures)

        groups = self._groups[self.usable]
        clash = (self._groups[factors][:, :, None] == groups).any(axis=1) & (groups >= 0)
        repeated = (factors[:, :, None] == self.usable).any(axis=1)
        degrees, inputs = np.array([shape_of(parent) for parent in parents]).T[:, :, None]
        merit = np.where(clash, -1, merit / prices[degrees + 1, inputs + ~repeated]).ravel()

        count = min(2 * _SHORTLIST + len(present), len(merit))
        best = np.argpartition(-merit, count - 1)[:count]
        best = best[np.argsort(-merit[best], kind="stable")]
        rows, places = np.divmod(best[merit[best] >= 0], len(self.usable))
        pairs = zip(rows.tolist(), self.usable[places].tolist(), strict=True)
        found = dict.fromkeys(tuple(sorted((*parents[row], column))) for row, column in pairs)
        return [monomial for monomial in found if monomial not in present][:_SHORTLIST]

    def _merit(self, factors: Array, residuals: Array, curvatures: Array) -> Array:
        """Each candidate's score statistic given only the constant; −1 if it adds nothing."""
        values = self._columns[factors[:, 0]]
        for position in range(1, factors.shape[1]):
            longer = np.flatnonzero(factors[:, position] < len(self._columns) - 1)
            values[longer] *= self._columns[factors[longer, position]]
        # Scaled, so that single precision holds a nearly perfect fit's residuals too.
        residuals = (residuals / (np.abs(residuals).max() or 1)).astype(np.float32)
        weights = (curvatures / (curvatures.max() or 1) + 1e-6).astype(np.float32)
        with np.errstate(all="ignore"):
            slopes = (values * residuals) @ self._inputs
            weighted = values * weights
            sums = weighted @ self._inputs
            weighted *= values
            squares = weighted @ self._squares
            variances = squares - sums**2 / weights.sum()
            # An indicator that is 1 wherever the other factor isn't 0 only repeats that factor.
            margin = 1e-5 * squares
            repeats = np.abs(squares - weighted.sum(axis=1, keepdims=True)) <= margin
            repeats |= np.abs(squares - squares[0]) <= margin
            repeats[0] = False  # the constant parent's candidates are the inputs themselves
            merit = slopes**2 / variances
        return np.where(repeats | ~(variances > margin) | ~np.isfinite(merit), -1, merit)

    def _parents(self, present: Sequence[Monomial], rng: np.random.Generator) -> list[Monomial]:
        inputs = self.usable
        if len(inputs) > self._n_parents:
            inputs = rng.choice(inputs, self._n_parents, replace=False)
        pairs = np.sort(self.usable[rng.integers(len(self.usable), size=(_RANDOM_PAIRS, 2))])
        groups = self._groups[pairs]
        pairs = pairs[(groups[:, 0] != groups[:, 1]) | (groups[:, 0] < 0)]
        parents: Iterable[Monomial] = (
            (),
            *((column,) for column in inputs.tolist()),
            *present,
            *(term[:i] + term[i + 1 :] for term in present for i in range(len(term))),
            *map(tuple, pairs.tolist()),
        )
        return [parent for parent in dict.fromkeys(parents) if len(parent) < self._degree]
