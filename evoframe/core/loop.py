"""The one loop: vary, evaluate and survive, until a limit is reached."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from evoframe._support.messages import warn
from evoframe._support.randomness import generator
from evoframe.core import termination
from evoframe.core.cache import Cache
from evoframe.core.checkpoint.checkpoint import Checkpoint, Run
from evoframe.core.checkpoint.file import refusal
from evoframe.core.checkpoint.recognition import recognises
from evoframe.core.context import Context
from evoframe.core.evaluation import Values, evaluate, globals_held
from evoframe.core.generation import Generation, begin, finish
from evoframe.core.initialization import first_population
from evoframe.core.ledger import Ledger
from evoframe.core.logbook import Entry, as_logbook, log_entry, record
from evoframe.core.ordering import usable
from evoframe.core.population import CONSTRAINTS, Population
from evoframe.core.settings import Settings
from evoframe.core.slots import has_start, require_slots
from evoframe.core.state import State
from evoframe.core.validation import check_toolbox

_STRETCH = 32  # generations


class Loop:
    """A run of a complete toolbox. `evoframe.Evolution` is its public face."""

    def __init__(self, toolbox: Any, settings: Settings) -> None:
        self._started, self._settings = time.monotonic(), settings
        self._callbacks = settings.callback_list()
        self._state: State | None = None
        self._waiting: Generation | None = None
        self._warned_of_nan = self._told = self._rng_in_step = False
        self.logbook = as_logbook([])
        self.stop_reason: str | None = None
        self._checkpoint = None if settings.checkpoint is None else Checkpoint(settings)
        seed = self._checkpoint.seed if self._checkpoint else settings.seed
        self._seed = int(np.random.default_rng().integers(2**63) if seed is None else seed)
        n_points = getattr(getattr(toolbox, "problem", None), "_cached_points", 0)
        self._cache = Cache(n_points) if n_points and not settings.reevaluate else None

        ledger = Ledger(settings, None, self._measure, self._cache)
        beginning = first_population(toolbox, generator(self._seed), ledger)
        self._context, self._first = beginning.context, beginning.population
        self._starts = has_start(toolbox)
        size = settings.population_size if self._starts else len(self._first)
        check_toolbox(self._context, size, beginning.as_numbers)
        termination.check_limits(settings, self._context.goal)
        if self._checkpoint and (run := self._checkpoint.attach(beginning)):
            self._resume(self._checkpoint, run)
        if not (self._state or self._starts):
            self._begin()  # so that a budget too small for the first population is refused now

    def _run(self) -> None:
        require_slots(self._context.toolbox, ["evaluate"])
        with self._saving():
            self._check_problem()
            self._told = False
            while self.stop_reason is None:
                with self._stretch() as generations:
                    for _ in range(generations):
                        self._finish(self._evaluated(self._begin()))
                        if self.stop_reason is not None:
                            break

    @contextmanager
    def _stretch(self) -> Iterator[int]:
        """Borrow the global generators for several batches, since that costs as much as one."""
        problem = self._context.problem
        if self._callbacks or problem is None or problem.deterministic or not problem.vectorized:
            yield sys.maxsize
            return
        with globals_held():
            yield _STRETCH

    @staticmethod
    def _evaluated(generation: Generation) -> Population:
        ledger = generation.context._in_run()
        return ledger.evaluate_rows(generation.individuals, generation.rows)

    def _begin(self) -> Generation:
        """Return the generation that waits for its fitness, making it if need be."""
        if self._waiting is None:
            population = self._state.population if self._state else self._first
            self._waiting = begin(population, self._next_context(), self._starts)
        return self._waiting

    def _next_context(self) -> Context:
        state, run = self._state, self._context
        if state is None:
            return run
        if not self._rng_in_step:  # the run is resumed, or a generation broke off
            run.rng.bit_generator.state = state.rng_state
        self._rng_in_step = False
        memory = {name: array.copy() for name, array in state.memory.items()}
        ledger = Ledger(self._settings, state, self._measure, self._cache)
        progress = termination.progress(self._settings, state)
        return Context(
            run.representation, run.rng, progress, memory, run.problem, run.toolbox, ledger
        )

    def _measure(
        self, population: Population, number: int, told: Values | None = None
    ) -> Population:
        """Evaluate individuals as the run's evaluations from `number` on."""
        toolbox, seed = self._context.toolbox, (self._seed << 64) + number
        if told is None and not hasattr(toolbox, "evaluate"):
            require_slots(toolbox, ["evaluate"])
        n_jobs = self._settings.n_jobs
        measured = evaluate(toolbox, self._context.representation, population, seed, n_jobs, told)
        if not self._warned_of_nan and np.count_nonzero(np.isnan(measured.objectives)):
            self._warned_of_nan = True
            warn("The fitness of some individuals is NaN. They rank worst.")
        if self._state and (measured.columns or self._state.best.columns):
            _check_constraints(self._state.best, measured)
        return measured

    def _finish(self, evaluated: Population) -> None:
        assert self._waiting is not None
        state, offspring = finish(self._waiting, evaluated, self._starts)
        if self._checkpoint:
            state = state._replace(external=self._checkpoint.external())
        # The log may run one entry ahead of the state, so that no entry can go missing.
        record(self.logbook, self._observed(state, offspring))
        self._state, self._waiting, self._rng_in_step = state, None, True
        if self._checkpoint and not state.generation:
            self._checkpoint.try_out(state.population)  # now with what `evaluate` has added
        self._check_limits(state)
        wishes = [callback(self) for callback in self._callbacks]
        if wishes and any(isinstance(wish, bool | np.bool_) and wish for wish in wishes):
            self.stop_reason = self.stop_reason or "callback"
        if self._checkpoint and self._checkpoint.due and not self._told:
            self._checkpoint.save(self._stored())

    def _observed(self, state: State, offspring: Population) -> Entry:
        """Update the hall of fame, and write the generation's entry for the log."""
        settings, representation = self._settings, self._context.representation
        nevals = state.n_evaluations - (self._state.n_evaluations if self._state else 0)
        entry = log_entry(state, representation.goal, nevals)
        if settings.halloffame is not None:
            worthy = offspring[usable(offspring)]
            settings.halloffame.update(representation.individuals(worthy, borrow=True))
        if settings.stats is not None:
            entry |= settings.stats.compile(
                representation.individuals(state.population, borrow=True)
            )
        return entry

    def _check_limits(self, state: State) -> None:
        seconds = time.monotonic() - self._started
        self.stop_reason = termination.stop_reason(
            self._settings, state, self._context.goal, seconds
        )
        if self._cache and self._cache.is_full and self.stop_reason != "target":
            self.stop_reason = "exhausted"

    def _stored(self) -> Run:
        entries = self._cache.entries() if self._cache else None
        return Run(self._seed, self._state, self.logbook, self._told, entries)

    @contextmanager
    def _saving(self) -> Iterator[None]:
        """Hold the checkpoint, and write it when the block ends for any reason."""
        if self._checkpoint is None:
            yield
            return
        self._checkpoint.claim(stepped=False)
        try:
            yield
        finally:
            try:
                self._checkpoint.save(self._stored(), last=True)
            finally:
                self._checkpoint.release()

    def _resume(self, checkpoint: Checkpoint, run: Run) -> None:
        self._seed, self._state, self.logbook, self._told = run[:4]
        if self._cache is not None and run.cache:
            self._cache.extend(run.cache)
        self._waiting = checkpoint.waiting(self._next_context)
        if self._state:
            self._check_limits(self._state)

    def _check_problem(self) -> None:
        """Refuse a stored run whose individuals now get another fitness."""
        if not (self._checkpoint and self._state) or self._settings.reevaluate:
            return
        verdict = recognises(self._state, self._measure, self._context)
        if verdict is None:
            warn(
                f"The fitness is not repeatable, so {self._checkpoint.path} is resumed on trust "
                "that it belongs to this problem."
            )
        elif not verdict:
            finding = "is from another problem: its individuals now get a different fitness"
            raise refusal(self._checkpoint.path, finding)


def _check_constraints(earlier: Population, now: Population) -> None:
    values = [one.columns.get(CONSTRAINTS) for one in (earlier, now)]
    before, after = (0 if one is None else one.shape[1] for one in values)
    if before != after and not any(
        one is not None and one.size and np.isnan(one).all() for one in values
    ):
        raise ValueError(
            f"Earlier individuals had {before} constraint(s), and these have {after}. Give "
            "the same constraints for every individual."
        )


def trial_run(toolbox: Any, size: int) -> tuple[Context, Population]:
    """Draw a first population, in a context whose evaluations have no limit."""

    def measure(population: Population, number: int) -> Population:
        return evaluate(toolbox, beginning.context.representation, population, number, None)

    ledger = Ledger(Settings(population_size=size), None, measure)
    beginning = first_population(toolbox, generator(0), ledger)
    return beginning.context, beginning.population
