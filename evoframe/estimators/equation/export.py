"""Equations for programs to use: a stand-alone Python module, and SymPy expressions."""

import builtins
import inspect
import keyword
import math
import re
from collections import Counter
from typing import Any

from evoframe.estimators.encoding import cells
from evoframe.estimators.encoding.columns import BLANK, CYCLES, Category, Number
from evoframe.estimators.equation.model import Equation
from evoframe.estimators.target import cutoff
from evoframe.problems.surface.expression import TEXT, write
from evoframe.problems.surface.factors import Factor, Interval
from evoframe.problems.surface.model import Term

_HEADER = '''"""A response surface fitted by evoframe. It needs only Python's standard library.

Each function takes one row: a mapping from column names to values, or a sequence of values in the
fitted order. None, NaN and blank text are missing values.
"""

import datetime
import math'''

_READERS = """def read_cell(row, name, position):
    if not hasattr(row, "keys"):
        return row[position]
    if name not in row:  # a label that is not text, such as 3, was named "x3"
        for label in row.keys():
            if not isinstance(label, str) and name in (str(label), f"x{label}"):
                return row[label]
    return row[name]


def read_number(row, name, position, fill):
    cell = read_cell(row, name, position)
    if not spell(cell):
        return fill
    number = as_number(cell) if isinstance(cell, str) else float(cell)
    if number is None or math.isinf(number):
        raise ValueError(f"Column {name!r} must hold a finite number, not {cell!r}.")
    return number"""

_LEVEL_READER = '''def read_level(row, name, position, fill, levels):
    """The row's level, or None for one that was not seen in fitting."""
    return find_level(spell(read_cell(row, name, position)) or fill, levels)'''

_DATE_READERS = '''def read_time(row, name, position):
    """A date or its ISO text as the local clock showed it, or None if it is missing."""
    cell = read_cell(row, name, position)
    text = spell(getattr(cell, "start_time", cell)).strip()
    return datetime.datetime.fromisoformat(text).replace(tzinfo=None) if text else None


def read_days(row, name, position, fill, origin, timed):
    time = read_time(row, name, position)
    if time is None:
        return fill
    elapsed = time - datetime.datetime.fromisoformat(origin)
    return elapsed.days + timed * elapsed.seconds / 86400


def read_cycle(row, name, position, fill, unit, names):
    time = read_time(row, name, position)
    if time is None:
        return fill
    return names[{"month": time.month - 1, "weekday": time.weekday(), "hour": time.hour}[unit]]'''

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

_HOLDER = '''def hold(value, low, high):
    """Beyond these edges, the model saw nothing."""
    return min(max(value, low), high)'''

_FORMS = {
    **TEXT,
    "sub": "{} - {}",
    "log": "math.log({})",
    "greater": "({} > {})",
    "level": "({} == {})",
    "levels": "({} in ({}))",
    "missing": "(not spell(read_cell(row, {})))",
}
_OWN_NAMES = (
    "row",
    "math",
    "hold",
    "spell",
    "read_cell",
    "read_number",
    "read_level",
    "total",
    "read_days",
    "read_cycle",
)
_TAKEN = {*dir(builtins), *keyword.kwlist, *_OWN_NAMES}


def as_python(equation: Equation, sharpness: float, threshold: float | None) -> str:
    """A module that predicts as the estimator does. Users' text enters only through `repr`."""
    classes = equation.target.classes
    columns = equation.columns.values()
    has_levels = any(isinstance(column, Category) and not column.part for column in columns)
    has_dates = any(column.part for column in columns)
    helpers: list[Any] = [cells.spell, cells.as_number, *[cells.find_level] * has_levels]
    header = _HEADER if has_dates else _HEADER.replace("import datetime\n", "")
    sections = [header, _formula(equation)]
    if classes is not None:
        labels = ", ".join(repr(plain_label(label)) for label in classes)
        sections[0] += f"\n\nCLASSES = [{labels}]\nSHARPNESS = {sharpness!r}  # score to log-odds"
        if len(classes) == 2:
            score = cutoff(threshold, sharpness)
            sections[0] += (
                f"\nCUTOFF = {score!r}  # the score at a probability of {threshold or 0.5}"
            )
        sections.append(_TWO_CLASSES if len(classes) == 2 else _MORE_CLASSES)
    is_held = bool(equation.edges) or equation.limits != Interval()
    sections += [
        *[_HOLDER] * is_held,
        _READERS,
        *[_LEVEL_READER] * has_levels,
        *[_DATE_READERS] * has_dates,
    ]
    sections += [inspect.getsource(helper).rstrip() for helper in helpers]
    return "\n\n\n".join(sections) + "\n"


def _formula(equation: Equation) -> str:
    variables = _variables(equation.columns)
    if equation.target.classes is None:
        lines = ["def predict(row):", '    """The predicted value."""']
    elif len(equation.sums) == 1:
        lines = ["def decision_function(row):", '    """Above CUTOFF for the second of CLASSES."""']
    else:
        lines = ["def decision_function(row):", '    """A score for each of CLASSES."""']
    for at, column in equation.columns.items():
        value = _held(_reading(column, _cell(equation, at)), equation.edges.get(at, Interval()))
        lines.append(f"    {variables[at]} = {value}")
    # A list, because the compiler cannot nest thousands of additions.
    sums = [
        "sum([\n"
        + "".join(f"        {_product(equation, term, variables)},\n" for term in terms)
        + "    ])"
        for terms in equation.sums
    ]
    lines.append(f"    total = {sums[0] if len(sums) == 1 else '[' + ', '.join(sums) + ']'}")
    result = "math.exp(min(total, 700))" if equation.is_exponential else "total"
    return "\n".join([*lines, f"    return {_held(result, equation.limits)}"])


def _cell(equation: Equation, at: int) -> str:
    """The name and the position under which a row holds an input."""
    column = equation.columns[at]
    if column.part:
        at = [one.name for one in equation.inputs].index(column.source)
    return f"{column.source!r}, {at}"


def _reading(column: Number | Category, cell: str) -> str:
    arguments, part = f"row, {cell}, fill={column.fill!r}", column.part
    if part is None and isinstance(column, Category):
        return f"read_level({arguments}, levels={column.levels!r})"
    if part is None:
        return f"read_number({arguments})"
    if part.unit in CYCLES:
        return f"read_cycle({arguments}, unit={part.unit!r}, names={CYCLES[part.unit]!r})"
    return f"read_days({arguments}, origin='{part.origin}', timed={part.timed})"


def _held(value: str, edges: Interval) -> str:
    low, high = (repr(edge).replace("inf", "math.inf") for edge in edges)
    return value if edges == Interval() else f"hold({value}, {low}, {high})"


def _variables(columns: dict[int, Number | Category]) -> dict[int, str]:
    """A distinct, harmless identifier for each column, as near its name as may be."""
    variables, taken = {}, set(_TAKEN)
    for at, column in columns.items():
        stem = "_".join(re.findall("[a-z0-9]+", column.name.lower()))[:40]
        stem = variable = stem if stem.isidentifier() else f"x{stem}"
        number = 1
        while variable in taken:
            number += 1
            variable = f"{stem}_{number}"
        taken.add(variable)
        variables[at] = variable
    return variables


def _product(equation: Equation, term: Term, variables: dict[int, str]) -> str:
    pieces = [repr(term.coefficient)]
    for factor, power in Counter(term.factors).items():
        x = variables[factor.column]
        if factor.form == "missing":
            x = _cell(equation, factor.column)
        piece = write(
            factor.expression(), x, [*map(ascii, equation.levels_of(factor))], repr, _FORMS
        )
        pieces.append(piece if power == 1 else f"{piece} ** {power}")
    return " * ".join(pieces)


def plain_label(label: Any) -> Any:
    """Text, numbers and booleans stay what they are. Any other label becomes its text."""
    if hasattr(label, "dtype") and label.dtype.kind in "biufU":
        label = label.item()
    return label if type(label) in (bool, int, float) else str(label)


def as_sympy(equation: Equation, *, hold: bool) -> Any:
    """One expression, or a dict of them by class, with its edges if it is to `hold` them."""
    try:
        import sympy
    except ImportError as error:
        raise ImportError("to_sympy() needs SymPy: run `pip install sympy`.") from error

    def held(value: Any, edges: Interval) -> Any:
        for edge, bound in zip(edges, (sympy.Max, sympy.Min), strict=True):
            if hold and math.isfinite(edge):
                value = bound(value, sympy.Float(edge), evaluate=False)
        return value

    def expression(factor: Factor) -> Any:
        name, knot = equation.column_of(factor).name, sympy.Float(factor.knot)
        x = held(sympy.Symbol(name), equation.edges.get(factor.column, Interval()))
        match factor.form:
            case "linear":
                return x - knot if factor.knot else x
            case "log":
                return sympy.log((x + sympy.Float(factor.shift) if factor.shift else x) / knot)
            case "above" | "below":
                return sympy.Max(
                    0, x - knot if factor.form == "above" else knot - x, evaluate=False
                )
            case "step":
                return sympy.Piecewise((1, sympy.Symbol(name) > knot), (0, True))
        levels = equation.levels_of(factor) or [BLANK]
        return sympy.Add(*(sympy.Symbol(f"{name}={level}") for level in levels))

    def product(term: Term) -> Any:
        powers = [expression(factor) ** power for factor, power in Counter(term.factors).items()]
        # Left to itself SymPy would multiply a centred factor out, and lose digits.
        return sympy.Mul(sympy.Float(term.coefficient), *powers, evaluate=False)

    sums = [sympy.Add(*map(product, terms), evaluate=False) for terms in equation.sums]
    if len(sums) > 1:
        return dict(zip(equation.labels, sums, strict=True))
    mean = sympy.exp(sums[0], evaluate=False) if equation.is_exponential else sums[0]
    return held(mean, equation.limits)
