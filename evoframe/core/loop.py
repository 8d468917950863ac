"""The one loop: start, then ask, evaluate and tell until a limit is reached."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from deap.tools import Logbook

from evoframe._support.arrays import Array
from evoframe._support.files import PathLike
from evoframe._support.messages import warn
from evoframe._support.parameters import Count, Natural, check_value
from evoframe._support.randomness import generator
from evoframe.core import steps
from evoframe.core.checkpoint.file import Checkpoint, Stored
from evoframe.core.checkpoint.recognition import N_WITNESSES, recognises
from evoframe.core.checkpoint.settings import describe_run
from evoframe.core.context import Context
from evoframe.core.evaluation import Measured, as_objectives, evaluate
from evoframe.core.initialization import found
from evoframe.core.population import Population, patched
from evoframe.core.state import Result, State, as_logbook, log_entry
from evoframe.core.termination import Budget
from evoframe.core.validation import check_toolbox, require_slots

Callback = Callable[[Any], bool | None]


class Loop:
    """A run of a complete toolbox. `evoframe.Evolution` is its public face."""

    def __init__(
        self,
        toolbox: Any,
        population_size: int,
        budget: Budget,
        seed: int | None,
        initial: Sequence[Any] | Array | None,
        callbacks: Iterable[Callback] | Callback,
        checkpoint: PathLike | None,
        checkpoint_interval: float,
        n_jobs: int | None,
    ) -> None:
        check_value("population_size", population_size, Count)
        check_value("seed", seed, Natural | None)
        check_value("n_jobs", n_jobs, int | None)
        if n_jobs == 0:
            raise ValueError("n_jobs must be a number of workers, or -1 for all cores; got 0.")
        self._callbacks = [callbacks] if callable(callbacks) else list(callbacks or ())
        if not all(map(callable, self._callbacks)):
            raise TypeError("callbacks must be a list of functions, each taking the run.")
        self._started = time.monotonic()
        self._budget, self._n_jobs = budget, n_jobs
        self._seed = int(np.random.default_rng().integers(2**63) if seed is None else seed)
        self._context, first = found(toolbox, population_size, generator(self._seed), initial)
        check_toolbox(self._context, population_size)
        budget.check(self._context.goal, population_size)

        self._state: State | None = None
        self._asked: tuple[Context, Population] | None = (self._context, first)
        self._warned_of_nan = self._told = False
        self._checkpoint = None
        self.logbook: Logbook = as_logbook([])
        self.stop_reason: str | None = None
        if checkpoint is not None:
            settings = describe_run(self._context, budget, population_size, seed, initial)
            self._checkpoint = Checkpoint(checkpoint, checkpoint_interval, settings)
            if stored := self._checkpoint.load():
                self._resume(stored)

    @property
    def generation(self) -> int:
        """The last finished generation. The first population is generation 0."""
        return self._state.generation if self._state else -1

    @property
    def progress(self) -> float:
        """The share of the generation or evaluation budget that is used."""
        return self._budget.progress(self._state) if self._state else 0.0

    def result(self) -> Result:
        """Return what the run has found so far."""
        if self._state is None:
            raise RuntimeError("There is no result until the first population is evaluated.")
        logbook = as_logbook(self.logbook[: self._state.generation + 1])
        return Result(self._state, self._context.species, logbook, self.stop_reason, self._seed)

    def ask(self) -> list[Any]:
        """Return the individuals that need a fitness: none, if a generation changed nothing.

        Until `tell` is called, asking again gives the same individuals.
        """
        context, offspring = self._ask()
        return context.species.individuals(offspring[np.isnan(offspring.score)])

    def tell(self, fitnesses: Iterable[Any]) -> None:
        """Finish the generation, given a fitness for each individual of `ask`, in its order."""
        if self._asked is None:
            raise RuntimeError("Call ask() before each tell().")
        context, offspring = self._asked
        count = int(np.isnan(offspring.score).sum())
        self._told = True
        self._tell(Measured(as_objectives(fitnesses, count, len(context.goal.weights)), {}))

    def _run(self) -> Result:
        require_slots(self._context.toolbox, ["evaluate"])
        if self._told:
            self._check_problem()
            self._told = False
        try:
            while self.stop_reason is None:
                genes = self._ask()[1]._pending_genes()
                done = self._state.n_evaluations if self._state else 0
                self._tell(self._evaluate(genes, done))
        finally:
            self._save()
        return self.result()

    def _interrupted(self) -> Result | None:
        self.stop_reason = "interrupt"
        return self.result() if self._state else None

    def _ask(self) -> tuple[Context, Population]:
        if self.stop_reason is not None:
            raise RuntimeError(f"The run has stopped ({self.stop_reason}). Call result().")
        if self._asked is None:
            state = self._state
            assert state is not None  # the first population was asked for at the start
            self._context.rng.bit_generator.state = state.rng_state
            memory = {name: array.copy() for name, array in state.memory.items()}
            run = self._context
            context = Context(run.species, run.rng, self.progress, memory, run.problem, run.toolbox)
            offspring = steps.vary(state.population, context)
            self._asked = context, self._affordable(offspring, state)
        return self._asked

    def _affordable(self, offspring: Population, state: State) -> Population:
        """Put parents in the place of offspring that the budget has no evaluations left for."""
        limit = self._budget.max_evaluations
        if limit is None or (left := limit - state.n_evaluations) >= len(offspring):
            return offspring
        excess = np.flatnonzero(np.isnan(offspring.score))[left:]
        if not len(excess):
            return offspring
        return offspring.replaced(excess, state.population[excess % len(state.population)])

    def _evaluate(self, genes: Array, number: int) -> Measured:
        """Evaluate genes as the run's evaluations from `number` on."""
        context = self._context
        if not len(genes):
            return Measured(np.empty((0, len(context.goal.weights))), {})
        first_seed = (self._seed << 64) + number
        return evaluate(context.toolbox, context.species, genes, first_seed, self._n_jobs)

    def _tell(self, measured: Measured) -> None:
        assert self._asked is not None
        context, offspring = self._asked
        fresh = np.isnan(offspring.score)
        offspring = self._scored(offspring, fresh, measured)
        state = _next_state(self._state, offspring, fresh, context)
        # The log may run one entry ahead of the state, so that no entry can go missing.
        self.logbook.append(log_entry(state, context.goal, len(measured.objectives)))
        self.logbook.header = self.logbook.header or list(self.logbook[0])
        self._state, self._asked = state, None
        self._check_limits(state)
        wishes = [callback(self) for callback in self._callbacks]
        if any(isinstance(wish, bool | np.bool_) and wish for wish in wishes):
            self.stop_reason = self.stop_reason or "callback"
        if self._checkpoint and (self.stop_reason or self._checkpoint.due):
            self._save()

    def _scored(self, offspring: Population, rows: Array, measured: Measured) -> Population:
        if not self._warned_of_nan and np.count_nonzero(np.isnan(measured.objectives)):
            self._warned_of_nan = True
            warn("The fitness of some individuals is NaN. They rank worst.")
        objectives, score = measured.objectives, self._context.goal.score(measured.objectives)
        if len(score) < len(offspring):
            objectives = patched(offspring.objectives, rows, objectives)
            score = patched(offspring.score, rows, score)
        new = {
            name: patched(offspring.column(name), rows, a) for name, a in measured.columns.items()
        }
        return Population(offspring.genes, objectives, score, {**offspring.columns, **new})

    def _check_limits(self, state: State) -> None:
        seconds = time.monotonic() - self._started
        self.stop_reason = self._budget.stop_reason(state, self._context.goal, seconds)

    def _save(self) -> None:
        if self._checkpoint and (state := self._state):
            log = self.logbook[: state.generation + 1]
            self._checkpoint.save(state, log, self._seed, self._told)

    def _resume(self, stored: Stored) -> None:
        self._state, self._seed, self._told = stored.state, stored.seed, stored.told
        self._asked, self.logbook = None, as_logbook(stored.log)
        # A fitness measured outside says nothing of `evaluate`, which may be a placeholder.
        if not self._told and hasattr(self._context.toolbox, "evaluate"):
            self._check_problem()
        self._check_limits(stored.state)

    def _check_problem(self) -> None:
        assert self._state is not None and self._checkpoint is not None
        verdict = recognises(
            self._state,
            lambda genes, number: self._evaluate(genes, number).objectives,
            self._context.goal,
            batched=getattr(self._context.problem, "vectorized", False),
        )
        if verdict is None:
            warn(
                f"The fitness is not repeatable, so {self._checkpoint.path} is resumed on trust "
                "that it belongs to this problem."
            )
        elif not verdict:
            raise self._checkpoint.refuse_other_problem()


def _next_state(
    before: State | None, offspring: Population, fresh: Array, context: Context
) -> State:
    row = _best_row(offspring)
    nevals, place = int(np.count_nonzero(fresh)), int(np.count_nonzero(fresh[:row]))
    if before is None:
        leader = offspring[[row]]
        witnesses = offspring[np.arange(min(N_WITNESSES, len(offspring)))]
        memory, rng_state = _stored(context), context.rng.bit_generator.state
        return State(0, nevals, 0, 0, place, offspring, leader, witnesses, memory, rng_state)
    generation = before.generation + 1
    improved = offspring.score[row] > before.best.score[0] or (
        before.best.score[0] == -np.inf and _failed(before.best)[0] and not _failed(offspring)[row]
    )
    population = steps.survive(before.population, offspring, context)
    return State(
        generation=generation,
        n_evaluations=before.n_evaluations + nevals,
        improved_at=generation if improved else before.improved_at,
        evaluated_at=generation if nevals else before.evaluated_at,
        best_number=before.n_evaluations + place if improved else before.best_number,
        population=population,
        best=offspring[[row]] if improved else before.best,
        witnesses=before.witnesses,
        memory=_stored(context),
        rng_state=context.rng.bit_generator.state,
    )


def _best_row(population: Population) -> int:
    """A NaN has the score of an infinite cost, and must still yield to one."""
    row = population.score.argmax()
    return int(row if population.score[row] > -np.inf else _failed(population).argmin())


def _failed(population: Population) -> Array:
    return np.asarray(np.isnan(population.objectives).any(axis=1))


def _stored(context: Context) -> dict[str, Array]:
    memory = {name: np.asarray(value) for name, value in context.memory.items()}
    for name, array in memory.items():
        if array.dtype == object:
            raise TypeError(f"context.memory[{name!r}] must be a number or an array of numbers.")
    return memory
