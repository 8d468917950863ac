"""How evenly a classifier treats the classes, in the manner of scikit-learn's metrics.

With fᵢ the share of class i that is predicted correctly (its sensitivity) and pᵢ the share of
the rows in that class, accuracy is C = Σ fᵢpᵢ and the sensitivity dispersion is
S² = Σ fᵢ²pᵢ − C². The classes are those present in `y_true`.

Each ``*_scorer`` serves as `scoring=` in scikit-learn, where greater is better:
`sensitivity_dispersion_scorer` therefore returns −S².
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from evoframe._support.validation import check_labels, check_weights

__all__ = [
    "fair_accuracy",
    "fair_accuracy_scorer",
    "minimum_sensitivity",
    "minimum_sensitivity_scorer",
    "sensitivities",
    "sensitivity_dispersion",
    "sensitivity_dispersion_scorer",
]

# Made on first use, because importing scikit-learn takes a second.
fair_accuracy_scorer: Any
minimum_sensitivity_scorer: Any
sensitivity_dispersion_scorer: Any


def sensitivities(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = None
) -> np.ndarray:
    """Return the share of each class that is predicted correctly.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (rows,)
        True and predicted labels.
    sample_weight : array-like of shape (rows,), optional
        How much each row counts.

    Returns
    -------
    ndarray of shape (classes,)
        In the order of ``numpy.unique(y_true)``; NaN for a class whose rows all weigh nothing.
    """
    return _rates_and_shares(y_true, y_pred, sample_weight)[0]


def sensitivity_dispersion(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = None
) -> float:
    """Return S², the variance of the classes' sensitivities about the accuracy.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (rows,)
        True and predicted labels.
    sample_weight : array-like of shape (rows,), optional
        How much each row counts.

    Returns
    -------
    float
        From 0, where all classes fare alike, to C − C², where each is all right or all wrong.

    Examples
    --------
    >>> sensitivity_dispersion(["a", "a", "a", "b"], ["a", "a", "a", "a"])
    0.1875
    """
    return float(_accuracy_and_dispersion(*_rates_and_shares(y_true, y_pred, sample_weight))[1])


def minimum_sensitivity(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = None
) -> float:
    """Return the sensitivity of the class that fares worst.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (rows,)
        True and predicted labels.
    sample_weight : array-like of shape (rows,), optional
        How much each row counts.
    """
    return float(np.nanmin(sensitivities(y_true, y_pred, sample_weight=sample_weight)))


def fair_accuracy(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = None
) -> float:
    """Return C − S², the one number that the evolutionary ELM maximises.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (rows,)
        True and predicted labels.
    sample_weight : array-like of shape (rows,), optional
        How much each row counts.
    """
    accuracy, dispersion = _accuracy_and_dispersion(
        *_rates_and_shares(y_true, y_pred, sample_weight)
    )
    return float(accuracy - dispersion)


def _accuracy_and_dispersion(
    rates: np.ndarray, shares: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """C and S² along the last axis, in the centred form that rounding cannot make negative."""
    accuracy = np.nansum(rates * shares, axis=-1)
    return accuracy, np.nansum((rates - accuracy[..., None]) ** 2 * shares, axis=-1)


def _rates_and_shares(
    y_true: ArrayLike, y_pred: ArrayLike, sample_weight: ArrayLike | None
) -> tuple[np.ndarray, np.ndarray]:
    truth, guess = check_labels(y_true, "y_true"), check_labels(y_pred, "y_pred")
    if len(truth) != len(guess):
        raise ValueError(f"y_true has {len(truth)} labels and y_pred {len(guess)}: give one each.")
    if isinstance(truth[0], str) != isinstance(guess[0], str):
        raise ValueError("One of y_true and y_pred is text and the other isn't: give them alike.")
    if guess.dtype.kind == "f" and (guess % 1).any() and not np.isin(guess, truth).any():
        raise ValueError("y_pred holds fractions that are no class: give labels, not scores.")
    weights = check_weights(sample_weight, len(truth))
    codes = np.unique(truth, return_inverse=True)[1]
    totals = np.bincount(codes, weights)
    with np.errstate(invalid="ignore"):
        return np.bincount(codes, weights * (truth == guess)) / totals, totals / totals.sum()


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'evoframe.metrics' has no attribute {name!r}")
    from sklearn.metrics import make_scorer

    metric = globals()[name.removesuffix("_scorer")]
    return make_scorer(metric, greater_is_better=metric is not sensitivity_dispersion)
