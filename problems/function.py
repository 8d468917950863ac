"""A user's function as a problem, and the answer to it in SciPy's form."""

import math
import reprlib
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, partial
from types import SimpleNamespace
from typing import Any

import numpy as np
from deap.base import Toolbox
from numpy.typing import ArrayLike
from scipy.optimize import OptimizeResult

from evoframe._support.annotations import Array, Count, Natural, NonNegative, check_value
from evoframe._support.messages import warn
from evoframe._support.randomness import borrowed_globals, generator
from evoframe.core import Genome, Goal, Population, Result
from evoframe.core.functions import ReturnValueError, RowFunction, as_constraints, detached
from evoframe.core.population import CONSTRAINTS
from evoframe.operators import make_trials, mixed_crossover, mixed_mutation, uniform_genes
from evoframe.operators.initialization import around_start
from evoframe.problems.base import Problem
from evoframe.problems.constraints import Constraint, Projection
from evoframe.space import Space

_HOW_TO_SAY = (
    "Give a list with a (low, high) tuple for each variable, as list(zip(lows, highs)) makes it, "
    "or scipy.optimize.Bounds(lows, highs)."
)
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
        A function's values are at most 0 where they are met. With ``keep_feasible=True``, `f` is
        never called where that constraint is broken.
    n_constraints : int
        With some, `f` returns a pair: its value, and a list of so many constraints' values.
    equality_tolerance : float, optional
        How far an equality may be missed. By default it follows the constraint's own scale.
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

    scales_constraints = projects_equalities = True
    _takes_rows = False  # which `f` shows by taking a batch that isn't square

    def __init__(
        self,
        f: Callable[[Any], Any] | None,
        bounds: Any,
        *,
        vectorized: bool = False,
        integer: ArrayLike = False,
        n_objectives: int = 1,
        constraints: Any = None,
        n_constraints: int = 0,
        equality_tolerance: float | None = None,
        x0: Any = None,
    ) -> None:
        if not (f is None or callable(f)):
            raise TypeError(f"f must be a function of a vector; got {type(f).__name__}.")
        check_value("n_objectives", n_objectives, Count)
        check_value("n_constraints", n_constraints, Natural)
        check_value("vectorized", vectorized, bool)
        check_value("equality_tolerance", equality_tolerance, NonNegative | None)
        self.f, self.vectorized, self.goal = f, vectorized, Goal([-1] * n_objectives)
        self.genome, self.start = _read_domain(bounds, x0, integer)
        self.n_constraints = n_constraints
        self.passes_ints = bool(self.genome.integer.all())
        listed = constraints if isinstance(constraints, list | tuple) else [constraints]
        given = (one for one in listed if one is not None)
        self._constraints = [Constraint(one, self, equality_tolerance) for one in given]
        if self._constraints:
            self.constraints = self._constraint_values
        if n_objectives > 1:
            self.strategy = "nsga2" if n_objectives == 2 else "nsga3"
        elif self.genome.permutations:
            self.strategy = "mu_plus_lambda"

    @property
    def space(self) -> Space:
        """The variables by name, which in a box are ``x0``, ``x1`` and so on."""
        return self.genome if isinstance(self.genome, Space) else Space.of_box(self.genome)

    @property
    def n_points(self) -> float:  # type: ignore[override]
        """How many points there are; infinity unless every variable is discrete."""
        genome = self.genome
        if isinstance(genome, Space):
            return genome.n_points
        if not (genome.bounded and (genome.integer | (genome.low == genome.high)).all()):
            return math.inf
        return min(math.prod((genome.high - genome.low + 1).tolist()), 2.0**63)

    @cached_property
    def widths(self) -> Array:
        """How far the first individuals spread in each variable."""
        return np.ptp(self.sample(64), axis=0)

    @cached_property
    def project(self) -> Projection | None:
        """What moves points onto the constraints before they are evaluated, if any are to be."""
        held = [c for c in self._constraints if (c.kept | c.equal & self.projects_equalities).any()]
        return Projection(self, held) if held else None

    def evaluate(self, genes: Array) -> Any:
        """Call `f` on rows of genes, or on one row unless the problem is vectorised."""
        if self.f is None:
            raise ValueError("This problem has no function. Give it one, or use ask and tell.")
        if genes.ndim == 1 or self._takes_rows or len(batches := self.batches(genes)) == 1:
            returned = self.f(self.argument(genes))
            if genes.ndim == 2 and not self.deterministic:
                self._takes_rows = True
            return self._with_constraints(returned, genes) if self.n_constraints else returned
        own = SimpleNamespace(evaluate=partial(FunctionProblem.evaluate, self), goal=self.goal)
        (first, columns), (last, more) = map(RowFunction(own).batch, batches)
        return np.vstack([first, last]), {k: np.concatenate([columns[k], more[k]]) for k in more}

    def decode(self, individual: Any) -> Any:
        """Return the vector or the dict that `f` is given for this individual."""
        return self.argument(super().decode(individual))

    def argument(self, genes: Array) -> Any:
        """Return what `f` is given for one row of genes, or for many."""
        if isinstance(self.genome, Space):
            return self.genome.point(genes)
        return genes.astype(np.int64 if self.passes_ints else float)

    def batches(self, genes: Array) -> list[Array]:
        """Split a square batch, on which a function of columns would pass for one of rows."""
        square = 1 < len(genes) == genes.shape[1] and type(self.genome) is Genome
        return [genes[:-1], genes[-1:]] if square and not self.deterministic else [genes]

    def sample(self, n: int) -> Array:
        """Draw the genes of `n` points as a first population is drawn, always the same ones."""
        if self.start is None and not self.genome.bounded:
            raise ValueError("Some variables lack finite bounds. Give a starting point x0.")
        draw = self.parts().get("individual", partial(uniform_genes, problem=self))
        with borrowed_globals(generator(0)):
            return self.genome.to_array([draw() for _ in range(n)])

    def parts(self) -> dict[str, Any]:
        """Return the operators for a starting point, choices and permutations, if there are any."""
        parts: dict[str, Any] = {}
        if self.start is not None:
            parts["individual"] = partial(around_start, start=self.start, problem=self)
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

    def _with_constraints(self, returned: Any, genes: Array) -> tuple[Any, dict[str, Array]]:
        """Part the pair that `f` returned into its objectives and a column of its constraints."""
        k, rows = self.n_constraints, genes.shape[:-1]
        failed = isinstance(returned, float) and math.isnan(returned)
        pair = (returned, returned) if failed else returned
        if isinstance(pair, tuple | list) and len(pair) == 2:
            value, given = pair
            given = np.transpose(given) if rows and isinstance(given, tuple | list) else given
            values = as_constraints(given if rows else [given], len(genes) if rows else 1)
            if values.shape[1] == k or np.isnan(values).all():
                return detached(value), {CONSTRAINTS: np.resize(values, (*rows, k))}
        raise ReturnValueError(
            f"With n_constraints={k}, f must return a pair: its value, and a list of {k} "
            f"constraint value(s). It returned {reprlib.repr(returned)}."
        )

    def _constraint_values(self, genes: Array) -> Array:
        parts = [one.values(np.atleast_2d(genes)) for one in self._constraints]
        # One that fails may give a lone NaN in place of its several values. That stands for all.
        failed = [part for part in parts if part.size and np.isnan(part).all()]
        values = failed[0] if failed else np.hstack(parts)
        return values if genes.ndim == 2 else values[0]


def _read_domain(bounds: Any, x0: Any, integer: ArrayLike) -> tuple[Genome, Array | None]:
    """Return the genome, and the genes of the starting point if there is one."""
    if isinstance(bounds, Mapping):
        if np.any(integer):
            raise ValueError("In a named space, make a variable whole with Integer(low, high).")
        space = Space(bounds)
        return space, None if x0 is None else space.genes_of(x0)
    try:
        start = None if x0 is None else np.array(x0, dtype=float, ndmin=1)
    except (TypeError, ValueError):
        start = np.empty(0)
    if start is not None and (start.ndim != 1 or not start.size or not np.isfinite(start).all()):
        raise ValueError("x0 must be a flat list of finite numbers, one for each variable.")
    if bounds is None and start is None:
        raise ValueError("Give bounds, such as [(-5, 5)] * 10, or a starting point x0, or both.")
    bounds = list(bounds) if isinstance(bounds, Iterator) else bounds
    genome = Genome.box(_pairs(bounds, start), integer=integer)
    if start is not None:
        if len(start) != genome.size:
            raise ValueError(f"x0 has {len(start)} values for {genome.size} pairs of bounds.")
        for place in np.flatnonzero((start < genome.low) | (start > genome.high))[:1]:
            raise ValueError(f"x0[{place}] = {start[place]:g} lies outside its bounds.")
        start = genome.rounded(start)
    return genome, start


def _pairs(bounds: Any, start: Array | None) -> Any:
    """Return a (low, high) row for each variable. `Genome.box` refuses what cannot be read."""
    if bounds is None or hasattr(bounds, "lb"):
        ends = (-np.inf, np.inf) if bounds is None else (bounds.lb, bounds.ub)
        return np.column_stack(np.broadcast_arrays(*ends, [0] if start is None else start)[:2])
    try:
        table = np.array(bounds, dtype=object)
        if table.ndim == 2 and table.shape[1] == 2:  # None is no bound, as in SciPy
            table = np.where(np.equal(table, np.array(None)), [-np.inf, np.inf], table)
        table = table.astype(float)
    except (TypeError, ValueError):
        return bounds
    if table.ndim != 2 or len(table) != 2:
        return table
    # In two dimensions, (lows, highs) has the very shape of two (low, high) pairs.
    tuples = all(isinstance(row, tuple) for row in bounds)
    arrays = isinstance(bounds, tuple | list) and isinstance(bounds[0], np.ndarray)
    # Lows and highs may be equal for a fixed variable, but hardly for both.
    no_box = (table[0] > table[1]).any() or (table[0] == table[1]).sum() > arrays
    if table.shape[1] == 2 and ((tuples and isinstance(bounds, list)) or no_box):
        return table
    unlike_pairs = table.shape[1] != 2 or arrays or (isinstance(bounds, tuple) and not tuples)
    if unlike_pairs or (table[:, 0] >= table[:, 1]).any():
        raise ValueError(f"bounds looks like a pair (lows, highs). {_HOW_TO_SAY}")
    warn(f"bounds is read as two (low, high) pairs, and not as (lows, highs). {_HOW_TO_SAY}")
    return table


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
