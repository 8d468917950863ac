"""Counting and scoring evaluations outside the contestant, and holding it to the budget."""

import threading
import time
from types import SimpleNamespace
from typing import Any, NamedTuple, NoReturn

import moocore
import numpy as np

from evoframe._support.arrays import Array
from evoframe.core.functions import Constraints, Evaluator, as_constraints, as_objectives
from evoframe.core.population import violation_of
from evoframe.problems import Problem

_FRONT_SNAPSHOTS = 20
MOST_EXACT_OBJECTIVES = 4  # beyond, exact fronts and hypervolumes take longer than the run


class BudgetSpent(BaseException):
    """Ends a contestant's run. It is no `Exception`, which the contestant might swallow."""


class _Batch(NamedTuple):
    answer: Any  # as a problem's `evaluate` gives it
    costs: Array
    constraints: Array


class Observer:
    """Takes the place of a problem's functions, and notes each feasible point that improves.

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
        self.count, self.cpu_seconds = 0, 0.0
        self.violation = self.best = np.inf
        self.solution: Array | None = None
        self.ended_run = False
        self._numbers: list[Array] = [np.empty(0, int)]
        self._costs: list[Array] = []
        self._latest: tuple[Array, Array] = (np.empty(0), np.empty(0))  # rows, and constraints
        self._lock = threading.RLock()  # a contestant may evaluate from several threads
        traits = ("evaluate", "constraints", "goal", "vectorized")
        unobserved = SimpleNamespace(**{name: getattr(problem, name) for name in traits})
        self._evaluator, self._constraints = Evaluator(unobserved), Constraints(unobserved)
        vars(problem)["evaluate"] = self._evaluate_for_toolbox
        if problem.constraints is not None:
            problem.constraints = self._constraints_for_toolbox

    def measure(self, rows: Array, valid: Array) -> tuple[Array, Array]:
        """Return the costs and constraints of rows. Only those that are `valid` can score."""
        step = len(rows) if self.problem.vectorized else 1
        with self._lock:
            batches = [
                self._counted(rows[start : start + step], valid[start : start + step])
                for start in range(0, len(rows), step)
            ]
        _, costs, constraints = zip(*batches, strict=True)
        return np.concatenate(costs), np.concatenate(constraints)

    def improvements(self) -> tuple[Array, Array]:
        """Return the evaluations by which the best or the front had improved, and those costs."""
        numbers = np.concatenate(self._numbers)
        costs = np.vstack(self._costs) if self._costs else np.empty((0, 1))
        if self.problem.goal.ordered:
            return numbers, costs
        found_at, front, start = np.zeros(len(numbers), int), np.empty(0, int), 0
        for snapshot in np.ceil(np.linspace(0, self.count, _FRONT_SNAPSHOTS + 1)[1:]):
            if (stop := int(np.searchsorted(numbers, snapshot, "right"))) > start:
                if costs.shape[1] > MOST_EXACT_OBJECTIVES:
                    front = front[:0]  # so a point is compared only with those of its snapshot
                rows = np.concatenate([front, np.arange(start, stop)])
                front = rows[moocore.is_nondominated(costs[rows])]
                found_at[front[front >= start]], start = snapshot, stop
        return found_at[found_at > 0], costs[found_at > 0]

    def _evaluate_for_toolbox(self, genes: Array) -> Any:
        with self._lock:
            return self._counted(genes if self.problem.vectorized else genes[None]).answer

    def _constraints_for_toolbox(self, genes: Array) -> Array:
        """Those of the rows just evaluated are paid for; any others are evaluations."""
        rows = genes if self.problem.vectorized else genes[None]
        with self._lock:
            paid = np.array_equal(rows, self._latest[0])
            values = self._latest[1] if paid else self._counted(rows).constraints
        return values if self.problem.vectorized else values[0]

    def _counted(self, rows: Array, valid: Array | None = None) -> _Batch:
        """Evaluate as many rows as the budget allows, and end the run if that is not all."""
        if self.count >= self.budget or self.best <= self.enough > -np.inf:
            self._end_run()
        started, wanted = time.thread_time(), len(rows)
        rows = rows[: self.budget - self.count]
        first, self.count = self.count + 1, self.count + len(rows)  # also if the problem raises
        batch = self._evaluated(rows)
        usable = np.isfinite(batch.costs).all(axis=1)
        usable = usable if valid is None else usable & valid[: len(rows)]
        violation = np.where(usable, violation_of(batch.constraints), np.inf)
        self.violation = min(self.violation, violation.min(initial=np.inf))
        self._note(rows, batch.costs, violation == 0, first)
        self.cpu_seconds += time.thread_time() - started
        if len(rows) < wanted:
            self._end_run()
        return batch

    def _end_run(self) -> NoReturn:
        self.ended_run = True
        raise BudgetSpent

    def _evaluated(self, rows: Array) -> _Batch:
        goal, vectorized = self.problem.goal, self.problem.vectorized
        answer = self._evaluator.batch(rows) if vectorized else self._evaluator.one(rows[0])
        objectives = answer[0] if vectorized else as_objectives([answer[0]], 1, len(goal.weights))
        constraints = np.empty((len(rows), 0))
        if self.problem.constraints is not None:
            if vectorized:
                constraints = self._constraints.batch(rows)[0]
            else:
                constraints = as_constraints([self._constraints.one(rows[0])[0]], 1)
            self._latest = rows.copy(), constraints
        costs = -goal.score(objectives)[:, None] if goal.ordered else objectives * -goal.signs
        return _Batch(answer, costs, constraints)

    def _note(self, rows: Array, costs: Array, feasible: Array, first: int) -> None:
        kept = np.flatnonzero(feasible & (costs[:, 0] < self.best))
        if not len(kept):
            return
        if self.problem.goal.ordered:
            lowest = np.minimum.accumulate(costs[kept, 0])
            kept = kept[np.append(True, lowest[1:] < lowest[:-1])]
            self.best, self.solution = lowest[-1], np.array(rows[kept[-1]])
        self._numbers.append(first + kept)
        self._costs.append(costs[kept])
