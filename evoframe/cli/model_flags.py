"""The flags of `fit` that choose and tune the estimator."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

from evoframe._support.messages import suggest, warn
from evoframe._support.specs import parse_value, split_specs
from evoframe.cli import options
from evoframe.cli.options import MODEL, count, must, option

if TYPE_CHECKING:
    from evoframe.data.training import TrainingData

ModelName = StrEnum("ModelName", "surface elm")
MethodName = StrEnum("MethodName", "memetic adaptive paper")
ObjectiveName = StrEnum("ObjectiveName", "dispersion minimum_sensitivity")
LinkName = StrEnum("LinkName", "auto identity log poisson reciprocal sqrt")

_METHODS = {"surface": ("memetic", "paper"), "elm": ("adaptive", "paper")}
_MEMETIC_FLAGS = ("max_terms", "shapes", "link", "force", "full_degree", "extrapolate")
_OWNERS = dict.fromkeys(("degree", "simplicity", *_MEMETIC_FLAGS), "surface")
_OWNERS |= dict.fromkeys(("hidden", "fairness", "objective", "min_sensitivity"), "elm")
_NOT_IN_THE_PAPERS = (*_MEMETIC_FLAGS, "fairness")
_NOT_PARAMETERS = ("model", "min_sensitivity", "balanced", "settings")
_PARAMETERS = {"hidden": "n_hidden", "population": "population_size"}

_DEGREE = must(
    lambda text: text == "auto" or (text.isdecimal() and int(text)),
    "give a whole number from 1, or 'auto'.",
)
_THRESHOLD = must(
    lambda text: text == "auto" or (isinstance(p := parse_value(text), float) and 0 < p < 1),
    "give a probability between 0 and 1, such as 0.2, or 'auto'.",
)


def _tuning(text: str, metavar: str, **settings: Any) -> Any:
    return option(text, panel=MODEL, metavar=metavar, **settings)


@dataclass(frozen=True)
class ModelFlags:
    """Most are named as the estimators' parameters are."""

    model: Annotated[ModelName, option("A readable equation, or a class-fair network.")] = (
        ModelName.surface
    )
    method: Annotated[
        MethodName | None, _tuning("By default memetic, or adaptive for an ELM; or paper.", "NAME")
    ] = None
    degree: Annotated[
        str | None, _tuning("Surface: the highest degree, or 'auto'.", "N", callback=_DEGREE)
    ] = None
    simplicity: Annotated[
        float | None, _tuning("Surface: above 1 for fewer terms, below for more.", "X", min=0)
    ] = None
    max_terms: Annotated[int | None, count("Surface: the most terms.", MODEL)] = None
    shapes: Annotated[
        list[str] | None,
        _tuning("Surface: some of linear, log, hinge, step, levels, missing, power.", "KINDS"),
    ] = None
    link: Annotated[
        LinkName | None,
        _tuning("Surface: identity, log (amounts), poisson (counts), reciprocal, sqrt.", "NAME"),
    ] = None
    force: Annotated[
        list[str] | None, _tuning("Surface: keep a column or a product such as 'a*b'.", "TERMS")
    ] = None
    full_degree: Annotated[int | None, count("Surface: keep all terms to this degree.", MODEL)] = (
        None
    )
    extrapolate: Annotated[
        bool | None, option("Surface: follow it beyond the data, or hold it.", panel=MODEL)
    ] = None
    hidden: Annotated[int | None, count("ELM: hidden units.", MODEL)] = None
    fairness: Annotated[
        float | None, _tuning("ELM: above 1 for evener classes, 0 for accuracy alone.", "X", min=0)
    ] = None
    objective: Annotated[
        ObjectiveName | None,
        _tuning("ELM: dispersion, or minimum_sensitivity to aim at the worst class.", "NAME"),
    ] = None
    min_sensitivity: options.MinSensitivity = None
    threshold: Annotated[
        str | None,
        _tuning("Two classes: predict the second above this, or 'auto'.", "P", callback=_THRESHOLD),
    ] = None
    balanced: Annotated[bool, option("Weigh all classes alike.", "--balanced", panel=MODEL)] = False
    strategy: Annotated[
        str | None, _tuning("Search with ga, de, cma or another of `evoframe list`.", "NAME")
    ] = None
    population: Annotated[int | None, count("Individuals in each generation.", MODEL)] = None
    generations: Annotated[int | None, count("Generations to run.", MODEL, 0)] = None
    settings: options.Settings = None

    def parameters(self) -> dict[str, Any]:
        """Return the constructor's arguments, or refuse flags that the model would ignore."""
        if self.method not in (None, *_METHODS[self.model]):
            methods = " or ".join(_METHODS[self.model])
            raise typer.BadParameter(f"{self.model} takes {methods}.", param_hint="--method")
        found: dict[str, Any] = {"parts": options.parse_settings(self.settings) or None}
        for name, value in vars(self).items():
            flag, is_given = "--" + name.replace("_", "-"), value not in (None, [])
            if is_given and _OWNERS.get(name, self.model) != self.model:
                raise typer.BadParameter(f"it belongs to --model {_OWNERS[name]}.", param_hint=flag)
            if is_given and self.method == "paper" and name in _NOT_IN_THE_PAPERS:
                raise typer.BadParameter("--method paper has no use for it.", param_hint=flag)
            if is_given and name not in _NOT_PARAMETERS:
                typed = parse_value(str(value)) if isinstance(value, str) else value
                found[_PARAMETERS.get(name, name)] = _shapes(value) if name == "shapes" else typed
        return found | ({"class_weight": "balanced"} if self.balanced else {})

    def estimator(self, data: TrainingData, seed: int) -> Any:
        """Return the unfitted estimator for a table, or refuse flags that do not suit its task."""
        from evoframe import estimators as ours

        parameters: Any = self.parameters() | {"random_state": seed, "keep": data.keep or None}
        parameters |= {"force": data.force} if self.force else {}
        is_elm, is_quantity = self.model == ModelName.elm, data.task == "regression"
        given = {"--model elm": is_elm, "--balanced": self.balanced, "--threshold": self.threshold}
        for flag in filter(given.get, given) if is_quantity else ["--link"] * bool(self.link):
            suits = "classes" if is_quantity else "a quantity"
            raise ValueError(f"{flag} is for {suits}. Leave it out, or change the task by --task.")
        if self.threshold:
            _check_threshold(parameters["threshold"], data)
        kind = ours.ResponseSurfaceRegressor if is_quantity else ours.ResponseSurfaceClassifier
        return (ours.EvolutionaryELMClassifier if is_elm else kind)(**parameters)


def _check_threshold(threshold: float | str, data: TrainingData) -> None:
    if (n_classes := data.y.nunique()) > 2:
        raise ValueError(
            f"--threshold decides between two classes, and the target has {n_classes}. Leave it "
            "out, or favour the rare classes with --balanced."
        )
    # Of "died" and "survived", the class that sorts second is not the one that people mean.
    (first, n_first), (second, n_second) = sorted(data.y.value_counts().head(2).items())
    if isinstance(threshold, float) and threshold < 0.5 and n_first < n_second:
        warn(
            f"--threshold {threshold:g} is for {second}, the commoner class. To predict {first} "
            f"above that probability, pass --threshold {1 - threshold:g}."
        )


def _shapes(texts: Sequence[str]) -> list[str]:
    from evoframe.problems.surface.factors import SHAPES

    shapes = split_specs(texts)
    for shape in shapes:
        if shape not in SHAPES:
            reason = f"there is no shape {shape!r}. {suggest(shape, SHAPES)}"
            raise typer.BadParameter(reason, param_hint="--shapes")
    return shapes
