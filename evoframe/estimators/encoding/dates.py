"""The inputs that a column of dates gives: a trend, and its places in the year, week and day."""

import datetime
from typing import NamedTuple

import numpy as np
import pandas as pd

from evoframe.estimators.encoding.cells import spell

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
