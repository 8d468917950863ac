"""The cells of a table with their line numbers: what every file format is reduced to."""

import csv
import io
import re
import unicodedata
import warnings
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, count
from types import SimpleNamespace
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_string_dtype

from evoframe._support.annotations import Natural, check_value
from evoframe._support.messages import listed, suggest, warn
from evoframe.data.cells import BLANKS, DOUBTFUL_GAPS, are_dates, are_plain, weigh_marks

SAMPLE_ROWS = 500
_CODES = re.compile(r"(?:[\d., ]|true|false)*+", re.I)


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


@dataclass(frozen=True)
class Grid:
    """A file's cells, indexed by line, and what is known about the file.

    A column is text, or has a type that the file declares, or holds plain numbers, whose text
    `reread` gives by the column's position.
    """

    cells: pd.DataFrame
    form: str = ""  # for people: "semicolon-separated", "ARFF"
    reread: Callable[[int], pd.Series] | None = None
    decimal: str | None = None  # the mark that the columns agree on
    gaps: Collection[str] = ()  # what stands for a missing number
    has_header: bool = True
    target: str | None = None  # where the file declares it
    unnamed: Collection[str] = ()  # the columns that the header leaves blank
    headings: Sequence[str] = ()  # the names from column A on, with "" for the empty columns

    @property
    def names(self) -> list[str]:
        return list(self.cells)

    def text(self, name: str) -> pd.Series:
        """Return a column's cells as they are written."""
        if is_text(cells := self.cells[name]):
            return cells
        if self.reread:
            return self.reread(self.cells.columns.get_loc(name))[cells.index].rename(name)
        suffix = ".0" if cells.dtype.kind == "f" else ""
        texts = (str(cell).removesuffix(suffix) for cell in cells.astype(object))
        return pd.Series(texts, cells.index, object, name).where(cells.notna(), "")


def is_text(cells: pd.Series) -> bool:
    """Say whether a grid's column is text whose type is yet to be found."""
    return is_string_dtype(cells.dtype)


def parse_csv(
    whole: bytes, sampled: bytes, lines: Sequence[int], decimal: str | None, **dialect: Any
) -> Grid:
    """Let pandas parse rows without a header. Columns with a plain sample become numbers."""
    dialect |= {"header": None, "keep_default_na": False, "skip_blank_lines": False}

    def read(content: bytes, **options: Any) -> pd.DataFrame:
        with warnings.catch_warnings(action="ignore"):  # a column of mixed types is read again
            return pd.read_csv(io.BytesIO(content), **dialect, **options)

    def reread(j: int) -> pd.Series:
        texts = sample if sampled == whole else read(whole, usecols=[j], dtype=str)
        return texts[j].set_axis(lines)

    sample = read(sampled, dtype=object)
    samples = [[*dict.fromkeys(cells)] for cells in sample.to_numpy().T]
    marks = {decimal or weigh_marks(cells)[0] for cells in samples} - {None}
    decimal = marks.pop() if len(marks) == 1 else None
    mark = decimal or "." * (dialect["delimiter"] == ",")
    plain = [j for j, own in enumerate(samples) if are_plain(own, mark) and not are_dates(own[:9])]
    # Naming a type slows pandas down, so it is done only where pandas would not keep the text.
    codes = [j for j, own in enumerate(samples) if _CODES.fullmatch("".join(own))]
    types = dict.fromkeys({*codes} - {*plain}, str)
    gaps = dict.fromkeys(plain, (*BLANKS, *DOUBTFUL_GAPS))
    cells = read(whole, decimal=mark or ".", dtype=types or None, na_values=gaps)
    numbers = [j for j in plain if cells[j].dtype.kind in "if" and not np.isinf(cells[j]).any()]
    texts = [j for j in cells if j not in gaps and infer_dtype(cells[j]) == "string"]
    if odd := sorted({*cells} - {*numbers, *texts}):  # the sample did not show all that they hold
        cells[odd] = read(whole, usecols=odd, dtype=str)
    cells.index = pd.Index(lines, name="line")
    used = {gap for j in plain for gap in DOUBTFUL_GAPS if gap in samples[j]}
    return Grid(cells, reread=reread, decimal=decimal, gaps=used)


def parse_rows(rows: Iterable[Row], decimal: str | None) -> Grid:
    """Parse rows of equal length as `parse_csv` does, but with every digit of their numbers."""
    texts, lines = list[str](), []
    writer = csv.writer(SimpleNamespace(write=texts.append), delimiter=";")
    for row in rows:
        writer.writerow(row.cells)
        lines.append(row.line)
    if not lines:
        raise ValueError("it has column names but no rows of data.")
    whole, sampled = ("".join(texts[::n]).encode() for n in (1, len(texts) // SAMPLE_ROWS + 1))
    texts.clear()  # to save memory
    return parse_csv(whole, sampled, lines, decimal, delimiter=";", float_precision="round_trip")


def distinct_names(written: Iterable[str]) -> list[str]:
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
    return list(names)


def fold(text: str) -> str:
    """Return what is left of a name or label when case and spaces don't count."""
    return "".join(unicodedata.normalize("NFKC", text).casefold().split())


def match_name(wanted: str, names: Sequence[str]) -> str | None:
    """Return the name that is `wanted`, exactly or else but for case and spaces."""
    alike = [wanted] if wanted in names else [n for n in names if fold(n) == fold(wanted)]
    return alike[0] if len(alike) == 1 else None


def find_columns(wanted: Iterable[str], names: Sequence[str]) -> list[str]:
    """Resolve what a user typed: names, positions from 1, or comma-separated lists of them."""
    words = [wanted] if isinstance(wanted, str) else wanted
    return [find_column(part, names) for word in words for part in split_names(word, ",", names)]


def split_names(text: str, mark: str, names: Sequence[str]) -> list[str]:
    """Split a list of names at a mark, unless the whole text is a name."""
    return [text] if match_name(text, names) else [part.strip() for part in text.split(mark)]


def find_column(wanted: str, names: Sequence[str], absent: str = "There is no column") -> str:
    """Resolve a name, or a position counted from 1."""
    if (name := match_name(wanted, names)) is not None:
        return name
    if wanted.strip().isdecimal() and 1 <= int(wanted) <= len(names):
        return names[int(wanted) - 1]
    begun = [name for name in names if wanted and fold(name).startswith(fold(wanted))]
    raise ValueError(f"{absent} {wanted!r}. {suggest(begun[0] if begun else wanted, names)}")


def quote(text: str) -> str:
    """Quote a cell for a message, cut to a readable length."""
    return repr(text if len(text) <= 60 else text[:59] + "…")


def some(texts: Sequence[str], limit: int = 5) -> str:
    """Quote the first few texts, and count the rest."""
    return listed([*map(quote, texts)], limit)


def on_lines(lines: Sequence[int]) -> str:
    """Name the first few lines, and count the rest."""
    return f"line{'s' * (len(lines) > 1)} {listed([*map(str, lines)], 5)}"
