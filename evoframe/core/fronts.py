"""The forms in which users hold a front, read as objectives."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from evoframe._support.arrays import Array
from evoframe.core.result import Result


class Front(NamedTuple):
    """Solutions' objectives, with what their source knows about them."""

    objectives: Array  # a row for each solution
    feasible: Array | None = None  # a mask of the rows
    weights: tuple[float, ...] | None = None


def read_front(source: Any) -> Front:
    """Read a result of `evolve` or `minimize`, an `Evolution`, individuals or numbers.

    It raises TypeError or ValueError for anything else.
    """
    if callable(getattr(source, "result", None)):
        source = source.result()
    if isinstance(source, Mapping) and "fun" in source:
        points = np.array(source["fun"], dtype=float, ndmin=2)
        feasible = source.get("feasible", not source.get("maxcv", 0) > 0)
        return Front(points, np.full(len(points), feasible))
    source = source.front if isinstance(source, Result) else source
    # Individuals are lists of genes, which NumPy would take for their objectives. A hall of fame
    # has a length, and is no list.
    members = list(source) if hasattr(source, "__len__") and not hasattr(source, "shape") else []
    if not (members and all(hasattr(one, "fitness") for one in members)):
        return Front(np.asarray(source, dtype=float))
    fitnesses = [one.fitness for one in members]
    feasible = np.array([not getattr(fitness, "violation", 0) > 0 for fitness in fitnesses])
    points = np.array([fitness.values for fitness in fitnesses], dtype=float)
    return Front(points, feasible, fitnesses[0].weights)
