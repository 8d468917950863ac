"""The best settings as the user gets them: the response there, its interval, and the cautions."""

import textwrap
import warnings
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import OptimizeResult
from scipy.special import expit, ndtri, softmax

from evoframe._support import escape
from evoframe._support.messages import listed
from evoframe._support.printable import Text
from evoframe.estimators.encoding.columns import Number
from evoframe.estimators.equation.intervals import intervals
from evoframe.estimators.optimum.region import Region
from evoframe.estimators.optimum.search import Point, Search
from evoframe.estimators.optimum.variables import Variable
from evoframe.estimators.target import per_class
from evoframe.problems.surface.factors import ENDLESS, roundest

_BEYOND = "Outside the training range, and so far from the data"
_HELD = "So far from the data that the model holds them, and is level beyond"
_REACHED = 1e-3  # of the target's spread, or of a probability
_SHOWN = 1e-5  # of a range: a setting is printed no finer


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
    equation, row, far = search.equation, search.inputs(point), defaultdict(list)
    for at, column in equation.columns.items():
        (low, high), value = equation.edges.get(at, ENDLESS), row[0, at]
        if isinstance(column, Number) and (value < column.low or value > column.high):
            far[_BEYOND if low < value < high else _HELD].append(column.source)
    notes = [f"{what}: {listed(names)}." for what, names in far.items()]
    if not notes and region and region.is_far(equation, row):
        notes.append(
            "This combination is far from the data, though each input is within its range. The "
            "prediction is an extrapolation, and the interval does not allow for that."
        )
    return notes


def _choice_notes(search: Search, plateaus: dict[str, tuple[float, float]]) -> Iterator[str]:
    free, variables = search.free, search.variables
    idle = [name for name, one in variables.items() if one.low < one.high and name not in free]
    for name, (low, high) in plateaus.items():
        if (low, high) == (variables[name].low, variables[name].high):
            idle.append(name)
        else:
            ends = (_shown(variables[name], end) for end in (low, high))
            yield f"{name} does as well anywhere from {' to '.join(ends)}."
    yield from (f"As in the data, {total}." for total in search.totals)
    if idle:
        yield f"Left at a usual value, since it makes no difference here: {listed(idle)}."
    if whole := [n for n, one in free.items() if n not in idle and one.whole and not one.inputs]:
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
