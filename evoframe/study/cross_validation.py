"""Fitting a model on some rows and predicting the others, for `cross_validate` and `compare`."""

import math
import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from functools import cached_property
from itertools import compress
from typing import Annotated, Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from evoframe._support.annotations import Range, check_value
from evoframe._support.messages import warn
from evoframe._support.randomness import globals_seeded_if_free
from evoframe._support.workers import parallel_map, worker_count
from evoframe.study import scores
from evoframe.study.cells import Cell, FitRecord
from evoframe.study.scores import recurrence, score, term_values
from evoframe.study.splits import FEWEST_TRAINING_ROWS, Dataset, Protocol, Split, kept_columns

Adjust = Callable[[Any], object]

TITLES = {
    "auc": "AUC (C-statistic)",
    "brier": "Brier score",
    "calibration_slope": "Calibration slope",
    "accuracy": "Accuracy",
    "balanced_accuracy": "Mean class rate",
    "minimum_sensitivity": "Worst class rate",
    "dispersion": "Dispersion (S²)",
    "r2": "R²",
    "rmse": "RMSE",
    "mae": "Mean absolute error",
}
_SHORTEST_SEARCH = 1e-3
_EXACT_R2 = 0.9995
# A fold that trains on fewer rows, or on a smaller share, chooses its terms largely by chance.
_FEWEST_ROWS, _FEWEST_OF_A_CLASS, _LEAST_SHARE = 40, 10, 0.45


def fit_split(model: Any, data: Dataset, split: Split, adjust: Adjust = id) -> tuple[Any, ...]:
    """Fit a fresh copy of the model on the training rows, and predict the test rows.

    Return the copy, its outputs indexed by position, and the seconds to fit and to predict.
    """
    model, X = _seeded(model, split.seed), data.inputs(split.test)
    # Some draws no random_state reaches, as in SelectKBest(mutual_info_classif).
    with globals_seeded_if_free(split.seed):
        started = time.perf_counter()
        adjust(_fit(model, data, split.train))
        fitted = time.perf_counter()
        columns = {"prediction": np.asarray(model.predict(X)).reshape(len(split.test))}
        seconds = fitted - started, time.perf_counter() - fitted
        known = list(getattr(model, "classes_", ())) if data.classes else []
        if known and hasattr(model, "predict_proba"):
            found = dict(zip(known, np.asarray(model.predict_proba(X)).T, strict=True))
            # The training rows may lack a class.
            columns |= {f"probability_{label}": found.get(label, 0.0) for label in data.classes}
        elif len(known) == 2 and hasattr(model, "decision_function"):
            columns["decision"] = np.ravel(model.decision_function(X))
    return model, pd.DataFrame(columns, split.test), *seconds


def fit_cell(datasets: Any, models: Any, splits: Any, keep: Any, cell: Cell) -> FitRecord:
    """Run a cell of `compare`, given the study's parts by name."""
    name, model = cell[0], clone(models[cell[1]])
    # The report shows the worst class's rate on test rows, which says more.
    warnings.filterwarnings("ignore", "The model all but abandons")
    if keep.get(name) and "keep" in model.get_params(deep=False):
        model.set_params(keep=keep[name])
    model, predictions, *seconds = fit_split(model, datasets[name], splits[name][cell[2]])
    confusion, found = score(datasets[name], predictions)
    finite = {name: value if np.isfinite(value) else None for name, value in found.items()}
    counts = None if confusion is None else confusion.tolist()
    return FitRecord(counts, finite or None, *scores.size_of(model), *seconds)


def _seeded(model: Any, seed: int) -> Any:
    """A fresh copy, with `seed` in every random_state that the user left open."""
    model = clone(model)
    parameters = model.get_params()
    for name, value in parameters.items():
        if name.rpartition("__")[2] == "random_state" and value is None:
            model.set_params(**{name: seed})
        elif hasattr(value, "get_n_splits") and getattr(value, "random_state", seed) is None:
            value.random_state = seed  # get_params does not look inside a splitter
    return model


def _fit(model: Any, data: Dataset, rows: Any, **options: Any) -> Any:
    """Fit on some rows, with their groups if the model or a pipeline's last step takes them."""
    last, prefix = model, ""
    while isinstance(last, Pipeline):
        last, prefix = last[-1], f"{prefix}{last.steps[-1][0]}__"
    if data.groups is not None and has_fit_parameter(last, "groups"):
        options[f"{prefix}groups"] = data.groups.to_numpy()[rows]
    model.fit(data.inputs(rows), data.target(rows), **options)
    return model


def cross_validate(
    model: Any,
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    order: Any = None,
    folds: int = 5,
    seed: int = 0,
    time_limit: float | None = None,
    n_jobs: int | None = None,
) -> "CrossValidation":
    """Fit a model on all rows, and score it on rows that it has not seen, as ``evoframe fit`` does.

    Parameters
    ----------
    model : estimator
        Any scikit-learn classifier or regressor. Copies of it are fitted.
    X, y
        The rows.
    groups : array-like, column name or False, optional
        No group is in both the training and the test rows of a fold, and a model whose ``fit``
        takes ``groups`` gets them. By default they are a DataFrame's repeated key, if it has one.
    order : array-like of numbers or datetimes, column name or False, optional
        Each fold is predicted from earlier rows. By default this is a DataFrame's date of
        observation, if an equation fitted to all rows uses its trend. False shuffles the rows.
    folds : int, default 5
        Fewer are used, with a warning, if there are too few rows or groups.
    seed : int, default 0
        Decides the folds, and every ``random_state`` left at None.
    time_limit : float, optional
        Seconds, shared among the fits. Folds that would end too late are left out, with a warning.
    n_jobs : int, optional
        Workers, as in joblib. Scores do not depend on it.

    Returns
    -------
    CrossValidation

    Examples
    --------
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from evoframe import load_dataset
    >>> cross_validate(GaussianNB(), *load_dataset("iris")).scores["accuracy"] > 0.9
    True
    """
    model = _seeded(model, Protocol(folds, None, None, seed).seed)
    check_value("time_limit", time_limit, Annotated[float, Range(0)] | None)
    keep = kept_columns([model], X)
    data = Dataset(X, y, groups, order, classifies=is_classifier(model), keep=keep)
    validation = CrossValidation(model, data, folds, seed, time_limit, n_jobs)
    validation.fit_all_rows()
    validation.fit_folds()
    if not validation.n_folds:
        raise ValueError("No fold was finished, so there are no scores. Give more rows or time.")
    return validation


class CrossValidation:
    """The results of `cross_validate`. Scores pool the predictions of all folds.

    Attributes
    ----------
    model : estimator
        Fitted on all rows.
    n_folds : int
        How many folds were finished.
    """

    def __init__(
        self, model: Any, data: Dataset, folds: int, seed: int, time_limit: Any, n_jobs: int | None
    ) -> None:
        self._deadline = time.monotonic() + (math.inf if time_limit is None else time_limit)
        self.model, self.data, self.n_folds, self.n_planned = model, data, 0, folds
        self._seed, self._n_jobs, self._overrun = seed, n_jobs, 0.0
        self._folds: list[pd.DataFrame] = []  # their predictions
        self._large_folds: list[Any] = []  # the terms of those that can say which terms recur
        self._remarks: list[str] = []
        self.adjust: Adjust = id  # is called on each model after its fit

    def fit_all_rows(self, **options: Any) -> None:
        """The first step of `cross_validate`. `options` go to the model's ``fit``."""
        rows: Any = slice(None)
        if self.n_planned and not hasattr(self.model, "equation"):  # which judges its rows itself
            self._remarks = self.data.notes + self.data.examine()
            rows = np.flatnonzero(self.data.usable)
        started, allowed = time.monotonic(), self._limit_search(self.model, extra_fits=1)
        with globals_seeded_if_free(self._seed):
            _fit(self.model, self.data, rows, **options)
        self._overrun = max(time.monotonic() - started - allowed, 0)
        self.adjust(self.model)

    def fit_folds(self, progress: Callable[[float], object] = float) -> None:
        """The second step of `cross_validate`. `progress` gets the share that is done."""
        if hasattr(self.model, "equation"):
            self._remarks = self.data.examine(self.model)
        n_folds = min(self.n_planned, self.data.n_groups)
        splits = Protocol(n_folds, None, 1, self._seed).splits(self.data) if n_folds > 1 else []
        if any(len(split.train) < FEWEST_TRAINING_ROWS for split in splits):
            splits = []
        if len(splits) < self.n_planned:
            outcome = f"only {len(splits)} folds" if splits else "no cross-validation"
            warn(f"There are so few rows or groups that they allow {outcome}.")
        self.n_planned = len(splits)
        self._limit_search(model := clone(self.model), extra_fits=0)
        shared, done = (model, self.data, self.adjust), list[Any]()
        folds = parallel_map(_fit_fold, splits, shared=shared, n_jobs=self._n_jobs)
        with closing(folds):
            while len(done) < len(splits) and time.monotonic() + self._overrun <= self._deadline:
                done.append(next(folds))
                progress(len(done) / len(splits))
        if len(done) < len(splits):
            warn(f"Time ran out after {len(done)} of {len(splits)} folds. Raise the time limit.")
        if done:
            predictions, guesses, terms = map(list, zip(*done, strict=True))
            self._pooled, self._guesses = pd.concat(predictions), pd.concat(guesses)
            large = list(compress(terms, [self._is_large(split) for split in splits]))
            self._large_folds = large if len(large) > 1 else []
            self._folds, self.n_folds = predictions, len(done)

    @cached_property
    def scores(self) -> dict[str, float]:
        """The model's scores, by name."""
        return self._scores(self._pooled)

    @cached_property
    def baseline(self) -> dict[str, float]:
        """The scores of always answering the mean, or the commonest class."""
        found = self._scores(self._guesses)
        # The folds' constants differ a little, which would pass for a ranking.
        return found | ({"auc": 0.5, "calibration_slope": np.nan} if "auc" in found else {})

    @property
    def fold_scores(self) -> list[float]:
        """Each fold's accuracy or RMSE, which are defined even for one row."""
        name = "accuracy" if self.data.classes else "rmse"
        return [self._scores(fold[["prediction"]])[name] for fold in self._folds]

    @property
    def class_rates(self) -> dict[Any, float]:
        """The share of each class that was predicted correctly."""
        truth = self.data.y[self._pooled.index]
        return (self._pooled["prediction"] == truth).groupby(truth).mean().to_dict()

    @property
    def auc_interval(self) -> tuple[float, float] | None:
        """The AUC's 95% interval, if there is an AUC. It allows for groups."""
        if not np.isfinite(self.scores.get("auc", np.nan)):
            return None
        groups = None if self.data.groups is None else self.data.groups[self._pooled.index]
        return scores.auc_interval(*self._risks(), groups)

    @property
    def predictions(self) -> pd.DataFrame:
        """Each row's ``fold``, ``prediction`` and probabilities; missing where it got none."""
        table = pd.concat(dict(enumerate(self._folds, 1)))
        # Without these types, a missing row would turn whole numbers into floats.
        kinds = {"fold": "Int64", "prediction": object if self.data.classes else float}
        table = table.reset_index(0, names="fold").astype(kinds)
        return table.reindex(range(len(self.data.y)))

    @cached_property
    def recurrence(self) -> dict[str, float]:
        """For each term of an equation, the share of folds that have it or one like it."""
        folds = self._large_folds
        counts = recurrence(term_values(self.model, self.data.X), folds) if folds else {}
        return {term: count / len(folds) for term, count in counts.items()}

    @property
    def plan(self) -> str:
        """How the folds were made, in words."""
        return ", ".join([f"{self.n_folds} folds", *self.data.how_split()])

    @property
    def remarks(self) -> list[str]:
        """What the scores mean, in sentences."""
        return [*self._remarks, *self._verdict()] if self.n_folds else []

    def table(self) -> pd.DataFrame:
        """Return the scores beside the baseline's."""
        guess = "majority" if self.data.classes else "mean"
        columns = {"model": self.scores, f"{guess} baseline": self.baseline}
        return pd.DataFrame(columns).rename(index=TITLES)

    def to_dict(self) -> dict[str, Any]:
        """Return the scores and the evidence around them, for JSON."""
        return {
            "folds": self.n_folds,
            "planned_folds": self.n_planned,
            "group": getattr(self.data.groups, "name", None),
            "order_by": getattr(self.data.order, "name", None),
            "scores": self.scores,
            "baseline": self.baseline,
            "auc_interval": self.auc_interval,
            "fold_scores": self.fold_scores,
            "class_rates": self.class_rates if self.data.classes else None,
            "recurrence": self.recurrence,
        }

    def to_html(self, *, facts: Mapping[str, str] | None = None, **options: Any) -> str:
        """Return an evoframe model's page. The arguments are `evoframe.report.model_page`'s."""
        from evoframe.report import model_page

        facts = {**(facts or {}), "Cross-validation": self.plan if self.n_folds else "none"}
        found: dict[str, Any] = {"remarks": self.remarks, "recurrence": self.recurrence}
        if self.n_folds:
            rows = self.predictions
            found |= {"scores": self.table(), "predictions": rows["prediction"]}
            found["probabilities"] = rows.filter(like="probability_")
        X, y = self.data.X, self.data.target(slice(None))
        return model_page(self.model, X, y, facts=facts, **(found | options))

    def __repr__(self) -> str:
        return "\n".join([self.plan, str(self.table().round(4)), *self.remarks])

    def _is_large(self, split: Split) -> bool:
        share, sizes = len(split.train) / len(self.data.y), pd.Series(self.data.y).value_counts()
        has_classes = not self.data.classes or share * sizes.iloc[1] >= _FEWEST_OF_A_CLASS
        return has_classes and len(split.train) >= _FEWEST_ROWS and share >= _LEAST_SHARE

    def _limit_search(self, model: Any, extra_fits: int) -> float:
        """Give a model that takes a time limit its share of what is left, and return that."""
        rounds = math.ceil(self.n_planned / worker_count(self._n_jobs)) + extra_fits
        # The fraction held back pays for predictions and the last generation of each search.
        seconds = 0.9 * (self._deadline - time.monotonic()) / max(rounds, 1) - self._overrun
        if seconds < math.inf and "time_limit" in model.get_params():
            model.set_params(time_limit=(seconds := max(round(seconds, 3), _SHORTEST_SEARCH)))
        return seconds

    def _scores(self, predictions: pd.DataFrame) -> dict[str, float]:
        confusion, found = score(self.data, predictions)
        return found if confusion is None else found | scores.class_scores(confusion)

    def _risks(self) -> tuple[np.ndarray, np.ndarray]:
        """Which of the predicted rows are of the second class, and its probabilities."""
        rows = self._pooled
        return self.data.y[rows.index] == self.data.classes[1], rows.iloc[:, -1].to_numpy()

    def _verdict(self) -> Iterator[str]:
        """Judge the model against the baseline. Two classes are judged by their probabilities."""
        model, baseline = self.scores, self.baseline
        if interval := self.auc_interval:
            yield from self._risk_verdict(*interval)
        elif model.get("r2", 0) > _EXACT_R2:
            yield (
                "The inputs all but fix the target. If one is a part of it, or is not known until "
                "it is, leave that one out."
            )
        elif "rmse" in model and model["rmse"] >= baseline["rmse"]:
            yield "The model is no better than the baseline."
        elif "accuracy" in model and model["accuracy"] <= baseline["accuracy"]:
            yield "The model is no more accurate than the baseline."

    def _risk_verdict(self, low: float, high: float) -> Iterator[str]:
        interval = f"the AUC's 95% interval is {low:.2f} to {high:.2f}"
        if np.isnan(low):
            yield "One class has too few rows for the AUC to mean anything."
        elif low <= 0.5:
            yield f"The model is not clearly better than the baseline: {interval}."
        else:
            yield f"The model ranks the rows better than chance: {interval}."
            events, risks = self._risks()
            share, error = events.mean(), np.std(risks - events) / np.sqrt(len(risks))
            is_off = abs(risks.mean() - share) > max(2 * error, 0.1 * min(share, 1 - share))
            if is_off and not np.isnan(self.scores["brier"]):
                yield (
                    f"Its probabilities are not risks: they average {risks.mean():.1%}, and "
                    f"{share:.1%} of the rows are {self.data.classes[1]}."
                )


def _fit_fold(shared: tuple[Any, Dataset, Adjust], split: Split) -> tuple[Any, Any, Any]:
    """Return the model's predictions, the baseline's, and the model's terms."""
    model, data, adjust = shared
    X, guess = data.inputs(split.train), DummyClassifier() if data.classes else DummyRegressor()
    # The fit on all rows has given its warnings, and a rare level is bound to be unseen here.
    with warnings.catch_warnings(action="ignore"):
        _, baseline, *_ = fit_split(guess, data, split)
        no_input_varies = isinstance(X, pd.DataFrame) and X.nunique().max() < 2
        if no_input_varies or len(pd.unique(data.y[split.train])) < 2:
            return baseline, baseline, []
        model, predictions, *_ = fit_split(model, data, split, adjust)
        return predictions, baseline, term_values(model, data.X)
