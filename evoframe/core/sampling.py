"""New individuals, from whichever slot of a toolbox makes them."""

import inspect
from typing import Any

from deap import tools

from evoframe.core.operator import Registration
from evoframe.core.slots import require_slots


def repeat_individual(toolbox: Any, n: int) -> list[Any]:
    """Make `n` individuals with whatever the toolbox has as `individual` by now."""
    return [toolbox.individual() for _ in range(n)]


def sampling_slot(toolbox: Any) -> str:
    """Name the slot that makes new individuals."""
    slot = "population"
    if not hasattr(toolbox, slot) or Registration.of(toolbox.population)[0] is repeat_individual:
        slot = "individual"
    if not hasattr(toolbox, slot):
        require_slots(toolbox, ["population", "individual"])
    return slot


def make_individuals(toolbox: Any, slot: str, size: int) -> list[Any]:
    """Call that slot the DEAP way."""
    if slot == "individual":
        return repeat_individual(toolbox, size)
    function, args, options = Registration.of(toolbox.population)
    if function is tools.initRepeat and len(args) > 2:
        raise TypeError("Register `population` without its size, and give that as population_size.")
    by_name = "n" in options or "n" in inspect.signature(function).parameters
    made = list(toolbox.population(n=size) if by_name else toolbox.population(size))
    if len(made) != size:
        raise ValueError(f"`population` was asked for {size} and made {len(made)} individuals.")
    return made
