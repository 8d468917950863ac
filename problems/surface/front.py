"""The best model at each size, around the one that a run chose."""

from collections.abc import Iterable, Iterator
from operator import attrgetter

import numpy as np

from evoframe.problems.surface.search import FittedModel

_LARGER = 3  # sizes offered beyond the chosen one
_GROWN = 10  # sizes that are also reached by growing from the constant
_cost = attrgetter("cost")


def models_by_size(
    chosen: FittedModel, others: Iterable[FittedModel], empty: FittedModel, rng: np.random.Generator
) -> list[FittedModel]:
    """Return one model of each size, the smallest first, each fitting better than the last.

    The candidates are `others`, and the paths from pruning `chosen` and from growing it and the
    `empty` model.
    """
    candidates = [*others, *_grown(empty, min(len(chosen) - len(empty), _GROWN), rng)]
    smaller = [chosen]
    while removals := smaller[-1].removals():
        pruned = smaller[-1].changed(drop=[removals[0][1]])
        rivals = (
            one
            for one in candidates
            if len(one) == len(pruned) and one.deviance >= smaller[-1].deviance
        )
        smaller.append(min([pruned, *rivals], key=_cost))
    larger = [chosen]
    for _ in range(_LARGER):
        last = larger[-1]
        rivals = (
            one
            for one in (*_grown(last, 1, rng), *candidates)
            if len(one) == len(last) + 1 and one.deviance < last.deviance
        )
        if (best := min(rivals, key=_cost, default=None)) is None:
            break
        larger.append(best)
    return [*reversed(smaller), *larger[1:]]


def _grown(model: FittedModel, steps: int, rng: np.random.Generator) -> Iterator[FittedModel]:
    for _ in range(steps):
        options = [
            one for equation in range(model.n_equations) for one in model.additions(equation, rng)
        ]
        if not options:
            return
        model = model.changed(add=[max(options)[1]])
        yield model
