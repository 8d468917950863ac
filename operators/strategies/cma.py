"""Active CMA-ES within bounds, restarted with a growing population (Auger and Hansen, 2005)."""

import math
from typing import Annotated

import numpy as np
from deap.base import Toolbox

from evoframe._support.arrays import Array
from evoframe._support.limits import require_memory
from evoframe._support.parameters import Range
from evoframe.core.context import Context
from evoframe.core.decorators import start, survival, variation
from evoframe.core.genome.base import NUMERIC
from evoframe.core.ordering import INFEASIBLE
from evoframe.core.population import Population
from evoframe.operators.strategies import covariance

_FULL_UP_TO = 100  # variables; beyond, only the diagonal of C is learnt
_LARGEST_SIZE = 2**12  # restarts grow no further
_EDGE = 0.05  # the share of a range, at either end, over which samples are bent onto the bound
_FLAT = 1e-13  # a spread of scores, as a share of the score, that is only rounding
_TINY = 1e-13  # a standard deviation, as a share of the first
_HOPELESS = 1e-3  # a spread of scores, as a share of the way to an earlier run's best


def cma(toolbox: Toolbox) -> None:
    """CMA-ES, which learns the scale and the correlation of the variables."""
    toolbox.register("start", cma_start)
    toolbox.register("vary", cma_sample)
    toolbox.register("survive", cma_update)


@start(genomes=[NUMERIC], trusted=True, needs_order=True, min_population=3)
def cma_start(
    population: Population,
    context: Context,
    *,
    sigma: Annotated[float, Range(1e-12)] = 0.25,
    diagonal: bool | None = None,
) -> Population:
    """Centre a normal distribution on the first individual, and sample it.

    The population's size is 4 + 3·ln(variables) unless the run gives one. Individuals given as
    `initial`, or a problem's `x0`, take the first places.

    Parameters
    ----------
    sigma : float
        The first standard deviation, as a share of each gene's range. Without bounds, the range is
        four standard deviations of the individuals that the toolbox draws.
    diagonal : bool, optional
        Learn only each variable's scale, which costs far less. The default does so beyond 100.
    """
    genome = context.genome
    free = np.flatnonzero(genome.low < genome.high) if any(genome.low < genome.high) else [0]
    scale = sigma * ranges(population, context)[free]
    size = context.population_size or covariance.usual_size(len(free))
    begin(context, population.genes[0], np.asarray(free), scale, size, diagonal)
    context.memory.update(first_scale=scale, record=np.array(-np.inf))
    first, given = sample(context), np.arange(min(n_given(context), size))
    context.memory["given"] = np.array(len(given))
    return first.replaced(given, population[given])


@variation(genomes=[NUMERIC], trusted=True, needs_order=True, reads=())
def cma_sample(
    population: Population, context: Context, *, growth: Annotated[float, Range(1)] = 2.0
) -> Population:
    """Draw offspring from the distribution. Once it has converged, restart from a new individual.

    Parameters
    ----------
    growth : float
        Each restart multiplies the population's size by this.
    """
    memory = context.memory
    if "mean" not in memory:
        raise ValueError('cma_sample needs its distribution. Register cma_start as "start".')
    if memory["converged"]:
        size = max(min(round(growth * int(memory["size"])), _LARGEST_SIZE), int(memory["size"]))
        origin, diagonal = context.sample(1).genes[0], memory["C"].ndim == 1
        begin(context, origin, memory["free"], memory["first_scale"], size, diagonal)
    elif population.score[leader := population.score.argmax()] > memory["record"]:  # a migrant
        memory["mean"] = _unbent(population.genes[leader, memory["free"]], memory["edges"])
        memory["record"] = population.score[leader]
    return sample(context)


@survival(genomes=[NUMERIC], trusted=True, needs_order=True, generational=True, reads=())
def cma_update(population: Population, offspring: Population, context: Context) -> Population:
    """Move the mean toward the better offspring, and adapt the covariance and the step size."""
    memory = context.memory
    if "mean" not in memory:
        raise ValueError('cma_update needs its distribution. Register cma_start as "start".')
    if not memory.pop("given", 0):  # those weren't drawn from the distribution
        learn(offspring, context, float(memory["record"]))
    memory["record"] = np.maximum(memory["record"], offspring.score.max())
    return offspring


def n_given(context: Context) -> int:
    """Count the individuals at the head of the first population that the user chose."""
    initial = context._in_run().settings.initial
    return (
        len(initial)
        if initial is not None
        else int(getattr(context.problem, "_start", None) is not None)
    )


def ranges(first: Population, context: Context) -> Array:
    """Return each gene's range: between its bounds, or else as far as individuals are drawn."""
    width = context.genome.high - context.genome.low
    if context.genome.bounded:
        return width
    spread = 4 * (first if len(first) > 9 else context.sample(20)).genes.std(axis=0)
    return np.where(np.isfinite(width), width, np.where(spread > 0, spread, 1))


def begin(
    context: Context,
    origin: Array,
    free: Array,
    scale: Array,
    size: int,
    diagonal: bool | None = None,
    shrinkage: float = 0.0,
) -> None:
    """Start a run over the `free` genes. The others stay as they are in `origin`.

    The population loses the share `shrinkage` of its `size` as `context.progress` goes to 1.
    """
    genome, n = context.genome, len(free)
    diagonal = n > _FULL_UP_TO if diagonal is None else diagonal
    if not diagonal:
        require_memory(80 * n**2, f"A covariance of {n:,} genes", "Set start.diagonal=True.")
    half = genome.integer[free] / 2  # so that the end values get as much room as the others
    low, high = genome.low[free] - half, genome.high[free] + half
    margin = np.where(np.isfinite(high - low), _EDGE * (high - low), _EDGE * scale) + 1e-300
    edges = np.array([low + margin, high - margin, margin])
    memory = context.memory
    covariance.reset(memory, _unbent(origin[free], edges), scale + 1e-300, diagonal)
    memory.update(origin=np.array(origin, float), free=free, edges=edges, size=np.array(size))
    memory.update(converged=np.array(False), bests=np.empty(0), stalled=np.array([-np.inf, 0]))
    memory["shrinkage"] = np.array(shrinkage)


def sample(context: Context) -> Population:
    """Draw a generation."""
    memory, genome = context.memory, context.genome
    size = int(memory["size"])
    if shrinkage := float(memory["shrinkage"]):
        fewest = min(size, 2 * covariance.usual_size(len(memory["mean"])))
        size = max(size - int(size * shrinkage * context.progress) // 4 * 4, fewest)
    genes = points = covariance.sample(memory, size, context.rng)
    rows, columns, beyond = _bend(points, memory["edges"])
    if len(rows):
        beyond /= covariance.deviations(memory)[columns]
    memory["strayed"] = np.bincount(rows, beyond**2, size)
    if points.shape[1] < genome.size:
        genes = np.tile(memory["origin"], (len(points), 1))
        genes[:, memory["free"]] = points
    return Population.unevaluated(genome.repair(genes), len(context.goal.weights))


def learn(offspring: Population, context: Context, record: float) -> None:
    """Update the distribution, and note whether the run has no more to give beyond `record`."""
    memory, genome = context.memory, context.genome
    if len(offspring) != len(memory["z"]):  # the budget has cut the sample short
        return
    order = offspring.best_first()
    # Mirror images of the function pull in other directions, so straying into them costs ranks.
    ranks = np.arange(len(order)) + len(order) / 2 * memory["strayed"][order]
    sound = covariance.update(memory, order[ranks.argsort(kind="stable")])
    if genome.has_integers:
        # A floor on an integer's deviation keeps it moving (Marty et al., 2024).
        n = len(memory["mean"])
        floor = min(covariance.rates(n, len(order), False).mu_eff / n, 0.2)
        wanted = floor * genome.integer[memory["free"]] / covariance.deviations(memory)
        memory["scale"] = memory["scale"] * np.maximum(wanted, 1)
    best, median = offspring.score[order[[0, len(order) // 2]]].tolist()
    if best == median and not genome.has_integers:  # a plateau
        memory["sigma"] = memory["sigma"] * 1.4
    memory["converged"] = np.array(not sound or _has_converged(memory, best, median, record))


def _has_converged(memory: dict[str, Array], best: float, median: float, record: float) -> bool:
    n, size, iteration = len(memory["mean"]), int(memory["size"]), int(memory["iteration"])
    window, stalled = 10 + 10 * n // size, memory["stalled"]
    memory["bests"] = bests = np.concatenate((memory["bests"][1 - window :], (best,)))
    if median > stalled[0]:
        stalled[:] = median, iteration
    if iteration % 4 and iteration > 1:  # nothing below changes in a hurry
        return False
    deviations = covariance.deviations(memory)
    if not deviations.max() < 1e100 or iteration - stalled[1] > 60 + 30 * n**1.5 / size:
        return True
    if (deviations < _TINY * memory["scale"] + 1e-15 * np.abs(memory["mean"])).all():
        return True
    top = float(bests.max())
    if len(bests) < window or top == -math.inf:
        return len(bests) >= window
    spread = top - min(float(bests.min()), median)
    behind = record - top if (record < INFEASIBLE) == (top < INFEASIBLE) else abs(top)
    return spread <= max(_FLAT * abs(top), _HOPELESS * behind)


def _bend(points: Array, edges: Array) -> tuple[Array, Array, Array]:
    """Move points into the bounds: unchanged inside, a parabola at an edge, mirrored beyond.

    A minimum on a bound is then smooth. Returns the rows and columns that were moved, and how far
    each lay beyond the mirror.
    """
    rows, genes = ((points < edges[0]) | (points > edges[1])).nonzero()
    if not len(rows):
        return rows, genes, np.empty(0)
    values, (low, high, margin) = points[rows, genes], edges[:, genes]
    below = values < low
    excess = np.where(below, low - values, values - high) - 2 * margin
    width = high - low + 4 * margin
    beyond = np.abs(excess) % (2 * width)
    beyond = np.minimum(beyond, 2 * width - beyond)
    far = beyond > width / 2
    beyond = np.where(far, width - beyond, beyond)
    inward = np.where(beyond < 2 * margin, beyond**2 / (4 * margin), beyond - margin) - margin
    points[rows, genes] = np.where(below != far, low + inward, high - inward)
    return rows, genes, np.maximum(excess, 0)


def _unbent(point: Array, edges: Array) -> Array:
    low, high, margin = edges
    inside = point.clip(low, high)
    to_bound = np.maximum(margin - np.abs(point - inside), 0)
    return inside + np.sign(point - inside) * 2 * (margin - np.sqrt(margin * to_bound))
