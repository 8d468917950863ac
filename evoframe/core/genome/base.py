"""What the loop needs from any genome."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from evoframe._support.arrays import Array

# The kinds of genes, as operators name them in their trait `genomes`.
NUMERIC, PERMUTATION, OBJECT = ANY = ("numeric", "permutation", "object")


class BaseGenome(ABC):
    """The genes of many individuals are an array with a row for each, and `size` columns."""

    size: int
    kinds: frozenset[str]
    bounded: bool

    @abstractmethod
    def repair(self, genes: Array) -> Array:
        """Return the nearest genes that the genome allows."""

    @abstractmethod
    def to_array(self, individuals: Sequence[Any] | Array) -> Array:
        """Turn DEAP's individuals into rows of genes."""

    @abstractmethod
    def _keys(self, genes: Array) -> list[Hashable]:
        """A value for each row that is equal only for equal rows."""

    @abstractmethod
    def _inherited(self, genes: Array, parents: Array) -> tuple[Array, Array]:
        """Repair new genes, and tell which rows then differ from their parents."""

    def _distinct(self, genes: Array) -> Array:
        return first_occurrences(self._keys(genes))


def first_occurrences(keys: Sequence[Hashable]) -> Array:
    """Return the place of the first of each set of equal keys, in order."""
    firsts: dict[Hashable, int] = {}
    for place, key in enumerate(keys):
        firsts.setdefault(key, place)
    return np.fromiter(firsts.values(), dtype=np.intp, count=len(firsts))


def row_keys(rows: Array) -> list[Any]:
    """Return the bytes of each row of numbers."""
    return np.ascontiguousarray(rows).view(f"V{rows.itemsize * rows.shape[1]}").ravel().tolist()
