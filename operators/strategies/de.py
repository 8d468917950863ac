"""Differential evolution."""

from deap.base import Toolbox

from evoframe.operators.acceptance import accept_greedy
from evoframe.operators.differential import binomial, keep_accepted, make_trials, rand_1
from evoframe.operators.strategies.defaults import register_defaults


def de(toolbox: Toolbox) -> None:
    """Differential evolution, rand/1/bin."""
    toolbox.register("vary", make_trials)
    toolbox.register("survive", keep_accepted)
    register_defaults(toolbox, donor=rand_1, recombine=binomial, accept=accept_greedy)
