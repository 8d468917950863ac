"""The check of a strategy."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from evoframe._support.arrays import Array
from evoframe.core.result import Result
from evoframe.operators.strategies.registry import Strategy
from evoframe.optimize import evolve
from evoframe.problems import FunctionProblem
from evoframe.testing import contract
from evoframe.testing.contract import require, snapshot

_BOUNDS = np.array([(-5, 5), (0, 1), (-10, 2), (-2, 8), (-3, 2)])
# The last coordinate of the optimum lies on its bound, where a strategy is tempted beyond.
_CENTRE = np.array([0.7, 0.3, 0.6, 0.25, 1.0])
_POPULATION, _BUDGET = 24, 3001  # a prime, so that no generation ends with it by chance


def check_strategy(strategy: str | Strategy, *, n_objectives: int = 1) -> None:
    """Run a strategy a few times on a bowl in five variables, and test what users rely on.

    It must end far ahead of random search, keep to the bounds and the budget, settle on the
    feasible side of a constraint, and go on from a checkpoint exactly as if it had never stopped.
    Every built-in strategy passes this check.

    Parameters
    ----------
    strategy : str or callable
        A strategy's name, or a function that registers its steps in a toolbox.
    n_objectives : int
        For a strategy that needs several. They then share their minimum.

    Raises
    ------
    AssertionError
        At the first breach, saying what to change.

    Examples
    --------
    >>> check_strategy("shade")
    """
    name = strategy if isinstance(strategy, str) else getattr(strategy, "__name__", "The strategy")
    with contract.blaming(name):
        bowl = _Bowl(n_objectives)
        result, seen = bowl.run(strategy), np.concatenate(bowl.seen)
        _require_bounds_and_budget(result, seen)
        drawn = np.random.default_rng(0).uniform(_BOUNDS[:, 0], _BOUNDS[:, 1], (_BUDGET, 5))
        require(
            _cost(seen).min() < _cost(drawn).min() / 4,
            "finds no better points than random search. Make new points near the good ones, "
            "and select by population.score, in which greater is better.",
        )
        _require_constraints(strategy, _Bowl(n_objectives))
        _require_resuming(strategy, _Bowl(n_objectives), result)


class _Bowl:
    """The squared distance from the centre, which keeps every point that it is given."""

    def __init__(self, n_objectives: int) -> None:
        self.n_objectives = n_objectives
        self.seen: list[Array] = []

    def __call__(self, x: Array) -> Array:
        self.seen.append(x)
        return np.outer(_cost(x), np.arange(1, self.n_objectives + 1))

    def run(self, strategy: Any, constraints: Any = None, **options: Any) -> Result:
        problem = FunctionProblem(
            self,
            _BOUNDS,
            vectorized=True,
            n_objectives=self.n_objectives,
            constraints=constraints,
        )
        with contract.attempting("in a run" + " with a constraint" * bool(constraints)):
            toolbox = problem.toolbox(strategy)
            return evolve(
                toolbox, population_size=_POPULATION, max_evaluations=_BUDGET, seed=0, **options
            )


def _shares(x: Array) -> Array:
    return (x - _BOUNDS[:, 0]) / np.ptp(_BOUNDS, axis=1)


def _cost(x: Array) -> Array:
    return np.square(_shares(x) - _CENTRE).sum(axis=1)


def _require_bounds_and_budget(result: Result, seen: Array) -> None:
    require(
        ((_BOUNDS[:, 0] <= seen) & (seen <= _BOUNDS[:, 1])).all(),
        "evaluates points outside the bounds. Make offspring with context.offspring, or leave "
        "out trusted=True.",
    )
    require(
        result.n_evaluations == len(seen) <= _BUDGET,
        f"makes {len(seen)} evaluations, of which {result.n_evaluations} are counted, on a budget "
        f"of {_BUDGET}. Evaluate only through the loop or context.evaluate.",
    )


def _require_constraints(strategy: Any, bowl: _Bowl) -> None:
    """The constraint cuts the centre off. The best feasible point has a cost of 0.16."""

    def beyond(x: Array) -> Array:
        return _shares(x)[:, 0] - 0.3

    result, seen = bowl.run(strategy, beyond), np.concatenate(bowl.seen)
    _require_bounds_and_budget(result, seen)
    late = np.median(beyond(seen[len(seen) // 2 :]))
    require(
        result.feasible and _cost(seen[beyond(seen) <= 0]).min() < 0.18 and late < 0.2,
        "doesn't heed constraints. Rank by population.score, in which the feasible come first, "
        "and not by the objectives alone.",
    )


def _require_resuming(strategy: Any, bowl: _Bowl, whole: Result) -> None:
    def frozen(result: Result) -> str:
        return snapshot(result.population, list(result.logbook), dict(result.memory))

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "run.npz")
        for share in (0, 0.3, 0.6):
            bowl.run(strategy, checkpoint=path, callbacks=lambda run, s=share: run.progress > s)
        require(
            frozen(bowl.run(strategy, checkpoint=path)) == frozen(whole),
            "goes another way after a checkpoint, or from the same seed. Keep all that it learns "
            "in context.memory, and draw only from context.rng.",
        )
