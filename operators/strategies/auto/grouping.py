"""Which variables interact, told by differential grouping (Omidvar, Li, Mei and Yao, 2014).

Two variables don't interact if moving both changes the cost by the sum of what moving each does.
Groups that don't can be searched one at a time, in far fewer dimensions.
"""

import numpy as np

from evoframe._support.annotations import Array
from evoframe.core import Context, Population
from evoframe.operators.strategies.search import Search

_ROUNDING = 1e-11  # as a share of the costs that are added up


class Grouping(Search):
    """Probes around a random point, toward another, and numbers the `group` of each free gene."""

    alone = np.empty(0)  # the scores with one variable moved, and last with none

    def __init__(self, context: Context, free: Array) -> None:
        self.x, self.there = context.sample(2).genes
        self.free, self.group, self.probed = free, np.full(len(free), -1), np.zeros(len(free), bool)

    def ask(self, population: Population, context: Context) -> Population:
        """Move each variable alone; later, one together with each that has no group yet."""
        free, group = self.free, self.group
        moved = np.eye(len(free) + 1, len(free), dtype=bool)
        if len(self.alone):
            self.probe = probe = int(np.argmax(~self.probed * (1 + (group >= 0))))
            group[probe] = group[probe] if group[probe] >= 0 else group.max() + 1
            moved = moved[np.flatnonzero(group < 0) if group.min() < 0 else [probe]] | moved[probe]
        return self._batch(np.where(moved, self.there[free], self.x[free]), context)

    def tell(self, population: Population, batch: Population, context: Context) -> Population:
        """Put the variables that interact with the one probed into its group."""
        group, alone, scores = self.group, self.alone, batch.score
        rest = np.flatnonzero(group < 0)
        if len(scores) < len(rest) + (not len(alone)) or not np.isfinite(scores).all():
            group[:] = 0
        elif not len(alone):
            self.alone = scores
        else:
            together, probe = scores[: len(rest)], self.probe
            terms = np.broadcast_arrays(together, -alone[rest], -alone[probe], alone[-1])
            group[rest[np.abs(sum(terms)) > _ROUNDING * np.abs(terms).sum(axis=0)]] = group[probe]
            self.probed[probe] = True
        self.converged = bool((group >= 0).all())
        return batch
