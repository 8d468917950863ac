"""What a benchmark will run: its contestants, and our problems, pymoo's or BBOB's."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from importlib.resources import files
from itertools import product
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from deap.base import Toolbox

from evoframe._support.arrays import Array
from evoframe._support.messages import suggest
from evoframe._support.parameters import Count, Range, check_value
from evoframe._support.specs import parse_spec
from evoframe._version import __version__
from evoframe.core.slots import STEPS
from evoframe.evolution import Evolution
from evoframe.operators import configure, islands
from evoframe.operators.registry import OPERATORS
from evoframe.operators.strategies.registry import STRATEGIES
from evoframe.problems import FunctionProblem, Problem
from evoframe.problems.registry import PROBLEMS
from evoframe.study.cells import Cell, Seed, named_once
from evoframe.study.fingerprint import fingerprint, fingerprint_with_sources, storable

SUITES = ("bbob", "pymoo")
EXAMPLE = "rastrigin:dimensions=10, bbob:function=8 or pymoo:g1"
_EQUALITY_TOLERANCE = 1e-4  # pymoo's own
PRECISION = 1e-8  # errors below this count as equal, as in the BBOB and CEC competitions
_REFERENCE_MARGIN = 0.1
_SPEC_EXAMPLE = "ga:mate=sbx:mate.eta=15"
_OF_FRONTS = ("hypervolume", "igd", "igd_plus")
_MOST_SEEDS = 100_000


class Setup:
    """A problem with its budget, and as costs what is known of its answer.

    `signs` turn values into costs and back. There is one if the problem's goal orders
    individuals, and otherwise one for each objective.
    """

    def __init__(self, given: Any, max_evaluations: Any, reference: Any) -> None:
        problem, (optimum, front) = adapted(given), known_best(given)
        budget = max_evaluations(problem) if callable(max_evaluations) else max_evaluations
        check_value("max_evaluations", budget, Count)
        self.problem, self.budget, self.has_front = given, int(budget), not problem.goal.ordered
        self.words = f"{problem.genome.size:,} variables, {budget:,} evaluations"
        self.words += ", constrained" * (problem.constraints is not None)
        self.optimum = self.true_front = self.reference = None
        if not self.has_front:
            self.signs = np.array([-problem.goal.reported(1)])
            self.words += ", maximised" if self.signs[0] < 0 else ", minimised"
            if optimum is not None:
                self.optimum = self.signs[0] * optimum
                self.words += f", optimum {optimum:g}"
            return
        self.signs = -problem.goal.signs
        self.words += f", {len(self.signs)} objectives"
        self.true_front = None if front is None else front * self.signs
        self.reference = beyond(self.true_front)
        if reference is not None:
            if np.shape(reference) != self.signs.shape or not np.isfinite(reference).all():
                raise ValueError(f"the reference needs {len(self.signs)} numbers.")
            self.reference = reference * self.signs


def beyond(front: Array | None) -> Array | None:
    """A reference point for the hypervolume, a little worse than the front in every objective."""
    if front is None:
        return None
    span = np.ptp(front, axis=0)
    return front.max(axis=0) + _REFERENCE_MARGIN * np.where(span > 0, span, 1)


def named_problems(problems: Any) -> dict[str, Any]:
    """Return each problem by name. pymoo's stay as they are until `adapted`."""
    if isinstance(problems, str | Problem) or _is_pymoo(problems):
        problems = [problems]
    given = problems.items() if isinstance(problems, Mapping) else ((None, one) for one in problems)
    pairs = []
    for name, one in given:
        own = getattr(getattr(one, "f", None), "__name__", type(one).__name__).strip("_<>")
        made = list(from_spec(one)) if isinstance(one, str) else [(own, one)]
        for own_name, problem in made:
            label = own_name if name is None else name if len(made) == 1 else f"{name} {own_name}"
            if not (isinstance(problem, Problem) or _is_pymoo(problem)):
                raise TypeError(
                    f"Problem {label!r} must be a name such as {EXAMPLE}, an evoframe Problem or "
                    f"one of pymoo's; got {problem!r}. Wrap a function as FunctionProblem(f, "
                    "bounds). Contestants come first, then problems."
                )
            pairs.append((label, problem))
    return named_once(pairs, "problems")


def from_spec(spec: str) -> Iterator[tuple[str, Any]]:
    """Yield the problems that a spec stands for, each with its name."""
    name, settings = parse_spec(spec.removeprefix("pymoo:"), EXAMPLE)
    if spec.startswith("pymoo:"):
        get_problem = _library("pymoo.problems", "pip install pymoo").get_problem
        try:
            problem = get_problem(name, **settings)
        except Exception as error:  # pymoo raises nothing narrower
            raise ValueError(f"pymoo cannot make {spec!r}: {error}") from error
        yield spec, problem
        return
    make: Any = _bbob if name == "bbob" else PROBLEMS[name]
    parameters = inspect.signature(make).parameters
    if list(parameters)[:2] == ["X", "y"]:
        raise ValueError(f"{name} learns from a table: give it as {make.__name__}(X, y).")
    if not any(one.kind is one.VAR_KEYWORD for one in parameters.values()):
        for key in settings.keys() - parameters.keys():
            raise ValueError(f"{name} has no parameter {key!r}. {suggest(key, parameters)}")
    yield from make(**settings) if name == "bbob" else [(spec, make(**settings))]


def adapted(problem: Any) -> Problem:
    """Return a copy of the problem for one run, so that no run leaves a trace for the next."""
    problem = deepcopy(problem)
    if not _is_pymoo(problem):
        return problem
    if hasattr(problem, "vars") or problem.xl is None or problem.xu is None:
        raise ValueError("A pymoo problem needs numeric variables, with bounds xl and xu.")
    both = _PymooFunctions(problem)
    return FunctionProblem(
        both.objectives,
        np.column_stack(np.broadcast_arrays(problem.xl, problem.xu)),
        vectorized=True,
        integer=problem.vtype in (int, bool),
        n_objectives=problem.n_obj,
        constraints=both.constraints if problem.n_constr else None,
    )


def known_best(problem: Any) -> tuple[float | None, Array | None]:
    """Return the optimum, or else the Pareto front, where the problem knows it."""
    problem = deepcopy(problem)  # both may be cached on first use, which would change its key
    optimum, front = getattr(problem, "optimum", None), getattr(problem, "true_front", None)
    if _is_pymoo(problem) and optimum is None and front is None:
        with suppress(Exception):  # pymoo raises nothing narrower for a front that it lacks
            front = problem.pareto_front()
        if front is not None and problem.n_obj == 1:
            optimum, front = np.min(front), None
    return None if optimum is None else float(optimum), None if front is None else np.array(front)


def _is_pymoo(problem: object) -> bool:
    return any(kind.__module__ == "pymoo.core.problem" for kind in type(problem).__mro__)


def _library(module: str, remedy: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise ImportError(f"These problems need {module.split('.')[0]}. Run: {remedy}") from None


class _PymooFunctions:
    """pymoo computes objectives and constraints together, so the latest answer is kept."""

    def __init__(self, problem: Any) -> None:
        self.problem = problem
        self.latest: tuple[Array, Mapping[str, Array]] = (np.empty(0), {})

    def objectives(self, x: Array) -> Array:
        return self._at(x)["F"]

    def constraints(self, x: Array) -> Array:
        values = self._at(x)
        # Two sides, since the kink of an absolute value would hinder a method with gradients.
        sides = (sign * values["H"] - _EQUALITY_TOLERANCE for sign in (1, -1))
        return np.hstack([values["G"], *sides])

    def _at(self, x: Array) -> Mapping[str, Array]:
        if not np.array_equal(x, self.latest[0]):
            values = self.problem.evaluate(
                x.copy(), return_values_of=["F", "G", "H"], return_as_dictionary=True
            )
            self.latest = x.copy(), values
        return self.latest[1]


class _BBOBFunction:
    """The objects of ioh cannot be copied or sent to workers, so each run makes its own."""

    def __init__(self, function: int, instance: int, dimensions: int) -> None:
        self.arguments = function, instance, dimensions

    @cached_property
    def made(self) -> Any:
        ioh = _library("ioh", 'pip install ".[ioh]" in evoframe\'s folder')
        return ioh.get_problem(*self.arguments, ioh.ProblemClass.BBOB)

    def __call__(self, x: Array) -> Array:
        return np.array(self.made(x))


def _bbob(
    function: Any = tuple(range(1, 25)), instance: Any = 1, dimensions: Any = 10
) -> Iterator[tuple[str, Problem]]:
    """Each parameter is a number, or a list of them."""
    lists = (np.ravel(given).tolist() for given in (dimensions, function, instance))
    for size, number, variant in product(*lists):
        check_value("function of bbob", number, Annotated[int, Range(1, 24)])
        check_value("instance of bbob", variant, Count)
        check_value("dimensions of bbob", size, Annotated[int, Range(2, 1000)])
        f = _BBOBFunction(number, variant, size)
        problem = FunctionProblem(f, [(-5, 5)] * size, vectorized=True)
        vars(problem).update(deterministic=True, optimum=deepcopy(f).made.optimum.y)
        yield f"bbob f{number} i{variant} {size}-D", problem


@dataclass(frozen=True)
class Spec:
    """A toolbox factory made of a strategy's name, its parts and their parameters."""

    strategy: str
    parts: dict[str, Any]
    code: list[Any]  # what the names stand for, so that a change to it changes the cells' keys

    @classmethod
    def of(cls, text: str) -> "Spec":
        strategy, parts = parse_spec(text, _SPEC_EXAMPLE)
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
                f"Contestant {name!r} must be a strategy such as {_SPEC_EXAMPLE!r}, a function "
                "that makes a toolbox from a problem, or a function (f, bounds, budget, seed); got "
                f"{type(one).__name__}. Contestants come first, then problems."
            )
    return named


def is_plain_function(contestant: Callable[..., Any]) -> bool:
    """Whether it takes ``(f, bounds, budget, seed)``, rather than a problem or a toolbox."""
    first = next(iter(inspect.signature(contestant).parameters), None)
    return _takes(contestant, 4) and first not in ("problem", "toolbox")


def _in_words(contestant: Callable[..., Any]) -> str:
    if isinstance(contestant, Spec):
        return f"the strategy {contestant}"
    kind = "function" if is_plain_function(contestant) else "toolbox of"
    return f"the {kind} {_name_of(contestant)}"


def toolbox_and_size(contestant: Any, problem: Problem, size: int | None) -> tuple[Toolbox, Any]:
    """Return a contestant's toolbox for the problem, and its population's size."""
    if isinstance(contestant, Spec):
        size = contestant.parts.get("population_size", size)
    is_strategy = next(iter(inspect.signature(contestant).parameters)) == "toolbox"
    toolbox = problem.toolbox(contestant) if is_strategy else contestant(problem)
    if not isinstance(toolbox, Toolbox):
        raise TypeError(
            f"A toolbox factory must return a toolbox; got {type(toolbox).__name__}. If it is a "
            "strategy, which fills a toolbox, call its argument `toolbox`."
        )
    return toolbox, size


class BenchmarkPlan:
    """Contestants, problems and seeds. What would make a contestant always fail is refused now."""

    def __init__(
        self,
        contestants: Any,
        problems: Any,
        max_evaluations: Any,
        seeds: Any,
        population_size: Any,
        reference: Any,
        stop_at_optimum: bool,
    ) -> None:
        check_value("population_size", population_size, Count | None)
        contestants, named, setups = named_contestants(contestants), named_problems(problems), {}
        points = reference if isinstance(reference, Mapping) else dict.fromkeys(named, reference)
        for name in points.keys() - named.keys():
            raise ValueError(f"The reference names no problem: {name!r}. {suggest(name, named)}")
        for name, problem in named.items():
            try:
                setups[name] = Setup(problem, max_evaluations, points.get(name))
            except ValueError as error:
                raise ValueError(f"Problem {name!r}: {error}") from error
        fronts = any(setup.has_front for setup in setups.values())
        if reference is not None and not fronts:
            raise ValueError("A reference point is for problems with a front. Leave it out.")
        for name, contestant in contestants.items():
            if isinstance(contestant, Spec):
                _check_starts(name, contestant, setups.values(), population_size)
        self.contestants, self.setups, self.seeds = contestants, setups, _seeds(seeds)
        self.population_size, self.stop_at_optimum = population_size, bool(stop_at_optimum)
        self.measures = ("value", "error", "targets", *_OF_FRONTS * fronts, "seconds", "overhead")

    def in_words(self) -> dict[str, str]:
        budgets = sorted({setup.budget for setup in self.setups.values()})
        budget = " to ".join(f"{one:,}" for one in dict.fromkeys((budgets[0], budgets[-1])))
        protocol = f"{len(self.seeds)} run{'s' * (len(self.seeds) > 1)} of {budget} evaluations"
        protocol += f", population {self.population_size}" if self.population_size else ""
        protocol += ", ended at the optimum" * self.stop_at_optimum
        return {
            "Protocol": protocol,
            "Seeds": ", ".join(map(str, self.seeds[:100])) + " …" * (len(self.seeds) > 100),
            **{f"Contestant {name}": _in_words(one) for name, one in self.contestants.items()},
            **{f"Problem {name}": setup.words for name, setup in self.setups.items()},
            "Versions": f"evoframe {__version__}, NumPy {np.__version__}",
        }

    def keys(self, cells: list[Cell]) -> dict[Cell, str]:
        """Each key covers all that decides its run, and no name. A reference only rescores it."""
        # Whoever works on an operator in a checkout changes the toolboxes, and not the version.
        folders = (Path(str(files(f"evoframe.{name}"))) for name in ("core", "operators"))
        ours = {path.read_bytes() for folder in folders for path in folder.rglob("*.py")}
        contestants = {
            name: one if is_plain_function(one) else (one, self.population_size, ours)
            for name, one in self.contestants.items()
        }
        setups = {
            name: (setup.problem, setup.budget, self.stop_at_optimum)
            for name, setup in self.setups.items()
        }
        who, what = (storable(one, fingerprint_with_sources) for one in (contestants, setups))
        return {
            (problem, name, seed): fingerprint((what[problem], who[name], seed))
            for problem, name, seed in cells
            if problem in what and name in who
        }


def _seeds(seeds: Any) -> list[int]:
    if not isinstance(seeds, Iterable):
        check_value("seeds", seeds, Count)
        seeds = range(seeds)
    seeds = seeds if isinstance(seeds, range) else list(seeds)
    if not 0 < len(seeds) <= _MOST_SEEDS or len(set(seeds)) < len(seeds):
        raise ValueError(f"Give from 1 to {_MOST_SEEDS:,} seeds, each of them once.")
    for seed in seeds:
        check_value("A seed", seed, Seed)
    return list(map(int, seeds))


def _check_starts(name: str, spec: Spec, setups: Iterable[Setup], size: int | None) -> None:
    """A spec that suits only some of the problems just fails its runs on the others."""
    errors = []
    for setup in setups:
        try:
            toolbox, own = toolbox_and_size(spec, adapted(setup.problem), size)
            Evolution(toolbox, population_size=own, max_evaluations=setup.budget, seed=0)
            return
        except (ValueError, TypeError) as error:
            errors.append(error)
    raise ValueError(f"Contestant {name!r} cannot start: {errors[0]}") from errors[0]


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
