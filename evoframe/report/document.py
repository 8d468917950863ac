"""What a report is made of. Every string in it is plain text, which each format escapes."""

import math
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

MISSING = "–"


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
