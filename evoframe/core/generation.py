"""One generation: from a population to offspring, and from their fitness to the survivors."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace

import numpy as np

from evoframe._support.annotations import Array
from evoframe.core.context import Context
from evoframe.core.deap.individual import FitnessOrder
from evoframe.core.evaluations import Batch
from evoframe.core.operator import CONTEXT_OPTIONS, Operator, Registration
from evoframe.core.population import Population, best_row, pareto_ranks, patched, usable
from evoframe.core.settings import State
from evoframe.core.slots import operator_in

_IDLE = 25  # generations with only known points, after which new ones are drawn
_DRAWS = 500

Proposal = tuple[Population, Array, int | None]  # as in a `Batch`
Numbered = tuple[Population, Sequence[int]]  # individuals, and the numbers of their evaluations


def propose(state: State, context: Context, starts: bool) -> Proposal:
    """Make the offspring, or the first population, and as many as the budget allows."""
    settings, population, first = context.settings, state.population, state.generation < 0
    if is_stuck(state, context):
        if len((drawn := new_points(len(population), context))[1]):
            return drawn
        # Where constraints are kept, there is no telling how many points they allow.
        if getattr(context.problem, "project", None) and not state.batches:
            context.stop("stagnation")
    if first:
        offspring = call_vary(population, context, "start") if starts else population
    else:
        offspring = call_vary(population, context)
    if settings.reevaluate:
        offspring = offspring._forgotten()
    if starts or (first and settings.population_size is None):  # no parent can stand in for these
        offspring, rows = affordable(offspring, context)
    else:
        offspring, rows = _unknown(offspring, context)
        if len(rows) > (left := context.evaluations_left):
            offspring, rows = _with_parents(offspring, rows, state, context), rows[: int(left)]
    if settings.reevaluate and not first:
        survive = operator_in(context.toolbox, "survive")
        fits = len(rows) + len(population) <= context.evaluations_left
        if fits and not (survive and survive.generational):
            both = Population.concatenate([offspring, population._forgotten()])
            return both, np.isnan(both.score).nonzero()[0], len(offspring)
    return offspring, rows, len(offspring)


def new_points(count: int, context: Context) -> Proposal:
    """Draw up to `count` points that are not in the record, to join the population directly."""
    drawn, rows = affordable(context.sample(_DRAWS if context.settings.cache else count), context)
    drawn = drawn[rows[:count]]
    return drawn, np.arange(len(drawn)), None


def affordable(population: Population, context: Context) -> tuple[Population, Array]:
    """List the rows that need an evaluation, with the population cut short at the budget's end."""
    population, rows = _unknown(population, context)
    if len(rows) <= (left := context.evaluations_left):
        return population, rows
    return population[: rows[int(left)]], rows[: int(left)]


def survivors(
    batch: Batch, evaluated: Population, state: State, context: Context, starts: bool
) -> tuple[Population, Population]:
    """Let the strategy choose the next population. Return it, and the scored offspring."""
    first, joins = state.generation < 0, batch.n_offspring is None
    offspring, parents = evaluated, evaluated[:0] if first and not joins else state.population
    if batch.n_offspring is not None and batch.n_offspring < len(evaluated):
        offspring, parents = evaluated[: batch.n_offspring], evaluated[batch.n_offspring :]
    if isinstance(context.goal, FitnessOrder):
        parents, offspring = _ranked(context, parents, offspring)
    if joins:
        return _joined(parents, offspring, context), offspring
    if not len(offspring):  # the strategy has spent the rest of the budget itself
        return parents or state.best, offspring
    if first and not starts:
        return offspring, offspring
    return call_survive(parents, offspring, context), offspring


def call_vary(population: Population, context: Context, slot: str = "vary") -> Population:
    """Return offspring that lie within bounds, and have a fitness only if they are not new.

    The step `start` is called this way too.
    """
    offspring, trusted = _call_step(slot, context, population)
    if trusted:
        return offspring
    stand_ins = population[np.arange(len(offspring)) % len(population)]
    genes = context.offspring(stand_ins, offspring.genes).genes
    known = _keys_evaluated(context, population)
    new = np.array([key not in known for key in context.genome._keys(genes)])
    return offspring._with_genes(genes, new)


def call_survive(
    population: Population, offspring: Population, context: Context, slot: str = "survive"
) -> Population:
    """Return the next population, which must hold only individuals that were evaluated."""
    survivors, trusted = _call_step(slot, context, population, offspring)
    if not trusted and (
        np.isnan(survivors.score).any()
        or not _keys_evaluated(context, population, offspring)
        >= set(context.genome._keys(survivors.genes))
    ):
        raise ValueError(
            f"`{slot}` must choose among the parents and the offspring. Make new individuals in "
            "`vary`, so that they are evaluated."
        )
    return survivors


def with_best(
    state: State, candidates: Sequence[Numbered], context: Context, *, forced: bool = False
) -> State:
    """Note the best of the candidates if it beats the best so far, or is `forced` on the run."""
    for new, numbers in candidates:
        old = state.best
        if isinstance(context.goal, FitnessOrder):
            old, new = _ranked(context, old or new[:0], new)
        row = best_row(new)
        improved = state.best is None or new.score[row] > old.score[0]
        if not improved and old.score[0] == -np.inf and np.isnan(old.objectives).any():
            improved = not np.isnan(new.objectives[row]).any()
        if improved or forced:
            state = state._replace(
                best=new[np.array([row])],
                best_number=-1 if forced else numbers[row],
                improved_at=state.generation + 1 if improved else state.improved_at,
            )
    return state


def _unknown(population: Population, context: Context) -> tuple[Population, Array]:
    """Move new genes onto the constraints that the problem keeps, and look them up."""
    project = getattr(context.problem, "project", None)
    if project and len(rows := np.isnan(population.score).nonzero()[0]):
        genes = patched(population.genes, rows, project(population.genes[rows]))
        population = Population(genes, population.objectives, population.score, population.columns)
    if context.noisy or context.settings.reevaluate:
        return population, np.isnan(population.score).nonzero()[0]
    return context.evaluations._recall(population)


def is_stuck(state: State, context: Context) -> bool:
    """Whether a search of a discrete space only repeats itself, though it is to use up a limit."""
    settings = context.settings
    if not settings.cache or settings.stagnation is not None:
        return False
    limited = settings.max_evaluations or settings.time_limit is not None or context.asynchronous
    return bool(limited) and state.generation - state.evaluated_at >= _IDLE


def _with_parents(offspring: Population, rows: Array, state: State, context: Context) -> Population:
    """Put parents in the place of offspring that the budget has no evaluations left for."""
    if state.generation < 0:
        raise ValueError(
            f"max_evaluations={context.settings.max_evaluations} doesn't cover the first "
            f"population of {len(offspring)}. Raise it, or lower population_size."
        )
    unknown = np.isnan(offspring.score).nonzero()[0]
    excess = unknown[unknown >= rows[int(context.evaluations_left)]]
    return offspring.replaced(excess, state.population[excess % len(state.population)])


def _joined(population: Population, newcomers: Population, context: Context) -> Population:
    """Let each newcomer take the place of the worst, with any columns that it lacks."""
    for row in range(len(newcomers)):
        one = newcomers[row : row + 1]
        pool = Population.concatenate([population, one])
        ranks = -pool.score if context.goal.ordered else pareto_ranks(pool, context.goal)
        if (worst := ranks.argmax(0, keepdims=True))[0] < len(population):
            one = one.with_columns(**{**population[worst].columns, **one.columns})
            population = population.replaced(worst, one)
    return population


def _ranked(context: Context, *populations: Population) -> list[Population]:
    """Score individuals by their places in the order of their own `Fitness` class."""
    pool, goal = Population.concatenate(populations), context.goal
    assert isinstance(goal, FitnessOrder)
    sound, score = usable(pool), pool.score
    if sound.any():
        individuals = context.representation.individuals(pool[sound], borrow=True)
        score = patched(score, sound, goal.ranks([one.fitness for one in individuals]))
    scores = np.split(score, np.cumsum([len(one) for one in populations])[:-1])
    return [replace(one, score=own) for one, own in zip(populations, scores, strict=True)]


def _call_step(slot: str, context: Context, *populations: Population) -> tuple[Population, bool]:
    """Return what a step gives, and whether the step is trusted, so that this needs no check."""
    step = getattr(context.toolbox, slot)
    registration = Registration.of(step)
    function = registration.function
    if isinstance(function, Operator):
        if 0 < (size := len(populations[0].genes)) < function.min_population:
            function.check_size(size)
        if function.trusted:
            if registration.options.keys().isdisjoint(CONTEXT_OPTIONS):
                return function.kernel(*populations, context, **registration.options), True
            return step(*populations, context), True
    with nullcontext() if isinstance(registration.innermost, Operator) else context._bridging():
        result = step(*populations, context)
    if not isinstance(result, Population) or not len(result):
        raise TypeError(
            f"`{slot}` must return a Population with at least one individual. New genes become "
            "one through context.offspring(parents, genes)."
        )
    return result, False


def _keys_evaluated(context: Context, *populations: Population) -> set[object]:
    evaluated = [one for one, _ in context._loop._evaluated] if context._loop else []
    return {key for one in (*populations, *evaluated) for key in context.genome._keys(one.genes)}
