"""Plots of a search and of the models that it found."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from sklearn.base import is_classifier

from evoframe.report import canvas

_LONGEST_TERM = 36


def convergence(run: Any, *, label: str | None = None, ax: Axes | None = None) -> Axes:
    """Plot the best fitness so far, and the population's mean, by generation.

    Parameters
    ----------
    run : result of `evolve`, fitted estimator or Logbook
    label : str, optional
        Names the run and leaves out the mean, for drawing several runs on one Axes.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    log = pd.DataFrame(list(run if isinstance(run, list) else _fitted(run, "logbook", "logbook_")))
    if "best" not in log or log["best"].isna().all():
        raise ValueError("This log has no single best fitness to plot. Plot the run's front.")
    ax = canvas.prepared(ax)
    name = "best so far" if label is None else canvas.plain(label)
    style: canvas.Style = {
        "color": canvas.look(len(ax.lines))["color"],
        "marker": "o" if len(log) == 1 else "",
    }
    ax.plot(log["gen"], log["best"], linewidth=2, label=name, zorder=3, **style)
    if label is None and "mean" in log:
        ax.plot(log["gen"], log["mean"], color=canvas.FAINT, linewidth=1.5, label="population mean")
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
    ax.set(xlabel="Generation", ylabel="Fitness")
    canvas.legend(ax)
    return ax


def front(model: Any, *, ax: Axes | None = None) -> Axes:
    """Plot the training error of the best response surface at each number of terms.

    Parameters
    ----------
    model : fitted ResponseSurfaceClassifier or ResponseSurfaceRegressor
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    table = _fitted(model, "front_")
    if "n_terms" not in table:
        raise TypeError("Only a response surface has terms. For an ELM, use dispersion_plane.")
    ax = canvas.prepared(ax)
    ax.plot(
        table["n_terms"], table["error"], "o-", color=canvas.BLUE, ms=5, label="best of its size"
    )
    chosen = table[table["chosen"]]
    ring: canvas.Style = {
        "s": 170,
        "facecolors": "none",
        "edgecolors": canvas.ORANGE,
        "linewidths": 2,
    }
    ax.scatter(chosen["n_terms"], chosen["error"], label="chosen", zorder=3, **ring)
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
    ax.margins(0.07)
    error = "Error rate" if is_classifier(model) else "Error"
    ax.set(xlabel="Number of terms", ylabel=f"{error} on the training rows")
    canvas.legend(ax, loc="upper right", labelspacing=0.9, borderpad=0.7)
    return ax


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
    parts = _fitted(model, "contributions")(sample)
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


def _fitted(source: Any, *names: str) -> Any:
    for name in names:
        if hasattr(source, name):
            return getattr(source, name)
    raise TypeError(
        f"This {type(source).__name__} has no {names[-1]} to plot. "
        "Give a fitted evoframe model of a kind that has."
    )
