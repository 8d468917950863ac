"""Mistyped numbers: a few inputs or targets that lie far beyond the tail of the others."""

import math

import numpy as np

_FEWEST_ROWS = 12
_MOST_SLIPS = (3, 0.02)  # on one side of an input: so many, or this share of the rows
_GAP = 2.0
_ROWS_PER_SLIP = 200  # in a target; where far values are commoner, they are its tail
_LEAST_RATIO = 8.0  # of a slip's error to the next
_TAIL_SCALES = 6.0


def plausible_range(values: np.ndarray) -> tuple[float, float]:
    """Return the range of an input without its few far values."""
    ordered = np.sort(values)
    if len(ordered) < _FEWEST_ROWS:
        return float(ordered[0]), float(ordered[-1])
    count, share = _MOST_SLIPS
    most = min(max(count, int(share * len(ordered))), len(ordered) // 10)
    n_high, n_low = _count_far(ordered, most), _count_far(-ordered[::-1], most)
    return float(ordered[n_low]), float(ordered[-1 - n_high])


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


def mistyped_targets(y: np.ndarray, predicted: np.ndarray | None = None) -> np.ndarray:
    """Return which targets lie far from their predictions, or else from the median."""
    slips, median = np.zeros(len(y), dtype=bool), np.median(y)
    rows = np.flatnonzero(y != median)  # the zeros of a sparse target say nothing of its tail
    means = np.full(len(y), median) if predicted is None else np.nan_to_num(predicted, nan=median)
    errors = np.abs(y - means)
    for sizes in [errors, errors / means] if means.min() > 0 else [errors]:
        slips[rows[_beyond_tail(sizes[rows])]] = True
    # A row agrees with the equation if that takes it much of the way, or far beyond the others.
    reach = np.minimum(np.abs(y - median) / 2, _GAP * np.abs(means[~slips] - median).max())
    agrees = (errors < np.abs(y - median)) & (np.abs(means - median) > reach)
    return slips & (errors > y[~slips].std()) & ~agrees


def _beyond_tail(sizes: np.ndarray) -> np.ndarray:
    """The positions of the few sizes that are too large to belong to the tail of the others.

    In a Pareto tail, the logarithm of the ratio of the two largest values is exponential, with a
    mean that Hill's estimator gives.
    """
    order, n_tail = np.argsort(-sizes), min(max(len(sizes) // 10, 5), 100)
    logs = np.log(sizes[order].clip(1e-300, 1e300))
    most = min(max(_MOST_SLIPS[0], len(sizes) // _ROWS_PER_SLIP), (len(sizes) + 2) // 10)
    for count in range(most, 0, -1):
        hill = logs[count : count + n_tail].mean() - logs[count + n_tail]
        if logs[count - 1] - logs[count] > max(math.log(_LEAST_RATIO), _TAIL_SCALES * hill):
            return order[:count]
    return order[:0]
