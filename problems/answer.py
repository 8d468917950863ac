"""A run's result in SciPy's form, and the choice of one point from a front."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import OptimizeResult

from evoframe._support.arrays import Array
from evoframe._support.randomness import borrowed_globals, generator
from evoframe.core import Population, Result
from evoframe.core.population import CONSTRAINTS
from evoframe.problems.function import FunctionProblem

_ENDINGS = {
    None: "The search has not ended.",
    "converged": "Converged: further searches found no improvement.",
    "evaluations": "The budget of evaluations was used.",
    "exhausted": "Every point of the space was evaluated.",
    "target": "The target was reached.",
    "time": "The time limit was reached.",
    "stagnation": "The search had stopped finding better points.",
    "callback": "A callback stopped the search.",
    "interrupt": "The search was interrupted.",
    "error": "The search ended with an error.",
}
_SUCCESS, _MISSED_TARGET, _INFEASIBLE, _NO_VALUE, _STOPPED = range(5)


class _Points(list[Any]):
    """A list of named points that a mask or an array of places can index too."""

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice) or np.ndim(index):
            return _Points(self[row] for row in np.arange(len(self))[index])
        return super().__getitem__(index)


class Answer(OptimizeResult):
    """SciPy's result, which can also choose from a front."""

    def choose(self, weights: ArrayLike | None = None) -> OptimizeResult:
        """Choose one point of the front: its knee, or the best by `weights`.

        Each objective is scaled to run from 0 to 1 over the front, so units don't matter. The knee
        has the least sum of them: there a gain in one objective starts to cost more in the others.

        Parameters
        ----------
        weights : list of float, optional
            How much each objective matters. The point with the least weighted sum is chosen.

        Returns
        -------
        scipy.optimize.OptimizeResult
            With the point's `x` and `fun`, and its `index` in the front.
        """
        if np.ndim(self.fun) < 2:
            raise ValueError("With one objective there is no front to choose from. Read x and fun.")
        n_objectives = self.fun.shape[1]
        shares = np.ones(n_objectives) if weights is None else np.asarray(weights, dtype=float)
        if shares.shape != (n_objectives,) or not (shares.min() >= 0 < shares.sum() < np.inf):
            raise ValueError(
                f"weights must be {n_objectives} numbers ≥ 0, one for each objective and not all "
                f"0; got {weights!r}."
            )
        rows = np.flatnonzero(np.isfinite(self.fun).all(axis=1) & self.feasible)
        if not len(rows):
            raise ValueError(f"The front has no feasible point with finite values. {self.message}")
        costs = self.fun[rows] - self.fun[rows].min(axis=0)
        costs /= np.where(costs.any(axis=0), costs.max(axis=0), 1)
        if weights is None:
            # A front that bulges outward or is flat has no knee. Its middle is the compromise.
            bulges = costs.sum(axis=1).min() < costs.sum(axis=1)[costs.argmax(axis=0)].min() - 0.01
            merit = costs.sum(axis=1) if bulges else costs.max(axis=1)
        else:
            merit = costs @ shares
        row = int(rows[merit.argmin()])
        return OptimizeResult(x=self.x[row], fun=self.fun[row], index=row)

    def __repr__(self) -> str:
        shown = OptimizeResult(self)
        if "history" in shown:  # which would bury the rest
            shown["history"] = f"<logbook of {len(shown.history):,} generations>"
        return repr(shown)


def answer(problem: FunctionProblem, result: Result, target: float | None) -> Answer:
    """Describe the best point, or the front."""
    several = not problem.goal.ordered
    best = (several and result._front) or result._state.best
    if (valued := _have_values(best)).any():  # infinity in one objective may be best in another
        best = best[np.flatnonzero(valued)]
    points: Any = [problem.argument(genes) for genes in best.genes]
    points = _Points(points) if isinstance(points[0], dict) else np.array(points)
    status, failure = _status(best, result, target)
    ending = _ENDINGS.get(result.stop_reason, f"The strategy stopped: {result.stop_reason}.")
    return Answer(
        message=f"{failure} {ending}".strip(),
        success=status == _SUCCESS,
        status=status,
        fun=best.objectives.copy() if several else float(best.objectives[0, 0]),
        x=points if several else points[0],
        feasible=not best.violation.any(),
        maxcv=_greatest_violation(problem, best),
        nfev=result.n_evaluations,
        nit=max(result._state.generation, 0),
        seed=result.seed,
        history=result.logbook,
        evaluations=result.evaluations,
    )


def _status(best: Population, result: Result, target: float | None) -> tuple[int, str]:
    valued = _have_values(best)
    if not valued.all() or best.violation.any():
        seen = result.evaluations.finished()
        valued, feasible = _have_values(seen), seen.violation == 0
        if not valued.any():
            each = " in every objective" if best.objectives.shape[1] > 1 else ""
            return _NO_VALUE, f"No point had a finite value{each}."
        if (valued & feasible).any():
            return _NO_VALUE, "The best points had no finite, feasible value when measured again."
        if feasible.any():
            return _NO_VALUE, (
                f"The function had no finite value at any of the {feasible.sum():,} feasible "
                "points; x violates the constraints."
            )
        if np.isinf(seen.violation).all():
            return _INFEASIBLE, "The constraints had no finite value at any point."
        if unknown := (~valued & ~np.isfinite(seen.violation)).sum():
            return _INFEASIBLE, (
                f"The function failed at {unknown:,} points, and all others violate the "
                "constraints; x violates them least."
            )
        return _INFEASIBLE, "No feasible point was found; x violates the constraints least."
    if result.stop_reason in ("interrupt", "error"):
        return _STOPPED, ""
    if target is not None and not best.objectives[0, 0] <= target:
        return _MISSED_TARGET, "The target was not reached."
    return _SUCCESS, ""


def _have_values(points: Population) -> Array:
    return points.objectives.max(axis=1) < np.inf


def _greatest_violation(problem: FunctionProblem, best: Population) -> float:
    """An equality's column is less its tolerance, so equalities are measured once more."""
    violations = np.nan_to_num(best.columns.get(CONSTRAINTS, 0.0), nan=np.inf, posinf=np.inf)
    equalities = [one for one in problem._constraints if one.equal.any()]
    with borrowed_globals(generator(0)):
        misses = [np.where(c.equal, abs(c.probe(best.genes) - c.low), 0) for c in equalities]
    return max(float(np.nanmax(values, initial=0)) for values in (violations, *misses))
