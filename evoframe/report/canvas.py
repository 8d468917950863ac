"""The look that all plots share, set on each Axes so that matplotlib's settings stay the user's."""

import math
import textwrap
import warnings
from collections.abc import Sequence
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from evoframe._support import escape

Style = dict[str, Any]

INK, SOFT, FAINT, WASH = "#1f2933", "#5b6773", "#c3cad1", "#eef1f4"
BLUE, ORANGE, GREEN = "#1f6fb2", "#e07b1a", "#1b9e77"
SIZE, SMALL = (5.8, 4.1), (3.9, 3.0)
RING: Style = {"s": 170, "facecolors": "none", "edgecolors": ORANGE, "linewidths": 2, "zorder": 3}
_WORST_MISSES = 50
_FEW_ROWS, _MOST_SHAPES = 60, 400
_MOST_NAMED = 12
_COLOURS = (
    BLUE,
    ORANGE,
    GREEN,
    "#c2407e",
    "#7356b8",
    "#8c5a3c",
    "#45b1dc",
    "#a8a116",
    INK,
    "#d43d2f",
)
_MARKERS = "osD^vPX<>hp"


def prepared(ax: Axes | None, *, grid: bool = True) -> Axes:
    """Give `ax`, or a new pyplot Axes, a quiet frame."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=SIZE, layout="constrained").add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(FAINT)
    ax.tick_params(color=FAINT, labelsize=9)
    ax.set_axisbelow(True)
    if grid:
        ax.grid(color=WASH)
    return ax


def blank(size: tuple[float, float] = SIZE) -> Figure:
    """A figure that pyplot does not know, so that it needs no screen and no closing."""
    return Figure(figsize=size, layout="constrained")


def panels(titles: Sequence[str], height: float) -> tuple[Figure, list[Axes]]:
    """A figure with a titled panel for each name, up to three in a row."""
    columns = 2 if len(titles) == 4 else min(len(titles), 3)
    rows = math.ceil(len(titles) / columns)
    figure = blank((SIZE[0] if columns == 1 else 11.5, max(height * rows + 0.4, SIZE[1])))
    axes = [figure.add_subplot(rows, columns, place + 1) for place in range(len(titles))]
    for ax, title in zip(axes, titles, strict=True):
        ax.set_title(plain(title), loc="left", fontsize=10.5, fontweight="bold")
    return figure, axes


def look(index: int) -> Style:
    """The colour and marker of a series; the marker tells series apart in grey too."""
    return {"color": _COLOURS[index % len(_COLOURS)], "marker": _MARKERS[index % len(_MARKERS)]}


def plain(text: object, longest: int = 40) -> str:
    """A user's name as a label: never mathematics, and never hidden from a legend."""
    label = escape.terminal(text)
    if len(label) > longest:
        label = f"{label[: longest - 1 - longest // 4]}…{label[-(longest // 4) :]}"
    return "\u200b" * label.startswith("_") + label.replace("$", r"\$")


def cell(value: object) -> str:
    """A table's cell in a few characters."""
    if pd.isna(value):
        return "missing"
    if isinstance(value, pd.Timestamp):
        return str(value).removesuffix(" 00:00:00")
    return f"{value:.6g}" if isinstance(value, float | np.floating) else str(value)


def some_rows(n_rows: int, most: int = 3000, *, misses: np.ndarray | None = None) -> np.ndarray:
    """Positions of as many rows as a plot can show, with those of the greatest `misses`."""
    rows = np.random.default_rng(0).choice(n_rows, min(n_rows, most), replace=False)
    if misses is None or n_rows <= most:
        return rows
    worst = np.argsort(misses)[-_WORST_MISSES:]
    return np.append(rows[~np.isin(rows, worst)][: most - len(worst)], worst)


def sample_note(n_shown: int, n_rows: int, *, worst: bool = False) -> str:
    """Say that a plot shows a sample, if it does."""
    kept = f", with the {_WORST_MISSES} worst misses" if worst else ""
    return f"A sample of {n_shown:,} of {n_rows:,} rows{kept}." if n_shown < n_rows else ""


def footnote(ax: Axes, *sentences: str) -> None:
    """Write small print under the label of the x-axis."""
    if not (text := " ".join(filter(None, sentences))):
        return
    inches = ax.get_position().width * ax.figure.bbox.width / ax.figure.dpi
    lines = textwrap.fill(text, max(int(17 * inches), 30), break_long_words=False)
    style: Style = {"ha": "center", "va": "top", "fontsize": 8, "color": SOFT}
    ax.annotate(lines, (0.5, 0), (0, -5), ax.xaxis.label, "offset points", **style)


def dots(ax: Axes, across: Any, up: Any, **style: Any) -> None:
    """Draw rows as dots. Many become one image, which keeps a page small."""
    usual: Style = {"s": 14, "color": BLUE, "alpha": 0.5, "linewidths": 0}
    ax.scatter(across, up, rasterized=len(across) > _MOST_SHAPES, **(usual | style))


def bold_if_few(n_rows: int) -> Style:
    """A style for `dots` in which each run of a small experiment stands out."""
    bold = {"s": 32, "alpha": 0.85, "edgecolors": INK, "linewidths": 0.7}
    return bold if n_rows <= _FEW_ROWS else {}


def name_classes(ax: Axes, n_classes: int) -> None:
    """Add a legend of the classes, if they are few enough to tell apart."""
    if n_classes <= _MOST_NAMED:
        side_legend(ax)


def legend(ax: Axes, **options: Any) -> None:
    ax.legend(fontsize=8.5, edgecolor=WASH, framealpha=0.9, **options)


def top_legend(ax: Axes) -> None:
    """A legend in one row above the plot, where it hides no outlier."""
    legend(ax, loc="lower right", bbox_to_anchor=(1, 1), ncols=3, frameon=False, borderpad=0)


def side_legend(ax: Axes) -> None:
    legend(ax, loc="upper left", bbox_to_anchor=(1, 1), frameon=False, handlelength=1.2)


def share_legend(figure: Figure, handles: Sequence[Any], labels: Sequence[str]) -> None:
    """Replace the panels' legends with one below them."""
    for ax in figure.axes:
        if (own := ax.get_legend()) is not None:
            own.remove()
    widest = 0.6 + 0.065 * max(map(len, labels))  # inches
    columns = max(int(figure.get_figwidth() / widest), 1)
    figure.legend(handles, labels, loc="outside lower center", ncols=columns, frameon=False)


def save(figure: Figure, file: BinaryIO, **options: Any) -> None:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(file, dpi=150, **options)
