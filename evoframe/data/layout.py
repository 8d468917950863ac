"""Where the table is among a file's rows.

The table is the main run of rows that agree in width and types, with the untidy rows among and
after them. Its header is the best row of names above it, and the rest is notes.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import takewhile

import numpy as np

from evoframe._support.messages import warn
from evoframe.data.cells import is_date, is_gap, is_number, is_word, to_number
from evoframe.data.grid import (
    BREAK,
    Column,
    Grid,
    ReadOptions,
    Row,
    fold,
    on_lines,
    quote,
    unique_names,
)

HEAD_ROWS, TAIL_ROWS = 500, 300  # the layout is worked out from these
_JUDGED_COLUMNS, _MOST_UNIT_ROWS = 300, 4
_ONE_DIGIT = str.maketrans("3456789", "2222222")
_YEAR = re.compile(r"(19|20)\d\d")
# An infinity or an error is no more a name than a gap is.
_NO_VALUE = re.compile(r"-?[Ii]nf|#[A-Z/0]+[!?]")
_UNIT = re.compile(
    r"[(\[].*[)\]]|.{0,2}[%°‰$€£].{0,3}|\w{1,4}[²³]?/\w{1,3}[²³]?|deg ?\w*|[kcmµn][mgl][23²³]?"
    r"|[hkM]Pa|[kM]Wh?|m[VAs]|mbar|pp[mb]|years|yr|days|hr|sec|TS|RN|Avg|Smp|Tot|EUR|USD"
)
_HASH = re.compile(r"^#+ *+(?!of |$)")  # but not in "# of rooms"


@dataclass(frozen=True)
class Layout:
    """A table's names, and the lines that it lies on."""

    form: str
    header: Row | None
    names: list[str]  # one for each column, empty where the file gives none
    above: list[list[str]]  # the rows above the data, which come again in files joined together
    first: int
    last: int | None  # None is the end of the file
    keeps_empty_rows: bool

    def body(self, rows: Iterable[Row]) -> Iterator[Row]:
        """Yield the table's rows, each with its width, and without comments or repeated names."""
        width, spaced = len(self.names), self.form == "space-separated"
        least = width - (self.header is not None and not self.header.cells[-1].strip())
        short, skipped, blank = [], [], []
        for row in takewhile(lambda row: not self.last or row.line <= self.last, rows):
            line, cells = row.line, row.cells
            if line < self.first:
                continue
            if not any(map(str.strip, cells)):
                # In a file of one column, "" is how a missing cell is written.
                if (width == 1 and cells == [""]) or (self.keeps_empty_rows and len(cells) > 1):
                    cells = [""] * width
                else:
                    blank.append(line)
                    continue
            if self.keeps_empty_rows and width == 1:
                yield from (Row(line, [""]) for line in blank)
            blank = []
            if cells in self.above or (cells[0][:2] == "# " and (spaced or len(cells) != width)):
                skipped.append(line)
            elif len(cells) == width:
                yield Row(line, cells)
            elif spaced or any(map(str.strip, cells[width:])):
                raise ValueError(
                    f"line {line} has {len(cells)} cells, and the table has {width} columns. Put "
                    "quotes round cells that hold the separator, or pass --separator or --skip."
                )
            else:
                short += [line] * (len(cells) < least)
                yield Row(line, (cells + [""] * width)[:width])
        if skipped:
            warn(f"Skipped {on_lines(skipped)}: a comment, or the column names again.")
        if short:
            warn(f"Too few cells on {on_lines(short)}: the last columns are missing there.")

    def grid(self, columns: list[Column], lines: np.ndarray) -> Grid:
        """Name the columns of the body, and drop those that have neither a name nor cells."""
        kept = [j for j, column in enumerate(columns) if self.names[j] or not column.is_blank()]
        if self.header is None:  # positions are all that names them, so only the margins may go
            kept = (
                [*range(len(columns))] if self.keeps_empty_rows else [*range(kept[0], kept[-1] + 1)]
            )
        names = dict(zip(kept, unique_names([self.names[j] for j in kept]), strict=True))
        named = [replace(columns[j], name=name) for j, name in names.items()]
        _report_merged_cells(named[0])
        unnamed = frozenset(name for j, name in names.items() if self.header and not self.names[j])
        headings = [names.get(j, "") for j in range(kept[-1] + 1)]
        return Grid(named, lines, self.form, bool(self.header), None, unnamed, headings)


def filled(rows: Iterable[Row]) -> Iterator[Row]:
    """Yield the rows that are not empty, and mark those that follow an empty one."""
    after_blank = False
    for row in rows:
        if is_filled := any(map(str.strip, row.cells)):
            yield row._replace(after_blank=after_blank)
        after_blank = not is_filled


def find_layout(
    rows: list[Row], form: str, options: ReadOptions, expected: Sequence[str]
) -> Layout:
    """Find the table from a file's first and last `filled` rows, and report the lines round it."""
    if not rows:
        raise ValueError("it is empty.")
    if sum(row.after_blank for row in rows[1:]) > max(len(rows) / 2, 2):  # double spacing
        rows = [row._replace(after_blank=False) for row in rows]
    profile = _Profile(rows, form == "space-separated")
    header, first, start = _find_top(rows, profile, options, expected)
    advice = "Pass --skip to say where the table starts."
    _report(rows[:first], f"above the {'column names' if header else 'table'}. {advice}")
    below = start
    while header and start < min(below + _MOST_UNIT_ROWS, len(rows) - 1):
        if not profile.is_units(rows[start], strictly=bool(expected)):
            break
        start += 1
    _report(rows[below:start], "below the column names: words where numbers belong.")
    names = [cell.strip() for cell in header.cells] if header else [""] * profile.width
    names[0] = _HASH.sub("", names[0])
    end = _find_end(rows, start, profile, names, strictly=bool(expected))
    _report(rows[end:], "below the table, as notes.")
    if header and _has_row_names(rows[start:end], len(names)):
        warn("The header is one name short, so the first column was taken for row names.")
        names = ["", *names]
    above = [row.cells for row in rows[:start] if header and "v" not in _types(row)]
    last = rows[end - 1].line if end < len(rows) else None
    return Layout(
        form, header, names, above, rows[start - 1].line + 1 if start else 1, last, bool(expected)
    )


def _report(rows: Sequence[Row], where: str) -> None:
    if rows:
        text = " ".join(cell.strip() for cell in rows[0].cells if cell.strip())
        warn(f"Skipped {on_lines([row.line for row in rows])} ({quote(text)}) {where}")


def _report_merged_cells(column: Column) -> None:
    """Merged cells, saved as CSV, leave each label in only the first of its rows."""
    cells = column.packed.split(BREAK)
    labels = [cell for cell in cells if cell.strip()]
    each_once = cells[0].strip() and 1 < len(set(labels)) == len(labels) <= len(cells) / 2
    if each_once and all(map(is_word, labels)):
        warn(
            f"Column {column.name!r} has empty cells below each label, read as missing. If "
            "they mean the label above, fill it in, or save merged cells as xlsx."
        )


def _has_row_names(body: Sequence[Row], n_names: int) -> bool:
    """R leaves out the name of its column of row names."""
    one_more = all(len(row.cells) == n_names + 1 for row in body)
    has_last = any(row.cells[-1].strip() for row in body)  # and not just a separator at the end
    return one_more and has_last and len({row.cells[0] for row in body}) == len(body)


def _types(row: Row) -> str:
    """Return a letter for each cell: v for a value, w for a word, ? for a gap, or a space."""
    # Cells that differ only in their digits are of one type, which is then worked out once.
    cells = BREAK.join(row.cells[:_JUDGED_COLUMNS]).translate(_ONE_DIGIT).split(BREAK)
    return "".join(map(_type, cells))


@lru_cache(4096)
def _type(cell: str) -> str:
    if is_gap(cell) or _NO_VALUE.fullmatch(cell.strip()):
        return "?" if cell.strip() else " "
    return "w" if is_word(cell) else "v"


def main_run(rows: Sequence[Row]) -> list[Row]:
    """Return the run of rows of one width and like types that holds the most values."""
    runs: dict[int, list[list[tuple[float, Row]]]] = {}
    last: dict[int, str] = {}
    for row in rows:
        types, width = _types(row), len(row.cells)
        pairs = [] if types == last.get(width) else [*map(str.__add__, types, last.get(width, ""))]
        n_like, n_unlike = (
            pairs.count(a) + pairs.count(b) for a, b in (("vv", "ww"), ("vw", "wv"))
        )
        if width not in runs or n_unlike >= max(n_like, 1):
            runs.setdefault(width, []).append([])
        # Words count for little, since any sentence splits into some.
        weight = types.count("v") + max(types.count("w") - 1, 0) / 4 + 0.01
        runs[width][-1].append((0 if row.cells[0][:2] == "# " else weight, row))
        last[width] = types

    def total(*parts: list[tuple[float, Row]]) -> tuple[float, int]:
        return sum(weight for part in parts for weight, _ in part), parts[-1][-1][1].line

    alike = max(runs.values(), key=lambda parts: total(*parts), default=[])
    return [row for _, row in max(alike, key=total, default=[])]


def holds_table(rows: Sequence[Row]) -> bool:
    """Say whether some `filled` rows hold a table, and not just a title or notes."""
    profile = _Profile(rows, False)
    n_data = sum(profile.is_data(row) and profile.likeness(row) > 0 for row in rows)
    has_names = any(profile.is_caption(row) and profile.spans(row) for row in rows)
    return n_data > (0 if has_names else 4)


class _Profile:
    """What each column of the main run holds, and how far a row agrees with that."""

    def __init__(self, rows: Sequence[Row], spaced: bool) -> None:
        run = main_run(rows)
        body = run[len(run) // 2 :]  # a run of words may begin with the title and the names
        self.width, self.middle, self._spaced = len(body[0].cells), rows.index(body[0]), spaced
        columns = ["".join(types) for types in zip(*map(_types, body), strict=True)]
        self._used = [bool(column.strip()) for column in columns]
        self.n_used = sum(self._used)
        self._numeric = [column.count("v") > column.count("w") for column in columns]
        self._counts = [Counter(_column(rows, j)) for j in range(len(columns))]

    def _votes(self, row: Row) -> list[float]:
        """Return 1 for a cell like the data, -1 for a word among values, -0.5 for a new label."""
        votes = []
        for cell, kind, numeric, counts in zip(
            row.cells, _types(row), self._numeric, self._counts, strict=False
        ):
            if kind not in "vw":
                continue
            if numeric:
                votes.append(1.0 if kind == "v" else -1.0)
            elif counts[cell.strip()] > 1:
                votes.append(1)
            elif len(counts) <= counts.total() / 2:
                votes.append(-0.5)
        return votes

    def likeness(self, row: Row) -> float:
        """Return a vote of the cells: positive for a row of data, negative for a row of names."""
        return sum(self._votes(row))

    def _among_values(self, row: Row) -> str:
        """Return the types of the cells that stand in columns of values."""
        return "".join(t for t, numeric in zip(_types(row), self._numeric, strict=False) if numeric)

    def spans(self, row: Row) -> bool:
        """Say whether a row fills most of the table's width."""
        if self._spaced:  # a title splits into words too, so only its width tells it from names
            return len(row.cells) in (self.width, self.width - 1)
        beside_index = _n_filled(row) == self.n_used - 1 and not row.cells[0].strip()
        return _n_filled(row) > self.n_used / 2 or beside_index

    def is_data(self, row: Row) -> bool:
        """Say whether a row has the table's width and types."""
        tidy = len(row.cells) == self.width and "w" not in self._among_values(row)
        return tidy and (self.likeness(row) > 0 or (self.spans(row) and not any(self._numeric)))

    def is_caption(self, row: Row) -> bool:
        """Say whether a row has only words where values belong, as names and units have."""
        types = self._among_values(row)
        return "w" in types and "v" not in types and self.likeness(row) < 0

    def is_units(self, row: Row, strictly: bool) -> bool:
        """Say whether a row below the names describes them, or `strictly` whether it has units."""
        marks = [cell.strip() for cell in row.cells if cell.strip()]
        if len(marks) > 1 and not "".join(marks).strip("-–=:"):  # a rule, or "no unit"
            return not strictly or max(map(len, marks)) > 1
        n_words = self._among_values(row).count("w")
        is_plain = n_words > 1 or len(marks) == n_words < self.n_used
        has_unit = any(map(_UNIT.fullmatch, marks))
        return self.is_caption(row) and (has_unit or (is_plain and not strictly))

    def is_title(self, row: Row) -> bool:
        """Say whether a row is a comment, or text that doesn't span the table."""
        cells = [cell for cell in row.cells if cell.strip()]
        narrow = len(row.cells) != self.width or len(cells) <= self.n_used / 2
        lone = len(cells) == 1 or len(row.cells) < self.width
        is_text = narrow and is_word(cells[0]) and (lone or self.likeness(row) <= 0)
        return is_text or row.cells[0].startswith("# ")

    def is_new(self, row: Row) -> bool:
        """Say whether none of a row's cells comes again in its column."""
        pairs = zip(row.cells, self._counts, strict=False)
        return all(counts[cell.strip()] == 1 for cell, counts in pairs if cell.strip())

    def may_be_names(self, row: Row) -> bool:
        """Say whether a row could be the header."""
        is_pair = not self._spaced and self.is_caption(row) and _n_distinct(row.cells) > 1
        return (is_pair or self.spans(row)) and self.likeness(row) <= 0

    def opens_table(self, rows: Sequence[Row], position: int) -> bool:
        """Say whether a row of names begins a table that is apart from the rows above it."""
        row, above = rows[position], rows[:position]
        is_apart = row.after_blank or "v" in _types(above[-1])
        if not (is_apart and self.is_caption(row) and self.spans(row)):
            return False
        if _count_names(row) <= self.n_used / 2 or any(row.cells == one.cells for one in above):
            return False
        # Below rows of data, a row of words may as well be an untidy one.
        n_data = sum(self.is_data(one) and _n_filled(one) >= self.n_used for one in above)
        is_clear = self._among_values(row).count("w") > 1 and _n_distinct(row.cells) > 1
        return not n_data or (is_clear and (row.after_blank or n_data < 2))

    def is_note(self, row: Row, names: set[str], strictly: bool) -> bool:
        """Say whether a row below the last tidy one is a note, and not ragged or untidy data."""
        position, text = next((j, cell.strip()) for j, cell in enumerate(row.cells) if cell.strip())
        if position >= len(self._used) or not self._used[position]:
            return _n_filled(row) <= 1 and (row.after_blank or position >= len(names))
        if text in names or text.endswith(":") or text.startswith("# "):
            return True
        votes, n_words = self._votes(row), len(text.split())
        longest = max(len(cell.split()) for cell, _ in self._counts[position].most_common(3))
        is_sentence = is_word(text) and n_words > longest and (n_words > 3 or ":" in text)
        if is_sentence and 1 not in votes:
            return True
        if self.width == 1 or (strictly and len(row.cells) == self.width):
            return False
        if row.after_blank:
            return sum(votes) <= 0 and "w" in _types(row)
        is_odd = is_word(text) and (sum(votes) < 0 or n_words > longest) and 1 not in votes
        return is_odd and len(row.cells) != self.width and not (strictly and n_words == 1)


def _find_top(
    rows: list[Row], profile: _Profile, options: ReadOptions, expected: Sequence[str]
) -> tuple[Row | None, int, int]:
    """Return the header, if there is one, and the positions at which its rows start and end."""
    top = 0
    while options.skip is None and top < len(rows) - 1 and profile.is_title(rows[top]):
        top += 1
    position = None
    if options.header is not False:
        position = _find_expected(rows[: profile.middle + 1], expected)
        if position is None:
            position = _find_header(rows, profile, sure=bool(options.header))
    if position is None and options.header:
        position = top
    elif position and options.skip is not None:  # which says where the table starts
        position = 0
    return (None, top, top) if position is None else _join_levels(rows, position, profile, expected)


def _find_expected(rows: Sequence[Row], expected: Sequence[str]) -> int | None:
    """Return the position of the row that holds the most of the expected names, if any does."""
    wanted = set(map(fold, expected))
    hits = [len(wanted & {fold(c.lstrip("#")) for c in r.cells}) if wanted else 0 for r in rows]
    # A word or number may equal a name by chance, but hardly half of them.
    return hits.index(max(hits)) if max(hits) > len(wanted) / 2 else None


def _find_header(rows: Sequence[Row], profile: _Profile, sure: bool) -> int | None:
    """Return the position of the row of names, or None. The user may be `sure` there is one."""
    top = next((i for i in range(profile.middle, 0, -1) if profile.opens_table(rows, i)), 0)

    def vote(row: Row) -> float:
        return -1 if profile.is_title(row) else profile.likeness(row)

    starts = (i for i in range(top, len(rows)) if vote(rows[i]) > 0)
    start = next((i for i in starts if min(map(vote, rows[i : i + 3])) >= 0), len(rows))
    candidates = [
        i for i in range(top, min(start, profile.middle + 1)) if profile.may_be_names(rows[i])
    ]
    if not candidates:
        return None if sure else _find_numbers_for_names(rows, start, profile)

    def merit(position: int) -> tuple[int, bool, int]:
        """Units and descriptions stand below the names, and comments above them."""
        is_comment = rows[position].cells[0].startswith("#")
        return _count_names(rows[position]), not is_comment, position if is_comment else -position

    best = max(candidates, key=merit)
    all_words = start == len(rows) > 1 and not profile.is_caption(rows[best])
    return _doubted(rows, best) if all_words and not sure else best


def _find_end(
    rows: list[Row], start: int, profile: _Profile, names: list[str], strictly: bool
) -> int:
    """Return the position of the first row below the table: a note, or another table's names."""
    below = range(max(start + 1, len(rows) - TAIL_ROWS), len(rows))
    parted = (i for i in below if i > profile.middle and rows[i].after_blank)
    end = next((i for i in parted if profile.opens_table(rows, i)), len(rows))
    untidy = takewhile(lambda i: not profile.is_data(rows[i]), reversed(range(below.start, end)))
    return min((i for i in untidy if profile.is_note(rows[i], set(names), strictly)), default=end)


def _join_levels(
    rows: Sequence[Row], position: int, profile: _Profile, expected: Sequence[str]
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


def _is_lower_level(row: Row, upper: list[str], profile: _Profile) -> bool:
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


def _n_filled(row: Row) -> int:
    return len(_types(row).replace(" ", ""))


def _count_names(row: Row) -> int:
    names = {cell.strip() for cell in row.cells[:_JUDGED_COLUMNS]}
    return sum(is_word(name) and name[-1] != ":" and not _UNIT.fullmatch(name) for name in names)


def _find_numbers_for_names(rows: Sequence[Row], start: int, profile: _Profile) -> int | None:
    """Years, wavelengths and pandas' 0, 1, 2 look like data, but they run in order."""
    if len(rows) < start + 2:
        return None
    cells = [cell.strip() for cell in rows[start].cells[:_JUDGED_COLUMNS]]
    body = rows[start + 1 : start + 31]
    if sum(is_date(c) and any(map(is_number, _column(body, j))) for j, c in enumerate(cells)) > 1:
        return _doubted(rows, start)
    steps = _steps(cells)
    if not steps or any(map(is_date, cells)):
        return None
    numbers = [(j, cell) for j, cell in enumerate(cells) if is_number(cell)]
    foreign = np.mean([_is_foreign(cell, _column(body, j)) for j, cell in numbers]) > 0.7
    usual = any(_steps(row.cells[:_JUDGED_COLUMNS]) == steps for row in body[:3])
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
        counts and any("." in cell for cell in body[0].cells),
    )
    if ordered and any(signs):
        return _doubted(rows, start)
    alone = (
        long and ordered and all(np.ptp(np.sign(_steps(row.cells) or [0])) == 2 for row in body[:5])
    )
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


def _column(rows: Sequence[Row], position: int) -> list[str]:
    return [row.cells[position].strip() for row in rows if position < len(row.cells)]
