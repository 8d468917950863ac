"""Pareto ranks and crowding distances."""

import moocore
import numpy as np

from evoframe._support.arrays import Array
from evoframe.core.goal import Goal
from evoframe.core.population import Population


def pareto_ranks(population: Population, goal: Goal) -> Array:
    """Number the fronts from 0. Individuals without a usable fitness come after all others."""
    usable = population.score > -np.inf
    costs = population.objectives[usable] * -goal.signs
    ranks = np.full(len(population), len(population))
    if costs.shape[1] == 1:
        ranks[usable] = np.unique(costs[:, 0], return_inverse=True)[1]
    elif len(costs):
        numbers = moocore.pareto_rank(np.nan_to_num(costs))
        ranks[usable] = numbers - numbers.min()  # moocore has counted from both 0 and 1
    return ranks


def crowding_distances(population: Population, ranks: Array) -> Array:
    """Sum the gaps between each individual's neighbours in its front, as shares of its extent."""
    distances = np.zeros(len(ranks))
    fronts = np.sort(ranks)
    opens = np.concatenate(([True], fronts[1:] != fronts[:-1]))
    closes = np.concatenate((opens[1:], [True]))
    inner = np.flatnonzero(~(opens | closes))
    front_of_inner = np.cumsum(opens)[inner] - 1
    for objective in population.objectives.T:
        order = np.lexsort((objective, ranks))
        values = objective[order]
        gaps = np.full(len(ranks), np.inf)
        with np.errstate(invalid="ignore", over="ignore"):
            extent = (values[closes] - values[opens])[front_of_inner]
            gaps[inner] = (values[inner + 1] - values[inner - 1]) / extent
        distances[order] += np.where(np.isnan(gaps), 0, gaps)
    return distances


def front(population: Population, goal: Goal) -> Population:
    """Return the distinct individuals that no other dominates, by their first objective."""
    leaders = population[pareto_ranks(population, goal) == 0]
    leaders = leaders[distinct_rows(leaders.genes)]
    return leaders[np.argsort(leaders.objectives[:, 0], kind="stable")]


def distinct_rows(rows: Array) -> Array:
    """Return the number of the first of each set of equal rows, in order."""
    firsts: dict[bytes, int] = {}
    for number, row in enumerate(rows):
        firsts.setdefault(row.tobytes(), number)
    return np.fromiter(firsts.values(), dtype=np.intp, count=len(firsts))
