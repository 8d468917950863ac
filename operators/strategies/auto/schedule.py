"""Searches that share one budget: which is running, for how long, and what each has brought."""

import math
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from evoframe._support.arrays import Array
from evoframe.core import Context, Population
from evoframe.core.ordering import INFEASIBLE
from evoframe.core.population import CONSTRAINTS
from evoframe.operators.strategies.auto.annealing import Annealing
from evoframe.operators.strategies.auto.grouping import Grouping
from evoframe.operators.strategies.auto.neighbours import Neighbours
from evoframe.operators.strategies.auto.sqp import SQP
from evoframe.operators.strategies.cma import CMA
from evoframe.operators.strategies.search import Search, Stored, unevaluated
from evoframe.operators.strategies.shade import LSHADE

_ROUND = 2000  # evaluations for each variable in the first round, where there is no budget
_PATIENCE = 20  # times a batch's usual wait, after which its search is given up
_MOST_ROUNDS = 4  # without any limit; each is twice as long as the one before
AGREEING = 4  # so many searches that all end at one value end a run without any limit
IDLE = 20  # generations with only known points end a search; one with new points undoes three
_SAME = 1e-9  # a difference in score, as a share of all that was gained, that is none
_SEARCHES = {kind.__name__: kind for kind in (Annealing, CMA, Grouping, LSHADE, Neighbours, SQP)}

# A function that gives the next search, or None once the stage is over, and the stage's share of
# what is left of the round.
Stage = tuple[Callable[[], Search | None], float]


class Schedule(Stored):
    """Rounds of stages, each of which runs searches in turn. Times are counts of evaluations."""

    __slots__ = ("context", "now", "population", "search")  # for one step, and not stored
    context: Context
    now: int
    population: Population
    search: Any

    rounds = round_end = budget = 0.0  # the budget is that of the round
    stage = launches = 0  # searches in this stage
    running = ""  # the class of the search
    stage_end = search_start = search_end = 0.0
    search_best = -math.inf
    idle = asked_at = 0
    workers = 1  # in an asynchronous run, the most points that were ever pending at once
    n_asked = 0  # the rows of the last batch that the search asked for; 0 once they are told

    best = np.empty(0)  # the genes of the best point so far
    best_score = -math.inf
    improved_at = 0
    typical_score = math.nan  # the median of the first sample
    polished_score = -math.inf  # the best score, when a local search last converged on it
    agreeing = 0.0  # searches that ended at the best score; −inf once one has not

    @classmethod
    def of(cls, population: Population, context: Context) -> Self:
        """Take up the run's schedule, or else begin one."""
        self = cls.within(context.memory.setdefault("schedule", {}))
        self.context, self.population, self.now = context, population, context.n_evaluations
        self.search = self.running and _SEARCHES[self.running].within(context.memory["search"])
        return self

    def stages(self) -> list[Stage]:
        """List the stages of a round. One of them must always be able to start a search."""
        raise NotImplementedError

    @property
    def allowance(self) -> float:
        """The evaluations that are left to this stage."""
        return self.stage_end - self.now

    @property
    def is_unlimited(self) -> bool:
        """Whether it is left to the searches to end the run."""
        settings = self.context.settings
        limits = (settings.max_evaluations, settings.generations, settings.time_limit)
        return all(limit is None for limit in limits) and not settings.asynchronous

    def beats(self, score: float, other: float, margin: float = 1e-6) -> bool:
        """Whether `score` is better by more than a `margin` of all that the run has gained."""
        if not other >= INFEASIBLE:
            return score > other * (1 - margin)
        best, typical = self.best_score, self.typical_score
        gained = best - typical if typical >= INFEASIBLE else abs(best)
        scale = min(gained, max(abs(best), _SAME * gained))
        return score - other > margin * scale + 1e-14 * abs(other)

    def ask(self) -> Population:
        """Return the batch of the running search, or of the next, and work for idle workers."""
        context, search = self.context, self.search
        self._note_best(self.population)  # it may hold a migrant
        if not context.asynchronous:
            self.workers = context.n_workers
        else:
            self.workers = max(self.workers, len(context.evaluations.pending()) + 1)
            if self.n_asked:
                if self.now - self.asked_at <= _PATIENCE * (self.n_asked + self.workers):
                    return self._spare_points(1)
                self.search_end = self.now
        if not search or search.converged or self.idle >= IDLE or self.now >= self.search_end:
            self._launch()
        batch = self.search.ask(self.population, self._search_context())
        self.n_asked, self.asked_at = len(batch), self.now
        if context.asynchronous:
            return batch.with_columns(asked_at=np.full(len(batch), self.now))
        if self.workers > 1 and (spare := -(~self._known(batch)).sum() % self.workers):
            return Population.concatenate([batch, self._spare_points(spare)])
        return batch

    def tell(self, batch: Population) -> Population:
        """Hand the search what it asked for, and return the next population."""
        best = self._note_best(batch)
        if self.context.asynchronous and batch.column("asked_at")[0] != self.asked_at:
            return self.population
        if self.n_asked < len(batch):
            best = self._note_best(batch := batch[: self.n_asked])
        self.search_best, self.n_asked = max(self.search_best, best), 0
        self.idle = max(self.idle + (1 if self.now == self.asked_at else -3), 0)
        return self.search.tell(self.population, batch, self._search_context())

    def _spare_points(self, n: int) -> Population:
        """Points that the search has not asked for, and is not told of."""
        mutants = self.context.mutate(unevaluated(np.tile(self.best, (8 * n, 1)), self.context))
        return mutants[self._known(mutants).argsort(kind="stable")[:n]]

    def _known(self, batch: Population) -> Array:
        """Mark the rows that will cost no evaluation."""
        context, known = self.context, ~np.isnan(batch.score)
        return known | context.evaluations.known(batch.genes) if context.settings.cache else known

    def _search_context(self) -> Context:
        """The run, with the progress and the memory of the search."""
        used = (self.now - self.search_start) / (self.search_end - self.search_start)
        progress, memory = min(used, 1) or 1e-9, vars(self.search)
        return self.context.derived(progress=progress, memory=memory, n_workers=self.workers)

    def _note_best(self, population: Population) -> float:
        row = population.score.argmax()
        if (score := population.score.item(row)) > self.best_score or not len(self.best):
            if self.beats(score, self.best_score, _SAME):
                self.improved_at = self.now
            self.best_score, self.best = score, population.genes[row]
        return score

    def _begin(self) -> None:
        if self.context.generation > 1:  # from a checkpoint that has no schedule
            self._note_best(self.context.evaluations.best)
        self.typical_score = float(np.sort(self.population.score)[len(self.population) // 2])

    def _close_search(self) -> None:
        search, best = self.search, self.best_score
        if isinstance(search, SQP) and search.converged and self.search_best == best:
            self.polished_score = best
        if isinstance(search, SQP | CMA) and best >= INFEASIBLE:
            new = self.agreeing > 0 and self.beats(best, search.to_beat)
            differs = new or self.beats(best, self.search_best)
            self.agreeing = -math.inf if differs else self.agreeing + 1
        if self.agreeing >= AGREEING and self.is_unlimited:
            self.context.stop()

    def _launch(self) -> None:
        if self.search:
            self._close_search()
        else:
            self._begin()
        while not (self.allowance > 0 and (search := self.stages()[self.stage][0]())):
            self.stage, self.launches = self.stage + 1, 0
            if not self.rounds or self.stage >= len(self.stages()):
                self._open_round()
            self.stage_end = self.now + self.stages()[self.stage][1] * (self.round_end - self.now)
        search.to_beat, self.launches = self.best_score, self.launches + 1
        self.search, self.running, self.idle = search, type(search).__name__, 0
        self.context.memory["search"], self.search_best = vars(search), -math.inf
        self.search_start = self.now
        self.search_end = min(self.now + search.evaluations, self.stage_end)

    def _open_round(self) -> None:
        late = self.improved_at > self.round_end - self.budget * 2 / 3
        if self.rounds and self.is_unlimited and (not late or self.rounds >= _MOST_ROUNDS):
            self.context.stop()
        self.budget = self.context.evaluations_left
        if self.budget == math.inf:
            self.budget = _ROUND * self.context.genome.size * 2.0 ** min(self.rounds, 30)
        self.rounds, self.round_end, self.stage = self.rounds + 1, self.now + self.budget, 0
        self.constrained = CONSTRAINTS in self.population.columns  # which picks the round's stages
