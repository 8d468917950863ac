"""The search for the best settings, and its result with the interval and the cautions."""

import textwrap
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import OptimizeResult
from scipy.special import expit, logit, logsumexp, ndtri, softmax

from evoframe._support import escape
from evoframe._support.escape import Text
from evoframe._support.messages import listed
from evoframe.estimators.encoding.columns import Number
from evoframe.estimators.encoding.encoder import Total
from evoframe.estimators.equation.intervals import intervals
from evoframe.estimators.equation.model import Equation
from evoframe.estimators.optimum.variables import Region, Variable
from evoframe.estimators.target import per_class
from evoframe.optimize import minimize
from evoframe.problems.surface.factors import ENDLESS, roundest
from evoframe.problems.surface.model import mean_of, sum_for

_POPULATION = (150, 15, 600)  # to start with, for each variable, and at most
_GENERATIONS = 60  # were the population not to shrink
_MOST_SWEEPS = 20
_FINE = 300  # values
_STEPS = np.outer([-1, 0, 1], np.geomspace(1e-13, 0.01, 100)).ravel()  # as shares of a range
_REACHED = 1e-3  # of the target's spread, or of a probability
_SHOWN = 1e-5  # of a range: a setting is printed no finer
_ROUNDED = 0.05  # shares typed as 0.33 may miss their sum by this much of their spread
# These are in units of the target's spread, or of its logarithm or log-odds.
_TIE = 1e-12
_PENALTY = 1e6  # for missing a constant sum by one standard deviation
_NEARNESS = 1e-5  # the price of distance from the usual settings, beside a squared miss

Point = dict[str, Any]  # for each variable, a number or an array of them


@dataclass(frozen=True)
class Search:
    """A search for the highest or lowest response, or for the `target`.

    The response is a quantity, or the probability of the class at `position`. Each point is
    moved onto the `totals` before it is evaluated.
    """

    equation: Equation
    variables: Mapping[str, Variable]
    position: int | None
    maximize: bool
    target: float | None
    totals: Sequence[Total]

    @cached_property
    def used(self) -> dict[str, Variable]:
        """The variables that the equation reads, and those that share a sum with one."""
        used = self.equation.sources
        used.update(*(total.signs for total in self.totals if used & total.signs.keys()))
        return {name: one for name, one in self.variables.items() if name in used}

    @cached_property
    def free(self) -> dict[str, Variable]:
        """Those of them that have a choice of values."""
        return {name: one for name, one in self.used.items() if one.low < one.high}

    def run(self, seed: int) -> tuple[Point, int]:
        """The best point, and the evaluations that `minimize` took."""
        point, n_evaluations = {name: one.usual for name, one in self.variables.items()}, 0
        if self.free:
            # Sweeps settle separate effects exactly, and `minimize` settles the interactions. A
            # target is approached as the price of distance falls, so that many inputs share the
            # move.
            start = self._swept(point, np.geomspace(1, _NEARNESS, _MOST_SWEEPS))
            point, n_evaluations = self._evolved(start, seed)
        point = self._balanced(self._swept(point, np.zeros(_MOST_SWEEPS)))
        if missed := [total for total in self.totals if self._gap(total, point)]:
            raise ValueError(
                f"In the data, {missed[0]}. No settings within these bounds and fixed values do "
                "that. Widen them, or fit with those columns in keep."
            )
        return point, n_evaluations

    def inputs(self, points: Point) -> np.ndarray:
        """The equation's `X` at the points."""
        X = np.zeros((max(map(np.size, points.values())), self.equation.n_inputs), order="F")
        for name, variable in self.used.items():
            for at, cells in variable.cells(points[name]).items():
                X[:, at] = cells
        return X

    def response(self, points: Point) -> np.ndarray:
        """The log-odds, the mean or its logarithm, which neither limits nor saturation level."""
        equation = self.equation
        sums = equation.decision_function(self.inputs(points))
        if self.position is None:
            return sums if equation.is_exponential else mean_of(sums, equation.link)
        scores = equation.sharpness * per_class(sums)
        return scores[:, self.position] - logsumexp(np.delete(scores, self.position, 1), axis=1)

    def are_best(self, points: Point, nearness: float = 0) -> np.ndarray:
        """Which of the points are as good as any of them."""
        costs = np.nan_to_num(self._cost(points, nearness), nan=np.inf)
        return costs <= costs.min() + _TIE * max(abs(costs.min()), 1)

    def _cost(self, points: Point, nearness: float) -> np.ndarray:
        """What is minimised. For a target, it is the miss with a price for distance."""
        equation, points = self.equation, self._balanced(points)
        unit = 1.0 if equation.is_exponential else equation.target.spread
        penalty = _PENALTY * sum(self._gap(total, points) for total in self.totals)
        if self.target is None:
            return penalty + self.response(points) / (-unit if self.maximize else unit)
        goal = float(np.clip(self.target, *equation.limits))
        goal = sum_for(goal, equation.link) if self.position is None else logit(goal)
        distance = sum(one.distance(points[name]) for name, one in self.free.items())
        miss = (self.response(points) - goal) / unit
        return penalty + np.sqrt(miss**2 + nearness * distance)

    def _evolved(self, start: Point, seed: int) -> tuple[Point, int]:
        free = self.free
        # Of the many settings that hit a target, the usual ones are best known. Only a finely
        # divided input can afterwards make up what that preference has cost.
        is_fine = any(not one.whole or one.high - one.low > _FINE for one in free.values())

        # Whole numbers are rounded here, so that a small space does not make the search idle.
        def decoded(genes: np.ndarray) -> Point:
            return start | {name: free[name].nearest(genes.T[at]) for at, name in enumerate(free)}

        least, each, most = _POPULATION
        found = minimize(
            lambda genes: self._cost(decoded(genes), _NEARNESS if is_fine else _TIE),
            [(one.low - one.whole / 2, one.high + one.whole / 2) for one in free.values()],
            x0=[start[name] for name in free],
            vectorized=True,
            strategy="lshade",  # a large population costs a vectorised equation little more
            population_size=(size := min(least + each * len(free), most)),
            max_evaluations=size * _GENERATIONS,
            seed=seed,
        )
        return decoded(found.x), found.nfev

    def _swept(self, point: Point, prices: np.ndarray) -> Point:
        """Move one variable at a time to its best trial, and among equals to the most usual."""
        for nearness in prices:
            before, point = point, dict(point)
            for name, variable in self.free.items():
                # Small steps close the last gap to a target.
                steps = _STEPS * (variable.high - variable.low) * (self.target is not None)
                trials = np.union1d(variable.trials, variable.nearest(point[name] + steps))
                tied = trials[self.are_best(point | {name: trials}, nearness)]
                # An end or a knot goes before a value that only rounding tells from it.
                tied = exact if len(exact := np.intersect1d(tied, variable.trials)) else tied
                point[name] = tied[variable.distance(tied).argmin()]
            if point == before and not (nearness and self.target is not None):
                break
        return point

    def _sum(self, total: Total, points: Point) -> Any:
        return sum(
            sign * np.nan_to_num(cells, nan=self.equation.fills[at])
            for name, sign in total.signs.items()
            for at, cells in self.variables[name].cells(points[name]).items()
        )

    def _gap(self, total: Total, points: Point) -> Any:
        """How far the points are from a sum, beyond rounding, in units of its columns."""
        scale = max(getattr(c, "scale", 0) for c in self.equation.inputs if c.name in total.signs)
        gap = np.abs(self._sum(total, points) - total.value) / scale
        return gap * (gap > _ROUNDED)

    def _balanced(self, points: Point) -> Point:
        """Shift the numbers of each sum alike, within their ranges, until they add up to it."""
        for total in self.totals:
            own = {n: self.variables[n] for n in total.signs if self.variables[n].values is None}
            for _ in own:  # each round closes the gap, or takes another number to its end
                gap, widths = total.value - self._sum(total, points), {}
                for name, one in own.items():
                    end = np.where(gap * total.signs[name] > 0, one.high, one.low)
                    widths[name] = (one.high - one.low) * (points[name] != end)
                share = gap / np.maximum(sum(widths.values()), _TIE * np.abs(gap) + 1e-300)
                moved = {n: points[n] + total.signs[n] * share * widths[n] for n in own}
                points = points | {n: np.clip(moved[n], own[n].low, own[n].high) for n in own}
            if own and all(one.whole for one in own.values()):  # rounded so as to keep their sum
                signed = np.array([total.signs[name] * points[name] for name in own])
                whole = np.diff(np.rint(signed.cumsum(axis=0)), axis=0, prepend=0)
                points = points | {n: total.signs[n] * whole[at] for at, n in enumerate(own)}
        return points


class Optimum(OptimizeResult):
    """SciPy's result, printed as a short report."""

    def __init__(self, text: str = "", **fields: Any) -> None:
        super().__init__(**fields)
        object.__setattr__(self, "_text", text)  # plain assignment would make it a field

    def __repr__(self) -> str:
        return str(Text(self._text))


def describe(
    search: Search, region: Region | None, cautions: list[str], level: float, seed: int
) -> Optimum:
    """Run the search, and say what it found."""
    (point, n_evaluations), goal = search.run(seed), search.target
    x = {name: variable.value(point[name]) for name, variable in search.variables.items()}
    if search.position is None:
        value, interval, notes = _quantity(search, pd.DataFrame([x]), level)
    else:
        value, interval, notes = _probability(search, point, level)
    success = goal is None or abs(value - goal) <= _REACHED * search.equation.target.spread
    if not success:
        notes.insert(0, f"No settings on offer give {goal:g}. These come nearest.")

    plateaus = dict(_plateaus(search, point))
    edges = [n for n, one in search.free.items() if n not in plateaus and one.is_end(point[n])]
    if edges:
        hope = " Better settings may lie beyond it." * (goal is None or not success)
        notes.append(f"On an edge of the range searched: {listed(edges)}.{hope}")
    far = _far_notes(search, point, region)
    notes += [*far, *cautions, *_choice_notes(search, plateaus)]
    return Optimum(
        _report(search, point, value, interval, level, notes),
        x=x,
        fun=value,
        interval=interval,
        level=level,
        on_edge=edges,
        far_from_data=bool(far),
        success=success,
        notes=notes,
        message=" ".join(notes) or "The best settings lie inside the range searched.",
        nfev=n_evaluations,
    )


def _quantity(search: Search, row: pd.DataFrame, level: float) -> tuple[float, Any, list[str]]:
    """The prediction and its interval, by the very code that `predict` runs."""
    equation, notes = search.equation, []
    with warnings.catch_warnings(action="ignore"):  # the notes speak of whatever is held
        if (value := float(equation.means(row)[0])) in equation.limits:
            notes.append(
                f"The prediction is held at its limit of {value:g}. The equation goes further, "
                "past any target seen in fitting, so distrust it here."
            )
        if equation.quantiles is None:
            return value, None, [*notes, "A file of format version 1 gives no interval."]
        return value, tuple(intervals(equation, row, level)[0].tolist()), notes


def _probability(search: Search, point: Point, level: float) -> tuple[float, Any, list[str]]:
    """The probability, and its confidence interval by the delta method on the log-odds."""
    equation, log_odds, X = search.equation, search.response(point)[0], search.inputs(point)
    if (fit := equation.refit) is None or fit.covariance is None:
        cause = "terms separate the classes" if fit and fit.separated else "no covariance is stored"
        return float(expit(log_odds)), None, [f"There is no interval, since {cause}."]
    scores = equation.sharpness * per_class(equation.decision_function(X))[0]
    is_wanted, sizes = np.arange(len(scores)) == search.position, [*map(len, equation.sums)]
    slopes = is_wanted - softmax(np.where(is_wanted, -np.inf, scores))
    gradient = np.repeat(slopes[-len(sizes) :], sizes) * equation.values(X)[:, 0]
    reach = ndtri((1 + level) / 2) * np.sqrt(max(gradient @ fit.covariance @ gradient, 0))
    low, value, high = expit(log_odds + np.array([-reach, 0, reach])).tolist()
    return value, (low, high), []


def _plateaus(search: Search, point: Point) -> Iterator[tuple[str, tuple[float, float]]]:
    """Each variable along which the equation is level at the point, and how far it is."""
    for name, variable in search.free.items():
        trials = np.union1d(variable.trials, point[name])
        runs = np.cumsum(~(best := search.are_best(point | {name: trials})))
        level = trials[best & (runs == runs[np.searchsorted(trials, point[name])])]
        is_wide = best.all() or (len(level) > 3 and variable.values is None)
        if is_wide and not any(name in total.signs for total in search.totals):
            yield name, (level[0], level[-1])


def _far_notes(search: Search, point: Point, region: Region | None) -> list[str]:
    equation, row, notes = search.equation, search.inputs(point), []
    for at, column in equation.columns.items():
        (low, high), value = equation.edges.get(at, ENDLESS), row[0, at]
        if isinstance(column, Number) and (value < column.low or value > column.high):
            held = "" if low < value < high else " The model holds it, and is level beyond."
            notes.append(f"{column.source} lies beyond its training range.{held}")
    if not notes and region and region.is_far(equation, row):
        notes.append(
            "This combination is far from the data, though each input is within its range. The "
            "prediction is an extrapolation, and the interval does not allow for that."
        )
    return notes


def _choice_notes(search: Search, plateaus: dict[str, tuple[float, float]]) -> Iterator[str]:
    for name, (low, high) in plateaus.items():
        if (variable := search.free[name]).values is None:
            ends = _shown(variable, low), _shown(variable, high)
            yield f"{name} does as well anywhere from {' to '.join(ends)}."
        else:
            yield f"{name} is left at a usual value, since it makes no difference here."
    yield from (f"As in the data, {total}." for total in search.totals)
    if whole := [name for name, one in search.free.items() if one.whole and one.values is None]:
        yield f"Kept to whole numbers, as in the data, unless named continuous: {listed(whole)}."


def _report(
    search: Search, point: Point, value: float, interval: Any, level: float, notes: list[str]
) -> str:
    target = search.equation.target
    response = target.name or "y"
    if target.classes is not None:
        response = f"probability of {response} = {target.classes[search.position]}"
    aim = "Nearest" if search.target is not None else "Highest" if search.maximize else "Lowest"

    def figure(number: float) -> str:
        if target.classes is not None:
            return f"{number:.3g}" if number < 0.99 else f"{number:.5f}"
        return f"{roundest(number, min(target.spread, abs(number)) / 2e3):.15g}"

    lines = [f"{aim} predicted {response}: {figure(value)}"]
    if interval:
        kind = "prediction" if target.classes is None else "confidence"
        lines.append(f"{100 * level:g}% {kind} interval: {' to '.join(map(figure, interval))}")
    width = max(map(len, search.used), default=0)
    lines += [""] * bool(width) + [
        f"  {name:{width}}  {_shown(one, point[name])}{'  (fixed)' * (one.low == one.high)}"
        for name, one in search.used.items()
    ]
    lines = [*map(escape.terminal, lines), *[""] * bool(notes)]
    return "\n".join(lines + [textwrap.fill(escape.terminal(note), 100) for note in notes])


def _shown(variable: Variable, point: float) -> str:
    value: Any = variable.value(point)
    if not variable.whole:
        value = roundest(value, _SHOWN * (variable.high - variable.low))
    if isinstance(value, pd.Timestamp):
        return str(value).removesuffix(" 00:00:00")
    return "(blank)" if pd.isna(value) else f"{value:.15g}" if type(value) is float else str(value)
