"""The schemes of DEAP's own algorithms, for toolboxes that name no strategy."""

from copy import copy
from typing import Any

from deap import tools
from deap.base import Toolbox

from evoframe.core.operator import Registration
from evoframe.core.validation import STEPS
from evoframe.operators.survival import keep_offspring, keep_selected
from evoframe.operators.variation import cross_and_mutate, shuffle_cross_mutate


def completed(toolbox: Toolbox, cxpb: float | None, mutpb: float | None) -> Toolbox:
    """Return the toolbox if it has a strategy, and else a copy with DEAP's classic scheme."""
    if not isinstance(toolbox, Toolbox):
        raise TypeError(
            f"evolve takes a deap.base.Toolbox, such as problem.toolbox(); "
            f"got {type(toolbox).__name__}."
        )
    rates = {name: rate for name, rate in (("cxpb", cxpb), ("mutpb", mutpb)) if rate is not None}
    if any(hasattr(toolbox, step) for step in STEPS):
        if rates:
            raise ValueError(
                "cxpb and mutpb are for a classic toolbox, and this one has its own strategy. "
                "Register `vary` again with the rates you want."
            )
        return toolbox
    classic = copy(toolbox)
    if _chooses_survivors(getattr(toolbox, "select", None)):
        classic.register("vary", shuffle_cross_mutate, **rates)
        classic.register("survive", keep_selected)
    else:
        classic.register("vary", cross_and_mutate, **rates)
        classic.register("survive", keep_offspring)
    return classic


def _chooses_survivors(select: Any) -> bool:
    """Asked for all of a population, as `eaSimple` asks, these would select nothing away."""
    function = Registration.of(select).innermost
    stock = (tools.selNSGA2, tools.selNSGA3, tools.selSPEA2, tools.selBest)
    return function in stock or isinstance(function, tools.selNSGA3WithMemory)
