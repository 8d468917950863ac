"""Reading a model file, in which nothing is trusted, imported or run."""

import datetime
import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from deap.tools import Logbook
from sklearn.base import is_classifier

from evoframe._support.files import PathLike
from evoframe._support.limits import require_memory
from evoframe._version import __version__
from evoframe.core.logbook import as_logbook
from evoframe.estimators.encoding.columns import Category, Column, Date, Number, Unused
from evoframe.estimators.encoding.dates import CYCLES, DatePart
from evoframe.estimators.encoding.encoder import Encoding
from evoframe.estimators.storage.front import restore_front
from evoframe.estimators.storage.network import restore_network
from evoframe.estimators.storage.saving import ESTIMATORS, FORMAT, VERSION
from evoframe.estimators.storage.values import Node, read_classes, read_label
from evoframe.estimators.surface_base import ResponseSurface
from evoframe.estimators.target import Target

# Parsed JSON takes up to about this many times the room of its text.
_SWELLING = 25
_OPENING = 4096
_MOST_DAYS = 4e6


def load(path: PathLike) -> Any:
    """Read a model that `save` wrote. Nothing in the file is imported or run.

    Parameters
    ----------
    path : str or path-like
        A JSON file from `save` or from ``evoframe fit --out``, of this release or an earlier one.

    Returns
    -------
    ResponseSurfaceClassifier, ResponseSurfaceRegressor or EvolutionaryELMClassifier
        A fitted estimator that predicts exactly as the saved one did.

    Raises
    ------
    ValueError
        If the file is truncated, damaged, not a model, or of a newer format.
    """
    root = Node(_parse(Path(path)))
    version = root.value.get("version")
    if type(version) is int and version > VERSION:
        raise ValueError(
            f"{path} has model format version {version}, which is newer than evoframe "
            f"{__version__} can read (version {VERSION}). Upgrade evoframe."
        )
    try:
        root["version"].require(root["version"].of(int) >= 1, f"from 1 to {VERSION}")
        return _estimator(root)
    except (ValueError, TypeError, ArithmeticError, RecursionError) as error:
        raise ValueError(
            f"{path} is a damaged model file: {str(error).rstrip('.')}. Fit and save it again."
        ) from error


def _parse(path: Path) -> dict[str, Any]:
    foreign = (
        f"{path} is not an evoframe model. Give a JSON file from evoframe.save or `fit --out`."
    )
    with path.open("rb") as file:
        opening = file.read(_OPENING)
        if opening.strip() and b"{" not in opening:
            raise ValueError(foreign)
        require_memory(_SWELLING * path.stat().st_size, f"Reading {path}", "Is it a model file?")
        content = opening + file.read()
    try:
        document = json.loads(content)
    except (ValueError, RecursionError) as error:
        if FORMAT.encode() in opening or len(content) < len(FORMAT) * 2:
            raise ValueError(
                f"{path} is truncated or damaged: it is not valid JSON ({error}). Save it again."
            ) from error
        raise ValueError(foreign) from error
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError(foreign)
    return document


def _estimator(root: Node) -> Any:
    model = ESTIMATORS[root["estimator"].one_of(list(ESTIMATORS))]()
    given = root["parameters"]
    # A parameter that is newer than the file keeps its default.
    stored = [name for name in model.get_params() if name == "method" or name in given.of(dict)]
    model.set_params(**{name: _parameter(name, given[name]) for name in stored})
    model._check_parameters()
    model._set_fitted(
        _encoding(root),
        _target(root["target"], classified=is_classifier(model)),
        _logbook(root["logbook"]),
        root["stop_reason"].of(str),
    )
    if isinstance(model, ResponseSurface):
        restore_front(model, root)
    else:
        restore_network(model, root)
    if getattr(model, "threshold", None) is not None:
        node = root["thresholds"]
        model._thresholds = node.array(model._front_size).tolist()
        is_valid = len(model.classes_) == 2 and all(0 < one < 1 for one in model._thresholds)
        node.require(is_valid, "between 0 and 1, for two classes")
    return model


def _parameter(name: str, node: Node) -> Any:
    if name == "class_weight" and isinstance(node.value, list):
        pairs = (pair.entries() for pair in node.entries())
        return {read_label(label): weight.number() for label, weight in pairs}
    if name in ("shapes", "force") and node.value is not None:
        return [read_label(entry) for entry in node.entries()]
    if name == "parts" and node.value is not None:
        return {slot: read_label(node[slot]) for slot in node.of(dict)}
    return read_label(node)


def _encoding(root: Node) -> Encoding:
    node = root["columns"]
    encoding = Encoding(tuple(map(_column, node.entries())), root["named"].of(bool))
    node.require(len(set(encoding.names)) == len(encoding.names), "differently named")
    node.require(encoding.features, "at least one column in use")
    return encoding


def _column(node: Node) -> Column:
    name, kind = node["name"].of(str), node["kind"].one_of([Number.kind, Category.kind, Date.kind])
    if not node["used"].of(bool):
        return Unused(name, kind)
    if kind == Date.kind:
        parts = tuple(_date_part(name, part) for part in node["parts"].entries())
        node["parts"].require(parts and isinstance(parts[0], Number), "led by the trend")
        return Date(name, parts)
    if kind == Number.kind:
        scaling = node["fill"].number(), node["centre"].number(), node["scale"].positive()
        if "low" not in node.value:
            return Number(name, *scaling)
        low, high = node["low"].number(), node["high"].number()
        node["high"].require(low < high, "above low")
        whole, two = (key in node.value and node[key].of(bool) for key in ("whole", "two_valued"))
        return Number(name, *scaling, low, high, node["trimmed"].of(bool), whole, two)
    levels = tuple(level.of(str) for level in node["levels"].entries())
    distinct = len(set(levels)) == len(levels) >= 2 and all(levels)
    node["levels"].require(distinct, "two or more different texts")
    node["fill"].require(node["fill"].of(str) in levels, "one of the levels")
    held = node["held"].one_of(["text", "number", "boolean"]) if "held" in node.value else "text"
    commonest = node["commonest"].one_of(levels) if "commonest" in node.value else None
    return Category(name, node["fill"].value, levels, held, commonest)


def _date_part(source: str, node: Node) -> Number | Category:
    column = _column(node)
    if isinstance(column, Number):
        origin = datetime.date.fromisoformat(node["origin"].of(str))
        part = DatePart(source, node["unit"].one_of(["days"]), origin, node["timed"].of(bool))
        node.require(abs(column.low) + abs(column.high) < _MOST_DAYS, "within the calendar")
        return replace(column, part=part)
    unit = node["unit"].one_of(list(CYCLES))
    is_cycle = isinstance(column, Category) and set(column.levels) <= set(CYCLES[unit])
    node.require(is_cycle, f"a number, or a category of {unit}s")
    assert isinstance(column, Category)
    return replace(column, part=DatePart(source, unit))


def _target(node: Node, *, classified: bool) -> Target:
    name = None if node["name"].value is None else node["name"].of(str)
    node["classes"].require(classified or node["classes"].value is None, "null for a regressor")
    classes = read_classes(node["classes"]) if classified else None
    return Target(name, classes, node["spread"].positive())


def _logbook(node: Node) -> Logbook:
    rows = node.entries()
    node.require(rows, "at least one generation")
    return as_logbook(
        [
            {key: read_label(row[key]) for key in row.of(dict)} | {"gen": row["gen"].of(int)}
            for row in rows
        ]
    )
