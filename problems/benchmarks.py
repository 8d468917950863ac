"""Standard test functions. The single-objective ones have a minimum of 0."""

from collections.abc import Callable
from functools import partial
from typing import Annotated

import numpy as np

from evoframe._support.arrays import Array
from evoframe._support.parameters import Range, check_value
from evoframe.problems.function import FunctionProblem

Dimensions = Annotated[int, Range(2, 1_000_000)]


def sphere(dimensions: Dimensions = 30) -> FunctionProblem:
    """The sum of squares, on [−5.12, 5.12]."""
    return _problem(_sphere, (-5.12, 5.12), dimensions)


def rosenbrock(dimensions: Dimensions = 30) -> FunctionProblem:
    """Rosenbrock's curved valley, on [−5, 10], with its minimum at (1, 1 …)."""
    return _problem(_rosenbrock, (-5, 10), dimensions)


def rastrigin(dimensions: Dimensions = 30) -> FunctionProblem:
    """Rastrigin's grid of local minima, on [−5.12, 5.12]."""
    return _problem(_rastrigin, (-5.12, 5.12), dimensions)


def ackley(dimensions: Dimensions = 30) -> FunctionProblem:
    """Ackley's funnel in a rippled plain, on [−32.768, 32.768]."""
    return _problem(_ackley, (-32.768, 32.768), dimensions)


def zdt1(dimensions: Dimensions = 30) -> FunctionProblem:
    """Two objectives with a convex front."""
    return _problem(partial(_zdt, 1), (0, 1), dimensions, n_objectives=2)


def zdt2(dimensions: Dimensions = 30) -> FunctionProblem:
    """Two objectives with a concave front."""
    return _problem(partial(_zdt, 2), (0, 1), dimensions, n_objectives=2)


def zdt3(dimensions: Dimensions = 30) -> FunctionProblem:
    """Two objectives with a front in five pieces."""
    return _problem(partial(_zdt, 3), (0, 1), dimensions, n_objectives=2)


def _problem(
    f: Callable[[Array], Array], bounds: tuple[float, float], dimensions: int, n_objectives: int = 1
) -> FunctionProblem:
    check_value("dimensions", dimensions, Dimensions)
    problem = FunctionProblem(f, [bounds] * dimensions, vectorized=True, n_objectives=n_objectives)
    problem.deterministic = True
    if n_objectives > 1:
        problem.population_size, problem.generations = 100, 250
    return problem


def _sphere(x: Array) -> Array:
    return (x**2).sum(axis=1)


def _rosenbrock(x: Array) -> Array:
    return _sphere(x[:, 1:] - x[:, :-1] ** 2) * 100 + _sphere(1 - x[:, :-1])


def _rastrigin(x: Array) -> Array:
    return (x**2 + 10 - 10 * np.cos(2 * np.pi * x)).sum(axis=1)


def _ackley(x: Array) -> Array:
    funnel = 20 - 20 * np.exp(-0.2 * np.sqrt((x**2).mean(axis=1)))
    return funnel + np.e - np.exp(np.cos(2 * np.pi * x).mean(axis=1))


def _zdt(number: int, x: Array) -> Array:
    first, g = x[:, 0], 1 + 9 * x[:, 1:].mean(axis=1)
    shape = 1 - (first / g) ** (2 if number == 2 else 0.5)
    if number == 3:
        shape -= first / g * np.sin(10 * np.pi * first)
    return np.column_stack([first, g * shape])
