"""A table's learnt encoding, and the transformer that offers it to users."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted

from evoframe._support.annotations import check_value
from evoframe._support.limits import require_memory
from evoframe._support.messages import suggest, warn
from evoframe.data.grid import some
from evoframe.estimators.encoding.columns import Category, Column, Date, Learner, Number, Unused


class Feature(NamedTuple):
    """One encoded input: a number, or the indicator of one level of a category."""

    column: Number | Category
    level: str = ""

    @property
    def scale(self) -> float:
        return self.column.scale if isinstance(self.column, Number) else 1.0


class Total(NamedTuple):
    """The columns, each times its sign, add up to the `value`."""

    signs: dict[str, float]
    value: float

    def __str__(self) -> str:
        terms = " ".join(f"{'+' if sign > 0 else '−'} {name}" for name, sign in self.signs.items())
        return f"{terms.removeprefix('+ ')} = {self.value:g}"


@dataclass(frozen=True)
class Encoding:
    """Every column of a table, in order. `named` says whether the user named them.

    `labels` are a DataFrame's own, where they were numbers. `totals` are the sums of columns
    that were the same in every row.
    """

    columns: tuple[Column, ...]
    named: bool
    labels: tuple[str, ...] = ()
    totals: tuple[Total, ...] = ()

    @classmethod
    def learn(cls, table: pd.DataFrame, learner: Learner, X: Any) -> Self:
        """Learn each column of the `table` that was made from `X`."""
        columns = tuple(learner.learn(name, table[name]) for name in table)
        labels = tuple(map(str, X.columns)) if isinstance(X, pd.DataFrame) else ()
        # As in scikit-learn, only texts count as names. Arrow and Polars have no others.
        is_foreign = not labels and hasattr(X, "schema")
        named = is_foreign or all(isinstance(name, str) for name in getattr(X, "columns", [0]))
        return cls(columns, named, () if labels == tuple(table) else labels)

    @cached_property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @cached_property
    def inputs(self) -> tuple[Column, ...]:
        """The columns, and after them the parts of those that hold dates, all named apart."""
        inputs, taken = list(self.columns), set(self.names)
        for part in (part for one in self.columns if isinstance(one, Date) for part in one.parts):
            while part.name in taken:
                part = replace(part, name=f"{part.name}_")
            taken.add(part.name)
            inputs.append(part)
        return tuple(inputs)

    @cached_property
    def features(self) -> list[Feature]:
        features = []
        for column in self.inputs:
            if isinstance(column, Number):
                features.append(Feature(column))
            elif isinstance(column, Category):
                levels = column.levels[1:] if len(column.levels) == 2 else column.levels
                features.extend(Feature(column, level) for level in levels)
        return features

    @property
    def groups(self) -> np.ndarray:
        """The position of the column that each feature comes from."""
        positions = {name: position for position, name in enumerate(self.names)}
        return np.array([positions[feature.column.source] for feature in self.features], dtype=int)

    def match(self, X: Any, owner: object) -> pd.DataFrame:
        """`X` as a table with these columns: found by name, or in an array by position."""
        table, names, model = _as_table(X), self.names, type(owner).__name__
        present = set(table.columns)
        learnt_from_array = not self.named and names == _numbered(range(len(names)))
        if hasattr(X, "columns") and not (learnt_from_array and present.isdisjoint(names)):
            needed = [c.name for c in self.columns if not (isinstance(c, Unused) and c.reason)]
            if missing := [name for name in needed if name not in present]:
                spare = sorted(present.difference(names))
                hint = suggest(missing[0], spare) if spare else "Add it, empty if unknown."
                raise ValueError(f"X lacks the column {some(missing)}, which {model} needs. {hint}")
            _refuse_repeats(table, needed)
            return table
        if table.shape[1] != len(names):
            raise ValueError(
                f"X has {table.shape[1]} features, but {model} is expecting {len(names)} features "
                "as input. Pass the columns it was fitted with, in the same order."
            )
        if self.named or hasattr(X, "columns"):
            has, was = ("does not have valid", "with") if self.named else ("has", "without")
            warn(
                f"X {has} feature names, but {model} was fitted {was} feature names. Its columns "
                "are taken in the fitted order."
            )
        table.columns = names
        return table

    def as_read(self, table: pd.DataFrame) -> pd.DataFrame:
        """The table with its numbers, times and dates as they are read, and codes as NaN."""
        read: dict[str, Any] = {}
        for column in self.columns:
            if isinstance(column, Number):
                read[column.name] = column.cells(table[column.name])
            elif isinstance(column, Date) and (part := column.parts[0].part):
                read[column.name] = part.times(table[column.name])
        return table.assign(**read)

    def encode(self, table: pd.DataFrame, *, copies: int = 1) -> np.ndarray:
        """All the features, centred and scaled, if there is room for `copies` of them."""
        counts = Counter(feature.column.name for feature in self.features)
        widest, count = max(counts.items(), key=lambda pair: pair[1], default=("", 0))
        require_memory(
            8 * copies * len(table) * len(self.features),
            f"Encoding {len(table):,} rows as {len(self.features):,} inputs",
            f"Column {widest!r} has {count:,} levels: drop it, or merge its rare levels."
            if count > max(len(self.features) / 10, 2)
            else "Use fewer rows or columns.",
        )
        values, last = np.empty((len(table), len(self.features)), order="F"), None
        for at, (column, level) in enumerate(self.features):
            if isinstance(column, Number):
                values[:, at] = column.read(table[column.source]) / column.scale
                continue
            if column is not last:
                last, found = column, column.cells(table[column.source])
            own = column.positions[level]
            values[:, at] = np.where(found < 0, column.share_of([own]), found == own)
        return values

    def unscaled(self, table: pd.DataFrame) -> np.ndarray:
        """A column of numbers for each of `inputs`.

        Numbers keep their units and their NaN, a level is its position, and unused columns are 0.
        """
        require_memory(
            16 * table.size, f"Encoding {len(table):,} rows", "Use fewer rows or columns."
        )
        values = np.zeros((len(table), len(self.inputs)), order="F")
        for position, column in enumerate(self.inputs):
            if isinstance(column, Category):
                values[:, position] = column.cells(table[column.source])
            elif isinstance(column, Number):
                cells = column.cells(table[column.source])
                values[:, position] = cells.clip(column.low, column.high)
        return values


class TableInput(BaseEstimator):
    """An estimator that reads tables through an `Encoding`."""

    _encoding: Encoding

    @property
    def n_features_in_(self) -> int:
        """The number of columns seen in `fit`."""
        return len(self._fitted_encoding().columns)

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The columns' names, if `fit` was given any."""
        if not self._fitted_encoding().named:
            raise AttributeError(f"{type(self).__name__} was fitted without feature names.")
        return np.array(self._encoding.names, dtype=object)

    @property
    def input_kinds_(self) -> dict[str, str]:
        """How each column was read: ``"number"``, ``"category"``, ``"date"`` or ``"time"``."""
        return {column.name: column.kind for column in self._fitted_encoding().columns}

    @property
    def imputed_values_(self) -> dict[str, float | str]:
        """What stands in for a missing cell, for each column in use and each part of a date."""
        return {column.name: column.fill for column, _ in self._fitted_encoding().features}

    @property
    def input_ranges_(self) -> dict[str, tuple[float, float]]:
        """The lowest and highest value seen in each numeric column, mistyped ones aside."""
        numbers = (c for c in self._fitted_encoding().columns if isinstance(c, Number))
        return {c.name: (c.low, c.high) for c in numbers if np.isfinite(c.high)}

    def _fitted_encoding(self) -> Encoding:
        check_is_fitted(self)
        return self._encoding

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_encoding")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class TableEncoder(TransformerMixin, TableInput):
    """Turn a table into the scaled numbers that a problem takes, as the estimators do.

    Numbers are centred and scaled, and a missing one becomes the median. Text, boolean and
    categorical columns become 0/1 indicators, one for each level or a single one for two levels;
    a missing level becomes the most frequent, and an unseen one gets the levels' shares. A date
    gives the days elapsed and indicators of its month, weekday and hour, after the other outputs.
    Empty and constant columns are dropped, and codes such as −999 are missing.

    Parameters
    ----------
    scale : {"standard", "range", "rounded"}, default="standard"
        ``"standard"`` gives mean 0 and standard deviation 1, and ``"range"`` gives [−1, 1].
        ``"rounded"`` is like ``"standard"``, but centres on a round number near the mean and
        turns a column of just two values into 0 and 1.

    Attributes
    ----------
    groups_ : ndarray of int
        For each output, the position of the column it comes from.
    input_kinds_ : dict
        ``"number"``, ``"category"``, ``"date"`` or ``"time"`` for each column.
    imputed_values_ : dict
        What stands in for a missing cell in each column.

    Examples
    --------
    >>> X = pd.DataFrame({"age": [20, 40, None], "sex": ["f", "m", "f"]})
    >>> encoder = TableEncoder("range").fit(X)
    >>> encoder.get_feature_names_out().tolist(), encoder.transform(X).tolist()
    (['age', 'sex=m'], [[-1.0, 0.0], [1.0, 1.0], [0.0, 0.0]])
    """

    def __init__(self, scale: str = "standard") -> None:
        self.scale = scale

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the encoding from `X`, an array or a DataFrame. `y` is ignored."""
        check_value("scale", self.scale, Literal["standard", "range", "rounded"])
        learner = Learner(self.scale)
        self._encoding = Encoding.learn(training_table(X), learner, X)
        for note in learner.notes:
            warn(note)
        self.groups_ = self._encoding.groups
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Encode `X` as floats. A DataFrame's columns are matched by name."""
        encoding = self._fitted_encoding()
        return encoding.encode(encoding.match(X, self))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the outputs: a number keeps its name, and an indicator is ``column=level``."""
        encoding = self._fitted_encoding()
        names = encoding.names if input_features is None else list(input_features)
        if len(names) != len(encoding.names):
            raise ValueError(f"input_features should have length equal to {len(encoding.names)}.")
        if encoding.named and names != encoding.names:
            raise ValueError("input_features is not equal to feature_names_in_.")
        outputs = []
        for group, (column, level) in zip(self.groups_, encoding.features, strict=True):
            name = f"{column.part.unit}({names[group]})" if column.part else names[group]
            outputs.append(f"{name}={level}" if level else name)
        return np.array(outputs, dtype=object)


def training_table(X: Any) -> pd.DataFrame:
    """The table to learn from. Columns without names are called x0, x1 and so on."""
    table = _as_table(X)
    if 0 in table.shape:
        empty = "feature(s)" if len(table) else "sample(s)"
        raise ValueError(f"X has 0 {empty} (shape={table.shape}) while a minimum of 1 is required.")
    _refuse_repeats(table, table.columns)
    return table


def _as_table(X: Any) -> pd.DataFrame:
    """A new frame over the same data, so that renaming its columns leaves `X` alone."""
    if isinstance(X, pd.DataFrame):
        table = X.copy(deep=False)
    elif hasattr(X, "collect"):
        raise TypeError("X is a lazy table. Pass X.collect().")
    elif hasattr(X, "column_names"):  # pyarrow
        table = X.to_pandas()
    elif hasattr(X, "columns"):  # Polars, whose own conversion needs pyarrow and gives UTC
        local = (c.dt.replace_time_zone(None) if getattr(c.dtype, "time_zone", 0) else c for c in X)
        table = pd.DataFrame({cells.name: np.asarray(cells) for cells in local})
    else:
        table = _from_array(X)
    table.columns = _numbered(table.columns)
    return table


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
    table = pd.DataFrame(array.astype(str))
    for name, cells in table.items():
        with suppress(ValueError):  # in an array of text, numbers have no type to show for it
            table[name] = cells.mask(cells == "").astype(float)
    return table


def _numbered(labels: Any) -> list[str]:
    return [f"x{label}" if isinstance(label, Integral) else str(label) for label in labels]


def _refuse_repeats(table: pd.DataFrame, names: Sequence[str]) -> None:
    counts = Counter(table.columns)
    if repeated := [name for name in dict.fromkeys(names) if counts[name] > 1]:
        raise ValueError(f"X repeats the column {some(repeated)}. Give each column its own name.")
