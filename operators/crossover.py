"""Two children from two parents."""

from functools import lru_cache

import numpy as np

from evoframe._support.annotations import Array, NonNegative, Probability
from evoframe._support.compiled import compiled
from evoframe._support.randomness import draw_shares
from evoframe.core import NUMERIC, Context, Genome, Population
from evoframe.core.decorators import crossover

# A term is in the model at this selector and above, which is the paper's rounding.
PRESENT = 0.5
_SUMMABLE = 1e300
_MODERATE = 1e6  # with bounds and α below this, no gene overflows
_TWIN = "evoframe.operators.crossover_compiled"


@crossover(genomes=[NUMERIC])
def blx(
    first: Population, second: Population, context: Context, *, alpha: NonNegative = 0.5
) -> Array:
    """BLX-α: each child's gene is drawn on its own from the parents' widened interval.

    It is the blend crossover of Eshelman and Schaffer (1993), for real numbers.

    Parameters
    ----------
    alpha : float
        The interval grows by this share of its length at either end.

    Examples
    --------
    >>> blx([2.0, 4.0], [2.0, 4.0])  # where parents agree, so do their children
    ([2.0, 4.0], [2.0, 4.0])
    """
    gap, draws = second.genes - first.genes, context.rng.random((2, *first.genes.shape))
    return (first.genes - alpha * gap) + draws * ((1 + 2 * alpha) * gap)


@crossover(genomes=[NUMERIC], trusted=True)
def weighted_blx(
    first: Population, second: Population, context: Context, *, alpha: NonNegative = 0.5
) -> Array:
    """The fitness-weighted BLX-α of the response-surface paper (its Figure 3), for dual genes.

    Where the parents agree on whether a term is present, both children get that as a selector of
    exactly 0 or 1, and blended coefficients. Elsewhere each child copies the dual gene from the
    first parent with chance F₁/(F₁+F₂), and else from the second. If a score is negative, as a
    minimised cost's is, the better parent gets 2/3. Any other block with a gene for each term is
    copied with its dual gene. Without selectors, this is `blx`.

    Parameters
    ----------
    alpha : float
        As in `blx`.
    """
    genome = context.genome
    if "selectors" not in genome or "coefficients" not in genome:
        return _repaired(blx.kernel(first, second, context, alpha=alpha), first, second, context)
    s, c = genome["selectors"], genome["coefficients"]
    one, other = np.asarray(first.genes), np.asarray(second.genes)
    share = first_share(first.score, second.score).astype(one.dtype)
    # A draw for each dual gene of each child serves whichever branch that gene takes.
    draws = draw_shares(context.rng, (2, *one[:, s].shape), one.dtype)
    bounds = _coefficient_bounds(genome, one.dtype) if alpha < _MODERATE else None
    if bounds and (twin := compiled(_TWIN, one)):
        return twin.weighted_blx(one, other, share, draws, alpha, *bounds)
    children = np.array([one, other])

    # If round(s₁) = round(s₂), both children get that, and c₁ + t·(c₂ − c₁) for t in [−α, 1 + α].
    present = one[:, s] >= PRESENT
    blended = (1 + 2 * alpha) * draws
    blended -= alpha
    blended *= other[:, c] - one[:, c]
    blended += one[:, c]
    children[..., s] = present
    children[..., c] = blended.clip(*bounds, out=blended) if bounds else blended

    # Else a child gets (sₙ, cₙ), from the first parent with chance F₁/(F₁+F₂) or from the second.
    differ, n_terms = np.flatnonzero(present != (other[:, s] >= PRESENT)), present.shape[1]
    pair = differ // n_terms
    from_first = draws.reshape(2, -1).take(differ, axis=1) < share.take(pair)
    for block in genome.blocks:
        if block.size == n_terms and len(differ):
            places = differ + pair * (genome.size - n_terms) + genome[block.name].start
            inherited = np.where(from_first, one.take(places), other.take(places))
            children[0].ravel()[places], children[1].ravel()[places] = inherited
    return children if bounds else _repaired(children, first, second, context)


@lru_cache(maxsize=4)
def _coefficient_bounds(genome: Genome, dtype: np.dtype) -> tuple[float, float] | None:
    """The one range of all coefficients, if they follow selectors in [0, 1] as in the paper."""
    if [block.name for block in genome.blocks] != ["selectors", "coefficients"]:
        return None
    bounds = np.transpose(genome._bounds_for(dtype))
    selectors, coefficients = bounds[genome["selectors"]], bounds[genome["coefficients"]]
    alike = (selectors == (0, 1)).all() and (coefficients == bounds[-1]).all()
    return tuple(bounds[-1]) if alike and abs(bounds).max() < _MODERATE else None


def _repaired(children: Array, first: Population, second: Population, context: Context) -> Array:
    return np.array([one.genes for one in map(context.offspring, (first, second), children)])


def first_share(one: Array, other: Array) -> Array:
    """The chance that a disputed gene comes from the first parent."""
    if np.minimum(one, other).min() > 0 and np.maximum(one, other).max() < _SUMMABLE:
        return one / (one + other)
    by_rank = 0.5 + ((one > other).astype(float) - (one < other)) / 6
    with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
        ratio = one / (one + other)
    return np.where((one >= 0) & (other >= 0) & np.isfinite(ratio), ratio, by_rank)


@crossover(genomes=[NUMERIC])
def sbx(
    first: Population,
    second: Population,
    context: Context,
    *,
    eta: NonNegative = 15.0,
    rate: Probability = 0.5,
) -> tuple[Array, Array]:
    """Simulated binary crossover, in the form that keeps children within the bounds.

    The children lie symmetrically about the parents' middle, and mostly near the parents (Deb and
    Agrawal, 1995). It is the usual crossover of NSGA-II.

    Parameters
    ----------
    eta : float
        The greater, the nearer children stay to their parents.
    rate : float
        The chance that a gene is crossed.

    Examples
    --------
    >>> from evoframe import evolve, problems
    >>> toolbox = problems.sphere(5).toolbox("ga")
    >>> toolbox.register("mate", sbx, eta=10)
    >>> result = evolve(toolbox, population_size=30, generations=60, seed=0)
    >>> result.best.fitness.values[0] < 0.1
    True
    """
    one, other = first.genes.copy(), second.genes.copy()
    low, high = context.genome.low, context.genome.high
    apart = np.abs(one - other) > 1e-14 * np.minimum(high - low, 1)
    places = np.flatnonzero((context.rng.random(one.shape) < rate) & apart)
    genes, pair = places % one.shape[1], (one.take(places), other.take(places))
    lesser, greater = np.minimum(*pair), np.maximum(*pair)
    draws, sides = context.rng.random((2, len(places)))
    # Half the children's distance on each side, from the spread's distribution cut at the bound.
    room = np.array([lesser - low[genes], high[genes] - greater])
    gap, middle = greater - lesser, (lesser + greater) / 2
    mass = draws * (2 - (1 + 2 * np.maximum(room, 0) / gap) ** -(eta + 1))
    reach = np.where(mass <= 1, mass, 1 / (2 - mass)) ** (1 / (eta + 1)) * gap / 2
    below, above, in_order = middle - reach[0], middle + reach[1], sides < 0.5
    one.put(places, np.where(in_order, below, above))
    other.put(places, np.where(in_order, above, below))
    return one, other


@crossover(genomes=[NUMERIC], arithmetic=False)
def uniform_crossover(
    first: Population, second: Population, context: Context, *, rate: Probability = 0.5
) -> tuple[Array, Array]:
    """Swap genes between the parents, each on its own. A dual gene is swapped whole.

    It makes no new values, so it suits bits, integers and choices (Syswerda, 1989).

    Parameters
    ----------
    rate : float
        The chance that a gene is swapped.

    Examples
    --------
    >>> uniform_crossover([0, 0, 0], [1, 1, 1], rate=1)
    ([1, 1, 1], [0, 0, 0])
    """
    genome = context.genome
    parts = len(genome.blocks) if genome.interleaved else 1
    swapped = np.tile(context.rng.random((len(first), genome.size // parts)) < rate, parts)
    one, other = first.genes, second.genes
    return np.where(swapped, other, one), np.where(swapped, one, other)
