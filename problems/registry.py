"""Problems by name."""

from evoframe import problems
from evoframe._support.registry import Registry

# Each makes a Problem from keywords. Those that learn from data take X and y first.
_MAKERS = {name: getattr(problems, name) for name in dir(problems) if name.islower()} | {
    "surface": problems.ResponseSurfaceProblem,
    "memetic_surface": problems.MemeticSurfaceProblem,
    "elm": problems.ELMProblem,
    "adaptive_elm": problems.AdaptiveELMProblem,
}
PROBLEMS = Registry("problem", "evoframe.problems", _MAKERS)
