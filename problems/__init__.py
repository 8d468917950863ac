"""Problems: each gives a genome and its evaluation, and makes a toolbox for any strategy."""

from typing import TYPE_CHECKING, Any

from evoframe._support import lazy
from evoframe.problems.base import Problem
from evoframe.problems.benchmarks import (
    ackley,
    dtlz1,
    dtlz2,
    dtlz3,
    dtlz4,
    dtlz5,
    dtlz6,
    dtlz7,
    rastrigin,
    rosenbrock,
    sphere,
    zdt1,
    zdt2,
    zdt3,
)
from evoframe.problems.function import FunctionProblem
from evoframe.problems.program import Program

if TYPE_CHECKING:
    from evoframe.problems.elm.adaptive import AdaptiveELMProblem
    from evoframe.problems.elm.network import Network
    from evoframe.problems.elm.paper import ELMProblem
    from evoframe.problems.surface.memetic import MemeticSurfaceProblem
    from evoframe.problems.surface.model import Surface
    from evoframe.problems.surface.paper import ResponseSurfaceProblem

# The models of tables load on first use, so that `minimize` imports none of them.
_HOMES = {
    "elm.adaptive": ("AdaptiveELMProblem",),
    "elm.network": ("Network",),
    "elm.paper": ("ELMProblem",),
    "surface.memetic": ("MemeticSurfaceProblem",),
    "surface.model": ("Surface",),
    "surface.paper": ("ResponseSurfaceProblem",),
}

__all__ = [  # noqa: RUF022
    "Problem", "FunctionProblem", "Program",
    "ResponseSurfaceProblem", "MemeticSurfaceProblem", "Surface",
    "ELMProblem", "AdaptiveELMProblem", "Network",
    "sphere", "rosenbrock", "rastrigin", "ackley", "zdt1", "zdt2", "zdt3",
    "dtlz1", "dtlz2", "dtlz3", "dtlz4", "dtlz5", "dtlz6", "dtlz7",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    return lazy.find(__name__, _HOMES, name)


def __dir__() -> list[str]:
    return __all__
