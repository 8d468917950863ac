"""Tables whose columns already have types: Parquet files and the named sets."""

import io
from decimal import Decimal

import numpy as np
import pandas as pd

from evoframe._support.limits import require_memory
from evoframe.data.cells import is_date
from evoframe.data.grid import BREAK, Column, Grid, unique_names

SIGNATURE = b"PAR1\x15"
_BYTES_PER_CELL = 40


def read_parquet(content: bytes) -> Grid:
    """Read a Parquet file. Of an index that pandas has saved, only named levels are columns."""
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError:
        raise ValueError("it is Parquet, which needs pyarrow. Run `pip install pyarrow`.") from None
    try:
        shape = pyarrow.parquet.read_metadata(io.BytesIO(content))
        require_memory(
            shape.num_rows * shape.num_columns * _BYTES_PER_CELL,
            f"A table of {shape.num_rows:,} rows and {shape.num_columns:,} columns",
            "Use a part of its rows.",
        )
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
    written = [" ".join(map(str, n)) if isinstance(n, tuple) else str(n) for n in table.columns]
    columns = [_as_column(name, table.iloc[:, j]) for j, name in enumerate(unique_names(written))]
    return Grid(columns, np.arange(1, len(table) + 1), form)


def _as_column(name: str, cells: pd.Series) -> Column:
    if cells.dtype.kind == "m":
        cells = cells.dt.total_seconds()
    texts = [
        "" if missing else str(cell).replace(BREAK, "")
        for cell, missing in zip(cells, cells.isna(), strict=True)
    ]
    packed, first = BREAK.join(texts), next(iter(cells.dropna()), 0)
    if isinstance(cells.dtype, pd.CategoricalDtype):
        return Column(name, packed, "category", tuple(filter(None, map(str, cells.cat.categories))))
    if cells.dtype.kind in "iuf" or isinstance(first, Decimal):
        return Column(name, packed, "number")
    return Column(name, packed, None if is_date(str(first)) else "category")
