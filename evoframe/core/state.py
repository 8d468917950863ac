"""All that a run knows between two of its steps."""

from typing import Any, NamedTuple

from evoframe.core.evaluations import Batch
from evoframe.core.population import Population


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
