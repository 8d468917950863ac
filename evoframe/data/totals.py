"""Rows of totals, subtotals and means, known by their arithmetic.

Subtotals cut a table into groups that each end (or begin) with their sum. Any row of small numbers
may equal a sum by accident, so each such reading is judged by the chance of that accident.
"""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from math import prod

import numpy as np
import pandas as pd

from evoframe._support.arrays import Array
from evoframe._support.messages import warn
from evoframe.data.cells import is_number, is_word, to_number, weigh_marks
from evoframe.data.grid import Grid, Row, report_skipped

# Chances of an accident: below the first the rows are skipped, below the second they get a warning.
_CERTAIN, _DOUBTFUL, _HOPELESS = 3e-3, 3e-2, 1e5
_LABELLED, _UNEXPLAINED = 1 / 30, 10  # what a label, or a row in no group, does to the chance
_EDGE = 5  # rows of other statistics that may lie beyond a total
_MOST_PARTS, _MOST_COLUMNS, _MOST_CELLS = 12, 40, 200_000
_TOTAL = re.compile(r"(grand |sub)?(totals?|sum|summe|gesamt|totale|totaal):?", re.I)

Group = tuple[int, int]  # the rows from the first number up to their total, which is the second
Reading = tuple[float, list[int]]  # the chance of an accident, and the lines that are totals
_NONE: Reading = (1.0, [])


def without_totals(grid: Grid) -> Grid:
    """Leave out the rows that sum up other rows, with a warning."""
    table = grid.cells
    numeric = [
        name for name in table if _share(table[name], is_number) > _share(table[name], is_word)
    ]
    ends = numeric[:_MOST_COLUMNS] + numeric[_MOST_COLUMNS:][-_MOST_COLUMNS:]
    values = [_values(table[name], grid.decimal) for name in ends]
    n_searched = min(_MOST_COLUMNS, max(2, _MOST_CELLS // len(table)))
    if len(values) > n_searched:  # totals show best where some cells dwarf the usual ones
        values = sorted(values, key=_peak_to_mean)[-n_searched:]
    numbers = pd.DataFrame(dict(enumerate(values)), table.index)
    while values and len(numbers) > 2:  # each round removes one level of totals
        upright, upside_down = _Numbers(numbers, table), _Numbers(numbers[::-1], table)
        chance, lines = min(
            upright.find_totals(), upside_down.find_totals(), upright.find_summary()
        )
        if chance > _CERTAIN:
            if chance < _DOUBTFUL and len(lines) == 1:
                warn(f"Line {lines[0]} may sum up other rows. If so, delete it.")
            break
        numbers = numbers.drop(lines)
    kept = numbers.index
    while len(kept) > 1 and _is_called_total(table, kept[-1]):
        kept = kept[:-1]
    if len(kept) == len(table):
        return grid
    skipped = table.index.difference(kept)
    labels = [cell for cell in table.loc[skipped[0]] if isinstance(cell, str)]
    report_skipped([Row(line, labels) for line in skipped], "as a total or a mean.")
    return replace(grid, cells=table.loc[kept])


def _values(column: pd.Series, decimal: str | None) -> Array:
    if column.dtype != object:
        return column.to_numpy(float)
    codes, cells = pd.factorize(column.to_numpy())
    mark = weigh_marks(cells)[0] or decimal or "."
    return np.array([to_number(cell, mark) for cell in cells])[codes]


def _peak_to_mean(values: Array) -> float:
    usual = np.nansum(np.abs(values[:: len(values) // 1000 + 1]))
    return max(np.fmax.reduce(values), -np.fmin.reduce(values)) / usual if usual else 0


def _share(column: pd.Series, kind: Callable[[str], bool]) -> float:
    """Return the share of a column's first different cells that are of a kind."""
    return np.mean([kind(str(cell)) for cell in pd.unique(column.to_numpy()[:1000])[:9]])


def _is_called_total(table: pd.DataFrame, line: int) -> bool:
    """A last row that calls itself a total is one, even if rows have been deleted since."""
    texts = [(n, c) for n, c in table.loc[line].items() if isinstance(c, str) and c.strip()]
    if not texts or table.shape[1] == 1:
        return False
    (name, label), *others = texts
    # In a short file, "Average" may well be a category that comes only once.
    is_mean = label.strip().lower() in ("average", "mean") and len(table) > 30
    is_named = (is_mean or _TOTAL.fullmatch(label.strip())) and (table[name] == label).sum() == 1
    return bool(is_named) and not any(is_word(cell) for _, cell in others)


def _stand_out(table: pd.DataFrame, lines: list[int]) -> bool:
    """Say whether some rows have blanks or words that others lack, as totals nearly always do."""
    for name in [*table][:6] + [*table][6:][-2:]:
        # Of numbers, only the blanks can stand out.
        cells = (
            table[name]
            if table[name].dtype == object
            else table[name].isna().map(["0", ""].__getitem__)
        )
        own, counts = Counter(cells[lines]), cells.value_counts()
        is_varied = len(counts) - len(own) > 0.7 * (len(cells) - len(lines))
        names_each_row = is_varied and _share(cells, is_word) >= 0.5
        if all(
            counts[cell] == n and is_word(cell) and (n > 1 or not names_each_row)
            if cell.strip()
            else counts[cell] <= n + (len(lines) > 1)
            for cell, n in own.items()
        ):
            return True
    return False


class _Numbers:
    """The numeric columns of a table, searched for totals below their groups."""

    def __init__(self, numbers: pd.DataFrame, table: pd.DataFrame) -> None:
        self.cells = cells = numbers.to_numpy()
        self._rows, self._columns = numbers.index, table
        usual = (np.abs(cells) > 1e-50) & (np.abs(cells) < 1e50)
        self._values = np.asfortranarray(np.where(usual, cells, 0))  # all work is by column
        self._running = np.zeros((len(cells) + 1, cells.shape[1]), order="F")
        self._values.cumsum(axis=0, out=self._running[1:])
        # A float32 writes 0.2 as 0.19999999, which must not pass for precision.
        coarse = _steps(self._values, 5)
        noisy = np.isclose(np.round(self._values / coarse) * coarse, self._values, 1e-4, 0)
        few = np.abs(self._values).max(axis=0) < 1000 * coarse
        self._steps = np.where(few & noisy.all(axis=0), coarse, _steps(self._values, 11))

    def find_totals(self) -> Reading:
        """Return the likeliest set of totals."""
        readings, sums, n = set(), [], len(self.cells)
        for column, running in enumerate(self._running.T):
            order = np.argsort(running, kind="stable")
            ranked = running[order]
            for beyond in range(min(_EDGE, n - 2)):
                readings.add(self._groups(column, order, ranked, beyond))
            rows = order[order < n]  # keys that are nearly in order are found much faster
            wanted, slack = running[rows] - self._values[rows, column], self._steps[column] / 2
            starts = order[ranked[:-1].searchsorted(wanted - slack)]
            exact = (np.abs(running[starts] - wanted) <= slack) & (starts < rows - 1)
            sums.append((starts * n + rows)[exact])
        # Where only some groups have a subtotal, it must show in two columns.
        keys, counts = np.unique(np.concatenate(sums), return_counts=True)
        best = keys[np.argsort(-counts, kind="stable")[: min(np.sum(counts > 1), _MOST_PARTS)]]
        lone = [self._judge_lone(*divmod(int(key), n)) for key in best]
        return min([*map(self._judge, readings - {()}), *lone], default=_NONE)

    def _judge_lone(self, start: int, row: int) -> Reading:
        each, rows = self._chances(start, row), [int(self._rows[row])]
        chance = prod({*np.exp(np.log(each).round(6))}) * len(self.cells)
        if chance > _CERTAIN or np.any(each > 1) or np.sum(each < 0.05) < 2:
            return _NONE
        return (chance if _stand_out(self._columns, rows) else _DOUBTFUL / 2), rows

    def find_summary(self) -> Reading:
        """Return the last rows, if they hold the means, or share the total between them.

        They need labels of their own: a row of means may be an imputed one.
        """
        n_rows, found = len(self.cells), [_NONE]
        for first in range(n_rows - 1, max(n_rows - _MOST_PARTS, n_rows // 2), -1):
            rows = self._rows[first:].tolist()
            above, steps = self._running[first], self._steps
            below, filled = self._running[-1] - above, ~np.isnan(self.cells[first])
            if len(rows) == 1:
                others = self.cells[:-1].T
                meant = above / np.maximum(np.sum(~np.isnan(others), axis=1), 1)
                spread = np.nan_to_num(np.fmax.reduce(others, 1) - np.fmin.reduce(others, 1))
            else:  # with a grand total among them, they hold the sum twice
                meant, spread = above * np.where(abs(below) > 1.5 * abs(above), 2, 1), abs(above)
            close = np.abs(below - meant) <= np.minimum(steps / 2, spread / 100) + 1e-9 * spread
            chance = prod({*np.minimum(3 * steps / (spread + 1e-100), 1)[filled & (spread > 0)]})
            agrees = close[filled].all() and chance < 1
            if agrees and all(_stand_out(self._columns, [row]) for row in rows):
                found.append((chance * _LABELLED, rows))
        return min(found)

    def _groups(self, column: int, order: Array, ranked: Array, beyond: int) -> tuple[Group, ...]:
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
        return np.where(is_sum, telling, np.where(is_mean | np.isnan(self.cells[row]), 1, 2))

    def _judge(self, groups: tuple[Group, ...]) -> Reading:
        each = np.array([self._chances(*group) for group in groups])
        n_against = (each > 1).mean(axis=0).sum()
        # Columns that are multiples of one another are one piece of evidence.
        evidence = {round(log, 6) for log in np.log10(np.minimum(each, 1)).sum(axis=0)}
        rows = [int(self._rows[row]) for _, row in groups]
        extras = self._statistics_below(*groups[0]) if sum(evidence) < -2 else []
        n_left = len(self.cells) - len(extras) - sum(row + 1 - start for start, row in groups)
        log = sum(evidence) + n_left * np.log10(_UNEXPLAINED)
        log += len(groups) * 2 * np.log10(1 + 2 * n_against)
        if sum(evidence) < -0.3 and log < 3 * len(rows) and _stand_out(self._columns, rows):
            log += len(rows) * np.log10(_LABELLED)
        elif n_against > len(each.T) / 2 and (n_left or not self._is_largest(groups[0][1])):
            return _NONE  # columns of differences add up by chance
        elif len(rows) > 1:  # there are many ways to cut a table into groups
            log += len(rows) / 2
        elif len(self.cells) < 5 and len(evidence - {0}) < 2:
            log = max(log, np.log10(_CERTAIN) + 0.1)
        return 10 ** min(log, 0), rows + extras

    def _is_largest(self, row: int) -> bool:
        return bool(np.any(self._values[row] > 1.5 * np.abs(self._values[:row]).max(axis=0)))

    def _statistics_below(self, start: int, total: int) -> list[int]:
        """Return the rows after the last total that hold its group's mean, range or the like."""
        if start or not 1 < len(self.cells) - total <= _EDGE:
            return []
        usual = pd.DataFrame(self.cells[:total]).describe().to_numpy()
        below = self.cells[total + 1 :, None]
        close = np.isclose(below, usual, rtol=1e-3, atol=self._steps / 2) | np.isnan(below)
        return self._rows[total + 1 :][close.all(axis=2).any(axis=1)].tolist()


def _steps(values: Array, n_digits: int) -> Array:
    """Return the step that each column is rounded to, such as 0.01 or 5."""
    scale = 10 ** (n_digits - np.ceil(np.log10(np.abs(values).max(axis=0) + 1e-100)))
    return np.maximum(np.gcd.reduce(np.round(values * scale).astype(np.int64), axis=0), 1) / scale


def _slack(total: Array, step: Array, n_terms: int) -> Array:
    """A total may be the sum of the figures before they were rounded."""
    size = np.abs(total)
    return np.minimum(np.maximum(step * n_terms**0.5, size / 1000), size / 100) + 1e-100
