"""From columns of text to numbers, categories and dates, with a word on all that is doubtful."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from functools import cached_property

import numpy as np
import pandas as pd

from evoframe._support.messages import warn
from evoframe._support.unknown import warn_of_codes
from evoframe.data import dates
from evoframe.data.cells import BLANKS, is_dash, is_date, is_gap, is_number, is_word, to_number
from evoframe.data.grid import BREAK, Column, Grid, Kind, ReadOptions, cite, fold, quote, some
from evoframe.data.numerals import currencies, parse_numbers, weigh_marks

_CODE = re.compile("0[0-9]+")
_ZERO_PADDED = re.compile(f"{BREAK} *{_CODE.pattern} *(?![^{BREAK}])")
_LOGICAL = {"true", "false", "t", "f"}
_DOUBTFUL_GAPS = ("NA", "N/A", "n/a", "NULL", "null")
_FEW_LEVELS = 12
_SAMPLE = 200


class ColumnReader:
    """Gives the columns of one grid their types.

    `known_marks` and `known_day_first` hold the decimal marks and the order of dates of an
    earlier file. They decide where this file shows none.
    """

    def __init__(
        self,
        grid: Grid,
        options: ReadOptions,
        known_marks: Mapping[str, str] | None = None,
        known_day_first: Mapping[str, bool] | None = None,
    ) -> None:
        self._grid = grid
        self._columns = {column.name: column for column in grid.columns}
        self._decimal = options.decimal
        self._missing = frozenset(options.missing)
        self._known_marks = known_marks or {}
        self.marks: dict[str, str] = {}  # of the columns read so far, where there was a sign
        self._known_day_first = known_day_first or {}
        self.day_first: dict[str, bool] = {}  # likewise

    def read(self, name: str, kind: Kind | None = None, is_target: bool = False) -> pd.Series:
        """Read a column as `kind`, or else as the file declares or its cells suggest."""
        column = self._columns[name]
        kind = kind or column.kind
        if kind == "number" or (kind is None and self._holds_numbers(column)):
            values = self._numbers(column)
            warn_of_codes(f"The target {name!r}" if is_target else f"Column {name!r}", values)
            return pd.Series(values, name=name)
        cells = self.labels(name)
        if kind != "category" and (times := self._dates(name, cells, kind == "date")) is not None:
            return times
        counts = Counter(cells)
        renamed = {} if column.kind else self._gaps(name, counts, kind is None, is_target)
        if kind is None:
            renamed |= _merge_spellings(name, counts)
            _report_padding(column)
            self._report_many_numbers(name, cells, counts)
        cells = [renamed.get(cell, cell) for cell in cells]
        # ARFF can declare the empty level, and then has only ? for missing.
        present = set(cells) - {"?" if "" in column.levels else ""}
        levels = [level for level in column.levels if level in present] or sorted(present)
        kept = [cell if cell in present else None for cell in cells]
        return pd.Series(pd.Categorical(kept, levels), name=name)

    def labels(self, name: str) -> list[str]:
        """Return a column's cells as written, but stripped, and empty where they are missing."""
        column = self._columns[name]
        missing = self._missing if column.kind else self._missing | BLANKS
        return ["" if cell in missing else cell for cell in map(str.strip, column.cells())]

    def _dates(self, name: str, cells: list[str], required: bool) -> pd.Series | None:
        if not required and not dates.are_dates(cells):
            return None
        known = {self._known_day_first[name]} if name in self._known_day_first else None
        orders = dates.shown_orders(cells) or known or self._file_orders
        if len(orders) == 1:
            self.day_first[name] = next(iter(orders))
        return dates.read_dates(name, cells, self._grid.lines, self.day_first.get(name), required)

    @cached_property
    def _file_orders(self) -> set[bool]:
        """The orders of day and month that the file's dates show."""
        dated = (c for c in self._grid.columns if any(map(is_date, c.packed[:400].split(BREAK))))
        return dates.shown_orders(cell.strip() for column in dated for cell in column.cells())

    def _holds_numbers(self, column: Column) -> bool:
        """Tell numbers with stray words among them from categories that include numbers."""
        if _holds_codes(column):
            return False
        written = column.cells()
        # A sample settles most long columns.
        sample = {cell for cell in written[:: len(written) // _SAMPLE + 1] if not is_gap(cell)}
        if len(sample) > _SAMPLE / 4 and (share := np.mean([*map(is_number, sample)])) in (0, 1):
            return bool(share)
        counts = Counter(written)
        cells = [cell for cell in counts if not is_gap(cell) and cell.strip() not in self._missing]
        numbers = [counts[cell] for cell in cells if is_number(cell)]
        words = [counts[cell] for cell in cells if not is_number(cell)]
        if not cells:  # nothing but "None" or "-" is a category; nothing but "NA" is not
            return set(map(str.strip, counts)) <= {*BLANKS, *_DOUBTFUL_GAPS, *self._missing}
        rare = sum(words) <= max(1, sum(numbers) / 50) and sum(numbers) >= 2 * sum(words)
        varied = len(numbers) > _FEW_LEVELS and len(words) <= max(3, len(numbers) / 4)
        return rare or varied

    def _report_many_numbers(self, name: str, cells: list[str], counts: Counter[str]) -> None:
        """Speak up where a column that is mostly numbers has become a great many categories."""
        sample = list(counts)[:: len(counts) // _SAMPLE + 1]
        if len(counts) > _FEW_LEVELS and np.mean([*map(is_number, sample)]) > 0.5:
            odd = (row for row, cell in enumerate(cells) if _CODE.fullmatch(cell) or is_word(cell))
            row = next(odd, 0)
            warn(
                f"Column {name!r} was read as {len(counts.keys() - {''}):,} categories, because of "
                f"{quote(cells[row])} on line {self._grid.lines[row]}. If it holds quantities, "
                "pass --numbers."
            )

    def _numbers(self, column: Column) -> np.ndarray:
        mark = self._decimal_mark(column)
        values = parse_numbers(column, mark)
        if self._missing:
            values[[not cell for cell in self.labels(column.name)]] = np.nan
        if np.isnan(values).any():
            self._mend(column, values, mark)
        if len(mixed := currencies(column)) > 1:
            warn(f"Column {column.name!r} mixes {some(mixed)}, which are not converted.")
        whole = np.all((values == np.round(values)) & (np.abs(values) <= 2**53))
        return values.astype(np.int64) if whole else values

    def _mend(self, column: Column, values: np.ndarray, mark: str) -> None:
        """Fill in numbers written with the other decimal mark, and report the stray words."""
        cells, name, lines = column.cells(), column.name, self._grid.lines
        found = defaultdict(list)
        for row in np.flatnonzero(np.isnan(values)).tolist():
            if (cell := cells[row].strip()) in self._missing:
                continue
            if is_gap(cell):
                found["dash" if is_dash(cell) else cell.lower()].append(row)
            else:
                values[row] = to_number(cell, "," if mark == "." else ".")
                found["stray" if math.isnan(values[row]) else "mixed"].append(row)
        outcomes = {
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
            if kind in found:
                cited = cite(cells, found[kind], lines)
                warn(f"Column {name!r} holds numbers, but also {cited}, {outcome}.")

    def _decimal_mark(self, column: Column) -> str:
        if column.kind:  # formats that declare their types also fix their notation
            return "."
        proven, doubtful = (self._decimal, None) if self._decimal else weigh_marks(column)
        mark = proven or self._known_marks.get(column.name)
        if doubtful and not mark:
            mark = self._file_mark or self._guess_mark(column, doubtful)
        if mark:
            self.marks[column.name] = mark
        return mark or "."

    @cached_property
    def _file_mark(self) -> str | None:
        """The decimal mark that the columns agree on."""
        marks = {weigh_marks(column).mark for column in self._grid.columns} - {None}
        marks = marks or set(self._known_marks.values())
        return marks.pop() if len(marks) == 1 else None

    def _guess_mark(self, column: Column, cell: str) -> str:
        european = self._grid.form == "semicolon-separated"
        mark = "," if european and "," in cell else "."
        if european or "," in cell:
            row = self.labels(column.name).index(cell)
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
            return {label: "" for label in counts if label in _DOUBTFUL_GAPS}
        gaps = {}
        for label in (label for label in _DOUBTFUL_GAPS if may_guess and label in counts):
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
        marked = (c for c in self._grid.columns if any(gap in c.packed for gap in _DOUBTFUL_GAPS))
        numeric = filter(self._holds_numbers, marked)
        return {cell for c in numeric for cell in self.labels(c.name) if cell in _DOUBTFUL_GAPS}


def _holds_codes(column: Column) -> bool:
    """Leading zeros mark codes, unless one slip of the pen is all there is of them."""
    packed = BREAK + column.packed
    if "." in packed or "," in packed or not (padded := _ZERO_PADDED.findall(packed)):
        return False
    cells = {cell.strip() for cell in column.cells() if not is_gap(cell)}
    return len(padded) > 1 or len(cells) <= _FEW_LEVELS or len(set(map(len, cells))) == 1


def _merge_spellings(name: str, counts: Counter[str]) -> dict[str, str]:
    """Map labels that differ only in case or spaces to the commonest of them."""
    spellings = defaultdict(list)
    for label, _ in counts.most_common():
        if label:
            spellings[fold(label)].append(label)
    clashes = [labels for labels in spellings.values() if len(labels) > 1]
    if not clashes:
        return {}
    # Case is all that tells AA from Aa, and identifiers differ by it by chance.
    meant = len(spellings) == 1 or len(spellings) > max(_FEW_LEVELS, counts.total() / 2)
    outcome = "kept apart" if meant else "merged into the first. --categories keeps them apart"
    warn(f"{_clash(name, clashes)}. They were {outcome}.")
    return {} if meant else {label: labels[0] for labels in clashes for label in labels[1:]}


def _report_padding(column: Column) -> None:
    spellings = defaultdict(list)
    for cell in dict.fromkeys(column.cells()):
        if cell.strip() not in BLANKS:
            spellings[cell.strip()].append(cell)
    if clashes := [labels for labels in spellings.values() if len(labels) > 1]:
        warn(f"{_clash(column.name, clashes)}. The outer spaces were removed.")


def _clash(name: str, clashes: Collection[list[str]]) -> str:
    examples = "; ".join(some(labels) for labels in list(clashes)[:3])
    more = f"; and {len(clashes) - 3:,} more" if len(clashes) > 3 else ""
    return f"Column {name!r} has labels that differ only in case or spaces: {examples}{more}"
