"""Problems by name."""

from evoframe._support.registry import Registry
from evoframe.problems import benchmarks
from evoframe.problems.elm.adaptive import AdaptiveELMProblem
from evoframe.problems.elm.paper import ELMProblem
from evoframe.problems.surface.memetic import MemeticSurfaceProblem
from evoframe.problems.surface.paper import ResponseSurfaceProblem

_FUNCTIONS = ("sphere", "rosenbrock", "rastrigin", "ackley", "zdt1", "zdt2", "zdt3")

# Each makes a Problem from keywords. Those that learn from data take X and y first.
PROBLEMS = Registry(
    "problem",
    "evoframe.problems",
    {
        **{name: getattr(benchmarks, name) for name in _FUNCTIONS},
        **{f"dtlz{number}": getattr(benchmarks, f"dtlz{number}") for number in range(1, 8)},
        "surface": ResponseSurfaceProblem,
        "memetic_surface": MemeticSurfaceProblem,
        "elm": ELMProblem,
        "adaptive_elm": AdaptiveELMProblem,
    },
)
