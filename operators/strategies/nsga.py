"""Non-dominated sorting, for several objectives: NSGA-II and NSGA-III."""

from contextlib import suppress
from functools import lru_cache
from math import comb
from typing import Any

import numpy as np
from deap.base import Toolbox
from deap.tools import uniform_reference_points
from numpy.typing import ArrayLike

from evoframe._support.annotations import Array, Count, NonNegative, Probability, check_value
from evoframe._support.randomness import draw_below, generator
from evoframe.core import ANY, NUMERIC, Context, Population
from evoframe.core.decorators import mutation, survival
from evoframe.core.population import distinct_rows, pareto_ranks, usable
from evoframe.operators.crossover import sbx
from evoframe.operators.mutation import polynomial
from evoframe.operators.selection import crowded_tournament, keep_fronts
from evoframe.operators.variation import cross_and_mutate, shuffle_cross_mutate

_BLOCK = 2**20  # pairs of an individual and a direction that are compared at once
_ALONG_AXIS = 0.01  # lets a better extreme point replace one that lies a little nearer its axis
_FLAT = 1e-6  # an intercept below this share of the front's extent is an accident of rounding
_PENALISED = 100  # so many extents of the front away, a value is taken for a penalty


def nsga2(toolbox: Toolbox) -> None:
    """NSGA-II, for a front of trade-offs between two objectives.

    Parents and offspring are sorted into Pareto fronts, and the last front that fits is thinned
    where it is most crowded (Deb, Pratap, Agarwal and Meyarivan, 2002). With more than two
    objectives, `nsga3` does better.

    Parameters
    ----------
    toolbox : deap.base.Toolbox
        Gets `vary` and `survive`, and `select`, `mate` and `mutate` if it has none.
    """
    toolbox.register("vary", cross_and_mutate, cxpb=0.9, mutpb=1.0)
    toolbox.register("survive", keep_fronts)
    toolbox.register("select", crowded_tournament)
    toolbox.register("mate", sbx)
    toolbox.register("mutate", polynomial)


def nsga3(toolbox: Toolbox) -> None:
    """NSGA-III, for a front of trade-offs between three objectives or more.

    Parents pair at random. Survivors come from the best Pareto fronts, and are spread along
    reference directions, by default one for each individual (Deb and Jain, 2014). For the paper's
    own algorithm, set ``survive.convergence`` and ``mutate.reset`` to 0.

    Parameters
    ----------
    toolbox : deap.base.Toolbox
        Gets `vary` and `survive`, and `mate` and `mutate` if it has none.

    Examples
    --------
    >>> from evoframe import evolve, metrics, problems
    >>> problem = problems.dtlz2(n_objectives=3)
    >>> result = evolve(problem.toolbox("nsga3"), population_size=91, generations=100, seed=0)
    >>> metrics.igd(result.front, problem.true_front) < 0.06
    True
    """
    toolbox.register("vary", shuffle_cross_mutate, cxpb=1.0, mutpb=1.0)
    toolbox.register("survive", keep_niches)
    toolbox.register("mate", sbx, eta=30.0)
    toolbox.register("mutate", polynomial_and_reset)


@mutation(genomes=[NUMERIC], needs_bounds=True)
def polynomial_and_reset(
    parents: Population,
    context: Context,
    *,
    eta: NonNegative = 20.0,
    rate: Probability | None = None,
    reset: Probability = 0.15,
) -> Array:
    """Polynomial mutation, and now and then one gene drawn afresh from its whole range.

    Small steps alone never regain a distant part of the front once the population has lost it.

    Parameters
    ----------
    eta, rate : float
        As in `polynomial`.
    reset : float
        The chance that an individual has one gene drawn afresh.
    """
    mutants = polynomial.kernel(parents, context, eta=eta, rate=rate)
    genome, rng = context.genome, context.rng
    rows = np.flatnonzero(rng.random(len(mutants)) < reset)
    genes = draw_below(rng, genome.size, len(rows))
    margin = genome.integer[genes] / 2  # so that rounding gives the end values a full share
    low, high = genome.low[genes] - margin, genome.high[genes] + margin
    mutants[rows, genes] = low + (high - low) * rng.random(len(rows))
    return mutants


def _directions_fit(context: Context, *, directions: ArrayLike | None, **others: Any) -> None:
    n_objectives, given = len(context.goal.weights), np.empty(0)
    with suppress(TypeError, ValueError):
        given = np.asarray(directions, dtype=float)
    fits = given.shape[1:] == (n_objectives,) and len(given) and given.any(axis=1).all()
    if directions is not None and not (fits and ((given >= 0) & (given < np.inf)).all()):
        raise ValueError(
            f"directions must be rows of {n_objectives} finite numbers ≥ 0, one for each objective "
            f"and not all 0, such as reference_directions(100, {n_objectives}) gives."
        )


@survival(genomes=ANY, trusted=True, reads=(), check=_directions_fit)
def keep_niches(
    population: Population,
    offspring: Population,
    context: Context,
    *,
    directions: ArrayLike | None = None,
    convergence: NonNegative = 1.0,
) -> Population:
    """NSGA-III survival: the best fronts of parents and offspring, the last by its directions.

    Objectives are scaled so that the front runs from 0 to 1 in each, and an individual is in the
    niche of the reference direction that it lies nearest to. The last front fills the emptiest
    niches first. The scale is learnt from feasible individuals, and is kept in the run's memory
    as ``ideal``, ``worst`` and ``extremes``, with maximised objectives negated.

    Parameters
    ----------
    directions : array of shape (directions, objectives), optional
        Lines from the best value of every objective, along which solutions are wanted: a small
        number asks for a good value of its objective. By default `reference_directions` spreads
        one for each individual.
    convergence : float
        An empty niche takes the individual that is nearest to its direction. This much of an
        individual's distance along the diagonal is added first, which drives the search on where
        few dominate any other. The paper has 0. Above 1, solutions drift off their directions.
    """
    pool, size = Population.concatenate([offspring, population]), len(population)
    ranks = pareto_ranks(pool, context.goal)
    last = np.partition(ranks, size - 1)[size - 1]
    # An objective is a row here, as NumPy is slow to reduce along short rows.
    costs = np.ascontiguousarray((pool.objectives * -context.goal.signs).T)
    sound = np.isfinite(costs).all(axis=0) & usable(pool)
    rows = np.flatnonzero(sound & (ranks <= last))
    rows = rows[distinct_rows(pool.objectives[rows])]
    turns = np.full(len(pool), len(pool))  # repeats and failures come last in their fronts
    if len(rows):
        with np.errstate(all="ignore"):
            leaders = costs.take(rows[ranks[rows] == ranks[rows].min()], 1)
            ideal, scale = _learn_scale(costs.compress(sound, 1), leaders, context.memory)
            points = (costs.take(rows, 1) - ideal[:, None]) / scale[:, None]
            units = _even_units(size, len(costs)) if directions is None else _units(directions)
            niches, distances = _associate(points, units)
            distances += convergence / len(costs) ** 0.5 * points.sum(axis=0)
        turns[rows] = _turns(niches, distances, ranks[rows] == last, context.rng)
    # By front, then by turn, then by lot. One key sorts several times faster than three.
    return pool[(ranks * (len(pool) + 1) + turns + context.rng.random(len(pool))).argsort()[:size]]


def reference_directions(n_directions: int, n_objectives: int) -> Array:
    """Spread any number of directions evenly among the objectives, as NSGA-III needs them.

    They are the finest lattice of Das and Dennis (1998) that fits. If all of it lies on the
    simplex's boundary, a second lattice of half the size goes inside it, as in Deb and Jain
    (2014). Any directions still missing go into the widest gaps.

    Parameters
    ----------
    n_directions, n_objectives : int

    Returns
    -------
    ndarray of shape (n_directions, n_objectives)
        No number is negative, and each row sums to 1.

    Examples
    --------
    >>> reference_directions(3, 2).tolist()
    [[0.0, 1.0], [0.5, 0.5], [1.0, 0.0]]
    """
    check_value("n_directions", n_directions, Count)
    check_value("n_objectives", n_objectives, Count)
    if n_objectives == 1:
        return np.ones((n_directions, 1))
    directions = _lattice(n_directions, n_objectives)
    room = n_directions - len(directions)
    if room and not directions.all(axis=1).any():
        inner = (_lattice(room, n_objectives) + 1 / n_objectives) / 2
        directions = np.concatenate([directions, inner])
    return directions if len(directions) == n_directions else _filled(directions, n_directions)


def _lattice(most: int, n_objectives: int) -> Array:
    """The finest lattice with no more points than `most`; the coarsest is just the centre."""
    divisions = 0
    while comb(divisions + n_objectives, divisions + 1) <= most:
        divisions += 1
    centre = np.full((1, n_objectives), 1 / n_objectives)
    return uniform_reference_points(n_objectives, divisions) if divisions else centre


def _filled(directions: Array, size: int) -> Array:
    """Add, one at a time, the candidate that is farthest from all directions so far."""
    ends = np.concatenate([directions, np.eye(directions.shape[1])])
    pairs = generator(0).integers(len(ends), size=(2, 1000 + 10 * (size - len(directions))))
    candidates, chosen, gaps = ends[pairs].mean(axis=0), list(directions), np.array(np.inf)
    for at in range(size):
        if at == len(chosen):  # gaps are rounded, so that ties fall alike on every machine
            chosen.append(candidates[gaps.round(9).argmax()])
        gaps = np.minimum(gaps, np.linalg.norm(candidates - chosen[at], axis=1))
    return np.array(chosen)


def _units(directions: ArrayLike) -> Array:
    lines = np.asarray(directions, dtype=float)
    return lines / np.linalg.norm(lines, axis=1, keepdims=True)


@lru_cache(maxsize=16)
def _even_units(n_directions: int, n_objectives: int) -> Array:
    return _units(reference_directions(n_directions, n_objectives))


def _learn_scale(costs: Array, leaders: Array, memory: dict[str, Array]) -> tuple[Array, Array]:
    """Return the ideal point, and where the plane through the extreme points cuts each axis."""
    ideal = memory["ideal"] = np.minimum(memory.get("ideal", np.inf), costs.min(axis=1))
    worst = memory["worst"] = np.maximum(memory.get("worst", -np.inf), costs.max(axis=1))
    if "extremes" in memory:
        leaders = np.concatenate([memory["extremes"].T, leaders], axis=1)
    # Judged within the front's own extent, so that the objectives' units do not matter.
    extent = leaders.max(axis=1) - ideal
    extent = np.where(extent > 0, extent, np.where(worst > ideal, worst - ideal, 1.0))
    points = (leaders - ideal[:, None]) / extent[:, None]
    squares = points**2
    nearest = (np.sqrt(squares.sum(axis=0) - squares) + _ALONG_AXIS * points).argmin(axis=1)
    memory["extremes"] = leaders.T[nearest]
    with suppress(np.linalg.LinAlgError):
        intercepts = 1 / np.linalg.solve(points.T[nearest], np.ones(len(ideal)))
        if ((intercepts > _FLAT) & (intercepts < np.inf)).all():
            return ideal, np.minimum(intercepts * extent, worst - ideal)
    # There is no such plane. The population's extent is steadier than the front's.
    return ideal, np.clip(costs.max(axis=1) - ideal, extent, _PENALISED * extent)


def _associate(points: Array, units: Array) -> tuple[Array, Array]:
    """Return the nearest direction to each column of `points`, and the distance from it."""
    blocks = np.array_split(points.T, 1 + points.shape[1] * len(units) // _BLOCK)
    niches = np.concatenate([(block @ units.T).argmax(axis=1) for block in blocks])
    nearest = units.T.take(niches, 1)
    across = points - (points * nearest).sum(axis=0) * nearest
    return niches, np.sqrt((across**2).sum(axis=0))


def _turns(niches: Array, distances: Array, in_last: Array, rng: np.random.Generator) -> Array:
    """Count how many of its niche are taken before each individual.

    The paper serves the emptiest niche again and again, which is to take individuals in the order
    of this count. In a niche, earlier fronts come first, or else the nearest; the rest draw lots.
    """
    order = np.lexsort((distances, in_last, niches))
    niches = niches[order]
    places = np.arange(len(order)) - np.searchsorted(niches, niches)
    lots = np.where((places > 0) & in_last[order], rng.random(len(order)), 0)
    turns = np.empty_like(order)
    turns[order[np.argsort(niches + lots, kind="stable")]] = places
    return turns
