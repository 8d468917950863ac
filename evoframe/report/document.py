"""What a report is made of. Every string in it is plain text, which each format escapes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

MISSING = "–"


class Best(str):
    """A table cell to stress."""


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Paragraph:
    text: str


@dataclass(frozen=True)
class Code:
    text: str


@dataclass(frozen=True)
class Facts:
    items: Mapping[str, str]


@dataclass(frozen=True)
class Table:
    """The first `n_labels` columns hold words, and the others numbers."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""
    n_labels: int = 1


@dataclass(frozen=True)
class Picture:
    """`name` is the stem of its file, where it gets one."""

    name: str
    title: str
    note: str
    figure: Figure


Element = Heading | Paragraph | Code | Facts | Table | Picture


def number(value: float, digits: int | None = None) -> str:
    """Write `digits` decimals, or else four significant figures, with a real minus sign."""
    if pd.isna(value):
        return MISSING
    if digits is not None and abs(value) < 1e6:
        text = f"{value:z.{digits}f}"
    else:
        text = f"{value:,.0f}" if 1e3 <= np.abs(value) < 1e9 else f"{value:z#.4g}"
    return "−" + text[1:] if text.startswith("-") else text
