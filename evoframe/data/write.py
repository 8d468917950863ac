"""Writing tables, and the rule for which files a command may replace."""

import csv
import hashlib
import io
import json
import re
import warnings
import zipfile
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from importlib.util import find_spec
from itertools import chain, dropwhile
from pathlib import Path

import pandas as pd

from evoframe._support.escape import csv_cell, terminal
from evoframe._support.files import PathLike, _is_stream, check_writable, replacing
from evoframe.data.cells import is_gap
from evoframe.data.grid import ReadOptions, fold
from evoframe.data.read import read_grid

IsOwn = Callable[[Path], bool]  # whether a file is an earlier output that nobody has added to

# A name without an ending may be a pipe or a device.
_SEPARATORS = {".csv": ",", ".txt": ",", "": ",", ".tsv": "\t", ".tab": "\t"}
_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".xz": "xz", ".zip": "zip"}
_PARQUET = (".parquet", ".pq")
_ADDED_PART = re.compile(r"worksheets/(?!sheet1\.xml|_rels|$)|comments|drawings/|charts")
_OTHER = "Choose another name"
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
        as_csv(table, content, sep=_SEPARATORS[ending], compression=options)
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


def as_csv(table: pd.DataFrame, file: io.BytesIO | None = None, **options: object) -> str:
    """Return the text that `write_table` puts in a CSV file, or write it to a `file`."""
    safe = escaped(table, csv_cell)
    # The csv module leaves a lone carriage return unquoted, and readers end the row there.
    returns = any("\r" in text for text in _texts(safe))
    quoting = csv.QUOTE_NONNUMERIC if returns else csv.QUOTE_MINIMAL
    return safe.to_csv(file, index=False, lineterminator="\n", quoting=quoting, **options) or ""


def _write_workbook(table: pd.DataFrame, content: io.BytesIO, path: PathLike) -> None:
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    safe = escaped(table, lambda text: ILLEGAL_CHARACTERS_RE.sub(lambda c: terminal(c[0]), text))
    too_long = any(len(text) > _CELL_LENGTH for text in _texts(safe))
    if len(table) > _SHEET_ROWS or table.shape[1] > _SHEET_COLUMNS or too_long:
        raise ValueError(
            f"Cannot write {path}: a sheet holds at most {_SHEET_ROWS:,} rows, {_SHEET_COLUMNS:,} "
            f"columns and {_CELL_LENGTH:,} characters in a cell. Write .csv or .parquet."
        )
    with pd.ExcelWriter(content, engine="openpyxl") as writer:
        safe.to_excel(writer, index=False)
        for cell in chain.from_iterable(writer.book.active.iter_rows()):
            if cell.data_type in ("f", "e"):  # taken for a formula, or an error such as #N/A
                cell.data_type = "s"


def escaped(table: pd.DataFrame, escape: Callable[[str], str]) -> pd.DataFrame:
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


def check_outputs(
    outputs: Iterable[tuple[PathLike | None, IsOwn]],
    inputs: Iterable[PathLike] = (),
    *,
    overwrite: bool = False,
    measured: Collection[str] = (),
) -> None:
    """Refuse, before any work, outputs that cannot be written or would destroy something.

    Each path comes with the test for an earlier output of its kind. Only such a file, or an empty
    one, is replaced without `overwrite`. Nothing replaces one of the `inputs`, another of the
    outputs, or any other table with values in a column that is named in `measured`.
    """

    def has_results(path: Path) -> bool:
        grid = read_grid(path, ReadOptions(), list(measured))
        wanted = (name for name in grid.names if fold(name) in map(fold, measured))
        return any(not is_gap(cell) for name in wanted for cell in grid.text(name))

    taken = [Path(path).expanduser() for path in inputs]
    for path, is_own in ((Path(path), is_own) for path, is_own in outputs if path):
        if any(_is_same_file(path, other) for other in taken):
            raise ValueError(f"Cannot write {path}: this command already uses that file. {_OTHER}.")
        check_writable(path)
        taken.append(path)
        is_empty = _is_stream(path) or not path.exists() or not path.stat().st_size
        if is_empty or _passes(is_own, path):
            continue
        if measured and _passes(has_results, path):
            raise FileExistsError(f"Cannot write {path}: it holds measured results. {_OTHER}.")
        if not overwrite:
            cause = "it is not an earlier output of this kind, or it has been added to"
            raise FileExistsError(f"Cannot write {path}: {cause}. {_OTHER}, or pass --overwrite.")


def _is_same_file(one: Path, other: Path) -> bool:
    if one.exists() and other.exists():
        return one.is_file() and one.samefile(other)
    return one.resolve() == other.resolve()


def _passes(test: IsOwn, path: Path) -> bool:
    """The file may hold anything, and one that cannot be read as ours is not ours."""
    with warnings.catch_warnings(action="ignore"), suppress(Exception):
        return test(path)
    return False


def read_output(path: Path) -> pd.DataFrame:
    """Read a written table, or JSON records, as text. Raise if the file holds anything else."""
    if path.suffix.lower() != ".xlsx" and path.read_bytes().startswith(b"["):
        return pd.DataFrame(json.loads(path.read_bytes())).fillna("").astype(str)
    ending, compression = check_table_name(path)
    if ending in _PARQUET:
        return pd.read_parquet(path).astype(object).fillna("").astype(str)
    if ending != ".xlsx":
        form = {"sep": _SEPARATORS[ending], "compression": compression}
        table = pd.read_csv(path, header=None, dtype=str, na_filter=False, **form)
        return table[1:].set_axis(table.iloc[0].tolist(), axis=1).reset_index(drop=True)
    with zipfile.ZipFile(path) as archive:
        if any(map(_ADDED_PART.search, archive.namelist())):
            raise ValueError(f"{path} has more sheets, or comments or charts.")
    formulas = {"data_only": False}  # a formula is then its own text, and no number
    return pd.read_excel(path, dtype=str, na_filter=False, engine_kwargs=formulas)


def is_table(*own: str, copied: Collection[str] = ()) -> IsOwn:
    """Return the test for a table whose columns each match one of the regular expressions `own`.

    The `copied` columns may come before them. One of its own must have a number in every row,
    which a row of notes would break.
    """

    def is_own(path: Path) -> bool:
        table = read_output(path)
        names = list(dropwhile(copied.__contains__, table.columns))
        known = all(any(re.fullmatch(pattern, name) for pattern in own) for name in names)
        numbers = (pd.to_numeric(table[name], errors="coerce") for name in names)
        return known and any(column.notna().all() for column in numbers)

    return is_own


def is_model(path: Path) -> bool:
    """Say whether a file is a saved model."""
    return str(json.loads(path.read_bytes())["format"]).startswith("evoframe")


def is_plot(path: Path) -> bool:
    """Say whether a file is a PNG image whose metadata names evoframe as its software."""
    return b"tEXtSoftware\0evoframe" in path.read_bytes()


def signed(text: str, kind: str, comment: str = "<!-- {} -->") -> str:
    """End a page with a comment that holds its kind and checksum, for `is_signed`."""
    text = text.rstrip("\n")
    return f"{text}\n{comment.format(_signature(text, kind))}\n"


def is_signed(kind: str) -> IsOwn:
    """Return the test for a `signed` page of this kind that has not been edited."""

    def is_own(path: Path) -> bool:
        text, _, last = path.read_bytes().decode().rstrip("\n").rpartition("\n")
        return last.strip("<!->% ") == _signature(text, kind)

    return is_own


def _signature(text: str, kind: str) -> str:
    return f"evoframe {kind} {hashlib.sha256(text.encode()).hexdigest()[:16]}"
