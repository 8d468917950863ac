"""When a run stops, and how far along it is."""

from typing import Any

from evoframe.core.goal import Goal
from evoframe.core.ordering import usable
from evoframe.core.settings import Settings
from evoframe.core.slots import STEPS, operator_in
from evoframe.core.state import State

_LIMITS = ("generations", "max_evaluations", "time_limit", "target", "stagnation")
# Without this, a run that changes nothing would never use up a budget of evaluations.
_IDLE_GENERATIONS = 1000


def check_limits(settings: Settings, goal: Goal) -> None:
    """Refuse limits that a run with this goal could not honour."""
    if not goal.ordered and (settings.target is not None or settings.stagnation is not None):
        raise ValueError(
            "target and stagnation follow the best individual, and a problem with several "
            "objectives and no fold has none. Stop by generations, evaluations or time."
        )


def has_end(settings: Settings, toolbox: Any) -> bool:
    """Whether a limit is set, or the strategy says that it stops by itself."""
    steps = [operator_in(toolbox, slot) for slot in STEPS]
    limited = any(getattr(settings, name) is not None for name in _LIMITS)
    return limited or any(step and step.stops for step in steps)


def progress(settings: Settings, state: State | None) -> float:
    """The share used of the generations or the evaluations, whichever is greater."""
    if state is None:
        return 0.0
    share = state.n_evaluations / settings.max_evaluations if settings.max_evaluations else 0.0
    if settings.generations is None:
        return share
    return max(share, state.generation / settings.generations if settings.generations else 1.0)


def stop_reason(settings: Settings, state: State, goal: Goal, seconds: float) -> str | None:
    """Name the limit that has been reached, or else the strategy's own reason to stop."""
    best, target = state.best, settings.target
    if target is not None and usable(best) and goal.score(best.objectives) >= goal.reported(target):
        return "target"
    idle_limit = _IDLE_GENERATIONS if settings.generations is None else None
    for reason, used, limit in (
        ("generations", state.generation, settings.generations),
        ("evaluations", state.n_evaluations, settings.max_evaluations),
        ("stagnation", state.generation - state.improved_at, settings.stagnation),
        ("stagnation", state.generation - state.evaluated_at, idle_limit),
        ("time", seconds, settings.time_limit),
    ):
        if limit is not None and used >= limit:
            return reason
    return state.stop_reason
