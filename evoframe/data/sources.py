"""What the command line calls DATA: a file, standard input or a named set."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from evoframe.data.grid import Grid, ReadOptions
from evoframe.data.named import dataset_names, load_dataset
from evoframe.data.parquet import as_grid
from evoframe.data.table import hint_for, read_grid


def open_grid(source: str, options: ReadOptions, expected: Sequence[str] = ()) -> Grid:
    """Read a file as `read_grid` does, or present a named set in the same way."""
    if not is_named_set(source):
        return read_grid(source, options, expected)
    return as_grid(pd.concat(load_dataset(source), axis=1), "named set")


def is_named_set(source: str) -> bool:
    """Say whether `source` names a set. A file of the same name comes first."""
    if source == "-" or Path(source).expanduser().is_file():
        return False
    if source not in dataset_names() and not Path(source).expanduser().exists():
        hint = hint_for(Path(source), dataset_names())
        if not hint and source.replace("-", "").isalpha():
            hint = f"The named sets are {', '.join(dataset_names())}."
        raise FileNotFoundError(f"There is no file or named set {source!r}. {hint}".strip())
    return source in dataset_names()
