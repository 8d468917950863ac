"""The check of a toolbox, made before the first evaluation."""

import inspect
from collections.abc import Callable
from typing import Any

from deap import tools

from evoframe._support.messages import suggest, warn
from evoframe.core.context import Context
from evoframe.core.deap.operators import ARGUMENTS
from evoframe.core.operator import Operator, Registration, passes_everything_on
from evoframe.core.slots import Survival, Variation, check_needs

STEPS = ("vary", "survive")
_ARGUMENTS = {
    **ARGUMENTS,
    "individual": (),
    "evaluate": ("individual",),
    "vary": (*Variation.inputs, "context"),
    "survive": (*Survival.inputs, "context"),
}


def slots_read(toolbox: Any) -> tuple[list[str], bool]:
    """Return the slots that the strategy says it calls, and whether both of its steps say."""
    require_slots(toolbox, STEPS)
    steps = [Registration.of(getattr(toolbox, step)).innermost for step in STEPS]
    declared = [step.reads for step in steps if isinstance(step, Operator)]
    slots = dict.fromkeys(slot for reads in declared for slot in reads or ())
    return list(slots), len(declared) == len(steps) and None not in declared


def require_slots(toolbox: Any, slots: Any) -> None:
    """Refuse a toolbox that lacks any of `slots`."""
    if missing := [slot for slot in slots if not callable(getattr(toolbox, slot, None))]:
        raise ValueError(
            f"The toolbox lacks {' and '.join(f'`{slot}`' for slot in missing)}, which its "
            f'strategy needs. Add it with toolbox.register("{missing[0]}", ...).'
        )


def check_toolbox(context: Context, population_size: int) -> None:
    """Refuse parts that are missing or cannot work, and warn of those that would be ignored."""
    toolbox = context.toolbox
    slots, complete = slots_read(toolbox)
    require_slots(toolbox, slots)
    standard = [slot for slot in ARGUMENTS if hasattr(toolbox, slot) and slot not in slots]
    for slot in standard if complete else ():
        warn(f"`{slot}` has no effect: this strategy reads only {', '.join(slots) or 'its steps'}.")
    for slot in (*STEPS, *slots, *(() if complete else standard), "evaluate"):
        if hasattr(toolbox, slot):
            check_part(slot, getattr(toolbox, slot), context, population_size)


def check_part(slot: str, part: Callable[..., Any], context: Context, population_size: int) -> None:
    """Refuse a part whose arguments, or needs, don't suit its slot and the problem."""
    registration = Registration.of(part)
    function, operator = registration.function, registration.innermost
    if function is not operator and not passes_everything_on(function):
        operator = function
    if registration.args and (isinstance(operator, Operator) or operator in vars(tools).values()):
        raise TypeError(f"Give the parameters of {registration.name} by keyword, as name=value.")
    if not isinstance(operator, Operator):
        _check_signature(slot, operator, registration)
        return
    if (
        slot in _ARGUMENTS
        and operator.slot != slot
        and (operator.slot, slot) != ("mate", "recombine")
    ):
        raise TypeError(f"{operator.__name__} belongs in the slot `{operator.slot}`, not `{slot}`.")
    check_needs(
        operator, context._adapted(registration.options), operator.settings(registration.options)
    )
    if population_size < operator.min_population:
        raise ValueError(
            f"A population of {population_size} is too small for {operator.__name__}. "
            f"Set population_size to at least {operator.min_population}."
        )


def _check_signature(slot: str, function: Callable[..., Any], registration: Registration) -> None:
    if slot not in _ARGUMENTS:
        return
    try:
        signature = inspect.signature(function, follow_wrapped=False)
    except (TypeError, ValueError):  # some built-ins have none
        return
    parameters, arguments = signature.parameters, _ARGUMENTS[slot]
    call = f"`{slot}` calls {registration.name}({', '.join(arguments)})"
    if not any(one.kind is one.VAR_KEYWORD for one in parameters.values()):
        for name in sorted(registration.options.keys() - parameters.keys()):
            own = list(parameters)[len(registration.args) + len(arguments) :]
            raise TypeError(f"{call}, which has no parameter {name!r}. {suggest(name, own)}")
    if function is not registration.function:
        return  # the decorator may supply what seems to be missing
    try:
        signature.bind(*registration.args, *arguments, **registration.options)
    except TypeError as error:
        fix = "Register it with the arguments it takes."
        if "context" in parameters:
            fix = "An array kernel needs its decorator, such as @evoframe.operators.mutation."
        raise TypeError(f"{call}: {error}. {fix}") from None
