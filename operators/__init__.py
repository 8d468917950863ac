"""Operators, the decorators that make new ones, and strategies.

Register any of them the DEAP way, with parameters by keyword::

    toolbox.register("mate", sbx, eta=10)

Each also works outside `evolve`, as an ordinary DEAP operator. There it may need what the run
would have told it: ``bounds=``, ``progress=`` (a number or a function) or ``problem=``.
"""

from evoframe._support.annotations import Range
from evoframe.core.functions import vectorized_constraints
from evoframe.core.operator import Operator
from evoframe.operators.composition import OPERATORS, chain, configure, on_block
from evoframe.operators.crossover import blx, sbx, uniform_crossover, weighted_blx
from evoframe.operators.differential import (
    accept_cs2,
    accept_greedy,
    accept_pareto,
    accept_smaller_weights,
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
from evoframe.operators.selection import (
    crowded_tournament,
    keep_best,
    keep_fronts,
    keep_offspring,
    keep_selected,
    random_selection,
    tournament,
)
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

__all__ = [  # noqa: RUF022
    # Operators, by slot
    "uniform_genes", "tournament", "crowded_tournament", "random_selection",
    "blx", "weighted_blx", "sbx", "uniform_crossover", "mixed_crossover",
    "non_uniform", "polynomial", "polynomial_and_reset", "gaussian", "bit_flip", "mixed_mutation",
    "rand_1", "best_1", "current_to_pbest_1", "weighted_pbest_1", "binomial", "exponential",
    "accept_greedy", "accept_pareto", "accept_cs2", "accept_smaller_weights",
    # For permutations, and for sets of terms
    "order_crossover", "partially_matched", "inversion", "insertion", "swap",
    "grown_models", "mix_terms", "local_search", "add_term", "drop_term", "swap_term",
    "reshape_term", "refit",
    # The steps of strategies
    "copy_cross_mutate", "cross_and_mutate", "shuffle_cross_mutate", "make_trials",
    "keep_offspring", "keep_best", "keep_selected", "keep_fronts", "keep_niches", "keep_accepted",
    "shade_trials", "shade_survival", "lshade_start", "lshade_trials", "lshade_survival",
    "cma_start", "cma_sample", "cma_update",
    "surrogate_start", "surrogate_vary", "surrogate_survive",
    # Composing toolboxes
    "configure", "use_strategy", "islands", "on_block", "chain",
    "GenerationClock", "reference_directions", "vectorized_constraints",
    # Writing operators
    "initialization", "selection", "crossover", "mutation", "donor", "recombination",
    "acceptance", "start", "variation", "survival", "Range",
]  # fmt: skip

OPERATORS.built_in = {name: op for name in __all__ if isinstance(op := globals()[name], Operator)}
