"""From a search's terms to a `Surface` in the units of the data, with the edges that hold it."""

import math
import sys
from dataclasses import replace

import numpy as np

from evoframe.problems.surface.factors import Factor, Interval, roundest, widened
from evoframe.problems.surface.model import FrontRow, Surface, Term
from evoframe.problems.surface.search import Search, Terms
from evoframe.problems.training import TrainingSet

INPUT_MARGIN = 0.1  # of the training range, on each side
PREDICTION_MARGIN = 0.25
_FINAL_TOLERANCE = 1e-12


class ExtremeScaleError(ValueError):
    """A coefficient overflows in a column's units. `column` is its number."""

    def __init__(self, column: int, name: object = None) -> None:
        super().__init__(
            f"Column {column if name is None else name!r} is on so extreme a scale that a "
            "coefficient cannot be stated in its units. Rescale it."
        )
        self.column = column


def unscaled(coefficient: float, scales: list[tuple[int, float]]) -> float:
    """Divide a coefficient by the scale of each factor, given as (column, scale)."""
    value = coefficient
    for _, scale in scales:
        value /= scale
    if coefficient and not sys.float_info.min <= abs(value) < math.inf:
        raise ExtremeScaleError(max(scales, key=lambda pair: abs(math.log(pair[1])))[0])
    return value


class Decoder:
    """Turns terms into surfaces, refitted on all of `data` if the search saw a sample."""

    def __init__(self, search: Search, data: TrainingSet, *, extrapolate: bool) -> None:
        self._search, self._data, self._extrapolate = search, data, extrapolate
        self._spans: dict[int, tuple[float, float]] = {}

    def surface(self, terms: Terms) -> Surface:
        search, data, basis = self._search, self._data, self._search.basis
        coefficients = np.array(list(terms.values()))
        if data is not search.space.data:
            coefficients = search.solve_on(data, terms).coefficients
        elif data.n_equations == 1:  # so that the digits do not depend on the search's path
            coefficients = search.solve_on(data, terms, tolerance=_FINAL_TOLERANCE).coefficients
        constant = np.array([not monomial for _, monomial in terms])
        if search.link == "identity":
            coefficients = coefficients * data.spread + constant * data.centre
        else:
            coefficients = coefficients + constant * math.log(data.centre)

        sums: list[list[Term]] = [[] for _ in range(data.n_equations)]
        for (equation, monomial), value in zip(terms, coefficients.tolist(), strict=True):
            value = unscaled(value, [(basis.factor(c).column, basis.scale(c)) for c in monomial])
            sums[equation].append(Term(value, tuple(sorted(map(basis.factor, monomial)))))
        sums = [sorted(own, key=lambda term: (len(term.factors), term.factors)) for own in sums]
        surface = Surface.from_terms(sums, data.classes, data.X.shape[1], link=search.link)
        if not search.space.shaped:
            plain = (
                one._replace(terms=tuple(tuple(f.column for f in term.factors) for term in own))
                for one, own in zip(surface.polynomials, sums, strict=True)
            )
            return replace(surface, polynomials=tuple(plain), factors=())
        numbers = sorted({one.column for one in surface.factors if one.form != "levels"})
        return replace(
            surface,
            fills={column: basis.fills[column] for column in numbers},
            edges={column: self._edges(column, surface.factors) for column in numbers},
            limits=self._limits() if data.classes is None else Interval(),
        )

    def front_row(self, terms: Terms, chosen: bool) -> FrontRow:
        """The surface, with its mean loss and its error on the training rows."""
        surface, data = self.surface(terms), self._data
        if data.classes is None:
            errors = surface.predict(data.X) - data.centre - data.y * data.spread
            squares = float(np.average(errors**2, weights=data.weights))
            return FrontRow(surface, surface.n_terms, squares, squares**0.5, chosen)
        scores = surface.decision_function(data.X)
        if scores.ndim == 1:
            scores = np.column_stack([np.zeros(len(scores)), scores])
        scores -= scores.max(axis=1, keepdims=True)
        losses = np.log(np.exp(scores).sum(axis=1)) - scores[np.arange(len(scores)), data.y]
        loss, error = np.average(
            [losses, scores.argmax(axis=1) != data.y], axis=1, weights=data.weights
        )
        return FrontRow(surface, surface.n_terms, float(loss), float(error), chosen)

    def _edges(self, column: int, factors: tuple[Factor, ...]) -> Interval:
        if column not in self._spans:
            cells = self._data.X[:, column]
            self._spans[column] = float(np.nanmin(cells)), float(np.nanmax(cells))
        low, high = self._spans[column]
        edges = Interval() if self._extrapolate else widened(low, high, INPUT_MARGIN)
        for factor in factors:
            if factor.column == column and factor.form == "log":
                half = (low + factor.shift) / 2
                lowest = roundest(half - factor.shift, half / 5)
                edges = edges._replace(low=max(edges.low, lowest))
        return edges

    def _limits(self) -> Interval:
        data = self._data
        low, high = (float(y * data.spread + data.centre) for y in (data.y.min(), data.y.max()))
        limits = widened(low, high, PREDICTION_MARGIN)
        if self._extrapolate or low == high:
            limits = Interval()
        # Standardising may have moved a zero by a rounding error.
        if low < -(noise := 1e-12 * (high - low)) or (self._extrapolate and low == high):
            return limits
        positive = low > noise and not self._extrapolate
        return limits._replace(low=max(limits.low, roundest(low / 2, low / 10) * positive + 0.0))
