"""Whether a stored run belongs to a problem, told by evaluating a few individuals again."""

from collections.abc import Callable

import numpy as np

from evoframe._support.arrays import Array
from evoframe.core.context import Context
from evoframe.core.deap.fitness import FitnessOrder
from evoframe.core.population import Population
from evoframe.core.state import State

# Coarse noise can repeat by chance, so one repeat doesn't show that there is none.
_REPEATS = 8


def recognises(
    state: State, measure: Callable[[Population, int], Population], context: Context
) -> bool | None:
    """Whether stored individuals still get their fitness; None if that varies by itself.

    `measure(individuals, number)` evaluates them with the noise that the run's evaluations had
    from `number` on.
    """
    batched = getattr(context.problem, "vectorized", False)

    def outcome(population: Population) -> Array:
        score = [] if isinstance(context.goal, FitnessOrder) else [population.score]
        return np.column_stack([population.objectives, population.violation, *score])

    # A matrix product's last bits depend on the batch that it was part of, and near an optimum
    # they are all that is left. So the first individuals' fitness sets the scale.
    share = 1e-6 if batched else 1e-12
    margin = share * np.nan_to_num(np.fmin.reduce(np.abs(outcome(state.probes))), posinf=0)
    if state.probes.violation.any() or state.best.violation.any():
        margin[len(context.goal.weights) + 1 :] = np.inf  # the score only repeats the violation

    def close(one: Population, other: Population) -> bool:
        # By column, as NumPy 1 cannot take an array of margins beside infinite values.
        columns = zip(outcome(one).T, outcome(other).T, margin, strict=True)
        return all(
            t == np.inf or np.allclose(a, b, share, t, equal_nan=True) for a, b, t in columns
        )

    def agrees(stored: Population, number: int) -> bool | None:
        unknown = stored._forgotten()
        now = measure(unknown, number)
        if close(now, stored):
            return True
        if context.genome._inherited(now.genes, stored.genes)[1].any():
            return None  # `evaluate` changes its individuals, each time anew
        # A batch's noise depends on its size, so there any noise at all excuses a difference.
        numbers = [number + 1 + i if batched else number for i in range(_REPEATS)]
        return False if all(close(now, measure(unknown, again)) for again in numbers) else None

    return agrees(state.probes, 0) and (
        state.best_number < 0 or agrees(state.best, state.best_number) is not False
    )
