"""Choosing parents, and choosing the survivors who make the next population."""

import numpy as np

from evoframe._support.annotations import Array, Count
from evoframe._support.randomness import draw_below
from evoframe.core import ANY, Context, Population
from evoframe.core.decorators import selection, survival
from evoframe.core.population import crowding_distances, distinct_rows, pareto_ranks


@selection(genomes=ANY)
def random_selection(population: Population, k: int, context: Context) -> Array:
    """Choose parents uniformly, with replacement, so that only survival selects."""
    return draw_below(context.rng, len(population), k)


@selection(genomes=ANY, needs_order=True)
def tournament(population: Population, k: int, context: Context, *, tournsize: Count = 2) -> Array:
    """Choose the best of a few individuals drawn with replacement.

    It compares and never weighs, so it takes costs, gains and constraints alike, on any kind of
    individual (Goldberg and Deb, 1991). Larger tournaments converge sooner.

    Parameters
    ----------
    tournsize : int
        Individuals in each tournament.

    Examples
    --------
    >>> from evoframe import evolve, problems
    >>> toolbox = problems.sphere(5).toolbox("ga")
    >>> toolbox.register("select", tournament, tournsize=4)
    >>> result = evolve(toolbox, population_size=30, generations=60, seed=0)
    >>> result.best.fitness.values[0] < 0.1
    True
    """
    return _tournaments(population.score, k, tournsize, context.rng)


@selection(genomes=ANY)
def crowded_tournament(
    population: Population, k: int, context: Context, *, tournsize: Count = 2
) -> Array:
    """NSGA-II's tournament: the better front wins, and within a front the less crowded.

    It needs no order among the objectives (Deb, Pratap, Agarwal and Meyarivan, 2002).

    Parameters
    ----------
    tournsize : int
        Individuals in each tournament.
    """
    places = np.argsort(by_rank_and_crowding(population, context))
    return _tournaments(-places, k, tournsize, context.rng)


def by_rank_and_crowding(population: Population, context: Context) -> Array:
    """Order the rows by front and then by crowding distance, breaking ties at random."""
    ranks = pareto_ranks(population, context.goal)
    lots = context.rng.random(len(population))
    return np.lexsort((lots, -crowding_distances(population, ranks), ranks))


def _tournaments(merit: Array, k: int, size: int, rng: np.random.Generator) -> Array:
    winners, *rounds = draw_below(rng, len(merit), (size, k))
    for rivals in rounds:
        winners = np.where(merit[rivals] > merit[winners], rivals, winners)
    return winners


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
