"""The genes of a first population."""

import numpy as np

from evoframe._support.arrays import Array
from evoframe.core.context import Context
from evoframe.core.genome.numeric import Genome
from evoframe.core.slots import initialization


@initialization(needs_bounds=True)
def uniform_genes(n: int, context: Context) -> Array:
    """Draw each gene uniformly between its bounds."""
    return between_bounds(context.rng.random((n, context.genome.size)), context.genome)


def between_bounds(shares: Array, genome: Genome, genes: Array | slice = slice(None)) -> Array:
    """Map shares in [0, 1) onto the ranges of `genes`, giving each whole number equal room."""
    low, high = genome.low[genes], genome.high[genes]
    values = low + shares * (high - low)
    if not genome.has_integers:
        return values
    return np.where(genome.integer[genes], np.floor(values + shares), values)
