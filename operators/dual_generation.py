"""A whole generation of the response-surface paper's scheme, made in one array.

It gives the same offspring, bit for bit, as calling `weighted_blx` and `non_uniform` through the
context. That way copies every gene five times, to select, cross, repair, join and reorder it.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from evoframe._support.arrays import Array
from evoframe._support.compiled import compiled
from evoframe.core.context import Context
from evoframe.core.genome.numeric import Genome
from evoframe.core.operator import CONTEXT_OPTIONS, Registration
from evoframe.core.population import Population
from evoframe.operators.crossover import first_share, weighted_blx
from evoframe.operators.dual import as_draws, cross_dual
from evoframe.operators.mutation import non_uniform, non_uniform_steps, places_to_mutate

_HALVES = np.arange(2).reshape(2, 1, 1)
_TAME = 1e6  # with bounds and α below this, no gene overflows


class DualParts(NamedTuple):
    """The parameters of the paper's crossover and mutation, and the coefficients' bounds."""

    alpha: float
    b: float
    rate: float | None
    limits: tuple[float, float]


def dual_parts(population: Population, context: Context) -> DualParts | None:
    """Return the parameters if the run has the paper's own operators on plain dual genes."""
    genome = context.genome
    settings: dict[str, Any] = {}
    for slot, operator in (("mate", weighted_blx), ("mutate", non_uniform)):
        function, _, options = Registration.of(getattr(context.toolbox, slot, print))
        if function != operator or not options.keys().isdisjoint(CONTEXT_OPTIONS):
            return None
        settings |= {name: one.default for name, one in operator.parameters.items()} | options
    if population.columns or not _is_plain_dual(genome) or settings["alpha"] > _TAME:
        return None
    low, high = _bounds(genome, population.genes)
    return DualParts(**settings, limits=(low[-1], high[-1]))


def dual_generation(
    population: Population,
    context: Context,
    parts: DualParts,
    copies: Array,
    couples: Sequence[Array],
    mutating: Sequence[Array],
) -> tuple[Array, Array]:
    """Return the offspring's genes, and for each the row that it equals, or −1 if it is new.

    `couples` are blocks of shape (2, pairs), and `mutating` blocks of rows.
    """
    genes = np.asarray(population.genes)
    origins = np.concatenate([copies, *(block.ravel() for block in couples), *mutating])
    offspring = np.empty((len(origins), genes.shape[1]), genes.dtype)
    new, end = np.zeros(len(origins), bool), len(copies)
    genes.take(copies, 0, offspring[:end], "clip")
    for block in couples:
        start, end = end, end + block.size
        share = first_share(*population.score.take(block))
        new[start:end] = _cross(genes, block, share, parts, context.rng, offspring[start:end])
    low, high = _bounds(context.genome, genes)
    for rows in mutating:
        start, end = end, end + len(rows)
        mutants = genes.take(rows, 0, offspring[start:end], "clip")
        places = places_to_mutate(mutants.size, context, parts.rate)
        mutated, columns = np.divmod(places, genes.shape[1])
        before = mutants.take(places)
        moved = before + non_uniform_steps(before, columns, context, parts.b)
        mutants.put(places, np.minimum(np.maximum(moved, low[columns]), high[columns]))
        new[start + mutated[mutants.take(places) != before]] = True
    origins[new] = -1
    return offspring.view(type(population.genes)), origins


def _cross(
    genes: Array,
    couples: Array,
    share: Array,
    parts: DualParts,
    rng: np.random.Generator,
    out: Array,
) -> Array:
    """Write the first and then the second children to `out`, and tell which of them are new."""
    kernels = compiled("evoframe.operators.dual_compiled", genes.size)
    if kernels and genes.dtype == np.float32 and type(rng.bit_generator) is np.random.SFC64:
        thresholds = as_draws(share, genes.dtype)
        return kernels.cross_rows(genes, couples, thresholds, parts.alpha, rng, out, parts.limits)
    halves = genes.reshape(2 * len(genes), -1)  # a row of selectors, then one of coefficients
    parents = halves.take(2 * couples + _HALVES, 0)
    cross_dual(parents, share, parts.alpha, rng, out.reshape(*couples.shape, 2, -1), parts.limits)
    # One coefficient shows nearly every child to be new, and the rest are compared in full.
    origins = couples.ravel()
    new = out[:, -1] != genes[:, -1].take(origins)
    alike = (~new).nonzero()[0]
    new[alike] = (out.take(alike, 0) != genes.take(origins.take(alike), 0)).any(axis=1)
    return new


def _is_plain_dual(genome: Any) -> bool:
    if type(genome) is not Genome or not genome.interleaved or genome.has_integers:
        return False
    selectors, coefficients = genome.blocks[0], genome.blocks[-1]
    bounds = selectors.low, selectors.high, coefficients.low, coefficients.high
    return (
        [block.name for block in genome.blocks] == ["selectors", "coefficients"]
        and all(isinstance(bound, int | float) and abs(bound) < _TAME for bound in bounds)
        and bounds[:2] == (0, 1)
    )


def _bounds(genome: Genome, genes: Array) -> tuple[Array, Array]:
    return genome._single_bounds if genes.dtype == np.float32 else (genome.low, genome.high)
