"""Standard test functions, with their known optima and fronts."""

from collections.abc import Callable
from functools import partial
from typing import Annotated

import numpy as np

from evoframe._support.arrays import Array
from evoframe._support.parameters import Range, check_value
from evoframe.problems.function import FunctionProblem

Dimensions = Annotated[int, Range(2, 1_000_000)]

FRONT_POINTS = 1000


class BenchmarkProblem(FunctionProblem):
    """A test function whose answer is known. All of its objectives are minimised.

    Parameters
    ----------
    f : callable
        Takes a row for each solution.
    bounds : (low, high)
        The same for every variable.
    dimensions, n_objectives : int
    front : callable, optional
        With several objectives, returns the sample that is `true_front`.

    Attributes
    ----------
    optimum : float or None
        The least value of a single objective. None with several.
    true_front : ndarray of shape (points, objectives), or None
        A thousand points spread over the Pareto front, for `metrics.igd` and `metrics.igd_plus`.
        None with one objective.
    """

    deterministic = True

    def __init__(
        self,
        f: Callable[[Array], Array],
        bounds: tuple[float, float],
        dimensions: int,
        n_objectives: int = 1,
        front: Callable[[], Array] | None = None,
    ) -> None:
        check_value("dimensions", dimensions, Dimensions)
        super().__init__(f, [bounds] * dimensions, vectorized=True, n_objectives=n_objectives)
        self.optimum = 0.0 if n_objectives == 1 else None
        self._front = front
        if n_objectives > 1:
            self.population_size, self.generations = 100, 250

    @property
    def true_front(self) -> Array | None:
        return self._front() if self._front else None


def sphere(dimensions: Dimensions = 30) -> BenchmarkProblem:
    """The sum of squares, on [−5.12, 5.12].

    A smooth bowl, which shows how fast a strategy converges.

    Parameters
    ----------
    dimensions : int, default 30
        The number of variables.

    Returns
    -------
    FunctionProblem
        Its ``optimum`` is 0, at the origin.

    Examples
    --------
    >>> problem = sphere(3)
    >>> problem.toolbox().evaluate([1, 2, 3]), problem.optimum
    ((14.0,), 0.0)
    """
    return BenchmarkProblem(_sphere, (-5.12, 5.12), dimensions)


def rosenbrock(dimensions: Dimensions = 30) -> BenchmarkProblem:
    """Rosenbrock's curved valley, on [−5, 10], with its minimum at (1, 1 …).

    Σ 100(xᵢ₊₁ − xᵢ²)² + (1 − xᵢ)². To follow the valley, variables must move together.

    Parameters
    ----------
    dimensions : int, default 30
        The number of variables.

    Returns
    -------
    FunctionProblem
        Its ``optimum`` is 0.
    """
    return BenchmarkProblem(_rosenbrock, (-5, 10), dimensions)


def rastrigin(dimensions: Dimensions = 30) -> BenchmarkProblem:
    """Rastrigin's grid of local minima, on [−5.12, 5.12].

    Σ xᵢ² + 10 − 10 cos 2πxᵢ, which has a local minimum near every point of whole numbers.

    Parameters
    ----------
    dimensions : int, default 30
        The number of variables.

    Returns
    -------
    FunctionProblem
        Its ``optimum`` is 0, at the origin.
    """
    return BenchmarkProblem(_rastrigin, (-5.12, 5.12), dimensions)


def ackley(dimensions: Dimensions = 30) -> BenchmarkProblem:
    """Ackley's funnel in a rippled plain, on [−32.768, 32.768].

    20 − 20 exp(−0.2 √mean xᵢ²) + e − exp(mean cos 2πxᵢ). Far from the funnel it is nearly flat.

    Parameters
    ----------
    dimensions : int, default 30
        The number of variables.

    Returns
    -------
    FunctionProblem
        Its ``optimum`` is 0, at the origin.
    """
    return BenchmarkProblem(_ackley, (-32.768, 32.768), dimensions)


def zdt1(dimensions: Dimensions = 30) -> BenchmarkProblem:
    """Two objectives with a convex front.

    From Zitzler, Deb and Thiele (2000). The front lies on f₂ = 1 − √f₁, where
    every variable but the first is 0.

    Parameters
    ----------
    dimensions : int, default 30
        The number of variables, each from 0 to 1.

    Returns
    -------
    FunctionProblem
        Its ``true_front`` is a sample of the Pareto front.
    """
    return BenchmarkProblem(partial(_zdt, 1), (0, 1), dimensions, 2, partial(_zdt_front, 1))


def zdt2(dimensions: Dimensions = 30) -> BenchmarkProblem:
    """Two objectives with a concave front.

    From Zitzler, Deb and Thiele (2000). The front lies on f₂ = 1 − f₁², where
    every variable but the first is 0.

    Parameters
    ----------
    dimensions : int, default 30
        The number of variables, each from 0 to 1.

    Returns
    -------
    FunctionProblem
        Its ``true_front`` is a sample of the Pareto front.
    """
    return BenchmarkProblem(partial(_zdt, 2), (0, 1), dimensions, 2, partial(_zdt_front, 2))


def zdt3(dimensions: Dimensions = 30) -> BenchmarkProblem:
    """Two objectives with a front in five pieces.

    From Zitzler, Deb and Thiele (2000). The front lies on f₂ = 1 − √f₁ − f₁ sin 10πf₁, where
    every variable but the first is 0.

    Parameters
    ----------
    dimensions : int, default 30
        The number of variables, each from 0 to 1.

    Returns
    -------
    FunctionProblem
        Its ``true_front`` is a sample of the Pareto front.
    """
    return BenchmarkProblem(partial(_zdt, 3), (0, 1), dimensions, 2, partial(_zdt_front, 3))


def along_descents(f: Callable[[Array], Array], shares: Array) -> Array:
    """Map shares from 0 to 1 onto the parts of [0, 1] where `f` is lower than anywhere before."""
    grid = np.linspace(0, 1, 100_001)
    values = f(grid)
    lows = grid[values <= np.minimum.accumulate(values)]
    return lows[np.rint(shares * (len(lows) - 1)).astype(int)]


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


def _zdt_front(number: int) -> Array:
    first = along_descents(
        lambda x: _zdt(number, np.c_[x, 0 * x])[:, 1], np.linspace(0, 1, FRONT_POINTS)
    )
    return _zdt(number, np.c_[first, 0 * first])
