"""The problem behind `minimize`: its defaults, and its answer in SciPy's form."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, Literal

import numpy as np
from deap.base import Toolbox
from scipy.optimize import OptimizeResult

from evoframe._support.messages import warn
from evoframe._support.parameters import check_value
from evoframe.core.result import Result
from evoframe.core.settings import Settings
from evoframe.core.termination import has_end
from evoframe.operators import configure
from evoframe.operators.strategies.noise import remeasure
from evoframe.problems.answer import answer
from evoframe.problems.constraints import with_args
from evoframe.problems.function import FunctionProblem

# For strategies that don't stop by themselves, where the user sets no limit.
_EVALUATIONS_PER_VARIABLE = 2000
_LEAST_EVALUATIONS = 20_000
_PATIENCE = 200  # generations
_LARGEST_BOUND = 1e150  # the searches square distances


class Minimization(FunctionProblem):
    """A `FunctionProblem` with the options that only `minimize` has."""

    _passes_ints = False

    def __init__(
        self, f: Any, bounds: Any, *, args: Any, noisy: bool, on_error: str, **options: Any
    ) -> None:
        if not callable(f):
            raise TypeError(f"f must be a function of a point; got {type(f).__name__}.")
        check_value("noisy", noisy, bool)
        check_value("on_error", on_error, Literal["raise", "worst"])
        args = args if isinstance(args, tuple) else (args,)
        super().__init__(partial(with_args, f, args) if args else f, bounds, **options)
        if not self.genome.bounded and self.start is None:
            raise ValueError("Some variables lack a bound. Give a starting point x0 for them.")
        ends = np.abs([self.genome.low, self.genome.high])
        if (ends[np.isfinite(ends)] > _LARGEST_BOUND).any():
            raise ValueError(
                f"Bounds beyond ±{_LARGEST_BOUND:g} would overflow. Use None for no bound, or "
                "search the variable's logarithm."
            )
        self._noisy, self._catches = noisy, on_error == "worst"
        n_points = self.n_points
        self._cached_points = n_points if n_points < math.inf and not noisy else 0

    def evaluate(self, genes: Any) -> Any:
        return self._guarded(super().evaluate, genes, len(self.goal.weights))

    def _constraint_values(self, genes: Any) -> Any:
        return self._guarded(super()._constraint_values, genes, 1)

    def _guarded(self, function: Callable[[Any], Any], genes: Any, width: int) -> Any:
        if not self._catches:
            return function(genes)
        try:
            return function(genes)
        except Exception as error:
            if not vars(self).setdefault("_warned", False):
                self._warned = True
                warn(f"Points that raise count as worst. The first raised {error!r}.")
            return np.full((*genes.shape[:-1], width), np.nan)

    def prepare(
        self, strategy: Any, parts: Mapping[str, Any], settings: Settings
    ) -> tuple[Toolbox, dict[str, Any]]:
        """Return the toolbox, and the options of `evolve` that the user has left to us."""
        n_objectives, budget = len(self.goal.weights), settings.max_evaluations
        if strategy is None:
            strategy = "auto" if n_objectives == 1 else "nsga2" if n_objectives == 2 else "nsga3"
        usual = 60 if n_objectives == 1 else 100 if n_objectives < 5 else 20 * n_objectives
        self.population_size = min(usual, max(budget // 8, 8)) if budget else usual
        self._any_budget = settings.population_size is None  # our choice must not be refused
        toolbox = self.toolbox(strategy)
        configure(toolbox, parts)
        options: dict[str, Any] = {}
        limited = budget or settings.time_limit is not None
        if not limited and (self._noisy or not has_end(Settings(), toolbox)):
            usual = _EVALUATIONS_PER_VARIABLE * self.genome.size
            options["max_evaluations"] = max(usual, _LEAST_EVALUATIONS)
            if n_objectives == 1 and not self._noisy:
                options["stagnation"] = _PATIENCE
        if self._noisy and n_objectives == 1:
            remeasure(toolbox)
        elif self._noisy:
            options["reevaluate"] = True
        return toolbox, options

    def answer(self, result: Result, target: float | None) -> OptimizeResult:
        """Describe the best point, or the front."""
        return answer(self, result, target)
