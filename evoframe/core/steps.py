"""The calls of a strategy's steps, and the checks on what those that aren't trusted return."""

from contextlib import nullcontext

import numpy as np

from evoframe.core.context import Context
from evoframe.core.operator import CONTEXT_OPTIONS, Operator, Registration
from evoframe.core.population import Population


def vary(population: Population, context: Context, slot: str = "vary") -> Population:
    """Return offspring that lie within bounds, and have a fitness only if they are not new.

    The step `start` is called this way too.
    """
    offspring, trusted = _stepped(slot, context, population)
    if trusted:
        return offspring
    stand_ins = population[np.arange(len(offspring)) % len(population)]
    genes = context.offspring(stand_ins, offspring.genes).genes
    known = _known(context, population)
    new = np.array([key not in known for key in context.genome._keys(genes)])
    return Population(genes, offspring.objectives, offspring.score, offspring.columns)._forgotten(
        new
    )


def survive(
    population: Population, offspring: Population, context: Context, slot: str = "survive"
) -> Population:
    """Return the next population."""
    survivors, trusted = _stepped(slot, context, population, offspring)
    if not trusted and (
        np.isnan(survivors.score).any()
        or not _known(context, population, offspring) >= set(context.genome._keys(survivors.genes))
    ):
        raise ValueError(
            f"`{slot}` must choose among the parents and the offspring. Make new individuals in "
            "`vary`, so that they are evaluated."
        )
    return survivors


def _stepped(slot: str, context: Context, *populations: Population) -> tuple[Population, bool]:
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


def _known(context: Context, *populations: Population) -> set[object]:
    evaluated = [one for one, _ in context._loop._evaluated] if context._loop else []
    return {key for one in (*populations, *evaluated) for key in context.genome._keys(one.genes)}
