"""A user's own function, over a box."""

from collections.abc import Callable
from typing import Any

import numpy as np
from deap.base import Toolbox
from numpy.typing import ArrayLike

from evoframe._support.arrays import Array
from evoframe._support.parameters import Count, check_value
from evoframe.core.genome.numeric import Genome
from evoframe.core.goal import Goal
from evoframe.operators import make_trials
from evoframe.problems.base import Problem


class FunctionProblem(Problem):
    """Minimise a function of a vector.

    Parameters
    ----------
    f : callable
        Takes a 1-D array and returns a number, or one for each objective.
    bounds : list of (low, high)
        One pair for each variable.
    vectorized : bool
        Whether `f` takes an array of shape (n, variables) instead, and returns shape (n,) or
        (n, objectives). Each row is a solution, where SciPy has each column.
    integer : bool or list of bool
        Which variables are whole numbers. If all are, `f` gets an integer array.
    n_objectives : int
        All of them are minimised.

    Examples
    --------
    >>> problem = FunctionProblem(lambda x: (x**2).sum(), [(-5, 5)] * 3)
    >>> problem.toolbox().evaluate([1, 2, 3])
    (14.0,)
    """

    def __init__(
        self,
        f: Callable[[Array], Any],
        bounds: ArrayLike,
        *,
        vectorized: bool = False,
        integer: ArrayLike = False,
        n_objectives: int = 1,
    ) -> None:
        if not callable(f):
            raise TypeError(f"f must be a function of a vector; got {type(f).__name__}.")
        check_value("n_objectives", n_objectives, Count)
        check_value("vectorized", vectorized, bool)
        self.f = f
        self.genome = Genome.box(bounds, integer=integer)
        self.goal = Goal([-1] * n_objectives)
        self.vectorized = vectorized
        self._dtype = np.int64 if self.genome.integer.all() else np.float64

    def evaluate(self, genes: Array) -> Any:
        return self.f(genes.astype(self._dtype))

    def decode(self, individual: Any) -> Array:
        """Return the vector that `f` is given for this individual."""
        return super().decode(individual).astype(self._dtype)

    def recipe(self, toolbox: Toolbox, strategy: str) -> None:
        if strategy == "de":
            # Clipping piles trials up on the bounds, from where differences cannot move them.
            toolbox.register("vary", make_trials, repair="midpoint")
