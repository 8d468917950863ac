"""Columns of dates, and the order of day and month that they are written in."""

import re
from collections.abc import Iterable, Sequence
from datetime import date

import numpy as np
import pandas as pd

from evoframe._support.messages import warn
from evoframe.data.cells import is_date, is_gap
from evoframe.data.grid import cite

_DAY_AND_MONTH = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)\b,?")
# Jan-24 may be a day or a month, and 10:30 has no day at all.
_WITH_YEAR = re.compile(r"(?<![\d.,+:])\d{4}|^\d\d?[- ]?[a-z]+[- ]?\d\d\b", re.I)
_ZONE = re.compile(r"(:\d\d(?:[.,]\d+)?) ?(?:z|utc|[+-]\d\d(?::?\d\d)?)$", re.I)
_ADVICE = "write the dates as 2024-01-31"


def are_dates(cells: Sequence[str]) -> bool:
    """Say whether most of a column's cells look like dates."""
    filled = list(filter(None, cells))
    sample = [cell for cell in filled[:: len(filled) // 200 + 1] if not is_gap(cell)]
    return sum(map(is_date, sample)) > len(sample) / 2


def shown_orders(cells: Iterable[str]) -> set[bool]:
    """Return True if a date shows that the day comes first, and False if one shows the month."""
    return {
        int(found[3]) <= 12
        for found in filter(None, map(_DAY_AND_MONTH.match, set(cells)))
        if (int(found[1]) > 12) != (int(found[3]) > 12) or found[2] == "."
    }


def read_dates(
    name: str, cells: list[str], lines: np.ndarray, day_first: bool | None, required: bool
) -> pd.Series | None:
    """Return each cell's date and local time. If that cannot be done, raise if it is `required`."""
    codes, distinct = pd.factorize(np.array(cells, dtype=object))
    numeric = list(filter(None, map(_DAY_AND_MONTH.match, distinct)))
    swappable = [found.string for found in numeric if 12 >= int(found[1]) != int(found[3]) <= 12]
    if swappable and day_first is None:
        problem = (
            f"Column {name!r} has {cite(cells, [cells.index(swappable[0])], lines)}, where day and "
            f"month could be swapped. To use it, {_ADVICE}."
        )
        if required:
            raise ValueError(problem)
        warn(problem)
        return None
    plain = [_plain(cell, bool(day_first)) for cell in distinct]
    times = pd.Series(pd.to_datetime(plain, format="mixed", errors="coerce")[codes], name=name)
    strays = [row for row in np.flatnonzero(times.isna()).tolist() if not is_gap(cells[row])]
    if not required and len(strays) > min(max(1, len(cells) / 50), times.count() / 2):
        return None
    if strays:
        warn(
            f"Column {name!r} holds dates, but also {cite(cells, strays, lines)}, read as missing."
        )
    if short := next((found.string for found in numeric if len(found[4]) == 2), None):
        read = str(times[cells.index(short)])[:10]
        warn(f"In column {name!r}, read {short!r} as {read}. If that is wrong, {_ADVICE}.")
    return times


def full_year(year: int) -> int:
    """Place a two-digit year within the last 80 years or the next 20, as Java and Weka do."""
    earliest = date.today().year - 80
    return earliest + (year - earliest) % 100


def _plain(cell: str, day_first: bool) -> str | None:
    """Write a date so that pandas has nothing to guess, or return None if it is no whole date."""
    if not is_date(cell):
        return None
    if found := _DAY_AND_MONTH.match(cell):
        day, month = int(found[1]), int(found[3])
        if month > 12 or (day <= 12 and not day_first):
            day, month = month, day
        year = found[4] if len(found[4]) == 4 else full_year(int(found[4]))
        cell = f"{year}-{month:02}-{day:02}{cell[found.end() :]}"
    return _ZONE.sub(r"\1", cell) if _WITH_YEAR.search(cell) else None
