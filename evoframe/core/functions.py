"""Objectives and constraints that work on arrays of genes, and the reading of their values."""

from collections.abc import Callable, Mapping, Set
from itertools import chain
from types import SimpleNamespace
from typing import Any

import numpy as np

from evoframe._support.annotations import Array

Measured = tuple[Any, Mapping[str, Any]]  # values, and any extra columns that came with them

_NUMBERS = {int, float, np.float64}


class ReturnValueError(ValueError):
    """A function's values have the wrong form. That is no failed evaluation, and ends any run."""


class RowFunction:
    """A problem's `evaluate` or `constraints` as a DEAP callable. The loop calls it on arrays."""

    def __init__(self, problem: Any, method: str = "evaluate") -> None:
        self.problem, self.__name__ = problem, method

    def __call__(self, individual: Any) -> tuple[float, ...]:
        genome = self.problem.genome
        genes = genome.to_array([individual])[0] if genome else np.array(individual)
        values, columns = self.one(genes)
        if columns:
            getattr(individual, "columns", {}).update(columns)
        return tuple(self._read([values], 1)[0].tolist())

    def one(self, genes: Array) -> Measured:
        """Measure one row of genes."""
        if self.problem.vectorized:
            values, columns = self.batch(genes[None])
            return values[0], {name: column[0] for name, column in columns.items()}
        if isinstance(result := getattr(self.problem, self.__name__)(genes.copy()), float):
            return result, {}
        values, columns = _paired(result)
        return detached(values), dict(columns)

    def batch(self, genes: Array) -> Measured:
        """Measure rows of genes in one call."""
        rows = np.array(genes[:, 0].tolist()) if genes.dtype == object else genes
        values, columns = _paired(getattr(self.problem, self.__name__)(rows))
        by_column = isinstance(values, tuple)
        return self._read(np.transpose(values) if by_column else values, len(genes)), columns

    def _read(self, values: Any, n_rows: int) -> Array:
        if self.__name__ == "constraints":
            return as_constraints(values, n_rows)
        return as_objectives(values, n_rows, len(self.problem.goal.weights))


def vectorized_constraints(function: Callable[[Array], Any]) -> Callable[[Any], tuple[float, ...]]:
    """Make constraints on many individuals at once fit the `constraints` slot.

    Parameters
    ----------
    function : callable
        Takes an array with a row of genes for each individual. It returns a row of values for
        each, or a tuple with an array for each constraint. A value is at most 0 where met.

    Examples
    --------
    >>> at_most_three = vectorized_constraints(lambda x: x.sum(axis=1) - 3)
    >>> at_most_three([1, 4])
    (2.0,)
    """
    traits = {"genome": None, "vectorized": True, "deterministic": False}
    return RowFunction(SimpleNamespace(constraints=function, **traits), "constraints")


def _paired(result: Any) -> Measured:
    paired = isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], Mapping)
    return result if paired else (result, {})


def detached(values: Any) -> Any:
    """Copy what a function returned, if its next call might fill the same list or array."""
    return values.copy() if isinstance(values, list | np.ndarray) else values


def as_objectives(values: Any, n_rows: int, n_objectives: int) -> Array:
    """Read one fitness a row, each a number or a tuple of numbers, into an array."""
    try:
        objectives = _as_table(values)
    except (TypeError, ValueError) as error:
        raise ReturnValueError(
            f"Each fitness must be {n_objectives} number(s), one for each objective, and there "
            f"must be one fitness for each individual: {error}. If f also returns constraints, say "
            "how many with n_constraints."
        ) from error
    if n_objectives == 1 and objectives.ndim == 1:
        objectives = objectives[:, None]
    if objectives.shape != (n_rows, n_objectives) and objectives.size == n_rows:
        failed = np.isnan(objectives).all()  # a lone NaN stands for all the objectives
        objectives = np.full((n_rows, n_objectives), np.nan) if failed else objectives
    if objectives.shape != (n_rows, n_objectives) and (n_rows or objectives.size):
        raise ReturnValueError(
            f"The fitness of {n_rows} individual(s) with {n_objectives} objective(s) came with "
            f"shape {objectives.shape}. Return one value for each objective, and from a vectorised "
            "evaluation one row for each individual. For a function, n_objectives says how many. "
            "If it takes a point in each column, as SciPy's do, pass lambda X: f(X.T)."
        )
    return objectives.reshape(n_rows, n_objectives)


def as_constraints(values: Any, n_rows: int) -> Array:
    """Read the values of each individual's constraints into a row of an array."""
    try:
        constraints = _as_table(values, refuse_flags=True)
        if constraints.ndim > 2 or constraints.shape[:1] != (n_rows,):
            turned = constraints.ndim == 2 and constraints.shape[1] == n_rows
            hint = ". Return a row for each, as np.column_stack makes them" if turned else ""
            raise ValueError(f"got shape {constraints.shape} for {n_rows} individual(s){hint}")
    except (TypeError, ValueError) as error:
        raise ReturnValueError(
            "Constraints must give each individual the same count of numbers, each at most 0 "
            f"where it is met: {error}."
        ) from error
    return constraints if constraints.ndim == 2 else constraints[:, None]


def _as_table(values: Any, refuse_flags: bool = False) -> Array:
    if type(values) is not np.ndarray and hasattr(values, "__array__"):
        values = _as_array(values)  # a data frame would iterate over its labels
    if not isinstance(values, np.ndarray):
        if isinstance(values, Mapping | Set | str):
            raise TypeError(f"got a {type(values).__name__}, and not a list in their order")
        # The usual cases, and quick ones: floats, or DEAP's tuples of numbers.
        if (kinds := set(map(type, values))) <= {float, np.float64}:
            return np.array(values, dtype=float)
        even = kinds == {tuple} and len(set(map(len, values))) == 1
        if even and _NUMBERS.issuperset(map(type, numbers := [*chain.from_iterable(values)])):
            return np.array(numbers, dtype=float).reshape(len(values), -1)
        values = [_as_row(value) for value in values]
        if len(widths := set(map(len, values))) == 2:  # a lone NaN stands for a failure of them all
            values = [
                row * max(widths) if len(row) == 1 and row[0] != row[0] else row for row in values
            ]
    if refuse_flags and _has_flags(values):
        raise TypeError("got True or False, and True would count as a violation")
    return np.array(values, dtype=float)


def _has_flags(rows: Any) -> bool:
    if isinstance(rows, np.ndarray):
        return rows.size > 0 and rows.dtype == bool
    return any(not {bool, np.bool_}.isdisjoint(map(type, row)) for row in rows)


def _as_array(values: Any) -> Array:
    masked = isinstance(values, np.ma.MaskedArray)  # a masked value is no measurement
    return values.astype(float).filled(np.nan) if masked else np.asarray(values)


def _as_row(value: Any) -> Any:
    if isinstance(value, float):
        return (value,)
    row = value if isinstance(value, (tuple, list)) else _as_array(value).ravel().tolist()
    if type(None) in map(type, row):  # NumPy would read it as NaN
        raise TypeError("got None, as from a function without `return`")
    return row
