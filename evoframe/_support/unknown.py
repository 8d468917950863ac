"""Numbers such as 99999 or -1 that are codes for "unknown", and not measurements."""

import re

import numpy as np

from evoframe._support.messages import warn

# 9, 99, -999, 99.9, -999.25, 998 for "refused" beside 999, 77 and 888, and small negatives.
_USUAL = re.compile(r"-?(9+(\.9+|\.25)?|9+[5-8]|88+|77+)|-[1-9]")
_NINES = [-1, -9, *(sign * (10**digits - 1) for digits in range(2, 13) for sign in (1, -1))]
_MOST_CODES = 4


def warn_of_codes(subject: str, values: np.ndarray) -> bool:
    """Name the values that look like codes, whatever their share. Say whether there were any."""
    distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    n_high = _count_codes(distinct, counts)
    distinct, counts, codes = distinct[: -n_high or None], counts[: -n_high or None], distinct
    n_low = _count_codes(distinct[::-1], counts[::-1])
    found = [*codes[:n_low], *codes[len(distinct) :]] or _spikes(distinct, counts)
    if not found:
        return False
    named = [f"{code:.15g}" for code in found]
    rest = codes[~np.isin(codes, found)]
    warn(
        f"{subject} has {' and '.join(named)}, apart from its other values "
        f"({rest[0]:g} to {rest[-1]:g}). If that means unknown, mark it as missing "
        f"({' '.join(f'--missing={code}' for code in named)})."
    )
    return True


def _spikes(distinct: np.ndarray, counts: np.ndarray) -> list[float]:
    """Return the codes that no gap gives away, as 9999 among incomes or -1 among ages."""
    found = []
    for j in np.flatnonzero(np.isin(distinct, _NINES) & (counts > 1) & (len(distinct) > 1)):
        others = counts[(distinct != distinct[j]) & (distinct != 0)]
        common = len(others) >= 10 and counts[j] > 2 * others.max() + 2
        outermost, long = j in (0, len(distinct) - 1), abs(distinct[j]) >= 999
        only_negative = j == 0 and distinct[0] < 0 < distinct[1] and len(others) > 3
        towering = common and counts[j] > 10 * others.max()
        if only_negative or towering or sum((common, outermost, long)) > 1:
            found.append(distinct[j])
    return found if len(found) < len(distinct) else []


def _count_codes(distinct: np.ndarray, counts: np.ndarray) -> int:
    """Return how many of the last values, in rising or falling order, are codes."""
    for n_codes in range(min(_MOST_CODES, len(distinct) - 2), 0, -1):
        rest, codes = distinct[:-n_codes], distinct[-n_codes:]
        # A code at the other end must not widen the range.
        inner = rest[len(rest) > 3 and bool(_USUAL.fullmatch(f"{rest[0]:.15g}")) :]
        gap, width = abs(codes[0] - rest[-1]), abs(inner[-1] - inner[0])
        repeats = counts[-n_codes:]
        if all(_USUAL.fullmatch(f"{code:.15g}") for code in codes):
            if -9 <= codes[0] < 0 and rest[-1] < 0:  # as ordinary as the other negatives
                continue
            apart = gap > width / 4 and gap > 3 * np.median(np.abs(np.diff(inner)))
            only_negative = codes[0] < 0 <= rest[-1] and len(rest) > 10
            # In a long tail, a lone 99 is far from its neighbour by chance.
            lone = apart and gap > 3 * width and (abs(codes[0]) >= 99 or counts.sum() >= 20)
            if lone or sum((apart, only_negative, repeats.max() > 1)) > 1:
                return n_codes
        elif n_codes == 1 and len(rest) > 10 and repeats[0] > 2 and gap > 3 * width:
            return 1
    return 0
