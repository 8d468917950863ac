"""Running the cells of any study: reuse what is stored, spread the rest, and store each."""

import sys
import time
import warnings
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from concurrent.futures import BrokenExecutor, as_completed
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial
from typing import Annotated, Any

from evoframe._support.messages import warn
from evoframe._support.parameters import Range
from evoframe._support.workers import Workers, one_thread, worker_count
from evoframe.study.store import Cell, CellStore

Seed = Annotated[int, Range(0, 2**32 - 1)]
Work = Callable[[Any, Cell], Any]  # takes what all cells share, and returns a record


@dataclass(frozen=True)
class Failure:
    reason: str

    def measures(self) -> dict[str, Any]:
        return {"failure": self.reason}


@dataclass(frozen=True)
class Status:
    """How far a study has come, as handed to a ``progress`` function.

    Attributes
    ----------
    done, total : int
        Cells that need no more work, and all cells.
    reused, failed : int
        How many of those done came from the store, and how many failed.
    seconds_left : float or None
        An estimate; None until a cell has run.
    """

    done: int
    total: int
    reused: int
    failed: int
    seconds_left: float | None

    def __str__(self) -> str:
        parts = [f"{self.done} of {self.total} cells"]
        parts += [f"{self.reused} from the store"] if self.reused else []
        parts += [f"{self.failed} failed"] if self.failed else []
        if self.seconds_left is not None and self.done < self.total:
            parts.append(f"about {timedelta(seconds=round(self.seconds_left))} left")
        return ", ".join(parts)


Watcher = Callable[[Status], object]


def named_once(pairs: Iterable[tuple[object, Any]], what: str) -> dict[str, Any]:
    """Make a dict, refusing an empty one and a name that comes twice."""
    named: dict[str, Any] = {}
    for name, value in pairs:
        if str(name) in named:
            raise ValueError(f"Two {what} are called {name!r}. Give each its own name, in a dict.")
        named[str(name)] = value
    if not named:
        raise ValueError(f"There are no {what} to compare. Give at least one.")
    return named


def storable(named: Mapping[str, object], describe: Callable[[object], str]) -> dict[str, str]:
    """Describe each value, leaving out with a warning those that cannot be."""
    described = {}
    for name, value in named.items():
        try:
            described[name] = describe(value)
        except Exception as error:  # an object that cannot be pickled may raise anything
            warn(
                f"The cells of {name!r} are not stored, because a change to it could go "
                f"unnoticed: {error}. Keep open files and locks out of what it holds or reads."
            )
    return described


def run_cells(
    work: Work,
    shared: object,
    cells: Sequence[Cell],
    keys: Mapping[Cell, str],
    store: CellStore | None,
    n_jobs: int | None,
    progress: bool | Watcher,
) -> dict[Cell, Any]:
    """Return ``work(shared, cell)``, or a `Failure`, for each cell. Those with keys are stored."""
    worker_count(n_jobs)  # refuses a wrong value even if every cell is stored
    watch = _print_status if progress is True else progress or (lambda status: None)
    results = {cell: found for cell, key in keys.items() if store and (found := store.get(key))}
    # One of each pairing comes first, which shows failures and costs early.
    missing = sorted((cell for cell in cells if cell not in results), key=lambda cell: cell[2])
    reused, n_failed, started = len(results), 0, time.monotonic()
    watch(Status(reused, len(cells), reused, 0, None))
    with closing(_results(partial(_attempt, work, shared), missing, n_jobs)) as finished:
        for n_run, (cell, result) in enumerate(finished, 1):
            results[cell] = result
            if isinstance(result, Failure):
                n_failed += 1
            elif store and cell in keys:
                store.put(keys[cell], cell, result)
            left = (time.monotonic() - started) * (len(missing) / n_run - 1)
            watch(Status(len(results), len(cells), reused, n_failed, left))
    if failed := [cell for cell in cells if isinstance(results[cell], Failure)]:
        warn(
            f"{len(failed)} of {len(cells)} cells failed, first {failed[0][1]!r} on "
            f"{failed[0][0]!r}: {results[failed[0]].reason}"
        )
    return {cell: results[cell] for cell in cells}


def _attempt(work: Work, shared: object, cell: Cell) -> Any:
    """Whatever the work raises or warns of becomes part of the answer."""
    try:
        with warnings.catch_warnings(record=True) as caught, one_thread():
            warnings.simplefilter("always", UserWarning)
            result = work(shared, cell)
    except (Exception, SystemExit) as error:
        return Failure(_first_line(error))
    return replace(result, warning=_first_line(caught[0].message)) if caught else result


def _first_line(problem: object) -> str:
    return f"{type(problem).__name__}: " + str(problem).strip().partition("\n")[0]


def _results(
    attempt: Callable[[Cell], Any], cells: list[Cell], n_jobs: int | None
) -> Generator[tuple[Cell, Any], None, None]:
    if not (cells and Workers.are_asked_for(n_jobs)):
        yield from ((cell, attempt(cell)) for cell in cells)
        return
    with one_thread(), closing(Workers(n_jobs, reuse=True)) as workers:
        workers.share(attempt)
        futures = {workers.submit(cell): cell for cell in cells}
        for future in as_completed(futures):
            try:
                result = workers.result(future)
            except BrokenExecutor:
                result = Failure("Its worker process died, as happens when memory runs out.")
            yield futures[future], result


def _print_status(status: Status) -> None:
    if status.done == status.total or status.done % max(status.total // 10, 1) == 0:
        print(status, file=sys.stderr)
