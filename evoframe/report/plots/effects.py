"""What each input, or each term of an equation, does to a model's predictions."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
from matplotlib.ticker import MaxNLocator
from sklearn.base import is_classifier

from evoframe.report import canvas
from evoframe.report.plots.probe import MOST_CELLS, NothingToDrawError, Probe
from evoframe.report.plots.runs import fitted

_LONGEST_TERM = 36
_MOST_ROWS = 5000
_AVERAGED_ROWS = 200
_SINGLE_ROWS = 25  # whose own curves are drawn
_POINTS = 50
_MOST_DATES = 200
_MOST_LEVELS = 12
_BINS = 8


def effect(model: Any, X: Any, y: Any = None, *, input: Hashable, ax: Axes | None = None) -> Axes:
    """Plot how the prediction follows one input, with the data beneath.

    The bold curve is the mean prediction when every row is given that value of the input, which
    Friedman (2001) calls partial dependence. The thin curves are single rows. Where they are
    not parallel, the input's effect depends on other inputs.

    Parameters
    ----------
    model : fitted estimator
        Any scikit-learn classifier or regressor.
    X : table or array
        The rows to average over. Ticks along the bottom show where they lie.
    y : array-like, optional
        Draws the true values too, or for classes their shares among neighbouring rows.
    input : column name or position
        A number, a date or a category.
    ax : Axes, optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from sklearn.linear_model import LinearRegression
    >>> X = pd.DataFrame({"dose": [1, 2, 3, 4], "age": [30, 50, 40, 60]})
    >>> model = LinearRegression().fit(X, [2, 5, 6, 9])
    >>> effect(model, X, input="dose", ax=Figure().add_subplot()).get_xlabel()
    'dose'
    """
    probe = Probe(model, X, y)
    return draw_effect(probe, probe.find(input), ax=ax)


def importance(model: Any, X: Any, *, top: int = 15, ax: Axes | None = None) -> Axes:
    """Plot how far the prediction moves, on average, when each input is shuffled.

    This measures what the model uses, not what is true: of two inputs that say the same, it may
    lean on either.

    Parameters
    ----------
    model : fitted estimator
        Any scikit-learn classifier or regressor.
    X : table or array
        The rows to measure on; of a large table, a sample is used.
    top : int, default 15
        The most inputs to show.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    return draw_importance(Probe(model, X), top=top, ax=ax)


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


def draw_importance(probe: Probe, *, top: int = 15, ax: Axes | None = None) -> Axes:
    """Draw what `importance` describes."""
    shown = probe.importances.head(top)
    ax = canvas.prepared(ax)
    ax.barh(range(len(shown)), shown, height=0.65, color=canvas.BLUE)
    ax.set_yticks(range(len(shown)), [canvas.plain(probe.label(name), 28) for name in shown.index])
    ax.set_ylim(max(len(shown), 1) - 0.4, -0.6)
    output = "probability" if probe.classifies else "prediction"
    ax.set_xlabel(f"Mean change in the {output} when shuffled")
    notes = []
    if len(shown) < len(probe.inputs):
        notes.append(f"Shows {len(shown)} of {len(probe.inputs):,} inputs.")
    if len(probe.importances) < len(probe.candidates):
        notes.append(f"Only {len(probe.importances)} were measured.")
    canvas.footnote(ax, *notes, canvas.sample_note(len(probe.shuffled_rows), len(probe.table)))
    return ax


def draw_effect(probe: Probe, column: Hashable, *, ax: Axes | None = None) -> Axes:
    """Draw what `effect` describes."""
    cells = probe.table[column]
    if cells.isna().all():
        raise NothingToDrawError(f"{column!r} is empty, so it has no effect to draw.")
    ax = canvas.prepared(ax)
    is_level = not (probe.is_number(column) or cells.dtype.kind == "M") or cells.nunique() <= 2
    if is_level:
        points, places, note = _levels(ax, cells)
        along = np.arange(len(points))
    else:
        places = probe.numbers(column) if probe.is_number(column) else _as_dates(ax, cells)
        points = _numbers(places) if probe.is_number(column) else _dates(cells)
        along = points if probe.is_number(column) else _as_dates(ax, points)
        note = ""
        if probe.is_number(column):
            ax.xaxis.set_major_locator(
                MaxNLocator(5, steps=[1, 2, 5, 10], integer=not np.any(points % 1))
            )
    n_rows = np.clip(MOST_CELLS // (len(points) * probe.table.shape[1]), 5, _AVERAGED_ROWS)
    curves = probe.varied(probe.sample.head(n_rows), {column: points})
    _draw_curves(ax, probe, along, curves, is_level)
    sample = _draw_data(ax, probe, places, is_level)
    ax.set_xlabel(canvas.plain(probe.label(column), 44))
    canvas.footnote(ax, note, sample)
    return ax


def _levels(ax: Axes, cells: pd.Series) -> tuple[pd.Series, np.ndarray, str]:
    """Label the axis with the commonest levels. Return them, each row's place, and a note."""
    try:
        codes, levels = pd.factorize(cells, sort=True, use_na_sentinel=False)
    except TypeError:  # text and numbers in one column have no order
        codes, levels = pd.factorize(cells, use_na_sentinel=False)
    kept = np.sort(np.argsort(-np.bincount(codes), kind="stable")[:_MOST_LEVELS])
    places = np.full(len(levels), np.nan)
    places[kept] = np.arange(len(kept))
    names = [canvas.plain(canvas.cell(level), 16) for level in levels[kept]]
    slanted = max(map(len, names)) * len(names) > 32
    ax.set_xticks(places[kept], names, rotation=40 * slanted, ha="right" if slanted else "center")
    ax.set_xlim(-0.5, len(kept) - 0.5)
    note = f"The {len(kept)} commonest of {len(levels):,} levels." * (len(kept) < len(levels))
    return cells.iloc[np.unique(codes, return_index=True)[1][kept]], places[codes], note


def _numbers(values: np.ndarray) -> np.ndarray:
    """Even steps, and as many again where the rows are dense; or all of a few values."""
    distinct = np.unique(values[~np.isnan(values)])
    if len(distinct) <= _POINTS and not np.any(distinct % 1):
        return distinct
    shares = np.linspace(0, 1, _POINTS // 2)
    return np.union1d(np.interp(shares, [0, 1], distinct[[0, -1]]), np.quantile(distinct, shares))


def _dates(cells: pd.Series) -> pd.Series:
    distinct = cells.dropna().drop_duplicates().sort_values()
    first, last = distinct.iloc[[0, -1]]
    if len(distinct) <= _MOST_DATES or (last - first).days < _MOST_DATES:
        return distinct.iloc[:: -(-len(distinct) // (5 * _MOST_DATES))]
    # Steps of whole weeks, or the weekday's effect would show as noise.
    weeks = (last - first).days // (7 * _MOST_DATES) + 1
    return pd.Series(pd.date_range(first, last, freq=pd.Timedelta(weeks=weeks)))


def _as_dates(ax: Axes, cells: Any) -> np.ndarray:
    """Make the axis one of dates, and return the cells' places on it."""
    locator = AutoDateLocator(minticks=3, maxticks=6)
    ax.xaxis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator))
    return date2num(cells.dt.tz_localize(None).to_numpy())


def _draw_curves(ax: Axes, probe: Probe, along: Any, curves: np.ndarray, is_level: bool) -> None:
    bold: canvas.Style = {"linewidth": 2, "zorder": 4}
    if is_level:
        bold |= {"linestyle": "", "marker": "_", "markersize": 16, "markeredgewidth": 2.5}
    if curves.shape[2] > 2:
        for index, label in enumerate(probe.model.classes_):
            colour, name = canvas.look(index)["color"], canvas.plain(label, 14)
            ax.plot(along, curves[..., index].mean(axis=0), color=colour, label=name, **bold)
        ax.set_ylabel("Probability")
        canvas.name_classes(ax, curves.shape[2])
        return
    ax.plot(along, curves[..., -1].mean(axis=0), color=canvas.INK, **bold)
    if not is_level or len(along) == 2:
        single = curves[:_SINGLE_ROWS, :, -1].T
        ax.plot(along, single, color=canvas.SOFT, linewidth=0.6, alpha=0.3, zorder=3)
    if probe.classifies:
        name = getattr(probe.model, "target_name_", None) or "class"
        ax.set_ylabel(f"P({canvas.plain(name, 14)} = {canvas.plain(probe.model.classes_[-1], 14)})")
    else:
        ax.set_ylabel(probe.target)


def _draw_data(ax: Axes, probe: Probe, places: np.ndarray, is_level: bool) -> str:
    """Draw the rows, and return what there is to say of the sample."""
    known = np.flatnonzero(~np.isnan(places))
    misses = None if probe.classifies or probe.misses is None else probe.misses[known]
    rows = known[canvas.some_rows(len(known), misses=misses)]
    across = places[rows] + is_level * np.random.default_rng(0).uniform(-0.25, 0.25, len(rows))
    if probe.truth is not None and not probe.classifies:
        style = canvas.bold_if_few(len(rows)) or {"s": 8, "alpha": 0.35}
        canvas.dots(ax, across, probe.truth[rows].astype(float), **style)
        return canvas.sample_note(len(rows), len(known), worst=True)
    ticks: canvas.Style = {"color": canvas.BLUE, "alpha": 0.3, "linewidth": 0.8, "rasterized": True}
    ax.vlines(across, 0, 0.04, transform=ax.get_xaxis_transform(), **ticks)
    if probe.truth is not None:
        _draw_shares(ax, probe, places[known], probe.truth[known])
    if probe.classifies:
        ax.update_datalim([(0, 0)], updatex=False)
    ax.margins(y=0.08)
    return canvas.sample_note(len(rows), len(known))


def _draw_shares(ax: Axes, probe: Probe, places: np.ndarray, truth: np.ndarray) -> None:
    """Draw each class's share of the rows in each bin, as a dot that grows with the bin."""
    few = len(np.unique(places)) <= _MOST_LEVELS
    bins = places if few else pd.qcut(places, _BINS, labels=False, duplicates="drop")
    middles, sizes = pd.Series(places).groupby(bins).agg(["median", "size"]).T.to_numpy()
    classes = probe.model.classes_
    for index, label in enumerate(classes[1:] if len(classes) == 2 else classes):
        shares = pd.Series(truth == label).groupby(bins).mean()
        colour, areas = canvas.look(index)["color"], 12 + 60 * sizes / sizes.max()
        ax.scatter(middles, shares, s=areas, color=colour, alpha=0.55, linewidths=0, zorder=2)
