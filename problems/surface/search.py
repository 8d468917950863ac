"""A set of terms with its fitted coefficients, and what changing it would bring."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property
from math import log

import numpy as np

from evoframe._support.arrays import Array
from evoframe.problems.surface.losses import (
    LogisticLoss,
    Rows,
    SoftmaxLoss,
    Solution,
    SquaredLoss,
    newton,
    solve,
)
from evoframe.problems.surface.model import BLOCK_ROWS, Monomial, monomial_values
from evoframe.problems.surface.prices import Prices, Shape, shape_of
from evoframe.problems.surface.screening import Screen
from evoframe.problems.training import TrainingSet

Term = tuple[int, Monomial]  # its equation, and its factors

# Multiples of the ridge. A level may rest on a few rows, which selection flatters most.
_INDICATOR_SHRINKAGE = 2.5
_CONSTANT_SHRINKAGE = 1e-3
_EXACT_FIT = 1e-14  # a share of the target's variance below which only rounding is left
_COLLINEAR = 1e-7


class Search:
    """What all the models of one problem share: the rows, the loss, the prices and the limits."""

    def __init__(
        self, data: TrainingSet, groups: Array, degree: int, max_terms: int, simplicity: float
    ) -> None:
        self.data, self.degree, self.max_terms = data, degree, max_terms
        self.columns = np.ascontiguousarray(data.X.T)
        self.screen = Screen(self.columns, groups, degree)
        self._indicators = set(np.flatnonzero(self.screen.two_valued).tolist())
        n_equations = data.n_equations
        self.prices = Prices(len(data.y), len(self.screen.usable), n_equations, simplicity)
        classifying = LogisticLoss if n_equations == 1 else SoftmaxLoss
        self.loss = (SquaredLoss if data.classes is None else classifying)(n_equations)
        self.constants: dict[Term, float] = {(equation, ()): 0.0 for equation in range(n_equations)}

    def rows(self, terms: Collection[Term]) -> Rows:
        values = monomial_values(self.columns, [monomial for _, monomial in terms])
        return Rows(values, self.data.y, self.data.weights)

    def ridges(self, terms: Collection[Term]) -> Array:
        return self.loss.ridge * np.array([self._shrinkage(monomial) for _, monomial in terms])

    def _shrinkage(self, monomial: Monomial) -> float:
        if not monomial:
            return _CONSTANT_SHRINKAGE
        return 1.0 if self._indicators.isdisjoint(monomial) else _INDICATOR_SHRINKAGE

    def objectives(self, terms: Mapping[Term, float]) -> tuple[float, float]:
        """The deviance and the price of terms with the coefficients that they have."""
        rows, (equations, coefficients) = self.rows(terms), _arrays(terms)
        slopes = self.loss.slopes(rows, equations, coefficients)
        if self.loss.quadratic:
            hessian = self.loss.derivatives(rows, equations, slopes)[1] + np.diag(
                self.ridges(terms)
            )
            deviance = self.left_out_deviance(rows, hessian, slopes.residuals[0])
        else:
            deviance = slopes.deviance + self.loss.penalty(self.ridges(terms), coefficients)[0]
        return deviance, self.prices.total(_shapes(terms))

    def left_out_deviance(self, rows: Rows, hessian: Array, residuals: Array) -> float:
        """n·log of the leave-one-out squared error, which a term fitted to one row can't lower."""
        inverse = solve(hessian, np.eye(len(hessian)))
        leverages = np.einsum("ij,ij->j", inverse @ rows.values, rows.values) * rows.weights
        squares = (residuals / np.maximum(1 - leverages, 1e-6)) ** 2 / rows.weights
        return len(squares) * log(squares.mean() + _EXACT_FIT)

    def solve_on(self, data: TrainingSet, terms: Mapping[Term, float]) -> Solution:
        """Fit the terms to any number of rows, a block at a time."""
        monomials = [monomial for _, monomial in terms]

        def blocks() -> Iterator[Rows]:
            for start in range(0, len(data.y), BLOCK_ROWS):
                rows = slice(start, start + BLOCK_ROWS)
                yield Rows(
                    monomial_values(data.X[rows].T, monomials), data.y[rows], data.weights[rows]
                )

        equations, start = _arrays(terms)
        return newton(self.loss, blocks, equations, self.ridges(terms), start)


class FittedModel:
    """Terms with their best coefficients: the `Model` that the local search works on."""

    def __init__(self, search: Search, start: Mapping[Term, float]) -> None:
        self._search = search
        self.n_equations = search.loss.n_equations
        start = dict(sorted({**search.constants, **start}.items()))
        self._rows, (self._equations, guess) = search.rows(start), _arrays(start)
        ridges = search.ridges(start)
        self._fit = fit = newton(search.loss, lambda: [self._rows], self._equations, ridges, guess)
        self.coefficient_of = dict(zip(start, fit.coefficients.tolist(), strict=True))
        self.deviance = fit.deviance
        if search.loss.quadratic:
            self.deviance = search.left_out_deviance(
                self._rows, fit.hessian, fit.slopes.residuals[0]
            )
        self._shapes = _shapes(start)
        self.cost = self.deviance + search.prices.total(self._shapes)

    def __len__(self) -> int:
        return len(self.coefficient_of)

    def equation_of(self, term: Term) -> int:
        return term[0]

    def changed(self, add: Iterable[Term] = (), drop: Collection[Term] = ()) -> FittedModel:
        kept = {term: value for term, value in self.coefficient_of.items() if term not in drop}
        start = dict.fromkeys(add, 0.0) | kept
        return self if start == self.coefficient_of else FittedModel(self._search, start)

    def removals(self) -> list[tuple[float, Term]]:
        """Rank the terms by Wald's estimate of what the deviance would rise by."""
        rises = self._as_deviance(self._fit.coefficients**2 / np.diag(self._inverse))
        options = [
            (self._price(shape_of(term[1]), held=1) - rise, term)
            for term, rise in zip(self.coefficient_of, rises.tolist(), strict=True)
            if term[1]
        ]
        return sorted(options, reverse=True)

    def additions(self, equation: int, rng: np.random.Generator) -> list[tuple[float, Term]]:
        """Rank the screened candidates by the score test's estimate of the deviance's fall."""
        search, slopes = self._search, self._fit.slopes
        if len(self) >= search.max_terms:
            return []
        present = [monomial for own, monomial in self.coefficient_of if own == equation]
        residuals, curvatures = slopes.residuals[equation], slopes.curvatures[equation]
        candidates = search.screen.shortlist(
            present, residuals, curvatures, self._price_table + 1e-9, rng
        )
        values = monomial_values(search.columns, candidates)
        shared = search.loss.coupling(self._rows, self._equations, slopes, equation) @ values.T
        variances = values**2 @ curvatures - np.einsum("ij,ij->j", self._inverse @ shared, shared)
        falls = (values @ residuals) ** 2 / (
            np.maximum(variances, 0) + search.ridges([(equation, m) for m in candidates])
        )
        options = [
            (fall - self._price_table[shape_of(monomial)], (equation, monomial))
            for monomial, fall, is_new in zip(
                candidates, -self._as_deviance(-falls), self._are_new(values, equation), strict=True
            )
            if is_new
        ]
        return sorted(options, reverse=True)

    def _are_new(self, values: Array, equation: int) -> Array:
        """Whether each candidate is more than a sum of the equation's own terms."""
        own = self._rows.values[self._equations == equation]
        shared, whole = own @ values.T, np.einsum("ij,ij->i", values, values)
        explained = np.einsum("ij,ij->j", solve(own @ own.T, shared), shared) if len(values) else 0
        return whole - explained > _COLLINEAR * whole

    def _as_deviance(self, rises: Array) -> Array:
        """For regression, turn changes of the sum of squares into changes of n·log of it."""
        if not self._search.loss.quadratic:
            return rises
        n_rows, squares = len(self._rows.y), self._fit.slopes.deviance
        floor = n_rows * _EXACT_FIT
        return n_rows * np.log((np.maximum(squares + rises, 0) + floor) / (squares + floor))

    def _price(self, shape: Shape, held: int = 0) -> float:
        return self._search.prices.of_next(shape, self._shapes[shape] - held)

    @cached_property
    def _price_table(self) -> Array:
        size = self._search.degree + 1
        table = np.ones((size, size))
        for degree in range(1, size):
            table[degree, 1 : degree + 1] = [self._price((degree, i + 1)) for i in range(degree)]
        return table

    @cached_property
    def _inverse(self) -> Array:
        return solve(self._fit.hessian, np.eye(len(self)))


def _arrays(terms: Mapping[Term, float]) -> tuple[Array, Array]:
    return np.array([equation for equation, _ in terms]), np.array(list(terms.values()))


def _shapes(terms: Iterable[Term]) -> Counter[Shape]:
    return Counter(shape_of(monomial) for _, monomial in terms if monomial)
