"""Two children from two parents."""

import numpy as np

from evoframe._support.arrays import Array
from evoframe._support.parameters import NonNegative, Probability
from evoframe._support.randomness import draw_shares
from evoframe.core.context import Context
from evoframe.core.decorators import crossover
from evoframe.core.genome.base import NUMERIC
from evoframe.core.genome.numeric import Genome
from evoframe.core.population import Population

# A term is in the model at this selector and above.
PRESENT = 0.5
_SUMMABLE = 1e300


@crossover(genomes=[NUMERIC])
def blx(
    first: Population, second: Population, context: Context, *, alpha: NonNegative = 0.5
) -> Array:
    """BLX-α: each child's gene is drawn on its own from the parents' widened interval.

    Parameters
    ----------
    alpha : float
        The interval grows by this share of its length at either end.
    """
    draws = context.rng.random((2, *first.genes.shape))
    return _blend(first.genes, second.genes, draws, alpha, out=draws)


@crossover(genomes=[NUMERIC])
def weighted_blx(
    first: Population, second: Population, context: Context, *, alpha: NonNegative = 0.5
) -> Array:
    """The fitness-weighted BLX-α of the response-surface paper, for dual genes.

    Where the parents agree on whether a term is present, both children get that as a selector of
    exactly 0 or 1, and blended coefficients. Elsewhere each child copies the dual gene from the
    first parent with chance F₁/(F₁+F₂), and else from the second. If a score is negative, as a
    minimised cost's is, the better parent gets 2/3. Without selectors, this is `blx`.

    Parameters
    ----------
    alpha : float
        As in `blx`.
    """
    genome = context.genome
    if "selectors" not in genome or "coefficients" not in genome:
        return blx.kernel(first, second, context, alpha=alpha)
    selectors, coefficients = genome["selectors"], genome["coefficients"]
    present = first.genes[:, selectors] >= PRESENT
    disputed = np.flatnonzero(present != (second.genes[:, selectors] >= PRESENT))
    draws = draw_shares(context.rng, (2, *present.shape), first.genes.dtype)
    # One draw serves either branch, since a gene takes only one of them.
    lots = draws.reshape(2, -1).take(disputed, axis=1)

    children = np.empty((2, *first.genes.shape), first.genes.dtype)
    if len(genome.blocks) > 2:
        children[:] = first.genes, second.genes
    children[:, :, selectors] = present
    one, other = first.genes[:, coefficients], second.genes[:, coefficients]
    _blend(one, other, draws, alpha, out=children[:, :, coefficients])
    if len(disputed):
        _inherit(children, first, second, disputed, lots, genome)
    return children


def _inherit(
    children: Array,
    first: Population,
    second: Population,
    disputed: Array,
    lots: Array,
    genome: Genome,
) -> None:
    """Copy the disputed dual genes whole, each child from the parent that its lot names."""
    n_terms = genome["selectors"].stop - genome["selectors"].start
    pairs = disputed // n_terms
    starts = np.array(
        [genome[block.name].start for block in genome.blocks if block.size == n_terms]
    )
    places = disputed + pairs * (genome.size - n_terms) + starts[:, None]
    from_second = lots >= first_share(first.score, second.score).take(pairs)
    # Choosing by the bits is exact, and several times quicker than np.where on a random mask.
    bits = np.dtype(f"u{children.itemsize}")
    one, other = first.genes.take(places).view(bits), second.genes.take(places).view(bits)
    other ^= one
    for child, switched in zip(children, from_second, strict=True):
        child.reshape(-1).view(bits)[places] = one ^ (other * switched)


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

    Parameters
    ----------
    eta : float
        The greater, the nearer children stay to their parents.
    rate : float
        The chance that a gene is crossed.
    """
    one, other = first.genes.copy(), second.genes.copy()
    crossed = (context.rng.random(one.shape) < rate) & (np.abs(one - other) > 1e-14)
    places = np.flatnonzero(crossed)
    genes, pair = places % one.shape[1], (one.take(places), other.take(places))
    lesser, greater = np.minimum(*pair), np.maximum(*pair)
    draws, sides = context.rng.random((2, len(places)))
    # Half the children's distance on each side, from the spread's distribution cut at the bound.
    room = np.array([lesser - context.genome.low[genes], context.genome.high[genes] - greater])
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

    Parameters
    ----------
    rate : float
        The chance that a gene is swapped.
    """
    genome = context.genome
    parts = len(genome.blocks) if genome.interleaved else 1
    swapped = np.tile(context.rng.random((len(first), genome.size // parts)) < rate, parts)
    return np.where(swapped, second.genes, first.genes), np.where(
        swapped, first.genes, second.genes
    )


def _blend(one: Array, other: Array, draws: Array, alpha: float, out: Array) -> Array:
    """Turn uniform `draws`, which are overwritten, into points of the widened interval."""
    gap = other - one
    draws *= gap * (1 + 2 * alpha)
    gap *= alpha
    return np.add(draws, np.subtract(one, gap, out=gap), out=out)


def first_share(one: Array, other: Array) -> Array:
    """The chance that a disputed gene comes from the first parent."""
    if min(one.min(), other.min()) > 0 and max(one.max(), other.max()) < _SUMMABLE:
        return one / (one + other)
    by_rank = 0.5 + ((one > other).astype(float) - (one < other)) / 6
    with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
        ratio = one / (one + other)
    return np.where((one >= 0) & (other >= 0) & np.isfinite(ratio), ratio, by_rank)
