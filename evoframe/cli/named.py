"""What a command line names: a registered problem, or ``FILE.py:NAME`` in a user's file."""

from __future__ import annotations

import inspect
import runpy
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from typer import BadParameter

from evoframe._support.messages import suggest
from evoframe.cli.options import wrong_usage

if TYPE_CHECKING:
    from evoframe.data.training import TrainingData
    from evoframe.problems import Problem

_SCALES = {"elm": "range", "memetic_surface": "rounded"}  # any other problem gets "standard"


def takes_data(make: Callable[..., Any]) -> bool:
    """Say whether a problem learns from a table."""
    return list(_signature(make))[:2] == ["X", "y"]


def own_parameters(make: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    """Return the parameters that can be set by name."""
    parameters = list(_signature(make).values())[2 * takes_data(make) :]
    return {p.name: p for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)}


def make_problem(
    name: str, settings: Mapping[str, Any], data: TrainingData | None, scale: str | None = None
) -> tuple[Problem, list[str] | None]:
    """Return the problem, and the names of its inputs if it learns from a table."""
    from evoframe.problems import Problem
    from evoframe.problems.registry import PROBLEMS

    make, table, supplied, inputs = PROBLEMS[name], [], dict[str, Any](), None
    known, built_in = own_parameters(make), name in PROBLEMS.built_in
    with wrong_usage("--set"):
        if not any(one.kind is one.VAR_KEYWORD for one in _signature(make).values()):
            for key in settings.keys() - known.keys():
                raise ValueError(f"{name} has no parameter {key!r}. {suggest(key, known)}")
        for key, parameter in known.items():
            if parameter.default is parameter.empty and key not in settings:
                raise ValueError(f"{name} needs a value for {key!r}: --set problem.{key}=VALUE.")
        if data is not None and "task" in settings:
            raise ValueError("the task decides how the target is read: use --task.")
    if takes_data(make) == (data is None):
        need = "learns from a table: give a file or a named set" if data is None else "reads none"
        raise BadParameter(f"{name} {need}.", param_hint="--data")
    if data is not None:
        from evoframe.estimators import TableEncoder

        encoder = TableEncoder(str(scale or _SCALES.get(name, "standard")))
        table = [encoder.fit_transform(data.X), data.y.to_numpy()]
        inputs = list(encoder.get_feature_names_out())
        if "task" in known:
            supplied["task"] = str(data.task)
        elif built_in and data.task == "regression":
            raise ValueError(
                f"{name} is for classes, and the target is a quantity. Run a surface, or pass "
                "--task classification if the target's values are classes."
            )
        if built_in and "groups" in known:  # a surface's are of inputs, and an ELM's of rows
            supplied["groups"] = encoder.groups_ if "task" in known else data.groups
    with wrong_usage("--set", lambda: make(*table, **supplied)):
        problem = make(*table, **{**supplied, **settings})
    if not isinstance(problem, Problem):
        raise TypeError(
            f"The entry point {name!r} gave a {type(problem).__name__}. Point it at a subclass of "
            "evoframe.problems.Problem, or at a function that returns one."
        )
    return problem, inputs


def _signature(make: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    try:
        return inspect.signature(make).parameters
    except (TypeError, ValueError):  # compiled code may have none
        return {}


def names_code(spec: str | None) -> bool:
    """Say whether an argument points into a Python file."""
    return ".py:" in f"{spec}:"


class UserFiles:
    """Runs each file once and as a module, so not its ``__main__`` block."""

    def __init__(self) -> None:
        self._defined: dict[Path, dict[str, Any]] = {}

    def function(self, spec: str) -> Callable[..., Any]:
        return self._find(spec, "function", callable)

    def variable(self, spec: str) -> Any:
        return self._find(spec, "variable", lambda value: not callable(value))

    def _find(self, spec: str, noun: str, suits: Callable[[Any], bool]) -> Any:
        file, _, name = (f"{spec}:" if spec.endswith(".py") else spec).rpartition(":")
        form = f"Give a {noun} as FILE.py:{noun.upper()}."
        if not (path := Path(file).expanduser().resolve()).is_file():
            raise ValueError(f"There is no file {file}. {form}")
        if path not in self._defined:
            sys.path.append(str(path.parent))  # for the modules beside it
            try:
                self._defined[path] = runpy.run_path(str(path))
            except (Exception, SystemExit) as error:
                cause = f"{type(error).__name__}: {error}"
                raise ImportError(f"Running {file} raised {cause}") from error
        found = {k: v for k, v in self._defined[path].items() if suits(v) and k[:2] != "__"}
        if not name:
            raise ValueError(f"{form} {file} has: {', '.join(found) or 'none'}.")
        if name not in found:
            raise ValueError(f"{file} has no {noun} {name!r}. {suggest(name, found)}")
        return found[name]
