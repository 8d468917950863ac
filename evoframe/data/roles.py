"""Which columns are no use as inputs, and what kind of task a target sets."""

import re
from collections.abc import Sequence
from typing import Literal

import numpy as np
import pandas as pd

from evoframe.data.cells import is_date

Task = Literal["classification", "regression"]

ROW_COUNTER = "row counter"
ROW_INDEX = "row index"
IDENTIFIER = "identifier"
ONE_VALUE = "one value or missing"
WITH_UNITS = "numbers with units"

_MOST_CLASSES = 10  # that whole numbers are taken for
_MANY_LEVELS = 20
_LEAK_ROWS = 1000
_ENOUGH_ROWS = 10  # for uniqueness to mean anything
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|#")
_QUANTITY = re.compile(r"[+-]?[0-9][0-9.,]* ?(°?[^\W\d]{1,7}(?:/[^\W\d]{1,3})?[²³.]?|°)")
_KEY_WORDS = {"id", "uuid", "guid", "key"}
_SERIAL_WORDS = {"#", "no", "nr", "number", "index", "idx", "row", "code", "serial", "unnamed"}
# What pandas, R, Spark, Stata and others call a saved index, in lower case and without signs.
_INDEX_NAME = re.compile(
    r"(unnamed|level|indexlevel)\d+(level\d+)?|(df|old|orig|original)?(index|idx)\d?|rn|obs"
    r"|row(names?|labels?|id|index|idx|num|number|nr|no)?"
)
_NAMELESS = re.compile(r"\.\.\.\d+|_n_?|(X|V|C|_c|Var|[Cc]olumn ?|field)\.?[01]?")
_DATE_WORDS = {"date", "datetime", "timestamp", "datum", "fecha", "dob"}
# Spreadsheets' day numbers, 20240131, and Unix seconds and milliseconds.
_DATE_RANGES = ((10_000, 75_000), (19_000_101, 21_001_231), (1e8, 4e9), (1e11, 4e12))


def why_set_aside(column: pd.Series, *, is_first: bool) -> str | None:
    """Say in a word or two why a column should not be an input, or return None."""
    values = column.dropna()
    if values.empty:
        return "empty"
    if (values == values.iloc[0]).all():
        return "constant" if len(values) == len(column) else ONE_VALUE
    if column.dtype.kind == "M":
        return None
    words = [word.lower() for word in _WORD.findall(str(column.name))]
    if isinstance(column.dtype, pd.CategoricalDtype):
        return _judge_text(values, words)
    return _judge_numbers(values.to_numpy(), words, is_first)


def is_row_index(column: pd.Series, names: Sequence[str], position: int, unnamed: bool) -> bool:
    """Say whether a column is a data frame's saved index, in any order and with any gaps."""
    name = str(column.name)
    stem = _NAMELESS.fullmatch(name) if position == 0 else None
    # X beside Y is a coordinate, and V1 beside V2 a variable.
    made_up = stem and not any(re.fullmatch(rf"{stem[1]}[2-9]|Y", other) for other in names)
    usual = made_up or _INDEX_NAME.fullmatch(re.sub(r"[\W_]", "", name.lower()))
    if not (unnamed or usual) or column.isna().any() or column.dtype.kind == "M":
        return False
    distinct = column.nunique() / len(column)
    if column.dtype.kind not in "if":
        return distinct == 1 and position == 0
    # R calls a row that was drawn again 7.1.
    whole = column[column % 1 == 0]
    if column.min() < 0 or not (column // 1).isin(whole).all():
        return False
    if made_up or name.lower() == "row":
        return distinct == 1
    return distinct > 0.5 or (position == 0 and (unnamed or column.nunique() > _MANY_LEVELS))


def find_leaks(X: pd.DataFrame, y: pd.Series, task: Task) -> list[str]:
    """Return the columns that each all but give the target away.

    With the rows sorted by such a column, neighbours have nearly the same target.
    """
    rows = np.random.default_rng(0).permutation(len(y))[:_LEAK_ROWS]  # so ties fall at random
    classes = task == "classification" or y.nunique() <= _MANY_LEVELS
    target = pd.factorize(y)[0][rows] if classes else y.iloc[rows].rank().to_numpy()
    if classes:  # the changes of class that a useless column would give
        usual = len(rows) * (1 - np.sum((np.bincount(target) / len(rows)) ** 2))
        needed = len(np.unique(target)) - 1
        allowed = needed + min(0.1 * usual, 0.05 * len(rows))
        if usual < 9 * needed or not needed:  # so few rows may line up by chance
            return []
    else:
        allowed = 0.005 * 2 * len(rows) * target.var()
    leaks = []
    for name, cells in X.iloc[rows].items():
        keys = cells.cat.codes if isinstance(cells.dtype, pd.CategoricalDtype) else cells
        steps = np.diff(target[np.argsort(keys.to_numpy(), kind="stable")])
        if (np.count_nonzero(steps) if classes else steps @ steps) <= allowed:
            leaks.append(str(name))
    return leaks


def is_repeated_key(column: pd.Series, reason: str | None) -> bool:
    """Say whether a column names things, such as patients, that have several rows each."""
    words = [word.lower() for word in _WORD.findall(str(column.name))]
    return (reason == IDENTIFIER or _is_key(words)) and 1 < column.nunique() < column.count()


def _judge_text(values: pd.Series, name: list[str]) -> str | None:
    levels = values.cat.categories
    sample = levels[:: len(levels) // 200 + 1]
    if np.mean([is_date(level) for level in sample]) > 0.8:
        return "date"
    n_words = np.mean([len(level.split()) for level in sample])
    distinct = len(levels) / len(values)
    many = len(levels) > _MANY_LEVELS
    scattered = (many and distinct > 0.5) or (len(levels) >= _ENOUGH_ROWS and distinct > 0.9)
    if (scattered and n_words > 3) or (many and n_words > 5):
        return "free text"
    if _is_key(name) and (many or distinct == 1):
        return IDENTIFIER
    if scattered:
        return WITH_UNITS if _share_a_unit(sample) else IDENTIFIER
    return None


def _share_a_unit(levels: pd.Index) -> bool:
    units = {found[1] if (found := _QUANTITY.fullmatch(level)) else None for level in levels}
    return len(units) == 1 and None not in units


def _judge_numbers(values: np.ndarray, name: list[str], is_first: bool) -> str | None:
    low, high = values.min(), values.max()
    if _DATE_WORDS & set(name) and any(a <= low and high <= b for a, b in _DATE_RANGES):
        return "date"
    if np.any(values % 1):
        return None
    n_distinct = len(np.unique(values))
    if n_distinct < len(values):
        return IDENTIFIER if _is_key(name) and n_distinct > _MANY_LEVELS else None
    named = _is_key(name) or (bool(_SERIAL_WORDS & set(name[-1:])) and len(values) >= _ENOUGH_ROWS)
    gapless = high - low + 1 == len(values)
    if np.all(np.diff(values) > 0):
        # Rows may have been deleted since they were numbered.
        dense = gapless or (is_first and high - low < 1.5 * len(values))
        # Years count up too, but start at neither 0 nor 1.
        counts = low in (0, 1) or (is_first and len(values) > 150)
        if dense and (named or (counts and len(values) >= _ENOUGH_ROWS)):
            return ROW_COUNTER
    shuffled = gapless and len(values) > _MANY_LEVELS and (low in (0, 1) or len(values) > 150)
    return IDENTIFIER if named or shuffled else None


def _is_key(name: list[str]) -> bool:
    return bool(_KEY_WORDS & {*name[:1], *name[-1:]})


def infer_task(y: pd.Series) -> tuple[Task, bool]:
    """Return the task that a target suggests, and whether the other one is plausible too."""
    if y.dtype.kind not in "if":
        return "classification", False
    n_values = y.nunique()
    if n_values <= 2:
        return "classification", False
    if (y % 1).any():
        return "regression", False
    if n_values <= min(_MOST_CLASSES, len(y) / 3):
        return "classification", True
    return "regression", n_values <= min(3 * _MOST_CLASSES, len(y) / 3)
