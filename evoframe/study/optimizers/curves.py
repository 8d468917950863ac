"""The runs on each problem as curves, final values and targets, and their plots."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import moocore
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter

from evoframe._support.arrays import Array
from evoframe.report import canvas
from evoframe.report.document import Picture
from evoframe.report.plots.runs import median_band
from evoframe.study.fingerprint import fingerprint
from evoframe.study.optimizers.problems import PRECISION, Setup, beyond
from evoframe.study.optimizers.runs import measure_fronts
from evoframe.study.results import dot_rows
from evoframe.study.store import Cell, RunRecord

_SETTLED = 0.02  # the share of the budget after which a curve must fit on a linear axis
_ABOVE_OPTIMUM = np.logspace(2, -8, 51)  # BBOB's targets
_SHARES_OF_GAP = np.logspace(0, -4, 51)


class Curve(NamedTuple):
    """The best cost so far, at each count of evaluations where it fell."""

    evaluations: Array
    costs: Array

    def times(self, targets: Array) -> Array:
        """The evaluations that each target took; infinite if it was never reached."""
        return np.append(self.evaluations, np.inf)[np.searchsorted(-self.costs, -targets)]


class ProblemResults:
    """The finished runs on one problem, on a common scale.

    A front's cost is minus its hypervolume. `sign` turns a cost into a value.
    """

    def __init__(self, setup: Setup, runs: Mapping[Cell, RunRecord]) -> None:
        self.setup, self.runs, self.reference = setup, runs, setup.reference
        self.sign = -1.0 if setup.has_front else float(setup.signs[0])
        self.shown = "Hypervolume" if setup.has_front else "Error" if self.has("error") else "Value"
        self.distances: dict[Cell, dict[str, float | None]] = {}
        if setup.has_front and self.reference is None:
            fronts = [run.front(len(setup.signs)) for run in runs.values() if run.costs]
            self.reference = beyond(moocore.filter_dominated(np.vstack(fronts)) if fronts else None)
        self.curves = {cell: self._curve(cell, run) for cell, run in runs.items()}
        self.targets = self._targets()

    def has(self, measure: str) -> bool:
        """Whether a run on this problem has that measure, given a feasible point."""
        setup = self.setup
        needs = {"error": setup.optimum, "igd": setup.true_front, "igd_plus": setup.true_front}
        return setup.has_front if measure == "hypervolume" else needs.get(measure, 0) is not None

    def measured(self, cell: Cell) -> dict[str, object]:
        """One run's part of the tidy table."""
        curve, optimum = self.curves[cell], self.setup.optimum
        cost = curve.costs[-1] if len(curve.costs) else np.nan
        found = {
            "value": self.sign * cost + 0.0,
            "error": np.nan if optimum is None else cost - optimum,
            "targets": np.isfinite(curve.times(self.targets)).mean(),
            **self.distances.get(cell, {}),
        }
        return found | {"hypervolume": found["value"] if self.setup.has_front else np.nan}

    def steps(self, contestant: str) -> list[tuple[Array, Array]]:
        """A contestant's curves as they are shown, from the first evaluation to the last."""
        shown, optimum = [], self.setup.optimum
        for curve in (curve for cell, curve in self.curves.items() if cell[1] == contestant):
            costs = np.append(np.inf, curve.costs)
            costs = np.append(costs, costs[-1])
            values = self.sign * costs if optimum is None else (costs - optimum).clip(PRECISION)
            shown.append((np.r_[0, curve.evaluations, self.setup.budget], values))
        return shown

    def _curve(self, cell: Cell, run: RunRecord) -> Curve:
        found_at, costs = np.array(run.found_at, int), np.array(run.costs)
        if self.reference is None or not run.costs:
            return Curve(found_at, costs.ravel())
        known, true_front = run.indicators, self.setup.true_front
        if known is None or known.get("against") != fingerprint((self.reference, true_front)):
            known = measure_fronts(found_at, costs, self.reference, true_front)
        self.distances[cell] = {name: known[name] for name in ("igd", "igd_plus")}
        return Curve(np.unique(found_at), -np.maximum.accumulate(known["hypervolume"]))

    def _targets(self) -> Array:
        """Without an optimum, they close the gap from a usual start to the best of any run."""
        if self.setup.optimum is not None:
            return self.setup.optimum + _ABOVE_OPTIMUM
        ends = np.array([one.costs[[0, -1]] for one in self.curves.values() if len(one.costs)])
        if not len(ends) or (self.setup.has_front and not ends.any()):  # no run has any volume
            return np.full(len(_SHARES_OF_GAP), -np.inf)
        best = ends[:, 1].min()
        return best + (np.median(ends[:, 0]) - best) * _SHARES_OF_GAP


def targets_picture(shares: pd.DataFrame) -> Picture:
    figure = canvas.blank((9.5, 4.1))
    ax = canvas.prepared(figure.add_subplot())
    ax.set_xscale("log")
    shares = shares[shares.index >= shares.index[-1] / 300]  # little happens before
    for index, name in enumerate(shares):
        ax.plot(shares.index, shares[name], label=canvas.plain(name))
        _mark_last_line(ax, index)
    ax.set(xlabel="Evaluations", ylabel="Share of targets reached", ylim=(0, None))
    ax.margins(x=0)
    canvas.side_legend(ax)
    note = (
        "Over all problems and runs. A problem's 51 targets lie from 100 to 10⁻⁸ above its optimum "
        "or, if that is unknown, lead from a usual first value to the best that any run found."
    )
    return Picture("targets", "Targets reached", note, figure)


def convergence_picture(problems: Mapping[str, ProblemResults], names: Sequence[str]) -> Picture:
    figure, panels = canvas.panels(problems, 2.9)
    for ax, problem in zip(panels.values(), problems.values(), strict=False):
        budget, settled = problem.setup.budget, [np.empty(0)]
        for index, name in enumerate(names):
            if steps := problem.steps(name):
                median_band(ax, steps, label=name, index=index)
                _mark_last_line(ax, index)
            settled += [y[(x >= _SETTLED * budget) & np.isfinite(y)] for x, y in steps]
        values = _value_axis(ax, "y", problem, settled)
        if ax.get_yscale() == "linear" and len(values) and (span := np.ptp(values)):
            ax.set_ylim(values.min() - 0.05 * span, values.max() + 0.05 * span)
        ax.set_xlim(0, budget)
        ax.xaxis.set_major_formatter(EngFormatter(sep=""))
        ax.locator_params(axis="x", nbins=5)
        ax.set_xlabel("Evaluations", fontsize=9)
    _legend(figure, names)
    note = "The line is the median of the runs' best so far, and the band lies between the "
    note += "quartiles. Only feasible points count."
    return Picture("convergence", "Best so far against evaluations", note, figure)


def final_picture(problems: Mapping[str, ProblemResults], names: Sequence[str]) -> Picture:
    figure, panels = canvas.panels(problems, 0.9 + 0.26 * len(names))
    for ax, problem in zip(panels.values(), problems.values(), strict=False):
        finals = {name: [y[-1] for _, y in problem.steps(name)] for name in names}
        dot_rows(ax, finals, np.median)
        _value_axis(ax, "x", problem, list(finals.values()))
    note = "A dot is a run that found a feasible point; the stroke is the median."
    return Picture("final", "Each run's final value", note, figure)


def front_pictures(problems: Mapping[str, ProblemResults], names: Any) -> Iterator[Picture]:
    if not (shown := {name: one for name, one in problems.items() if len(one.setup.signs) == 2}):
        return
    figure, panels = canvas.panels(shown, 3.2)
    for ax, problem in zip(panels.values(), shown.values(), strict=False):
        signs = problem.setup.signs
        if (true_front := problem.setup.true_front) is not None:
            ax.plot(*(true_front * signs).T, ".", ms=3, color=canvas.FAINT, zorder=1)
        for index, name in enumerate(names):
            own = [(c.costs, cell) for cell, c in problem.curves.items() if cell[1] == name]
            if ends := sorted((costs[-1], cell) for costs, cell in own if len(costs)):
                front = problem.runs[ends[len(ends) // 2][1]].front(2) * signs
                x, y = front[canvas.some_rows(len(front), 200)].T
                ax.scatter(x, y, s=9, linewidths=0, alpha=0.8, **canvas.look(index))
        ax.set_xlabel("First objective", fontsize=9)
        ax.set_ylabel("Second objective", fontsize=9)
    _legend(figure, names)
    note = "Each contestant's run of median hypervolume. The true front is grey, if it is known."
    yield Picture("fronts", "Fronts of two objectives", note, figure)


def _value_axis(ax: Axes, side: str, problem: ProblemResults, parts: Sequence[Any]) -> Array:
    """Label the axis of values, and scale it to the finite ones of `parts`, which are returned."""
    values, axis = np.concatenate(parts), getattr(ax, f"{side}axis")
    values, has_error = values[np.isfinite(values)], problem.has("error")
    if (has_error or problem.sign > 0) and len(values) and 0 < 20 * values.min() < values.max():
        ax.set(**{f"{side}scale": "log"})
    axis.set_label_text(problem.shown, fontsize=9)
    return values


def _mark_last_line(ax: Axes, index: int) -> None:
    """A few markers tell the lines apart in grey."""
    every = 0.2 if np.isfinite(ax.lines[-1].get_ydata()).any() else None
    ax.lines[-1].set(markevery=every, markersize=5, **canvas.look(index))


def _legend(figure: Figure, names: Sequence[str]) -> None:
    handles = [Line2D([], [], **canvas.look(index)) for index in range(len(names))]
    canvas.share_legend(figure, handles, [canvas.plain(name) for name in names])
