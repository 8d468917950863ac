"""Simulated annealing (Kirkpatrick, Gelatt and Vecchi, 1983) with the toolbox's mutation.

The temperature is set by the share of worse neighbours that it accepts, so no scale need be known.
"""

import numpy as np

from evoframe._support.annotations import Array
from evoframe.core import Context, Population
from evoframe.core.population import INFEASIBLE
from evoframe.operators.permutation import MOVES
from evoframe.operators.strategies.search import Search, filling

_HOT, _COLD = 5e-2, 2e-3  # the share of worse neighbours accepted, at the start and at the end
_REMEMBERED = 512  # losses
_LEAST_SHARE = 0.02  # of each kind of move
_LARGEST_BATCH = 32


class Annealing(Search):
    """A walk from `x`, whose score is known.

    With a `patience` it accepts nothing worse, and ends after so many tries without a gain.
    """

    temperature = 0.0
    acceptance = 0.25  # of late
    tries = gained_at = 0

    def __init__(self, x: Array, score: float, patience: int = 0) -> None:
        self.x, self.score, self.patience = np.array(x, float), score, patience
        self.losses = np.empty(0)
        self.moves = np.ones((2, len(MOVES)))  # how often each was good, and how often tried

    def ask(self, population: Population, context: Context) -> Population:
        """Mutate the variables in turn, and permutations more often by moves that were good."""
        # The walk takes one step for each batch, so a second acceptable neighbour would be wasted.
        size = filling(int(0.5 / max(self.acceptance, 0.5 / _LARGEST_BATCH)) or 1, context)
        columns = {"variable": self.tries + context.rng.permutation(size)}  # so no tie is biased
        if context.genome.permutations:
            success = self.moves[0] / self.moves[1]
            shares = np.cumsum(success / success.sum() + _LEAST_SHARE)
            columns["move"] = shares.searchsorted(context.rng.random(size) * shares[-1])
        copies = Population.unevaluated(self.x[None].repeat(size, 0), len(context.goal.weights))
        return context.mutate(copies.with_columns(**columns))

    def tell(self, population: Population, batch: Population, context: Context) -> Population:
        """Move to the best neighbour that Metropolis's rule accepts, and cool."""
        here, n = self.score, len(batch)
        if here < INFEASIBLE or self.patience:
            accepted, losses = batch.score >= here, batch.score != here
        else:
            losses = here - batch.score
            self._cool(losses[(losses > 0) & (batch.score >= INFEASIBLE)], context.progress)
            accepted = losses <= self.temperature * context.rng.standard_exponential(n)
        if "move" in batch.columns:
            moves = batch.columns["move"].astype(np.intp)
            good = accepted & (np.abs(losses) > 1e-12 * abs(here) * (here >= INFEASIBLE))
            counts = [np.bincount(moves, weights, len(MOVES)) for weights in (good, None)]
            self.moves = 0.9998**n * self.moves + counts + 1e-9
        count, self.tries = np.count_nonzero(accepted), self.tries + n
        self.acceptance += (count / n - self.acceptance) * min(n / 100, 1)
        if count:
            chosen = np.where(accepted, batch.score, -np.inf).argmax()
            self.x, self.score = batch.genes[chosen], float(batch.score[chosen])
        self.gained_at = self.tries if self.score > here else self.gained_at
        self.converged = 0 < self.patience < self.tries - 2 * self.gained_at
        return batch

    def _cool(self, new: Array, progress: float) -> None:
        if len(new):
            self.losses = losses = np.concatenate([self.losses, new])[-_REMEMBERED:]
            temperature = self.temperature or float(np.median(losses)) / 10
            share = float(np.exp(losses / -temperature).sum()) / len(losses) + 1e-12
            wanted = _HOT * (_COLD / _HOT) ** progress
            rate = min(0.02 * len(new), 0.1)
            self.temperature = temperature * min(max(wanted / share, 0.5), 2) ** rate
