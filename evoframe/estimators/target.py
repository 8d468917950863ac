"""The target: its values, its classes, their weights, and the threshold between two of them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit, ndtr
from sklearn.utils.validation import column_or_1d

from evoframe._support import escape
from evoframe._support.messages import listed, suggest
from evoframe.estimators.encoding.cells import find_level, spell
from evoframe.problems.surface.factors import roundest

_MANY_CLASSES = 20
ABANDONED = 0.25  # a class's rate, as a share of the accuracy
_RATED_ROWS = 3  # a class with fewer has no rate to speak of
_CUTS = 400
_SUREST = 12.0  # log-odds; beyond this a threshold would round to 0 or 1


@dataclass(frozen=True, eq=False)
class Target:
    """What a model predicts: one of `classes`, or a quantity with this standard deviation."""

    name: str | None
    classes: np.ndarray | None = None
    spread: float = 1.0


def target_name(y: Any) -> str | None:
    """The name of a Series or of a one-column DataFrame."""
    if isinstance(y, pd.Series):  # whose attributes may be its rows
        return None if y.name is None else str(y.name)
    if isinstance(y, pd.DataFrame):
        return str(y.columns[0])
    names = getattr(y, "column_names", None) or getattr(y, "columns", None)
    name = names[0] if names else getattr(y, "name", None)
    return str(name) if name else None


def target_values(y: Any, n_rows: int) -> np.ndarray:
    """`y` as a vector with a value for each row."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    # Beside text in a list, NumPy would turn 1 into "1", and NaN into a class called "nan".
    is_mixed = isinstance(y, list | tuple) and len({isinstance(one, str) for one in y}) > 1
    values = column_or_1d(np.asarray(y, dtype=object if is_mixed else None), warn=True)
    if len(values) != n_rows:
        raise ValueError(f"X has {n_rows} rows and y has {len(values)}. Give one target per row.")
    if values.dtype == object:
        inferred = pd.Series(values).infer_objects()
        values = inferred.to_numpy() if inferred.dtype.kind in "fiub" else values
    if missing := int(pd.isna(values).sum()):
        raise ValueError(f"y contains NaN: {missing} of its rows have no target. Drop those rows.")
    if values.dtype.kind == "f" and np.isinf(values).any():
        raise ValueError("y contains infinity. Drop those rows, or correct them.")
    return values


def class_factors(class_weight: Any, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """What `class_weight` multiplies each row's weight by."""
    if class_weight is None:
        return np.ones(len(y))
    classes, codes = _classes(y)
    if not isinstance(class_weight, Mapping):
        totals = np.bincount(codes, weights)
        return 1 / np.where(totals > 0, totals, 1)[codes]
    labels = pd.Index(classes).tolist()
    # Keys are compared, not hashed: equal dates of NumPy and pandas may hash differently.
    given = {labels.index(key): weight for key, weight in class_weight.items() if key in labels}
    spare = [key for key in class_weight if key not in labels]
    # A fold may lack a rare class, so a spare key is a mistake only if a class lacks a weight.
    if spare and len(given) < len(labels):
        raise ValueError(
            f"class_weight names {spare[0]!r}, which is not among the classes in y "
            f"({type(labels[0]).__name__} values). {suggest(spare[0], labels)}"
        )
    if np.inf in given.values():
        raise ValueError(f"class_weight must be finite; got {class_weight!r}.")
    return np.array([given.get(code, 1.0) for code in range(len(labels))], dtype=float)[codes]


def class_position(target: Target, label: Any) -> int:
    """Where a label, or its text, stands among the classes."""
    if target.classes is None:
        raise ValueError("probability_of is for classifiers, and this model predicts a quantity.")
    labels = pd.Index(target.classes).tolist()
    if label in labels:
        return labels.index(label)
    texts = tuple(map(spell, labels))
    if (text := find_level(spell(label), texts)) is None:
        raise ValueError(f"{label!r} is not among the classes. {suggest(label, labels)}")
    return texts.index(text)


def learn_classes(name: str | None, y: np.ndarray) -> tuple[Target, np.ndarray]:
    """The classes, and each row's position among them."""
    classes, codes = _classes(y)
    if len(classes) < 2:
        raise ValueError(
            f"y has only one class, {str(classes[0])!r}, among the rows with a positive weight. "
            "A classifier needs rows of at least two classes."
        )
    many, sparse = len(classes) > _MANY_CLASSES, len(classes) > len(y) / 2
    fractional = y.dtype.kind == "f" and bool(np.any(classes % 1))
    if (many and sparse) or (fractional and (many or sparse)):
        raise ValueError(
            f"y has {len(classes):,} different values in {len(y):,} rows, so it looks continuous, "
            "or like an identifier. Use a regressor for a quantity, or group it into classes."
        )
    return Target(name, classes), codes


def learn_quantity(name: str | None, y: np.ndarray) -> tuple[Target, np.ndarray]:
    """The target's spread, and its values as floats."""
    try:
        if y.dtype.kind in "mM":
            raise TypeError("it holds dates or times")
        values = y.astype(float)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"A regressor needs numbers in y, but {error}. Use a classifier for labels."
        ) from error
    if not np.all(np.abs(values) < 1e150):
        raise ValueError("y must hold finite numbers below 1e150. Correct or rescale it.")
    return Target(name, spread=float(values.std()) or 1.0), values


def _classes(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sorted labels, in the dtype they came in, and each row's position among them."""
    codes, _ = pd.factorize(y)
    labels = y[np.unique(codes, return_index=True)[1]]
    try:
        order = np.argsort(labels)
    except TypeError:
        order = np.argsort([str(label) for label in labels])
    return labels[order], np.argsort(order)[codes]


def per_class(scores: np.ndarray) -> np.ndarray:
    """Scores with a column for each class: of two classes, the first scores 0."""
    return np.column_stack([np.zeros(len(scores)), scores]) if scores.ndim == 1 else scores


def best_threshold(log_odds: np.ndarray, y: np.ndarray, weights: np.ndarray) -> float:
    """The threshold that makes the mean of the two classes' rates highest (Youden's index).

    Each class's log-odds are smoothed first, so that no single row decides.
    """
    log_odds = log_odds.clip(-_SUREST, _SUREST)
    if not np.ptp(log_odds):
        return 0.5
    cuts = np.linspace(log_odds.min(), log_odds.max(), _CUTS)[1:-1]
    spread = max(np.mean([log_odds[y == label].std() for label in (0, 1)]), np.ptp(log_odds) / 20)

    def share_below(rows: np.ndarray) -> np.ndarray:
        shares = ndtr((cuts[:, None] - log_odds[rows]) / (spread * rows.sum() ** -0.2 / 2))
        return np.average(shares, axis=1, weights=weights[rows])

    index = share_below(y == 0) - share_below(y == 1)
    best = float(expit(np.median(cuts[index >= index.max() - 1e-9])))
    return roundest(best, best * (1 - best) * spread / 50)  # the shortest number that is as good


def abandoned(rates: pd.Series, sizes: pd.Series) -> str:
    """The sentence on the classes that are almost never found, or none if there are none."""
    is_low = (rates < ABANDONED * np.average(rates, weights=sizes)) & (sizes >= _RATED_ROWS)
    worst = rates[is_low].sort_values(kind="stable").items()
    found = [f"{escape.terminal(c)} ({rate:.0%} of {sizes[c]:,} rows found)" for c, rate in worst]
    classes = f"class{'es' * (len(found) > 1)} {listed(found, 3)}"
    return f"The model all but abandons {classes}." if found else ""


def cutoff(model: Any) -> float:
    """The score that a model's threshold stands for."""
    return 0.0 if model.threshold is None else float(logit(model.threshold)) / model.sharpness


def rule(label: object, threshold: float) -> str:
    """The sentence that states a threshold."""
    return f"{escape.terminal(label)} is predicted where its probability is above {threshold!r}."
