"""Problems by name."""

from evoframe.core.registry import Registry
from evoframe.problems import standard
from evoframe.problems.elm import ELMProblem
from evoframe.problems.elm_adaptive import AdaptiveELMProblem
from evoframe.problems.memetic import MemeticSurfaceProblem
from evoframe.problems.surface import ResponseSurfaceProblem

_FUNCTIONS = ("sphere", "rosenbrock", "rastrigin", "ackley", "zdt1", "zdt2", "zdt3")

# Each makes a Problem from keywords. Those that learn from data take X and y first.
PROBLEMS = Registry(
    "problem",
    "evoframe.problems",
    {
        **{name: getattr(standard, name) for name in _FUNCTIONS},
        "surface": ResponseSurfaceProblem,
        "memetic_surface": MemeticSurfaceProblem,
        "elm": ELMProblem,
        "adaptive_elm": AdaptiveELMProblem,
    },
)
