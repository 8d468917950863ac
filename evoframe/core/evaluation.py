"""Fitness for many individuals: in one batch, or one at a time on any number of workers."""

import sys
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from evoframe._support.arrays import Array
from evoframe._support.messages import warn
from evoframe._support.randomness import borrowed_globals, deputised, seed_globals
from evoframe._support.workers import spread, worker_count
from evoframe.core.deap.representation import Species
from evoframe.core.operator import Registration
from evoframe.core.population import Population

# Several chunks a worker even out fitness calls of unequal length.
_CHUNKS_PER_WORKER = 4


class Measured(NamedTuple):
    """Objectives of shape (n, m), and any extra columns that came with them."""

    objectives: Array
    columns: Mapping[str, Array]


class Evaluator:
    """A problem's evaluation as a DEAP callable, in which the loop can find the batch form."""

    def __init__(self, problem: Any) -> None:
        self._problem = problem
        self.__name__ = "evaluate"

    def __call__(self, individual: Any) -> tuple[float, ...]:
        values, columns = self.one(self._problem.genome.to_array([individual])[0])
        getattr(individual, "columns", {}).update(columns)
        return tuple(as_objectives([values], 1, len(self._problem.goal.weights))[0].tolist())

    def one(self, genes: Array) -> tuple[Any, Mapping[str, float]]:
        """Evaluate one row of genes."""
        if not self._problem.vectorized:
            return _split(self._problem.evaluate(genes.copy()))
        objectives, columns = self.batch(genes[None])
        return objectives[0], {name: float(column[0]) for name, column in columns.items()}

    def batch(self, genes: Array) -> Measured:
        """Evaluate rows of genes in one call to a vectorised problem."""
        values, columns = _split(self._problem.evaluate(genes))
        if isinstance(values, tuple):
            values = np.transpose(values)
        return Measured(as_objectives(values, len(genes), len(self._problem.goal.weights)), columns)


def evaluate(
    toolbox: Any, species: Species, genes: Array, first_seed: int, n_jobs: int | None
) -> Measured:
    """Evaluate rows of genes with the toolbox's `evaluate`.

    A fitness that draws from the global generators finds them seeded with `first_seed` plus its
    row's number, so that noise is repeatable on any number of workers.
    """
    evaluator = Registration.of(toolbox.evaluate).function
    mapper = getattr(toolbox, "map", map)
    own_map = Registration.of(mapper).function is not map
    if isinstance(evaluator, Evaluator):
        if evaluator._problem.vectorized and not own_map:
            return _in_one_batch(evaluator, genes, first_seed)
        function: Callable[..., Any] = evaluator.one
        subjects = list(genes)
    else:
        function = partial(_with_columns, toolbox.evaluate)
        subjects = species.individuals(Population.unevaluated(genes, len(species.goal.weights)))
    tasks = list(enumerate(subjects, first_seed))
    with borrowed_globals():
        if own_map or (n_jobs is None and not _workers_configured()):
            results = list(mapper(partial(_seeded, function), tasks))
        else:
            done = spread(_seeded_chunk, _chunks(tasks, n_jobs), shared=function, n_jobs=n_jobs)
            results = [result for chunk in done for result in chunk]
    values, extras = zip(*results, strict=True)
    names = dict.fromkeys(name for extra in extras for name in extra)
    columns = {name: np.array([extra.get(name, np.nan) for extra in extras]) for name in names}
    return Measured(as_objectives(values, len(genes), len(species.goal.weights)), columns)


def as_objectives(values: Any, n_rows: int, n_objectives: int) -> Array:
    """Read one fitness a row, each a number or a tuple of numbers, into an array."""
    try:
        if not isinstance(values, np.ndarray):
            values = [_as_row(value) for value in values]
        objectives = np.array(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"Each fitness must be {n_objectives} number(s), one for each objective, and there "
            f"must be one fitness for each individual: {error}."
        ) from error
    if n_objectives == 1 and objectives.ndim == 1:
        objectives = objectives[:, None]
    if objectives.shape != (n_rows, n_objectives) and (n_rows or objectives.size):
        raise ValueError(
            f"The fitness of {n_rows} individual(s) with {n_objectives} objective(s) came with "
            f"shape {objectives.shape}. Return one value for each objective, and from a vectorised "
            "evaluation one row for each individual."
        )
    return objectives.reshape(n_rows, n_objectives)


def _as_row(value: Any) -> Any:
    row = value if isinstance(value, tuple | list) else np.ravel(value).tolist()
    if any(entry is None for entry in row):  # NumPy would read it as NaN
        raise TypeError("got None, as from a function without `return`")
    return row


def _in_one_batch(evaluator: Evaluator, genes: Array, seed: int) -> Measured:
    if evaluator._problem.deterministic:
        return evaluator.batch(genes)
    with borrowed_globals():
        seed_globals(seed)
        return evaluator.batch(genes)


def _split(result: Any) -> tuple[Any, Mapping[str, Any]]:
    has_columns = isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], Mapping)
    return result if has_columns else (result, {})


def _with_columns(function: Callable[..., Any], individual: Any) -> tuple[Any, Mapping[str, float]]:
    genes = list(individual)
    values = function(individual)
    if list(individual) != genes:
        warn("`evaluate` changes its individual, and the change is lost. Repair in the operators.")
    return values, getattr(individual, "columns", {})


def _seeded(function: Callable[..., Any], task: tuple[int, Any]) -> Any:
    seed, subject = task
    seed_globals(seed)
    with deputised():
        return function(subject)


def _seeded_chunk(function: Callable[..., Any], tasks: Sequence[tuple[int, Any]]) -> list[Any]:
    return [_seeded(function, task) for task in tasks]


def _workers_configured() -> bool:
    """Whether ``joblib.parallel_config`` asks for workers; nobody can have, without joblib."""
    return "joblib" in sys.modules and worker_count(None) > 1


def _chunks(tasks: list[Any], n_jobs: int | None) -> list[list[Any]]:
    count = min(len(tasks), _CHUNKS_PER_WORKER * worker_count(n_jobs))
    return [tasks[len(tasks) * i // count : len(tasks) * (i + 1) // count] for i in range(count)]
