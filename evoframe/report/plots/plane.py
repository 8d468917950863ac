"""The plane of accuracy C and sensitivity dispersion S², and its kin for the worst class."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Polygon

from evoframe.report import canvas


def dispersion_plane(
    points: Any = None,
    *,
    around: tuple[float, float] | None = None,
    radius: bool = False,
    zoom: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """Plot classifiers in the (C, S²) plane, under the bound C − C². Lower right is better.

    Parameters
    ----------
    points : optional
        A fitted ELM classifier, whose trade-offs are drawn; a result of `evolve` or its
        population; an array of (C, S²) rows; or a dict of names to any of these or to pairs.
    around : (float, float), optional
        A parent's (C, S²). The regions (a), (b) and (c) in which a trial replaces it are shaded.
    radius : bool, default False
        Draw the regions with the rule's r read as a radius, not as a squared distance.
    zoom : bool, default False
        Show only the part of the plane that holds the points.
    """
    ax = canvas.prepared(ax)
    accuracy = np.linspace(0, 1, 401)
    bound = accuracy - accuracy**2
    ax.fill_between(accuracy, bound, 1, color=canvas.WASH, linewidth=0)
    ax.plot(accuracy, bound, color=canvas.SOFT, linewidth=1, label="bound, C − C²")
    ax.set(xlim=(0, 1.01), ylim=(-0.004, 0.27))
    ax.set(xlabel="Accuracy, C", ylabel="Sensitivity dispersion, S²")
    shown = []
    if around is not None:
        regions = acceptance_regions(around, radius)
        for name, colour in zip(regions, (canvas.GREEN, canvas.BLUE, canvas.ORANGE), strict=True):
            patch = ax.add_patch(Polygon(regions[name], facecolor=colour, alpha=0.25, label=name))
            patch.set_clip_path(Polygon(np.c_[accuracy, bound], transform=ax.transData))
        ax.scatter(*around, marker="*", s=130, color=canvas.INK, lw=0, zorder=4, label="parent")
        shown.append(np.array([around]))
    named = points if isinstance(points, Mapping) else {} if points is None else {"": points}
    for index, (name, source) in enumerate(named.items()):
        shown.append(pairs := _pairs(source))
        size, alpha = (60, 1) if len(pairs) == 1 else (24, 0.75)
        style: Any = canvas.look(index) | {"edgecolors": "white", "linewidths": 0.5, "zorder": 3}
        ax.scatter(pairs[:, 0], pairs[:, 1], s=size, alpha=alpha, label=canvas.plain(name), **style)
    if zoom and shown:
        frame(ax, np.vstack(shown))
    canvas.side_legend(ax)
    return ax


def draw_sensitivity_front(model: Any, *, ax: Axes | None = None) -> Axes:
    """Plot an ELM's networks by accuracy and worst class rate, which S² may hide."""
    table = model.sensitivity_front_
    chosen = table[table["chosen"]]
    ax = canvas.prepared(ax)
    ax.plot(table["MS"], table["C"], "o", color=canvas.BLUE, ms=5, label="networks")
    ax.scatter(chosen["MS"], chosen["C"], label="in use", **canvas.RING)
    ax.margins(0.07)
    ax.set(xlabel="Worst class rate", ylabel="Accuracy, C")
    canvas.top_legend(ax)
    return ax


def frame(ax: Axes, pairs: np.ndarray) -> None:
    """Narrow the view to the given points."""
    if not len(pairs := pairs[np.isfinite(pairs).all(axis=1)]):
        return
    low, high = pairs.min(axis=0), pairs.max(axis=0)
    margin = np.maximum(0.12 * (high - low), (0.005, 0.001))
    right, top = high + margin
    ax.set(xlim=(low[0] - margin[0], min(right, 1.01)), ylim=(-0.03 * top, top))
    ax.locator_params(nbins=5)


def acceptance_regions(parent: tuple[float, float], radius: bool) -> dict[str, np.ndarray]:
    """The outline of each region in which a trial replaces `parent`."""
    accuracy, dispersion = parent

    def sector(limit: float, start: float) -> np.ndarray:
        angles = np.radians(np.linspace(start, start + 45, 46))
        reach = limit if radius else np.sqrt(limit)
        return np.vstack([parent, parent + reach * np.c_[np.cos(angles), np.sin(angles)]])

    return {
        "(a) better in both": np.array([parent, (1, dispersion), (1, 0), (accuracy, 0)]),
        "(b) trades C for S²": sector(accuracy / 10, 225),
        "(c) trades S² for C": sector(dispersion / 10, 0),
    }


def _pairs(source: Any) -> np.ndarray:
    source = getattr(source, "front_", source)
    if hasattr(source, "columns") and {"C", "S2"} <= set(source.columns):
        source = source[["C", "S2"]]
    source = getattr(source, "population", source)
    if isinstance(source, list):
        source = [one.fitness.values if hasattr(one, "fitness") else one for one in source]
    pairs = np.atleast_2d(source)
    if pairs.shape[1:] != (2,) or pairs.dtype.kind not in "iuf":
        raise ValueError(
            "The plane shows (C, S²) pairs. Give pairs, a fitted EvolutionaryELMClassifier, or "
            "the result of evolving an ELMProblem."
        )
    return pairs
