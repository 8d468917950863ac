"""What a column of text holds, and its numbers, dates or labels, with a word on all doubts."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import chain, compress, filterfalse
from typing import Any, Literal

import numpy as np
import pandas as pd

from evoframe._support.messages import listed, warn
from evoframe.data import cells as cell
from evoframe.data.cells import BLANKS, BOUND, CLOCK, DOUBTFUL_GAPS, is_gap, is_number, to_number
from evoframe.data.grid import Grid, ReadOptions, fold, is_text, quote, some

Kind = Literal["number", "category", "date", "time"]

FEW_LEVELS = 12
_KINDS = {"i": "number", "u": "number", "f": "number", "M": "date", "O": "category"}
_CODE = re.compile("0[0-9]+")
_ONE_DIGIT = str.maketrans("023456789", "1" * 9)
_CLOCK_NAME = re.compile(r"time|hour|clock|zeit|heure|hora|^ora|tijd|tid$|^x\d+$", re.I)
_ISO = "Write the dates as 2024-01-31"
_SAMPLE, _MOST_SLOTS, _MOST_LABELS = 200, 10, 20_000


class Cells:
    """A column's different cells as `texts`, and in `codes` which of them each row holds."""

    def __init__(self, column: pd.Series, spell: Callable[[Any], str] = str) -> None:
        self.column, self.name = column, str(column.name)
        self.codes, values = pd.factorize(column, use_na_sentinel=False)
        distinct = np.asarray(values)  # whose spelling of a time depends on its unit
        self.texts = [*map(spell, pd.Index(distinct) if distinct.dtype.kind in "mM" else distinct)]

    def count(self, labels: Iterable[str] | None = None) -> Counter[str]:
        """Count the rows of each text, or of each of the `labels` that stand for the texts."""
        counts: dict[str, int] = {}
        for label, n in zip(labels or self.texts, np.bincount(self.codes).tolist(), strict=True):
            counts[label] = counts.get(label, 0) + n
        return Counter(counts)

    def spread(self, values: Any) -> pd.Series:
        """Return the column with a value in place of each text."""
        return pd.Series(values[self.codes], self.column.index, name=self.name)

    def cite(self, marked: Any) -> str:
        """Quote the first rows whose text is `marked`, with their lines."""
        found = self.column[np.asarray(marked)[self.codes]].items()
        return listed([f"{quote(text.strip())} on line {line}" for line, text in found], 3)

    def report(self, marked: Any, message: str) -> None:
        """Warn if any of the texts is `marked`, and cite its rows in place of {}."""
        if np.any(marked):
            warn(f"Column {self.name!r} {message.replace('{}', self.cite(marked))}.")


def infer_kind(counts: Counter[str]) -> Kind:
    """Say what a column of text holds, from the count of each cell. Files and tables share this."""
    texts = [text for text in counts if not is_gap(text)]
    # A few times of day that recur are levels.
    if len(texts) > max(min(counts.total() / 3, _MOST_SLOTS), 2) and all(
        map(CLOCK.fullmatch, texts)
    ):
        return "time"
    if not texts:  # nothing but "None" or "-" is a category; nothing but "NA" is not
        return "number" if set(counts) <= {*BLANKS, *DOUBTFUL_GAPS} else "category"
    if cell.are_dates(texts):
        return "date"
    return "number" if _are_numbers(texts, counts) else "category"


def _are_numbers(texts: list[str], counts: Counter[str]) -> bool:
    """Tell numbers with stray words among them from categories that include numbers."""
    # Leading zeros mark codes, unless one slip of the pen is all there is of them.
    n_padded = sum(counts[text] for text in filter(_CODE.fullmatch, texts))
    are_codes = n_padded > 1 or len(texts) <= FEW_LEVELS or len(set(map(len, texts))) == 1
    if n_padded and are_codes and not any("." in text or "," in text for text in texts):
        return False
    sample = texts[:: len(texts) // _SAMPLE + 1]  # which settles most long columns
    if len(sample) > _SAMPLE / 4 and (share := np.mean([*map(is_number, sample)])) in (0, 1):
        return bool(share)
    numbers = [*filter(is_number, texts)]
    n_numbers, n_bounds = (
        sum(map(counts.__getitem__, numbers)),
        len([*filter(BOUND.match, numbers)]),
    )
    n_words = sum(map(counts.__getitem__, texts)) - n_numbers
    rare = n_words <= max(1, n_numbers / 50) and n_numbers >= 2 * n_words
    varied = len(numbers) > FEW_LEVELS and len(texts) - len(numbers) <= max(3, len(numbers) / 4)
    # Bounds such as <25 are numbers only among others.
    return (rare or varied) and len(numbers) - n_bounds > min(n_bounds, 2)


def merge_spellings(counts: Counter[str]) -> dict[str, str]:
    """Map labels that differ only in case or spaces to the commonest of them."""
    spellings = _spellings(counts)
    # Case is all that tells AA from Aa, and identifiers differ by it by chance.
    if len(spellings) == 1 or len(spellings) > max(FEW_LEVELS, counts.total() / 2):
        return {}
    return {label: labels[0] for labels in spellings for label in labels[1:]}


def _spellings(counts: Counter[str]) -> list[list[str]]:
    """Group the labels that are alike, unless they are so many that they can only be names."""
    spellings = defaultdict(list)
    for label, _ in counts.most_common() if len(counts) <= _MOST_LABELS else ():
        spellings[fold(label)].append(label)
    return [labels for folded, labels in spellings.items() if folded]


@dataclass(frozen=True)
class Origin:
    """How the training file was written, for what a short file cannot show by itself."""

    form: str
    has_header: bool
    columns: list[str]
    decimal_marks: dict[str, str]
    missing: list[str] = field(default_factory=list)
    day_first: dict[str, bool] = field(default_factory=dict)
    last_years: dict[str, int] = field(default_factory=dict)  # that two digits can stand for
    headings: list[str] = field(default_factory=list)  # of the sheet, from column A on


class ColumnReader:
    """Gives the columns of a grid their types, and records in `origin` how they are written.

    What is `known` of an earlier file decides where this one shows nothing.
    """

    def __init__(self, grid: Grid, options: ReadOptions, known: Origin | None = None) -> None:
        self._grid, self._decimal, self._missing = grid, options.decimal, {*options.missing}
        missing, headings = [*options.missing], [*grid.headings]
        self.origin = Origin(grid.form, grid.has_header, grid.names, {}, missing, {}, {}, headings)
        self._known = known = known or Origin("", True, [], {})
        self._marks = known.decimal_marks if grid.form in (known.form, "one column") else {}

    def read(
        self, name: str, kind: Kind | None = None, is_target: bool = False, times: bool = False
    ) -> pd.Series:
        """Read a column as `kind`, or else as the file declares or its cells suggest.

        Times of day are read as categories, unless `times` are wanted.
        """
        column = self._grid.cells[name]
        if not is_text(column) and kind in (None, own := _KINDS[column.dtype.kind]):
            if own == "category":
                unwanted = column.cat.categories.intersection(self._missing)
                return column.cat.remove_categories(unwanted).cat.remove_unused_categories()
            if own == "date":
                return column.dt.as_unit("us")
            if not np.isinf(column).any():
                return self._tidied(column, self._grid.decimal)
        cells, missing = Cells(self._grid.text(name)), self._missing | BLANKS
        labels = ["" if text in missing else text for text in map(str.strip, cells.texts)]
        counts = cells.count(labels)
        found = kind or infer_kind(counts)
        moments = self._dates(cells, labels, bool(kind)) if found == "date" else None
        if found == "time" and (kind or times):
            moments = cell.parse_clock(labels)
        if moments is not None:
            cells.report(
                _strays(moments, labels), f"holds {found}s, but also {{}}, read as missing"
            )
            return cells.spread(moments)
        if found == "number" or (found == "date" and all(map(is_number, filter(None, labels)))):
            return self._numbers(cells, labels)
        renamed = dict.fromkeys(self._gaps(name, counts, kind is None, is_target), "")
        if kind is None:
            renamed |= (merged := merge_spellings(counts))
            _report_labels(cells, labels, bool(merged))
        return cells.spread(pd.Categorical([renamed.get(one, one) or None for one in labels]))

    def with_clock(self, days: pd.Series) -> pd.Series:
        """Add to a column of bare dates the times of day in the next column, if it has them."""
        if days.dtype.kind != "M" or (days > days.dt.normalize()).any():
            return days
        for name in self._grid.names[self._grid.names.index(str(days.name)) + 1 :][:1]:
            clock = Cells(self._grid.cells[name])
            if _CLOCK_NAME.search(name) and all(
                CLOCK.fullmatch(t.strip()) or is_gap(t) for t in clock.texts
            ):
                times = pd.Index(cell.parse_clock(clock.texts)).fillna(pd.Timedelta(0))
                return days + times[clock.codes]
        return days

    def _dates(self, cells: Cells, labels: list[str], required: bool) -> np.ndarray | None:
        """Return the date of each label. If that cannot be done, raise if they are `required`."""
        name, swappable = cells.name, next(filter(cell.is_swappable, labels), None)
        day_first, last_year = self._known.day_first.get(name), self._known.last_years.get(name)
        if day_first is None and swappable and not cell.shown_orders(labels):
            # The file's other dates may show the order.
            texts = chain(*(one.unique() for _, one in self._grid.cells.items() if is_text(one)))
            orders = cell.shown_orders(filter(cell.is_date, map(str.strip, texts)))
            day_first = orders.pop() if len(orders) == 1 else None
        if not (found := cell.parse_dates(name, labels, day_first, last_year)):
            cited = cells.cite([label == swappable for label in labels])
            problem = f"Column {name!r} has {cited}, where day and month could be swapped. {_ISO}."
            if required:
                raise ValueError(problem)
            warn(problem)
            return None
        counts, is_read = np.bincount(cells.codes), ~np.isnat(found.times)
        n_strays = counts[_strays(found.times, labels)].sum()
        if not required and n_strays > min(max(1, counts.sum() / 50), counts[is_read].sum() / 2):
            return None
        if found.day_first is not None:
            self.origin.day_first[name] = found.day_first
        if found.last_year:
            self.origin.last_years[name] = found.last_year
            if cell.DAY_AND_MONTH.match(labels[at := is_read.argmax()]):
                read = f"{labels[at]!r} as {str(found.times[at])[:10]}"
                warn(f"In column {name!r}, read {read}. {_ISO} if that is wrong.")
        return found.times

    def _numbers(self, cells: Cells, labels: list[str]) -> pd.Series:
        """Read each label under the column's decimal mark or else the other, and report the odd."""
        mark = self._decimal_mark(cells, labels)
        values = np.array([to_number(label, mark or ".") for label in labels])
        other = "." if mark == "," else ","
        found = np.array(["bound" if BOUND.match(label) else "" for label in labels], object)
        for at in np.flatnonzero(np.isnan(values)):
            if is_gap(label := labels[at]):
                found[at] = "dash" if cell.DASH.fullmatch(label) else label.lower()
            else:
                values[at] = to_number(label, other)
                found[at] = "stray" if math.isnan(values[at]) else "mixed"
        outcomes = {
            "bound": "the number itself",
            "dash": "missing. If a dash means zero, write 0; if not, pass --missing=-",
            "mixed": f"having the decimal mark {other!r}",
            "stray": "missing. Correct the file, or fit with --categories if these are categories",
        }
        if len(values) <= FEW_LEVELS:  # as in a count of garages
            outcomes["none"] = "missing. If it means zero, write 0; if not, fit with --categories"
        for kind, outcome in outcomes.items():
            cells.report(found == kind, f"holds numbers, but also {{}}, read as {outcome}")
        shapes = set("\0".join(labels).translate(_ONE_DIGIT).split("\0"))
        if len(mixed := sorted(set(map(cell.currency, filter(is_number, shapes))) - {""})) > 1:
            warn(f"Column {cells.name!r} mixes {some(mixed)}, which are not converted.")
        return self._tidied(cells.spread(values), mark)

    def _tidied(self, column: pd.Series, mark: str | None) -> pd.Series:
        """Blank the numbers that the user calls missing, and make a whole column integers."""
        values, name = column.to_numpy(float, na_value=np.nan), str(column.name)
        if mark:
            self.origin.decimal_marks[name] = mark
        for code in filterfalse(BOUND.match, self._missing):
            number = to_number(code, mark if mark and mark in code else ".")
            values = np.where(values == number, np.nan, values)
        if all(np.all((v == np.round(v)) & (abs(v) <= 2**53)) for v in (values[:9], values)):
            values = values.astype(np.int64)
        return pd.Series(values, column.index, name=name, copy=False)

    def _decimal_mark(self, cells: Cells, labels: list[str]) -> str | None:
        """Ask the user, the column, the training file and the other columns, and then guess."""
        proven, doubtful = cell.weigh_marks(labels)
        if (mark := self._decimal or proven or self._marks.get(cells.name)) or not doubtful:
            return mark
        if len(marks := {self._grid.decimal} - {None} or {*self._marks.values()}) == 1:
            return marks.pop()
        european = self._grid.form == "semicolon-separated"
        mark, other = (",", ".") if european and "," in doubtful else (".", ",")
        if european or "," in doubtful:
            read, meant = to_number(doubtful, mark), to_number(doubtful, other)
            outcome = f"read as {read:g}. If it means {meant:g}, pass --decimal '{other}'"
            marked = [label == doubtful for label in labels]
            cells.report(marked, f"has {{}}, which is ambiguous and was {outcome}")
        return mark

    def _gaps(self, name: str, counts: Counter[str], may_guess: bool, is_target: bool) -> list[str]:
        """Return the labels that stand for missing values. NA may as well be North America."""
        others = [label for label in counts if not is_gap(label)]
        if others and all(map(is_number, others)):
            return [label for label in counts if is_gap(label) and fold(label) != "none"]
        gaps = [label for label in DOUBTFUL_GAPS if may_guess and label in counts]
        if others and {label.lower() for label in others} <= {"true", "false", "t", "f"}:
            return gaps
        for label in [*gaps]:
            among_codes = label == "NA" and all(len(o) <= 5 and o.isupper() for o in others)
            a_level = (among_codes and len(max(others, key=len, default="")) > 1) or "" in counts
            outcome = "missing. If it is a category, pass --categories"
            is_rare = counts[label] < counts.total() / 5
            if a_level or not (is_rare and (is_target or label in self._grid.gaps)):
                gaps.remove(label)
                outcome = f"a category. If it means missing, pass --missing {label}"
            warn(f"{label!r} among the words of column {name!r} was read as {outcome}.")
        return gaps


def _report_labels(cells: Cells, labels: list[str], merged: bool) -> None:
    """Speak up about labels that are nearly the same, mostly numbers, or from merged cells."""
    counts = cells.count()
    if clashes := [one for one in _spellings(counts) if one[1:] and one[0].strip() not in BLANKS]:
        outcome = "Each set is now one label. --categories keeps the case"
        warn(
            f"Column {cells.name!r} has labels that differ only in case or spaces: "
            f"{listed([f'({some(one)})' for one in clashes], 3)}. "
            f"{outcome if merged else 'Only their outer spaces were removed'}."
        )
    sample = labels[:: len(labels) // _SAMPLE + 1]
    if len(labels) > FEW_LEVELS and np.mean([*map(is_number, sample)]) > 0.5:
        odd = [bool(_CODE.fullmatch(label)) or cell.is_word(label) for label in labels]
        cause = f"was read as {len(set(labels) - {''}):,} categories, because of {{}}"
        cells.report(odd, f"{cause}. If it holds quantities, pass --numbers")
    # Merged cells, saved as CSV, leave each label in only the first of its rows.
    if labels[0] and 1 < len(labels) - 1 == counts.total() - counts[""] <= counts[""]:
        advice = "If they mean the label above, fill it in"
        warn(f"Column {cells.name!r} has empty cells below each label, read as missing. {advice}.")


def _strays(times: np.ndarray, labels: list[str]) -> np.ndarray:
    """Mark the labels that are neither one of the `times` nor a gap."""
    unread = np.isnat(times)
    unread[unread] = [not is_gap(label) for label in compress(labels, unread)]
    return unread
