"""Problems: each gives a genome and its evaluation, and makes a toolbox for any strategy."""

from evoframe.problems.base import Problem
from evoframe.problems.elm import ELMProblem
from evoframe.problems.elm_adaptive import AdaptiveELMProblem
from evoframe.problems.elm_network import Network
from evoframe.problems.function import FunctionProblem
from evoframe.problems.memetic import MemeticSurfaceProblem
from evoframe.problems.polynomial import Surface
from evoframe.problems.standard import ackley, rastrigin, rosenbrock, sphere, zdt1, zdt2, zdt3
from evoframe.problems.surface import ResponseSurfaceProblem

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
    "rastrigin",
    "rosenbrock",
    "sphere",
    "zdt1",
    "zdt2",
    "zdt3",
]
