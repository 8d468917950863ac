"""The default of `minimize`: the searches that take turns in each kind of space."""

import numpy as np
from deap.base import Toolbox

from evoframe._support.arrays import Array
from evoframe.core import Context, Population
from evoframe.core.decorators import start, survival, variation
from evoframe.core.genome import NUMERIC, PERMUTATION
from evoframe.operators.initialization import magnitudes, n_given, resized, start_of
from evoframe.operators.mixed import mixed_mutation, ordinal
from evoframe.operators.strategies import surrogate
from evoframe.operators.strategies.auto.annealing import Annealing
from evoframe.operators.strategies.auto.grouping import Grouping
from evoframe.operators.strategies.auto.neighbours import Neighbours
from evoframe.operators.strategies.auto.schedule import AGREEING, Schedule, Stage
from evoframe.operators.strategies.auto.sqp import SQP
from evoframe.operators.strategies.cma import CMA, usual_size
from evoframe.operators.strategies.search import Search
from evoframe.operators.strategies.shade import LSHADE, lshade

_GENOMES = (NUMERIC, PERMUTATION)
_MOST_FOR_SQP = 1000  # variables; its Hessian is dense
_SMALL_BUDGET = 50  # evaluations for each variable


def auto(toolbox: Toolbox) -> None:
    """A surrogate, SQP, CMA-ES, L-SHADE and annealing, chosen by the space and the budget."""
    genome = getattr(getattr(toolbox, "problem", toolbox), "genome", None)
    if not (genome and genome.permutations):
        lshade(toolbox)  # for its parts
    toolbox.register("start", auto_start)
    toolbox.register("vary", auto_vary)
    toolbox.register("survive", auto_survive)
    toolbox.register("mutate", mixed_mutation)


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
        return Schedule.of(population, context).ask(_stages)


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


def _stages(run: Schedule) -> list[Stage]:
    """Choose the stages of a round. The last is annealing, which can start in any space."""
    genome, n = run.context.genome, max(len(_quantities(run)), 1)
    n_free, constrained = np.count_nonzero(genome.low < genome.high), run.constrained
    finish: list[Stage] = [(_polish, 0.5), (_restart_nearby, 1), (_anneal, 1)]
    if run.context.noisy:
        plain = len(_quantities(run)) == n_free > 0
        first = _average_out if plain else _anneal if genome.permutations else _evolve
        return [(first, 1), (_anneal, 1)]
    if genome.permutations:
        return [(_anneal, 0.9 if len(_reals(run)) else 1), *finish]
    if len(_reals(run)) < n_free:
        near = [(_polish, 0.2), (_descend_beside, 0.7 * constrained), (_climb, 1), (_anneal, 0.25)]
        far = [(_descend_beside, 0.2), (_adapt, 0.25), (_evolve, 0.6), (_climb, 1), (_anneal, 0.5)]
        return [*near, *far, *finish]
    if run.budget < _SMALL_BUDGET * n:
        return [(_descend, 1), *finish]
    descent = (_descend, min(0.6, max(0.1, 200 * (n + run.workers - 1) / run.budget)))
    if constrained:
        far = [(_descend_elsewhere, 0.25), (_evolve, 0.8), (_polish, 0.3), (_adapt, 0.6)]
        return [descent, *far, *finish]
    near = [descent, (_confirm, 0.3), (_descend_by_factors, 0.8)]
    apart = [(_find_groups, 0.1), (_evolve_groups, 0.6)]
    far = [(_adapt, 0.7), (_descend_elsewhere, 0.1), (_polish, 0.8), (_evolve, 0.5)]
    return [*near, *apart, *far, (_polish, 0.3), (_adapt_again, 0.9), *finish]


def _quantities(run: Schedule) -> Array:
    genome = run.context.genome
    return np.flatnonzero(ordinal(genome) & (genome.low < genome.high))


def _reals(run: Schedule) -> Array:
    genome = run.context.genome
    return np.flatnonzero(~genome._discrete & (genome.low < genome.high))


def _local_search(run: Schedule, origin: Array, by_factors: bool = False) -> SQP | None:
    if not 0 < len(free := _reals(run)) <= min(_MOST_FOR_SQP, run.allowance / 3):
        return None
    unscaled = _unscaled(run)
    scale = np.where(unscaled, magnitudes(origin) * (0.04 if by_factors else 4), run.ranges)
    return SQP(origin, free, scale[free], unscaled[free] & by_factors)


def _unscaled(run: Schedule) -> Array:
    """Mark the genes whose bounds don't tell their size: there are none, or x0 is far smaller."""
    width, start = run.context.genome.high - run.context.genome.low, start_of(run.context)
    return np.isinf(width) | (start is not None and width > 1000 * magnitudes(start))


def _descend_by_factors(run: Schedule) -> Search | None:
    """Local searches on a logarithmic scale, from points up to a hundredfold off the start."""
    rng, unscaled = run.context.rng, _unscaled(run)
    if not unscaled[_reals(run)].any() or (run.is_unlimited and run.agreeing >= AGREEING):
        return None
    start = run.best if (given := start_of(run.context)) is None else given
    drawn = start * 100 ** rng.uniform(-1, 1, len(start)) if run.launches else start
    drawn = np.where(unscaled & (start != 0), drawn, run.context.sample(1).genes[0])
    if run.launches % 2:
        drawn = np.where(rng.random(len(start)) < 0.5, run.best, drawn)
    return _local_search(run, run.context.genome.repair(drawn), by_factors=True)


def _descend_beside(run: Schedule) -> Search | None:
    """Solve for the reals beside other whole numbers and choices, near those of the best point."""
    search = None if run.launches else _local_search(run, run.best)
    return search and Neighbours(search.x, search.free, search.scale)


def _descend(run: Schedule) -> Search | None:
    """A local search from the user's starting point, and from the best unless it ended there."""
    if not run.running and run.context.generation == 1 and n_given(run.context) == 1:
        initial = run.context.settings.initial
        return _local_search(run, initial.genes[0] if initial else run.context.problem.start)
    return _polish(run, tries=2)


def _descend_elsewhere(run: Schedule) -> Search | None:
    """Local searches from random points: many, if no other search has found a better optimum."""
    if run.agreeing >= AGREEING:
        return None
    if not (run.constrained or run.beats(run.best_score, run.polished_score, 1e-6)):
        run.stage_end = max(run.stage_end, run.round_end - run.budget / 8)
    if search := _local_search(run, run.context.sample(1).genes[0]):
        search.at_once = 1 if run.constrained else 4
    return search


def _confirm(run: Schedule) -> Search | None:
    """Without a limit, short searches that all agree with the first descent end the run early."""
    if not (run.is_unlimited and 0 < run.agreeing < AGREEING):
        return None
    return _descend_elsewhere(run) if run.launches else _cma(run, _anywhere(run), 0.2, 0)


def _polish(run: Schedule, tries: int = 1) -> Search | None:
    wanted = run.launches < tries and run.best_score > run.polished_score
    return _local_search(run, run.best) if wanted else None


def _cma(run: Schedule, origin: Array, sigma: float, size: float) -> Search | None:
    if not len(free := _quantities(run)):
        return None
    return CMA(run.context, origin, free, sigma * run.ranges[free], int(max(size, _usual(run))))


def _usual(run: Schedule) -> int:
    return usual_size(len(_quantities(run)))


def _anywhere(run: Schedule) -> Array:
    """The best point's choices, with quantities drawn anew and pulled halfway to their middle."""
    drawn = run.context.sample(4).genes.mean(axis=0)
    return np.where(ordinal(run.context.genome), drawn, run.best)


def _affordable(run: Schedule) -> float:
    """The largest population with which CMA-ES can still converge in this stage."""
    return run.allowance / (60 + 6 * len(_quantities(run)))


def _adapt(run: Schedule) -> Search | None:
    """One run of CMA-ES from afar. A large population sees the trend beneath local optima."""
    run.cma_size = min(max(_affordable(run), _usual(run)), 16 * _usual(run))
    return None if run.launches else _cma(run, _anywhere(run), 0.2, run.cma_size)


def _adapt_again(run: Schedule) -> Search | None:
    """More runs of CMA-ES, with what is left."""
    run.cma_size = min(4 * run.cma_size, _affordable(run))
    return _cma(run, _anywhere(run), 0.2, run.cma_size) if run.cma_size >= _usual(run) else None


def _restart_nearby(run: Schedule) -> Search | None:
    """Small runs of CMA-ES from the best point, the first of them a close one."""
    reach = run.context.rng.uniform(1, 2.5) if run.launches else 3
    return _cma(run, run.best, 10**-reach, _affordable(run)) if len(_reals(run)) else None


def _average_out(run: Schedule) -> Search | None:
    """Under noise, a large population's mean is far better than any one sample of it."""
    origin = run.population.genes.mean(axis=0) if run.launches else _anywhere(run)
    return _cma(run, origin, 0.05 if run.launches else 0.25, run.budget / (30 + 6 * len(run.best)))


def _evolve(run: Schedule) -> Search | None:
    """L-SHADE over all variables, from a population of its own."""
    n = run.context.genome.size
    return LSHADE(run.best, np.arange(n), run.allowance) if run.allowance > 20 * n else None


def _find_groups(run: Schedule) -> Search | None:
    if isinstance(run.search, Grouping):
        run.groups = run.search.group.clip(0)
    n = len(free := _reals(run))
    wanted = not len(run.groups) and n > 1 and run.allowance > n * (n + 3) / 2
    return Grouping(run.context, free) if wanted else None


def _evolve_groups(run: Schedule) -> Search | None:
    """L-SHADE on one group at a time and then a polish, over and over for as long as that pays."""
    count = run.groups.max(initial=0) + 1
    passes, group = divmod(run.launches, count + 1)
    if not group:
        if count < 2 or (passes > 1 and not run.beats(run.best_score, run.score_before_pass, 1e-6)):
            return None
        run.score_before_pass = run.best_score
    if group == count:
        return _local_search(run, run.best)
    free, shares = _reals(run)[run.groups == group], np.bincount(run.groups) ** 1.5
    most = 200 * len(free) ** 2 * 2**passes
    fair = 0.6 * run.allowance * shares[group] / shares[group:].sum()
    return LSHADE(run.best, free, min(most, fair))


def _climb(run: Schedule) -> Search | None:
    """Where nothing is real, a walk that takes no step down, for as long as it gains."""
    wanted = not (run.launches or len(_reals(run)))
    return Annealing(run.best, run.best_score, 25 * run.context.genome.size) if wanted else None


def _anneal(run: Schedule) -> Search:
    if run.is_stuck:
        return Annealing(run.context.sample(1).genes[0], -np.inf)
    return Annealing(run.best, run.best_score)
