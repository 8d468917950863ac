"""Rows to learn from, and their splits: shuffled, by group, forward in time, or both of those."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Annotated, Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import model_selection as selection

from evoframe._support.annotations import Count, Range, check_value
from evoframe._support.messages import suggest
from evoframe.data import roles
from evoframe.data.roles import coded_targets
from evoframe.estimators import ResponseSurfaceClassifier, ResponseSurfaceRegressor
from evoframe.estimators.encoding.slips import mistyped_targets
from evoframe.estimators.target import learn_quantity, target_values
from evoframe.estimators.training import check_alignment, forced_columns, read_frame
from evoframe.study.cells import Seed

FEWEST_TRAINING_ROWS = 4
_FORWARD_FOLDS = 5
_TREND = "There is a trend, so the folds run forward. --shuffle or order=False undoes that."
_MOST_STRATIFIED_GROUPS = 2000  # stratifying takes a Python loop over the groups


class Split(NamedTuple):
    train: np.ndarray
    test: np.ndarray
    repeat: int
    seed: int  # for the model that is fitted on it


class Dataset:
    """Checked rows. Where `groups` or `order` is None, a DataFrame's columns decide.

    `classes` is empty for a quantity. `groups` numbers each row's group, and `order` counts the
    rows that come strictly before it; both keep their names. `date` is a column that may become
    the order. A row is not `usable` if its target is a code for missing or is mistyped, as `notes`
    then say.
    """

    def __init__(
        self,
        X: Any,
        y: Any,
        groups: Any = None,
        order: Any = None,
        *,
        classifies: bool,
        keep: Any = (),
    ) -> None:
        check_alignment(X, y=y, groups=groups, order=order)
        key, date = _key_and_date(X, keep) if groups is None or order is None else (None, None)
        self.date, self._keep = date if order is None else None, keep
        groups, order = _column(X, key if groups is None else groups), _column(X, order)
        X = X if hasattr(X, "shape") else np.asarray(X)
        self.X: Any = X.tocsr() if sparse.issparse(X) else X
        for name, column in {"y": y, "groups": groups, "order": order}.items():
            if column is not None and len(column) != (n := self.X.shape[0]):
                raise ValueError(f"X has {n} rows and {name} has {len(column)}. Give as many.")
        self.name, self.y = getattr(y, "name", None), _target(y, classifies)
        self.classes: list[Any] = np.unique(self.y).tolist() if classifies else []
        amounts = np.zeros(len(self.y)) if classifies else self.y
        coded, self.notes = coded_targets(self.name or "y", amounts, keep)
        self.usable, self.order, self.groups, self.n_groups = ~coded, _ranks(order), None, len(y)
        if groups is not None:
            labels = pd.Series(np.ravel(groups), name=getattr(groups, "name", None))
            self.groups = pd.Series(roles.number_groups(labels), name=labels.name)
            self.n_groups = self.groups.max() + 1

    def examine(self, model: Any = None) -> list[str]:
        """Order the rows by `date` if there is a trend, and set mistyped targets aside.

        The fitted equation decides both, or else a quick one. Return what was done, in words.
        """
        seeks_slips, remarks = not self.classes and str(self.name or "y") not in self._keep, []
        if self.date is None and not seeks_slips:
            return []
        kind = ResponseSurfaceClassifier if self.classes else ResponseSurfaceRegressor
        quick, rows = kind(generations=0, random_state=0), np.flatnonzero(self.usable)
        with warnings.catch_warnings(action="ignore"):  # the model's own fit gives them
            try:
                model = model or quick.fit(self.X, self.y, groups=self.groups)
            except (TypeError, ValueError):  # other models may take inputs that ours do not
                return []
            if seeks_slips and model.method != "paper":  # which is fitted to every row
                slips = rows[mistyped_targets(self.y[rows], model.predict(self.inputs(rows)))]
                self.usable[slips] = False
                if len(slips):
                    remarks.append(f"The scores leave out the mistyped targets ({len(slips)}).")
        equation = model._current
        parts = filter(None, (equation.inputs[at].part for at in equation.columns))
        trends = [part.source for part in parts if part.unit == "days"]
        if self.date is not None and self.date.name in trends:
            self.order = _ranks(self.date.fillna(self.date.min()))
            remarks.append(_TREND)
        return remarks

    def inputs(self, rows: np.ndarray) -> Any:
        return self.X.iloc[rows] if hasattr(self.X, "iloc") else self.X[rows]

    def target(self, rows: Any) -> Any:
        """With its name, if it has one, since a model's ``keep`` may name it."""
        if self.name is None or not hasattr(self.X, "iloc"):
            return self.y[rows]
        return pd.Series(self.y[rows], self.X.index[rows], name=self.name)

    def how_split(self) -> list[str]:
        """Phrases on what sets these rows' splits apart from shuffled ones."""
        phrases = []
        if self.order is not None:
            phrases.append(f"each predicted from the rows before it in {self.order.name or 'time'}")
        if self.groups is not None:
            phrases.append(f"no {self.groups.name or 'group'} in both training and test rows")
        return phrases


class Protocol:
    """Repeated holdout if `folds` is None, else repeated k-fold."""

    def __init__(self, folds: Any, test_size: Any, repeats: Any, seed: Any) -> None:
        if folds is not None and test_size is not None:
            raise ValueError("Give folds for k-fold or a test size for holdout, not both.")
        check_value("folds", folds, Annotated[int, Range(2)] | None)
        check_value("test_size", test_size, float | None)
        check_value("repeats", repeats, Count | None)
        check_value("seed", seed, Seed)
        if test_size is not None and not 0 < test_size < 1:
            raise ValueError(f"The test size must lie between 0 and 1; got {test_size!r}.")
        self.folds, self.test_size, self.seed = folds, test_size or 0.25, int(seed)
        self.repeats = int(repeats or (1 if folds else 10))

    def splits(self, data: Dataset) -> list[Split]:
        """Split as scikit-learn does, so that more repeats leave the earlier ones as they are."""
        if self.folds and data.n_groups < self.folds:
            units = "rows" if data.groups is None else "groups"
            raise ValueError(f"{data.n_groups} {units} cannot fill {self.folds} folds. Use fewer.")
        if data.order is not None:
            folds = self.folds or _FORWARD_FOLDS
            pairs = _forward(data, folds, self.seed)
        else:
            folds, rows = self.folds or 1, (data.y, data.y, data.groups)
            pairs = (pair for one in self._splitters(data) for pair in one.split(*rows))
        with warnings.catch_warnings():
            # Pooling the folds' predictions copes with a class that some folds lack.
            warnings.filterwarnings("ignore", "The least populated class")
            usable = [
                (train[data.usable[train]], test[data.usable[test]], index // folds)
                for index, (train, test) in enumerate(pairs)
                if data.usable[test].any()
            ]
        return [Split(*one, (self.seed + at) % 2**32) for at, one in enumerate(usable)]

    def _splitters(self, data: Dataset) -> list[Any]:
        sizes = pd.Series(data.y).value_counts()
        stratify = bool(data.classes) and sizes.max() >= (self.folds or 0)
        if self.folds is None:
            kind = selection.StratifiedShuffleSplit if stratify else selection.ShuffleSplit
            if data.groups is not None:
                kind = selection.GroupShuffleSplit
            elif stratify and sizes.min() < 2:
                raise ValueError(
                    f"class {sizes.index.tolist()[-1]!r} has one row, so a holdout cannot have it "
                    "on both sides. Remove or merge it, or use k-fold."
                )
            return [kind(self.repeats, test_size=self.test_size, random_state=self.seed)]
        if data.groups is None:
            kind = selection.RepeatedStratifiedKFold if stratify else selection.RepeatedKFold
            return [kind(n_splits=self.folds, n_repeats=self.repeats, random_state=self.seed)]
        stratify &= data.n_groups <= _MOST_STRATIFIED_GROUPS
        kind = selection.StratifiedGroupKFold if stratify else selection.GroupKFold
        seeds = ((self.seed + repeat) % 2**32 for repeat in range(self.repeats))
        return [kind(self.folds, shuffle=True, random_state=seed) for seed in seeds]

    def __str__(self) -> str:
        if self.folds is None:
            plan = f"{self.repeats} × holdout with {self.test_size:.0%} of the rows for testing"
        else:
            plan = f"{self.repeats} × " * (self.repeats > 1) + f"{self.folds}-fold cross-validation"
        return f"{plan}, seed {self.seed}"


def _forward(data: Dataset, n_folds: int, seed: int) -> Iterator[tuple[Any, Any]]:
    """Cut as scikit-learn's `TimeSeriesSplit` does, but never between rows that tie.

    With groups, a fold tests those that are new in it and its own share of the others, whose
    earlier rows it does not train on.
    """
    ranks = np.asarray(data.order)
    n_folds = min(n_folds, len(ranks) - 1)
    cuts = len(ranks) - len(ranks) // (n_folds + 1) * np.arange(n_folds, 0, -1)
    # A run of ties starts at its rank, and goes whole to the fold in which its middle falls.
    blocks = np.searchsorted(cuts, ranks + np.bincount(ranks)[ranks] // 2, side="right")
    groups = np.arange(len(ranks)) if data.groups is None else data.groups.to_numpy()
    shares = np.random.default_rng(seed).permutation(data.n_groups)[groups] % n_folds
    for fold in range(n_folds):
        train, test = blocks <= fold, blocks == fold + 1
        train &= ~np.isin(groups, groups[test & (shares == fold)])
        test &= ~np.isin(groups, groups[train])
        if test.any() and train.sum() >= FEWEST_TRAINING_ROWS:
            yield np.flatnonzero(train), np.flatnonzero(test)


def kept_columns(models: Iterable[Any], X: Any) -> list[Any]:
    """The columns that the models name in their parameters ``keep`` and ``force``."""
    given = [getattr(model, name, None) for model in models for name in ("keep", "force")]
    return list(forced_columns(given, [*map(str, getattr(X, "columns", ()))]))


def _key_and_date(X: Any, keep: Any) -> tuple[pd.Series | None, pd.Series | None]:
    """A DataFrame's repeated key and its date of observation, found as the estimators find them."""
    with suppress(TypeError, ValueError):  # other models may take cells that ours do not
        if hasattr(X, "columns"):
            table, key = read_frame(X, keep)
            return table.get(key), table.get(roles.observation_date(table))
    return None, None


def _column(X: Any, given: Any) -> Any:
    if not isinstance(given, str):
        return None if given is False else given
    if given not in (names := list(getattr(X, "columns", ()))):
        raise ValueError(f"X has no column {given!r}. {suggest(given, names)}")
    return X[given]


def _ranks(order: Any) -> pd.Series | None:
    if order is None:
        return None
    order = pd.Series(order).infer_objects().reset_index(drop=True)
    if order.dtype.kind not in "iufmM" or order.isna().any():
        raise ValueError("the order needs a number or a datetime in every row.")
    return order.rank(method="min").astype(int) - 1


def _target(y: Any, classifies: bool) -> np.ndarray:
    y = target_values(y, len(y))
    if not classifies:
        return learn_quantity(None, y)[1]
    if y.dtype == object and not all(isinstance(label, str) for label in y):
        y = y.astype(str)
    if y.dtype.kind == "f" and (y % 1).any():
        raise ValueError("the target is a quantity. Use regressors, or give its values as text.")
    if len(np.unique(y)) < 2:
        raise ValueError("the target has fewer than two classes, so there is nothing to learn.")
    return y
