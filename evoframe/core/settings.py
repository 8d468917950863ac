"""A run's options and its state, which together say how far along it is and when it stops."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields
from typing import Any, Literal, NamedTuple

from evoframe._support.annotations import Count, Natural, NonNegative, check_value
from evoframe._support.files import PathLike
from evoframe.core.evaluations import Batch
from evoframe.core.goal import Goal
from evoframe.core.population import Population, usable
from evoframe.core.slots import STEPS, operator_in

Callback = Callable[[Any], bool | None]

_LIMITS = ("generations", "max_evaluations", "time_limit", "target", "stagnation")
# Without this, a run that changes nothing would never use up a budget of evaluations.
_IDLE_GENERATIONS = 1000


class State(NamedTuple):
    """A run between two steps. The loop swaps it whole, so no interrupt finds half of one."""

    population: Population  # not evaluated before generation 0
    generation: int = -1
    n_evaluations: int = 0  # without those of the open batches
    batches: tuple[Batch, ...] = ()
    n_offspring: int = 0  # of the unfinished generation of an asynchronous run
    best: Any = None  # a Population of one, as soon as there is one
    best_number: int = -1  # that of its evaluation, or negative if it has none
    improved_at: int = 0  # the generation that found it
    evaluated_at: int = 0  # the last generation that had anything new
    stop_reason: str | None = None  # the strategy's own


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The options of `evoframe.evolve`, which describes them."""

    population_size: Count | None = None
    generations: Natural | None = None
    seed: Natural | None = None
    initial: Any = None
    callbacks: Iterable[Callback] | Callback = ()
    checkpoint: PathLike | None = None
    checkpoint_interval: NonNegative = 5.0
    max_evaluations: Count | None = None
    time_limit: NonNegative | None = None
    target: float | None = None
    stagnation: Count | None = None
    n_jobs: int | None = None
    executor: Any = None
    asynchronous: bool = False
    timeout: NonNegative | None = None
    on_error: Literal["raise", "worst"] = "raise"
    keep_genes: bool = False
    cxpb: float | None = None
    mutpb: float | None = None
    stats: Any = None
    halloffame: Any = None
    reevaluate: bool = False
    noisy: bool = False
    cache: bool = False

    def __post_init__(self) -> None:
        if isinstance(budget := self.max_evaluations, float) and budget.is_integer():
            object.__setattr__(self, "max_evaluations", int(budget))  # as people write 1e4
        for option in fields(self):
            check_value(option.name, getattr(self, option.name), option.type)
        callbacks = [self.callbacks] if callable(self.callbacks) else list(self.callbacks or ())
        if not all(map(callable, callbacks)):
            raise TypeError("callbacks must be a list of functions, each taking the run.")
        object.__setattr__(self, "callbacks", callbacks)
        if self.cache and (self.noisy or self.reevaluate):
            raise ValueError("cache=True would hand out old values of a fitness that varies.")
        if self.timeout == 0:
            raise ValueError("timeout=0 would end every call at once. Use None for no limit.")
        for name, method, kind in (
            ("stats", "compile", "deap.tools.Statistics"),
            ("halloffame", "update", "deap.tools.HallOfFame"),
            ("executor", "submit", "concurrent.futures.Executor"),
        ):
            if (given := getattr(self, name)) is not None and not hasattr(given, method):
                raise TypeError(f"{name} must be like {kind}; got {given!r}.")

    def has_end(self, toolbox: Any) -> bool:
        """Whether a limit is set, or the strategy says that it stops by itself."""
        steps = [operator_in(toolbox, slot) for slot in STEPS]
        limited = any(getattr(self, name) is not None for name in _LIMITS)
        return limited or any(step and step.stops for step in steps)

    def progress(self, state: State) -> float:
        """The share used of the generations or the evaluations, whichever is greater."""
        if state.generation < 0:
            return 0.0
        share = state.n_evaluations / self.max_evaluations if self.max_evaluations else 0.0
        if self.generations is None:
            return share
        return max(share, state.generation / self.generations if self.generations else 1.0)

    def stop_reason(self, state: State, goal: Goal, seconds: float) -> str | None:
        """Name the limit that has been reached, or else the strategy's own reason to stop."""
        best, target = state.best, self.target
        is_usable = target is not None and best is not None and usable(best)
        if is_usable and goal.score(best.objectives) >= goal.reported(target or 0.0):
            return "target"
        idle_limit = _IDLE_GENERATIONS if self.generations is None else None
        for reason, used, limit in (
            ("generations", state.generation, self.generations),
            ("evaluations", state.n_evaluations, self.max_evaluations),
            ("stagnation", state.generation - state.improved_at, self.stagnation),
            ("stagnation", state.generation - state.evaluated_at, idle_limit),
            ("time", seconds, self.time_limit),
        ):
            if limit is not None and used >= limit:
                return reason
        return state.stop_reason
