"""A table, written in the format that its file's name says."""

import csv
import io
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

import pandas as pd

from evoframe._support.escape import csv_cell, terminal
from evoframe._support.files import PathLike, replacing

# A name without an ending may be a pipe or a device.
_SEPARATORS = {".csv": ",", ".txt": ",", "": ",", ".tsv": "\t", ".tab": "\t"}
_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".xz": "xz", ".zip": "zip"}
_PARQUET = (".parquet", ".pq")
_SHEET_ROWS, _SHEET_COLUMNS, _CELL_LENGTH = 1_048_575, 16_384, 32_767


def write_table(table: pd.DataFrame, path: PathLike) -> None:
    """Write a table's columns, without its index, atomically.

    Text never becomes a formula: a workbook stores it as text, and in CSV and TSV a cell that
    a spreadsheet would run gets an apostrophe.
    """
    ending, compression = check_table_name(path)
    content = io.BytesIO()
    if ending == ".xlsx":
        _write_workbook(table, content, path)
    elif ending in _PARQUET:
        table.rename(columns=str).to_parquet(content, engine="pyarrow", index=False)
    else:
        options = {"method": compression}
        if compression == "zip":
            options["archive_name"] = Path(Path(path).stem).with_suffix(ending or ".csv").name
        safe = _with_text(table, csv_cell)
        # The csv module leaves a lone carriage return unquoted, and readers end the row there.
        returns = any("\r" in text for text in _texts(safe))
        safe.to_csv(
            content,
            sep=_SEPARATORS[ending],
            index=False,
            lineterminator="\n",
            quoting=csv.QUOTE_NONNUMERIC if returns else csv.QUOTE_MINIMAL,
            compression=options,
        )
    with replacing(path) as file:
        file.write(content.getbuffer())


def check_table_name(path: PathLike) -> tuple[str, str | None]:
    """Return the ending and the compression that a name says, or raise as `write_table` would."""
    name = Path(Path(path).name.lower())
    compression = _COMPRESSIONS.get(name.suffix)
    ending = Path(name.stem).suffix if compression else name.suffix
    if ending not in _SEPARATORS and (compression or ending not in (".xlsx", *_PARQUET)):
        raise ValueError(
            f"Cannot write a table as {path}. End the name in .csv, .tsv, .xlsx or .parquet, or "
            "in .csv.gz, .csv.bz2, .csv.xz or .csv.zip."
        )
    if ending in _PARQUET and not find_spec("pyarrow"):
        raise ValueError(f"Cannot write {path}: Parquet needs pyarrow. Run `pip install pyarrow`.")
    return ending, compression


def _write_workbook(table: pd.DataFrame, content: io.BytesIO, path: PathLike) -> None:
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    safe = _with_text(table, lambda text: ILLEGAL_CHARACTERS_RE.sub(lambda c: terminal(c[0]), text))
    too_long = any(len(text) > _CELL_LENGTH for text in _texts(safe))
    if len(table) > _SHEET_ROWS or table.shape[1] > _SHEET_COLUMNS or too_long:
        raise ValueError(
            f"Cannot write {path}: a sheet holds at most {_SHEET_ROWS:,} rows, {_SHEET_COLUMNS:,} "
            f"columns and {_CELL_LENGTH:,} characters in a cell. Write .csv or .parquet."
        )
    with pd.ExcelWriter(content, engine="openpyxl") as writer:
        safe.to_excel(writer, index=False)
        for row in writer.book.active.iter_rows():
            for cell in row:
                if cell.data_type in ("f", "e"):  # taken for a formula, or an error such as #N/A
                    cell.data_type = "s"


def _with_text(table: pd.DataFrame, escape: Callable[[str], str]) -> pd.DataFrame:
    """Return a copy in which names and text cells are escaped."""
    safe = table.rename(columns=lambda name: escape(str(name)))
    for position, dtype in enumerate(table.dtypes):
        if dtype.kind in "OU":
            cells = [escape(c) if isinstance(c, str) else c for c in table.iloc[:, position]]
            safe.isetitem(position, pd.Series(cells, table.index, dtype=object))
    return safe


def _texts(table: pd.DataFrame) -> list[str]:
    cells = table.select_dtypes(object).to_numpy().ravel()
    return [cell for cell in (*table.columns, *cells) if isinstance(cell, str)]
