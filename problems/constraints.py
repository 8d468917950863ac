"""Constraints in SciPy's forms and ours, read into values that are at most 0 where met."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from evoframe._support.arrays import Array
from evoframe.core.functions import as_constraints


class Constraint(NamedTuple):
    """``low ≤ function(x) ≤ high``, where equal ends hold to the tolerance."""

    function: Callable[[Any], Any]
    low: Array
    high: Array
    tolerance: float

    def values(self, x: Any, n_rows: int | None) -> Array:
        """Return a row for each of `n_rows` points, or for the one point if that is None."""
        given = self.function(x)
        if n_rows is None:
            given = [given]
        elif isinstance(given, tuple):
            given = np.transpose(given)
        values = as_constraints(given, n_rows or 1)
        if values.size and np.isnan(values).all():
            return values[:, :1]
        if self.low.size not in (1, values.shape[1]):
            raise ValueError(
                f"A constraint gave {values.shape[1]} value(s) for {self.low.size} pairs of limits."
            )
        slack = np.where(self.low == self.high, self.tolerance, 0)
        # An equality becomes two inequalities: |h| would have a kink just where it is met.
        sides = [
            (sign * (values - np.where(finite, end, 0)) - slack)[
                :, np.resize(finite, values.shape[1])
            ]
            for sign, end in ((1, self.high), (-1, self.low))
            if (finite := np.isfinite(end)).any()
        ]
        return np.hstack(sides) if sides else values[:, :0]


def read_constraints(given: Any, tolerance: float) -> list[Constraint]:
    """Read one constraint or a list of them."""
    several = isinstance(given, list | tuple)
    return [_read(one, tolerance) for one in (given if several else [given]) if one is not None]


def _read(given: Any, tolerance: float) -> Constraint:
    if isinstance(given, Mapping) and given.get("type") in ("eq", "ineq") and "fun" in given:
        function: Callable[[Any], Any] = partial(with_args, given["fun"], given.get("args", ()))
        ends: tuple[Any, Any] = 0, 0 if given["type"] == "eq" else np.inf
    elif hasattr(given, "lb") and (hasattr(given, "fun") or hasattr(given, "A")):
        function = given.fun if hasattr(given, "fun") else partial(_linear, given.A)
        ends = given.lb, given.ub
    elif hasattr(given, "lb"):  # SciPy takes a Bounds as a constraint too
        function, ends = np.asarray, (given.lb, given.ub)
    elif callable(given):
        function, ends = given, (-np.inf, 0)
    else:
        raise TypeError(
            "A constraint is a function whose values are at most 0 where met, or SciPy's "
            f"NonlinearConstraint or LinearConstraint; got {given!r}."
        )
    low, high = np.array(np.broadcast_arrays(*map(np.atleast_1d, ends)), dtype=float)
    if not (low <= high).all():
        raise ValueError("A constraint's lower limit lies above its upper one. Swap them.")
    return Constraint(function, low, high, tolerance)


def with_args(function: Callable[..., Any], args: tuple[Any, ...], x: Any) -> Any:
    return function(x, *args)


def _linear(matrix: Any, x: Any) -> Array:
    if isinstance(x, Mapping):
        raise TypeError("A LinearConstraint needs a vector. In a named space, use a function.")
    return np.asarray(matrix @ x.T).T
