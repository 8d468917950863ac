"""Operators by name, and changing a toolbox's parts by name."""

from collections.abc import Callable, Mapping
from typing import Any

from deap import tools
from deap.base import Toolbox

from evoframe._support.messages import suggest
from evoframe._support.registry import Registry
from evoframe.core.operator import Registration
from evoframe.core.slots import PARTS, STEPS, slots_read

OPERATORS = Registry("operator", "evoframe.operators", {})  # the package adds those that it exports


def configure(toolbox: Toolbox, parts: Mapping[str, Any]) -> None:
    """Swap a toolbox's parts, or set their parameters.

    Parameters
    ----------
    toolbox : deap.base.Toolbox
    parts : mapping
        ``{"mate": "sbx"}`` registers a callable, or an operator by name: ours, a plug-in's, or
        one of DEAP's such as "selTournament". ``{"mate.eta": 15}`` sets one of its parameters.

    Examples
    --------
    >>> from evoframe import problems
    >>> toolbox = problems.sphere(5).toolbox("de")
    >>> configure(toolbox, {"donor": "best_1", "donor.f": 0.7})
    >>> toolbox.donor.func, toolbox.donor.keywords
    (<donor best_1>, {'f': 0.7})
    """
    if not isinstance(parts, Mapping) or not all(isinstance(key, str) for key in parts):
        raise TypeError(
            f'Parts are a mapping such as {{"mate": "sbx", "mate.eta": 15}}; got {parts!r}.'
        )
    # The steps come first, as they decide which slots exist; parameters come after their parts.
    for key in sorted(parts, key=lambda key: ("." in key, key not in STEPS)):
        slot, _, parameter = key.partition(".")
        if slot not in (slots := _slots_of(toolbox)):
            raise ValueError(f"The toolbox has no slot {slot!r}. {suggest(slot, slots)}")
        if not parameter:
            toolbox.register(slot, _resolve(slot, parts[key]))
        elif hasattr(toolbox, slot):
            function, args, options = Registration.of(getattr(toolbox, slot))
            toolbox.register(slot, function, *args, **{**options, parameter: parts[key]})
        else:
            raise ValueError(f"{key} has nothing to set: the toolbox has no `{slot}`.")


def _slots_of(toolbox: Toolbox) -> dict[str, None]:
    filled = [name for name, part in vars(toolbox).items() if callable(part)]
    read = slots_read(toolbox)[0] if all(hasattr(toolbox, step) for step in STEPS) else []
    return dict.fromkeys([*filled, *PARTS, *STEPS, *read])


def _resolve(slot: str, part: Any) -> Callable[..., Any]:
    if callable(part):
        return part
    if not isinstance(part, str):
        raise TypeError(f"`{slot}` takes an operator or its name; got {part!r}.")
    if f"{slot}_{part}" in OPERATORS.built_in:  # accept=greedy
        return OPERATORS[f"{slot}_{part}"]
    if part.startswith(("sel", "cx", "mut")) and callable(getattr(tools, part, None)):
        return getattr(tools, part)
    return OPERATORS[part]
