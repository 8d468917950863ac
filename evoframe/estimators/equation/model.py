"""A response surface over a table's named columns: what is printed is what predicts."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from evoframe._support.messages import counted, warn
from evoframe.estimators.encoding.columns import Category, Number
from evoframe.estimators.encoding.encoder import Encoding
from evoframe.estimators.target import Target, per_class
from evoframe.estimators.training import Training
from evoframe.problems.surface.factors import ENDLESS, Expr, Factor, Interval, evaluate
from evoframe.problems.surface.model import Surface, Term, mean_of, row_blocks, unscaled
from evoframe.problems.training import sharpness

_CALIBRATION_ROWS = 5000


class Refit(NamedTuple):
    """Maximum-likelihood coefficients in the user's units, NaN where a term has none.

    `separated` lists the terms whose estimates are infinite. Any other that is NaN is a
    combination of the rest. `freedom` is that of Student's t, and `left_out` counts the mistyped
    rows. The `covariance` is for the interval of a probability. `robust` errors are of the kind
    ``"sandwich"`` or ``"cluster"``.
    """

    estimates: np.ndarray
    std_errors: np.ndarray
    separated: tuple[int, ...]
    freedom: int
    left_out: int
    covariance: np.ndarray | None = None
    robust: str | None = None


class Curve(NamedTuple):
    """A broken line that adds to the spread's logarithm.

    It runs over the input at position `column`, or over the prediction if that is None, and is
    level beyond its first and last knots. A category's knots are positions among its levels.
    """

    column: int | None
    knots: np.ndarray
    values: np.ndarray

    def at(self, cells: np.ndarray) -> np.ndarray:
        return np.interp(cells, self.knots, self.values)


@dataclass(frozen=True, eq=False, kw_only=True)
class Equation(Surface):
    """A `Surface` that reads its inputs from a table, and warns where it holds them.

    Its `link` may also be ``"logit"``, for log-odds, or ``"score"``, for the paper's scores, which
    times `sharpness` are log-odds. `error` and `loss` are those of the training rows.
    """

    inputs: Sequence[Any]  # the table's columns, then the parts of its dates
    target: Target
    error: float
    loss: float
    sharpness: float = 1.0
    threshold: float | None = None
    refit: Refit | None = None
    curves: Sequence[Curve] = ()
    quantiles: np.ndarray | None = None  # of a quantity's errors, in units of their spread
    widening: float = 1.5  # intervals grow by this times the root of the distance from the data

    @classmethod
    def of(cls, sums: Any, inputs: Sequence[Any], target: Target, link: str, **more: Any) -> Self:
        """Build it from the terms of each sum, with any other fields of a surface."""
        fills = {at: one.fill for at, one in enumerate(inputs) if isinstance(one, Number)}
        more |= {"inputs": inputs, "target": target, "link": link, "fills": fills}
        return cls(sums, target.classes, len(inputs), **more)

    @classmethod
    def from_row(cls, row: Any, training: Training, is_encoded: bool) -> Self:
        """Name the columns of a row of a problem's front, which may have seen them encoded."""
        surface, target = row.surface, training.target
        sums = _in_units(surface, training.encoding) if is_encoded else surface.sums
        link = surface.link if target.classes is None else "score" if is_encoded else "logit"
        edges = {at: edge for at, edge in surface.edges.items() if edge != ENDLESS}
        more = {"edges": edges, "limits": surface.limits, "trends": surface.trends}
        more |= {"error": float(row.error), "loss": float(row.loss)}
        equation = cls.of(sums, training.encoding.inputs, target, link, **more)
        if link != "score":
            return equation
        rows = slice(None, None, len(training.y) // _CALIBRATION_ROWS + 1)
        scores = per_class(equation.scores(training.table.iloc[rows]))
        weights = None if training.weights is None else training.weights[rows]
        return replace(equation, sharpness=sharpness(scores, training.y[rows], weights))

    @property
    def is_exponential(self) -> bool:
        """Whether the prediction is the exponential of the sum."""
        return self.link in ("log", "poisson")

    @property
    def is_law(self) -> bool:
        """Whether its terms are products of powers."""
        return any(factor.form == "power" for factor in self.used)

    @property
    def labels(self) -> Sequence[Any]:
        """The class that each sum speaks for, or None for a quantity."""
        if (classes := self.classes) is None:
            return [None]
        return pd.Index(classes[1:] if len(classes) == 2 else classes).tolist()

    @cached_property
    def columns(self) -> dict[int, Number | Category]:
        """The columns in use, by position."""
        return {factor.column: self.inputs[factor.column] for factor in self.used}

    @property
    def sources(self) -> set[str]:
        """The names of the table's columns that it reads."""
        return {column.source for column in self.columns.values()}

    @cached_property
    def term_scales(self) -> np.ndarray:
        """About how much each term varies, without its coefficient."""
        return np.array([math.prod(map(self._scale, term.factors)) for term in self.terms])

    def levels_of(self, factor: Factor) -> list[str]:
        """The names of the levels for which a factor is 1."""
        return [self.inputs[factor.column].levels[at] for at in factor.levels]

    def read(self, table: pd.DataFrame, more: Sequence[int] = ()) -> np.ndarray:
        """The table as the `X` of a surface. Only the inputs in use, and `more`, are read."""
        X = np.zeros((len(table), self.n_inputs), order="F")
        for at in {*self.columns, *more}:
            X[:, at] = self.inputs[at].cells(table[self.inputs[at].source])
        return X

    def scores(self, table: pd.DataFrame) -> np.ndarray:
        """The sums' values: a vector for one, and a column each for several."""
        return np.concatenate([*self._by_block(self.decision_function, table)])

    def means(self, table: pd.DataFrame) -> np.ndarray:
        """A quantity's predictions, on the user's scale and within `limits`."""
        means = mean_of(self.scores(table), self.link)
        low, high = self.limits
        is_floor = 0 <= low < high / 10  # that an amount stays positive surprises nobody
        if count := int(((means > high) | ((means < low) & (not is_floor))).sum()):
            warn(
                f"The prediction lies outside {low:g} to {high:g} in {counted(count)}, far from "
                "any target seen in fitting, and is held at that edge. Distrust it there."
            )
        return means.clip(low, high)

    @cached_property
    def followed(self) -> Self:
        """The equation with nothing held, but what keeps its factors defined."""
        partial = {one.column for one in self.used if one.lowest > -math.inf}
        edges = {at: Interval(self.edges[at].low) for at in partial}
        return replace(self, edges=edges, limits=ENDLESS, trends=())

    def contributions(self, table: pd.DataFrame) -> np.ndarray:
        """Each term's value, a column each, in printed order. A date's first has its trend."""

        def values(X: np.ndarray) -> np.ndarray:
            found = self.values(X, self.coefficients)
            for trend in self.trends:
                reads = [trend.column in (f.column for f in term.factors) for term in self.terms]
                found[reads.index(True)] += evaluate(trend.expression(self.edges), X, self.fills)
            return found

        return np.hstack([*self._by_block(values, table)]).T

    def _factor(self, factor: Factor, hold: bool = True) -> Expr:
        if isinstance(column := self.inputs[factor.column], Category):
            return factor.expression(unseen=column.share_of(factor.levels))
        return super()._factor(factor, hold)

    def _scale(self, factor: Factor) -> float:
        if not isinstance(column := self.inputs[factor.column], Number):
            return 1.0
        if factor.form == "power":
            return (column.fill if column.fill > 0 else column.scale) ** factor.exponent
        return column.scale if factor.form in ("linear", "above", "below") else 1.0

    def _by_block(self, work: Callable[[Any], Any], table: pd.DataFrame) -> Iterator[np.ndarray]:
        """Do some work on each block of rows, and then warn of the inputs that were held."""
        n_held: Counter[int] = Counter()
        for rows in row_blocks(max(len(table), 1), self.n_inputs):
            X = self.read(table.iloc[rows])
            for at, (low, high) in self.edges.items():
                is_seen = X[:, at] == self.inputs[at].low  # as 0 under a power
                n_held[at] += int((((X[:, at] < low) & ~is_seen) | (X[:, at] > high)).sum())
            yield work(X)
        for at in (at for at in +n_held if at in self.columns):
            part, edges = self.columns[at].part, self.edges[at]
            ends = (part.spell(e) if part and math.isfinite(e) else f"{e:g}" for e in edges)
            warn(
                f"Column {self.columns[at].source!r} lies outside {' to '.join(ends)} in "
                f"{counted(n_held[at])}, beyond what was seen in fitting, and "
                f"{'its trend ' * bool(part)}is held at that edge."
            )


def _in_units(surface: Surface, encoding: Encoding) -> list[list[Term]]:
    """The paper's sums, with the scales of `Encoding.encode` folded into their coefficients."""
    positions = {column: at for at, column in enumerate(encoding.inputs)}
    factors = [
        Factor(positions[one], knot=one.centre)
        if isinstance(one, Number)
        else Factor(positions[one], "levels", levels=(one.positions[level],))
        for one, level in encoding.features
    ]

    def convert(term: Term) -> Term:
        own = [one.column for one in term.factors]
        scales = [(factors[at].column, encoding.features[at].scale) for at in own]
        return Term(unscaled(term.coefficient, scales), tuple(factors[at] for at in own))

    return [[*map(convert, terms)] for terms in surface.sums]
