"""Sparse polynomials, and the response surface that is made of them."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from evoframe._support.arrays import Array
from evoframe.problems.surface.factors import TEXT, Factor, Interval

Monomial = tuple[int, ...]  # sorted column numbers, one for each factor; () is the constant
BLOCK_ROWS = 2**14
LINKS = ("identity", "log", "poisson")
_LARGEST_LOG = 700


@dataclass(frozen=True, eq=False)
class Polynomial:
    """A sum of monomials, each a sorted tuple of column numbers, times their coefficients."""

    terms: tuple[Monomial, ...]
    coefficients: Array

    def __call__(self, X: Array) -> Array:
        values = np.empty(len(X))
        for start in range(0, len(X), BLOCK_ROWS):
            rows = slice(start, start + BLOCK_ROWS)
            values[rows] = self.coefficients @ monomial_values(X[rows].T, self.terms)
        return values

    def text(self, names: Sequence[str]) -> str:
        """Write it out, given a name for each column."""
        parts = []
        for term, coefficient in zip(self.terms, self.coefficients, strict=True):
            powers = ((names[column], len(list(run))) for column, run in groupby(term))
            factors = [name if power == 1 else f"{name}^{power}" for name, power in powers]
            sign = "−" if coefficient < 0 else "+"
            parts.append(f"{sign} {'·'.join([f'{abs(coefficient):.4g}', *factors])}")
        return " ".join(parts).removeprefix("+ ") or "0"


@dataclass(frozen=True, eq=False)
class Surface:
    """A decoded response surface: a sum of products of factors, for a quantity or each class.

    Attributes
    ----------
    polynomials : tuple of Polynomial
        One for regression, one for two classes (positive means the second), else one a class.
        Their terms number the `factors`, or the columns if there are none.
    classes : array or None
        None for regression.
    n_inputs : int
    factors : tuple of Factor
    link : {"identity", "log", "poisson"}
        Under the last two, the prediction is the exponential of the polynomial.
    fills, edges : dict
        By column number: what stands in for NaN, and the interval in which the input is held.
    limits : tuple of float
        The interval in which a predicted quantity is held.
    """

    polynomials: tuple[Polynomial, ...]
    classes: Array | None
    n_inputs: int
    _: KW_ONLY
    factors: tuple[Factor, ...] = ()
    link: str = "identity"
    fills: Mapping[int, float] = field(default_factory=dict)
    edges: Mapping[int, Interval] = field(default_factory=dict)
    limits: Interval = field(default_factory=Interval)

    @property
    def n_terms(self) -> int:
        """The number of terms in all its equations, constants included."""
        return sum(len(polynomial.terms) for polynomial in self.polynomials)

    def decision_function(self, X: ArrayLike) -> Array:
        """Return the polynomial's values, in one column for each class if there are over two."""
        inputs = np.asarray(X, dtype=float)
        if inputs.ndim != 2 or inputs.shape[1] != self.n_inputs:
            raise ValueError(f"X must have {self.n_inputs} columns; its shape is {inputs.shape}.")
        values = np.empty((len(inputs), len(self.polynomials)))
        for start in range(0, len(inputs), BLOCK_ROWS):
            rows = slice(start, start + BLOCK_ROWS)
            factors = self._factor_values(inputs[rows]) if self.factors else inputs[rows]
            values[rows] = np.column_stack([polynomial(factors) for polynomial in self.polynomials])
        return values[:, 0] if len(self.polynomials) == 1 else values

    def predict(self, X: ArrayLike) -> Array:
        """Return a class, or for regression a value, for each row."""
        values = self.decision_function(X)
        if self.classes is None:
            return np.clip(mean_of(values, self.link), *self.limits)
        return self.classes[(values > 0).astype(int) if values.ndim == 1 else values.argmax(axis=1)]

    def equation(self, names: Sequence[str] | None = None) -> str:
        """Write it out in the problem's inputs, which are x0, x1 … unless `names` are given."""
        names = [f"x{i}" for i in range(self.n_inputs)] if names is None else names
        if self.factors:
            names = [
                one.formula(names[one.column], TEXT, "{:g}".format, [*map(str, one.levels)])
                for one in self.factors
            ]
        texts = [polynomial.text(names) for polynomial in self.polynomials]
        if self.classes is None:
            return f"y = {texts[0]}" if self.link == "identity" else f"y = exp({texts[0]})"
        if len(texts) == 1:
            return f"{self.classes[1]} if {texts[0]} > 0, else {self.classes[0]}"
        return "\n".join(
            f"score({c}) = {text}" for c, text in zip(self.classes, texts, strict=True)
        )

    def _factor_values(self, inputs: Array) -> Array:
        values, last = np.empty((len(self.factors), len(inputs))), None
        for row, factor in zip(values, self.factors, strict=True):
            if factor.column != last:
                blank = np.isnan(cells := inputs[:, (last := factor.column)])
                if last in self.fills:
                    cells = np.where(blank, self.fills[last], cells).clip(*self.edges[last])
            row[:] = factor.values(cells, blank)
        return values.T


def mean_of(values: Array, link: str) -> Array:
    """Turn a polynomial's values into predicted means."""
    return values if link == "identity" else np.exp(np.minimum(values, _LARGEST_LOG))


class FrontRow(NamedTuple):
    """The best surface of one size, and how it does on the training rows.

    `error` is the share of rows misclassified, or the root mean squared error. `loss` is what
    the coefficients were chosen by: log loss or mean squared error, and for the paper's method
    one minus its accuracy or R².
    """

    surface: Surface
    n_terms: int
    loss: float
    error: float
    chosen: bool


def monomial_values(columns: Array, terms: Sequence[Monomial]) -> Array:
    """Return one row of values for each term, from `columns` of shape (inputs, rows)."""
    values = np.ones((len(terms), columns.shape[1]), dtype=columns.dtype)
    for row, term in zip(values, terms, strict=True):
        for column in term:
            row *= columns[column]
    return values
