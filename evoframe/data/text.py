"""CSV, TSV and space-separated text: from bytes to a grid."""

import csv
import re
import unicodedata
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice, tee
from typing import Any

import chardet
import numpy as np

from evoframe._support.messages import warn
from evoframe.data.cells import is_number
from evoframe.data.grid import SAMPLE_ROWS, Grid, ReadOptions, Row, fold, parse_csv, parse_rows
from evoframe.data.layout import HEAD_ROWS, TAIL_ROWS, Layout, filled, main_run

# A table has too few words to show its language. Offered the other code pages, chardet misreads a
# tenth of short Western files, so they are offered only for bytes that Western words don't have.
_USUAL = ["ascii", "utf8", "utf-8-sig", "utf16", "utf-16le", "utf-16be", "utf32", "cp1252"]
_ALL = [*_USUAL, "cp1250", "cp1251", "cp1253", "gb18030", "cp932", "cp949"]
_NOT_WESTERN = re.compile(rb"[\x80-\xff]{3}|[a-z][\xa1-\xbf][a-z]")
_MARKUP = re.compile(r"\s*(<!doctype|<html|<\?xml|<table|(\[\s*)?\{\s*\"[^\"\n]*\"\s*:)", re.I)
# In the order of preference, where two fit equally well.
_SEPARATORS = {"tab": "\t", "semicolon": ";", "pipe": "|", "comma": ",", "space": " "}
_ALIASES = _SEPARATORS | {r"\t": "\t", r"\s+": " ", "whitespace": " "}
_NO_SEPARATOR = "\x1f"
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[,;\t ]*\n', re.I)
_DATE_AND_TIME = re.compile(r"(\d{4}-\d\d-\d\d)\0(?=\d\d:\d\d)")
_LINE, _NEXT_LINE = re.compile(".*\n"), re.compile("\n(.+\n)")
_SAMPLE_BYTES, _SAMPLE_CELLS = 100_000, 600


def decode(content: bytes, encoding: str | None) -> str:
    """Return the text of a file, in the encoding that is named or else detected."""
    content = content.removesuffix(b"\x1a")  # the end of a file in DOS
    n_read = _SAMPLE_BYTES if content.isascii() else len(content) + 1  # an accent may be anywhere
    offered = _ALL if _NOT_WESTERN.search(content, endpos=_SAMPLE_BYTES) else _USUAL
    found = chardet.detect(content, max_bytes=n_read, include_encodings=offered)
    if not (used := encoding or found["encoding"]):
        raise ValueError(
            "it is not text, or is compressed in a way that cannot be read. Unpack it, save it as "
            "CSV or xlsx, or name its --encoding."
        )
    try:
        text = content.decode(used)
    except LookupError:
        raise ValueError(f"there is no encoding {used!r}. Try --encoding cp1252.") from None
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise ValueError(f"line {line} is not {used} text. Try another --encoding.") from None
    if not encoding and not used.lower().startswith(("ascii", "utf")):
        warn(f"The file was read as {used}. If letters are garbled, pass --encoding.")
    text = text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
    return unicodedata.normalize("NFC", text.replace("\ufeff", "").replace("\0", ""))


def read_text(text: str, options: ReadOptions, expected: Sequence[str]) -> Grid:
    """Find the table from the first and last rows of the text, and read its cells."""
    if _MARKUP.match(text):
        raise ValueError("it holds JSON, HTML or XML, not a table. Export it as CSV or xlsx.")
    if not text.endswith("\n") or text[-2:].isspace():
        text = text.rstrip("\n ") + "\n"
    separator, skip = options.separator, options.skip or 0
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
    layout = Layout([*head, *tail], form, options, expected)
    grid = source.parse(layout, options.decimal) if tail else None
    return layout.named(grid or parse_rows(layout.body(source.rows()), options.decimal))


class _Delimited:
    """Lines of text, and how they split into cells."""

    def __init__(self, text: str, separator: str) -> None:
        is_spaced, is_quoted = separator == " ", '"' in text
        if is_spaced:
            text = "\n".join(map(str.strip, text.replace("\t", " ").split("\n")))
        # R writes a quote as \", but a backslash as it is, so only sound quoting tells them apart.
        if is_quoted and '\\"' in text:
            edge = rf"[^{re.escape(separator)}\n ]"
            sound = re.compile(rf'(?<!{edge})"(?:[^"]++|"")*+"(?!{edge})')
            readings = text, text.replace('\\"', '""')
            text = min(readings, key=lambda text: sound.sub("", text).count('"'))
        self._text, self._separator, self._n_lines = text, separator, text.count("\n")
        # Otherwise spaces are kept, so that labels which differ only by them can be reported.
        padded = is_spaced or (is_quoted and f'{separator} "' in text)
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
                    cells = _DATE_AND_TIME.sub(r"\1 ", "\0".join(cells)).split("\0")
                yield Row(done + 1, cells)
                done, width = done + len(own), len(cells) or width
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
        is_odd = any(line.count('"') % 2 for line in self._text[offset:].split("\n"))
        rows = deque(filled(self.rows(0 if is_odd else offset)), TAIL_ROWS)
        return [row for row in rows if row.line > below]

    def parse(self, layout: Layout, decimal: str | None) -> Grid | None:
        """Hand a long table to pandas as it stands, unless some line is not one whole row of it."""
        *top, body = self._text.split("\n", layout.first - 1)
        lines = range(layout.first, (layout.last or self._n_lines) + 1)
        body = body.rsplit("\n", self._n_lines + 1 - lines[-1])[0] if layout.last else body
        is_joined = layout.header and f"\n{top[layout.header - 1]}\n" in body
        if is_joined or ("#" in body and "\n# " in body):
            return None
        starts = range(0, len(body) - 1, len(body) // SAMPLE_ROWS + 1)
        sampled = "".join(line[1] for at in starts if (line := _NEXT_LINE.search(body, at)))
        with suppress(csv.Error, ValueError, KeyError):
            grid = parse_csv(body.encode(), sampled.encode(), lines, decimal, **self._dialect)
            # pandas pads a short or empty row in silence, which leaves its last cell empty.
            last, width = grid.cells.iloc[:, -1], len(layout.names)
            padded = np.flatnonzero(last.isna() | (last == ""))
            texts = body.split("\n") if len(padded) else []
            rows = csv.reader((texts[at] for at in padded), **self._dialect)
            is_whole = all(len(cells) == width and "".join(cells).strip() for cells in rows)
            return grid if is_whole and len(grid.names) == width else None
        return None


def _guess_separator(text: str, expected: Sequence[str]) -> str:
    """Return the separator that gives the `expected` names, or else the most regular table."""
    lines = (line[0] for line in _LINE.finditer(text))
    sample = list(islice((line for line in lines if line.strip() and line[:2] != "# "), HEAD_ROWS))
    text = "".join(sample)
    scores = {mark: _regularity(text, mark) for mark in _SEPARATORS.values() if mark in text}
    ranked, wanted = sorted(scores, key=lambda mark: -scores[mark]), set(map(fold, expected))
    for mark in [*ranked, _NO_SEPARATOR] if wanted else ():
        rows = (line.split(mark) for line in sample if mark in line + _NO_SEPARATOR)
        if any(2 * len(wanted & {fold(c).strip('"#') for c in row}) > len(wanted) for row in rows):
            return mark
    # Commas below a lone name are decimal or thousands marks.
    is_named = len(sample) > 1 and not re.search(r"[,;|\s]", sample[0].strip())
    is_single = is_named and all(is_number(line) and " " not in line.strip() for line in sample[1:])
    return ranked[0] if ranked and scores[ranked[0]] > 0 and not is_single else _NO_SEPARATOR


def _regularity(sample: str, separator: str) -> float:
    """Score by the share of rows as wide as the main run, plus the share of numbers in it."""
    rows = []
    with suppress(ValueError):  # the sample may end inside a quoted cell
        for row in _Delimited(sample, separator).rows():
            rows.append(row)
    run = [rows[at] for at in main_run(rows)[0]]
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
