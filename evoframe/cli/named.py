"""What a command line can name: the parts that ``evoframe list`` shows, and ``FILE.py:NAME``."""

from __future__ import annotations

import inspect
import runpy
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from typer import BadParameter

from evoframe._support.messages import suggest
from evoframe.cli import options, output
from evoframe.cli.options import wrong_usage
from evoframe.report.document import Heading, Table

if TYPE_CHECKING:
    from evoframe.data.training import TrainingData

Entry = dict[str, Any]

_SCALES = {"elm": "range", "memetic_surface": "rounded"}  # any other problem gets "standard"
_USE = {
    "operators": "--set SLOT=NAME, and --set SLOT.PARAMETER=VALUE",
    "strategies": "--strategy NAME",
    "problems": "evoframe run NAME, and --set problem.PARAMETER=VALUE",
}
_WHAT = options.argument("operators, strategies, problems, a slot or one name.", "[WHAT]", None)


def list_parts(what: str | None = _WHAT, as_json: bool = options.JSON) -> None:
    """List operators, strategies and problems with their parameters, plug-ins included."""
    entries, broken = _gather()
    for fault in broken:
        output.warn(fault["error"])
    kinds: dict[str, list[Entry]] = {}
    for entry in entries:
        if what is None or what in (entry["kind"], entry["name"], entry.get("slot")):
            kinds.setdefault(entry["kind"], []).append(entry)
    if not kinds:
        names = [*_USE, *(entry["name"] for entry in entries)]
        raise BadParameter(f"nothing that works is called {what!r}. {suggest(what, names)}")
    if as_json:
        output.show_json({**kinds, "broken": broken})
    for kind, own in () if as_json else kinds.items():
        output.show(*(_details(own[0]) if own[0]["name"] == what else [_overview(kind, own)]), "")


def _gather() -> tuple[list[Entry], list[Entry]]:
    """Return what works, and what does not."""
    from evoframe.operators.composition import OPERATORS
    from evoframe.operators.strategies.registry import STRATEGIES
    from evoframe.problems.registry import PROBLEMS

    entries, broken = [], []
    for kind, registry in zip(_USE, (OPERATORS, STRATEGIES, PROBLEMS), strict=True):
        packages = {name: getattr(at.dist, "name", None) for name, at in registry.plugins().items()}
        for name in registry.names():
            package = "evoframe" if name in registry.built_in else packages[name]
            try:
                entries.append(
                    {"name": name, "package": package, **_describe(kind, registry[name])}
                )
                if name in registry.built_in and name in packages:
                    raise ValueError(
                        f"The {registry.noun} {name!r} of the package {packages[name]} is hidden "
                        "by the built-in one. Give it another name."
                    )
            except ValueError as error:
                broken.append({"kind": kind, "name": name, "error": str(error)})
    return sorted(entries, key=lambda entry: entry.get("slot") or "~"), broken


def _describe(kind: str, part: Any) -> Entry:
    from evoframe._support.annotations import describe
    from evoframe.core.operator import Operator

    text = inspect.cleandoc(part.__doc__ or "")
    entry = {"kind": kind, "summary": " ".join(text.split("\n\n")[0].split()), "description": text}
    if kind == "strategies":
        return entry | {"parts": _parts(part)}
    is_operator, facts = isinstance(part, Operator), {}
    for name, one in (part.parameters if is_operator else own_parameters(part)).items():
        default = {} if one.default is one.empty else {"default": one.default}
        # A plain function's first arguments are individuals, however many its slot hands it.
        if default or is_operator or kind == "problems" or one.kind is one.KEYWORD_ONLY:
            facts[name] = {"allows": describe(one.annotation), **default}
    if kind == "problems":
        return entry | {"data": takes_data(part), "parameters": facts}
    return entry | {"slot": part.slot if is_operator else None, "parameters": facts}


def _parts(strategy: Any) -> dict[str, Entry]:
    """What a strategy registers in an empty toolbox, with each part's parameters."""
    from deap.base import Toolbox

    from evoframe.core.operator import Registration

    toolbox = Toolbox()
    with suppress(Exception):  # a plug-in may need a problem's toolbox; `run` shows real faults
        strategy(toolbox)
    parts = {slot: Registration.of(part) for slot, part in vars(toolbox).items()}
    del parts["clone"], parts["map"]
    return {slot: {"name": part.name, "parameters": part.options} for slot, part in parts.items()}


def _settings(entry: Entry) -> list[list[str]]:
    """A row for each of a strategy's slots, or for each parameter: its name, default and more."""
    return [
        [slot, part["name"], " ".join(f"{k}={v}" for k, v in part["parameters"].items())]
        for slot, part in entry.get("parts", {}).items()
    ] + [
        [name, str(facts.get("default", "(required)")), facts["allows"]]
        for name, facts in entry.get("parameters", {}).items()
    ]


def _overview(kind: str, entries: list[Entry]) -> Table:
    rows = []
    for entry in entries:
        origin = "" if entry["package"] == "evoframe" else f" [{entry['package']}]"
        slot = [entry["slot"] or "any"] if "slot" in entry else []
        words = ["--data"] * entry.get("data", False) + [f"{k}={v}" for k, v, _ in _settings(entry)]
        rows.append([*slot, entry["name"], " ".join(words), entry["summary"] + origin])
    return Table(f"{kind.capitalize()}: {_USE[kind]}", [""] * len(rows[0]), rows, "", len(rows[0]))


def _details(entry: Entry) -> list[output.Block]:
    name, slot, rows = entry["name"], entry.get("slot") or "SLOT", _settings(entry)
    use = _USE[entry["kind"]].replace("NAME", name).replace("SLOT", slot)
    header = "slot part parameters" if "parts" in entry else "parameter default allows"
    table: list[output.Block] = ["", Table("", header.split(), rows, n_labels=3)] if rows else []
    return [Heading(f"{name}, from {entry['package']}: {use}"), entry["description"], *table]


def takes_data(make: Callable[..., Any]) -> bool:
    """Say whether a problem learns from a table."""
    return list(_signature(make))[:2] == ["X", "y"]


def own_parameters(make: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    """Return the parameters that can be set by name."""
    parameters = list(_signature(make).values())[2 * takes_data(make) :]
    return {p.name: p for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)}


def make_problem(
    name: str, settings: Mapping[str, Any], data: TrainingData | None, scale: str | None = None
) -> tuple[Any, list[str] | None]:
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

    def find(self, spec: str, noun: str = "function") -> Any:
        """Return the function, or else the variable, that ``FILE.py:NAME`` names."""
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
        own = {k: v for k, v in self._defined[path].items() if k[:2] != "__"}
        found = {k: v for k, v in own.items() if callable(v) == (noun == "function")}
        if not name:
            raise ValueError(f"{form} {file} has: {', '.join(found) or 'none'}.")
        if name not in found:
            raise ValueError(f"{file} has no {noun} {name!r}. {suggest(name, found)}")
        return found[name]
