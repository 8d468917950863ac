"""An equation as one SQL expression or one spreadsheet formula, which predicts as the model does.

Users' names and levels enter only through `Language.cell` and `Language.text`.
"""

import math
import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from evoframe._support.messages import suggest
from evoframe.estimators.encoding.cells import as_number, find_level
from evoframe.estimators.encoding.columns import CYCLES, DAY, Category, DatePart, Number
from evoframe.estimators.equation.export import plain_label
from evoframe.estimators.equation.model import Equation
from evoframe.estimators.target import cutoff
from evoframe.problems.surface.expression import TEXT, evaluate, write
from evoframe.problems.surface.factors import Factor, Interval
from evoframe.problems.surface.model import Term

_NESTED_SUM = 100  # terms; databases refuse expressions that are a thousand deep
_EXCEL_FORMULA, _EXCEL_TEXT, _EXCEL_COLUMNS = 8_192, 255, 16_384


class Language(ABC):
    """What SQL and spreadsheets write alike. A subclass writes the pieces."""

    plus: ClassVar[str]
    times: ClassVar[str]

    def __init__(self, equation: Equation) -> None:
        self.equation = equation
        self.sums = [self._sum([*map(self._product, terms)]) for terms in equation.sums]

    def prediction(self, sharpness: float, threshold: float | None) -> str:
        """The predicted quantity or class."""
        equation, sums = self.equation, self.sums
        if equation.target.classes is None:
            return self.mean(sums[0])
        labels = [self.label(plain_label(label)) for label in equation.target.classes]
        if len(sums) == 1:
            above = f"{sums[0]} > {self.number(cutoff(threshold, sharpness))}"
            return self.choice([(above, labels[1])], labels[0])
        leads = [self.is_highest(sums[at], sums[at + 1 :]) for at in range(len(sums) - 1)]
        return self.choice([*zip(leads, labels, strict=False)], labels[-1])

    def probability(self, position: int, sharpness: float) -> str:
        """The probability of one class."""
        sums = ["0", *self.sums] if len(self.sums) == 1 else self.sums
        factor = "" if sharpness == 1 else self.number(sharpness) + self.times
        gaps = [
            other if sums[position] == "0" else f"({other} - {sums[position]})"
            for at, other in enumerate(sums)
            if at != position
        ]
        return f"(1 / ({' + '.join(['1', *(self.exp(factor + gap) for gap in gaps)])}))"

    def lacks_number(self, cell: str) -> str:
        """Whether a cell of a numeric column is missing."""
        return self.is_blank(cell)

    def finished(self, formula: str) -> str:
        """The formula as the user enters it."""
        return formula

    def label(self, label: Any) -> str:
        if isinstance(label, bool):
            return str(label).upper()
        return self.text(label) if isinstance(label, str) else repr(label)

    def spellings(self, level: str, column: Category) -> list[str]:
        """The texts that a level may have once it is stored as a number or a boolean."""
        texts = [level]
        if (number := as_number(level)) is not None:
            texts += [repr(number).removesuffix(".0"), repr(number)]
            if number in (0, 1):
                texts += ["true", "TRUE"] if number else ["false", "FALSE"]
        return [one for one in dict.fromkeys(texts) if find_level(one, column.levels) == level]

    def _sum(self, products: list[str]) -> str:
        if len(products) > _NESTED_SUM:
            starts = range(0, len(products), _NESTED_SUM)
            return self._sum([self._sum(products[at : at + _NESTED_SUM]) for at in starts])
        return f"({self.plus.join(products) or 0})"

    def _product(self, term: Term) -> str:
        pieces = [self.number(term.coefficient)]
        for factor, power in Counter(term.factors).items():
            piece = self._factor(factor)
            pieces.append(piece if power == 1 else f"POWER({piece}, {power})")
        return self.times.join(pieces)

    def _factor(self, factor: Factor) -> str:
        column = self.equation.column_of(factor)
        cell = self.cell(column.source)
        if factor.form == "missing":
            return self.choice([(self.lacks_number(cell), "1")], "0")
        if isinstance(column, Number):
            edges = self.equation.edges.get(factor.column, Interval())
            x = self.as_number(cell) if column.part is None else self.days(cell, column.part)
            return self.numeric(factor, cell, x, column.fill, edges)
        levels = self.equation.levels_of(factor)
        if column.part is None:
            spellings = [one for level in levels for one in self.spellings(level, column)]
            match = self.is_spelt(cell, spellings)
        else:
            places = [CYCLES[column.part.unit].index(level) for level in levels]
            match = self.is_at(cell, column.part.unit, places)
        return self.choice(
            [(self.is_blank(cell), str(int(column.fill in levels))), (match, "1")], "0"
        )

    @abstractmethod
    def cell(self, name: str) -> str:
        """A column's value in the row."""

    @abstractmethod
    def text(self, text: str) -> str:
        """A literal."""

    @abstractmethod
    def number(self, value: float) -> str:
        """A literal of double precision."""

    @abstractmethod
    def choice(self, cases: Sequence[tuple[str, str]], otherwise: str) -> str:
        """The value that goes with the first condition to hold."""

    @abstractmethod
    def is_blank(self, cell: str) -> str:
        """Whether a cell is missing."""

    @abstractmethod
    def is_spelt(self, cell: str, spellings: list[str]) -> str:
        """Whether a cell, as text, is one of these."""

    @abstractmethod
    def is_at(self, cell: str, unit: str, places: list[int]) -> str:
        """Whether a date is at one of these positions, counted from 0, in a cycle."""

    @abstractmethod
    def is_highest(self, score: str, others: list[str]) -> str:
        """Whether no other score is higher."""

    @abstractmethod
    def as_number(self, cell: str) -> str:
        """A cell as a number, even if it is stored as text."""

    @abstractmethod
    def days(self, cell: str, part: DatePart) -> str:
        """A date as its trend counts it."""

    @abstractmethod
    def numeric(self, factor: Factor, cell: str, x: str, fill: float, edges: Interval) -> str:
        """A factor of the number `x`, which is `fill` if the cell is blank, and is held."""

    @abstractmethod
    def exp(self, value: str) -> str:
        """An exponential that does not fail on a large value."""

    @abstractmethod
    def mean(self, total: str) -> str:
        """A quantity from its sum, through the link and within the limits."""


class Sql(Language):
    """Only what SQLite and DuckDB share, so dates are taken apart as ISO text."""

    plus, times = "\n  + ", " * "
    _FORMS: ClassVar = {**TEXT, "sub": "{} - {}", "log": "LN({})", "clip": "{}"}
    _GAPS = "'', '?', 'NA', 'NaN', 'nan', '-nan'"  # which SQLite would take for 0

    def __init__(self, equation: Equation) -> None:
        names = {column.source for column in equation.columns.values()}
        for name, count in Counter(name.lower() for name in names).items():
            if count > 1:
                raise ValueError(
                    f"Two columns are called {name!r} but for their capitals, and SQL cannot tell "
                    "them apart. Rename one, and fit again."
                )
        super().__init__(equation)

    def finished(self, formula: str) -> str:
        # Taken apart as if it were ISO text, a date such as 31-01-2024 would give nonsense.
        dates = {self.cell(one.source): None for one in self.equation.columns.values() if one.part}
        odd = (
            f"NOT ({self.is_blank(d)} OR CAST({d} AS VARCHAR) LIKE '____-__-__%')" for d in dates
        )
        return self.choice([(condition, "NULL") for condition in odd], formula)

    def cell(self, name: str) -> str:
        return self._quoted(name, '"')

    def text(self, text: str) -> str:
        return self._quoted(text, "'")

    def number(self, value: float) -> str:
        # Without an exponent it would be a decimal, whose products overflow.
        return text if "e" in (text := repr(float(value))) else f"{text.removesuffix('.0')}e0"

    def choice(self, cases: Sequence[tuple[str, str]], otherwise: str) -> str:
        whens = "".join(f"WHEN {condition} THEN {value} " for condition, value in cases)
        return f"CASE {whens}ELSE {otherwise} END" if cases else otherwise

    def is_blank(self, cell: str) -> str:
        return f"COALESCE(TRIM(CAST({cell} AS VARCHAR)), '') = ''"

    def lacks_number(self, cell: str) -> str:
        return f"COALESCE(TRIM(CAST({cell} AS VARCHAR)), '') IN ({self._GAPS})"

    def spellings(self, level: str, column: Category) -> list[str]:
        texts, number = super().spellings(level, column), as_number(level)
        if number is not None and not number.is_integer():
            # A fraction may be stored in single precision, and SQLite writes 15 digits of it.
            single = np.float32(number)
            stored = [
                one
                for one in (repr(number), str(single), repr(float(single)))
                if find_level(one, column.levels) == level
            ]
            cut = [f"{float(one):.15g}" for one in stored]
            texts += stored + [one for one in cut if one not in column.levels]
        return list(dict.fromkeys(texts))

    def is_spelt(self, cell: str, spellings: list[str]) -> str:
        texts = [*map(self.text, spellings)]
        for one in spellings:
            # Newer SQLite writes 17 digits, and rounds the last in its own way, so let it do so.
            number = as_number(one) if len(one) > 14 else None
            if number and not number.is_integer() and f"{number:.15g}" in spellings:
                texts.append(f"CAST({self.number(number)} AS VARCHAR)")
        return f"CAST({cell} AS VARCHAR) IN ({', '.join(texts)})"

    def is_at(self, cell: str, unit: str, places: list[int]) -> str:
        value = {
            "month": f"{self._digits(cell, 6)} - 1",
            "weekday": f"CAST({self._day_number(cell)} + 4 AS INTEGER) % 7",
            "hour": self._clock(cell, 12),
        }[unit]
        return f"{value} IN ({', '.join(map(str, places))})"

    def is_highest(self, score: str, others: list[str]) -> str:
        return " AND ".join(f"{score} >= {other}" for other in others)

    def as_number(self, cell: str) -> str:
        return f"CAST({cell} AS DOUBLE PRECISION)"

    def days(self, cell: str, part: DatePart) -> str:
        days = f"{self._day_number(cell)} - {part.origin.toordinal() + 2}"
        hours, minutes, seconds = (self._clock(cell, at) for at in (12, 15, 18))
        clock = f" + (3600 * {hours} + 60 * {minutes} + {seconds}) / {DAY}e0"
        return f"({days}{clock * part.timed})"

    def numeric(self, factor: Factor, cell: str, x: str, fill: float, edges: Interval) -> str:
        # SQL has no shared LEAST or GREATEST, so the factor's value at each edge is written out.
        def value(at: float) -> str:
            row = np.full((1, factor.column + 1), at)
            return self.number(evaluate(factor.expression(edges), row, {})[0])

        low = max(edges.low, factor.knot) if factor.form == "above" else edges.low
        high = min(edges.high, factor.knot) if factor.form == "below" else edges.high
        cases = [(self.lacks_number(cell), value(fill))]
        if factor.form == "step":
            return self.choice([*cases, (f"{x} > {self.number(factor.knot)}", "1")], "0")
        for sign, edge in (("<", low), (">", high)):
            if math.isfinite(edge):
                cases.append((f"{x} {sign} {self.number(edge)}", value(edge)))
        return self.choice(cases, write(factor.expression(), x, [], self.number, self._FORMS))

    def exp(self, value: str) -> str:
        return f"EXP({value})"

    def mean(self, total: str) -> str:
        equation, cases = self.equation, []
        for sign, limit in zip("<>", equation.limits, strict=True):
            if math.isfinite(limit) and (limit > 0 or not equation.is_exponential):
                edge = math.log(limit) if equation.is_exponential else limit
                cases.append((f"{total} {sign} {self.number(edge)}", self.number(limit)))
        return self.choice(cases, self.exp(total) if equation.is_exponential else total)

    @staticmethod
    def _quoted(text: str, mark: str) -> str:
        if "\0" in text:
            raise ValueError(
                f"SQL cannot hold the NUL character in {text!r}. Remove it, and refit."
            )
        return mark + text.replace(mark, 2 * mark) + mark

    @staticmethod
    def _digits(cell: str, start: int, count: int = 2) -> str:
        return f"CAST(SUBSTR(CAST({cell} AS VARCHAR), {start}, {count}) AS INTEGER)"

    @staticmethod
    def _clock(cell: str, start: int) -> str:
        return f"CAST('0' || SUBSTR(CAST({cell} AS VARCHAR), {start}, 2) AS INTEGER)"

    def _day_number(self, cell: str) -> str:
        """A date's Gregorian ordinal, plus 2."""
        year, month, day = self._digits(cell, 1, 4), self._digits(cell, 6), self._digits(cell, 9)
        march = f"FLOOR({year} + ({month} - 3) / 12e0)"  # the year, were it to start in March
        return (
            f"(367 * {year} + FLOOR(275 * {month} / 9e0) + {day} - FLOOR(1.75e0 * ({march} + 1))"
            f" - FLOOR(0.75e0 * (FLOOR({march} / 100) + 1)) - 394)"
        )


class Excel(Language):
    """Functions that every spreadsheet has, over row 2 of a sheet with these `headings`."""

    plus, times = "+", "*"
    _FORMS: ClassVar = {
        **TEXT,
        "sub": "{} - {}",
        "log": "LN({})",
        "clip": "MAX({1},{0})",
        "greater": "IF({}>{},1,0)",
    }

    def __init__(self, equation: Equation, headings: Sequence[str]) -> None:
        self._headings = list(headings)[:_EXCEL_COLUMNS]
        super().__init__(equation)

    def finished(self, formula: str) -> str:
        if len(formula) >= _EXCEL_FORMULA:
            raise ValueError(
                f"The formula has {len(formula):,} characters, and Excel takes {_EXCEL_FORMULA:,}. "
                "Choose a shorter equation from the front, or fit with a lower max_terms."
            )
        return f"={formula}"

    def cell(self, name: str) -> str:
        if name not in self._headings:
            raise ValueError(f"The sheet's columns lack {name!r}. {suggest(name, self._headings)}")
        number, letters = self._headings.index(name) + 1, ""
        while number:
            number, last = divmod(number - 1, 26)
            letters = chr(ord("A") + last) + letters
        return f"{letters}2"

    def text(self, text: str) -> str:
        pieces = re.findall(rf"[\x00-\x1f]|[^\x00-\x1f]{{1,{_EXCEL_TEXT // 2}}}", text) or [""]
        return "&".join(
            f"CHAR({ord(one)})" if "" < one < " " else '"' + one.replace('"', '""') + '"'
            for one in pieces
        )

    def number(self, value: float) -> str:
        return repr(float(value)).removesuffix(".0").upper()

    def choice(self, cases: Sequence[tuple[str, str]], otherwise: str) -> str:
        tests = "".join(f"IF({condition},{value}," for condition, value in cases)
        return tests + otherwise + ")" * len(cases)

    def is_blank(self, cell: str) -> str:
        return f'TRIM({cell})=""'

    def is_spelt(self, cell: str, spellings: list[str]) -> str:
        # EXACT minds capitals, as = does not, and spells a literal as the locale spells the cell.
        literals = []
        for text in spellings:
            number = as_number(text)
            if text in ("TRUE", "FALSE"):
                literals.append(f"{text}()")
            elif number is not None and not number.is_integer() and text == repr(number):
                literals.append(self.number(number))
            literals.append(self.text(text))
        return f"OR({','.join(f'EXACT({cell},{literal})' for literal in literals)})"

    def is_at(self, cell: str, unit: str, places: list[int]) -> str:
        value = {"month": "MONTH({})-1", "weekday": "WEEKDAY({},3)", "hour": "HOUR({})"}[unit]
        return f"OR({','.join(f'{value.format(cell)}={place}' for place in places)})"

    def is_highest(self, score: str, others: list[str]) -> str:
        return f"{score}>=MAX({','.join(others)})"

    def as_number(self, cell: str) -> str:
        return f"{cell}+0"

    def days(self, cell: str, part: DatePart) -> str:
        origin = part.origin
        days = f"INT({cell})-DATE({origin.year},{origin.month},{origin.day})"
        return days + f"+ROUND(MOD({cell},1)*{DAY},0)/{DAY}" * part.timed

    def numeric(self, factor: Factor, cell: str, x: str, fill: float, edges: Interval) -> str:
        filled = self.choice([(self.is_blank(cell), self.number(fill))], x)
        return write(factor.expression(), self._held(filled, edges), [], self.number, self._FORMS)

    def exp(self, value: str) -> str:
        return f"EXP(MIN({value},700))"

    def mean(self, total: str) -> str:
        mean = self.exp(total) if self.equation.is_exponential else total
        return self._held(mean, self.equation.limits)

    def _held(self, value: str, edges: Interval) -> str:
        for function, edge in zip(("MAX", "MIN"), edges, strict=True):
            value = f"{function}({value},{self.number(edge)})" if math.isfinite(edge) else value
        return value
