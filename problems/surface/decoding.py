"""From a search's terms to a `Surface` in the units of the data, with the edges that hold it."""

import math
from dataclasses import replace

import numpy as np

from evoframe.problems.surface.extrapolation import Extrapolation
from evoframe.problems.surface.model import FrontRow, Surface, Term, unscaled
from evoframe.problems.surface.search import Search, Terms
from evoframe.problems.training import TrainingSet

_FINAL_TOLERANCE = 1e-12


class Decoder:
    """Turns terms into surfaces, refitted on all of `data` if the search saw a sample."""

    def __init__(self, search: Search, data: TrainingSet, extrapolation: Extrapolation) -> None:
        self._search, self._data, self._extrapolation = search, data, extrapolation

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
        return self.held(surface)

    def held(self, surface: Surface) -> Surface:
        """The surface with its fills, edges, limits and trends."""
        numbers = sorted({one.column for one in surface.factors if one.form != "levels"})
        fills = {column: self._search.basis.fills[column] for column in numbers}
        return self._extrapolation.held(replace(surface, fills=fills))

    def front_row(self, surface: Surface, chosen: bool) -> FrontRow:
        """The surface, with its mean loss and its error on the training rows."""
        data = self._data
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
