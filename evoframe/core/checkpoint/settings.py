"""A run's settings as plain data, by which a checkpoint is known to be its own."""

import hashlib
import inspect
import json
import re
from collections.abc import Mapping
from functools import partial
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from evoframe._support.messages import warn
from evoframe.core.checkpoint.encoding import Codec
from evoframe.core.checkpoint.file import refusal
from evoframe.core.initialization import Beginning
from evoframe.core.operator import CONTEXT_OPTIONS, Operator, Registration
from evoframe.core.settings import Settings
from evoframe.core.slots import PARTS, STEPS, has_start, slots_read

_MAY_RISE = ("generations", "max_evaluations")
_MAY_CHANGE = ("target", "stagnation")
_PROBLEM = re.compile(r"problem=\w+")


def describe_run(beginning: Beginning, settings: Settings, codec: Codec) -> dict[str, Any]:
    """Gather all that decides a run's course, but for the fitness, which is tried instead."""
    context, initial = beginning.context, settings.initial
    genome, toolbox = context.genome, context.toolbox
    if beginning.population.genes.dtype == object:
        shape: Any = context.representation.individual_class.__name__
        if initial is not None:
            keys = [sorted(map(repr, one)) if isinstance(one, set) else one for one in initial]
            initial = np.frombuffer(json.dumps(codec.encode(keys)).encode(), np.uint8)
    else:
        shape = np.array([genome.low, genome.high, genome.integer])
        initial = None if initial is None else genome.to_array(initial)
    slots = ["individual", "population", *STEPS, *slots_read(toolbox)[0], *PARTS]
    described = {
        **{name: getattr(settings, name) for name in ("population_size", "seed")},
        "initial": initial,
        **{name: getattr(settings, name) for name in (*_MAY_RISE, *_MAY_CHANGE)},
        "reevaluate": settings.reevaluate or None,
        "genome": shape,
        "weights": context.goal.weights,
        **{slot: getattr(toolbox, slot) for slot in slots if hasattr(toolbox, slot)},
        "start": toolbox.start if has_start(toolbox) else None,
    }
    return {name: _plain(value) for name, value in described.items()}


def compare(path: Path, header: dict[str, Any], now: dict[str, Any], classic: bool) -> None:
    """Refuse a checkpoint that was made with other settings, unless they only let the run go on."""
    stored = header["settings"]
    changed = [name for name in {**stored, **now} if _differ(stored.get(name), now.get(name))]
    if header["version"] == 1 and classic:  # it guessed the genome, and kept `initial` as numbers
        reworded = [n for n in ("genome", "initial") if (stored.get(n) is None) == (now[n] is None)]
        changed = [name for name in changed if name not in reworded]
    raised = [
        name
        for name in changed
        if name in _MAY_RISE and stored[name] is not None and _rose(stored[name], now[name])
    ]
    if refused := [name for name in changed if name not in (*raised, *_MAY_CHANGE)]:
        differences = (f"{name} was {stored.get(name)} and is {now.get(name)}" for name in refused)
        raise refusal(path, f"was made with other settings: {'; '.join(differences)}")
    for name in raised:
        warn(
            f"Resuming {path} with {name} raised from {stored[name]} to {now[name]}. Operators "
            f"that follow progress won't act as in a run that had {now[name]} from its start."
        )


def _differ(stored: Any, now: Any) -> bool:
    """A problem is known by its fitness, so the name of its class doesn't count."""
    return _PROBLEM.sub("", repr(stored)) != _PROBLEM.sub("", repr(now))


def _rose(before: int, now: int | None) -> bool:
    return now is None or now > before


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
