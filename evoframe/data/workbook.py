"""Rows from Excel and OpenDocument workbooks."""

import datetime
import io
import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import Any

from evoframe._support.messages import suggest, warn
from evoframe.data.grid import BREAK, Row, fold, match_name, some

SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_LIKE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")

Sheet = list[list[Any]]


def split_workbook(
    content: bytes, sheet: str | int | None, skip: int, expected: Sequence[str]
) -> tuple[Iterator[Row], str]:
    """Return the rows of one sheet below its first `skip`, and a name for the sheet."""
    sheets = _open(content, sheet)
    name = _choose(sheets, expected)
    numbered = enumerate(sheets[name][skip:], start=skip + 1)
    return (Row(line, [*map(_text, values)]) for line, values in numbered), f"sheet {name!r}"


def _open(content: bytes, wanted: str | int | None) -> dict[str, Sheet]:
    """Load the sheet that is asked for, or else all the visible ones."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        names = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        if wanted is not None:
            names = [_find_sheet(str(wanted), book.sheet_names)]
        return {n: book.get_sheet_by_name(n).to_python(skip_empty_area=False) for n in names}
    except CalamineError as error:
        raise ValueError(
            f"it is damaged, locked by a password, or an archive and not a workbook ({error}). "
            "Save it again as xlsx or CSV."
        ) from error


def _find_sheet(wanted: str, names: list[str]) -> str:
    if (name := match_name(wanted, names)) is not None:
        return name
    if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        return names[int(wanted) - 1]
    raise ValueError(f"it has no sheet {wanted!r}. {suggest(wanted, names)}")


def _choose(sheets: dict[str, Sheet], expected: Sequence[str]) -> str:
    """Take the first sheet with the expected columns, or else the first that isn't just notes."""
    sizes = {name: sum(len(row) - row.count("") for row in rows) for name, rows in sheets.items()}
    filled = [name for name, size in sizes.items() if size]
    if not filled:
        raise ValueError("it is empty.")
    wanted = set(map(fold, expected))
    fitting = [
        name
        for name in filled
        if wanted and any(wanted <= {fold(_text(v)) for v in row} for row in sheets[name][:30])
    ]
    large = [name for name in filled if sizes[name] >= max(sizes.values()) / 4]
    chosen = (fitting or large)[0]
    if others := [name for name in filled if name != chosen]:
        warn(f"Read the sheet {chosen!r}, not {some(others)}. Pass --sheet to choose.")
    return chosen


def _text(value: object) -> str:
    """Write a cell as a CSV file would hold it, so that both are judged by the same rules."""
    if isinstance(value, float):
        text = repr(value).removesuffix(".0")
        # A stored number is never ambiguous, so it must not look like 1.234 for a thousand.
        return text + "0" if _LIKE_THOUSANDS.fullmatch(text) else text
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime.timedelta):
        return _text(value.total_seconds())
    return unicodedata.normalize("NFC", str(value).replace(BREAK, ""))
