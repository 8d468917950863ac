"""Where a table starts: which of its first rows are a title, the names, units or data."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import takewhile

import numpy as np

from evoframe._support.messages import warn
from evoframe.data.cells import is_date, is_gap, is_number, is_word, to_number
from evoframe.data.grid import Row, fold

_MOST_ROWS_ABOVE = 50
_JUDGED_COLUMNS = 300
_YEAR = re.compile(r"(19|20)\d\d")


class Profile:
    """What each column usually holds, learnt from the first rows of a file."""

    def __init__(self, rows: Sequence[Row]) -> None:
        body = [row.cells for row in rows[len(rows) // 2 :]]
        widths = Counter(map(len, body))
        self.width = max(widths, key=lambda width: (widths[width], width))
        self.n_used = sum(any(map(str.strip, _column(body, j))) for j in range(self.width))
        judged = range(min(self.width, _JUDGED_COLUMNS))
        self._numeric = [_is_numeric(_column(body, j)[-20:]) for j in judged]
        self._counts = [Counter(_column([row.cells for row in rows], j)) for j in judged]

    def likeness(self, row: Row) -> float:
        """Return a vote of the cells: positive for a row of data, negative for a row of names."""
        vote = 0.0
        for cell, numeric, counts in zip(row.cells, self._numeric, self._counts, strict=False):
            if _says_nothing(cell):
                continue
            if numeric:
                vote += -1 if is_word(cell) else 1
            elif counts[cell.strip()] > 1:
                vote += 1
            elif len(counts) <= counts.total() / 2:
                vote -= 0.5
        return vote

    def is_caption(self, row: Row) -> bool:
        """Say whether a row has only words where numbers belong, as a row of units has."""
        marks = [cell.strip() for cell in row.cells if cell.strip()]
        if len(marks) > 1 and not "".join(marks).strip("-–=:"):  # a rule, or "no unit"
            return True
        cells = [
            cell
            for cell, numeric in zip(row.cells, self._numeric, strict=False)
            if numeric and not _says_nothing(cell)
        ]
        return bool(cells) and all(map(is_word, cells)) and self.likeness(row) < 0

    def is_title(self, row: Row) -> bool:
        """Say whether a row is text that doesn't span the table."""
        filled = [cell for cell in row.cells if cell.strip()]
        narrow = len(row.cells) != self.width or len(filled) <= self.n_used / 2
        lone = len(filled) == 1 or len(row.cells) < self.width
        return narrow and is_word(filled[0]) and (lone or self.likeness(row) <= 0)

    def is_new(self, row: Row) -> bool:
        """Say whether none of a row's cells comes again in its column."""
        pairs = zip(row.cells, self._counts, strict=False)
        return all(counts[cell.strip()] == 1 for cell, counts in pairs if cell.strip())


def _says_nothing(cell: str) -> bool:
    """An infinity, as R and pandas write it, is no more a name than a gap is."""
    return is_gap(cell) or cell.strip().removeprefix("-") in ("Inf", "inf")


def find_named_header(rows: Sequence[Row], expected: Sequence[str]) -> int | None:
    """Return the position of the row that holds the most of the expected names, if any does."""
    wanted = set(map(fold, expected))
    hits = [len(wanted & set(map(fold, row.cells))) for row in rows[:_MOST_ROWS_ABOVE]]
    # A word or number may equal a name by chance, but hardly half of them.
    return hits.index(max(hits)) if max(hits) > len(wanted) / 2 else None


def find_header(rows: Sequence[Row], profile: Profile, spaced: bool, sure: bool) -> int | None:
    """Return the position of the row of names, or None. The user may be `sure` there is one."""
    top = rows[:_MOST_ROWS_ABOVE]
    votes = [-1 if profile.is_title(row) else profile.likeness(row) for row in top]
    runs = (i for i, vote in enumerate(votes) if vote > 0 and min(votes[i : i + 3]) >= 0)
    start = next(runs, len(top))
    candidates = {
        position: _count_names(row)
        for position, row in enumerate(top[:start])
        if _may_be_header(row, profile, spaced)
    }
    if not candidates:
        return None if sure else _find_numbers_for_names(rows, start, profile)
    best = [position for position, n in candidates.items() if n == max(candidates.values())]
    if profile.n_used <= 3 and start < len(top):
        # Lines of export details are as wide as a narrow table, but an empty line follows them.
        below_gap = [i for i in best if i and rows[i].line > rows[i - 1].line + 1]
        best = below_gap or best
    all_words = start == len(top) and len(rows) > 1 and not profile.is_caption(rows[best[0]])
    return _doubted(rows, best[0]) if all_words and not sure else best[0]


def join_levels(
    rows: Sequence[Row], position: int, profile: Profile, expected: Sequence[str]
) -> tuple[Row, int, int]:
    """Return the names, and where their rows start and end, for a header of one row or several.

    A neighbouring row is part of the header if it tells more columns apart.
    """
    first, end = position, position + 1
    names = [cell.strip() for cell in rows[position].cells]
    counts = Counter(names)
    as_fitted = any(counts[name] > 1 for name in expected)
    while not as_fitted and end < len(rows) - 1 and _is_lower_level(rows[end], names, profile):
        joined = _joined(names, rows[end].cells)
        if _n_distinct(joined[1:]) <= _n_distinct(names[1:]):  # units don't name an index
            break
        names, end = joined, end + 1
    while not as_fitted and first and rows[first - 1].line == rows[first].line - 1:
        upper = rows[first - 1].cells
        joined, start = _joined(upper, names), int(_n_distinct(upper) < 2)  # nor does a title
        is_detail = len(upper) != len(names) or upper[0].strip().endswith(":")
        if is_detail or _n_distinct(joined[start:]) <= _n_distinct(names[start:]):
            break
        names, first = joined, first - 1
    if (first or end > first + 1) and end < len(rows) - 1:
        # Below the levels, pandas gives the names of its index a row of their own.
        labels = list(takewhile(is_word, rows[end].cells))
        rest, free = rows[end].cells[len(labels) :], names[: len(labels) - (end > first + 1)]
        if labels and len(rest) > 1 and not "".join(rest + free).strip():
            names, end = labels + names[len(labels) :], end + 1
    return Row(rows[position].line, names if end > first + 1 else rows[position].cells), first, end


def _is_lower_level(row: Row, upper: list[str], profile: Profile) -> bool:
    """Say whether a row holds names, or numbers that come again under each name above."""
    counts = Counter(filter(None, map(str.strip, row.cells)))
    again = len(counts) > 1 and min(counts.values()) > 1 and profile.is_new(row)
    return len(row.cells) == len(upper) and (again or profile.is_caption(row))


def _joined(upper: list[str], lower: list[str]) -> list[str]:
    """Put the name of each group, which may be written only once, before its columns' names."""
    lower = [name.strip() for name in lower]
    counts = Counter(lower)
    last = max((j for j, name in enumerate(lower) if name and counts[name] > 1), default=-1)
    names, group = [], ""
    for j, (above, name) in enumerate(zip(map(str.strip, upper), lower, strict=False)):
        group = above or group
        prefix = group if above or (name and (j <= last or last < 0)) else ""
        names.append(name if prefix == name else f"{prefix} {name}".strip())
    return names


def _n_distinct(names: list[str]) -> int:
    return len({name.strip() for name in names} - {""})


def _doubted(rows: Sequence[Row], position: int) -> int:
    warn(f"Took line {rows[position].line} for column names. If it is data, pass --no-header.")
    return position


def _may_be_header(row: Row, profile: Profile, spaced: bool) -> bool:
    if spaced:  # a title splits into words too, so only its width tells it from names
        return len(row.cells) in (profile.width, profile.width - 1) and profile.likeness(row) <= 0
    n_filled = sum(bool(cell.strip()) for cell in row.cells)
    beside_index = n_filled == profile.n_used - 1 and not row.cells[0].strip()
    spans = n_filled > profile.n_used / 2 or (n_filled > 1 and profile.is_caption(row))
    return (spans or beside_index) and profile.likeness(row) <= 0


def _count_names(row: Row) -> int:
    names = {cell.strip() for cell in row.cells}
    return sum(is_word(name) and not name.endswith(":") and name[0] != "#" for name in names)


def _find_numbers_for_names(rows: Sequence[Row], start: int, profile: Profile) -> int | None:
    """Years, wavelengths and pandas' 0, 1, 2 look like data, but they run in order."""
    if len(rows) < start + 2:
        return None
    cells = [cell.strip() for cell in rows[start].cells[:_JUDGED_COLUMNS]]
    body = [row.cells for row in rows[start + 1 : start + 31]]
    if sum(is_date(c) and any(map(is_number, _column(body, j))) for j, c in enumerate(cells)) > 1:
        return _doubted(rows, start)
    steps = _steps(cells)
    if not steps or any(map(is_date, cells)):
        return None
    numbers = [(j, cell) for j, cell in enumerate(cells) if is_number(cell)]
    foreign = np.mean([_is_foreign(cell, _column(body, j)) for j, cell in numbers]) > 0.7
    usual = any(_steps(row[:_JUDGED_COLUMNS]) == steps for row in body[:3])
    ordered = (min(steps) > 0 or max(steps) < 0) and not usual
    even, long = ordered and np.allclose(steps, steps[0]), len(steps) > 3
    years = all(_YEAR.fullmatch(cell) for _, cell in numbers)
    counts = even and steps[0] == 1 and "0" in cells[:2]
    signs = (
        even and (long or years),
        foreign and (years or even or long) and (len(steps) > 1 or counts),
        (even or long)
        and steps[0] > 0
        and any(map(is_word, cells))
        and profile.is_new(rows[start]),
        counts and any("." in cell for cell in body[0]),
    )
    if ordered and any(signs):
        return _doubted(rows, start)
    alone = long and ordered and all(np.ptp(np.sign(_steps(row) or [0])) == 2 for row in body[:5])
    if alone or (foreign and len(body) > 2) or (even and (counts or len(steps) > 1)):
        warn(f"Took line {rows[start].line} for data. If it holds column names, pass --header.")
    return None


def _is_foreign(cell: str, below: list[str]) -> bool:
    """Say whether a number is far from those below it, or the only one without decimals."""
    values = [value for value in map(_value, below) if not np.isnan(value)]
    if not values:
        return True
    middle, width = (max(values) + min(values)) / 2, max(values) - min(values)
    fractions = sum(value % 1 > 0 for value in values) > 0.7 * len(values)
    return abs(_value(cell) - middle) > 2 * width > 0 or (fractions and cell.isdecimal())


def _value(cell: str) -> float:
    return to_number(cell, "," if np.isnan(to_number(cell)) else ".")


def _steps(cells: list[str]) -> list[float]:
    return np.diff([value for value in map(_value, cells) if not np.isnan(value)]).tolist()


def _column(rows: Sequence[list[str]], position: int) -> list[str]:
    return [cells[position].strip() for cells in rows if position < len(cells)]


def _is_numeric(cells: Sequence[str]) -> bool:
    words = [is_word(cell) for cell in cells if not is_gap(cell)]
    return sum(words) < len(words) / 2
