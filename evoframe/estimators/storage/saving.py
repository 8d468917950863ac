"""Writing a fitted estimator as JSON. docs/model-format.md describes the file."""

import json
import numbers
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

import evoframe.operators as operators
from evoframe._support.files import PathLike, write_text
from evoframe._version import __version__
from evoframe.estimators.elm import EvolutionaryELMClassifier
from evoframe.estimators.encoding.columns import Category, Column, Date, Number
from evoframe.estimators.parameters import GENERATORS
from evoframe.estimators.storage.front import write_front
from evoframe.estimators.storage.network import write_network
from evoframe.estimators.storage.values import write_classes, write_label
from evoframe.estimators.surface import (
    ResponseSurfaceClassifier,
    ResponseSurfaceRegressor,
)
from evoframe.estimators.surface_base import ResponseSurface

FORMAT = "evoframe-model"
VERSION = 2
ESTIMATORS: dict[str, Any] = {
    kind.__name__: kind
    for kind in (ResponseSurfaceClassifier, ResponseSurfaceRegressor, EvolutionaryELMClassifier)
}


def save(model: Any, path: PathLike) -> None:
    """Write a fitted estimator to `path` as versioned JSON, atomically.

    The file holds what the fitted estimator's methods and attributes need, and no training row.
    Toolbox parts of your own are recorded by name only.

    Parameters
    ----------
    model : ResponseSurfaceClassifier, ResponseSurfaceRegressor or EvolutionaryELMClassifier
        Of a `Pipeline` or a search, pass the estimator inside.
    path : str or path-like
        The file to write, which `load` reads. One that exists is replaced.
    """
    name = next((name for name, kind in ESTIMATORS.items() if isinstance(model, kind)), None)
    if name is None:
        raise TypeError(
            f"save(model, path) takes one of {', '.join(ESTIMATORS)}; got {type(model).__name__}. "
            "Of a Pipeline or a search, save the estimator inside."
        )
    check_is_fitted(model)
    target = model._target
    document = {
        "format": FORMAT,
        "version": VERSION,
        "written_by": f"evoframe {__version__}",
        "estimator": name,
        "parameters": {
            parameter: _parameter(parameter, model._fitted_with[parameter])
            for parameter in ESTIMATORS[name]().get_params()
        },
        "named": model._encoding.named,
        "columns": [_column(column) for column in model._encoding.columns],
        "target": {
            "name": target.name,
            "classes": None if target.classes is None else write_classes(target.classes),
            "spread": target.spread,
        },
        **(write_front(model) if isinstance(model, ResponseSurface) else write_network(model)),
        **({"thresholds": model._thresholds} if getattr(model, "_thresholds", None) else {}),
        "stop_reason": model.stop_reason_,
        "logbook": [
            {key: write_label(value) for key, value in row.items()} for row in model.logbook_
        ],
    }
    write_text(path, _laid_out(document))


def _laid_out(document: dict[str, Any]) -> str:
    """JSON with a line for each field, and for each entry of a list."""
    dump = partial(json.dumps, allow_nan=False)

    def field(value: Any) -> str:
        if not isinstance(value, list):
            return dump(value)
        return "[\n" + ",\n".join(f"    {dump(entry)}" for entry in value) + "\n  ]"

    fields = [f"  {dump(key)}: {field(value)}" for key, value in document.items()]
    return "{\n" + ",\n".join(fields) + "\n}\n"


def _parameter(name: str, value: Any) -> Any:
    if name == "class_weight" and isinstance(value, Mapping):
        return [[write_label(label), float(weight)] for label, weight in value.items()]
    if name == "parts" and value is not None:
        return {slot: _part(part) for slot, part in value.items()}
    if name in ("shapes", "force") and value is not None:
        entries = sorted(value) if isinstance(value, set | frozenset) else value
        return [write_label(tuple(one) if np.ndim(one) else one) for one in entries]
    if name == "strategy":
        return _part(value)
    if isinstance(value, GENERATORS):
        return None
    return write_label(value)


def _part(part: Any) -> Any:
    """A setting as it is, and anything else by its name."""
    if isinstance(part, str | numbers.Number | None):
        return write_label(part)
    part = part.func if isinstance(part, partial) else part
    if (name := getattr(part, "__name__", None)) and getattr(operators, name, None) is part:
        return name  # which `configure` takes, so the loaded model can be fitted again
    named = part if name else type(part)
    return f"{named.__module__}.{getattr(named, '__qualname__', name)}"


def _column(column: Column) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    if isinstance(column, Date):
        fields = {"parts": [_column(part) for part in column.parts]}
    elif isinstance(column, Category):
        fields = {"fill": column.fill, "levels": column.levels, "held": column.held}
        fields |= {"commonest": column.commonest} if column.commonest else {}
    elif isinstance(column, Number):
        fields = {"fill": column.fill, "centre": column.centre, "scale": column.scale}
        if np.isfinite(column.high):  # a model from a file of the first format has no ranges
            fields |= {"low": column.low, "high": column.high, "trimmed": column.trimmed}
            fields |= {"whole": column.whole, "two_valued": column.two_valued}
    if isinstance(column, Number | Category) and (part := column.part):
        fields["unit"] = part.unit
        if isinstance(column, Number):
            fields |= {"origin": str(part.origin), "timed": part.timed}
    return {"name": column.name, "kind": column.kind, "used": bool(fields), **fields}
