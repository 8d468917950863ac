"""Plots of how well models did."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from evoframe.report import canvas

if TYPE_CHECKING:
    from evoframe.study.statistics import Ranking

_BLUES = LinearSegmentedColormap.from_list("evoframe", ["#f7fafd", canvas.BLUE])
_MOST_COUNTS = 12  # classes; beyond that, counts no longer fit in their cells
_MOST_LABELS = 40
_ROWS_IN_A_BIN = 25
_MOST_BINS = 15


def confusion(y_true: ArrayLike, y_pred: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """Plot the confusion matrix, shaded by row, with each class's rate beside it.

    Parameters
    ----------
    y_true, y_pred : array-like
        True and predicted labels.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    truth, predicted = _columns(y_true, y_pred)
    codes, classes = pd.factorize(pd.concat([truth, predicted]), sort=True, use_na_sentinel=False)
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
    slanted = max(map(len, names)) * len(names) > 40
    ax.set_xticks(ticks, names, rotation=40 * slanted, ha="right" if slanted else "center")
    ax.set_yticks(ticks, names)
    ax.set(xlabel="Predicted class", ylabel="True class", ylim=(edges[-1], edges[0]))
    rates = ax.secondary_yaxis("right")
    rates.set_ticks(ticks, [f"{shares[t, t]:.1%}" if totals[t] else "–" for t in ticks])
    rates.set_ylabel("Share of the class found")
    for part in (ax, rates):
        part.tick_params(length=0, labelsize=9 if len(ticks) <= 20 else 6)
        part.spines[:].set_visible(False)
    return ax


def agreement(y_true: ArrayLike, y_pred: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """Plot a regressor's predictions against the true values.

    Of many rows it shows a sample, which keeps the worst misses, and says so.

    Parameters
    ----------
    y_true, y_pred : array-like
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    truth, predicted = (column.to_numpy(float) for column in _columns(y_true, y_pred))
    ax = canvas.prepared(ax)
    _draw_rows(ax, truth, predicted, np.abs(truth - predicted))
    span = [truth.min(), truth.max()]
    ax.plot(span, span, color=canvas.INK, linewidth=1, label="perfect prediction")
    ax.set(xlabel="True value", ylabel="Predicted value")
    canvas.top_legend(ax)
    return ax


def residuals(y_true: ArrayLike, y_pred: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """Plot a regressor's errors against its predictions.

    A mean that bends away from 0 shows a pattern that the model has missed, and a fan shows
    errors that grow with the prediction. Of many rows it shows a sample, which keeps the worst
    misses, and says so.

    Parameters
    ----------
    y_true, y_pred : array-like
        True and predicted values.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    truth, predicted = (column.to_numpy(float) for column in _columns(y_true, y_pred))
    errors = truth - predicted
    ax = canvas.prepared(ax)
    _draw_rows(ax, predicted, errors, np.abs(errors))
    ax.axhline(0, color=canvas.INK, linewidth=1)
    ax.set(xlabel="Predicted value", ylabel="True − predicted")
    if (n_bins := min(len(truth) // _ROWS_IN_A_BIN, _MOST_BINS)) > 2 and np.ptp(predicted):
        bins = np.array_split(np.argsort(predicted), n_bins)
        means = np.transpose([(predicted[rows].mean(), errors[rows].mean()) for rows in bins])
        ax.plot(*means, color=canvas.ORANGE, linewidth=2, label="mean of neighbouring rows")
        canvas.top_legend(ax)
    return ax


def critical_difference(ranking: "Ranking", *, ax: Axes | None = None) -> Axes:
    """Plot mean ranks, with a bar across models that the tests do not tell apart.

    Parameters
    ----------
    ranking : Ranking
        From `evoframe.study.Study.ranking`.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    ax = canvas.prepared(ax, grid=False)
    ranks, count = ranking.ranks, len(ranking.ranks)
    overhang = 0.05 * (count - 1)
    for line, group in enumerate(ranking.groups, start=1):
        ends = [ranks[group[0]] - overhang / 5, ranks[group[-1]] + overhang / 5]
        ax.plot(ends, [line / 2] * 2, color=canvas.BLUE, lw=4, solid_capstyle="round", zorder=3)
    first_row, on_left = len(ranking.groups) / 2 + 1, (count + 1) // 2
    for place, (name, rank) in enumerate(ranks.items()):
        left = place < on_left
        depth = first_row + (place if left else count - 1 - place)
        edge = 1 - overhang if left else count + overhang
        ax.plot([rank, rank, edge], [0, depth, depth], color=canvas.SOFT, lw=1, clip_on=False)
        ax.annotate(
            f"{canvas.plain(name, 32)} ({rank:.2f})",
            (edge, depth),
            (-5 if left else 5, 0),
            textcoords="offset points",
            ha="right" if left else "left",
            va="center",
            annotation_clip=False,
        )
    ax.set(xlim=(1, count), ylim=(first_row + on_left - 0.5, 0), yticks=[])
    ax.set_xlabel("Mean rank (1 is best)")
    ax.xaxis.set(ticks_position="top", label_position="top")
    ax.xaxis.set_major_locator(MaxNLocator(20, integer=True))
    ax.spines[["left", "bottom"]].set_visible(False)
    ax.spines["top"].set_visible(True)
    return ax


def spread_of_scores(scores: pd.DataFrame, ax: Axes) -> None:
    """A row of dots for each column, with a stroke at its mean."""
    canvas.prepared(ax)
    offsets = np.linspace(-0.15, 0.15, len(scores))
    for row, (_, values) in enumerate(scores.items()):
        colour = canvas.look(row)["color"]
        ax.scatter(values, row + offsets, s=18, color=colour, alpha=0.6, linewidths=0)
        ax.plot([values.mean()] * 2, [row - 0.3, row + 0.3], color=canvas.INK, linewidth=1.8)
    ax.set_yticks(range(scores.shape[1]), [canvas.plain(name, 24) for name in scores])
    ax.set_ylim(scores.shape[1] - 0.5, -0.5)
    ax.locator_params(axis="x", nbins=5)


def _draw_rows(ax: Axes, across: np.ndarray, up: np.ndarray, misses: np.ndarray) -> None:
    rows = canvas.some_rows(len(misses), misses=misses)
    canvas.dots(ax, across[rows], up[rows], **canvas.bold_if_few(len(rows)))
    ax.locator_params(axis="x", nbins=6)
    canvas.footnote(ax, canvas.sample_note(len(rows), len(misses), worst=True))


def _columns(y_true: ArrayLike, y_pred: ArrayLike) -> tuple[pd.Series, pd.Series]:
    truth, predicted = pd.Series(np.ravel(y_true)), pd.Series(np.ravel(y_pred))
    if len(truth) != len(predicted) or truth.empty:
        raise ValueError(
            f"Give one prediction for each true value; got {len(predicted)} for {len(truth)}."
        )
    return truth, predicted
