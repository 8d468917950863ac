"""A model's predictions over one or two inputs, with the others held at stated values."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.ticker import LogLocator, MaxNLocator
from scipy.spatial import KDTree

from evoframe._support.messages import suggest
from evoframe.report import canvas
from evoframe.report.plots.effects import draw_effect
from evoframe.report.plots.probe import MOST_CELLS, NothingToDrawError, Probe

_MARGIN = 0.04  # of an axis; it stays blank, since values beyond the data may be impossible
_LEAST_REACH = 0.075  # of an axis; this near to a row, nothing fades
_MOST_FADING = 0.85
_MOST_NEIGHBOURS = 20_000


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
    probe = Probe(model, X, y)
    held = {probe.find(name): value for name, value in (fixed or {}).items()}
    columns = default_axes(probe, held) if inputs is None else _checked_axes(probe, inputs, held)
    return draw_surface(probe, columns, held, ax=ax)


def default_axes(probe: Probe, fixed: Mapping[Hashable, Any]) -> list[Hashable]:
    """Return the one or two numeric inputs that matter most, in the table's order."""
    moving = [name for name in probe.influential if probe.is_number(name) and name not in fixed]
    if not (moving := [name for name in moving if probe.table[name].nunique() > 1]):
        raise NothingToDrawError("The model uses no numeric input, so it has no surface.")
    # An input with few values makes a poor axis.
    chosen = sorted(moving, key=lambda name: -min(probe.sample[name].nunique(), 3))[:2]
    return [name for name in probe.inputs if name in chosen]


def draw_surface(
    probe: Probe, columns: list[Hashable], fixed: Mapping[Hashable, Any], *, ax: Axes | None = None
) -> Axes:
    """Draw what `decision_surface` describes."""
    row, belongs = probe.typical(probe.sample), probe.table[columns].notna().all(axis=1).to_numpy()
    for name, value in fixed.items():
        row[name], belongs = [value], belongs & _matches(probe, name, value)
    held = probe.held(row, columns, list(fixed))
    if len(columns) == 1:
        return draw_effect(probe, columns[0], row, belongs, held, ax=ax)
    ax, view = canvas.prepared(ax, grid=False), _Slice(probe, columns, row, belongs)
    (_draw_regions if probe.classifies else _draw_heights)(ax, view)
    veil = np.ones((*view.remoteness.shape, 4))
    veil[..., 3] = _MOST_FADING * view.remoteness
    inner = np.array([_MARGIN, 1 + _MARGIN] * 2) / (1 + 2 * _MARGIN)
    ax.imshow(veil, extent=inner, transform=ax.transAxes, origin="lower", aspect="auto", zorder=3)
    limits = view.from_unit(np.array([[-_MARGIN], [1 + _MARGIN]])).T
    for side, name, is_log, ends in zip("xy", columns, view.is_log, limits, strict=True):
        canvas.scale(ax, side, is_log)
        ax.set(**{f"{side}lim": ends, f"{side}label": canvas.plain(probe.label(name), 44)})
    sample = canvas.sample_note(len(view.drawn), belongs.sum(), worst=True)
    canvas.footnote(ax, held, "" if view.truth is None else sample)
    return ax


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


class _Slice:
    """The model's outputs on a grid over two inputs, and the rows that are `drawn` on it."""

    def __init__(self, probe: Probe, columns: list[Hashable], row: pd.DataFrame, belongs: Any):
        self.probe, rows = probe, np.flatnonzero(belongs)
        self.points = probe.table[columns].to_numpy(float)
        self.drawn = probe.rows_to_draw(rows)
        self.truth = None if probe.truth is None else probe.truth[self.drawn]
        self.is_log = np.array([canvas.spans_orders(axis) for axis in self.points.T])
        scaled = np.log(self.points, where=self.is_log, out=self.points.copy())
        self._low, self._high = np.nanmin(scaled, axis=0), np.nanmax(scaled, axis=0)
        side = int(np.clip(np.sqrt(MOST_CELLS / probe.table.shape[1]), 20, 150))
        steps = np.linspace(0, 1, side)
        self.grids = np.meshgrid(*self.from_unit(steps[:, None]).T)
        values = {name: grid.ravel() for name, grid in zip(columns, self.grids, strict=True)}
        self.outputs = probe.varied(row, values).reshape(side, side, -1)
        near = np.union1d(rows[canvas.some_rows(len(rows), _MOST_NEIGHBOURS)], self.drawn)
        self.remoteness = _remoteness((scaled - self._low) / (self._high - self._low), near, steps)

    def from_unit(self, shares: np.ndarray) -> np.ndarray:
        """The inputs' values at shares of the way along their axes."""
        scaled = self._low + shares * (self._high - self._low)
        return np.exp(scaled, where=self.is_log, out=scaled)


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


def _draw_regions(ax: Axes, view: _Slice) -> None:
    model, scores, points = view.probe.model, view.outputs, view.points[view.drawn]
    if hasattr(model, "threshold_"):
        scores = scores - [1 - model.threshold_, model.threshold_]
    for index, label in enumerate(model.classes_):
        look = canvas.look(index)
        lead = scores[..., index] - np.delete(scores, index, axis=-1).max(axis=-1)
        if lead.max() > 0:
            ax.contourf(*view.grids, lead, [0, 2], colors=[look["color"]], alpha=0.22)
        if lead.max() > 0 > lead.min():
            ax.contour(*view.grids, lead, [0], colors=[canvas.INK], linewidths=1.1)
        own = points[:0] if view.truth is None else points[view.truth == label]
        style: canvas.Style = {"s": 18, "alpha": 0.8, "edgecolors": "white", "linewidths": 0.4}
        look["zorder"] = 4
        canvas.dots(ax, own[:, 0], own[:, 1], label=canvas.plain(label, 20), **style, **look)
    canvas.side_legend(ax, len(model.classes_))


def _draw_heights(ax: Axes, view: _Slice) -> None:
    heights = view.outputs[..., 0]
    # What the model says far from the data must not take up the colours.
    known = heights[view.remoteness == view.remoteness.min()]
    if view.probe.truth is not None:
        known = np.append(known, view.probe.truth.astype(float))
    levels, norm = np.array(MaxNLocator(16).tick_values(known.min(), known.max())), None
    if canvas.spans_orders(known):
        levels, norm = np.geomspace(known.min(), known.max(), 16), LogNorm()
    heights = heights.clip(levels[0], levels[-1])
    bands = ax.contourf(*view.grids, heights, levels, cmap="viridis", norm=norm)
    if view.truth is not None:
        style: canvas.Style = {"s": 18, "alpha": 1, "edgecolors": "white", "linewidths": 0.5}
        style |= {"color": None, "c": view.truth.astype(float), "norm": bands.norm, "zorder": 4}
        canvas.dots(ax, *view.points[view.drawn].T, cmap="viridis", **style)
    bar = ax.figure.colorbar(bands, ax=ax, label=view.probe.target, ticks=norm and LogLocator())
    bar.ax.tick_params(labelsize=9, length=0)
    bar.ax.spines[:].set_visible(False)
