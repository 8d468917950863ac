"""What is learnt about one column of a table, and how its cells are read ever after."""

import datetime
import math
import re
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from evoframe._support.messages import warn
from evoframe._support.unknown import warn_of_codes
from evoframe.estimators.encoding.cells import as_number, find_level, spell
from evoframe.estimators.encoding.outliers import plausible_range, warn_of_outliers
from evoframe.problems.surface.factors import summarise

SCALES = ("standard", "range", "rounded")
BLANK = "(blank)"  # the level of the missing cells, where they are common
CYCLES = {
    "month": ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"),
    "weekday": ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"),
    "hour": tuple(map(str, range(24))),
}
EPOCH = datetime.date(1970, 1, 1)
DAY = 86_400  # seconds

# Over fewer days than these, a cycle can't be told from the trend, or has levels yet unseen.
_LEAST_SPANS = {"month": 330, "weekday": 13, "hour": 1}
_MONTHLY = 28  # dates so many days apart fall on weekdays by chance
_BRIEF = 60  # over more days than this, the time of day adds nothing to the trend
_NUMBERS = ("floating", "integer", "mixed-integer-float", "decimal", "empty")
_DATES = ("datetime64", "datetime", "date", "period")
_DURATIONS = ("timedelta64", "timedelta", "time")
_LIKE_A_DATE = re.compile(r"\d{1,4}([-/.])\d\d?\1\d{1,4}([ T].*)?")
_MANY_LEVELS = 30
_COMMON_BLANKS = (5, 0.03)  # at least so many cells, and this share of the rows


class DatePart(NamedTuple):
    """One thing that is read from the dates in the column `source`.

    `unit` is one of `CYCLES`, or ``"days"`` for the days since `origin`. These are whole days,
    unless the part is `timed`.
    """

    source: str
    unit: str
    origin: datetime.date = EPOCH
    timed: bool = False

    def values(self, cells: pd.Series) -> np.ndarray:
        """The days, or each date's position in the cycle. NaN where the date is missing."""
        times = read_times(self.source, cells)
        if self.unit == "days":
            days, seconds = np.divmod((times - np.datetime64(self.origin)).astype(np.int64), DAY)
            values = days + self.timed * seconds / DAY
        elif self.unit == "month":
            values = times.astype("datetime64[M]").astype(np.int64) % 12
        elif self.unit == "weekday":
            values = (times.astype("datetime64[D]").astype(np.int64) + EPOCH.weekday()) % 7
        else:
            values = times.astype("datetime64[h]").astype(np.int64) % 24
        return np.where(np.isnat(times), np.nan, values)

    def time_at(self, days: float) -> pd.Timestamp:
        """The moment that lies so many days after `origin`."""
        return pd.Timestamp(np.datetime64(self.origin) + np.timedelta64(round(days * DAY), "s"))

    def spell(self, days: float) -> str:
        """That moment in ISO form, with its time of day if the part is `timed`."""
        text = str(self.time_at(days))
        return text if self.timed else text.partition(" ")[0]


@dataclass(frozen=True, eq=False)
class _Input:
    """What a model reads: a column of the table, or one `part` of a column of dates."""

    name: str
    part: DatePart | None = field(default=None, kw_only=True)

    @property
    def source(self) -> str:
        """The name of the table's column that it is read from."""
        return self.name if self.part is None else self.part.source


@dataclass(frozen=True, eq=False)
class Number(_Input):
    """A numeric column, encoded as (value − centre) / scale.

    `low` and `high` are its range in fitting, which a file of the first format lacks. If the
    column is `trimmed`, a few values lay far outside that range, and encoding holds them to it.
    It is `whole` if it held only whole numbers, and `two_valued` if only `low` and `high`.
    """

    kind: ClassVar[str] = "number"
    fill: float
    centre: float
    scale: float
    low: float = -math.inf
    high: float = math.inf
    trimmed: bool = False
    whole: bool = False
    two_valued: bool = False

    def cells(self, cells: pd.Series) -> np.ndarray:
        """The values as they are, with NaN for the missing ones."""
        return _numbers(self.name, cells) if self.part is None else self.part.values(cells)

    def read(self, cells: pd.Series) -> np.ndarray:
        """The values less the centre, with the missing ones filled."""
        values = self.cells(cells)
        centred = (values.clip(self.low, self.high) if self.trimmed else values) - self.centre
        centred[np.isnan(values)] = self.fill - self.centre
        return centred


@dataclass(frozen=True, eq=False)
class Category(_Input):
    """A column of levels, encoded as 0/1 indicators.

    Its cells were of the type `held`. The `commonest` level is given where it isn't `fill`.
    """

    kind: ClassVar[str] = "category"
    fill: str
    levels: tuple[str, ...]
    held: str = "text"
    commonest: str | None = None

    def as_given(self, level: str) -> str | float:
        """A level in the type that its cells had."""
        if self.held == "text" or (number := as_number(level)) is None:
            return level
        if self.held == "boolean":
            return bool(number)
        return int(level) if level.removeprefix("-").isdecimal() else number

    @cached_property
    def positions(self) -> dict[str | None, int]:
        return {level: position for position, level in enumerate(self.levels)}

    def read(self, cells: pd.Series) -> np.ndarray:
        """Each cell's position among the levels, or −1 for a level not seen in fitting."""
        codes, texts = _distinct(
            self.name, cells if self.part is None else _cycle(self.part, cells)
        )
        found = [self._position(text or self.fill) for text in texts]
        if unseen := [text for text, position in zip(texts, found, strict=True) if position < 0]:
            warn(
                f"Column {self.name!r} holds levels not seen in fitting, such as {unseen[0]!r}. "
                "They count as none of the known levels."
            )
        return np.array(found)[codes]

    def _position(self, text: str) -> int:
        if text in self.positions:
            return self.positions[text]
        return self.positions.get(find_level(text, self.levels), -1)


@dataclass(frozen=True, eq=False)
class Unused:
    """A column that gives no input: it is empty, constant or holds durations."""

    name: str
    kind: str


@dataclass(frozen=True, eq=False)
class Date:
    """A column of dates. Its inputs are its `parts`: the trend, and then any cycles."""

    kind: ClassVar[str] = "date"
    name: str
    parts: tuple[Number | Category, ...]


Column = Number | Category | Date | Unused


def learn_column(name: str, cells: pd.Series, scale: str, *, robust: bool = False) -> Column:
    """Decide what a column is, and learn its encoding.

    If `robust`, a few far values don't set a number's scale, and common blanks become a level.
    """
    content = _content(cells)
    if content == "complex":
        raise ValueError(f"Complex data not supported: split column {name!r} into two real ones.")
    if content in _DATES:
        return _learn_date(name, pd.Series(read_times(name, cells)), scale, robust)
    if content in _DURATIONS:
        warn(
            f"Column {name!r} holds durations or times without dates, and is not used. To use "
            "it, turn it into numbers, such as minutes."
        )
        return Unused(name, Category.kind)
    if content in _NUMBERS:
        values = _numbers(name, cells)
        number = _learn_number(name, values, scale, robust)
        # One value among blanks is a tick box.
        if isinstance(number, Number) or not robust or not _are_common(np.isnan(values)):
            return number
        ticks = _learn_category(name, pd.Series(values), robust)
        return ticks if isinstance(ticks, Category) else number
    return _learn_category(name, cells, robust)


def _are_common(blank: np.ndarray) -> bool:
    count, share = _COMMON_BLANKS
    return bool(blank.sum() >= max(count, share * len(blank)))


def _content(cells: pd.Series) -> str:
    """What pandas takes the cells for, the missing and the empty ones aside."""
    if cells.dtype != object:
        return infer_dtype(cells)
    return infer_dtype([cell for cell in cells.dropna() if not isinstance(cell, str) or cell])


def _learn_number(name: str, values: np.ndarray, scale: str, robust: bool) -> Number | Unused:
    values = values[~np.isnan(values)]
    if not len(values):
        return Unused(name, Number.kind)
    low, high = float(values.min()), float(values.max())
    width = high - low
    if width <= 4 * math.ulp(max(abs(low), abs(high))):
        return Unused(name, Number.kind)
    if not 1e-300 < width < 1e300:
        raise ValueError(f"Column {name!r} runs from {low:g} to {high:g}. Rescale it.")
    if not robust:
        warn_of_outliers(f"Column {name!r}", values)
    elif (plausible := plausible_range(name, values)) != (low, high):
        return _scaled(name, values.clip(*plausible), scale, trimmed=True)
    else:
        warn_of_codes(f"Column {name!r}", values)
    return _scaled(name, values, scale, trimmed=False)


def _scaled(name: str, values: np.ndarray, scale: str, *, trimmed: bool) -> Number:
    low, high = float(values.min()), float(values.max())
    fill, centre, deviation = summarise(values, rounded=scale == "rounded")
    if scale == "range":
        centre, deviation = low + (high - low) / 2, (high - low) / 2
    whole, two_valued = values == np.rint(values), (values == low) | (values == high)
    return Number(
        name, fill, centre, deviation, low, high, trimmed, bool(whole.all()), bool(two_valued.all())
    )


def _learn_date(name: str, cells: pd.Series, scale: str, robust: bool) -> Date | Unused:
    known = cells.dropna()
    days = DatePart(name, "days", timed=True).values(known)
    if not len(days) or not np.ptp(days):
        return Unused(name, Date.kind)
    first, last = days.min(), days.max()
    if robust:
        first, last = plausible_range(name, days, DatePart(name, "days").spell)
    plausible = (first <= days) & (days <= last)
    trend, *cycles = useful_parts(name, known, first, last)
    elapsed = trend.values(known)
    elapsed = elapsed.clip(elapsed[plausible].min(), elapsed[plausible].max())
    number = _scaled(f"days({name})", elapsed, scale, trimmed=not plausible.all())
    parts: list[Number | Category] = [replace(number, part=trend)]
    for part in cycles:
        counts = np.bincount(part.values(known).astype(int))
        names = CYCLES[part.unit]
        if len(levels := tuple(names[at] for at in np.flatnonzero(counts))) > 1:
            parts.append(
                Category(f"{part.unit}({name})", names[counts.argmax()], levels, part=part)
            )
    return Date(name, tuple(parts))


def _cycle(part: DatePart, cells: pd.Series) -> pd.Series:
    """The name of each date's month, weekday or hour."""
    codes = np.nan_to_num(part.values(cells), nan=-1).astype(int)
    return pd.Series(pd.Categorical.from_codes(codes, pd.Index(CYCLES[part.unit])))


def _learn_category(name: str, cells: pd.Series, robust: bool) -> Category | Unused:
    codes, texts = _distinct(name, cells)
    counts: Counter[str] = Counter()
    for text, count in zip(texts, np.bincount(codes % len(texts)), strict=False):
        counts[text] += int(count)
    del counts[""]
    if has_blanks := robust and _are_common(np.array([not text for text in texts])[codes]):
        counts[BLANK] += len(cells) - counts.total()
    if len(counts) < 2:
        return Unused(name, Category.kind)
    levels = tuple(sorted(counts, key=lambda level: (as_number(level) or 0.0, level)))
    if len(levels) > _MANY_LEVELS and not isinstance(cells.dtype, pd.CategoricalDtype):
        _warn_if_unlike_a_category(name, levels, len(cells))
    commonest = max(levels, key=counts.__getitem__)
    fill = BLANK if has_blanks else commonest
    content = infer_dtype(np.asarray(cells.dropna().unique()))
    held = "number" if content in _NUMBERS else "boolean" if content == "boolean" else "text"
    return Category(name, fill, levels, held, None if commonest == fill else commonest)


def _warn_if_unlike_a_category(name: str, levels: tuple[str, ...], n_rows: int) -> None:
    words = [level for level in levels if as_number(level) is None]
    if len(words) < len(levels) / 10:
        stray = f", but for {words[0]!r}" if words else ""
        advice = f"They look like numbers{stray}: if so, convert it with pandas.to_numeric."
    elif all(_LIKE_A_DATE.fullmatch(level) for level in levels if level != BLANK):
        advice = "They look like dates: if so, convert it with pandas.to_datetime."
    elif len(levels) > n_rows / 2:
        advice = "If it is an identifier or free text, drop it."
    else:
        return
    warn(f"Column {name!r} holds text, and is read as {len(levels):,} categories. {advice}")


def _numbers(name: str, cells: pd.Series) -> np.ndarray:
    """The cells as floats, NaN where missing."""
    if cells.dtype.kind in "fiub":
        # A column of a row-major array is slow to pass over, so it is passed over only once.
        values = np.ascontiguousarray(cells.to_numpy(dtype=float, na_value=np.nan))
        if np.isinf(values).any():
            raise ValueError(
                f"Column {name!r} contains infinity. Replace it with a number, or with NaN to "
                "have it treated as missing."
            )
        return values
    codes, texts = _distinct(name, cells)
    numbers = [as_number(text) if text else math.nan for text in texts]
    if None in numbers:
        raise ValueError(
            f"Column {name!r} is numeric, but contains {texts[numbers.index(None)]!r}. Replace "
            "that with a finite number, or with NaN to have it treated as missing."
        )
    return np.array(numbers)[codes]


def _distinct(name: str, cells: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Codes into the spelt distinct values. The last of these, code −1, stands for missing."""
    try:
        codes, values = pd.factorize(cells)
    except TypeError as error:
        raise TypeError(
            f"Column {name!r} cannot be read ({error}): every cell of the X argument must be a "
            "string, a number, a boolean or missing."
        ) from error
    distinct = np.asarray(values)
    if distinct.dtype.kind in "mM":  # NumPy's spelling of a time depends on its unit
        distinct = pd.Index(distinct).to_numpy(dtype=object)
    return codes, [*map(spell, distinct), ""]


def useful_parts(source: str, cells: pd.Series, first: float, last: float) -> list[DatePart]:
    """The trend, and the cycles that dates between these days after `EPOCH` can show."""
    days = DatePart(source, "days", timed=True).values(cells)
    distinct = np.unique(days[~np.isnan(days)])
    origin = EPOCH + datetime.timedelta(int(first // 1))
    timed = bool(last - first < _BRIEF and (distinct % 1).any())
    cycles = [unit for unit, span in _LEAST_SPANS.items() if last - first >= span]
    if "weekday" in cycles and np.diff(distinct).min() >= _MONTHLY:
        cycles.remove("weekday")
    return [DatePart(source, "days", origin, timed), *(DatePart(source, unit) for unit in cycles)]


def read_times(name: str, cells: pd.Series) -> np.ndarray:
    """The cells as the local clock showed them, to the second. NaT where they are missing."""
    if isinstance(cells.dtype, pd.PeriodDtype):
        cells = cells.dt.to_timestamp()
    if cells.dtype.kind == "M":
        return pd.DatetimeIndex(cells).tz_localize(None).to_numpy().astype("datetime64[s]")
    codes, distinct = pd.factorize(cells)
    return np.array([_time(name, cell) for cell in (*distinct, None)], "datetime64[s]")[codes]


def _time(name: str, cell: object) -> datetime.datetime | None:
    text = spell(cell.start_time if isinstance(cell, pd.Period) else cell).strip()
    try:
        return datetime.datetime.fromisoformat(text).replace(tzinfo=None) if text else None
    except ValueError:
        raise ValueError(
            f"Column {name!r} holds dates, but contains {text!r}. Convert it with "
            "pandas.to_datetime, or write dates as in 2024-12-31."
        ) from None
