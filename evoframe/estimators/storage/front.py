"""A response surface's own fields in a model file: the equations of its front."""

import math
from typing import Any

from evoframe.estimators.candidates import Candidate
from evoframe.estimators.encoding.columns import Category, Column, Number
from evoframe.estimators.equation.model import Equation, Term, plain_factor
from evoframe.estimators.storage.evidence import (
    read_evidence,
    restore_shared,
    write_evidence,
    write_shared,
)
from evoframe.estimators.storage.values import Node
from evoframe.estimators.surface_base import ResponseSurface
from evoframe.problems.surface.factors import Factor, Interval
from evoframe.problems.surface.model import LINKS

_NUMERIC_FORMS = ("linear", "log", "above", "below", "step", "missing")

Columns = dict[str, tuple[int, Column]]  # by name, with their positions


def write_front(model: ResponseSurface) -> dict[str, Any]:
    """The fields that `restore_front` reads."""
    return {
        "chosen": model._chosen,
        "front": [*map(_write_candidate, model._front)],
        **write_shared(model),
    }


def _write_candidate(candidate: Candidate) -> dict[str, Any]:
    equation = candidate.equation
    return {
        "error": candidate.error,
        "loss": candidate.loss,
        "sharpness": candidate.sharpness,
        "link": equation.link,
        "edges": {equation.inputs[at].name: _ends(one) for at, one in equation.edges.items()},
        "limits": _ends(equation.limits),
        "polynomials": [
            [
                {"coefficient": value, "factors": [_write_factor(equation, f) for f in factors]}
                for value, factors in terms
            ]
            for terms in equation.polynomials
        ],
        **write_evidence(candidate),
    }


def _ends(interval: Interval) -> list[float | None]:
    return [end if math.isfinite(end) else None for end in interval]


def _write_factor(equation: Equation, factor: Factor) -> dict[str, Any]:
    fields: dict[str, Any] = {"column": equation.column_of(factor).name, "form": factor.form}
    if factor.form == "levels":
        fields["levels"] = equation.levels_of(factor)
    elif factor.form != "missing":
        fields["knot"] = factor.knot
    if factor.form == "log":
        fields["shift"] = factor.shift
    return fields


def restore_front(model: ResponseSurface, root: Node) -> None:
    """Give its equations to a model that has its encoding and its target."""
    model._front = []
    for row in root["front"].entries():
        figures = row["error"].number(), row["loss"].number(), row["sharpness"].positive()
        candidate = Candidate(_equation(model, row, root["version"].value), *figures)
        model._front.append(read_evidence(candidate, row))
    restore_shared(model, root)
    model._chosen = root["chosen"].of(int)
    root["chosen"].require(0 <= model._chosen < len(model._front), "a position in front")


def _equation(model: ResponseSurface, row: Node, version: int) -> Equation:
    inputs, classes = model._encoding.inputs, model._target.classes
    columns: Columns = {column.name: (at, column) for at, column in enumerate(inputs)}
    read = _first_factor if version == 1 else _factor
    polynomials = tuple(
        tuple(
            Term(
                term["coefficient"].number(),
                tuple(read(factor, columns) for factor in term["factors"].entries()),
            )
            for term in terms.entries()
        )
        for terms in row["polynomials"].entries()
    )
    n_outputs = 1 if classes is None or len(classes) == 2 else len(classes)
    row["polynomials"].require(len(polynomials) == n_outputs, f"{n_outputs} in number")
    links = LINKS if classes is None else ("score" if model.method == "paper" else "logit",)
    if version == 1:
        return Equation(polynomials, inputs, model._target, links[0])

    edges = {}
    for name in row["edges"].of(dict):
        at, column = columns.get(name, (0, None))
        row["edges"].require(isinstance(column, Number), "by the names of numeric columns")
        edges[at] = _interval(row["edges"][name])
    link, limits = row["link"].one_of(links), _interval(row["limits"])
    equation = Equation(polynomials, inputs, model._target, link, edges, limits)
    for factor in equation.factors:
        defined = factor.form != "log" or edges.get(factor.column, Interval()).low > -factor.shift
        row["edges"].require(defined, "such that every logarithm is defined")
    return equation


def _interval(node: Node) -> Interval:
    node.require(len(ends := node.entries()) == 2, "a low and a high edge")
    pairs = zip(ends, Interval(), strict=True)
    interval = Interval(*(endless if end.value is None else end.number() for end, endless in pairs))
    node.require(interval.low <= interval.high, "in rising order")
    return interval


def _factor(node: Node, columns: Columns) -> Factor:
    at, column = columns.get(node["column"].of(str), (0, None))
    node["column"].require(isinstance(column, Number | Category), "one of the columns in use")
    if isinstance(column, Category):
        levels = [level.of(str) for level in node["levels"].entries()]
        known = 0 < len(levels) == len(set(levels) & set(column.levels))
        node["levels"].require(known, "different levels of the column")
        positions = tuple(column.positions[level] for level in levels)
        return Factor(at, node["form"].one_of(["levels"]), levels=positions)
    form = node["form"].one_of(_NUMERIC_FORMS)
    if form == "log":
        return Factor(at, form, node["knot"].positive(), node["shift"].number())
    return Factor(at, form, 0.0 if form == "missing" else node["knot"].number())


def _first_factor(node: Node, columns: Columns) -> Factor:
    """In the first format, a factor is a number's name, or a category's name and a level."""
    name, *levels = [part.of(str) for part in node.entries()] or [""]
    at, column = columns.get(name, (0, None))
    is_level = isinstance(column, Category) and len(levels) == 1 and levels[0] in column.levels
    is_number = isinstance(column, Number) and not levels
    node.require(is_level or is_number, "a number or an indicator of one of the columns")
    assert isinstance(column, Number | Category)
    return plain_factor(at, column, "".join(levels))
