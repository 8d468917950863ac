"""One generation: from a state to offspring, and from their fitness to the next state."""

from typing import NamedTuple

import numpy as np

from evoframe._support.arrays import Array
from evoframe.core import steps
from evoframe.core.context import Context
from evoframe.core.deap.fitness import FitnessOrder
from evoframe.core.ledger import Ledger
from evoframe.core.ordering import best_row, usable
from evoframe.core.population import Population, patched
from evoframe.core.slots import operator_in
from evoframe.core.state import State

_N_PROBES = 3
_IDLE = 25  # generations with only known points, after which new ones are drawn
_DRAWS = 500


class Generation(NamedTuple):
    """A generation that waits for its evaluations."""

    context: Context
    individuals: Population  # the offspring, and after them any parents to be scored again
    rows: Array  # those that need a fitness
    n_offspring: int


def begin(population: Population, context: Context, starts: bool) -> Generation:
    """Make the offspring, or the first population, and as many as the budget allows."""
    ledger = context._in_run()
    if ledger.before is not None:
        offspring = steps.vary(population, context)
    else:
        offspring = steps.vary(population, context, "start") if starts else population
    if ledger.settings.reevaluate:
        offspring = offspring._forgotten()
    if _is_stuck(ledger):
        offspring = _with_new_points(offspring, context, starts)
    any_budget = ledger.before is None and getattr(context.problem, "_any_budget", False)
    if starts or any_budget:  # no parent can stand in for these samples
        offspring, rows = ledger.affordable(offspring)
    else:
        offspring, rows = _with_parents_in_place(*ledger.pending(offspring), population, ledger)
    if _scores_parents_again(context) and len(rows) + len(population) <= ledger.left:
        both = Population.concatenate([offspring, population._forgotten()])
        return Generation(context, *ledger.pending(both), len(offspring))
    return Generation(context, offspring, rows, len(offspring))


def finish(generation: Generation, evaluated: Population, starts: bool) -> tuple[State, Population]:
    """Let the strategy choose the survivors. Return the next state, and the scored offspring."""
    context, n_offspring = generation.context, generation.n_offspring
    ledger = context._in_run()
    before = ledger.before
    offspring, parents = evaluated, before.population if before else evaluated[:0]
    if n_offspring < len(evaluated):
        offspring, parents = evaluated[:n_offspring], evaluated[n_offspring:]
    if isinstance(context.goal, FitnessOrder):
        parents, offspring = _ranked(context, parents, offspring)
    population = offspring
    if not len(offspring):  # the strategy has spent the rest of the budget itself
        population = parents or ledger.evaluated[-1]
    elif before or starts:
        population = steps.survive(parents, offspring, context)
    number = before.generation + 1 if before else 0
    best, best_number, improved = _best(context, population)
    is_new = before is None or ledger.n_evaluations > before.n_evaluations
    state = State(
        generation=number,
        n_evaluations=ledger.n_evaluations,
        improved_at=before.improved_at if before and not improved else number,
        evaluated_at=before.evaluated_at if before and not is_new else number,
        best_number=best_number,
        population=population,
        best=best,
        probes=before.probes if before else ledger.evaluated[0][:_N_PROBES],
        memory=_as_arrays(context.memory),
        rng_state=context.rng.bit_generator.state,
        stop_reason=ledger.stop_reason,
    )
    return state, offspring


def _is_stuck(ledger: Ledger) -> bool:
    """Whether a search of a discrete space only repeats itself, though it is to use up a limit."""
    before, settings = ledger.before, ledger.settings
    if ledger.cache is None or before is None or settings.stagnation is not None:
        return False
    limited = settings.max_evaluations is not None or settings.time_limit is not None
    return limited and before.generation - before.evaluated_at >= _IDLE


def _with_new_points(offspring: Population, context: Context, starts: bool) -> Population:
    """Put random points that aren't paid for yet in the place of offspring."""
    drawn, rows = context._in_run().pending(context.sample(_DRAWS))
    if not len(new := drawn[rows[: len(offspring)]]):
        return offspring
    if starts:  # such a strategy expects its own samples back
        context.evaluate(new)
        return offspring
    places = np.arange(len(new))
    return offspring.replaced(places, context.offspring(offspring[places], new.genes))


def _with_parents_in_place(
    offspring: Population, rows: Array, parents: Population, ledger: Ledger
) -> tuple[Population, Array]:
    """Put parents in the place of offspring that the budget has no evaluations left for."""
    if len(rows) <= ledger.left:
        return offspring, rows
    if ledger.before is None:
        raise ValueError(
            f"max_evaluations={ledger.settings.max_evaluations} doesn't cover the first population "
            f"of {len(offspring)}. Raise it, or lower population_size."
        )
    unknown = np.isnan(offspring.score).nonzero()[0]
    excess = unknown[unknown >= rows[int(ledger.left)]]
    return offspring.replaced(excess, parents[excess % len(parents)]), rows[: int(ledger.left)]


def _scores_parents_again(context: Context) -> bool:
    ledger = context._in_run()
    if not ledger.settings.reevaluate or ledger.before is None:
        return False
    survive = operator_in(context.toolbox, "survive")
    return not (survive and survive.generational)


def _ranked(context: Context, *populations: Population) -> list[Population]:
    """Score individuals by their places in the order of their own `Fitness` class."""
    pool, goal = Population.concatenate(populations), context.goal
    assert isinstance(goal, FitnessOrder)
    sound, score = usable(pool), pool.score
    if sound.any():
        individuals = context.representation.individuals(pool[sound], borrow=True)
        score = patched(score, sound, goal.ranks([one.fitness for one in individuals]))
    scores = np.split(score, np.cumsum([len(one) for one in populations])[:-1])
    pairs = zip(populations, scores, strict=True)
    return [Population(one.genes, one.objectives, own, one.columns) for one, own in pairs]


def _best(context: Context, population: Population) -> tuple[Population, int, bool]:
    """The best individual, the number of its evaluation, and whether it beats the one before."""
    ledger = context._in_run()
    before = ledger.before
    candidates, first = ledger.evaluated, before.n_evaluations if before else 0
    if ledger.best is not None or ledger.settings.reevaluate:
        candidates, first = [ledger.best or population], -1
    if before and not candidates:
        return before.best, before.best_number, False
    new = candidates[0] if len(candidates) == 1 else Population.concatenate(candidates)
    old = before.best if before else new[:0]
    if isinstance(context.goal, FitnessOrder):
        old, new = _ranked(context, old, new)
    row = best_row(new)
    improved = not before or new.score[row] > old.score[0]
    if before and old.score[0] == -np.inf and np.isnan(old.objectives).any():
        improved = improved or not np.isnan(new.objectives[row]).any()
    if before and not improved and first >= 0:
        return before.best, before.best_number, False
    return new[np.array([row])], first + row if first >= 0 else -1, bool(improved)


def _as_arrays(memory: dict[str, Array]) -> dict[str, Array]:
    arrays = {name: np.asarray(value) for name, value in memory.items()}
    for name, array in arrays.items():
        if array.dtype.hasobject:
            raise TypeError(f"context.memory[{name!r}] must be a number or an array of numbers.")
    return arrays
