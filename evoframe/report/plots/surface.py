"""A model's predictions over one or two inputs, with the others held at typical values."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from evoframe._support.messages import suggest
from evoframe.report import canvas

_MOST_CANDIDATES = 30  # inputs whose influence is measured
_MOST_CELLS = 4_000_000  # in the table of grid points
_MOST_NAMED = 12  # classes in the legend


class NothingToDrawError(ValueError):
    """The model depends on no numeric input."""


def decision_surface(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    inputs: Sequence[Hashable] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot a classifier's regions and boundary, or a regressor's surface, over two inputs.

    The other inputs are held at their median or most frequent value, so a row that lies on the
    wrong side of this slice may still be predicted correctly.

    Parameters
    ----------
    model : fitted estimator
        Any scikit-learn classifier or regressor.
    X : table or array
        Gives the inputs' ranges and typical values.
    y : array-like, optional
        Draws the rows too, or a sample of them.
    inputs : one or two column names or positions, optional
        By default, the numeric inputs that move the prediction most. One input gives a curve.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    check_is_fitted(model)
    view = _View(model, X)
    columns = view.most_influential() if inputs is None else view.columns_for(inputs)
    if y is not None and len(y) != len(X):
        raise ValueError(f"X has {len(X)} rows and y has {len(y)}. They must be as many.")
    truth = None if y is None else np.ravel(y)[view.rows]
    ax = canvas.prepared(ax, grid=len(columns) == 1)
    if len(columns) == 1:
        _draw_curve(ax, view, columns[0], truth)
    else:
        (_draw_regions if view.classifies else _draw_heights)(ax, view, columns, truth)
        ax.set_ylabel(canvas.plain(view.label(columns[1]), 44))
    ax.set_xlabel(canvas.plain(view.label(columns[0]), 56))
    ax.locator_params(axis="x", nbins=6)
    return ax


class _View:
    """A model, and a sample of its data from which to make up rows."""

    def __init__(self, model: Any, X: Any) -> None:
        self.model, self.classifies = model, is_classifier(model)
        self.named = isinstance(X, pd.DataFrame)
        self.rows = canvas.some_rows(len(X))
        table = X.iloc[self.rows] if self.named else pd.DataFrame(np.asarray(X)[self.rows])
        self.table = table.infer_objects().reset_index(drop=True)
        kinds = getattr(model, "input_kinds_", {})
        known = set(getattr(model, "feature_names_in_", self.table)) if self.named else None
        self.numbers = {
            name: column.to_numpy(float, na_value=np.nan)
            for name, column in self.table.items()
            if column.dtype.kind in "iuf"
            and kinds.get(name) != "category"
            and (known is None or name in known)
        }
        self.target = canvas.plain(getattr(model, "target_name_", None) or "Prediction")

    def label(self, column: Hashable) -> str:
        return column if isinstance(column, str) else f"x{column}"

    def outputs(self, table: pd.DataFrame) -> np.ndarray:
        """A column for each class, the greatest winning; or the one column of a regressor."""
        rows = table if self.named else table.to_numpy()
        if not self.classifies:
            return np.reshape(self.model.predict(rows), (-1, 1))
        if hasattr(self.model, "predict_proba"):
            return self.model.predict_proba(rows)
        return (self.model.predict(rows)[:, None] == self.model.classes_).astype(float)

    def columns_for(self, inputs: Sequence[Hashable]) -> list[Hashable]:
        names = list(self.table.columns)
        columns = [
            names[name] if name not in names and name in range(len(names)) else name  # type: ignore[call-overload]
            for name in ([inputs] if isinstance(inputs, str | int) else inputs)
        ]
        for name in columns:
            if name not in self.numbers or self.table[name].nunique() < 2:
                raise ValueError(
                    f"{name!r} is not a numeric input that varies. {suggest(name, self.numbers)}"
                )
        if len(columns) not in (1, 2) or len(set(columns)) < len(columns):
            raise ValueError(f"inputs must name one or two different columns; got {inputs!r}.")
        return columns

    def most_influential(self) -> list[Hashable]:
        """The inputs whose shuffling changes the outputs most, if it changes them at all."""
        sample = self.table.head(300)
        usual = self.outputs(sample)
        levels = {name: sample[name].nunique() for name in self.numbers}
        terms = str(getattr(self.model, "terms_", ""))
        varying = [name for name in levels if levels[name] > 1]
        candidates = sorted(varying, key=lambda name: self.label(name) not in terms)
        changes = {}
        for name in candidates[:_MOST_CANDIDATES]:
            shuffled = sample.copy()
            shuffled[name] = np.roll(self.numbers[name][: len(sample)], 1)
            changes[name] = np.abs(self.outputs(shuffled) - usual).mean()
        moving = [name for name in changes if changes[name] > 1e-9 * np.ptp(usual, axis=0).max()]
        if not moving:
            raise NothingToDrawError("The model uses no numeric input, so it has no surface.")
        # An input with two values makes a poor axis.
        chosen = sorted(moving, key=lambda name: (levels[name] == 2, -changes[name]))[:2]
        return [name for name in levels if name in chosen]

    def span(self, column: Hashable, n_points: int) -> np.ndarray:
        low, high = np.nanmin(self.numbers[column]), np.nanmax(self.numbers[column])
        return np.linspace(low - 0.04 * (high - low), high + 0.04 * (high - low), n_points)

    def at(self, values: Mapping[Hashable, np.ndarray]) -> np.ndarray:
        """The outputs where some columns take the given values and the others typical ones."""
        typical = self.table.head(1).copy()
        for name, column in self.table.dropna(axis=1, how="all").items():
            numeric = name in self.numbers and column.nunique() > 2
            typical[name] = column.median() if numeric else column.mode().head(1).array
        shape = next(iter(values.values())).shape
        table = typical.iloc[np.zeros(shape, int).ravel()].reset_index(drop=True)
        for name, grid in values.items():
            table[name] = grid.ravel()
        return self.outputs(table).reshape(*shape, -1)

    def over(self, columns: list[Hashable]) -> tuple[list[np.ndarray], np.ndarray]:
        side = int(np.clip(np.sqrt(_MOST_CELLS / self.table.shape[1]), 20, 150))
        grids = list(np.meshgrid(*(self.span(name, side) for name in columns)))
        return grids, self.at(dict(zip(columns, grids, strict=True)))


def _draw_regions(ax: Axes, view: _View, columns: list[Hashable], truth: np.ndarray | None) -> None:
    grids, scores = view.over(columns)
    points = np.column_stack([view.numbers[name] for name in columns])
    for index, label in enumerate(view.model.classes_):
        look = canvas.look(index)
        lead = scores[..., index] - np.delete(scores, index, axis=-1).max(axis=-1)
        if lead.max() > 0:
            ax.contourf(*grids, lead, [0, 2], colors=[look["color"]], alpha=0.16)
        if lead.max() > 0 > lead.min():
            ax.contour(*grids, lead, [0], colors=[canvas.INK], linewidths=1.1)
        own = points[:0] if truth is None else points[truth == label]
        style: canvas.Style = {
            "s": 18,
            "alpha": 0.8,
            "edgecolors": "white",
            "linewidths": 0.4,
            **look,
        }
        ax.scatter(*own.T, label=canvas.plain(label, 20), **style)
    ax.set(xlim=grids[0][0, [0, -1]], ylim=grids[1][[0, -1], 0])
    _name_classes(ax, view)


def _draw_heights(ax: Axes, view: _View, columns: list[Hashable], truth: np.ndarray | None) -> None:
    grids, heights = view.over(columns)
    known = heights.ravel() if truth is None else np.append(heights, truth.astype(float))
    levels = MaxNLocator(16).tick_values(known.min(), known.max())
    bands = ax.contourf(*grids, heights[..., 0], levels, cmap="viridis")
    if truth is not None:
        style: canvas.Style = {
            "s": 18,
            "edgecolors": "white",
            "linewidths": 0.5,
            "norm": bands.norm,
        }
        across, up = (view.numbers[name] for name in columns)
        ax.scatter(across, up, c=truth.astype(float), cmap="viridis", **style)
    bar = ax.figure.colorbar(bands, ax=ax, label=view.target)
    bar.ax.tick_params(labelsize=9, length=0)
    bar.ax.spines[:].set_visible(False)


def _draw_curve(ax: Axes, view: _View, column: Hashable, truth: np.ndarray | None) -> None:
    along = view.span(column, 300)
    curves = view.at({column: along}).T
    dots: canvas.Style = {"s": 14, "alpha": 0.45, "linewidths": 0}
    if not view.classifies:
        ax.plot(along, curves[0], color=canvas.INK, linewidth=2)
        if truth is not None:
            ax.scatter(view.numbers[column], truth.astype(float), color=canvas.BLUE, **dots)
        ax.set_ylabel(view.target)
        return
    for index, label in enumerate(view.model.classes_):
        colour = canvas.look(index)["color"]
        ax.plot(along, curves[index], color=colour, linewidth=2, label=canvas.plain(label, 20))
        if truth is not None:
            own = view.numbers[column][truth == label]
            ax.scatter(own, np.full(len(own), -0.04 * (index + 1)), color=colour, **dots)
    ax.set(ylabel="Probability", yticks=np.linspace(0, 1, 6))
    _name_classes(ax, view)


def _name_classes(ax: Axes, view: _View) -> None:
    if len(view.model.classes_) <= _MOST_NAMED:
        canvas.side_legend(ax)
