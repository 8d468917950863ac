"""Any supported file as a table, and the data sets that are known by name."""

import bz2
import csv
import gzip
import io
import lzma
import os
import re
import sys
import zipfile
import zlib
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import IO, Any

import pandas as pd
from pandas.api.types import infer_dtype

from evoframe._support.files import PathLike
from evoframe._support.limits import TooLargeError, require_memory
from evoframe._support.messages import suggest, warn
from evoframe.data import workbook
from evoframe.data.arff import DECLARATION, read_arff
from evoframe.data.cells import is_date
from evoframe.data.columns import ColumnReader, Kind
from evoframe.data.grid import Grid, ReadOptions, distinct_names, find_columns
from evoframe.data.text import decode, read_text
from evoframe.data.totals import without_totals

_COMPRESSED: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"\xfd7zXZ": lzma.open}
_COMPRESSED |= {b"BZh%d1AY" % level: bz2.open for level in range(1, 10)}
_DAMAGE = (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)
_PARQUET = b"PAR1\x15"
_MEMORY_PER_BYTE, _BYTES_PER_PARQUET_CELL = 6, 7  # a cell counts as so much text
_TIMEOUT = 10  # seconds without an answer

# Each name's loader in scikit-learn, and what its target is.
_BUNDLED = {
    "diabetes": ("load_diabetes", "progression"),
    "digits": ("load_digits", "digit"),
    "iris": ("load_iris", "species"),
    "wdbc": ("load_breast_cancer", "diagnosis"),
    "wine": ("load_wine", "cultivar"),
}
# Declared nominal, but the ELM paper counts it as one input.
_NUMBERS = {"haberman": ["Patients_year_of_operation"]}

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
        categories. Dates stay text if nothing in the file tells the day from the month. Times of
        day stay text, and are also added to the dates in the column before them.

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
    columns = {name: reader.with_clock(reader.read(name, kinds.get(name))) for name in grid.names}
    return pd.DataFrame(columns, copy=False).reset_index(drop=True)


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
    """Read a file's cells, without its notes and totals.

    The names that a model has `expected` help to find the sheet and the header. Its predictions
    must line up with the file, so totals and empty rows are then rows like any other.
    """
    content, encoding = _content(source), options.encoding
    if isinstance(content, str):
        content, encoding = content.encode(errors="replace"), "utf-8"
    try:
        content = _unpack(content)
        is_workbook = content.startswith(workbook.SIGNATURES)
        if options.sheet is not None and not is_workbook:
            warn(f"{source_name(source)} is not a workbook, so --sheet has no effect.")
        if is_workbook:
            grid = workbook.read_workbook(content, options, expected)
        elif content.startswith(_PARQUET):
            return _read_parquet(content)
        elif DECLARATION.search(text := decode(content, encoding), endpos=200_000):
            return read_arff(text)
        else:
            grid = read_text(text, options, expected)
        return grid if expected else without_totals(grid)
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
    if hasattr(source, "read"):
        return source.read()
    if not isinstance(source, str | os.PathLike):
        raise TypeError(f"Give a path or an open file, not {type(source).__name__}.")
    if source == "-":
        return getattr(sys.stdin, "buffer", sys.stdin).read()
    path = Path(source).expanduser()
    try:
        _check_size(path.stat().st_size)
        return path.read_bytes()
    except FileNotFoundError:
        hint = suggest(path.name, [beside.name for beside in path.parent.glob("*.*")])
        hint = f" {hint}" if hint.startswith("Did") else ""
        raise FileNotFoundError(f"There is no file {path}.{hint}") from None
    except OSError as error:
        raise type(error)(f"Cannot read {path}: {error.strerror or error}.") from None


def _check_size(n_bytes: int) -> None:
    """Refuse a file whose table would not fit in memory."""
    require_memory(n_bytes * _MEMORY_PER_BYTE, "Reading the file", "Use a part of its rows.")


def _unpack(content: bytes) -> bytes:
    """Return what a compressed file, or a zip archive of one file, holds. Leave others alone."""
    try:
        if content.startswith(b"PK\x03\x04"):
            archive = zipfile.ZipFile(io.BytesIO(content))
            _check_size(sum(member.file_size for member in archive.infolist()))
            # Folders, and what macOS adds, don't count.
            names = [n for n in archive.namelist() if not re.search(r"/$|__MACOSX|\.DS_Store", n)]
            return archive.read(names[0]) if len(names) == 1 else content
        for signature, opener in _COMPRESSED.items():
            if content.startswith(signature):
                file, unpacked = opener(io.BytesIO(content)), io.BytesIO()
                while unpacked.write(file.read(2**24)):
                    _check_size(unpacked.tell())
                return unpacked.getvalue()
    except _DAMAGE as error:
        raise ValueError(f"it is damaged or locked ({error}). Save or fetch it again.") from None
    return content


def _read_parquet(content: bytes) -> Grid:
    """Read a Parquet file. Of an index that pandas has saved, only named levels are columns."""
    try:
        import pyarrow.parquet
    except ImportError:
        raise ValueError("it is Parquet, which needs pyarrow. Run `pip install pyarrow`.") from None
    try:
        shape = pyarrow.parquet.read_metadata(io.BytesIO(content))
        _check_size(shape.num_rows * shape.num_columns * _BYTES_PER_PARQUET_CELL)
        # Nullable types keep long integers whole beside missing ones.
        table = pd.read_parquet(io.BytesIO(content), dtype_backend="numpy_nullable")
    except (pyarrow.ArrowException, OSError) as error:
        raise ValueError(f"it is a damaged Parquet file ({error}). Save it again.") from None
    named = [name for name in table.index.names if name is not None]
    table = table.reset_index(named, allow_duplicates=True)
    if table.empty:
        raise ValueError("it has no rows of data.")
    return as_grid(table, "Parquet")


def as_grid(table: pd.DataFrame, form: str) -> Grid:
    """Present a data frame as any file is presented, with its types as declared ones."""
    names = distinct_names(" ".join(map(str, n)) if isinstance(n, tuple) else str(n) for n in table)
    columns = {name: _declared(table.iloc[:, j]) for j, name in enumerate(names)}
    return Grid(pd.DataFrame(columns).set_axis(pd.RangeIndex(1, len(table) + 1, name="line")), form)


def _declared(cells: pd.Series) -> pd.Series:
    """Return a column as numbers, dates or categories, or as text if that spells dates."""
    if cells.dtype.kind in "mM":
        return cells.dt.total_seconds() if cells.dtype.kind == "m" else cells.dt.tz_localize(None)
    if cells.dtype.kind in "iuf" or infer_dtype(cells) == "decimal":
        return cells if cells.dtype != object else cells.astype(float)
    if cells.dtype == "category":
        return cells.cat.rename_categories(str)
    texts = cells.astype(object).map(lambda cell: str(cell).strip()).where(cells.notna(), "")
    is_dated = is_date(next(filter(None, texts), ""))
    return texts if is_dated else texts.mask(texts == "").astype("category")


def load_dataset(name: str) -> tuple[pd.DataFrame, pd.Series]:
    """Load a well-known data set by its name, as inputs and a target.

    ``iris``, ``wine``, ``wdbc``, ``digits`` and ``diabetes`` come with scikit-learn. The papers'
    sets are read from the folder that ``EVOFRAME_DATA`` names, if their file is there. Otherwise
    the file is downloaded once, checked, and kept in the user's cache (or ``EVOFRAME_CACHE``).

    Parameters
    ----------
    name : str
        One of those five, or ``breast-cancer``, ``cancer``, ``german``, ``german-numeric``,
        ``glass``, ``haberman``, ``heart``, ``heart-c``, ``hepatitis``, ``liver``, ``pima``,
        ``segmentation``, ``sick``, ``vehicle`` or ``vote``.

    Returns
    -------
    X : pandas.DataFrame
        The inputs, with nominal ones as categories and missing values as NaN.
    y : pandas.Series
        The classes that occur, as categories; for ``diabetes``, a quantity.

    Raises
    ------
    OSError
        If the file is needed and cannot be downloaded. The message says where to put it.
    ValueError
        If there is no set of that name.

    See Also
    --------
    read_table : Read a file of your own.

    Notes
    -----
    The papers' sets come from the UCI Machine Learning Repository; cite their donors if you
    publish results. The target of ``liver`` marks a split of its rows, and is not a diagnosis.

    Examples
    --------
    >>> from evoframe import load_dataset
    >>> X, y = load_dataset("iris")
    >>> X.shape, y.cat.categories.tolist()
    ((150, 4), ['setosa', 'versicolor', 'virginica'])
    """
    if name not in dataset_names():
        raise ValueError(f"There is no data set {name!r}. {suggest(name, dataset_names())}")
    if name in _BUNDLED:
        from sklearn import datasets

        loader, target = _BUNDLED[name]
        if name == "diabetes":
            X, y = datasets.load_diabetes(return_X_y=True, as_frame=True, scaled=False)
            return X, y.rename(target)
        bunch = getattr(datasets, loader)(as_frame=True)
        labels = pd.Categorical.from_codes(bunch.target, bunch.target_names.tolist())
        return bunch.data, pd.Series(labels, name=target)
    table = read_table(_fetch(name, **_catalogue()[name]), numbers=_NUMBERS.get(name, ()))
    y = table.pop(table.columns[-1]).astype("category")
    return table, y.rename("class") if name == "german-numeric" else y


def open_grid(source: str, options: ReadOptions, expected: Sequence[str] = ()) -> Grid:
    """Read a file as `read_grid` does. If there is none, present the set of that name."""
    path, names = Path(source).expanduser(), dataset_names()
    if source in names and not path.is_file():
        return as_grid(pd.concat(load_dataset(source), axis=1), "named set")
    if source.replace("-", "").isalpha() and not path.exists():
        hint = suggest(source, [*names, *map(str, Path().glob(f"{source}.*"))])
        raise FileNotFoundError(f"There is no file or named set {source!r}. {hint}")
    return read_grid(source, options, expected)


def dataset_names() -> list[str]:
    """Return the names that `load_dataset` knows."""
    return sorted([*_BUNDLED, *_catalogue()])


@cache
def _catalogue() -> dict[str, dict[str, str]]:
    lines = files("evoframe.data").joinpath("catalogue.tsv").read_text("utf-8").splitlines()
    return {row.pop("name"): row for row in csv.DictReader(lines, delimiter="\t")}


def _fetch(name: str, file: str, address: str, checksum: str) -> Path:
    folder = os.environ.get("EVOFRAME_DATA")
    if folder and (path := Path(folder, file).expanduser()).is_file():
        return path
    import pooch

    store = Path(os.environ.get("EVOFRAME_CACHE") or pooch.os_cache("evoframe")).expanduser()
    downloader = pooch.HTTPDownloader(timeout=_TIMEOUT)
    try:
        return Path(pooch.retrieve(address, checksum, file, store, downloader=downloader))
    except (OSError, ValueError) as error:
        cause = type(error).__name__ if isinstance(error, OSError) else "its checksum is wrong"
        raise OSError(
            f"Cannot download the data set {name!r} ({cause}). Save {address} as {store / file}, "
            f"or as {file} in a folder that EVOFRAME_DATA names."
        ) from error
