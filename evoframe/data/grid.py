"""A table whose cells are still text: what every file format is reduced to."""

import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, count, islice
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import pandas as pd

from evoframe._support.messages import listed, suggest, warn
from evoframe._support.parameters import Natural, check_value

BREAK = "\0"  # between the cells of a packed column; readers remove it from the text
_BLOCK_ROWS = 2000

Kind = Literal["number", "category", "date", "time"]


@dataclass(frozen=True)
class ReadOptions:
    """The user's word on how a file is written, as in `read_table`. None leaves it to a guess."""

    separator: str | None = None
    header: bool | None = None
    skip: int | None = None
    sheet: str | int | None = None
    encoding: str | None = None
    decimal: str | None = None
    missing: Sequence[str] = ()

    def __post_init__(self) -> None:
        check_value("decimal", self.decimal, Literal[".", ","] | None)
        check_value("skip", self.skip, Natural | None)
        if not isinstance(self.header, bool | None):  # pandas users write header=2
            raise TypeError("header must be True, False or None. To pass over lines, use skip.")


class Row(NamedTuple):
    """The cells that start on one line of a file, counted from 1."""

    line: int
    cells: list[str]
    after_blank: bool = False


class Parsed(NamedTuple):
    """A long column that pandas has read as numbers, and the way to its text."""

    values: np.ndarray
    decimal: str
    load: Callable[[], np.ndarray]


@dataclass(frozen=True, eq=False)
class Column:
    """A column's different cells, packed into one string to save memory, and each row's number.

    Of a `parsed` column, these are only a sample.
    """

    name: str
    packed: str = field(repr=False)
    codes: np.ndarray
    kind: Kind | None = None  # where the file declares it
    levels: tuple[str, ...] = ()
    parsed: Parsed | None = None

    @classmethod
    def of(cls, cells: Any, name: str = "", **fields: Any) -> Self:
        """Pack a list or an array of texts."""
        codes, distinct = pd.factorize(np.array(cells, object) if type(cells) is list else cells)
        return cls(name, BREAK.join(distinct.tolist()), codes.astype(np.int32), **fields)

    def as_text(self) -> Self:
        """Return the column with the text of all its rows."""
        return self.of(self.parsed.load(), self.name) if self.parsed else self

    def distinct(self) -> list[str]:
        return self.packed.split(BREAK)

    def cells(self) -> np.ndarray:
        whole = self.as_text()
        return np.array(whole.distinct(), object)[whole.codes]

    def head(self) -> list[str]:
        """Return the first few different cells."""
        return self.packed[:400].split(BREAK)[:9]

    def take(self, rows: np.ndarray) -> Self:
        """Return the column with only these rows."""
        if not (parsed := self.parsed):
            return self.of(self.cells()[rows], self.name)
        fewer = Parsed(parsed.values[rows], parsed.decimal, lambda: parsed.load()[rows])
        return replace(self, parsed=fewer)

    def is_blank(self) -> bool:
        return not self.packed.replace(BREAK, "").strip()


@dataclass(frozen=True)
class Grid:
    """Named columns of text, and what is known about the file that they came from."""

    columns: list[Column]
    lines: np.ndarray
    form: str  # for people: "semicolon-separated", "ARFF"
    has_header: bool = True
    target: str | None = None  # where the file declares it
    unnamed: frozenset[str] = frozenset()  # the columns that the header leaves blank
    headings: Sequence[str] = ()  # the names from column A on, with "" for the empty columns

    @classmethod
    def of(cls, columns: list[Column], written: list[str], lines: np.ndarray, form: str) -> Self:
        """Name the columns: the nameless by position, and repeated ones as ``a``, ``a.1``."""
        cleaned = [" ".join(name.strip().splitlines()) for name in written]
        reserved, names = set(cleaned), dict[str, str]()  # from a name to what was written
        for position, given in enumerate(cleaned, start=1):
            stem = given or f"x{position}"
            options = chain([stem], (f"{stem}.{copy}" for copy in count(1)))
            free = (name for name in options if name == given or name not in reserved)
            names[next(name for name in free if name not in names)] = given
        if renamed := [name for name, given in names.items() if given not in ("", name)]:
            warn(f"Column names are repeated, so the later ones are now {some(renamed)}.")
        return cls([replace(c, name=n) for c, n in zip(columns, names, strict=True)], lines, form)

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]


def pack(rows: Iterator[Row]) -> tuple[list[Column], np.ndarray]:
    """Turn rows of equal length into nameless columns and their line numbers."""
    blocks, lines = [], []
    while block := list(islice(rows, _BLOCK_ROWS)):
        lines += [row.line for row in block]
        blocks.append([*map(BREAK.join, zip(*(row.cells for row in block), strict=True))])
    if not lines:
        raise ValueError("it has column names but no rows of data.")
    columns = (BREAK.join(parts).split(BREAK) for parts in zip(*blocks, strict=True))
    return [*map(Column.of, columns)], np.array(lines)


def fold(text: str) -> str:
    """Return what is left of a name or label when case and spaces don't count."""
    return "".join(unicodedata.normalize("NFKC", text).casefold().split())


def match_name(wanted: str, names: Sequence[str]) -> str | None:
    """Return the name that is `wanted`, exactly or else but for case and spaces."""
    alike = [wanted] if wanted in names else [n for n in names if fold(n) == fold(wanted)]
    return alike[0] if len(alike) == 1 else None


def find_columns(wanted: Iterable[str], names: Sequence[str]) -> list[str]:
    """Resolve what a user typed: names, positions from 1, or comma-separated lists of them."""
    found = []
    for word in [wanted] if isinstance(wanted, str) else wanted:
        is_list = match_name(word, names) is None
        found += [find_column(part, names) for part in (word.split(",") if is_list else [word])]
    return found


def find_column(wanted: str, names: Sequence[str], absent: str = "There is no column") -> str:
    """Resolve a name, or a position counted from 1."""
    if (name := match_name(wanted, names)) is not None:
        return name
    if wanted.strip().isdecimal() and 1 <= int(wanted) <= len(names):
        return names[int(wanted) - 1]
    begun = [name for name in names if wanted and fold(name).startswith(fold(wanted))]
    hint = f"Did you mean {begun[0]!r}?" if len(begun) == 1 else suggest(wanted, names)
    raise ValueError(f"{absent} {wanted!r}. {hint}")


def quote(text: str) -> str:
    """Quote a cell for a message, cut to a readable length."""
    return repr(text if len(text) <= 60 else text[:59] + "…")


def some(texts: Sequence[str], limit: int = 5) -> str:
    """Quote the first few texts, and count the rest."""
    return listed([*map(quote, texts)], limit)


def cite(column: Column, marked: Any, lines: np.ndarray) -> str:
    """Quote the first rows whose cell is `marked` among the different ones, with their lines."""
    rows, cells = np.flatnonzero(np.array(marked)[column.codes]), column.cells()
    return listed([f"{quote(cells[row].strip())} on line {lines[row]}" for row in rows], 3)


def on_lines(lines: Sequence[int]) -> str:
    """Name the first few lines, and count the rest."""
    return f"line{'s' * (len(lines) > 1)} {listed([*map(str, lines)], 5)}"


def report_skipped(rows: Sequence[Row], reason: str) -> None:
    """Warn of the rows that are left out, if there are any, and quote the first."""
    if rows:
        text = quote(" ".join(" ".join(rows[0].cells).split()))
        warn(f"Skipped {on_lines([row.line for row in rows])} ({text}) {reason}")
