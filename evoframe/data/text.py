"""CSV, TSV and space-separated text: from bytes to a grid."""

import csv
import io
import re
import unicodedata
import warnings
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from charset_normalizer import from_bytes

from evoframe._support.messages import warn
from evoframe.data.cells import BLANKS, is_number
from evoframe.data.columns import DOUBTFUL_GAPS, plain_mark
from evoframe.data.grid import BREAK, Column, Grid, ReadOptions, Row, pack
from evoframe.data.layout import HEAD_ROWS, TAIL_ROWS, Layout, filled, find_layout, main_run

# A table has too few words to show its language. Given more encodings to choose from,
# charset-normalizer takes short UTF-8 and Western files for Chinese or Cyrillic.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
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
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[,;\s]*', re.I)
_DATE_AND_TIME = re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d(:\d\d(\.\d+)?)?")
_SAMPLE_CHARACTERS, _SAMPLE_CELLS, _SAMPLE_ROWS = 20_000, 2000, 1000


def decode(content: bytes, encoding: str | None) -> str:
    """Return the text, with one kind of line end and one spelling of each accent."""
    if content.startswith(_PACKED) or (content[257:262] == b"ustar" and b"\0" in content[:100]):
        raise ValueError("it is compressed, or a tar archive. Unpack it first.")
    if encoding:
        text = _decode_as(content, encoding)
    elif match := from_bytes(content, cp_isolation=_ENCODINGS, threshold=1).best():
        text = str(match)
        if match.encoding == "cp1252" and (odd := _NOT_WESTERN.search(text)):
            warn(
                f"The file is not UTF-8, and was read as cp1252, which gives {odd[0]!r}. If that "
                "is garbled, pass --encoding, such as cp1250, cp1251, gbk or shift_jis."
            )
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


def _decode_as(content: bytes, encoding: str) -> str:
    try:
        return content.decode(encoding)
    except LookupError:
        raise ValueError(
            f"there is no encoding {encoding!r}. Try --encoding utf-8, cp1252 or utf-16."
        ) from None
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise ValueError(f"line {line} is not {encoding} text. Try another --encoding.") from None


def read_text(text: str, options: ReadOptions, expected: Sequence[str]) -> Grid:
    """Find the table from the first and last rows of the text, and read its cells."""
    lines, separator, skip = text.split("\n"), options.separator, options.skip or 0
    if hint := _EXCEL_HINT.fullmatch(lines[0]):
        separator, skip = separator or hint[1], max(skip, 1)
    # Blanked, not removed, so that messages give the file's own line numbers.
    lines[:skip] = [""] * min(skip, len(lines))
    lines = ["" if line.startswith("```") else line for line in lines]
    separator = _guess_separator(lines) if separator is None else _check_separator(separator)
    name = next((name for name, mark in _SEPARATORS.items() if mark == separator), repr(separator))
    form = "one column" if separator == _NO_SEPARATOR else f"{name}-separated"
    source = _Lines(lines, separator)
    head = list(islice(filled(source.rows()), HEAD_ROWS))
    tail = source.tail(below=head[-1].line) if len(head) == HEAD_ROWS else []
    layout = find_layout([*head, *tail], form, options, expected)
    parsed = source.parse(layout) if tail else None
    return layout.grid(*parsed or pack(layout.body(source.rows())))


class _Lines:
    """The lines of a file, and how they split into cells."""

    def __init__(self, lines: list[str], separator: str) -> None:
        if separator == " ":
            lines = [line.replace("\t", " ").strip() for line in lines]
        quoted = "\n".join(line for line in lines if '"' in line)
        # R writes a quote as \", but a backslash as it is, so only sound quoting tells them apart.
        if '\\"' in quoted:
            edge, text = rf"[^{re.escape(separator)}\n ]", "\n".join(lines)
            sound = re.compile(rf'(?<!{edge})"(?:[^"]++|"")*+"(?!{edge})')
            readings = text, text.replace('\\"', '""')
            lines = min(readings, key=lambda text: sound.sub("", text).count('"')).split("\n")
        self._lines, self._separator = lines, separator
        # Otherwise spaces are kept, so that labels which differ only by them can be reported.
        padded = separator == " " or f'{separator} "' in quoted
        self._dialect: dict[str, Any] = {"delimiter": separator, "skipinitialspace": padded}

    def rows(self, start: int = 0) -> Iterator[Row]:
        """Yield the rows below the first `start` lines."""
        reader, done, width = self._reader(self._lines[start:]), start, 0
        try:
            for cells in reader:
                end = start + reader.line_num
                if end > done + 1:  # a line break in a cell, or a quote left open
                    next(self._reader(self._lines[done:end], strict=True))
                if self._separator == " " and cells[:1] == ["#"]:
                    cells[:2] = [f"# {''.join(cells[1:2])}"]
                elif self._separator == " " and 0 < width < len(cells):
                    cells = _with_times_joined(cells)
                width = len(cells) or width
                yield Row(done + 1, cells)
                done = end
        except csv.Error:
            raise ValueError(
                f"line {done + 1} has a quote that is never closed, or a cell too long for a "
                'table. Inside a quoted cell, write a quote as "".'
            ) from None

    def tail(self, below: int) -> list[Row]:
        """Return the last rows that are not empty."""
        end = len(self._lines)
        while not self._lines[end - 1].strip(f'{self._separator} \t"') and end > below:
            end -= 1
        start = max(end - TAIL_ROWS, 0)
        # Only a reader that starts at the top knows whether a line begins inside a quoted cell.
        unsure = self._separator == " " or any(line.count('"') % 2 for line in self._lines[start:])
        rows = deque(filled(self.rows(0 if unsure else start)), TAIL_ROWS)
        return [row for row in rows if row.line > below]

    def parse(self, layout: Layout) -> tuple[list[Column], np.ndarray] | None:
        """Let pandas parse a long table, unless some line is not one whole row of it."""
        last = layout.last or len(self._lines)
        while not self._lines[last - 1]:
            last -= 1
        body, width = self._lines[layout.first - 1 : last], len(layout.names)
        content = "\n".join(body).encode()
        is_repeated = not set(self._lines[: layout.first - 1]).isdisjoint(body)
        sample = self._whole_rows(body[:: len(body) // _SAMPLE_ROWS + 1], width)
        if is_repeated or not sample or (b"#" in content and b"\n# " in content):
            return None
        samples = [BREAK.join(cells) for cells in zip(*sample, strict=True)]
        marks = [*map(plain_mark, samples)]
        mark = max(".,", key=marks.count)
        numeric = {j for j in range(width) if marks[j] in ("", mark)}
        read = partial(self._frame, content)
        try:
            frame = read(
                decimal=mark,
                dtype={j: object for j in range(width) if j not in numeric},
                na_values={j: [*BLANKS, *DOUBTFUL_GAPS] for j in numeric},
            )
        except ValueError:
            return None
        if frame.shape != (len(body), width):
            return None
        # pandas pads a short or empty row in silence, which leaves its last cell empty.
        ends = frame[width - 1]
        padded = [body[row] for row in np.flatnonzero(ends.isna() | (ends == ""))]
        if self._whole_rows(padded, width) is None:
            return None

        def column(j: int) -> Column:
            def load() -> list[str]:
                return read(usecols=[j], dtype=object)[j].tolist()

            values = frame.pop(j).to_numpy()
            if j in numeric and values.dtype.kind in "if" and not np.isinf(values).any():
                return Column("", samples[j], parsed={mark: np.asarray(values, float)}, load=load)
            return Column("", BREAK.join(load() if j in numeric else values))

        return [*map(column, range(width))], np.arange(layout.first, last + 1)

    def _whole_rows(self, lines: list[str], width: int) -> list[list[str]] | None:
        with suppress(csv.Error):
            rows = list(self._reader(lines))
            if all(len(cells) == width and any(map(str.strip, cells)) for cells in rows):
                return rows
        return None

    def _reader(self, lines: list[str], strict: bool = False) -> Any:
        return csv.reader((line + "\n" for line in lines), strict=strict, **self._dialect)

    def _frame(self, content: bytes, **options: Any) -> pd.DataFrame:
        # A column of mixed types is read again as text.
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            return pd.read_csv(
                io.BytesIO(content),
                engine="c",
                header=None,
                keep_default_na=False,
                skip_blank_lines=False,
                **self._dialect | options,
            )


def _check_separator(separator: str) -> str:
    separator = _ALIASES.get(separator.lower(), separator)
    if len(separator) != 1 or separator in '"\r\n':
        raise ValueError(f"--separator must be one character, 'tab' or 'space', not {separator!r}.")
    return separator


def _with_times_joined(cells: list[str]) -> list[str]:
    """R leaves the space between a date and its time unquoted."""
    joined = cells[:1]
    for cell in cells[1:]:
        if _DATE_AND_TIME.fullmatch(f"{joined[-1]} {cell}"):
            joined[-1] += f" {cell}"
        else:
            joined.append(cell)
    return joined


def _guess_separator(lines: Sequence[str]) -> str:
    """Return the separator that gives the most regular table."""
    written = (line for line in lines if line.strip() and not line.startswith("# "))
    sample = list(islice(written, HEAD_ROWS))
    text = "".join(sample)
    scores = {mark: _regularity(sample, mark) for mark in _SEPARATORS.values() if mark in text}
    if not any(score > 0 for score in scores.values()) or _is_one_column_of_numbers(sample):
        return _NO_SEPARATOR
    return max(scores, key=scores.__getitem__)


def _is_one_column_of_numbers(sample: Sequence[str]) -> bool:
    """Commas below a lone name are decimal or thousands marks."""
    named = len(sample) > 1 and not re.search(r"[,;|\s]", sample[0].strip())
    return named and all(is_number(line) and " " not in line.strip() for line in sample[1:])


def _regularity(sample: list[str], separator: str) -> float:
    """Score by the share of rows as wide as the main run, plus the share of numbers in it."""
    rows = []
    with suppress(ValueError):  # the sample may end inside a quoted cell
        for row in _Lines(sample, separator).rows():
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
