"""Crossovers and mutations that reorder genes, and so keep a permutation one."""

from collections.abc import Callable

import numpy as np

from evoframe._support.annotations import Array
from evoframe._support.randomness import draw_below
from evoframe.core import PERMUTATION, Context, Population
from evoframe.core.decorators import crossover, mutation

# Each takes the places 0 … size − 1 in a row, and two of them for each individual in columns.
Move = Callable[[Array, Array, Array], Array]
Cross = Callable[[Array, Array, Array, Array], Array]


@crossover(genomes=[PERMUTATION], arithmetic=False)
def order_crossover(first: Population, second: Population, context: Context) -> tuple[Array, Array]:
    """Davis's order crossover (OX).

    A child keeps a random stretch of one parent. From the end of that stretch onward, and round
    the end, it takes the other values in the order in which the other parent has them.

    It keeps the order of neighbours, so it suits tours (Davis, 1985).

    Examples
    --------
    >>> children = order_crossover([0, 1, 2, 3, 4], [4, 2, 0, 3, 1])
    >>> [sorted(child) for child in children]
    [[0, 1, 2, 3, 4], [0, 1, 2, 3, 4]]
    """
    return crossed(first.genes, second.genes, context, by_order)


@crossover(genomes=[PERMUTATION], arithmetic=False)
def partially_matched(
    first: Population, second: Population, context: Context
) -> tuple[Array, Array]:
    """Goldberg and Lingle's partially matched crossover (PMX).

    A child keeps a random stretch of one parent, and elsewhere the other parent's values in their
    places. A value that would repeat gives way to the one that it displaced.

    It keeps values in their places, so it suits assignments (Goldberg and Lingle, 1985).
    """
    return crossed(first.genes, second.genes, context, _by_matching)


@mutation(genomes=[PERMUTATION], arithmetic=False)
def inversion(parents: Population, context: Context) -> Array:
    """Reverse a random stretch of a permutation. On a tour, this is a 2-opt move."""
    return moved(parents.genes, context, _inverted)


@mutation(genomes=[PERMUTATION], arithmetic=False)
def insertion(parents: Population, context: Context) -> Array:
    """Move one value of a permutation to another place, and shift those between."""
    return moved(parents.genes, context, _inserted)


@mutation(genomes=[PERMUTATION], arithmetic=False)
def swap(parents: Population, context: Context) -> Array:
    """Exchange the values at two places of a permutation."""
    return moved(parents.genes, context, _swapped)


def crossed(one: Array, other: Array, context: Context, cross: Cross) -> tuple[Array, Array]:
    """Cross each permutation of the parents, and leave their other genes."""
    children = one.copy(), other.copy()
    for block in context.genome.permutations:
        low = context.genome.low[block.start]
        a, b = ((genes[:, block] - low).astype(np.intp) for genes in (one, other))
        begin, end = np.sort(_two_places(len(a), a.shape[1] + 1, context.rng), axis=0)
        children[0][:, block] = cross(a, b, begin, end) + low
        children[1][:, block] = cross(b, a, begin, end) + low
    return children


def moved(genes: Array, context: Context, move: Move) -> Array:
    """Make one move in each permutation, and leave the other genes."""
    genes = genes.copy()
    for block in context.genome.permutations:
        genes[:, block] = reordered(genes[:, block], move, context.rng)
    return genes


def reordered(values: Array, move: Move, rng: np.random.Generator) -> Array:
    n, size = values.shape
    return values[np.arange(n)[:, None], move(np.arange(size), *_two_places(n, size, rng))]


def by_order(kept: Array, other: Array, begin: Array, end: Array) -> Array:
    n, size = kept.shape
    rows, places = np.arange(n)[:, None], (np.arange(size) + end) % size
    free = (places < begin) | (places >= end)
    is_free = np.empty((n, size), dtype=bool)
    is_free[rows, kept[rows, places]] = free
    offered, child = other[rows, places], kept.copy()
    child[free.nonzero()[0], places[free]] = offered[is_free[rows, offered]]
    return child


def _by_matching(kept: Array, other: Array, begin: Array, end: Array) -> Array:
    n, size = kept.shape
    rows, places = np.arange(n)[:, None], np.arange(size)
    inside = (begin <= places) & (places < end)
    displaced = np.empty_like(kept)
    displaced[rows, kept] = np.where(inside, other, kept)
    for _ in range(size.bit_length()):  # each pass doubles the length of the chains followed
        displaced = displaced[rows, displaced]
    return np.where(inside, kept, displaced[rows, other])


def _inverted(places: Array, one: Array, other: Array) -> Array:
    return np.where((places - one) * (places - other) <= 0, one + other - places, places)


def _inserted(places: Array, source: Array, target: Array) -> Array:
    between = (places - source) * (places - target) <= 0
    return np.where(places == target, source, places + between * np.sign(target - source))


def _swapped(places: Array, one: Array, other: Array) -> Array:
    return np.where(places == one, other, np.where(places == other, one, places))


MOVES: tuple[Move, ...] = (_inverted, _inserted, _swapped)


def _two_places(n: int, size: int, rng: np.random.Generator) -> Array:
    """Draw two different places for each of n rows, as two columns."""
    one = draw_below(rng, size, (n, 1))
    return np.array([one, (one + 1 + draw_below(rng, size - 1, (n, 1))) % size])
