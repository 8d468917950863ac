"""What cells say: numbers in either convention, dates and times of day, gaps or words."""

import math
import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from datetime import date
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

# These mean "no value" in any column.
BLANKS = frozenset({"", "?", "NaN", "nan", "#N/A", "<NA>", "<null>", r"\N"})
# These do so among numbers. Among words, each may be a category.
_GAPS = frozenset({"na", "n/a", "n.a.", "nan", "null", "none", "nil", "missing", "."})
DOUBTFUL_GAPS = ("NA", "N/A", "n/a", "NULL", "null")  # the usual ones, which get a warning there
DASH = re.compile(r"[−–—-]{1,3}|[−–—-][.,][−–—-]{1,2}")  # may mean zero as well as missing
_DASHES = str.maketrans("−–—", "---")
BOUND = re.compile(r"^\s*(?:[<>]=?|[≤≥])")
_SWAP_MARKS = str.maketrans(".,", ",.")

_PLAIN = re.compile(r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")
_NOT_PLAIN = re.compile(r"[^0-9+eE \0-]|\0 *0[0-9]+ *\0")  # with NUL round each cell
_DIGIT_OR_DASH = re.compile(r"[\d−–—-]")
_NEGATIVE = re.compile(r"^\((.*)\)$|^(.*)-$")
_THOUSANDS = r"[1-9][0-9]{0,2}(?:(?:,[0-9]{2})*,|[ '’])[0-9]{3}(?:[, '’][0-9]{3})*"
_GROUPED = re.compile(rf"^[+-]?{_THOUSANDS}(?=\.| ?%$|$)")
# Any three capitals are a currency beside an amount with cents. Else they may be SKU 1001.
_LETTERS = (
    "AED|ARS|AUD|BDT|BGN|BRL|CAD|CHF|CLP|CNY|COP|CZK|DKK|EGP|EUR|GBP|GHS|HKD|HUF|IDR|ILS|INR|ISK|"
    "JPY|KES|KRW|KZT|LKR|MAD|MXN|MYR|NGN|NOK|NZD|PEN|PHP|PKR|PLN|QAR|RMB|RON|RSD|RUB|SAR|SEK|SGD|"
    "THB|TRY|TWD|TZS|UAH|UGX|USD|VND|XAF|XOF|ZAR|RM|TL|Ft|Rs|Rp|S/|元|円|원|"
    "(?i:euros?|dollars?|eur|usd|gbp|chf|[dns]?kr|s?fr|zł|kč|lei|din|kn|ksh|руб|р|грн|лв)"
)
_MONEY = rf"(?:[A-Z]{{0,2}}[$£¤¥฿₠-₿]|(?:{_LETTERS})(?:[.,](?=[ \d]|$))?)"
_CURRENCY = re.compile(
    rf"^([(+-]?) ?({_MONEY}|(?:R ?|[A-Z]{{3}} )(?=-?[\d ,']+\.\d\d\d?$)) ?"
    rf"| ?({_MONEY}|(?<=\.\d\d )[A-Z]{{3}})(?=\)?$)"
)
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_ZONE = r"(?:z|utc|[+-]\d\d(?::?\d\d)?)"
CLOCK = re.compile(rf"(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))? ?([ap]m)? ?{_ZONE}?", re.I)
_DAY = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/]\d\d?[-/]\d\d|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d\.\d\d\.\d\d"
    r"|(?:19|20)\d\d[-/](?:0\d|1[0-2])|(?:0\d|1[0-2])/(?:19|20)\d\d"
    rf"|(?:[a-z]{{3,9}},? )?(?:\d\d?\.?[- ]?{_MONTH}[-, ]*\d{{2,4}}"
    rf"|{_MONTH}[- ](?:\d\d?(?:st|nd|rd|th)?,? )?\d{{2,4}})"
)
_DATE = re.compile(rf"(?:{_DAY})(?:[T,: ]+{CLOCK.pattern})?|{CLOCK.pattern}", re.I)
_ENOUGH_VOTES, _MOST_VOTERS = 11, 5000
DAY_AND_MONTH = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)\b,?")
_SHORT_YEAR = re.compile(r"(\d\d?[-/.]\d\d?[-/.]|\d\d?[- ]?[a-z]+[- ]?)(\d\d)\b", re.I)
# 20240131, with the hour, the minute and the second if they follow.
_COMPACT = re.compile(r"(?:19|20)\d\d(?:0\d|1[0-2])[0-3]\d(?:T?[0-2]\d(?:[0-5]\d){0,2})?")
_SAS = re.compile(r"^(\d\d?)([a-z]{3})(\d{4}):?", re.I)
# Jan-24 may be a day or a month, and 10:30 has no day at all.
_WITH_YEAR = re.compile(r"(?<![\d.,+:])\d{4}")
_ZONED = re.compile(rf"(:\d\d(?:[.,]\d+)?) ?{_ZONE}$", re.I)
BIRTH = re.compile(
    r"birth|(?<![a-z])(born|dob)(?![a-z])|geb(urt|oorte)|naissance|nacimiento|nascita", re.I
)
_LAST_YEAR = date.today().year + 19  # as far ahead as Java and Weka place a two-digit year
_REGULAR = 0.8  # the share of a series' steps that must be there


def to_number(cell: str, decimal: str = ".") -> float:
    """Return the cell's value under a decimal mark, or NaN if it is no finite number."""
    text = (cell if decimal == "." else cell.translate(_SWAP_MARKS)).strip()
    try:
        value = math.nan if "_" in text else float(text)  # Python would read 1_000
    except ValueError:
        value = _formatted_number(text)
    return value if math.isfinite(value) else math.nan


def _formatted_number(text: str) -> float:
    """Read thousands, currencies, percentages, accountants' negatives and bounds such as <1."""
    if not _DIGIT_OR_DASH.search(text):
        return math.nan
    text = BOUND.sub("", text)
    if not text.isascii():
        # Normalising would also turn 10² into 102.
        if any(char.isdigit() and not char.isdecimal() for char in text):
            return math.nan
        text = unicodedata.normalize("NFKC", text).translate(_DASHES)
    text, is_money = _CURRENCY.subn(r"\1", " ".join(text.split()), count=1)
    if is_money and text in ("-", "-.-", "-.--"):  # how accountants write zero
        return 0.0
    if text.endswith((".-", ".--")):  # and a whole amount
        text = text.rstrip("-")
    text = _NEGATIVE.sub(r"-\1\2", text)
    text = _GROUPED.sub(lambda whole: re.sub("[, '’]", "", whole[0]), text)
    text = text[:-1].rstrip() + "e-2" if text.endswith("%") else text
    return float(text) if _PLAIN.fullmatch(text) else math.nan


def is_number(cell: str) -> bool:
    """Say whether the cell is a number under either decimal mark."""
    return not (math.isnan(to_number(cell)) and math.isnan(to_number(cell, ",")))


def are_plain(cells: Iterable[str], decimal: str) -> bool:
    """Say whether cells are gaps and bare numbers with this mark, and no codes such as 007."""
    filled = [cell for cell in cells if cell not in BLANKS and cell not in DOUBTFUL_GAPS]
    is_odd = _NOT_PLAIN.search("\0".join(["", *filled, ""]).replace(decimal or "e", "e"))
    return bool(filled) and not is_odd and all(map(is_number, filled[:9]))


def weigh_marks(cells: Sequence[str]) -> tuple[str | None, str | None]:
    """Let the cells that are numbers under only one decimal mark vote for it.

    Return the winner, and a cell such as 1,234 that has a value under both.
    """
    votes, doubtful = Counter[str](), None
    for cell in islice((cell for cell in cells if "." in cell or "," in cell), _MOST_VOTERS):
        point, comma = to_number(cell), to_number(cell, ",")
        if math.isnan(point) != math.isnan(comma):
            votes["." if math.isnan(comma) else ","] += 1
        elif abs(point - comma) > 0:  # the point of "5 kr." says nothing
            doubtful = doubtful or cell
        if votes.total() >= _ENOUGH_VOTES:
            break
    return max(votes, key=votes.__getitem__, default=None), doubtful


def currency(cell: str) -> str:
    """Return the currency that a number is written with, or "" if it has none."""
    found = _CURRENCY.search(unicodedata.normalize("NFKC", cell).strip())
    return (found[2] or found[3]).rstrip(". ").upper() if found else ""


def is_gap(cell: str) -> bool:
    """Say whether the cell, met among numbers, stands for a missing value."""
    if len(text := cell.strip()) > len("missing"):
        return False
    return text in BLANKS or text.casefold() in _GAPS or bool(DASH.fullmatch(text))


def is_date(cell: str) -> bool:
    """Say whether the cell is a date or a time of day."""
    return _DATE.fullmatch(cell.strip()) is not None


def is_word(cell: str) -> bool:
    """Say whether the cell is neither a number, a date nor a gap."""
    return not (is_gap(cell) or is_number(cell) or is_date(cell))


class ParsedDates(NamedTuple):
    """Dates, and the guesses that later files must share to be read alike."""

    times: np.ndarray  # NaT for a cell that is no date
    day_first: bool | None
    last_year: int | None  # the last year that two digits can stand for, if any cell has two


def are_dates(cells: Sequence[str]) -> bool:
    """Say whether most of a column's different cells look like dates or times of day."""
    sample = [cell for cell in cells[:: len(cells) // 200 + 1] if not is_gap(cell)]
    # Any large number may look like 20240131, but not one after another.
    compact = [cell for cell in sample if _COMPACT.fullmatch(cell)]
    is_compact = len(compact) >= max(2, 0.9 * len(sample)) or len(compact) == len(sample) - 1 > 2
    return is_compact or sum(map(is_date, sample)) > len(sample) / 2


def shown_orders(cells: Iterable[str]) -> set[bool]:
    """Return True if a date shows that the day comes first, and False if one shows the month."""
    return {
        int(found[3]) <= 12
        for found in filter(None, map(DAY_AND_MONTH.match, cells))
        if (int(found[1]) > 12) != (int(found[3]) > 12) or found[2] == "."
    }


def is_swappable(cell: str) -> bool:
    """Say whether a cell is another date if its day and month change places."""
    found = DAY_AND_MONTH.match(cell)
    return found is not None and 12 >= int(found[1]) != int(found[3]) <= 12


def parse_dates(
    name: str, cells: Sequence[str], day_first: bool | None = None, last_year: int | None = None
) -> ParsedDates | None:
    """Read a column's different cells by the local clock, or return None if they are ambiguous.

    The order of day and month is the one that the cells show, or else `day_first`, or else the
    only one that makes a regular series.
    """
    if orders := shown_orders(cells):
        day_first = orders.pop() if len(orders) == 1 else None
    short = {at: found for at, found in enumerate(map(_SHORT_YEAR.match, cells)) if found}
    full, of_birth = list(cells), bool(BIRTH.search(name))
    last_year = last_year or _last_year({int(one[2]) for one in short.values()} or {0}, of_birth)
    for at, found in short.items():
        full[at] = f"{found[1]}{full_year(int(found[2]), last_year)}{cells[at][found.end() :]}"
    if day_first is None and any(map(is_swappable, cells)):
        regular = [order for order in (True, False) if _is_regular(_parse(full, order))]
        if orders or len(regular) != 1:
            return None
        day_first = regular[0]
    times = _parse(full, bool(day_first))
    for at in short if of_birth else ():
        if times[at] > np.datetime64(date.today()):
            times[at] = pd.Timestamp(times[at]) - pd.DateOffset(years=100)
    return ParsedDates(times, day_first, last_year if short else None)


def parse_clock(cells: Sequence[str]) -> np.ndarray:
    """Return the time since midnight of cells such as 08:30 and 8:30:15 pm, and NaT for others."""
    seconds = np.full(len(cells), np.nan)
    for at, cell in enumerate(cells):
        if found := CLOCK.fullmatch(cell.strip()):
            hour, minute, second, half = found.groups("")
            hours = int(hour) % 12 + 12 * (half.lower() == "pm") if half else int(hour)
            seconds[at] = 3600 * hours + 60 * int(minute) + float(second.replace(",", ".") or 0)
    return pd.to_timedelta(seconds, unit="s").as_unit("us").to_numpy()


def full_year(year: int, last_year: int = _LAST_YEAR) -> int:
    """Place a two-digit year in the hundred years that end with `last_year`."""
    return last_year - (last_year - year) % 100


def _last_year(years: Collection[int], of_birth: bool) -> int:
    """Choose the hundred years for two-digit ones, so that their span is not cut in two."""
    limit = date.today().year if of_birth else _LAST_YEAR
    placed = sorted(full_year(year, limit) for year in years)
    gaps = np.diff([*placed, placed[0] + 100])
    if gaps.max() <= 2 * gaps[-1]:  # the limit falls in a gap that is wide enough
        return limit
    return placed[gaps.argmax()] + int(gaps.max()) // 2


def _is_regular(times: np.ndarray) -> bool:
    """Say whether dates are nearly all the steps of a series of days or of months."""
    days = np.unique(times[~np.isnat(times)].astype("datetime64[D]"))
    months = np.unique(days.astype("datetime64[M]"))
    steps = np.diff((months if len(months) == len(days) else days).astype(np.int64))
    return len(steps) > 1 and len(steps) * np.gcd.reduce(steps) >= _REGULAR * steps.sum()


def _parse(cells: Sequence[str], day_first: bool) -> np.ndarray:
    """Parse the cells in the first date's format at once, and the others one by one."""
    times = np.full(len(cells), "NaT", "datetime64[us]")
    first = next((cell for cell in cells if _unambiguous(cell, day_first)), "")
    with warnings.catch_warnings(action="ignore"):  # a guess in the other order is not used
        form = guess_datetime_format(first, day_first and not first[:4].isdecimal()) or ""
    in_order = not DAY_AND_MONTH.match(first) or form.startswith("%d" if day_first else "%m")
    if "%Y" in form and "%d" in form and in_order and not _COMPACT.fullmatch(first):
        local = re.sub(" ?%[zZ]$", "", form)
        times[:] = pd.to_datetime(cells, format=local, exact=local == form, errors="coerce")
    rest = np.flatnonzero(np.isnat(times))
    plain = [_unambiguous(cells[at], day_first) for at in rest.tolist()]
    times[rest] = pd.to_datetime(plain, format="mixed", errors="coerce")
    return times


def _unambiguous(cell: str, day_first: bool) -> str | None:
    """Write a date so that pandas has nothing to guess, or return None if it is no whole date."""
    if _COMPACT.fullmatch(cell):
        return f"{cell[:8]}T{cell[8:].lstrip('T'):0<6}"
    if not is_date(cell):
        return None
    if found := DAY_AND_MONTH.match(cell):
        day, month = int(found[1]), int(found[3])
        if month > 12 or (day <= 12 and not day_first):
            day, month = month, day
        cell = f"{found[4]}-{month:02}-{day:02}{cell[found.end() :]}"
    cell = _SAS.sub(r"\1 \2 \3 ", cell).strip()
    return _ZONED.sub(r"\1", cell) if _WITH_YEAR.search(cell) else None
