"""A run's result in SciPy's form."""

import numpy as np
from scipy.optimize import OptimizeResult

from evoframe.core.population import CONSTRAINTS
from evoframe.core.result import Result
from evoframe.problems.function import FunctionProblem

_MESSAGES = {
    "converged": "More searching had stopped paying.",
    "evaluations": "The budget of evaluations was used.",
    "exhausted": "Every point of the space was evaluated.",
    "target": "The target was reached.",
    "time": "The time limit was reached.",
    "stagnation": "The search had stopped finding better points.",
    "callback": "A callback stopped the search.",
    "interrupt": "The search was interrupted.",
    "error": "The search ended with an error.",
}


class _Answer(OptimizeResult):
    """Prints a count in place of its history, which would bury the rest."""

    def __repr__(self) -> str:
        shown = OptimizeResult(self)
        if "history" in shown:
            shown["history"] = f"<logbook of {len(shown.history):,} generations>"
        return repr(shown)


def answer(problem: FunctionProblem, result: Result, target: float | None) -> OptimizeResult:
    """Describe the best point, or the front."""
    several = not problem.goal.ordered
    best = (several and result._front) or result._state.best
    points = [problem._argument(genes) for genes in best.genes]
    violations = best.columns.get(CONSTRAINTS, np.zeros(1))
    reason, failure = result.stop_reason, ""
    if not np.isfinite(best.objectives).any() and not (best.objectives == -np.inf).any():
        failure = "No point had a finite value. "
    elif not result.feasible:
        failure = "No feasible point was found; x violates the constraints least. "
    elif target is not None and not best.objectives[0, 0] <= target:
        failure = "The target was not reached. "
    if several:
        x = points if isinstance(points[0], dict) else np.array(points)
    return _Answer(
        message=failure + _MESSAGES.get(str(reason), f"The strategy stopped: {reason}."),
        success=not failure and reason not in ("interrupt", "error"),
        fun=best.objectives.copy() if several else float(best.objectives[0, 0]),
        x=x if several else points[0],
        maxcv=float(np.where(np.isnan(violations), np.inf, violations).max(initial=0)),
        nfev=result.n_evaluations,
        nit=result._state.generation,
        seed=result.seed,
        history=result.logbook,
    )
