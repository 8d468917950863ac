"""Standard test functions, with their known optima and fronts.

The ZDT problems are from Zitzler, Deb and Thiele (2000), and the DTLZ problems from Deb, Thiele,
Laumanns and Zitzler (2005). With k objectives, the first k − 1 variables say where on the front a
solution lies, and the others how far from it. All are from 0 to 1.
"""

from collections.abc import Callable
from functools import partial
from typing import Annotated

import numpy as np

from evoframe._support.annotations import Array, Range, check_value
from evoframe._support.randomness import generator
from evoframe.operators import reference_directions
from evoframe.problems.function import FunctionProblem

Dimensions = Annotated[int, Range(2, 1_000_000)]
Objectives = Annotated[int, Range(2, 100)]

_FRONT_POINTS = 1000


class BenchmarkProblem(FunctionProblem):
    """A vectorised test function, with its `optimum` or else a sample of its `true_front`."""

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
    """The sum of squares, on [−5.12, 5.12], with its ``optimum`` of 0 at the origin.

    A smooth bowl, which shows how fast a strategy converges.

    Examples
    --------
    >>> problem = sphere(3)
    >>> problem.toolbox().evaluate([1, 2, 3]), problem.optimum
    ((14.0,), 0.0)
    """
    return BenchmarkProblem(_sphere, (-5.12, 5.12), dimensions)


def rosenbrock(dimensions: Dimensions = 30) -> BenchmarkProblem:
    """Rosenbrock's curved valley, on [−5, 10], with its ``optimum`` of 0 at (1, 1 …).

    Σ 100(xᵢ₊₁ − xᵢ²)² + (1 − xᵢ)². To follow the valley, variables must move together.
    """
    return BenchmarkProblem(_rosenbrock, (-5, 10), dimensions)


def rastrigin(dimensions: Dimensions = 30) -> BenchmarkProblem:
    """Rastrigin's grid of minima, on [−5.12, 5.12], with its ``optimum`` of 0 at the origin.

    Σ xᵢ² + 10 − 10 cos 2πxᵢ, which has a local minimum near every point of whole numbers.
    """
    return BenchmarkProblem(_rastrigin, (-5.12, 5.12), dimensions)


def ackley(dimensions: Dimensions = 30) -> BenchmarkProblem:
    """Ackley's funnel in ripples, on [−32.768, 32.768], with its ``optimum`` of 0 at the origin.

    20 − 20 exp(−0.2 √mean xᵢ²) + e − exp(mean cos 2πxᵢ). Far from the funnel it is nearly flat.
    """
    return BenchmarkProblem(_ackley, (-32.768, 32.768), dimensions)


def zdt1(dimensions: Dimensions = 30) -> BenchmarkProblem:
    """Two objectives with a convex front.

    Its ``true_front`` lies on f₂ = 1 − √f₁, where every variable but the first is 0.
    """
    return BenchmarkProblem(partial(_zdt, 1), (0, 1), dimensions, 2, partial(_zdt_front, 1))


def zdt2(dimensions: Dimensions = 30) -> BenchmarkProblem:
    """Two objectives with a concave front.

    Its ``true_front`` lies on f₂ = 1 − f₁², where every variable but the first is 0.
    """
    return BenchmarkProblem(partial(_zdt, 2), (0, 1), dimensions, 2, partial(_zdt_front, 2))


def zdt3(dimensions: Dimensions = 30) -> BenchmarkProblem:
    """Two objectives with a front in five pieces.

    Its ``true_front`` lies on f₂ = 1 − √f₁ − f₁ sin 10πf₁, where every variable but the first is 0.
    """
    return BenchmarkProblem(partial(_zdt, 3), (0, 1), dimensions, 2, partial(_zdt_front, 3))


def dtlz1(dimensions: Dimensions | None = None, n_objectives: Objectives = 3) -> BenchmarkProblem:
    """A flat front behind many local fronts.

    Its ``true_front`` sums to 0.5. The default `dimensions` are `n_objectives` + 4.
    """
    return _dtlz_problem(1, dimensions, n_objectives)


def dtlz2(dimensions: Dimensions | None = None, n_objectives: Objectives = 3) -> BenchmarkProblem:
    """A spherical front.

    The squares on its ``true_front`` sum to 1. The default `dimensions` are `n_objectives` + 9.

    Examples
    --------
    >>> problem = dtlz2(n_objectives=5)
    >>> problem.genome.size, problem.true_front.shape
    (14, (1000, 5))
    """
    return _dtlz_problem(2, dimensions, n_objectives)


def dtlz3(dimensions: Dimensions | None = None, n_objectives: Objectives = 3) -> BenchmarkProblem:
    """A spherical front behind many local fronts.

    It is `dtlz2` with the local fronts of `dtlz1`, and needs a long run.
    """
    return _dtlz_problem(3, dimensions, n_objectives)


def dtlz4(dimensions: Dimensions | None = None, n_objectives: Objectives = 3) -> BenchmarkProblem:
    """A spherical front on which solutions crowd at the edges.

    It is otherwise `dtlz2`, and shows whether a strategy keeps its population spread.
    """
    return _dtlz_problem(4, dimensions, n_objectives)


def dtlz5(dimensions: Dimensions | None = None, n_objectives: Objectives = 3) -> BenchmarkProblem:
    """A front that is a curve on the sphere.

    With four objectives or more, some solutions off the curve are not dominated either.
    ``true_front`` samples only the curve, as is the custom. `dimensions` are as in `dtlz2`.
    """
    return _dtlz_problem(5, dimensions, n_objectives)


def dtlz6(dimensions: Dimensions | None = None, n_objectives: Objectives = 3) -> BenchmarkProblem:
    """The curve of `dtlz5`, made harder to reach.

    The distance from the front rises with the tenth root of each variable that decides it.
    """
    return _dtlz_problem(6, dimensions, n_objectives)


def dtlz7(dimensions: Dimensions | None = None, n_objectives: Objectives = 3) -> BenchmarkProblem:
    """A front in many pieces.

    With k objectives, its ``true_front`` has 2ᵏ⁻¹ pieces. The default `dimensions` are k + 19.
    """
    return _dtlz_problem(7, dimensions, n_objectives)


def _along_descents(f: Callable[[Array], Array], shares: Array) -> Array:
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
    shares = np.linspace(0, 1, _FRONT_POINTS)
    first = _along_descents(lambda x: _zdt(number, np.c_[x, 0 * x])[:, 1], shares)
    return _zdt(number, np.c_[first, 0 * first])


def _dtlz_problem(number: int, dimensions: int | None, n_objectives: int) -> BenchmarkProblem:
    check_value("n_objectives", n_objectives, Objectives)
    check_value("dimensions", dimensions, Dimensions | None)
    dimensions = dimensions or n_objectives + {1: 4, 7: 19}.get(number, 9)
    if dimensions < n_objectives:
        raise ValueError(
            f"{n_objectives} objectives need at least as many dimensions; got {dimensions}."
        )
    f, front = (partial(one, number, n_objectives) for one in (_dtlz, _dtlz_front))
    return BenchmarkProblem(f, (0, 1), dimensions, n_objectives, front)


def _dtlz(number: int, n_objectives: int, x: Array) -> Array:
    position, distance = x[:, : n_objectives - 1], x[:, n_objectives - 1 :]
    if number == 7:
        height = n_objectives * (2 + 9 * distance.mean(axis=1))
        return np.column_stack([position, height + _dips(position).sum(axis=1)])
    g = (distance**0.1 if number == 6 else (distance - 0.5) ** 2).sum(axis=1, keepdims=True)
    if number in (1, 3):  # ripples, which make local fronts
        g = 100 * (g + (1 - np.cos(20 * np.pi * (distance - 0.5))).sum(axis=1, keepdims=True))
    if number == 1:
        return (1 + g) / 2 * _products(position, 1 - position)
    if number == 4:
        position = position**100
    if number in (5, 6):  # all angles but the first narrow toward the curve
        position = np.hstack([position[:, :1], (0.5 + g * position[:, 1:]) / (1 + g)])
    return (1 + g) * _products(np.cos(position * np.pi / 2), np.sin(position * np.pi / 2))


def _dips(position: Array) -> Array:
    return -position * (1 + np.sin(3 * np.pi * position))


def _products(leading: Array, closing: Array) -> Array:
    """The last objective is closing₁, the one before it leading₁·closing₂, and so on."""
    ones = np.ones((len(leading), 1))
    return (np.hstack([ones, leading]).cumprod(axis=1) * np.hstack([closing, ones]))[:, ::-1]


def _dtlz_front(number: int, n_objectives: int) -> Array:
    if number <= 4:
        directions = reference_directions(_FRONT_POINTS, n_objectives)
        return directions / (2 if number == 1 else np.linalg.norm(directions, axis=1)[:, None])
    position = np.tile(np.linspace(0, 1, _FRONT_POINTS), (n_objectives - 1, 1))
    if number == 7:  # a Latin hypercube, as a grid would have too few levels for many objectives
        position = _along_descents(_dips, generator(0).permuted(position, axis=1))
    nearest = np.full(_FRONT_POINTS, 0.5 if number == 5 else 0)
    return _dtlz(number, n_objectives, np.vstack([position, nearest]).T)
