"""Any strategy under noise: no point is believed to be the best until it is measured again."""

import math

import numpy as np
from deap.base import Toolbox

from evoframe._support.arrays import Array
from evoframe.core.context import Context
from evoframe.core.decorators import start, survival, variation
from evoframe.core.genome import NUMERIC, PERMUTATION
from evoframe.core.ordering import constrained_score
from evoframe.core.population import CONSTRAINTS, Population, violation_of
from evoframe.operators.mixed import ordinal
from evoframe.operators.strategies.nesting import Inner

_INNER = Inner("noisy")
_GENOMES = (NUMERIC, PERMUTATION)
_SEARCH_ENDS, _RACE_ENDS = 0.8, 0.92  # shares of the budget; the rest measures the winner alone
_WHILE_SEARCHING = 0.12  # the share of evaluations that goes to measuring again
_CANDIDATES = 6
_REPEATS = 3
_CONFIRMING = 32  # fresh measurements, before a leader is believed


def remeasure(toolbox: Toolbox) -> None:
    """Make the toolbox's strategy report the point with the best mean of fresh measurements."""
    _INNER.wrap(toolbox, noisy_start, noisy_vary, noisy_survive)


@start(genomes=_GENOMES, trusted=True)
def noisy_start(population: Population, context: Context) -> Population:
    """Start the strategy, on at most half of the budget."""
    first = _INNER.start(population, _searching(context))
    return first[: int(min(len(first), max(context.evaluations_left // 2, 1)))]


@variation(genomes=_GENOMES, trusted=True, reads=("noisy_vary", "noisy_survive"), needs_order=True)
def noisy_vary(population: Population, context: Context) -> Population:
    """Let the strategy make offspring, until the last part of the budget."""
    context.declare_best(_leader(context))
    if _share_used(context) >= _SEARCH_ENDS:
        context.memory["racing"] = np.array(True)
        return population
    return _INNER.vary(population, _searching(context))


@survival(genomes=_GENOMES, trusted=True, reads=())
def noisy_survive(population: Population, offspring: Population, context: Context) -> Population:
    """Let the strategy choose survivors, and now and then measure the most promising again."""
    memory = context.memory
    if not memory.pop("racing", False):
        population = _INNER.survive(population, offspring, _searching(context))
        if memory.get("remeasured", 0) <= _WHILE_SEARCHING * context.n_evaluations:
            _enter(_promising(population, context), context)
            _race(np.arange(len(memory["counts"])), _REPEATS, _CANDIDATES, context)
    elif len(memory["counts"]) > 1 and _share_used(context) < _RACE_ENDS:
        if "final" not in memory:  # successive halving
            memory["final"] = np.array(True)
            _enter(_promising(population, context), context)
        count, budget = len(memory["counts"]), context.n_evaluations + context.evaluations_left
        repeats = (_RACE_ENDS * budget - context.n_evaluations) / (
            count * math.ceil(math.log2(count))
        )
        _race(np.arange(count), math.ceil(repeats), (count + 1) // 2, context)
    else:  # the measurements that made it win were lucky ones
        memory.update({name: memory[name][:1] for name in ("candidates", "counts", "sums")})
        memory["counts"][:] = memory["sums"][:] = 0
        _race(np.arange(1), int(context.evaluations_left), 1, context)
    _confirm_leader(context)
    context.declare_best(_leader(context))
    return population


def _confirm_leader(context: Context) -> None:
    """Measure a new leader afresh if the run may end with it: its values were lucky ones."""
    memory, target = context.memory, context.settings.target
    # Without a budget there is no last part, and any generation may be the last.
    usual = context.n_evaluations // _CONFIRMING if context.evaluations_left == math.inf else 0
    for _ in range(_CANDIDATES if "sums" in memory else 0):
        ends = target is not None and _means(context).score[0] >= context.goal.reported(target)
        needed = _CONFIRMING if ends else min(usual, _CONFIRMING)
        if memory["counts"][0] >= needed or not context.evaluations_left:
            return
        memory["counts"][0] = memory["sums"][0] = 0
        _race(np.arange(1), needed, _CANDIDATES, context)


def _share_used(context: Context) -> float:
    return context.n_evaluations / (context.n_evaluations + context.evaluations_left)


def _searching(context: Context) -> Context:
    return _INNER.context(context, context.memory, min(context.progress / _SEARCH_ENDS, 1))


def _promising(population: Population, context: Context) -> Array:
    """The two that look best, and the middle of the better half, which averages noise away."""
    genes = population.genes[population.best_first()]
    middle = np.where(
        ordinal(context.genome), genes[: (len(genes) + 1) // 2].mean(axis=0), genes[0]
    )
    return context.genome.repair(np.vstack([middle, genes[:2]]))


def _enter(genes: Array, context: Context) -> None:
    memory = context.memory
    known = memory.get("candidates", genes[:0])
    everyone = np.concatenate([known, genes])
    memory["candidates"] = everyone = everyone[context.genome._distinct(everyone)]
    new = len(everyone) - len(known)
    memory["counts"] = np.append(memory.get("counts", []), np.zeros(new))
    if "sums" in memory:
        memory["sums"] = np.pad(memory["sums"], ((0, new), (0, 0)))


def _race(rows: Array, repeats: int, kept: int, context: Context) -> None:
    """Measure candidates, and keep the best in order: by their mean, less two standard errors."""
    memory, rows = context.memory, np.tile(rows, repeats)
    genes = memory["candidates"][rows]
    measured = context.evaluate(Population.unevaluated(genes, len(context.goal.weights)))
    if not len(measured):
        return
    rows = rows[: len(measured)]
    constraints = measured.columns.get(CONSTRAINTS, np.empty((len(rows), 0)))
    values = np.column_stack([measured.objectives, constraints])
    if memory.get("sums", values[:, :0]).shape[1] < values.shape[1]:
        memory["sums"] = np.zeros((len(memory["counts"]), values.shape[1]))
    if (sound := ~np.isnan(values).any(axis=1)).any():  # a failed measurement says nothing
        np.add.at(memory["sums"], rows[sound], values[sound])
        np.add.at(memory["counts"], rows[sound], 1)
    memory["remeasured"] = np.array(memory.get("remeasured", 0) + len(rows))
    means = _means(context)
    with np.errstate(invalid="ignore"):
        misses = (
            context.goal.score(measured.objectives) - context.goal.score(means.objectives)[rows]
        )
    noise = np.sqrt(np.mean(np.where(np.isfinite(misses), misses, 0) ** 2))
    doubt = 2 * noise / np.sqrt(np.maximum(memory["counts"], 1))
    order = np.argsort(doubt - means.score, kind="stable")[:kept]
    memory.update({name: memory[name][order] for name in ("candidates", "counts", "sums")})


def _means(context: Context) -> Population:
    memory, goal = context.memory, context.goal
    with np.errstate(invalid="ignore"):
        objectives, constraints = np.split(
            memory["sums"] / memory["counts"][:, None], [len(goal.weights)], 1
        )
    if not constraints.size:
        return Population(memory["candidates"].copy(), objectives, goal.score(objectives))
    score = constrained_score(goal.score(objectives), violation_of(constraints))
    return Population(memory["candidates"].copy(), objectives, score, {CONSTRAINTS: constraints})


def _leader(context: Context) -> Population | None:
    return _means(context)[:1] if "sums" in context.memory else None
