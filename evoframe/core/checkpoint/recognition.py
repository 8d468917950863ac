"""Whether a stored run belongs to a problem, told by evaluating a few individuals again."""

from collections.abc import Callable

import numpy as np

from evoframe._support.arrays import Array
from evoframe.core.goal import Goal
from evoframe.core.population import Population
from evoframe.core.state import State

N_WITNESSES = 3
# Coarse noise can repeat by chance, so one repeat doesn't show that there is none.
_REPEATS = 8


def recognises(
    state: State, measure: Callable[[Array, int], Array], goal: Goal, *, batched: bool
) -> bool | None:
    """Whether stored individuals still get their fitness; None if that varies by itself.

    `measure(genes, number)` gives the objectives, with the noise that the run's evaluations had
    from `number` on.
    """

    def outcome(objectives: Array, score: Array | None = None) -> Array:
        return np.column_stack([objectives, goal.score(objectives) if score is None else score])

    # A matrix product's last bits depend on the batch that it was part of, and near an optimum
    # they are all that is left. So the first individuals' fitness sets the scale.
    share = 1e-6 if batched else 1e-12
    first = np.abs(outcome(state.witnesses.objectives))
    margin = share * np.nan_to_num(np.fmin.reduce(first), posinf=0)

    def close(one: Array, other: Array) -> bool:
        # By column, as NumPy 1 cannot take an array of margins beside infinite values.
        columns = zip(one.T, other.T, margin, strict=True)
        return all(np.allclose(a, b, share, atol, equal_nan=True) for a, b, atol in columns)

    def agrees(stored: Population, number: int) -> bool | None:
        now = outcome(measure(stored.genes, number))
        if close(now, outcome(stored.objectives, stored.score)):
            return True
        # A batch's noise depends on its size, so there any noise at all excuses a difference.
        numbers = [number + 1 + i if batched else number for i in range(_REPEATS)]
        steady = all(close(now, outcome(measure(stored.genes, again))) for again in numbers)
        return False if steady else None

    return agrees(state.witnesses, 0) and agrees(state.best, state.best_number) is not False
