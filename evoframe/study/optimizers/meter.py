"""Counting and scoring evaluations outside the contestant, and holding it to the budget."""

import threading
import time
from collections.abc import Mapping
from typing import Any

import moocore
import numpy as np

from evoframe._support.arrays import Array
from evoframe.core.functions import as_objectives
from evoframe.problems import Problem

_FRONT_SNAPSHOTS = 20


class RunOver(BaseException):
    """Ends a contestant's run. It is no `Exception`, which the contestant might swallow."""


class Meter:
    """Takes the place of a problem's `evaluate`, and notes each feasible point that improves.

    It works in costs, which are minimised: one column if the goal orders individuals, and
    otherwise one for each objective.

    Parameters
    ----------
    problem : Problem
        The run's own copy, as it is changed.
    budget : int
    enough : float
        A cost at which the run ends early.
    """

    def __init__(self, problem: Problem, budget: int, enough: float = -np.inf) -> None:
        self.problem, self.budget, self.enough = problem, budget, enough
        self.constraints = getattr(problem, "constraints", None)
        self.count, self.cpu_seconds = 0, 0.0
        self.violation = self.best = np.inf
        self.solution: Array | None = None
        self._numbers: list[Array] = [np.empty(0, int)]
        self._costs: list[Array] = []
        self._lock = threading.RLock()  # a contestant may evaluate from several threads
        self._evaluate = problem.evaluate
        vars(problem)["evaluate"] = self._evaluate_for_toolbox

    def measure(self, rows: Array, valid: Array) -> tuple[Array, Array | None]:
        """Return the costs and constraints of rows. Only those that are `valid` can score."""
        step = max(len(rows), 1) if self.problem.vectorized else 1
        with self._lock:
            parts = [
                self._counted(rows[start : start + step], valid[start : start + step])
                for start in range(0, len(rows), step)
            ]
        _, costs, limits = zip(*parts, strict=True)
        return np.concatenate(costs), None if self.constraints is None else np.concatenate(limits)

    def improvements(self) -> tuple[Array, Array]:
        """Return the evaluations by which the best or the front had improved, and those costs."""
        numbers = np.concatenate(self._numbers)
        costs = np.vstack(self._costs) if self._costs else np.empty((0, 1))
        if self.problem.goal.ordered:
            return numbers, costs
        found_at, front, start = np.zeros(len(numbers), int), np.empty(0, int), 0
        for snapshot in np.ceil(np.linspace(0, self.count, _FRONT_SNAPSHOTS + 1)[1:]):
            if (stop := int(np.searchsorted(numbers, snapshot, "right"))) > start:
                rows = np.concatenate([front, np.arange(start, stop)])
                front = rows[moocore.is_nondominated(costs[rows])]
                found_at[front[front >= start]], start = snapshot, stop
        return found_at[found_at > 0], costs[found_at > 0]

    def _evaluate_for_toolbox(self, genes: Array) -> Any:
        with self._lock:
            return self._counted(genes if self.problem.vectorized else genes[None], None)[0]

    def _counted(self, rows: Array, valid: Array | None) -> tuple[Any, Array, Any]:
        """Evaluate as many rows as the budget allows, and end the run if that is not all."""
        if self.count >= self.budget or self.best <= self.enough > -np.inf:
            raise RunOver
        started, wanted = time.thread_time(), len(rows)
        rows = rows[: self.budget - self.count]
        first, self.count = self.count + 1, self.count + len(rows)  # also if the problem raises
        answer = self._evaluate(rows if self.problem.vectorized else rows[0].copy())
        costs, limits, violation = self._as_costs(answer, len(rows)), None, np.zeros(len(rows))
        if self.constraints is not None:
            limits = np.asarray(self.constraints(rows), float).reshape(len(rows), -1)
            violation = np.maximum(limits, 0).sum(axis=1)
        usable = np.isfinite(costs).all(axis=1) & ~np.isnan(violation)
        violation[~usable if valid is None else ~(usable & valid[: len(rows)])] = np.inf
        self.violation = min(self.violation, violation.min(initial=np.inf))
        self._note(rows, costs, violation == 0, first)
        self.cpu_seconds += time.thread_time() - started
        if len(rows) < wanted:
            raise RunOver
        return answer, costs, limits

    def _as_costs(self, answer: Any, n_rows: int) -> Array:
        goal = self.problem.goal
        if isinstance(answer, tuple) and isinstance(answer[-1], Mapping):  # with extra columns
            answer = answer[0]
        if isinstance(answer, tuple) and self.problem.vectorized:  # a column for each objective
            answer = np.transpose(answer)
        objectives = as_objectives(
            answer if self.problem.vectorized else [answer], n_rows, len(goal.weights)
        )
        return -goal.score(objectives)[:, None] if goal.ordered else objectives * -goal.signs

    def _note(self, rows: Array, costs: Array, feasible: Array, first: int) -> None:
        ordered = self.problem.goal.ordered
        kept = np.flatnonzero(feasible & (costs[:, 0] < self.best))
        if not len(kept):
            return
        if ordered:
            lowest = np.minimum.accumulate(costs[kept, 0])
            kept = kept[np.append(True, lowest[1:] < lowest[:-1])]
            self.best, self.solution = lowest[-1], rows[kept[-1]].copy()
        self._numbers.append(first + kept)
        self._costs.append(costs[kept])
