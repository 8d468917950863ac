"""The fields of a model file behind coefficient tables, intervals and the search for settings."""

import math
from typing import Any

import numpy as np

from evoframe.estimators.candidates import Candidate
from evoframe.estimators.encoding.columns import Category, Number
from evoframe.estimators.equation.intervals import SCORES, Curve
from evoframe.estimators.equation.refit import Refit
from evoframe.estimators.equation.region import Region
from evoframe.estimators.storage.values import Node
from evoframe.estimators.surface_base import ResponseSurface


def write_evidence(candidate: Candidate) -> dict[str, Any]:
    """The optional fields of one row of the front."""
    fields: dict[str, Any] = {}
    if (fit := candidate.refit) is not None:
        known = {name: _with_nulls(getattr(fit, name)) for name in ("estimates", "std_errors")}
        fields["refit"] = fit._asdict() | known
        fields["refit"]["covariance"] = None if fit.covariance is None else fit.covariance.tolist()
    if candidate.quantiles is not None:
        fields["quantiles"] = candidate.quantiles.tolist()
    return fields


def read_evidence(candidate: Candidate, row: Node) -> Candidate:
    """Undo `write_evidence`."""
    if "refit" in row.value:
        candidate = candidate._replace(refit=_refit(row["refit"], candidate.equation.n_terms))
    if "quantiles" in row.value:
        candidate = candidate._replace(quantiles=_rising(row["quantiles"], len(SCORES)))
    return candidate


def write_shared(model: ResponseSurface) -> dict[str, Any]:
    """The optional fields that all rows of the front share."""
    names = [column.name for column in model._encoding.inputs]
    fields: dict[str, Any] = {}
    if model._curves:
        fields["spread"] = [
            {"column": None if at is None else names[at], "knots": x.tolist(), "values": y.tolist()}
            for at, x, y in model._curves
        ]
    if region := model._region:
        fields["region"] = {
            "columns": [names[at] for at in region.inputs],
            "centres": region.centres.tolist(),
            "covariance": region.covariance.tolist(),
            "reach": region.reach,
        }
    return fields


def restore_shared(model: ResponseSurface, root: Node) -> None:
    """Undo `write_shared`."""
    inputs = {column.name: (at, column) for at, column in enumerate(model._encoding.inputs)}

    def position(node: Node, kind: Any) -> int:
        at, column = inputs.get(node.of(str), (0, None))
        is_known = isinstance(column, kind) and math.isfinite(getattr(column, "high", 0))
        node.require(is_known, "one of the columns in use")
        return at

    def curve(node: Node) -> Curve:
        column, knots = node["column"], _rising(node["knots"], None)
        at = None if column.value is None else position(column, Number | Category)
        return Curve(at, knots, node["values"].array(len(knots)))

    model._curves = [*map(curve, root["spread"].entries())] if "spread" in root.value else []
    model._region = None
    if "region" in root.value:
        node = root["region"]
        numbers = tuple(position(name, Number) for name in node["columns"].entries())
        covariance = node["covariance"].array(len(numbers), len(numbers))
        node["covariance"].require(np.linalg.eigvalsh(covariance)[0] > 0, "positive definite")
        centres = node["centres"].array(None, len(numbers))
        model._region = Region(numbers, centres, covariance, node["reach"].positive())


def _with_nulls(values: np.ndarray) -> list[float | None]:
    return [value if math.isfinite(value) else None for value in values.tolist()]


def _refit(node: Node, n_terms: int) -> Refit:
    def numbers(field: Node) -> np.ndarray:
        field.require(len(entries := field.entries()) == n_terms, "one for each term")
        return np.array([math.nan if one.value is None else one.number() for one in entries])

    def count(field: Node) -> int:
        field.require(0 <= field.of(int) < 2**53, "a count")
        return field.value

    separated = tuple(map(count, node["separated"].entries()))
    node["separated"].require(all(at < n_terms for at in separated), "positions of terms")
    figures = numbers(node["estimates"]), numbers(node["std_errors"])
    has_covariance = node.value.get("covariance") is not None and n_terms
    covariance = node["covariance"].array(n_terms, n_terms) if has_covariance else None
    return Refit(*figures, separated, count(node["freedom"]), count(node["left_out"]), covariance)


def _rising(node: Node, length: int | None) -> np.ndarray:
    values = node.array(length)
    node.require(len(values) and (values[1:] >= values[:-1]).all(), "in rising order")
    return values
