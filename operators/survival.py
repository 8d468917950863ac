"""Deciding who is in the next population."""

import numpy as np

from evoframe.core import Context, Population
from evoframe.core.decorators import survival
from evoframe.core.genome import ANY
from evoframe.core.ordering import distinct_rows
from evoframe.operators.selection import by_rank_and_crowding


@survival(genomes=ANY, trusted=True, generational=True, reads=())
def keep_offspring(population: Population, offspring: Population, context: Context) -> Population:
    """Generational survival: the offspring are the next population.

    It is the scheme of DEAP's ``eaSimple``. The population may lose its best individual, but the
    result keeps it.
    """
    return offspring


@survival(genomes=ANY, trusted=True, reads=(), needs_order=True)
def keep_best(
    population: Population, offspring: Population, context: Context, *, distinct: bool = False
) -> Population:
    """(μ+λ) survival: the best of parents and offspring together. Offspring win ties.

    Parameters
    ----------
    distinct : bool
        Keep a second individual with the same objectives only where there is room to spare.
    """
    pool = Population.concatenate([offspring, population])
    order = pool.best_first()
    if distinct:
        repeated = np.ones(len(pool), dtype=bool)
        repeated[distinct_rows(pool.objectives[order].astype(np.float32))] = False
        order = order[np.argsort(repeated, kind="stable")]
    return pool[order[: len(population)]]


@survival(genomes=ANY, trusted=True, reads=())
def keep_fronts(population: Population, offspring: Population, context: Context) -> Population:
    """NSGA-II survival: the best fronts of parents and offspring, the last by crowding distance.

    It keeps the population's size, and puts the infeasible last, by their violation (Deb, Pratap,
    Agarwal and Meyarivan, 2002).
    """
    pool = Population.concatenate([population, offspring])
    return pool[by_rank_and_crowding(pool, context)[: len(population)]]


@survival(genomes=ANY, trusted=True, reads=("select",))
def keep_selected(population: Population, offspring: Population, context: Context) -> Population:
    """Let `select` choose among parents and offspring, as DEAP's ``eaMuPlusLambda`` does.

    Use it with a selection such as DEAP's ``selNSGA2`` or ``selBest``, and with
    `shuffle_cross_mutate`, which leaves `select` to it.
    """
    pool = Population.concatenate([population, offspring])
    return pool[context.select(pool, len(population))]
