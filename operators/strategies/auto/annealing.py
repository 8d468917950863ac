"""Simulated annealing (Kirkpatrick, Gelatt and Vecchi, 1983) with the toolbox's mutation.

The temperature is set by the share of worse neighbours that it accepts, so no scale need be known.
"""

import numpy as np

from evoframe._support.arrays import Array
from evoframe.core.context import Context
from evoframe.core.ordering import INFEASIBLE
from evoframe.core.population import Population
from evoframe.operators.permutation import MOVES
from evoframe.operators.strategies.search import Search, filling

_HOT, _COLD = 2e-2, 1e-3  # the share of worse neighbours accepted, at the start and at the end
_REMEMBERED = 1024  # losses
_LEAST_SHARE = 0.05  # of each kind of move


class Annealing(Search):
    """A walk from `origin`, whose score is known, with `size` neighbours in each batch."""

    def __init__(self, origin: Array, score: float, size: int) -> None:
        self.x, self.score, self.size = np.array(origin, float), score, size
        self.losses, self.temperature = np.empty(0), 0.0
        self.moves = np.ones((2, len(MOVES)))  # how often each was good, and how often tried

    def ask(self, population: Population, context: Context, workers: int) -> Population:
        """Mutate the present point, more often by the moves that have been good."""
        size = filling(self.size, workers)
        copies = Population.unevaluated(np.tile(self.x, (size, 1)), len(context.goal.weights))
        if context.genome.permutations:
            success = self.moves[0] / self.moves[1]
            shares = np.cumsum(success / success.sum() + _LEAST_SHARE)
            moves = shares.searchsorted(context.rng.random(size) * shares[-1])
            copies = copies.with_columns(move=moves)
        return context.mutate(copies)

    def tell(self, population: Population, batch: Population, context: Context) -> Population:
        """Move to the best neighbour that Metropolis's rule accepts, and cool."""
        here = self.score
        if here < INFEASIBLE:
            accepted, losses = batch.score >= here, np.where(batch.score == here, 0.0, 1.0)
        else:
            losses = here - batch.score
            self._cool(losses[(losses > 0) & (batch.score >= INFEASIBLE)], context.progress)
            accepted = losses <= self.temperature * context.rng.standard_exponential(len(losses))
        if "move" in batch.columns:
            moves = batch.columns["move"].astype(np.intp)
            good = accepted & (np.abs(losses) > 1e-12 * abs(here) * (here >= INFEASIBLE))
            counts = [np.bincount(moves, weights, len(MOVES)) for weights in (good, None)]
            self.moves = 0.998 * self.moves + counts + 1e-9
        if accepted.any():
            chosen = np.argmax(np.where(accepted, batch.score, -np.inf))
            self.x, self.score = batch.genes[chosen], float(batch.score[chosen])
        return batch

    def _cool(self, new: Array, progress: float) -> None:
        self.losses = losses = np.concatenate([self.losses, new])[-_REMEMBERED:]
        if len(losses):
            temperature = self.temperature or float(np.median(losses)) / 10
            share = float(np.exp(losses / -temperature).mean()) + 1e-12
            wanted = _HOT * (_COLD / _HOT) ** progress
            self.temperature = temperature * min(max(wanted / share, 0.5), 2) ** 0.1
