"""Whole columns of numbers, and the decimal mark that they are written with."""

import math
import re
from collections import Counter
from itertools import islice
from typing import NamedTuple

import numpy as np

from evoframe.data.cells import SWAP_MARKS, currency, is_number, to_number
from evoframe.data.grid import BREAK, Column

_MARKED_CELL = re.compile(f"(?<![^{BREAK}])[^{BREAK}.,]*+[.,][^{BREAK}]*+")
_NOT_PLAIN = re.compile(f"[^0-9.,+e {BREAK}-]")
_NOT_POINTED = re.compile(rf"[^0-9.{BREAK}-]|\.[0-9]*\.")
_DECIMAL_POINT = re.compile(r"\.(?![0-9]{3}(?![0-9]))[0-9]")  # and no mark of thousands
_AS_ONES = str.maketrans("023456789", "1" * 9)
_ENOUGH_VOTES = 25
_MOST_CELLS_ASKED = 5000


class Evidence(NamedTuple):
    """What a column shows of its decimal mark."""

    mark: str | None  # the one that its cells prove
    doubtful: str | None  # a cell such as 1,234, which has a value under both


def weigh_marks(column: Column) -> Evidence:
    """Let the cells that are numbers under only one decimal mark vote for it."""
    if "." not in column.packed and "," not in column.packed:
        return Evidence(None, None)
    if not _NOT_POINTED.search(column.packed) and _DECIMAL_POINT.search(column.packed):
        return Evidence(".", None)  # the usual case needs no vote
    votes: Counter[str] = Counter()
    doubtful, n_words = None, 0
    for found in islice(_MARKED_CELL.finditer(column.packed), _MOST_CELLS_ASKED):
        point, comma = to_number(found[0]), to_number(found[0], ",")
        if math.isnan(point) != math.isnan(comma):
            votes["." if math.isnan(comma) else ","] += 1
        elif abs(point - comma) > 0:  # the point of "5 kr." says nothing
            doubtful = doubtful or found[0].strip()
        else:
            n_words += 1
        if votes.total() >= _ENOUGH_VOTES or n_words >= 20 * _ENOUGH_VOTES:
            break
    return Evidence(max(votes, key=votes.__getitem__, default=None), doubtful)


def parse_numbers(column: Column, decimal: str) -> np.ndarray:
    """Return each cell's value, and NaN for a cell that is no finite number."""
    if decimal not in column.parsed:
        text = column.packed if decimal == "." else column.packed.translate(SWAP_MARKS)
        # Python's float is much quicker than our patterns, but would read 1_000 too.
        quickest, quick = (to_number, to_number) if "_" in text else (float, _quick_number)
        cells = text.split(BREAK)
        try:
            column.parsed[decimal] = np.fromiter(map(quickest, cells), float)
        except ValueError:
            column.parsed[decimal] = np.fromiter(map(quick, cells), float)
    values = column.parsed[decimal]
    return np.where(np.isinf(values), np.nan, values)


def currencies(column: Column) -> list[str]:
    """Return the currencies that a column's numbers are written with."""
    packed = column.packed.translate(_AS_ONES) if _NOT_PLAIN.search(column.packed) else ""
    return sorted(set(map(currency, filter(is_number, set(packed.split(BREAK))))) - {""})


def _quick_number(cell: str) -> float:
    try:
        return float(cell)
    except ValueError:
        return to_number(cell) if cell else math.nan
