"""Differential evolution."""

from deap.base import Toolbox

from evoframe.operators.acceptance import accept_greedy
from evoframe.operators.differential import binomial, keep_accepted, make_trials, rand_1


def de(toolbox: Toolbox) -> None:
    """Differential evolution, rand/1/bin."""
    toolbox.register("vary", make_trials)
    toolbox.register("survive", keep_accepted)
    toolbox.register("donor", rand_1)
    toolbox.register("recombine", binomial)
    toolbox.register("accept", accept_greedy)
