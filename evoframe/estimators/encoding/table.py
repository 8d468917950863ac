"""Whatever a user passes as `X`, as a DataFrame with one text name for each column."""

from collections import Counter
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.utils import check_array

from evoframe._support.messages import suggest, warn

_NAMES_SHOWN = 10


def training_table(X: Any) -> pd.DataFrame:
    """The table to learn from. Columns without names are called x0, x1 and so on."""
    table = _as_table(X)
    if 0 in table.shape:
        empty = "feature(s)" if len(table) else "sample(s)"
        raise ValueError(f"X has 0 {empty} (shape={table.shape}) while a minimum of 1 is required.")
    _refuse_repeats(table, table.columns)
    return table


def has_names(X: Any) -> bool:
    """Whether `X` has what scikit-learn counts as feature names."""
    if not isinstance(X, pd.DataFrame) and hasattr(X, "schema"):
        return True  # Arrow and Polars have no other kind of name
    return hasattr(X, "columns") and all(isinstance(name, str) for name in X.columns)


def matching_table(X: Any, names: Sequence[str], *, named: bool, owner: str) -> pd.DataFrame:
    """A table that holds the columns `names`: found by name, or in an array by position."""
    table = _as_table(X)
    present = set(table.columns)
    learnt_from_array = not named and list(names) == _numbered(range(len(names)))
    if hasattr(X, "columns") and not (learnt_from_array and present.isdisjoint(names)):
        if missing := [name for name in names if name not in present]:
            unused = present.difference(names)
            hint = suggest(missing[0], sorted(unused)) if unused else "Add it, empty if unknown."
            raise ValueError(f"X lacks {_listed(missing)}, which {owner} was fitted with. {hint}")
        _refuse_repeats(table, names)
        return table
    if table.shape[1] != len(names):
        raise ValueError(
            f"X has {table.shape[1]} features, but {owner} is expecting {len(names)} features as "
            "input. Pass the columns it was fitted with, in the same order."
        )
    if named or has_names(X):
        has, was = ("does not have valid", "with") if named else ("has", "without")
        warn(
            f"X {has} feature names, but {owner} was fitted {was} feature names. Its columns are "
            "taken in the fitted order."
        )
    table.columns = list(names)
    return table


def _as_table(X: Any) -> pd.DataFrame:
    """A new frame over the same data, so that renaming its columns leaves `X` alone."""
    if isinstance(X, pd.DataFrame):
        table = X.copy(deep=False)
    elif hasattr(X, "collect"):
        raise TypeError("X is a lazy table. Pass X.collect().")
    elif hasattr(X, "column_names"):  # pyarrow
        table = X.to_pandas()
    elif hasattr(X, "columns"):  # Polars, whose own conversion would need pyarrow
        table = pd.DataFrame({name: _from_polars(X[name]) for name in X.columns})
    else:
        table = _from_array(X)
    table.columns = _numbered(table.columns)
    return table


def _from_polars(cells: Any) -> np.ndarray:
    """NumPy would get zoned times in UTC, where pandas' are read by the local clock."""
    is_zoned = getattr(cells.dtype, "time_zone", None)
    return np.asarray(cells.dt.replace_time_zone(None) if is_zoned else cells)


def _from_array(X: Any) -> pd.DataFrame:
    first = X[0] if isinstance(X, list | tuple) and X else X
    if isinstance(first, Mapping) and not issparse(first):  # one sparse format is a dict
        raise TypeError("X is made of dicts. Pass pandas.DataFrame(X), with a row for each case.")
    if isinstance(X, list | tuple):
        X = np.array(X, dtype=object)  # NumPy's own choice would turn numbers into text
    elif isinstance(X, np.ma.MaskedArray):
        X = np.ma.filled(X.astype(object), np.nan)
    array = check_array(
        X, dtype=None, ensure_all_finite=False, ensure_min_samples=0, input_name="X"
    )
    if array.dtype.kind not in "US":
        return pd.DataFrame(array, copy=False)
    return pd.DataFrame(array.astype(str)).apply(_numbers_if_possible)


def _numbers_if_possible(cells: pd.Series) -> pd.Series:
    """In an array of text, numbers have no other way to show what they are."""
    try:
        return cells.mask(cells == "").astype(float)
    except ValueError:
        return cells


def _numbered(labels: Any) -> list[str]:
    return [f"x{label}" if isinstance(label, Integral) else str(label) for label in labels]


def _refuse_repeats(table: pd.DataFrame, names: Sequence[str]) -> None:
    counts = Counter(table.columns)
    if repeated := [name for name in dict.fromkeys(names) if counts[name] > 1]:
        raise ValueError(f"X repeats {_listed(repeated)}. Give each column its own name.")


def _listed(names: list[str]) -> str:
    shown = ", ".join(repr(name) for name in names[:_NAMES_SHOWN])
    more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    return f"the column{'s' if len(names) > 1 else ''} {shown}{more}"
