"""The genes of a first population."""

import numpy as np

from evoframe._support.arrays import Array
from evoframe.core.context import Context
from evoframe.core.decorators import initialization
from evoframe.core.genome.numeric import Genome


@initialization(needs_bounds=True)
def uniform_genes(n: int, context: Context) -> Array:
    """Draw each gene uniformly between its bounds, and each permutation at random.

    It fills the `individual` slot of a problem's toolbox. Each whole number is as likely as any
    other. Outside `evolve`, register it with ``problem=``.
    """
    return _uniform(n, context.genome, context.rng)


@initialization
def around_start(n: int, context: Context, *, start: Array) -> Array:
    """Begin with `start`. Draw the others within their bounds, or else normally around it."""
    genome = context.genome
    with np.errstate(invalid="ignore"):
        inside, boxed = _uniform(n, genome, context.rng), np.isfinite(genome.high - genome.low)
    genes = np.where(
        boxed, inside, context.rng.normal(start, np.maximum(abs(start), 1), inside.shape)
    )
    if context.generation == 0 and (n > 1 or context.population_size == 1):
        genes[0] = start
    return genes


def ranges(context: Context) -> Array:
    """Return each gene's range: between its bounds, or else as far as individuals are drawn."""
    width = context.genome.high - context.genome.low
    if context.genome.bounded:
        return width
    spread = 4 * context.sample(20).genes.std(axis=0)
    return np.where(np.isfinite(width), width, np.where(spread > 0, spread, 1))


def n_given(context: Context) -> int:
    """Count the individuals at the head of the first population that the user chose."""
    if (initial := context._in_run().settings.initial) is not None:
        return len(initial)
    return int(
        getattr(context.problem, "start", getattr(context.problem, "_start", None)) is not None
    )


def _uniform(n: int, genome: Genome, rng: np.random.Generator) -> Array:
    shares = rng.random((n, genome.size))
    genes = between_bounds(shares, genome)
    for block in genome.permutations:
        genes[:, block] = genome.low[block] + shares[:, block].argsort(axis=1)
    return genes


def between_bounds(shares: Array, genome: Genome, genes: Array | slice = slice(None)) -> Array:
    """Map shares in [0, 1) onto the ranges of `genes`, giving each whole number equal room."""
    low, high = genome.low[genes], genome.high[genes]
    values = low + shares * (high - low)
    if not genome.has_integers:
        return values
    return np.where(genome.integer[genes], np.floor(values + shares), values)
