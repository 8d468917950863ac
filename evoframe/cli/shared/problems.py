"""Making a named problem from the flags of `run`."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import typer

from evoframe._support.messages import suggest
from evoframe.cli.shared.options import blaming_settings, wrong_usage
from evoframe.cli.shared.reading import load_data

if TYPE_CHECKING:
    from evoframe.problems import Problem

Maker = Callable[..., Any]

_DATA = ["X", "y"]
_SCALES = {"elm": "range", "memetic_surface": "rounded"}  # any other problem gets "standard"


def takes_data(make: Maker) -> bool:
    """Say whether a problem learns from a table."""
    return list(_signature(make))[:2] == _DATA


def own_parameters(make: Maker) -> dict[str, inspect.Parameter]:
    """Return the parameters that can be set by name."""
    parameters = list(_signature(make).values())[len(_DATA) * takes_data(make) :]
    return {p.name: p for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)}


def pose(
    name: str, settings: Mapping[str, Any], flags: Mapping[str, Any]
) -> tuple[Problem, list[str] | None]:
    """Return the problem, and the names of its inputs if it has read a table."""
    from evoframe.problems import Problem
    from evoframe.problems.registry import PROBLEMS

    make = PROBLEMS[name]
    with wrong_usage("--set"):
        _check_settings(name, make, settings)
    if takes_data(make) != (flags["data"] is not None):
        need = (
            "learns from a table: give a file or a named set" if takes_data(make) else "reads none"
        )
        raise typer.BadParameter(f"{name} {need}.", param_hint="--data")
    if takes_data(make):
        problem, inputs = _on_data(name, make, settings, flags, name in PROBLEMS.built_in)
    else:
        problem, inputs = blaming_settings(lambda given: make(**given), settings), None
    if not isinstance(problem, Problem):
        raise TypeError(
            f"The entry point {name!r} gave a {type(problem).__name__}. Point it at a subclass of "
            "evoframe.problems.Problem, or at a function that returns one."
        )
    return problem, inputs


def _signature(make: Maker) -> Mapping[str, inspect.Parameter]:
    try:
        return inspect.signature(make).parameters
    except (TypeError, ValueError):  # compiled code may have none
        return {}


def _check_settings(name: str, make: Maker, settings: Mapping[str, Any]) -> None:
    known = own_parameters(make)
    if not any(one.kind is one.VAR_KEYWORD for one in _signature(make).values()):
        for key in settings.keys() - known.keys():
            raise ValueError(f"{name} has no parameter {key!r}. {suggest(key, known)}")
    for key, parameter in known.items():
        if parameter.default is parameter.empty and key not in settings:
            raise ValueError(f"{name} needs a value for {key!r}: add --set problem.{key}=VALUE.")


def _on_data(
    name: str, make: Maker, settings: Mapping[str, Any], flags: Mapping[str, Any], built_in: bool
) -> tuple[Any, list[str]]:
    from evoframe.estimators import TableEncoder

    if "task" in settings:
        raise typer.BadParameter("the task decides how the target is read: use --task.")
    data, known = load_data(flags["data"], flags), own_parameters(make)
    encoder = TableEncoder(str(flags["scale"] or _SCALES.get(name, "standard")))
    X = encoder.fit_transform(data.X)
    supplied: dict[str, Any] = {"task": str(data.task)} if "task" in known else {}
    if built_in and "task" not in known and data.task == "regression":
        raise ValueError(
            f"{name} is for classes, and the target is a quantity. Run a surface, or pass "
            "--task classification if the target's values are classes."
        )
    if built_in and "groups" in known:  # in a plug-in, the word might mean groups of rows
        supplied["groups"] = encoder.groups_
    y = data.y.to_numpy()
    problem = blaming_settings(lambda given: make(X, y, **{**supplied, **given}), settings)
    return problem, list(encoder.get_feature_names_out())
