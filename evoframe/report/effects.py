"""What a model's inputs, alone or in pairs, and an equation's terms do to its predictions."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
from matplotlib.ticker import LogLocator, MaxNLocator
from scipy.spatial import KDTree

from evoframe._support.messages import suggest
from evoframe.report import canvas
from evoframe.report.canvas import BLUE, INK, ORANGE, SOFT
from evoframe.report.probe import MOST_CELLS, Probe
from evoframe.report.runs import fitted

_MOST_ROWS, _MOST_DATES, _MOST_LEVELS = 5000, 200, 12
_AVERAGED_ROWS, _SINGLE_ROWS = 200, 25  # in the bold curve, and with thin curves of their own
_POINTS, _BINS = 50, 8
_MARGIN = 0.04  # of an axis; it stays blank, since values beyond the data may be impossible
_LEAST_REACH = 0.075  # of an axis; this near to a row, nothing fades
_MOST_FADING = 0.85
_MOST_NEIGHBOURS = 20_000
_ON_SURFACE: canvas.Style = {"s": 18, "edgecolors": "white", "linewidths": 0.5, "zorder": 4}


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

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from sklearn.linear_model import LinearRegression
    >>> X = pd.DataFrame({"dose": [1, 2, 3, 4], "age": [30, 50, 40, 60]})
    >>> model = LinearRegression().fit(X, [2, 5, 6, 9])
    >>> effect(model, X, input="dose", ax=Figure().add_subplot()).get_xlabel()
    'dose'
    """
    probe = Probe.of(model, X, y)
    return _draw_effect(ax, probe, probe.find(input))


def forecast(
    model: Any, X: Any, y: Any = None, *, input: Hashable = None, ax: Axes | None = None
) -> Axes:
    """Plot a regressor's predictions over time, and on for a quarter as long again.

    Beyond the data, the other inputs are held at values typical of the latest tenth of the rows.
    A model that has ``predict_interval`` gets a band for 90% of the new values.

    Parameters
    ----------
    model : fitted regressor
    X : DataFrame
        The rows so far. Those that share a date are drawn as their mean prediction.
    y : array-like, optional
        Draws the true values too.
    input : column name or position, optional
        The dates. By default, the column that holds the date of observation.
    """
    probe = Probe.of(model, X, y)
    date = probe.date if input is None else probe.find(input)
    if probe.classifies or date is None or (cells := probe.table[date]).dtype.kind != "M":
        raise ValueError("A forecast needs a regressor, and a column of datetimes in X.")
    past = pd.Series(probe.outputs(probe.table)[:, 0]).groupby(cells).mean()
    row = probe.typical(probe.table[cells >= cells.quantile(0.9, "lower")].tail(_MOST_ROWS))
    future = row.iloc[np.zeros(len(dates := _later_dates(past.index)), int)].copy()
    future[date] = dates

    ax = canvas.prepared(ax)
    along, past = _as_dates(ax, dates), past.iloc[:: len(past) // _MOST_ROWS + 1]
    ax.plot(_as_dates(ax, past.index), past, color=INK, lw=1, label="fitted")
    ax.plot(along, probe.outputs(future)[:, 0], color=ORANGE, lw=1.5, label="forecast")
    with suppress(AttributeError, ValueError):  # an old model file has no intervals
        low, high = probe.ask("predict_interval", future).T
        ax.fill_between(along, low, high, label="90%", color=ORANGE, alpha=0.2, lw=0)
    sample = _draw_data(ax, probe, _as_dates(ax, cells), is_level=False)
    ax.set(xlabel=canvas.plain(probe.label(date)), ylabel=probe.target)
    canvas.top_legend(ax)
    return canvas.footnote(ax, probe.held(row, [date]), sample)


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
    """
    probe = Probe.of(model, X)
    shown, n_measured = probe.importances.head(top), len(probe.importances)
    ax = _named_rows(ax, [canvas.plain(probe.label(name), 28) for name in shown.index])
    ax.barh(range(len(shown)), shown, height=0.65, color=BLUE)
    output = "probability" if probe.classifies else "prediction"
    ax.set_xlabel(f"Mean change in the {output} when shuffled")
    measured = f", of which {n_measured} were measured" * (n_measured < len(probe.candidates))
    count = f"Shows {len(shown)} of {len(probe.inputs):,} inputs{measured}."
    sample = canvas.sample_note(len(probe.shuffled_rows), len(probe.table))
    return canvas.footnote(ax, count * (len(shown) < len(probe.inputs)), sample)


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
    """
    rows = canvas.some_rows(len(X), _MOST_ROWS)
    table = X.iloc[rows] if hasattr(X, "iloc") else np.asarray(X)[rows]
    parts = fitted(model, "contributions")(table)
    if (varies := (parts.max() > parts.min()).to_numpy()).any():
        parts = parts.loc[:, varies]
    shown = parts.iloc[:, np.argsort(-parts.std(ddof=0).to_numpy(), kind="stable")[:top]]
    ends = np.percentile(shown, [0.5, 25, 50, 75, 99.5], axis=0)
    shifted = varies.any() & (np.abs(ends[2]) > 2 * np.ptp(shown.to_numpy(), axis=0))
    least, low, middle, high, most = ends - shifted * ends[2]

    places, marks = np.arange(len(middle)), np.where(shifted, " *", "")
    ax = _named_rows(ax, [canvas.plain(name) + m for name, m in zip(shown, marks, strict=True)])
    ax.axvline(0, color=SOFT, lw=0.8)
    ax.hlines(places, least, most, color=BLUE, lw=1.3, label="99% of rows")
    ax.hlines(places, low, high, color=BLUE, lw=8, label="50% of rows")
    ax.scatter(middle, places, s=26, color="white", edgecolors=INK, zorder=3, label="median")
    ax.set_xlabel("Added to the equation's sum")
    canvas.top_legend(ax)
    count = f"The {len(places)} widest of {parts.shape[1]} terms." * (len(places) < parts.shape[1])
    sample = canvas.sample_note(len(rows), len(X))
    return canvas.footnote(ax, count, "* Less its median." * bool(shifted.any()), sample)


def _named_rows(ax: Axes | None, names: Sequence[str]) -> Axes:
    ax = canvas.prepared(ax)
    ax.set_yticks(range(len(names)), names)
    ax.set_ylim(max(len(names), 1) - 0.4, -0.6)
    ax.locator_params(axis="x", nbins=5)
    return ax


def _draw_effect(
    ax: Any, probe: Probe, column: Any, row: Any = None, belongs: Any = True, note: str = ""
) -> Axes:
    """Draw what `effect` describes, or the curve of one held `row` with the rows that belong."""
    cells, ax, omitted = probe.table[column], canvas.prepared(ax), ""
    if cells.isna().all():
        raise ValueError(f"{column!r} is empty, so it has no effect to draw.")
    is_level = not (probe.is_number(column) or cells.dtype.kind == "M") or cells.nunique() <= 2
    if is_level:
        points, places, omitted = _levels(ax, cells)
        along = np.arange(len(points))
    elif probe.is_number(column):
        points = along = _numbers(ax, places := cells.to_numpy(float, na_value=np.nan))
    else:
        places, along = _as_dates(ax, cells), _as_dates(ax, points := _dates(cells))
    n_rows = np.clip(MOST_CELLS // (len(points) * probe.table.shape[1]), 5, _AVERAGED_ROWS)
    curves = probe.varied(probe.sample.head(n_rows) if row is None else row, {column: points})
    _draw_curves(ax, probe, along, curves, is_level)
    sample = _draw_data(ax, probe, np.where(belongs, places, np.nan), is_level)
    ax.set_xlabel(canvas.plain(probe.label(column)))
    return canvas.footnote(ax, note, omitted, sample)


def _later_dates(dates: pd.DatetimeIndex) -> pd.DatetimeIndex:
    """Go on at the dates' usual step, so that monthly rows are forecast by the month."""
    if pd.isna(step := dates.diff().median()):
        raise ValueError("A forecast needs two different dates or more.")
    freq = pd.DateOffset(months=round(step.days / 30.4)) if step.days >= 28 else step
    later = pd.date_range(dates[-1], periods=min(len(dates) // 4 + 2, _MOST_ROWS), freq=freq)[1:]
    # Rows of working days get no forecast for weekends.
    shows_weeks = step.days < 7 and (dates[-1] - dates[0]).days >= 14
    return later[later.day_of_week.isin(dates.day_of_week)] if shows_weeks else later


def _levels(ax: Axes, cells: pd.Series) -> tuple[pd.Series, np.ndarray, str]:
    """Label the axis with the commonest levels. Return them, each row's place, and a note."""
    codes, levels = canvas.natural_codes(cells)
    kept = np.sort(np.argsort(-np.bincount(codes), kind="stable")[:_MOST_LEVELS])
    places = np.full(len(levels), np.nan)
    places[kept] = np.arange(len(kept))
    canvas.name_ticks(ax, places[kept], [canvas.cell(level, 16) for level in levels[kept]], 32)
    ax.set_xlim(-0.5, len(kept) - 0.5)
    note = f"The {len(kept)} commonest of {len(levels):,} levels." * (len(kept) < len(levels))
    return cells.iloc[np.unique(codes, return_index=True)[1][kept]], places[codes], note


def _numbers(ax: Axes, values: np.ndarray) -> np.ndarray:
    """Scale the axis. Return even steps along it, and as many again where the rows are dense."""
    distinct = np.unique(values[~np.isnan(values)])
    canvas.round_ticks(ax, is_whole := not np.any(distinct % 1))
    space = np.geomspace if canvas.scale(ax, "x", values) else np.linspace
    if is_whole and len(distinct) <= _POINTS:
        return distinct
    steps = space(distinct[0], distinct[-1], _POINTS // 2)
    points = np.r_[steps, np.quantile(distinct, np.linspace(0, 1, _POINTS // 2))]
    return np.unique(points.round() if is_whole else points)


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
    locator = AutoDateLocator(minticks=3, maxticks=7)
    ax.xaxis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator))
    return date2num(pd.DatetimeIndex(cells).tz_localize(None).to_numpy())


def _draw_curves(ax: Axes, probe: Probe, along: Any, curves: np.ndarray, is_level: bool) -> None:
    ax.set_ylabel(probe.target)
    bold: canvas.Style = {"linewidth": 2, "zorder": 4}
    if is_level:
        bold |= {"linestyle": "", "marker": "_", "markersize": 16, "markeredgewidth": 2.5}
    if curves.shape[2] > 2:
        for index, label in enumerate(probe.model.classes_):
            colour, name = canvas.look(index)["color"], canvas.plain(label, 14)
            ax.plot(along, curves[..., index].mean(axis=0), color=colour, label=name, **bold)
        canvas.side_legend(ax, curves.shape[2])
        return
    ax.plot(along, curves[..., -1].mean(axis=0), color=INK, **bold)
    if not is_level or len(along) == 2:
        single = curves[:_SINGLE_ROWS, :, -1].T
        ax.plot(along, single, color=SOFT, linewidth=0.6, alpha=0.3, zorder=3)


def _draw_data(ax: Axes, probe: Probe, places: np.ndarray, is_level: bool) -> str:
    """Draw the rows, and return what there is to say of the sample."""
    known = np.flatnonzero(~np.isnan(places))
    rows = probe.rows_to_draw(known)
    across = places[rows] + is_level * np.random.default_rng(0).uniform(-0.25, 0.25, len(rows))
    if probe.truth is not None and not probe.classifies:
        canvas.dots(ax, np.c_[across, probe.truth[rows].astype(float)], s=8, alpha=0.35)
        if ax.dataLim.ymin > 0 and canvas.spans_orders(probe.truth):
            ax.set_yscale("log")
        return canvas.sample_note(len(rows), len(known), worst=True)
    bottom = ax.get_xaxis_transform()
    ax.vlines(across, 0, 0.04, transform=bottom, color=BLUE, alpha=0.3, lw=0.8, rasterized=True)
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


def decision_surface(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    inputs: Sequence[Hashable] | None = None,
    fixed: Mapping[Hashable, Any] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot a classifier's regions and boundary, or a regressor's surface, over two inputs.

    The other inputs are held at their median or most frequent value, and a note names those
    values. A row that lies on the wrong side of this slice may therefore still be predicted
    correctly. The surface fades where no rows lie near.

    Parameters
    ----------
    model : fitted estimator
        Any scikit-learn classifier or regressor.
    X : table or array
        Gives the inputs' ranges and typical values.
    y : array-like, optional
        Draws the rows too, or a sample of them that keeps the worst misses.
    inputs : one or two column names or positions, optional
        By default, the numeric inputs that move the prediction most. One input gives a curve.
    fixed : dict, optional
        Values at which to hold other inputs, such as ``{"smoker": "yes"}``. For a category, or a
        number with two values, only the rows that have that value are drawn.
    """
    probe = Probe.of(model, X, y)
    fixed = {probe.find(name): value for name, value in (fixed or {}).items()}
    columns = default_axes(probe, fixed) if inputs is None else _checked_axes(probe, inputs, fixed)
    if not columns:
        raise ValueError("The model uses no numeric input, so it has no surface.")
    row, belongs = probe.typical(probe.sample), probe.table[columns].notna().all(axis=1).to_numpy()
    for name, value in fixed.items():
        row[name], belongs = [value], belongs & _matches(probe, name, value)
    held = probe.held(row, columns, list(fixed))
    if len(columns) == 1:
        return _draw_effect(ax, probe, columns[0], row, belongs, held)

    ax, points = canvas.prepared(ax, grid=False), probe.table[columns].to_numpy(float)
    for side, name, cells in zip("xy", columns, points.T, strict=True):
        canvas.scale(ax, side, cells)
        ends = np.nanmin(cells), np.nanmax(cells)
        ax.set(**{f"{side}lim": ends, f"{side}label": canvas.plain(probe.label(name))})
    to_square: Any = (ax.transScale + ax.transLimits).frozen()
    steps = np.linspace(0, 1, int(np.clip(np.sqrt(MOST_CELLS / probe.table.shape[1]), 20, 150)))
    grids = np.meshgrid(*to_square.inverted().transform(np.c_[steps, steps]).T)
    values = {name: grid.ravel() for name, grid in zip(columns, grids, strict=True)}
    outputs = probe.varied(row, values).reshape(len(steps), len(steps), -1)
    drawn = probe.rows_to_draw(rows := np.flatnonzero(belongs))
    near = np.union1d(rows[canvas.some_rows(len(rows), _MOST_NEIGHBOURS)], drawn)
    remoteness = _remoteness(to_square.transform(points), near, steps)
    truth = None if probe.truth is None else probe.truth[drawn]
    if probe.classifies:
        _draw_regions(ax, probe.model, grids, outputs, points[drawn], truth)
    else:
        _draw_heights(ax, probe, grids, outputs[..., 0], remoteness, points[drawn], truth)
    veil = np.dstack([np.ones((*remoteness.shape, 3)), _MOST_FADING * remoteness])
    inner = np.array([_MARGIN, 1 + _MARGIN] * 2) / (1 + 2 * _MARGIN)
    ax.imshow(veil, extent=inner, transform=ax.transAxes, origin="lower", aspect="auto", zorder=3)
    xlim, ylim = to_square.inverted().transform([[-_MARGIN] * 2, [1 + _MARGIN] * 2]).T
    ax.set(xlim=xlim, ylim=ylim)
    sample = canvas.sample_note(len(drawn), len(rows), worst=True) * (truth is not None)
    return canvas.footnote(ax, held, sample)


def default_axes(probe: Probe, fixed: Collection[Hashable] = ()) -> list[Hashable]:
    """Return up to two numeric inputs that matter most, in the table's order."""
    moving = [name for name in probe.influential if probe.is_number(name) and name not in fixed]
    sizes = {name: n for name in moving if (n := probe.sample[name].nunique()) > 1}
    # An input with few values makes a poor axis.
    chosen = sorted(sizes, key=lambda name: -min(sizes[name], 3))[:2]
    return [name for name in probe.inputs if name in chosen]


def _checked_axes(probe: Probe, inputs: Any, fixed: Mapping[Hashable, Any]) -> list[Hashable]:
    columns = [probe.find(name) for name in ([inputs] if isinstance(inputs, str | int) else inputs)]
    for name in columns:
        if not probe.is_number(name) or probe.table[name].nunique() < 2:
            others = suggest(name, filter(probe.is_number, probe.inputs))
            raise ValueError(f"{name!r} is not a numeric input that varies. {others}")
        if name in fixed:
            raise ValueError(f"{name!r} is in both inputs and fixed. Leave it out of one.")
    if len(columns) not in (1, 2) or len(set(columns)) < len(columns):
        raise ValueError(f"inputs must name one or two different columns; got {inputs!r}.")
    return columns


def _matches(probe: Probe, name: Hashable, value: Any) -> Any:
    """Mark the rows that belong with a fixed value: all of them, for a continuous input."""
    cells = probe.table[name]
    same = (cells.isna() if pd.isna(value) else cells.isin([value])).to_numpy()
    if probe.is_number(name) or cells.dtype.kind == "M":
        return same if same.any() and cells.nunique() <= 2 else True
    if not same.any():
        raise ValueError(f"No row has {name} = {value!r}. {suggest(value, cells.unique())}")
    return same


def _remoteness(points: np.ndarray, rows: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """For each point of a grid on the unit square, from 0 near one of the rows to 1 far away."""
    # The reach follows the rows' spacing, so that nothing fades between the runs of a designed
    # experiment, or between whole numbers.
    gaps = [np.median(np.diff(np.unique(axis[~np.isnan(axis)]))) for axis in points.T]
    reach = np.maximum(0.6 * np.array(gaps), _LEAST_REACH)
    tree = KDTree(np.unique(points[rows], axis=0) / reach)
    spacing = np.median(tree.query(tree.data, 2)[0][:, 1]) if tree.n > 1 else 0
    distances = tree.query(np.stack(np.meshgrid(steps, steps), axis=-1) / reach)[0]
    return np.clip(distances / max(spacing, 1) - 1, 0, 1)


def _draw_regions(ax: Axes, model: Any, grids: Any, scores: Any, points: Any, truth: Any) -> None:
    if hasattr(model, "threshold_"):
        scores = scores - [1 - model.threshold_, model.threshold_]
    for index, label in enumerate(model.classes_):
        look = canvas.look(index)
        lead = scores[..., index] - np.delete(scores, index, axis=-1).max(axis=-1)
        if lead.max() > 0:
            ax.contourf(*grids, lead, [0, 2], colors=[look["color"]], alpha=0.22)
        if lead.max() > 0 > lead.min():
            ax.contour(*grids, lead, [0], colors=[INK], linewidths=1.1)
        own = points[:0] if truth is None else points[truth == label]
        canvas.dots(ax, own, label=canvas.plain(label, 20), alpha=0.8, **_ON_SURFACE, **look)
    canvas.side_legend(ax, len(model.classes_))


def _draw_heights(
    ax: Axes, probe: Probe, grids: Any, heights: Any, remoteness: Any, points: Any, truth: Any
) -> None:
    # What the model says far from the data must not take up the colours.
    known = heights[remoteness == remoteness.min()]
    known = known if probe.truth is None else np.append(known, probe.truth.astype(float))
    levels, norm = np.array(MaxNLocator(16).tick_values(known.min(), known.max())), None
    if canvas.spans_orders(known):
        levels, norm = np.geomspace(known.min(), known.max(), 16), LogNorm()
    bands = ax.contourf(*grids, heights.clip(*levels[[0, -1]]), levels, cmap="viridis", norm=norm)
    if truth is not None:
        canvas.dots(ax, points, color=bands.to_rgba(truth.astype(float)), alpha=1, **_ON_SURFACE)
    bar = ax.figure.colorbar(bands, ax=ax, label=probe.target, ticks=norm and LogLocator())
    bar.ax.tick_params(labelsize=9, length=0)
    bar.ax.spines[:].set_visible(False)
