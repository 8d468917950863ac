"""Rows from CSV, TSV and space-separated text."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

from evoframe.data.cells import is_number
from evoframe.data.grid import Row

# In the order of preference, where two fit equally well.
SEPARATORS = {"tab": "\t", "semicolon": ";", "pipe": "|", "comma": ",", "space": " "}
_ALIASES = SEPARATORS | {r"\t": "\t", r"\s+": " ", "whitespace": " "}
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[,;\s]*', re.I)
_DATE_AND_TIME = re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d(:\d\d(\.\d+)?)?")
_SAMPLE_LINES = 100
_SAMPLE_CELLS = 2000


def split_text(text: str, separator: str | None, skip: int) -> tuple[Iterator[Row], str]:
    """Return the rows below the first `skip` lines, and a name for how they are separated."""
    lines = text.split("\n")
    if hint := _EXCEL_HINT.fullmatch(lines[0]):
        separator, skip = separator or hint[1], max(skip, 1)
    # Blanked, not removed, so that messages give the file's own line numbers.
    lines[:skip] = [""] * min(skip, len(lines))
    lines = ["" if line.startswith("```") else line for line in lines]
    separator = _guess_separator(lines) if separator is None else _check_separator(separator)
    name = next((name for name, mark in SEPARATORS.items() if mark == separator), repr(separator))
    return _rows(lines, separator or "\0"), f"{name}-separated" if separator else "one column"


def _check_separator(separator: str) -> str:
    separator = _ALIASES.get(separator.lower(), separator)
    if len(separator) != 1 or separator in '"\r\n':
        raise ValueError(f"--separator must be one character, 'tab' or 'space', not {separator!r}.")
    return separator


def _rows(lines: Sequence[str], separator: str) -> Iterator[Row]:
    if separator == " ":
        lines = [line.replace("\t", " ").strip() for line in lines]
    # Otherwise spaces are kept, so that labels which differ only by them can be reported.
    padded = separator == " " or any(f'{separator} "' in line for line in lines)

    def parse(part: Sequence[str], strict: bool) -> "csv._reader":  # type: ignore[name-defined]
        ended = (line + "\n" for line in part)
        return csv.reader(ended, delimiter=separator, skipinitialspace=padded, strict=strict)

    # R writes a quote as \", but a backslash as it is, so only sound quoting tells them apart.
    if '\\"' in (text := "\n".join(lines)):
        edge = rf"[^{re.escape(separator)}\n ]"
        quoted = re.compile(rf'(?<!{edge})"(?:[^"]++|"")*+"(?!{edge})')
        readings = text, text.replace('\\"', '""')
        lines = min(readings, key=lambda text: quoted.sub("", text).count('"')).split("\n")
    width = 0
    reader, done = parse(lines, strict=False), 0
    try:
        for cells in reader:
            if reader.line_num > done + 1:  # a line break in a cell, or a quote left open
                next(parse(lines[done : reader.line_num], strict=True))
            if separator == " " and 0 < width < len(cells):
                cells = _with_times_joined(cells)
            width = len(cells) or width
            yield Row(done + 1, cells)
            done = reader.line_num
    except csv.Error:
        raise ValueError(
            f"line {done + 1} has a quote that is never closed, or a cell too long for a table. "
            'Inside a quoted cell, write a quote as "".'
        ) from None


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
    """Return the separator that gives the most regular table, or "" for a single column."""
    filled = (line for line in lines if line.strip() and not line.startswith("# "))
    sample = list(islice(filled, _SAMPLE_LINES))
    if _is_one_column_of_numbers(sample):
        return ""
    scores = {separator: _regularity(sample, separator) for separator in SEPARATORS.values()}
    best = max(scores, key=scores.__getitem__)
    return best if scores[best] > 0 else ""


def _is_one_column_of_numbers(sample: Sequence[str]) -> bool:
    """Commas below a lone name are decimal or thousands marks."""
    named = len(sample) > 1 and not re.search(r"[,;|\s]", sample[0].strip())
    return named and all(is_number(line) and " " not in line.strip() for line in sample[1:])


def _regularity(sample: Sequence[str], separator: str) -> float:
    """Score by the share of rows of one width, plus the share of cells that are numbers."""
    rows = []
    with suppress(ValueError):  # the sample may end inside a quoted cell
        for row in _rows(sample, separator):
            rows.append(row.cells)
    widths = Counter(len(cells) for cells in rows if len(cells) > 1)
    if not widths:
        return 0
    width = max(widths, key=lambda width: (widths[width], width))
    even = widths[width] / len(rows)
    if even < 0.5 and len(rows[-1]) == 1 and (separator == " " or len(rows[0]) == 1):
        return 0
    cells = [cell for cells in rows if len(cells) == width for cell in cells][-_SAMPLE_CELLS:]
    numeric = sum(map(is_number, cells)) / len(cells)
    if separator != " ":
        return even + numeric
    # Any text has spaces, so they need more evidence than the others.
    unsplit = sum(bool(re.search("[,;|]", cell)) and not is_number(cell) for cell in cells)
    return even + numeric - 0.15 - 2 * unsplit / len(cells) if numeric > 0.2 or even == 1 else 0
