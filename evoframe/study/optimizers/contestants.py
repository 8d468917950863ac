"""The contestants of a benchmark, and the observer that counts and scores their evaluations."""

import inspect
import threading
import time
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, NamedTuple, NoReturn

import moocore
import numpy as np
from deap.base import Toolbox
from numpy.typing import ArrayLike

from evoframe._support.arrays import Array
from evoframe._support.specs import parse_spec
from evoframe.core.functions import Constraints, Evaluator, as_constraints, as_objectives
from evoframe.core.population import violation_of
from evoframe.core.slots import STEPS
from evoframe.evolution import evolve
from evoframe.operators import configure, islands
from evoframe.operators.registry import OPERATORS
from evoframe.operators.strategies.registry import STRATEGIES
from evoframe.problems import Problem
from evoframe.study.runner import named_once

_FRONT_SNAPSHOTS = 20
MOST_EXACT_OBJECTIVES = 4  # beyond, exact fronts and hypervolumes take longer than the run
EXAMPLE = "ga:mate=sbx:mate.eta=15"


@dataclass(frozen=True)
class Spec:
    """A toolbox factory made of a strategy's name, its parts and their parameters."""

    strategy: str
    parts: dict[str, Any]
    code: list[Any]  # what the names stand for, so that a change to it changes the cells' keys

    @classmethod
    def of(cls, text: str) -> "Spec":
        strategy, parts = parse_spec(text, EXAMPLE)
        known = OPERATORS.names()
        operators = [OPERATORS[part] for part in parts.values() if part in known]
        return cls(strategy, parts, [STRATEGIES[strategy], *operators])

    def __call__(self, problem: Problem) -> Toolbox:
        parts = {key: part for key, part in self.parts.items() if key != "population_size"}
        own = [key for key in parts if key.partition(".")[0] == "islands"]
        migration = {key.partition(".")[2] or "number": parts.pop(key) for key in own}
        if own:  # the steps meant are those that each island runs
            parts = {
                f"island_{key}" if key.partition(".")[0] in ("start", *STEPS) else key: part
                for key, part in parts.items()
            }
        toolbox = problem.toolbox(islands(self.strategy, **migration) if own else self.strategy)
        configure(toolbox, parts)
        return toolbox

    def __str__(self) -> str:
        return ":".join([self.strategy, *(f"{key}={part}" for key, part in self.parts.items())])


def named_contestants(contestants: Any) -> dict[str, Callable[..., Any]]:
    """Return each contestant by name, as a function of one argument or of four."""
    if isinstance(contestants, str) or callable(contestants):
        contestants = [contestants]
    pairs = contestants.items() if isinstance(contestants, Mapping) else None
    named = named_once(pairs or ((_name_of(one), one) for one in contestants), "contestants")
    for name, one in named.items():
        if isinstance(one, str):
            named[name] = Spec.of(one)
        elif not (callable(one) and (is_plain_function(one) or _takes(one, 1))):
            raise TypeError(
                f"Contestant {name!r} must be a strategy such as {EXAMPLE!r}, a function that "
                "makes a toolbox from a problem, or a function (f, bounds, budget, seed); got "
                f"{type(one).__name__}. Contestants come first, then problems."
            )
    return named


def is_plain_function(contestant: Callable[..., Any]) -> bool:
    """Whether it takes ``(f, bounds, budget, seed)``, rather than a problem or a toolbox."""
    first = next(iter(inspect.signature(contestant).parameters), None)
    return _takes(contestant, 4) and first not in ("problem", "toolbox")


def in_words(contestant: Callable[..., Any]) -> str:
    if isinstance(contestant, Spec):
        return f"the strategy {contestant}"
    kind = "function" if is_plain_function(contestant) else "toolbox of"
    return f"the {kind} {_name_of(contestant)}"


def run_arguments(
    contestant: Callable[..., Any], problem: Problem, population_size: int | None
) -> dict[str, Any]:
    """Return the toolbox and the population's size, as keywords for `evolve`."""
    if isinstance(contestant, Spec):
        population_size = contestant.parts.get("population_size", population_size)
    is_strategy = next(iter(inspect.signature(contestant).parameters)) == "toolbox"
    toolbox = problem.toolbox(contestant) if is_strategy else contestant(problem)
    if not isinstance(toolbox, Toolbox):
        raise TypeError(
            f"A toolbox factory must return a toolbox; got {type(toolbox).__name__}. If it is a "
            "strategy, which fills a toolbox, call its argument `toolbox`."
        )
    return {"toolbox": toolbox, "population_size": population_size}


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


def compete(
    contestant: Callable[..., Any], observer: Observer, seed: int, population_size: int | None
) -> None:
    """Let a contestant spend the observer's budget. Whatever it returns is not believed."""
    if not is_plain_function(contestant):
        arguments = run_arguments(contestant, observer.problem, population_size)
        evolve(**arguments, max_evaluations=observer.budget, seed=seed, n_jobs=1)
        return
    f = _Objective(observer)
    keywords = {}
    if observer.problem.constraints is not None:
        if "constraints" in inspect.signature(contestant).parameters:
            keywords["constraints"] = f.constraints
        else:
            warnings.warn(
                "It has no parameter `constraints`, so it searched without them.", stacklevel=1
            )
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
            warnings.warn("Points outside the bounds were counted, but not scored.", stacklevel=1)
        costs, limits = self._observer.measure(rows, valid)
        if limits.size:
            self._limits |= zip(map(np.ndarray.tobytes, rows), limits, strict=True)
        return costs


def _takes(function: Callable[..., Any], count: int) -> bool:
    try:
        signature = inspect.signature(function)
        signature.bind(*range(count), **dict.fromkeys({"constraints"} & {*signature.parameters}))
    except (TypeError, ValueError):
        return False
    return True


def _name_of(contestant: Any) -> str:
    if isinstance(contestant, str):
        return contestant
    return getattr(getattr(contestant, "func", contestant), "__name__", type(contestant).__name__)
