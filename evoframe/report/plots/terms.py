"""What the terms of an equation add to it."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from sklearn.base import is_classifier

from evoframe.report import canvas
from evoframe.report.plots.runs import fitted

_LONGEST_TERM = 36
_MOST_ROWS = 5000


def contributions(model: Any, X: Any, *, top: int = 15, ax: Axes | None = None) -> Axes:
    """Plot what each term adds to a response surface over the rows, the most varied first.

    Constants are left out, as they set no row apart. A term that lies far from 0 in every row is
    drawn about its median, and marked.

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
    rows = canvas.some_rows(len(X), _MOST_ROWS)
    parts = fitted(model, "contributions")(
        X.iloc[rows] if hasattr(X, "iloc") else np.asarray(X)[rows]
    )
    if (varies := (parts.max() > parts.min()).to_numpy()).any():
        parts = parts.loc[:, varies]
    shown = parts.iloc[:, np.argsort(-parts.std(ddof=0).to_numpy(), kind="stable")[:top]]
    ends = np.percentile(shown, [0.5, 25, 50, 75, 99.5], axis=0)
    shifted = varies.any() & (np.abs(ends[2]) > 2 * np.ptp(shown.to_numpy(), axis=0))
    least, low, middle, high, most = ends - shifted * ends[2]

    ax = canvas.prepared(ax)
    places = np.arange(shown.shape[1])
    ax.axvline(0, color=canvas.SOFT, linewidth=0.8)
    ax.hlines(places, least, most, color=canvas.BLUE, linewidth=1.3, label="99% of rows")
    ax.hlines(places, low, high, color=canvas.BLUE, linewidth=8, label="50% of rows")
    dot: canvas.Style = {"s": 26, "color": "white", "edgecolors": canvas.INK, "zorder": 3}
    ax.scatter(middle, places, label="median", **dot)
    labels = [
        _term_label(name) + " *" * int(mark) for name, mark in zip(shown, shifted, strict=True)
    ]
    ax.set_yticks(places, labels)
    ax.set_ylim(len(places) - 0.4, -0.6)
    ax.locator_params(axis="x", nbins=5)
    is_log = getattr(model, "link_", "identity") != "identity"
    total = "score" if is_classifier(model) else "prediction" + "'s logarithm" * is_log
    ax.set_xlabel(f"Added to the {total}")
    canvas.top_legend(ax)
    canvas.footnote(
        ax,
        f"The {len(places)} widest of {parts.shape[1]} terms." * (len(places) < parts.shape[1]),
        "* Less its median." * bool(shifted.any()),
        canvas.sample_note(len(rows), len(X)),
    )
    return ax


def _term_label(term: str) -> str:
    """Each factor is shortened by itself, so that none drops out of a long product."""
    factors = term.split("·")
    longest = len(term) if len(term) <= _LONGEST_TERM else max(_LONGEST_TERM // len(factors), 9)
    return "·".join(canvas.plain(factor, longest) for factor in factors)
