"""What both the terminal and the page say of a model. Nothing here loads matplotlib."""

import math
import warnings
from typing import Any, NamedTuple

import pandas as pd

_RATIOS = ("odds_ratio", "rate_ratio", "ratio")


class WrittenTable(NamedTuple):
    """A table as text, with the sentences that go under it."""

    header: list[str]
    rows: list[list[str]]
    notes: list[str]


def coefficients(model: Any, level: float = 0.95) -> pd.DataFrame | None:
    """Return a model's coefficient table, or None if it has none to give."""
    if not hasattr(model, "coefficient_table"):
        return None
    with warnings.catch_warnings(action="ignore"):  # the table's notes say the same
        try:
            return model.coefficient_table(level)
        except ValueError:
            return None


def write_coefficients(
    table: pd.DataFrame, level: float = 0.95, *, brief: bool = False
) -> WrittenTable:
    """Write a coefficient table for people. A `brief` one has one interval, and fewer notes."""
    interval, ratio = f"{100 * level:g}% interval", next(filter(table.__contains__, _RATIOS), None)

    def ends(low: str, high: str, write: Any) -> list[str]:
        pairs = zip(table[low], table[high], strict=True)
        return ["–" if math.isnan(a) else f"{write(a)} to {write(b)}" for a, b in pairs]

    columns = [("term", table["term"]), ("estimate", map(figure, table["estimate"]))]
    if not brief:
        columns.append(("std. error", map(figure, table["std_error"])))
    if not (brief and ratio):
        columns.append((interval, ends("low", "high", figure)))
    if ratio:
        columns.append((ratio.replace("_", " "), map(_ratio, table[ratio])))
        columns.append((interval, ends(f"{ratio}_low", f"{ratio}_high", _ratio)))
    if not brief:
        columns.append(("in the equation", map(figure, table["in_equation"])))
    header, cells = zip(*columns, strict=True)
    notes = table.attrs["notes"][brief:]
    return WrittenTable(list(header), [list(row) for row in zip(*cells, strict=True)], notes)


def figure(value: float) -> str:
    """Return about four digits, without an exponent where people wouldn't write one."""
    if not math.isfinite(value):
        return "–"
    if abs(value) >= 1e12 or 0 < abs(value) < 1e-4:
        return f"{value:.2e}"
    if 0 < abs(value) < 0.1:
        return f"{value:#.{3 if abs(value) >= 0.01 else 2}g}"
    return f"{value:,.{max(4 - len(str(int(abs(value)))), 0)}f}"


def _ratio(value: float) -> str:
    """A ratio for one small unit lies near 1, and needs the digits that set it apart."""
    if value == math.inf:
        return "∞"
    if 1e-9 < abs(value - 1) < 0.01:
        return f"{value:.{1 - math.floor(math.log10(abs(value - 1)))}f}"
    return figure(value)
