"""A response surface: sums of products of factors, and how they are evaluated."""

import math
import sys
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property, reduce
from operator import attrgetter, truediv
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from evoframe._support.annotations import Array
from evoframe.problems.surface.factors import (
    ENDLESS,
    Expr,
    Factor,
    Interval,
    clipped,
    evaluate,
    write,
)

Monomial = tuple[int, ...]  # sorted column numbers, one for each factor; () is the constant
LINK_POWERS = {"reciprocal": -1.0, "sqrt": 0.5}  # the mean is this power of the sum
LINKS = ("identity", "log", "poisson", *LINK_POWERS)
LINK_FORMS = {"log": "exp({})", "poisson": "exp({})", "reciprocal": "1/({})", "sqrt": "sqrt({})"}
ZERO = 1e-20  # of an input's usual size: what stands in for 0 under a negative or broken power
_BLOCK_ROWS, _BLOCK_CELLS = 2**14, 2**21
_LARGEST_LOG = 700.0
_LARGEST_TERM = 1e300  # terms that overflow are cut to this, so that no sum is NaN


class Polynomial(NamedTuple):
    """A sum of monomials, each a tuple of numbers of factors, times their coefficients."""

    terms: tuple[Monomial, ...]
    coefficients: Array


class Term(NamedTuple):
    """A coefficient times a product of factors. A whole power repeats one."""

    coefficient: float
    factors: tuple[Factor, ...]


class Trend(NamedTuple):
    """How a column of dates goes on after its `last` day in fitting, where its terms are held.

    The sum changes by `step` at once, and by `slope` each day. After d days, that forecast has a
    standard error of `error`·√d.
    """

    column: int
    last: float
    step: float
    slope: float
    error: float

    def expression(self, edges: Mapping[int, Interval]) -> Expr:
        """What it adds to the sum, which stays level beyond the column's edge."""
        x, end = Expr("number", (self.column,)), edges[self.column].high
        days = clipped(Expr("sub", (x, self.last)), 0.0, end - self.last)
        step = Expr("mul", (self.step, Expr("greater", (x, self.last))))
        return Expr("add", (step, Expr("mul", (self.slope, days))))


@dataclass(frozen=True, eq=False)
class Surface:
    """A decoded response surface: a sum of products of factors, for a quantity or each class.

    Attributes
    ----------
    sums : list of lists of Term
        One for regression, one for two classes (positive means the second), else one a class.
    polynomials : tuple of Polynomial
        The same sums, whose terms number the `factors`, or the columns if there are none.
    classes : array or None
        None for regression.
    n_inputs : int
    factors : tuple of Factor
    link : {"identity", "log", "poisson", "reciprocal", "sqrt"}
        The prediction is the polynomial, its exponential (twice), its reciprocal or its root.
    fills, edges : dict
        By column number: what stands in for NaN, and the interval in which the input is held.
    limits : tuple of float
        The interval in which a predicted quantity is held.
    trends : tuple of Trend
    """

    sums: Sequence[Sequence[Term]]
    classes: Array | None
    n_inputs: int
    _: KW_ONLY
    link: str = "identity"
    fills: Mapping[int, float] = field(default_factory=dict)
    edges: Mapping[int, Interval] = field(default_factory=dict)
    limits: Interval = ENDLESS
    trends: tuple[Trend, ...] = ()

    @property
    def polynomials(self) -> tuple[Polynomial, ...]:
        number = self.used.index if self.factors else attrgetter("column")
        monomials = (tuple(tuple(map(number, t.factors)) for t in terms) for terms in self.sums)
        coefficients = (np.array([term.coefficient for term in terms]) for terms in self.sums)
        return tuple(map(Polynomial, monomials, coefficients))

    @property
    def factors(self) -> tuple[Factor, ...]:
        return () if all(one == Factor(one.column) for one in self.used) else tuple(self.used)

    @property
    def terms(self) -> list[Term]:
        """The terms of all the sums, in printed order."""
        return [term for terms in self.sums for term in terms]

    @cached_property
    def used(self) -> list[Factor]:
        """The different factors of `terms`."""
        return [*dict.fromkeys(factor for term in self.terms for factor in term.factors)]

    @property
    def coefficients(self) -> Array:
        """The coefficient of each of `terms`."""
        return np.array([term.coefficient for term in self.terms])

    @property
    def n_terms(self) -> int:
        """The number of terms in all its equations, constants included."""
        return sum(map(len, self.sums))

    def expressions(self, *, hold: bool = True) -> list[Expr]:
        """A quantity's prediction, or each sum. Unless it is to `hold`, it has no edges."""

        def product(term: Term) -> Any:
            powers = ((self._factor(f, hold), n) for f, n in Counter(term.factors).items())
            factors = [one if n == 1 else Expr("pow", (one, float(n))) for one, n in powers]
            return Expr("mul", (term.coefficient, *factors)) if factors else term.coefficient

        sums = [Expr("add", (*map(product, terms),) or (0.0,)) for terms in self.sums]
        if self.classes is not None:
            return sums
        trends = [one.expression(self.edges) for one in self.trends if hold]
        mean = mean_expression(Expr("add", (*sums[0].args, *trends)), self.link, guarded=hold)
        return [clipped(mean, *self.limits) if hold else mean]

    def values(self, X: Array, coefficients: ArrayLike = 1.0) -> Array:
        """A row of values for each term, with these `coefficients` in place of its own."""
        values = np.outer(np.broadcast_to(coefficients, self.n_terms), np.ones(len(X)))
        with np.errstate(over="ignore", invalid="ignore"):
            value_of = {one: evaluate(self._factor(one), X, self.fills) for one in self.used}
            for row, term in zip(values, self.terms, strict=True):
                for factor in term.factors:
                    row *= value_of[factor]
                if not np.abs(row).max(initial=0) < _LARGEST_TERM:
                    row[:] = np.nan_to_num(row).clip(-_LARGEST_TERM, _LARGEST_TERM)
        return values

    def filled(self, X: Array, column: int) -> Array:
        return evaluate(Expr("number", (column,)), X, self.fills)

    def decision_function(self, X: ArrayLike) -> Array:
        """Return the polynomial's values, in one column for each class if there are over two."""
        inputs = np.asarray(X, dtype=float)
        if inputs.ndim != 2 or inputs.shape[1] != self.n_inputs:
            raise ValueError(f"X must have {self.n_inputs} columns; its shape is {inputs.shape}.")
        sums = np.zeros((len(self.sums), len(inputs)))
        owners = [owner for owner, terms in enumerate(self.sums) for _ in terms]
        for rows in row_blocks(len(inputs), self.n_terms + len(self.used)):
            for owner, row in zip(
                owners, self.values(inputs[rows], self.coefficients), strict=True
            ):
                sums[owner, rows] += row
        for trend in self.trends:
            sums += evaluate(trend.expression(self.edges), inputs, self.fills)
        return sums[0] if len(sums) == 1 else np.ascontiguousarray(sums.T)

    def predict(self, X: ArrayLike) -> Array:
        """Return a class, or for regression a value, for each row."""
        values = self.decision_function(X)
        if self.classes is None:
            return mean_of(values, self.link).clip(*self.limits)
        return self.classes[(values > 0).astype(int) if values.ndim == 1 else values.argmax(axis=1)]

    def equation(self, names: Sequence[str] | None = None) -> str:
        """Write it out in the problem's inputs, which are x0, x1 … unless `names` are given."""
        names = [f"x{i}" for i in range(self.n_inputs)] if names is None else names

        def text(term: Term) -> str:
            pieces = [f"{'−' if term.coefficient < 0 else '+'} {abs(term.coefficient):.4g}"]
            for one, n in Counter(term.factors).items():
                levels = [*map(str, one.levels)]
                piece = write(one.expression(), names[one.column], levels, "{:g}".format)
                pieces.append(piece if n == 1 else f"{piece}^{n}")
            return "·".join(pieces)

        texts = [" ".join(map(text, terms)).removeprefix("+ ") or "0" for terms in self.sums]
        if self.classes is None:
            return f"y = {LINK_FORMS.get(self.link, '{}').format(texts[0])}"
        if len(texts) == 1:
            return f"{self.classes[1]} if {texts[0]} > 0, else {self.classes[0]}"
        pairs = zip(self.classes, texts, strict=True)
        return "\n".join(f"score({label}) = {text}" for label, text in pairs)

    def _factor(self, factor: Factor, hold: bool = True) -> Expr:
        low, high = self.edges.get(factor.column, ENDLESS)
        high = next((trend.last for trend in self.trends if trend.column == factor.column), high)
        return factor.expression(Interval(low, high) if hold else ENDLESS)


class ColumnError(ValueError):
    """A fault of one column. Its arguments are the column, and a message with a place for it."""

    def __str__(self) -> str:
        return self.args[1].format(self.args[0])


def unscaled(coefficient: float, scales: list[tuple[int, float]]) -> float:
    """Divide a coefficient by the scale of each factor, given as (column, scale)."""
    value = reduce(truediv, (scale for _, scale in scales), coefficient)
    if coefficient and not sys.float_info.min <= abs(value) < math.inf:
        raise ColumnError(
            max(scales, key=lambda pair: abs(math.log(pair[1])))[0],
            "Column {!r} is on so extreme a scale that a coefficient cannot be stated in its "
            "units. Rescale it.",
        )
    return value


def row_blocks(n_rows: int, width: int) -> Iterator[slice]:
    """Runs of rows short enough that `width` numbers for each take little memory."""
    step = min(_BLOCK_CELLS // max(width, 1) + 1, _BLOCK_ROWS)
    return (slice(start, start + step) for start in range(0, n_rows, step))


def mean_expression(total: Any, link: str, *, guarded: bool = True) -> Any:
    """The mean that a sum stands for. If `guarded`, it is finite for every sum."""
    if link in ("log", "poisson"):
        return Expr("exp", (clipped(total, high=_LARGEST_LOG) if guarded else total,))
    if link == "reciprocal":
        return Expr("div", (1.0, clipped(total, 1 / _LARGEST_TERM) if guarded else total))
    if link == "sqrt":
        return Expr("pow", (clipped(total, 0.0) if guarded else total, 0.5))
    return total


def mean_of(values: Array, link: str) -> Array:
    """Turn a polynomial's values into predicted means."""
    return evaluate(mean_expression(values, link))


def slope_of(values: Array, link: str) -> Array:
    """The slopes of those means by the polynomial's values."""
    if power := LINK_POWERS.get(link):
        return power * np.maximum(values, 1e-150) ** (power - 1)
    return np.ones_like(values) if link == "identity" else mean_of(values, link)


def sum_for(mean: float, link: str) -> float:
    """The value of the polynomial at which this mean is predicted."""
    return math.log(max(mean, 1e-300)) if link in ("log", "poisson") else mean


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
