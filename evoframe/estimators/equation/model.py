"""A response surface in the user's own units: what is printed is what predicts."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from evoframe._support.messages import warn
from evoframe.estimators.encoding.columns import Category, Column, Number
from evoframe.estimators.encoding.encoder import Encoding, blocks
from evoframe.estimators.target import Target
from evoframe.problems.surface.decoding import unscaled
from evoframe.problems.surface.factors import Factor, Interval, roundest
from evoframe.problems.surface.model import Surface, mean_of

_LARGEST_TERM = 1e300  # terms that overflow are cut to this, so that no sum is NaN
# A trend is followed past the last date for this share of its last straight stretch.
_TREND_REACH = 0.25


class Term(NamedTuple):
    """A coefficient times a product of factors. A power repeats one."""

    coefficient: float
    factors: tuple[Factor, ...]


@dataclass(frozen=True, eq=False)
class Equation:
    """One sum of terms for a quantity or for the second of two classes, or else one per class.

    Attributes
    ----------
    polynomials : tuple of tuples of Term
    inputs : tuple of Column
        The table's columns, then the parts of its dates. A factor's `column` is a position here.
    target : Target
    link : {"identity", "log", "poisson", "logit", "score"}
        What the sums are: the mean, its logarithm (twice), log-odds, or the paper's scores.
    edges : dict
        By position, the interval in which a numeric input is held.
    limits : Interval
        The interval in which a predicted quantity is held.
    """

    polynomials: tuple[tuple[Term, ...], ...]
    inputs: tuple[Column, ...]
    target: Target
    link: str
    edges: Mapping[int, Interval] = field(default_factory=dict)
    limits: Interval = field(default_factory=Interval)

    @classmethod
    def from_factors(cls, surface: Surface, encoding: Encoding, target: Target) -> Self:
        """Name the columns of a surface that was fitted to `Encoding.unscaled`."""
        polynomials = tuple(
            tuple(
                Term(coefficient, tuple(surface.factors[at] for at in term))
                for term, coefficient in zip(one.terms, one.coefficients.tolist(), strict=True)
            )
            for one in surface.polynomials
        )
        link = surface.link if target.classes is None else "logit"
        edges = {at: edge for at, edge in surface.edges.items() if edge != Interval()}
        terms = [term for terms in polynomials for term in terms]
        for at, edge in edges.items():
            column = encoding.inputs[at]
            if isinstance(column, Number) and column.part and math.isfinite(edge.high):
                edges[at] = edge._replace(high=_horizon(column, at, terms, edge.high))
        return cls(polynomials, encoding.inputs, target, link, edges, surface.limits)

    @classmethod
    def from_features(cls, surface: Surface, encoding: Encoding, target: Target) -> Self:
        """Fold the scales of `Encoding.encode` into the coefficients of the paper's surface."""
        positions = {column: at for at, column in enumerate(encoding.inputs)}
        factors = [plain_factor(positions[one], one, level) for one, level in encoding.features]

        def term(monomial: tuple[int, ...], coefficient: float) -> Term:
            scales = [(factors[at].column, encoding.features[at].scale) for at in monomial]
            return Term(unscaled(coefficient, scales), tuple(factors[at] for at in monomial))

        polynomials = []
        for one in surface.polynomials:
            pairs = zip(one.terms, one.coefficients.tolist(), strict=True)
            ordered = sorted(pairs, key=lambda pair: (len(pair[0]), pair[0]))
            polynomials.append(tuple(term(*pair) for pair in ordered))
        link = "identity" if target.classes is None else "score"
        return cls(tuple(polynomials), encoding.inputs, target, link)

    @property
    def terms(self) -> list[Term]:
        """The terms of all the sums, in printed order."""
        return [term for terms in self.polynomials for term in terms]

    @property
    def n_terms(self) -> int:
        return sum(map(len, self.polynomials))

    @property
    def is_exponential(self) -> bool:
        """Whether the prediction is the exponential of the sum."""
        return self.link in ("log", "poisson")

    @property
    def labels(self) -> Sequence[Any]:
        """The class that each sum speaks for, or None for a quantity."""
        classes = self.target.classes
        if classes is None:
            return [None]
        return pd.Index(classes[1:] if len(classes) == 2 else classes).tolist()

    @cached_property
    def factors(self) -> list[Factor]:
        """The different factors, in order of appearance."""
        return list(dict.fromkeys(factor for term in self.terms for factor in term.factors))

    @cached_property
    def columns(self) -> dict[int, Number | Category]:
        """The columns in use, by position."""
        return {factor.column: self.column_of(factor) for factor in self.factors}

    @property
    def term_columns(self) -> list[tuple[str, ...]]:
        """For each term, the names of the columns that it reads."""
        names = ([self.column_of(factor).source for factor in term.factors] for term in self.terms)
        return [tuple(dict.fromkeys(own)) for own in names]

    def column_of(self, factor: Factor) -> Number | Category:
        column = self.inputs[factor.column]
        assert isinstance(column, Number | Category)
        return column

    def levels_of(self, factor: Factor) -> list[str]:
        """The names of the levels for which a factor is 1."""
        column = self.inputs[factor.column]
        return [column.levels[at] for at in factor.levels] if isinstance(column, Category) else []

    def scale_of(self, factor: Factor) -> float:
        """About how much a factor varies."""
        column = self.inputs[factor.column]
        return column.scale if isinstance(column, Number) and factor.has_units else 1.0

    def scores(self, table: pd.DataFrame) -> np.ndarray:
        """The sums' values: a vector for one, and a column each for several."""
        scores = np.zeros((len(table), len(self.polynomials)), order="F")
        outputs = [output for output, terms in enumerate(self.polynomials) for _ in terms]
        for rows, position, values in self._term_values(table):
            scores[rows, outputs[position]] += values
        return scores[:, 0] if len(self.polynomials) == 1 else np.ascontiguousarray(scores)

    def means(self, table: pd.DataFrame) -> np.ndarray:
        """A quantity's predictions, on the user's scale and within `limits`."""
        means = mean_of(self.scores(table), self.link)
        low, high = self.limits
        is_floor = 0 <= low < high / 10  # that an amount stays positive surprises nobody
        if count := int(((means > high) | ((means < low) & (not is_floor))).sum()):
            warn(
                f"The prediction lies outside {low:g} to {high:g} in {_rows(count)}, far from any "
                "target seen in fitting, and is held at that edge. Distrust it there."
            )
        return means.clip(low, high)

    def contributions(self, table: pd.DataFrame) -> np.ndarray:
        """Each term's value, a column each, in printed order."""
        contributions = np.empty((len(table), self.n_terms), order="F")
        for rows, position, values in self._term_values(table):
            contributions[rows, position] = values
        return contributions

    def _term_values(self, table: pd.DataFrame) -> Iterator[tuple[slice, int, Any]]:
        """For each block of rows and each term: the rows, the term's place, and its value."""
        n_held = dict.fromkeys(self.edges, 0)
        sources = {at: table[column.source] for at, column in self.columns.items()}
        for rows in blocks(len(table), len(self.factors) + len(self.columns)):
            cells = {at: self._read(at, one.iloc[rows], n_held) for at, one in sources.items()}
            value_of = {factor: factor.values(*cells[factor.column]) for factor in self.factors}
            for position, (coefficient, factors) in enumerate(self.terms):
                with np.errstate(over="ignore", invalid="ignore"):
                    values = math.prod((value_of[factor] for factor in factors), start=coefficient)
                if not np.abs(values).max() < _LARGEST_TERM:
                    values = np.nan_to_num(values).clip(-_LARGEST_TERM, _LARGEST_TERM)
                yield rows, position, values
        for at, count in n_held.items():
            if count:
                _warn_of_held(self.columns[at], self.edges[at], count)

    def _read(
        self, at: int, source: pd.Series, n_held: dict[int, int]
    ) -> tuple[np.ndarray, np.ndarray]:
        """A column as its factors take it: filled and held, and where it was blank."""
        filled, blank = read_input(self.columns[at], source)
        if at not in self.edges:
            return filled, blank
        held = filled.clip(*self.edges[at])
        n_held[at] += int((held != filled).sum())
        return held, blank


def read_input(column: Number | Category, source: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """An input as numbers with its blanks filled, and where a number was blank."""
    if isinstance(column, Category):
        return column.read(source), np.zeros(len(source), dtype=bool)
    cells = column.cells(source)
    blank = np.isnan(cells)
    return np.where(blank, column.fill, cells), blank


def plain_factor(position: int, column: Number | Category, level: str) -> Factor:
    """A centred number, or the indicator of one level."""
    if isinstance(column, Number):
        return Factor(position, knot=column.centre)
    return Factor(position, "levels", levels=(column.positions[level],))


def _horizon(trend: Number, at: int, terms: list[Term], edge: float) -> float:
    """Where a trend is held. A slope that only the last few days showed is soon left."""
    own = [[factor for factor in term.factors if factor.column == at] for term in terms]
    knots = [one.knot for factors in own for one in factors if one.form in ("above", "below")]
    reach = _TREND_REACH * (trend.high - max([trend.low, *knots]))
    horizon = max(roundest(trend.high + reach, reach / 10), trend.high)
    return min(horizon, edge) if max(map(len, own)) > 1 else horizon  # a power runs away sooner


def _warn_of_held(column: Number | Category, edges: Interval, count: int) -> None:
    low, high = (
        column.part.spell(e) if column.part and math.isfinite(e) else f"{e:g}" for e in edges
    )
    held = "is held at that edge."
    if column.part:
        held = f"its trend {held} Fit with extrapolate=True to follow it further."
    warn(
        f"Column {column.source!r} lies outside {low} to {high} in {_rows(count)}, beyond what was "
        f"seen in fitting, and {held}"
    )


def _rows(count: int) -> str:
    return f"{count:,} row{'s' * (count > 1)}"
