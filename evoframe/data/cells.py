"""What one cell says: a number in either convention, a date, a gap or a word."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice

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
