"""The parts that a strategy brings along."""

from collections.abc import Callable
from typing import Any

from deap.base import Toolbox


def register_defaults(toolbox: Toolbox, **parts: Callable[..., Any]) -> None:
    """Register each part whose slot is still empty."""
    for slot, part in parts.items():
        if not hasattr(toolbox, slot):
            toolbox.register(slot, part)
