"""Operators, the decorators that make new ones, and strategies.

Register any of them the DEAP way, with parameters by keyword::

    toolbox.register("mate", sbx, eta=10)

Each also works outside `evolve`, as an ordinary DEAP operator. There it may need what the run
would have told it: ``bounds=``, ``progress=`` (a number or a function) or ``problem=``.
"""

from evoframe.core.kinds import (
    acceptance,
    crossover,
    donor,
    initialization,
    mutation,
    recombination,
    selection,
    survival,
    variation,
)
from evoframe.core.parameters import Range
from evoframe.operators.acceptance_rules import (
    accept_cs2,
    accept_greedy,
    accept_pareto,
    accept_smaller_weights,
)
from evoframe.operators.catalogue import configure
from evoframe.operators.clock import GenerationClock
from evoframe.operators.crossovers import blx, sbx, uniform_crossover, weighted_blx
from evoframe.operators.differential import (
    best_1,
    binomial,
    current_to_pbest_1,
    exponential,
    keep_accepted,
    make_trials,
    rand_1,
)
from evoframe.operators.mutations import bit_flip, gaussian, non_uniform, polynomial
from evoframe.operators.sampling import uniform_genes
from evoframe.operators.schemes import (
    copy_cross_mutate,
    cross_and_mutate,
    keep_best,
    keep_fronts,
    keep_offspring,
    keep_selected,
    shuffle_cross_mutate,
)
from evoframe.operators.selections import crowded_tournament, random_selection, tournament
from evoframe.operators.shade import shade_survival, shade_trials
from evoframe.operators.strategies import use_strategy
from evoframe.operators.term_search import (
    add_term,
    drop_term,
    grown_models,
    local_search,
    mix_terms,
    refit,
    swap_term,
)

__all__ = [
    "GenerationClock",
    "Range",
    "accept_cs2",
    "accept_greedy",
    "accept_pareto",
    "accept_smaller_weights",
    "acceptance",
    "add_term",
    "best_1",
    "binomial",
    "bit_flip",
    "blx",
    "configure",
    "copy_cross_mutate",
    "cross_and_mutate",
    "crossover",
    "crowded_tournament",
    "current_to_pbest_1",
    "donor",
    "drop_term",
    "exponential",
    "gaussian",
    "grown_models",
    "initialization",
    "keep_accepted",
    "keep_best",
    "keep_fronts",
    "keep_offspring",
    "keep_selected",
    "local_search",
    "make_trials",
    "mix_terms",
    "mutation",
    "non_uniform",
    "polynomial",
    "rand_1",
    "random_selection",
    "recombination",
    "refit",
    "sbx",
    "selection",
    "shade_survival",
    "shade_trials",
    "shuffle_cross_mutate",
    "survival",
    "swap_term",
    "tournament",
    "uniform_crossover",
    "uniform_genes",
    "use_strategy",
    "variation",
    "weighted_blx",
]
