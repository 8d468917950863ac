"""Where a table starts: which of its first rows are a title, the names, units or data."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from evoframe._support.messages import warn
from evoframe.data.cells import is_date, is_gap, is_word, to_number
from evoframe.data.grid import Row, fold

_MOST_ROWS_ABOVE = 50
_JUDGED_COLUMNS = 300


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
            if is_gap(cell):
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
            if numeric and not is_gap(cell)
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


def find_named_header(rows: Sequence[Row], expected: Sequence[str]) -> int | None:
    """Return the position of the row that holds the most of the expected names, if any does."""
    wanted = set(map(fold, expected))
    hits = [len(wanted & set(map(fold, row.cells))) for row in rows[:_MOST_ROWS_ABOVE]]
    # A word or number may equal a name by chance, but hardly half of them.
    return hits.index(max(hits)) if max(hits) > len(wanted) / 2 else None


def find_header(rows: Sequence[Row], profile: Profile, spaced: bool) -> int | None:
    """Return the position of the row of names, or None if the table has none."""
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
        numbered = _has_numbers_for_names(rows[start:], profile)
        return _doubted(rows, start) if numbered else None
    best = [position for position, n in candidates.items() if n == max(candidates.values())]
    if profile.n_used <= 3 and start < len(top):
        # Lines of export details are as wide as a narrow table, but an empty line follows them.
        below_gap = [i for i in best if i and rows[i].line > rows[i - 1].line + 1]
        best = below_gap or best
    all_words = start == len(top) and len(rows) > 1 and not profile.is_caption(rows[best[0]])
    return _doubted(rows, best[0]) if all_words else best[0]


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


def _has_numbers_for_names(rows: Sequence[Row], profile: Profile) -> bool:
    """Years, wavelengths and pandas' 0, 1, 2 are names that look like data, but they rise."""
    if len(rows) < 4 or any(map(is_date, rows[0].cells)):
        return False
    cells, steps = rows[0].cells, _steps(rows[0])
    if not steps or min(steps) <= 0 or any(_steps(row) == steps for row in rows[1:4]):
        return False
    even, long = np.allclose(steps, steps[0]), len(steps) > 3
    beside_a_name = any(map(is_word, cells)) and profile.is_new(rows[0])
    above_fractions = any("." in cell for cell in rows[1].cells)
    counts_from_zero = set(steps) == {1} and "0" in cells[:2]
    return (
        (even and long)
        or (beside_a_name and (even or long))
        or (counts_from_zero and above_fractions)
    )


def _steps(row: Row) -> list[float]:
    values = [value for value in map(to_number, row.cells) if not np.isnan(value)]
    return [after - before for before, after in pairwise(values)]


def _column(rows: Sequence[list[str]], position: int) -> list[str]:
    return [cells[position].strip() for cells in rows if position < len(cells)]


def _is_numeric(cells: Sequence[str]) -> bool:
    words = [is_word(cell) for cell in cells if not is_gap(cell)]
    return sum(words) < len(words) / 2
