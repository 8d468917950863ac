"""From a file's rows to a grid: titles, units, notes and empty rows are left out."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from evoframe._support.messages import warn
from evoframe.data.cells import is_word
from evoframe.data.grid import Column, Grid, ReadOptions, Row, on_lines, pack, quote, unique_names
from evoframe.data.header import Profile, find_header, find_named_header, join_levels

_HEAD_ROWS = 200
_FOOT_ROWS = 10


def arrange(rows: Iterable[Row], form: str, options: ReadOptions, expected: Sequence[str]) -> Grid:
    """Find the table among the rows. `expected` names help to find its header."""
    spaced = form == "space-separated"
    filled = _without_blanks(rows, form, report=bool(expected))
    head = list(islice(filled, _HEAD_ROWS))
    if not head:
        raise ValueError("it is empty.")
    profile = Profile(head)
    header, start = _locate(head, profile, options, expected, spaced)
    names = _written_names(header, head[start:], profile)
    body = _without_notes(chain(head[start:], filled), names, head)
    packed, lines = pack(_squared(body, header, len(names), spaced))
    kept = [j for j, cells in enumerate(packed) if names[j] or not Column("", cells).is_blank()]
    if header is None:  # positions are all that names them, so only the margins may go
        kept = [*range(len(packed))] if expected else [*range(kept[0], kept[-1] + 1)]
    unique = unique_names([names[j] for j in kept])
    columns = [Column(name, packed[j]) for name, j in zip(unique, kept, strict=True)]
    unnamed = frozenset(n for n, j in zip(unique, kept, strict=True) if header and not names[j])
    _report_ditto(columns)
    return Grid(columns, lines, form, has_header=header is not None, unnamed=unnamed)


def _report_ditto(columns: list[Column]) -> None:
    """Merged cells, saved as CSV, leave each label in only the first of its rows."""
    cells = columns[0].cells()
    labels = [cell for cell in cells if cell.strip()]
    each_once = cells[0].strip() and 1 < len(set(labels)) == len(labels) <= len(cells) / 2
    if each_once and all(map(is_word, labels)):
        warn(
            f"Column {columns[0].name!r} has empty cells below each label, read as missing. If "
            "they mean the label above, fill it in, or save merged cells as xlsx."
        )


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
    position = None
    if options.header is not False:
        position = find_named_header(head, expected) if expected else None
        if position is None:
            position = find_header(head, profile, spaced, sure=bool(options.header))
    if position is None and options.header:
        position = top
    elif position and options.skip is not None:  # which says where the table starts
        position = 0
    if position is None:
        _report_skipped(head[:top], "above the table")
        return None, top
    names, first, start = join_levels(head, position, profile, expected)
    _report_skipped(head[:first], "above the column names")
    below = start
    while start < min(below + 2, len(head) - 1) and profile.is_caption(head[start]):
        start += 1
    if units := head[below:start]:
        warn(f"Skipped {_describe(units)} below the column names: words where numbers belong.")
    return names, start


def _report_skipped(rows: Sequence[Row], where: str) -> None:
    if rows:
        warn(f"Skipped {_describe(rows)} {where}. Pass --skip to say where the table starts.")


def _describe(rows: Sequence[Row]) -> str:
    text = " ".join(cell.strip() for cell in rows[0].cells if cell.strip())
    return f"{on_lines([row.line for row in rows])} ({quote(text)})"


def _written_names(header: Row | None, body: Sequence[Row], profile: Profile) -> list[str]:
    """Return one name for each column, empty where the file gives none."""
    if header is None:
        return [""] * profile.width
    names = [cell.strip() for cell in header.cells]
    # R leaves out the name of its column of row names.
    one_more = all(len(row.cells) == len(names) + 1 for row in body)
    filled = any(row.cells[-1].strip() for row in body)  # and not just a separator at the end
    if one_more and filled and len({row.cells[0] for row in body}) == len(body):
        warn("The header is one name short, so the first column was taken for row names.")
        return ["", *names]
    return names


def _without_notes(rows: Iterable[Row], names: list[str], head: Sequence[Row]) -> Iterator[Row]:
    """Hold the last rows back, and drop those that are notes."""
    last: deque[Row] = deque()
    for row in rows:
        last.append(row)
        if len(last) > _FOOT_ROWS:
            yield last.popleft()
    notes: list[Row] = []
    while len(last) > 1 and len(names) > 1 and _is_note(last[-1], names, head):
        notes.insert(0, last.pop())
    yield from last
    if notes:
        warn(f"Skipped {_describe(notes)} below the table, as a note.")


def _is_note(row: Row, names: list[str], head: Sequence[Row]) -> bool:
    (position, text), *others = [(j, cell) for j, cell in enumerate(row.cells) if cell.strip()]
    above = {"".join(o.cells[position : position + 1]) for o in head if o.line < row.line}
    if others or text in above:
        return False
    sentence = len(text.split()) > 3 or ":" in text
    beside_the_table = above == {""}
    return beside_the_table or (is_word(text) and (len(row.cells) == 1 or sentence))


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
