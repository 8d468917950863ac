"""Whether a checkpoint is a run's own: by its settings, and by evaluating a few points again."""

import hashlib
import inspect
import json
import re
from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from functools import partial
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from evoframe._support.annotations import Array
from evoframe._support.messages import warn
from evoframe.core.checkpoint.codec import Codec, as_bytes
from evoframe.core.checkpoint.file import refusal
from evoframe.core.context import Context
from evoframe.core.initialization import Beginning
from evoframe.core.operator import CONTEXT_OPTIONS, Operator, Registration
from evoframe.core.population import CONSTRAINTS, Population, usable
from evoframe.core.settings import Settings
from evoframe.core.slots import PARTS, STEPS, has_start, slots_read

_MAY_RISE = ("generations", "max_evaluations")
_MAY_CHANGE = ("target", "stagnation")
_PROBLEM = re.compile(r"problem=\w+")
# Coarse noise can repeat by chance, so one repeat doesn't show that there is none.
_REPEATS = 8


def describe_run(beginning: Beginning, settings: Settings, codec: Codec) -> dict[str, Any]:
    """Gather all that decides a run's course, but for the fitness, which is tried instead."""
    context, initial = beginning.context, settings.initial
    genome, toolbox = context.genome, context.toolbox
    if beginning.population.genes.dtype == object:
        shape: Any = context.representation.individual_class.__name__
        if initial is not None:
            keys = [sorted(map(repr, one)) if isinstance(one, set) else one for one in initial]
            initial = as_bytes(json.dumps(codec.encode(keys)).encode())
    else:
        shape = np.array([genome.low, genome.high, genome.integer])
        if isinstance(initial, Population):
            initial = np.column_stack([initial.genes, initial.objectives])
        elif initial is not None:
            initial = genome.to_array(initial)
    # Genes don't show a variable's name or options, and a told fitness cannot be tried.
    variables = {
        node.block: _plain([getattr(node.entry, one.name) for one in fields(node.entry)])
        for node in getattr(genome, "_nodes", ())
        if node.varies and is_dataclass(node.entry)
    }
    slots = ["individual", "population", *STEPS, *slots_read(toolbox)[0], *PARTS]
    described = {
        **{name: getattr(settings, name) for name in ("population_size", "seed")},
        "initial": initial,
        **{name: getattr(settings, name) for name in (*_MAY_RISE, *_MAY_CHANGE)},
        "reevaluate": settings.reevaluate or None,
        "genome": shape,
        "variables": json.dumps(variables) if variables else None,
        "weights": context.goal.weights,
        **{slot: getattr(toolbox, slot) for slot in slots if hasattr(toolbox, slot)},
        "start": toolbox.start if has_start(toolbox) else None,
    }
    return {name: _plain(value) for name, value in described.items()}


def compare(path: Path, stored: dict[str, Any], now: dict[str, Any]) -> None:
    """Refuse a checkpoint that was made with other settings, unless they only let the run go on."""
    stored = {"variables": now["variables"]} | stored  # older files don't list them
    # A problem is known by its fitness, so the name of its class doesn't count.
    changed = [
        name
        for name in stored | now
        if _PROBLEM.sub("", repr(stored.get(name))) != _PROBLEM.sub("", repr(now.get(name)))
    ]
    limits = {name: stored[name] for name in _MAY_RISE if stored.get(name) is not None}
    raised = [name for name in limits if now[name] is None or now[name] > limits[name]]
    if refused := [name for name in changed if name not in (*raised, *_MAY_CHANGE)]:
        differences = (f"{name} was {stored.get(name)} and is {now.get(name)}" for name in refused)
        raise refusal(path, f"was made with other settings: {'; '.join(differences)}")
    for name in raised:
        warn(
            f"Resuming {path} with {name} raised from {stored[name]} to {now[name]}. Operators "
            f"that follow progress won't act as in a run that had {now[name]} from its start."
        )


def check_problem(
    path: Path,
    probes: Mapping[int, Population],
    measure: Callable[[Population, int], Population],
    context: Context,
    slack: float,
) -> None:
    """Refuse a stored run whose individuals no longer get their values, unless those vary anyway.

    `measure(individuals, number)` evaluates them with the noise that the run's evaluations had
    from `number` on. A constraint's value may differ by `slack`.
    """
    state, initial = context._loop._state, context.settings.initial
    first = Population.concatenate([*probes.values()])
    batched, n_objectives = getattr(context.problem, "vectorized", False), len(context.goal.weights)
    # Near an optimum, rounding is all that is left. So the first individuals set the scale.
    sizes = np.abs(np.where(np.isfinite(_values(first)), _values(first), 0))
    margin = 1e-13 * sizes.min(axis=0)
    margin[n_objectives:] = slack + (1e-7 if slack else 1e-13) * sizes.max(axis=0)[n_objectives:]

    def close(one: Population, other: Population, spread: Any = 0) -> bool:
        a, b = _values(one), _values(other)
        if a.shape != b.shape:  # only a failure may lack its constraints
            return bool((np.isnan(a).any(axis=1) & np.isnan(b).any(axis=1)).all())
        with np.errstate(all="ignore"):
            near = abs(a - b) <= 1e-12 * abs(a) + np.resize(margin, a.shape[1]) + spread
        return bool(((near & np.isfinite(a)) | (a == b) | (np.isnan(a) & np.isnan(b))).all())

    def agrees(stored: Population, number: int) -> bool | None:
        now = measure(stored, max(number, 0))
        if close(now, stored):
            return True
        if context.genome._inherited(now.genes, stored.genes)[1].any():
            return None  # `evaluate` changes its individuals, each time anew
        # A batch's noise depends on its size, so there any noise at all excuses a difference.
        varied = batched or number < 0
        numbers = [number + 2 + i if varied else number for i in range(_REPEATS)]
        if not all(close(now, measure(stored, again)) for again in numbers):
            return None
        if not batched:
            return False
        # The last digits of a matrix product depend on the batch that it was part of.
        rows, values = np.arange(len(stored)), _values(now)
        batches = [np.resize(rows, len(rows) + more) for more in (1, 16, len(state.population))]
        others = [_values(measure(stored[batch], 0)[rows]) for batch in batches]
        with np.errstate(all="ignore"):
            spread = np.nan_to_num(np.abs(np.array(others) - values).max(axis=0), posinf=0)
            is_single = (values.astype(np.float32) == values) & (values % 1 != 0)
            return close(now, stored, 30 * spread + 1e-5 * abs(values) * is_single)

    checks = [(one, number) for number, one in probes.items()]
    if max(probes) - min(probes) < len(probes):
        checks = [(first, min(probes))]
    n_probed = len(checks)
    # Two problems may differ only near the answer. A warm start's values are not the function's.
    if context.goal.ordered:
        checks += [(state.best, state.best_number)] if state.best_number >= 0 else []
    else:
        given = set(context.genome._keys(initial.genes) if initial is not None else ())
        own = [key not in given for key in context.genome._keys(state.population.genes)]
        if front := state.population[usable(state.population) & own]:
            ends = np.unique((front.objectives * context.goal.signs).argmax(axis=0))
            checks.append((front[ends[:2]], -1))
    for place, (stored, number) in enumerate(checks):
        if (verdict := agrees(stored, number)) is False:
            finding = "is from another problem: its individuals get another fitness or constraints"
            raise refusal(path, finding)
        if verdict is None and place < n_probed:
            warn(
                f"The fitness is not repeatable, so {path} is resumed on trust that it belongs to "
                "this problem."
            )
            return


def _values(population: Population) -> Array:
    constraints = population.columns.get(CONSTRAINTS, np.empty((len(population), 0)))
    return np.hstack([population.objectives, constraints])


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
            if name in CONTEXT_OPTIONS or _plain(value) != defaults.get(name)
        }
    shown = [str(_plain(value)) for value in args]
    shown += [f"{name}={_plain(options[name])}" for name in sorted(options)]
    prefix = "" if function is registration.innermost else "decorated "
    return f"{prefix}{registration.name}({', '.join(shown)})"
