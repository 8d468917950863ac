"""The best settings as the user gets them: the response there, its interval, and the cautions."""

import textwrap
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import OptimizeResult
from scipy.special import expit, ndtri, softmax

from evoframe._support import escape
from evoframe._support.messages import listed
from evoframe._support.printable import Text
from evoframe.estimators.candidates import Candidate, Region
from evoframe.estimators.encoding.columns import Number
from evoframe.estimators.equation.intervals import Curve, intervals
from evoframe.estimators.optimum.search import Point, Search
from evoframe.estimators.optimum.variables import Variable
from evoframe.problems.surface.factors import Interval, roundest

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
    search: Search,
    current: Candidate,
    curves: Sequence[Curve],
    region: Region | None,
    cautions: list[str],
    *,
    level: float,
    seed: int,
) -> Optimum:
    """Run the search, and say what it found."""
    point, n_evaluations = search.run(seed)
    x = {name: variable.value(point[name]) for name, variable in search.variables.items()}
    if search.position is None:
        value, interval, notes = _quantity(current, curves, x, level)
    else:
        value, interval, notes = _probability(search, current, point, level)
    unit = search.equation.target.spread
    success = search.target is None or abs(value - search.target) <= _REACHED * unit
    if not success:
        notes.insert(0, f"No settings on offer give {search.target:g}. These come nearest.")

    plateaus = _plateaus(search, point)
    edges = [name for name in search.free if name not in plateaus and _at_end(search, point, name)]
    if edges:
        hope = " Better settings may lie beyond it." * (search.target is None or not success)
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


def _quantity(
    current: Candidate, curves: Sequence[Curve], x: dict[str, Any], level: float
) -> tuple[float, Any, list[str]]:
    """The prediction and its interval, by the very code that `predict` runs."""
    equation, row, notes = current.equation, pd.DataFrame([x]), []
    with warnings.catch_warnings(action="ignore"):  # the notes speak of whatever is held
        value = float(equation.means(row)[0])
        if value in equation.limits:
            notes.append(
                f"The prediction is held at its limit of {value:g}. The equation goes further, "
                "past any target seen in fitting, so distrust it here."
            )
        if current.quantiles is None:
            return value, None, [*notes, "A file of format version 1 gives no interval."]
        low, high = intervals(equation, curves, current.quantiles, row, level)[0].tolist()
    return value, (low, high), notes


def _probability(
    search: Search, current: Candidate, point: Point, level: float
) -> tuple[float, Any, list[str]]:
    """The probability, and its confidence interval by the delta method on the log-odds."""
    log_odds, fit = float(search.response(point)[0]), current.refit
    if fit is None or fit.covariance is None:
        cause = "terms separate the classes" if fit and fit.separated else "no covariance is stored"
        return float(expit(log_odds)), None, [f"There is no interval, since {cause}."]
    scores, sums = search.scores(point)[0], current.equation.sums
    is_wanted = np.arange(len(scores)) == search.position
    slopes = is_wanted - softmax(np.where(is_wanted, -np.inf, scores))
    gradient = (
        np.repeat(slopes[-len(sums) :], [*map(len, sums)])
        * current.equation.values(search.inputs(point))[:, 0]
    )
    reach = ndtri((1 + level) / 2) * np.sqrt(max(gradient @ fit.covariance @ gradient, 0))
    low, value, high = expit(log_odds + np.array([-reach, 0, reach])).tolist()
    return value, (low, high), []


def _at_end(search: Search, point: Point, name: str) -> bool:
    variable = search.variables[name]
    if variable.values is None:
        return point[name] in (variable.low, variable.high)
    trend = next(iter(variable.inputs.values()))  # the same for every hour of the last day
    return bool(variable.scale) and trend[int(point[name])] in (trend[0], trend[-1])


def _plateaus(search: Search, point: Point) -> dict[str, tuple[float, float]]:
    """For each variable along which the equation is level at the point, how far it is."""
    plateaus = {}
    for name in (n for n in search.free if not any(n in one.signs for one in search.totals)):
        variable, (trials, best) = search.variables[name], search.ties(point, name)
        runs = np.cumsum(~best)
        level = trials[best & (runs == runs[np.searchsorted(trials, point[name])])]
        is_wide = len(level) > 3 and variable.values is None
        if best.all() or is_wide:
            plateaus[name] = (level[0], level[-1])
    return plateaus


def _far_notes(search: Search, point: Point, region: Region | None) -> list[str]:
    equation = search.equation
    cells, numbers, far = search.inputs(point)[0], {}, defaultdict(list)
    for at, column in equation.columns.items():
        if isinstance(column, Number) and not np.isnan(value := cells[at]):
            numbers[at], edges = value, equation.edges.get(at, Interval())
            if not column.low <= value <= column.high:
                far[_BEYOND if edges.low < value < edges.high else _HELD].append(column.source)
    notes = [f"{what}: {listed(names)}." for what, names in far.items()]
    if not notes and region and region.is_far(equation, numbers):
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
    whole = [
        n for n in free if n not in idle and variables[n].whole and variables[n].values is None
    ]
    if whole:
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
    shown = {name: search.variables[name] for name in search.used}
    width = max(map(len, shown), default=0)
    lines += [""] * bool(shown) + [
        f"  {name:{width}}  {_shown(one, point[name])}{'  (fixed)' * (one.low == one.high)}"
        for name, one in shown.items()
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
