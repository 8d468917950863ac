"""Fitted estimators as JSON files, which docs/model-format.md describes.

Nothing in a file is trusted, imported or run. Each part's writer stands beside its reader.
"""

import json
import math
from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from pathlib import Path
from types import NoneType
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

import evoframe.operators as operators
from evoframe._support.files import PathLike, write_text
from evoframe._support.limits import require_memory
from evoframe._version import __version__
from evoframe.core.result import as_logbook
from evoframe.data.columns import Origin
from evoframe.estimators.elm import ARRAYS, EvolutionaryELMClassifier, TableNetwork
from evoframe.estimators.encoding.columns import (
    CYCLES,
    Category,
    Date,
    DatePart,
    Number,
    Time,
    Unused,
)
from evoframe.estimators.encoding.encoder import Encoding
from evoframe.estimators.equation.intervals import SCORES
from evoframe.estimators.equation.model import Curve, Equation, Refit
from evoframe.estimators.optimum.variables import Region
from evoframe.estimators.storage.values import Node, plain, write_classes, write_label, write_record
from evoframe.estimators.surface import ResponseSurfaceClassifier, ResponseSurfaceRegressor
from evoframe.estimators.target import Target
from evoframe.problems import Network
from evoframe.problems.surface.factors import Factor, Interval
from evoframe.problems.surface.model import LINKS, Term, Trend

FORMAT = "evoframe-model"
VERSION = 3
_KINDS = ResponseSurfaceClassifier, ResponseSurfaceRegressor, EvolutionaryELMClassifier
ESTIMATORS: dict[str, Any] = {kind.__name__: kind for kind in _KINDS}

_SWELLING = 25  # parsed JSON takes up to about this many times the room of its text
_OPENING = 4096
_MOST_DAYS = 4e6
_STORED_AS_THEY_ARE = ("error", "loss", "sharpness", "link", "widening", "refit", "quantiles")
_NUMERIC_FORMS = ("linear", "log", "power", "above", "below", "step", "missing")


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
    classes = write_classes(model.classes_) if is_classifier(model) else None
    given, is_elm = model._fitted_with, isinstance(model, EvolutionaryELMClassifier)
    document = {
        "format": FORMAT,
        "version": VERSION,
        "written_by": f"evoframe {__version__}",
        "estimator": name,
        "parameters": {p: _write_parameter(p, given[p]) for p in ESTIMATORS[name]().get_params()},
        **write_record(model._encoding, columns=[*map(_write_column, model._encoding.columns)]),
        "target": {**vars(model._target), "classes": classes},
        **(_write_network(model) if is_elm else _write_front(model)),
        "thresholds": [one.threshold for one in model._front if one.threshold] or None,
        "notes": model.notes_,
        "stop_reason": model.stop_reason_,
        "logbook": [{key: write_label(row[key]) for key in row} for row in model.logbook_],
        "training_file": model._origin and asdict(model._origin),
    }
    fields = {key: json.dumps(one, allow_nan=False) for key, one in document.items()}
    lines = [f'  "{key}": {text}' for key, text in fields.items() if text != "null"]
    write_text(path, "{\n" + ",\n".join(lines) + "\n}\n")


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
        _migrate(root)
        return _read_estimator(root)
    except (ValueError, TypeError, ArithmeticError, RecursionError) as error:
        raise ValueError(
            f"{path} is a damaged model file: {str(error).rstrip('.')}. Fit and save it again."
        ) from error


def _parse(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        content, document = file.read(_OPENING), None
        if b"{" in content:
            size = _SWELLING * path.stat().st_size
            require_memory(size, f"Reading {path}", "Is it a model file?")
            content += file.read()
    try:
        document = json.loads(content)
    except (ValueError, RecursionError) as error:
        is_stump = len(content) < len(FORMAT) * 2 and content.lstrip()[:1] in b"{"
        if is_stump or FORMAT.encode() in content[:_OPENING]:
            raise ValueError(
                f"{path} is truncated or damaged: it is not valid JSON ({error}). Save it again."
            ) from error
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError(
            f"{path} is not an evoframe model. Give a JSON file from evoframe.save or `fit --out`."
        )
    return document


def _migrate(root: Node) -> None:
    """Bring a file up to `VERSION`. A field that a version only added has a default instead."""
    version = root["version"].of(int)
    root["version"].require(version >= 1, f"from 1 to {VERSION}")
    if version > 1 or "network" in root:
        return
    # Version 1 held nothing, and a factor was a number's name, or a category's and a level.
    centres = {one["name"].of(str): one.value.get("centre", 0) for one in root["columns"].entries()}
    is_paper = root["parameters"]["method"].value == "paper"
    link = "identity" if "classes" not in root["target"] else "score" if is_paper else "logit"

    def factor(node: Node) -> dict[str, Any]:
        name, *levels = node.read(list[str]) or [""]
        if levels:
            return {"column": name, "form": "levels", "levels": levels}
        return {"column": name, "form": "linear", "knot": centres.get(name)}

    for row in root["front"].entries():
        for term in (term for terms in row["polynomials"].entries() for term in terms.entries()):
            term.value["factors"] = [*map(factor, term["factors"].entries())]
        row.value |= {"link": link, "edges": {}, "limits": [None, None]}


def _read_estimator(root: Node) -> Any:
    model = ESTIMATORS[root["estimator"].one_of(list(ESTIMATORS))]()
    given = root["parameters"]
    stored = [name for name in model.get_params() if name == "method" or name in given]
    model.set_params(**{name: _read_parameter(name, given[name]) for name in stored})
    model._check_parameters()

    columns, node, rows = root["columns"], root["target"], root["logbook"].entries()
    encoding = root.record(Encoding, columns=tuple(map(_read_column, columns.entries())))
    columns.require(len(set(encoding.names)) == len(encoding.names), "differently named")
    columns.require(encoding.features, "at least one column in use")
    numeric = {column.name for column in encoding.columns if isinstance(column, Number)}
    for total in encoding.totals:
        is_sum = total.signs.keys() <= numeric and {*map(abs, total.signs.values())} == {1}
        root["totals"].require(is_sum, "sums of numeric columns")
    classes = node["classes"].classes() if is_classifier(model) else node["classes"].of(NoneType)
    target = node.record(Target, classes=classes, spread=node["spread"].positive())
    root["logbook"].require(rows, "at least one generation")
    log = [{k: row[k].label() for k in row.of(dict)} | {"gen": row["gen"].of(int)} for row in rows]
    reason, notes = root["stop_reason"].of(str), [note.of(str) for note in root.optional("notes")]
    model._set_fitted(encoding, target, as_logbook(log), reason, notes)
    if "training_file" in root:
        model._origin = root["training_file"].record(Origin)
        marks = {*model._origin.decimal_marks.values()}
        root["training_file"]["decimal_marks"].require(marks <= {".", ","}, "points or commas")

    (_read_network if isinstance(model, EvolutionaryELMClassifier) else _read_front)(model, root)
    if getattr(model, "threshold", None) is not None:
        thresholds = root["thresholds"].array(len(model._front)).tolist()
        is_valid = len(model.classes_) == 2 and all(0 < one < 1 for one in thresholds)
        root["thresholds"].require(is_valid, "between 0 and 1, for two classes")
        model._front = [replace(m, threshold=thresholds[at]) for at, m in enumerate(model._front)]
    return model


def _write_parameter(name: str, value: Any) -> Any:
    if name == "parts" and value is not None:
        return {slot: _write_setting(part) for slot, part in value.items()}
    if isinstance(value, Mapping):
        return [[write_label(label), float(weight)] for label, weight in value.items()]
    if isinstance(value, Iterable) and not isinstance(value, str):
        return [write_label(tuple(one) if np.ndim(one) else one) for one in value]
    return None if name == "random_state" and not np.isscalar(value) else _write_setting(value)


def _write_setting(value: Any) -> Any:
    """A number or a text as it is, and anything else by its name."""
    if value is None or np.isscalar(value):
        return write_label(value)
    part = getattr(value, "func", value)
    named = part if hasattr(part, "__name__") else type(part)
    if getattr(operators, named.__name__, None) is part:
        return named.__name__  # which `configure` takes, so the loaded model can be fitted again
    return f"{named.__module__}.{getattr(named, '__qualname__', named.__name__)}"


def _read_parameter(name: str, node: Node) -> Any:
    if name == "parts":
        return {slot: node[slot].label() for slot in node.of(dict)}
    if not isinstance(node.value, list):
        return node.label()
    if name == "class_weight":
        pairs = map(Node.entries, node.entries())
        return {label.label(): weight.number() for label, weight in pairs}
    return [*map(Node.label, node.entries())]


def _write_column(column: Any) -> dict[str, Any]:
    fields = {"name": column.name, "kind": column.kind, "used": not isinstance(column, Unused)}
    if isinstance(column, Date):
        return fields | {"parts": [*map(_write_column, column.parts)]}
    part = write_record(column.part, source=None) if getattr(column, "part", None) else {}
    return fields | write_record(column, part=None) | part


def _read_column(node: Node, part: DatePart | None = None) -> Any:
    name, kind = node["name"].of(str), node["kind"].one_of(["number", "category", "date", "time"])
    if not node["used"].of(bool):
        return node.record(Unused)
    if kind == Date.kind:
        nodes = node["parts"].entries()
        parts = [_read_column(one, one.record(DatePart, source=name)) for one in nodes]
        is_dated = [*map(type, parts)] == [Number, *[Category] * (len(parts) - 1)]
        node["parts"].require(is_dated, "the trend, and then any cycles")
        return Date(name, tuple(parts))
    if kind == Category.kind:
        levels = {*(column := node.record(Category, part=part)).levels} - {""}
        node["levels"].require(len(levels) == len(column.levels) >= 2, "different texts")
        node["fill"].require({column.fill, column.commonest} <= {*levels, None}, "a level")
        is_mix = len(column.shares) == len(levels) and max(map(abs, column.shares)) <= 1
        node.require(is_mix or not column.shares, "such that each level has a share")
        node.require(not part or levels <= {*CYCLES.get(part.unit, ())}, "a cycle of the calendar")
        return column
    limits = {"code_limits": (*_interval(node["code_limits"]),)} if "code_limits" in node else {}
    number = Number if kind == Number.kind else Time
    found = node.record(number, scale=node["scale"].positive(), part=part, **limits)
    node.require(found.low < found.high, "such that high is above low")
    is_trend = part and part.unit == "days" and abs(found.low) + abs(found.high) < _MOST_DAYS
    node.require(is_trend or not part, "days within the calendar")
    return found


def _write_front(model: Any) -> dict[str, Any]:
    names = {at: column.name for at, column in enumerate(model._encoding.inputs)}

    def named(record: Any, **given: Any) -> dict[str, Any]:
        return write_record(record, column=names.get(record.column), **given)

    def term(equation: Equation, one: Term) -> dict[str, Any]:
        factors = [named(f, form=f.form, levels=equation.levels_of(f) or None) for f in one.factors]
        return write_record(one, factors=factors)

    def row(equation: Equation) -> dict[str, Any]:
        return {name: getattr(equation, name) for name in _STORED_AS_THEY_ARE} | {
            "limits": [*equation.limits],
            "edges": {names[at]: [*interval] for at, interval in equation.edges.items()},
            "trends": [*map(named, equation.trends)] or None,
            "polynomials": [[term(equation, one) for one in terms] for terms in equation.sums],
        }

    if region := model._region:
        region = write_record(region, columns=[names[at] for at in region.columns])
    front, curves = [*map(row, model._front)], [*map(named, model._current.curves)] or None
    return plain({"chosen": model._chosen, "front": front, "spread": curves, "region": region})


def _read_front(model: Any, root: Node) -> None:
    inputs, classes = model._encoding.inputs, model._target.classes
    positions = {column.name: at for at, column in enumerate(inputs)}

    def position(node: Node, kind: Any = Number | Category, *, ranged: bool = False) -> int:
        column = inputs[positions[node.value]] if node.of(str) in positions else None
        lacks_range = ranged and math.isinf(getattr(column, "high", 0))
        node.require(isinstance(column, kind) and not lacks_range, "one of the columns in use")
        return positions[node.value]

    def curve(node: Node) -> Curve:
        at = position(node["column"], ranged=True) if "column" in node else None
        return Curve(at, knots := _rising(node["knots"], None), node["values"].array(len(knots)))

    def factor(node: Node) -> Factor:
        if isinstance(column := inputs[at := position(node["column"])], Category):
            levels = tuple(column.positions.get(one, -1) for one in node["levels"].read(list[str]))
            node["levels"].require(0 < len(levels) == len({*levels} - {-1}), "the column's own")
            return Factor(at, node["form"].one_of(["levels"]), levels=levels)
        found = node.record(Factor, column=at, form=node["form"].one_of(_NUMERIC_FORMS), levels=())
        node.require(found.form != "log" or found.knot > 0, "centred on a positive knot")
        return found

    def term(node: Node) -> Term:
        return node.record(Term, factors=tuple(map(factor, node["factors"].entries())))

    def equation(row: Node) -> Equation:
        sums = [[*map(term, terms.entries())] for terms in row["polynomials"].entries()]
        n_sums = 1 if classes is None or len(classes) == 2 else len(classes)
        row["polynomials"].require(len(sums) == n_sums, f"{n_sums} in number")
        links = LINKS if classes is None else ["score" if model.method == "paper" else "logit"]
        spans, dated = row["edges"], row.optional("trends")
        trends = (one.record(Trend, column=position(one["column"], Number)) for one in dated)
        edges = {position(Node(n, spans.path), Number): _interval(spans[n]) for n in spans.of(dict)}
        found = Equation.of(
            sums,
            inputs,
            model._target,
            row["link"].one_of(links),
            edges=edges,
            limits=_interval(row["limits"]),
            trends=tuple(trends),
            error=row["error"].number(),
            loss=row["loss"].number(),
            sharpness=row["sharpness"].positive(),
            refit=_read_refit(row["refit"], sum(map(len, sums))) if "refit" in row else None,
            curves=[*map(curve, root.optional("spread"))],
            quantiles=_rising(row["quantiles"], len(SCORES)) if "quantiles" in row else None,
            widening=row["widening"].number() if "widening" in row else 0.0,
        )
        partial = [one for one in found.used if one.lowest > -math.inf]
        is_defined = all(edges.get(one.column, Interval()).low > one.lowest for one in partial)
        spans.require(is_defined, "such that every logarithm and power is defined")
        spans.require(all(one.column in edges for one in found.trends), "given for every trend")
        return found

    model._front, model._region = [*map(equation, root["front"].entries())], None
    model._chosen = root["chosen"].index(model._front)
    if "region" in root:
        node = root["region"]
        columns = tuple(position(name, Number, ranged=True) for name in node["columns"].entries())
        covariance = node["covariance"].array(len(columns), len(columns))
        node["covariance"].require(np.linalg.eigvalsh(covariance)[0] > 0, "positive definite")
        centres = node["centres"].array(None, len(columns))
        model._region = Region(columns, centres, covariance, node["reach"].number())


def _read_refit(node: Node, n_terms: int) -> Refit:
    arrays = {name: node[name].array(n_terms, gaps=True) for name in ("estimates", "std_errors")}
    is_stored = "covariance" in node and n_terms
    covariance = node["covariance"].array(n_terms, n_terms) if is_stored else None
    separated = tuple(at.index(range(n_terms)) for at in node["separated"].entries())
    return node.record(Refit, separated=separated, covariance=covariance, **arrays)


def _interval(node: Node) -> Interval:
    ends = node.array(2, gaps=True)
    interval = Interval(*np.where(np.isnan(ends), Interval(), ends).tolist())
    node.require(interval.low <= interval.high, "in rising order")
    return interval


def _rising(node: Node, length: int | None) -> np.ndarray:
    values = node.array(length)
    node.require(len(values) and (values[1:] >= values[:-1]).all(), "in rising order")
    return values


def _write_network(model: EvolutionaryELMClassifier) -> dict[str, Any]:
    """The network in use and the fronts. A row holds only the arrays in which it differs."""
    arrays = {name: getattr(model._current.network, name) for name in ARRAYS}

    def row(one: TableNetwork) -> dict[str, Any]:
        own = {name: getattr(one.network, name) for name in ARRAYS}
        figures = {"C": one.accuracy, "S2": one.dispersion, "sensitivities": [*one.rates]}
        return figures | {n: own[n].tolist() for n in own if not np.array_equal(own[n], arrays[n])}

    network = {name: array.tolist() for name, array in arrays.items()}
    fields = {"network": network, "front": model._trade_offs.tolist()}
    rated = {"chosen": model._chosen, "sensitivity_front": [*map(row, model._front)]}
    return fields if model.sensitivity_front_.empty else fields | rated


def _read_network(model: EvolutionaryELMClassifier, root: Node) -> None:
    node, encoding, n_classes = root["network"], model._encoding, len(model.classes_)
    n_units, asked = len(node["biases"].array(None)), root["parameters"]["n_hidden"]
    asked.require((model.n_hidden or 1) <= n_units, f"at most the network's {n_units} units")
    sizes = (len(encoding.features), n_units), (n_units,), (n_units, n_classes), (n_classes,)
    shapes = dict(zip(ARRAYS, sizes, strict=True))
    arrays = {name: node[name].array(*shapes[name]) for name in ARRAYS}
    network = Network(**arrays, classes=np.arange(n_classes))

    def rated(row: Node) -> TableNetwork:
        own = {name: row[name].array(*shapes[name]) for name in ARRAYS if name in row}
        figures = row["C"].number(), row["S2"].number(), row["sensitivities"].array(n_classes)
        return TableNetwork(encoding, replace(network, **own), *figures)

    front = [*map(rated, root.optional("sensitivity_front"))]
    model._chosen = root["chosen"].index(front) if "sensitivity_front" in root else 0
    unrated = TableNetwork(encoding, network, math.nan, math.nan, np.full(n_classes, math.nan))
    model._front, model._trade_offs = front or [unrated], root["front"].array(None, 2)
