"""The flags of `fit` that choose and tune the estimator."""

from collections.abc import Mapping
from enum import StrEnum
from typing import Annotated, Any

import typer

from evoframe.cli.shared.options import option, parse_settings

_PANEL = "The model"
_METHODS = {"surface": ("memetic", "paper"), "elm": ("adaptive", "paper")}
_OWN_FLAGS = {"surface": ("degree", "simplicity", "max_terms"), "elm": ("hidden", "fairness")}
_NOT_IN_THE_PAPERS = ("max_terms", "fairness")
_SHARED_FLAGS = ("method", "strategy", "population", "generations")
_PARAMETERS = {"hidden": "n_hidden", "population": "population_size"}


class ModelName(StrEnum):
    surface = "surface"
    elm = "elm"


class MethodName(StrEnum):
    memetic = "memetic"
    adaptive = "adaptive"
    paper = "paper"


def _check_degree(degree: str | None) -> str | None:
    if degree not in (None, "auto") and not (str(degree).isdecimal() and int(str(degree))):
        raise typer.BadParameter("give a whole number from 1, or 'auto'.")
    return degree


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
Hidden = Annotated[int | None, _tuning("ELM: hidden units.", min=1)]
Fairness = Annotated[
    float | None, _tuning("ELM: above 1 for evener classes, 0 for accuracy alone.", "X", min=0)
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
    for owner, names in _OWN_FLAGS.items():
        for name in names:
            if flags[name] is None:
                continue
            flag = "--" + name.replace("_", "-")
            if owner != model:
                raise typer.BadParameter(f"it belongs to --model {owner}.", param_hint=flag)
            if flags["method"] == "paper" and name in _NOT_IN_THE_PAPERS:
                raise typer.BadParameter("--method paper has no use for it.", param_hint=flag)
    given = {name: flags[name] for name in (*_SHARED_FLAGS, *_OWN_FLAGS[model])}
    parameters = {
        _PARAMETERS.get(name, name): str(value) if name == "method" else value
        for name, value in given.items()
        if value is not None
    }
    if parameters.get("degree", "auto") != "auto":
        parameters["degree"] = int(parameters["degree"])
    if flags["balanced"]:
        parameters["class_weight"] = "balanced"
    parts = parse_settings(flags["settings"]) or None
    return {**parameters, "parts": parts, "random_state": flags["seed"]}


def make_estimator(model: ModelName, task: str, parameters: Mapping[str, Any]) -> Any:
    """Return the unfitted estimator for a task."""
    from evoframe import estimators

    if task == "classification" and model == ModelName.elm:
        return estimators.EvolutionaryELMClassifier(**parameters)
    if task == "classification":
        return estimators.ResponseSurfaceClassifier(**parameters)
    if model == ModelName.elm or "class_weight" in parameters:
        flag = "--model elm" if model == ModelName.elm else "--balanced"
        raise ValueError(
            f"{flag} is for classes, and the target is a quantity. Leave it out, or pass "
            "--task classification if the target's values are classes."
        )
    return estimators.ResponseSurfaceRegressor(**parameters)
