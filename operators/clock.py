"""Progress for DEAP's own algorithms, which pass no generation number."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from evoframe._support.parameters import Count, check_value


class GenerationClock:
    """Counts the generations of ``eaSimple`` and its kin by their one call to `select` each.

    Parameters
    ----------
    generations : int
        The length of the run. Use a new clock for each run.

    Examples
    --------
    >>> from evoframe.operators import non_uniform
    >>> from evoframe.problems import FunctionProblem
    >>> toolbox = FunctionProblem(sum, [(0, 1)] * 3).toolbox("ga")
    >>> clock = GenerationClock(40)
    >>> toolbox.decorate("select", clock.tick)
    >>> toolbox.register("mutate", non_uniform, progress=clock)
    """

    def __init__(self, generations: int) -> None:
        check_value("generations", generations, Count)
        self._generations = generations
        self._ticks = 0

    def tick(self, select: Callable[..., Any]) -> Callable[..., Any]:
        """Decorate `select`, so that each call begins a generation."""

        @wraps(select)
        def counted(*args: Any, **options: Any) -> Any:
            self._ticks += 1
            return select(*args, **options)

        return counted

    def __call__(self) -> float:
        return max(self._ticks - 1, 0) / self._generations
