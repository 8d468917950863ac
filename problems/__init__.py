"""Problems: each gives a genome and its evaluation, and makes a toolbox for any strategy."""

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
from evoframe.problems.elm.adaptive import AdaptiveELMProblem
from evoframe.problems.elm.network import Network
from evoframe.problems.elm.paper import ELMProblem
from evoframe.problems.function import FunctionProblem
from evoframe.problems.surface.memetic import MemeticSurfaceProblem
from evoframe.problems.surface.model import Surface
from evoframe.problems.surface.paper import ResponseSurfaceProblem

__all__ = [
    "AdaptiveELMProblem",
    "ELMProblem",
    "FunctionProblem",
    "MemeticSurfaceProblem",
    "Network",
    "Problem",
    "ResponseSurfaceProblem",
    "Surface",
    "ackley",
    "dtlz1",
    "dtlz2",
    "dtlz3",
    "dtlz4",
    "dtlz5",
    "dtlz6",
    "dtlz7",
    "rastrigin",
    "rosenbrock",
    "sphere",
    "zdt1",
    "zdt2",
    "zdt3",
]
