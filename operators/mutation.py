"""Random changes to single genes. The step of an integer gene is rounded away from zero."""

import math
from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np

from evoframe._support.annotations import Array, Count, NonNegative, Probability, check_value
from evoframe._support.randomness import draw_below
from evoframe.core import NUMERIC, Context, Population
from evoframe.core.decorators import mutation

_RARE = 0.1


@mutation(genomes=[NUMERIC], needs_bounds=True, trusted=True)
def non_uniform(
    parents: Population, context: Context, *, b: NonNegative = 5.0, rate: Probability | None = None
) -> Array:
    """Michalewicz's non-uniform mutation, whose steps shrink as the run goes on.

    A gene moves toward either bound by its distance from it times 1 − r^((1 − progress)^b).

    Here r is uniform between 0 and 1 (Michalewicz, 1992). The run needs `generations` or
    `max_evaluations`, or else its progress stays at 0 and the steps never shrink.

    Parameters
    ----------
    b : float
        The greater, the sooner the steps shrink.
    rate : float, optional
        The chance that a gene mutates; by default one over the number of genes, counting a dual
        gene once.

    Examples
    --------
    >>> non_uniform([0.5], bounds=(0, 1), progress=1)  # at the end of a run, nothing moves
    ([0.5],)
    """
    mutants, rows, genes = _choose(parents, context, rate)
    (side, r), x = context.rng.random((2, len(rows))), mutants[rows, genes]
    low, high = (bounds[genes] for bounds in context.genome._bounds_for(mutants.dtype))
    step = (np.where(side < 0.5, low, high) - x) * (1 - r ** ((1 - context.progress) ** b))
    mutants[rows, genes] = np.minimum(np.maximum(x + _whole(step, genes, context), low), high)
    return mutants


@mutation(genomes=[NUMERIC], needs_bounds=True)
def polynomial(
    parents: Population,
    context: Context,
    *,
    eta: NonNegative = 20.0,
    rate: Probability | None = None,
) -> Array:
    """Deb's polynomial mutation, in the form that keeps genes within the bounds.

    Steps are in proportion to each gene's range, and mostly small (Deb and Goyal, 1996). It is the
    usual partner of `sbx`.

    Parameters
    ----------
    eta : float
        The greater, the smaller the steps.
    rate : float, optional
        As in `non_uniform`.

    Examples
    --------
    >>> from evoframe import evolve, problems
    >>> toolbox = problems.sphere(5).toolbox("mu_plus_lambda")
    >>> toolbox.register("mutate", polynomial, eta=50, rate=0.3)
    >>> result = evolve(toolbox, population_size=30, generations=60, seed=0)
    >>> result.best.fitness.values[0] < 0.1
    True
    """
    mutants, rows, genes = _choose(parents, context, rate)
    low, high, values = context.genome.low[genes], context.genome.high[genes], mutants[rows, genes]
    sides, draws = context.rng.random((2, len(rows)))
    width = np.where(high > low, high - low, 1)
    room = np.clip(np.where(sides < 0.5, values - low, high - values) / width, 0, 1)
    step = 1 - (draws + (1 - draws) * (1 - room) ** (eta + 1)) ** (1 / (eta + 1))
    mutants[rows, genes] += _whole(np.where(sides < 0.5, -step, step) * width, genes, context)
    return mutants


@mutation(genomes=[NUMERIC])
def gaussian(
    parents: Population,
    context: Context,
    *,
    sigma: NonNegative = 0.1,
    rate: Probability | None = None,
) -> Array:
    """Add normal noise to some genes. It needs no bounds.

    Parameters
    ----------
    sigma : float
        Its standard deviation, in the genes' own units.
    rate : float, optional
        As in `non_uniform`.
    """
    mutants, rows, genes = _choose(parents, context, rate)
    mutants[rows, genes] += _whole(context.rng.normal(0, sigma, len(rows)), genes, context)
    return mutants


@mutation(genomes=[NUMERIC], arithmetic=False)
def bit_flip(parents: Population, context: Context, *, rate: Probability | None = None) -> Array:
    """Turn 0 into 1 and 1 into 0. Any other gene is mirrored between its bounds.

    Parameters
    ----------
    rate : float, optional
        As in `non_uniform`.

    Examples
    --------
    >>> bit_flip([0, 1, 1], rate=1)
    ([1, 0, 0],)
    """
    mutants, rows, genes = _choose(parents, context, rate)
    low, high = context.genome.low[genes], context.genome.high[genes]
    ends = np.add(low, high, out=np.ones(len(genes)), where=np.isfinite(low) & np.isfinite(high))
    mutants[rows, genes] = ends - mutants[rows, genes]
    return mutants


def _whole(steps: Array, genes: Array, context: Context) -> Array:
    """Rounded to the nearest, a small step would never move an integer gene."""
    if not context.genome.has_integers:
        return steps
    return np.where(context.genome.integer[genes], np.copysign(np.ceil(abs(steps)), steps), steps)


def _choose(
    parents: Population, context: Context, rate: float | None
) -> tuple[Array, Array, Array]:
    """Copy the genes, and pick the row and column of each with chance `rate`."""
    genome, total = context.genome, parents.genes.size
    if rate is None:
        rate = 1 / (genome.blocks[0].size if genome.interleaved else genome.size)
    if rate > _RARE:
        places = np.flatnonzero(context.rng.random(total) < rate)
    else:  # so many draws hit each place with chance `rate`; one hit twice is assigned once
        places = draw_below(context.rng, total, context.rng.poisson(-total * math.log1p(-rate)))
    return np.array(parents.genes), *np.divmod(places, genome.size)


class GenerationClock:
    """Counts the generations of ``eaSimple`` and its kin by their one call to `select` each.

    Parameters
    ----------
    generations : int
        The length of the run. Use a new clock for each run.

    Examples
    --------
    >>> from evoframe.operators import non_uniform
    >>> from evoframe.problems import FunctionProblem
    >>> toolbox = FunctionProblem(sum, [(0, 1)] * 3).toolbox("ga")
    >>> clock = GenerationClock(40)
    >>> toolbox.decorate("select", clock.tick)
    >>> toolbox.register("mutate", non_uniform, progress=clock)
    """

    def __init__(self, generations: int) -> None:
        check_value("generations", generations, Count)
        self._generations = generations
        self._ticks = 0

    def tick(self, select: Callable[..., Any]) -> Callable[..., Any]:
        """Decorate `select`, so that each call begins a generation."""

        @wraps(select)
        def counted(*args: Any, **options: Any) -> Any:
            self._ticks += 1
            return select(*args, **options)

        return counted

    def __call__(self) -> float:
        return max(self._ticks - 1, 0) / self._generations
