"""The ways into the loop: `minimize` a function, `evolve` a toolbox, or step an `Evolution`."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal, ParamSpec, Protocol

from deap.base import Toolbox

from evoframe._support.files import PathLike
from evoframe.core import termination
from evoframe.core.progress import Progress
from evoframe.core.result import Result
from evoframe.core.settings import Callback, Settings
from evoframe.core.stepping import SteppedLoop
from evoframe.operators.strategies.classic import completed

if TYPE_CHECKING:
    from scipy.optimize import OptimizeResult

Options = ParamSpec("Options")


class _Evolve(Protocol[Options]):
    def __call__(
        self, toolbox: Toolbox, *args: Options.args, **kwargs: Options.kwargs
    ) -> Result: ...


def _with_options_of(settings: Callable[Options, Any]) -> Callable[[Any], _Evolve[Options]]:
    """Show the settings in place of a function's ``**options``, to editors and in ``help()``."""

    def decorate(function: Any) -> Any:
        signature = inspect.signature(function)
        own = list(signature.parameters.values())[:-1]
        shared = inspect.signature(settings).parameters.values()
        plain = [option.replace(annotation=option.empty) for option in shared]
        function.__signature__ = signature.replace(parameters=own + plain)
        return function

    return decorate


class Evolution(SteppedLoop):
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
        super().__init__(completed(toolbox, settings.cxpb, settings.mutpb), settings)

    _with_options_of(Settings)(__init__)


@_with_options_of(Settings)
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
        Stop once a feasible individual's fitness, as the logbook shows it, is this good.
    stagnation : int, optional
        Stop after this many generations without a better individual.
    n_jobs : int, optional
        Workers for a fitness that is computed one individual at a time; -1 uses all cores.
        A `map` registered in the toolbox goes before it.
    cxpb, mutpb : float, optional
        For a classic toolbox: the chances of crossover and mutation, 0.5 and 0.2 by default.
    stats : deap.tools.Statistics or MultiStatistics, optional
        Is compiled on each generation's population, into the logbook.
    halloffame : deap.tools.HallOfFame or ParetoFront, optional
        Is updated with each generation's feasible offspring.
    reevaluate : bool
        Score the survivors again in every generation, as noise and coevolution need.

    Returns
    -------
    Result

    Raises
    ------
    BaseException
        Ctrl-C and any error of the objective propagate once the checkpoint is written. The
        exception's attribute `result` holds the `Result` so far, or None if the first population
        was not yet evaluated.

    Examples
    --------
    >>> from evoframe.problems import FunctionProblem
    >>> problem = FunctionProblem(lambda x: (x**2).sum(), [(-5, 5)] * 3)
    >>> result = evolve(problem.toolbox(), population_size=20, generations=100, seed=0)
    >>> result.best.fitness.values[0] < 1e-6
    True
    """
    run = None
    try:
        run = Evolution(toolbox, **options)
        if not (run._callbacks or termination.has_end(run._settings, toolbox)):
            raise ValueError(
                "The run would never stop. Give generations, max_evaluations, time_limit, target "
                "or stagnation."
            )
        run._run()
    except BaseException as error:
        if run:
            run.stop_reason = "error" if isinstance(error, Exception) else "interrupt"
        if isinstance(getattr(error, "result", None), Result | None):  # else it is the error's own
            vars(error)["result"] = run.result() if run and run._state else None
        raise
    return run.result()


def minimize(
    f: Callable[..., Any],
    bounds: Any = None,
    *,
    x0: Any = None,
    args: Any = (),
    constraints: Any = None,
    equality_tolerance: float = 1e-6,
    integrality: Any = None,
    n_objectives: int = 1,
    vectorized: bool = False,
    noisy: bool = False,
    on_error: Literal["raise", "worst"] = "raise",
    max_evaluations: int | None = None,
    target: float | None = None,
    time_limit: float | None = None,
    strategy: Any = None,
    parts: Mapping[str, Any] | None = None,
    population_size: int | None = None,
    seed: int | None = None,
    callbacks: Iterable[Callback] | Callback = (),
    progress: bool = False,
    n_jobs: int | None = None,
    checkpoint: PathLike | None = None,
    checkpoint_interval: float = 5.0,
) -> "OptimizeResult":
    """Find the least value of a function, without its gradient.

    Parameters
    ----------
    f : callable
        ``f(x, *args)`` returns a number. `x` is a 1-D array, or a dict in a named space. It is
        never called outside the bounds, and NaN counts as the worst value.
    bounds : list of (low, high), scipy.optimize.Bounds or dict, optional
        A pair for each variable, with None for no bound; or a dict of the variables in
        `evoframe.space`. Without bounds, give `x0`.
    x0 : array or dict, optional
        A starting point. Variables without bounds are searched around it, on its own scale.
    args : tuple
        More arguments for `f`.
    constraints : callable, NonlinearConstraint, LinearConstraint or a list of these, optional
        A function of `x` returns values that are at most 0 where they are met.
    equality_tolerance : float
        How far an equality may be missed.
    integrality : list of bool, optional
        Which variables are whole numbers. If all are, `f` gets an integer array.
    n_objectives : int
        With several, `f` returns one number for each, and the answer is their front.
    vectorized : bool
        Whether `f` and the constraints take many points at once: an array with a row for each,
        or a dict of arrays. Where SciPy gives columns, these are rows.
    noisy : bool
        Whether `f` gives other values at the same point. Promising points are then measured again,
        and `fun` is a mean of fresh measurements.
    on_error : {"raise", "worst"}
        What an exception from `f` or a constraint does: end the run, or count as NaN.
    max_evaluations : int, optional
        The points at which `f` may be evaluated. The search goes on until they are used. Without
        this or a time limit, it ends once more searching has stopped paying.
    target : float, optional
        Stop at a feasible value this low.
    time_limit : float, optional
        Seconds for this call, checked between generations.
    strategy : str or callable, optional
        By default "auto"; with two objectives "nsga2", and with more "nsga3". Others are "cma",
        "lshade", "de", and any that a `Problem`'s toolbox takes.
    parts : mapping, optional
        Changes to the strategy's toolbox, as in `evoframe.operators.configure`.
    progress : bool
        Report on standard error, as the callback `Progress` does.
    population_size, seed, callbacks, n_jobs, checkpoint, checkpoint_interval
        As in `evolve`.

    Returns
    -------
    scipy.optimize.OptimizeResult
        `x` is the best point and `fun` its value; with several objectives, both have a row for
        each point of the front. `success` is False if no point was feasible, no value was finite
        or the target was missed, and `message` says why the run ended. `maxcv` is the greatest
        violation at `x`. `nfev` counts evaluations and `nit` generations. `history` is the logbook,
        and `seed` repeats the run. An exception carries such a result as its attribute `result`.

    Examples
    --------
    >>> from scipy.optimize import rosen
    >>> result = minimize(rosen, [(-5, 5)] * 3, seed=0)
    >>> result.x.round(3).tolist(), result.success
    ([1.0, 1.0, 1.0], True)
    >>> from evoframe.space import Choice, Integer
    >>> space = {"word": Choice(["one", "three", "eleven"]), "times": Integer(1, 9)}
    >>> minimize(lambda x: abs(len(x["word"]) * x["times"] - 35), space, seed=0).x
    {'word': 'three', 'times': 7}
    """
    from evoframe.problems.minimization import Minimization

    problem = Minimization(
        f,
        bounds,
        args=args,
        noisy=noisy,
        on_error=on_error,
        x0=x0,
        constraints=constraints,
        equality_tolerance=equality_tolerance,
        integer=False if integrality is None else integrality,
        n_objectives=n_objectives,
        vectorized=vectorized,
    )
    settings = Settings(
        max_evaluations=max_evaluations,
        target=target,
        time_limit=time_limit,
        population_size=population_size,
        seed=seed,
        callbacks=callbacks,
        n_jobs=n_jobs,
        checkpoint=checkpoint,
        checkpoint_interval=checkpoint_interval,
    )
    toolbox, options = problem.prepare(strategy, parts or {}, settings)
    options["callbacks"] = settings.callback_list() + ([Progress()] if progress else [])
    try:
        return problem.answer(evolve(toolbox, **vars(settings) | options), target)
    except BaseException as error:
        if isinstance(so_far := getattr(error, "result", None), Result):
            vars(error)["result"] = problem.answer(so_far, target)
        raise
