"""Runs of nines, such as −999, that stand for a missing value."""

import math
from collections.abc import Collection

import numpy as np

from evoframe._support.messages import counted
from evoframe.data.roles import OVERRULE

NINES = (*(10.0**digits - 1 for digits in range(3, 11)), 99.9, 99.99, 999.9, 999.99, 9999.9)
NO_CODES = (-math.inf, math.inf)

STORED_NINES = [*NINES, *(float(np.float32(nines)) for nines in NINES if nines % 1)]
_FAR = 3.0  # times the farthest other value on the same side of zero


def code_limits(values: np.ndarray) -> tuple[float, float]:
    """Return the limits beyond which a run of nines, such as −999, stands for a missing value."""
    nines = is_code(values, (-99.0, 99.0))
    rest = values[~(nines | np.isnan(values))]
    if not len(rest) or rest.min() == rest.max():
        return NO_CODES
    low, high = min(float(rest.min()), 0.0), max(float(rest.max()), 0.0)
    for value in sorted(np.unique(values[nines]).tolist(), key=abs):
        is_price = 0 < value < 10 * high and np.all(np.floor(rest) % 10 == 9)  # 99, 199, 999
        if is_price or _FAR * low <= value <= _FAR * high:
            low, high = min(low, value), max(high, value)
    return max(_FAR * low, -1e300), min(_FAR * high, 1e300)


def is_code(values: np.ndarray, limits: tuple[float, float]) -> np.ndarray:
    """Return which values are runs of nines beyond the limits."""
    found = (values < limits[0]) | (values > limits[1])
    found[found] = np.isin(np.abs(values[found]), STORED_NINES)
    return found


def code_notes(subject: str, codes: np.ndarray) -> list[str]:
    """Say which codes were read as missing, if any were."""
    named = " and ".join(f"{code:.{7 if code % 1 else 15}g}" for code in np.unique(codes))
    note = f"{subject} has {named} in {counted(len(codes))}, read as missing. {OVERRULE}"
    return [note] if named else []


def coded_targets(name: str, y: np.ndarray, keep: Collection[str]) -> tuple[np.ndarray, list[str]]:
    """Return which rows have a code for their target, and so none, and a note if any have."""
    if y.dtype.kind not in "fiu" or name in keep:
        return np.zeros(len(y), dtype=bool), []
    coded = is_code(values := y.astype(float), code_limits(values))
    return coded, code_notes(f"The target {name!r}", values[coded])
