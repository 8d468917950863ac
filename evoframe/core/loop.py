"""The one loop: ask for individuals, call the fitness, and tell, until a limit is reached."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from evoframe._support.randomness import borrowed_globals, generator
from evoframe.core.checkpoint.run import Checkpoint
from evoframe.core.context import Context
from evoframe.core.evaluate import Evaluator, Job
from evoframe.core.evaluations import Batch, Evaluations, Outcome
from evoframe.core.generation import affordable, is_stuck, new_points, propose, survivors, with_best
from evoframe.core.initialization import first_population
from evoframe.core.population import CONSTRAINTS, Population, pareto_ranks, patched, usable
from evoframe.core.result import Result, as_logbook, log_generation
from evoframe.core.settings import Settings, State
from evoframe.core.slots import can_overlap, has_start, require_slots
from evoframe.core.validation import check_toolbox

_STRETCH = 32  # generations for which the global generators are borrowed at once
_NO_ROWS = np.empty(0, dtype=np.intp)


class Loop:
    """A run of a toolbox that has `vary` and `survive`. `evoframe.Evolution` is its public form.

    `_ask` opens a batch in the record, `_tell` enters its results in any order, and `_finish` lets
    the strategy choose survivors once it is whole. `_run` drives these with the toolbox's fitness.
    The methods have an underscore since users' callbacks get this very object.
    """

    def __init__(self, toolbox: Any, settings: Settings) -> None:
        self._started, self._settings = time.monotonic(), settings
        self._callbacks: Any = settings.callbacks
        self.logbook = as_logbook([])
        self.stop_reason: str | None = None
        self._checkpoint = None if settings.checkpoint is None else Checkpoint(settings)
        seed = self._checkpoint.seed if self._checkpoint else settings.seed
        self._seed = int(np.random.default_rng().integers(2**63) if seed is None else seed)
        # A warm start from a run with the same seed must not draw the same points again.
        shift = len(settings.initial) << 64 if isinstance(settings.initial, Population) else 0
        self._beginning = first_population(toolbox, generator(self._seed + shift), settings)
        context = self._beginning.context
        self._evaluator = Evaluator(toolbox, context.representation, settings, self._seed)
        light = self._evaluator.is_vectorized or self._beginning.population.genes.dtype == object
        self._record = Evaluations(
            context.genome,
            context.goal,
            keeps_genes=settings.keep_genes or not light,
            caches=settings.cache,
            scales=getattr(context.problem, "scales_constraints", False),
        )
        self._may_be_edited = not self._evaluator.is_vectorized  # by `evaluate`, or before `tell`
        self._context = replace(context, n_workers=self._evaluator.n_workers, _loop=self)
        n_points = getattr(context.problem, "n_points", 0)
        self._n_points = n_points if settings.cache and n_points else math.inf
        self._state, self._starts = State(self._beginning.population), has_start(toolbox)
        self._n_handed_out = 0  # evaluations that `_next` has given out one by one
        # What the steps leave behind through the context.
        self._evaluated: list[tuple[Population, Sequence[int]]] = []  # with their numbers
        self._declared_best: Population | None = None
        self._own_reason: str | None = None

    def _prepare(self) -> None:
        """Refuse what cannot work, and take up a warm start and a checkpoint."""
        settings, context = self._settings, self._context
        size = settings.population_size if self._starts else len(self._state.population)
        check_toolbox(context, size, self._beginning.as_numbers)
        if not context.goal.ordered and (settings.target, settings.stagnation) != (None, None):
            raise ValueError(
                "target and stagnation follow the best individual, and a problem with several "
                "objectives and no fold has none. Stop by generations, evaluations or time."
            )
        if settings.asynchronous and not can_overlap(context.toolbox):
            raise ValueError(
                "This strategy waits for whole generations, so it cannot run with "
                'asynchronous=True. Use "auto", "de" or "mu_plus_lambda".'
            )
        if settings.cache and self._state.population.genes.dtype == object:
            raise ValueError("cache=True needs a problem's toolbox, whose genes are numbers.")
        if self._beginning.initial is not None:
            self._warm_start(self._beginning.initial)
        if self._checkpoint and (state := self._checkpoint.attach(self._beginning, self._context)):
            self._state, self._record.best, self._own_reason = state, state.best, state.stop_reason
            self._declared_best = state.best if settings.noisy and state.best_number < 0 else None
            self._context = self._context.derived(progress=settings.progress(state))
            if state.generation >= 0 and (settings.asynchronous or not state.batches):
                self.stop_reason = self._limit_reached(state)
        elif not self._starts:
            self._ask()  # so that a budget too small for the first population is refused now

    def _run(self) -> None:
        """Ask, call and tell until the run stops."""
        require_slots(self._context.toolbox, ["evaluate"])
        evaluator, problem = self._evaluator, self._context.problem
        draws = evaluator.draws_here and not getattr(problem, "deterministic", False)
        holds = draws and not self._callbacks  # which find the generators as their user left them
        with self._saving(by_hand=False):
            if self._settings.asynchronous and evaluator.has_workers:
                self._run_without_waiting()
            while self.stop_reason is None:
                with borrowed_globals(hold=True) if holds else nullcontext():
                    for _ in range(_STRETCH):
                        batch = self._oldest_batch()
                        for numbers in batch.missing():
                            evaluator.evaluate(self._job(batch, numbers))
                        self._finish(batch)
                        if self.stop_reason is not None:
                            break

    def _run_without_waiting(self) -> None:
        """Give each worker its next individual as soon as it is free."""
        evaluator, shared_at, n_ahead = self._evaluator, None, 0
        self._n_handed_out = 0  # what was under way when a stored run ended is repeated
        evaluator.share()
        with evaluator.guarded():
            while self.stop_reason is None:
                began, n_free = time.perf_counter(), evaluator.n_workers - len(evaluator.running)
                if n_free + n_ahead > 0 and (trial := self._next()):
                    # Where a proposal takes time, some are kept ready for the next free workers.
                    if time.perf_counter() - began > evaluator.seconds / 100:
                        n_ahead = math.ceil(evaluator.n_workers / 4)
                    if shared_at != (shared_at := self._state.generation):
                        evaluator.share()
                    if self._checkpoint:
                        self._checkpoint.save()
                    evaluator.submit(self._job(trial[0], range(trial[1], trial[1] + 1)))
                elif evaluator.running and self.stop_reason is None:
                    evaluator.collect()
                    self._finish_whole_batches()

    def _ask(self) -> None:
        """Open the next batch, or in an asynchronous run one for each of the first individuals."""
        state, context = self._state, self._context
        batches: tuple[Batch, ...]
        if state.generation >= 0 or not self._settings.asynchronous:
            batches = (self._open_batch(*propose(state, context, self._starts)),)
        elif not self._record._n_asked:
            first, rows, size = propose(state, context, self._starts)
            score = np.fmax(first.score, -np.inf)  # pending rows rank last until they are told
            state = state._replace(population=replace(first, score=score))
            alone = (self._open_batch(first[row : row + 1], np.arange(1), None) for row in rows)
            batches = tuple(alone) or (self._open_batch(first, rows, size),)
        elif state.best is None:  # there is nothing to learn from yet
            batches = (self._open_batch(*new_points(1, context)),)
        else:
            batches = (self._open_batch(state.population, _NO_ROWS, len(state.population)),)
        if self._evaluated:
            state = with_best(state, self._evaluated, context)
        self._commit(state._replace(batches=state.batches + batches, stop_reason=self._own_reason))

    def _tell(self, batch: Batch, outcome: Outcome) -> None:
        """Enter results in the record, and in the checkpoint's log."""
        self._record._tell(batch, outcome)
        # A failure that ends the run is tried again when the run is resumed.
        if self._checkpoint and not (outcome.errors and self._settings.on_error == "raise"):
            self._checkpoint.log(batch, outcome)

    def _finish(self, batch: Batch) -> None:
        """Let the strategy choose survivors from a whole batch, and check the limits."""
        before, context, settings = self._state, self._context, self._settings
        evaluated = self._results(batch)
        population, offspring = survivors(batch, evaluated, before, context, self._starts)
        if self._declared_best is not None or settings.reevaluate:
            leaders = [(self._declared_best or population, ())]
            state = with_best(before, leaders, context, forced=True)
        else:
            state = with_best(before, self._evaluated, context)
        batches, n_evaluations = before.batches[:0], self._record._n_asked
        if before.batches != (batch,):  # others are open too
            batches = tuple(one for one in before.batches if one is not batch)
            n_evaluations -= sum(len(one.rows) for one in batches)
        number = before.generation + 1
        evaluated_at = number if n_evaluations > before.n_evaluations else before.evaluated_at
        best = state.best, state.best_number, state.improved_at
        state = State(
            population, number, n_evaluations, batches, 0, *best, evaluated_at, self._own_reason
        )
        if settings.halloffame is not None:
            worthy = offspring[usable(offspring)]
            settings.halloffame.update(context.representation.individuals(worthy, borrow=True))
        if not number and batch.n_offspring is None:  # one row of the first population
            self._commit(state._replace(generation=-1), finished=batch)
            if not batches or self._limit_reached(self._state):
                self._finish(self._open_batch(population, _NO_ROWS, len(population)))
            return
        if settings.asynchronous and number:  # a generation is then a population's worth
            n_offspring = before.n_offspring + max(len(offspring), 1)
            within = state._replace(generation=before.generation, n_offspring=n_offspring)
            if n_offspring < len(population) and not self._limit_reached(within):
                self._commit(within, finished=batch)
                return
        log_generation(self.logbook, state, context)  # first, so that no entry can go missing
        self._commit(state, finished=batch)
        self.stop_reason = self._limit_reached(state) or self.stop_reason
        for callback in self._callbacks:
            if isinstance(wish := callback(self), bool | np.bool_) and wish:
                self.stop_reason = self.stop_reason or "callback"
        if self._checkpoint:
            self._checkpoint.save_if_due()

    def _evaluate(self, population: Population) -> Population:
        """Ask, call and tell in the middle of a step."""
        require_slots(self._context.toolbox, ["evaluate"])
        batch = self._open_batch(*affordable(population, self._context), None)
        for numbers in batch.missing():
            self._evaluator.evaluate(self._job(batch, numbers))
        self._record._open.remove(batch)
        return self._results(batch)

    def _result(self) -> Result | None:
        """Return what has been found, also in batches that are not whole; None if nothing has."""
        if self._checkpoint and self._checkpoint.is_in_doubt:
            return None
        state, record, context = self._state, self._record, self._context
        told = [batch.results() for batch in record._open if batch.told]
        told = [(record._scored(rows, settle=False), numbers) for rows, numbers in told]
        if self._declared_best is None:
            state = with_best(state, [*self._evaluated, *told], context)
        if state.best is None or (state.generation < 0 and len(record._errors) == len(record)):
            return None
        latest = [rows for rows, _ in told]
        if state.generation < 0:
            known = state.population[state.population.score > -np.inf]
            population = Population.concatenate([known, *latest]) or state.best
            state, latest = state._replace(population=population), []
        n_untold = sum(len(batch.rows) - batch.n_told for batch in record._open)
        state = state._replace(n_evaluations=record._n_asked - n_untold, batches=())
        return Result(self, state, latest)

    def _open_batch(self, individuals: Population, rows: Any, n_offspring: int | None) -> Batch:
        """Number the evaluations of `rows`, and fill in any that a killed run had finished."""
        batch = self._record._ask(individuals, rows, n_offspring)
        if self._checkpoint:
            self._checkpoint.replay(batch)
        return batch

    def _oldest_batch(self) -> Batch:
        if not self._state.batches:
            self._ask()
        return self._state.batches[0]

    def _next(self) -> tuple[Batch, int] | None:
        """Hand out one evaluation's number with its batch, or None if there is none for now."""
        self._finish_whole_batches()
        while self.stop_reason is None:
            batches, record = self._state.batches, self._record
            for batch in batches:
                for run in batch.missing():
                    if (number := max(run.start, self._n_handed_out)) < run.stop:
                        self._n_handed_out = number + 1
                        return batch, number
            may_overlap = self._settings.asynchronous and self._context.evaluations_left
            is_full = len(record._index) + len(record.pending()) >= self._n_points
            if batches and (is_full or not may_overlap):
                break
            draws = self._state.best is None or is_stuck(self._state, self._context)
            n_asked = record._n_asked
            self._ask()
            self._finish_whole_batches()
            if batches and draws and record._n_asked == n_asked:  # not even a random point is new
                break
        return None

    def _finish_whole_batches(self) -> None:
        for batch in self._state.batches:
            if batch.n_told == len(batch.rows):
                self._finish(batch)

    def _job(self, batch: Batch, numbers: range) -> Job:
        return Job(batch.asked(numbers), numbers.start, partial(self._tell, batch))

    def _results(self, batch: Batch) -> Population:
        """Return a whole batch's individuals with their fitness."""
        individuals, rows = batch.individuals, batch.rows
        if not len(rows):
            return individuals
        measured, numbers = batch.results()
        measured = self._record._scored(measured)
        self._evaluated.append((measured, numbers))
        if len(rows) == len(individuals.score):
            return measured
        genes = individuals.genes
        if self._may_be_edited:
            genes = patched(genes, rows, measured.genes)
        individuals = individuals._patched(genes, rows, measured)
        return self._record._recall(individuals)[0] if self._settings.cache else individuals

    def _commit(self, state: State, finished: Batch | None = None) -> None:
        """Make this the run's state, and the one that a checkpoint would hold."""
        self._state, self._record.best = state, state.best
        if finished:
            self._record._open.remove(finished)
            self._evaluated = []
            self._context = self._context.derived(progress=self._settings.progress(state))
        if self._checkpoint:
            self._checkpoint.note(state)

    def _limit_reached(self, state: State) -> str | None:
        seconds = time.monotonic() - self._started
        reason = self._settings.stop_reason(state, self._context.goal, seconds)
        is_full = len(self._record._index) >= self._n_points and not state.batches
        return "exhausted" if is_full and reason != "target" else reason

    def _warm_start(self, initial: Population) -> None:
        """Enter the known rows in the record, and put them all first in the first population."""
        state, context, record = self._state, self._context, self._record
        is_known = ~np.isnan(initial.score)
        if len(known := initial[is_known]):
            told = {"evaluate": known.objectives}
            if CONSTRAINTS in known.columns:
                told["returned"] = known.columns[CONSTRAINTS]
            record._add(outcome := self._evaluator.told(known, -len(known), told))
            known = record._scored(outcome.population)
            state = with_best(state, [(known, range(-len(known), 0))], context)
            initial = initial.replaced(is_known.nonzero()[0], known)
        if isinstance(self._settings.initial, Population):  # a table, which has no order of its own
            ranks = -known.score if context.goal.ordered else pareto_ranks(known, context.goal)
            best_first = known[ranks.argsort(kind="stable")]
            initial = Population.concatenate([initial[~is_known], best_first])
        self._context = replace(context, settings=replace(self._settings, initial=initial))
        places = np.arange(min(len(initial), len(state.population)))
        population = state.population.replaced(places, initial[places])
        self._state, record.best = state._replace(population=population), state.best

    @contextmanager
    def _saving(self, *, by_hand: bool = True, tells: bool = False) -> Iterator[None]:
        """Hold the checkpoint for a whole run or a step by hand, and save it however that ends."""
        try:
            if checkpoint := self._checkpoint:
                checkpoint.claim(stepped=by_hand)
                # A fitness measured outside says nothing of `evaluate`, which may be a placeholder.
                told = by_hand and checkpoint.told
                calls = hasattr(self._context.toolbox, "evaluate") and not told
                checkpoint.check_problem(self._evaluator.measure if calls else None)
                checkpoint.told = told or tells
            yield
        finally:
            if self.stop_reason or not by_hand:
                self._close()
            elif self._checkpoint:
                self._checkpoint.save()

    def _close(self) -> None:
        """End the workers, and then the checkpoint, which takes in their last results."""
        try:
            self._evaluator.close()
        finally:
            if self._checkpoint:
                self._checkpoint.close()


def trial_run(toolbox: Any, size: int) -> tuple[Context, Population]:
    """Draw a first population, in a context whose evaluations have no limit."""
    loop = Loop(toolbox, Settings(population_size=size, seed=0))
    return loop._context, loop._state.population
