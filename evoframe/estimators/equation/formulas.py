"""An equation as one SQL expression or one spreadsheet formula that predicts as the model does."""

import math
import re
from abc import abstractmethod
from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import date
from string import digits
from typing import Any, NamedTuple

from evoframe.data.outliers import NINES, STORED_NINES
from evoframe.estimators.encoding.cells import GAPS, as_number
from evoframe.estimators.encoding.columns import CYCLES, DAY, Category, Number
from evoframe.estimators.equation.export import Cases, Source, Writer, plain_label
from evoframe.estimators.equation.model import Equation
from evoframe.estimators.target import cutoff
from evoframe.problems.surface.expression import Expr, clipped

_LARGEST_LOG = 700.0
_SINGLE_PRECISION = 2.0**-24
_EXCEL_FORMULA, _EXCEL_TEXT = 8_192, 250
# Excel knows no date before 1900, so all are moved on by 2,000 years, which keeps their weekdays.
_EXCEL_SHIFT = 730_485


class _Spelling(NamedTuple):
    """What a level is known by. A word or a number that another level shares is None."""

    level: str
    word: str | None  # without case and spaces
    exact: str | None = None  # where it has no word
    number: float | None = None

    @property
    def tolerance(self) -> float:
        """A fraction may have been stored in single precision."""
        return abs(self.number) * _SINGLE_PRECISION if self.number and self.number % 1 else 0.0


class Formula(Writer):
    """A language in which an export gives one value for each row."""

    def formula(self, sharpness: float, threshold: float | None, position: int | None) -> str:
        """Write the predicted quantity or class, or the probability of the class at `position`."""
        sums, classes = self.equation.expressions(), self.equation.target.classes
        if classes is None:
            return self.finished(self.write(sums[0]))
        scores = [Expr("score", (one,)) for one in sums]
        if position is not None:
            others: list[Any] = [0.0, *scores] if len(scores) == 1 else scores
            own = others.pop(position)
            logs = (Expr("mul", (sharpness, Expr("sub", (other, own)))) for other in others)
            odds = (Expr("exp", (clipped(log, -_LARGEST_LOG, _LARGEST_LOG),)) for log in logs)
            return self.finished(self.write(Expr("div", (1.0, Expr("add", (1.0, *odds))))))
        first, *labels = [self.literal(plain_label(label)) for label in classes]
        if len(scores) == 1:
            above = f"{self.write(sums[0])} > {self.write(cutoff(threshold, sharpness))}"
            return self.finished(self.choice([(above, labels[0])], first))
        leads = self.leads([*map(self.write, scores)])
        return self.finished(self.choice([*zip(leads, [first, *labels], strict=False)], labels[-1]))

    def spellings(self, column: Category) -> list[_Spelling]:
        """Return what `find_level` knows each level by, and then the gaps that are no level."""
        words = [_word(level) for level in column.levels]
        numbers = [*map(as_number, column.levels)]
        counts = Counter([*words, *numbers])
        own = [
            _Spelling(level, *((word, None) if counts[word] == 1 else (None, level)), number)
            for level, word, number in zip(column.levels, words, numbers, strict=True)
        ]
        own = [one if counts[one.number] == 1 else one._replace(number=None) for one in own]
        gaps = dict.fromkeys(map(_word, (*GAPS, *self.markers)))
        return own + [_Spelling(column.fill, gap) for gap in gaps if gap not in counts]

    @abstractmethod
    def leads(self, scores: list[str]) -> list[str]:
        """Write, for each score but the last, that it is the highest if no earlier one is."""

    @abstractmethod
    def finished(self, result: str) -> str:
        """Write the whole formula, as the user enters it."""


def _word(text: str) -> str:
    return "".join(text.lower().split())


class Sql(Formula):
    """A subquery in the SQL that SQLite, DuckDB and PostgreSQL share.

    Its variables are the columns of a chain of one-row tables, so each value is written once.
    """

    FORMS = Writer.FORMS | {"in": "{} IN ({})"}

    def __init__(self, equation: Equation, source: Source) -> None:
        super().__init__(equation, source)
        self._cells: dict[str, str] = {}  # from a variable to the column that it copies
        self._unread: dict[str, None] = {}  # the conditions under which the answer is NULL

    def finished(self, result: str) -> str:
        for name, count in Counter(name.lower() for name in self._cells.values()).items():
            if count > 1:
                raise ValueError(
                    f"Two columns are called {name!r} but for their capitals, and SQL cannot tell "
                    "them apart. Rename one, and fit again."
                )
        if not self._cells:
            return result
        result = self.choice([(unread, "NULL") for unread in self._unread], result)
        steps, last = dict.fromkeys(self._cells, 0), {}  # where each is defined, and last used
        defined = {name: text for text, name in self.variables.items() if name not in self._cells}
        for name, text in {**defined, "": result}.items():
            used = steps.keys() & re.findall(r"\w+", text)
            steps[name] = 1 + max(map(steps.__getitem__, used if name else steps), default=0)
            last |= {one: max(steps[name], last.get(one, 0)) for one in used}
        quoted = ", ".join(_quoted(name, '"') for name in self._cells.values())
        tables = [f"step0({', '.join(self._cells)}) AS (SELECT {quoted}{self._required()})"]
        for step in range(1, steps[""]):
            kept = ", ".join(name for name in steps if steps[name] < step < last.get(name, 0))
            new = [f"{text} AS {name}" for name, text in defined.items() if steps[name] == step]
            listed = ",\n  ".join(filter(None, [kept, *new]))
            tables.append(f"step{step} AS MATERIALIZED (SELECT {listed}\n  FROM step{step - 1})")
        return "(WITH " + ",\n".join(tables) + f"\nSELECT {result}\nFROM step{steps[''] - 1})"

    def _required(self) -> str:
        """SQLite takes an absent column's name for text, unless it is in backticks.

        The others have no backticks, but they nest comments, so only SQLite reads the second line.
        """
        safe = (name for name in self._cells.values() if not re.search(r"\*/|/\*", name))
        listed = ", ".join(["1", *(_quoted(name, "`") for name in safe)])
        return f"\n  /* SQLite must find these columns: /* */\n  WHERE 1 IN ({listed}) -- */\n"

    def literal(self, value: Any) -> str:
        if isinstance(value, float):  # without an exponent it is a decimal, whose products overflow
            return text if "e" in (text := repr(value)) else f"{text.removesuffix('.0')}e0"
        return _quoted(value, "'") if isinstance(value, str) else str(value).upper()

    def choice(self, cases: Cases, otherwise: str) -> str:
        whens = "".join(f"WHEN {condition} THEN {value} " for condition, value in cases)
        return f"CASE {whens}ELSE {otherwise} END" if cases else otherwise

    def clip(self, x: str, low: float, high: float) -> str:
        """There is no LEAST or GREATEST that all share."""
        x = x if re.fullmatch(r"\w+", x) else self.let(x, "value")
        edges = ((sign, e) for sign, e in (("<", low), (">", high)) if math.isfinite(e))
        cases = [(f"{x} {sign} {self.write(edge)}", self.write(edge)) for sign, edge in edges]
        return self.let(self.choice(cases, x), x.rpartition("_")[0])

    def leads(self, scores: list[str]) -> list[str]:
        tops = scores
        while len(tops) > 1:
            pairs = zip(tops[::2], [*tops[1::2], tops[-1]], strict=False)
            tops = [self.let(self.choice([(f"{a} > {b}", a)], b), "top") for a, b in pairs]
        return [f"{score} >= {tops[0]}" for score in scores[:-1]]

    def number(self, column: Number) -> tuple[list[str], str]:
        cell, text = self._cell(column)
        if part := column.part:
            x = f"{self._day(column)} - {part.origin.toordinal()}"
            x += (
                f" + {self._seconds(f'SUBSTR({text}, 12, 8)', text)} / {DAY}e0"
                if part.timed
                else ""
            )
        elif column.kind == "time":
            clock = (f"{text} LIKE '%:%'", f"{self._seconds(text, text)} / 3600e0")
            x = self.choice([clock], self._as_number(text, text))
        else:
            x = self._as_number(text, cell)
        x = self.let(x, column.name)
        gaps = [self._is_gap(text, x), *([self.among(x, self.codes)] if self.codes else [])]
        if column.codes:
            low, high = map(self.write, column.code_limits)
            gaps.append(
                f"{x} NOT BETWEEN {low} AND {high} AND {self.among(f'ABS({x})', STORED_NINES)}"
            )
        return gaps, x

    def level(self, column: Category) -> str:
        (cell, text), name = self._cell(column), column.name
        if column.part:
            place = self.let(self._place(column, column.part.unit, text), name)
            fill = str(CYCLES[column.part.unit].index(column.fill))
            return self.let(self.choice([(self._is_gap(text, place), fill)], place), name)
        # SQLite's LOWER knows only ASCII, and TRIM only spaces.
        written = "".join(column.levels)
        odd = {char for char in written + written.upper() if char.isspace() or char > "~"}
        word = text
        for at, char in enumerate(c for c in sorted({*odd, *" \t\xa0"}) if _word(c) != c):
            word = f"REPLACE({word}, {self.literal(char)}, {self.literal(_word(char))})"
            word = self.let(word, name) if at % 10 == 9 else word
        word, spellings = self.let(word, name), self.spellings(column)
        words = defaultdict(list)
        for one in spellings:
            words[one.level] += [] if one.word is None else [one.word]
        exact = (f"CAST({cell} AS VARCHAR)", f"TRIM(CAST({cell} AS VARCHAR))")
        cases = [(self.among(x, [s.level]), s.level) for x in exact for s in spellings if s.exact]
        cases += [(self.among(word, own), level) for level, own in words.items() if own]
        for one in (one for one in spellings if one.number is not None):
            distance = (
                f"ABS({self.let(self._as_number(text, text), name)} - {self.write(one.number)})"
            )
            cases.append((f"{distance} <= {self.write(one.tolerance)}", one.level))
        return self.let(self.choice([(c, self.literal(level)) for c, level in cases], "''"), name)

    def _cell(self, column: Number | Category) -> tuple[str, str]:
        """Return variables for a cell, and for its text in lower case."""
        name = self.source.labels[column.source]
        self._cells[cell := self.let(_quoted(name, '"'), name)] = name
        return cell, self.let(f"LOWER(TRIM(COALESCE(CAST({cell} AS VARCHAR), '')))", name)

    def _is_gap(self, text: str, value: str) -> str:
        """Any other cell that gives no `value` makes the answer NULL."""
        gap = self.let(self.among(text, [*GAPS, *self.markers]), "gap")
        self._unread[f"{value} IS NULL AND NOT {gap}"] = None
        return gap

    def _as_number(self, text: str, cell: str) -> str:
        """SQLite would take any word for 0, and 1,5 for 1."""
        is_number = (
            f"RTRIM(LTRIM(LTRIM({text}, '+-'), '.{digits}'), '{digits}') IN ('', 'e', 'e+', 'e-')"
            f" AND SUBSTR(LTRIM({text}, '+-.'), 1, 1) BETWEEN '0' AND '9'"
            f" AND {text} NOT LIKE '%.%.%' AND RTRIM({text}, 'e+-') = {text}"
            f" AND SUBSTR({text}, 2, 1) NOT IN ('+', '-')"
        )
        truths = [(f"{text} = 'true'", "1e0"), (f"{text} = 'false'", "0e0")]
        return self.choice([*truths, (is_number, f"CAST({cell} AS DOUBLE PRECISION)")], "NULL")

    def _seconds(self, clock: str, text: str) -> str:
        """The seconds since midnight, of a clock of 24 hours."""
        clock = self.let(self.choice([(f"{clock} LIKE '_:%'", f"'0' || {clock}")], clock), "clock")
        hours, minutes, seconds = (
            f"CAST('0' || SUBSTR({clock}, {span}) AS DOUBLE PRECISION)"
            for span in ("1, 2", "4, 2", "7")
        )
        is_clock = (
            f"({clock} = '' OR {clock} LIKE '__:__%') AND LTRIM({clock}, '{digits}:.') = ''"
            f" AND {text} NOT LIKE '%m'"
        )
        return self.choice([(is_clock, f"3600 * {hours} + 60 * {minutes} + {seconds}")], "NULL")

    def _date(self, column: Number | Category) -> list[str]:
        """The year, the month and the day of a date that is written 2024-01-31 or 20240131."""
        text = self._cell(column)[1]
        joined = self.let(f"SUBSTR(REPLACE({text}, '-', ''), 1, 8)", column.source)
        is_date = self.let(
            f"({text} LIKE '____-__-__%' OR {text} = {joined}) AND LENGTH({joined}) = 8"
            f" AND LTRIM({joined}, '{digits}') = '' "
            f"AND SUBSTR({joined}, 5, 2) BETWEEN '01' AND '12'",
            "is_date",
        )
        return [
            self.let(
                self.choice([(is_date, f"CAST(SUBSTR({joined}, {span}) AS INTEGER)")], "NULL"), n
            )
            for n, span in {"year": "1, 4", "month": "5, 2", "day": "7, 2"}.items()
        ]

    def _day(self, column: Number | Category) -> str:
        """A date's Gregorian ordinal."""
        year, month, day = self._date(column)
        march = f"FLOOR({year} + ({month} - 3) / 12e0)"  # the year, were it to start in March
        return (
            f"(367 * {year} + FLOOR(275 * {month} / 9e0) + {day} - FLOOR(1.75e0 * ({march} + 1))"
            f" - FLOOR(0.75e0 * (FLOOR({march} / 100) + 1)) - 396)"
        )

    def _place(self, column: Category, unit: str, text: str) -> str:
        if unit == "hour":
            seconds = self._seconds(f"SUBSTR({text}, 12, 8)", text)
            return f"0 * {self._date(column)[0]} + FLOOR({seconds} / 3600)"
        if unit == "month":
            return f"{self._date(column)[1]} - 1"
        return f"CAST({self._day(column)} + 6 AS INTEGER) % 7"


def _quoted(text: str, mark: str) -> str:
    if "\0" in text:
        raise ValueError(f"SQL cannot hold the NUL character in {text!r}. Remove it, and refit.")
    return mark + text.replace(mark, 2 * mark) + mark


class Excel(Formula):
    """Functions that every spreadsheet has, over row 2 of a sheet."""

    FORMS = Writer.FORMS | {"add": "+", "sub": "({}-{})", "mul": "*", "div": "({}/({}))"}
    FORMS |= {"max": "MAX({},{})", "min": "MIN({},{})"}

    def finished(self, result: str) -> str:
        if len(result) >= _EXCEL_FORMULA:
            raise ValueError(
                f"The formula has {len(result):,} characters, and Excel takes {_EXCEL_FORMULA:,}. "
                "Choose a shorter equation from the front, or fit with a lower max_terms."
            )
        return f"={result}"

    def write(self, node: Any) -> str:
        """All the main effects of one category become one look-up, since there are no variables."""
        if not (isinstance(node, Expr) and node.op == "add"):
            return super().write(node)
        effects: dict[int, dict[int, float]] = defaultdict(lambda: defaultdict(float))
        others = []
        for term in node.args:
            match term:
                case Expr("mul", (float(weight), Expr("levels", (at, positions, unseen)))):
                    for position, value in (dict.fromkeys(positions, 1) | {-1: unseen}).items():
                        effects[at][position] += weight * value
                case _:
                    others.append(self.write(term))
        return f"({'+'.join([*others, *map(self.by_level, effects, effects.values())])})"

    def let(self, definition: str, name: str) -> str:
        return definition

    def lookup(self, x: str, table: dict[Any, float], name: str) -> str:
        return f"INDEX({self._array(table.values())},1,1+{x})"

    def literal(self, value: Any) -> str:
        if not isinstance(value, str):
            return repr(value).removesuffix(".0").upper()
        pieces = re.findall(rf"[\x00-\x1f]|[^\x00-\x1f]{{1,{_EXCEL_TEXT // 2}}}", value) or [""]
        return "&".join(
            f"CHAR({ord(one)})" if "" < one < " " else _quoted(one, '"') for one in pieces
        )

    def choice(self, cases: Cases, otherwise: str) -> str:
        tests = "".join(f"IF({condition},{value}," for condition, value in cases)
        return tests + otherwise + ")" * len(cases)

    def leads(self, scores: list[str]) -> list[str]:
        return [f"{one}>=MAX({','.join(scores[at:])})" for at, one in enumerate(scores[:-1], 1)]

    def number(self, column: Number) -> tuple[list[str], str]:
        cell, gaps = self.source.cell(column.source), self._gaps(column)
        if part := column.part:
            # DATE serves workbooks that count from 1904 too.
            days = (
                f"INT({self._serial(cell)})-DATE(4000,1,1)+{(date(2000, 1, 1) - part.origin).days}"
            )
            return gaps, f"({days}{f'+{self._seconds(cell)}/{DAY}' * part.timed})"
        if column.kind == "time":
            return gaps, f"IF(ISNUMBER({cell}),{cell},TIMEVALUE({cell}))*24"
        if column.codes:
            low = max(code for code in (*column.codes, -1e99) if code < 0)
            high = min(code for code in (*column.codes, 1e99) if code > 0)
            far = f"OR({cell}+0<={self.write(low)},{cell}+0>={self.write(high)})"
            # Times 100 they have no decimal mark, and the short ones are ends of the long ones.
            runs = [f"{100 * nines:.0f}|" for nines in NINES]
            longest = "".join(one for one in runs if sum(run.endswith(one) for run in runs) == 1)
            gaps.append(f'AND({far},ISNUMBER(FIND(ROUND(ABS({cell})*100,1)&"|","{longest}")))')
        return gaps, f"{cell}+0"

    def level(self, column: Category) -> str:
        """The position counted from 1, or 0 for an unseen level."""
        cell = self.source.cell(column.source)
        if column.part:
            serial, fill = self._serial(cell), CYCLES[column.part.unit].index(column.fill)
            places = {"month": f"MONTH({serial})-1", "weekday": f"WEEKDAY({serial},3)"}
            place = places.get(column.part.unit, f"INT({self._seconds(cell)}/3600)")
            return self.choice([(gap, str(fill)) for gap in self._gaps(column)], place)
        spellings, text = self.spellings(column), f"CLEAN({cell})"
        word = f'LOWER(SUBSTITUTE(SUBSTITUTE({text}," ",""),"\xa0",""))'
        if max(map(len, column.levels)) > _EXCEL_TEXT:
            word, text = (f"LEFT({one},{_EXCEL_TEXT})" for one in (word, text))
        number = f'IF({cell}="",1E+99,IFERROR({cell}+0,1E+99))'
        tests = {"word": f"{word}={{}}", "exact": f"EXACT(TRIM({text}),{{}})"}
        found = []
        for key, test in (tests | {"number": f"ABS({number}-{{}})<={{}}"}).items():
            if own := [one for one in spellings if getattr(one, key) is not None]:
                keys = self._array(getattr(one, key) for one in own)
                matches = test.format(keys, self._array(one.tolerance for one in own))
                positions = self._array(column.positions[one.level] + 1 for one in own)
                found.append(f"SUMPRODUCT(({matches})*{positions})")
        return f"MAX({','.join(found)})"

    def _array(self, values: Iterable[Any]) -> str:
        """An array holds no control characters, and only short texts."""
        listed = (
            _quoted(re.sub(r"[\x00-\x1f]", "", one)[:_EXCEL_TEXT], '"')
            if isinstance(one, str)
            else self.write(one)
            for one in values
        )
        return f"{{{','.join(listed)}}}"

    def _gaps(self, column: Number | Category) -> list[str]:
        cell = self.source.cell(column.source)
        tests = [f"LOWER(TRIM({cell}))={self.literal(marker)}" for marker in self.markers]
        tests += [f"{cell}={self.write(code)}" for code in self.codes]
        return [f'TRIM({cell})=""', *tests]

    def _serial(self, cell: str) -> str:
        """A date's day number after the shift. Text must be in ISO form."""
        iso = f"DATE(LEFT({cell},4)+2000,MID({cell},6,2)+0,MID({cell},9,2)+0)"
        cases = [(f'MID({cell},5,1)="-"', iso), (f"{cell}<2E+6", f"{cell}+{_EXCEL_SHIFT}")]
        return self.choice(cases, "NA()")

    def _seconds(self, cell: str) -> str:
        clock = f"IF(LEN({cell})>10,TIMEVALUE(MID({cell},12,11)),0)"
        return f"ROUND(IF(ISNUMBER({cell}),MOD({cell},1),{clock})*{DAY},0)"
