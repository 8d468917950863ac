"""Equations for programs to use: a stand-alone Python module, and SymPy expressions."""

import builtins
import inspect
import keyword
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from evoframe.estimators.encoding import cells
from evoframe.estimators.encoding.columns import Category, Number
from evoframe.estimators.encoding.encoder import Feature
from evoframe.estimators.equation.model import Equation, Term

_HEADER = '''"""A response surface fitted by evoframe. It needs only Python's standard library.

Each function takes one row: a mapping from column names to values, or a sequence of values in the
fitted order. None, NaN and blank text are missing values.
"""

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

_TWO_CLASSES = '''def predict(row):
    """The predicted class."""
    return CLASSES[decision_function(row) > 0]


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

_TAKEN = {*dir(builtins), *keyword.kwlist, "row", "read_number", "read_level"}


def as_python(equation: Equation, names: Sequence[str], sharpness: float) -> str:
    """A module that predicts as the estimator does. Users' text enters only through `repr`."""
    classes = equation.target.classes
    has_levels = any(isinstance(column, Category) for column in equation.columns)
    helpers: list[Any] = [cells.spell, cells.as_number, *[cells.find_level] * has_levels]
    sections = [_HEADER, _formula(equation, names)]
    if classes is not None:
        labels = ", ".join(_literal(label) for label in classes)
        sections[0] += f"\n\nCLASSES = [{labels}]\nSHARPNESS = {sharpness!r}  # score to log-odds"
        sections.append(_TWO_CLASSES if len(classes) == 2 else _MORE_CLASSES)
    sections += [_READERS, *[_LEVEL_READER] * has_levels]
    sections += [inspect.getsource(helper).rstrip() for helper in helpers]
    return "\n\n\n".join(sections) + "\n"


def _formula(equation: Equation, names: Sequence[str]) -> str:
    variables = _variables(equation.columns)
    if equation.target.classes is None:
        lines = ["def predict(row):", '    """The predicted value."""']
    elif len(equation.polynomials) == 1:
        lines = ["def decision_function(row):", '    """Positive for the second of CLASSES."""']
    else:
        lines = ["def decision_function(row):", '    """A score for each of CLASSES."""']
    for column, variable in variables.items():
        arguments = f"row, {column.name!r}, {names.index(column.name)}, fill={column.fill!r}"
        if isinstance(column, Number):
            lines.append(f"    {variable} = read_number({arguments})")
        else:
            lines.append(f"    {variable} = read_level({arguments}, levels={column.levels!r})")
    # A list, because the compiler cannot nest thousands of additions.
    sums = [
        "sum([\n" + "".join(f"        {_product(term, variables)},\n" for term in terms) + "    ])"
        for terms in equation.polynomials
    ]
    lines.append(f"    return {sums[0] if len(sums) == 1 else '[' + ', '.join(sums) + ']'}")
    return "\n".join(lines)


def _variables(columns: Sequence[Number | Category]) -> dict[Number | Category, str]:
    """A distinct, harmless identifier for each column, as near its name as may be."""
    variables, taken = {}, set(_TAKEN)
    for column in columns:
        stem = "_".join(re.findall("[a-z0-9]+", column.name.lower()))[:40]
        stem = variable = stem if stem.isidentifier() else f"x{stem}"
        number = 1
        while variable in taken:
            number += 1
            variable = f"{stem}_{number}"
        taken.add(variable)
        variables[column] = variable
    return variables


def _product(term: Term, variables: dict[Number | Category, str]) -> str:
    pieces = [repr(term.coefficient)]
    for factor, power in Counter(term.factors).items():
        piece = variables[factor.column]
        if factor.level:
            piece = f"({piece} == {factor.level!r})"
        elif factor.centre:
            piece = f"({piece} {'-' if factor.centre > 0 else '+'} {abs(factor.centre)!r})"
        pieces.append(piece if power == 1 else f"{piece} ** {power}")
    return " * ".join(pieces)


def _literal(label: Any) -> str:
    """Text, numbers and booleans stay what they are. Any other label becomes its text."""
    if hasattr(label, "dtype") and label.dtype.kind in "biufU":
        label = label.item()
    return repr(label if type(label) in (bool, int, float) else str(label))


def as_sympy(equation: Equation) -> Any:
    """One expression, or a dict of them by class."""
    try:
        import sympy
    except ImportError as error:
        raise ImportError("to_sympy() needs SymPy: run `pip install sympy`.") from error

    def factor(feature: Feature) -> Any:
        symbol = sympy.Symbol(feature.name(feature.column.name))
        return symbol - sympy.Float(feature.centre) if feature.centre else symbol

    def product(term: Term) -> Any:
        powers = [factor(feature) ** power for feature, power in Counter(term.factors).items()]
        # Left to itself SymPy would multiply a centred factor out, and lose digits.
        return sympy.Mul(sympy.Float(term.coefficient), *powers, evaluate=False)

    sums = [sympy.Add(*map(product, terms), evaluate=False) for terms in equation.polynomials]
    return sums[0] if len(sums) == 1 else dict(zip(equation.labels, sums, strict=True))
