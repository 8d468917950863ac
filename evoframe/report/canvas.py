"""The look that all plots share, set on each Axes so that matplotlib's settings stay the user's."""

import math
import re
import textwrap
import warnings
from collections.abc import Iterable, Sequence
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from evoframe._support import escape
from evoframe.report.document import shortened

Style = dict[str, Any]

INK, SOFT, FAINT, WASH = "#1f2933", "#5b6773", "#c3cad1", "#eef1f4"
BLUE, ORANGE, GREEN, RED = "#1f6fb2", "#e07b1a", "#1b9e77", "#d43d2f"
SIZE, SMALL, WIDE = (5.8, 4.1), (3.9, 3.0), (11.5, 4.1)
_WORST_MISSES = 50
_FEW_ROWS, _MOST_SHAPES = 60, 400
_MOST_NAMED, _MOST_PANELS = 12, 24
_COLOURS = (BLUE, ORANGE, GREEN, "#c2407e", "#7356b8", "#8c5a3c", "#45b1dc", "#a8a116", INK, RED)
_BELOW, _ABOVE = "[<≤]|under|below|less than|up to", "[>≥]|over|above|more than"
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


def panels(titles: Iterable[str], height: float) -> tuple[Figure, dict[str, Axes]]:
    """A figure with a titled panel for each of the first names, up to three in a row."""
    titles = list(titles)
    shown = titles[:_MOST_PANELS]
    columns = 2 if len(shown) == 4 else min(len(shown), 3)
    rows = math.ceil(len(shown) / columns)
    figure = blank((SIZE[0] if columns == 1 else 11.5, max(height * rows + 0.4, SIZE[1])))
    if len(shown) < len(titles):
        figure.suptitle(f"The first {len(shown)} of {len(titles)}")
    axes = {name: figure.add_subplot(rows, columns, at) for at, name in enumerate(shown, 1)}
    for name, ax in axes.items():
        prepared(ax).set_title(plain(name), loc="left", fontsize=10.5, fontweight="bold")
    return figure, axes


def spans_orders(values: Any) -> bool:
    """Say whether positive values differ a hundredfold and would crowd one end of a linear axis."""
    values = np.asarray(values, float)
    if not len(values := values[np.isfinite(values)]):
        return False
    return bool(0 < 100 * values.min() <= values.max() and 5 * np.median(values) < values.max())


def look(index: int) -> Style:
    """The colour and marker of a series; the marker tells series apart in grey too."""
    return {"color": _COLOURS[index % len(_COLOURS)], "marker": _MARKERS[index % len(_MARKERS)]}


def plain(text: object, longest: int = 40) -> str:
    """A user's name as a label: never mathematics, and never hidden from a legend."""
    label = shortened(escape.terminal(text), longest)
    return "\u200b" * label.startswith("_") + label.replace("$", r"\$")


def cell(value: object, longest: int = 40) -> str:
    """A table's cell as a label."""
    if isinstance(value, pd.Timestamp):
        value = str(value).removesuffix(" 00:00:00")
    text = f"{value:.6g}" if isinstance(value, float | np.floating) else value
    return "missing" if pd.isna(value) else plain(text, longest)


def natural_codes(cells: pd.Series) -> tuple[np.ndarray, pd.Index]:
    """Return each cell's place among the levels, and those in order: <25, 25-29, 100+, missing."""
    is_ordered = cells.dtype.kind in "biufmM" or getattr(cells.dtype, "ordered", False)
    codes, levels = pd.factorize(cells, sort=is_ordered, use_na_sentinel=False)
    if is_ordered:
        return codes, levels
    order = sorted(range(len(levels)), key=lambda at: _band(levels[at]))
    return np.argsort(order)[codes], levels[order]


def _band(level: Any) -> tuple[Any, ...]:
    """Order levels by their words up to the first number, and then by that number."""
    text = str(level).casefold()
    if not (number := re.search(r"(?:(?<!\w)-)?\d[\d,]*(?:\.\d+)?", text)):
        return pd.isna(level), text, -math.inf
    words = text[: number.start()]
    side = bool(re.search(_ABOVE, words)) - bool(re.search(_BELOW, words))
    words = re.sub(rf"{_ABOVE}|{_BELOW}|\W", "", words)
    return False, words, float(number[0].replace(",", "")), side, text


def scale(ax: Axes, side: Any, values: Any) -> bool:
    """Make the x- or y-axis logarithmic if its values need that, and return whether they do."""
    if is_log := spans_orders(values):
        ax.set(**{f"{side}scale": "log"})
    return is_log


def round_ticks(ax: Axes, whole: bool) -> None:
    """Put the ticks of a linear x-axis at round numbers, or only at `whole` ones."""
    if ax.get_xscale() == "linear":
        ticks = MaxNLocator(7, steps=[1, 2, 5, 10], integer=whole, min_n_ticks=1)
        ax.xaxis.set_major_locator(ticks)


def name_ticks(ax: Axes, places: Any, names: Sequence[str], room: int) -> None:
    """Label the x-axis, at a slant if the names need more than `room` characters."""
    slanted = max(map(len, names)) * len(names) > room
    ax.set_xticks(places, names, rotation=40 * slanted, ha="right" if slanted else "center")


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


def footnote(ax: Axes, *sentences: str) -> Axes:
    """Finish a plot with small print under the label of the x-axis."""
    if text := " ".join(filter(None, sentences)):
        inches = ax.get_position().width * ax.figure.bbox.width / ax.figure.dpi
        lines = textwrap.fill(text, max(int(17 * inches), 30), break_long_words=False)
        style: Style = {"ha": "center", "va": "top", "fontsize": 8, "color": SOFT}
        ax.annotate(lines, (0.5, 0), (0, -5), ax.xaxis.label, "offset points", **style)
    return ax


def dots(ax: Axes, points: np.ndarray, **style: Any) -> None:
    """Draw rows as dots. Many become one image, which keeps a page small."""
    usual: Style = {"s": 14, "color": BLUE, "alpha": 0.5, "linewidths": 0}
    if len(points) <= _FEW_ROWS and "marker" not in style:  # each run of an experiment stands out
        style |= {"s": 32, "alpha": 0.85, "edgecolors": INK, "linewidths": 0.7}
    ax.scatter(*points.T, rasterized=len(points) > _MOST_SHAPES, **(usual | style))


def legend(ax: Axes, **options: Any) -> Axes:
    ax.legend(fontsize=8.5, edgecolor=WASH, framealpha=0.9, **options)
    return ax


def top_legend(ax: Axes) -> Axes:
    """A legend in one row above the plot, where it hides no outlier."""
    return legend(ax, loc="lower right", bbox_to_anchor=(1, 1), ncols=3, frameon=False, borderpad=0)


def side_legend(ax: Axes, n_series: int = 0) -> None:
    """A legend beside the plot, unless the series are too many to tell apart."""
    if n_series <= _MOST_NAMED:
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
