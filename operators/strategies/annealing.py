"""Simulated annealing (Kirkpatrick, Gelatt and Vecchi, 1983) with the toolbox's mutation.

The temperature is set by the share of worse neighbours that it accepts, so no scale need be known.
"""

import numpy as np

from evoframe._support.arrays import Array
from evoframe.core.context import Context
from evoframe.core.ordering import INFEASIBLE
from evoframe.core.population import Population
from evoframe.operators.permutation import MOVES

_HOT, _COLD = 2e-2, 1e-3  # the share of worse neighbours accepted, at the start and at the end
_REMEMBERED = 1024  # losses
_LEAST_SHARE = 0.05  # of each kind of move


def begin(context: Context, origin: Array, score: float, size: int) -> None:
    """Start from `origin`, with `size` neighbours in each generation."""
    memory = context.memory
    memory.update(x=np.array(origin, float), score=np.array(score), size=np.array(size))
    memory.update(losses=np.empty(0), temperature=np.array(0.0), converged=np.array(False))
    memory["moves"] = np.ones((2, len(MOVES)))  # how often each was good, and how often tried


def sample(context: Context) -> Population:
    """Mutate the present point, more often by the moves that have been good."""
    memory, size = context.memory, int(context.memory["size"])
    copies = Population.unevaluated(np.tile(memory["x"], (size, 1)), len(context.goal.weights))
    if context.genome.permutations:
        success = memory["moves"][0] / memory["moves"][1]
        shares = np.cumsum(success / success.sum() + _LEAST_SHARE)
        copies = copies.with_columns(
            move=shares.searchsorted(context.rng.random(size) * shares[-1])
        )
    return context.mutate(copies)


def learn(neighbours: Population, context: Context, record: float) -> None:
    """Move to the best neighbour that Metropolis's rule accepts, and cool by `context.progress`."""
    memory, here = context.memory, float(context.memory["score"])
    if here < INFEASIBLE:
        accepted = neighbours.score >= here
        losses = np.where(neighbours.score == here, 0.0, 1.0)
    else:
        losses = here - neighbours.score
        _cool(memory, losses[(losses > 0) & (neighbours.score >= INFEASIBLE)], context.progress)
        accepted = losses <= memory["temperature"] * context.rng.standard_exponential(len(losses))
    if "move" in neighbours.columns:
        moves = neighbours.columns["move"].astype(np.intp)
        good = accepted & (np.abs(losses) > 1e-12 * abs(here) * (here >= INFEASIBLE))
        counts = [np.bincount(moves, weights, len(MOVES)) for weights in (good, None)]
        memory["moves"] = 0.998 * memory["moves"] + counts + 1e-9
    if accepted.any():
        chosen = np.argmax(np.where(accepted, neighbours.score, -np.inf))
        memory.update(x=neighbours.genes[chosen], score=neighbours.score[chosen])


def _cool(memory: dict[str, Array], new: Array, progress: float) -> None:
    memory["losses"] = losses = np.concatenate([memory["losses"], new])[-_REMEMBERED:]
    if len(losses):
        temperature = float(memory["temperature"]) or float(np.median(losses)) / 10
        share = np.exp(losses / -temperature).mean() + 1e-12
        wanted = _HOT * (_COLD / _HOT) ** progress
        memory["temperature"] = np.array(temperature * np.clip(wanted / share, 0.5, 2) ** 0.1)
