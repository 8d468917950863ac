"""The genes of a first population."""

import numpy as np

from evoframe._support.annotations import Array
from evoframe.core import Context, Genome, Population
from evoframe.core.decorators import initialization


@initialization(needs_bounds=True)
def uniform_genes(n: int, context: Context) -> Array:
    """Draw each gene uniformly between its bounds, and each permutation at random.

    It fills the `individual` slot of a problem's toolbox. Each whole number is as likely as any
    other. Outside `evolve`, register it with ``problem=``.
    """
    genome = context.genome
    shares = context.rng.random((n, genome.size))
    genes = between_bounds(shares, genome)
    for block in genome.permutations:
        genes[:, block] = genome.low[block] + shares[:, block].argsort(axis=1)
    return genes


@initialization
def around_start(n: int, context: Context, *, start: Array) -> Array:
    """Begin with `start`. Draw the others within their bounds, or else normally around it."""
    genome = context.genome
    with np.errstate(invalid="ignore"):
        inside, boxed = uniform_genes.kernel(n, context), np.isfinite(genome.high - genome.low)
    # The whole numbers nearby get used up, so they are drawn from ever farther.
    reach = genome.integer * context.n_evaluations ** (1 / genome.size)
    around = context.rng.normal(start, np.maximum(magnitudes(start), reach), inside.shape)
    genes = np.where(boxed, inside, around)
    if context.generation == 0 and (n > 1 or context.population_size == 1):
        genes[0] = start
    return genes


def start_of(context: Context) -> Array | None:
    """Return the genes of the problem's `x0`, if it has one."""
    return getattr(context.problem, "start", None)


def magnitudes(genes: Array) -> Array:
    """The size of each gene, which is its unit where it has no bounds. Zero tells none."""
    return np.where(genes == 0, 1.0, np.abs(genes))


def ranges(context: Context) -> Array:
    """Return each gene's range: between its bounds, or else as far as individuals are drawn."""
    width = context.genome.high - context.genome.low
    if context.genome.bounded:
        return width
    start = start_of(context)
    spread = context.sample(20).genes.std(axis=0) if start is None else start
    return np.where(np.isfinite(width), width, 4 * magnitudes(spread))


def n_given(context: Context) -> int:
    """Count the individuals at the head of the first population that the user chose."""
    initial = context.settings.initial
    return int(start_of(context) is not None) if initial is None else len(initial)


def resized(population: Population, size: int, context: Context) -> Population:
    """Cut a first population down to `size`, though not what the user gave, or draw more."""
    if size <= len(population):
        return population[: max(size, n_given(context))]
    return Population.concatenate([population, context.sample(size - len(population))])


def between_bounds(shares: Array, genome: Genome, genes: Array | slice = slice(None)) -> Array:
    """Map shares in [0, 1) onto the ranges of `genes`, giving each whole number equal room."""
    low, high = genome.low[genes], genome.high[genes]
    values = low + shares * (high - low)
    if not genome.has_integers:
        return values
    return np.where(genome.integer[genes], np.floor(values + shares), values)
