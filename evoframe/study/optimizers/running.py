"""Comparing optimisers: `benchmark`, and the keys under which its runs are stored."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

from evoframe._support.files import PathLike
from evoframe._support.workers import worker_count
from evoframe.study.fingerprint import (
    fingerprint,
    fingerprint_with_sources,
    ignoring_side_effects,
)
from evoframe.study.optimizers.contestants import is_plain_function
from evoframe.study.optimizers.design import Contest
from evoframe.study.optimizers.results import Benchmark
from evoframe.study.optimizers.run import RUNS, RunId, run_once
from evoframe.study.scheduling import Watcher, run_cells
from evoframe.study.store import CellStore, storable


def benchmark(
    contestants: Mapping[str, Any] | Sequence[Any],
    problems: Mapping[str, Any] | Sequence[Any],
    *,
    max_evaluations: int | Callable[[Any], int] = 10_000,
    seeds: int | Iterable[int] = 15,
    population_size: int | None = None,
    reference: Sequence[float] | Mapping[str, Sequence[float]] | None = None,
    stop_at_optimum: bool = False,
    store: PathLike | None = None,
    n_jobs: int | None = None,
    progress: bool | Watcher = False,
) -> Benchmark:
    """Run every optimiser on every problem, from the same seeds and with the same budget.

    Evaluations are counted and scored outside the contestant. It is stopped when its budget is
    spent, and its result is the best feasible point that it evaluated, whatever it returns.

    Parameters
    ----------
    contestants : list, or dict of name to contestant
        Each is one of these:

        - a strategy's name with parts and parameters, such as ``"ga:mate=sbx:mate.eta=15"``,
          ``"de:population_size=40"`` or ``"shade:islands=4:islands.interval=5"``;
        - a function of a ``problem`` that returns a toolbox made from ``problem.toolbox()``;
        - a strategy, which is a function whose argument is called ``toolbox``;
        - a function ``(f, bounds, budget, seed)`` that minimises `f`. `bounds` has a (low, high)
          for each variable, and `f` takes a point, or an array with one in each row. If the
          function has a parameter ``constraints``, a constrained problem passes there a function
          like `f`, whose values are at most 0 where they are met.
    problems : list, or dict of name to problem
        Each is a `Problem`, one of pymoo's, or a name with parameters: ours or a plug-in's, as
        in ``"rastrigin:dimensions=10"``; ``"pymoo:g1"``; or ``"bbob"`` for that suite, whose
        ``function``, ``instance`` and ``dimensions`` are numbers or lists. A problem's attribute
        ``optimum`` or ``true_front``, if it has one, is what the runs are measured against.
    max_evaluations : int or callable, default 10,000
        The budget of a run, or a function that gives it for a `Problem`.
    seeds : int or list of int, default 15
        The runs of each contestant on each problem. A number *n* means the seeds 0 to *n* − 1.
    population_size : int, optional
        For every toolbox whose spec gives none. By default, the strategy's or the problem's.
    reference : list of float, or dict of problem's name to list of float, optional
        The point from which hypervolumes are measured. By default it lies a tenth of the front's
        extent beyond the true front, or beyond that of all runs together if that is unknown.
    stop_at_optimum : bool, default False
        End a run once it is within 10⁻⁸ of a known optimum, which saves time.
    store : path, optional
        A folder that keeps each run as it finishes, so that a rerun does only what is missing.
    n_jobs : int, optional
        Workers, as in joblib. Each takes whole runs, and results do not depend on their number.
    progress : bool or callable, default False
        As in `compare`.

    Returns
    -------
    Benchmark
        Runs that fail are listed in its ``failures``, with one warning; the others still run.

    Examples
    --------
    >>> import numpy as np
    >>> def guess(f, bounds, budget, seed):
    ...     low, high = np.transpose(bounds)
    ...     f(np.random.default_rng(seed).uniform(low, high, (budget, len(low))))
    >>> result = benchmark(["de", guess], ["sphere:dimensions=3"], max_evaluations=2000, seeds=3)
    >>> result.table().iloc[0].idxmin()
    'de'
    """
    worker_count(n_jobs)  # refuses a wrong value before any problem is made
    contest = Contest.of(
        contestants, problems, max_evaluations, seeds, population_size, reference, stop_at_optimum
    )
    return run_contest(contest, store, n_jobs, progress)


def run_contest(
    contest: Contest, store: PathLike | None, n_jobs: int | None, progress: bool | Watcher
) -> Benchmark:
    # One seed of everything comes first: it shows failures, and what each pairing costs, early.
    cells = [
        RunId(problem, contestant, seed)
        for seed in contest.seeds
        for problem in contest.tasks
        for contestant in contest.contestants
    ]
    folder = None if store is None else CellStore(store, RUNS)
    keys = _keys(contest, cells) if folder else {}
    code = [*contest.contestants.values(), *(task.problem for task in contest.tasks.values())]
    with ignoring_side_effects(code):
        results = run_cells(run_once, contest, cells, keys, folder, n_jobs, progress)
    return Benchmark(contest, results)


def _keys(contest: Contest, cells: list[RunId]) -> dict[RunId, str]:
    """Each key covers all that decides its run, and no name. A reference only rescores it."""
    # Whoever works on an operator in a checkout changes the toolboxes, and not the version.
    root = Path(str(files("evoframe")))
    operators = Path(str(files("evoframe.operators")))
    ours = {path.read_bytes() for top in (root / "core", operators) for path in top.rglob("*.py")}
    entrants = {
        name: one if is_plain_function(one) else (one, contest.population_size, ours)
        for name, one in contest.contestants.items()
    }
    tasks = {
        name: (task.problem, task.budget, contest.stop_at_optimum)
        for name, task in contest.tasks.items()
    }
    contestants, problems = (storable(x, fingerprint_with_sources) for x in (entrants, tasks))
    return {
        cell: fingerprint((problems[cell.problem], contestants[cell.contestant], cell.seed))
        for cell in cells
        if cell.problem in problems and cell.contestant in contestants
    }
