"""When a run stops, and how far along it is."""

from dataclasses import dataclass, fields

from evoframe._support.parameters import Count, Natural, NonNegative, check_value
from evoframe.core.goal import Goal
from evoframe.core.state import State

# Without this, a run that changes nothing would never use up a budget of evaluations.
_IDLE_GENERATIONS = 1000


@dataclass(frozen=True)
class Budget:
    """The limits of a run. The first one reached ends it."""

    generations: Natural | None = None
    max_evaluations: Count | None = None
    time_limit: NonNegative | None = None
    target: float | None = None
    stagnation: Count | None = None

    def __post_init__(self) -> None:
        for limit in fields(self):
            check_value(limit.name, getattr(self, limit.name), limit.type)

    def check(self, goal: Goal, population_size: int) -> None:
        """Refuse limits that this run could not honour."""
        if not goal.ordered and (self.target is not None or self.stagnation is not None):
            raise ValueError(
                "target and stagnation follow the best individual, and a problem with several "
                "objectives and no fold has none. Stop by generations, evaluations or time."
            )
        if self.max_evaluations is not None and self.max_evaluations < population_size:
            raise ValueError(
                f"max_evaluations={self.max_evaluations} doesn't cover the first population of "
                f"{population_size}. Raise it, or lower population_size."
            )

    def progress(self, state: State) -> float:
        """The share used of the generations or the evaluations, whichever is greater."""
        used = ((state.generation, self.generations), (state.n_evaluations, self.max_evaluations))
        shares = [count / limit if limit else 1.0 for count, limit in used if limit is not None]
        return max(shares, default=0.0)

    def stop_reason(self, state: State, goal: Goal, seconds: float) -> str | None:
        """Name the limit that has been reached, if any."""
        if self.target is not None and state.best.score[0] >= goal.reported(self.target):
            return "target"
        idle_limit = _IDLE_GENERATIONS if self.generations is None else None
        used = (
            ("generations", state.generation, self.generations),
            ("evaluations", state.n_evaluations, self.max_evaluations),
            ("stagnation", state.generation - state.improved_at, self.stagnation),
            ("stagnation", state.generation - state.evaluated_at, idle_limit),
            ("time", seconds, self.time_limit),
        )
        return next(
            (why for why, count, limit in used if limit is not None and count >= limit), None
        )
