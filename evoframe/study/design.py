"""What a study will run: checked models, data sets and their splits."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
import sklearn
from scipy import sparse
from sklearn import model_selection as selection
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.utils.multiclass import type_of_target

from evoframe._version import __version__
from evoframe.data import load_dataset

Split = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Protocol:
    """Repeated holdout if `folds` is None, else repeated k-fold."""

    folds: int | None
    test_size: float | None
    repeats: int
    seed: int

    @classmethod
    def of(cls, folds: Any, test_size: Any, repeats: Any, seed: Any) -> "Protocol":
        """Check the user's choices and fill in the defaults."""
        if folds is not None and test_size is not None:
            raise ValueError("Give folds for k-fold or a test size for holdout, not both.")
        if folds is None and test_size is None:
            test_size = 0.25
        if folds is None and not (isinstance(test_size, Real) and 0 < float(test_size) < 1):
            raise ValueError(f"The test size must lie between 0 and 1; got {test_size!r}.")
        if repeats is None:
            repeats = 10 if folds is None else 1
        return cls(
            None if folds is None else whole_number("folds", folds, 2),
            test_size,
            whole_number("repeats", repeats, 1),
            whole_number("seed", seed, 0),
        )

    @property
    def n_splits(self) -> int:
        return self.repeats * (self.folds or 1)

    def seed_of(self, split: int) -> int:
        return (self.seed + split) % 2**32

    def repeat_of(self, split: int) -> int:
        return split // (self.folds or 1)

    def splits(self, y: np.ndarray, stratify: bool) -> list[Split]:
        """Split as scikit-learn does, so that more repeats leave the earlier ones as they are."""
        if self.folds is None:
            kind = selection.StratifiedShuffleSplit if stratify else selection.ShuffleSplit
            splitter = kind(self.repeats, test_size=self.test_size, random_state=self.seed)
        else:
            kind = selection.RepeatedStratifiedKFold if stratify else selection.RepeatedKFold
            splitter = kind(n_splits=self.folds, n_repeats=self.repeats, random_state=self.seed)
        with warnings.catch_warnings():
            # Pooling the folds' confusion matrices copes with a class that some folds lack.
            warnings.filterwarnings("ignore", "The least populated class")
            return list(splitter.split(np.zeros(len(y)), y))

    def group_splits(self, y: np.ndarray, groups: np.ndarray, stratify: bool) -> list[Split]:
        """Split so that the rows of a group stay together."""
        if self.folds is None:
            splitter = selection.GroupShuffleSplit(
                self.repeats, test_size=self.test_size, random_state=self.seed
            )
            return list(splitter.split(y, y, groups))
        if (n_groups := len(np.unique(groups))) < self.folds:
            raise ValueError(f"{n_groups} groups cannot fill {self.folds} folds. Use fewer folds.")
        kind = selection.StratifiedGroupKFold if stratify else selection.GroupKFold
        return [
            split
            for repeat in range(self.repeats)
            for split in kind(self.folds, shuffle=True, random_state=self.seed_of(repeat)).split(
                y, y, groups
            )
        ]

    def __str__(self) -> str:
        if self.folds is None:
            plan = f"{self.repeats} × holdout with {self.test_size:.0%} of the rows for testing"
        else:
            plan = f"{self.repeats} × " * (self.repeats > 1) + f"{self.folds}-fold cross-validation"
        return f"{plan}, seed {self.seed}"


@dataclass(frozen=True)
class Dataset:
    X: Any
    y: np.ndarray
    splits: list[Split]
    n_groups: int = 0

    @property
    def has_two_classes(self) -> bool:
        return len(np.unique(self.y)) == 2

    def inputs(self, rows: np.ndarray) -> Any:
        return self.X.iloc[rows] if hasattr(self.X, "iloc") else self.X[rows]


@dataclass(frozen=True)
class Design:
    models: dict[str, Any]
    datasets: dict[str, Dataset]
    protocol: Protocol
    classifies: bool

    @classmethod
    def of(cls, models: Any, datasets: Any, protocol: Protocol) -> "Design":
        """Refuse now whatever would make every cell fail."""
        named = _named_models(models)
        classifies = _classifies(named)
        prepared = {}
        for name, data in _named_data(datasets).items():
            try:
                prepared[name] = _dataset(data, protocol, classifies)
            except ValueError as error:
                raise ValueError(f"Data set {name!r}: {error}") from error
        return cls(named, prepared, protocol, classifies)

    def in_words(self) -> dict[str, str]:
        words = {"Protocol": str(self.protocol)}
        for name, data in self.datasets.items():
            inputs = f", {data.X.shape[1]:,} inputs" if len(data.X.shape) > 1 else ""
            classes = f", {len(np.unique(data.y))} classes" if self.classifies else ""
            groups = f", {data.n_groups:,} groups kept whole" if data.n_groups else ""
            words[f"Data set {name}"] = f"{len(data.y):,} rows{inputs}{classes}{groups}"
        for name, model in self.models.items():
            words[f"Model {name}"] = " ".join(repr(model).split())
        return words | {"Versions": f"evoframe {__version__}, scikit-learn {sklearn.__version__}"}


def whole_number(name: str, value: Any, least: int) -> int:
    if not isinstance(value, Integral) or not least <= int(value) < 2**32:
        raise ValueError(f"{name} must be a whole number from {least} to 2**32 − 1; got {value!r}.")
    return int(value)


def _named_models(models: Any) -> dict[str, Any]:
    if hasattr(models, "fit") or isinstance(models, str):
        models = [models]
    if not isinstance(models, Mapping):
        models = named_once(((type(model).__name__, model) for model in models), "models")
    for name, model in models.items():
        if isinstance(model, type) or not (hasattr(model, "fit") and hasattr(model, "predict")):
            raise TypeError(
                f"Model {name!r} must be an estimator with fit and predict, such as "
                f"LogisticRegression(); got {model!r}. Models come first, then data sets."
            )
    return named_once(((name, clone(model)) for name, model in models.items()), "models")


def _named_data(datasets: Any) -> dict[str, Any]:
    if isinstance(datasets, Mapping):
        return named_once(datasets.items(), "data sets")
    names = [datasets] if isinstance(datasets, str) else list(datasets)
    if not all(isinstance(name, str) for name in names):
        raise TypeError('Give the data sets as {"name": (X, y)}, or as a list of named sets.')
    return named_once(((name, name) for name in names), "data sets")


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


def _classifies(models: dict[str, Any]) -> bool:
    """Models that declare no kind go along with the others."""
    tagged = {name: model for name, model in models.items() if hasattr(model, "__sklearn_tags__")}
    classifiers = [name for name, model in tagged.items() if is_classifier(model)]
    regressors = [name for name, model in tagged.items() if is_regressor(model)]
    if classifiers and regressors:
        raise ValueError(
            f"{classifiers[0]!r} is a classifier and {regressors[0]!r} a regressor. "
            "Compare each kind in a study of its own."
        )
    return not regressors


def _dataset(data: Any, protocol: Protocol, classifies: bool) -> Dataset:
    if isinstance(data, str):
        data = load_dataset(data)
    if not isinstance(data, tuple | list) or len(data) not in (2, 3):
        raise ValueError("give it as (X, y), as (X, y, groups), or as the name of a set.")
    X, y = data[:2]
    groups = data[2] if len(data) == 3 else None
    if sparse.issparse(X):
        X = X.tocsr()
    elif not hasattr(X, "shape"):
        X = np.asarray(X)
    y = _target(y, classifies)
    if X.shape[0] != len(y):
        raise ValueError(f"X has {X.shape[0]} rows and y has {len(y)}. They must be as many.")
    if groups is not None:
        codes, levels = pd.factorize(np.ravel(groups), use_na_sentinel=False)
        if len(codes) != len(y):
            raise ValueError(f"X has {len(y)} rows and groups has {len(codes)}. Give one a row.")
        if len(levels) < 2:
            raise ValueError("all rows are in one group, which cannot be split. Drop the groups.")
        return Dataset(X, y, protocol.group_splits(y, codes, stratify=classifies), len(levels))
    if classifies and protocol.folds is None:
        labels, counts = np.unique(y, return_counts=True)
        if counts.min() < 2:
            raise ValueError(
                f"class {labels.tolist()[counts.argmin()]!r} has one row, so a holdout cannot "
                "have it on both sides. Remove or merge it, or use k-fold."
            )
    return Dataset(X, y, protocol.splits(y, stratify=classifies))


def _target(y: Any, classifies: bool) -> np.ndarray:
    y = np.asarray(y)
    if y.ndim != 1 and y.shape[1:] != (1,):
        raise ValueError(f"y must be one column; got shape {y.shape}.")
    y = pd.Series(y.ravel()).infer_objects().to_numpy()
    if missing := pd.isna(y).sum():
        raise ValueError(f"{missing} rows have no target. Drop them.")
    if not classifies:
        if y.dtype.kind not in "biuf" or not np.isfinite(y).all():
            raise ValueError("regressors need a target of finite numbers. Use classifiers.")
        return y.astype(float)
    if y.dtype == object and not all(isinstance(label, str) for label in y):
        y = y.astype(str)
    if y.dtype.kind == "f" and type_of_target(y) == "continuous":
        raise ValueError("the target is a quantity. Use regressors, or give its values as text.")
    if len(np.unique(y)) < 2:
        raise ValueError("the target has fewer than two classes, so there is nothing to learn.")
    return y
