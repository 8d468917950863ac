"""Tables in Excel and OpenDocument workbooks."""

import datetime
import io
import re
import unicodedata
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetVisibleEnum

from evoframe._support.limits import require_memory
from evoframe._support.messages import warn
from evoframe.data.grid import Grid, ReadOptions, Row, find_column, fold, parse_rows, some
from evoframe.data.layout import HEAD_ROWS, TAIL_ROWS, Layout, Profile, filled

SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_LIKE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")
_CELL = re.compile(rb'<(?:\w+:)?c (?:[^>]*? )?r="([A-Z]{1,3}\d{1,7})"[^>]*(?<!/)>')
_EMPTY_CELLS = rb"(?:<table:table-cell(?![^>]*value)[^>]*/>)*</table:table-row>"
_EMPTY_ODS_ROWS = re.compile(rb'(?<=rows-repeated=")\d{5,}(?="[^<]*%b)' % _EMPTY_CELLS)
_FAR_ROWS, _FAR_COLUMNS, _MOST_STRAYS, _VAST = 1000, 100, 10, 1_000_000
_BYTES_PER_CELL = 48


def read_workbook(content: bytes, options: ReadOptions, expected: Sequence[str]) -> Grid:
    """Read the table of the sheet that is asked for, or else of the best visible one."""
    try:
        content, is_ods = _prepared(content) if content.startswith(b"PK") else (content, False)
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        names = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        if options.sheet is not None:
            names = [find_column(str(options.sheet), book.sheet_names, "it has no sheet")]
        sheets = [book.get_sheet_by_name(name, load_merged_cells=not is_ods) for name in names]
        sheet = _choose(sheets, expected)
    except (CalamineError, zipfile.BadZipFile, zlib.error, RuntimeError) as error:
        raise ValueError(
            f"it is damaged, locked by a password, or an archive of several files ({error}). "
            "Save it again as xlsx or CSV."
        ) from error
    rows = [row for row in _rows(sheet) if row.line > (options.skip or 0)]
    sample = list(filled(rows))
    del sample[HEAD_ROWS:-TAIL_ROWS]
    layout = Layout(sample, f"sheet {sheet.name!r}", options, expected)
    grid = layout.named(parse_rows(layout.body(rows), options.decimal))
    return replace(grid, headings=[""] * sheet.start[1] + [*grid.headings])


def _rows(sheet: Any, n_rows: int | None = None) -> Iterator[Row]:
    """Yield a sheet's rows, with the value of a merged cell in each row that it spans."""
    (top, left), rows = sheet.start or (0, 0), sheet.to_python(nrows=n_rows, preserve_errors=True)
    with suppress(CalamineError):  # it reads no merged cells from ods
        for (first, column), (last, _) in sheet.merged_cell_ranges:
            if 0 <= first - top < len(rows) and 0 <= (j := column - left) < len(rows[0]):
                for row in rows[first - top + 1 : last - top + 1]:
                    if row.count("") < len(row):  # a tall title or note stays one row
                        row[j] = rows[first - top][j]
    return (Row(line, [*map(_text, row)]) for line, row in enumerate(rows, start=top + 1))


def _prepared(content: bytes) -> tuple[bytes, bool]:
    """Return a zipped workbook without stray cells, and whether it is an ods file.

    calamine fills the rectangle round a sheet's cells, which one can make larger than memory.
    """
    archive = zipfile.ZipFile(io.BytesIO(content))
    with zipfile.ZipFile(copy := io.BytesIO(), "w") as mended:
        for name in archive.namelist():
            xml = archive.read(name)
            if re.fullmatch(r"xl/worksheets/[^/]+\.xml", name):
                xml = _without_strays(xml)
            elif name == "content.xml":  # in ods, it is enough to close the gaps
                xml = _EMPTY_ODS_ROWS.sub(b"1", xml)
            mended.writestr(name, xml)
    return copy.getvalue(), "content.xml" in archive.namelist()


def _without_strays(xml: bytes) -> bytes:
    from openpyxl.utils import coordinate_to_tuple

    if not (places := [*map(bytes.decode, _CELL.findall(xml))]):
        return xml
    rows, columns = np.array([*map(coordinate_to_tuple, places)]).T
    far = _is_far(rows, _FAR_ROWS) | _is_far(columns, _FAR_COLUMNS)
    # More than a few may be the table's second part, which stays unless it makes the sheet vast.
    vast = np.ptp(rows) * (np.ptp(columns) + 1) > max(_VAST, 100 * len(places))
    far &= vast or far.sum() <= min(max(_MOST_STRAYS, len(places) / 1000), len(places) / 3)
    height, width = int(np.ptp(rows[~far])) + 1, int(np.ptp(columns[~far])) + 1
    require_memory(
        height * width * _BYTES_PER_CELL,
        f"A sheet whose cells span {height:,} rows and {width:,} columns",
        "Delete the cells outside the table, or copy the table to a new workbook.",
    )
    if strays := dict.fromkeys(compress(places, far)):
        warn(f"Skipped the cells {some([*strays])}, far from the table.")
        whole = _CELL.pattern + rb"(?s:.*?)</(?:\w+:)?c>"
        xml = re.sub(whole, lambda cell: b"" if cell[1].decode() in strays else cell[0], xml)
    return xml


def _is_far(positions: np.ndarray, gap: int) -> np.ndarray:
    """Mark the positions that a wide gap parts from the fullest stretch."""
    used = np.unique(positions)
    stretches = np.searchsorted(used[1:][np.diff(used) > gap], positions, side="right")
    return stretches != np.bincount(stretches).argmax()


def _choose(sheets: list[Any], expected: Sequence[str]) -> Any:
    """Take the first sheet with the expected columns, or else the first with a table."""

    def merit(sheet: Any) -> tuple[bool, float]:
        rows, wanted = list(filled(_rows(sheet, HEAD_ROWS))), set(map(fold, expected))
        fits = bool(wanted) and any(wanted <= set(map(fold, row.cells)) for row in rows)
        if rows:  # without names, it takes more rows of data to be a table
            profile = Profile(rows)
            n_data = np.sum(profile.is_tidy & (profile.likeness > 0))
            if n_data > (0 if np.any(profile.is_caption & profile.spans) else 4):
                return fits, np.inf
        return fits, len(rows)

    if not (sheets := [sheet for sheet in sheets if sheet.start]):
        raise ValueError("it is empty.")
    chosen = max(sheets, key=merit)
    if others := [sheet.name for sheet in sheets if sheet is not chosen]:
        warn(f"Read the sheet {chosen.name!r}, not {some(others)}. Pass --sheet to choose.")
    return chosen


def _text(value: object) -> str:
    """Write a cell as a CSV file would hold it, so that both are judged by the same rules."""
    if isinstance(value, float):
        text = repr(value).removesuffix(".0")
        # A stored number is never ambiguous, so it must not look like 1.234 for a thousand.
        return text + "0" if _LIKE_THOUSANDS.fullmatch(text) else text
    if isinstance(value, datetime.timedelta):
        return _text(value.total_seconds())
    text = value.value if isinstance(value, CellError) else str(value)
    text = unicodedata.normalize("NFC", text.replace("\0", ""))
    return text.upper() if isinstance(value, bool) else text
