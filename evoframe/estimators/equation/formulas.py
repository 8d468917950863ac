"""An equation as one SQL expression or one spreadsheet formula that predicts as the model does."""

import math
import re
from abc import abstractmethod
from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import groupby
from typing import Any

from evoframe.estimators.encoding.cells import GAPS, as_number
from evoframe.estimators.encoding.columns import Category
from evoframe.estimators.equation.export import LANGUAGES, Cases, Writer, plain_label
from evoframe.estimators.target import cutoff
from evoframe.problems.surface.expression import Expr, clipped

_LARGEST_LOG = 700.0
_EXCEL_FORMULA, _EXCEL_TEXT = 8_192, 250
_VARIABLE = re.compile(r'"[^"]*"|\w+')  # but not inside a text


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

    def spellings(self, column: Category) -> list[dict[Any, str]]:
        """Return the levels by their words, by their exact texts and by their numbers.

        As in `find_level`, a word or a number counts only if it is one level's alone.
        """
        words = Counter(map(_word, column.levels))
        numbers = Counter(map(as_number, column.levels))
        own = [level for level in column.levels if words[_word(level)] == 1]
        gaps = {gap: column.fill for gap in map(_word, (*GAPS, *self.markers)) if gap not in words}
        return [
            gaps | {_word(case(level)): level for case in (str.upper, str) for level in own},
            {level: level for level in column.levels if words[_word(level)] > 1},
            {x: v for v in column.levels if (x := as_number(v)) is not None and numbers[x] == 1},
        ]

    @abstractmethod
    def leads(self, scores: list[str]) -> list[str]:
        """Write, for each score but the last, that it is the highest if no earlier one is."""

    @abstractmethod
    def finished(self, result: str) -> str:
        """Write the whole formula, as the user enters it."""


def _word(text: str) -> str:
    return "".join(text.lower().split())


def _tolerance(number: float) -> float:
    """A fraction may have been stored in single precision."""
    return abs(number) / 2**24 if number % 1 else 0.0


class Sql(Formula):
    """A subquery in the SQL that SQLite, DuckDB and PostgreSQL share.

    Its variables are the columns of a chain of one-row tables, so each value is written once.
    """

    forms = LANGUAGES["sql"]

    def finished(self, result: str) -> str:
        labels = {_quoted(label, '"'): label for label in self.source.labels.values()}
        cells = {name: text for text, name in self.variables.items() if text in labels}
        for text, count in Counter(map(str.lower, cells.values())).items():
            if count > 1:
                raise ValueError(
                    f"Two columns are called {text} but for their capitals, and SQL cannot tell "
                    "them apart. Rename one, and fit again."
                )
        if not cells:
            return result
        result = self.choice([(f"{name} IS NULL", "NULL") for name in self.inputs], result)
        defined = {name: text for text, name in self.variables.items() if name not in cells}
        steps, last = dict.fromkeys(cells, 0), dict[str, int]()  # where each is made, and last used
        for name, text in (defined | {"": result}).items():
            used = steps.keys() & re.findall(r"\w+", text)
            steps[name] = 1 + max(map(steps.__getitem__, used if name else steps), default=0)
            last |= {one: max(steps[name], last.get(one, 0)) for one in used}
        # SQLite takes an absent column's name for text, unless it is in backticks. The others have
        # no backticks, but they nest comments, so only SQLite reads the line that has them.
        safe = (labels[text] for text in cells.values() if not re.search(r"\*/|/\*", text))
        required = ", ".join(["1", *(_quoted(label, "`") for label in safe)])
        tables = [
            f"step0({', '.join(cells)}) AS (SELECT {', '.join(cells.values())}\n"
            f"  /* SQLite must find these columns: /* */\n  WHERE 1 IN ({required}) -- */\n)"
        ]
        for step in range(1, steps[""]):
            kept = ", ".join(name for name in steps if steps[name] < step < last.get(name, 0))
            new = [f"{text} AS {name}" for name, text in defined.items() if steps[name] == step]
            listed = ",\n  ".join(filter(None, [kept, *new]))
            tables.append(f"step{step} AS MATERIALIZED (SELECT {listed}\n  FROM step{step - 1})")
        return "(WITH " + ",\n".join(tables) + f"\nSELECT {result}\nFROM step{steps[''] - 1})"

    def cell(self, name: str) -> str:
        return self.let(_quoted(self.source.labels[name], '"'), name)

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

    def level(self, column: Category) -> str:
        word, written = self.read("text", column), "".join(column.levels)
        # SQLite's LOWER knows only ASCII, and its parser takes few calls inside one another.
        odd = {char for char in written + written.upper() if char.isspace() or char > "~"}
        for at, char in enumerate(c for c in sorted({*odd, *" \t\xa0"}) if _word(c) != c):
            word = f"REPLACE({word}, {self.literal(char)}, {self.literal(_word(char))})"
            word = self.let(word, column.name) if at % 10 == 9 else word
        word, (words, texts, numbers) = self.let(word, column.name), self.spellings(column)
        exact = [(reading, text) for reading in ("written", "trimmed") for text in texts]
        cases = [(self.among(self.read(reading, column), [text]), text) for reading, text in exact]
        for level, pairs in groupby(sorted(words, key=words.__getitem__), words.__getitem__):
            cases.append((self.among(word, [*pairs]), level))
        for x, level in numbers.items():
            distance = f"ABS({self.read('spelt_number', column)} - {self.write(x)})"
            cases.append((f"{distance} <= {self.write(_tolerance(x))}", level))
        levels = self.choice([(condition, self.literal(level)) for condition, level in cases], "''")
        return self.let(levels, column.name)


def _quoted(text: str, mark: str) -> str:
    if "\0" in text:
        raise ValueError(f"SQL cannot hold the NUL character in {text!r}. Remove it, and refit.")
    return mark + text.replace(mark, 2 * mark) + mark


class Excel(Formula):
    """Functions that every spreadsheet has, over row 2 of a sheet."""

    forms = LANGUAGES["excel"]

    def finished(self, result: str) -> str:
        """Older spreadsheets lack LET, so a formula has it only if it is too long without."""
        texts: dict[str, str] = {}
        for text, name in [*self.variables.items(), (result, "")]:
            texts[name] = plain = _VARIABLE.sub(lambda found: texts.get(found[0], found[0]), text)
        named = "".join(f"{name},{text}," for text, name in self.variables.items())
        result = plain if len(plain) < _EXCEL_FORMULA else f"LET({named}{result})"
        if len(result) >= _EXCEL_FORMULA:
            raise ValueError(
                f"The formula has {len(result):,} characters, and Excel takes {_EXCEL_FORMULA:,}. "
                "Choose a shorter equation from the front, or fit with a lower max_terms."
            )
        return f"={result}"

    def write(self, node: Any) -> str:
        """All the main effects of one category become one look-up, to keep it short."""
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

    def cell(self, name: str) -> str:
        return self.source.cell(name)

    def let(self, definition: str, name: str) -> str:
        return super().let(definition, name) if name.endswith((" value", " score")) else definition

    def lookup(self, x: str, table: dict[Any, float], name: str) -> str:
        return f"INDEX({self._array(table.values())},1,1+{x})"

    def literal(self, value: Any) -> str:
        if not isinstance(value, str):
            return repr(value).removesuffix(".0").upper()
        pieces = re.findall(rf"[\x00-\x1f]|[^\x00-\x1f]{{1,{_EXCEL_TEXT // 2}}}", value) or [""]
        return "&".join(f"CHAR({ord(p)})" if "" < p < " " else _quoted(p, '"') for p in pieces)

    def choice(self, cases: Cases, otherwise: str) -> str:
        tests = "".join(f"IF({condition},{value}," for condition, value in cases)
        return tests + otherwise + ")" * len(cases)

    def leads(self, scores: list[str]) -> list[str]:
        return [f"{one}>=MAX({','.join(scores[at:])})" for at, one in enumerate(scores[:-1], 1)]

    def level(self, column: Category) -> str:
        """The position counted from 1, or 0 for an unseen level."""
        word, text, x = (self.read(one, column) for one in ("word", "trimmed", "spelt_number"))
        if max(map(len, column.levels)) > _EXCEL_TEXT:
            word, text = (f"LEFT({one},{_EXCEL_TEXT})" for one in (word, text))
        words, texts, numbers = spellings = self.spellings(column)
        matches = [
            f"EXACT({word},{self._array(words)})",
            f"EXACT({text},{self._array(texts)})",
            f"ABS({x}-{self._array(numbers)})<={self._array(map(_tolerance, numbers))}",
        ]
        found = (
            f"SUMPRODUCT(({match})*{self._array(column.positions[v] + 1 for v in levels.values())})"
            for match, levels in zip(matches, spellings, strict=True)
            if levels
        )
        return self.let(f"MAX({','.join(found)})", f"{column.name} value")

    def _array(self, values: Iterable[Any]) -> str:
        """An array holds no control characters, and only short texts."""

        def item(value: Any) -> str:
            if not isinstance(value, str):
                return self.write(value)
            return _quoted(re.sub(r"[\x00-\x1f]", "", value)[:_EXCEL_TEXT], '"')

        return f"{{{','.join(map(item, values))}}}"
