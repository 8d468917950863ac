"""The arithmetic of the response-surface paper's crossover, on dual genes.

A dual gene is a selector and a coefficient. Moving them is most of a run's time, so this works on
contiguous arrays and writes each child once.
"""

import numpy as np

from evoframe._support.arrays import Array
from evoframe._support.randomness import draw_shares

# A term is in the model at this selector and above.
PRESENT = 0.5
# Beyond this share of disputed genes, a pass over all is quicker than picking them out.
_FEW = 0.06


def cross_dual(
    parents: Array,
    share: Array,
    alpha: float,
    rng: np.random.Generator,
    out: Array,
    limits: tuple[float, float] | None = None,
) -> None:
    """Write the children of `weighted_blx` to `out`.

    Parameters
    ----------
    parents : contiguous array of shape (2, 2, pairs, terms)
        Selectors and then coefficients, each of the first and the second parents. It is spoilt.
    share : array of shape (pairs,)
        The chance that a disputed gene comes from the first parent.
    out : contiguous array of shape (2, pairs, 2, terms)
        The first and the second children, each with its selectors and then its coefficients.
    limits : (float, float), optional
        Blended coefficients are clipped to these.
    """
    selectors, coefficients = parents
    present = selectors >= PRESENT
    disputed = present[0] != present[1]
    n_disputed = np.count_nonzero(disputed)
    # One draw serves either branch, since a gene takes only one of them.
    draws = draw_shares(rng, selectors.shape, parents.dtype)
    if many := n_disputed > _FEW * disputed.size:
        from_second = draws >= as_draws(share, draws.dtype)[:, None]
    elif n_disputed:
        places = disputed.ravel().nonzero()[0]
        pairs = places // disputed.shape[1]
        from_second = draws.reshape(2, -1).take(places, axis=1) >= share.take(pairs)
    blend(coefficients[0], coefficients[1], draws, alpha)
    if limits:
        draws.clip(*limits, out=draws)
    if many:
        from_second &= disputed
        agreed = ~disputed
        _choose(selectors, present[0].astype(parents.dtype), agreed, from_second, out[:, :, 0])
        _choose(coefficients, draws, agreed, from_second, out[:, :, 1])
        return
    out[:, :, 0], out[:, :, 1] = present[0].astype(parents.dtype), draws
    if n_disputed:
        inherited = parents.reshape(2, -1).take(places + disputed.size * from_second, axis=1)
        n_terms = disputed.shape[1]
        starts = np.array([[[0], [out[0].size]], [[n_terms], [out[0].size + n_terms]]])
        out.put(starts + (places + pairs * n_terms), inherited)


def blend(one: Array, other: Array, draws: Array, alpha: float) -> Array:
    """Overwrite uniform `draws` with points of the parents' widened interval, as BLX-α does."""
    gap = other - one
    draws *= gap * (1 + 2 * alpha)
    gap *= alpha
    draws += np.subtract(one, gap, out=gap)
    return draws


def as_draws(share: Array, dtype: np.dtype) -> Array:
    """The least draw that reaches each share. Those of single precision are multiples of 2⁻²⁴."""
    return (np.ceil(share * 2**24) / 2**24).astype(dtype) if dtype == np.float32 else share


def _choose(parents: Array, new: Array, agreed: Array, from_second: Array, out: Array) -> None:
    """Give each child the `new` value where the parents agree, and elsewhere one of theirs."""
    # Choosing by the bits is exact, and several times quicker than np.where on a random mask.
    bits = np.dtype(f"u{parents.itemsize}")
    (one, other), chosen = parents.view(bits), new.view(bits)
    other ^= one
    chosen ^= one
    chosen *= agreed
    chosen ^= one
    switches = from_second.astype(bits)
    switches *= other
    np.bitwise_xor(chosen, switches, out=out.view(bits))
