"""What is learnt about one column of a table, and how its cells are read ever after."""

import datetime
import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import ClassVar, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from evoframe._support.messages import warn
from evoframe.data import roles
from evoframe.data.cells import is_gap, parse_clock, parse_dates, to_number, weigh_marks
from evoframe.data.columns import FEW_LEVELS, Cells, infer_kind, merge_spellings
from evoframe.data.grid import some
from evoframe.estimators.encoding.cells import GAPS, as_number, find_level, spell
from evoframe.estimators.encoding.slips import plausible_range
from evoframe.problems.surface.factors import summarise

BLANK = "(blank)"  # the level of the missing cells, where they are common
CYCLES = {
    "month": ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"),
    "weekday": ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"),
    "hour": tuple(map(str, range(24))),
}
EPOCH = datetime.date(1970, 1, 1)
DAY = 86_400  # seconds

# NumPy's unit for a step of each cycle, and the position of the epoch in it.
_STEPS = {"month": ("M8[M]", 0), "weekday": ("M8[D]", EPOCH.weekday()), "hour": ("M8[h]", 0)}
# Over fewer days than these, a cycle can't be told from the trend, or has levels yet unseen.
_LEAST_SPANS = {"month": 330, "weekday": 13, "hour": 1}
_MONTHLY = 28  # dates so many days apart fall on weekdays by chance
_BRIEF = 60  # over more days than this, the time of day adds nothing to the trend
_NUMBERS = ("floating", "integer", "mixed-integer-float", "decimal", "empty")
_DATES = ("datetime64", "datetime", "date", "period")
_DURATIONS = ("timedelta64", "timedelta", "time")
_DROWNING = 30  # the factor by which far values must widen a range to be reported


class DatePart(NamedTuple):
    """One thing that is read from the dates in the column `source`.

    `unit` is one of `CYCLES`, or ``"days"`` for the days since `origin`. These are whole days,
    unless the part is `timed`. `day_first` and `last_year` say how dates in text were written.
    """

    source: str
    unit: str
    origin: datetime.date = EPOCH
    timed: bool = False
    day_first: bool | None = None
    last_year: int | None = None

    def times(self, cells: pd.Series) -> np.ndarray:
        """The cells as the local clock showed them, to the second. NaT where they are missing."""
        if _content(cells) == "period":
            cells = pd.PeriodIndex(cells).to_timestamp().to_series()
        if cells.dtype.kind == "M":
            return pd.DatetimeIndex(cells).tz_localize(None).to_numpy().astype("datetime64[s]")
        texts = [*map(str.strip, (spelt := _spelt(self.source, cells)).texts)]
        found = parse_dates(self.source, texts, self.day_first, self.last_year)
        unread = compress(texts, np.isnat(found.times)) if found else texts
        if (strays := [text for text in unread if not is_gap(text)]) or not found:
            raise ValueError(
                f"Column {self.source!r} holds dates, but contains {strays[0]!r}. Convert it with "
                "pandas.to_datetime, or write dates as in 2024-12-31."
            )
        return found.times.astype("datetime64[s]")[spelt.codes]

    def values(self, cells: pd.Series) -> np.ndarray:
        """The days, or each date's position in the cycle. NaN where the date is missing."""
        times = self.times(cells)
        if self.unit == "days":
            days, seconds = np.divmod((times - np.datetime64(self.origin)).astype(np.int64), DAY)
            values = days + self.timed * seconds / DAY
        else:
            step, first = _STEPS[self.unit]
            values = (times.astype(step).astype(np.int64) + first) % len(CYCLES[self.unit])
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

    Beyond `code_limits`, a run of nines is missing. A column that arrived as text has a `decimal`
    mark. If it was `untidy`, with codes or stray words, these cause no further warnings.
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
    code_limits: tuple[float, float] = roles.NO_CODES
    decimal: str | None = None
    untidy: bool = False

    @property
    def codes(self) -> tuple[float, ...]:
        """The values that are read as missing."""
        nines = np.r_[roles.NINES, np.negative(roles.NINES)]
        return tuple(nines[roles.is_code(nines, self.code_limits)].tolist())

    def cells(self, cells: pd.Series) -> np.ndarray:
        """The values as they are, with NaN for the missing ones."""
        if self.part is not None:
            return self.part.values(cells)
        values, strays = _numbers(self.name, cells, self.decimal)
        coded = roles.is_code(values, self.code_limits)
        if not self.untidy:
            for note in _missing_notes(self.name, values[coded], strays):
                warn(note)
        return np.where(coded, np.nan, values) if coded.any() else values

    def read(self, cells: pd.Series) -> np.ndarray:
        """The values less the centre, with the missing ones filled."""
        values = self.cells(cells)
        centred = (values.clip(self.low, self.high) if self.trimmed else values) - self.centre
        centred[np.isnan(values)] = self.fill - self.centre
        return centred


class Time(Number):
    """A time of day or a duration, in hours."""

    kind: ClassVar[str] = "time"

    def cells(self, cells: pd.Series) -> np.ndarray:
        return _hours(self.name, cells)


@dataclass(frozen=True, eq=False)
class Category(_Input):
    """A column of levels, encoded as 0/1 indicators.

    Its cells were of the type `held`. The `commonest` level is given where it isn't `fill`.
    `shares` are those of the training rows, which files before the third format lack.
    """

    kind: ClassVar[str] = "category"
    fill: str
    levels: tuple[str, ...]
    held: str = "text"
    commonest: str | None = None
    shares: tuple[float, ...] = ()

    def share_of(self, positions: Iterable[int]) -> float:
        """The value of these levels' indicator at a level not seen in fitting."""
        return sum(self.shares[at] for at in positions) if self.shares else 0.0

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

    def cells(self, cells: pd.Series) -> np.ndarray:
        """Each cell's position among the levels, or −1 for a level not seen in fitting."""
        if self.part is not None:
            places = np.nan_to_num(self.part.values(cells), nan=-1).astype(int)
            cells = pd.Series(pd.Categorical.from_codes(places, pd.Index(CYCLES[self.part.unit])))
        spelt = _spelt(self.name, cells)
        found = np.array([*map(self.position, spelt.texts)])
        if unseen := [*compress(spelt.texts, found < 0)]:
            outcome = "the training rows' mix" if self.shares else "none"
            warn(
                f"Column {self.name!r} holds levels not seen in fitting, such as {unseen[0]!r}. "
                f"They count as {outcome} of the known levels."
            )
        return found[spelt.codes]

    def position(self, text: str) -> int:
        """The position of the level that a cell's text stands for, or −1."""
        level = text if text in self.positions else find_level(text, self.levels)
        return self.positions.get(level or self.fill * (text.strip().lower() in GAPS), -1)


@dataclass(frozen=True, eq=False)
class Unused:
    """A column that gives no input. It is empty or constant, or was set aside for a `reason`."""

    name: str
    kind: str
    reason: str | None = None


@dataclass(frozen=True, eq=False)
class Date:
    """A column of dates. Its inputs are its `parts`: the trend, and then any cycles."""

    kind: ClassVar[str] = "date"
    name: str
    parts: tuple[Number | Category, ...]


Column = Number | Category | Date | Unused


@dataclass(frozen=True)
class Learner:
    """Decides what a column is, learns its encoding, and adds what it did to `notes`.

    If `robust`, common blanks become a level. If it is to `trim`, a few far values don't set a
    number's range and scale. The columns to `keep` are taken at face value.
    """

    scale: str
    robust: bool = False
    trim: bool = False
    keep: frozenset[str] = frozenset()
    notes: list[str] = field(default_factory=list)

    def learn(self, name: str, cells: pd.Series) -> Column:
        content = _content(cells)
        if content == "complex":
            raise ValueError(f"Complex data not supported: split column {name!r} into two reals.")
        if content in _DATES:
            return self._date(DatePart(name, "days"), cells)
        if content in _DURATIONS:
            return self._scaled(name, _hours(name, cells), Time)
        if content in _NUMBERS:
            is_compact = content == "integer" and cells.gt(19e6).all()  # as 20240131 is
            return (is_compact and self._from_text(name, cells)) or self._number(name, cells)
        may_be_text = content != "categorical" and name not in self.keep
        return (may_be_text and self._from_text(name, cells)) or self._category(name, cells)

    def _from_text(self, name: str, cells: pd.Series) -> Column | None:
        """The times of day, dates or numbers that a column's text spells, if it does."""
        counts = _spelt(name, cells).count()
        kind, texts = infer_kind(counts), [text.strip() for text in counts if not is_gap(text)]
        if kind == "time":
            return self._scaled(name, _hours(name, cells), Time)
        found = parse_dates(name, texts) if kind == "date" else None
        if found and not np.isnat(found.times).any():
            part = DatePart(name, "days", day_first=found.day_first, last_year=found.last_year)
            return self._date(part, cells)
        # A few levels, or nothing but digits, were made text on purpose, as postcodes are.
        is_meant = len(texts) <= FEW_LEVELS or all(text.isdecimal() for text in counts if text)
        if kind != "number" or is_meant:
            return None
        return self._number(name, cells, weigh_marks(texts)[0] or ".")

    def _number(self, name: str, cells: pd.Series, decimal: str | None = None) -> Column:
        values, strays = _numbers(name, cells, decimal)
        limits = roles.NO_CODES if name in self.keep else roles.code_limits(values)
        coded = roles.is_code(values, limits)
        self.notes.extend(notes := _missing_notes(name, values[coded], strays))
        number = self._scaled(name, values[~coded] if notes else values)
        if isinstance(number, Number):
            return replace(number, code_limits=limits, decimal=decimal, untidy=bool(notes))
        # One value among blanks is a tick box.
        ticks = self._category(name, pd.Series(values))
        return ticks if isinstance(ticks, Category) and BLANK in ticks.levels else number

    def _range(self, name: str, values: np.ndarray) -> tuple[float, float]:
        low, high = ends = float(values.min()), float(values.max())
        usual = ends if name in self.keep else plausible_range(values)
        if not self.trim and high - low > _DROWNING * (usual[1] - usual[0]):
            self.notes.append(
                f"Column {name!r} lies between {usual[0]:g} and {usual[1]:g} but for a few rows, "
                "which are taken at face value and will drown the rest. Correct them."
            )
        return usual if self.trim else ends

    def _scaled(
        self, name: str, values: np.ndarray, kind: type[Number] = Number, source: str = ""
    ) -> Number | Unused:
        values = values[~np.isnan(values)]
        if not len(values) or (width := np.ptp(values)) <= 4 * math.ulp(np.abs(values).max()):
            return Unused(name, kind.kind)
        if not 1e-300 < width < 1e300:
            raise ValueError(
                f"Column {name!r} runs from {values.min():g} to {values.max():g}. Rescale it."
            )
        low, high = self._range(source or name, values)
        if trimmed := bool(high - low < width):
            values = values.clip(low, high)
        fill, centre, deviation = summarise(values, rounded=self.scale == "rounded")
        if self.scale == "range":
            centre, deviation = low + (high - low) / 2, (high - low) / 2
        whole, two = (values == np.rint(values)).all(), ((values == low) | (values == high)).all()
        return kind(name, fill, centre, deviation, low, high, trimmed, bool(whole), bool(two))

    def _date(self, part: DatePart, cells: pd.Series) -> Date | Unused:
        name = part.source
        known = pd.Series(part.times(cells)).dropna()
        days = part._replace(timed=True).values(known)
        if len(distinct := np.unique(days)) < 2:
            return Unused(name, Date.kind)
        first, last = self._range(name, days)
        timed = bool(last - first < _BRIEF and (distinct % 1).any())
        trend = part._replace(origin=EPOCH + datetime.timedelta(int(first // 1)), timed=timed)
        number = self._scaled(f"days({name})", trend.values(known), source=name)
        assert isinstance(number, Number)
        parts: list[Number | Category] = [replace(number, part=trend)]
        for unit, names in CYCLES.items():
            cycle = part._replace(unit=unit)
            counts = np.bincount(cycle.values(known).astype(int))
            is_chance = unit == "weekday" and np.diff(distinct).min() >= _MONTHLY
            if last - first >= _LEAST_SPANS[unit] and (counts > 0).sum() > 1 and not is_chance:
                levels = tuple(names[at] for at in np.flatnonzero(counts))
                shares = tuple((counts[counts > 0] / len(known)).tolist())
                fill = names[counts.argmax()]
                parts.append(Category(f"{unit}({name})", fill, levels, shares=shares, part=cycle))
        return Date(name, tuple(parts))

    def _category(self, name: str, cells: pd.Series) -> Category | Unused:
        counts = _spelt(name, cells).count()
        n_blank = counts.pop("", 0)
        if name not in self.keep and not isinstance(cells.dtype, pd.CategoricalDtype):
            merged = merge_spellings(counts)
            for label, commonest in merged.items():
                counts[commonest] += counts.pop(label)
            if merged:
                spelt = f"{some([*merged])} as {some([*merged.values()])}"
                self.notes.append(f"In column {name!r}, read {spelt}. {roles.OVERRULE}")
        if has_blanks := self.robust and roles.are_common(n_blank, len(cells)):
            counts[BLANK] += n_blank
        if len(counts) < 2:
            return Unused(name, Category.kind)
        levels = tuple(sorted(counts, key=lambda level: (as_number(level) or 0.0, level)))
        commonest, total = max(levels, key=counts.__getitem__), counts.total()
        fill = BLANK if has_blanks else commonest
        content = infer_dtype(np.asarray(cells.dropna().unique()))
        held = "number" if content in _NUMBERS else "boolean" if content == "boolean" else "text"
        shares = tuple(counts[level] / total for level in levels)
        return Category(name, fill, levels, held, None if commonest == fill else commonest, shares)


def _content(cells: pd.Series) -> str:
    """What pandas takes the cells for, the missing and the empty ones aside."""
    if cells.dtype != object:
        return infer_dtype(cells)
    return infer_dtype([cell for cell in cells.dropna() if not isinstance(cell, str) or cell])


def _missing_notes(name: str, codes: np.ndarray, strays: list[str]) -> list[str]:
    notes = roles.code_notes(f"Column {name!r}", codes)
    if strays:
        notes.append(f"Column {name!r} holds numbers, but also {some(strays)}, read as missing.")
    return notes


def _numbers(name: str, cells: pd.Series, decimal: str | None) -> tuple[np.ndarray, list[str]]:
    """The cells as floats, NaN where missing, and the stray words of a column of text."""
    if cells.dtype.kind in "fiub":
        # A column of a row-major array is slow to pass over, so it is passed over only once.
        values = np.ascontiguousarray(cells.to_numpy(dtype=float, na_value=np.nan))
        if np.isinf(values).any():
            raise ValueError(
                f"Column {name!r} contains infinity. Replace it with a number, or with NaN to "
                "have it treated as missing."
            )
        return values, []
    spelt = _spelt(name, cells)
    plain = (None if decimal == "," else as_number(text) for text in spelt.texts)
    pairs = zip(spelt.texts, plain, strict=True)
    numbers = np.array([to_number(text, decimal or ".") if n is None else n for text, n in pairs])
    strays = [text for text in compress(spelt.texts, np.isnan(numbers)) if not is_gap(text)]
    if strays and not decimal:
        raise ValueError(
            f"Column {name!r} is numeric, but contains {strays[0]!r}. Replace that with a finite "
            "number, or with NaN to have it treated as missing."
        )
    return numbers[spelt.codes], strays


def _hours(name: str, cells: pd.Series) -> np.ndarray:
    """Times of day and durations in hours, which a plain number is taken for."""
    if _content(cells) in ("timedelta64", "timedelta"):
        return (pd.to_timedelta(cells) / pd.Timedelta(hours=1)).to_numpy(float, na_value=np.nan)
    spelt = _spelt(name, cells)
    texts = pd.Series([text.removeprefix("0 days") for text in spelt.texts], dtype=object)
    hours = parse_clock(texts) / np.timedelta64(1, "h")
    hours[np.isnan(hours)] = _numbers(name, texts[np.isnan(hours)], None)[0]
    return hours[spelt.codes]


def _spelt(name: str, cells: pd.Series) -> Cells:
    try:
        return Cells(cells, spell)
    except TypeError as error:
        raise TypeError(
            f"Column {name!r} cannot be read ({error}): every cell of the X argument must be a "
            "string, a number, a boolean or missing."
        ) from error
