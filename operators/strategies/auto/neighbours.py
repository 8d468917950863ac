"""A best-first search of the whole numbers and choices, with the reals solved for each."""

import numpy as np

from evoframe._support.annotations import Array
from evoframe.core import Context, Genome, Population
from evoframe.operators.strategies.auto.sqp import SQP, cost_and_constraints
from evoframe.operators.strategies.search import unevaluated

_DRAWS = 200  # mutants, of which the nearest new ones and some others are the neighbours
_QUEUE, _REMEMBERED = 100, 2000  # points
_UNPREDICTED = 0.25  # the share of descents that ignore the prediction, which may be far off


class Neighbours(SQP):
    """Descents over the `free` genes, each beside other values of the discrete ones.

    After a descent, its discrete neighbours are evaluated once each, and its quadratic model
    predicts what a descent from there would reach. The most promising of all so far is next.
    """

    screening, hopeless = False, 0.3

    def __init__(self, genome: Genome, descent: SQP) -> None:
        super().__init__(genome, descent.x, descent.free, descent.scale, np.zeros(0))
        self.queue = np.empty((0, genome.size + 1))  # genes, and then the cost predicted for them
        self.seen, self.best = self.x[None], self.x

    def ask(self, population: Population, context: Context) -> Population:
        if not self.screening:
            return super().ask(population, context)
        discrete, seen = context.genome._discrete, self.seen
        once = context.mutate(unevaluated(np.tile(self.x, (_DRAWS, 1)), context))
        genes = np.where(discrete, np.vstack([once.genes, context.mutate(once).genes]), self.x)
        rows = context.genome._distinct(np.vstack([np.where(discrete, seen, self.x), genes]))
        genes = genes[rows[rows >= len(seen)] - len(seen)]
        count = max(discrete.sum() + 1, context.n_workers // 2)
        nearest = _distances(genes, self.x, context).argsort(kind="stable")
        genes = genes[np.r_[nearest[: 2 * count], np.sort(nearest[2 * count :])[:count]]]
        self.seen = np.vstack([seen[-_REMEMBERED:], genes])
        return unevaluated(genes if len(genes) else self.x[None], context)

    def tell(self, population: Population, batch: Population, context: Context) -> Population:
        if batch.score.max() > self.to_beat:
            self.to_beat, self.best = batch.score.max(), batch.genes[batch.score.argmax()]
        if self.screening:
            self._enqueue(batch, context)
            self._start_next(context)
        else:
            super().tell(population, batch, context)
            self.screening, self.converged = self.converged, False
        return batch

    def _enqueue(self, batch: Population, context: Context) -> None:
        rows = np.column_stack([batch.genes, np.full(len(batch), np.inf)])
        for row, values in zip(rows, cost_and_constraints(batch, context), strict=True):
            if len(self.hessian) and (solved := self.solve_model(values[1:])):
                step = solved[0]
                row[-1] = values[0] + (self.slopes[0] + self.hessian @ step / 2) @ step
                row[self.free] += step * self.scale
        rows = np.vstack([self.queue, rows[(batch.genes != self.x).any(axis=1)]])
        self.queue = rows[np.lexsort((_distances(rows, self.best, context), rows[:, -1]))[:_QUEUE]]

    def _start_next(self, context: Context) -> None:
        self.converged = not len(self.queue)
        if not self.converged:
            blind = context.rng.random() < _UNPREDICTED
            row = _distances(self.queue, self.best, context).argmin() if blind else 0
            self.restart(self.queue[row, :-1], context.genome)
            self.queue, self.screening, self.rescalings = np.delete(self.queue, row, 0), False, 0


def _distances(genes: Array, point: Array, context: Context) -> Array:
    """Count the steps between the discrete genes. Any other choice is one step away."""
    discrete = np.flatnonzero(context.genome._discrete)
    steps = np.abs(genes[:, discrete] - point[discrete])
    return np.where(context.genome.categorical[discrete], steps > 0, steps).sum(axis=1)
