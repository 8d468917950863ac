"""Any strategy under noise: no point is believed to be the best until it is measured again."""

import math

import numpy as np
from deap.base import Toolbox

from evoframe._support.annotations import Array
from evoframe.core import NUMERIC, PERMUTATION, Context, Population
from evoframe.core.decorators import start, survival, variation
from evoframe.operators.mixed import ordinal
from evoframe.operators.strategies.registry import Inner
from evoframe.operators.strategies.surrogate import best_point, suits

_INNER, _STEPS = Inner("noisy"), ("noisy_vary", "noisy_survive")
_GENOMES = (NUMERIC, PERMUTATION)
_REPEAT = "_repeat"  # the column that marks measurements of finalists
_FRESH = 0.08  # the share of the evaluations that measures the winner alone
_LAST_RACE = 0.2  # the share of the budget, those included, where finalists race for it
_CONFIRMING = 32  # fresh measurements, before a target counts as reached


def remeasure(toolbox: Toolbox) -> None:
    """Make the toolbox's strategy report a point with the mean of fresh measurements of it."""
    _INNER.wrap(toolbox, noisy_start, noisy_vary, noisy_survive)


@start(genomes=_GENOMES, trusted=True)
def noisy_start(population: Population, context: Context) -> Population:
    """Start the strategy, on at most half of the budget."""
    context.evaluations.keeps_genes = True
    first = _INNER.start(population, context)
    return first[np.isnan(first.score).cumsum() <= max(context.evaluations_left / 2, 1)]


@variation(genomes=_GENOMES, trusted=True, reads=_STEPS, needs_order=True, asynchronous=True)
def noisy_vary(population: Population, context: Context) -> Population:
    """Let the strategy make offspring, but now and then, and at the end, race the best points."""
    memory, now, left = context.memory, context.n_evaluations, context.evaluations_left
    if now >= (ended := memory.get("race_end", 0)):
        if (spare := left - _reserve(context)) <= 0:
            _open_race(_finalists(population, context), left, context)
        elif now >= 1.5 * ended and not _is_modelled(context):
            _open_race(_finalists(population, context), min(now // 24 + 4, spare), context)
        else:
            offspring = _INNER.vary(population, context)
            return offspring[: int(min(len(offspring), left - _reserve(context) // 2))]
    if now >= memory["round_end"]:  # sequential halving
        finalists = _means(memory["finalists"], memory["round_start"], context)
        better = finalists.best_first()[: (len(finalists) + 1) // 2]
        _open_race(finalists.genes[better], memory["race_end"] - now, context)
    turns = np.arange(now, now + 1 if context.asynchronous else memory["round_end"])
    batch = Population.unevaluated(memory["finalists"][turns % len(memory["finalists"])], 1)
    return batch.with_columns(**{_REPEAT: np.ones(len(batch))})


@survival(genomes=_GENOMES, trusted=True, reads=())
def noisy_survive(population: Population, offspring: Population, context: Context) -> Population:
    """Let the strategy choose survivors, and name the best point by the latest race."""
    memory, now, left = context.memory, context.n_evaluations, context.evaluations_left
    racing = now < memory.get("race_end", 0)
    leader = context.evaluations.best or offspring[offspring.best_first()[:1]]
    if _REPEAT in offspring.columns:
        if len(memory["finalists"]) == 1:
            winner = _means(memory["finalists"], memory["round_start"], context)
            leader = winner if winner.score[0] > -np.inf else leader
    else:
        if left > _reserve(context) // 2 or not len(population):  # else the batch was cut short
            population = _INNER.survive(population, offspring, context)
        if _is_modelled(context) and not racing and left:
            leader = _means(best_point(context, measured=True), 0, context)
        elif "race_end" not in memory:
            leader = population[population.best_first()[:1]]
    needed, target = int(min(_CONFIRMING, max((now + left) / 10, 2))), context.settings.target
    reached = target is not None and leader.score[0] >= context.goal.reported(target)
    if reached and left and not leader.column("_count")[0] >= needed:
        if not racing:
            _open_race(leader.genes, min(needed, left), context)
        # Until then the run must not end, so the last leader stands, or at first the worst point.
        leader = context.evaluations.best or population[population.best_first()[-1:]]
    context.declare_best(leader)
    return population


def _is_modelled(context: Context) -> bool:
    """Whether a model can average over the record, which costs no evaluations."""
    return suits(context.genome, context.settings, context.n_evaluations)


def _reserve(context: Context) -> int:
    """Count the evaluations at the end of the budget that go to the last race."""
    budget = context.n_evaluations + context.evaluations_left
    share = _FRESH if _is_modelled(context) else _LAST_RACE
    return max(math.ceil(share * budget), 2) if budget < math.inf else 0


def _finalists(population: Population, context: Context) -> Array:
    """The model's optimum; or else the middle of the better half, the best two and the leader."""
    if _is_modelled(context):
        return best_point(context, measured=False)
    genes, genome = population.genes[population.best_first()], context.genome
    leader = context.evaluations.best or population[:1]
    middle = np.where(ordinal(genome), genes[: (len(genes) + 1) // 2].mean(axis=0), genes[0])
    genes = genome.repair(np.vstack([middle, leader.genes, genes[:2]]))
    return genes[genome._distinct(genes)]


def _open_race(finalists: Array, length: float, context: Context) -> None:
    """Plan the next round, of a race that has `length` evaluations left."""
    now, rounds = context.n_evaluations, math.ceil(math.log2(len(finalists))) + 1
    if length < 2 * len(finalists):
        finalists, rounds = finalists[:1], 1
    context.memory.update(finalists=finalists, round_start=len(context.evaluations))
    context.memory.update(round_end=now + int(length // rounds), race_end=now + int(length))


def _means(points: Array, since: int, context: Context) -> Population:
    """Average the points' rows in the record from the row `since`, but for those that failed."""
    rows = context.evaluations.finished()[since:]
    values = np.hstack([rows.objectives, *rows.columns.values()])  # the constraints, if any
    own = [(rows.genes == point).all(axis=1) & ~np.isnan(values).any(axis=1) for point in points]
    with np.errstate(invalid="ignore"):
        means = np.array([values[mask].sum(axis=0) / mask.sum() for mask in own])
    columns = dict.fromkeys(rows.columns, means[:, 1:]) | {"_count": np.sum(own, axis=1)}
    averaged = Population(points.copy(), means[:, :1], context.goal.score(means[:, :1]), columns)
    return context.evaluations._scored(averaged, settle=False)
