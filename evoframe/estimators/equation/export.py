"""An equation's expressions in other languages: what all share, a Python module, and SymPy."""

import inspect
import math
import re
import tomllib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from importlib.resources import files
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

LANGUAGES = tomllib.loads(files(__package__).joinpath("languages.toml").read_text("utf-8"))
Cases = Sequence[tuple[str, str]]  # conditions, each with its value
_EMBEDDED = "spell", "as_number", "find_level"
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

    forms: ClassVar[dict[str, str]]

    def __init__(self, equation: Equation, source: Source) -> None:
        self.equation, self.source = equation, source
        self.markers = [marker.strip().lower() for marker in source.markers]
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
                return self.clip(self.write(x), low, high)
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
                listed = (*cells.GAPS, *self.markers) if reading == "gaps" else STORED_NINES
                return ", ".join(map(self.literal, listed))
            case "origin" if column.part:
                return str(column.part.origin.toordinal())
            case "low" | "high" if isinstance(column, Number):
                sign = -1 if reading == "low" else 1
                codes = [code for code in column.codes if sign * code > 0]
                return self.write(min(codes, key=abs, default=sign * 1e99))
        parts = {
            name: self.read(name, column) for name in re.findall(r"{(\w+)}", self.forms[reading])
        }
        return self.let(self.forms[reading].format(**parts), f"{column.source} {reading}")

    def value(self, column: Number | Category, is_missing: bool = False) -> str:
        """Write a number, or a date's place in a cycle, with its gaps filled, or if it has one."""
        part, gaps = column.part, [self.read("gap", column)]
        reading = part.unit if part else column.kind
        x = self.read(
            "timed_days" if part and part.timed and reading == "days" else reading, column
        )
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

    def clip(self, x: str, low: float, high: float) -> str:
        """Write `x`, held within any edge that is finite."""
        for form, edge in (("max", low), ("min", high)):
            x = self.forms[form].format(x, self.write(edge)) if math.isfinite(edge) else x
        return x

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

    @abstractmethod
    def choice(self, cases: Cases, otherwise: str) -> str:
        """Write the value that goes with the first condition to hold."""

    @abstractmethod
    def level(self, column: Category) -> str:
        """Write the row's level, as `lookup` takes it."""


def plain_label(label: Any) -> Any:
    """Text, numbers and booleans stay what they are. Any other label becomes its text."""
    if hasattr(label, "dtype") and label.dtype.kind in "biufU":
        label = label.item()
    return label if type(label) in (bool, int, float) else str(label)


class Python(Writer):
    """A module that needs only the standard library."""

    forms = LANGUAGES["python"]

    def module(self, sharpness: float, threshold: float | None) -> str:
        """Write the module, whose functions predict as the estimator's do."""
        classes, forms = self.equation.target.classes, self.forms
        first, *others = map(self.write, self.equation.expressions())
        body = [f"def {'predict' if classes is None else 'decision_function'}(row):"]
        body += [f"{name} = {definition}" for definition, name in self.variables.items()]
        body.append(f"return [{', '.join([first, *others])}]" if others else f"return {first}")
        functions = ["\n    ".join(body), forms["readers"]]
        functions += [inspect.getsource(getattr(cells, name)) for name in _EMBEDDED]
        constants: dict[str, Any] = {"GAPS": (*cells.GAPS, *self.markers), "NINES": STORED_NINES}
        if classes is not None:
            constants |= {"CLASSES": [*map(plain_label, classes)], "SHARPNESS": float(sharpness)}
            constants |= {} if others else {"CUTOFF": cutoff(threshold, sharpness)}
            functions.insert(1, forms["several_scores" if others else "one_score"])
        has_dates = any(column.part for column in self.equation.columns.values())
        head = [forms["header"], *["import datetime"] * has_dates, "import math", ""]
        head += [f"{name} = {value!r}" for name, value in constants.items()]
        return "\n\n\n".join(map(str.rstrip, ["\n".join(head), *functions])) + "\n"

    def choice(self, cases: Cases, otherwise: str) -> str:
        return "".join(f"{value} if {condition} else " for condition, value in cases) + otherwise

    def level(self, column: Category) -> str:
        found = f"find_level({self.read('written', column)}, {column.levels!r})"
        other = self.choice([(self.read("gap", column), repr(column.fill))], "''")
        return self.let(f"{found} or ({other})", column.name)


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
