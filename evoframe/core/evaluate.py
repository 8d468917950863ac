"""The calls of the fitness: on a whole batch, one at a time, or on workers.

The loop hands over a `Job`, which is a run of rows of an open `Batch`. Each call gives a `Reply`,
and the replies that come together go back to the record as one `Outcome`.
"""

import math
import pickle
import reprlib
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack, closing, nullcontext, suppress
from functools import partial
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from evoframe._support.messages import warn
from evoframe._support.randomness import Seeding, borrowed_globals, lent_globals, seed_globals
from evoframe._support.workers import (
    CallTimeoutError,
    LostCallError,
    Workers,
    one_thread,
    worker_count,
)
from evoframe.core import functions
from evoframe.core.deap.individual import watch
from evoframe.core.deap.representation import Representation, as_columns
from evoframe.core.evaluations import Outcome
from evoframe.core.functions import detached
from evoframe.core.operator import Registration
from evoframe.core.population import CONSTRAINTS, Population
from evoframe.core.settings import Settings

_SLOTS = ("evaluate", "constraints")
_BRIEF = 0.01  # seconds of calls that are told, or sent to a worker, together

Parts = dict[str, Any]  # the functions by slot
Reply = tuple[list[Any], float, Exception | None]  # for one individual: values by slot, seconds


class Job(NamedTuple):
    """Individuals that are to be evaluated, as the evaluations from `number` on."""

    population: Population
    number: int
    tell: Callable[[Outcome], None]

    def part(self, start: int, stop: int) -> "Job":
        return Job(self.population[start:stop], self.number + start, self.tell)


class Evaluator:
    """Calls a toolbox's `evaluate` and `constraints`, and tells each outcome as it comes.

    A function that draws from the global generators finds them seeded by the run's seed and the
    evaluation's number, so that noise is repeatable on any number of workers.
    """

    def __init__(
        self, toolbox: Any, representation: Representation, settings: Settings, seed: int
    ) -> None:
        self._toolbox, self._representation, self._settings = toolbox, representation, settings
        self._seed, self._seeding, self._warned = seed << 64, Seeding(), False
        self._workers: Any = None
        self.running: dict[Future, Job] = {}
        self.seconds = math.inf  # of a recent call on a worker
        mapper = getattr(toolbox, "map", map)
        self._map = None if Registration.of(mapper).function is map else mapper
        needs_workers = settings.timeout is not None or settings.executor is not None
        if self._map and (needs_workers or settings.asynchronous):
            raise ValueError(
                "The toolbox's `map` cannot time a call out, nor wait for single calls. Unregister "
                "it, and give n_jobs or its pool as executor."
            )
        self._needs_rows = needs_workers or self._map is not None
        self._found: list[Any] = []
        self._look_up_functions()
        self.is_vectorized = "evaluate" in self._vectorized
        stays = self._map or self.is_vectorized
        self.has_workers = needs_workers or (not stays and Workers.are_asked_for(settings.n_jobs))
        n_workers = worker_count(settings.n_jobs, settings.executor)  # refuses a wrong n_jobs
        self.n_workers = 1 if stays else n_workers
        self.draws_here = not (self.has_workers or self._map)
        self._lends = self.draws_here and not (settings.checkpoint or settings.reevaluate)

    def evaluate(self, job: Job) -> None:
        """Evaluate a job: in one vectorised call, on workers, through `map`, or one by one."""
        self._look_up_functions()
        if "evaluate" in self._vectorized:
            self._deliver(job, *self._outcome(job, {}))
        elif self.has_workers:
            self.share()
            with self.guarded():
                self.submit(job)
                while any(one.tell is job.tell for one in self.running.values()):
                    self.collect()
        else:
            # New lists are the run's own. Only a checkpoint or a second score needs them unchanged.
            are_own = job.number and isinstance(job.population.genes[0, 0], list) and self._lends
            arguments, first = self._arguments(job.population, are_own), self._seed + job.number
            with borrowed_globals(), one_thread() if self._settings.n_jobs else nullcontext():
                if self._map:
                    tasks = list(enumerate(arguments, first))
                    sent_back = self._map(partial(_call_on_worker, self._call), tasks)
                    self._deliver_replies(job, arguments, map(_with_changes, sent_back, arguments))
                else:
                    self._deliver_replies(job, arguments, self._call_each(job, arguments))

    def told(self, population: Population, number: int, values: Mapping[str, Any]) -> Outcome:
        """Make an outcome of `values` by slot. Any other slot that the toolbox has is called."""
        self._look_up_functions(without=values)
        outcome, error = self._outcome(Job(population, number, lambda _: None), values)
        if error and self._settings.on_error == "raise":
            raise error
        return outcome._replace(seconds=[math.nan])

    def measure(self, population: Population, number: int) -> Population:
        """Evaluate individuals outside the record, with the noise that `number` on would have."""
        told: list[Outcome] = []
        self.evaluate(Job(population._forgotten(), number, told.append))
        return Population.concatenate([outcome.population for outcome in sorted(told)])

    def share(self) -> None:
        """Send the functions to the workers, as they are now."""
        self._look_up_functions()
        settings = self._settings
        if self._workers is None:
            self._workers = Workers(settings.n_jobs, settings.executor, settings.timeout)
        self._workers.share(partial(_call_chunk, self._call))

    def guarded(self) -> ExitStack:
        """Return a context to wait in. Threads share the global generators and BLAS with us."""
        stack = ExitStack()
        if self._workers and self._workers.in_threads:
            stack.enter_context(borrowed_globals())
            stack.enter_context(one_thread())
        return stack

    def submit(self, job: Job) -> None:
        """Start a job on the workers, in chunks if calls are brief."""
        count = len(job.population)
        size = 1 if self._settings.timeout else int(_BRIEF / max(self.seconds, 1e-6))
        size = max(min(size, math.ceil(count / self.n_workers)), 1)
        for start in range(0, count, size) if self._workers else ():
            chunk = job.part(start, start + size)
            tasks = list(enumerate(self._arguments(chunk.population), self._seed + chunk.number))
            self.running[self._workers.submit(tasks)] = chunk

    def collect(self, timeout: float | None = None) -> None:
        """Wait for a job to end, and tell all that have."""
        wait(self.running, timeout, FIRST_COMPLETED)
        errors = []  # raised only once all that has finished is told
        for future in [one for one in self.running if one.done()]:
            try:
                self._receive(future, self.running.pop(future))
            except Exception as error:
                errors.append(error)
        if errors:
            raise errors[0]

    def close(self) -> None:
        """Tell what has finished meanwhile, and end the calls that are under way."""
        workers, self._workers = self._workers, None  # so that nothing more is started
        if workers:
            with closing(workers), suppress(Exception):
                self.collect(0)
        self.running = {}

    def _look_up_functions(self, without: Iterable[str] = ()) -> None:
        """Look the functions up anew, since a callback may have registered others."""
        found = [None if slot in without else getattr(self._toolbox, slot, None) for slot in _SLOTS]
        if found == self._found:
            return
        self._found, self._per_row, self._vectorized = found, Parts(), Parts()
        for slot, part in zip(_SLOTS, found, strict=True):
            if callable(part):
                function = Registration.of(part).function
                if not isinstance(function, functions.RowFunction):
                    self._per_row[slot] = part
                elif function.problem.vectorized and not self._needs_rows:
                    self._vectorized[slot] = function
                else:
                    self._per_row[slot] = function
        parts = self._per_row.values()
        self._on_genes = all(
            isinstance(part, functions.RowFunction) and part.problem.genome for part in parts
        )
        self._call = partial(_call, [part.one if self._on_genes else part for part in parts])

    def _arguments(self, population: Population, borrow: Any = False) -> list[Any]:
        """What the functions get: rows of genes if they are a problem's, or else individuals."""
        if self._on_genes:
            return list(population.genes)
        return self._representation.individuals(population, borrow=borrow)

    def _call_each(self, job: Job, arguments: list[Any]) -> Iterator[Reply]:
        def renew(row: int) -> Any:
            return self._arguments(job.population[row : row + 1])[0]

        return self._seeding.calls(self._call, arguments, self._seed + job.number, renew)

    def _receive(self, future: Future, job: Job) -> None:
        arguments, replies = self._arguments(job.population), list[Reply]()
        try:
            replies += map(_with_changes, Workers.result(future), arguments)
            self.seconds = max(seconds for _, seconds, _ in replies)
        except (CallTimeoutError, LostCallError) as error:
            if len(arguments) > 1:  # they are repeated singly, so that only its cause fails
                self.seconds = math.inf
            else:
                timeout = isinstance(error, CallTimeoutError) and self._settings.timeout
                replies.append(([], timeout or math.nan, error))
        self._deliver_replies(job, arguments, replies)
        self.submit(job.part(len(replies), len(arguments)))

    def _deliver_replies(self, job: Job, arguments: list[Any], replies: Iterable[Reply]) -> None:
        """Tell replies in groups of brief calls, or each at once if a checkpoint is to log it."""
        patience = 0 if self._settings.checkpoint and self.draws_here else _BRIEF
        start, held = 0, list[Reply]()

        def tell() -> None:
            nonlocal start, held
            first, group, start, held = start, held, start + len(held), []
            part = job if len(group) == len(arguments) else job.part(first, start)
            self._deliver(part, *self._outcome(part, {}, arguments[first:start], group))

        try:
            for reply in replies:
                _, seconds, error = reply
                if error and held:
                    tell()
                held.append(reply)
                if error or seconds >= patience:
                    tell()
        finally:
            if held:
                tell()

    def _outcome(
        self, job: Job, told: Mapping[str, Any], arguments: Any = (), replies: Sequence[Reply] = ()
    ) -> tuple[Outcome, Exception | None]:
        """Gather what is told and the replies, make the calls still due, and read the values."""
        population, goal = job.population, self._representation.goal
        if self._per_row and not replies:
            arguments = self._arguments(population)
            with borrowed_globals():
                replies = list(self._call_each(job, arguments))
        values, columns, seconds, count = dict(told), Parts(), [0.0], len(population.score)
        errors: dict[int, Exception] = {}
        if replies:
            rows, seconds, raised = map(list, zip(*replies, strict=True))
            if any(raised):
                errors = {row: error for row, error in enumerate(raised) if error}
                failure: Any = [(math.nan, {}) if self._on_genes else math.nan] * len(self._per_row)
                rows = [row or failure for row in rows]
            for slot, column in zip(self._per_row, zip(*rows, strict=True), strict=True):
                values[slot], extras = zip(*column, strict=True) if self._on_genes else (column, ())
                if any(extras):
                    columns |= as_columns(extras)
            if not self._on_genes:
                if (edited := with_edits(population, arguments, self._representation)) is None:
                    warn("`evaluate` changes its individual beyond the genome. The change is lost.")
                population = edited or population
                columns = self._representation.columns_of(arguments)
        for slot, function in self._vectorized.items():
            began = perf_counter()
            try:
                draws = not function.problem.deterministic
                with borrowed_globals() if draws else nullcontext():
                    if draws:
                        seed_globals(self._seed + job.number)
                    values[slot], extra = function.batch(population.genes)
                columns |= extra
            except Exception as error:
                values[slot], errors = np.full(count, np.nan), dict.fromkeys(range(count), error)
            seconds[-1] += perf_counter() - began
        objectives = values.pop("evaluate")
        if errors or "evaluate" not in self._vectorized:  # a batch is read as it returns
            objectives = functions.as_objectives(objectives, count, len(goal.weights))
        for row in errors:
            objectives[row] = np.nan
        if values or CONSTRAINTS in columns:
            given = ({"returned": columns.get(CONSTRAINTS)} | values).values()
            parts = [functions.as_constraints(part, count) for part in given if part is not None]
            failed = (part for part in parts if part.shape[1] == 1 and np.isnan(part).all())
            columns[CONSTRAINTS] = next(failed, np.hstack(parts)) if parts[1:] else parts[0]
        if population.columns:
            columns = {k: a for k, a in population.columns.items() if k != CONSTRAINTS} | columns
        measured = Population(population.genes, objectives, goal.score(objectives), columns)
        if not errors:
            return Outcome(job.number, measured, seconds), None
        texts = {job.number + row: f"{type(e).__name__}: {e}" for row, e in errors.items()}
        return Outcome(job.number, measured, seconds, texts), next(iter(errors.values()))

    def _deliver(self, job: Job, outcome: Outcome, error: Exception | None) -> None:
        if isinstance(error, functions.ReturnValueError):
            raise error
        job.tell(outcome)
        if error and self._settings.on_error == "raise":
            if len(outcome.errors) == 1:
                row = min(outcome.errors) - job.number
                note = f"The evaluation failed at {self._shown(job.population[row : row + 1])}."
                if isinstance(error, CallTimeoutError | LostCallError):
                    error.args = (f'{error} {note} With on_error="worst" the run goes on.',)
                else:
                    error.add_note(note)
            raise error
        if not self._warned and np.count_nonzero(np.isnan(outcome.population.objectives)):
            self._warned = True
            if error:
                warn(f"Points that fail count as worst. The first raised {error!r}.")
            else:
                warn("The fitness of some individuals is NaN. They rank worst.")

    def _shown(self, one: Population) -> str:
        genome, shown = self._representation.genome, reprlib.Repr()
        shown.maxlist = shown.maxdict = 50
        shown.maxother = shown.maxstring = 500
        if hasattr(genome, "point"):
            return shown.repr(genome.point(one.genes[0]))
        return shown.repr(one.genes[0, 0] if one.genes.dtype == object else one.genes[0].tolist())


def with_edits(
    population: Population, individuals: Sequence[Any], representation: Representation
) -> Population | None:
    """Take over what was done to individuals, or return None if the genome doesn't allow it."""
    try:
        genes, columns = representation.read(individuals)
        genes = genes.astype(population.genes.dtype, copy=False)
        if genes.dtype != object and not (representation.genome.repair(genes) == genes).all():
            return None
    except ValueError:
        return None
    columns = {**population.columns, **columns}
    return Population(genes, population.objectives, population.score, columns)


def _call(parts: list[Callable[[Any], Any]], argument: Any) -> Reply:
    began, values = perf_counter(), []
    try:
        for part in parts:
            values.append(value if type(value := part(argument)) is tuple else detached(value))
    except Exception as error:
        return [], perf_counter() - began, error
    return values, perf_counter() - began, None


def _call_on_worker(call: Callable[[Any], Reply], task: tuple[int, Any]) -> tuple[Reply, Any]:
    """Return the reply, and the changes that the functions made to the worker's copy."""
    seed, argument = task
    changes = watch(argument) if hasattr(argument, "fitness") else None
    seed_globals(seed)
    with lent_globals():
        _, seconds, error = reply = call(argument)
    if not error:
        return reply, changes and changes()
    import cloudpickle

    note = f"On the worker:\n{''.join(traceback.format_tb(error.__traceback__)[1:])}"
    try:
        pickle.loads(cloudpickle.dumps(error))
    except Exception:
        error = RuntimeError(f"{type(error).__name__}: {error}")
    error.add_note(note.rstrip())
    return ([], seconds, error), None


def _with_changes(sent_back: tuple[Reply, Any], individual: Any) -> Reply:
    reply, changes = sent_back
    if changes:
        changes.apply(individual)
    return reply


def _call_chunk(call: Callable[[Any], Reply], tasks: list[Any]) -> list[tuple[Reply, Any]]:
    """Make calls up to the first error or slow call, whose result must not wait for the rest."""
    sent_back = []
    for task in tasks:
        sent_back.append(_call_on_worker(call, task))
        (_, seconds, error), _ = sent_back[-1]
        if error or seconds > _BRIEF:
            break
    return sent_back
