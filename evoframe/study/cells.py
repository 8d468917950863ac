"""Running the cells of any study, and keeping each in a small JSON file named by its key."""

import json
import sys
import time
import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any, ClassVar, NamedTuple

import moocore
import numpy as np
import pandas as pd

from evoframe._support.annotations import Array, Range
from evoframe._support.files import PathLike, check_writable, write_text
from evoframe._support.messages import warn
from evoframe._support.workers import parallel_map, worker_count
from evoframe.study.scores import PROBABILITY_SCORES, REGRESSION_SCORES, class_measures

Cell = tuple[str, str, int]  # as a record's `NAMES` say
Seed = Annotated[int, Range(0, 2**32 - 1)]


@dataclass(frozen=True)
class FitRecord:
    """What a model scored on a split. `confusion` has a row for each true class.

    `scores` are a regressor's, or those of the probabilities for two classes. Version 1 differs
    only in having none of the latter.
    """

    FORMAT: ClassVar = "evoframe-cell"
    VERSION: ClassVar = 2
    NAMES: ClassVar = ("dataset", "model", "split")

    confusion: list[list[int]] | None
    scores: dict[str, float | None] | None
    size: int | None
    size_unit: str
    fit_seconds: float
    predict_seconds: float
    warning: str = ""

    def is_sound(self) -> bool:
        scores = dict(self.scores or {})
        if (rows := self.confusion) is not None:
            sound = all(len(row) == len(rows) for row in rows) and sum(map(sum, rows)) > 0
            sound &= all(type(count) is int and count >= 0 for row in rows for count in row)
            sound &= set(scores) in (set(), set(PROBABILITY_SCORES))
        else:
            sound = set(scores) == set(REGRESSION_SCORES)
        numbers = (self.size, self.fit_seconds, self.predict_seconds, *scores.values())
        sound &= all(isinstance(number, int | float | None) for number in numbers)
        return sound and isinstance(self.size_unit, str)

    def measures(self) -> dict[str, Any]:
        """Its part of a table of cells."""
        found: dict[str, Any] = dict(self.scores or {})
        if self.confusion is not None:
            found = class_measures(np.array(self.confusion)) | found
            if len(self.confusion) > 2:
                found |= dict.fromkeys(PROBABILITY_SCORES)
        costs = ("size", "size_unit", "fit_seconds", "predict_seconds", "warning")
        return found | {name: getattr(self, name) for name in costs}


@dataclass(frozen=True)
class RunRecord:
    """What was observed of an optimiser's run.

    `costs` has a row for each feasible point that improved the best or joined the front, and
    `found_at` the evaluations spent by then. `violation` is the least of any point with a value.
    `indicators` are a front's, kept because they are slow to compute.
    """

    FORMAT: ClassVar = "evoframe-run"
    VERSION: ClassVar = 1
    NAMES: ClassVar = ("problem", "contestant", "seed")

    evaluations: int
    found_at: list[int]
    costs: list[list[float]]
    violation: float | None
    solution: list[float] | None
    indicators: dict[str, Any] | None
    seconds: float
    overhead: float
    warning: str = ""

    def front(self, n_objectives: int) -> Array:
        costs = np.reshape(self.costs, (-1, n_objectives))
        return moocore.filter_dominated(costs) if len(costs) else costs

    def is_sound(self) -> bool:
        numbers = [self.evaluations, self.violation or 0, self.seconds, self.overhead]
        numbers += [*self.found_at, *(self.solution or ())]
        if (known := self.indicators) is not None:
            numbers += [*known["hypervolume"], known["igd"] or 0, known["igd_plus"] or 0]
        sound = all(isinstance(one, int | float) for one in numbers)
        sound &= known is None or len(known["hypervolume"]) == len(set(self.found_at))
        return sound and len(np.array(self.costs, float)) == len(self.found_at)

    def measures(self) -> dict[str, Any]:
        """Its part of a table of runs, as far as that needs no knowledge of the problem."""
        kept = ("violation", "evaluations", "seconds", "overhead", "warning")
        return {"feasible": bool(self.costs), **{name: getattr(self, name) for name in kept}}


def _read(path: Path, consequence: str) -> tuple[Cell, Any] | None:
    """Return the cell and the record in a file of any version, or None if it is damaged."""
    try:
        stored = json.loads(path.read_bytes())
        kind: Any = {FitRecord.FORMAT: FitRecord, RunRecord.FORMAT: RunRecord}[stored["format"]]
        if stored["version"] <= kind.VERSION:
            record = kind(**stored["outcome"])
            if stored["key"] == path.stem and isinstance(record.warning, str) and record.is_sound():
                return tuple(stored["cell"][name] for name in kind.NAMES), record
            raise ValueError("unsound")
    except (ValueError, KeyError, TypeError, RecursionError):
        warn(f"{path} is damaged, so that cell {consequence}.")
        return None
    raise ValueError(
        f"{path} has format version {stored['version']}, and this evoframe reads up to "
        f"{kind.VERSION}. Upgrade evoframe, or use another folder."
    )


def _write(path: Path, cell: Cell, record: FitRecord | RunRecord) -> None:
    stored = {"format": record.FORMAT, "version": record.VERSION, "key": path.stem}
    stored |= {"cell": dict(zip(record.NAMES, cell, strict=True)), "outcome": vars(record)}
    write_text(path, json.dumps(stored, allow_nan=False) + "\n")


class Stored(NamedTuple):
    """The tables that `load` returns. Each has the ``key`` that names a row's file.

    Attributes
    ----------
    cells : DataFrame
        A row for each fit of a comparison, with the measures of `Study.cells`.
    runs : DataFrame
        A row for each run of a benchmark, like `Benchmark.runs`. A file does not hold its problem,
        so in place of the value there is the best ``cost``, which is the value negated if it was
        maximised. A front has its ``hypervolume``, ``igd`` and ``igd_plus`` instead, if the
        reference point was known when it ran.
    curves : DataFrame
        Each point that improved a run's best or joined its front: the ``evaluations`` spent by
        then, and its ``cost``, or ``cost1``, ``cost2`` and so on.
    """

    cells: pd.DataFrame
    runs: pd.DataFrame
    curves: pd.DataFrame


def load(folder: PathLike) -> Stored:
    """Open the cells that any release has stored, as tables, without running anything.

    Parameters
    ----------
    folder : path
        A study's `store`, or a command's ``--out``. It may hold several studies, or the cells of
        a model from before and after a change: their names are then alike, and their keys differ.

    Returns
    -------
    Stored
    """
    pattern = "[0-9a-f]" * 64 + ".json"
    if not (paths := [*Path(folder).glob(pattern), *Path(folder, "cells").glob(pattern)]):
        raise FileNotFoundError(f"{folder} holds no stored cells. Give a study's store or --out.")
    found = [(*one, path.stem) for path in paths if (one := _read(path, "is left out"))]
    cells, runs, curves = [], [], []
    for cell, record, key in sorted(found, key=lambda one: (one[0], one[2])):
        names = dict(zip(record.NAMES, cell, strict=True))
        if isinstance(record, FitRecord):
            cells.append(names | record.measures() | {"key": key})
            continue
        last = {}
        for count, costs in zip(record.found_at, record.costs, strict=True):
            last = {"cost": costs[0]} if len(costs) == 1 else {}
            point = last or {f"cost{place}": cost for place, cost in enumerate(costs, 1)}
            curves.append(names | {"evaluations": count} | point | {"key": key})
        if record.costs and (known := record.indicators):
            last = {"hypervolume": max(known["hypervolume"])}
            last |= {name: known[name] for name in ("igd", "igd_plus")}
        runs.append(names | last | record.measures() | {"key": key})
    return Stored(pd.DataFrame(cells), pd.DataFrame(runs), pd.DataFrame(curves))


def make_folder(folder: Path) -> None:
    """Create a folder for results, and find out now whether it can be written to."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise type(error)(
            f"Cannot use {folder} as a folder: {error.strerror}. Choose another place."
        ) from error
    check_writable(folder / "results")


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


def named_once(given: Any, what: str, name_of: Callable[[Any], str] = str) -> dict[str, Any]:
    """Make a dict of a dict or a list, refusing an empty one and a name that comes twice."""
    named: dict[str, Any] = {}
    pairs = given.items() if isinstance(given, Mapping) else ((name_of(one), one) for one in given)
    for name, value in pairs:
        if str(name) in named:
            raise ValueError(f"Two {what} are called {name!r}. Give each its own name, in a dict.")
        named[str(name)] = value
    if not named:
        raise ValueError(f"There are no {what} to compare. Give at least one.")
    return named


def run_cells(
    work: Callable[[Cell], Any],
    cells: Sequence[Cell],
    paths: Mapping[Cell, Path],
    needs: Collection[str],
    n_jobs: int | None,
    progress: bool | Watcher,
) -> dict[Cell, Any]:
    """Return each cell's record, or in words why it failed.

    A cell with a path is written there, and is read from there if it has the measures in `needs`.
    """
    worker_count(n_jobs)  # refuses a wrong value even if every cell is stored
    watch = _print_status if progress is True else progress or (lambda status: None)
    stored = {cell: _read(path, "runs again") for cell, path in paths.items() if path.exists()}
    results = {cell: found[1] for cell, found in stored.items() if found}
    results = {cell: one for cell, one in results.items() if set(needs) <= set(one.measures())}
    # One of each pairing comes first, which shows failures and costs early.
    missing = sorted((cell for cell in cells if cell not in results), key=lambda cell: cell[2])
    reused, failed, started = len(results), [], time.monotonic()
    watch(Status(reused, len(cells), reused, 0, None))
    finished = parallel_map(
        _attempt,
        missing,
        shared=work,
        n_jobs=n_jobs if missing else 1,
        ordered=False,
        if_lost=lambda cell: (cell, "Its worker process died, as happens when memory runs out."),
    )
    with closing(finished):
        for n_run, (cell, result) in enumerate(finished, 1):
            results[cell] = result
            if isinstance(result, str):
                failed.append(cell)
            elif cell in paths:
                _write(paths[cell], cell, result)
            left = (time.monotonic() - started) * (len(missing) / n_run - 1)
            watch(Status(len(results), len(cells), reused, len(failed), left))
    if failed:
        row, column, _ = first = min(failed)
        count = f"{len(failed)} of {len(cells)}"
        warn(f"{count} cells failed, first {column!r} on {row!r}: {results[first]}")
    return {cell: results[cell] for cell in cells}


def _attempt(work: Callable[[Cell], Any], cell: Cell) -> tuple[Cell, Any]:
    """Whatever the work raises or warns of becomes part of the answer."""
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            record = work(cell)
    except (Exception, SystemExit) as error:
        return cell, _first_line(error)
    return cell, replace(record, warning=_first_line(caught[0].message)) if caught else record


def _first_line(problem: object) -> str:
    return f"{type(problem).__name__}: " + str(problem).strip().partition("\n")[0]


def _print_status(status: Status) -> None:
    if status.done == status.total or status.done % max(status.total // 10, 1) == 0:
        print(status, file=sys.stderr)
