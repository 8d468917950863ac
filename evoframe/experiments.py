"""The next experiments, from a table of those that were made."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from evoframe._support.annotations import Count, check_value
from evoframe._support.messages import warn
from evoframe.core.evaluations import unused
from evoframe.data.columns import ColumnReader
from evoframe.data.grid import Grid, ReadOptions, find_column, find_columns, some
from evoframe.data.read import read_grid
from evoframe.data.roles import DATE, why_set_aside
from evoframe.data.totals import without_totals
from evoframe.optimize import Optimizer
from evoframe.space import Choice, Real, Space

_DIGITS = 4  # to which a range is divided at the most
_ENOUGH_ROWS = 6  # for a column to be taken for the rows' names or numbers


def suggest(
    table: pd.DataFrame,
    target: str,
    n: int = 1,
    *,
    maximize: bool = False,
    bounds: Mapping[str, Any] | None = None,
    ignore: Sequence[str] | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """Propose the settings of the next experiments. The table is the study: no state is kept.

    Parameters
    ----------
    table : pandas.DataFrame
        A row for each experiment, and a column for each setting. Run numbers, dates and notes
        are set aside with a warning.
    target : str
        The column of results. A row with none is pending, and one that says "failed" has failed.
    n : int
        The number of experiments.
    maximize : bool
        Whether greater results are better.
    bounds : dict, optional
        For any setting, a (low, high) pair, a list of levels, one value, or a variable of
        `evoframe.space`. The others keep to the range or the levels of their column.
    ignore : list of str, optional
        Columns that are no settings, such as other results.
    seed : int

    Returns
    -------
    pandas.DataFrame
        New settings, rounded as finely as the table's, with an empty column for their results.

    Examples
    --------
    >>> runs = pd.DataFrame({"heat": [100, 130, 150, 200], "flaws": [40, 11, 2, 14]})
    >>> suggest(runs, "flaws")["heat"].between(151, 199).tolist()
    [True]
    """
    check_value("n", n, Count)
    check_value("maximize", maximize, bool)
    table = pd.DataFrame(table).rename(columns=str).dropna(how="all").reset_index(drop=True)
    target = find_column(target, names := table.columns.tolist())
    given = {find_column(name, names): entry for name, entry in (bounds or {}).items()}
    ignored = {target, *find_columns([ignore] if isinstance(ignore, str) else ignore or (), names)}
    values = pd.to_numeric(table[target].astype(object), errors="coerce").astype(float)
    words = table[target].astype("string").fillna("").str.strip().str.lower()[values.isna()]
    if strays := sorted(set(words) - {"", "failed"}):
        raise ValueError(
            f'A result in {target!r} must be a number, "failed" or empty; got {some(strays)}.'
        )
    for name in (name for name in names if name not in {*ignored, *given}):
        if reason := _why_no_setting(table[name], values, names):
            warn(f"Set aside {name!r} ({reason}). To use it as a setting, give it bounds.")
            ignored.add(name)
    rows, space = table.drop(columns=list(ignored)), {}
    tried = rows.dropna() if len(rows.dropna()) else rows  # a row of sums must widen no range
    for name in rows:
        space[name], rows[name] = _setting(tried[name], given.get(name))
    if not space or Space(space).n_points == 1:
        raise ValueError("No setting varies in the table. Add experiments, or give bounds.")
    rows[unused("value", space)] = -values if maximize else values
    rows[unused("state", space)] = words
    misfits: Any = np.isnan(Space(space).from_columns(rows, strict=False)).any(axis=1)
    if misfits.any():
        warn(f"Left out {misfits.sum():,} row(s) with a setting that is missing or out of bounds.")
    # The search is told of two more rounds, so it explores while experiments are few.
    budget = (words[~misfits[values.isna()]] == "").sum() + 3 * n
    options = {"initial": rows[~misfits], "max_evaluations": budget, "seed": seed}
    search = Optimizer(space, strategy="surrogate", **options)
    known = {*rows[list(space)].itertuples(index=False, name=None)}  # pending rows come first
    asked = (trial.x for _ in range(budget) for trial in search.ask(1))
    points = [*islice((x for x in asked if tuple(x.values()) not in known), n)]
    if len(points) < n:
        warn(f"Only {len(points)} combination(s) of the settings are untried. Widen the bounds.")
    return pd.DataFrame(points, columns=list(space)).convert_dtypes().assign(**{target: np.nan})


def read_experiments(source: str, target: str, options: ReadOptions) -> pd.DataFrame:
    """Read a table as `read_table` does, but keep the word "failed" among the results."""
    grid = without_totals(read_grid(source, options, [target]))
    results = grid.text(name := find_column(target, grid.names))
    failed = results.str.strip().str.lower() == "failed"
    reader = ColumnReader(grid, replace(options, missing=[*options.missing, *results[failed]]))
    table = pd.DataFrame({column: reader.read(column) for column in grid.names})
    table[name] = table[name].astype(object).mask(failed, "failed")
    return table.reset_index(drop=True)


def _why_no_setting(column: pd.Series, values: pd.Series, names: list[str]) -> str | None:
    if column.dtype.kind in "mM" or why_set_aside(column, Grid(column.to_frame())) == DATE:
        return DATE
    if column.count() < len(column) / 2 or (values.hasnans and column.isna().equals(values.isna())):
        return "notes or results"
    counts = column.name == names[0] and column.tolist() == list(range(1, len(column) + 1))
    labels = column.dtype.kind not in "fiu" and column.is_unique
    if (counts or labels) and len(column) >= _ENOUGH_ROWS and len(names) > 2:
        return "identifier"
    return None if (reason := why_set_aside(column)) == "constant" else reason


def _setting(column: pd.Series, given: Any) -> tuple[Any, pd.Series]:
    """Return a column's variable or constant, and its cells on that variable's steps."""
    cells = column.dropna()
    if given is None and cells.nunique() > 1 and column.dtype.kind in "fiu":
        low, high = float(cells.min()), float(cells.max())
        given = Real(low, high, log=bool(0 < 100 * low <= high > 10 * cells.median()))
    elif given is None or np.isscalar(given):
        given = Choice(cells.drop_duplicates().tolist() if given is None else [given])
    elif isinstance(given, tuple | list):
        given = Real(*given) if len(given) == 2 and str not in map(type, given) else Choice(given)
    if not isinstance(given, Real) or given.step or None in (given.low, given.high):
        return given, column
    column = pd.to_numeric(column.astype(object), errors="coerce").astype(float)
    numbers = np.append(column.dropna(), ends := np.array([given.low, given.high], dtype=float))
    finest = _DIGITS - int(np.ceil(np.log10(ends[0] if given.log else np.ptp(ends) or 1)))
    exact = (k for k in range(finest) if np.allclose(numbers.round(k), numbers, 1e-9, 0))
    decimals = next(exact, max(finest, 0)) if len(cells) else max(finest - 1, 0)
    low, high = ends.round(decimals).tolist()
    return replace(given, low=low, high=high, step=10**-decimals), column.round(decimals)
