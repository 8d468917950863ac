"""How good a front of trade-offs is, and how evenly a classifier treats the classes.

`hypervolume`, `igd` and `igd_plus` measure fronts. They add up the objectives in the units given,
so bring objectives of different sizes to one scale first.

The others measure classifiers, in the manner of scikit-learn's metrics.
With fᵢ the share of class i that is predicted correctly (its sensitivity) and pᵢ the share of
the rows in that class, accuracy is C = Σ fᵢpᵢ and the sensitivity dispersion is
S² = Σ fᵢ²pᵢ − C². The classes are those present in `y_true`.

Each ``*_scorer`` serves as `scoring=` in scikit-learn, where greater is better:
`sensitivity_dispersion_scorer` therefore returns −S².
"""

from math import comb
from typing import Any

import moocore
import numpy as np
from numpy.typing import ArrayLike

from evoframe._support.annotations import Array, Count, check_value
from evoframe._support.messages import warn
from evoframe._support.validation import check_labels, check_weights
from evoframe.core.result import Front, read_front

__all__ = [
    "fair_accuracy",
    "fair_accuracy_scorer",
    "hypervolume",
    "igd",
    "igd_plus",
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

_MOST_OBJECTIVES = 31  # of moocore's hypervolume
_MOST_STEPS = 10**9  # of an exact hypervolume, which are some seconds
_SAMPLES = 2**18


def hypervolume(
    front: Any,
    reference: ArrayLike,
    *,
    maximize: ArrayLike | None = None,
    n_samples: float | None = None,
) -> float:
    """Return the volume between a front and a reference point. Greater is better.

    It grows as the front nears the true one and as it spreads, and the true front need not be
    known (Zitzler and Thiele, 1999). Compare only volumes that share a reference point. Without
    a feasible solution it is 0.

    Parameters
    ----------
    front : result, list of individuals, or array-like of shape (solutions, objectives)
        Of a result of `minimize` or `evolve`, or of its individuals, only the feasible count.
    reference : array-like of shape (objectives,)
        A point a little worse in every objective than the solutions that matter. A solution
        that does not beat it in every objective adds nothing.
    maximize : bool or list of bool, optional
        Which objectives are maximised. By default none is, or those that the individuals'
        weights say.
    n_samples : int, optional
        Estimate the volume from this many directions, always the same ones. ``inf`` gives the
        exact volume, in time exponential in the objectives. By default it is estimated only where
        that would be long: beyond about 160 solutions with eight objectives, or 60 with ten.

    Examples
    --------
    >>> hypervolume([[1, 3], [2, 1]], reference=[4, 4])
    7.0
    """
    check_value("n_samples", None if n_samples == np.inf else n_samples, Count | None)
    costs, corner = _costs(front, reference, "reference", maximize)
    if len(corner) > _MOST_OBJECTIVES:
        raise ValueError(f"hypervolume takes at most {_MOST_OBJECTIVES} objectives. Use igd_plus.")
    costs = costs[(costs < corner).all(axis=1)]
    if not len(costs):
        return 0.0
    if n_samples is None and (depth := len(corner) - 3) > 1:
        costs = moocore.filter_dominated(costs)
        if comb(len(costs) + depth, depth) > _MOST_STEPS:
            warn("This hypervolume is estimated. n_samples=inf gives the exact one, but slowly.")
            n_samples = _SAMPLES
    if n_samples is None or n_samples == np.inf or len(corner) == 1:
        return float(moocore.hypervolume(costs, ref=corner))
    return float(moocore.hv_approx(costs, ref=corner, nsamples=int(n_samples)))


def igd(front: Any, true_front: Any) -> float:
    """Return the inverted generational distance of a front. Smaller is better.

    It is the mean distance from a point of the true front to the nearest solution. It can favour
    a front that another dominates, which `igd_plus` never does. It is infinite without a feasible
    solution.

    Parameters
    ----------
    front : result, list of individuals, or array-like of shape (solutions, objectives)
        Of a result of `minimize` or `evolve`, or of its individuals, only the feasible count.
    true_front : array-like of shape (points, objectives)
        An even sample of the Pareto front, such as a test problem's ``true_front``.

    Examples
    --------
    >>> igd([[0, 4]], true_front=[[0, 1], [3, 0]])
    4.0
    """
    costs, targets = _costs(front, true_front, "true_front", False)
    return float(moocore.igd(costs, ref=targets)) if len(costs) else np.inf


def igd_plus(front: Any, true_front: Any, *, maximize: ArrayLike | None = None) -> float:
    """Return IGD+, the inverted generational distance in what is worse. Smaller is better.

    As `igd`, but a distance counts only the objectives in which the solution is worse than the
    true front's point (Ishibuchi, Masuda, Tanigaki and Nojima, 2015). It takes the parameters of
    `igd`, and `maximize` as `hypervolume` does.

    Examples
    --------
    >>> igd_plus([[0, 4]], true_front=[[0, 1], [3, 0]])
    3.5
    """
    costs, targets = _costs(front, true_front, "true_front", maximize)
    return float(moocore.igd_plus(costs, ref=targets)) if len(costs) else np.inf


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

    Examples
    --------
    >>> sensitivities(["a", "a", "b", "b"], ["a", "a", "a", "b"]).tolist()
    [1.0, 0.5]
    """
    return _rates_and_shares(y_true, y_pred, sample_weight)[0]


def sensitivity_dispersion(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = None
) -> float:
    """Return S², the variance of the classes' sensitivities about the accuracy.

    From 0, where all classes fare alike, to C − C², where each is all right or all wrong.
    The parameters are those of `sensitivities`.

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

    From 0, where some class is never recognised, to 1.
    The parameters are those of `sensitivities`.

    Examples
    --------
    >>> minimum_sensitivity(["a", "a", "b", "b"], ["a", "a", "a", "b"])
    0.5
    """
    return float(np.nanmin(sensitivities(y_true, y_pred, sample_weight=sample_weight)))


def fair_accuracy(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = None
) -> float:
    """Return C − S², the one number that the evolutionary ELM maximises.

    The accuracy, less the `sensitivity_dispersion`. From 0 to 1, and greater is better.
    The parameters are those of `sensitivities`.

    Examples
    --------
    >>> fair_accuracy(["a", "a", "a", "b"], ["a", "a", "a", "a"])
    0.5625
    """
    c, s2 = _accuracy_and_dispersion(*_rates_and_shares(y_true, y_pred, sample_weight))
    return float(c - s2)


def _read(values: Any, name: str) -> Front:
    try:
        return read_front(values)
    except (TypeError, ValueError):
        raise ValueError(
            f"{name} must hold one number for each objective of each point; got a "
            f"{type(values).__name__} that doesn't."
        ) from None


def _costs(front: Any, reference: Any, name: str, maximize: Any) -> tuple[Array, Array]:
    """Turn a front, and the points that it is measured by, so that all objectives are minimised."""
    reference, ndim = _read(reference, name).objectives, 1 if name == "reference" else 2
    if reference.ndim != ndim or not reference.size or not np.isfinite(reference).all():
        rows = " of each point, in rows" if ndim == 2 else ""
        raise ValueError(f"{name} must be a finite number for each objective{rows}.")
    (points, feasible, weights), n_objectives = _read(front, "front"), reference.shape[-1]
    if points.shape == (0,):
        points = points.reshape(0, n_objectives)
    if points.ndim != 2 or points.shape[1] != n_objectives:
        raise ValueError(
            f"front has shape {points.shape}, and {name} has {n_objectives} objectives: give a "
            "row for each solution and a column for each objective."
        )
    points = points if feasible is None else points[feasible]
    if not np.isfinite(points).all():
        raise ValueError("front has NaN or infinite objectives: leave those solutions out.")
    if maximize is None:
        maximize = np.greater(weights, 0) if weights else False
    flags = np.asarray(maximize)
    if flags.dtype != bool or flags.shape not in ((), (n_objectives,)):
        raise ValueError(
            f"maximize must be True or False, or one of them for each of the {n_objectives} "
            f"objectives; got {maximize!r}."
        )
    return np.where(flags, -points, points), np.where(flags, -reference, reference)


def _accuracy_and_dispersion(rates: Array, shares: Array) -> tuple[Array, Array]:
    """C and S² along the last axis, in the centred form that rounding cannot make negative."""
    accuracy = np.nansum(rates * shares, axis=-1)
    return accuracy, np.nansum((rates - accuracy[..., None]) ** 2 * shares, axis=-1)


def _rates_and_shares(y_true: Any, y_pred: Any, sample_weight: Any) -> tuple[Array, Array]:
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
    scorer = make_scorer(metric, greater_is_better=metric is not sensitivity_dispersion)
    # Kept, as a scorer remembers what `set_score_request` told it.
    return globals().setdefault(name, scorer)
