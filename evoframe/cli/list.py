"""``evoframe list``: the operators, strategies and problems that have names."""

import inspect
import sys
from collections.abc import Iterable, Mapping
from contextlib import redirect_stdout, suppress
from typing import Annotated, Any

import typer

from evoframe._support.messages import suggest
from evoframe.cli import options, output
from evoframe.cli.named import own_parameters, takes_data

Entry = dict[str, Any]

_WHAT = "operators, strategies or problems; a slot; or one name, for all its details."
_USE = {
    "operators": "--set SLOT=NAME, and --set SLOT.PARAMETER=VALUE",
    "strategies": "--strategy NAME",
    "problems": "evoframe run NAME, and --set problem.PARAMETER=VALUE",
}


def command(
    what: Annotated[str | None, typer.Argument(metavar="[WHAT]", help=_WHAT)] = None,
    as_json: options.Json = False,
) -> None:
    """List operators, strategies and problems with their parameters, plug-ins included."""
    with redirect_stdout(sys.stderr):  # a plug-in may print as it loads
        kinds, broken = _gather()
    for fault in broken:
        output.warn(fault["error"])
    kinds = kinds if what is None else _narrowed(kinds, what)
    if as_json:
        output.show_json({**kinds, "broken": broken})
        return
    for kind, entries in kinds.items():
        if entries[0]["name"] == what:
            output.show(*_details(kind, entries[0]), "")
        else:
            output.show(output.heading(kind.capitalize(), _USE[kind]), _overview(entries), "")


def _gather() -> tuple[dict[str, list[Entry]], list[Entry]]:
    from evoframe.operators.registry import OPERATORS
    from evoframe.operators.strategies.registry import STRATEGIES
    from evoframe.problems.registry import PROBLEMS

    kinds: dict[str, list[Entry]] = {kind: [] for kind in _USE}
    broken = []
    for kind, registry in zip(_USE, (OPERATORS, STRATEGIES, PROBLEMS), strict=True):
        packages = {name: getattr(at.dist, "name", None) for name, at in registry.plugins().items()}
        for name in registry.names():
            try:
                package = "evoframe" if name in registry.built_in else packages[name]
                facts = _describe(registry.noun, registry[name])
                kinds[kind].append({"name": name, "package": package, **facts})
                if name in registry.built_in and name in packages:
                    raise ValueError(
                        f"The {registry.noun} {name!r} of the package {packages[name]} is hidden "
                        "by the built-in one. Give it another name."
                    )
            except ValueError as error:
                broken.append({"kind": kind, "name": name, "error": str(error)})
    kinds["operators"].sort(key=lambda entry: entry["slot"] or "~")
    return kinds, broken


def _describe(noun: str, part: Any) -> Entry:
    from evoframe.core.operator import Operator

    text = inspect.cleandoc(part.__doc__ or "")
    entry: Entry = {"summary": " ".join(text.partition("\n\n")[0].split()), "description": text}
    if noun == "strategy":
        return entry | {"parts": _parts(part)}
    if noun == "problem":
        return entry | {"data": takes_data(part), "parameters": _facts(own_parameters(part))}
    if isinstance(part, Operator):
        return entry | {"slot": part.slot, "parameters": _facts(part.parameters)}
    # A plain function's first arguments are individuals, however many its slot hands it.
    own = own_parameters(part).items()
    tunable = {name: p for name, p in own if p.default is not p.empty or p.kind is p.KEYWORD_ONLY}
    return entry | {"slot": None, "parameters": _facts(tunable)}


def _facts(parameters: Mapping[str, inspect.Parameter]) -> dict[str, Entry]:
    from evoframe._support.parameters import describe

    return {
        name: {"allows": describe(one.annotation)}
        | ({} if one.default is one.empty else {"default": one.default})
        for name, one in parameters.items()
    }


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


def _narrowed(kinds: dict[str, list[Entry]], what: str) -> dict[str, list[Entry]]:
    if what in kinds:
        return {what: kinds[what]}
    for field in ("name", "slot"):
        found = {kind: [e for e in kinds[kind] if e.get(field) == what] for kind in kinds}
        if any(found.values()):
            return {kind: entries for kind, entries in found.items() if entries}
    names = [*kinds, *(entry["name"] for entries in kinds.values() for entry in entries)]
    raise typer.BadParameter(f"nothing that works is called {what!r}. {suggest(what, names)}")


def _overview(entries: Iterable[Entry]) -> Any:
    rows = []
    for entry in entries:
        origin = "" if entry["package"] == "evoframe" else f" [{entry['package']}]"
        slot = [entry["slot"] or "any"] if "slot" in entry else []
        rows.append([*slot, entry["name"], _settings(entry), entry["summary"] + origin])
    return output.table([""] * len(rows[0]), rows, left=len(rows[0]))


def _settings(entry: Entry) -> str:
    words = ["--data"] * entry.get("data", False)
    for name, facts in entry.get("parameters", {}).items():
        words.append(f"{name}={facts['default']}" if "default" in facts else name)
    return " ".join(words + [f"{slot}={p['name']}" for slot, p in entry.get("parts", {}).items()])


def _details(kind: str, entry: Entry) -> list[Any]:
    if "parts" in entry:
        header = ["slot", "part", "parameters"]
        rows = [
            [slot, part["name"], " ".join(f"{k}={v}" for k, v in part["parameters"].items())]
            for slot, part in entry["parts"].items()
        ]
    else:
        header = ["parameter", "default", "allows"]
        rows = [
            [name, facts.get("default", "required"), facts["allows"]]
            for name, facts in entry["parameters"].items()
        ]
    use = _USE[kind].replace("NAME", entry["name"]).replace("SLOT", entry.get("slot") or "SLOT")
    title = output.heading(entry["name"], f"from {entry['package']}: {use}")
    grid = ["", output.table(header, rows, left=3)] if rows else []
    return [title, entry["description"], *grid]
