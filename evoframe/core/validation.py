"""The check of a toolbox, made before the first evaluation."""

import inspect
from collections.abc import Callable
from difflib import get_close_matches
from typing import Any

from evoframe._support.messages import suggest, warn
from evoframe.core import slots
from evoframe.core.context import Context
from evoframe.core.deap.bridge import check_stock, is_stock
from evoframe.core.genome import ANY, NUMERIC, OBJECT, PERMUTATION
from evoframe.core.operator import Operator, Registration, passes_everything_on

_ARGUMENTS = {name: slot.arguments for name, slot in slots.SLOTS.items()}
_ARGUMENTS |= {"evaluate": ("individual",), "constraints": ("individual",)}
# Names that users give a part by mistake, and the slots that they may have meant.
_MEANT = {
    "crossover": ("mate", "recombine"),
    "cross": ("mate", "recombine"),
    "recombination": ("recombine", "mate"),
    "mutation": ("mutate", "donor"),
    "selection": ("select", "accept"),
    "acceptance": ("accept",),
}
_IN_WORDS = {
    NUMERIC: "a fixed number of free numbers",
    PERMUTATION: "a permutation",
    OBJECT: "not fixed-length and numeric",
}
_FIXES = {
    NUMERIC: "Use an operator for numbers, such as sbx or polynomial.",
    PERMUTATION: 'Use a genetic strategy such as "mu_plus_lambda", with operators that reorder, '
    "such as order_crossover and inversion.",
    OBJECT: "Use `mate` and `mutate` functions for these individuals, with a genetic strategy.",
}


def check_toolbox(context: Context, size: int | None, as_numbers: Context | None = None) -> None:
    """Refuse parts that are missing or cannot work, and warn of those that would be ignored.

    `as_numbers` is how a kernel for numbers would see individuals that are kept as objects.
    """
    toolbox = context.toolbox
    read, complete = slots.slots_read(toolbox)
    if complete:
        _refuse_misnamed(toolbox, read)
    slots.require_slots(toolbox, read)
    standard = [slot for slot in slots.PARTS if hasattr(toolbox, slot) and slot not in read]
    for slot in standard if complete else ():
        warn(f"`{slot}` has no effect: this strategy reads only {', '.join(read) or 'its steps'}.")
    if not hasattr(toolbox, "constraints"):
        for slot in get_close_matches("constraints", vars(toolbox).keys() - set(read), 1, 0.85):
            warn(f"`{slot}` is no slot, so the run has no constraints. Call it `constraints`.")
    steps = (*slots.STEPS, "start") if slots.has_start(toolbox) else slots.STEPS
    for slot in (*steps, *read, *(() if complete else standard), "evaluate", "constraints"):
        if callable(part := getattr(toolbox, slot, None)):
            operator = Registration.of(part).innermost
            bridged = isinstance(operator, Operator) and not context._suits(operator)
            check_part(slot, part, as_numbers if bridged and as_numbers else context, size)


def _refuse_misnamed(toolbox: Any, read: list[str]) -> None:
    """Refuse a name like `crossover`, unless the user has also filled the slot it suggests."""
    for name, part in vars(toolbox).items():
        meant = [slot for slot in _MEANT.get(name.lower(), ()) if slot in read]
        if meant and name not in read and callable(part):
            filled = getattr(toolbox, meant[0], None)
            if filled is None or filled in getattr(toolbox, "_default_parts", ()):
                raise ValueError(
                    f"`{name}` is no slot, and would be ignored. The slot is `{meant[0]}`: "
                    f'write toolbox.register("{meant[0]}", ...).'
                )


def check_part(slot: str, part: Callable[..., Any], context: Context, size: int | None) -> None:
    """Refuse a part whose arguments, or needs, don't suit its slot and the problem."""
    registration = Registration.of(part)
    function, operator = registration.function, registration.innermost
    check_stock(slot, part, context.representation)
    if function is not operator and not passes_everything_on(function):
        operator = function
    if registration.args and (
        isinstance(operator, Operator) or (slot in slots.PARTS and is_stock(operator))
    ):
        raise TypeError(f"Give the parameters of {registration.name} by keyword, as name=value.")
    if not isinstance(operator, Operator):
        _check_signature(slot, operator, registration)
        return
    if slot in _ARGUMENTS and slot not in (operator.slot, {"mate": "recombine"}.get(operator.slot)):
        raise TypeError(f"{operator.__name__} belongs in the slot `{operator.slot}`, not `{slot}`.")
    _check_genome(operator, context)  # before any bounds are applied to it
    options = registration.options
    check_needs(operator, context._adapted(options), operator.settings(options))
    if size is not None:
        operator.check_size(size)


def check_needs(operator: Operator, context: Context, settings: dict[str, Any]) -> None:
    """Refuse a genome, goal or parameters that the operator cannot work with."""
    _check_genome(operator, context)
    if operator.needs_order and not context.goal.ordered:
        raise ValueError(
            f"{operator.__name__} compares individuals by one number, but the problem has "
            f'{len(context.goal.weights)} objectives and no fold. Use strategy="nsga2", or give '
            "the goal a fold."
        )
    if operator.needs_bounds and not context.genome.bounded:
        raise ValueError(
            f"{operator.__name__} needs finite bounds on every gene. Give them to the genome, or "
            "register the operator with bounds=(low, high)."
        )
    if operator.check:
        operator.check(context, **settings)


def _check_genome(operator: Operator, context: Context) -> None:
    taken = operator.genomes or (
        (NUMERIC, PERMUTATION) if operator.slot in slots.MAKE_GENES else ANY
    )
    for kind in sorted(context.genome.kinds.difference(taken)):
        raise ValueError(
            f"{operator.__name__} takes {' or '.join(taken)} genomes, and these genes are "
            f"{_IN_WORDS[kind]}. {_FIXES[kind]}"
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
