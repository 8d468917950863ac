"""The factors that a term multiplies, and the round numbers that they are written with."""

import math
from typing import NamedTuple

import numpy as np

from evoframe._support.arrays import Array
from evoframe.problems.surface.expression import Expr, clipped

SHAPES = ("linear", "log", "hinge", "step", "levels", "missing", "power")

# Exact ties are common in whole-number data, and rounding noise must not decide them.
_TIE_BIAS = 1.37e-4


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
