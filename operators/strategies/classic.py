"""Genetic algorithms, differential evolution, and DEAP's schemes for its own toolboxes."""

from copy import copy
from typing import Any

import numpy as np
from deap import tools
from deap.base import Toolbox

from evoframe.core import Context, Population
from evoframe.core.deap.bridge import selections_called
from evoframe.core.decorators import start, survival, variation
from evoframe.core.genome import ANY, attributes_of
from evoframe.core.initialization import GENERATED, generated
from evoframe.core.operator import Registration
from evoframe.core.slots import STEPS
from evoframe.operators import differential
from evoframe.operators.crossover import blx, sbx
from evoframe.operators.mutation import non_uniform, polynomial
from evoframe.operators.selection import (
    keep_best,
    keep_offspring,
    keep_selected,
    random_selection,
    tournament,
)
from evoframe.operators.variation import copy_cross_mutate, cross_and_mutate, shuffle_cross_mutate


def ga(toolbox: Toolbox) -> None:
    """A generational genetic algorithm that copies, crosses and mutates."""
    toolbox.register("vary", copy_cross_mutate)
    toolbox.register("survive", keep_offspring)
    toolbox.register("select", tournament)
    toolbox.register("mate", blx)
    toolbox.register("mutate", non_uniform)


def mu_plus_lambda(toolbox: Toolbox) -> None:
    """A genetic algorithm in which parents compete with their offspring."""
    toolbox.register("vary", cross_and_mutate, cxpb=0.9, mutpb=1.0)
    toolbox.register("survive", keep_best)
    toolbox.register("select", random_selection)
    toolbox.register("mate", sbx)
    toolbox.register("mutate", polynomial)


def de(toolbox: Toolbox) -> None:
    """Differential evolution, rand/1/bin."""
    toolbox.register("vary", differential.make_trials)
    toolbox.register("survive", differential.keep_accepted)
    toolbox.register("donor", differential.rand_1)
    toolbox.register("recombine", differential.binomial)
    toolbox.register("accept", differential.accept_greedy)


def with_default_strategy(toolbox: Toolbox, cxpb: float | None, mutpb: float | None) -> Toolbox:
    """Return the toolbox if it has a strategy, and else a copy with the scheme that DEAP has."""
    if not isinstance(toolbox, Toolbox):
        raise TypeError(
            f"evolve takes a deap.base.Toolbox, such as problem.toolbox(); "
            f"got {type(toolbox).__name__}."
        )
    rates = {name: rate for name, rate in (("cxpb", cxpb), ("mutpb", mutpb)) if rate is not None}
    has_steps = any(hasattr(toolbox, step) for step in STEPS)
    breeds = all(hasattr(toolbox, slot) for slot in ("select", "mate", "mutate"))
    generates = not breeds and hasattr(toolbox, "generate")
    if rates and (has_steps or generates):
        raise ValueError(
            "cxpb and mutpb are for a classic toolbox, and this one has its own strategy. "
            "Leave them out, or register `vary` again with the rates you want."
        )
    if has_steps:
        return toolbox
    classic = copy(toolbox)
    if generates:
        classic.register("start", _as_generated)
        classic.register("vary", _generate)
        classic.register("survive", _update)
    elif _chooses_survivors(getattr(toolbox, "select", None)):
        classic.register("vary", shuffle_cross_mutate, **rates)
        classic.register("survive", keep_selected)
    else:
        classic.register("vary", cross_and_mutate, **rates)
        classic.register("survive", keep_offspring)
    return classic


def _chooses_survivors(select: Any) -> bool:
    """Asked for all of a population, as `eaSimple` asks, these would select nothing away."""
    function = Registration.of(select).innermost
    pareto = (tools.selNSGA2, tools.selNSGA3, tools.selSPEA2)
    if function in (*pareto, tools.selBest) or isinstance(function, tools.selNSGA3WithMemory):
        return True
    # A function of the user's that calls one of these, and no other selection, stands for it.
    called = selections_called(function)
    return len(called) == 1 and called[0] in pareto


@start(genomes=ANY, trusted=True)
def _as_generated(population: Population, context: Context) -> Population:
    """Having a `start` is what lets `update` see the first population too."""
    context.memory["n_generated"] = np.array(len(population))
    return population


@variation(genomes=ANY, trusted=True, reads=("generate",))
def _generate(population: Population, context: Context) -> Population:
    with context._bridging():
        individuals = list(context.toolbox.generate())
    context.memory["n_generated"] = np.array(len(individuals))
    return generated(individuals, context)


@survival(genomes=ANY, trusted=True, generational=True, reads=("update",))
def _update(population: Population, offspring: Population, context: Context) -> Population:
    columns = dict(offspring.columns)
    originals = columns.pop(GENERATED).tolist()
    # A generation that the budget has cut short is too small a sample to learn from.
    if len(offspring) >= context.memory.pop("n_generated"):
        scored = context.representation.individuals(offspring, for_comparing=True)
        for original, copied in zip(originals, scored, strict=True):
            original.fitness = copied.fitness
            vars(original).update(attributes_of(copied))
        with context._bridging():
            context.toolbox.update(originals)
    return Population(offspring.genes, offspring.objectives, offspring.score, columns)
