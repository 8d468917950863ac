"""Where the table is among a file's rows.

The table is the main run of rows that agree in width and types, with the untidy rows among and
after them. Its header is the best row of names above it, and the rest is notes.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import takewhile

import numpy as np
import pandas as pd

from evoframe._support.messages import warn
from evoframe.data.cells import is_date, is_gap, is_number, is_word, to_number
from evoframe.data.grid import Grid, ReadOptions, Row, distinct_names, fold, on_lines, quote

HEAD_ROWS, TAIL_ROWS = 300, 150  # the layout is worked out from these
_JUDGED_COLUMNS, _MOST_UNITS = 300, 4
_PLAIN_CELL = re.compile(r"(?<![^\0])-?\d+(?:[.,]\d+)?(?![^\0])")
_YEARS = range(1900, 2100)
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
        at = None if options.header is False else _find_header(profile, options.header, expected)
        top = below = start = int(np.argmin([*profile.is_title[:-1], 0])) * (options.skip is None)
        header, names = at is not None or bool(options.header), [""] * profile.width
        at = top if at is None or options.skip is not None else at
        if header:
            names, top, below = _join_levels(profile, at, expected)
            later = range(below, min(below + _MOST_UNITS, len(rows) - 1))
            start = below + len([*takewhile(profile.is_units, later)])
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
        if len(rows) < HEAD_ROWS and not (expected or self._spaced):  # spare a sheet's wide margin
            del names[max(len("\0".join(one).rstrip("\0").split("\0")) for one in [names, *body]) :]
        self.header, self.names = rows[at].line if header else None, names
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
                is_row = self._keeps_rows and (len(cells) > 1 or width == 1)
                if is_row or (width == 1 and cells == [""]):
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


def report_skipped(rows: Sequence[Row], reason: str) -> None:
    """Warn of the rows that are left out, if there are any, and quote the first."""
    if rows:
        text = quote(" ".join(" ".join(rows[0].cells).split()))
        warn(f"Skipped {on_lines([row.line for row in rows])} ({text}) {reason}")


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


def main_run(rows: Sequence[Row]) -> tuple[list[int], list[str]]:
    """Return where the fullest run of rows of one width and like types is, and each row's types."""
    # Plain numbers are most of the cells, so all become 1, whose type is worked out once.
    texts = (_PLAIN_CELL.sub("1", "\0".join(row.cells[:_JUDGED_COLUMNS])) for row in rows)
    types = ["".join(map(_type, text.split("\0"))) for text in texts]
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
    return max(reversed(fullest), key=size, default=[]), types


class Profile:
    """How the rows compare with the main run. The arrays have an entry for each row."""

    def __init__(self, rows: list[Row], spaced: bool = False, keeps_rows: bool = False) -> None:
        self.rows, self._keeps_rows = rows, keeps_rows
        run, self.types = main_run(rows)
        body = run[len(run) // 2 :]  # a run of words may begin with the title and the names
        self.middle, self.width, n = body[0], len(rows[body[0]].cells), len(self.types[body[0]])
        texts = [[*map(str.strip, (row.cells + [""] * n)[:n])] for row in rows]
        types = np.array([[*one[:n].ljust(n)] for one in self.types])
        self.labels = [Counter(texts[at][j] for at in run) for j in range(n)]
        self.used = np.flatnonzero((types[body] != " ").any(axis=0))

        # A cell like the data votes 1, a cell of another type -1, and a new label -0.5.
        usual = np.array([max("wnd", key=column.count) for column in types[body].T.tolist()])
        again = np.array([[*map(Counter.get, self.labels, one, [0] * n)] for one in texts]) > 1
        has_levels = np.array([len(labels) <= len(run) / 2 for labels in self.labels])
        among_words = np.where(again, 1, -0.5 * has_levels)
        votes = np.where(usual == "w", among_words, np.where(types == usual, 1, -1))
        votes *= np.isin(types, [*"ndw"])
        self.likeness, self.agrees = votes.sum(axis=1), votes.max(axis=1) > 0
        self.is_new = ~(again & (types != " ")).any(axis=1)

        widths = np.array([len(row.cells) for row in rows])
        self.n_filled = np.array([len(one.replace(" ", "")) for one in self.types])
        self.spans = self.n_filled + (types[:, 0] == " ") / 2 > len(self.used) / 2
        if spaced:  # a title splits into words too, so only its width tells it from names
            self.spans = np.isin(widths, [self.width, self.width - 1])
        is_like = self.agrees | (self.spans & (usual == "w").all())
        self.is_tidy = is_like & (votes >= 0).all(axis=1) & (widths == self.width)
        # A caption, such as names or units, has only words where values belong.
        values = types[:, usual != "w"]
        self.n_words, has_values = (values == "w").sum(axis=1), np.isin(values, [*"nd"]).any(axis=1)
        self.is_caption = (self.n_words > 0) & ~has_values & (self.likeness < 0)
        is_pair = self.is_caption & (self.n_filled > 1) & (not spaced)
        self.may_be_names = (is_pair | self.spans) & (self.likeness <= 0)
        # A title is a comment, or text that doesn't fill the table's width.
        is_narrow = (widths != self.width) | (self.n_filled <= len(self.used) / 2)
        is_odd = (self.n_filled == 1) | (widths < self.width) | (self.likeness <= 0)
        self.is_title = is_narrow & is_odd & [one.lstrip()[:1] == "w" for one in self.types]
        self.is_title |= [row.cells[0].startswith("# ") for row in rows]

    def n_names(self, at: int) -> int:
        """Count a row's different words, but for units and for keys such as "Date:"."""
        names = {cell.strip() for cell in self.rows[at].cells[:_JUDGED_COLUMNS]}
        return sum(is_word(n) and n[-1] != ":" and not _UNIT.fullmatch(n) for n in names)

    def opens_table(self, at: int) -> bool:
        """Say whether a row of names begins a table that is apart from the rows above it."""
        row = self.rows[at]
        is_apart = row.after_blank or self.types[at - 1].strip("w? ")
        if not (is_apart and self.is_caption[at] and self.n_names(at) > len(self.used) / 2):
            return False
        # Below rows of data, a row of words may as well be an untidy one.
        n_data = np.sum((self.is_tidy & (self.n_filled >= len(self.used)))[:at])
        is_clear = not n_data or sum([self.n_words[at] > 1, row.after_blank, n_data < 2]) > 1
        return is_clear and self.spans[at] and all(row.cells != r.cells for r in self.rows[:at])

    def is_units(self, at: int) -> bool:
        """Say whether a row below the names describes them. Any doubt favours a row to predict."""
        marks = [cell.strip() for cell in self.rows[at].cells if cell.strip()]
        if len(marks) > 1 and not "".join(marks).strip("-–=:"):  # a rule, or "no unit"
            return not self._keeps_rows or max(map(len, marks)) > 1
        is_plain = self.n_words[at] > 1 or len(marks) == self.n_words[at] < len(self.used)
        is_sure = (is_plain and not self._keeps_rows) or any(map(_UNIT.fullmatch, marks))
        return self.is_caption[at] and is_sure

    def find_end(self, start: int, names: list[str]) -> int:
        """Return the position of the first row below the table: a note, or another's names."""
        rows = self.rows
        below = range(max(start + 1, len(rows) - TAIL_ROWS), len(rows))
        parted = [at for at in below if at > self.middle and rows[at].after_blank]
        if self._keeps_rows:  # such a row may look like names, so only its width can tell
            parted = [at for at in parted if len(rows[at].cells) != len(names)]
        end = next(filter(self.opens_table, parted), len(rows))
        untidy = takewhile(lambda at: not self.is_tidy[at], reversed(range(below.start, end)))
        return min((at for at in untidy if self._is_note(at, names)), default=end)

    def _is_note(self, at: int, names: list[str]) -> bool:
        """Say whether a row below the last tidy one is a note, and not ragged or untidy data."""
        row, likeness = self.rows[at], self.likeness[at]
        j, text = next((j, cell.strip()) for j, cell in enumerate(row.cells) if cell.strip())
        if j not in self.used:
            return self.n_filled[at] <= 1 and (row.after_blank or j >= len(names))
        n_words, is_text = len(text.split()), is_word(text) and not self.agrees[at]
        is_long = n_words > max(len(cell.split()) for cell, _ in self.labels[j].most_common(3))
        is_sentence = is_text and is_long and (n_words > 3 or ":" in text)
        if is_sentence or text in names or text.endswith(":") or text.startswith("# "):
            return True
        if self.width == 1 or (self._keeps_rows and len(row.cells) == len(names)):
            return False
        if row.after_blank:
            return likeness <= 0 and "w" in self.types[at]
        if len(row.cells) == self.width:
            return is_text and is_long and likeness < 0 and self.n_filled[at] == 1
        return is_text and (is_long or likeness < 0) and not (self._keeps_rows and n_words == 1)


def _find_header(profile: Profile, header: bool | None, expected: Sequence[str]) -> int | None:
    """Return the position of the row of names, or None. The user may be sure of a `header`."""
    rows, wanted = profile.rows[: profile.middle + 1], set(map(fold, expected))
    hits = [len(wanted & {fold(cell.lstrip("#")) for cell in row.cells}) for row in rows if wanted]
    if max(hits, default=0) > len(wanted) / 2:  # a word may equal a name by chance, but hardly half
        return hits.index(max(hits))
    top = next(filter(profile.opens_table, range(profile.middle, 0, -1)), 0)
    votes = np.where(profile.is_title, -1, profile.likeness)
    starts = (at for at in range(top, len(votes)) if votes[at] > 0 and min(votes[at : at + 3]) >= 0)
    start = next(starts, len(votes))

    def merit(at: int) -> tuple[int, ...]:
        """Units and descriptions stand below the names, and comments above them."""
        hashed = rows[at].cells[0].startswith("#")
        return profile.n_names(at), profile.is_caption[at], not hashed, at if hashed else -at

    candidates = (at for at in range(top, min(start, len(rows))) if profile.may_be_names[at])
    best = max(candidates, key=merit, default=None)
    if header or (best is not None and (start < len(votes) or profile.is_caption[best])):
        return best
    if best is None and start < len(votes) - 1 and _are_numbers_names(profile, start):
        best = start
    if best is not None and len(votes) > 1:  # the row is of the same types as those below it
        line = profile.rows[best].line
        warn(f"Took line {line} for column names. If it is data, pass --no-header.")
    return best


def _are_numbers_names(profile: Profile, at: int) -> bool:
    """Years, wavelengths and pandas' 0, 1, 2 look like data, but they run in order."""
    types, cells = profile.types[at], pd.DataFrame(row.cells for row in profile.rows[at : at + 31])
    if "d" in types or types.count("n") < 2:
        return False
    texts = cells[[j for j, kind in enumerate(types) if kind == "n"]].fillna("")
    values = texts.map(to_number).fillna(texts.map(to_number, decimal=","))
    first, below, steps = values.iloc[0], values[1:], np.diff(values[:6])
    in_order = (steps > 0).all(axis=1) | (steps < 0).all(axis=1)
    ordered = in_order[0] and not (steps[1:4] == steps[0]).all(axis=1).any()
    even, long, years = np.allclose(steps[0], steps[0, 0]), len(first) > 4, first.isin(_YEARS).all()
    counts = first.tolist() == [*range(len(first))]
    # A name is foreign if it is far from its column's numbers, or the only one without decimals.
    is_far = (2 * first - below.max() - below.min()).abs() > 4 * (below.max() - below.min())
    is_whole = texts.iloc[0].str.strip().str.isdecimal() & ((below % 1 > 0).mean() > 0.7)
    foreign = np.mean(is_whole | (is_far & (below.nunique() != 1))) > 0.7
    labelled = steps[0, 0] > 0 and "w" in types and profile.is_new[at]
    is_series = sum([even, long, years]) > 1 or (labelled and (even or long))
    is_apart = foreign and (years or even or long) and len(first) > 2
    if ordered and (is_series or is_apart or (counts and (below % 1 > 0).any(axis=None))):
        return True
    is_alone = (long and not in_order[1:].any()) or (even and (counts or len(first) > 2))
    if (ordered and is_alone) or (foreign and len(below) > 2):
        warn(f"Took line {profile.rows[at].line} for data. If it holds names, pass --header.")
    return False


def _join_levels(profile: Profile, at: int, expected: Sequence[str]) -> tuple[list[str], int, int]:
    """Return the names, and where their rows start and end, for a header of one row or several.

    A neighbouring row is part of the header if it tells more columns apart.
    """
    rows, first, end = [[*map(str.strip, row.cells)] for row in profile.rows], at, at + 1
    names = rows[at]
    if any(names.count(name) > 1 for name in set(expected) & set(names)):  # as in fitting
        return names, first, end

    def tells_apart(joined: list[str], start: int) -> bool:
        used = [j for j in profile.used if start <= j < len(joined)]
        return len({joined[j] for j in used} - {""}) > len({names[j] for j in used} - {""})

    while end < len(rows) - 1 and len(lower := rows[end]) == len(names):
        counts = Counter(filter(None, lower))  # numbers come again in each group
        again = len(counts) > 1 and min(counts.values()) > 1 and profile.is_new[end]
        # Units don't name an index, and nor does a title.
        if not (again or profile.is_caption[end]) or not tells_apart(_joined(names, lower), 1):
            break
        names, end = _joined(names, lower), end + 1
    while first and not profile.rows[first].after_blank and len(rows[first - 1]) == len(names):
        is_title = len(set(filter(None, upper := rows[first - 1]))) < 2
        if upper[0].endswith(":") or not tells_apart(_joined(upper, names), is_title):
            break
        names, first = _joined(upper, names), first - 1
    if (first or end > first + 1) and end < len(rows) - 1:
        # Below the levels, pandas gives the names of its index a row of their own.
        labels = list(takewhile(is_word, rows[end]))
        rest, free = rows[end][len(labels) :], names[: len(labels) - (end > first + 1)]
        if labels and len(rest) > 1 and not any(rest + free):
            names, end = labels + names[len(labels) :], end + 1
    return names, first, end


def _joined(upper: list[str], lower: list[str]) -> list[str]:
    """Put the name of each group, which may be written only once, before its columns' names."""
    counts, names, group = Counter(lower), [], ""
    last = max((j for j, name in enumerate(lower) if name and counts[name] > 1), default=len(lower))
    for j, (above, name) in enumerate(zip(upper, lower, strict=True)):
        group = above or group
        prefix = group if above or (name and j <= last) else ""
        names.append(name if prefix == name else f"{prefix} {name}".strip())
    return names
