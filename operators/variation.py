"""Making offspring by selection, crossover and mutation."""

from typing import Any

import numpy as np

from evoframe._support.arrays import Array
from evoframe._support.messages import warn
from evoframe._support.parameters import Count, Natural, Probability
from evoframe.core.context import Context
from evoframe.core.deap.stock import check_selection_size
from evoframe.core.decorators import variation
from evoframe.core.genome.base import ANY
from evoframe.core.population import Population
from evoframe.core.slots import operator_in
from evoframe.operators.dual_generation import dual_generation, dual_parts
from evoframe.operators.selection import random_selection

_BLOCK_BYTES = 2**20
_NO_CHANCE = 12  # so many random draws hardly ever take every individual once


def _shares_fit(context: Context, *, crossed: float, mutated: float, **others: Any) -> None:
    if crossed + mutated > 1 + 1e-9:
        raise ValueError(
            f"crossed={crossed} and mutated={mutated} are shares of one population. "
            "Lower them to a sum of at most 1."
        )
    if size := context.population_size:
        most = max(round(crossed * size), round((1 - crossed - mutated) * size))
        check_selection_size(getattr(context.toolbox, "select", None), size, most)


@variation(
    genomes=ANY,
    trusted=True,
    reads=("select", "mate", "mutate"),
    needs_order=True,
    min_population=2,
    check=_shares_fit,
)
def copy_cross_mutate(
    population: Population,
    context: Context,
    *,
    crossed: Probability = 0.6,
    mutated: Probability = 0.2,
    elite: Natural = 1,
) -> Population:
    """The response-surface paper's scheme: each offspring is a copy, a child or a mutant.

    `select` chooses the copies and the children's parents. Mutants are chosen at random.

    Parameters
    ----------
    crossed, mutated : float
        Shares of the population. The rest are copies.
    elite : int
        This many of the best are among the copies.
    """
    size = len(population)
    n_mutants = round(mutated * size)
    n_children = min(round(crossed * size), size - n_mutants)
    n_copies, n_pairs = size - n_mutants - n_children, (n_children + 1) // 2
    # The usual single elite needs no sort.
    leaders = population.score.argmax(0, keepdims=True) if elite == 1 else population.best_first()
    best = leaders[: min(elite, n_copies)]
    copies = context.select(population, n_copies - len(best))
    parents = context.select(population, 2 * n_pairs)
    mutating = random_selection.kernel(population, n_mutants, context)
    copies = np.concatenate([best, copies])
    couples = [parents.reshape(-1, 2)[pairs].T for pairs in _in_cache(n_pairs, population)]
    mutants = [mutating[rows] for rows in _in_cache(n_mutants, population)]
    spare = np.arange(n_copies + n_children, n_copies + 2 * n_pairs)  # of an odd number of children
    if own := dual_parts(population, context):
        genes, origins = dual_generation(population, context, own, copies, couples, mutants)
        if len(spare):
            genes, origins = np.delete(genes, spare, axis=0), np.delete(origins, spare)
        places, sources = _swaps(origins < 0)
        genes[places], origins[places] = genes.take(sources, 0), origins[sources]
        objectives, score = population.objectives.take(origins, 0), population.score.take(origins)
        n_known = np.count_nonzero(origins >= 0)
        objectives[n_known:] = score[n_known:] = np.nan
        return Population(genes, objectives, score)
    parts = [population[copies]]
    for first, second in couples:
        parts += context.mate(population[first], population[second])
    if len(spare):
        parts[-1] = parts[-1][:-1]
    offspring = Population.concatenate([*parts, *(context.mutate(population[m]) for m in mutants)])
    places, sources = _swaps(np.isnan(offspring.score))
    if len(places):  # in place, as nobody else has these arrays yet
        arrays = offspring.genes, offspring.objectives, offspring.score
        for array in (*arrays, *offspring.columns.values()):
            array.setflags(write=True)
            array[places] = array.take(sources, 0)
            array.setflags(write=False)
    return offspring


def _can_select(context: Context, *, n_offspring: int | None, **others: Any) -> None:
    if size := context.population_size:
        check_selection_size(getattr(context.toolbox, "select", None), size, n_offspring or size)


@variation(genomes=ANY, trusted=True, reads=("select", "mate", "mutate"), check=_can_select)
def cross_and_mutate(
    population: Population,
    context: Context,
    *,
    cxpb: Probability = 0.5,
    mutpb: Probability = 0.2,
    n_offspring: Count | None = None,
) -> Population:
    """The scheme of DEAP's ``eaSimple``: select parents, cross some pairs, then mutate some.

    Parameters
    ----------
    cxpb, mutpb : float
        The chance that a pair is crossed, and that an individual is mutated.
    n_offspring : int, optional
        λ; by default the size of the population.
    """
    rows = context.select(population, n_offspring or len(population))
    if context.generation == 1 and len(context.goal.weights) > 1:
        _warn_if_nobody_is_selected_away(rows, len(population), context)
    return _varied(population[rows], context, cxpb, mutpb)


@variation(genomes=ANY, trusted=True, reads=("mate", "mutate"))
def shuffle_cross_mutate(
    population: Population, context: Context, *, cxpb: Probability = 0.5, mutpb: Probability = 0.2
) -> Population:
    """Like `cross_and_mutate`, with every individual a parent once, in random pairs.

    Parameters
    ----------
    cxpb, mutpb : float
        The chance that a pair is crossed, and that an individual is mutated.
    """
    return _varied(population[context.rng.permutation(len(population))], context, cxpb, mutpb)


def _warn_if_nobody_is_selected_away(rows: Array, size: int, context: Context) -> None:
    survive = operator_in(context.toolbox, "survive")
    if len(rows) == len(set(rows)) == size >= _NO_CHANCE and survive and survive.generational:
        warn(
            "`select` returned the whole population, so the run selects nothing away. If it is "
            "meant to choose the survivors, as NSGA-II's does, register shuffle_cross_mutate as "
            "`vary` and keep_selected as `survive`."
        )


def _in_cache(n_rows: int, population: Population) -> list[slice]:
    """Split rows evenly into blocks whose genes stay in the processor's cache from step to step."""
    n_blocks = min(-(-n_rows * population.genes[0].nbytes // _BLOCK_BYTES), n_rows)
    return [slice(n_rows * i // n_blocks, n_rows * (i + 1) // n_blocks) for i in range(n_blocks)]


def _varied(parents: Population, context: Context, cxpb: float, mutpb: float) -> Population:
    left = 2 * np.flatnonzero(context.rng.random(len(parents) // 2) < cxpb)
    children = Population.concatenate(context.mate(parents[left], parents[left + 1]))
    offspring = parents.replaced(np.concatenate([left, left + 1]), children)
    mutating = context.rng.random(len(parents)) < mutpb
    if mutating.all():
        return context.mutate(offspring)
    return offspring.replaced(mutating, context.mutate(offspring[mutating]))


def _swaps(new: Array) -> tuple[Array, Array]:
    """The rows to fill, and from where, so that the new are last and evaluated without a copy."""
    border = len(new) - np.count_nonzero(new)
    early, late = new[:border].nonzero()[0], border + (~new[border:]).nonzero()[0]
    return np.concatenate([early, late]), np.concatenate([late, early])
