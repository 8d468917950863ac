"""Which variables interact, told by differential grouping (Omidvar, Li, Mei and Yao, 2014).

Two variables don't interact if moving both changes the cost by the sum of what moving each does.
Groups that don't can be searched one at a time, in far fewer dimensions.
"""

import numpy as np

from evoframe._support.arrays import Array
from evoframe.core.context import Context
from evoframe.core.population import Population

_ROUNDING = 1e-11  # as a share of the costs that are added up


def begin(context: Context, free: Array) -> None:
    """Probe around a random point, toward another."""
    here, there = context.sample(2).genes
    context.memory.update(here=here, there=there, free=free, converged=np.array(False))
    context.memory.update(group=np.full(len(free), -1), probed=np.zeros(len(free), dtype=bool))


def sample(context: Context) -> Population:
    """Move each variable alone; later, one variable together with each that has no group yet."""
    memory = context.memory
    free, group, there = memory["free"], memory["group"], memory["there"]
    if "alone" in memory:
        memory["probe"] = probe = np.array(np.argmax(~memory["probed"] * (1 + (group >= 0))))
        group[probe] = group[probe] if group[probe] >= 0 else group.max() + 1
        moved = free[group < 0]
        genes = np.tile(memory["here"], (max(len(moved), 1), 1))
        genes[:, free[probe]] = there[free[probe]]
    else:
        moved, genes = free, np.tile(memory["here"], (len(free) + 1, 1))
    genes[np.arange(len(moved)), moved] = there[moved]
    return Population.unevaluated(context.genome.repair(genes), len(context.goal.weights))


def learn(points: Population, context: Context, record: float) -> None:
    """Put the variables that interact with the one probed into its group."""
    memory, scores = context.memory, points.score
    group = memory["group"]
    rest = np.flatnonzero(group < 0)
    if len(scores) < len(rest) + ("alone" not in memory) or not np.isfinite(scores).all():
        group[:] = 0
    elif "alone" not in memory:
        memory["alone"] = scores
    else:
        alone, probe = memory["alone"], int(memory["probe"])
        terms = np.broadcast_arrays(scores[: len(rest)], -alone[rest], -alone[probe], alone[-1])
        group[rest[np.abs(sum(terms)) > _ROUNDING * np.abs(terms).sum(axis=0)]] = group[probe]
        memory["probed"][probe] = True
    memory["converged"] = np.array((group >= 0).all())
