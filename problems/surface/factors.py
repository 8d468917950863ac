"""The factors of a term, the expressions that define them, and their round numbers."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from evoframe._support.annotations import Array

SHAPES = ("linear", "log", "hinge", "step", "levels", "missing", "power")

# Exact ties are common in whole-number data, and rounding noise must not decide them.
_TIE_BIAS = 1.37e-4


class Expr(NamedTuple):
    """An operation of `_OPERATIONS` on expressions and floats, or a reading of a column.

    ``number(column)`` is the cell, or the column's fill if it is blank. ``missing(column)`` is 1
    where it is blank. ``levels(column, levels, unseen)`` is 1 at these levels, and `unseen` at an
    unknown one. The edges of a "clip" are floats, and may be infinite.
    """

    op: str
    args: tuple[Any, ...]


_OPERATIONS: dict[str, Callable[..., Any]] = {
    "add": lambda *terms: sum(terms),
    "mul": lambda *factors: math.prod(factors),
    "sub": np.subtract,
    "div": np.divide,
    "pow": np.power,
    "log": np.log,
    "exp": np.exp,
    "clip": lambda x, low, high: np.minimum(np.maximum(x, low), high),
    "greater": lambda x, knot: (x > knot).astype(float),
}
# How plain text writes each piece. Other notations give the same keys.
TEXT = {
    "add": "{} + {}",
    "sub": "{} − {}",
    "div": "{}/{}",
    "pow": "{}^{}",
    "log": "log({})",
    "clip": "max({1}, {0})",
    "greater": "[{} > {}]",
    "level": "[{} = {}]",
    "levels": "[{} in {{{}}}]",
    "missing": "[{} is missing]",
    "times": "·",
    "minus": "−",
}


def clipped(x: Any, low: float = -math.inf, high: float = math.inf) -> Any:
    """The expression `x`, held within any edge that is finite."""
    return Expr("clip", (x, low, high)) if math.isfinite(low) or math.isfinite(high) else x


def evaluate(node: Any, X: Array | None = None, fills: Mapping[int, float] | None = None) -> Any:
    """An expression's value in each row of `X`, where a blank is NaN and an unknown level is −1."""
    if not isinstance(node, Expr):
        return node
    if node.op in _OPERATIONS:
        return _OPERATIONS[node.op](*(evaluate(one, X, fills) for one in node.args))
    assert X is not None and fills is not None
    cells = X[:, (column := node.args[0])]
    if node.op == "number":
        return np.where(np.isnan(cells), fills[column], cells) if column in fills else cells
    if node.op == "missing":
        return np.isnan(cells).astype(float)
    return sum((cells == level for level in node.args[1]), (cells < 0) * node.args[2])


def write(node: Any, name: str, levels: list[str], number: Any, notation: Any = TEXT) -> str:
    """Write one factor for people, given its column's `name` and `levels` as they are written."""

    def bare(node: Any) -> str:
        if not isinstance(node, Expr):
            return number(node) if math.isfinite(node) else ""
        if node.op == "number":
            return name
        if node.op in ("missing", "levels"):
            form = "level" if len(levels) == 1 else node.op
            return notation[form].format(name, ", ".join(levels))
        return notation[node.op].format(*map(enclosed if node.op == "div" else bare, node.args))

    def enclosed(node: Any) -> str:
        is_sum = isinstance(node, Expr) and node.op in ("add", "sub")
        return f"({bare(node)})" if is_sum else bare(node)

    return enclosed(node)


class Interval(NamedTuple):
    low: float = -math.inf
    high: float = math.inf


ENDLESS = Interval()


class Factor(NamedTuple):
    """A function of one column, in that column's own units, which `expression` defines."""

    column: int
    form: str = "linear"  # or "log", "power", "above", "below", "step", "levels" or "missing"
    knot: float = 0.0
    shift: float = 0.0
    levels: tuple[int, ...] = ()  # by number
    exponent: float = 1.0

    @property
    def lowest(self) -> float:
        """It is defined only for x above this."""
        is_partial = self.form == "log" or self.exponent < 0 or self.exponent % 1
        return -self.shift if is_partial else -math.inf

    def expression(self, edges: Interval = ENDLESS, unseen: float = 0.0) -> Expr:
        """Its definition, where x is held within `edges` and an unknown level counts `unseen`."""
        x = clipped(Expr("number", (self.column,)), *edges)
        match self.form:
            case "linear":
                return _less(x, self.knot)
            case "log":
                x = _less(x, -self.shift)
                return Expr("log", (x if self.knot == 1 else Expr("div", (x, self.knot)),))
            case "power":
                return x if self.exponent == 1 else Expr("pow", (x, self.exponent))
            case "above":
                return clipped(_less(x, self.knot), 0.0)
            case "below":
                return clipped(Expr("sub", (self.knot, x)), 0.0)
            case "step":
                return Expr("greater", (x, self.knot))
            case "levels":
                return Expr("levels", (self.column, self.levels, unseen))
        return Expr("missing", (self.column,))


def _less(x: Expr, value: float) -> Expr:
    return Expr("sub" if value > 0 else "add", (x, abs(value))) if value else x


def summarise(values: Array, *, rounded: bool = True) -> tuple[float, float, float]:
    """Return the fill, the centre and the scale of a column that varies and has no blanks.

    They are the median, the mean and the standard deviation. If `rounded`, the centre is the
    roundest number that the data can't tell from the mean, and two values become 0 and 1,
    unless they are a design's −1 and 1.
    """
    low, high = float(values.min()), float(values.max())
    width = high - low
    shares = (values - low) / width  # in [0, 1], so their squares cannot overflow
    if rounded and np.all((values == low) | (values == high)):
        fill = high if shares.mean() > 0.5 else low
        return (fill, 0.0, high) if low == -high else (fill, low, width)
    centre, deviation = low + width * float(shares.mean()), width * float(shares.std())
    if rounded:
        centre = roundest(centre, deviation * min(4 / math.sqrt(len(values)), 0.25))
    return float(np.median(values)), centre, deviation


def roundest(value: float, tolerance: float) -> float:
    """Return the number with the fewest decimal digits within `tolerance` of `value`."""
    if not tolerance > 0:
        return value
    tolerance *= 1 + _TIE_BIAS
    # At most one multiple of this power is in reach, and any rounder number is such a multiple.
    coarse = math.ceil(math.log10(2 * tolerance))
    for power in (coarse, coarse - 1):
        rounded = float(f"{round(value / 10.0**power + _TIE_BIAS)}e{power}")
        if abs(rounded - value) <= tolerance:
            break
    return rounded


def widened(low: float, high: float, margin: float) -> Interval:
    """Return a range with about `margin` of its width added on each side, between round edges."""
    if math.isinf(reach := margin * (high - low)):
        return ENDLESS
    return Interval(roundest(low - reach, reach / 10), roundest(high + reach, reach / 10))
