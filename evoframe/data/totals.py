"""Rows of totals, subtotals and means, known by their arithmetic.

Subtotals cut a table into groups that each end (or begin) with their sum. Any row of small numbers
may equal a sum by accident, so each such reading is judged by the chance of that accident.
"""

import re
from collections import Counter
from dataclasses import replace
from itertools import compress
from math import prod

import numpy as np
import pandas as pd

from evoframe._support.annotations import Array
from evoframe._support.messages import warn
from evoframe.data.cells import is_number, is_word, to_number, weigh_marks
from evoframe.data.columns import Cells
from evoframe.data.grid import Grid, Row, is_text
from evoframe.data.layout import report_skipped

# Chances of an accident: below the first the rows are skipped, below the second they get a warning.
_CERTAIN, _DOUBTFUL, _HOPELESS = 3e-3, 3e-2, 1e5
_LABELLED, _UNEXPLAINED = 1 / 30, 10  # what a label, or a row in no group, does to the chance
_MOST_PARTS, _MOST_COLUMNS, _MOST_CELLS = 12, 40, 200_000
_TOTAL = re.compile(r"(?:grand |sub)?(?:total[se]?|sum|summe|gesamt|totaal):?|(average|mean)", re.I)

Group = tuple[int, int]  # the rows from the first number up to their total, which is the second
Reading = tuple[float, list[int]]  # the chance of an accident, and the lines that are totals
_NONE: Reading = (1.0, [])


def without_totals(grid: Grid) -> Grid:
    """Leave out the rows that sum up other rows, with a warning."""
    table = grid.cells
    names = grid.names[:_MOST_COLUMNS] + grid.names[_MOST_COLUMNS:][-_MOST_COLUMNS:]
    values = [_values(table[name], grid.decimal) for name in names if _vote(table[name]) > 0]
    n_searched = min(_MOST_COLUMNS, max(2, _MOST_CELLS // len(table)))
    values = sorted(values, key=_peak_to_mean)[-n_searched:]
    numbers = pd.DataFrame(dict(enumerate(values)), table.index)
    while values and len(numbers) > 2:  # each round removes one level of totals
        upright, flipped = _Search(numbers, table), _Search(numbers[::-1], table)
        chance, lines = min(upright.totals(), flipped.totals(), upright.summary())
        if chance > _CERTAIN:
            if chance < _DOUBTFUL and len(lines) == 1:
                warn(f"Line {lines[0]} may sum up other rows. If so, delete it.")
            break
        numbers = numbers.drop(lines)
    kept = numbers.index
    while len(kept) > 1 and table.shape[1] > 1 and _is_called_total(table, kept[-1]):
        kept = kept[:-1]
    if len(kept) == len(table):
        return grid
    skipped = table.index.difference(kept)
    labels = [cell for cell in table.loc[skipped[0]] if isinstance(cell, str)]
    report_skipped([Row(line, labels) for line in skipped], "as a total or a mean.")
    return replace(grid, cells=table.loc[kept])


def _vote(column: pd.Series) -> int:
    """Let a column's first different cells vote: 1 for a number, and -1 for a word."""
    cells = column.iloc[:1000].unique()[:9] if is_text(column) else ["1"]
    return sum(is_number(cell) - is_word(cell) for cell in cells)


def _values(column: pd.Series, decimal: str | None) -> Array:
    if not is_text(column):
        return column.to_numpy(float)
    cells = Cells(column)
    mark = weigh_marks(cells.texts)[0] or decimal or "."
    return np.array([to_number(cell, mark) for cell in cells.texts])[cells.codes]


def _peak_to_mean(values: Array) -> float:
    """Totals show best where some cells dwarf the usual ones."""
    usual = np.nansum(np.abs(values[:: len(values) // 1000 + 1]))
    return max(np.fmax.reduce(values), -np.fmin.reduce(values)) / usual if usual else 0


def _is_called_total(table: pd.DataFrame, line: int) -> bool:
    """A last row that calls itself a total is one, even if rows have been deleted since."""
    words = [(name, cell) for name, cell in table.loc[line].items() if is_word(str(cell))]
    if len(words) != 1 or not (found := _TOTAL.fullmatch(str(words[0][1]).strip())):
        return False
    # In a short file, "Average" may well be a category that comes only once.
    return (len(table) > 30 or not found[1]) and sum(table[words[0][0]] == words[0][1]) == 1


def _stand_out(table: pd.DataFrame, lines: list[int]) -> bool:
    """Say whether some rows have blanks or words that others lack, as totals nearly always do."""
    rows, names = table.index.get_indexer(lines), table.columns.tolist()
    for column in map(table.get, names[:6] + names[6:][-2:]):
        cells = column.to_numpy() if is_text(column) else np.where(np.isnan(column.array), "", "0")
        own = Counter(cells[rows])
        if any(cell.strip() and not is_word(cell) for cell in own):
            continue
        counts = Counter(cells)
        is_varied = len(counts) - len(own) > 0.7 * (len(cells) - len(rows))
        least = 2 if is_varied and _vote(column) < 0 else 1  # where each row has a name of its own
        spare = len(rows) > 1  # one more blank may be a grand total's
        pairs = ((cell.strip(), n, counts[cell]) for cell, n in own.items())
        if all(total == n >= least if word else total <= n + spare for word, n, total in pairs):
            return True
    return False


class _Search:
    """The numeric columns of a table, searched for totals below their groups."""

    def __init__(self, numbers: pd.DataFrame, table: pd.DataFrame) -> None:
        self._cells, self._lines, self._table = numbers.to_numpy(), numbers.index, table
        usual = (np.abs(self._cells) > 1e-50) & (np.abs(self._cells) < 1e50)
        self._values = values = np.asfortranarray(np.where(usual, self._cells, 0))
        self._running = np.pad(values, ((1, 0), (0, 0))).cumsum(axis=0)
        # A float32 writes 0.2 as 0.19999999, which must not pass for precision.
        sample = values[:: len(values) // 1000 + 1]
        coarse = _steps(sample, 5)
        noisy = np.isclose(np.round(sample / coarse) * coarse, sample, 1e-4, 0).all(axis=0)
        few = np.abs(sample).max(axis=0) < 1000 * coarse
        self._steps = np.where(few & noisy, coarse, _steps(sample, 11))

    def totals(self) -> Reading:
        """Return the likeliest set of totals."""
        readings, exact, rows = set(), Counter[Group](), np.arange(len(self._values))
        for j, (values, running) in enumerate(zip(self._values.T, self._running.T, strict=True)):
            # A group starts where the running sum is less than at its end by just its total.
            wanted, slack = running[:-1] - values, _slack(values, self._steps[j], rows)
            sums, firsts = np.unique(running, return_index=True)
            starts = firsts[np.interp(wanted, sums, np.arange(len(sums))).round().astype(int)]
            starts[np.abs(wanted) <= slack] = 0
            error = np.where((starts < rows) & (values != 0), abs(running[starts] - wanted), np.inf)
            readings.add(self._climb(j, np.where(error <= slack, starts, -1)))
            found = rows[(error <= self._steps[j] / 2) & (starts < rows - 1)]
            exact.update(zip(starts[found].tolist(), found.tolist(), strict=True))
        # Where only some groups have a subtotal, it must show in two columns.
        lone = [self._judge_lone(*group) for group, n in exact.most_common(_MOST_PARTS) if n > 1]
        return min([*map(self._judge, readings - {()}), *lone], default=_NONE)

    def _climb(self, column: int, starts: Array) -> tuple[Group, ...]:
        """Climb one column from total to total. Rows that fit no group soon end the attempt."""
        row, groups, chance = len(starts) - 1, [], 1.0
        while row > 0 and chance < _HOPELESS:
            if (start := int(starts[row])) < 0:
                row, chance = row - 1, chance * _UNEXPLAINED
                continue
            groups.append((start, row))
            # Past strong evidence, a long run of rows without totals must still end the attempt.
            chance = max(chance * 3 * self._chances(start, row)[column], 1 / _HOPELESS)
            row = start - 1
        return tuple(groups) if row <= 0 else ()

    def _chances(self, start: int, row: int) -> Array:
        """Return each column's chance of so close a sum by accident; over 1 where it is no sum."""
        members, total = self._values[start:row], self._values[row]
        sums, size = self._running[row] - self._running[start], np.abs(total) + 1e-100
        error, n_terms = np.abs(total - sums), np.count_nonzero(members, axis=0)
        largest = np.abs(members).max(axis=0)
        # A group that may start anywhere has as many tries as it has rows. Otherwise, the more
        # rows there are, the rarer one as large as their sum.
        tries = np.maximum(n_terms, 1) if start > 1 else 1 / np.maximum(n_terms - 1, 1)
        tries = np.where(largest < size, tries, np.maximum(tries, 1))
        chance = tries * (2 * error + self._steps) / size * largest / size
        is_sum = error <= _slack(total, self._steps, row - start)
        is_mean = np.abs(total - sums / (row - start)) <= self._steps + size / 100
        adds_up = (n_terms > 1) & (np.abs(size - largest) > size / 50)  # and is no mere copy
        telling = np.where(adds_up, np.minimum(chance, 1), 1)
        return np.where(is_sum, telling, np.where(is_mean | np.isnan(self._cells[row]), 1, 2))

    def _judge_lone(self, start: int, row: int) -> Reading:
        each, lines = self._chances(start, row), [self._lines[row]]
        chance = prod({*np.exp(np.log(each).round(6))}) * len(self._cells)
        if chance > _CERTAIN or np.any(each > 1) or np.sum(each < 0.05) < 2:
            return _NONE
        return (chance if _stand_out(self._table, lines) else _DOUBTFUL / 2), lines

    def _judge(self, groups: tuple[Group, ...]) -> Reading:
        each = np.array([self._chances(*group) for group in groups])
        # A group that adds up in far fewer columns than another does so by accident.
        is_real = 2 * (n_sums := (each <= 1).sum(axis=1)) >= n_sums.max()
        each, groups = each[is_real], tuple(compress(groups, is_real))
        start, last = groups[0]
        n_against, lines = (each > 1).mean(axis=0).sum(), [self._lines[row] for _, row in groups]
        # Columns that are multiples of one another are one piece of evidence.
        evidence = {round(log, 6) for log in np.log10(np.minimum(each, 1)).sum(axis=0)}
        is_whole = not start and last < len(self._cells) - 1
        extras = self._statistics_below(last) if is_whole and sum(evidence) < -2 else []
        n_left = len(self._cells) - len(extras) - sum(row + 1 - first for first, row in groups)
        log = sum(evidence) + n_left * np.log10(_UNEXPLAINED)
        log += len(groups) * 2 * np.log10(1 + 2 * n_against)
        is_largest = np.any(self._values[last] > 1.5 * np.abs(self._values[:last]).max(axis=0))
        if sum(evidence) < -0.3 and log < 3 * len(lines) and _stand_out(self._table, lines):
            log += len(lines) * np.log10(_LABELLED)
        elif n_against > len(each.T) / 2 and (n_left or not is_largest):
            return _NONE  # columns of differences add up by chance
        elif len(lines) > 1:  # there are many ways to cut a table into groups
            log += len(lines) / 2
        elif len(self._cells) < 5 and len(evidence - {0}) < 2:
            log = max(log, np.log10(_CERTAIN) + 0.1)
        return 10 ** min(log, 0), lines + extras

    def _statistics_below(self, total: int) -> list[int]:
        """Return the lines after a total that hold its group's mean, range or the like."""
        usual = pd.DataFrame(self._cells[:total]).describe().to_numpy()
        below = self._cells[total + 1 :, None]
        close = np.isclose(below, usual, rtol=1e-3, atol=self._steps / 2) | np.isnan(below)
        return self._lines[total + 1 :][close.all(axis=2).any(axis=1)].tolist()

    def summary(self) -> Reading:
        """Return the last rows, if they hold the means, or share the total between them.

        They need labels of their own: a row of means may be an imputed one.
        """
        n_rows, found = len(self._cells), [_NONE]
        for first in range(n_rows - 1, max(n_rows - _MOST_PARTS, n_rows // 2), -1):
            lines, above, steps = self._lines[first:].tolist(), self._running[first], self._steps
            below, filled = self._running[-1] - above, ~np.isnan(self._cells[first])
            # With a grand total among them, they hold the sum twice.
            meant, spread = above * np.where(abs(below) > 1.5 * abs(above), 2, 1), abs(above)
            if len(lines) == 1:
                others = self._cells[:-1]
                meant = above / np.maximum(np.sum(~np.isnan(others), axis=0), 1)
                spread = np.nan_to_num(np.fmax.reduce(others) - np.fmin.reduce(others))
            close = np.abs(below - meant) <= np.minimum(steps / 2, spread / 100) + 1e-9 * spread
            chance = prod({*np.minimum(3 * steps / (spread + 1e-100), 1)[filled & (spread > 0)]})
            agrees = close[filled].all() and chance < 1
            if agrees and all(_stand_out(self._table, [line]) for line in lines):
                found.append((chance * _LABELLED, lines))
        return min(found)


def _steps(values: Array, n_digits: int) -> Array:
    """Return the step that each column is rounded to, such as 0.01 or 5."""
    scale = 10 ** (n_digits - np.ceil(np.log10(np.abs(values).max(axis=0) + 1e-100)))
    return np.maximum(np.gcd.reduce(np.round(values * scale).astype(np.int64), axis=0), 1) / scale


def _slack(total: Array, step: Array, n_terms: int | Array) -> Array:
    """A total may be the sum of the figures before they were rounded."""
    size = np.abs(total)
    return np.minimum(np.maximum(step * n_terms**0.5, size / 1000), size / 100) + 1e-100
