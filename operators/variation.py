"""Making offspring by selection, crossover and mutation."""

from typing import Any

import numpy as np

from evoframe._support.annotations import Array, Count, Natural, Probability
from evoframe._support.messages import warn
from evoframe.core import ANY, Context, Population
from evoframe.core.deap.bridge import check_selection_size, vary_objects
from evoframe.core.decorators import variation
from evoframe.core.operator import Operator, Registration
from evoframe.core.slots import operator_in
from evoframe.operators.selection import random_selection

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
    leaders = population.score.argmax(0, keepdims=True) if elite == 1 else population.best_first()
    best = leaders[: min(elite, n_copies)]
    copies = np.concatenate([best, context.select(population, n_copies - len(best))])
    parents = context.select(population, 2 * n_pairs)
    mutating = random_selection.kernel(population, n_mutants, context)

    first, second = context.mate(population[parents[::2]], population[parents[1::2]])
    mutants = context.mutate(population[mutating])
    return Population.concatenate([population[copies], first, second[: n_children // 2], mutants])


def _can_overlap(context: Context, **others: Any) -> None:
    survive = operator_in(context.toolbox, "survive")
    if context.asynchronous and survive and survive.generational:
        raise ValueError(
            f"{survive.__name__} replaces whole generations, so it cannot run with "
            'asynchronous=True. Call operators.use_strategy(toolbox, "mu_plus_lambda") first.'
        )


def _can_select(context: Context, *, n_offspring: int | None, **others: Any) -> None:
    _can_overlap(context)
    if size := context.population_size:
        check_selection_size(getattr(context.toolbox, "select", None), size, n_offspring or size)


@variation(
    genomes=ANY,
    trusted=True,
    reads=("select", "mate", "mutate"),
    check=_can_select,
    asynchronous=True,
)
def cross_and_mutate(
    population: Population,
    context: Context,
    *,
    cxpb: Probability = 0.5,
    mutpb: Probability = 0.2,
    n_offspring: Count | None = None,
) -> Population:
    """The scheme of DEAP's ``eaSimple``: select parents, cross some pairs, then mutate some.

    In an asynchronous run it is steady-state, and each call makes one child.

    Parameters
    ----------
    cxpb, mutpb : float
        The chance that a pair is crossed, and that an individual is mutated.
    n_offspring : int, optional
        λ; by default the size of the population.
    """
    rows = context.select(population, 2 if context.asynchronous else n_offspring or len(population))
    if context.generation == 1 and len(context.goal.weights) > 1:
        _warn_if_nobody_is_selected_away(rows, len(population), context)
    return _varied(population[rows], context, cxpb, mutpb)


@variation(
    genomes=ANY, trusted=True, reads=("mate", "mutate"), check=_can_overlap, asynchronous=True
)
def shuffle_cross_mutate(
    population: Population, context: Context, *, cxpb: Probability = 0.5, mutpb: Probability = 0.2
) -> Population:
    """Like `cross_and_mutate`, with every individual a parent once, in random pairs.

    Parameters
    ----------
    cxpb, mutpb : float
        The chance that a pair is crossed, and that an individual is mutated.
    """
    rows = context.rng.permutation(len(population))
    return _varied(population[rows[:2] if context.asynchronous else rows], context, cxpb, mutpb)


def _warn_if_nobody_is_selected_away(rows: Array, size: int, context: Context) -> None:
    survive = operator_in(context.toolbox, "survive")
    if len(rows) == len(set(rows)) == size >= _NO_CHANCE and survive and survive.generational:
        warn(
            "`select` returned the whole population, so the run selects nothing away. If it is "
            "meant to choose the survivors, as NSGA-II's does, register shuffle_cross_mutate as "
            "`vary` and keep_selected as `survive`."
        )


def _varied(parents: Population, context: Context, cxpb: float, mutpb: float) -> Population:
    size, toolbox, rng = len(parents), context.toolbox, context.rng
    left = 2 * (rng.random(size // 2) < cxpb).nonzero()[0]
    if parents.genes.dtype == object and not any(map(_is_kernel, (toolbox.mate, toolbox.mutate))):
        # Objects need no repair between the operators, so they stay in one list.
        representation = context.representation
        objects = representation.individuals(parents, for_comparing=True, borrow=True)
        mutating = (rng.random(size) < mutpb).nonzero()[0].tolist()
        with context._bridging():
            vary_objects(toolbox, representation, objects, left.tolist(), mutating)
        offspring = context.offspring(parents, representation.read(objects)[0])
    else:
        children = Population.concatenate(context.mate(parents[left], parents[left + 1]))
        offspring = parents.replaced(np.concatenate([left, left + 1]), children)
        if len(rows := (rng.random(size) < mutpb).nonzero()[0]) == size:
            offspring = context.mutate(offspring)
        else:
            offspring = offspring.replaced(rows, context.mutate(offspring[rows]))
    return offspring[:1] if context.asynchronous else offspring


def _is_kernel(part: Any) -> bool:
    return isinstance(Registration.of(part).function, Operator)
