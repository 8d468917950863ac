"""The default of `minimize`: several searches take turns, and those that pay get more."""

import numpy as np
from deap.base import Toolbox

from evoframe.core import Context, Population
from evoframe.core.decorators import start, survival, variation
from evoframe.core.genome import NUMERIC, PERMUTATION
from evoframe.operators.acceptance import accept_greedy
from evoframe.operators.differential import binomial
from evoframe.operators.initialization import resized
from evoframe.operators.mixed import mixed_mutation
from evoframe.operators.strategies import surrogate
from evoframe.operators.strategies.auto.schedule import Schedule
from evoframe.operators.strategies.auto.stages import stages_for
from evoframe.operators.strategies.shade import weighted_pbest_1

_GENOMES = (NUMERIC, PERMUTATION)


def auto(toolbox: Toolbox) -> None:
    """A local search, CMA-ES, L-SHADE and annealing, chosen by the space and the budget."""
    toolbox.register("start", auto_start)
    toolbox.register("vary", auto_vary)
    toolbox.register("survive", auto_survive)
    toolbox.register("mutate", mixed_mutation)
    genome = getattr(getattr(toolbox, "problem", toolbox), "genome", None)
    if not (genome and genome.permutations):
        toolbox.register("donor", weighted_pbest_1)
        toolbox.register("recombine", binomial)
        toolbox.register("accept", accept_greedy)


@start(genomes=_GENOMES, trusted=True, needs_order=True)
def auto_start(population: Population, context: Context) -> Population:
    """Begin with a small sample of the space, or with as many points as the run asks for."""
    if _has_few_evaluations(context):
        return surrogate.surrogate_start.kernel(population, context)
    usual = int(min(2 * context.genome.size + 2, max(context.evaluations_left // 8, 1)))
    usual += -usual % context.n_workers
    return resized(population, context.population_size or usual, context)


@variation(genomes=_GENOMES, trusted=True, needs_order=True, stops=True, asynchronous=True)
def auto_vary(population: Population, context: Context) -> Population:
    """Ask the present search for points, or start the next search if it has ended.

    L-SHADE's turns read the slots `donor`, `recombine` and `accept`, and annealing reads `mutate`.
    A run without any limit ends once restarts find no improvement, unless it is asynchronous.
    """
    if _has_few_evaluations(context):
        return surrogate.surrogate_vary.kernel(population, context)
    with np.errstate(all="ignore"):  # scores may be infinite
        return Schedule.of(population, context).ask(stages_for)


@survival(genomes=_GENOMES, trusted=True, needs_order=True)
def auto_survive(population: Population, offspring: Population, context: Context) -> Population:
    """Hand the evaluated points to the search that asked for them."""
    if _has_few_evaluations(context):
        return surrogate.surrogate_survive.kernel(population, offspring, context)
    if "schedule" not in context.memory:  # the first sample
        return offspring
    with np.errstate(all="ignore"):
        return Schedule.of(population, context).tell(offspring)


def _has_few_evaluations(context: Context) -> bool:
    return surrogate.suits(context.genome, context.settings, context.n_evaluations)
