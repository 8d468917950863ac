"""All that a run knows between two generations."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from evoframe._support.arrays import Array
from evoframe.core.population import Population


class State(NamedTuple):
    """A run after a generation. The loop swaps it whole, so no interrupt finds half of one."""

    generation: int
    n_evaluations: int
    improved_at: int  # the generation that found `best`
    evaluated_at: int  # the last generation that had anything new
    best_number: int  # how many evaluations came before that of `best`, or −1 if not known
    population: Population
    best: Population
    probes: Population  # the first few evaluated, by which a checkpoint knows its problem
    memory: Mapping[str, Array]
    rng_state: Mapping[str, Any]
    stop_reason: str | None = None  # the strategy's own
    external: Any = None  # for a checkpoint: the encoded objects behind `generate` and `update`
