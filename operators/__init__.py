"""Operators, the decorators that make new ones, and strategies.

Register any of them the DEAP way, with parameters by keyword::

    toolbox.register("mate", sbx, eta=10)

Each also works outside `evolve`, as an ordinary DEAP operator. There it may need what the run
would have told it: ``bounds=``, ``progress=`` (a number or a function) or ``problem=``.
"""

from evoframe._support.parameters import Range
from evoframe.core.functions import vectorized_constraints
from evoframe.operators.acceptance import (
    accept_cs2,
    accept_greedy,
    accept_pareto,
    accept_smaller_weights,
)
from evoframe.operators.composition import chain, on_block
from evoframe.operators.crossover import blx, sbx, uniform_crossover, weighted_blx
from evoframe.operators.differential import (
    best_1,
    binomial,
    current_to_pbest_1,
    exponential,
    keep_accepted,
    make_trials,
    rand_1,
)
from evoframe.operators.initialization import uniform_genes
from evoframe.operators.mixed import mixed_crossover, mixed_mutation
from evoframe.operators.mutation import GenerationClock, bit_flip, gaussian, non_uniform, polynomial
from evoframe.operators.permutation import (
    insertion,
    inversion,
    order_crossover,
    partially_matched,
    swap,
)
from evoframe.operators.registry import configure
from evoframe.operators.selection import crowded_tournament, random_selection, tournament
from evoframe.operators.strategies.cma import cma_sample, cma_start, cma_update
from evoframe.operators.strategies.islands import islands
from evoframe.operators.strategies.nsga import (
    keep_niches,
    polynomial_and_reset,
    reference_directions,
)
from evoframe.operators.strategies.registry import use_strategy
from evoframe.operators.strategies.shade import (
    lshade_start,
    lshade_survival,
    lshade_trials,
    shade_survival,
    shade_trials,
    weighted_pbest_1,
)
from evoframe.operators.strategies.surrogate import (
    surrogate_start,
    surrogate_survive,
    surrogate_vary,
)
from evoframe.operators.survival import keep_best, keep_fronts, keep_offspring, keep_selected
from evoframe.operators.term_search import (
    add_term,
    drop_term,
    grown_models,
    local_search,
    mix_terms,
    refit,
    reshape_term,
    swap_term,
)
from evoframe.operators.variation import copy_cross_mutate, cross_and_mutate, shuffle_cross_mutate

# isort: split
# Last, so that these names mean the decorators, and not the modules that are named after them.
from evoframe.core.decorators import (
    acceptance,
    crossover,
    donor,
    initialization,
    mutation,
    recombination,
    selection,
    start,
    survival,
    variation,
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
    "chain",
    "cma_sample",
    "cma_start",
    "cma_update",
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
    "insertion",
    "inversion",
    "islands",
    "keep_accepted",
    "keep_best",
    "keep_fronts",
    "keep_niches",
    "keep_offspring",
    "keep_selected",
    "local_search",
    "lshade_start",
    "lshade_survival",
    "lshade_trials",
    "make_trials",
    "mix_terms",
    "mixed_crossover",
    "mixed_mutation",
    "mutation",
    "non_uniform",
    "on_block",
    "order_crossover",
    "partially_matched",
    "polynomial",
    "polynomial_and_reset",
    "rand_1",
    "random_selection",
    "recombination",
    "reference_directions",
    "refit",
    "reshape_term",
    "sbx",
    "selection",
    "shade_survival",
    "shade_trials",
    "shuffle_cross_mutate",
    "start",
    "surrogate_start",
    "surrogate_survive",
    "surrogate_vary",
    "survival",
    "swap",
    "swap_term",
    "tournament",
    "uniform_crossover",
    "uniform_genes",
    "use_strategy",
    "variation",
    "vectorized_constraints",
    "weighted_blx",
    "weighted_pbest_1",
]
