"""A model's predictions over one or two inputs, with the others held at stated values."""

from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from scipy.spatial import KDTree

from evoframe._support.messages import suggest
from evoframe.report import canvas
from evoframe.report.plots.probe import MOST_CELLS, NothingToDrawError, Probe

_MOST_HELD = 6  # values named under the plot
_LEAST_REACH = 0.07  # of an axis; this near to a row, nothing fades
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
    ax : Axes, optional

    Returns
    -------
    Axes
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
    view = _Slice(probe, columns, fixed)
    ax = canvas.prepared(ax, grid=len(columns) == 1)
    if len(columns) == 1:
        _draw_curve(ax, view)
    else:
        (_draw_regions if probe.classifies else _draw_heights)(ax, view)
        _fade(ax, view)
        ax.set_ylabel(canvas.plain(probe.label(columns[1]), 44))
    ax.set_xlabel(canvas.plain(probe.label(columns[0]), 56))
    ax.locator_params(axis="x", nbins=6)
    sample = canvas.sample_note(len(view.drawn), len(view.rows), worst=True)
    canvas.footnote(ax, view.held(), "" if view.truth is None else sample)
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


class _Slice:
    """The model's outputs on a grid over the axes, and the rows that belong with them."""

    def __init__(self, probe: Probe, columns: list[Hashable], fixed: Mapping[Hashable, Any]):
        self.probe, self.columns, self.fixed = probe, columns, fixed
        self.row = probe.typical.copy()
        self.points = np.column_stack([probe.numbers(name) for name in columns])
        belongs = ~np.isnan(self.points).any(axis=1)
        for name, value in fixed.items():
            self.row[name] = [value]
            belongs &= self._matches(name, value)
        self.rows = np.flatnonzero(belongs)
        misses = None if probe.misses is None else probe.misses[self.rows]
        self.drawn = self.rows[canvas.some_rows(len(self.rows), misses=misses)]
        self.truth = None if probe.truth is None else probe.truth[self.drawn]

        side = int(np.clip(np.sqrt(MOST_CELLS / probe.table.shape[1]), 20, 150))
        low, high = np.nanmin(self.points, axis=0), np.nanmax(self.points, axis=0)
        margin = 0.04 * (high - low)
        self.low, self.high = low - margin, high + margin
        steps = np.linspace(self.low, self.high, side if len(columns) == 2 else 300)
        self.grids = np.meshgrid(*steps.T)
        values = {name: grid.ravel() for name, grid in zip(columns, self.grids, strict=True)}
        self.outputs = probe.varied(self.row, values).reshape(*self.grids[0].shape, -1)

    def held(self) -> str:
        """Name the values of the other inputs that matter, the user's own first."""
        probe = self.probe
        names = dict.fromkeys([*self.fixed, *probe.influential])
        others = [name for name in names if name not in self.columns]
        values = [
            f"{canvas.plain(probe.label(name), 24)} = "
            + canvas.plain(canvas.cell(self.row[name].iloc[0]), 20)
            for name in others[: max(_MOST_HELD, len(self.fixed))]
        ]
        if more := len(others) - len(values):
            values.append(f"and {more} more at typical values")
        return f"Held at {', '.join(values)}." if values else ""

    @cached_property
    def remoteness(self) -> np.ndarray:
        """For each point of the grid, from 0 near a row to 1 far from any."""
        if not len(self.rows):
            return np.ones(self.grids[0].shape)
        rows = self.rows[canvas.some_rows(len(self.rows), _MOST_NEIGHBOURS)]
        points = np.unique(self.points[np.union1d(rows, self.drawn)], axis=0)
        # The reach follows the rows' spacing, so that nothing fades between the runs of a
        # designed experiment, or between whole numbers.
        sides = self.high - self.low
        steps = [np.median(np.diff(np.unique(axis[~np.isnan(axis)]))) for axis in self.points.T]
        reach = np.maximum(0.6 * np.array(steps), _LEAST_REACH * sides)
        tree = KDTree(points / reach)
        spacing = np.median(tree.query(tree.data, 2)[0][:, 1]) if len(points) > 1 else 0
        distances = tree.query(np.stack(self.grids, axis=-1) / reach)[0]
        return np.clip(distances / max(spacing, 1) - 1, 0, 1)

    def _matches(self, name: Hashable, value: Any) -> Any:
        cells = self.probe.table[name]
        same = (cells.isna() if pd.isna(value) else cells.isin([value])).to_numpy()
        if self.probe.is_number(name) or cells.dtype.kind == "M":
            return same if same.any() and cells.nunique() <= 2 else True
        if not same.any():
            raise ValueError(f"No row has {name} = {value!r}. {suggest(value, cells.unique())}")
        return same


def _fade(ax: Axes, view: _Slice) -> None:
    veil = np.ones((*view.grids[0].shape, 4))
    veil[..., 3] = _MOST_FADING * view.remoteness
    edges = (view.low[0], view.high[0], view.low[1], view.high[1])
    ax.imshow(veil, extent=edges, origin="lower", aspect="auto", interpolation="bilinear", zorder=3)
    ax.set(xlim=edges[:2], ylim=edges[2:])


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
        canvas.dots(
            ax, own[:, 0], own[:, 1], label=canvas.plain(label, 20), zorder=4, **style, **look
        )
    canvas.name_classes(ax, len(model.classes_))


def _draw_heights(ax: Axes, view: _Slice) -> None:
    heights = view.outputs[..., 0]
    # What the model says far from the data must not take up the colours.
    known = heights[view.remoteness == view.remoteness.min()]
    if view.probe.truth is not None:
        known = np.append(known, view.probe.truth.astype(float))
    levels = MaxNLocator(16).tick_values(known.min(), known.max())
    bands = ax.contourf(*view.grids, heights.clip(levels[0], levels[-1]), levels, cmap="viridis")
    if view.truth is not None:
        style: canvas.Style = {"s": 18, "alpha": 1, "edgecolors": "white", "linewidths": 0.5}
        style |= {"color": None, "c": view.truth.astype(float), "norm": bands.norm, "zorder": 4}
        style |= canvas.bold_if_few(len(view.drawn))
        canvas.dots(ax, *view.points[view.drawn].T, cmap="viridis", **style)
    bar = ax.figure.colorbar(bands, ax=ax, label=view.probe.target)
    bar.ax.tick_params(labelsize=9, length=0)
    bar.ax.spines[:].set_visible(False)


def _draw_curve(ax: Axes, view: _Slice) -> None:
    along, curves, places = view.grids[0], view.outputs.T, view.points[view.drawn, 0]
    if not view.probe.classifies:
        ax.plot(along, curves[0], color=canvas.INK, linewidth=2)
        if view.truth is not None:
            canvas.dots(ax, places, view.truth.astype(float))
        ax.set_ylabel(view.probe.target)
        return
    for index, label in enumerate(view.probe.model.classes_):
        colour = canvas.look(index)["color"]
        ax.plot(along, curves[index], color=colour, linewidth=2, label=canvas.plain(label, 20))
        if view.truth is not None:
            own = places[view.truth == label]
            canvas.dots(ax, own, np.full(len(own), -0.04 * (index + 1)), color=colour)
    ax.set(ylabel="Probability", yticks=np.linspace(0, 1, 6))
    canvas.name_classes(ax, len(curves))
