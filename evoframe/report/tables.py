"""A model's scores and coefficients, as the terminal and the page show them."""

import math
import warnings
from typing import Any

import pandas as pd

from evoframe.report.document import MISSING, Table, number

_RATIOS = ("odds_ratio", "rate_ratio", "ratio")


def score_table(scores: pd.DataFrame, digits: int = 4) -> Table:
    """Shares get `digits` decimals, and scores in the target's units four figures."""
    rows = []
    for name, *values in scores.itertuples():
        sizes = [abs(value) for value in values if isinstance(value, float) and pd.notna(value)]
        own = digits if not any(sizes) or 0.01 <= max(sizes) <= 1 else None
        cells = (number(value, own) if isinstance(value, float) else value for value in values)
        rows.append([*map(str, (name, *cells))])
    note = "Measured on rows that took no part in fitting: what to expect on new data like these."
    return Table("Cross-validated scores", ["", *map(str, scores.columns)], rows, note)


def coefficients(model: Any, level: float = 0.95) -> pd.DataFrame | None:
    """Return a model's coefficient table, or None if it has none to give."""
    if not hasattr(model, "coefficient_table"):
        return None
    with warnings.catch_warnings(action="ignore"):  # the table's notes say the same
        try:
            return model.coefficient_table(level)
        except ValueError:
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
