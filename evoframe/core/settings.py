"""All that can be said about a run, beside its toolbox."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, fields
from typing import Any

from evoframe._support.arrays import Array
from evoframe._support.files import PathLike
from evoframe._support.parameters import Count, Natural, NonNegative, check_value

Callback = Callable[[Any], bool | None]


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The options of `evoframe.evolve`, which describes them."""

    population_size: Count | None = None
    generations: Natural | None = None
    seed: Natural | None = None
    initial: Sequence[Any] | Array | None = None
    callbacks: Iterable[Callback] | Callback = ()
    checkpoint: PathLike | None = None
    checkpoint_interval: NonNegative = 5.0
    max_evaluations: Count | None = None
    time_limit: NonNegative | None = None
    target: float | None = None
    stagnation: Count | None = None
    n_jobs: int | None = None
    cxpb: float | None = None
    mutpb: float | None = None
    stats: Any = None
    halloffame: Any = None
    reevaluate: bool = False

    def __post_init__(self) -> None:
        for option in fields(self):
            check_value(option.name, getattr(self, option.name), option.type)
        if self.n_jobs == 0:
            raise ValueError("n_jobs must be a number of workers, or -1 for all cores; got 0.")
        for name, method, kind in (
            ("stats", "compile", "Statistics"),
            ("halloffame", "update", "HallOfFame"),
        ):
            if (given := getattr(self, name)) is not None and not hasattr(given, method):
                raise TypeError(f"{name} must be like deap.tools.{kind}; got {given!r}.")

    def callback_list(self) -> list[Callback]:
        callbacks = [self.callbacks] if callable(self.callbacks) else list(self.callbacks or ())
        if not all(map(callable, callbacks)):
            raise TypeError("callbacks must be a list of functions, each taking the run.")
        return callbacks
