"""A run's settings as plain data, by which a checkpoint is known to be its own."""

import hashlib
import inspect
from collections.abc import Mapping
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from evoframe.core.context import Context
from evoframe.core.deap.operators import ARGUMENTS
from evoframe.core.operator import CONTEXT_OPTIONS, Operator, Registration
from evoframe.core.termination import Budget
from evoframe.core.validation import STEPS, slots_read


def describe_run(
    context: Context, budget: Budget, population_size: int, seed: int | None, initial: Any
) -> dict[str, Any]:
    """Gather all that decides a run's course, but for the fitness, which is tried instead."""
    genome, toolbox = context.genome, context.toolbox
    slots = ["individual", "population", *STEPS, *slots_read(toolbox)[0], *ARGUMENTS]
    settings = {
        "population_size": population_size,
        "seed": seed,
        "initial": None if initial is None else genome.to_array(initial),
        **{name: limit for name, limit in vars(budget).items() if name != "time_limit"},
        "genome": np.array([genome.low, genome.high, genome.integer]),
        "weights": context.goal.weights,
        **{slot: getattr(toolbox, slot) for slot in slots if hasattr(toolbox, slot)},
    }
    return {name: _plain(value) for name, value in settings.items()}


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, int | str):
        return value
    if isinstance(value, Real):
        return int(float(value)) if float(value).is_integer() else str(float(value))
    if isinstance(value, np.ndarray) and value.dtype != object:
        return f"{value.shape} {hashlib.sha256(value.tobytes()).hexdigest()[:16]}"
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, partial | Operator) or inspect.isfunction(value):
        return _plain_part(Registration.of(value))
    return type(value).__name__


def _plain_part(registration: Registration) -> str:
    function, args, options = registration
    if isinstance(function, Operator):
        # Only what differs from the default, so that an operator may gain parameters.
        defaults = {name: _plain(one.default) for name, one in function.parameters.items()}
        options = {
            name: value
            for name, value in options.items()
            if name in CONTEXT_OPTIONS or _plain(value) != defaults[name]
        }
    shown = [str(_plain(value)) for value in args]
    shown += [f"{name}={_plain(options[name])}" for name in sorted(options)]
    prefix = "" if function is registration.innermost else "decorated "
    return f"{prefix}{registration.name}({', '.join(shown)})"
