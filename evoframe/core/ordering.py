"""The order of individuals: by feasibility first, and then by score or by Pareto rank."""

import moocore
import numpy as np

from evoframe._support.arrays import Array
from evoframe.core.genome import Genome, first_occurrences, row_keys
from evoframe.core.goal import Goal
from evoframe.core.population import CONSTRAINTS, Population

# Scores below this are those of infeasible individuals. A violation is scaled into that range,
# not added to anything, so that it keeps every digit and no objective can outweigh it.
INFEASIBLE = -1e200
_VIOLATION_SCALE = -1e250
_LARGEST = np.finfo(float).max
_MOST_MOOCORE_TAKES = 255  # objectives


def constrained_score(score: Array, violation: Array) -> Array:
    """Put the infeasible below all the feasible, and the smaller violation above the greater."""
    usual = violation.clip(1e-40, 1e40)  # beyond, a root keeps the order within that range
    infeasible = usual * (np.minimum(violation, _LARGEST) / usual) ** (1 / 32) * _VIOLATION_SCALE
    ranked = np.where(violation > 0, infeasible, np.maximum(score, INFEASIBLE))
    return np.where(score > -np.inf, ranked, score)


def usable(population: Population) -> Array:
    """Mark the individuals that are feasible, and whose evaluation didn't fail."""
    if CONSTRAINTS in population.columns:
        return population.score >= INFEASIBLE
    return population.score > -np.inf


def best_row(population: Population) -> int:
    """Find the best individual. A NaN has the score of an infinite cost, and must yield to one."""
    row = population.score.argmax()
    if population.score[row] > -np.inf:
        return int(row)
    return int(np.isnan(population.objectives).any(axis=1).argmin())


def pareto_ranks(population: Population, goal: Goal) -> Array:
    """Number the fronts from 0. The infeasible follow by violation, and the failed come last."""
    sound = usable(population)
    ranks = np.full(len(population), len(population))
    ranks[sound] = fronts = _front_numbers(population.objectives[sound] * -goal.signs)
    if CONSTRAINTS in population.columns:
        infeasible = ~sound & (population.score > -np.inf)
        later = _front_numbers(-population.score[infeasible, None])
        ranks[infeasible] = later + fronts.max(initial=-1) + 1
    return ranks


def _front_numbers(costs: Array) -> Array:
    if costs.shape[1] == 1 or not len(costs):
        return np.unique(costs[:, 0], return_inverse=True)[1]
    if costs.shape[1] <= _MOST_MOOCORE_TAKES:
        numbers = moocore.pareto_rank(costs.clip(-_LARGEST, _LARGEST))
        return numbers - numbers.min()  # moocore has counted from both 0 and 1
    numbers = np.zeros(len(costs), dtype=int)
    for row in np.lexsort(costs.T):  # in this order, all that dominate a row come before it
        dominating = (costs <= costs[row]).all(axis=1) & (costs < costs[row]).any(axis=1)
        numbers[row] = numbers[dominating].max(initial=-1) + 1
    return numbers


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


def front(population: Population, goal: Goal, genome: Genome) -> Population:
    """Return the distinct individuals that no other dominates, by their first objective."""
    leaders = population[pareto_ranks(population, goal) == 0]
    leaders = leaders[genome._distinct(leaders.genes)]
    return leaders[np.argsort(leaders.objectives[:, 0], kind="stable")]


def distinct_rows(rows: Array) -> Array:
    """Return the number of the first of each set of equal rows of numbers, in order."""
    return first_occurrences(row_keys(rows))
