"""The problems of a benchmark: ours, pymoo's or BBOB's, each with what is known of its answer."""

import inspect
from collections.abc import Iterator, Mapping
from contextlib import suppress
from copy import deepcopy
from functools import lru_cache, partial
from importlib import import_module
from itertools import product
from operator import itemgetter
from typing import Annotated, Any

import numpy as np

from evoframe._support.annotations import Array, Count, Range, check_value
from evoframe._support.messages import suggest
from evoframe._support.registry import parse_spec
from evoframe.problems import FunctionProblem, Problem
from evoframe.problems.registry import PROBLEMS
from evoframe.study.cells import named_once

SUITES = ("bbob", "pymoo")
EXAMPLE = "rastrigin:dimensions=10, bbob:function=8 or pymoo:g1"
PRECISION = 1e-8  # errors below this count as equal, as in the BBOB and CEC competitions
_EQUALITY_TOLERANCE = 1e-4  # pymoo's own
_REFERENCE_MARGIN = 0.1


class Setup:
    """A problem with its budget, and as costs what is known of its answer.

    `signs` turn values into costs and back. There is one if the problem's goal orders
    individuals, and otherwise one for each objective. `optimum` is NaN if it is unknown.
    """

    def __init__(self, given: Any, max_evaluations: Any, reference: Any, stops: bool) -> None:
        problem, (optimum, front) = adapted(given), _known_best(given)
        budget = max_evaluations(problem) if callable(max_evaluations) else max_evaluations
        check_value("max_evaluations", budget, Count)
        self.problem, self.budget, self.stops = given, int(budget), stops
        self.has_front = not problem.goal.ordered
        self.is_constrained = bool(problem.constraints or getattr(problem, "n_constraints", 0))
        self.words = f"{problem.genome.size:,} variables, {budget:,} evaluations"
        self.words += ", constrained" * self.is_constrained
        self.optimum, self.true_front, self.reference = np.nan, None, None
        if self.has_front:
            self.signs = -problem.goal.signs
            self.words += f", {len(self.signs)} objectives"
            if front is not None:
                self.true_front = front * self.signs
                self.reference = beyond(self.true_front)
            if reference is not None:
                if np.shape(reference) != self.signs.shape or not np.isfinite(reference).all():
                    raise ValueError(f"the reference needs {len(self.signs)} numbers.")
                self.reference = reference * self.signs
        else:
            self.signs = np.array([-problem.goal.reported(1)])
            self.words += ", maximised" if self.signs[0] < 0 else ", minimised"
            if optimum is not None:
                self.optimum = self.signs[0] * optimum
                self.words += f", optimum {optimum:g}"
        self.sign = -1.0 if self.has_front else self.signs[0]  # of a run's value
        self.shown = "Hypervolume" if self.has_front else "Error" if self.has("error") else "Value"

    def has(self, measure: str) -> bool:
        """Whether a run on this problem has that measure, given a feasible point."""
        if measure in ("igd", "igd_plus"):
            return self.true_front is not None
        needs = {"error": not np.isnan(self.optimum), "hypervolume": self.has_front}
        return needs.get(measure, True)

    def value_and_error(self, cost: Any) -> tuple[Any, Any]:
        return self.sign * cost + 0.0, cost - self.optimum


def beyond(front: Array) -> Array:
    """A reference point for the hypervolume, a little worse than the front in every objective."""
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
        made = from_spec(one) if isinstance(one, str) else {own: one}
        for own, problem in made.items():
            label = own if name is None else str(name) if len(made) == 1 else f"{name} {own}"
            if not (isinstance(problem, Problem) or _is_pymoo(problem)):
                raise TypeError(
                    f"Problem {label!r} must be a name such as {EXAMPLE}, an evoframe Problem or "
                    f"one of pymoo's; got {problem!r}. Wrap a function as FunctionProblem(f, "
                    "bounds). Contestants come first, then problems."
                )
            pairs.append((label, problem))
    return dict(named_once(pairs, "problems", itemgetter(0)).values())


def from_spec(spec: str) -> dict[str, Any]:
    """Return the problems that a spec stands for, by name."""
    name, settings = parse_spec(spec.removeprefix("pymoo:"), EXAMPLE)
    if spec.startswith("pymoo:"):
        get_problem = _library("pymoo.problems", "pip install pymoo").get_problem
        try:
            return {spec: get_problem(name, **settings)}
        except Exception as error:  # pymoo raises nothing narrower
            raise ValueError(f"pymoo cannot make {spec!r}: {error}") from error
    make: Any = _bbob if name == "bbob" else PROBLEMS[name]
    parameters = inspect.signature(make).parameters
    if list(parameters)[:2] == ["X", "y"]:
        raise ValueError(f"{name} learns from a table: give it as {make.__name__}(X, y).")
    if not any(one.kind is one.VAR_KEYWORD for one in parameters.values()):
        for key in settings.keys() - parameters.keys():
            raise ValueError(f"{name} has no parameter {key!r}. {suggest(key, parameters)}")
    return dict(make(**settings)) if name == "bbob" else {spec: make(**settings)}


def adapted(problem: Any) -> Problem:
    """Return a copy of the problem for one run, so that no run leaves a trace for the next."""
    problem = deepcopy(problem)
    if not _is_pymoo(problem):
        return problem
    if hasattr(problem, "vars") or problem.xl is None or problem.xu is None:
        raise ValueError("A pymoo problem needs numeric variables, with bounds xl and xu.")

    def evaluate(x: Array) -> Any:
        F, G, H = problem.evaluate(x.copy(), return_values_of=["F", "G", "H"])
        # Two sides, since the kink of an absolute value would hinder a method with gradients.
        limits = np.hstack([G, H - _EQUALITY_TOLERANCE, -H - _EQUALITY_TOLERANCE])
        return (F, limits) if limits.size else F

    return FunctionProblem(
        evaluate,
        np.column_stack(np.broadcast_arrays(problem.xl, problem.xu)),
        vectorized=True,
        integer=problem.vtype in (int, bool),
        n_objectives=problem.n_obj,
        n_constraints=problem.n_ieq_constr + 2 * problem.n_eq_constr,
    )


def _known_best(problem: Any) -> tuple[Any, Any]:
    """Return the optimum and the Pareto front, where the problem knows them."""
    problem = deepcopy(problem)  # both may be cached on first use, which would change its key
    optimum, front = getattr(problem, "optimum", None), getattr(problem, "true_front", None)
    if _is_pymoo(problem) and optimum is None and front is None:
        with suppress(Exception):  # pymoo raises nothing narrower for a front that it lacks
            front = problem.pareto_front()
            optimum = np.min(front) if problem.n_obj == 1 else None
    return None if optimum is None else float(optimum), front


def _is_pymoo(problem: object) -> bool:
    return any(kind.__module__ == "pymoo.core.problem" for kind in type(problem).__mro__)


def _library(module: str, remedy: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise ImportError(f"These problems need {module.split('.')[0]}. Run: {remedy}") from None


def _bbob(
    function: Any = tuple(range(1, 25)), instance: Any = 1, dimensions: Any = 10
) -> Iterator[tuple[str, Problem]]:
    """Each parameter is a number, or a list of them."""
    lists = (np.ravel(given).tolist() for given in (dimensions, function, instance))
    for size, number, variant in product(*lists):
        check_value("function of bbob", number, Annotated[int, Range(1, 24)])
        check_value("instance of bbob", variant, Count)
        check_value("dimensions of bbob", size, Annotated[int, Range(2, 1000)])
        which = number, variant, size
        problem = FunctionProblem(partial(_bbob_values, which), [(-5, 5)] * size, vectorized=True)
        vars(problem).update(deterministic=True, optimum=_bbob_function(which).optimum.y)
        yield f"bbob f{number} i{variant} {size}-D", problem


def _bbob_values(which: tuple[int, int, int], x: Array) -> Array:
    return np.array(_bbob_function(which)(x))


@lru_cache(maxsize=32)
def _bbob_function(which: tuple[int, int, int]) -> Any:
    """The objects of ioh cannot be copied or sent to workers, so no problem holds one."""
    ioh = _library("ioh", 'pip install ".[ioh]" in evoframe\'s folder')
    return ioh.get_problem(*which, ioh.ProblemClass.BBOB)
