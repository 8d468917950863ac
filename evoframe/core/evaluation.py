"""Fitness for many individuals: in one batch, or one at a time on any number of workers."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from functools import partial
from typing import Any

from evoframe._support.arrays import Array
from evoframe._support.messages import warn
from evoframe._support.randomness import borrowed_globals, deputised, seed_globals
from evoframe._support.workers import parallel_map, worker_count
from evoframe.core.deap.changes import Changes, watch
from evoframe.core.deap.representation import Columns, Representation, as_columns
from evoframe.core.functions import RowFunction, as_constraints, as_objectives, detached
from evoframe.core.operator import Registration
from evoframe.core.ordering import constrained_score
from evoframe.core.population import CONSTRAINTS, Population, violation_of

# Several chunks a worker even out fitness calls of unequal length.
_CHUNKS_PER_WORKER = 4

_held = ContextVar("held", default=False)

Parts = Mapping[str, Callable[..., Any]]
Values = dict[str, Any]  # what each slot gave


def evaluate(
    toolbox: Any,
    representation: Representation,
    population: Population,
    first_seed: int,
    n_jobs: int | None,
    told: Values | None = None,
) -> Population:
    """Give individuals their fitness, from `evaluate` and `constraints` or from what is `told`.

    A function that draws from the global generators finds them seeded with `first_seed` plus the
    row's number, so that noise is repeatable on any number of workers.
    """
    values = dict(told or {})
    columns: dict[str, Any] = {}
    mapper = getattr(toolbox, "map", map)
    mapper = None if Registration.of(mapper).function is map else mapper
    batched, single = {}, {}
    for slot in ("evaluate", "constraints"):
        if slot not in values and callable(part := getattr(toolbox, slot, None)):
            function: Any = Registration.of(part).function
            native = isinstance(function, RowFunction)
            if native and function.vectorized and not mapper:
                batched[slot] = function
            else:
                single[slot] = function if native else part
    if single:
        run = partial(_mapped, mapper=mapper, first_seed=first_seed, n_jobs=n_jobs)
        population, results, columns = _one_by_one(single, representation, population, run)
        values |= results
    for slot, function in batched.items():
        values[slot], extra = _in_one_batch(function, population.genes, first_seed)
        columns |= extra
    goal = representation.goal
    objectives = values["evaluate"]
    if "evaluate" not in batched:  # a batch is read as it returns
        objectives = as_objectives(objectives, len(population), len(goal.weights))
    score = goal.score(objectives)
    if "constraints" in values:
        columns[CONSTRAINTS] = as_constraints(values["constraints"], len(population))
        score = constrained_score(score, violation_of(columns[CONSTRAINTS]))
    if population.columns:
        columns = {k: a for k, a in population.columns.items() if k != CONSTRAINTS} | columns
    return Population(population.genes, objectives, score, columns)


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


@contextmanager
def globals_held() -> Iterator[None]:
    """Borrow the global generators once for all the batches that are evaluated in the block."""
    with borrowed_globals():
        token = _held.set(True)
        try:
            yield
        finally:
            _held.reset(token)


def _in_one_batch(function: RowFunction, genes: Array, seed: int) -> tuple[Any, Mapping[str, Any]]:
    if function.deterministic:
        return function.batch(genes)
    with nullcontext() if _held.get() else borrowed_globals():
        seed_globals(seed)
        token = _held.set(False)  # a run inside the function must borrow them for itself
        try:
            return function.batch(genes)
        finally:
            _held.reset(token)


def _one_by_one(
    parts: Parts, representation: Representation, population: Population, run: Callable[..., Any]
) -> tuple[Population, Values, Columns]:
    if all(isinstance(part, RowFunction) and part.genome for part in parts.values()):
        rows, extras = zip(*run(partial(_on_genes, parts), list(population.genes)), strict=True)
        columns = as_columns(extras)
    else:
        individuals = representation.individuals(population)
        rows, changes = zip(*run(partial(_on_individual, parts), individuals), strict=True)
        for individual, change in zip(individuals, changes, strict=True):
            if change:
                change.apply(individual)
        if (edited := with_edits(population, individuals, representation)) is None:
            warn("`evaluate` changes its individual beyond the genome, and the change is lost.")
        population, columns = edited or population, representation.columns_of(individuals)
    return population, dict(zip(parts, zip(*rows, strict=True), strict=True)), columns


def _on_genes(parts: Any, genes: Array, copied: bool) -> tuple[list[Any], dict[str, Any]]:
    values, columns = [], {}
    for part in parts.values():
        value, extra = part.one(genes)
        values.append(value)
        columns.update(extra)
    return values, columns


def _on_individual(parts: Parts, individual: Any, copied: bool) -> tuple[list[Any], Changes | None]:
    """A worker gets a copy, so what the functions do to it must be sent back."""
    changes = watch(individual) if copied else None
    values = [detached(part(individual)) for part in parts.values()]
    return values, changes() if changes else None


def _mapped(
    function: Callable[..., Any], subjects: list[Any], mapper: Any, first_seed: int, n_jobs: Any
) -> list[Any]:
    tasks = list(enumerate(subjects, first_seed))
    with borrowed_globals():
        if not mapper and n_jobs is None and not _workers_configured():
            results = []
            with deputised():
                for seed, subject in tasks:
                    seed_globals(seed)
                    results.append(function(subject, False))
            return results
        try:
            if mapper:
                return list(mapper(partial(_seeded, function), tasks))
            done = parallel_map(
                _seeded_chunk, _chunks(tasks, n_jobs), shared=function, n_jobs=n_jobs
            )
            return [result for chunk in done for result in chunk]
        except _StoppedError as stopped:
            raise stopped.args[0] from None


class _StoppedError(Exception):
    """Carries a StopIteration past `map`, which would take it for the end of the individuals."""


def _seeded(function: Callable[..., Any], task: tuple[int, Any]) -> Any:
    seed, subject = task
    seed_globals(seed)
    try:
        with deputised():
            return function(subject, True)
    except StopIteration as stop:
        raise _StoppedError(stop) from None


def _seeded_chunk(function: Callable[..., Any], tasks: Sequence[tuple[int, Any]]) -> list[Any]:
    return [_seeded(function, task) for task in tasks]


def _workers_configured() -> bool:
    """Whether ``joblib.parallel_config`` asks for workers; nobody can have, without joblib."""
    return "joblib" in sys.modules and worker_count(None) > 1


def _chunks(tasks: list[Any], n_jobs: int | None) -> list[list[Any]]:
    count = min(len(tasks), _CHUNKS_PER_WORKER * worker_count(n_jobs))
    return [tasks[len(tasks) * i // count : len(tasks) * (i + 1) // count] for i in range(count)]
