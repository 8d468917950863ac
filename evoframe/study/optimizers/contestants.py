"""The contestants of a benchmark: strategies by name, toolbox factories, and plain functions."""

import inspect
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from deap.base import Toolbox
from numpy.typing import ArrayLike

from evoframe._support.arrays import Array
from evoframe._support.specs import parse_spec
from evoframe.core.slots import STEPS
from evoframe.evolution import evolve
from evoframe.operators import configure, islands
from evoframe.operators.registry import OPERATORS
from evoframe.operators.strategies.registry import STRATEGIES
from evoframe.problems import Problem
from evoframe.study.optimizers.observer import Observer
from evoframe.study.runner import named_once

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
        self._meter, self._genome = observer, observer.problem.genome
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
        costs, limits = self._meter.measure(rows, valid)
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
