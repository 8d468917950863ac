"""All that a run knows between two generations, and its view for the user."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from deap.tools import Logbook

from evoframe._support.arrays import Array
from evoframe.core import ordering
from evoframe.core.deap.representation import Species
from evoframe.core.goal import Goal
from evoframe.core.population import Population


@dataclass(frozen=True)
class State:
    """A finished generation. The loop swaps it whole, so an interrupt never finds half of one."""

    generation: int
    n_evaluations: int
    improved_at: int  # the generation that found `best`
    evaluated_at: int  # the last generation that had anything new
    best_number: int  # how many evaluations came before that of `best`
    population: Population
    best: Population
    witnesses: Population  # the first few evaluated, by which a checkpoint knows its problem
    memory: Mapping[str, Array]
    rng_state: Mapping[str, Any]


def log_entry(state: State, goal: Goal, nevals: int) -> dict[str, Any]:
    """Describe a generation. Clock times stay out, so that equal runs have equal logs."""
    entry: dict[str, Any] = {
        "gen": state.generation,
        "nevals": nevals,
        "evaluations": state.n_evaluations,
    }
    population = state.population
    if goal.ordered:
        finite = population.score[np.isfinite(population.score)]
        entry["best"] = goal.reported(state.best.score[0])
        entry["mean"] = goal.reported(
            np.add.reduce(finite / len(finite)) if len(finite) else -np.inf
        )
        if not goal.fold:
            return entry
        values = state.best.objectives[0]
    else:
        values = np.fmax.reduce(population.objectives * goal.signs) * goal.signs
    named = zip(goal.names, values, strict=False)
    return entry | {name: float(value) for name, value in named if name not in entry}


def as_logbook(entries: list[dict[str, Any]]) -> Logbook:
    """Put log entries in a DEAP logbook whose columns print in their own order."""
    logbook = Logbook()
    logbook.extend(entries)
    logbook.header = list(entries[0]) if entries else None
    return logbook


class Result:
    """What a run found.

    Attributes
    ----------
    best : individual or None
        The best ever evaluated. None with several objectives and no fold.
    population : list of individuals
        The last generation.
    front : list of individuals
        Those among `population` and `best` that no other dominates, by their first objective.
    logbook : deap.tools.Logbook
        For each generation: ``gen``, ``nevals``, ``evaluations`` so far, the ``best`` fitness so
        far and the population's ``mean``. With several objectives each has a column too: its
        value in the best individual or, without a fold, its best value in the population.
    n_evaluations : int
    stop_reason : str or None
        "generations", "evaluations", "time", "target", "stagnation", "callback" or "interrupt".
    memory : mapping of str to array
        What the strategy learnt.
    seed : int
        Repeats the run, also one that was given no seed.
    """

    def __init__(
        self, state: State, species: Species, logbook: Logbook, stop_reason: str | None, seed: int
    ) -> None:
        self._state = state
        self._species = species
        self.logbook = logbook
        self.n_evaluations = state.n_evaluations
        self.stop_reason = stop_reason
        self.memory = state.memory
        self.seed = seed

    @cached_property
    def best(self) -> Any:
        return (
            self._species.individuals(self._state.best)[0] if self._species.goal.ordered else None
        )

    @cached_property
    def population(self) -> list[Any]:
        return self._species.individuals(self._state.population)

    @cached_property
    def front(self) -> list[Any]:
        candidates = self._state.population
        if self._species.goal.ordered:
            candidates = Population.concatenate([self._state.best, candidates])
        return self._species.individuals(ordering.front(candidates, self._species.goal))

    def __repr__(self) -> str:
        found = (
            f"best={self.best.fitness}" if self.best is not None else f"front of {len(self.front)}"
        )
        return (
            f"<Result {found}, {self._state.generation} generations, "
            f"{self.n_evaluations} evaluations, stop_reason={self.stop_reason!r}>"
        )
