"""Asking a fitted model what it would predict for rows like its data's."""

import warnings
from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from evoframe._support.messages import suggest
from evoframe.data.roles import coded_targets, observation_date
from evoframe.report import canvas

MOST_CELLS = 4_000_000  # in a table of made-up rows
_MOST_HELD = 6  # values named under a plot
_MOST_CANDIDATES = 100  # inputs whose importance is measured


class Probe:
    """A model and its data. The plots that share one share what it has worked out."""

    def __init__(self, model: Any, X: Any, y: Any = None) -> None:
        check_is_fitted(model)
        if y is not None and len(y) != len(X):
            raise ValueError(f"X has {len(X)} rows and y has {len(y)}. They must be as many.")
        self.model, self.classifies = model, is_classifier(model)
        self.named = isinstance(X, pd.DataFrame)
        table = X if self.named else pd.DataFrame(np.asarray(X))
        if hasattr(model, "_encoding"):  # so that no curve runs out to a code for missing
            with warnings.catch_warnings(action="ignore"):
                read = model._encoding.as_read(model._table(X))
            table = read.set_axis(table.columns, axis=1)
        table = table.infer_objects().replace([np.inf, -np.inf], np.nan)
        self.usable = np.ones(len(X), bool)
        if y is not None and hasattr(model, "_encoding") and not self.classifies:
            name, keep = model.target_name_ or "y", () if model.keep is None else list(model.keep)
            self.usable = ~coded_targets(name, np.ravel(y).astype(float), keep)[0]
        self.table = table[self.usable].reset_index(drop=True)
        self.truth: Any = None if y is None else np.ravel(y)[self.usable]
        self.sample = self.table.iloc[canvas.some_rows(len(self.table))].reset_index(drop=True)
        # The rows on which importance is measured: fewer, the wider the table.
        self.shuffled_rows = self.sample.head(np.clip(MOST_CELLS // 10 // table.shape[1], 50, 1000))
        known = set(getattr(model, "feature_names_in_", self.table) if self.named else self.table)
        self.inputs = [name for name in self.table if name in known or str(name) in known]

    @classmethod
    def of(cls, model: Any, X: Any, y: Any = None) -> "Probe":
        """Make a probe, unless `model` is one already, as on a page."""
        return model if isinstance(model, Probe) else cls(model, X, y)

    @property
    def target(self) -> str:
        """The label of an axis that shows the outputs."""
        name = getattr(self.model, "target_name_", None)
        if not self.classifies:
            return canvas.plain(name or "Prediction")
        event = f"{canvas.plain(name or 'class', 14)} = {canvas.plain(self.model.classes_[-1], 14)}"
        return "Probability" if len(self.model.classes_) > 2 else f"P({event})"

    @property
    def date(self) -> Hashable:
        """The input that holds the date of observation, or None."""
        return observation_date(self.table[self.inputs])

    def label(self, column: Hashable) -> str:
        """Return what the equation calls a column."""
        return column if isinstance(column, str) else f"x{column}"

    def is_number(self, column: Hashable) -> bool:
        """Say whether the model reads a column as a number."""
        kind = getattr(self.model, "input_kinds_", {}).get(self.label(column))
        return self.table[column].dtype.kind in "iuf" and kind != "category"

    def find(self, column: Any) -> Hashable:
        """Return the input of that name, or else at that position."""
        if column in self.inputs:
            return column
        if isinstance(column, int | np.integer) and 0 <= column < self.table.shape[1]:
            return self.table.columns[column]
        raise ValueError(f"{column!r} is not an input. {suggest(column, self.inputs)}")

    def ask(self, method: str, table: pd.DataFrame) -> Any:
        """Call one of the model's methods, without the warnings that made-up rows would bring."""
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            return getattr(self.model, method)(table if self.named else table.to_numpy())

    def outputs(self, table: pd.DataFrame) -> np.ndarray:
        """Return a column for each class's probability, or the one column of a regressor."""
        if self.classifies and hasattr(self.model, "predict_proba"):
            return self.ask("predict_proba", table)
        predicted = np.reshape(self.ask("predict", table), (-1, 1))
        return (predicted == self.model.classes_).astype(float) if self.classifies else predicted

    @cached_property
    def _misses(self) -> np.ndarray:
        """How far off the model is in each row."""
        outputs = self.outputs(self.table)
        if self.classifies:
            return 1 - (outputs * (self.truth[:, None] == self.model.classes_)).sum(axis=1)
        return np.abs(outputs[:, 0] - self.truth.astype(float))

    @cached_property
    def candidates(self) -> list[Hashable]:
        """The inputs that vary and, if the model is an equation, that it reads."""
        names = self.inputs
        if hasattr(self.model, "equation"):
            used = self.model._current.sources
            names = [name for name in names if {self.label(name), str(name)} & used]
        return [name for name in names if self.sample[name].nunique(dropna=False) > 1]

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

    def typical(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Return one row, of each number's median and each other column's commonest value."""
        row = rows.head(1).copy()
        for name, column in rows.dropna(axis=1, how="all").items():
            ordered = self.is_number(name) or column.dtype.kind == "M"
            if ordered and column.nunique() > 2:
                row[name] = column.quantile(0.5, "lower" if column.dtype.kind == "M" else "linear")
            else:
                commonest = column.value_counts(dropna=False, sort=False).idxmax()
                row[name] = column[column.isin([commonest])].head(1).array
        return row

    def held(self, row: pd.DataFrame, axes: Sequence[Hashable], fixed: Sequence[Any] = ()) -> str:
        """Name the values in `row` of the other inputs that matter, the `fixed` ones first."""
        others = [name for name in dict.fromkeys([*fixed, *self.influential]) if name not in axes]
        values = [
            f"{canvas.plain(self.label(name), 24)} = {canvas.cell(row[name].iloc[0], 20)}"
            for name in others[: max(_MOST_HELD, len(fixed))]
        ]
        if more := len(others) - len(values):
            values.append(f"and {more} more at typical values")
        return f"Held at {', '.join(values)}." if values else ""

    def rows_to_draw(self, rows: np.ndarray) -> np.ndarray:
        """Return as many of these rows as a plot can show, with the worst misses."""
        misses = None if self.truth is None else self._misses[rows]
        return rows[canvas.some_rows(len(rows), misses=misses)]

    def varied(self, rows: pd.DataFrame, values: Mapping[Hashable, Any]) -> np.ndarray:
        """Return the outputs, by row, point and output, as some columns run through `values`."""
        n_points = len(next(iter(values.values())))
        table = rows.iloc[np.repeat(np.arange(len(rows)), n_points)].reset_index(drop=True)
        for name, points in values.items():
            table[name] = pd.Series(points).array[np.tile(np.arange(n_points), len(rows))]
        return self.outputs(table).reshape(len(rows), n_points, -1)
