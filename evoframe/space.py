"""Named variables, for functions whose inputs are of several kinds.

A space is a dict of them, as in ``{"C": Real(1e-3, 1e3, log=True), "degree": Integer(2, 5)}``.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from evoframe._support.arrays import Array
from evoframe._support.parameters import Count, check_value
from evoframe.core.genome.numeric import Block, Genome
from evoframe.core.genome.objects import as_objects

__all__ = ["Choice", "Integer", "Permutation", "Real"]

_NUMBERS = int | float | np.number | np.bool_


@dataclass(frozen=True)
class _Interval:
    low: float
    high: float
    _: KW_ONLY
    log: bool = False

    def _check(self, kind: type) -> None:
        name = type(self).__name__
        for end in ("low", "high"):
            check_value(f"{end} of {name}", getattr(self, end), kind)
        if not -math.inf < self.low <= self.high < math.inf:
            raise ValueError(f"{name} needs finite ends with low ≤ high; got {self!r}.")
        if self.log and self.low <= 0:
            raise ValueError(f"A logarithmic scale needs low above 0; got {self!r}.")

    def _genes(self, value: Any) -> Any:
        if not self.low <= value <= self.high:
            raise ValueError(f"{value!r} lies outside {self!r}")
        return math.log(value) if self.log else value


@dataclass(frozen=True)
class Real(_Interval):
    """A number between two bounds.

    Parameters
    ----------
    low, high : float
        Inclusive bounds.
    log : bool
        Search its logarithm, so that each order of magnitude gets equal attention.

    Examples
    --------
    >>> Real(1e-3, 1e3, log=True)
    Real(low=0.001, high=1000.0, log=True)
    """

    def __post_init__(self) -> None:
        self._check(float)

    def _count(self) -> float:
        return 1 if self.low == self.high else math.inf

    def _block(self, name: str) -> Block:
        return Block(name, 1, self._genes(self.low), self._genes(self.high))

    def _values(self, genes: Array) -> Array:
        return (np.exp(genes[:, 0]) if self.log else genes[:, 0]).clip(self.low, self.high)


@dataclass(frozen=True)
class Integer(_Interval):
    """A whole number between two bounds.

    Parameters
    ----------
    low, high : int
        Inclusive bounds.
    log : bool
        Search its logarithm, as suits a count that may be 10 or 10,000.
    """

    def __post_init__(self) -> None:
        self._check(int)

    def _count(self) -> float:
        return int(self.high) - int(self.low) + 1

    def _block(self, name: str) -> Block:
        return Block(name, 1, self._genes(self.low), self._genes(self.high), integer=not self.log)

    def _values(self, genes: Array) -> Array:
        return np.rint(np.exp(genes[:, 0]) if self.log else genes[:, 0]).astype(np.int64)


@dataclass(frozen=True)
class Choice:
    """One of several values that have no order.

    Parameters
    ----------
    values : sequence
        Text, numbers, None or any other objects. The function gets the chosen one itself.
    """

    values: tuple[Any, ...]

    def __init__(self, values: Iterable[Any]) -> None:
        # A set's order changes from one process to the next, and a seed's result with it.
        listed = isinstance(values, Iterable) and not isinstance(values, str | set | frozenset)
        object.__setattr__(self, "values", tuple(values) if listed else ())
        if not self.values:
            raise ValueError(f'Choice takes a list of values, such as ["a", "b"]; got {values!r}.')

    def _count(self) -> float:
        return len(self.values)

    def _block(self, name: str) -> Block:
        return Block(name, 1, 0, len(self.values) - 1, categorical=True)

    def _values(self, genes: Array) -> Array:
        return as_objects(self.values)[genes[:, 0].astype(np.intp)]

    def _genes(self, value: Any) -> Any:
        for place, one in enumerate(self.values):
            if one is value:  # an array, for one, has no plain equality
                return place
        if value not in self.values:
            raise ValueError(f"{value!r} is not in {self!r}")
        return self.values.index(value)


@dataclass(frozen=True)
class Permutation:
    """An ordering of the whole numbers from 0 to `size` − 1. The function gets it as an array.

    Parameters
    ----------
    size : int
    """

    size: int

    def __post_init__(self) -> None:
        check_value("size of Permutation", self.size, Count)

    def _count(self) -> float:
        return math.factorial(self.size) if self.size < 20 else 2.0**63

    def _block(self, name: str) -> Block:
        return Block(name, self.size, permutation=True)

    def _values(self, genes: Array) -> Array:
        return genes.astype(np.int64)

    def _genes(self, value: Any) -> Any:
        if sorted(value) != list(range(self.size)):
            raise ValueError(f"it is not an ordering of 0 to {self.size - 1}")
        return value


class _Space(Genome):
    """The genome of named variables: a block for each, with logarithms where those are searched."""

    def __init__(self, variables: Mapping[str, Any]) -> None:
        for name, variable in variables.items():
            if not isinstance(name, str) or not isinstance(
                variable, _Interval | Choice | Permutation
            ):
                raise TypeError(
                    "A space maps names to Real, Integer, Choice or Permutation, from "
                    f"evoframe.space; got {name!r}: {variable!r}."
                )
        super().__init__(*(variable._block(name) for name, variable in variables.items()))
        self.variables = dict(variables)
        self.n_points = math.prod(float(variable._count()) for variable in variables.values())
        self._log_whole = [
            self[name].start for name, v in variables.items() if isinstance(v, Integer) and v.log
        ]
        self._discrete[self._log_whole] = True

    def rounded(self, genes: Array) -> Array:
        genes = super().rounded(genes)
        if whole := self._log_whole:
            genes = genes.copy()
            genes[..., whole] = np.log(np.rint(np.exp(genes[..., whole])).clip(1))
        return genes

    def points(self, genes: Array) -> dict[str, Array]:
        """Return each variable's values, with a row for each row of genes."""
        points = self._values(genes)
        for name, one in self.variables.items():
            if isinstance(one, Choice) and all(isinstance(v, _NUMBERS) for v in one.values):
                points[name] = points[name].astype(np.array(one.values).dtype)  # for NumPy's sake
        return points

    def point(self, genes: Array) -> dict[str, Any]:
        """Return the values of one row of genes, numbers as Python's own."""
        points = self._values(genes[None])
        return {name: a.item() if a.ndim == 1 else a[0] for name, a in points.items()}

    def _values(self, genes: Array) -> dict[str, Array]:
        return {name: one._values(genes[:, self[name]]) for name, one in self.variables.items()}

    def genes_of(self, point: Mapping[str, Any]) -> Array:
        if not isinstance(point, Mapping) or point.keys() != self.variables.keys():
            raise ValueError(f"x0 must be a dict with a value for each of {list(self.variables)}.")
        try:
            return np.hstack([v._genes(point[k]) for k, v in self.variables.items()], dtype=float)
        except (ValueError, TypeError) as error:
            raise ValueError(f"x0 is not a point of the space: {error}.") from error
