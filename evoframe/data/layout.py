"""Where the table is among a file's rows.

The table is the main run of rows that agree in width and types, with the untidy rows among and
after them. Its header is the best row of names above it, and the rest is notes.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, lru_cache
from itertools import takewhile

import numpy as np

from evoframe._support.messages import warn
from evoframe.data.cells import is_date, is_gap, is_number, is_word, to_number
from evoframe.data.grid import (
    Grid,
    ReadOptions,
    Row,
    distinct_names,
    fold,
    on_lines,
    report_skipped,
)

HEAD_ROWS, TAIL_ROWS = 300, 150  # the layout is worked out from these
_JUDGED_COLUMNS, _MOST_UNITS = 300, 4
_PLAIN_CELL = re.compile(r"\0-?\d+(?:[.,]\d+)?(?![^\0])")
_YEAR = re.compile(r"(19|20)\d\d")
# An infinity or an error is no more a name than a gap is.
_NO_VALUE = re.compile(r"-?[Ii]nf|#[A-Z/0]+[!?]")
_UNIT = re.compile(
    r"[(\[].*[)\]]|.{0,2}[%°‰$€£].{0,3}|\w{1,4}[²³]?/\w{1,3}[²³]?|deg ?\w*|[kcmµn][mgl][23²³]?"
    r"|[hkM]Pa|[kM]Wh?|m[VAs]|mbar|pp[mb]|years|yr|days|hr|sec|TS|RN|Avg|Smp|Tot|EUR|USD"
)
_HASH = re.compile(r"^#+ *+(?!of |$)")  # but not in "# of rooms"


class Layout:
    """A table's names and its `first` and `last` lines, found from a sample of `filled` rows.

    The lines round the table are reported. A `last` of None is the end of the file.
    """

    def __init__(
        self, rows: list[Row], form: str, options: ReadOptions, expected: Sequence[str]
    ) -> None:
        if not rows:
            raise ValueError("it is empty.")
        if sum(row.after_blank for row in rows[1:]) > max(len(rows) / 2, 2):  # double spacing
            rows = [row._replace(after_blank=False) for row in rows]
        self._form, self._spaced, self._keeps_rows = form, form == "space-separated", bool(expected)
        profile = Profile(rows, self._spaced, self._keeps_rows)
        header, top, below = _find_header(profile, options, expected)
        later = range(below, min(below + _MOST_UNITS, len(rows) - 1)) if header else ()
        start = below + len([*takewhile(profile.is_units, later)])
        names = [cell.strip() for cell in header.cells] if header else [""] * profile.width
        names[0] = _HASH.sub("", names[0])
        end = profile.find_end(start, names)
        report_skipped(rows[:top], "above the table. Pass --skip to say where it starts.")
        report_skipped(rows[below:start], "below the column names: words where numbers belong.")
        report_skipped(rows[end:], "below the table, as notes.")
        body = [row.cells for row in rows[start:end]]
        is_short = {*map(len, body)} == {len(names) + 1} and any(one[-1].strip() for one in body)
        if header and is_short and len({cells[0] for cells in body}) == len(body):  # as R writes it
            warn("The header is one name short, so the first column was taken for row names.")
            names = ["", *names]
        self.header, self.names = header, names
        self.first = rows[start - 1].line + 1 if start else 1
        self.last = rows[end - 1].line if rows[end:] else None
        # These come again in files that have been joined together.
        self._above = [r.cells for r in rows[:start] if header and not any(map(is_number, r.cells))]

    def body(self, rows: Iterable[Row]) -> Iterator[Row]:
        """Yield the table's rows, each with its width, and without comments or repeated names."""
        width, spaced = len(self.names), self._spaced
        least = width - (self.header is not None and not self.names[-1])
        short, skipped = list[int](), list[int]()
        for line, cells, _ in takewhile(lambda row: not self.last or row.line <= self.last, rows):
            if line < self.first:
                continue
            if not any(map(str.strip, cells)):
                # In a file of one column, "" is how a missing cell is written.
                if (width == 1 and cells == [""]) or (
                    self._keeps_rows and (cells[1:] or width == 1)
                ):
                    yield Row(line, [""] * width)
            elif cells in self._above or (cells[0][:2] == "# " and (spaced or len(cells) != width)):
                skipped.append(line)
            elif len(cells) != width and (spaced or any(map(str.strip, cells[width:]))):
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

    def named(self, grid: Grid) -> Grid:
        """Name the columns of the body, and drop those that have neither a name nor cells."""
        cells, given, reread = grid.cells, self.names, grid.reread
        kept = [j for j in cells if given[j] or any(str(one).strip() for one in cells[j])]
        if self.header is None:  # positions are all that names them, so only the margins may go
            kept = [*(cells if self._keeps_rows else range(kept[0], kept[-1] + 1))]
        names = dict(zip(kept, distinct_names(given[j] for j in kept), strict=True))
        return replace(
            grid,
            cells=cells[kept].rename(columns=names),
            form=self._form,
            reread=reread and (lambda j: reread(kept[j])),
            has_header=bool(self.header),
            unnamed={name for j, name in names.items() if self.header and not given[j]},
            headings=[names.get(j, "") for j in range(kept[-1] + 1)],
        )


def filled(rows: Iterable[Row]) -> Iterator[Row]:
    """Yield the rows that are not empty, and mark those that follow an empty one."""
    after_blank = False
    for row in rows:
        if is_filled := any(map(str.strip, row.cells)):
            yield row._replace(after_blank=after_blank)
        after_blank = not is_filled


@lru_cache(4096)
def _type(cell: str) -> str:
    """Return n for a number, d for a date, w for a word, ? for a gap, and a space for nothing."""
    if is_gap(cell) or _NO_VALUE.fullmatch(cell.strip()):
        return "?" if cell.strip() else " "
    return "n" if is_number(cell) else "d" if is_date(cell) else "w"


def _types(row: Row) -> str:
    # Plain numbers are most of the cells, so all become one, whose type is worked out once.
    text = _PLAIN_CELL.sub("\x001", "\0".join(["", *row.cells[:_JUDGED_COLUMNS]]))
    return "".join(map(_type, text.split("\0")[1:]))


def main_run(rows: Sequence[Row], types: Sequence[str] = ()) -> list[int]:
    """Return the positions of the run of rows, of one width and like types, that holds the most."""
    types = types or [*map(_types, rows)]
    runs: dict[tuple[int, bool], list[list[int]]] = {}
    for at, row in enumerate(rows):
        # A spreadsheet pads a lone title or note to the table's width.
        alike = runs.setdefault((len(row.cells), len(types[at].replace(" ", "")) > 1), [])
        pairs = zip(types[at], types[alike[-1][-1]] if alike else "", strict=False)
        votes = [one == other for one, other in pairs if one in "ndw" and other in "ndw"]
        if not alike or votes.count(False) >= max(votes.count(True), 1):
            alike.append([])
        alike[-1].append(at)

    def size(run: list[int]) -> float:
        """Words count for little, since any sentence splits into some, and so do settings."""
        held = [types[at] for at in run if not rows[at].cells[0].startswith("# ")]
        count = Counter("".join(held))
        n_words, names = count["w"] - sum("w" in one for one in held), types[max(run[0] - 1, 0)]
        are_settings = {one.strip() for one in held} <= {"wn", "wd", "ww"} and "ww" not in names
        return (count["n"] + count["d"] + n_words / 4) / (20 if are_settings else 1) + len(run) / 99

    fullest = max(runs.values(), key=lambda own: (sum(map(size, own)), own[-1][-1]), default=[])
    return max(reversed(fullest), key=size, default=[])


class Profile:
    """What each column of the main run holds, and how far the row at a position agrees with it."""

    def __init__(self, rows: list[Row], spaced: bool = False, keeps_rows: bool = False) -> None:
        self.rows, self._spaced, self._keeps_rows = rows, spaced, keeps_rows
        self._types = [*map(_types, rows)]
        self._n_filled = [len(types.replace(" ", "")) for types in self._types]
        run = main_run(rows, self._types)
        body = run[len(run) // 2 :]  # a run of words may begin with the title and the names
        self.middle, self.width = body[0], len(rows[body[0]].cells)
        columns = ["".join(types) for types in zip(*(self._types[at] for at in body), strict=True)]
        self.used = [j for j, column in enumerate(columns) if column.strip()]
        self._kinds = [max("wnd", key=column.count) for column in columns]
        self._labels = [Counter(_column([rows[at] for at in run], j)) for j in range(len(columns))]
        self._votes = cache(self._vote)

    def _vote(self, at: int) -> list[float]:
        """Return 1 for a cell like the data, -1 for one of another type, -0.5 for a new label."""
        votes: list[float] = []
        cells = self.rows[at].cells, self._types[at], self._kinds, self._labels
        for cell, kind, usual, labels in zip(*cells, strict=False):
            if kind in "ndw" and usual != "w":
                votes.append(1 if kind == usual else -1)
            elif kind in "ndw" and labels[cell.strip()] > 1:
                votes.append(1)
            elif kind in "ndw" and len(labels) <= labels.total() / 2:
                votes.append(-0.5)
        return votes

    def _among_values(self, at: int) -> str:
        """Return the types of the filled cells that stand in columns of numbers or dates."""
        pairs = zip(self._types[at], self._kinds, strict=False)
        return "".join(kind for kind, usual in pairs if usual != "w" and kind in "ndw")

    def likeness(self, at: int) -> float:
        """Return a vote of the cells: positive for a row of data, negative for a row of names."""
        return sum(self._votes(at))

    def spans(self, at: int) -> bool:
        """Say whether a row fills most of the table's width."""
        if self._spaced:  # a title splits into words too, so only its width tells it from names
            return len(self.rows[at].cells) in (self.width, self.width - 1)
        beside_index = self._n_filled[at] == len(self.used) - 1 and self._types[at][0] == " "
        return self._n_filled[at] > len(self.used) / 2 or beside_index

    def is_tidy(self, at: int) -> bool:
        """Say whether a row has the table's width, and no cell that is unlike the data."""
        votes = self._votes(at)
        agrees = min(votes) > 0 if votes else self.spans(at) and set(self._kinds) == {"w"}
        return agrees and len(self.rows[at].cells) == self.width

    def is_caption(self, at: int) -> bool:
        """Say whether a row has only words where values belong, as names and units have."""
        return set(self._among_values(at)) == {"w"} and self.likeness(at) < 0

    def is_units(self, at: int) -> bool:
        """Say whether a row below the names describes them. Any doubt favours a row to predict."""
        marks = [cell.strip() for cell in self.rows[at].cells if cell.strip()]
        if len(marks) > 1 and not "".join(marks).strip("-–=:"):  # a rule, or "no unit"
            return not self._keeps_rows or max(map(len, marks)) > 1
        n_words = self._among_values(at).count("w")
        is_plain = not self._keeps_rows and (n_words > 1 or len(marks) == n_words < len(self.used))
        return self.is_caption(at) and (is_plain or any(map(_UNIT.fullmatch, marks)))

    def is_title(self, at: int) -> bool:
        """Say whether a row is a comment, or text that doesn't span the table."""
        cells, n_filled = self.rows[at].cells, self._n_filled[at]
        narrow = len(cells) != self.width or n_filled <= len(self.used) / 2
        odd = n_filled == 1 or len(cells) < self.width or self.likeness(at) <= 0
        return (narrow and odd and self._types[at].lstrip()[:1] == "w") or cells[0][:2] == "# "

    def is_new(self, at: int) -> bool:
        """Say whether none of a row's cells comes again in its column."""
        pairs = zip(map(str.strip, self.rows[at].cells), self._labels, strict=False)
        return all(labels[cell] <= 1 for cell, labels in pairs if cell)

    def may_be_names(self, at: int) -> bool:
        """Say whether a row could be the header."""
        is_pair = not self._spaced and self.is_caption(at) and self._n_filled[at] > 1
        return (is_pair or self.spans(at)) and self.likeness(at) <= 0

    def n_names(self, at: int) -> int:
        """Count a row's different words, but for units and for keys such as "Date:"."""
        names = {cell.strip() for cell in self.rows[at].cells[:_JUDGED_COLUMNS]}
        return sum(is_word(n) and n[-1] != ":" and not _UNIT.fullmatch(n) for n in names)

    def opens_table(self, at: int) -> bool:
        """Say whether a row of names begins a table that is apart from the rows above it."""
        row = self.rows[at]
        is_apart = row.after_blank or self._types[at - 1].strip("w? ")
        if not (is_apart and self.is_caption(at) and self.spans(at)):
            return False
        if self.n_names(at) <= len(self.used) / 2 or row.cells in (r.cells for r in self.rows[:at]):
            return False
        # Below rows of data, a row of words may as well be an untidy one.
        n_data = sum(self.is_tidy(i) and self._n_filled[i] >= len(self.used) for i in range(at))
        is_clear = len(self._among_values(at)) > 1
        return not n_data or is_clear + row.after_blank + (n_data < 2) > 1

    def holds_table(self) -> bool:
        """Say whether the rows hold a table, and not just a title or notes."""
        every = range(len(self.rows))
        has_names = any(self.is_caption(at) and self.spans(at) for at in every)
        return sum(self.is_tidy(at) and self.likeness(at) > 0 for at in every) > 4 * (not has_names)

    def find_end(self, start: int, names: list[str]) -> int:
        """Return the position of the first row below the table: a note, or another's names."""
        n_rows = len(self.rows)
        below = range(max(start + 1, n_rows - TAIL_ROWS), n_rows)
        parted = (at for at in below if at > self.middle and self.rows[at].after_blank)
        # A row to predict may look like names, so only another width then shows another table.
        if self._keeps_rows:
            parted = (at for at in list(parted) if len(self.rows[at].cells) != len(names))
        end = next(filter(self.opens_table, parted), n_rows)
        untidy = takewhile(lambda at: not self.is_tidy(at), reversed(range(below.start, end)))
        return min((at for at in untidy if self._is_note(at, names)), default=end)

    def _is_note(self, at: int, names: list[str]) -> bool:
        """Say whether a row below the last tidy one is a note, and not ragged or untidy data."""
        row, votes = self.rows[at], self._votes(at)
        j, text = next((j, cell.strip()) for j, cell in enumerate(row.cells) if cell.strip())
        if j not in self.used:
            return self._n_filled[at] <= 1 and (row.after_blank or j >= len(names))
        if text in names or text.endswith(":") or text.startswith("# "):
            return True
        n_words, is_whole = len(text.split()), len(row.cells) == self.width
        is_long = n_words > max(len(cell.split()) for cell, _ in self._labels[j].most_common(3))
        is_text = is_word(text) and 1 not in votes
        if is_text and is_long and (n_words > 3 or ":" in text):
            return True
        if self.width == 1 or (self._keeps_rows and len(row.cells) == len(names)):
            return False
        if row.after_blank:
            return sum(votes) <= 0 and "w" in self._types[at]
        if is_whole:
            return is_text and is_long and sum(votes) < 0 and self._n_filled[at] == 1
        return is_text and (is_long or sum(votes) < 0) and not (self._keeps_rows and n_words == 1)


def _find_header(
    profile: Profile, options: ReadOptions, expected: Sequence[str]
) -> tuple[Row | None, int, int]:
    """Return the header, if there is one, and the positions at which its rows start and end."""
    rows, wanted, top, at = profile.rows, set(map(fold, expected)), 0, None
    while options.skip is None and top < len(rows) - 1 and profile.is_title(top):
        top += 1
    if options.header is not False:
        above = rows[: profile.middle + 1] if wanted else []
        hits = [len(wanted & {fold(cell.lstrip("#")) for cell in row.cells}) for row in above]
        # A word or number may equal an expected name by chance, but hardly half of them.
        is_found = max(hits, default=0) > len(wanted) / 2
        at = hits.index(max(hits)) if is_found else _find_names(profile, bool(options.header))
    if at is None and not options.header:
        return None, top, top
    at = top if at is None else at
    return _join_levels(profile, at if options.skip is None else 0, expected)


def _find_names(profile: Profile, sure: bool) -> int | None:
    """Return the position of the row of names, or None. The user may be `sure` there is one."""
    rows, n_rows = profile.rows, len(profile.rows)
    top = next(filter(profile.opens_table, range(profile.middle, 0, -1)), 0)
    votes = [-1 if profile.is_title(at) else profile.likeness(at) for at in range(n_rows)]
    starts = (at for at in range(top, n_rows) if votes[at] > 0 and min(votes[at : at + 3]) >= 0)
    start = next(starts, n_rows)

    def merit(at: int) -> tuple[int, ...]:
        """Units and descriptions stand below the names, and comments above them."""
        hashed = rows[at].cells[0].startswith("#")
        return profile.n_names(at), profile.is_caption(at), not hashed, at if hashed else -at

    candidates = filter(profile.may_be_names, range(top, min(start, profile.middle + 1)))
    if (best := max(candidates, key=merit, default=None)) is not None:
        is_doubtful = start == n_rows > 1 and not profile.is_caption(best)  # all cells are words
    elif is_doubtful := not sure and start < n_rows - 1 and _are_numbers_names(profile, start):
        best = start
    if is_doubtful and not sure and best is not None:
        warn(f"Took line {rows[best].line} for column names. If it is data, pass --no-header.")
    return best


def _are_numbers_names(profile: Profile, at: int) -> bool:
    """Years, wavelengths and pandas' 0, 1, 2 look like data, but they run in order."""
    cells = [cell.strip() for cell in profile.rows[at].cells[:_JUDGED_COLUMNS]]
    body, steps = profile.rows[at + 1 : at + 31], np.diff(_values(cells)).tolist()
    if not steps or any(map(is_date, cells)):
        return False
    numbers = {j: cell for j, cell in enumerate(cells) if is_number(cell)}
    foreign = np.mean([_is_foreign(cell, _column(body, j)) for j, cell in numbers.items()]) > 0.7
    below = [np.diff(_values(row.cells[:_JUDGED_COLUMNS])).tolist() for row in body[:5]]
    ordered = (min(steps) > 0 or max(steps) < 0) and steps not in below[:3]
    even, long = ordered and np.allclose(steps, steps[0]), len(steps) > 3
    years = all(map(_YEAR.fullmatch, numbers.values()))
    counts = even and steps[0] == 1 and "0" in cells[:2]
    is_labelled = steps[0] > 0 and any(map(is_word, cells)) and profile.is_new(at)
    if ordered and (
        (even and (long or years))
        or (foreign and (years or even or long) and (len(steps) > 1 or counts))
        or (is_labelled and (even or long))
        or (counts and any("." in cell for cell in body[0].cells))
    ):
        return True
    alone = long and ordered and all(min(one or [0]) < 0 < max(one) for one in below)
    if alone or (foreign and len(body) > 2) or (even and (counts or len(steps) > 1)):
        warn(f"Took line {profile.rows[at].line} for data. If it holds names, pass --header.")
    return False


def _is_foreign(cell: str, below: list[str]) -> bool:
    """Say whether a number is far from those below it, or the only one without decimals."""
    if not (values := _values(below)):
        return True
    middle, width = (max(values) + min(values)) / 2, max(values) - min(values)
    fractions = sum(value % 1 > 0 for value in values) > 0.7 * len(values)
    return abs(_values([cell])[0] - middle) > 2 * width > 0 or (fractions and cell.isdecimal())


def _values(cells: list[str]) -> list[float]:
    return [to_number(c, "," if np.isnan(to_number(c)) else ".") for c in filter(is_number, cells)]


def _column(rows: Sequence[Row], position: int) -> list[str]:
    return [row.cells[position].strip() for row in rows if position < len(row.cells)]


def _join_levels(profile: Profile, at: int, expected: Sequence[str]) -> tuple[Row, int, int]:
    """Return the names, and where their rows start and end, for a header of one row or several.

    A neighbouring row is part of the header if it tells more columns apart.
    """
    rows, first, end = profile.rows, at, at + 1
    names = [cell.strip() for cell in rows[at].cells]
    if any(names.count(name) > 1 for name in set(expected) & set(names)):  # as in fitting
        return rows[at], first, end

    def tells_apart(joined: list[str], start: int) -> bool:
        used = [j for j in profile.used if start <= j < len(joined)]
        return len({joined[j] for j in used} - {""}) > len({names[j] for j in used} - {""})

    while end < len(rows) - 1 and len(lower := rows[end].cells) == len(names):
        counts = Counter(filter(None, map(str.strip, lower)))  # numbers come again in each group
        again = len(counts) > 1 and min(counts.values()) > 1 and profile.is_new(end)
        # Units don't name an index, and nor does a title.
        if not (again or profile.is_caption(end)) or not tells_apart(_joined(names, lower), 1):
            break
        names, end = _joined(names, lower), end + 1
    while first and not rows[first].after_blank and len(rows[first - 1].cells) == len(names):
        upper = rows[first - 1].cells
        is_title = len(set(filter(None, map(str.strip, upper)))) < 2
        if upper[0].strip().endswith(":") or not tells_apart(_joined(upper, names), is_title):
            break
        names, first = _joined(upper, names), first - 1
    if (first or end > first + 1) and end < len(rows) - 1:
        # Below the levels, pandas gives the names of its index a row of their own.
        labels = list(takewhile(is_word, rows[end].cells))
        rest, free = rows[end].cells[len(labels) :], names[: len(labels) - (end > first + 1)]
        if labels and len(rest) > 1 and not "".join(rest + free).strip():
            names, end = labels + names[len(labels) :], end + 1
    return Row(rows[at].line, names), first, end


def _joined(upper: list[str], lower: list[str]) -> list[str]:
    """Put the name of each group, which may be written only once, before its columns' names."""
    lower = [name.strip() for name in lower]
    counts = Counter(lower)
    last = max((j for j, name in enumerate(lower) if name and counts[name] > 1), default=-1)
    names, group = [], ""
    for j, (above, name) in enumerate(zip(map(str.strip, upper), lower, strict=True)):
        group = above or group
        prefix = group if above or (name and (j <= last or last < 0)) else ""
        names.append(name if prefix == name else f"{prefix} {name}".strip())
    return names
