"""Released names, signatures and flags must keep working. Run this file to record additions."""

import inspect
import re
from importlib import import_module
from pathlib import Path

from typer.main import get_command

import evoframe
from evoframe.cli.app import _build
from evoframe.core.operator import Operator
from evoframe.operators.strategies.registry import STRATEGIES
from evoframe.problems.registry import PROBLEMS

RECORD = Path(__file__).with_name("public_surface.txt")
MODULES = [
    "metrics",
    "operators",
    "plot",
    "problems",
    "space",
    "study",
    "testing",
    "estimators",
    "report",
]


def parameters_of(name, parameters):
    """One line a parameter, so that adding an option adds a line and changes none."""
    yield name
    for position, one in enumerate(
        p for p in parameters if p.name not in ("self", "cls", "_ledger")
    ):
        place = "keyword" if one.kind is one.KEYWORD_ONLY else f"{position}"
        default = "" if one.default is one.empty else re.sub(r" at 0x\w+", "", f"={one.default!r}")
        yield f"{name}({place}: {one.name}{default})"


def describe(name, thing):
    if isinstance(thing, Operator):
        yield from parameters_of(name, thing.parameters.values())
    elif callable(thing) and getattr(thing, "__module__", "").startswith("evoframe"):
        yield from parameters_of(name, inspect.signature(thing).parameters.values())
    else:
        yield name
    for owner in getattr(thing, "__mro__", ()):
        members = vars(owner) if owner.__module__.startswith("evoframe") else ()
        # scikit-learn adds the set_…_request methods.
        for member in (m for m in members if not m.startswith(("_", "set_"))):
            yield from describe(f"{name}.{member}", getattr(thing, member))


def surface():
    for module in (evoframe, *(import_module(f"evoframe.{name}") for name in MODULES)):
        for name in module.__all__:
            if (
                module is evoframe
                or name not in evoframe.__all__
                or module.__name__ != "evoframe.estimators"
            ):
                yield from describe(f"{module.__name__}.{name}", getattr(module, name))
    for registry in (STRATEGIES, PROBLEMS):
        yield from (f"{registry.noun} {name}" for name in registry.built_in)
    for name, command in get_command(_build()).commands.items():
        for parameter in command.params:
            yield from (
                f"$ evoframe {name} {flag}" for flag in (*parameter.opts, *parameter.secondary_opts)
            )


def test_the_public_surface_is_as_recorded():
    recorded, present = set(RECORD.read_text("utf-8").splitlines()), set(surface())
    # A parameter that was required may have gained a default.
    optional = {re.sub(r"=.*", ")", line) for line in present}
    assert sorted(recorded - present - optional) == [], "Programs may rely on these. Put them back."
    assert sorted(present - recorded) == [], "If these are meant to be public, record them."


if __name__ == "__main__":
    lines = {*RECORD.read_text("utf-8").splitlines(), *surface()}
    RECORD.write_text("".join(f"{line}\n" for line in sorted(lines)), "utf-8")
