"""Equations for people to read: plain text and LaTeX."""

import html
import math
import re
import textwrap
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

from evoframe._support import escape
from evoframe._support.escape import Text
from evoframe.estimators.encoding.columns import Category, Number
from evoframe.estimators.equation.model import Equation
from evoframe.estimators.target import rule
from evoframe.problems.surface.factors import ENDLESS, TEXT, Factor, write
from evoframe.problems.surface.model import LINK_FORMS, Term

PRECISION, CONSTANT = 5, "constant"
_ALL_DIGITS, _LINE = 17, 88
_VERDICTS = {  # by the link, and by the number of sums
    "logit": ("", "The highest score wins. The difference of two scores is their log-odds."),
    "score": (
        "The class named is predicted where the score is positive. It is not log-odds.",
        "The highest score wins. The scores are not log-odds.",
    ),
}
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


class _Formula(NamedTuple):
    heading: str
    opening: str
    summands: list[str]  # each but the first is led by its sign
    closing: str

    def __str__(self) -> str:
        return f"{self.heading} = {self.opening}{' '.join(self.summands)}{self.closing}"


@dataclass
class _Text:
    """Writes an equation's formulas in plain text."""

    equation: Equation
    precision: int | None = PRECISION
    forms, links = TEXT, LINK_FORMS

    def name(self, name: str) -> str:
        return _quoted(name)

    def words(self, words: object) -> str:
        return escape.terminal(words)

    def number(self, number: str) -> str:
        return number

    def power(self, power: str) -> str:
        return power.translate(_SUPERSCRIPTS) if power.isdecimal() else f"^{power}"

    def heading(self, label: object) -> str:
        equation, name = self.equation, self.name(self.equation.target.name or "y")
        kind = "log-odds" if equation.link == "logit" and len(equation.sums) == 1 else "score"
        return name if label is None else f"{self.words(kind)}({name} = {self.words(label)})"

    def formulas(self) -> Iterator[_Formula]:
        """Each sum, with what its link puts around it."""
        equation, minus = self.equation, self.forms["minus"]
        unit = equation.target.spread if equation.link not in LINK_FORMS else 1.0
        # A coefficient of this size would move the output by about its whole spread.
        units = iter((unit / equation.term_scales * (not equation.is_law)).tolist())
        for label, terms in zip(equation.labels, equation.sums, strict=True):
            opening, closing = self.links.get(equation.link, "{}").split("{}")
            summands = []
            if factored := _exponential_law(equation) or _reciprocal_law(equation):
                multiplier, terms = factored
                lead = minus * (multiplier.coefficient < 0) + self.product(multiplier)
                joint = self.forms["times"] * (equation.link == "log")
                opening = lead + joint + opening.removeprefix("1")
                if not terms:
                    opening, summands, closing = "", [lead], ""
            for term in terms:
                sign = minus if term.coefficient < 0 else "+" * bool(summands)
                summands.append(sign + " " * bool(summands) + self.product(term, next(units)))
            yield _Formula(self.heading(label), opening, summands or ["0"], closing)

    def product(self, term: Term, unit: float = 0) -> str:
        """A term without its sign. A `unit` of 0 leaves out a coefficient of 1."""
        size = self.number(digits(abs(term.coefficient), unit, self.precision))
        above, below, join = list[str](), list[str](), self.forms["times"].join
        for factor, count in Counter(term.factors).items():
            power = digits(count * abs(factor.exponent), 1.0, self.precision)
            base = self.factor(factor._replace(exponent=1.0))
            side = above if factor.exponent > 0 else below
            side.append(base + self.power(power) * (power != "1"))
        top = join(above if size == "1" and above and unit == 0 else [size, *above])
        return top + (f"/({join(below)})" if len(below) > 1 else f"/{below[0]}" if below else "")

    def factor(self, factor: Factor) -> str:
        column = self.equation.columns[factor.column]
        # A step's knot may be a value of the column, which rounding would put on the wrong side.
        precision = None if factor.form == "step" else self.precision

        def number(value: float) -> str:
            size = digits(abs(value), getattr(column, "scale", 1.0), precision)
            return self.forms["minus"] * (value < 0) + self.number(size)

        levels = [*map(self.words, self.equation.levels_of(factor))]
        return write(factor.expression(), self.name(column.name), levels, number, self.forms)


class _Latex(_Text):
    forms = TEXT | {
        "sub": "{} - {}",
        "log": r"\log({})",
        "clip": r"\max({1}, {0})",
        "levels": r"[{} \in \{{{}\}}]",
        "missing": r"[{} \text{{ is missing}}]",
        "times": r" \cdot ",
        "minus": "-",
    }
    links = dict.fromkeys(["log", "poisson"], r"\exp\bigl({}\bigr)")
    links |= {"reciprocal": r"1/\bigl({}\bigr)", "sqrt": r"\bigl({}\bigr)^{1/2}"}

    def words(self, words: object) -> str:
        return rf"\text{{{escape.latex(words)}}}"

    def name(self, name: str) -> str:
        return self.words(name)

    def number(self, number: str) -> str:
        mantissa, _, exponent = number.replace("inf", r"\infty").partition("e")
        return rf"{mantissa} \times 10^{{{int(exponent)}}}" if exponent else mantissa

    def power(self, power: str) -> str:
        return f"^{{{power}}}"


def _powers(exponents: Mapping[int, float]) -> tuple[Factor, ...]:
    return tuple(Factor(at, "power", exponent=e) for at, e in sorted(exponents.items()) if e)


def _exponential_law(law: Equation) -> tuple[Term, list[Term]] | None:
    """Write exp(sum) as m·exp(rest), where the logarithms have become the powers of m."""
    logs = {f[0]: c for c, f in law.terms if len(f) == 1 and f[0].form == "log" and not f[0].shift}
    rest = [term for term in law.terms if len(term.factors) > 1 or {*term.factors} - logs.keys()]
    level = sum(term.coefficient for term in law.terms if not term.factors)
    level -= sum(power * math.log(log.knot) for log, power in logs.items())
    if law.link == "log" and (law.is_law or (logs and not rest)) and abs(level) < 700:
        return Term(math.exp(level), _powers({log.column: logs[log] for log in logs})), rest
    return None


def _reciprocal_law(law: Equation) -> tuple[Term, list[Term]] | None:
    """Write 1/sum as m/rest, with no negative power in the rest."""
    if not (law.is_law and law.link == "reciprocal"):
        return None
    own = [{one.column: one.exponent for one in term.factors} for term in law.terms]
    lifts = {at: -min(one.get(at, 0.0) for one in own) for at in law.columns}
    lead = max(law.terms, key=lambda term: (term.coefficient > 0, -len(term.factors))).coefficient
    rest = [
        Term(term.coefficient / lead, _powers({at: one.get(at, 0) + lifts[at] for at in lifts}))
        for term, one in zip(law.terms, own, strict=True)
    ]
    return Term(1 / lead, _powers(lifts)), sorted(rest, key=lambda term: term.coefficient != 1)


def as_text(equation: Equation, precision: int | None) -> str:
    """A line for each sum, or for each term of a long one, and how to read them."""
    lines = []
    for formula in _Text(equation, precision).formulas():
        heading, opening, summands, closing = formula
        tall = "\n    ".join([f"{heading} = {opening}".rstrip(), *summands]) + "\n)" * bool(closing)
        lines.append(tall if len(str(formula)) > _LINE else str(formula))
    return "\n".join([*lines, *_reading(equation)])


def as_line(equation: Equation) -> str:
    """All of it on one line, for a table."""
    return "; ".join(map(str, _Text(equation).formulas()))


def as_latex(equation: Equation, precision: int | None) -> str:
    """An amsmath ``align*`` environment with a line for each term, and one for each edge."""
    latex = _Latex(equation, precision)
    formulas = [
        f"{heading} ={{}}& {opening}" + " \\\\\n  & ".join(summands) + closing
        for heading, opening, summands, closing in latex.formulas()
    ]
    for name, *ends in _held(equation):
        edges = ", ".join(map(latex.number, ends))
        formulas.append(rf"{latex.name(name)} &\text{{ is held within }} [{edges}]")
    comments = [f"% {sentence}" for sentence in _reading(equation)]
    return "\n".join([r"\begin{align*}", " \\\\\n".join(formulas), r"\end{align*}", *comments])


def holding(equation: Equation) -> list[str]:
    """A line for each input that is held within edges, and for a prediction that is."""
    return [
        f"{_quoted(name)}: " + (f"from {low} up" if high == "inf" else f"{low} to {high}")
        for name, low, high in _held(equation)
    ]


def _held(equation: Equation) -> list[tuple[str, str, str]]:
    held = [(equation.inputs[at].name, edges) for at, edges in equation.edges.items()]
    held += [(equation.target.name or "y", equation.limits)] * (equation.limits != ENDLESS)
    return [(name, digits(low, 1, None), digits(high, 1, None)) for name, (low, high) in held]


def term_names(equation: Equation) -> list[str]:
    """The terms without coefficients or centres, led by their class if there are several."""
    several, origins = len(equation.sums) > 1, {"linear": 0.0, "log": 1.0}

    def name(term: Term) -> str:
        factors = (one._replace(knot=origins.get(one.form, one.knot)) for one in term.factors)
        return _Text(equation).product(Term(1.0, (*factors,))) if term.factors else CONSTANT

    return [
        f"{escape.terminal(label)}: " * several + name(term)
        for label, terms in zip(equation.labels, equation.sums, strict=True)
        for term in terms
    ]


def imputation(column: Number | Category) -> str:
    """The column's name, and what stands in for its missing cells."""
    fill = digits(column.fill, column.scale) if isinstance(column, Number) else column.fill
    return f"{_quoted(column.name)} = {escape.terminal(fill)}"


def _reading(equation: Equation) -> list[str]:
    """What the headings and the names leave unsaid."""
    origins = [
        f"{_quoted(column.name)} counts the days since {column.part.origin}."
        for column in equation.columns.values()
        if isinstance(column, Number) and column.part
    ]
    origins += [
        f"Beyond {last:g}, {_quoted(equation.inputs[column].name)} is held, and the sum moves by "
        f"{step:.5g} and then by {slope:.5g} a day."
        for column, last, step, slope, _ in equation.trends
    ]
    if equation.threshold is not None:
        caveat = ["The score is not log-odds."] * (equation.link == "score")
        return [*origins, *caveat, rule(equation.labels[0], equation.threshold)]
    verdict = _VERDICTS.get(equation.link, ("", ""))[len(equation.sums) > 1]
    return [*origins, verdict] if verdict else origins


class NotedTable(pd.DataFrame):
    """A DataFrame that prints in any encoding, above the sentences in ``attrs["notes"]``."""

    @property
    def _constructor(self) -> type["NotedTable"]:
        return NotedTable

    def __repr__(self) -> str:
        notes = [textwrap.fill(note, 100) for note in self.attrs.get("notes", ())]
        # pandas would cut the middle columns, which hold the errors and the intervals.
        body = self.to_string(float_format="{:.5g}".format) if notes else super().__repr__()
        return str(Text("\n".join([body, *notes])))

    def to_string(self, *arguments: Any, **options: Any) -> Any:
        text = super().to_string(*arguments, **options)
        return text and Text(text)

    def _repr_html_(self) -> str | None:
        notes = "".join(f"<p>{html.escape(note)}</p>" for note in self.attrs.get("notes", ()))
        table = super()._repr_html_()  # type: ignore[misc,unused-ignore]
        return table and table + notes
