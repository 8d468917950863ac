"""Running a study: reuse what is stored, spread the rest, and store each cell as it ends."""

import sys
import time
import warnings
from collections import Counter
from collections.abc import Callable, Generator, Mapping, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import closing
from dataclasses import dataclass
from datetime import timedelta
from statistics import fmean
from typing import Any

from evoframe._support.files import PathLike
from evoframe._support.workers import spread, worker_count
from evoframe.study.cell import Cell, Failure, Outcome, run_cell
from evoframe.study.design import Design, Protocol
from evoframe.study.fingerprint import UNDESCRIBABLE, fingerprint, ignoring_side_effects
from evoframe.study.results import Study
from evoframe.study.store import CellStore

_CRASH = Failure("Its worker process died, as happens when memory runs out.")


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


def compare(
    models: Mapping[str, Any] | Sequence[Any],
    datasets: Mapping[str, Any] | Sequence[str],
    *,
    folds: int | None = None,
    test_size: float | None = None,
    repeats: int | None = None,
    seed: int = 0,
    store: PathLike | None = None,
    n_jobs: int | None = None,
    progress: bool | Watcher = False,
) -> Study:
    """Fit and score every model on the same splits of every data set.

    Parameters
    ----------
    models : dict of name to estimator, or list of estimators
        scikit-learn classifiers, or regressors. Each gets the columns as they are: put
        `evoframe.estimators.TableEncoder` in a pipeline before one that needs numbers.
    datasets : dict of name to (X, y), or list of str
        A string is a name for `evoframe.load_dataset`. With ``(X, y, groups)``, the rows of a
        group stay on one side of every split.
    folds : int, optional
        Use k-fold cross-validation in place of holdout. Both are stratified for classifiers.
    test_size : float, default 0.25
        The share of rows held out.
    repeats : int, default 10 for holdout and 1 for k-fold
        How often the rows are shuffled and split.
    seed : int, default 0
        Decides the splits. On split *i*, every ``random_state`` left at None is ``seed + i``.
    store : path, optional
        A folder that keeps each cell as it finishes, so that a rerun does only what is missing.
    n_jobs : int, optional
        Workers, as in joblib. Scores do not depend on it.
    progress : bool or callable, default False
        True shows the cells done and the time left on standard error. A function is called with
        a `Status` at the start and after each cell.

    Returns
    -------
    Study
        Cells that fail are listed in its ``failures``, with one warning; the others still run.
    """
    worker_count(n_jobs)  # refuses a wrong value before any data is loaded
    design = Design.of(models, datasets, Protocol.of(folds, test_size, repeats, seed))
    watch = _print_status if progress is True else progress or (lambda status: None)
    study = Study(design, _run(design, None if store is None else CellStore(store), n_jobs, watch))
    if len(failures := study.failures):
        first = failures.iloc[0]
        warnings.warn(
            f"{len(failures)} of {len(study.cells)} cells failed, first {first['model']!r} on "
            f"{first['dataset']!r}: {first['failure']}",
            stacklevel=2,
        )
    return study


def _run(
    design: Design, store: CellStore | None, n_jobs: int | None, watch: Watcher
) -> dict[Cell, Outcome | Failure]:
    # One split of everything comes first: it shows failures, and what each pairing costs, early.
    cells = [
        Cell(dataset, model, split)
        for split in range(design.protocol.n_splits)
        for dataset in design.datasets
        for model in design.models
    ]
    keys = _keys(design, cells) if store else {}
    results: dict[Cell, Outcome | Failure] = {
        cell: outcome for cell, key in keys.items() if store and (outcome := store.get(key))
    }
    missing = [cell for cell in cells if cell not in results]
    tally = _Tally(missing, reused=len(results))
    watch(tally.status())
    outcomes = _outcomes(design, missing, n_jobs)
    with ignoring_side_effects(design.models.values()), closing(outcomes):
        for cell, result in outcomes:
            if store and cell in keys and isinstance(result, Outcome):
                store.put(keys[cell], cell, result)
            results[cell] = result
            tally.add(cell, result)
            watch(tally.status())
    return results


def _keys(design: Design, cells: list[Cell]) -> dict[Cell, str]:
    """Each key covers all that decides its cell's outcome, and no name."""
    models = {}
    for name, model in design.models.items():
        try:
            models[name] = fingerprint(model)
        except UNDESCRIBABLE as error:
            warnings.warn(
                f"The cells of {name!r} are not stored, because a change to it could go "
                f"unnoticed: {error}. Keep open files and locks out of its parameters.",
                stacklevel=4,
            )
    splits = {}
    for name, data in design.datasets.items():
        content = fingerprint((data.X, data.y, design.classifies))
        for index, rows in enumerate(data.splits):
            splits[name, index] = fingerprint((content, rows, design.protocol.seed_of(index)))
    return {
        cell: fingerprint((splits[cell.dataset, cell.split], models[cell.model]))
        for cell in cells
        if cell.model in models
    }


def _outcomes(
    design: Design, cells: list[Cell], n_jobs: int | None
) -> Generator[tuple[Cell, Outcome | Failure], None, None]:
    """Run the cells. If a worker dies, those that may have been running are tried one by one."""
    waiting, suspects = dict.fromkeys(cells), 0
    n_workers = worker_count(n_jobs)  # now, as a cluster may have none just after a crash
    while waiting:
        batch = [next(iter(waiting))] if suspects else list(waiting)
        suspects = max(suspects - 1, 0)
        try:
            for cell, result in spread(
                run_cell, batch, shared=design, n_jobs=n_jobs, ordered=False
            ):
                del waiting[cell]
                yield cell, result
        except BrokenExecutor:
            if len(batch) > 1:
                suspects = 2 * n_workers
            else:
                suspects = 0
                del waiting[batch[0]]
                yield batch[0], _CRASH


class _Tally:
    """Counts cells, and estimates the time left from what each pairing has cost so far."""

    def __init__(self, missing: list[Cell], reused: int) -> None:
        self.left = Counter(cell[:2] for cell in missing)
        self.costs: dict[tuple[str, str], float] = {}
        self.total, self.reused, self.failed = len(missing) + reused, reused, 0
        self.spent, self.started = 0.0, time.monotonic()

    def add(self, cell: Cell, result: Outcome | Failure) -> None:
        self.left[cell[:2]] -= 1
        self.failed += isinstance(result, Failure)
        cost = result.fit_seconds + result.predict_seconds if isinstance(result, Outcome) else 0.0
        self.costs[cell[:2]] = cost
        self.spent += cost

    def status(self) -> Status:
        seconds = None
        if self.spent:
            usual = fmean(self.costs.values())
            work = sum(count * self.costs.get(pair, usual) for pair, count in self.left.items())
            seconds = work / self.spent * (time.monotonic() - self.started)
        return Status(self.total - self.left.total(), self.total, self.reused, self.failed, seconds)


def _print_status(status: Status) -> None:
    finished = status.done == status.total
    if sys.stderr.isatty():
        print(f"\r{status}\x1b[K", end="\n" * finished, file=sys.stderr, flush=True)
    elif finished or status.done % max(status.total // 10, 1) == 0:
        print(status, file=sys.stderr)
