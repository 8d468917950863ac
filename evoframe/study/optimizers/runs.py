"""One run of a benchmark, and the observer that counts and scores its evaluations."""

import inspect
import threading
import time
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, NamedTuple, NoReturn

import moocore
import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics import pairwise_distances_argmin

from evoframe import metrics
from evoframe._support.arrays import Array
from evoframe._support.messages import warn
from evoframe._support.randomness import globals_seeded_if_free
from evoframe.core.functions import Constraints, Objectives, as_constraints, as_objectives
from evoframe.core.population import violation_of
from evoframe.evolution import evolve
from evoframe.problems import Problem
from evoframe.study.cells import Cell, RunRecord
from evoframe.study.fingerprint import fingerprint
from evoframe.study.optimizers.plan import (
    PRECISION,
    BenchmarkPlan,
    adapted,
    is_plain_function,
    toolbox_and_size,
)

_FRONT_SNAPSHOTS = 20
_MOST_EXACT_OBJECTIVES = 4  # beyond, exact fronts and hypervolumes take longer than the run


class BudgetSpent(BaseException):
    """Ends a contestant's run. It is no `Exception`, which the contestant might swallow."""


class _Batch(NamedTuple):
    answer: Any  # as a problem's `evaluate` gives it
    costs: Array
    constraints: Array


class Observer:
    """Takes the place of a problem's functions, and notes each feasible point that improves.

    It works in costs, which are minimised. The run ends early at a cost that is `enough`.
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
        self._evaluator, self._constraints = Objectives(unobserved), Constraints(unobserved)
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
                if costs.shape[1] > _MOST_EXACT_OBJECTIVES:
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


def compete(
    contestant: Callable[..., Any], observer: Observer, seed: int, population_size: int | None
) -> None:
    """Let a contestant spend the observer's budget. Whatever it returns is not believed."""
    if not is_plain_function(contestant):
        toolbox, size = toolbox_and_size(contestant, observer.problem, population_size)
        evolve(toolbox, population_size=size, max_evaluations=observer.budget, seed=seed, n_jobs=1)
        return
    f = _Objective(observer)
    keywords = {}
    if observer.problem.constraints is not None:
        if "constraints" in inspect.signature(contestant).parameters:
            keywords["constraints"] = f.constraints
        else:
            warn("It has no parameter `constraints`, so it searched without them.")
    contestant(f, f.bounds, observer.budget, seed, **keywords)


class _Objective:
    """The `f` of a plain function: costs to minimise, for one point or for a row of each."""

    def __init__(self, observer: Observer) -> None:
        self._observer, self._genome = observer, observer.problem.genome
        if not self._genome.bounded:
            raise ValueError("A plain function needs a problem of numbers within finite bounds.")
        self.bounds = list(zip(self._genome.low.tolist(), self._genome.high.tolist(), strict=True))
        goal = observer.problem.goal
        self.n_objectives = 1 if goal.ordered else len(goal.weights)
        # One evaluation buys a point's objectives and constraints, in either order.
        self._limits: dict[bytes, Array] = {}
        self._prepaid: dict[bytes, Array] = {}

    def __call__(self, x: ArrayLike) -> Any:
        rows = self._rows(x)
        if not len(rows):  # SciPy passes only the feasible points, which may be none
            costs = np.empty((0, self.n_objectives))
        elif self._prepaid:
            paid = {i: self._prepaid.pop(row.tobytes(), None) for i, row in enumerate(rows)}
            if unpaid := [i for i, cost in paid.items() if cost is None]:
                paid |= dict(zip(unpaid, self._measure(rows[unpaid]), strict=True))
            costs = np.array(list(paid.values()))
        else:
            costs = self._measure(rows)
        costs = costs[:, 0] if self.n_objectives == 1 else costs
        return costs if np.ndim(x) == 2 else costs[0]

    def constraints(self, x: ArrayLike) -> Array:
        """Return values that are at most 0 where the constraints are met."""
        rows = self._rows(x)
        if len(new := rows[[row.tobytes() not in self._limits for row in rows]]):
            self._prepaid |= zip(map(np.ndarray.tobytes, new), self._measure(new), strict=True)
        limits = np.array([self._limits[row.tobytes()] for row in rows])
        return limits if np.ndim(x) == 2 else limits[0]

    def __deepcopy__(self, memo: object) -> "_Objective":
        return self  # pymoo copies its problem, and a copy's evaluations would go uncounted

    def __reduce__(self) -> Any:
        raise TypeError("f counts in this process. Give the contestant no workers of its own.")

    def _rows(self, x: ArrayLike) -> Array:
        rows = np.array(x, float, ndmin=2)
        if rows.shape[1:] != (len(self.bounds),):
            raise ValueError(
                f"f takes a point of {len(self.bounds)} numbers, or one such point in each row; "
                f"got shape {np.shape(x)}."
            )
        return self._genome.rounded(rows)

    def _measure(self, rows: Array) -> Array:
        valid: Array = np.all(self._genome.repair(rows) == rows, axis=1)
        if not valid.all():
            warn("Points outside the bounds were counted, but not scored.")
        costs, limits = self._observer.measure(rows, valid)
        if limits.size:
            self._limits |= zip(map(np.ndarray.tobytes, rows), limits, strict=True)
        return costs


def run_cell(plan: BenchmarkPlan, cell: Cell) -> RunRecord:
    """Let the cell's contestant spend its budget on a copy of the problem."""
    problem, contestant, seed = cell
    setup = plan.setups[problem]
    enough = -np.inf
    if plan.stop_at_optimum and setup.optimum is not None:
        enough = setup.optimum + PRECISION
    observer = Observer(adapted(setup.problem), setup.budget, enough)
    started, cpu_started = time.perf_counter(), time.thread_time()
    try:
        with globals_seeded_if_free(seed):
            compete(plan.contestants[contestant], observer, seed, plan.population_size)
    except (BudgetSpent, Exception):
        if not observer.ended_run:  # compiled code may turn BudgetSpent into an error of its own
            raise
    seconds, cpu_seconds = time.perf_counter() - started, time.thread_time() - cpu_started
    if not observer.count:
        raise ValueError(
            "It never evaluated the problem that it was given. A function must call its `f`, and "
            "a toolbox must keep the `evaluate` of problem.toolbox()."
        )
    found_at, costs = observer.improvements()
    indicators = None
    if setup.reference is not None:
        indicators = measure_fronts(found_at, costs, setup.reference, setup.true_front)
    genes, solution = observer.solution, None
    if genes is not None and genes.dtype != object and np.isfinite(genes).all():
        solution = observer.problem.genome.to_lists(genes[None])[0]
    return RunRecord(
        observer.count,
        found_at.tolist(),
        costs.tolist(),
        float(observer.violation) if np.isfinite(observer.violation) else None,
        solution,
        indicators,
        seconds,
        max(cpu_seconds - observer.cpu_seconds, 0.0),
    )


def measure_fronts(
    found_at: Array, costs: Array, reference: Array, true_front: Array | None
) -> dict[str, Any]:
    """Return the hypervolume at each different `found_at`, and the last front's IGD and IGD+."""
    fronts = [costs[found_at <= count] for count in np.unique(found_at)]
    if len(reference) <= _MOST_EXACT_OBJECTIVES:
        volumes = [metrics.hypervolume(front, reference) for front in fronts]
    else:
        # A few directions give the curve its shape, and many its last value.
        shape = [metrics.hypervolume(front, reference, n_samples=2**8) for front in fronts]
        last = metrics.hypervolume(costs, reference, n_samples=2**12) if fronts else 0
        volumes = [last * (volume / shape[-1]) for volume in shape] if last else shape
    distances: dict[str, float | None] = {"igd": None, "igd_plus": None}
    if true_front is not None and len(costs):
        # Dominated points leave IGD+ as it is.
        distances["igd_plus"] = metrics.igd_plus(costs, true_front)
        distances["igd"] = metrics.igd(_nearest_front(costs, true_front), true_front)
    return {"against": fingerprint((reference, true_front)), "hypervolume": volumes, **distances}


def _nearest_front(costs: Array, targets: Array) -> Array:
    """The part of the front that is nearest to some target, as the whole takes quadratic time."""
    if costs.shape[1] <= _MOST_EXACT_OBJECTIVES:
        return moocore.filter_dominated(costs)
    columns = np.unique(costs, axis=0).T.copy()  # sorted, so only earlier points can dominate
    nearest = np.zeros(len(targets), int)
    alive, unsure = np.ones(columns.shape[1], bool), np.ones(len(targets), bool)
    while unsure.any():
        rows = np.flatnonzero(alive)
        nearest[unsure] = rows[pairwise_distances_argmin(targets[unsure], columns.T[rows])]
        for at in np.unique(nearest[unsure]):
            alive[at] = not (columns[:, :at] <= columns[:, [at]]).all(axis=0).any()
        unsure = ~alive[nearest]
    return columns.T[np.unique(nearest)]
