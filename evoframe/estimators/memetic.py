"""From a surface estimator's parameters and table to the memetic method's problem."""

import re
from numbers import Integral
from typing import Any
from unicodedata import digit

from evoframe._support.messages import suggest
from evoframe.estimators.encoding.columns import Category, Number
from evoframe.estimators.encoding.encoder import Encoding
from evoframe.estimators.training import Training
from evoframe.problems import MemeticSurfaceProblem
from evoframe.problems.surface.basis import UnusableColumnError
from evoframe.problems.surface.factors import SHAPES


def memetic_problem(
    parameters: dict[str, Any], training: Training, seed: int
) -> MemeticSurfaceProblem:
    """Pose the search over the table's own columns, in their own units."""
    encoding, is_quantity = training.encoding, training.target.classes is None
    X, weights = encoding.unscaled(training.table), training.weights

    shapes, link = parameters["shapes"], parameters.get("link", "identity")
    is_polynomial = shapes is None and parameters["degree"] != "auto"
    if shapes is None:
        shapes = ["linear"] if is_polynomial else SHAPES
    if link == "auto" and (is_polynomial or parameters["full_degree"]):
        link = "identity"
    names = [column.name for column in encoding.inputs]
    force = () if parameters["force"] is None else parameters["force"]
    shared = ("degree", "simplicity", "max_terms", "full_degree", "extrapolate")
    try:
        return MemeticSurfaceProblem(
            X,
            training.y,
            task="regression" if is_quantity else "classification",
            sample_weight=weights,
            row_groups=training.groups,
            seed=seed,
            shapes=shapes,
            categories=[at for at, c in enumerate(encoding.inputs) if isinstance(c, Category)],
            dates=[at for at, c in enumerate(encoding.inputs) if isinstance(c, Number) and c.part],
            link=link,
            force=[_trends(_positions(entry, names), encoding) for entry in force],
            **{name: parameters[name] for name in shared},
        )
    except UnusableColumnError as error:
        raise UnusableColumnError(error.column, names[error.column]) from None


def _trends(positions: list[int], encoding: Encoding) -> list[int]:
    """A column of dates stands for its trend."""
    trends = {
        column.source: at
        for at, column in enumerate(encoding.inputs)
        if isinstance(column, Number) and column.part
    }
    return [trends.get(encoding.inputs[at].name, at) for at in positions]


def _positions(entry: Any, names: list[str]) -> list[int]:
    """The columns of one entry of `force`: a name, a position, ``"a*b^2"``, or a list of them."""
    if isinstance(entry, Integral):
        if not 0 <= int(entry) < len(names):
            raise ValueError(f"force names column {entry}, but X has {len(names)} columns.")
        return [int(entry)]
    if not isinstance(entry, str):
        return [position for part in entry for position in _positions(part, names)]
    if entry in names:
        return [names.index(entry)]
    if power := re.fullmatch(r"([^*·]+?)\s*(?:(?:\^|\*\*)\s*([1-9])|([²³⁴]))", entry):
        return _positions(power[1], names) * digit(power[2] or power[3])
    if len(parts := re.split(r"(?<!\*)[*·](?!\*)", entry)) > 1:
        return _positions([part.strip() for part in parts], names)
    raise ValueError(f"force names {entry!r}, which is not a column of X. {suggest(entry, names)}")
