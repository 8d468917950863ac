"""An equation as a Python module, an SQL expression, a spreadsheet formula or SymPy."""

import inspect
import math
import re
import tomllib
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from importlib.resources import files
from itertools import groupby
from typing import Any, ClassVar

from evoframe._support.messages import suggest
from evoframe.data.columns import Origin
from evoframe.data.roles import STORED_NINES
from evoframe.estimators.encoding import cells
from evoframe.estimators.encoding.columns import BLANK, CYCLES, Category, Number
from evoframe.estimators.encoding.encoder import Encoding
from evoframe.estimators.equation.model import Equation
from evoframe.estimators.target import cutoff
from evoframe.problems.surface.factors import Expr, clipped

Cases = Sequence[tuple[str, str]]  # conditions, each with its value

_LANGUAGES = tomllib.loads(files(__package__).joinpath("languages.toml").read_text("utf-8"))
_EMBEDDED = "spell", "as_number", "find_level"
_NESTED_SUM = 100  # terms; compilers and databases refuse expressions that are a thousand deep
_LARGEST_LOG = 700.0
_EXCEL_FORMULA, _EXCEL_TEXT = 8_192, 250
_WORD = re.compile(r"""'[^']*'|"[^"]*"|\w+""")  # a text in quotes is one word


class Writer(ABC):
    """Writes expressions in one language. Users' text enters only as quoted literals and names."""

    forms: ClassVar[dict[str, str]]

    def __init__(self, equation: Equation, encoding: Encoding, file: Origin | None) -> None:
        self.equation = equation
        # The table's own name for each column, such as "0" for x0, and its words for missing.
        self.labels = dict(zip(encoding.names, encoding.labels or encoding.names, strict=True))
        self.markers = [marker.strip().lower() for marker in (file.missing if file else ())]
        self.gaps = (*cells.GAPS, *self.markers)
        self.variables: dict[str, str] = {}  # from a definition to its name
        self.inputs: dict[str, None] = {}  # the values that an unreadable cell leaves undefined

    def write(self, node: Any) -> str:
        """Write an expression or a number."""
        if not isinstance(node, Expr):
            return self.literal(float(node))
        operation: tuple[Any, ...] = (node.op, *node.args)
        match operation:
            case "number" | "missing", at:
                return self.value(self.equation.columns[at], is_missing=node.op == "missing")
            case "levels", at, positions, unseen:
                return self.by_level(at, dict.fromkeys(positions, 1.0) | {-1: unseen})
            case "greater", *sides:
                above = " > ".join(map(self.write, sides))
                return self.let(self.choice([(above, self.write(1))], self.write(0)), "above")
            case "score", total:  # a class's sum, which is used more than once
                return self.let(self.write(total), "class score")
            case "clip", x, low, high:
                return self.clip(self.clip(self.write(x), "max", low), "min", high)
            case "add", *terms if len(terms) > _NESTED_SUM:
                parts = (terms[at : at + _NESTED_SUM] for at in range(0, len(terms), _NESTED_SUM))
                return self.write(Expr("add", tuple(Expr("add", tuple(one)) for one in parts)))
            case "add", *terms:
                return f"({self.forms['sum' if terms[2:] else 'add'].join(map(self.write, terms))})"
            case "mul", *factors:
                return self.forms["mul"].join(map(self.write, factors))
        return self.forms[node.op].format(*map(self.write, node.args))

    def read(self, reading: str, column: Number | Category) -> str:
        """Write one of the language's readings of a column, or a fact that they build on."""
        match reading:
            case "cell":
                return self.cell(column.source)
            case "position":
                return str([one.name for one in self.equation.inputs].index(column.source))
            case "gaps" | "nines":
                listed = self.gaps if reading == "gaps" else STORED_NINES
                return ", ".join(map(self.literal, listed))
            case "origin" if column.part:
                return str(column.part.origin.toordinal())
            case "low" | "high" if isinstance(column, Number):
                sign = -1 if reading == "low" else 1
                codes = [code for code in column.codes if sign * code > 0]
                return self.write(min(codes, key=abs, default=sign * 1e99))
        form = self.forms[reading]
        parts = {name: self.read(name, column) for name in re.findall(r"{(\w+)}", form)}
        return self.let(form.format(**parts), f"{column.source} {reading}")

    def value(self, column: Number | Category, is_missing: bool = False) -> str:
        """Write a number, or a date's place in a cycle, with its gaps filled, or if it has one."""
        part, gaps = column.part, [self.read("gap", column)]
        reading = part.unit if part else column.kind
        is_timed = part and part.timed and reading == "days"
        x = self.read("timed_days" if is_timed else reading, column)
        if self.markers:
            gaps.append(self.among(self.read("text", column), self.markers))
        if isinstance(column, Number) and reading == "number":
            codes = [code for code in map(cells.as_number, self.markers) if code is not None]
            gaps += [self.among(x, codes)] if codes else []
            gaps += [self.read("code", column)] if column.codes else []
        fill = CYCLES[reading].index(str(column.fill)) if reading in CYCLES else column.fill
        filled = self.choice([(gap, self.write(fill)) for gap in gaps], x)
        self.inputs[filled := self.let(filled, f"{column.name} value")] = None
        lacks = self.choice([(gap, self.write(1)) for gap in gaps], f"0*({x})")
        return self.let(lacks, f"{column.name} missing") if is_missing else filled

    def by_level(self, at: int, values: dict[int, float]) -> str:
        """Write a function of a category, from its values by position. An unseen level's is −1."""
        column = self.equation.columns[at]
        assert isinstance(column, Category)
        names = CYCLES[column.part.unit] if column.part else ("", *column.levels)
        found = [values.get(column.positions.get(name, -1), 0.0) for name in names]
        if column.part:
            return self.lookup(self.value(column), dict(enumerate(found)), column.name)
        return self.lookup(self.level(column), dict(zip(names, found, strict=True)), column.name)

    def lookup(self, x: str, table: dict[Any, float], name: str) -> str:
        """Write the value that a table has for `x`."""
        keys = {v: [key for key in table if table[key] == v] for v in {*table.values()} - {0}}
        cases = [(self.among(x, keys[value]), self.write(value)) for value in sorted(keys)]
        return self.let(self.choice(cases, self.write(0)), name)

    def among(self, x: str, values: Sequence[Any]) -> str:
        """Write the condition that `x` is one of some values."""
        return self.forms["in"].format(x, ", ".join(map(self.literal, values)))

    def clip(self, x: str, form: str, edge: float) -> str:
        """Write the ``"max"`` or ``"min"`` of `x` and an edge, if that is finite."""
        return self.forms[form].format(x, self.write(edge)) if math.isfinite(edge) else x

    def let(self, definition: str, name: str) -> str:
        """Return a variable for a value. Its number keeps it from being any reserved word."""
        stem = "_".join(re.findall("[a-z0-9]+", name.lower()))[:40]
        stem = stem if stem.isidentifier() else f"x{stem}"
        return self.variables.setdefault(definition, f"{stem}_{len(self.variables) + 1}")

    def cell(self, name: str) -> str:
        """Write a column's name."""
        return self.literal(name)

    def literal(self, value: Any) -> str:
        """Write a number, a text or a boolean."""
        return repr(value)

    def choice(self, cases: Cases, otherwise: str) -> str:
        """Write the value that goes with the first condition to hold."""
        tests = "".join(self.forms["if"].format(*case) for case in cases)
        return self.forms["else"].format(tests, otherwise, ")" * len(cases)) if cases else otherwise

    @abstractmethod
    def level(self, column: Category) -> str:
        """Write the row's level, as `lookup` takes it."""


def _plain_label(label: Any) -> Any:
    """Text, numbers and booleans stay what they are. Any other label becomes its text."""
    if hasattr(label, "dtype") and label.dtype.kind in "biufU":
        label = label.item()
    return label if type(label) in (bool, int, float) else str(label)


class Python(Writer):
    """A module that needs only the standard library."""

    forms = _LANGUAGES["python"]

    def module(self) -> str:
        """Write the module, whose functions predict as the estimator's do."""
        classes, forms = self.equation.target.classes, self.forms
        first, *others = map(self.write, self.equation.expressions())
        body = [f"def {'predict' if classes is None else 'decision_function'}(row):"]
        body += [f"{name} = {definition}" for definition, name in self.variables.items()]
        body.append(f"return [{', '.join([first, *others])}]" if others else f"return {first}")
        functions = ["\n    ".join(body), forms["readers"]]
        functions += [inspect.getsource(getattr(cells, name)) for name in _EMBEDDED]
        constants: dict[str, Any] = {"GAPS": self.gaps, "NINES": STORED_NINES}
        if classes is not None:
            constants["CLASSES"] = [*map(_plain_label, classes)]
            constants["SHARPNESS"] = float(self.equation.sharpness)
            constants |= {} if others else {"CUTOFF": cutoff(self.equation)}
            functions.insert(1, forms["several_scores" if others else "one_score"])
        has_dates = any(column.part for column in self.equation.columns.values())
        head = [forms["header"], *["import datetime"] * has_dates, "import math", ""]
        head += [f"{name} = {value!r}" for name, value in constants.items()]
        return "\n\n\n".join(map(str.rstrip, ["\n".join(head), *functions])) + "\n"

    def level(self, column: Category) -> str:
        found = f"find_level({self.read('written', column)}, {column.levels!r})"
        other = self.choice([(self.read("gap", column), repr(column.fill))], "''")
        return self.let(f"{found} or ({other})", column.name)


class Formula(Writer):
    """A language in which an export gives one value for each row."""

    def formula(self, position: int | None) -> str:
        """Write the predicted quantity or class, or the probability of the class at `position`."""
        sums, classes = self.equation.expressions(), self.equation.target.classes
        if classes is None:
            return self.finished(self.write(sums[0]))
        scores = [Expr("score", (one,)) for one in sums]
        if position is not None:
            others: list[Any] = [0.0, *scores] if len(scores) == 1 else scores
            own, sharpness = others.pop(position), self.equation.sharpness
            logs = (Expr("mul", (sharpness, Expr("sub", (other, own)))) for other in others)
            odds = (Expr("exp", (clipped(log, -_LARGEST_LOG, _LARGEST_LOG),)) for log in logs)
            return self.finished(self.write(Expr("div", (1.0, Expr("add", (1.0, *odds))))))
        *labels, last = [self.literal(_plain_label(label)) for label in classes]
        ranked = [cutoff(self.equation), *scores] if len(scores) == 1 else scores
        leads = self.leads([*map(self.write, ranked)])
        return self.finished(self.choice([*zip(leads, labels, strict=True)], last))

    def spellings(self, column: Category) -> list[dict[Any, str]]:
        """Return the levels by their words, by their exact texts and by their numbers.

        As in `find_level`, a word or a number counts only if it is one level's alone.
        """
        words = Counter(map(_word, column.levels))
        numbers = [*map(cells.as_number, column.levels)]
        counts, pairs = Counter(numbers), zip(numbers, column.levels, strict=True)
        own = [level for level in column.levels if words[_word(level)] == 1]
        gaps = {gap: column.fill for gap in map(_word, self.gaps) if gap not in words}
        return [
            gaps | {_word(case(level)): level for case in (str.upper, str) for level in own},
            {level: level for level in column.levels if words[_word(level)] > 1},
            {x: level for x, level in pairs if x is not None and counts[x] == 1},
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

    forms = _LANGUAGES["sql"]

    def finished(self, result: str) -> str:
        labels = {_quoted(label, '"'): label for label in self.labels.values()}
        sources = {name: text for text, name in self.variables.items() if text in labels}
        for text, count in Counter(map(str.lower, sources.values())).items():
            if count > 1:
                raise ValueError(
                    f"Two columns are called {text} but for their capitals, and SQL cannot tell "
                    "them apart. Rename one, and fit again."
                )
        if not sources:
            return result
        result = self.choice([(f"{name} IS NULL", "NULL") for name in self.inputs], result)
        steps = dict.fromkeys(sources, 0)  # the table that defines each variable
        for text, name in self.variables.items():
            steps.setdefault(name, 1 + max(steps.get(word, 0) for word in _WORD.findall(text)))
        query = after = f"\nSELECT {result}\nFROM step{max(steps.values())})"
        for step in range(max(steps.values()), 0, -1):  # each passes on what the next one needs
            needed = {name for name in _WORD.findall(after) if steps.get(name, math.inf) <= step}
            listed = ",\n  ".join(
                f"{text} AS {name}" if steps[name] == step else name
                for text, name in self.variables.items()
                if name in needed
            )
            after = f",\nstep{step} AS MATERIALIZED (SELECT {listed}\n  FROM step{step - 1})"
            query = after + query
        # SQLite takes an absent column's name for text, unless it is in backticks. The others have
        # no backticks, but they nest comments, so only SQLite reads the line that has them.
        safe = (labels[text] for text in sources.values() if not re.search(r"\*/|/\*", text))
        required = ", ".join(["1", *(_quoted(label, "`") for label in safe)])
        return (
            f"(WITH step0({', '.join(sources)}) AS (SELECT {', '.join(sources.values())}\n"
            f"  /* SQLite must find these columns: /* */\n  WHERE 1 IN ({required}) -- */\n){query}"
        )

    def cell(self, name: str) -> str:
        return self.let(_quoted(self.labels[name], '"'), name)

    def literal(self, value: Any) -> str:
        if isinstance(value, float):  # without an exponent it is a decimal, whose products overflow
            return text if "e" in (text := repr(value)) else f"{text.removesuffix('.0')}e0"
        return _quoted(value, "'") if isinstance(value, str) else str(value).upper()

    def clip(self, x: str, form: str, edge: float) -> str:
        """There is no LEAST or GREATEST that all share, so `x` is written twice."""
        if math.isinf(edge):
            return x
        x = x if _WORD.fullmatch(x) else self.let(x, "value")
        return self.let(super().clip(x, form, edge), x.rpartition("_")[0])

    def leads(self, scores: list[str]) -> list[str]:
        tops = scores
        while len(tops) > 1:
            pairs = zip(tops[::2], [*tops[1::2], tops[-1]], strict=False)
            tops = [self.let(self.forms["max"].format(*pair), "top") for pair in pairs]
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

    forms = _LANGUAGES["excel"]

    def __init__(self, equation: Equation, encoding: Encoding, file: Origin | None, headings: Any):
        """The sheet's `headings` start in column A. By default they are the training table's."""
        super().__init__(equation, encoding, file)
        trained = (file.headings or file.columns) if file else self.labels.values()
        self.headings = [*map(str, trained if headings is None else headings)]

    def finished(self, result: str) -> str:
        """Older spreadsheets lack LET, so a formula has it only if it is too long without."""
        texts: dict[str, str] = {}
        for text, name in [*self.variables.items(), (result, "")]:
            texts[name] = plain = _WORD.sub(lambda found: texts.get(found[0], found[0]), text)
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
        from openpyxl.utils import get_column_letter

        if (name := name if name in self.headings else self.labels[name]) not in self.headings:
            raise ValueError(f"The sheet's columns lack {name!r}. {suggest(name, self.headings)}")
        return f"{get_column_letter(self.headings.index(name) + 1)}2"

    def let(self, definition: str, name: str) -> str:
        return super().let(definition, name) if name.endswith((" value", " score")) else definition

    def lookup(self, x: str, table: dict[Any, float], name: str) -> str:
        return f"INDEX({self._array(table.values())},1,1+{x})"

    def literal(self, value: Any) -> str:
        if not isinstance(value, str):
            return repr(value).removesuffix(".0").upper()
        pieces = re.findall(rf"[\x00-\x1f]|[^\x00-\x1f]{{1,{_EXCEL_TEXT // 2}}}", value) or [""]
        return "&".join(f"CHAR({ord(p)})" if "" < p < " " else _quoted(p, '"') for p in pieces)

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


def as_sympy(equation: Equation, *, hold: bool) -> Any:
    """One expression, or a dict of them by class, with its edges if it is to `hold` them."""
    try:
        import sympy
    except ImportError as error:
        raise ImportError("to_sympy() needs SymPy: run `pip install sympy`.") from error

    def clip(x: Any, *edges: Any) -> Any:
        for edge, bound in zip(edges, (sympy.Max, sympy.Min), strict=True):
            x = bound(x, edge, evaluate=False) if edge.is_finite else x
        return x

    # Left to itself SymPy would multiply a centred factor out, and lose digits.
    operations: dict[str, Any] = {
        "add": lambda *terms: sympy.Add(*terms, evaluate=False),
        "mul": lambda *factors: sympy.Mul(*factors, evaluate=False),
        "sub": lambda a, b: a - b,
        "div": lambda a, b: a / b,
        "pow": lambda x, power: x ** sympy.nsimplify(power) if 2 * power % 1 == 0 else x**power,
        "log": sympy.log,
        "exp": lambda x: sympy.exp(x, evaluate=False),
        "clip": clip,
        "greater": lambda x, knot: sympy.Piecewise((1, x > knot), (0, True)),
    }

    def write(node: Any) -> Any:
        if not isinstance(node, Expr):
            return sympy.Float(node)
        if node.op in operations:
            return operations[node.op](*map(write, node.args))
        column = equation.columns[node.args[0]]
        if node.op == "number":
            return sympy.Symbol(column.name)
        levels = [BLANK] if isinstance(column, Number) else [column.levels[i] for i in node.args[1]]
        return sympy.Add(*(sympy.Symbol(f"{column.name}={level}") for level in levels))

    sums = [*map(write, equation.expressions(hold=hold))]
    return dict(zip(equation.labels, sums, strict=True)) if len(sums) > 1 else sums[0]
