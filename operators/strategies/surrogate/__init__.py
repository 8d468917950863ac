"""A search for few evaluations: Bayesian optimisation in a trust region, over the record."""

import math

from deap.base import Toolbox

from evoframe._support.parameters import Count, NonNegative
from evoframe.core import Context, Genome, Population
from evoframe.core.decorators import start, survival, variation
from evoframe.core.genome import NUMERIC
from evoframe.core.ordering import pareto_ranks
from evoframe.core.settings import Settings
from evoframe.operators.initialization import resized
from evoframe.operators.mixed import mixed_mutation

_MOST_VARIABLES = 40  # a model's metric has a parameter for each pair


def surrogate(toolbox: Toolbox) -> None:
    """Bayesian optimisation in a trust region, for functions that allow few evaluations."""
    toolbox.register("start", surrogate_start)
    toolbox.register("vary", surrogate_vary)
    toolbox.register("survive", surrogate_survive)
    toolbox.register("mutate", mixed_mutation)


@start(genomes=[NUMERIC], trusted=True)
def surrogate_start(population: Population, context: Context) -> Population:
    """Begin with two more points than there are variables, and with any that were given."""
    if context.genome.size > _MOST_VARIABLES:
        raise ValueError(
            f'The strategy "surrogate" takes at most {_MOST_VARIABLES} variables; got '
            f'{context.genome.size}. Use "auto".'
        )
    context.evaluations.keeps_genes = True
    usual = int(min(context.genome.size + 2, max(context.evaluations_left // 2, 1)))
    size = context.population_size or usual + -usual % context.n_workers
    return resized(population, size, context)


@variation(genomes=[NUMERIC], trusted=True, reads=["mutate"], asynchronous=True)
def surrogate_vary(
    population: Population,
    context: Context,
    *,
    batch_size: Count | None = None,
    exploration: NonNegative = 1.0,
) -> Population:
    """Propose the points of greatest expected improvement, by models of the evaluations so far.

    Some of the candidates are mutants from the slot `mutate`, and some come from `individual`.

    Parameters
    ----------
    batch_size : int, optional
        The points of a generation. By default there are one or two for each worker.
    exploration : float
        Scales the distance that new points keep from known ones early in the run. With 0, the
        search goes straight to the nearest optimum.
    """
    from evoframe.operators.strategies.surrogate.trust_region import propose  # which loads SciPy

    # Two for each worker even out their times, and cost least while the search is still broad.
    each = 1 + (context.n_workers > 1 and context.evaluations_left > context.n_evaluations)
    usual = 1 if context.asynchronous else each * context.n_workers
    count = int(min(batch_size or usual, context.evaluations_left))
    return Population.unevaluated(propose(context, count, exploration), len(context.goal.weights))


@survival(genomes=[NUMERIC], trusted=True)
def surrogate_survive(
    population: Population, offspring: Population, context: Context
) -> Population:
    """Keep the best, and with several objectives the whole front. The search reads the record."""
    pool, goal = Population.concatenate([population, offspring]), context.goal
    ranks = -pool.score if goal.ordered else pareto_ranks(pool, goal)
    size = max(len(population) or len(pool), 0 if goal.ordered else (ranks == 0).sum())
    return pool[ranks.argsort(kind="stable")[:size]]


def suits(genome: Genome, settings: Settings, used: int = 0) -> bool:
    """Whether evaluations are few: the budget, or those `used` by an endless asynchronous run."""
    budget = settings.max_evaluations or (used if settings.asynchronous else math.inf)
    # The other searches cannot make good use of several workers on so small a budget.
    parallel = settings.executor or settings.n_jobs not in (None, 1)
    most = min(math.inf if parallel else (100 if settings.noisy else 30) * genome.size, 600)
    return not genome.permutations and genome.size <= _MOST_VARIABLES and budget <= max(most, 200)
