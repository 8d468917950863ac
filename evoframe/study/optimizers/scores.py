"""From the runs on one problem to their curves, final values and targets."""

from collections.abc import Mapping
from dataclasses import dataclass

import moocore
import numpy as np

from evoframe._support.arrays import Array
from evoframe.study.fingerprint import fingerprint
from evoframe.study.optimizers.design import Task, beyond
from evoframe.study.optimizers.run import Run, RunId, measure_fronts

_ABOVE_OPTIMUM = np.logspace(2, -8, 51)  # BBOB's targets
_SHARES_OF_GAP = np.logspace(0, -4, 51)


@dataclass(frozen=True)
class Curve:
    """The best cost so far, at each count of evaluations where it fell."""

    evaluations: Array
    costs: Array

    def times(self, targets: Array) -> Array:
        """The evaluations that each target took; infinite if it was never reached."""
        return np.append(self.evaluations, np.inf)[np.searchsorted(-self.costs, -targets)]


class Scores:
    """The finished runs on one problem, on a common scale.

    With several objectives, a curve's cost is minus the hypervolume.

    Attributes
    ----------
    sign : float
        Turns a cost into a value.
    curves : dict of RunId to Curve
    targets : array of costs
    """

    def __init__(self, task: Task, runs: Mapping[RunId, Run]) -> None:
        self.task, self.runs, self.reference = task, runs, task.reference
        self.sign = -1.0 if task.has_front else float(task.signs[0])
        self.distances: dict[RunId, dict[str, float | None]] = {}
        if task.has_front and self.reference is None:
            fronts = [run.front(len(task.signs)) for run in runs.values() if run.costs]
            self.reference = beyond(moocore.filter_dominated(np.vstack(fronts)) if fronts else None)
        self.curves = {cell: self._curve(cell, run) for cell, run in runs.items()}
        self.targets = self._targets()

    def has(self, measure: str) -> bool:
        """Whether a run on this problem has that measure, given a feasible point."""
        task = self.task
        needs = {"error": task.optimum, "igd": task.true_front, "igd_plus": task.true_front}
        return task.has_front if measure == "hypervolume" else needs.get(measure, 0) is not None

    def measured(self, cell: RunId) -> dict[str, object]:
        """One run's part of the tidy table."""
        run, curve, optimum = self.runs[cell], self.curves[cell], self.task.optimum
        cost = curve.costs[-1] if len(curve.costs) else np.nan
        found = {
            "value": self.sign * cost + 0.0,
            "error": np.nan if optimum is None else cost - optimum,
            "targets": np.isfinite(curve.times(self.targets)).mean(),
            "feasible": bool(run.costs),
            **self.distances.get(cell, {}),
        }
        if self.task.has_front:
            found["hypervolume"] = found["value"]
        kept = ("violation", "evaluations", "seconds", "overhead", "warning")
        return found | {name: getattr(run, name) for name in kept}

    def _curve(self, cell: RunId, run: Run) -> Curve:
        found_at, costs = np.array(run.found_at, int), np.array(run.costs)
        if self.reference is None or not run.costs:
            return Curve(found_at, costs.ravel())
        known, true_front = run.indicators, self.task.true_front
        if known is None or known.get("against") != fingerprint((self.reference, true_front)):
            known = measure_fronts(found_at, costs, self.reference, true_front)
        self.distances[cell] = {name: known[name] for name in ("igd", "igd_plus")}
        return Curve(np.unique(found_at), -np.maximum.accumulate(known["hypervolume"]))

    def _targets(self) -> Array:
        """Without an optimum, they close the gap from a usual start to the best of any run."""
        if self.task.optimum is not None:
            return self.task.optimum + _ABOVE_OPTIMUM
        ends = np.array([one.costs[[0, -1]] for one in self.curves.values() if len(one.costs)])
        if not len(ends) or (self.task.has_front and not ends.any()):  # no run has any volume
            return np.full(len(_SHARES_OF_GAP), -np.inf)
        best = ends[:, 1].min()
        return best + (np.median(ends[:, 0]) - best) * _SHARES_OF_GAP
