"""The search for the best settings: `minimize` over the variables that an equation reads."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import logit, logsumexp

from evoframe.estimators.base import per_class
from evoframe.estimators.equation.model import Equation
from evoframe.estimators.optimum.variables import Cells, Range, Variable
from evoframe.optimize import minimize
from evoframe.problems.surface.expression import evaluate
from evoframe.problems.surface.factors import Factor

_POPULATION = (150, 15, 600)  # to start with, for each variable, and at most
_GENERATIONS = 60  # were the population not to shrink
_MOST_SWEEPS = 20
_FINE = 300  # values
# These are in units of the target's spread, or of its logarithm or log-odds.
_TIE = 1e-12
_HIT = 1e-7
_NEARNESS = 1e-5  # the price of distance from the usual settings, beside a squared miss

Point = dict[str, Any]


@dataclass(frozen=True)
class Search:
    """A search for the highest or lowest response, or for the `target`.

    The response is a quantity, or the probability of the class at `position`.
    """

    equation: Equation
    sharpness: float
    variables: Mapping[str, Variable]
    position: int | None
    maximize: bool
    target: float | None

    @cached_property
    def free(self) -> list[str]:
        """The columns that the equation reads and that have a choice of values."""
        used = {column.source for column in self.equation.columns.values()}
        return [name for name, one in self.variables.items() if name in used and one.low < one.high]

    def run(self, seed: int) -> tuple[Point, int]:
        """The best point, and the evaluations that `minimize` took."""
        point = {name: variable.usual for name, variable in self.variables.items()}
        if not (free := self.free):
            return point, 0
        # Of the many settings that hit a target, the usual ones are best known. Only a finely
        # divided input can afterwards make up what that preference has cost.
        is_fine = any(self.variables[name].space()._count() > _FINE for name in free)
        nearness = _NEARNESS if is_fine else _TIE
        # Sweeps settle a sum of separate effects exactly, and `minimize` settles the interactions.
        start = self._swept(point) if self.target is None else self._approached(point)

        def objective(genes: Mapping[str, np.ndarray]) -> np.ndarray:
            points = point | {name: one.astype(float) for name, one in genes.items()}
            return self.cost(points) if self.target is None else self._priced(points, nearness)

        least, each, most = _POPULATION
        size = min(least + each * len(free), most)
        found = minimize(
            objective,
            {name: self.variables[name].space() for name in free},
            x0={name: start[name] if self._is_real(name) else int(start[name]) for name in free},
            vectorized=True,
            strategy="lshade",  # a large population costs a vectorised equation little more
            population_size=size,
            max_evaluations=size * _GENERATIONS,
            seed=seed,
        )
        point |= found.x
        return (self._swept(point) if self.target is None else self._hit(point)), found.nfev

    def cells(self, points: Point, names: Any) -> Cells:
        """The equation's inputs that come from these columns."""
        own = (self.variables[name].cells(np.atleast_1d(points[name])) for name in names)
        return {at: values.astype(float) for cells in own for at, values in cells.items()}

    def terms(self, points: Point) -> list[np.ndarray]:
        """Each term's value at the points, without its coefficient."""
        equation, value_of = self.equation, {}
        cells = self.cells(points, {column.source for column in equation.columns.values()})
        for factor in equation.factors:
            value_of[factor] = self._factor(factor, cells[factor.column])
        ones = np.ones(max(map(len, cells.values()), default=1))
        return [math.prod((value_of[f] for f in t.factors), start=ones) for t in equation.terms]

    def scores(self, points: Point) -> np.ndarray:
        """The sums, a column each. For classes, each has one, and they are log-odds."""
        values = iter(self.terms(points))
        sums = [
            np.atleast_1d(sum(term.coefficient * next(values) for term in terms))
            for terms in self.equation.sums
        ]
        scores = np.column_stack(np.broadcast_arrays(*sums))
        if self.position is None:
            return scores
        return self.sharpness * (per_class(scores[:, 0]) if len(sums) == 1 else scores)

    def response(self, points: Point) -> np.ndarray:
        """The response on the scale of its link, where neither limits nor saturation level it."""
        scores = self.scores(points)
        if self.position is not None:
            others = np.delete(scores, self.position, axis=1)
            return scores[:, self.position] - logsumexp(others, axis=1)
        return scores[:, 0] / self._unit

    def cost(self, points: Point) -> np.ndarray:
        """What is minimised."""
        if self.target is None:
            return -self.response(points) if self.maximize else self.response(points)
        return np.abs(self.response(points) - self._goal)

    def ties(self, point: Point, name: str) -> tuple[np.ndarray, np.ndarray]:
        """Values across a variable, its own among them, and which are as good as the best."""
        trials = np.union1d(self.variables[name].trials(), [point[name]])
        costs = np.nan_to_num(self.cost(point | {name: trials}), nan=np.inf)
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
        return (
            math.log(max(target, 1e-300)) if self.equation.is_exponential else target / self._unit
        )

    def _factor(self, factor: Factor, cells: np.ndarray) -> np.ndarray:
        X = np.broadcast_to(cells[:, None], (len(cells), self.equation.n_inputs))
        return evaluate(self.equation._factor(factor), X, self.equation.fills)

    def _is_real(self, name: str) -> bool:
        return isinstance(variable := self.variables[name], Range) and not variable.whole

    def _swept(self, point: Point) -> Point:
        """Move one variable at a time to its best trial, and among equals to the most usual."""
        for _ in range(_MOST_SWEEPS):
            before, point = point, dict(point)
            for name in self.free:
                trials, best = self.ties(point, name)
                variable, tied = self.variables[name], trials[best]
                # An end or a knot goes before a value that only rounding tells from it.
                exact = np.intersect1d(tied, variable.trials())
                tied = exact if len(exact) else tied
                point[name] = tied[variable.distance(tied).argmin()]
            if point == before:
                break
        return point

    def _priced(self, points: Point, nearness: float) -> np.ndarray:
        """The squared miss, plus a price for each step away from the usual settings."""
        distance = sum(self.variables[name].distance(points[name]) for name in self.free)
        return self.cost(points) ** 2 + nearness * distance

    def _approached(self, point: Point) -> Point:
        """Near the target as that price falls, so that many inputs share the move."""
        point = dict(point)
        for nearness in np.geomspace(1, _NEARNESS, _MOST_SWEEPS):
            for name in self.free:
                trials = np.union1d(self.variables[name].trials(), [point[name]])
                point[name] = trials[self._priced(point | {name: trials}, nearness).argmin()]
        return point

    def _hit(self, point: Point) -> Point:
        """Close the last gap to the target by moving the continuous input that stays most usual."""
        for _ in range(2):
            moves = [self._root(point, name) for name in self.free if self._is_real(name)]
            if found := [move for move in moves if move]:
                _, name, value = min(found)
                return point | {name: value}
            point = self._swept(point)
        return point

    def _root(self, point: Point, name: str) -> tuple[float, str, float] | None:
        """The distance added, the name and the nearest value of a variable that hits the target."""
        variable, start = self.variables[name], point[name]
        trials = np.union1d(variable.trials(), [start])
        for _ in range(8):
            misses = self.response(point | {name: trials}) - self._goal
            if not len(crossed := np.flatnonzero(misses[:-1] * misses[1:] <= 0)):
                return None
            at = crossed[np.abs(trials[crossed] - start).argmin()]
            value, miss = min(zip(trials[at:], misses[at : at + 2], strict=False), key=_by_size)
            trials = np.linspace(trials[at], trials[at + 1], 65)
        return (
            (float(variable.distance(value) - variable.distance(start)), name, value)
            if abs(miss) < _HIT
            else None
        )


def _by_size(pair: tuple[float, float]) -> float:
    return abs(pair[1])
