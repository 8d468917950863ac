"""Which columns are no use as inputs, and what kind of task a target sets."""

import re
from collections.abc import Sequence
from typing import Literal

import numpy as np
import pandas as pd

from evoframe._support.messages import warn
from evoframe.data.cells import is_date
from evoframe.data.grid import Grid, some

Task = Literal["classification", "regression"]

ROW_COUNTER, ROW_INDEX, IDENTIFIER = "row counter", "row index", "identifier"
ONE_VALUE, WITH_UNITS = "one value or missing", "numbers with units"
# For columns that do say something, but not as they are written.
_REMEDIES = {
    ONE_VALUE: "If the missing cells mean something, write a word for that in them.",
    WITH_UNITS: "Move the unit from the cells to the column's name.",
}

_MOST_CLASSES = 10  # that whole numbers are taken for
_MANY_LEVELS = 20
_LEAK_ROWS = 1000
_ENOUGH_ROWS = 10  # for uniqueness to mean anything
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|#")
_QUANTITY = re.compile(r"[+-]?[0-9][0-9.,]* ?(°?[^\W\d]{1,7}(?:/[^\W\d]{1,3})?[²³.]?|°)")
_CODE = re.compile(r"[^\W\d]*[ _#-]?\d+")  # such as P017
_KEY_WORDS = {"id", "uuid", "guid", "key"}
_SUBJECT_WORDS = {"subject", "patient", "participant", "person", "customer", "user", "animal"}
_RUN_NAME = re.compile(r"(run|std|standard|trial|experiment|exp)(order|no|nr|number)?|order")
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


def judge_inputs(inputs: dict[str, pd.Series], trusted: set[str], table: Grid) -> dict[str, str]:
    """Return the reason for each input that should be set aside, and is not `trusted`."""
    reasons, names, is_first = {}, table.names, True
    for name in names:
        if name in inputs and name not in trusted:
            if reason := why_set_aside(inputs[name], is_first=is_first):
                reasons[name] = reason
            elif is_row_index(inputs[name], names, is_first, name in table.unnamed):
                reasons[name] = ROW_INDEX
        # A table that was saved twice has two indexes.
        is_first &= reasons.get(name) in (ROW_INDEX, ROW_COUNTER, IDENTIFIER) and (
            name in table.unnamed or name.startswith(("X", "...", "Unnamed"))
        )
    for reason, remedy in _REMEDIES.items():
        if unusable := [name for name in reasons if reasons[name] == reason]:
            warn(f"Cannot use {some(unusable)} ({reason}). {remedy}")
    # A count that is the only input is the x of a curve.
    return {} if len(inputs) == 1 and ROW_COUNTER in reasons.values() else reasons


def check_target(y: pd.Series, task: Task | None) -> None:
    """Refuse a target from which there is nothing to learn."""
    if y.dtype.kind in "if" or task == "classification":
        problem = why_set_aside(y, is_first=False) if y.nunique() < 2 else None
    else:
        problem = why_set_aside(y, is_first=False) or ("date" if y.dtype.kind == "M" else None)
    if problem in _REMEDIES:
        raise ValueError(
            f"The target {y.name!r} holds {problem}. {_REMEDIES[problem]} "
            "Or name another column with --target."
        )
    if problem:
        looks = "is" if problem in ("empty", "constant") else "looks like a column of"
        plural = "s" if problem in ("date", IDENTIFIER) else ""
        raise ValueError(
            f"The target {y.name!r} {looks} {problem}{plural}, so there is nothing to learn. "
            "Name the column to predict with --target."
        )


def why_set_aside(column: pd.Series, *, is_first: bool) -> str | None:
    """Say in a word or two why a column should not be an input, or return None."""
    values = column.dropna()
    if values.empty:
        return "empty"
    if (values == values.iloc[0]).all():
        return "constant" if len(values) == len(column) else ONE_VALUE
    if column.dtype.kind == "M":
        return None
    if isinstance(column.dtype, pd.CategoricalDtype):
        return _judge_text(values, _words(column))
    return _judge_numbers(values.to_numpy(), _words(column), is_first)


def is_row_index(column: pd.Series, names: Sequence[str], is_first: bool, unnamed: bool) -> bool:
    """Say whether a column is a data frame's saved index, in any order and with any gaps."""
    name = str(column.name)
    stem = _NAMELESS.fullmatch(name) if is_first else None
    # X beside Y is a coordinate, and V1 beside V2 a variable.
    sibling = "Y" if name == "X" else rf"{stem and stem[1]}[2-9]"
    made_up = stem and not any(re.fullmatch(sibling, other) for other in names)
    plain = re.sub(r"[\W_]", "", name.lower())
    if plain == "rownames":
        return True
    if not (unnamed or made_up or _INDEX_NAME.fullmatch(plain)):
        return False
    if column.isna().any() or column.dtype.kind == "M":
        return False
    distinct = column.nunique() / len(column)
    if column.dtype.kind not in "if":
        return distinct == 1 and is_first
    # R calls a row that was drawn again 7.1.
    if column.min() < 0 or not (column // 1).isin(column[column % 1 == 0]).all():
        return False
    if made_up or name.lower() == "row":
        return distinct == 1
    return distinct > 0.5 or (is_first and (unnamed or column.nunique() > _MANY_LEVELS))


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
    words, values = _words(column), column.dropna().drop_duplicates()
    if isinstance(column.dtype, pd.CategoricalDtype):
        are_labels = True
        are_codes = len(values) > _MANY_LEVELS and all(map(_CODE.fullmatch, values))
    else:
        are_labels, are_codes = column.dtype.kind in "if" and not (values % 1).any(), False
    names_subjects = bool(_SUBJECT_WORDS & {*words[-1:]}) and are_labels and len(values) > 4
    is_key = reason == IDENTIFIER or _is_key(words) or are_codes or names_subjects
    return is_key and 1 < len(values) < column.count()


def _words(column: pd.Series) -> list[str]:
    return [word.lower() for word in _WORD.findall(str(column.name))]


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
    if gapless and low == 1 and _RUN_NAME.fullmatch("".join(name)):  # of an experiment
        return ROW_COUNTER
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
