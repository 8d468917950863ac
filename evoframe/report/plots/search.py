"""Plots of the models that a search found."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from sklearn.base import is_classifier

from evoframe.report import canvas
from evoframe.report.plots.runs import fitted

_LONGEST_TERM = 36


def contributions(model: Any, X: Any, *, top: int = 15, ax: Axes | None = None) -> Axes:
    """Plot what each term adds to a response surface over the rows, the most varied first.

    Parameters
    ----------
    model : fitted ResponseSurfaceClassifier or ResponseSurfaceRegressor
    X : table or array
        The rows to measure on; of a large table, a sample is used.
    top : int, default 15
        The most terms to show.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    rows = canvas.some_rows(len(X), 5000)
    sample = X.iloc[rows] if hasattr(X, "iloc") else np.asarray(X)[rows]
    parts = fitted(model, "contributions")(sample)
    order = np.argsort(-parts.std(ddof=0).to_numpy(), kind="stable")[:top]
    least, low, middle, high, most = np.percentile(
        parts.iloc[:, order], [5, 25, 50, 75, 95], axis=0
    )

    ax = canvas.prepared(ax)
    places = np.arange(len(order))
    ax.axvline(0, color=canvas.SOFT, linewidth=0.8)
    ax.hlines(places, least, most, color=canvas.BLUE, linewidth=1.3, label="90% of rows")
    ax.hlines(places, low, high, color=canvas.BLUE, linewidth=8, label="50% of rows")
    dot: canvas.Style = {"s": 26, "color": "white", "edgecolors": canvas.INK, "zorder": 3}
    ax.scatter(middle, places, label="median", **dot)
    ax.set_yticks(places, [_term_label(name) for name in parts.columns[order]])
    ax.set_ylim(len(order) - 0.4, -0.6)
    output = "score" if is_classifier(model) else "prediction"
    among = f" ({len(order)} of {parts.shape[1]} terms)" if len(order) < parts.shape[1] else ""
    ax.set_xlabel(f"Added to the {output}{among}")
    canvas.legend(ax, loc="lower right", bbox_to_anchor=(1, 1), ncols=3, frameon=False, borderpad=0)
    return ax


def _term_label(term: str) -> str:
    """Each factor is shortened by itself, so that none drops out of a long product."""
    factors = term.split("·")
    longest = len(term) if len(term) <= _LONGEST_TERM else max(_LONGEST_TERM // len(factors), 9)
    return "·".join(canvas.plain(factor, longest) for factor in factors)
