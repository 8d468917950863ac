"""What a problem is."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from deap.base import Toolbox

from evoframe._support.annotations import Array
from evoframe.core import Genome, Goal
from evoframe.core.functions import RowFunction
from evoframe.core.slots import repeat_individual
from evoframe.operators import uniform_genes, use_strategy
from evoframe.operators.strategies.registry import Strategy


class Problem:
    """The base of all problems. A subclass needs only a `genome` and `evaluate`.

    Attributes
    ----------
    genome : Genome
    goal : Goal
        By default one objective, which is minimised.
    constraints : method, optional
        Takes genes as `evaluate` does, and returns a row of values for each individual. A value
        is at most 0 where its constraint is met.
    vectorized : bool
        Whether `evaluate` takes many rows of genes at once, as by default, or a single row.
        Single rows can be spread over workers.
    deterministic : bool
        A promise that `evaluate` never draws from `random` or `numpy.random`. If vectorised,
        it is then called without seeding them, and in several threads' runs at the same time.
    strategy : str, optional
        The default of `toolbox`. Without one it is "de", or "nsga2" where there is no order.
    population_size : int
        What a run uses unless it is told otherwise, or its strategy chooses.
    generations : int
        What the estimators and the command line use unless told otherwise.
    dtype : type
        The floats in which a run keeps the genes, unless it is given its first individuals.
    n_points : float
        The size of a discrete space, at which a run with `cache` ends; 0 if it isn't known.

    Examples
    --------
    >>> from evoframe import Genome, evolve
    >>> class Fence(Problem):
    ...     genome = Genome.box([(0, 10)] * 2, integer=True)
    ...     goal = Goal([1], names=["area"])
    ...     def evaluate(self, genes):
    ...         return genes.prod(axis=1)
    ...     def constraints(self, genes):
    ...         return 2 * genes.sum(axis=1) - 20
    >>> evolve(Fence().toolbox(), generations=20, seed=0).best
    [5, 5]
    """

    genome: Genome
    goal: Goal = Goal()
    constraints: Any = None
    vectorized: bool = True
    deterministic: bool = False
    strategy: str | None = None
    population_size: int = 60
    generations: int = 300
    dtype: type = np.float64
    n_points: float = 0

    def evaluate(self, genes: Array) -> Any:
        """Return the objectives of read-only `genes`, an array of shape (n, genome.size).

        The result has shape (n,) or (n, objectives). It may be a pair of that and a dict of extra
        columns, which operators then find in ``population.columns``.
        """
        raise NotImplementedError(f"{type(self).__name__} must define evaluate(self, genes).")

    def decode(self, individual: Any) -> Any:
        """Turn an individual into what it stands for; by default, its genes as an array."""
        return self.genome.to_array([individual])[0]

    def parts(self) -> Mapping[str, Callable[..., Any]]:
        """Return this problem's own operators by slot, such as ``{"accept": accept_cs2}``.

        Any strategy that reads one of these slots gets the problem's part in place of its usual
        one. Give parameters with `functools.partial`.
        """
        return {}

    def recipe(self, toolbox: Toolbox, strategy: str) -> None:
        """Tune a built-in strategy, once it has registered its parts, to this problem."""

    def toolbox(self, strategy: str | Strategy | None = None) -> Toolbox:
        """Make a DEAP toolbox that `evolve` can run, and whose parts can be registered again.

        The problem fills `individual`, `population`, `evaluate` and any `constraints`, and the
        strategy fills the rest.

        Parameters
        ----------
        strategy : str or callable, optional
            A name that ``evoframe list strategies`` shows, such as "ga" or "de", or a function that
            registers `vary` and `survive`. Slots that it reads and leaves empty get usual parts.
        """
        if not isinstance(getattr(self, "genome", None), Genome):
            raise TypeError(
                f"{type(self).__name__} needs a `genome`, such as Genome.box([(0, 1)] * 10)."
            )
        if strategy is None:
            strategy = self.strategy or ("de" if self.goal.ordered else "nsga2")
        toolbox = Toolbox()
        toolbox.problem = self
        draw = self.parts().get("individual", partial(uniform_genes, problem=self))
        toolbox.register("individual", draw)
        toolbox.register("population", repeat_individual, toolbox)
        toolbox.register("evaluate", RowFunction(self))
        if callable(self.constraints):
            toolbox.register("constraints", RowFunction(self, "constraints"))
        use_strategy(toolbox, strategy)
        return toolbox
