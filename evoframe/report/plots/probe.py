"""Asking a fitted model what it would predict for rows like its data's."""

import warnings
from collections.abc import Hashable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from evoframe._support.messages import suggest
from evoframe.report import canvas

MOST_CELLS = 4_000_000  # in a table of made-up rows
_MOST_CANDIDATES = 100  # inputs whose importance is measured


class NothingToDrawError(ValueError):
    """The model depends on no input of the kind that a plot needs."""


class Probe:
    """A model and its data. The plots that share one share what it has worked out."""

    def __init__(self, model: Any, X: Any, y: Any = None) -> None:
        check_is_fitted(model)
        if y is not None and len(y) != len(X):
            raise ValueError(f"X has {len(X)} rows and y has {len(y)}. They must be as many.")
        self.model, self.classifies = model, is_classifier(model)
        self.named = isinstance(X, pd.DataFrame)
        table = X if self.named else pd.DataFrame(np.asarray(X))
        self.table = table.infer_objects().reset_index(drop=True)
        self.truth = None if y is None else np.ravel(y)
        self.sample = self.table.iloc[canvas.some_rows(len(X))].reset_index(drop=True)
        self.target = canvas.plain(getattr(model, "target_name_", None) or "Prediction")
        known = set(getattr(model, "feature_names_in_", self.table) if self.named else self.table)
        self.inputs = [name for name in self.table if name in known or str(name) in known]

    def label(self, column: Hashable) -> str:
        """Return what the equation calls a column."""
        return column if isinstance(column, str) else f"x{column}"

    def is_number(self, column: Hashable) -> bool:
        """Say whether the model reads a column as a number."""
        kind = getattr(self.model, "input_kinds_", {}).get(self.label(column))
        return self.table[column].dtype.kind in "iuf" and kind != "category"

    def numbers(self, column: Hashable) -> np.ndarray:
        """Return a numeric column as floats, with NaN where a cell is missing or infinite."""
        values = self.table[column].to_numpy(float, na_value=np.nan)
        return np.where(np.isfinite(values), values, np.nan)

    def find(self, column: Any) -> Hashable:
        """Return the input of that name, or else at that position."""
        if column in self.inputs:
            return column
        if isinstance(column, int | np.integer) and 0 <= column < self.table.shape[1]:
            return self.table.columns[column]
        raise ValueError(f"{column!r} is not an input. {suggest(column, self.inputs)}")

    def outputs(self, table: pd.DataFrame) -> np.ndarray:
        """Return a column for each class's probability, or the one column of a regressor."""
        rows = table if self.named else table.to_numpy()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # they would speak of made-up rows
            if not self.classifies:
                return np.reshape(self.model.predict(rows), (-1, 1))
            if hasattr(self.model, "predict_proba"):
                return self.model.predict_proba(rows)
            return (self.model.predict(rows)[:, None] == self.model.classes_).astype(float)

    @cached_property
    def misses(self) -> np.ndarray | None:
        """How far off the model is in each row, if the true values are known."""
        if self.truth is None:
            return None
        outputs = self.outputs(self.table)
        if self.classifies:
            return 1 - (outputs * (self.truth[:, None] == self.model.classes_)).sum(axis=1)
        return np.abs(outputs[:, 0] - self.truth.astype(float))

    @cached_property
    def candidates(self) -> list[Hashable]:
        """The inputs that vary and, if the model is an equation, that it reads."""
        names = self.inputs
        if hasattr(self.model, "equation"):
            used = set().union(*self.model._current.equation.term_columns)
            names = [name for name in names if {self.label(name), str(name)} & used]
        return [name for name in names if self.sample[name].nunique(dropna=False) > 1]

    @property
    def shuffled_rows(self) -> pd.DataFrame:
        """The rows on which importance is measured: fewer, the wider the table."""
        return self.sample.head(np.clip(MOST_CELLS // 10 // self.table.shape[1], 50, 1000))

    @cached_property
    def importances(self) -> pd.Series:
        """The mean change in the outputs when an input is shuffled, the greatest first."""
        rows = self.shuffled_rows
        usual, changes = self.outputs(rows), {}
        # The sample is in random order, so the next row is a random other row.
        others = np.roll(np.arange(len(rows)), 1)
        for name in self.candidates[:_MOST_CANDIDATES]:
            shuffled = rows.copy(deep=False)
            shuffled[name] = rows[name].array[others]
            changes[name] = np.abs(self.outputs(shuffled) - usual).max(axis=1).mean()
        measured = pd.Series(changes, dtype=float).sort_values(ascending=False, kind="stable")
        return measured.where(measured > 1e-9 * np.ptp(usual, axis=0).max(), 0)

    @property
    def influential(self) -> list[Hashable]:
        """The inputs that change the outputs at all, the most important first."""
        return list(self.importances.index[self.importances > 0])

    @cached_property
    def typical(self) -> pd.DataFrame:
        """One row, of each number's median and each other column's commonest value."""
        row = self.sample.head(1).copy()
        for name, column in self.sample.dropna(axis=1, how="all").items():
            ordered = self.is_number(name) or column.dtype.kind == "M"
            if ordered and column.nunique() > 2:
                row[name] = column.quantile(0.5, "lower" if column.dtype.kind == "M" else "linear")
            else:
                commonest = column.value_counts(dropna=False, sort=False).idxmax()
                row[name] = column[column.isin([commonest])].head(1).array
        return row

    def varied(self, rows: pd.DataFrame, values: Mapping[Hashable, Any]) -> np.ndarray:
        """Return the outputs, by row, point and output, as some columns run through `values`."""
        n_points = len(next(iter(values.values())))
        table = rows.iloc[np.repeat(np.arange(len(rows)), n_points)].reset_index(drop=True)
        for name, points in values.items():
            table[name] = pd.Series(points).array[np.tile(np.arange(n_points), len(rows))]
        return self.outputs(table).reshape(len(rows), n_points, -1)
