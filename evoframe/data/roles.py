"""Which columns are no use as inputs, and what kind of task a target sets."""

import re
from typing import Literal

import numpy as np
import pandas as pd

from evoframe.data.cells import is_date

Task = Literal["classification", "regression"]

ROW_COUNTER = "row counter"
IDENTIFIER = "identifier"
ONE_VALUE = "one value or missing"
WITH_UNITS = "numbers with units"

_MOST_CLASSES = 10  # that whole numbers are taken for
_MANY_LEVELS = 20
_ENOUGH_ROWS = 10  # for uniqueness to mean anything
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|#")
_QUANTITY = re.compile(r"[+-]?[0-9][0-9.,]* ?(°?[^\W\d]{1,7}(?:/[^\W\d]{1,3})?[²³.]?|°)")
_KEY_WORDS = {"id", "uuid", "guid", "key"}
_SERIAL_WORDS = {"#", "no", "nr", "number", "index", "idx", "row", "code", "serial", "unnamed"}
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
        return "date"
    words = [word.lower() for word in _WORD.findall(str(column.name))]
    if isinstance(column.dtype, pd.CategoricalDtype):
        return _judge_text(values, words)
    return _judge_numbers(values.to_numpy(), words, is_first)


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
