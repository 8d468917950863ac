"""What each column may be in a search for the best settings, and where the data lay."""

import math
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from evoframe._support.messages import suggest
from evoframe.estimators.encoding.cells import as_number, spell
from evoframe.estimators.encoding.columns import BLANK, DAY, Category, Date, DatePart, Number
from evoframe.estimators.encoding.encoder import Encoding
from evoframe.estimators.equation.model import Equation
from evoframe.estimators.training import kept_columns
from evoframe.problems.surface.factors import Interval

_GRID = 101
_MOST_MOMENTS = 1_000_000
_OTHER_LEVEL = 4.0  # as unusual as a number two standard deviations from its median
_HAIR = 1e-12  # of a range: what rounding may leave between a point and an end
_EXACT = 2**52  # above this, every float is whole
_MOST_ROWS, _MOST_INPUTS, _MOST_GROUPS, _GROUP_ROWS = 2_000, 30, 32, 3
_SLACK = 0.02  # added to each variance, in units of the input's own
_FAR = 1.25  # times the distance within which nearly all the rows lay

Cells = dict[int, np.ndarray]  # by position among the equation's inputs; NaN is a blank number


@dataclass(frozen=True)
class Variable:
    """A number from `low` to `high`, which is the equation's input `at` and varies by `scale`.

    If there are `values`, it is a position among them, and each gives its `inputs`. Levels have
    no order, and so no scale.
    """

    at: int
    low: float
    high: float
    usual: float = 0
    scale: float | None = None
    whole: bool = True
    knots: Sequence[float] = ()
    values: Any = None
    inputs: Cells = field(default_factory=dict)

    def nearest(self, points: np.ndarray) -> np.ndarray:
        return np.clip(np.rint(points) if self.whole else points, self.low, self.high)

    def cells(self, points: Any) -> Cells:
        if self.values is None:
            return {self.at: points}
        return {at: cells[np.asarray(points, int)] for at, cells in self.inputs.items()}

    def value(self, point: float) -> Any:
        if self.values is not None:
            return self.values[int(point)]
        return int(point) if self.whole else float(point)

    @cached_property
    def trials(self) -> np.ndarray:
        """All positions, or points across the range with those at which the equation bends."""
        if self.values is not None:
            return np.arange(self.high + 1.0)
        points = np.r_[np.linspace(self.low, self.high, _GRID), self.knots, self.usual]
        if self.whole:
            points = np.r_[np.floor(points), np.floor(points) + 1]
        return np.unique(points.clip(self.low, self.high))

    def is_end(self, point: float) -> bool:
        """Whether it is at an end of its range, as every hour of the last day is."""
        if self.values is None:
            return min(point - self.low, self.high - point) <= _HAIR * (self.high - self.low)
        days = next(iter(self.inputs.values()))
        return bool(self.scale) and days[int(point)] in (days[0], days[-1])

    def distance(self, points: np.ndarray) -> np.ndarray:
        gaps = points - self.usual
        return _OTHER_LEVEL * (gaps != 0) if self.scale is None else (gaps / self.scale) ** 2


def _among(equation: Equation, name: str, values: Any, usual: int = 0) -> Variable:
    """A choice among cells of a column, each of which is read as `predict` reads it."""
    own = {at: c for at, c in enumerate(equation.inputs) if getattr(c, "source", None) == name}
    with warnings.catch_warnings(action="ignore"):
        inputs = {at: column.cells(pd.Series(values)) for at, column in own.items()}
    return Variable(-1, 0, len(values) - 1, usual, values=values, inputs=inputs)


def variables(
    encoding: Encoding, equation: Equation, bounds: Any, fixed: Any, continuous: Any
) -> dict[str, Variable]:
    """A variable for each column of the table, given the arguments of `optimize`."""
    if isinstance(continuous, str) or not isinstance(continuous, Iterable):
        raise TypeError(f"continuous must be a list of columns; got {continuous!r}.")
    bounds, fixed = _by_name("bounds", bounds, encoding), _by_name("fixed", fixed, encoding)
    continuous = _by_name("continuous", dict.fromkeys(continuous), encoding)
    if both := [name for name in bounds if name in fixed]:
        raise ValueError(f"{both[0]!r} is both fixed and given bounds. Keep one of the two.")
    fractional = {c.name for c in encoding.columns if isinstance(c, Number) and not c.whole}
    for total in encoding.totals:
        continuous |= total.signs if fractional & total.signs.keys() else {}
    found, varied = {}, {*equation.sources, *bounds}
    for at, column in enumerate(encoding.columns):
        name = column.name
        if name in continuous and column.kind != Number.kind:
            raise ValueError(f"{name!r} is a {column.kind}, so it cannot be continuous.")
        given = [fixed[name]] * 2 if name in fixed else bounds.get(name)
        if isinstance(column, Category):
            found[name] = _levels(equation, column, given)
        elif isinstance(column, Date):
            found[name] = _moments(equation, column, given)
        elif not isinstance(column, Number):
            found[name] = _among(equation, name, [fixed.get(name)])
        elif name in fixed or (math.isinf(column.high) and name not in varied):
            number = _number(name, fixed.get(name, column.fill), math.nan)
            found[name] = _among(equation, name, [_typed(column, number)])
        else:
            found[name] = _numbers(equation, at, column, given, name in continuous)
    return found


def _by_name(argument: str, given: Any, encoding: Encoding) -> dict[str, Any]:
    if not isinstance(given, Mapping | pd.Series | None):
        raise TypeError(f"{argument} must be a dict by column name; got {given!r}.")
    entries = {} if given is None else dict(given.items())
    return dict(zip(kept_columns(entries, encoding.names, argument), entries.values(), strict=True))


def _typed(column: Number, number: float) -> float | None:
    is_whole = column.whole and number.is_integer() and abs(number) < _EXACT
    return None if math.isnan(number) else int(number) if is_whole else number


def _number(name: str, value: Any, blank: float) -> float:
    number = as_number(text) if (text := spell(value)) else blank
    if number is None:
        raise ValueError(f"{name!r} takes finite numbers; got {value!r}.")
    return number


def _pair(name: str, given: Any) -> tuple[Any, Any]:
    if given is not None and not (isinstance(given, list | tuple | np.ndarray) and len(given) == 2):
        raise ValueError(f"The bounds of {name!r} must be a low and a high; got {given!r}.")
    return (None, None) if given is None else (given[0], given[1])


def _numbers(equation: Equation, at: int, column: Number, given: Any, continuous: bool) -> Variable:
    name = column.name
    if column.two_valued and given is None and not continuous:
        ends = [_typed(column, column.low), _typed(column, column.high)]
        return _among(equation, name, ends, int(column.fill == column.high))
    first, last = _pair(name, given)
    low, high = _number(name, first, column.low), _number(name, last, column.high)
    if math.isinf(low) or math.isinf(high):
        raise ValueError(
            f"This model was saved in format version 1, which lacks the range of {name!r}. Give "
            "that column bounds or a fixed value, or fit again."
        )
    if low > high:
        raise ValueError(f"The bounds of {name!r} run from {low:g} down to {high:g}. Widen them.")
    edges = equation.edges.get(at, Interval())
    if low <= edges.high and high >= edges.low:  # beyond its edges the equation is level
        low, high = max(low, edges.low), min(high, edges.high)
    # Levels coded as −1, 0 and 1, as in a designed experiment, stand for a continuous quantity.
    is_coded = -column.low == column.high <= 2
    whole = column.whole and not (continuous or is_coded) and max(-low, high) < _EXACT
    if whole and math.ceil(low) > high:
        raise ValueError(
            f"{name!r} held only whole numbers, and none lies from {low:g} to {high:g}. Widen its "
            "bounds, or name it as continuous."
        )
    low, high = (math.ceil(low), math.floor(high)) if whole else (low, high)
    usual = min(max(round(column.fill) if whole else column.fill, low), high)
    knots = [factor.knot for factor in equation.used if factor.column == at]
    return Variable(at, low, high, usual, column.scale, whole, knots)


def _levels(equation: Equation, column: Category, given: Any) -> Variable:
    if given is None:  # a blank is no setting unless it is the usual one, as for a rare extra
        given = [level for level in column.levels if level != BLANK or not column.commonest]
    given = [*given] if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not (positions := [column.position(spell(value)) for value in given]):
        raise ValueError(f"The bounds of {column.name!r} must list at least one of its levels.")
    if min(positions) < 0:
        hint = suggest(unknown := given[positions.index(-1)], column.levels)
        raise ValueError(f"{column.name!r} had no level {unknown!r} in fitting. {hint}")
    levels = [column.levels[position] for position in sorted({*positions})]
    values = [None if level == BLANK else column.as_given(level) for level in levels]
    is_usual = [level == (column.commonest or column.fill) for level in levels]
    return _among(equation, column.name, values, int(np.argmax(is_usual)))


def _moments(equation: Equation, column: Date, given: Any) -> Variable:
    """Every day, hour or second in the range whose month, weekday and hour were seen in fitting."""
    trend = column.parts[0]
    assert isinstance(trend, Number) and trend.part
    hourly = any(one.part and one.part.unit == "hour" for one in column.parts)
    step = DAY // 24 if hourly else 1 if trend.part.timed else DAY
    last_day = trend.high + (0 if trend.part.timed else 1 - 1 / DAY)
    seen = [trend.part.time_at(days).to_datetime64() for days in (trend.low, last_day)]
    ends = DatePart(column.name, "days").times(pd.Series(_pair(column.name, given), dtype=object))
    first, last = np.where(np.isnat(ends), np.array(seen, ends.dtype), ends)
    if (last - first).astype(int) // step > _MOST_MOMENTS:
        raise ValueError(f"{column.name!r} has too many dates to search. Fix it, or narrow it.")
    times = np.arange(first, last + np.timedelta64(1, "s"), np.timedelta64(step, "s"))
    days, *cycles = _among(equation, column.name, times).inputs.values()
    if not (known := np.all([np.isfinite(days), *(one >= 0 for one in cycles)], axis=0)).any():
        raise ValueError(
            f"No date from {first} to {last} is like those that {column.name!r} held in fitting. "
            "Widen its bounds."
        )
    usual = int(np.abs(days[known] - trend.fill).argmin())
    variable = _among(equation, column.name, pd.DatetimeIndex(times[known]), usual)
    return replace(variable, scale=known.sum() / 12**0.5)


class Region(NamedTuple):
    """Groups of rows in the space of an equation's numeric `columns`, each scaled to [0, 1].

    A point is far if its Mahalanobis distance from every one of the `centres` is over `reach`.
    """

    columns: tuple[int, ...]
    centres: np.ndarray
    covariance: np.ndarray
    reach: float

    @classmethod
    def learn(cls, equation: Equation, X: np.ndarray) -> Self | None:
        numbers = [at for at, column in equation.columns.items() if isinstance(column, Number)]
        if not (columns := tuple(numbers[:_MOST_INPUTS])):
            return None
        X = X[np.linspace(0, len(X) - 1, min(len(X), _MOST_ROWS)).astype(int)]
        points = np.column_stack([_scaled(equation, at, X) for at in columns]).clip(0, 1)
        groups = [points]
        while len(groups) < _MOST_GROUPS and min(map(len, groups)) >= 2 * _GROUP_ROWS:
            groups = [half for group in groups for half in _halves(group)]
        centres = np.array([group.mean(axis=0) for group in groups])
        covariance = np.atleast_2d(np.cov(points.T))
        covariance += np.diag(_SLACK * covariance.diagonal() + 1e-6)
        usual = np.quantile(_distances(points, centres, covariance), 0.99)
        # A designed experiment has few levels of each input, and speaks for the gaps between them.
        steps = (np.diff(np.unique(cells)) for cells in points.T)
        gaps = [one.max() if 2 <= len(one) <= 6 else 0 for one in steps]
        between = math.hypot(*gaps / covariance.diagonal() ** 0.5) / 2
        reach = max(_FAR * float(usual), _FAR * between, 0.5)
        return cls(columns, centres.round(4), covariance.round(9), reach)

    def is_far(self, equation: Equation, row: np.ndarray) -> bool:
        """Judge one row of `X`, on those of the columns that the equation reads."""
        if not (used := [place for place, at in enumerate(self.columns) if at in equation.columns]):
            return False
        point = np.column_stack([_scaled(equation, self.columns[place], row) for place in used])
        distances = _distances(point, self.centres[:, used], self.covariance[np.ix_(used, used)])
        return bool(distances[0] > self.reach)


def _scaled(equation: Equation, at: int, X: np.ndarray) -> np.ndarray:
    column: Any = equation.inputs[at]
    return (equation.filled(X, at) - column.low) / (column.high - column.low)


def _halves(group: np.ndarray) -> list[np.ndarray]:
    """Split rows where their widest input parts them best, into two groups that aren't tiny."""
    cells = group[:, group.var(axis=0).argmax()]
    count = int(np.clip((cells < cells.mean()).sum(), len(group) / 3 + 1, len(group) * 2 / 3))
    return np.split(group[np.argsort(cells, kind="stable")], [min(count, len(group) - _GROUP_ROWS)])


def _distances(points: np.ndarray, centres: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    whitening = np.linalg.inv(np.linalg.cholesky(covariance)).T
    return cdist(points @ whitening, centres @ whitening).min(axis=1)
