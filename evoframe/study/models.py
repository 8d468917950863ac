"""Comparing models on the same splits of several data sets."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import sklearn
from sklearn.base import clone, is_classifier, is_regressor

from evoframe._support.files import PathLike
from evoframe._support.messages import warn
from evoframe._version import __version__
from evoframe.data import load_dataset
from evoframe.report import canvas
from evoframe.report.document import MISSING, Element, Picture, Table
from evoframe.report.runs import dispersion_plane
from evoframe.study.base import MEASURES, BaseStudy, checked_measure
from evoframe.study.cells import Cell, FitRecord, Watcher, named_once
from evoframe.study.cross_validation import fit_cell
from evoframe.study.fingerprint import fingerprint, storable
from evoframe.study.scores import PROBABILITY_SCORES, REGRESSION_SCORES, class_measures
from evoframe.study.splits import Dataset, Protocol, Split, kept_columns
from evoframe.study.statistics import corrected_t_test

_OF_CLASSES = ("error", "C", "S2", "fair_accuracy", "minimum_sensitivity")
_IN_OWN_UNITS = ("rmse", "mae")  # so they have no mean across data sets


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
) -> "Study":
    """Fit and score every model on the same splits of every data set.

    Parameters
    ----------
    models : dict of name to estimator, or list of estimators
        scikit-learn classifiers, or regressors. Each gets the columns as they are: put
        `evoframe.estimators.TableEncoder` in a pipeline before one that needs numbers.
    datasets : dict of name to (X, y), or list of str
        A string is a name for `evoframe.load_dataset`. With ``(X, y, groups)``, the rows of a
        group stay on one side of every split. With ``(X, y, groups, order)``, where `groups` may
        be None, the rows are split into `folds` or else five folds, each predicted from the past.
        Both are as in `cross_validate`, so a DataFrame's own columns decide by default.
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
    study = Study(models, datasets, Protocol(folds, test_size, repeats, seed))
    for name in needs:
        checked_measure(name, study.measures, ordering=False)
    return study._run(store, n_jobs, progress, needs)


class Study(BaseStudy):
    """The results of `compare`.

    Where a method takes a `measure`, it is a column of `summary`. The default is ``"error"`` for
    classifiers and ``"r2"`` for regressors.

    Attributes
    ----------
    cells : DataFrame
        A row for each data set, model and split.
    summary : DataFrame
        Means, indexed by data set and model. Under k-fold, the scores of predicted classes come
        from the confusion matrix pooled over the folds of each repeat.
    models, datasets, measures : tuple of str
    settings : dict of str to str
        The protocol, the data and the models, in words.
    """

    _STEM, _ROW, _COLUMN = "study", "data set", "model"
    _TEST = "t_tests", "corrected resampled t-test"

    def __init__(self, models: Any, datasets: Any, protocol: Protocol, keep: Any = None) -> None:
        """`keep` has, by data set, columns that all our models are to take as they are."""
        self._columns, classifies = _named_models(models)
        self._rows, self._splits = {}, dict[str, list[Split]]()
        self._keep, self._protocol = keep or {}, protocol
        for name, given in _named_data(datasets).items():
            try:
                rows = load_dataset(given) if isinstance(given, str) else given
                if not isinstance(rows, tuple | list) or not 2 <= len(rows) <= 4:
                    raise ValueError("give it as (X, y), (X, y, groups, order), or a set's name.")
                kept = self._keep.get(name) or kept_columns(self._columns.values(), rows[0])
                data = self._rows[name] = Dataset(*rows, classifies=classifies, keep=kept)
                data.notes += data.examine()
                if not self._splits.setdefault(name, protocol.splits(data)):
                    raise ValueError("too few rows come before the others to predict them.")
            except ValueError as error:
                raise ValueError(f"Data set {name!r}: {error}") from error
            for note in data.notes:
                warn(note)
        self.models, self.datasets = tuple(self._columns), tuple(self._rows)
        has_two = any(len(data.classes) == 2 for data in self._rows.values())
        own = _OF_CLASSES + PROBABILITY_SCORES * has_two if classifies else REGRESSION_SCORES
        self.measures = (*own, "size", "fit_seconds")
        pairings = product(self.datasets, self.models)
        self._planned = [(*two, at) for two in pairings for at in range(len(self._splits[two[0]]))]
        self._work = partial(fit_cell, self._rows, self._columns, self._splits, self._keep)

    def t_tests(self, measure: str | None = None) -> pd.DataFrame:
        """Test each pair of models within each data set by the corrected resampled t-test.

        Returns
        -------
        DataFrame
            ``dataset``, ``model``, ``other``, the mean ``difference`` (model − other), ``t``,
            ``p``, and ``p_holm``, which is adjusted for the pairs of that data set. Only splits
            that both models finished count.
        """

        def test(dataset: str, one: pd.Series, other: pd.Series) -> tuple[float, ...]:
            cells, gaps = self.cells[self.cells["dataset"] == dataset], (one - other).dropna()
            ratio = cells["n_test"].mean() / cells["n_train"].mean()
            return gaps.mean(), *corrected_t_test(gaps, ratio)

        scores = self.cells[checked_measure(measure, self.measures)]
        return self._test_pairs(scores, test, "difference", "t")

    def _keys(self) -> dict[Cell, str]:
        models, keys = storable(self._columns, fingerprint), dict[Cell, str]()
        for name, data in self._rows.items():
            groups = () if data.groups is None else (data.groups.to_numpy(),)
            kept = self._keep.get(name, ())
            content = fingerprint((data.X, data.y, bool(data.classes), *groups, *kept))
            for at, split in enumerate(self._splits[name]):
                rows = fingerprint((content, (split.train, split.test), split.seed))
                keys |= {(name, one, at): fingerprint((rows, models[one])) for one in models}
        return keys

    def _tabulate(self, records: Mapping[Cell, Any]) -> None:
        found, confusions = {}, defaultdict(list)
        for cell in self._planned:
            train, test, repeat, seed = self._splits[cell[0]][cell[2]]
            found[cell] = {"repeat": repeat, "seed": seed, "size_unit": ""}
            found[cell] |= {"n_train": len(train), "n_test": len(test)}
            if record := records.get(cell):
                found[cell] |= record.measures()
                confusions[*cell[:2], repeat].append(record.confusion)
        columns = ("repeat", "seed", "n_train", "n_test", *self.measures, "predict_seconds")
        self.cells = self._cells = self._table_of(found, FitRecord.NAMES, (*columns, "size_unit"))
        self.summary = self._by_pairing(self.cells[list(self.measures)]).mean()
        self.summary["failed"] = self._by_pairing(self.cells["failure"] != "").sum()
        if "C" in self.measures and confusions:
            pooled = {key: class_measures(np.sum(each, 0)) for key, each in confusions.items()}
            self.summary.update(pd.DataFrame(pooled).T.groupby(level=[0, 1]).mean())
        # Cells of version 1 lack some measures. A mean of the rest would cover other splits.
        self._outdated = {cell[:2] for cell in records if set(self.measures) - set(found[cell])}
        for pairing in self._outdated:
            self.summary.loc[pairing, list(PROBABILITY_SCORES)] = np.nan
        self.settings = dict(self._in_words())

    def _in_words(self) -> Iterator[tuple[str, str]]:
        forward = (f"{n} forward in time" for n, d in self._rows.items() if d.order is not None)
        yield "Protocol", "; ".join([str(self._protocol), *forward])
        for name, data in self._rows.items():
            facts = [f"{len(data.y):,} rows", *(f"{n:,} inputs" for n in data.X.shape[1:2])]
            facts += [f"{len(data.classes)} classes"] * bool(data.classes)
            facts += [f"{data.n_groups:,} groups"] * (data.groups is not None)
            yield f"Data set {name}", ", ".join(facts + data.how_split())
            if data.notes:
                yield f"Notes on {name}", " ".join(data.notes)
        for name, model in self._columns.items():
            yield f"Model {name}", " ".join(repr(model).split())
        yield "Versions", f"evoframe {__version__}, scikit-learn {sklearn.__version__}"

    def _losses(self, measure: str) -> pd.DataFrame:
        return self.table(measure) * MEASURES[measure].sign

    def _scores(self, measure: str, pictures: bool, brief: bool) -> Iterator[Element]:
        left_out = PROBABILITY_SCORES + _IN_OWN_UNITS * (len(self.datasets) > 1)
        names = [name for name in self.measures if name not in left_out]
        hows = {name: ", ".join(data.how_split()) for name, data in self._rows.items()}
        note = " ".join(f"The splits of {name}: {how}." for name, how in hows.items() if how)
        yield self._means("Mean test scores", names, note)
        if "auc" in self.measures:
            note = f"A calibration slope of 1 is right, and a lower one too confident. {MISSING} "
            note += "marks a model without probabilities, or a score that is undefined."
            if self._outdated:
                note += " Some stored cells are older than these scores: --measure auc reruns them."
            yield self._means("Probabilities for two classes", PROBABILITY_SCORES, note)
        yield from self._pictures(measure) if pictures else ()
        if len(self.datasets) > 1:
            names = [measure, *["minimum_sensitivity"] * (measure in ("S2", "fair_accuracy"))]
            yield from map(self._by_row, names if brief else self.measures)

    def _means(self, title: str, names: Sequence[str], note: str = "") -> Table:
        """A row for each model, over the data sets that have the first of the measures."""
        scored = self.table(names[0]).dropna(how="all").index
        columns = {}
        for name in names:
            texts = self._written(self.table(name).loc[scored].mean(skipna=False), MEASURES[name])
            if name == "size":
                units = self.cells.groupby("model", sort=False)["size_unit"].max()
                texts = [" ".join(pair).strip() for pair in zip(texts, units, strict=True)]
            columns[MEASURES[name].title] = texts
        where = f"on {scored[0]}" if len(scored) == 1 else f"over {len(scored)} data sets"
        rows = zip(self.models, *columns.values(), strict=True)
        return self._table(f"{title} {where}", ["Model", *columns], rows, note)

    def _pictures(self, measure: str) -> Iterator[Picture]:
        for stem, name in {"splits": measure, "worst-class": "minimum_sensitivity"}.items():
            if stem == "splits" or (name in self.measures and name != measure):
                figure, panels = self._dots(self.cells[name], np.mean)
                for ax in panels.values():
                    ax.set_xlabel(MEASURES[name].title)
                note = "A dot is a split; the stroke is the mean."
                yield Picture(stem, f"{MEASURES[name].title} on each split", note, figure)
        if "C" in self.measures and self.summary["C"].count():
            figure, panels = canvas.panels(self.datasets, 2.9)
            for dataset, ax in panels.items():
                pairs = self.summary.loc[dataset][["C", "S2"]].T.to_dict("list")
                dispersion_plane(pairs, zoom=True, ax=ax)
            canvas.share_legend(figure, *ax.get_legend_handles_labels())
            note = "Further right is more accurate; lower treats the classes more evenly. "
            note += "S² weighs classes by their size, so read it with the worst class rate."
            yield Picture("plane", "Accuracy and evenness", note, figure)


def _named_models(given: Any) -> tuple[dict[str, Any], bool]:
    """Copies by name, and whether they classify. Those that declare no kind follow the others."""
    given = [given] if hasattr(given, "fit") or isinstance(given, str) else given
    models = named_once(given, "models", lambda model: type(model).__name__)
    for name, model in models.items():
        if isinstance(model, type) or not (hasattr(model, "fit") and hasattr(model, "predict")):
            raise TypeError(
                f"Model {name!r} must be an estimator with fit and predict, such as "
                f"LogisticRegression(); got {model!r}. Models come first, then data sets."
            )
    tagged = {name: model for name, model in models.items() if hasattr(model, "__sklearn_tags__")}
    classifiers = [name for name, model in tagged.items() if is_classifier(model)]
    regressors = [name for name, model in tagged.items() if is_regressor(model)]
    if classifiers and regressors:
        raise ValueError(
            f"{classifiers[0]!r} is a classifier and {regressors[0]!r} a regressor. "
            "Compare each kind in a study of its own."
        )
    return clone(models), not regressors


def _named_data(given: Any) -> dict[str, Any]:
    if not isinstance(given, Mapping):
        given = [given] if isinstance(given, str) else list(given)
        if not all(isinstance(name, str) for name in given):
            raise TypeError('Give the data sets as {"name": (X, y)}, or as a list of named sets.')
    return named_once(given, "data sets")
