"""The loop as users and callbacks see it: stepped by ask and tell, and open to inspection."""

from collections.abc import Iterable, Mapping
from typing import Any

from evoframe._support.arrays import Array
from evoframe.core import termination
from evoframe.core.evaluation import with_edits
from evoframe.core.logbook import first_entries
from evoframe.core.loop import Loop
from evoframe.core.result import Result


class SteppedLoop(Loop):
    """The members of `evoframe.Evolution`."""

    _asked: list[Any] | None = None
    _checked = False  # whether a stored run is known to be this problem's

    @property
    def generation(self) -> int:
        """The last finished generation. The first population is generation 0."""
        return self._state.generation if self._state else -1

    @property
    def progress(self) -> float:
        """The share of the generation or evaluation budget that is used."""
        return termination.progress(self._settings, self._state)

    @property
    def population(self) -> list[Any]:
        """Copies of the individuals of the last finished generation."""
        return (
            self._context.representation.individuals(self._state.population) if self._state else []
        )

    @property
    def best(self) -> Any:
        """A copy of the best individual so far, or None if there is none."""
        if self._state is None or not self._context.goal.ordered:
            return None
        return self._context.representation.individuals(self._state.best)[0]

    @property
    def memory(self) -> Mapping[str, Array]:
        """A copy of what the strategy has learnt."""
        return {name: a.copy() for name, a in self._state.memory.items()} if self._state else {}

    def result(self) -> Result:
        """Return what the run has found so far."""
        if self._state is None:
            raise RuntimeError("There is no result until the first population is evaluated.")
        logbook = first_entries(self.logbook, self._state.generation + 1)
        return Result(
            self._state, self._context.representation, logbook, self.stop_reason, self._seed
        )

    def ask(self) -> list[Any]:
        """Return the individuals that need a fitness: none, if a generation changed nothing.

        Until `tell` is called, asking again gives the same individuals. If you change one, as when
        a setting could not be met exactly, the run takes it as you left it.
        """
        if self.stop_reason is not None:
            raise RuntimeError(f"The run has stopped ({self.stop_reason}). Call result().")
        self._claim()
        generation = self._begin()
        if self._checkpoint:
            self._checkpoint.save(self._stored(), waiting=generation)
        if self._asked is None:
            self._asked = self._context.representation.individuals(
                generation.individuals[generation.rows]
            )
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
        if (generation := self._waiting) is None or self.stop_reason is not None:
            raise RuntimeError("Call ask() before each tell().")
        self._claim()
        population, rows, ledger = (
            generation.individuals,
            generation.rows,
            generation.context._in_run(),
        )
        given: dict[str, Any] = {"evaluate": fitnesses, "constraints": constraints}
        told = {
            k: v if hasattr(v, "__len__") else list(v) for k, v in given.items() if v is not None
        }
        if len(rows):
            asked = population[rows]
            edited = (
                with_edits(asked, self._asked, self._context.representation)
                if self._asked
                else asked
            )
            if edited is None:
                raise ValueError(
                    "An individual was changed to genes that the genome doesn't allow. Put them "
                    "back within its bounds, and tell again."
                )
            measured = self._measure(edited, ledger.n_evaluations, told)
            population = ledger.enter(population, rows, measured, edited=True)
        elif len(told["evaluate"]):
            raise ValueError("ask() gave no individuals this time, so tell() takes an empty list.")
        self._told, self._asked = True, None
        try:
            self._finish(population)
        finally:
            if self._checkpoint:
                self._checkpoint.save(self._stored(), last=self.stop_reason is not None)
                if self.stop_reason:
                    self._checkpoint.release()

    def _claim(self) -> None:
        if self._checkpoint:
            self._checkpoint.claim(stepped=True)
        # A fitness measured outside says nothing of `evaluate`, which may be a placeholder.
        if not (self._checked or self._told) and hasattr(self._context.toolbox, "evaluate"):
            self._check_problem()
        self._checked = True
