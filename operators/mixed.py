"""Variation for genomes that mix numbers, choices and permutations."""

import numpy as np

from evoframe._support.annotations import Array, NonNegative
from evoframe._support.randomness import draw_below
from evoframe.core import NUMERIC, PERMUTATION, Context, Genome, Population
from evoframe.core.decorators import crossover, mutation
from evoframe.operators import permutation
from evoframe.operators.crossover import sbx
from evoframe.operators.initialization import magnitudes, start_of

_SMALLEST_STEP = 1e-3  # as a share of the greatest


@crossover(genomes=[NUMERIC, PERMUTATION])
def mixed_crossover(
    first: Population, second: Population, context: Context, *, eta: NonNegative = 5.0
) -> tuple[Array, Array]:
    """Cross each kind of gene in its own way.

    Numbers get `sbx`, choices `uniform_crossover` and permutations `order_crossover`.

    Parameters
    ----------
    eta : float
        As in `sbx`.
    """
    genome = context.genome
    one, other = permutation.crossed(first.genes, second.genes, context, permutation.by_order)
    swapped = genome.categorical & (context.rng.random(one.shape) < 0.5)
    one, other = np.where(swapped, other, one), np.where(swapped, one, other)
    if (numbers := ordinal(genome)).any():
        blended = sbx.kernel(first, second, context, eta=eta)
        one, other = np.where(numbers, blended[0], one), np.where(numbers, blended[1], other)
    return one, other


@mutation(genomes=[NUMERIC, PERMUTATION])
def mixed_mutation(parents: Population, context: Context, *, scale: NonNegative = 0.3) -> Array:
    """Change one variable, and now and then more, each in the way of its kind.

    A number takes a normal step whose size varies over three orders of magnitude, on the scale on
    which it is searched. A choice becomes any other. A permutation gets an inversion, an insertion
    or a swap. The variable and the move are drawn at random, unless the population's columns
    "variable" and "move" number them.

    Parameters
    ----------
    scale : float
        The greatest standard deviation of a step, as a share of the gene's range. Without bounds,
        it is a share of the gene's size, or of its size in `x0` if that is more.
    """
    genome, rng, n = context.genome, context.rng, len(parents)
    free = np.flatnonzero((ordinal(genome) | genome.categorical) & (genome.low < genome.high))
    count, genes = len(free) + len(genome.permutations), parents.genes.copy()
    if not count:
        return genes
    chosen, first = rng.random((n, count)) < 0.5 / count, parents.columns.get("variable")
    first = draw_below(rng, count, n) if first is None else first.astype(int) % count
    chosen[np.arange(n), first] = True
    rows, places = chosen[:, : len(free)].nonzero()
    if len(places := free[places]):
        genes[rows, places] = _changed(genes[rows, places], places, scale, context)
    for block, wanted in zip(genome.permutations, chosen[:, len(free) :].T, strict=True):
        moves = parents.columns.get("move", draw_below(rng, len(permutation.MOVES), n))
        for number in sorted(set(moves[wanted].tolist())):
            rows, move = (wanted & (moves == number)).nonzero()[0], permutation.MOVES[int(number)]
            genes[rows, block] = permutation.reordered(genes[rows, block], move, rng)
    return genes


def ordinal(genome: Genome) -> Array:
    """Mark the genes that are quantities: neither choices nor parts of a permutation."""
    mask = ~genome.categorical
    for block in genome.permutations:
        mask[block] = False
    return mask


def _changed(values: Array, genes: Array, scale: float, context: Context) -> Array:
    genome, rng = context.genome, context.rng
    low, high = genome.low[genes], genome.high[genes]
    width = high - low
    if not genome.bounded:
        unit = 1 if (start := start_of(context)) is None else magnitudes(start[genes])
        width = np.where(np.isfinite(width), width, np.maximum(np.abs(values), unit))
    steps = rng.normal(0, scale * width * _SMALLEST_STEP ** rng.random(len(values)) ** 2)
    steps = np.where(genome.integer[genes], np.copysign(np.ceil(np.abs(steps)), steps), steps)
    outward = np.where(steps < 0, values <= low, values >= high)
    moved = values + np.where(outward, -steps, steps)
    choices = genome.categorical[genes]
    others = values[choices] - low[choices] + 1 + rng.integers(width[choices])
    moved[choices] = low[choices] + others % (width[choices] + 1)
    return moved
