"""The search for the best settings: `minimize` over the variables that an equation reads."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.optimize import brentq
from scipy.special import logit, logsumexp

from evoframe.estimators.base import per_class
from evoframe.estimators.encoding.encoder import Total
from evoframe.estimators.equation.model import Equation
from evoframe.estimators.optimum.variables import Variable
from evoframe.optimize import minimize
from evoframe.problems.surface.model import LINK_POWERS, mean_of, sum_for

_POPULATION = (150, 15, 600)  # to start with, for each variable, and at most
_GENERATIONS = 60  # were the population not to shrink
_MOST_SWEEPS = 20
_FINE = 300  # values
# These are in units of the target's spread, or of its logarithm or log-odds.
_TIE = 1e-12
_HIT = 1e-7
_ROUNDED = 0.05  # shares typed as 0.33 may miss their sum by this much of their spread
_PENALTY = 1e6  # for missing a constant sum by one standard deviation
_NEARNESS = 1e-5  # the price of distance from the usual settings, beside a squared miss

Point = dict[str, Any]


@dataclass(frozen=True)
class Search:
    """A search for the highest or lowest response, or for the `target`.

    The response is a quantity, or the probability of the class at `position`. Each point is
    moved onto the `totals` before it is evaluated.
    """

    equation: Equation
    sharpness: float
    variables: Mapping[str, Variable]
    position: int | None
    maximize: bool
    target: float | None
    totals: Sequence[Total]

    @cached_property
    def used(self) -> list[str]:
        """The columns that the equation reads, and those that share a sum with one."""
        used = {column.source for column in self.equation.columns.values()}
        used.update(*(total.signs for total in self.totals if used & total.signs.keys()))
        return [name for name in self.variables if name in used]

    @cached_property
    def free(self) -> list[str]:
        """Those of them that have a choice of values."""
        return [name for name in self.used if self.variables[name].low < self.variables[name].high]

    def run(self, seed: int) -> tuple[Point, int]:
        """The best point, and the evaluations that `minimize` took."""
        point, n_evaluations = self._best(seed)
        point = self._balanced(point)
        if missed := [total for total in self.totals if self._gap(total, point)]:
            raise ValueError(
                f"In the data, {missed[0]}. No settings within these bounds and fixed values do "
                "that. Widen them, or fit with those columns in keep."
            )
        return point, n_evaluations

    def _best(self, seed: int) -> tuple[Point, int]:
        point = {name: variable.usual for name, variable in self.variables.items()}
        if not (free := self.free):
            return point, 0
        # Of the many settings that hit a target, the usual ones are best known. Only a finely
        # divided input can afterwards make up what that preference has cost.
        own = [self.variables[name] for name in free]
        is_fine = any(not one.whole or one.high - one.low > _FINE for one in own)
        nearness = _NEARNESS if is_fine else _TIE
        # Sweeps settle a sum of separate effects exactly, and `minimize` settles the interactions.
        # A target is approached as the price of distance falls, so that many inputs share the move.
        start = self._swept(point, np.geomspace(1, _NEARNESS, _MOST_SWEEPS))

        # Whole numbers are rounded here, so that a small space does not make the search idle.
        def decoded(genes: np.ndarray) -> Point:
            columns = (one.nearest(column) for one, column in zip(own, genes.T, strict=True))
            return point | dict(zip(free, columns, strict=True))

        least, each, most = _POPULATION
        size = min(least + each * len(free), most)
        found = minimize(
            lambda genes: self.cost(decoded(genes), nearness),
            [(one.low - one.whole / 2, one.high + one.whole / 2) for one in own],
            x0=[start[name] for name in free],
            vectorized=True,
            strategy="lshade",  # a large population costs a vectorised equation little more
            population_size=size,
            max_evaluations=size * _GENERATIONS,
            seed=seed,
        )
        point = decoded(found.x)
        point = self._swept(point) if self.target is None else self._hit(point)
        return point, found.nfev

    def inputs(self, points: Point) -> np.ndarray:
        """The equation's `X` at the points, each of whose variables is a number or an array."""
        points = self._balanced(points)
        X = np.zeros((max(map(np.size, points.values())), self.equation.n_inputs), order="F")
        for name in self.used:
            for at, cells in self.variables[name].cells(points[name]).items():
                X[:, at] = cells
        return X

    def scores(self, points: Point) -> np.ndarray:
        """The sum, or a column of log-odds for each class."""
        scores = self.equation.decision_function(self.inputs(points))
        return scores if self.position is None else self.sharpness * per_class(scores)

    def response(self, points: Point) -> np.ndarray:
        """The response on the scale of its link, where neither limits nor saturation level it."""
        scores = self.scores(points)
        if self.position is not None:
            others = np.delete(scores, self.position, axis=1)
            return scores[:, self.position] - logsumexp(others, axis=1)
        is_power = self.equation.link in LINK_POWERS  # a reciprocal falls as its sum rises
        return (mean_of(scores, self.equation.link) if is_power else scores) / self._unit

    def cost(self, points: Point, nearness: float = 0) -> np.ndarray:
        """What is minimised. For a target, it is the squared miss plus a price for distance."""
        response, points = self.response(points), self._balanced(points)
        penalty = _PENALTY * sum(self._gap(total, points) for total in self.totals)
        if self.target is None:
            return penalty - response if self.maximize else penalty + response
        distance = sum(self.variables[name].distance(points[name]) for name in self.free)
        return (response - self._goal) ** 2 + nearness * distance + penalty

    def ties(self, point: Point, name: str, nearness: float = 0) -> tuple[np.ndarray, np.ndarray]:
        """Values across a variable, its own among them, and which are as good as the best."""
        trials = np.union1d(self.variables[name].trials(), [point[name]])
        costs = np.nan_to_num(self.cost(point | {name: trials}, nearness), nan=np.inf)
        return trials, costs <= costs.min() + _TIE * max(abs(costs.min()), 1)

    @property
    def _unit(self) -> float:
        return 1.0 if self.equation.is_exponential else self.equation.target.spread

    @property
    def _goal(self) -> float:
        assert self.target is not None
        if self.position is not None:
            return float(logit(self.target))
        target = float(np.clip(self.target, *self.equation.limits))
        is_power = self.equation.link in LINK_POWERS
        return (target if is_power else sum_for(target, self.equation.link)) / self._unit

    def _signed(self, total: Total, points: Point) -> dict[str, Any]:
        cells = {name: self.variables[name].cells(points[name]) for name in total.signs}
        return {name: total.signs[name] * sum(own.values()) for name, own in cells.items()}

    def _gap(self, total: Total, points: Point) -> Any:
        """How far the points are from a sum, beyond rounding, in units of its columns."""
        gap = np.abs(sum(self._signed(total, points).values()) - total.value)
        scale = max(getattr(c, "scale", 0) for c in self.equation.inputs if c.name in total.signs)
        return np.where(gap > _ROUNDED * scale, gap / scale, 0.0)

    def _balanced(self, points: Point) -> Point:
        """Shift the numbers of each sum alike, within their ranges, until they add up to it."""
        for total in self.totals:
            signed = self._signed(total, points)
            names = [n for n in total.signs if self.variables[n].values is None]
            if not names:
                continue
            wanted: Any = total.value - sum(one for n, one in signed.items() if n not in names)
            *own, wanted = np.broadcast_arrays(*(signed[name] for name in names), wanted)
            signs = np.array([total.signs[name] for name in names])
            ends = np.array([(self.variables[n].low, self.variables[n].high) for n in names])
            low, high = np.sort(ends.T * signs, axis=0)
            start, shift = np.stack(own, axis=-1), np.zeros_like(wanted, dtype=float)
            for step in 0.5 ** np.arange(1, 50):
                moved = (start + shift[..., None] * (high - low)).clip(low, high)
                shift += step * np.sign(wanted - moved.sum(axis=-1))
            moved = np.where(high - moved < _TIE * (high - low), high, moved)
            moved = np.where(moved - low < _TIE * (high - low), low, moved)
            if all(self.variables[name].whole for name in names):
                moved = np.diff(np.rint(moved.cumsum(axis=-1)), prepend=0)
            points = points | dict(zip(names, (moved * signs).T, strict=True))
        return points

    def _swept(self, point: Point, prices: Any = (0.0,) * _MOST_SWEEPS) -> Point:
        """Move one variable at a time to its best trial, and among equals to the most usual."""
        for nearness in prices:
            before, point = point, dict(point)
            for name in self.free:
                trials, best = self.ties(point, name, nearness)
                variable, tied = self.variables[name], trials[best]
                # An end or a knot goes before a value that only rounding tells from it.
                exact = np.intersect1d(tied, variable.trials())
                tied = exact if len(exact) else tied
                point[name] = tied[variable.distance(tied).argmin()]
            if point == before and not (nearness and self.target is not None):
                break
        return point

    def _hit(self, point: Point) -> Point:
        """Close the last gap to the target by moving the continuous input that stays most usual."""
        for _ in range(2):
            moves = [self._root(point, n) for n in self.free if not self.variables[n].whole]
            if hits := [move for move in moves if self.cost(move)[0] < _HIT**2]:
                return min(hits, key=lambda move: self.cost(move, 1.0)[0])
            point = self._swept(point)
        return point

    def _root(self, point: Point, name: str) -> Point:
        """The point with one variable moved to the nearest crossing of the target, if any."""
        trials = np.union1d(self.variables[name].trials(), [point[name]])
        misses = self.response(point | {name: trials}) - self._goal
        if not len(crossed := np.flatnonzero(misses[:-1] * misses[1:] <= 0)):
            return point
        low, high = trials[crossed[np.abs(trials[crossed] - point[name]).argmin()] :][:2]

        def miss(value: float) -> float:
            return float(self.response(point | {name: value})[0] - self._goal)

        return point | {name: brentq(miss, low, high, xtol=_TIE * (high - low))}
