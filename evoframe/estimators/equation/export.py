"""An equation's expressions in other languages: what all share, a Python module, and SymPy."""

import inspect
import math
import re
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple, Self

from evoframe._support.messages import suggest
from evoframe.data.matching import Origin
from evoframe.data.outliers import STORED_NINES
from evoframe.estimators.encoding import cells
from evoframe.estimators.encoding.columns import BLANK, CYCLES, Category, Number
from evoframe.estimators.encoding.encoder import Encoding
from evoframe.estimators.equation.model import Equation
from evoframe.estimators.target import cutoff
from evoframe.problems.surface.expression import Expr

Cases = Sequence[tuple[str, str]]  # conditions, each with its value
_NESTED_SUM = 100  # terms; compilers and databases refuse expressions that are a thousand deep


class Source(NamedTuple):
    """How the table that an export reads is written."""

    labels: dict[str, str]  # the table's own name for each column, such as "0" for x0
    headings: list[str]  # of a sheet, from column A on
    markers: Sequence[str]  # the cells that the user has declared to be missing

    @classmethod
    def of(cls, encoding: Encoding, origin: Any, headings: Sequence[Any] | None) -> Self:
        """Take it from the training table, and from the record of its file if there is one."""
        labels = dict(zip(encoding.names, encoding.labels or encoding.names, strict=True))
        file = None if origin is None else Origin.from_json(origin)
        if headings is None:
            headings = (file.headings or file.columns) if file else [*labels.values()]
        return cls(labels, [*map(str, headings)], file.missing if file else ())

    def cell(self, name: str) -> str:
        """Return the place of a column in row 2 of the sheet."""
        from openpyxl.utils import get_column_letter

        if (name := name if name in self.headings else self.labels[name]) not in self.headings:
            raise ValueError(f"The sheet's columns lack {name!r}. {suggest(name, self.headings)}")
        return f"{get_column_letter(self.headings.index(name) + 1)}2"


class Writer(ABC):
    """Writes expressions in one language. Users' text enters only as quoted literals and names."""

    # How each operation is written, where a language doesn't say otherwise.
    FORMS: ClassVar = {"add": " + ", "sub": "({} - {})", "mul": " * ", "div": "({} / ({}))"}
    FORMS |= {"pow": "POWER({},{})", "log": "LN({})", "exp": "EXP({})", "sum": "\n        + "}

    def __init__(self, equation: Equation, source: Source) -> None:
        self.equation, self.source = equation, source
        self.markers = [marker.strip().lower() for marker in source.markers]
        self.codes = [code for code in map(cells.as_number, self.markers) if code is not None]
        self.variables: dict[str, str] = {}  # from a definition to its name

    def write(self, node: Any) -> str:
        """Write an expression or a number."""
        if not isinstance(node, Expr):
            return self.literal(float(node))
        match node.op, *node.args:
            case "number" | "missing", at:
                column = self.equation.columns[at]
                assert isinstance(column, Number)
                gaps, x = self.number(column)
                fill, value = (column.fill, x) if node.op == "number" else (1, self.write(0))
                filled = self.choice([(gap, self.write(fill)) for gap in gaps], value)
                return self.let(filled, column.name)
            case "levels", at, positions, unseen:
                return self.by_level(at, dict.fromkeys(positions, 1.0) | {-1: unseen})
            case "greater", *sides:
                above = " > ".join(map(self.write, sides))
                return self.let(self.choice([(above, self.write(1))], self.write(0)), "above")
            case "score", total:  # which several classes' probabilities share
                return self.let(self.write(total), "score")
            case "clip", x, low, high:
                return self.clip(self.write(x), low, high)
            case "add", *terms if len(terms) > _NESTED_SUM:
                parts = (terms[at : at + _NESTED_SUM] for at in range(0, len(terms), _NESTED_SUM))
                return self.write(Expr("add", tuple(Expr("add", tuple(one)) for one in parts)))
            case "add", *terms:
                plus = self.FORMS["add" if len(terms) < 3 else "sum"]
                return f"({plus.join(map(self.write, terms))})"
            case "mul", *factors:
                return self.FORMS["mul"].join(map(self.write, factors))
        return self.FORMS[node.op].format(*map(self.write, node.args))

    def by_level(self, at: int, values: dict[int, float]) -> str:
        """Write a function of a category, from its values by position. An unseen level's is −1."""
        column = self.equation.columns[at]
        assert isinstance(column, Category)
        names = CYCLES[column.part.unit] if column.part else ("", *column.levels)
        found = [values.get(column.positions.get(name, -1), 0.0) for name in names]
        keys = range(len(names)) if column.part else names
        return self.lookup(self.level(column), dict(zip(keys, found, strict=True)), column.name)

    def lookup(self, x: str, table: dict[Any, float], name: str) -> str:
        """Write the value that a table has for `x`."""
        keys = defaultdict(list)
        for key, value in table.items():
            keys[value].append(key)
        cases = [(self.among(x, own), self.write(value)) for value, own in keys.items() if value]
        return self.let(self.choice(cases, self.write(0)), name)

    def among(self, x: str, values: Sequence[Any]) -> str:
        """Write the condition that `x` is one of some values."""
        return self.FORMS["in"].format(x, ", ".join(map(self.literal, values)))

    def clip(self, x: str, low: float, high: float) -> str:
        """Write `x`, held within any edge that is finite."""
        for form, edge in (("max", low), ("min", high)):
            x = self.FORMS[form].format(x, self.write(edge)) if math.isfinite(edge) else x
        return x

    def let(self, definition: str, name: str) -> str:
        """Return a variable for a value. Its number keeps it from being any reserved word."""
        stem = "_".join(re.findall("[a-z0-9]+", name.lower()))[:40]
        stem = stem if stem.isidentifier() else f"x{stem}"
        return self.variables.setdefault(definition, f"{stem}_{len(self.variables) + 1}")

    @abstractmethod
    def literal(self, value: Any) -> str:
        """Write a number, a text or a boolean."""

    @abstractmethod
    def choice(self, cases: Cases, otherwise: str) -> str:
        """Write the value that goes with the first condition to hold."""

    @abstractmethod
    def number(self, column: Number) -> tuple[list[str], str]:
        """Write the conditions under which a number is missing, and its value otherwise."""

    @abstractmethod
    def level(self, column: Category) -> str:
        """Write the row's level, or "" for an unseen one. For a date, its place in the cycle."""


def plain_label(label: Any) -> Any:
    """Text, numbers and booleans stay what they are. Any other label becomes its text."""
    if hasattr(label, "dtype") and label.dtype.kind in "biufU":
        label = label.item()
    return label if type(label) in (bool, int, float) else str(label)


_HEADER = '''"""A response surface fitted by evoframe. It needs only Python's standard library.

Each function takes one row: a mapping from column names to values, or a sequence of values in the
fitted order. None, NaN and the texts in GAPS are missing values.
"""
'''
_READERS = '''def read_text(row, name, position):
    if not hasattr(row, "keys"):
        return spell(row[position])
    # A label that is not text, such as 3, was named "x3".
    labels = [name] if name in row else [n for n in row.keys() if name in (str(n), f"x{n}")]
    cell = row[labels[0] if labels else name]
    return spell(getattr(cell, "start_time", cell))


def read_number(text, low=-math.inf, high=math.inf):
    """The number, or None if it is missing. Beyond low and high, a run of nines is."""
    number = as_number(text.lstrip(" <>=≤≥"))
    if text.strip().lower() in GAPS or number in CODES:
        return None
    if number is None:
        raise ValueError(f"A finite number is needed in place of {text!r}.")
    return None if abs(number) in NINES and not low <= number <= high else number


def read_level(text, fill, levels):
    """The level, or "" for one that was not seen in fitting."""
    return find_level(text, levels) or (fill if text.strip().lower() in GAPS else "")'''
_TIME_READERS = '''def read_time(text):
    """A date in ISO form as the local clock showed it, or None if it is missing."""
    if text.strip().lower() in GAPS:
        return None
    return datetime.datetime.fromisoformat(text.strip()).replace(tzinfo=None)


def read_hours(text):
    """A time of day or a duration in hours, or None if it is missing."""
    days, _, clock = text.replace(" days", " day").rpartition(" day")
    if ":" not in clock:
        return read_number(text)
    parts = enumerate(clock.strip(", ").split(":"))
    return 24 * int(days or 0) + sum(float(part) / 60**at for at, part in parts)'''
_TWO_CLASSES = '''def predict(row):
    """The predicted class."""
    return CLASSES[decision_function(row) > CUTOFF]


def predict_proba(row):
    """The probability of each of CLASSES."""
    second = (1 + math.tanh(SHARPNESS * decision_function(row) / 2)) / 2
    return [1 - second, second]'''
_MORE_CLASSES = '''def predict(row):
    """The predicted class."""
    scores = decision_function(row)
    return CLASSES[scores.index(max(scores))]


def predict_proba(row):
    """The probability of each of CLASSES."""
    scores = decision_function(row)
    odds = [math.exp(SHARPNESS * (score - max(scores))) for score in scores]
    return [each / sum(odds) for each in odds]'''


class Python(Writer):
    """A module that needs only the standard library."""

    FORMS = Writer.FORMS | {"pow": "({}) ** {}", "log": "math.log({})", "exp": "math.exp({})"}
    FORMS |= {"max": "max({}, {})", "min": "min({}, {})", "in": "{} in {{{}}}"}

    def module(self, sharpness: float, threshold: float | None) -> str:
        """Write the module, whose functions predict as the estimator's do."""
        classes, sums = (
            self.equation.target.classes,
            [*map(self.write, self.equation.expressions())],
        )
        constants = {
            "GAPS": (*cells.GAPS, *self.markers),
            "CODES": self.codes,
            "NINES": STORED_NINES,
        }
        body = [f"def {'predict' if classes is None else 'decision_function'}(row):"]
        body += [f"{name} = {definition}" for definition, name in self.variables.items()]
        body.append(f"return {sums[0] if len(sums) == 1 else '[' + ', '.join(sums) + ']'}")
        functions = ["\n    ".join(body)]
        if classes is not None:
            constants |= {"CLASSES": [*map(plain_label, classes)], "SHARPNESS": float(sharpness)}
            constants |= {"CUTOFF": cutoff(threshold, sharpness)} if len(sums) == 1 else {}
            functions.append(_TWO_CLASSES if len(sums) == 1 else _MORE_CLASSES)
        has_times = any(one.part or one.kind == "time" for one in self.equation.columns.values())
        head = [_HEADER, *["import datetime"] * has_times, "import math", ""]
        head += [f"{name} = {value!r}" for name, value in constants.items()]
        functions += [_READERS, *[_TIME_READERS] * has_times]
        functions += map(inspect.getsource, (cells.spell, cells.as_number, cells.find_level))
        return "\n\n\n".join(map(str.rstrip, ["\n".join(head), *functions])) + "\n"

    def literal(self, value: Any) -> str:
        return repr(value)

    def choice(self, cases: Cases, otherwise: str) -> str:
        return "".join(f"{value} if {condition} else " for condition, value in cases) + otherwise

    def number(self, column: Number) -> tuple[list[str], str]:
        cell, name = self._cell(column), column.source
        if part := column.part:
            since = f"({cell} - datetime.datetime.fromisoformat('{part.origin}'))"
            return [f"{cell} is None"], f"{since}.days" + f" + {since}.seconds / 86400" * part.timed
        limits = "".join(f", {limit!r}" for limit in column.code_limits if math.isfinite(limit))
        reading = f"read_hours({cell})" if column.kind == "time" else f"read_number({cell}{limits})"
        return [f"{self.let(reading, name)} is None"], self.let(reading, name)

    def level(self, column: Category) -> str:
        cell, name = self._cell(column), column.name
        if column.part is None:
            return self.let(f"read_level({cell}, {column.fill!r}, {column.levels!r})", name)
        unit = column.part.unit
        place = {"month": "month - 1", "weekday": "weekday()", "hour": "hour"}[unit]
        return self.let(f"{cell}.{place} if {cell} else {CYCLES[unit].index(column.fill)}", name)

    def _cell(self, column: Number | Category) -> str:
        position = [one.name for one in self.equation.inputs].index(column.source)
        text = f"read_text(row, {column.source!r}, {position})"
        return self.let(f"read_time({text})", column.source) if column.part else text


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
        is_level = isinstance(column, Category)
        levels = [column.levels[at] for at in node.args[1]] if is_level else [BLANK]
        return sympy.Add(*(sympy.Symbol(f"{column.name}={level}") for level in levels))

    sums = [*map(write, equation.expressions(hold=hold))]
    return dict(zip(equation.labels, sums, strict=True)) if len(sums) > 1 else sums[0]
