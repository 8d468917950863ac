"""The ways in which a function's domain can be given, read into a genome."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from evoframe._support.arrays import Array
from evoframe._support.messages import warn
from evoframe.core.genome.numeric import Genome
from evoframe.space import Space

_HOW_TO_SAY = (
    "Give a list with a (low, high) tuple for each variable, as list(zip(lows, highs)) makes it, "
    "or scipy.optimize.Bounds(lows, highs)."
)


def read_domain(bounds: Any, x0: Any, integer: ArrayLike) -> tuple[Genome, Array | None]:
    """Return the genome, and the genes of the starting point if there is one."""
    if isinstance(bounds, Mapping):
        if np.any(integer):
            raise ValueError("In a named space, make a variable whole with Integer(low, high).")
        space = Space(bounds)
        return space, None if x0 is None else space.genes_of(x0)
    start = None if x0 is None else _read_start(x0)
    if bounds is None and start is None:
        raise ValueError("Give bounds, such as [(-5, 5)] * 10, or a starting point x0, or both.")
    bounds = list(bounds) if isinstance(bounds, Iterator) else bounds
    genome = Genome.box(_pairs(bounds, start), integer=integer)
    if start is not None:
        if len(start) != genome.size:
            raise ValueError(f"x0 has {len(start)} values for {genome.size} pairs of bounds.")
        for place in np.flatnonzero((start < genome.low) | (start > genome.high))[:1]:
            raise ValueError(f"x0[{place}] = {start[place]:g} lies outside its bounds.")
        start = genome.rounded(start)
    return genome, start


def count_points(genome: Genome) -> float:
    """How many points there are; infinity unless every variable is discrete."""
    if isinstance(genome, Space):
        return genome.n_points
    if not (genome.integer | (genome.low == genome.high)).all():
        return math.inf
    return min(math.prod((genome.high - genome.low + 1).tolist()), 2.0**63)


def _read_start(x0: Any) -> Array:
    try:
        start = np.array(x0, dtype=float, ndmin=1)
    except (TypeError, ValueError):
        start = np.empty(0)
    if start.ndim != 1 or not start.size or not np.isfinite(start).all():
        raise ValueError("x0 must be a flat list of finite numbers, one for each variable.")
    return start


def _pairs(bounds: Any, start: Array | None) -> Any:
    if bounds is None or hasattr(bounds, "lb"):
        ends = (-np.inf, np.inf) if bounds is None else (bounds.lb, bounds.ub)
        return np.column_stack(np.broadcast_arrays(*ends, [0] if start is None else start)[:2])
    try:
        table = np.array(bounds, dtype=object)
        if table.ndim == 2 and table.shape[1] == 2:  # None is no bound, as in SciPy
            table = np.where(np.equal(table, np.array(None)), [-np.inf, np.inf], table)
        table = table.astype(float)
    except (TypeError, ValueError):
        return bounds
    if table.ndim == 2 and len(table) == 2:
        _refuse_lows_and_highs(bounds, table)
    return table


def _refuse_lows_and_highs(bounds: Any, table: Array) -> None:
    """In two dimensions, (lows, highs) has the very shape of two (low, high) pairs."""
    tuples = all(isinstance(row, tuple) for row in bounds)
    arrays = isinstance(bounds, tuple | list) and isinstance(bounds[0], np.ndarray)
    # Lows and highs may be equal for a fixed variable, but hardly for both.
    no_box = (table[0] > table[1]).any() or (table[0] == table[1]).sum() > arrays
    if table.shape[1] == 2 and ((tuples and isinstance(bounds, list)) or no_box):
        return
    if (
        table.shape[1] != 2
        or arrays
        or (isinstance(bounds, tuple) and not tuples)
        or (table[:, 0] >= table[:, 1]).any()
    ):
        raise ValueError(f"bounds looks like a pair (lows, highs). {_HOW_TO_SAY}")
    warn(f"bounds is read as two (low, high) pairs, and not as (lows, highs). {_HOW_TO_SAY}")
