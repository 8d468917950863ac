"""``evoframe list``: the operators, strategies and problems that have names."""

import inspect
from contextlib import suppress
from typing import Any

from typer import BadParameter

from evoframe._support.messages import suggest
from evoframe.cli import options, output
from evoframe.cli.named import own_parameters, takes_data
from evoframe.report.document import Heading, Table

Entry = dict[str, Any]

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
    from evoframe.operators.registry import OPERATORS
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
    from evoframe._support.parameters import describe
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
