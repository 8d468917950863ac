"""A benchmark's contestants, and the observer that counts and scores their evaluations."""

import inspect
import threading
import time
from collections.abc import Iterable, Mapping
from types import SimpleNamespace
from typing import Any

import moocore
import numpy as np
from deap.base import Toolbox
from numpy.typing import ArrayLike
from sklearn.metrics import pairwise_distances_argmin

from evoframe import metrics
from evoframe._support.annotations import Array
from evoframe._support.messages import warn
from evoframe._support.randomness import globals_seeded_if_free
from evoframe._support.registry import parse_spec
from evoframe.core.functions import RowFunction, as_constraints, as_objectives
from evoframe.core.population import CONSTRAINTS, violation_of
from evoframe.core.slots import STEPS
from evoframe.evolution import Evolution, evolve
from evoframe.operators import configure, islands
from evoframe.operators.composition import OPERATORS
from evoframe.operators.strategies.registry import STRATEGIES
from evoframe.problems import Problem
from evoframe.study.cells import Cell, RunRecord
from evoframe.study.fingerprint import fingerprint
from evoframe.study.problems import PRECISION, Setup, adapted

_EXAMPLE = "ga:mate=sbx:mate.eta=15"
_FRONT_SNAPSHOTS = 20
_MOST_EXACT_OBJECTIVES = 4  # beyond, exact fronts and hypervolumes take longer than the run


class Contestant:
    """A spec, a toolbox factory or a strategy, or else a plain function of `f`."""

    def __init__(self, name: str, given: Any, population_size: int | None) -> None:
        self.given, self.is_plain = given, False
        if isinstance(given, str):
            self.strategy, self.parts = parse_spec(given, _EXAMPLE)
            population_size = self.parts.pop("population_size", population_size)
            known = OPERATORS.names()
            operators = [OPERATORS[part] for part in self.parts.values() if part in known]
            self.code = [STRATEGIES[self.strategy], *operators]  # for the cells' keys to cover
        elif _takes(given, 4) and _parameters(given)[0] not in ("problem", "toolbox"):
            self.is_plain = True
        elif not _takes(given, 1):
            raise TypeError(
                f"Contestant {name!r} must be a strategy such as {_EXAMPLE!r}, a function that "
                "makes a toolbox from a problem, or a function (f, bounds, budget, seed); got "
                f"{type(given).__name__}. Contestants come first, then problems."
            )
        self.population_size = population_size

    def __str__(self) -> str:
        kind = "function" if self.is_plain else "toolbox of" if callable(self.given) else "strategy"
        return f"the {kind} {name_of(self.given)}"

    def check_starts(self, name: str, setups: Iterable[Setup]) -> None:
        """Refuse a spec that suits no problem. One that suits some just fails on the others."""
        errors = []
        for setup in setups if isinstance(self.given, str) else ():
            try:
                toolbox, size = self._toolbox(adapted(setup.problem)), self.population_size
                Evolution(toolbox, population_size=size, max_evaluations=setup.budget, seed=0)
                return
            except (ValueError, TypeError) as error:
                errors.append(error)
        if errors:
            raise ValueError(f"Contestant {name!r} cannot start: {errors[0]}") from errors[0]

    def compete(self, observer: "Observer", seed: int) -> None:
        """Spend the observer's budget. Whatever the contestant returns is not believed."""
        budget = observer.setup.budget
        if not self.is_plain:
            toolbox, size = self._toolbox(observer.problem), self.population_size
            evolve(toolbox, population_size=size, max_evaluations=budget, seed=seed, n_jobs=1)
            return
        f, keywords = _Objective(observer), {}
        if observer.setup.is_constrained and "constraints" in _parameters(self.given):
            keywords["constraints"] = f.constraints
        elif observer.setup.is_constrained:
            warn("It has no parameter `constraints`, so it searched without them.")
        self.given(f, f.bounds, budget, seed, **keywords)

    def _toolbox(self, problem: Problem) -> Toolbox:
        if isinstance(self.given, str):
            return self._from_spec(problem)
        if _parameters(self.given)[0] == "toolbox":
            return problem.toolbox(self.given)
        if not isinstance(toolbox := self.given(problem), Toolbox):
            raise TypeError(
                f"A toolbox factory must return a toolbox; got {type(toolbox).__name__}. If it is "
                "a strategy, which fills a toolbox, call its argument `toolbox`."
            )
        return toolbox

    def _from_spec(self, problem: Problem) -> Toolbox:
        strategy: Any = self.strategy
        parts = dict(self.parts)
        if own := [key for key in parts if key.partition(".")[0] == "islands"]:
            migration = {key.partition(".")[2] or "number": parts.pop(key) for key in own}
            strategy = islands(strategy, **migration)
            # The steps meant are those that each island runs.
            for key in [key for key in parts if key.partition(".")[0] in ("start", *STEPS)]:
                parts[f"island_{key}"] = parts.pop(key)
        configure(toolbox := problem.toolbox(strategy), parts)
        return toolbox


def name_of(given: Any) -> str:
    named = getattr(given, "func", given)
    return given if isinstance(given, str) else getattr(named, "__name__", type(given).__name__)


def _parameters(function: Any) -> list[str]:
    return list(inspect.signature(function).parameters)


def _takes(function: Any, count: int) -> bool:
    try:
        keywords = dict.fromkeys({"constraints"}.intersection(_parameters(function)))
        inspect.signature(function).bind(*range(count), **keywords)
    except (TypeError, ValueError):
        return False
    return True


class BudgetSpent(BaseException):
    """Ends a contestant's run. It is no `Exception`, which the contestant might swallow."""


class Observer:
    """Takes the place of a problem's functions, and notes each feasible point that improves."""

    def __init__(self, setup: Setup) -> None:
        self.setup, self.problem = setup, adapted(setup.problem)
        self.count, self.cpu_seconds, self.ended_run = 0, 0.0, False
        self.violation = self.best = np.inf
        self.solution: Array | None = None
        self._found = [(np.empty(0, int), np.empty((0, len(setup.signs))))]  # numbers and costs
        self._latest: tuple[Any, Any] = (None, None)  # genes, and their constraints
        self._lock = threading.RLock()  # a contestant may evaluate from several threads
        traits = ("evaluate", "constraints", "goal", "vectorized")
        unobserved = SimpleNamespace(**{name: getattr(self.problem, name) for name in traits})
        self._objectives = RowFunction(unobserved)
        self._constraints = RowFunction(unobserved, "constraints")
        vars(self.problem)["evaluate"] = self._evaluate_for_toolbox
        if self.problem.constraints is not None:
            self.problem.constraints = self._constraints_for_toolbox

    def measure(self, rows: Array, valid: Array | None = None) -> tuple[Any, Array, Array]:
        """Return the problem's answer, the costs and the constraints, or end the run.

        There is one row unless the problem is vectorised. Only rows that are `valid` can score.
        """
        setup, wanted = self.setup, len(rows)
        with self._lock:
            is_solved = setup.stops and self.best <= setup.optimum + PRECISION
            if left := 0 if is_solved else setup.budget - self.count:
                started, rows = time.thread_time(), rows[:left]
                self.count += len(rows)  # also if the problem raises
                answer, costs, limits = self._evaluated(rows)
                usable = np.isfinite(costs).all(axis=1) & (True if valid is None else valid[:left])
                self._note(rows, costs, np.where(usable, violation_of(limits), np.inf))
                self.cpu_seconds += time.thread_time() - started
        if left < max(wanted, 1):
            self.ended_run = True
            raise BudgetSpent
        return answer, costs, limits

    def improvements(self) -> tuple[Array, Array]:
        """Return the evaluations by which the best or the front had improved, and those costs."""
        numbers, costs = map(np.concatenate, zip(*self._found, strict=True))
        if not self.setup.has_front:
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
        return self.measure(genes if self.problem.vectorized else genes[None])[0]

    def _constraints_for_toolbox(self, genes: Array) -> Any:
        """Those of the genes just evaluated are paid for; any others are evaluations."""
        with self._lock:
            if not np.array_equal(genes, self._latest[0]):
                self._evaluate_for_toolbox(genes)
            return self._latest[1]

    def _evaluated(self, rows: Array) -> tuple[Any, Array, Array]:
        goal, vectorized = self.problem.goal, self.problem.vectorized
        genes, call = (rows, RowFunction.batch) if vectorized else (rows[0], RowFunction.one)
        values, columns = answer = call(self._objectives, genes)
        if self.problem.constraints is not None:
            self._latest = genes.copy(), call(self._constraints, genes)[0]
        parts = [part for part in (columns.get(CONSTRAINTS), self._latest[1]) if part is not None]
        limits = [as_constraints(part if vectorized else [part], len(rows)) for part in parts]
        objectives = values if vectorized else as_objectives([values], 1, len(goal.weights))
        costs = -goal.score(objectives)[:, None] if goal.ordered else objectives * -goal.signs
        return answer, costs, np.hstack(limits) if limits else np.empty((len(rows), 0))

    def _note(self, rows: Array, costs: Array, violation: Array) -> None:
        self.violation = min(self.violation, violation.min(initial=np.inf))
        if not len(kept := np.flatnonzero((violation == 0) & (costs[:, 0] < self.best))):
            return
        if not self.setup.has_front:
            lowest = np.minimum.accumulate(costs[kept, 0])
            kept = kept[np.append(True, lowest[1:] < lowest[:-1])]
            self.best, self.solution = lowest[-1], np.array(rows[kept[-1]])
        self._found.append((self.count - len(rows) + 1 + kept, costs[kept]))


class _Objective:
    """The `f` of a plain function: costs to minimise, for one point or for a row of each."""

    def __init__(self, observer: Observer) -> None:
        self._observer, self._genome = observer, observer.problem.genome
        if not self._genome.bounded:
            raise ValueError("A plain function needs a problem of numbers within finite bounds.")
        self.bounds = list(zip(self._genome.low.tolist(), self._genome.high.tolist(), strict=True))
        self.n_objectives = len(observer.setup.signs)
        # One evaluation buys a point's objectives and constraints, in either order.
        self._limits: dict[bytes, Array] = {}
        self._prepaid: dict[bytes, Array] = {}

    def __call__(self, x: ArrayLike) -> Any:
        rows = self._rows(x)
        costs, unpaid = np.empty((len(rows), self.n_objectives)), np.ones(len(rows), bool)
        for at, row in enumerate(rows) if self._prepaid else ():
            if row.tobytes() in self._prepaid:
                costs[at], unpaid[at] = self._prepaid.pop(row.tobytes()), False
        if unpaid.any():  # SciPy passes only the feasible points, which may be none
            costs[unpaid] = self._measure(rows[unpaid])
        found = costs[:, 0] if self.n_objectives == 1 else costs
        return found if np.ndim(x) == 2 else found[0]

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
        if len(rows) > 1 and not self._observer.problem.vectorized:
            return np.vstack([self._measure(row[None]) for row in rows])
        valid: Array = np.all(self._genome.repair(rows) == rows, axis=1)
        if not valid.all():
            warn("Points outside the bounds were counted, but not scored.")
        _, costs, limits = self._observer.measure(rows, valid)
        if limits.size:
            self._limits |= zip(map(np.ndarray.tobytes, rows), limits, strict=True)
        return costs


def run_cell(setups: Mapping[str, Setup], contestants: Mapping[str, Any], cell: Cell) -> RunRecord:
    """Let the cell's contestant spend its budget on a copy of the problem."""
    problem, contestant, seed = cell
    observer = Observer(setup := setups[problem])
    started, cpu_started = time.perf_counter(), time.thread_time()
    try:
        with globals_seeded_if_free(seed):
            contestants[contestant].compete(observer, seed)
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
    genes, solution = observer.solution, None
    if genes is not None and genes.dtype != object and np.isfinite(genes).all():
        solution = observer.problem.genome.to_lists(genes[None])[0]
    return RunRecord(
        observer.count,
        found_at.tolist(),
        costs.tolist(),
        float(observer.violation) if np.isfinite(observer.violation) else None,
        solution,
        None if setup.reference is None else measure_fronts(found_at, costs, setup),
        seconds,
        max(cpu_seconds - observer.cpu_seconds, 0.0),
    )


def measure_fronts(found_at: Array, costs: Array, setup: Any) -> dict[str, Any]:
    """Return the hypervolume at each different `found_at`, and the last front's IGD and IGD+."""
    reference, true_front = setup.reference, setup.true_front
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
