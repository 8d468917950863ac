"""The slots that an operator can fill, and how a toolbox makes new individuals."""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

from deap import tools

from evoframe.core.deap import bridge
from evoframe.core.operator import Operator, Registration


class Slot(NamedTuple):
    inputs: tuple[str, ...]  # of a kernel, before the context
    arguments: tuple[str, ...]  # of a plain function in the slot
    bridge: Callable[..., Any] | None = None  # applies a DEAP function to a population


SLOTS = {
    "individual": Slot(("n",), ()),
    "select": Slot(("population", "k"), ("individuals", "k"), bridge.select),
    "mate": Slot(("first", "second"), ("first", "second"), bridge.mate),
    "mutate": Slot(("parents",), ("individual",), bridge.mutate),
    "donor": Slot(("population",), ("target", "population"), bridge.donor),
    "recombine": Slot(("targets", "donors"), ("target", "donor"), bridge.recombine),
    "accept": Slot(("parents", "trials"), ("parent", "trial"), bridge.accept),
    "start": Slot(("population",), ("population", "context")),
    "vary": Slot(("population",), ("population", "context")),
    "survive": Slot(("population", "offspring"), ("population", "offspring", "context")),
}
# What the steps reach through the context, and the two steps that every strategy has.
PARTS = tuple(name for name, slot in SLOTS.items() if slot.bridge)
STEPS = ("vary", "survive")
MAKE_GENES = ("mate", "mutate", "donor", "recombine")


def operator_in(toolbox: Any, slot: str) -> Operator | None:
    """Return the array operator in a slot, also from beneath a decorator."""
    part = getattr(toolbox, slot, None)
    function = Registration.of(part).innermost if callable(part) else None
    return function if isinstance(function, Operator) else None


def has_start(toolbox: Any) -> bool:
    """Whether there is a `start` step. A plain function of that name may be a user's helper."""
    return operator_in(toolbox, "start") is not None


def can_overlap(toolbox: Any) -> bool:
    """Whether the strategy can propose individuals while others are pending."""
    vary = operator_in(toolbox, "vary")
    inner = [slot for slot in (vary and vary.reads) or () if slot.endswith("_vary")]
    steps = [vary, *(operator_in(toolbox, slot) for slot in inner)]
    return all(step and step.asynchronous for step in steps)


def require_slots(toolbox: Any, slots: Any) -> None:
    """Refuse a toolbox that lacks any of `slots`."""
    if missing := [slot for slot in slots if not callable(getattr(toolbox, slot, None))]:
        raise ValueError(
            f"The toolbox lacks {' and '.join(f'`{slot}`' for slot in missing)}, which its "
            f'strategy needs. Add it with toolbox.register("{missing[0]}", ...).'
        )


def slots_read(toolbox: Any) -> tuple[list[str], bool]:
    """Return the slots that the strategy says it calls, and whether all of its steps say."""
    require_slots(toolbox, STEPS)
    steps = [*STEPS, "start"] if has_start(toolbox) else [*STEPS]
    slots: list[str] = []
    complete = True
    for step in steps:  # it grows, where a step calls the steps of another strategy
        operator = operator_in(toolbox, step)
        if operator is None or operator.reads is None:
            complete = complete and step == "start"
            continue
        new = [slot for slot in operator.reads if slot not in slots]
        slots += new
        steps += [slot for slot in new if slot.endswith(("_start", "_vary", "_survive"))]
    return slots, complete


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
    """Make `size` individuals with the slot that `sampling_slot` named."""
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
