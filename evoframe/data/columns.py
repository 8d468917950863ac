"""From columns of text to numbers, categories and dates, with a word on all that is doubtful."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice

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
from evoframe.data.grid import BREAK, Column, Grid, Kind, ReadOptions, cite, fold, quote, some

DOUBTFUL_GAPS = ("NA", "N/A", "n/a", "NULL", "null")  # missing among numbers, but maybe a label
_CODE = re.compile("0[0-9]+")
_MARKED_CELL = re.compile(f"(?<![^{BREAK}])[^{BREAK}.,]*+[.,][^{BREAK}]*+")
_NOT_PLAIN = re.compile(f"[^0-9.,+eE {BREAK}-]")
_ONE_DIGIT = str.maketrans("023456789", "1" * 9)
_LOGICAL = {"true", "false", "t", "f"}
_CLOCK_NAME = re.compile(r"time|hour|clock|zeit|heure|hora|^ora|tijd|tid$|^x\d+$", re.I)
_ISO = "write the dates as 2024-01-31"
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
        if kind == "number" or (kind is None and column.load):
            return self._numbers(column)
        codes, written = column.distinct()
        missing = self._missing if column.kind else self._missing | BLANKS
        labels = ["" if cell in missing else cell for cell in map(str.strip, written)]
        if kind == "time":
            return self._times(column, dates.parse_clock(labels), codes, labels, "times of day")
        is_dated = kind == "date" or (kind is None and dates.are_dates(labels))
        if is_dated and (times := self._dates(column, codes, labels, kind == "date")) is not None:
            return times
        counts: Counter[str] = Counter()
        for label, count in zip(labels, np.bincount(codes).tolist(), strict=True):
            counts[label] += count
        if kind is None and holds_numbers(counts):
            return self._numbers(column)
        renamed = {} if column.kind else self._gaps(name, counts, kind is None, is_target)
        if kind is None:
            renamed |= (merged := merge_spellings(counts))
            _report_spellings(name, counts, bool(merged))
            _report_padding(name, written)
            self._report_many_numbers(column, counts)
        labels = [renamed.get(label, label) for label in labels]
        # ARFF can declare the empty level, and then has only ? for missing.
        present = set(labels) - {"?" if "" in column.levels else ""}
        levels = [level for level in column.levels if level in present] or sorted(present)
        kept = pd.Categorical([label if label in present else None for label in labels], levels)
        return pd.Series(kept.take(codes), name=name)

    def with_clock(self, days: pd.Series) -> pd.Series:
        """Add to a column of bare dates the times of day in the next column, if it has them."""
        if days.dtype.kind != "M" or (days > days.dt.normalize()).any():
            return days
        following = self._grid.columns[self._grid.names.index(str(days.name)) + 1 :]
        if not (following and _CLOCK_NAME.search(following[0].name)) or following[0].load:
            return days
        codes, cells = following[0].distinct()
        if not all(is_clock(cell) or is_gap(cell) for cell in cells):
            return days
        return (
            days
            + pd.TimedeltaIndex(dates.parse_clock(cells)).fillna(pd.Timedelta(0)).to_numpy()[codes]
        )

    def _dates(
        self, column: Column, codes: np.ndarray, labels: list[str], required: bool
    ) -> pd.Series | None:
        """Return the column's dates. If that cannot be done, raise if they are `required`."""
        name = column.name
        day_first = self._known.day_first.get(name)
        if day_first is None and any(map(dates.is_swappable, labels)):
            day_first = self._file_day_first
        parsed = dates.parse_dates(
            labels, day_first, name=name, last_year=self._known.last_years.get(name)
        )
        if parsed is None:
            row = np.array([*map(dates.is_swappable, labels)])[codes].argmax()
            problem = (
                f"Column {name!r} has {cite(column.cells(), [int(row)], self._grid.lines)}, where "
                f"day and month could be swapped. To use it, {_ISO}."
            )
            if required:
                raise ValueError(problem)
            warn(problem)
            return None
        n_dates = np.sum(~np.isnat(parsed.times)[codes])
        n_strays = len(_stray_rows(parsed.times, codes, labels))
        if not required and n_strays > min(max(1, len(codes) / 50), n_dates / 2):
            return None
        if parsed.day_first is not None:
            self.notation.day_first[name] = parsed.day_first
        if parsed.last_year:
            self.notation.last_years[name] = parsed.last_year
            at = int(np.argmin(np.isnat(parsed.times)))
            if dates.DAY_AND_MONTH.match(labels[at]):
                read = f"{labels[at]!r} as {str(parsed.times[at])[:10]}"
                warn(f"In column {name!r}, read {read}. If that is wrong, {_ISO}.")
        return self._times(column, parsed.times, codes, labels, "dates")

    def _times(
        self, column: Column, times: np.ndarray, codes: np.ndarray, labels: list[str], what: str
    ) -> pd.Series:
        if strays := _stray_rows(times, codes, labels):
            cited = cite(column.cells(), strays, self._grid.lines)
            warn(f"Column {column.name!r} holds {what}, but also {cited}, read as missing.")
        return pd.Series(times[codes], name=column.name)

    @cached_property
    def _file_day_first(self) -> bool | None:
        """The order of day and month that the file's dates agree on."""
        dated = (column for column in self._grid.columns if any(map(is_date, column.head())))
        orders = dates.shown_orders(cell.strip() for one in dated for cell in one.distinct()[1])
        return orders.pop() if len(orders) == 1 else None

    def _report_many_numbers(self, column: Column, counts: Counter[str]) -> None:
        """Speak up where a column that is mostly numbers has become a great many categories."""
        sample = list(counts)[:: len(counts) // _SAMPLE + 1]
        if len(counts) > _FEW_LEVELS and np.mean([*map(is_number, sample)]) > 0.5:
            cells = [*map(str.strip, column.cells())]
            odd = (row for row, cell in enumerate(cells) if _CODE.fullmatch(cell) or is_word(cell))
            warn(
                f"Column {column.name!r} was read as {len(counts.keys() - {''}):,} categories, "
                f"because of {cite(cells, [next(odd, 0)], self._grid.lines)}. If it holds "
                "quantities, pass --numbers."
            )

    def _numbers(self, column: Column) -> pd.Series:
        mark = self._decimal_mark(column)
        is_plain = bool(column.load and column.parsed.get(mark) is not None)
        values = parse_numbers(column, mark)
        if not is_plain and (np.isnan(values).any() or _NOT_PLAIN.search(column.packed)):
            self._mend(column, values, mark)
        for code in self._missing - set(filter(is_bound, self._missing)):
            values[values == to_number(code, mark if mark in code else ".")] = np.nan
        whole = np.all(values == np.round(values)) and np.all(np.abs(values) <= 2**53)
        return pd.Series(values.astype(np.int64) if whole else values, name=column.name, copy=False)

    def _mend(self, column: Column, values: np.ndarray, mark: str) -> None:
        """Fill in numbers written with the other decimal mark, and report what is not plain."""
        cells, name = [*map(str.strip, column.cells())], column.name
        found = defaultdict(list)
        for row, (cell, is_nan) in enumerate(zip(cells, np.isnan(values).tolist(), strict=True)):
            if cell in self._missing:
                values[row] = np.nan
            elif not is_nan:
                found["bound"] += [row] * is_bound(cell)
            elif is_gap(cell):
                found["dash" if is_dash(cell) else cell.lower()].append(row)
            else:
                values[row] = to_number(cell, "," if mark == "." else ".")
                found["stray" if math.isnan(values[row]) else "mixed"].append(row)
        outcomes = {
            "bound": "read as the number itself",
            "dash": "read as missing. If a dash means zero, write 0; if not, pass --missing=-",
            "mixed": f"read with the other decimal mark than {mark!r}",
            "stray": "read as missing. Correct the file, or fit with --categories if these are "
            "categories",
        }
        if "none" in found and len(np.unique(values)) <= _FEW_LEVELS:  # as in a count of garages
            outcomes["none"] = (
                "read as missing. If it means zero, write 0; if it is a category, fit with "
                "--categories"
            )
        for kind, outcome in outcomes.items():
            if found[kind]:
                cited = cite(cells, found[kind], self._grid.lines)
                warn(f"Column {name!r} holds numbers, but also {cited}, {outcome}.")
        shapes = set(column.packed.translate(_ONE_DIGIT).split(BREAK))
        if len(mixed := sorted(set(map(currency, filter(is_number, shapes))) - {""})) > 1:
            warn(f"Column {name!r} mixes {some(mixed)}, which are not converted.")

    def _decimal_mark(self, column: Column) -> str:
        if column.kind:  # formats that declare their types also fix their notation
            return "."
        proven, doubtful = (self._decimal, None) if self._decimal else weigh_marks(column.packed)
        mark = proven or self._known.decimal_marks.get(column.name)
        if doubtful and not mark:
            mark = self._file_mark or self._guess_mark(column, doubtful)
        if mark:
            self.notation.decimal_marks[column.name] = mark
        return mark or next(iter(column.parsed if column.load else "."))

    @cached_property
    def _file_mark(self) -> str | None:
        """The decimal mark that the columns agree on."""
        marks = {weigh_marks(column.packed)[0] for column in self._grid.columns} - {None}
        marks = marks or set(self._known.decimal_marks.values())
        return marks.pop() if len(marks) == 1 else None

    def _guess_mark(self, column: Column, cell: str) -> str:
        european = self._grid.form == "semicolon-separated"
        mark = "," if european and "," in cell else "."
        if european or "," in cell:
            row = [*map(str.strip, column.cells())].index(cell)
            other = "," if mark == "." else "."
            warn(
                f"{quote(cell)} in column {column.name!r}, line {self._grid.lines[row]}, is "
                f"ambiguous and was read as {to_number(cell, mark):g}. "
                f"If it means {to_number(cell, other):g}, pass --decimal '{other}'."
            )
        return mark

    def _gaps(
        self, name: str, counts: Counter[str], may_guess: bool, is_target: bool
    ) -> dict[str, str]:
        """Map to "" the labels that stand for missing values. NA may as well be North America."""
        others = [label for label in counts if not is_gap(label)]
        if others and all(map(is_number, others)):
            return {label: "" for label in counts if is_gap(label) and fold(label) != "none"}
        if others and {label.lower() for label in others} <= _LOGICAL and may_guess:
            return {label: "" for label in counts if label in DOUBTFUL_GAPS}
        gaps = {}
        for label in (label for label in DOUBTFUL_GAPS if may_guess and label in counts):
            among_codes = label == "NA" and all(len(o) <= 5 and o.isupper() for o in others)
            a_level = (among_codes and len(max(others, key=len, default="")) > 1) or "" in counts
            rare = counts[label] < counts.total() / 5
            if rare and not a_level and (is_target or label in self._gaps_in_numbers):
                gaps[label] = ""
                outcome = "missing. If it is a category, pass --categories"
            else:
                outcome = f"a category. If it means missing, pass --missing {label}"
            warn(f"{label!r} among the words of column {name!r} was read as {outcome}.")
        return gaps

    @cached_property
    def _gaps_in_numbers(self) -> set[str]:
        marked = (c for c in self._grid.columns if any(gap in c.packed for gap in DOUBTFUL_GAPS))
        counted = (Counter(map(str.strip, column.packed.split(BREAK))) for column in marked)
        return {
            gap for cells in filter(holds_numbers, counted) for gap in DOUBTFUL_GAPS if cells[gap]
        }


def holds_numbers(counts: Mapping[str, int]) -> bool:
    """Tell numbers with stray words among them from categories that include numbers.

    `counts` says how often each cell occurs. Bounds such as <25 are numbers only among others.
    """
    cells = [cell for cell in counts if not is_gap(cell)]
    if not cells:  # nothing but "None" or "-" is a category; nothing but "NA" is not
        return set(counts) <= {*BLANKS, *DOUBTFUL_GAPS}
    if _are_codes(cells, counts):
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


def _are_codes(cells: list[str], counts: Mapping[str, int]) -> bool:
    """Leading zeros mark codes, unless one slip of the pen is all there is of them."""
    n_padded = sum(counts[cell] for cell in filter(_CODE.fullmatch, cells))
    if not n_padded or any("." in cell or "," in cell for cell in cells):
        return False
    return n_padded > 1 or len(cells) <= _FEW_LEVELS or len(set(map(len, cells))) == 1


def plain_mark(packed: str) -> str | None:
    """Return the decimal mark of a sample that pandas reads as we do, or "" if it needs none.

    Return None for any other: words, codes, dates, and numbers that are formatted or ambiguous.
    """
    cells = list(set(packed.split(BREAK)) - {*BLANKS, *DOUBTFUL_GAPS})
    if not cells or _NOT_PLAIN.search("".join(cells)) or any(map(_CODE.fullmatch, cells)):
        return None
    mark, doubtful = weigh_marks(packed)
    is_plain = (
        (mark or not doubtful)
        and all(map(is_number, cells[:9]))
        and not dates.are_dates(cells[:20])
    )
    return mark or "" if is_plain and not ("." in packed and "," in packed) else None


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
    """Return each cell's value, and NaN for a cell that is no finite number."""
    values = column.parsed.get(decimal)
    if values is None:
        text = BREAK.join(column.cells()) if column.load else column.packed
        text = text if decimal == "." else text.translate(SWAP_MARKS)
        # Python's float is much quicker than our patterns, but would read 1_000 too.
        values = np.fromiter(
            map(to_number if "_" in text else _quick_number, text.split(BREAK)), float
        )
        if not column.load:
            column.parsed[decimal] = values
    return np.where(np.isinf(values), np.nan, values)


def _quick_number(cell: str) -> float:
    try:
        return float(cell)
    except ValueError:
        return to_number(cell) if cell else math.nan


def _stray_rows(times: np.ndarray, codes: np.ndarray, labels: list[str]) -> list[int]:
    """Return the rows whose cell is neither one of the `times` nor a gap."""
    strays = [at for at in np.flatnonzero(np.isnat(times)) if not is_gap(labels[at])]
    return np.flatnonzero(np.isin(codes, strays)).tolist()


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


def _report_spellings(name: str, counts: Counter[str], merged: bool) -> None:
    if clashes := [labels for labels in _spellings(counts) if len(labels) > 1]:
        outcome = "merged into the first. --categories keeps them apart" if merged else "kept apart"
        warn(f"{_clash(name, clashes)}. They were {outcome}.")


def _report_padding(name: str, cells: list[str]) -> None:
    spellings = defaultdict(list)
    for cell in cells:
        if cell.strip() not in BLANKS:
            spellings[cell.strip()].append(cell)
    if clashes := [labels for labels in spellings.values() if len(labels) > 1]:
        warn(f"{_clash(name, clashes)}. The outer spaces were removed.")


def _clash(name: str, clashes: Collection[list[str]]) -> str:
    examples = "; ".join(some(labels) for labels in list(clashes)[:3])
    more = f"; and {len(clashes) - 3:,} more" if len(clashes) > 3 else ""
    return f"Column {name!r} has labels that differ only in case or spaces: {examples}{more}"
