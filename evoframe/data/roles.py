"""What a table's columns are for, and which of their values are codes for missing.

A file differs from a DataFrame only in that it has no index, so its row numbers are a column.
"""

import math
import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any, Literal

import numpy as np
import pandas as pd

from evoframe._support.messages import counted
from evoframe.data.cells import BIRTH, are_dates, parse_dates
from evoframe.data.grid import Grid, some

Task = Literal["classification", "regression"]

ROW_COUNTER, ROW_INDEX, IDENTIFIER, GROUP = "row counter", "row index", "identifier", "group"
COPY, DATE, WITH_UNITS = "copy of the target", "date", "numbers with units"
OVERRULE = "To overrule this, name it in keep= or --keep."
REMEDIES = {
    DATE: "Write dates as 2024-01-31.",
    WITH_UNITS: "Move the unit from the cells to the column's name.",
}

_MOST_CLASSES = 10  # that whole numbers are taken for
_MANY_LEVELS = 20
_LEAK_ROWS = 1000
_ENOUGH_ROWS = 10  # for uniqueness to mean anything
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|#|[0-9]+")
_QUANTITY = re.compile(r"[+-]?[0-9][0-9.,]* ?(°?[^\W\d]{1,7}(?:/[^\W\d]{1,3})?[²³.]?|°)")

# These match a name's words, in lower case and joined by spaces.
_SUBJECT = (
    "u?subj(ect)?|patient|participant|person|individual|respondent|customer|client|user|member|"
    "student|pupil|employee|household|family|donor|player|animal|mouse|rat|cow|chick"
)
_SERIAL = "#|no|nr|num|code|serial"
_KEY = re.compile(
    rf"(.* )?(id|uuid|guid|key|identifier)|(id|uuid|guid) .*|[pu]id|p(a?t)id|mrn|{_SUBJECT}"
    rf"|(.* )?({_SUBJECT}|record|case|sample|account) ?(id|number|name|{_SERIAL})"
)
_SERIAL_NAME = re.compile(rf"(.* )?({_SERIAL}|row)|(serial|invoice|order|ticket) number")
_COUNT_NAME = re.compile(r"(.* )?(number|index|idx)")  # which a Reynolds number has too
_RUN_NAME = re.compile(r"(run|std|standard|trial|experiment|exp) ?(order|no|nr|number)?|order")
_TIME_NAME = re.compile(
    r"t|(.* )?(time|sec(ond)?|min(ute)?|hour|hr|day|week|wk|month|quarter|year|yr|period|epoch"
    r"|cycle|(time)?step|age|tag|woche|monat|jahr|jour|semaine|mois|dia|semana|mes)s?( .*)?"
)
_DATE_NAME = re.compile(r"(.* )?(date|datetime|timestamp|datum|fecha|dob)( .*)?")
# What pandas, R, Spark, Stata and others call a saved index.
_INDEX_NAME = re.compile(
    r"(unnamed|level|index ?level) \d+( level \d+)?|((df|old|orig|original) ?)?(index|idx)( \d)?"
    r"|rn|obs|row ?(names?|labels?|id|index|idx|num|number|nr|no)?"
)
_NAMELESS = re.compile(r"\.\.\.\d+|_n_?|(X|V|C|_c|Var|[Cc]olumn ?|field)\.?[01]?")
# Spreadsheets' day numbers, 20240131, and Unix seconds and milliseconds.
_DATE_RANGES = ((10_000, 75_000), (19_000_101, 21_001_231), (1e8, 4e9), (1e11, 4e12))
NINES = (*(10.0**digits - 1 for digits in range(3, 11)), 99.9, 99.99, 999.9, 999.99, 9999.9)
NO_CODES = (-math.inf, math.inf)

STORED_NINES = [*NINES, *(float(np.float32(nines)) for nines in NINES if nines % 1)]
_FAR = 3.0  # times the farthest other value on the same side of zero


def assign_roles(
    inputs: Mapping[str, pd.Series],
    classes: np.ndarray | None,
    keep: Collection[str],
    *,
    grouped: bool = False,
    file: Grid | None = None,
) -> dict[str, str]:
    """Return the reason for each column that is no input, other than those to `keep`.

    Unless the rows are `grouped` already, the coarsest repeated key has the reason `GROUP`.
    """
    reasons, is_first = {}, file is not None
    for name in file.names if file else inputs:
        if name in inputs and name not in keep:
            if reason := why_set_aside(inputs[name], file, is_first):
                reasons[name] = reason
            elif classes is not None and len(inputs) > 1 and _is_copy(inputs[name], classes):
                reasons[name] = COPY
        # A table that was saved twice has two indexes.
        is_first &= reasons.get(name) in (ROW_INDEX, ROW_COUNTER, IDENTIFIER) and (
            name in (file.unnamed if file else ()) or name.startswith(("X", "...", "Unnamed"))
        )
    keys = {n: inputs[n].nunique() for n in reasons if _KEY.fullmatch(_words(n))}
    repeated = [n for n, count in keys.items() if _MANY_LEVELS < count < inputs[n].count()]
    if repeated and not grouped:
        reasons[min(repeated, key=keys.__getitem__)] = GROUP
    # A count that is the only input is the x of a curve.
    return {} if len(inputs) == 1 and ROW_COUNTER in reasons.values() else reasons


def role_notes(reasons: Mapping[str, str]) -> list[str]:
    """Say in a line for each reason which columns were set aside."""
    notes = []
    for reason in dict.fromkeys(reasons.values()):
        names = some([name for name in reasons if reasons[name] == reason])
        done = f"Set aside {names} ({reason})."
        if reason == GROUP:
            done = f"Several rows share each {names}, so it is the group, and no input."
        notes.append(f"{done} {REMEDIES.get(reason, OVERRULE)}")
    return notes


def why_set_aside(
    column: pd.Series, file: Grid | None = None, is_first: bool = False
) -> str | None:
    """Say in a word or two why a column should not be an input, or return None."""
    values, words = column.dropna(), _words(str(column.name))
    if values.empty:
        return "empty"
    if (values == values.iloc[0]).all():  # among common blanks, one value is a tick box
        return None if are_common(len(column) - len(values), len(column)) else "constant"
    if column.dtype.kind in "mMb":
        return None
    if column.dtype.kind in "fiu":
        reason = _judge_numbers(values.to_numpy(float), words, file is not None, is_first)
    else:
        reason = _judge_text(pd.Index(values.unique()).astype(str), len(values), words)
    return reason or (ROW_INDEX if _is_row_index(column, file, is_first) else None)


def are_common(n_blank: int, n_rows: int) -> bool:
    """Say whether a column has so many blanks that they are a level of their own."""
    return n_blank >= max(5, 0.03 * n_rows)


def _words(name: str) -> str:
    return " ".join(_WORD.findall(name)).lower()


def _judge_text(levels: pd.Index, n_cells: int, words: str) -> str | None:
    sample = levels[:: len(levels) // 200 + 1].tolist()
    n_words = np.mean([len(level.split()) for level in sample])
    distinct, many = len(levels) / n_cells, len(levels) > _MANY_LEVELS
    scattered = (many and distinct > 0.5) or (len(levels) >= _ENOUGH_ROWS and distinct > 0.9)
    if are_dates(sample) and (many or parse_dates(words, sample) is None):
        return DATE
    if (scattered and n_words > 3) or (many and n_words > 5):
        return "free text"
    if _KEY.fullmatch(words) and (many or distinct == 1):
        return IDENTIFIER
    if not scattered:
        return None
    units = {found[1] if (found := _QUANTITY.fullmatch(level)) else None for level in sample}
    return WITH_UNITS if len(units) == 1 and None not in units else IDENTIFIER


def _judge_numbers(values: np.ndarray, words: str, in_file: bool, is_first: bool) -> str | None:
    low, high, n = values.min(), values.max(), len(values)
    is_dated = any(first <= low and high <= last for first, last in _DATE_RANGES)
    if in_file and is_dated and _DATE_NAME.fullmatch(words):
        return DATE
    if np.any(values != np.rint(values)):
        return None
    n_distinct, is_key = len(pd.unique(values)), _KEY.fullmatch(words)
    if n_distinct < n:
        return IDENTIFIER if is_key and n_distinct > _MANY_LEVELS else None
    if _TIME_NAME.fullmatch(words) and not is_key:
        return None
    # Rows may have been deleted since they were numbered.
    gapless, dense = high - low + 1 == n, high - low < 1.5 * n
    is_serial = _SERIAL_NAME.fullmatch(words) or (dense and _COUNT_NAME.fullmatch(words))
    named = is_key or (is_serial and n >= _ENOUGH_ROWS)
    if gapless and low == 1 and _RUN_NAME.fullmatch(words):  # of an experiment
        return ROW_COUNTER
    if np.all(np.diff(values) > 0) and (gapless or (is_first and dense)):
        # Years count up too, but start at neither 0 nor 1.
        counts = in_file and n >= _ENOUGH_ROWS and (low in (0, 1) or (is_first and n > 150))
        if named or counts:
            return ROW_COUNTER
    shuffled = in_file and gapless and n > _MANY_LEVELS and (low in (0, 1) or n > 150)
    return IDENTIFIER if named or shuffled else None


def _is_row_index(column: pd.Series, file: Grid | None, is_first: bool) -> bool:
    """Say whether a column is a data frame's saved index, in any order and with any gaps."""
    name = str(column.name)
    words, unnamed = _words(name), file is not None and name in file.unnamed
    stem = _NAMELESS.fullmatch(name) if is_first else None
    # X beside Y is a coordinate, and V1 beside V2 a variable.
    sibling = "Y" if name == "X" else rf"{stem and stem[1]}[2-9]"
    made_up = stem and file and not any(re.fullmatch(sibling, other) for other in file.names)
    if words in ("rownames", "row names"):
        return True
    if not (unnamed or made_up or _INDEX_NAME.fullmatch(words)) or column.isna().any():
        return False
    distinct = column.nunique() / len(column)
    if column.dtype.kind not in "fiu":
        return distinct == 1 and is_first
    # R calls a row that was drawn again 7.1.
    if column.min() < 0 or not (column // 1).isin(column[column % 1 == 0]).all():
        return False
    if made_up or words == "row":
        return distinct == 1
    return distinct > 0.5 or (is_first and (unnamed or column.nunique() > _MANY_LEVELS))


def _is_copy(column: pd.Series, classes: np.ndarray) -> bool:
    """Say whether a column has one value for each class. A blank may be one of them."""
    if column.iloc[:_LEAK_ROWS].nunique() > (n := classes.max() + 1):
        return False
    pairs = pd.DataFrame({"value": pd.factorize(column)[0], "class": classes})
    for rows in (pairs[pairs["value"] >= 0], pairs):
        if len(distinct := rows.drop_duplicates()) == n == distinct.nunique().min():
            return _changes(rows["class"]) >= 9 * (n - 1)  # fewer may agree by chance
    return False


def _changes(classes: Any) -> float:
    """How often the class changes from one row to the next, with the rows in a random order."""
    return float(len(classes) * (1 - np.sum((np.bincount(classes) / len(classes)) ** 2)))


def find_leaks(X: pd.DataFrame, y: pd.Series, task: Task) -> Iterator[str]:
    """Yield the columns that each all but give the target away.

    With the rows sorted by such a column, neighbours have nearly the same target.
    """
    rows = np.random.default_rng(0).permutation(len(y))[:_LEAK_ROWS]  # so ties fall at random
    classes = task == "classification" or y.nunique() <= _MANY_LEVELS
    target = pd.factorize(y)[0][rows] if classes else y.iloc[rows].rank().to_numpy()
    allowed = 0.005 * 2 * len(rows) * target.var()
    if classes:
        usual, needed = _changes(target), len(np.unique(target)) - 1
        is_telling = usual >= 9 * needed > 0  # fewer rows may line up by chance
        allowed = needed + min(0.1 * usual, 0.05 * len(rows)) if is_telling else -1
    for name, cells in X.iloc[rows].items():
        steps = np.diff(target[cells.array.argsort(kind="stable")])
        if (np.count_nonzero(steps) if classes else steps @ steps) <= allowed:
            yield str(name)


def number_groups(labels: pd.Series) -> np.ndarray:
    """Number the groups from 0. A row without one is a group of its own."""
    codes = pd.factorize(labels)[0]
    codes[codes < 0] = codes.max() + 1 + np.arange((codes < 0).sum())
    if codes.max() == 0:
        raise ValueError(f"All rows have the same {labels.name or 'group'!r}. Give two groups.")
    return codes


def observation_date(X: pd.DataFrame) -> str | None:
    """Return the column of dates that says when a row was observed, which no birth date does.

    Of several, it is one by which the rows are sorted, or else the latest.
    """
    dates = [name for name in X if X[name].dtype.kind == "M" and not BIRTH.search(str(name))]
    ranks = {str(n): (X[n].dropna().is_monotonic_increasing, X[n].median()) for n in dates}
    return max(ranks, key=ranks.__getitem__, default=None)


def infer_task(y: pd.Series) -> tuple[Task, Task | None]:
    """Return the task that a target suggests, and the other one if that is plausible too."""
    if y.dtype.kind not in "if" or (n_values := y.nunique()) <= 2:
        return "classification", None
    if (y % 1).any() or n_values > min(3 * _MOST_CLASSES, len(y) / 3):
        return "regression", None
    is_few = n_values <= _MOST_CLASSES
    return ("classification", "regression") if is_few else ("regression", "classification")


def code_limits(values: np.ndarray) -> tuple[float, float]:
    """Return the limits beyond which a run of nines, such as −999, stands for a missing value."""
    nines = is_code(values, (-99.0, 99.0))
    rest = values[~(nines | np.isnan(values))]
    if not len(rest) or rest.min() == rest.max():
        return NO_CODES
    low, high = min(float(rest.min()), 0.0), max(float(rest.max()), 0.0)
    for value in sorted(np.unique(values[nines]).tolist(), key=abs):
        is_price = 0 < value < 10 * high and np.all(np.floor(rest) % 10 == 9)  # 99, 199, 999
        if is_price or _FAR * low <= value <= _FAR * high:
            low, high = min(low, value), max(high, value)
    return max(_FAR * low, -1e300), min(_FAR * high, 1e300)


def is_code(values: np.ndarray, limits: tuple[float, float]) -> np.ndarray:
    """Return which values are runs of nines beyond the limits."""
    found = (values < limits[0]) | (values > limits[1])
    found[found] = np.isin(np.abs(values[found]), STORED_NINES)
    return found


def code_notes(subject: str, codes: np.ndarray) -> list[str]:
    """Say which codes were read as missing, if any were."""
    named = " and ".join(f"{code:.{7 if code % 1 else 15}g}" for code in np.unique(codes))
    note = f"{subject} has {named} in {counted(len(codes))}, read as missing. {OVERRULE}"
    return [note] if named else []


def coded_targets(name: str, y: np.ndarray, keep: Collection[str]) -> tuple[np.ndarray, list[str]]:
    """Return which rows have a code for their target, and so none, and a note if any have."""
    if y.dtype.kind not in "fiu" or name in keep:
        return np.zeros(len(y), dtype=bool), []
    coded = is_code(values := y.astype(float), code_limits(values))
    return coded, code_notes(f"The target {name!r}", values[coded])
