"""From a file's rows to a grid: titles, units, totals and empty rows are left out."""

import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from evoframe._support.messages import warn
from evoframe.data.cells import is_word
from evoframe.data.grid import Column, Grid, ReadOptions, Row, on_lines, pack, quote, unique_names
from evoframe.data.header import Profile, find_header, find_named_header

_HEAD_ROWS = 200
_FOOT_ROWS = 10
_SUMMARY = re.compile(r"(grand |sub)?(totals?|sum|summe|gesamt|totale|totaal):?", re.I)


def arrange(rows: Iterable[Row], form: str, options: ReadOptions, expected: Sequence[str]) -> Grid:
    """Find the table among the rows. `expected` names help to find its header."""
    spaced = form == "space-separated"
    filled = _without_blanks(rows, form, report=bool(expected))
    head = list(islice(filled, _HEAD_ROWS))
    if not head:
        raise ValueError("it is empty.")
    profile = Profile(head)
    header, start = _locate(head, profile, options, expected, spaced)
    names = _written_names(header, head[start:], profile, form)
    body = _without_footer(chain(head[start:], filled), len(names), head)
    packed, lines = pack(_squared(body, header, len(names), spaced))
    kept = [j for j, cells in enumerate(packed) if names[j] or not Column("", cells).is_blank()]
    if header is None:  # positions are all that names them, so only the margins may go
        kept = [*range(len(packed))] if expected else [*range(kept[0], kept[-1] + 1)]
    unique = unique_names([names[j] for j in kept])
    columns = [Column(name, packed[j]) for name, j in zip(unique, kept, strict=True)]
    return Grid(columns, lines, form, has_header=header is not None)


def _without_blanks(rows: Iterable[Row], form: str, report: bool) -> Iterator[Row]:
    """Drop empty rows. `report` those inside the table, if results must line up with its rows."""
    empty: list[int] = []
    first = last = 0
    spaced, lone = form == "space-separated", form == "one column"
    for row in rows:
        if spaced and row.cells[:1] == ["#"]:  # NumPy writes its header as a comment
            if row.line <= _HEAD_ROWS and all(map(is_word, row.cells[1:])) and row.cells[1:]:
                yield Row(row.line, row.cells[1:])
        elif any(map(str.strip, row.cells)):
            first, last = first or row.line, row.line
            yield row
        elif lone and first and row.cells == [""]:  # "" is how a lone missing cell is written
            last = row.line
            yield Row(row.line, ["?"])
        elif row.cells or lone:
            empty.append(row.line)
    if report and (inside := [line for line in empty if first < line < last]):
        warn(f"Skipped {on_lines(inside)}: empty rows get no result.")


def _locate(
    head: list[Row], profile: Profile, options: ReadOptions, expected: Sequence[str], spaced: bool
) -> tuple[Row | None, int]:
    """Return the header, if there is one, and the position of the first row of data."""
    top = 0
    while options.skip is None and top < len(head) - 1 and profile.is_title(head[top]):
        top += 1
    position = _header_position(head, profile, options, expected, spaced)
    if position is None and options.header:
        position = top
    if position is None:
        _report_skipped(head[:top], "above the table")
        return None, top
    _report_skipped(head[:position], "above the column names")
    start = position + 1
    while start < min(position + 3, len(head) - 1) and profile.is_caption(head[start]):
        start += 1
    if units := head[position + 1 : start]:
        warn(f"Skipped {_describe(units)} below the column names: words where numbers belong.")
    return head[position], start


def _header_position(
    head: list[Row], profile: Profile, options: ReadOptions, expected: Sequence[str], spaced: bool
) -> int | None:
    if options.header is False:
        return None
    position = find_named_header(head, expected) if expected else None
    if position is None:
        position = find_header(head, profile, spaced)
    # `skip` says where the table starts, which leaves only whether it has a header.
    return position if position is None or options.skip is None else 0


def _report_skipped(rows: Sequence[Row], where: str) -> None:
    if rows:
        warn(f"Skipped {_describe(rows)} {where}. Pass --skip to say where the table starts.")


def _describe(rows: Sequence[Row]) -> str:
    text = " ".join(cell.strip() for cell in rows[0].cells if cell.strip())
    return f"{on_lines([row.line for row in rows])} ({quote(text)})"


def _written_names(
    header: Row | None, body: Sequence[Row], profile: Profile, form: str
) -> list[str]:
    """Return one name for each column, empty where the file gives none."""
    if header is None:
        return [""] * profile.width
    names = [cell.strip() for cell in header.cells]
    # R leaves out the name of its column of row names.
    if form in ("space-separated", "tab-separated") and body:
        one_more = all(len(row.cells) == len(names) + 1 and row.cells[-1].strip() for row in body)
        if one_more and len({row.cells[0] for row in body}) == len(body):
            warn("The header is one name short, so the first column was taken for row names.")
            return ["", *names]
    return names


def _without_footer(rows: Iterable[Row], width: int, head: Sequence[Row]) -> Iterator[Row]:
    """Hold the last rows back, and drop those that are totals or notes."""
    last: deque[Row] = deque()
    for row in rows:
        last.append(row)
        if len(last) > _FOOT_ROWS:
            yield last.popleft()
    footer: list[Row] = []
    while len(last) > 1 and _is_footer(last[-1], width, head):
        footer.insert(0, last.pop())
    yield from last
    if footer:
        warn(f"Skipped {_describe(footer)} below the table, as a total or a note.")


def _is_footer(row: Row, width: int, head: Sequence[Row]) -> bool:
    filled = [(j, cell.strip()) for j, cell in enumerate(row.cells) if cell.strip()]
    position, first = filled[0]
    above = [other.cells[position : position + 1] for other in head if other.line < row.line]
    if [row.cells[position]] in above or not is_word(first) or width == 1:
        return False
    # In a short file, "Average" may well be a category that comes only once.
    if _SUMMARY.fullmatch(first) or (first.lower() in ("average", "mean") and len(above) > 30):
        return not any(is_word(cell) for _, cell in filled[1:])
    sentence = len(first.split()) > 3 or ":" in first
    return len(filled) == 1 and (len(row.cells) == 1 or sentence)


def _squared(rows: Iterable[Row], header: Row | None, width: int, spaced: bool) -> Iterator[Row]:
    """Give each row the table's width, and leave out comments and repeats of the header."""
    short, skipped = [], []
    for row in rows:
        line, cells = row
        comment = len(cells) != width and cells[0].startswith("# ")
        if comment or (header and cells == header.cells and all(map(is_word, cells[-1:]))):
            skipped.append(line)
        elif len(cells) == width:
            yield row
        elif spaced or any(map(str.strip, cells[width:])):
            raise ValueError(
                f"line {line} has {len(cells)} cells, and the table has {width} columns. Put "
                "quotes round cells that hold the separator, or pass --separator or --skip."
            )
        else:
            if len(cells) < width - (header is not None and not header.cells[-1].strip()):
                short.append(line)
            yield Row(line, (cells + [""] * width)[:width])
    if skipped:
        warn(f"Skipped {on_lines(skipped)}: a comment, or the column names again.")
    if short:
        warn(f"Too few cells on {on_lines(short)}: the last columns are taken as missing there.")
