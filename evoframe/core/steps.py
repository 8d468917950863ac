"""The calls of `vary` and `survive`, and the checks on what other people's return."""

from contextlib import nullcontext
from typing import Any

import numpy as np

from evoframe.core.context import Context
from evoframe.core.operator import Operator, Registration
from evoframe.core.population import Population, patched


def vary(population: Population, context: Context) -> Population:
    """Return offspring that lie within bounds, and have a fitness only if they are not new."""
    if _is_built_in(context.toolbox.vary):
        return context.toolbox.vary(population, context)
    offspring = _stepped("vary", context, population)
    stand_ins = population[np.arange(len(offspring)) % len(population)]
    genes = context.offspring(stand_ins, offspring.genes).genes
    known = {row.tobytes() for row in population.genes}
    new = np.array([row.tobytes() not in known for row in genes])
    objectives, score = (patched(a, new, np.nan) for a in (offspring.objectives, offspring.score))
    return Population(genes, objectives, score, offspring.columns)


def survive(population: Population, offspring: Population, context: Context) -> Population:
    """Return the next population."""
    if _is_built_in(context.toolbox.survive):
        return context.toolbox.survive(population, offspring, context)
    survivors = _stepped("survive", context, population, offspring)
    known = {row.tobytes() for side in (population, offspring) for row in side.genes}
    if np.isnan(survivors.score).any() or not known >= {row.tobytes() for row in survivors.genes}:
        raise ValueError(
            "`survive` must choose among the parents and the offspring. Make new individuals in "
            "`vary`, so that they are evaluated."
        )
    return survivors


def _stepped(slot: str, context: Context, *populations: Population) -> Population:
    step = getattr(context.toolbox, slot)
    is_kernel = isinstance(Registration.of(step).innermost, Operator)
    with nullcontext() if is_kernel else context._bridging():
        result = step(*populations, context)
    if not isinstance(result, Population) or not len(result):
        raise TypeError(
            f"`{slot}` must return a Population with at least one individual. New genes become "
            "one through context.offspring(parents, genes)."
        )
    return result


def _is_built_in(step: Any) -> bool:
    """Ours make offspring through the context only, which spares them a second pass."""
    function = Registration.of(step).function
    return isinstance(function, Operator) and function.kernel.__module__.startswith("evoframe.")
