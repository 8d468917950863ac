"""Comparing models: `compare`, and the keys under which its cells are stored."""

from collections.abc import Mapping, Sequence
from typing import Any

from evoframe._support.files import PathLike
from evoframe._support.workers import worker_count
from evoframe.study.cell import FITS, Cell, fit_and_score
from evoframe.study.design import Design, Protocol
from evoframe.study.fingerprint import fingerprint, ignoring_side_effects
from evoframe.study.measures import checked_measure, measured, measures_of
from evoframe.study.results import Study
from evoframe.study.scheduling import Watcher, run_cells
from evoframe.study.store import CellStore, storable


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
    needs: Sequence[str] = (),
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
    needs : list of str, optional
        Measures that every cell must have. A stored cell from before one of them existed, such
        as ``"auc"``, then runs again; otherwise it is reused with the measures that it has.

    Returns
    -------
    Study
        Cells that fail are listed in its ``failures``, with one warning; the others still run.

    Examples
    --------
    >>> from sklearn.dummy import DummyClassifier
    >>> from sklearn.naive_bayes import GaussianNB
    >>> study = compare({"bayes": GaussianNB(), "guess": DummyClassifier()}, ["iris"], folds=3)
    >>> study.table("error").loc["iris"].idxmin()
    'bayes'
    """
    worker_count(n_jobs)  # refuses a wrong value before any data is loaded
    design = Design.of(models, datasets, Protocol.of(folds, test_size, repeats, seed))
    for name in needs:
        checked_measure(name, measures_of(design), ordered=False)
    # One split of everything comes first: it shows failures, and what each pairing costs, early.
    cells = [
        Cell(dataset, model, split)
        for split in range(design.protocol.n_splits)
        for dataset in design.datasets
        for model in design.models
    ]
    folder = None
    if store is not None:
        folder = CellStore(store, FITS, lambda outcome: set(needs) <= set(measured(outcome)))
    keys = _keys(design, cells) if folder else {}
    with ignoring_side_effects(design.models.values()):
        results = run_cells(fit_and_score, design, cells, keys, folder, n_jobs, progress)
    return Study(design, results)


def _keys(design: Design, cells: list[Cell]) -> dict[Cell, str]:
    """Each key covers all that decides its cell's outcome, and no name."""
    models = storable(design.models, fingerprint)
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
