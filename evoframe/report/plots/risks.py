"""Plots of a two-class model's probabilities."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import ArrayLike
from scipy.stats import binomtest
from sklearn.metrics import auc, roc_curve

from evoframe._support.messages import suggest
from evoframe.report import canvas

_ROWS_IN_A_BIN = 25  # at least, where there are enough for three bins
_MOST_BINS = 10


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
    ax : Axes, optional

    Returns
    -------
    Axes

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
    ax.plot([0, 1], [0, 1], color=canvas.SOFT, linewidth=1, linestyle="--", label="chance")
    ax.set(xlim=(-0.01, 1.01), ylim=(-0.01, 1.01))
    ax.set_xlabel("Share of the other rows flagged (1 − specificity)")
    ax.set_ylabel(f"Share of class {name} found (sensitivity)")
    canvas.legend(ax, loc="lower right")
    return ax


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
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    events, risks, name = _events_and_risks(y_true, y_prob, pos_label)
    if risks.min() < 0 or risks.max() > 1:
        raise ValueError("y_prob must lie from 0 to 1. Give probabilities, not scores.")
    n_bins = np.clip(len(risks) // _ROWS_IN_A_BIN, 3, _MOST_BINS)
    bins = np.searchsorted(np.quantile(risks, np.arange(1, n_bins) / n_bins), risks)
    groups = pd.DataFrame({"risk": risks, "event": events}).groupby(bins)
    predicted, observed = groups.mean().T.to_numpy()
    low, high = np.transpose(
        [
            binomtest(own.sum(), len(own)).proportion_ci(method="wilson")
            for _, own in groups["event"]
        ]
    )
    top = min(1.05 * max(high.max(), risks.max()), 1)

    ax = canvas.prepared(ax)
    ax.plot(predicted, observed, "o-", color=canvas.BLUE, ms=5, label="groups of rows", zorder=3)
    ax.vlines(predicted, low, high, color=canvas.BLUE, linewidth=1, alpha=0.6, label="95% interval")
    ax.plot([0, top], [0, top], color=canvas.SOFT, linewidth=1, linestyle="--", label="perfect")
    counts, edges = np.histogram(risks, 40, (0, top))
    ax.stairs(0.1 * top * counts / counts.max(), edges, fill=True, color=canvas.FAINT, zorder=1)
    ax.set(xlim=(-0.01 * top, 1.01 * top), ylim=(-0.01 * top, 1.01 * top))
    ax.set(xlabel=f"Predicted probability of {name}", ylabel="Observed share")
    canvas.legend(ax, loc="upper left")
    return ax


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
