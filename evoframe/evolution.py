"""The ways to run a toolbox: `evolve`, and `Evolution` to step it by hand."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Concatenate, ParamSpec, TypeAlias

import numpy as np
from deap.base import Toolbox

from evoframe._support.annotations import Array
from evoframe.core import Population, Result
from evoframe.core.context import flat_memory
from evoframe.core.evaluate import with_edits
from evoframe.core.loop import Loop
from evoframe.core.settings import Settings
from evoframe.operators.strategies.classic import with_default_strategy

Options = ParamSpec("Options")
_Evolve: TypeAlias = Callable[Concatenate[Toolbox, Options], Result]


def with_options_of(source: Callable[Options, Any]) -> Callable[[Any], _Evolve[Options]]:
    """Show the keywords of `source` in place of ``**options``, to editors and in ``help()``."""

    def decorate(function: Any) -> Any:
        signature = inspect.signature(function)
        own = list(signature.parameters.values())[:-1]
        shared = inspect.signature(source).parameters.values()
        named = (option for option in shared if option.kind is option.KEYWORD_ONLY)
        plain = [option.replace(annotation=option.empty) for option in named]
        function.__signature__ = signature.replace(parameters=own + plain)
        return function

    return decorate


class Evolution(Loop):
    """A run that is stepped by hand, for fitness that is measured outside Python.

    It takes the arguments of `evolve`, needs no `evaluate` in the toolbox, and gives the same
    result. With a checkpoint, each `ask` and each `tell` is saved, so the two may be in different
    processes. Callbacks receive the run in this form.

    Attributes
    ----------
    logbook : deap.tools.Logbook
        The log so far, as in a `Result`.
    stop_reason : str or None
        Why the run has ended, or None while it goes on.

    Examples
    --------
    >>> from evoframe.problems import FunctionProblem
    >>> toolbox = FunctionProblem(None, [(0, 1)] * 3).toolbox()
    >>> run = Evolution(toolbox, population_size=10, generations=5, seed=0)
    >>> while not run.stop_reason:
    ...     run.tell([sum(individual) for individual in run.ask()])
    >>> run.result().stop_reason
    'generations'
    """

    def __init__(self, toolbox: Toolbox, **options: Any) -> None:
        settings = Settings(**options)
        # A plain DEAP toolbox gains the `vary` and `survive` of DEAP's own algorithm.
        super().__init__(with_default_strategy(toolbox, settings.cxpb, settings.mutpb), settings)
        self._asked: list[Any] | None = None
        self._prepare()

    with_options_of(Settings)(__init__)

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
        with self._saving():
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
        edited = with_edits(asked, self._asked, representation) if self._asked else asked
        if edited is None:
            raise ValueError(
                "An individual was changed to genes that the genome doesn't allow. Put them "
                "back within its bounds, and tell again."
            )
        with self._saving(tells=True):
            if runs := batch.missing():
                outcome = self._evaluator.told(edited, runs[0].start, told)
                for run, end in zip(runs, np.cumsum([len(run) for run in runs]), strict=True):
                    part = outcome.population[end - len(run) : end]
                    self._tell(batch, outcome._replace(number=run.start, population=part))
            self._asked = None
            self._finish(batch)

    def _untold(self) -> Population:
        batch = self._state.batches[0]
        return Population.concatenate([*map(batch.asked, batch.missing() or [range(0)])])


@with_options_of(Settings)
def evolve(toolbox: Toolbox, **options: Any) -> Result:
    """Run a DEAP toolbox until the first of its limits is reached.

    Parameters
    ----------
    toolbox : deap.base.Toolbox
        From ``problem.toolbox()``; or a classic one with `population` (or `individual`),
        `evaluate`, `select`, `mate` and `mutate`, which runs in the scheme of ``eaSimple``; or one
        with `generate`, `update` and `evaluate`, as for ``eaGenerateUpdate``. Any of them may have
        `constraints`: a function of an individual whose values are at most 0 where met.
    population_size : int, optional
        By default the strategy's or the problem's. A classic toolbox needs it, or `initial`.
    generations : int, optional
        Generations to run after the first population.
    seed : int, optional
        One seed gives one result. The global generators are left as they were.
    initial : list of individuals, or array with one in each row, optional
        Takes the first places in the first population. A valid fitness is not computed again.
    callbacks : list of callables
        Each is called with the `Evolution` after every generation. Returning True stops it.
    checkpoint : path, optional
        The run is saved here, and resumed from here if the file exists.
    checkpoint_interval : float
        Seconds between saves.
    max_evaluations : int, optional
        Never exceeded: the last generation is cut short if need be.
    time_limit : float, optional
        Seconds for this call, checked between generations.
    target : float, optional
        Stop once a feasible individual's fitness, as the logbook shows it, is this good.
    stagnation : int, optional
        Stop after this many generations without a better individual.
    n_jobs : int, optional
        Workers for a fitness that is computed one individual at a time; -1 uses all cores.
        A `map` registered in the toolbox goes before it.
    executor : concurrent.futures.Executor or distributed.Client, optional
        Workers of your own, of which `n_jobs` may say how many there are.
    asynchronous : bool
        Give each worker a new individual as soon as it is free. The strategy needs a steady-state
        form, as "de" and "mu_plus_lambda" have. Such a run is not repeatable.
    timeout : float, optional
        Seconds after which a call is ended, with any processes that it started, and has failed.
    on_error : {"raise", "worst"}
        What an exception, a timeout or a dead worker does: end the run, or count as NaN.
    keep_genes : bool
        Keep the genes in `result.evaluations` also for a vectorised problem, or for objects.
    cxpb, mutpb : float, optional
        For a classic toolbox: the chances of crossover and mutation, 0.5 and 0.2 by default.
    stats : deap.tools.Statistics or MultiStatistics, optional
        Is compiled on each generation's population, into the logbook.
    halloffame : deap.tools.HallOfFame or ParetoFront, optional
        Is updated with each generation's feasible offspring.
    reevaluate : bool
        Score the survivors again in every generation, as noise and coevolution need.
    noisy : bool
        Tell the strategy that the same genes get other values each time.
    cache : bool
        Never evaluate the same numeric genes twice.

    Returns
    -------
    Result

    Raises
    ------
    BaseException
        Ctrl-C and any error of the objective propagate once the checkpoint is written. The
        exception's attribute `result` holds the `Result` so far, or None if nothing was evaluated.

    Examples
    --------
    >>> from evoframe.problems import FunctionProblem
    >>> problem = FunctionProblem(lambda x: (x**2).sum(), [(-5, 5)] * 3)
    >>> result = evolve(problem.toolbox(), population_size=20, generations=100, seed=0)
    >>> result.best.fitness.values[0] < 1e-6
    True
    """
    with partial_result() as runs:
        runs.append(run := Evolution(toolbox, **options))
        if not (run._callbacks or run._settings.has_end(toolbox)):
            raise ValueError(
                "The run would never stop. Give generations, max_evaluations, time_limit, target "
                "or stagnation."
            )
        run._run()
    return run.result()


@contextmanager
def partial_result(convert: Callable[[Result], Any] = lambda r: r) -> Iterator[list[Evolution]]:
    """Set `result` on any exception of the block, from the run that the block puts in the list."""
    runs: list[Evolution] = []
    try:
        yield runs
    except BaseException as error:
        found = None
        for run in runs:
            run.stop_reason = "error" if isinstance(error, Exception) else "interrupt"
            found = run._result()
        earlier = getattr(error, "result", None)  # of a run within the fitness, or the error's own
        if earlier is None or hasattr(earlier, "evaluations"):
            vars(error)["result"] = found and convert(found)
        raise
