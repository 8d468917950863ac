"""Non-dominated sorting, for several objectives."""

from deap.base import Toolbox

from evoframe.operators.crossover import sbx
from evoframe.operators.mutation import polynomial
from evoframe.operators.selection import crowded_tournament
from evoframe.operators.strategies.defaults import register_defaults
from evoframe.operators.survival import keep_fronts
from evoframe.operators.variation import cross_and_mutate


def nsga2(toolbox: Toolbox) -> None:
    """NSGA-II, for a front of trade-offs between objectives."""
    toolbox.register("vary", cross_and_mutate, cxpb=0.9, mutpb=1.0)
    toolbox.register("survive", keep_fronts)
    register_defaults(toolbox, select=crowded_tournament, mate=sbx, mutate=polynomial)
