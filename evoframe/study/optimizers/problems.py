"""The problems of a benchmark: ours and plug-ins' by name, pymoo's, and the BBOB suite."""

import inspect
from collections.abc import Iterator, Mapping
from contextlib import suppress
from copy import deepcopy
from functools import cached_property
from importlib import import_module
from itertools import product
from typing import Annotated, Any

import numpy as np

from evoframe._support.arrays import Array
from evoframe._support.messages import suggest
from evoframe._support.parameters import Count, Range, check_value
from evoframe._support.specs import parse_spec
from evoframe.problems import FunctionProblem, Problem
from evoframe.problems.registry import PROBLEMS
from evoframe.study.runner import named_once

SUITES = ("bbob", "pymoo")
EXAMPLE = "rastrigin:dimensions=10, bbob:function=8 or pymoo:g1"
_EQUALITY_TOLERANCE = 1e-4  # pymoo's own
PRECISION = 1e-8  # errors below this count as equal, as in the BBOB and CEC competitions
_REFERENCE_MARGIN = 0.1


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
        made = list(from_spec(one)) if isinstance(one, str) else [(_name_of(one), one)]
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
    elif name == "bbob":
        _check_settings(name, _bbob, settings)
        yield from _bbob(**settings)
    else:
        _check_settings(name, PROBLEMS[name], settings)
        yield spec, PROBLEMS[name](**settings)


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


def _name_of(problem: object) -> str:
    name = getattr(getattr(problem, "f", None), "__name__", type(problem).__name__)
    return name.strip("_<>")


def _check_settings(name: str, make: Any, settings: Mapping[str, Any]) -> None:
    parameters = inspect.signature(make).parameters
    if list(parameters)[:2] == ["X", "y"]:
        raise ValueError(f"{name} learns from a table: give it as {make.__name__}(X, y).")
    if not any(one.kind is one.VAR_KEYWORD for one in parameters.values()):
        for key in settings.keys() - parameters.keys():
            raise ValueError(f"{name} has no parameter {key!r}. {suggest(key, parameters)}")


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
