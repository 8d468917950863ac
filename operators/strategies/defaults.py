"""The parts that a strategy brings along."""

from collections.abc import Callable
from typing import Any

from deap.base import Toolbox


def register_defaults(toolbox: Toolbox, **parts: Callable[..., Any]) -> None:
    """Fill each slot that is still empty: with the problem's own part, or else the one given."""
    own = toolbox.problem.parts() if hasattr(toolbox, "problem") else {}
    for slot, part in parts.items():
        if not hasattr(toolbox, slot):
            toolbox.register(slot, own.get(slot, part))
