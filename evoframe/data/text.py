"""CSV, TSV and space-separated text: from bytes to a grid."""

import csv
import io
import re
import unicodedata
import warnings
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice, tee
from typing import Any

import numpy as np
import pandas as pd
from charset_normalizer import CharsetMatch, from_bytes
from pandas.api.types import infer_dtype

from evoframe._support.messages import warn
from evoframe.data.cells import BLANKS, is_number
from evoframe.data.columns import DOUBTFUL_GAPS, plain_mark
from evoframe.data.grid import BREAK, Column, Grid, Parsed, ReadOptions, Row, fold, pack
from evoframe.data.layout import HEAD_ROWS, TAIL_ROWS, Layout, filled, find_layout, main_run

# A table has too few words to show its language. Left to choose freely, charset-normalizer takes
# short files for Chinese, so the usual encodings win wherever they fit.
_WIDE = ["utf_8", "cp1252", "utf_16", "utf_16_le", "utf_16_be", "utf_32"]
_NARROW = ["utf_8", "cp1252", "cp1250", "cp1251", "cp932", "gb18030"]
_NOT_WESTERN = re.compile(r"[^\0-\xa0]{3,9}|[³¹ŸÝýþðò][a-z]{1,9}")
_PACKED = (b"\x28\xb5\x2f\xfd", b"7z\xbc\xaf", b"Rar!\x1a", b"\x1f\x8b")
_BINARY = (b"ARROW1", b"SQLite format", b"%PDF-")
_MARKUP = re.compile(r"\s*(<!doctype|<html|<\?xml|<table|(\[\s*)?\{\s*\"[^\"\n]*\"\s*:)", re.I)
_CONTROL = re.compile("[\x01-\x08\x0e-\x19\x1c-\x1e]")
_NOT_TEXT = "it is not text. Save it as CSV or xlsx, or name its --encoding."

# In the order of preference, where two fit equally well.
_SEPARATORS = {"tab": "\t", "semicolon": ";", "pipe": "|", "comma": ",", "space": " "}
_ALIASES = _SEPARATORS | {r"\t": "\t", r"\s+": " ", "whitespace": " "}
_NO_SEPARATOR = "\x1f"
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[,;\t ]*\n', re.I)
_DATE_AND_TIME = re.compile(rf"(\d{{4}}-\d\d-\d\d){BREAK}(?=\d\d:\d\d)")
_CODES = re.compile(rf"(?:[\d.,{BREAK}]|true|false)*+", re.I)
_LINE, _NEXT_LINE = re.compile(".*\n"), re.compile("\n.*")
_SAMPLE_CHARACTERS, _SAMPLE_CELLS, _SAMPLE_ROWS = 20_000, 600, 500


def decode(content: bytes, encoding: str | None) -> str:
    """Return the text, with one kind of line end and one spelling of each accent."""
    if content.startswith(_PACKED) or (content[257:262] == b"ustar" and b"\0" in content[:100]):
        raise ValueError("it is compressed, or a tar archive. Unpack it first.")
    is_wide = b"\0" in content
    if encoding:
        text = _decode_as(content, encoding)
    elif matches := from_bytes(content, cp_isolation=_WIDE if is_wide else _NARROW, threshold=99):
        match = matches[0] if is_wide else max(matches, key=_usualness)
        text = str(match)
        if not is_wide and _usualness(match) < 1:
            warn(f"The file was read as {match.encoding}. If letters are garbled, pass --encoding.")
    else:
        raise ValueError(_NOT_TEXT)
    text = text.replace("\ufeff", "").replace(BREAK, "").rstrip("\x1a")
    sample = text[:_SAMPLE_CHARACTERS]
    if content.startswith(_BINARY) or len(_CONTROL.findall(sample)) > max(2, len(sample) / 50):
        raise ValueError(_NOT_TEXT)
    if _MARKUP.match(sample):
        raise ValueError("it holds JSON, HTML or XML, not a table. Export it as CSV or xlsx.")
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return unicodedata.normalize("NFC", text)


def _usualness(match: CharsetMatch) -> int:
    if "cp1252" in match.could_be_from_charset and not str(match).isascii():
        return 0 if _NOT_WESTERN.search(str(match), endpos=10**6) else 1
    return 2 if "utf_8" in match.could_be_from_charset else 0


def _decode_as(content: bytes, encoding: str) -> str:
    try:
        return content.decode(encoding)
    except LookupError:
        raise ValueError(f"there is no encoding {encoding!r}. Try --encoding cp1252.") from None
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise ValueError(f"line {line} is not {encoding} text. Try another --encoding.") from None


def read_text(text: str, options: ReadOptions, expected: Sequence[str]) -> Grid:
    """Find the table from the first and last rows of the text, and read its cells."""
    separator, skip = options.separator, options.skip or 0
    text = text if text.endswith("\n") else text + "\n"
    if hint := _EXCEL_HINT.match(text):
        separator, skip = separator or hint[1], max(skip, 1)
    # Lines are blanked, not removed, so that messages give the file's own line numbers.
    text = _LINE.sub("\n", text, count=min(skip, len(text))) if skip else text
    text = re.sub("(?m)^```.*", "", text) if "`" in text else text
    separator = _guess_separator(text, expected) if separator is None else separator
    if len(separator := _ALIASES.get(separator.lower(), separator)) != 1 or separator in '"\r\n':
        raise ValueError(f"--separator must be one character, 'tab' or 'space', not {separator!r}.")
    name = next((name for name, mark in _SEPARATORS.items() if mark == separator), repr(separator))
    form = "one column" if separator == _NO_SEPARATOR else f"{name}-separated"
    source = _Delimited(text, separator)
    head = list(islice(filled(source.rows()), HEAD_ROWS))
    tail = source.tail(below=head[-1].line) if len(head) == HEAD_ROWS else []
    layout = find_layout([*head, *tail], form, options, expected)
    parsed = source.parse(layout) if tail else None
    return layout.grid(*parsed or pack(layout.body(source.rows())))


class _Delimited:
    """Lines of text, and how they split into cells."""

    def __init__(self, text: str, separator: str) -> None:
        if separator == " ":
            text = "\n".join(map(str.strip, text.replace("\t", " ").split("\n")))
        is_quoted = '"' in text
        # R writes a quote as \", but a backslash as it is, so only sound quoting tells them apart.
        if is_quoted and '\\"' in text:
            edge = rf"[^{re.escape(separator)}\n ]"
            sound = re.compile(rf'(?<!{edge})"(?:[^"]++|"")*+"(?!{edge})')
            readings = text, text.replace('\\"', '""')
            text = min(readings, key=lambda text: sound.sub("", text).count('"'))
        self._text, self._separator, self._n_lines = text, separator, text.count("\n")
        # Otherwise spaces are kept, so that labels which differ only by them can be reported.
        padded = separator == " " or (is_quoted and f'{separator} "' in text)
        self._dialect: dict[str, Any] = {"delimiter": separator, "skipinitialspace": padded}

    def rows(self, offset: int = 0) -> Iterator[Row]:
        """Yield the rows from a position in the text on."""
        start = done = self._n_lines - self._text.count("\n", offset) if offset else 0
        lines, again = tee(line[0] for line in _LINE.finditer(self._text, offset))
        reader, width = csv.reader(lines, **self._dialect), 0
        try:
            for cells in reader:
                own = list(islice(again, start + reader.line_num - done))
                if len(own) > 1:  # a line break in a cell, or a quote left open
                    next(csv.reader(own, strict=True, **self._dialect))
                if self._separator == " " and cells[:1] == ["#"]:
                    cells[:2] = [f"# {''.join(cells[1:2])}"]
                elif self._separator == " " and 0 < width < len(cells):
                    # R leaves the space between a date and its time unquoted.
                    cells = _DATE_AND_TIME.sub(r"\1 ", BREAK.join(cells)).split(BREAK)
                width = len(cells) or width
                yield Row(done + 1, cells)
                done += len(own)
        except csv.Error:
            raise ValueError(
                f"line {done + 1} has a quote that is never closed, or a cell too long for a "
                'table. Inside a quoted cell, write a quote as "".'
            ) from None

    def tail(self, below: int) -> list[Row]:
        """Return the last rows that are not empty."""
        offset, n_filled = len(self._text), 0
        while offset and n_filled < TAIL_ROWS:
            end, offset = offset, self._text.rfind("\n", 0, offset - 1) + 1
            n_filled += bool(self._text[offset:end].strip(f'{self._separator} \t"\n'))
        # Only a reader that starts at the top knows whether a line begins inside a quoted cell.
        odd = any(line.count('"') % 2 for line in self._text[offset:].split("\n"))
        rows = deque(filled(self.rows(0 if odd else offset)), TAIL_ROWS)
        return [row for row in rows if row.line > below]

    def parse(self, layout: Layout) -> tuple[list[Column], np.ndarray] | None:
        """Let pandas parse a long table, unless some line is not one whole row of it."""
        top = [line[0] for line in islice(_LINE.finditer(self._text), layout.first - 1)]
        end, last = len(self._text) - 1, self._n_lines
        while last > (layout.last or last) or self._text[end - 1] == "\n":
            end, last = self._text.rfind("\n", 0, end), last - 1
        body, n_rows = self._text[sum(map(len, top)) : end], last - layout.first + 1
        starts = range(0, len(body), len(body) // _SAMPLE_ROWS + 1)
        lines = (found[0] for at in starts if (found := _NEXT_LINE.search(body, at)))
        with suppress(csv.Error, ValueError):  # the rows are then read one by one
            is_joined = layout.header and f"\n{top[layout.header.line - 1]}" in body
            if is_joined or ("#" in body and "\n# " in body):
                return None
            cells = zip(*csv.reader((line[1:] for line in lines), **self._dialect), strict=True)
            columns = self._columns(body.encode(), [Column.of(list(one)) for one in cells], n_rows)
            if len(columns) == len(layout.names):
                return columns, layout.first + np.arange(n_rows)
        return None

    def _columns(self, content: bytes, samples: list[Column], n_rows: int) -> list[Column]:
        """Parse as numbers the columns whose `samples` are plain ones. Raise if a row is ragged."""
        marks = [*map(plain_mark, samples)]
        mark = max(".,", key=marks.count)
        gaps = {j: [*BLANKS, *DOUBTFUL_GAPS] for j, own in enumerate(marks) if own in ("", mark)}
        options = {"header": None, "keep_default_na": False, "skip_blank_lines": False}

        def read(**more: Any) -> pd.DataFrame:
            with warnings.catch_warnings(action="ignore"):  # a column of mixed types is read again
                return pd.read_csv(io.BytesIO(content), **self._dialect, **options, **more)

        def column(j: int) -> Column:
            def load() -> np.ndarray:
                return read(usecols=[j], dtype=object)[j].to_numpy()

            cells = frame[j]
            if j in gaps and cells.dtype.kind in "if" and not np.isinf(cells.to_numpy()).any():
                return replace(samples[j], parsed=Parsed(cells.to_numpy(), mark, load))
            is_text = j not in gaps and infer_dtype(cells) == "string"
            return Column.of(cells.array if is_text else load())

        # Naming a type slows pandas down, so it is done only where pandas would not keep the text.
        codes = {j for j, one in enumerate(samples) if _CODES.fullmatch(one.packed)} - gaps.keys()
        frame = read(decimal=mark, dtype=dict.fromkeys(codes, object) or None, na_values=gaps)
        if frame.shape != (n_rows, len(samples)):
            raise ValueError("A cell spans lines.")
        # pandas pads a short or empty row in silence, which leaves its last cell empty.
        last = frame.iloc[:, -1]
        if len(padded := np.flatnonzero(last.isna() | (last == ""))):
            lines = content.split(b"\n")
            rows = csv.reader((lines[at].decode() for at in padded), **self._dialect)
            if any(len(cells) != len(samples) or not "".join(cells).strip() for cells in rows):
                raise ValueError("A row is short or empty.")
        return [*map(column, range(len(samples)))]


def _guess_separator(text: str, expected: Sequence[str]) -> str:
    """Return the separator that gives the `expected` names, or else the most regular table."""
    lines = (line[0] for line in _LINE.finditer(text))
    written = (line for line in lines if line.strip() and not line.startswith("# "))
    sample = list(islice(written, HEAD_ROWS))
    text = "".join(sample)
    scores = {mark: _regularity(text, mark) for mark in _SEPARATORS.values() if mark in text}
    wanted = set(map(fold, expected))
    for mark in [*sorted(scores, key=lambda mark: -scores[mark]), _NO_SEPARATOR] if wanted else ():
        rows = (line.split(mark) for line in sample if mark in line + _NO_SEPARATOR)
        if any(2 * len(wanted & {fold(c).strip('"#') for c in row}) > len(wanted) for row in rows):
            return mark
    # Commas below a lone name are decimal or thousands marks.
    is_named = len(sample) > 1 and not re.search(r"[,;|\s]", sample[0].strip())
    is_single = is_named and all(is_number(line) and " " not in line.strip() for line in sample[1:])
    is_split = max(scores.values(), default=0) > 0 and not is_single
    return max(scores, key=scores.__getitem__) if is_split else _NO_SEPARATOR


def _regularity(sample: str, separator: str) -> float:
    """Score by the share of rows as wide as the main run, plus the share of numbers in it."""
    rows = []
    with suppress(ValueError):  # the sample may end inside a quoted cell
        for row in _Delimited(sample, separator).rows():
            rows.append(row)
    run = [rows[at] for at in main_run(rows)]
    if not run or (width := len(run[0].cells)) == 1:
        return 0
    even = sum(len(row.cells) == width for row in rows) / len(rows)
    cells = [cell for row in run for cell in row.cells if cell][-_SAMPLE_CELLS:] or [""]
    numeric = sum(map(is_number, cells)) / len(cells)
    is_stray = len(rows[-1].cells) == 1 and (separator == " " or len(rows[0].cells) == 1)
    if even < 0.5 and is_stray and (len(run) < 3 or numeric < 0.3):
        return 0
    if separator != " ":
        return even + numeric
    # Any text has spaces, so they need more evidence than the others.
    unsplit = sum(bool(re.search("[,;|]", cell)) and not is_number(cell) for cell in cells)
    return even + numeric - 0.15 - 2 * unsplit / len(cells) if numeric > 0.2 or even == 1 else 0
