"""Until `minimize` reads `FunctionProblem.n_points`."""

from types import SimpleNamespace
from typing import Any

from evoframe.problems.function import FunctionProblem


def count_points(genome: Any) -> float:
    return vars(FunctionProblem)["n_points"].fget(SimpleNamespace(genome=genome))
