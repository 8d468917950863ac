"""A user's own function as the problem of `evoframe run`, under `minimize`."""

import traceback
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import typer

from evoframe._support.messages import suggest
from evoframe._support.parameters import Count, check_value
from evoframe.cli.shared.options import wrong_usage
from evoframe.cli.shared.seeds import Plan, Record
from evoframe.cli.shared.user_code import UserFiles, names_code
from evoframe.optimize import minimize

# The arguments of `minimize` that are given as --set problem.NAME=VALUE.
_SETTINGS = (
    "args",
    "equality_tolerance",
    "integrality",
    "n_objectives",
    "noisy",
    "on_error",
    "vectorized",
)


@dataclass(frozen=True, kw_only=True)
class FunctionPlan(Plan):
    """`arguments` are those of `minimize` that state the problem."""

    arguments: Mapping[str, Any]

    def check(self) -> None:
        with suppress(_Reached):
            self._result(f=_reach, seed=0, n_jobs=1)

    def _result(self, **options: Any) -> Any:
        limits = {name: value for name, value in self.limits.items() if value is not None}
        chosen = {"strategy": self.strategy, "parts": self.parts}
        return minimize(**{**self.arguments, **limits, **chosen, **options})

    def record(self, result: Any) -> Record:
        record = self._course(result.seed, result.history, message=result.message)
        record["success"] = result.success
        if self.arguments["constraints"]:
            record["violation"] = result.maxcv
        if self.goal.ordered:
            return record | {"best": result.fun, "solution": _plain(result.x)}
        record["front"] = [
            {"objectives": dict(zip(self.goal.names, values, strict=True)), "solution": _plain(x)}
            for values, x in zip(result.fun.tolist(), result.x, strict=True)
        ]
        return record | self._hypervolume(result.fun, not result.maxcv)


def read_arguments(flags: Mapping[str, Any], settings: Mapping[str, Any]) -> dict[str, Any]:
    """Turn the flags, and the settings of the problem, into arguments of `minimize`."""
    settings, files = dict(settings), UserFiles()
    with wrong_usage("--set"):
        size = settings.pop("dimensions", None)
        check_value("dimensions", size, Count | None)
        check_value("n_objectives", settings.get("n_objectives", 1), Count)
        for name in settings.keys() - set(_SETTINGS):
            known = ("dimensions", *_SETTINGS)
            raise ValueError(f"A function has no setting {name!r}. {suggest(name, known)}")
    if isinstance(settings.get("args"), list):
        settings["args"] = tuple(settings["args"])
    f = _Located(files.function(flags["problem"]), flags["problem"])
    start = flags["x0"]
    if start is not None:
        start = files.variable(start) if names_code(start) else _numbers(start, "--x0", "1.5,0,2")
        if isinstance(start, list):
            start = start * size if size and len(start) == 1 else start
            size = size or len(start)
    constraints = [_Located(files.function(one), one) for one in flags["constraints"] or ()]
    bounds = _bounds(flags["bounds"] or [], size, files)
    if bounds is None and start is None:
        raise typer.BadParameter(
            "say where to search, as in --bounds -5,5 --dimensions 10, or give a point as --x0.",
            param_hint="--bounds",
        )
    stated = start if bounds is None else bounds
    if size and hasattr(stated, "__len__") and len(stated) != size:
        raise typer.BadParameter(
            f"--bounds, --x0 and --dimensions disagree: {len(stated)} variables, or {size}?"
        )
    return {"f": f, "bounds": bounds, "x0": start, "constraints": constraints or None, **settings}


def _bounds(texts: Sequence[str], size: int | None, files: UserFiles) -> Any:
    if len(texts) == 1 and names_code(texts[0]):
        return files.variable(texts[0])
    pairs = [tuple(_numbers(text, "--bounds", "-5,5")) for text in texts]
    for text, pair in zip(texts, pairs, strict=True):
        if len(pair) != 2 or not pair[0] <= pair[1]:
            raise typer.BadParameter(
                f"{text!r} must be LOW,HIGH, such as -5,5. Repeat the flag for each variable.",
                param_hint="--bounds",
            )
    if len(pairs) == 1 and size is None:  # most functions would take one variable in silence
        raise typer.BadParameter(
            "say how many variables have these bounds, even if it is one.",
            param_hint="--dimensions",
        )
    return (pairs * size if size and len(pairs) == 1 else pairs) or None


def _numbers(text: str, flag: str, example: str) -> list[float]:
    try:
        return [float(number) for number in text.split(",")]
    except ValueError:
        raise typer.BadParameter(
            f"{text!r} must be numbers such as {example}, or FILE.py:VARIABLE.", param_hint=flag
        ) from None


@dataclass(frozen=True)
class _Located:
    """A user's function, whose errors say where they arose, as no traceback is shown."""

    function: Callable[..., Any]
    spec: str

    def __call__(self, *arguments: Any) -> Any:
        try:
            return self.function(*arguments)
        except Exception as error:
            inside = traceback.extract_tb(error.__traceback__)[1:]
            own = [frame for frame in inside if frame.filename == inside[0].filename]
            place = f" in line {own[-1].lineno}" if own else ""
            raise ValueError(
                f"{self.spec} raised {type(error).__name__}{place}: {error}"
            ) from error


class _Reached(BaseException):
    """A run has come as far as its first evaluation."""


def _reach(*arguments: Any) -> None:
    raise _Reached


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _plain(one) for name, one in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, list | tuple):
        return [_plain(one) for one in value]
    return value if isinstance(value, str | int | float | None) else str(value)
