"""The parts of a report, on a page or in a terminal. Each format escapes their plain text."""

from __future__ import annotations

import math
import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    import pandas as pd

MISSING = "–"
_RATIOS = ("odds_ratio", "rate_ratio", "ratio")


class Best(str):
    """A table cell to stress."""


class Heading(NamedTuple):
    text: str


class Paragraph(NamedTuple):
    text: str


class Code(NamedTuple):
    text: str


class Facts(NamedTuple):
    items: dict[str, str]


class Table(NamedTuple):
    """The first `n_labels` columns hold words, and the others numbers."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""
    n_labels: int = 1

    def typeset(self) -> list[list[str]]:
        """The header and the rows, with real minus signs in the numbers."""
        rows = [list(row) for row in (self.header, *self.rows)]
        for row in rows[1:]:
            numbers = row[self.n_labels :]
            row[self.n_labels :] = [type(cell)(re.sub(r"(?<!e)-", "−", cell)) for cell in numbers]
        return rows


class Picture(NamedTuple):
    """A matplotlib figure. `name` is the stem of its file, where it gets one."""

    name: str
    title: str
    note: str
    figure: Any


Element = Heading | Paragraph | Code | Facts | Table | Picture


def number(value: float, digits: int | None = None) -> str:
    """Write `digits` decimals, or else four significant figures."""
    if not math.isfinite(value):
        return "∞" if value > 0 else MISSING
    if digits is not None and abs(value) < 1e6:
        return f"{value:z,.{digits}f}"
    return f"{value:,.0f}" if 999.95 <= abs(value) < 1e12 else f"{value:#.4g}" if value else "0"


def shortened(text: str, longest: int = 40) -> str:
    """Cut the middle out of a text that is too long."""
    end = longest // 4
    return text if len(text) <= longest else f"{text[: longest - end - 1]}…{text[-end:]}"


def score_table(scores: pd.DataFrame, digits: int = 4) -> Table:
    """Shares get `digits` decimals, and scores in the target's units four figures."""
    rows = []
    for name, *values in scores.itertuples():
        sizes = [abs(one) for one in values if isinstance(one, float) and not math.isnan(one)]
        own = digits if not any(sizes) or 0.01 <= max(sizes) <= 1 else None
        cells = (number(value, own) if isinstance(value, float) else value for value in values)
        rows.append([*map(str, (name, *cells))])
    note = "Measured on rows that took no part in fitting: what to expect on new data like these."
    return Table("Cross-validated scores", ["", *map(str, scores.columns)], rows, note)


def coefficients(model: Any, level: float = 0.95) -> pd.DataFrame | None:
    """Return a model's coefficient table, or None if it has none to give."""
    # The table's notes say the same as the warnings.
    with warnings.catch_warnings(action="ignore"), suppress(ValueError):
        if hasattr(model, "coefficient_table"):
            return model.coefficient_table(level)
    return None


def write_coefficients(table: pd.DataFrame, level: float = 0.95, *, brief: bool = False) -> Table:
    """Write a coefficient table for people. A `brief` one has one interval, and fewer notes."""
    interval, ratio = f"{100 * level:g}% interval", next(filter(table.__contains__, _RATIOS), None)

    def ends(low: str, high: str, write: Any) -> list[str]:
        pairs = zip(table[low], table[high], strict=True)
        return [MISSING if math.isnan(a) else f"{write(a)} to {write(b)}" for a, b in pairs]

    columns = [("term", table["term"]), ("estimate", map(number, table["estimate"]))]
    if not brief:
        columns.append(("std. error", map(number, table["std_error"])))
    if not (brief and ratio):
        columns.append((interval, ends("low", "high", number)))
    if ratio:
        columns.append((ratio.replace("_", " "), map(_ratio, table[ratio])))
        columns.append((interval, ends(f"{ratio}_low", f"{ratio}_high", _ratio)))
    if not brief:
        columns.append(("in the equation", map(number, table["in_equation"])))
    header, cells = zip(*columns, strict=True)
    note = " ".join(table.attrs["notes"][brief:])
    return Table("Coefficients", header, list(zip(*cells, strict=True)), note)


def _ratio(value: float) -> str:
    """A ratio for one small unit lies near 1, and needs the digits that set it apart."""
    if 1e-9 < abs(value - 1) < 0.01:
        return f"{value:.{1 - math.floor(math.log10(abs(value - 1)))}f}"
    return number(value)
