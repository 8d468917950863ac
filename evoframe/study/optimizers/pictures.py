"""The plots of a benchmark."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter

from evoframe._support.arrays import Array
from evoframe.report import canvas
from evoframe.report.document import Picture
from evoframe.report.plots.runs import median_band
from evoframe.study.optimizers.design import PRECISION
from evoframe.study.optimizers.scores import Curve, Scores
from evoframe.study.sections import MOST_PANELS

if TYPE_CHECKING:
    from evoframe.study.optimizers.results import Benchmark

_SETTLED = 0.02  # the share of the budget after which a curve must fit on a linear axis


def targets(result: "Benchmark") -> Picture:
    figure = canvas.blank((9.5, 4.1))
    ax, shares = canvas.prepared(figure.add_subplot()), result.targets_reached()
    ax.set_xscale("log")
    shares = shares[shares.index >= shares.index[-1] / 300]  # little happens before
    for index, name in enumerate(result.contestants):
        ax.plot(shares.index, shares[name], label=canvas.plain(name))
        _mark_last_line(ax, index)
    ax.set(xlabel="Evaluations", ylabel="Share of targets reached", ylim=(0, None))
    ax.margins(x=0)
    canvas.side_legend(ax)
    known = {scores.has("error") for scores in result._scores.values()}
    notes = {
        True: "With a known optimum, a problem has 51 targets, from 100 to 10⁻⁸ above it.",
        False: "Without a known optimum, 51 targets lead from a usual first value to the best "
        "that any run found, so they depend on who competes.",
    }
    note = " ".join(["Over all problems and runs.", *(notes[k] for k in notes if k in known)])
    return Picture("targets", "Targets reached", note, figure)


def convergence(result: "Benchmark") -> Picture:
    figure, axes = canvas.panels(result.problems[:MOST_PANELS], 2.9)
    for ax, scores in zip(axes, result._scores.values(), strict=False):
        budget, settled = scores.task.budget, [np.empty(0)]
        canvas.prepared(ax)
        for index, name in enumerate(result.contestants):
            steps = [_steps(scores, curve) for curve in _curves(scores, name)]
            if steps:
                median_band(ax, steps, label=name, index=index)
                _mark_last_line(ax, index)
            settled += [y[x >= _SETTLED * budget] for x, y in steps]
        values = np.concatenate(settled)
        values = values[np.isfinite(values)]
        ax.set(xlim=(0, budget), yscale=_scale(scores, values))
        if ax.get_yscale() == "linear" and len(values) and (span := np.ptp(values)):
            ax.set_ylim(values.min() - 0.05 * span, values.max() + 0.05 * span)
        ax.xaxis.set_major_formatter(EngFormatter(sep=""))
        ax.locator_params(axis="x", nbins=5)
        ax.set_xlabel("Evaluations", fontsize=9)
        ax.set_ylabel(_label(scores), fontsize=9)
        if _say_if_empty(ax, scores):
            ax.set_yticks([])
    _legend(figure, result.contestants)
    note = "The line is the median of the runs' best so far, and the band lies between the "
    note += f"quartiles. Only feasible points count.{_omitted(result)}"
    return Picture("convergence", "Best so far against evaluations", note, figure)


def final_values(result: "Benchmark") -> Picture:
    names = result.contestants
    figure, axes = canvas.panels(result.problems[:MOST_PANELS], 0.9 + 0.26 * len(names))
    for ax, scores in zip(axes, result._scores.values(), strict=False):
        canvas.prepared(ax)
        finals = [np.array([_steps(scores, c)[1][-1] for c in _curves(scores, n)]) for n in names]
        for row, values in enumerate(finals):
            heights = row + np.linspace(-0.15, 0.15, len(values))
            colour = canvas.look(row)["color"]
            ax.scatter(values, heights, s=18, color=colour, alpha=0.6, linewidths=0)
            if len(values):
                ax.plot([np.median(values)] * 2, [row - 0.3, row + 0.3], color=canvas.INK, lw=1.8)
        ax.set_xscale(_scale(scores, np.concatenate(finals)))
        if ax.get_xscale() == "linear":
            ax.locator_params(axis="x", nbins=4)
        ax.set_yticks(range(len(names)), [canvas.plain(name, 24) for name in names])
        ax.set_ylim(len(names) - 0.5, -0.5)
        ax.set_xlabel(_label(scores), fontsize=9)
        if _say_if_empty(ax, scores):
            ax.set_xticks([])
    note = (
        f"A dot is a run that found a feasible point; the stroke is the median.{_omitted(result)}"
    )
    return Picture("final", "Each run's final value", note, figure)


def fronts(result: "Benchmark") -> Iterator[Picture]:
    shown = [name for name, scores in result._scores.items() if len(scores.task.signs) == 2]
    if not shown:
        return
    figure, axes = canvas.panels(shown[:MOST_PANELS], 3.2)
    for ax, problem in zip(axes, shown, strict=False):
        _draw_fronts(canvas.prepared(ax), result, result._scores[problem])
    _legend(figure, result.contestants)
    note = "Each contestant's run of median hypervolume. The true front is grey, if it is known."
    yield Picture("fronts", "Fronts of two objectives", note, figure)


def _draw_fronts(ax: Axes, result: "Benchmark", scores: Scores) -> None:
    if (true_front := scores.task.true_front) is not None:
        x, y = (true_front * scores.task.signs).T
        ax.scatter(x, y, s=3, color=canvas.FAINT, rasterized=True)
    for index, name in enumerate(result.contestants):
        ends = [
            (curve.costs[-1], cell)
            for cell, curve in scores.curves.items()
            if cell.contestant == name and len(curve.costs)
        ]
        if ends:
            front = scores.runs[sorted(ends)[len(ends) // 2][1]].front(2) * scores.task.signs
            x, y = front[canvas.some_rows(len(front), 200)].T
            ax.scatter(x, y, s=9, linewidths=0, alpha=0.8, **canvas.look(index))
    ax.set_xlabel("First objective", fontsize=9)
    ax.set_ylabel("Second objective", fontsize=9)


def _mark_last_line(ax: Axes, index: int) -> None:
    """A few markers tell the lines apart in grey."""
    x = np.asarray(ax.lines[-1].get_xdata(), float)
    x = np.log(x) if ax.get_xscale() == "log" else x
    marked = np.searchsorted(x, x[0] + np.ptp(x) * ((0.1 + 0.035 * index + np.arange(4) / 4) % 1))
    ax.lines[-1].set(markevery=marked, markersize=5, **canvas.look(index))


def _say_if_empty(ax: Axes, scores: Scores) -> bool:
    if empty := not any(run.costs for run in scores.runs.values()):
        text = "No run found a feasible point"
        ax.text(0.5, 0.5, text, color=canvas.SOFT, ha="center", transform=ax.transAxes)
    return empty


def _curves(scores: Scores, contestant: str) -> list[Curve]:
    return [curve for cell, curve in scores.curves.items() if cell.contestant == contestant]


def _steps(scores: Scores, curve: Curve) -> tuple[Array, Array]:
    """A curve as it is shown, from the first evaluation to the end of the budget."""
    costs = np.append(np.inf, curve.costs)
    counts = np.concatenate([[0], curve.evaluations, [scores.task.budget]])
    costs = np.append(costs, costs[-1])
    if (optimum := scores.task.optimum) is not None:
        return counts, np.maximum(costs - optimum, PRECISION)
    return counts, scores.sign * costs


def _scale(scores: Scores, values: Array) -> str:
    values = values[np.isfinite(values)]
    lowered = scores.has("error") or scores.sign > 0
    return "log" if lowered and len(values) and 0 < 20 * values.min() < values.max() else "linear"


def _label(scores: Scores) -> str:
    return "Hypervolume" if scores.task.has_front else "Error" if scores.has("error") else "Value"


def _legend(figure: Figure, names: Sequence[str]) -> None:
    handles = [Line2D([], [], **canvas.look(index)) for index in range(len(names))]
    canvas.share_legend(figure, handles, [canvas.plain(name) for name in names])


def _omitted(result: "Benchmark") -> str:
    return f" Only the first {MOST_PANELS} problems are drawn." * (
        len(result.problems) > MOST_PANELS
    )
