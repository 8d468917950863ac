"""Plots of how well models did."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from numpy.typing import ArrayLike
from scipy.stats import binomtest
from sklearn.metrics import auc, roc_curve

from evoframe._support.messages import suggest
from evoframe.report import canvas

_BLUES = LinearSegmentedColormap.from_list("evoframe", ["#f7fafd", canvas.BLUE])
_MOST_COUNTS = 12  # classes; beyond that, counts no longer fit in their cells
_MOST_LABELS = 40
_ROWS_IN_A_BIN = 25
_MOST_BINS, _MOST_RISK_BINS = 15, 10


def confusion(y_true: ArrayLike, y_pred: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """Plot the confusion matrix, shaded by row, with each class's rate beside it.

    Parameters
    ----------
    y_true, y_pred : array-like
        True and predicted labels.
    """
    codes, classes = canvas.natural_codes(pd.concat(_columns(y_true, y_pred)))
    counts = np.zeros((len(classes), len(classes)), int)
    np.add.at(counts, tuple(np.split(codes, 2)), 1)
    totals = counts.sum(axis=1)
    shares = counts / np.maximum(totals, 1)[:, None]

    ax = canvas.prepared(ax, grid=False)
    edges = np.arange(len(classes) + 1) - 0.5
    roomy = len(classes) <= _MOST_COUNTS
    gaps = {"edgecolors": "white", "linewidth": 1.5} if roomy else {"rasterized": True}
    ax.pcolormesh(edges, edges, shares, cmap=_BLUES, vmin=0, vmax=1, **gaps)
    for (row, column), count in np.ndenumerate(counts) if roomy else ():
        colour = "white" if shares[row, column] > 0.6 else canvas.INK if count else canvas.FAINT
        size = 12 if len(classes) < 6 else 8.5
        ax.text(column, row, str(count), ha="center", va="center", color=colour, size=size)

    ticks = np.arange(0, len(classes), -(-len(classes) // _MOST_LABELS))
    names = [canvas.plain(classes[tick], 22) for tick in ticks]
    canvas.name_ticks(ax, ticks, names, 40)
    ax.set_yticks(ticks, names)
    ax.set(xlabel="Predicted class", ylabel="True class", ylim=(edges[-1], edges[0]))
    rates = ax.secondary_yaxis("right")
    rates.set_ticks(ticks, [f"{shares[t, t]:.1%}" if totals[t] else "–" for t in ticks])
    rates.set_ylabel("Share of the class found")
    for part in (ax, rates):
        part.tick_params(length=0, labelsize=9 if len(ticks) <= 20 else 6)
        part.spines[:].set_visible(False)
    return ax


def roc(
    y_true: ArrayLike, y_prob: ArrayLike, *, pos_label: Any = None, ax: Axes | None = None
) -> Axes:
    """Plot the ROC curve: the cases found against the false alarms, as the threshold falls.

    Parameters
    ----------
    y_true : array-like
        Labels of two classes.
    y_prob : array-like
        Each row's probability of `pos_label`, or both columns of ``predict_proba``.
    pos_label : optional
        The class to find. By default, the later of the two in sorted order.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> ax = roc(["no", "no", "yes", "yes"], [0.1, 0.6, 0.4, 0.9], ax=Figure().add_subplot())
    >>> ax.lines[0].get_label()
    'AUC 0.750'
    """
    events, risks, name = _events_and_risks(y_true, y_prob, pos_label)
    alarms, found, _ = roc_curve(events, risks)
    ax = canvas.prepared(ax)
    ax.plot(alarms, found, color=canvas.BLUE, linewidth=2, label=f"AUC {auc(alarms, found):.3f}")
    ax.plot([0, 1], [0, 1], "--", color=canvas.SOFT, linewidth=1, label="chance")
    ax.margins(0.01)
    ax.set_xlabel("Share of the other rows flagged (1 − specificity)")
    ax.set_ylabel(f"Share of class {name} found (sensitivity)")
    return canvas.legend(ax, loc="lower right")


def calibration(
    y_true: ArrayLike, y_prob: ArrayLike, *, pos_label: Any = None, ax: Axes | None = None
) -> Axes:
    """Plot how often a class occurs against its predicted probability.

    The rows are sorted by probability and cut into equal groups. Each group's share has a 95%
    Wilson interval, and a histogram along the bottom shows where the predictions lie.

    Parameters
    ----------
    y_true : array-like
        Labels of two classes.
    y_prob : array-like
        Each row's probability of `pos_label`, or both columns of ``predict_proba``.
    pos_label : optional
        By default, the later of the two classes in sorted order.
    """
    events, risks, name = _events_and_risks(y_true, y_prob, pos_label)
    if risks.min() < 0 or risks.max() > 1:
        raise ValueError("y_prob must lie from 0 to 1. Give probabilities, not scores.")
    n_bins = np.clip(len(risks) // _ROWS_IN_A_BIN, 3, _MOST_RISK_BINS)
    bins = np.searchsorted(np.quantile(risks, np.arange(1, n_bins) / n_bins), risks)
    groups = pd.DataFrame({"risk": risks, "event": events}).groupby(bins)
    predicted, observed = groups.mean().T.to_numpy()
    tests = (binomtest(own.sum(), len(own)) for _, own in groups["event"])
    low, high = np.transpose([test.proportion_ci(method="wilson") for test in tests])
    top = min(1.05 * max(high.max(), risks.max()), 1)

    ax = canvas.prepared(ax)
    ax.plot(predicted, observed, "o-", color=canvas.BLUE, ms=5, label="groups of rows", zorder=3)
    ax.vlines(predicted, low, high, color=canvas.BLUE, linewidth=1, alpha=0.6, label="95% interval")
    ax.plot([0, top], [0, top], color=canvas.SOFT, linewidth=1, linestyle="--", label="perfect")
    counts, edges = np.histogram(risks, 40, (0, top))
    heights = 0.1 * top * counts / counts.max()
    ax.stairs(heights, edges, fill=True, color=canvas.FAINT, label="where the rows lie")
    ax.set(xlim=(-0.01 * top, 1.01 * top), ylim=(-0.01 * top, 1.01 * top))
    ax.set(xlabel=f"Predicted probability of {name}", ylabel="Observed share")
    return canvas.legend(ax, loc="upper left")


def agreement(y_true: ArrayLike, y_pred: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """Plot a regressor's predictions against the true values.

    Of many rows it shows a sample, which keeps the worst misses, and says so.

    Parameters
    ----------
    y_true, y_pred : array-like
    """
    truth, predicted = (column.to_numpy(float) for column in _columns(y_true, y_pred))
    ax = _draw_rows(ax, truth, predicted, np.abs(truth - predicted))
    for side in "xy":
        canvas.scale(ax, side, np.r_[truth, predicted])
    span = [truth.min(), truth.max()]
    ax.plot(span, span, color=canvas.INK, linewidth=1, label="perfect prediction")
    ax.set(xlabel="True value", ylabel="Predicted value")
    return canvas.top_legend(ax)


def residuals(y_true: ArrayLike, y_pred: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """Plot a regressor's errors against its predictions.

    A mean that bends away from 0 shows a pattern that the model has missed, and a fan shows
    errors that grow with the prediction. Of many rows it shows a sample, which keeps the worst
    misses, and says so.

    Parameters
    ----------
    y_true, y_pred : array-like
        True and predicted values.
    """
    truth, predicted = (column.to_numpy(float) for column in _columns(y_true, y_pred))
    errors = truth - predicted
    ax = _draw_rows(ax, predicted, errors, np.abs(errors))
    canvas.scale(ax, "x", predicted)
    ax.axhline(0, color=canvas.INK, linewidth=1)
    ax.set(xlabel="Predicted value", ylabel="True − predicted")
    if (n_bins := min(len(truth) // _ROWS_IN_A_BIN, _MOST_BINS)) > 2 and np.ptp(predicted):
        bins = np.array_split(np.argsort(predicted), n_bins)
        means = np.transpose([(predicted[rows].mean(), errors[rows].mean()) for rows in bins])
        ax.plot(*means, color=canvas.ORANGE, linewidth=2, label="mean of neighbouring rows")
        canvas.top_legend(ax)
    return ax


def _draw_rows(ax: Axes | None, across: np.ndarray, up: np.ndarray, misses: np.ndarray) -> Axes:
    ax, rows = canvas.prepared(ax), canvas.some_rows(len(misses), misses=misses)
    canvas.dots(ax, np.c_[across, up][rows])
    return canvas.footnote(ax, canvas.sample_note(len(rows), len(misses), worst=True))


def _columns(y_true: ArrayLike, y_pred: ArrayLike) -> tuple[pd.Series, pd.Series]:
    truth, predicted = pd.Series(np.ravel(y_true)), pd.Series(np.ravel(y_pred))
    if len(truth) != len(predicted) or truth.empty:
        raise ValueError(
            f"Give one prediction for each true value; got {len(predicted)} for {len(truth)}."
        )
    return truth, predicted


def _events_and_risks(y_true: Any, y_prob: Any, label: Any) -> tuple[np.ndarray, np.ndarray, str]:
    truth, risks = np.ravel(y_true), np.asarray(y_prob, float)
    if len(classes := np.unique(truth).tolist()) != 2:
        raise ValueError(f"This plot is for two classes, and y_true has {len(classes)}.")
    label = classes[1] if label is None else label
    if label not in classes:
        raise ValueError(f"y_true has no class {label!r}. {suggest(label, classes)}")
    if risks.shape == (len(truth), 2):
        risks = risks[:, classes.index(label)]
    if risks.shape != truth.shape or not np.isfinite(risks).all():
        raise ValueError(f"Give one probability for each of the {len(truth)} true values.")
    return truth == label, risks, canvas.plain(label, 18)
