"""A user's own function, over a box or a named space."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from deap.base import Toolbox
from numpy.typing import ArrayLike

from evoframe._support.arrays import Array
from evoframe._support.parameters import Count, NonNegative, check_value
from evoframe.core.genome.numeric import Genome
from evoframe.core.genome.objects import as_objects
from evoframe.core.goal import Goal
from evoframe.operators import make_trials, mixed_crossover, mixed_mutation
from evoframe.operators.initialization import around_start
from evoframe.problems.base import Problem
from evoframe.problems.bounds import read_domain
from evoframe.problems.constraints import read_constraints
from evoframe.space import Integer, Real, Space


class FunctionProblem(Problem):
    """Minimise a function, with a toolbox of your own choosing or by ask and tell.

    `evoframe.minimize` does the same in one call.

    Parameters
    ----------
    f : callable or None
        Takes a 1-D array, or a dict in a named space, and returns a number or one for each
        objective. For ask and tell it may be None.
    bounds : list of (low, high), scipy.optimize.Bounds, dict or None
        One pair for each variable, or a dict of the variables in `evoframe.space`.
    vectorized : bool
        Whether `f` and the constraints take many points instead: an array of shape
        (n, variables), or a dict of arrays with n rows. They return shape (n,) or (n, values).
        Each row is a point, where SciPy has each column.
    integer : bool or list of bool
        Which variables are whole numbers. If all are, `f` gets an integer array.
    n_objectives : int
        All of them are minimised.
    constraints : callable, NonlinearConstraint, LinearConstraint or a list of these, optional
        A function's values are at most 0 where they are met.
    equality_tolerance : float
        How far an equality may be missed.
    x0 : array or dict, optional
        The first individual. Variables without bounds are drawn around it.

    Examples
    --------
    >>> problem = FunctionProblem(lambda x: (x**2).sum(), [(-5, 5)] * 3)
    >>> problem.toolbox().evaluate([1, 2, 3])
    (14.0,)
    >>> from evoframe.space import Choice, Integer
    >>> space = {"kernel": Choice(["rbf", "poly"]), "degree": Integer(2, 5)}
    >>> FunctionProblem(None, space).decode([1, 3])
    {'kernel': 'poly', 'degree': 3}
    """

    def __init__(
        self,
        f: Callable[[Any], Any] | None,
        bounds: Any,
        *,
        vectorized: bool = False,
        integer: ArrayLike = False,
        n_objectives: int = 1,
        constraints: Any = None,
        equality_tolerance: float = 1e-6,
        x0: Any = None,
    ) -> None:
        if not (f is None or callable(f)):
            raise TypeError(f"f must be a function of a vector; got {type(f).__name__}.")
        check_value("n_objectives", n_objectives, Count)
        check_value("vectorized", vectorized, bool)
        check_value("equality_tolerance", equality_tolerance, NonNegative)
        self.f = f
        self.genome, self._start = read_domain(bounds, x0, integer)
        self.goal = Goal([-1] * n_objectives)
        self.vectorized = vectorized
        self._dtype = np.int64 if self.genome.integer.all() else np.float64
        self._constraints = read_constraints(constraints, equality_tolerance)
        if self._constraints:
            self.constraints = self._constraint_values
        if self.genome.permutations and n_objectives == 1:
            self.strategy = "mu_plus_lambda"

    def evaluate(self, genes: Array) -> Any:
        """Call `f` on rows of genes, or on one row unless the problem is vectorised."""
        if self.f is None:
            raise ValueError("This problem has no function. Give it one, or use ask and tell.")
        return self.f(self._argument(genes))

    def decode(self, individual: Any) -> Any:
        """Return the vector or the dict that `f` is given for this individual."""
        return self._argument(super().decode(individual))

    def to_columns(self, genes: Array) -> dict[str, Array]:
        """Return rows of genes as a table: a column of values for each variable.

        Without names, the variables are ``x0``, ``x1`` and so on. Those within an option have
        dotted names, such as ``model.depth``, and are empty where it isn't chosen.
        """
        if isinstance(self.genome, Space):
            return self.genome.to_columns(genes)
        columns = zip(genes.T, self.genome.integer, strict=True)
        return {f"x{i}": a.astype(int if whole else float) for i, (a, whole) in enumerate(columns)}

    def from_columns(self, table: Any, *, strict: bool = True) -> Array:
        """Return the genes of a table such as `to_columns` makes, also one read back from a file.

        Other columns are ignored. A row that is no point of the space raises `ValueError`, or
        becomes a row of NaN if `strict` is False.
        """
        space = self.genome if isinstance(self.genome, Space) else _named(self.genome)
        cells = {str(name): _cells(table[name]) for name in table}
        variables = space.variables()
        for name, (_, columns) in variables.items():
            if not columns & cells.keys():
                raise ValueError(
                    f"The table has no column for the variable {name!r}: it needs "
                    f"{sorted(columns)}, and has {list(cells)}."
                )
        genes, misfits = space.from_columns(cells, len(next(iter(cells.values()))))
        for name, rows in misfits.items():
            if strict and rows.any():
                row, (variable, columns) = rows.argmax(), variables[name]
                shown = (f"{c} = {cells[c].item(row)!r}" for c in cells if c in columns)
                raise ValueError(
                    f"Row {row + 1} of the table has {', '.join(shown)}, which is not in "
                    f"{variable!r}. Correct it, leave it out, or widen the space."
                )
            genes[rows] = np.nan
        return genes

    def parts(self) -> dict[str, Any]:
        """Return the operators for a starting point, choices and permutations, if there are any."""
        parts: dict[str, Any] = {}
        if self._start is not None:
            parts["individual"] = partial(around_start, start=self._start, problem=self)
        if self.genome.permutations or self.genome.categorical.any() or not self.genome.bounded:
            parts |= {"mate": mixed_crossover, "mutate": mixed_mutation}
        return parts

    def recipe(self, toolbox: Toolbox, strategy: str) -> None:
        """Keep differential evolution off the bounds, from where differences cannot move trials."""
        if strategy == "de":
            toolbox.register("vary", make_trials, repair="midpoint")

    def toolbox(self, strategy: Any = None) -> Toolbox:
        """Make a toolbox, as `Problem.toolbox` does. Without `f`, it has no `evaluate`."""
        toolbox = super().toolbox(strategy)
        if self.f is None and type(self).evaluate is FunctionProblem.evaluate:
            toolbox.unregister("evaluate")
        return toolbox

    def _argument(self, genes: Array) -> Any:
        if not isinstance(self.genome, Space):
            return genes.astype(self._dtype)
        return self.genome.point(genes) if genes.ndim == 1 else self.genome.points(genes)

    def _constraint_values(self, genes: Array) -> Array:
        n_rows = len(genes) if genes.ndim == 2 else None
        parts = [one.values(self._argument(genes), n_rows) for one in self._constraints]
        # One that fails may give a lone NaN in place of its several values. That stands for all.
        failed = [part for part in parts if part.size and np.isnan(part).all()]
        values = failed[0] if failed else np.hstack(parts)
        return values if n_rows else values[0]


def _named(box: Genome) -> Space:
    variables = [
        Integer(*(int(end) if np.isfinite(end) else end for end in ends)) if whole else Real(*ends)
        for whole, *ends in zip(box.integer, box.low.tolist(), box.high.tolist(), strict=True)
    ]
    return Space({f"x{place}": variable for place, variable in enumerate(variables)})


def _cells(column: Any) -> Array:
    return as_objects(column) if isinstance(column, list | tuple) else np.asarray(column)
