"""The DTLZ test problems, for any number of objectives.

They are from Deb, Thiele, Laumanns and Zitzler (2005). With k objectives, the first k − 1
variables say where on the front a solution lies, and the others how far from it.
"""

from collections.abc import Callable
from functools import partial
from typing import Annotated

import numpy as np

from evoframe._support.arrays import Array
from evoframe._support.parameters import Range, check_value
from evoframe._support.randomness import generator
from evoframe.operators.strategies.directions import reference_directions
from evoframe.problems.benchmarks import FRONT_POINTS, BenchmarkProblem, Dimensions, along_descents

Objectives = Annotated[int, Range(2, 100)]


def dtlz1(dimensions: Dimensions | None = None, n_objectives: Objectives = 3) -> BenchmarkProblem:
    """A flat front behind many local fronts.

    On the front, the objectives sum to 0.5.

    Parameters
    ----------
    dimensions : int, optional
        The number of variables, each from 0 to 1. By default ``n_objectives + 4``.
    n_objectives : int, default 3

    Returns
    -------
    FunctionProblem
        Its ``true_front`` is a sample of the Pareto front.
    """
    return _problem(_dtlz1, _plane, dimensions, n_objectives, 5)


def dtlz2(dimensions: Dimensions | None = None, n_objectives: Objectives = 3) -> BenchmarkProblem:
    """A spherical front.

    On the front, the squares of the objectives sum to 1.

    Parameters
    ----------
    dimensions : int, optional
        The number of variables, each from 0 to 1. By default ``n_objectives + 9``.
    n_objectives : int, default 3

    Returns
    -------
    FunctionProblem
        Its ``true_front`` is a sample of the Pareto front.

    Examples
    --------
    >>> problem = dtlz2(n_objectives=5)
    >>> problem.genome.size, problem.true_front.shape
    (14, (1000, 5))
    """
    return _problem(_dtlz2, _sphere, dimensions, n_objectives, 10)


def dtlz3(dimensions: Dimensions | None = None, n_objectives: Objectives = 3) -> BenchmarkProblem:
    """A spherical front behind many local fronts.

    It has the front of `dtlz2` and the local fronts of `dtlz1`, and needs a long run.

    Parameters
    ----------
    dimensions : int, optional
        The number of variables, each from 0 to 1. By default ``n_objectives + 9``.
    n_objectives : int, default 3

    Returns
    -------
    FunctionProblem
        Its ``true_front`` is a sample of the Pareto front.
    """
    return _problem(_dtlz3, _sphere, dimensions, n_objectives, 10)


def dtlz4(dimensions: Dimensions | None = None, n_objectives: Objectives = 3) -> BenchmarkProblem:
    """A spherical front on which solutions crowd at the edges.

    It has the front of `dtlz2`, and shows whether a strategy keeps its population spread.

    Parameters
    ----------
    dimensions : int, optional
        The number of variables, each from 0 to 1. By default ``n_objectives + 9``.
    n_objectives : int, default 3

    Returns
    -------
    FunctionProblem
        Its ``true_front`` is a sample of the Pareto front.
    """
    return _problem(_dtlz4, _sphere, dimensions, n_objectives, 10)


def dtlz5(dimensions: Dimensions | None = None, n_objectives: Objectives = 3) -> BenchmarkProblem:
    """A front that is a curve on the sphere.

    With four objectives or more, some solutions off the curve are not dominated either.
    ``true_front`` samples only the curve, as is the custom.

    Parameters
    ----------
    dimensions : int, optional
        The number of variables, each from 0 to 1. By default ``n_objectives + 9``.
    n_objectives : int, default 3

    Returns
    -------
    FunctionProblem
        Its ``true_front`` is a sample of the Pareto front.
    """
    return _problem(_dtlz5, _curve, dimensions, n_objectives, 10)


def dtlz6(dimensions: Dimensions | None = None, n_objectives: Objectives = 3) -> BenchmarkProblem:
    """The curve of `dtlz5`, made harder to reach.

    The distance from the front rises with the tenth root of each variable that decides it.

    Parameters
    ----------
    dimensions : int, optional
        The number of variables, each from 0 to 1. By default ``n_objectives + 9``.
    n_objectives : int, default 3

    Returns
    -------
    FunctionProblem
        Its ``true_front`` is a sample of the Pareto front.
    """
    return _problem(_dtlz6, _curve, dimensions, n_objectives, 10)


def dtlz7(dimensions: Dimensions | None = None, n_objectives: Objectives = 3) -> BenchmarkProblem:
    """A front in many pieces.

    With k objectives there are 2ᵏ⁻¹ pieces.

    Parameters
    ----------
    dimensions : int, optional
        The number of variables, each from 0 to 1. By default ``n_objectives + 19``.
    n_objectives : int, default 3

    Returns
    -------
    FunctionProblem
        Its ``true_front`` is a sample of the Pareto front.
    """
    return _problem(_dtlz7, _pieces, dimensions, n_objectives, 20)


def _problem(
    f: Callable[[Array, Array], Array],
    front: Callable[[int], Array],
    dimensions: int | None,
    n_objectives: int,
    n_distance: int,
) -> BenchmarkProblem:
    check_value("n_objectives", n_objectives, Objectives)
    check_value("dimensions", dimensions, Dimensions | None)
    if dimensions is None:
        dimensions = n_objectives - 1 + n_distance
    if dimensions < n_objectives:
        raise ValueError(
            f"{n_objectives} objectives need at least as many dimensions; got {dimensions}."
        )
    function, sample = partial(_split, f, n_objectives - 1), partial(front, n_objectives)
    problem = BenchmarkProblem(function, (0, 1), dimensions, n_objectives, sample)
    if n_objectives > 2:
        problem.strategy = "nsga3"
    return problem


def _split(f: Callable[[Array, Array], Array], n_position: int, x: Array) -> Array:
    return f(x[:, :n_position], x[:, n_position:])


def _dtlz1(position: Array, distance: Array) -> Array:
    return (1 + _rippled(distance)) / 2 * _products(position, 1 - position)


def _dtlz2(position: Array, distance: Array) -> Array:
    return (1 + _bowl(distance)) * _on_sphere(position)


def _dtlz3(position: Array, distance: Array) -> Array:
    return (1 + _rippled(distance)) * _on_sphere(position)


def _dtlz4(position: Array, distance: Array) -> Array:
    return _dtlz2(position**100, distance)


def _dtlz5(position: Array, distance: Array) -> Array:
    return _near_curve(position, _bowl(distance))


def _dtlz6(position: Array, distance: Array) -> Array:
    return _near_curve(position, (distance**0.1).sum(axis=1, keepdims=True))


def _dtlz7(position: Array, distance: Array) -> Array:
    height = (position.shape[1] + 1) * (2 + 9 * distance.mean(axis=1))
    return np.column_stack([position, height + _dips(position).sum(axis=1)])


def _bowl(distance: Array) -> Array:
    return ((distance - 0.5) ** 2).sum(axis=1, keepdims=True)


def _rippled(distance: Array) -> Array:
    ripples = (1 - np.cos(20 * np.pi * (distance - 0.5))).sum(axis=1, keepdims=True)
    return 100 * (_bowl(distance) + ripples)


def _dips(position: Array) -> Array:
    return -position * (1 + np.sin(3 * np.pi * position))


def _products(leading: Array, closing: Array) -> Array:
    """The last objective is closing₁, the one before it leading₁·closing₂, and so on."""
    ones = np.ones((len(leading), 1))
    return (np.hstack([ones, leading]).cumprod(axis=1) * np.hstack([closing, ones]))[:, ::-1]


def _on_sphere(position: Array) -> Array:
    return _products(np.cos(position * np.pi / 2), np.sin(position * np.pi / 2))


def _near_curve(position: Array, g: Array) -> Array:
    narrowed = (0.5 + g * position[:, 1:]) / (1 + g)
    return (1 + g) * _on_sphere(np.hstack([position[:, :1], narrowed]))


def _plane(n_objectives: int) -> Array:
    return reference_directions(FRONT_POINTS, n_objectives) / 2


def _sphere(n_objectives: int) -> Array:
    directions = reference_directions(FRONT_POINTS, n_objectives)
    return directions / np.linalg.norm(directions, axis=1, keepdims=True)


def _curve(n_objectives: int) -> Array:
    position = np.full((FRONT_POINTS, n_objectives - 1), 0.5)
    position[:, 0] = np.linspace(0, 1, FRONT_POINTS)
    return _on_sphere(position)


def _pieces(n_objectives: int) -> Array:
    # A Latin hypercube, as a grid would have too few levels for many objectives.
    levels = np.tile(np.linspace(0, 1, FRONT_POINTS), (n_objectives - 1, 1))
    position = along_descents(_dips, generator(0).permuted(levels, axis=1).T)
    return _dtlz7(position, np.zeros((FRONT_POINTS, 1)))
