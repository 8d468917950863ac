"""The flags of `fit` that choose and tune the estimator."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

from evoframe._support.messages import suggest, warn
from evoframe._support.specs import parse_value, split_specs
from evoframe.cli.shared.options import option, parse_settings

if TYPE_CHECKING:
    from evoframe.data.training import TrainingData

_PANEL = "The model"
_METHODS = {"surface": ("memetic", "paper"), "elm": ("adaptive", "paper")}
_MEMETIC_FLAGS = ("max_terms", "shapes", "link", "force", "full_degree", "extrapolate")
_OWN_FLAGS = {
    "surface": ("degree", "simplicity", *_MEMETIC_FLAGS),
    "elm": ("hidden", "fairness", "objective"),
}
_NOT_IN_THE_PAPERS = (*_MEMETIC_FLAGS, "fairness")
_SHARED_FLAGS = ("method", "strategy", "population", "generations")
_FOR_CLASSES = {"class_weight": "--balanced", "threshold": "--threshold"}
_PARAMETERS = {"hidden": "n_hidden", "population": "population_size"}


class ModelName(StrEnum):
    surface = "surface"
    elm = "elm"


class MethodName(StrEnum):
    memetic = "memetic"
    adaptive = "adaptive"
    paper = "paper"


class ObjectiveName(StrEnum):
    dispersion = "dispersion"
    minimum_sensitivity = "minimum_sensitivity"


class LinkName(StrEnum):
    auto = "auto"
    identity = "identity"
    log = "log"
    poisson = "poisson"


def _check_degree(degree: str | None) -> str | None:
    if degree not in (None, "auto") and not (str(degree).isdecimal() and int(str(degree))):
        raise typer.BadParameter("give a whole number from 1, or 'auto'.")
    return degree


def _check_threshold(text: str | None) -> str | None:
    value = parse_value(text or "auto")
    if value != "auto" and not (isinstance(value, float) and 0 < value < 1):
        raise typer.BadParameter("give a probability between 0 and 1, such as 0.2, or 'auto'.")
    return text


def _tuning(text: str, metavar: str = "N", **settings: Any) -> Any:
    return option(text, panel=_PANEL, metavar=metavar, **settings)


Model = Annotated[ModelName, option("A readable equation, or a class-fair network.")]
Method = Annotated[
    MethodName | None,
    option("By default memetic for a surface and adaptive for an ELM.", metavar="NAME"),
]
Degree = Annotated[
    str | None, _tuning("Surface: the highest degree, or 'auto'.", callback=_check_degree)
]
Simplicity = Annotated[
    float | None, _tuning("Surface: above 1 for fewer terms, below for more.", "X", min=0)
]
MaxTerms = Annotated[int | None, _tuning("Surface: the most terms.", min=1)]
Shapes = Annotated[
    list[str] | None,
    _tuning("Surface: use only some of linear, log, hinge, step, levels, missing.", "KINDS"),
]
Link = Annotated[
    LinkName | None,
    _tuning("Surface: identity, log for skewed amounts, or poisson for counts.", "NAME"),
]
Force = Annotated[
    list[str] | None, _tuning("Surface: keep a column or a product such as 'a*b'.", "TERMS")
]
FullDegree = Annotated[int | None, _tuning("Surface: keep every term up to this degree.", min=1)]
Extrapolate = Annotated[
    bool | None,
    option("Surface: don't hold inputs near their known range.", "--extrapolate", panel=_PANEL),
]
Hidden = Annotated[int | None, _tuning("ELM: hidden units.", min=1)]
Fairness = Annotated[
    float | None, _tuning("ELM: above 1 for evener classes, 0 for accuracy alone.", "X", min=0)
]
Objective = Annotated[
    ObjectiveName | None,
    _tuning("ELM: dispersion, or minimum_sensitivity to aim at the worst class.", "NAME"),
]
MinSensitivity = Annotated[
    float | None,
    _tuning("ELM: use the most accurate network with this worst class rate.", "RATE", min=0, max=1),
]
Threshold = Annotated[
    str | None,
    _tuning(
        "Two classes: predict the second above this probability; 'auto' chooses it.",
        "P",
        callback=_check_threshold,
    ),
]
Balanced = Annotated[bool, option("Weigh all classes alike.", "--balanced", panel=_PANEL)]
Strategy = Annotated[
    str | None, _tuning("Search with ga, de, cma or another of `evoframe list`.", "NAME")
]
Population = Annotated[int | None, _tuning("Individuals in each generation.", min=1)]
Generations = Annotated[int | None, _tuning("Generations to run.", min=0)]


def estimator_parameters(flags: Mapping[str, Any]) -> dict[str, Any]:
    """Return the constructor's arguments, or refuse flags that the chosen model would ignore."""
    model = str(flags["model"])
    if flags["method"] not in (None, *_METHODS[model]):
        raise typer.BadParameter(
            f"--model {model} takes {' or '.join(_METHODS[model])}.", param_hint="--method"
        )
    if flags["min_sensitivity"] is not None and model != "elm":
        raise typer.BadParameter("it belongs to --model elm.", param_hint="--min-sensitivity")
    for owner, names in _OWN_FLAGS.items():
        for name in names:
            if _is_absent(flags[name]):
                continue
            flag = "--" + name.replace("_", "-")
            if owner != model:
                raise typer.BadParameter(f"it belongs to --model {owner}.", param_hint=flag)
            if flags["method"] == "paper" and name in _NOT_IN_THE_PAPERS:
                raise typer.BadParameter("--method paper has no use for it.", param_hint=flag)
    given = {name: flags[name] for name in (*_SHARED_FLAGS, *_OWN_FLAGS[model])}
    parameters = {
        _PARAMETERS.get(name, name): str(value)
        if name in ("method", "link", "objective")
        else value
        for name, value in given.items()
        if not _is_absent(value)
    }
    if "shapes" in parameters:
        parameters["shapes"] = _shapes(parameters["shapes"])
    if parameters.get("degree", "auto") != "auto":
        parameters["degree"] = int(parameters["degree"])
    if flags["threshold"]:
        parameters["threshold"] = parse_value(flags["threshold"])
    if flags["balanced"]:
        parameters["class_weight"] = "balanced"
    parts = parse_settings(flags["settings"]) or None
    return {**parameters, "parts": parts, "random_state": flags["seed"]}


def _check_direction(threshold: float, data: TrainingData) -> None:
    """Of "died" and "survived", the class that sorts second is not the one that people mean."""
    (first, n_first), (second, n_second) = sorted(data.y.value_counts().head(2).items())
    if threshold < 0.5 and n_first < n_second:
        warn(
            f"--threshold {threshold:g} is for {second}, the commoner class. To predict {first} "
            f"above that probability, pass --threshold {1 - threshold:g}."
        )


def make_estimator(model: ModelName, data: TrainingData, parameters: Mapping[str, Any]) -> Any:
    """Return the unfitted estimator for a table, or refuse flags that its task has no use for."""
    from evoframe import estimators

    if "force" in parameters:
        parameters = {**parameters, "force": _forced(parameters["force"], data)}
    if data.task == "classification":
        if "link" in parameters:
            raise ValueError(
                "--link is for a quantity, and the target is classes. Leave it out, or pass "
                "--task regression if the target's values are amounts or counts."
            )
        if "threshold" in parameters and (n_classes := data.y.nunique()) > 2:
            raise ValueError(
                f"--threshold decides between two classes, and the target has {n_classes}. Leave "
                "it out, or favour the rare classes with --balanced."
            )
        if isinstance(threshold := parameters.get("threshold"), float):
            _check_direction(threshold, data)
        if model == ModelName.elm:
            return estimators.EvolutionaryELMClassifier(**parameters)
        return estimators.ResponseSurfaceClassifier(**parameters)
    flags = [flag for name, flag in _FOR_CLASSES.items() if name in parameters]
    if flags := ["--model elm"] * (model == ModelName.elm) + flags:
        raise ValueError(
            f"{flags[0]} is for classes, and the target is a quantity. Leave it out, or pass "
            "--task classification if the target's values are classes."
        )
    return estimators.ResponseSurfaceRegressor(**parameters)


def use_sensitivity(model: Any, rate: float | None) -> None:
    """Switch an ELM to the network with that worst class rate, or else to the nearest."""
    if rate is None:
        return
    if (reach := model.sensitivity_front_["MS"].max()) < rate - 1e-4:
        warn(f"No network has a worst class rate of {rate:g}. The best, {reach:.3f}, is used.")
    model.use_front(rate if math.isnan(reach) else min(rate, reach))


def _is_absent(value: Any) -> bool:
    return value is None or value is False or value in ((), [])


def _shapes(texts: Sequence[str]) -> list[str]:
    from evoframe.problems.surface.factors import SHAPES

    shapes = split_specs(texts)
    for shape in shapes:
        if shape not in SHAPES:
            reason = f"there is no shape {shape!r}. {suggest(shape, SHAPES)}"
            raise typer.BadParameter(reason, param_hint="--shapes")
    return shapes


def _forced(texts: Sequence[str], data: TrainingData) -> list[Any]:
    """Find the columns of each forced term as other flags do: by name in any case, or by place."""
    from evoframe.data.grid import find_column, match_name

    names, terms = data.origin.columns, []

    def split(text: str, mark: str) -> list[str]:
        return [text] if match_name(text, names) else [part.strip() for part in text.split(mark)]

    for term in (term for text in texts for term in split(text, ",")):
        columns = [find_column(factor, names) for factor in split(term, "*")]
        for name in columns:
            if name not in data.X:
                why = data.set_aside.get(name, "the target")
                raise ValueError(f"Cannot force {name!r}, because it is no input ({why}).")
        terms.append(columns[0] if len(columns) == 1 else tuple(columns))
    return terms
