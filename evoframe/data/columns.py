"""From columns of text to numbers, categories and dates, with a word on all that is doubtful."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import filterfalse, islice
from typing import Any

import numpy as np
import pandas as pd

from evoframe._support.messages import warn
from evoframe.data import dates
from evoframe.data.cells import (
    BLANKS,
    SWAP_MARKS,
    currency,
    is_bound,
    is_clock,
    is_dash,
    is_date,
    is_gap,
    is_number,
    is_word,
    to_number,
)
from evoframe.data.grid import BREAK, Column, Grid, Kind, ReadOptions, cite, fold, some

DOUBTFUL_GAPS = ("NA", "N/A", "n/a", "NULL", "null")  # missing among numbers, but maybe a label
_CODE = re.compile("0[0-9]+")
_MARKED_CELL = re.compile(f"(?<![^{BREAK}])[^{BREAK}.,]*+[.,][^{BREAK}]*+")
_NOT_PLAIN = re.compile(f"[^0-9.,+eE {BREAK}-]")
_ONE_DIGIT = str.maketrans("023456789", "1" * 9)
_LOGICAL = {"true", "false", "t", "f"}
_CLOCK_NAME = re.compile(r"time|hour|clock|zeit|heure|hora|^ora|tijd|tid$|^x\d+$", re.I)
_ISO = "Write the dates as 2024-01-31"
_FEW_LEVELS, _SAMPLE, _ENOUGH_VOTES, _MOST_CELLS_ASKED = 12, 200, 25, 5000


@dataclass(frozen=True)
class Notation:
    """What files have shown of how each column is written. It decides where a file shows none."""

    decimal_marks: dict[str, str] = field(default_factory=dict)
    day_first: dict[str, bool] = field(default_factory=dict)
    last_years: dict[str, int] = field(default_factory=dict)  # that two digits can stand for


class ColumnReader:
    """Gives the columns of one grid their types, and collects their `notation`."""

    def __init__(self, grid: Grid, options: ReadOptions, known: Notation | None = None) -> None:
        self._grid = grid
        self._columns = {column.name: column for column in grid.columns}
        self._decimal = options.decimal
        self._missing = frozenset(options.missing)
        self._known, self.notation = known or Notation(), Notation()

    def read(self, name: str, kind: Kind | None = None, is_target: bool = False) -> pd.Series:
        """Read a column as `kind`, or else as the file declares or its cells suggest."""
        column = self._columns[name]
        kind = kind or column.kind
        if kind == "number" or (kind is None and column.parsed):
            return self._numbers(column)
        column = column.as_text()
        missing = self._missing if column.kind else self._missing | BLANKS
        labels = ["" if cell in missing else cell for cell in map(str.strip, column.distinct())]
        if kind == "time":
            return self._times(column, dates.parse_clock(labels), labels, "times of day")
        is_dated = kind == "date" or (kind is None and dates.are_dates(labels))
        if is_dated and (times := self._dates(column, labels, kind == "date")) is not None:
            return self._times(column, times, labels, "dates")
        counts = _count(labels, column)
        if kind is None and holds_numbers(counts):
            return self._numbers(column)
        gaps = [] if column.kind else self._gaps(name, counts, kind is None, is_target)
        renamed = dict.fromkeys(gaps, "")
        if kind is None:
            renamed |= (merged := merge_spellings(counts))
            self._report_categories(column, labels, bool(merged))
        labels = [renamed.get(label, label) for label in labels]
        # ARFF can declare the empty level, and then has only ? for missing.
        present = set(labels) - {"?" if "" in column.levels else ""}
        levels = [level for level in column.levels if level in present] or sorted(present)
        kept = pd.Categorical([label if label in present else None for label in labels], levels)
        return pd.Series(kept.take(column.codes), name=name)

    def with_clock(self, days: pd.Series) -> pd.Series:
        """Add to a column of bare dates the times of day in the next column, if it has them."""
        if days.dtype.kind != "M" or (days > days.dt.normalize()).any():
            return days
        for clock in self._grid.columns[self._grid.names.index(str(days.name)) + 1 :][:1]:
            cells = clock.distinct()
            is_time = not clock.parsed and all(is_clock(cell) or is_gap(cell) for cell in cells)
            if is_time and _CLOCK_NAME.search(clock.name):
                times = pd.Index(dates.parse_clock(cells)).fillna(pd.Timedelta(0))
                return days + times[clock.codes]
        return days

    def _warn(self, column: Column, marked: Any, message: str) -> None:
        """Warn, if any of the different cells is `marked`, and cite its rows in place of {}."""
        if np.any(marked):
            cited = cite(column, marked, self._grid.lines)
            warn(f"Column {column.name!r} {message.replace('{}', cited)}.")

    def _dates(self, column: Column, labels: list[str], required: bool) -> np.ndarray | None:
        """Return the date of each label. If that cannot be done, raise if they are `required`."""
        name, swappable = column.name, [*map(dates.is_swappable, labels)]
        day_first, last_year = self._known.day_first.get(name), self._known.last_years.get(name)
        if day_first is None and any(swappable):
            day_first = self._file_day_first
        if not (found := dates.parse_dates(labels, day_first, name=name, last_year=last_year)):
            cited = cite(column, np.arange(len(labels)) == swappable.index(True), self._grid.lines)
            problem = f"Column {name!r} has {cited}, where day and month could be swapped. {_ISO}."
            if required:
                raise ValueError(problem)
            warn(problem)
            return None
        counts, is_read = np.bincount(column.codes), ~np.isnat(found.times)
        n_strays = counts[_strays(found.times, labels)].sum()
        if not required and n_strays > min(max(1, counts.sum() / 50), counts[is_read].sum() / 2):
            return None
        if found.day_first is not None:
            self.notation.day_first[name] = found.day_first
        if found.last_year:
            self.notation.last_years[name] = found.last_year
            if dates.DAY_AND_MONTH.match(labels[at := is_read.argmax()]):
                read = f"{labels[at]!r} as {str(found.times[at])[:10]}"
                warn(f"In column {name!r}, read {read}. {_ISO} if that is wrong.")
        return found.times

    def _times(self, column: Column, times: np.ndarray, labels: list[str], what: str) -> pd.Series:
        self._warn(column, _strays(times, labels), f"holds {what}, but also {{}}, read as missing")
        return pd.Series(times[column.codes], name=column.name)

    @cached_property
    def _file_day_first(self) -> bool | None:
        """The order of day and month that the file's dates agree on."""
        dated = (column for column in self._grid.columns if any(map(is_date, column.head())))
        orders = dates.shown_orders(cell.strip() for one in dated for cell in one.distinct())
        return orders.pop() if len(orders) == 1 else None

    def _report_categories(self, column: Column, labels: list[str], merged: bool) -> None:
        """Speak up about labels that are nearly the same, and about a great many numeric ones."""
        spellings = _spellings(_count(column.distinct(), column))
        if clashes := [one for one in spellings if len(one) > 1 and one[0].strip() not in BLANKS]:
            listed = "; ".join(map(some, clashes[:3])) + "; and more" * (len(clashes) > 3)
            outcome = "Each set is now one label. --categories keeps the case"
            warn(
                f"Column {column.name!r} has labels that differ only in case or spaces: {listed}. "
                f"{outcome if merged else 'Only their outer spaces were removed'}."
            )
        sample = labels[:: len(labels) // _SAMPLE + 1]
        if len(labels) > _FEW_LEVELS and np.mean([*map(is_number, sample)]) > 0.5:
            odd = [bool(_CODE.fullmatch(label)) or is_word(label) for label in labels]
            cause = f"was read as {len(set(labels) - {''}):,} categories, because of {{}}"
            self._warn(column, odd, f"{cause}. If it holds quantities, pass --numbers")

    def _numbers(self, column: Column) -> pd.Series:
        mark = self._decimal_mark(column)
        if column.parsed and column.parsed.decimal == mark:
            values = column.parsed.values
        else:
            values = self._mended(column := column.as_text(), mark)[column.codes]
        for code in filterfalse(is_bound, self._missing):
            number = to_number(code, mark if mark in code else ".")
            values = np.where(values == number, np.nan, values)
        if all(np.all((v == np.round(v)) & (abs(v) <= 2**53)) for v in (values[:9], values)):
            values = values.astype(np.int64)
        return pd.Series(values, name=column.name, copy=False)

    def _mended(self, column: Column, mark: str) -> np.ndarray:
        """Return the value of each different cell, under either mark, and report what is odd."""
        values, other = parse_numbers(column, mark), "," if mark == "." else "."
        cells, found = column.distinct(), np.full(len(values), "", object)
        is_plain = not (self._missing or _NOT_PLAIN.search(column.packed))
        for at in np.flatnonzero(np.isnan(values) | (not is_plain)):
            if (cell := cells[at].strip()) in self._missing:
                values[at] = np.nan
            elif not math.isnan(values[at]):
                found[at] = "bound" * is_bound(cell)
            elif is_gap(cell):
                found[at] = "dash" if is_dash(cell) else cell.lower()
            else:
                values[at] = to_number(cell, other)
                found[at] = "stray" if math.isnan(values[at]) else "mixed"
        outcomes = {
            "bound": "the number itself",
            "dash": "missing. If a dash means zero, write 0; if not, pass --missing=-",
            "mixed": f"having the decimal mark {other!r}",
            "stray": "missing. Correct the file, or fit with --categories if these are categories",
        }
        if len(values) <= _FEW_LEVELS:  # as in a count of garages
            outcomes["none"] = "missing. If it means zero, write 0; if not, fit with --categories"
        for kind, outcome in outcomes.items():
            self._warn(column, found == kind, f"holds numbers, but also {{}}, read as {outcome}")
        shapes = () if is_plain else set(column.packed.translate(_ONE_DIGIT).split(BREAK))
        if len(mixed := sorted(set(map(currency, filter(is_number, shapes))) - {""})) > 1:
            warn(f"Column {column.name!r} mixes {some(mixed)}, which are not converted.")
        return values

    def _decimal_mark(self, column: Column) -> str:
        if column.kind:  # formats that declare their types also fix their notation
            return "."
        proven, doubtful = (self._decimal, None) if self._decimal else weigh_marks(column.packed)
        mark = proven or self._known.decimal_marks.get(column.name)
        if doubtful and not mark and not (mark := self._file_mark):
            european = self._grid.form == "semicolon-separated"
            mark, other = (",", ".") if european and "," in doubtful else (".", ",")
            if european or "," in doubtful:
                read, meant = to_number(doubtful, mark), to_number(doubtful, other)
                outcome = f"read as {read:g}. If it means {meant:g}, pass --decimal '{other}'"
                whole = column.as_text()
                marked = [cell.strip() == doubtful for cell in whole.distinct()]
                self._warn(whole, marked, f"has {{}}, which is ambiguous and was {outcome}")
        if mark:
            self.notation.decimal_marks[column.name] = mark
        return mark or (column.parsed.decimal if column.parsed else ".")

    @cached_property
    def _file_mark(self) -> str | None:
        """The decimal mark that the columns agree on."""
        marks = {weigh_marks(column.packed)[0] for column in self._grid.columns} - {None}
        marks = marks or set(self._known.decimal_marks.values())
        return marks.pop() if len(marks) == 1 else None

    def _gaps(self, name: str, counts: Counter[str], may_guess: bool, is_target: bool) -> list[str]:
        """Return the labels that stand for missing values. NA may as well be North America."""
        others = [label for label in counts if not is_gap(label)]
        if others and all(map(is_number, others)):
            return [label for label in counts if is_gap(label) and fold(label) != "none"]
        if others and {label.lower() for label in others} <= _LOGICAL and may_guess:
            return list(DOUBTFUL_GAPS)
        gaps = []
        for label in (label for label in DOUBTFUL_GAPS if may_guess and label in counts):
            among_codes = label == "NA" and all(len(o) <= 5 and o.isupper() for o in others)
            a_level = (among_codes and len(max(others, key=len, default="")) > 1) or "" in counts
            rare = counts[label] < counts.total() / 5
            if rare and not a_level and (is_target or label in self._gaps_in_numbers):
                gaps.append(label)
                outcome = "missing. If it is a category, pass --categories"
            else:
                outcome = f"a category. If it means missing, pass --missing {label}"
            warn(f"{label!r} among the words of column {name!r} was read as {outcome}.")
        return gaps

    @cached_property
    def _gaps_in_numbers(self) -> set[str]:
        marked = (c for c in self._grid.columns if any(gap in c.packed for gap in DOUBTFUL_GAPS))
        counted = (_count(map(str.strip, column.distinct()), column) for column in marked)
        return {gap for one in filter(holds_numbers, counted) for gap in DOUBTFUL_GAPS if one[gap]}


def holds_numbers(counts: Mapping[str, int]) -> bool:
    """Tell numbers with stray words among them from categories that include numbers.

    `counts` says how often each cell occurs. Bounds such as <25 are numbers only among others.
    """
    cells = [cell for cell in counts if not is_gap(cell)]
    if not cells:  # nothing but "None" or "-" is a category; nothing but "NA" is not
        return set(counts) <= {*BLANKS, *DOUBTFUL_GAPS}
    # Leading zeros mark codes, unless one slip of the pen is all there is of them.
    n_padded = sum(counts[cell] for cell in filter(_CODE.fullmatch, cells))
    are_codes = n_padded > 1 or len(cells) <= _FEW_LEVELS or len(set(map(len, cells))) == 1
    if n_padded and are_codes and not any("." in cell or "," in cell for cell in cells):
        return False
    sample = cells[:: len(cells) // _SAMPLE + 1]  # which settles most long columns
    if len(sample) > _SAMPLE / 4 and (share := np.mean([*map(is_number, sample)])) in (0, 1):
        return bool(share)
    numbers = [counts[cell] for cell in cells if is_number(cell)]
    words = [counts[cell] for cell in cells if not is_number(cell)]
    n_bounds = sum(is_bound(cell) and is_number(cell) for cell in cells)
    rare = sum(words) <= max(1, sum(numbers) / 50) and sum(numbers) >= 2 * sum(words)
    varied = len(numbers) > _FEW_LEVELS and len(words) <= max(3, len(numbers) / 4)
    return (rare or varied) and len(numbers) - n_bounds > min(n_bounds, 2)


def plain_mark(sample: Column) -> str | None:
    """Return the decimal mark of plain numbers, "" if they have none, and None for other cells."""
    cells = [cell for cell in sample.distinct() if cell not in BLANKS and cell not in DOUBTFUL_GAPS]
    text = BREAK.join(["", *cells, ""])
    is_odd = _NOT_PLAIN.search(text) or re.search(f"{BREAK}{_CODE.pattern}{BREAK}", text)
    marks = "".join(mark for mark in ".," if mark in text)
    are_numbers = cells and all(map(is_number, cells[:9])) and not dates.are_dates(cells[:9])
    return marks if are_numbers and not is_odd and marks != ".," else None


def weigh_marks(packed: str) -> tuple[str | None, str | None]:
    """Let the cells that are numbers under only one decimal mark vote for it.

    Return the winner, and a cell such as 1,234 that has a value under both.
    """
    votes: Counter[str] = Counter()
    doubtful, n_words = None, 0
    marked = _MARKED_CELL.finditer(packed) if "." in packed or "," in packed else ()
    for found in islice(marked, _MOST_CELLS_ASKED):
        point, comma = to_number(found[0]), to_number(found[0], ",")
        if math.isnan(point) != math.isnan(comma):
            votes["." if math.isnan(comma) else ","] += 1
        elif abs(point - comma) > 0:  # the point of "5 kr." says nothing
            doubtful = doubtful or found[0].strip()
        else:
            n_words += 1
        if votes.total() >= _ENOUGH_VOTES or n_words >= 20 * _ENOUGH_VOTES:
            break
    return max(votes, key=votes.__getitem__, default=None), doubtful


def parse_numbers(column: Column, decimal: str) -> np.ndarray:
    """Return the value of each different cell, and NaN for one that is no finite number."""
    text = column.packed if decimal == "." else column.packed.translate(SWAP_MARKS)
    # Python's float is much quicker than our patterns, but would read 1_000 too.
    values = np.fromiter(map(to_number if "_" in text else _quick_number, text.split(BREAK)), float)
    return np.where(np.isinf(values), np.nan, values)


def _quick_number(cell: str) -> float:
    try:
        return float(cell)
    except ValueError:
        return to_number(cell) if cell else math.nan


def _strays(times: np.ndarray, labels: list[str]) -> np.ndarray:
    """Mark the labels that are neither one of the `times` nor a gap."""
    unread = np.isnat(times)
    unread[unread] = [not is_gap(labels[at]) for at in np.flatnonzero(unread)]
    return unread


def _count(labels: Iterable[str], column: Column) -> Counter[str]:
    """Count the rows, given a label for each of a column's different cells."""
    counts: Counter[str] = Counter()
    for label, count in zip(labels, np.bincount(column.codes).tolist(), strict=True):
        counts[label] += count
    return counts


def merge_spellings(counts: Counter[str]) -> dict[str, str]:
    """Map labels that differ only in case or spaces to the commonest of them."""
    spellings = _spellings(counts)
    # Case is all that tells AA from Aa, and identifiers differ by it by chance.
    if len(spellings) == 1 or len(spellings) > max(_FEW_LEVELS, counts.total() / 2):
        return {}
    return {label: labels[0] for labels in spellings for label in labels[1:]}


def _spellings(counts: Counter[str]) -> list[list[str]]:
    spellings = defaultdict(list)
    for label, _ in counts.most_common():
        if label:
            spellings[fold(label)].append(label)
    return list(spellings.values())
