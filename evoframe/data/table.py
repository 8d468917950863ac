"""Any supported file as a table."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import IO

import pandas as pd

from evoframe._support.files import PathLike
from evoframe._support.limits import TooLargeError
from evoframe._support.messages import suggest, warn
from evoframe.data import parquet, workbook
from evoframe.data.arff import is_arff, read_arff
from evoframe.data.columns import ColumnReader
from evoframe.data.decoding import check_size, decode, unpack
from evoframe.data.delimited import split_text
from evoframe.data.grid import Grid, Kind, ReadOptions, find_columns
from evoframe.data.layout import arrange
from evoframe.data.totals import without_totals

Source = PathLike | IO[bytes] | IO[str]


def read_table(
    path: Source,
    *,
    separator: str | None = None,
    header: bool | None = None,
    skip: int | None = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    missing: Sequence[str] = (),
    categories: Sequence[str] = (),
    numbers: Sequence[str] = (),
) -> pd.DataFrame:
    r"""Read a table from a file, as people save it.

    The file may be CSV or other delimited text, a workbook, Parquet, ARFF or KEEL, and may be
    compressed with gzip, bzip2, xz or zip. The format is told from the content, and whatever you
    don't specify is guessed. Titles, notes and rows of totals are left out.

    Every skipped line and doubtful guess issues a `UserWarning`. Messages name options as the
    command line does: ``--decimal`` is `decimal` here, and ``--no-header`` is ``header=False``.

    Parameters
    ----------
    path : path or file object
        ``"-"`` reads standard input.
    separator : str, optional
        One character, ``"tab"``, or ``"space"`` for runs of spaces and tabs.
    header : bool, optional
        Whether the table starts with column names. Without them they are ``x1``, ``x2`` …
    skip : int, optional
        The number of lines above the table.
    sheet : str or int, optional
        A workbook's sheet, by name or by position counted from 1.
    encoding : str, optional
        Such as ``"cp1250"``. Unicode is recognised, and older encodings are guessed.
    decimal : {".", ","}, optional
        The decimal mark. The other one then separates thousands.
    missing : sequence of str
        More cells that mean a missing value, such as ``"-999"``.
    categories, numbers : sequence of str
        Columns to read as categories, spelt as they are, or as numbers.

    Returns
    -------
    pandas.DataFrame
        Every column: numbers as integers or floats, dates as datetimes, and other text as
        categories. Dates stay text if nothing in the file tells the day from the month.

    Raises
    ------
    OSError
        If the file cannot be opened.
    ValueError
        If it holds no table. The message names the line.
    MemoryError
        If the table would not fit in memory.

    See Also
    --------
    load_dataset : Load a well-known data set by its name.

    Examples
    --------
    >>> import io
    >>> from evoframe import read_table
    >>> table = read_table(io.StringIO("shop;price\n007;1,50 kr\n012;-999\n"), missing=["-999"])
    >>> table["shop"].tolist(), table["price"].tolist()
    (['007', '012'], [1.5, nan])
    """
    marks = [missing] if isinstance(missing, str) else [*map(str, missing)]
    options = ReadOptions(separator, header, skip, sheet, encoding, decimal, marks)
    grid = read_grid(path, options)
    kinds = chosen_kinds(grid.names, categories, numbers)
    reader = ColumnReader(grid, options)
    return pd.DataFrame({name: reader.read(name, kinds.get(name)) for name in grid.names})


def chosen_kinds(
    names: Sequence[str], categories: Sequence[str], numbers: Sequence[str]
) -> dict[str, Kind]:
    """Return the kind of each column that the user has chosen one for."""
    kinds: dict[str, Kind] = dict.fromkeys(find_columns(categories, names), "category")
    for name in find_columns(numbers, names):
        if kinds.setdefault(name, "number") != "number":
            raise ValueError(f"Column {name!r} cannot be both in --categories and in --numbers.")
    return kinds


def read_grid(source: Source, options: ReadOptions, expected: Sequence[str] = ()) -> Grid:
    """Read a file's cells as text. `expected` column names help to find its sheet and header."""
    content = _content(source)
    encoding = options.encoding
    if isinstance(content, str):
        content, encoding = content.encode(errors="replace"), "utf-8"
    skip = options.skip or 0
    try:
        content = unpack(content)
        is_workbook = content.startswith(workbook.SIGNATURES)
        if options.sheet is not None and not is_workbook:
            warn(f"{source_name(source)} is not a workbook, so --sheet has no effect.")
        if is_workbook:
            rows, form = workbook.split_workbook(content, options.sheet, skip, expected)
        elif content.startswith(parquet.SIGNATURE):
            return parquet.read_parquet(content)
        elif is_arff(text := decode(content, encoding)):
            return read_arff(text)
        else:
            rows, form = split_text(text, options.separator, skip)
        return without_totals(arrange(rows, form, options, expected), options.decimal)
    except TooLargeError:
        raise
    except ValueError as error:
        raise ValueError(f"Cannot read {source_name(source)}: {error}") from None


def source_name(source: Source) -> str:
    """Return what to call a file in messages."""
    if isinstance(source, str | os.PathLike):
        return "standard input" if source == "-" else os.fspath(source)
    return str(getattr(source, "name", "the file"))


def _content(source: Source) -> bytes | str:
    if source == "-":
        return getattr(sys.stdin, "buffer", sys.stdin).read()
    if hasattr(source, "read"):
        return source.read()
    if not isinstance(source, str | os.PathLike):
        raise TypeError(f"Give a path or an open file, not {type(source).__name__}.")
    path = Path(source).expanduser()
    try:
        check_size(path.stat().st_size)
        return path.read_bytes()
    except FileNotFoundError:
        raise FileNotFoundError(f"There is no file {path}. {hint_for(path)}".strip()) from None
    except OSError as error:
        raise type(error)(f"Cannot read {path}: {error.strerror or error}.") from None


def hint_for(path: Path, others: Sequence[str] = ()) -> str:
    """Suggest the file beside a missing one, or the other name, that was probably meant."""
    hint = suggest(path.name, [*(beside.name for beside in path.parent.glob("*.*")), *others])
    return hint if hint.startswith("Did") else ""
