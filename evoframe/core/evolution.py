"""The loop as users and callbacks see it: stepped by ask and tell, and open to inspection."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from evoframe._support.arrays import Array
from evoframe.core.context import flat_memory
from evoframe.core.evaluate import with_edits
from evoframe.core.loop import Loop
from evoframe.core.population import Population
from evoframe.core.result import Result


class SteppedLoop(Loop):
    """The members of `evoframe.Evolution`."""

    _asked: list[Any] | None = None

    @property
    def generation(self) -> int:
        """The last finished generation. The first population is generation 0."""
        return self._state.generation

    @property
    def progress(self) -> float:
        """The share of the generation or evaluation budget that is used."""
        return self._context.progress

    @property
    def population(self) -> list[Any]:
        """Copies of the individuals of the last finished generation."""
        population = self._state.population[: 0 if self.generation < 0 else None]
        return self._context.representation.individuals(population)

    @property
    def best(self) -> Any:
        """A copy of the best individual so far, or None if there is none."""
        if self._state.best is None or not self._context.goal.ordered:
            return None
        return self._context.representation.individuals(self._state.best)[0]

    @property
    def memory(self) -> Mapping[str, Array]:
        """A copy of what the strategy has learnt."""
        return flat_memory(self._context.memory)

    def result(self) -> Result:
        """Return what the run has found so far."""
        if (result := self._result()) is None:
            raise RuntimeError("There is no result until an individual is evaluated.")
        return result

    def ask(self) -> list[Any]:
        """Return the individuals that need a fitness: none, if a generation changed nothing.

        Until `tell` is called, asking again gives the same individuals. If you change one, as when
        a setting could not be met exactly, the run takes it as you left it.
        """
        if self.stop_reason is not None:
            raise RuntimeError(f"The run has stopped ({self.stop_reason}). Call result().")
        with self._step():
            self._oldest_batch()
        if self._asked is None:
            self._asked = self._context.representation.individuals(self._untold())
            self._may_be_edited = True
        return list(self._asked)

    def tell(self, fitnesses: Iterable[Any], constraints: Iterable[Any] | None = None) -> None:
        """Finish the generation.

        Parameters
        ----------
        fitnesses : iterable
            A number, or one for each objective, for each individual of `ask`, in its order.
        constraints : iterable, optional
            Each individual's values of the constraints, at most 0 where met. Without them, the
            toolbox's `constraints` are called, if it has any.
        """
        if not self._state.batches or self.stop_reason is not None:
            raise RuntimeError("Call ask() before each tell().")
        given: dict[str, Any] = {"evaluate": fitnesses, "constraints": constraints}
        told = {
            k: v if hasattr(v, "__len__") else list(v) for k, v in given.items() if v is not None
        }
        batch, asked = self._state.batches[0], self._untold()
        if not len(asked) and len(told["evaluate"]):
            raise ValueError("ask() gave no individuals this time, so tell() takes an empty list.")
        representation = self._context.representation
        if (
            edited := with_edits(asked, self._asked, representation) if self._asked else asked
        ) is None:
            raise ValueError(
                "An individual was changed to genes that the genome doesn't allow. Put them "
                "back within its bounds, and tell again."
            )
        with self._step(tells=True):
            if runs := batch.missing():
                outcome = self._evaluator.told(edited, runs[0].start, told)
                for run, end in zip(runs, np.cumsum([len(run) for run in runs]), strict=True):
                    part = outcome.population[end - len(run) : end]
                    self._tell(batch, outcome._replace(number=run.start, population=part))
            self._asked = None
            self._finish(batch)

    def _untold(self) -> Population:
        batch = self._state.batches[0]
        return Population.concatenate(
            [*map(batch.asked, batch.missing())] or [batch.individuals[:0]]
        )

    @contextmanager
    def _step(self, *, tells: bool = False) -> Iterator[None]:
        """Hold the checkpoint from the first step on, and save it after each."""
        if (checkpoint := self._checkpoint) is None:
            yield
            return
        checkpoint.claim(stepped=True)
        # A fitness measured outside says nothing of `evaluate`, which may be a placeholder.
        if not checkpoint.told and hasattr(self._context.toolbox, "evaluate"):
            checkpoint.check_problem(self._evaluator.measure)
        checkpoint.told |= tells
        try:
            yield
        finally:
            checkpoint.save(self.logbook, last=self.stop_reason is not None)
            if self.stop_reason:
                checkpoint.close()
