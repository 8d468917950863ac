"""The best model at each size, around the one that a run chose."""

from collections.abc import Iterable, Iterator
from operator import attrgetter

import numpy as np

from evoframe.problems.surface.fitted import FittedModel

_LARGER = 3  # sizes offered beyond the chosen one
_GROWN = 10  # sizes that are also reached by growing from the constant
_EVERY_SIZE = 50  # up to so many terms besides the constants; larger models skip sizes
_SKIPPED = 0.25
_MOST_GROWN_EQUATIONS = 8
_cost = attrgetter("cost")


def models_by_size(
    chosen: FittedModel, others: Iterable[FittedModel], empty: FittedModel, rng: np.random.Generator
) -> list[FittedModel]:
    """Return one model of each size, the smallest first, each fitting better than the last.

    The candidates are `others`, and the paths from pruning `chosen` and from growing it and the
    `empty` model. Once time is up, only `chosen` and `empty` are left.
    """
    n_chosen = len(chosen) - len(empty)
    if chosen.out_of_time:
        return [empty, chosen] if n_chosen else [chosen]
    candidates = [*others, *_grown(empty, min(n_chosen, _GROWN), rng)]
    smaller = [chosen]
    while left := len(smaller[-1]) - len(empty):
        step = 1 if n_chosen <= _EVERY_SIZE else int(np.ceil(_SKIPPED * left))
        pruned = smaller[-1].pruned(len(empty) + (0 if chosen.out_of_time else left - step))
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
    """Add the best term, again and again. Among many classes, one term more is not worth a look."""
    for _ in range(steps * (model.n_equations <= _MOST_GROWN_EQUATIONS)):
        options = [
            one for equation in range(model.n_equations) for one in model.additions(equation, rng)
        ]
        if not options or model.out_of_time:
            return
        model = model.changed(add=[max(options)[1]])
        yield model
