"""Values that lie so far from the rest of a column that they are probably mistyped."""

from collections.abc import Callable

import numpy as np

from evoframe._support.messages import warn
from evoframe._support.unknown import warn_of_codes

_SWAMPING = 20  # the factor by which outliers must widen a column's spread to be reported
_ROWS_PER_OUTLIER = 20
_FEWEST_ROWS = 12
_MOST_SLIPS = (3, 0.02)  # on one side: so many, or this share of the rows
_GAP = 2.0


def plausible_range(
    name: str, values: np.ndarray, spell: Callable[[float], str] = "{:g}".format
) -> tuple[float, float]:
    """The range of a column without its few far values, of which it warns."""
    ordered = np.sort(values)
    if len(ordered) < _FEWEST_ROWS:
        return float(ordered[0]), float(ordered[-1])
    count, share = _MOST_SLIPS
    most = min(max(count, int(share * len(ordered))), len(ordered) // 10)
    n_high, n_low = _count_far(ordered, most), _count_far(-ordered[::-1], most)
    low, high = float(ordered[n_low]), float(ordered[-1 - n_high])
    if n_far := n_low + n_high:
        farthest = ordered[-1] if ordered[-1] - high > low - ordered[0] else ordered[0]
        warn(
            f"Column {name!r} lies between {spell(low)} and {spell(high)} but for {n_far:,} "
            f"row{'s' * (n_far > 1)}, as far out as {spell(farthest)}, which will not be taken at "
            "face value. Correct slips, and mark codes as missing."
        )
    return low, high


def _count_far(ordered: np.ndarray, most: int) -> int:
    """How many of the highest values lie beyond a gap much wider than the rest of the column."""
    heights = ordered[most:] - ordered[most]  # the other end may hold slips too
    inner = heights[:-most][heights[:-most] > 0]
    # In a column that is mostly one value, such as 0, the rare values are all it has to say.
    if len(inner) <= most:
        return 0
    rest, beyond = heights[-most - 1 : -1], heights[-most:]
    # The longer a column's tail, the wider the gaps that it has by nature.
    far = np.flatnonzero(beyond > _GAP * rest * np.sqrt(np.maximum(rest / np.median(inner), 2)))
    return most - int(far[0]) if len(far) else 0


def warn_of_outliers(subject: str, values: np.ndarray) -> None:
    """Speak up where a few values lie so far out that, once scaled, the rest look alike."""
    if warn_of_codes(subject, values):
        return
    if len(values) < _ROWS_PER_OUTLIER or not (width := np.ptp(values)):
        return
    shares = (values - values.min()) / width
    deviation, distances = shares.std(), np.abs(shares - shares.mean())
    far = distances > deviation
    if not 0 < (n_far := int(far.sum())) <= len(values) / _ROWS_PER_OUTLIER:
        return
    rest = values[~far]
    # In a column that is mostly one value, such as 0, the rare values are all it has to say.
    if _SWAMPING * shares[~far].std() < deviation and np.ptp(np.percentile(rest, [25, 75])):
        warn(
            f"{subject} lies between {rest.min():g} and {rest.max():g} but for {n_far:,} "
            f"row{'s' * (n_far > 1)}, as far out as {values[distances.argmax()]:g}, which will "
            "drown its other values. Correct slips, mark codes as missing, or take a logarithm."
        )
