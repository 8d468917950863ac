"""Rows of totals, subtotals and means, known by their arithmetic.

Subtotals cut a table into groups that each end (or begin) with their sum. Any row of small numbers
may equal a sum by accident, so each such reading is judged by the chance of that accident.
"""

import re
from collections import Counter
from dataclasses import replace
from functools import cached_property
from math import prod

import numpy as np

from evoframe._support.messages import warn
from evoframe.data.cells import is_number, is_word
from evoframe.data.grid import BREAK, Column, Grid, on_lines, quote
from evoframe.data.numerals import parse_numbers, weigh_marks

# Chances of an accident: below the first the rows are skipped, below the second they get a warning.
_CERTAIN, _DOUBTFUL, _HOPELESS = 3e-3, 3e-2, 1e5
_LABELLED, _UNEXPLAINED = 1 / 30, 10  # what a label, or a row in no group, does to the chance
_EDGE = 3  # rows of other statistics that may lie beyond a total
_MOST_COLUMNS, _MOST_CELLS = 40, 1_000_000
_TOTAL = re.compile(r"(grand |sub)?(totals?|sum|summe|gesamt|totale|totaal):?", re.I)

Group = tuple[int, int]  # the rows from the first number up to their total, which is the second


def without_totals(grid: Grid, decimal: str | None) -> Grid:
    """Leave out the rows that sum up other rows, with a warning."""
    numeric = [column for column in grid.columns if _holds_numbers(column)]
    half = min(_MOST_COLUMNS, max(8, _MOST_CELLS // len(grid.lines))) // 2
    numeric = numeric[:half] + numeric[half:][-half:]
    values = [parse_numbers(c, decimal or weigh_marks(c).mark or ".") for c in numeric]
    labels = _Labels(grid.columns)
    kept = np.arange(len(grid.lines))
    while values and len(kept) > 2:  # each round removes one level of totals
        table = _Numbers(np.column_stack(values)[kept], kept, labels)
        upside_down = _Numbers(table.cells[::-1], kept[::-1], labels)
        chance, rows = min(table.find_totals(), upside_down.find_totals(), table.find_mean())
        if chance > _CERTAIN:
            if chance < _DOUBTFUL and len(rows) == 1:
                warn(f"Line {grid.lines[rows[0]]} may sum up the others. If so, delete it.")
            break
        kept = np.setdiff1d(kept, rows, assume_unique=True)
    while len(kept) > 1 and _is_called_total(grid.columns, kept):
        kept = kept[:-1]
    if len(kept) == len(grid.lines):
        return grid
    skipped = np.setdiff1d(np.arange(len(grid.lines)), kept)
    text = " ".join(" ".join(column.cells()[skipped[0]] for column in grid.columns[:9]).split())
    warn(f"Skipped {on_lines(grid.lines[skipped].tolist())} ({quote(text)}): a total or a mean.")
    packed = (BREAK.join(np.array(c.cells(), dtype=object)[kept]) for c in grid.columns)
    columns = [replace(c, packed=cells) for c, cells in zip(grid.columns, packed, strict=True)]
    return replace(grid, columns=columns, lines=grid.lines[kept])


def _holds_numbers(column: Column) -> bool:
    cells = column.packed[:400].split(BREAK)[:9]
    return sum(map(is_number, cells)) > sum(map(is_word, cells))


def _is_called_total(columns: list[Column], kept: np.ndarray) -> bool:
    """A last row that calls itself a total is one, even if rows have been deleted since."""
    beyond = columns[0].packed.count(BREAK) - kept[-1]
    cells = [column.packed.rsplit(BREAK, beyond + 1)[-beyond - 1].strip() for column in columns]
    first, *others = [position for position, cell in enumerate(cells) if cell]
    # In a short file, "Average" may well be a category that comes only once.
    mean = cells[first].lower() in ("average", "mean") and len(kept) > 30
    if len(columns) == 1 or not (mean or _TOTAL.fullmatch(cells[first])):
        return False
    alone = sum(cell.strip() == cells[first] for cell in columns[first].cells()) == 1
    return alone and not any(is_word(cells[position]) for position in others)


class _Labels:
    """Tells whether rows stand out by their text, as totals nearly always do."""

    def __init__(self, columns: list[Column]) -> None:
        self._columns = columns[:6] + columns[6:][-2:]

    @cached_property
    def _counted(self) -> list[tuple[list[str], Counter[str], bool]]:
        cells = [[*map(str.strip, column.cells())] for column in self._columns]
        numeric = map(_holds_numbers, self._columns)
        return list(zip(cells, map(Counter, cells), numeric, strict=True))

    def set_apart(self, rows: list[int]) -> bool:
        """Say whether, in some column, these rows have blanks or words that others lack."""
        for cells, counts, numeric in self._counted:
            own = Counter(cells[row] for row in rows)
            names_each_row = not numeric and len(counts) - len(own) > 0.7 * (len(cells) - len(rows))
            if all(
                counts[cell] <= n + (not cell and len(rows) > 1)
                and (not cell or (is_word(cell) and not names_each_row))
                for cell, n in own.items()
            ):
                return True
        return False


class _Numbers:
    """The numeric columns of some `rows` of a table, searched for totals below their groups."""

    def __init__(self, cells: np.ndarray, rows: np.ndarray, labels: _Labels) -> None:
        self.cells, self._rows, self._labels = cells, rows, labels
        self._values = np.where((np.abs(cells) > 1e-50) & (np.abs(cells) < 1e50), cells, 0)
        self._running = np.vstack([np.zeros(cells.shape[1]), self._values.cumsum(axis=0)])
        # The step that each column is rounded to, such as 0.01 or 5.
        scale = 10 ** (11 - np.ceil(np.log10(np.abs(self._values).max(axis=0) + 1e-100)))
        digits = np.round(self._values * scale).astype(np.int64)
        self._steps = np.maximum(np.gcd.reduce(digits, axis=0), 1) / scale

    def find_totals(self) -> tuple[float, list[int]]:
        """Return the chance of an accident and the rows, for the likeliest set of totals."""
        readings = set()
        for column, running in enumerate(self._running.T):
            order = np.argsort(running, kind="stable")
            ranked = running[order]
            for beyond in range(min(_EDGE, len(self.cells) - 2)):
                readings.add(self._groups(column, order, ranked, beyond))
        return min(map(self._judge, readings - {()}), default=(1.0, []))

    def find_mean(self) -> tuple[float, list[int]]:
        """Return the same for a last row of means. Without a label, it may be an imputed row."""
        last, others = self.cells[-1], np.ma.masked_invalid(self.cells[:-1])
        filled = ~np.isnan(last)
        error = np.abs(last - others.mean(axis=0).filled(np.nan))[filled]
        width = others.ptp(axis=0).filled(0)[filled]
        rows = [int(self._rows[-1])]
        if not np.all(error <= np.minimum(self._steps[filled] / 2, width / 100) + 1e-9 * width):
            return 1.0, []
        chance = prod({*np.minimum(3 * self._steps[filled][width > 0] / width[width > 0], 1)})
        is_labelled = chance < 1 and self._labels.set_apart(rows)
        return (chance * _LABELLED, rows) if is_labelled else (1.0, [])

    def _groups(
        self, column: int, order: np.ndarray, ranked: np.ndarray, beyond: int
    ) -> tuple[Group, ...]:
        """Climb one column from total to total. Rows that fit no group soon end the attempt."""
        values, running = self._values[:, column], self._running[:, column]
        step, groups, chance = self._steps[column], [], 1.0
        row = len(values) - 1 - beyond
        while row > 0 and chance < _HOPELESS:
            total = values[row]
            wanted, slack = running[row] - total, _slack(total, step, row)
            low, high = ranked.searchsorted((wanted - slack, wanted + slack))
            starts = order[low:high][order[low:high] < row]
            if not total or not len(starts):
                row, chance = row - 1, chance * _UNEXPLAINED
                continue
            start = int(starts[np.abs(running[starts] - wanted).argmin()]) if starts.min() else 0
            groups.append((start, row))
            # Past strong evidence, a long run of rows without totals must still end the attempt.
            chance = max(chance * 3 * self._chances(start, row)[column], 1 / _HOPELESS)
            row = start - 1
        return tuple(groups) if row <= 0 else ()

    def _chances(self, start: int, row: int) -> np.ndarray:
        """Return each column's chance of so close a sum by accident; over 1 where it is no sum."""
        members, total = self._values[start:row], self._values[row]
        sums, size = self._running[row] - self._running[start], np.abs(total) + 1e-100
        error, n_terms = np.abs(total - sums), np.count_nonzero(members, axis=0)
        # A group that may start anywhere has as many tries as it has rows.
        tries = np.maximum(n_terms, 1) if start else 1
        largest = np.abs(members).max(axis=0)
        chance = tries * (2 * error + self._steps) / size * largest / size
        is_sum = error <= _slack(total, self._steps, row - start)
        is_mean = np.abs(total - sums / (row - start)) <= self._steps + size / 100
        adds_up = (n_terms > 1) & (np.abs(size - largest) > size / 50)  # and is no mere copy
        telling = np.where(adds_up, np.minimum(chance, 1), 1)
        return np.where(is_sum, telling, np.where(is_mean | np.isnan(self.cells[row]), 1, 2))

    def _judge(self, groups: tuple[Group, ...]) -> tuple[float, list[int]]:
        each = np.array([self._chances(*group) for group in groups])
        n_against = (each > 1).mean(axis=0).sum()
        # Columns that are multiples of one another are one piece of evidence.
        evidence = {round(log, 6) for log in np.log10(np.minimum(each, 1)).sum(axis=0)}
        n_left = len(self.cells) - sum(row + 1 - start for start, row in groups)
        rows = [int(self._rows[row]) for _, row in groups]
        log = sum(evidence) + n_left * np.log10(_UNEXPLAINED)
        log += len(groups) * 2 * np.log10(1 + 2 * n_against)
        if sum(evidence) < -0.3 and log < 3 * len(rows) and self._labels.set_apart(rows):
            log += len(rows) * np.log10(_LABELLED)
        elif len(rows) > 1:  # there are many ways to cut a table into groups
            log += len(rows) / 2
        elif len(self.cells) < 5 and len(evidence - {0}) < 2:
            log = max(log, np.log10(_CERTAIN) + 0.1)
        return 10 ** min(log, 0), rows


def _slack(total: np.ndarray, step: np.ndarray, n_terms: int) -> np.ndarray:
    """A total may be the sum of the figures before they were rounded."""
    size = np.abs(total)
    return np.minimum(np.maximum(step * n_terms**0.5, size / 1000), size / 100) + 1e-100
