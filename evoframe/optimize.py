"""The public entrance to the loop, which also completes classic DEAP toolboxes."""

from collections.abc import Iterable, Sequence
from typing import Any

from deap.base import Toolbox

from evoframe._support.arrays import Array
from evoframe._support.files import PathLike
from evoframe.core.loop import Callback, Loop
from evoframe.core.state import Result
from evoframe.core.termination import Budget
from evoframe.operators.strategies.classic import completed


class Evolution(Loop):
    """A run that is stepped by hand, for fitness that is measured outside Python.

    It takes the arguments of `evolve`, needs no `evaluate` in the toolbox, and gives the same
    result. Callbacks receive the run in this form.

    Attributes
    ----------
    generation : int
    progress : float
    logbook : deap.tools.Logbook
    stop_reason : str or None

    Examples
    --------
    >>> from evoframe.problems import FunctionProblem
    >>> toolbox = FunctionProblem(sum, [(0, 1)] * 3).toolbox()
    >>> run = Evolution(toolbox, population_size=10, generations=5, seed=0)
    >>> while not run.stop_reason:
    ...     run.tell([sum(individual) for individual in run.ask()])
    >>> run.result().stop_reason
    'generations'
    """

    def __init__(
        self,
        toolbox: Toolbox,
        *,
        population_size: int,
        generations: int | None = None,
        seed: int | None = None,
        initial: Sequence[Any] | Array | None = None,
        callbacks: Iterable[Callback] = (),
        checkpoint: PathLike | None = None,
        checkpoint_interval: float = 5.0,
        max_evaluations: int | None = None,
        time_limit: float | None = None,
        target: float | None = None,
        stagnation: int | None = None,
        n_jobs: int | None = None,
        cxpb: float | None = None,
        mutpb: float | None = None,
    ) -> None:
        toolbox = completed(toolbox, cxpb, mutpb)
        budget = Budget(generations, max_evaluations, time_limit, target, stagnation)
        super().__init__(
            toolbox,
            population_size,
            budget,
            seed,
            initial,
            callbacks,
            checkpoint,
            checkpoint_interval,
            n_jobs,
        )


def evolve(
    toolbox: Toolbox,
    *,
    population_size: int,
    generations: int | None = None,
    seed: int | None = None,
    initial: Sequence[Any] | Array | None = None,
    callbacks: Iterable[Callback] = (),
    checkpoint: PathLike | None = None,
    checkpoint_interval: float = 5.0,
    max_evaluations: int | None = None,
    time_limit: float | None = None,
    target: float | None = None,
    stagnation: int | None = None,
    n_jobs: int | None = None,
    cxpb: float | None = None,
    mutpb: float | None = None,
) -> Result:
    """Run a DEAP toolbox until the first of its limits is reached.

    Parameters
    ----------
    toolbox : deap.base.Toolbox
        From ``problem.toolbox()``, or a classic one with `population` (or `individual`),
        `evaluate`, `select`, `mate` and `mutate`, which runs in the scheme of ``eaSimple``.
    population_size : int
    generations : int, optional
        Generations to run after the first population.
    seed : int, optional
        One seed gives one result. The global generators are left as they were.
    initial : list of individuals, or array with one in each row, optional
        Takes the first places in the first population.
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
        Stop once the best fitness, as the logbook shows it, is this good.
    stagnation : int, optional
        Stop after this many generations without a better individual.
    n_jobs : int, optional
        Workers for a fitness that is computed one individual at a time; -1 uses all cores.
        A `map` registered in the toolbox goes before it.
    cxpb, mutpb : float, optional
        For a classic toolbox: the chances of crossover and mutation, 0.5 and 0.2 by default.

    Returns
    -------
    Result

    Raises
    ------
    KeyboardInterrupt
        On Ctrl-C, once the checkpoint is written. Its attribute `result` holds the `Result` so
        far, or None if the first population was not yet evaluated.

    Examples
    --------
    >>> from evoframe.problems import FunctionProblem
    >>> problem = FunctionProblem(lambda x: (x**2).sum(), [(-5, 5)] * 3)
    >>> result = evolve(problem.toolbox(), population_size=20, generations=100, seed=0)
    >>> result.best.fitness.values[0] < 1e-6
    True
    """
    arguments, run = dict(locals()), None
    limits = (generations, max_evaluations, time_limit, target, stagnation)
    try:
        run = Evolution(**arguments)
        if all(limit is None for limit in limits) and not callbacks:
            raise ValueError(
                "The run would never stop. Give generations, max_evaluations, time_limit, target "
                "or stagnation."
            )
        return run._run()
    except KeyboardInterrupt as interrupt:
        vars(interrupt)["result"] = run._interrupted() if run else None
        raise
