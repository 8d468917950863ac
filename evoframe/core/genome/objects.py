"""Individuals that the loop doesn't look into: trees, sets, ragged lists and all else."""

import array
from collections.abc import Hashable, Mapping, Sequence
from itertools import compress
from operator import is_not
from typing import Any

import numpy as np
from deap import base, gp

from evoframe._support.arrays import Array
from evoframe.core.genome.base import OBJECT, BaseGenome

ATOMS = frozenset({int, float, bool, str, bytes, complex, type(None)})


class ObjectGenome(BaseGenome):
    """Each row holds one object: the individual itself, with its class and attributes."""

    size = 1
    kinds = frozenset({OBJECT})
    bounded = False

    def repair(self, genes: Array) -> Array:
        return genes

    def to_array(self, individuals: Sequence[Any] | Array) -> Array:
        return as_objects(individuals)[:, None]

    def _keys(self, genes: Array) -> list[Hashable]:
        return [(key_of(one), key_of(attributes_of(one))) for one in genes[:, 0]]

    def _inherited(self, genes: Array, parents: Array) -> tuple[Array, Array]:
        return genes, np.fromiter(map(_differ, genes[:, 0], parents[:, 0]), bool, len(genes))

    def __repr__(self) -> str:
        return "ObjectGenome()"


def _differ(child: Any, parent: Any) -> bool:
    if isinstance(child, gp.PrimitiveTree) and isinstance(parent, gp.PrimitiveTree):
        # Clones of a tree share its nodes, so few of them need a closer look.
        others = compress(zip(child, parent, strict=False), map(is_not, child, parent))
        if len(child) != len(parent) or any(key_of(a) != key_of(b) for a, b in others):
            return True
    elif key_of(child) != key_of(parent):
        return True
    own, inherited = attributes_of(child), attributes_of(parent)
    return bool(own or inherited) and key_of(own) != key_of(inherited)


def as_objects(values: Sequence[Any] | Array) -> Array:
    """Make a vector of objects, which NumPy would unpack if they were sequences."""
    return np.fromiter(values, dtype=object, count=len(values))


def attributes_of(individual: Any) -> dict[str, Any]:
    """What an individual carries beside its genes and its fitness."""
    held = dict(getattr(individual, "__dict__", ()))
    held.pop("fitness", None)
    return held


def key_of(value: Any) -> Hashable:
    """Freeze a value's content. An object of unknown make equals only itself."""
    if type(value) in ATOMS or isinstance(value, np.generic):
        return value
    if isinstance(value, gp.Primitive):
        return value.name
    if isinstance(value, gp.Terminal):
        return value.name, key_of(value.value)
    if isinstance(value, np.ndarray):
        return value.shape, key_of(value.tolist()) if value.dtype.hasobject else value.tobytes()
    if isinstance(value, list | tuple | array.array):
        return tuple(value) if set(map(type, value)) <= ATOMS else tuple(map(key_of, value))
    if isinstance(value, set | frozenset):
        return frozenset(value)
    if isinstance(value, Mapping):
        return tuple((name, key_of(item)) for name, item in value.items())
    return value.wvalues if isinstance(value, base.Fitness) else id(value)
