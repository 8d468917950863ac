"""Equations for people to read: plain text and LaTeX."""

import math
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from evoframe._support import escape
from evoframe.estimators.encoding.columns import Category, Number
from evoframe.estimators.encoding.encoder import Feature
from evoframe.estimators.equation.model import Equation, Term

PRECISION = 5
CONSTANT = "constant"

_ALL_DIGITS = 17
_LINE = 88
_SUPERSCRIPTS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
_PLAIN_NAME = re.compile(r"[^\W\d][\w .()-]*")
_LIKE_ARITHMETIC = re.compile(rf" -|- | $|[⁰¹²³⁴-⁹]|^{CONSTANT}$")


def digits(value: float, unit: float, precision: int | None = PRECISION) -> str:
    """`value` to `precision` significant digits, and more where it dwarfs `unit`."""
    if precision is not None and value:
        surplus = math.log10(abs(value)) - math.log10(unit) if 0 < unit < math.inf else 0
        shown = min(precision + max(math.floor(surplus), 0), _ALL_DIGITS)
        value = float(f"{value:.{shown}g}")
    return repr(value).removesuffix(".0")


def _quoted(name: str) -> str:
    """Put backticks round a name that could be read as part of the formula."""
    plain = _PLAIN_NAME.fullmatch(name) and not _LIKE_ARITHMETIC.search(name)
    return name if plain else f"`{escape.terminal(name)}`"


@dataclass(frozen=True)
class _Notation:
    """How one format writes the pieces of a formula."""

    name: Callable[[str], str]
    words: Callable[[object], str]
    number: Callable[[str], str]
    power: Callable[[int], str]
    minus: str
    times: str

    def heading(self, equation: Equation, label: object) -> str:
        name = self.name(equation.target.name or "y")
        if equation.target.classes is None:
            return name
        kind = "log-odds" if equation.log_odds and len(equation.polynomials) == 1 else "score"
        return f"{self.words(kind)}({name} = {self.words(label)})"

    def summands(self, terms: tuple[Term, ...], spread: float, precision: int | None) -> list[str]:
        """The terms, each but the first led by its sign."""
        summands: list[str] = []
        for coefficient, factors in terms:
            # A coefficient of this size would move the output by about its whole spread.
            unit = spread * math.prod(1 / factor.scale for factor in factors)
            size = self.number(digits(abs(coefficient), unit, precision))
            body = self.times.join([size, *self.factors(factors, precision)])
            if summands:
                summands.append(f"{self.minus if coefficient < 0 else '+'} {body}")
            else:
                summands.append(f"{self.minus if coefficient < 0 else ''}{body}")
        return summands or ["0"]

    def factors(
        self, factors: tuple[Feature, ...], precision: int | None, *, centred: bool = True
    ) -> list[str]:
        return [
            self._factor(factor, precision, centred) + (self.power(power) if power > 1 else "")
            for factor, power in Counter(factors).items()
        ]

    def _factor(self, factor: Feature, precision: int | None, centred: bool) -> str:
        name = self.name(factor.column.name)
        if factor.level:
            return f"[{name} = {self.words(factor.level)}]"
        if not (centred and factor.centre):
            return name
        centre = self.number(digits(abs(factor.centre), factor.scale, precision))
        return f"({name} {self.minus if factor.centre > 0 else '+'} {centre})"


def _latex_words(words: object) -> str:
    return rf"\text{{{escape.latex(words)}}}"


def _latex_number(number: str) -> str:
    mantissa, _, exponent = number.partition("e")
    return rf"{mantissa} \times 10^{{{int(exponent)}}}" if exponent else mantissa


_TEXT = _Notation(
    _quoted, escape.terminal, str, lambda power: str(power).translate(_SUPERSCRIPTS), "−", "·"
)
_LATEX = _Notation(_latex_words, _latex_words, _latex_number, "^{{{}}}".format, "-", r" \cdot ")


def as_text(equation: Equation, precision: int | None = PRECISION) -> str:
    """A line for each polynomial, or for each term of a long one, and how to read them."""
    lines = []
    for heading, summands in _formulas(equation, _TEXT, precision):
        line = f"{heading} = {' '.join(summands)}"
        lines.append(line if len(line) <= _LINE else "\n    ".join([f"{heading} =", *summands]))
    return "\n".join([*lines, *_reading(equation)])


def as_line(equation: Equation) -> str:
    """All of it on one line, for a table."""
    formulas = _formulas(equation, _TEXT, PRECISION)
    return "; ".join(f"{heading} = {' '.join(summands)}" for heading, summands in formulas)


def as_latex(equation: Equation, precision: int | None = PRECISION) -> str:
    """An amsmath ``align*`` environment with a line for each term."""
    formulas = [
        f"{heading} ={{}}& " + " \\\\\n  & ".join(summands)
        for heading, summands in _formulas(equation, _LATEX, precision)
    ]
    comments = [f"% {sentence}" for sentence in _reading(equation)]
    return "\n".join([r"\begin{align*}", " \\\\\n".join(formulas), r"\end{align*}", *comments])


def term_names(equation: Equation) -> list[str]:
    """The terms without coefficients or centres, led by their class if there are several."""
    several = len(equation.polynomials) > 1
    return [
        (f"{escape.terminal(label)}: " if several else "")
        + ("·".join(_TEXT.factors(term.factors, None, centred=False)) or CONSTANT)
        for label, terms in zip(equation.labels, equation.polynomials, strict=True)
        for term in terms
    ]


def imputation(column: Number | Category) -> str:
    """The column's name, and what stands in for its missing cells."""
    fill = digits(column.fill, column.scale) if isinstance(column, Number) else column.fill
    return f"{_quoted(column.name)} = {escape.terminal(fill)}"


def _formulas(
    equation: Equation, notation: _Notation, precision: int | None
) -> list[tuple[str, list[str]]]:
    spread = equation.target.spread
    return [
        (notation.heading(equation, label), notation.summands(terms, spread, precision))
        for label, terms in zip(equation.labels, equation.polynomials, strict=True)
    ]


def _reading(equation: Equation) -> list[str]:
    """What the headings leave unsaid."""
    if len(equation.polynomials) > 1:
        if equation.log_odds:
            return ["The highest score wins. The difference of two scores is their log-odds."]
        return ["The highest score wins. The scores are not log-odds."]
    if equation.target.classes is None or equation.log_odds:
        return []
    return ["The class named is predicted where the score is positive. It is not log-odds."]
