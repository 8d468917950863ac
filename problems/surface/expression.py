"""The one form in which an equation is evaluated, printed and exported."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from evoframe._support.arrays import Array


class Expr(NamedTuple):
    """An operation of `_OPERATIONS` on expressions and floats, or a reading of a column.

    ``number(column)`` is the cell, or the column's fill if it is blank. ``missing(column)`` is 1
    where it is blank. ``levels(column, levels, unseen)`` is 1 at these levels, and `unseen` at an
    unknown one. The edges of a "clip" are floats, and may be infinite.
    """

    op: str
    args: tuple[Any, ...]


_OPERATIONS: dict[str, Callable[..., Any]] = {
    "add": lambda *terms: sum(terms),
    "mul": lambda *factors: math.prod(factors),
    "sub": np.subtract,
    "div": np.divide,
    "pow": np.power,
    "log": np.log,
    "exp": np.exp,
    "clip": lambda x, low, high: np.minimum(np.maximum(x, low), high),
    "greater": lambda x, knot: (x > knot).astype(float),
}
# How plain text writes each piece. Other notations give the same keys.
TEXT = {
    "add": "{} + {}",
    "sub": "{} − {}",
    "div": "{}/{}",
    "pow": "{}^{}",
    "log": "log({})",
    "clip": "max({1}, {0})",
    "greater": "[{} > {}]",
    "level": "[{} = {}]",
    "levels": "[{} in {{{}}}]",
    "missing": "[{} is missing]",
    "times": "·",
    "minus": "−",
}


def clipped(x: Any, low: float = -math.inf, high: float = math.inf) -> Any:
    """The expression `x`, held within any edge that is finite."""
    return Expr("clip", (x, low, high)) if math.isfinite(low) or math.isfinite(high) else x


def evaluate(node: Any, X: Array | None = None, fills: Mapping[int, float] | None = None) -> Any:
    """An expression's value in each row of `X`, where a blank is NaN and an unknown level is −1."""
    if not isinstance(node, Expr):
        return node
    if node.op in _OPERATIONS:
        return _OPERATIONS[node.op](*(evaluate(one, X, fills) for one in node.args))
    assert X is not None and fills is not None
    cells = X[:, (column := node.args[0])]
    if node.op == "number":
        return np.where(np.isnan(cells), fills[column], cells) if column in fills else cells
    if node.op == "missing":
        return np.isnan(cells).astype(float)
    return sum((cells == level for level in node.args[1]), (cells < 0) * node.args[2])


def write(node: Any, name: str, levels: list[str], number: Any, notation: Any = TEXT) -> str:
    """Write one factor for people, given its column's `name` and `levels` as they are written."""

    def bare(node: Any) -> str:
        if not isinstance(node, Expr):
            return number(node) if math.isfinite(node) else ""
        if node.op == "number":
            return name
        if node.op in ("missing", "levels"):
            form = "level" if len(levels) == 1 else node.op
            return notation[form].format(name, ", ".join(levels))
        return notation[node.op].format(*map(enclosed if node.op == "div" else bare, node.args))

    def enclosed(node: Any) -> str:
        is_sum = isinstance(node, Expr) and node.op in ("add", "sub")
        return f"({bare(node)})" if is_sum else bare(node)

    return enclosed(node)
