"""The factors that a term multiplies, and the round numbers that they are written with."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from evoframe._support.arrays import Array

SHAPES = ("linear", "log", "hinge", "step", "levels", "missing")

# How plain text writes each piece of a factor. Other notations give the same keys.
TEXT = {
    "minus": "−",
    "linear": "({})",
    "log": "log({})",
    "hinge": "max(0, {})",
    "step": "[{} > {}]",
    "level": "[{} = {}]",
    "levels": "[{} in {{{}}}]",
    "missing": "[{} is missing]",
}

# Exact ties are common in whole-number data, and rounding noise must not decide them.
_TIE_BIAS = 1.37e-4


class Factor(NamedTuple):
    """A function of one column x, in that column's own units.

    ===========  ==========================================
    `form`       Value
    ===========  ==========================================
    "linear"     x − knot
    "log"        log((x + shift) / knot)
    "above"      max(0, x − knot)
    "below"      max(0, knot − x)
    "step"       1 where x > knot
    "levels"     1 where x, a level's number, is in `levels`
    "missing"    1 where the cell was blank
    ===========  ==========================================
    """

    column: int
    form: str = "linear"
    knot: float = 0.0
    shift: float = 0.0
    levels: tuple[int, ...] = ()

    @property
    def has_units(self) -> bool:
        """Whether its value is in the column's units, and not a pure number."""
        return self.form in ("linear", "above", "below")

    def values(self, cells: Array, blank: Array) -> Array:
        """Evaluate it on a column whose `blank` cells have been filled."""
        match self.form:
            case "linear":
                return cells - self.knot
            case "log":
                return np.log((cells + self.shift) / self.knot)
            case "above":
                return np.maximum(cells - self.knot, 0)
            case "below":
                return np.maximum(self.knot - cells, 0)
            case "step":
                return (cells > self.knot).astype(float)
            case "levels":
                return sum((cells == level for level in self.levels), np.zeros(len(cells)))
        return blank.astype(float)

    def formula(
        self,
        x: str,
        notation: Mapping[str, str],
        number: Callable[[float], str],
        levels: Sequence[str] = (),
    ) -> str:
        """Write it in a notation such as `TEXT`, given the column and its `levels` as written."""

        def less(value: float) -> str:
            sign = notation["minus"] if value > 0 else "+"
            return f"{x} {sign} {number(abs(value))}" if value else x

        knot = notation["minus"] * (self.knot < 0) + number(abs(self.knot))
        match self.form:
            case "linear":
                return notation["linear"].format(less(self.knot)) if self.knot else x
            case "log" if self.knot == 1:
                return notation["log"].format(less(-self.shift))
            case "log":
                top = f"({less(-self.shift)})" if self.shift else x
                return notation["log"].format(f"{top}/{knot}")
            case "above":
                return notation["hinge"].format(less(self.knot))
            case "below":
                return notation["hinge"].format(f"{knot} {notation['minus']} {x}")
            case "step":
                return notation["step"].format(x, knot)
            case "levels":
                return notation["levels" if len(levels) > 1 else "level"].format(
                    x, ", ".join(levels)
                )
        return notation["missing"].format(x)


class Interval(NamedTuple):
    """The edges at which an input or a prediction is held."""

    low: float = -math.inf
    high: float = math.inf


def summarise(values: Array, *, rounded: bool = True) -> tuple[float, float, float]:
    """Return the fill, the centre and the scale of a column that varies and has no blanks.

    They are the median, the mean and the standard deviation. If `rounded`, the centre is the
    roundest number that the data can't tell from the mean, and two values become 0 and 1.
    """
    low, high = float(values.min()), float(values.max())
    width = high - low
    shares = (values - low) / width  # in [0, 1], so their squares cannot overflow
    if rounded and np.all((values == low) | (values == high)):
        return high if shares.mean() > 0.5 else low, low, width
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
    reach = margin * (high - low)
    return Interval(roundest(low - reach, reach / 10), roundest(high + reach, reach / 10))
