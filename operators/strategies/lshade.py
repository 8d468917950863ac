"""SHADE with a shrinking population, in the form of jSO (Brest, Maučec and Bošković, 2017)."""

import math
from dataclasses import replace

import numpy as np
from deap.base import Toolbox

from evoframe._support.arrays import Array
from evoframe._support.parameters import Count, Probability
from evoframe._support.randomness import draw_below
from evoframe.core.context import Context
from evoframe.core.decorators import donor, start, survival, variation
from evoframe.core.genome.base import NUMERIC
from evoframe.core.population import Population
from evoframe.operators.acceptance import accept_greedy
from evoframe.operators.differential import Repair, binomial, make_trials, with_accepted
from evoframe.operators.strategies.defaults import register_defaults
from evoframe.operators.strategies.shade import archive_parents, draw_f_and_cr, weights_of

SMALLEST = 4
_HISTORY = 5
_UNBUDGETED = 10_000  # evaluations for each variable that the schedule assumes, for want of a limit


def lshade(toolbox: Toolbox) -> None:
    """Differential evolution that adapts F and CR, and shrinks its population over the budget."""
    toolbox.register("start", lshade_start)
    toolbox.register("vary", lshade_trials)
    toolbox.register("survive", lshade_survival)
    register_defaults(toolbox, donor=weighted_pbest_1, recombine=binomial, accept=accept_greedy)


def first_size(n: int, budget: float) -> int:
    """jSO's 25·√n·ln(n) for n variables, or fewer where the budget allows too few generations."""
    return max(
        round(min(25 * math.sqrt(n) * math.log(max(n, 2)), budget / (20 + 6 * n))), 2 * SMALLEST
    )


@start(genomes=[NUMERIC], trusted=True, min_population=SMALLEST)
def lshade_start(population: Population, context: Context) -> Population:
    """Size the first population by the number of variables and the budget, unless it is given."""
    size = context.population_size or first_size(context.genome.size, context.evaluations_left)
    if size <= len(population):
        return population[:size]
    return Population.concatenate([population, context.sample(size - len(population))])


@donor(genomes=[NUMERIC], min_population=SMALLEST, needs_order=True)
def weighted_pbest_1(population: Population, context: Context, *, p: Probability = 0.25) -> Array:
    """DE/current-to-pbest-w/1: x + w·F·(one of the best − x) + F·(a − b).

    The weight w rises from 0.7 to 1.2 as the run goes on, and b may come from the archive. As in
    LSHADE-RSP (Stanovov, Akhmedova and Semenkin, 2018), a is more likely one of the better
    individuals. F is the population's column "F", or else ½.

    Parameters
    ----------
    p : float
        The share of the population that counts as the best, at first. It falls to half of that.
    """
    genes, n, progress = population.genes, len(population), context.progress
    order = population.best_first()
    pool = np.concatenate([genes, context.memory.get("archive", genes[:0])])
    shares = context.rng.random((2, n))
    leaders = order[(shares[0] * max(2, round(p * (1 - progress / 2) * n))).astype(np.intp)]
    plus = order[((1 - np.sqrt(1 - shares[1])) * n).astype(np.intp)]
    minus = (plus + 1 + draw_below(context.rng, len(pool) - 1, n)) % len(pool)
    weight = 0.7 if progress < 0.2 else 0.8 if progress < 0.4 else 1.2
    f = population.columns["F"][:, None] if "F" in population.columns else 0.5
    return genes + f * (weight * (genes[leaders] - genes) + genes[plus] - pool[minus])


@variation(genomes=[NUMERIC], trusted=True, reads=("donor", "recombine"))
def lshade_trials(
    population: Population, context: Context, *, repair: Repair = "midpoint"
) -> Population:
    """Make trials as `shade_trials` does, with F held down and CR held up early in the run.

    Parameters
    ----------
    repair : {"clip", "redraw", "midpoint"}
        As in `make_trials`.
    """
    memory, context = context.memory, _scheduled(context)
    if "F" not in memory:  # the last pair is never replaced
        memory["F"], memory["CR"] = np.tile([[0.3], [0.8]], _HISTORY)
        memory["F"][-1] = memory["CR"][-1] = 0.9
        memory.update(first_size=np.array(len(population)), oldest=np.array(0))
    f, cr = draw_f_and_cr(memory, len(population), context.rng)
    if context.progress < 0.6:
        f = np.minimum(f, 0.7)
    if context.progress < 0.5:
        cr = np.maximum(cr, 0.7 if context.progress < 0.25 else 0.6)
    return make_trials.kernel(population.with_columns(F=f, CR=cr), context, repair=repair)


@survival(genomes=[NUMERIC], trusted=True, reads=("accept",), needs_order=True)
def lshade_survival(
    population: Population, trials: Population, context: Context, *, smallest: Count = SMALLEST
) -> Population:
    """Keep accepted trials, learn from those that improved, and drop the worst as the run goes on.

    Parameters
    ----------
    smallest : int
        The population's size at the end of the budget.
    """
    if not len(population):
        return trials
    memory, parents = context.memory, population[: len(trials)]
    accepted = context.accept(parents, trials)
    improved = (accepted & (trials.score > parents.score)).nonzero()[0]
    population = with_accepted(population, trials, accepted)
    if "first_size" not in memory:
        return population
    if len(improved):
        weights, oldest = (
            weights_of(trials.score[improved] - parents.score[improved]),
            memory["oldest"],
        )
        for name in ("F", "CR"):
            values = trials.columns[name][improved]
            lehmer = (weights @ values**2) / (weights @ values + 1e-300)
            memory[name][oldest] = (memory[name][oldest] + lehmer) / 2
        memory["oldest"] = (oldest + 1) % (_HISTORY - 1)
        archive_parents(parents.genes[improved], len(population), context)
    first = int(memory["first_size"])
    size = max(round(first + (smallest - first) * _scheduled(context).progress), smallest)
    return population[population.best_first()[:size]] if size < len(population) else population


def _scheduled(context: Context) -> Context:
    if context.progress or not context.n_evaluations or context.evaluations_left < math.inf:
        return context
    share = context.n_evaluations / (_UNBUDGETED * context.genome.size)
    return replace(context, progress=min(share, 1))
