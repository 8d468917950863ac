"""The ways to minimise a function: `minimize`, and `Optimizer` for ask and tell."""

import inspect
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self, overload

import numpy as np

from evoframe._support.annotations import Natural, check_value
from evoframe._support.files import PathLike
from evoframe._support.messages import suggest, warn
from evoframe.core.checkpoint import file
from evoframe.core.evaluations import Batch, Evaluations, column_names, unused
from evoframe.core.functions import as_constraints
from evoframe.core.population import CONSTRAINTS, Population
from evoframe.core.result import Progress
from evoframe.core.settings import Callback, Settings
from evoframe.core.slots import can_overlap
from evoframe.evolution import Evolution, partial_result, with_options_of
from evoframe.operators import configure
from evoframe.operators.strategies.noise import remeasure
from evoframe.operators.strategies.surrogate import suits
from evoframe.problems.constraints import with_args
from evoframe.problems.function import Answer, FunctionProblem, answer

# For strategies that don't stop by themselves, where the user sets no limit.
_EVALUATIONS_PER_VARIABLE = 2000
_LEAST_EVALUATIONS = 20_000
_PATIENCE = 200  # generations
_LARGEST_BOUND = 1e150  # the searches square distances

_OUR_SPELLING = {
    "workers": "n_jobs=4, or executor=pool",
    "callback": "callbacks=[function], which gets the run and returns True to stop it",
    "rng": "seed=0, with a whole number",
    "method": 'strategy="cma", for example',
    "maxiter": "max_evaluations, which counts calls of the function",
    "maxfev": "max_evaluations",
    "maxfun": "max_evaluations",
    "popsize": "population_size",
    "init": "initial",
    "disp": "progress=True",
}


def minimize(
    f: Callable[..., Any],
    *_positional: Any,
    bounds: Any = None,
    x0: Any = None,
    initial: Any = None,
    args: Any = (),
    constraints: Any = None,
    n_constraints: int = 0,
    equality_tolerance: float | None = None,
    integrality: Any = None,
    n_objectives: int = 1,
    vectorized: bool = False,
    noisy: bool = False,
    on_error: Literal["raise", "worst"] = "raise",
    timeout: float | None = None,
    max_evaluations: float | None = None,
    target: float | None = None,
    time_limit: float | None = None,
    strategy: Any = None,
    parts: Mapping[str, Any] | None = None,
    population_size: int | None = None,
    seed: int | None = None,
    callbacks: Iterable[Callback] | Callback = (),
    progress: bool = False,
    n_jobs: int | None = None,
    executor: Any = None,
    asynchronous: bool | None = None,
    keep_genes: bool = False,
    checkpoint: PathLike | None = None,
    checkpoint_interval: float = 5.0,
    **_unknown: Any,
) -> Answer:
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
    initial : pandas.DataFrame, optional
        A warm start, with the columns of ``result.evaluations.to_frame()``. Rows with a value
        inform the search at no cost, rows without one are tried first, and failed rows stay so.
    args : tuple
        More arguments for `f`.
    constraints : callable, NonlinearConstraint, LinearConstraint or a list of these, optional
        A function of `x` returns values that are at most 0 where they are met.
    n_constraints : int
        With some, `f` returns a pair: its value, and a list of so many constraints' values.
    equality_tolerance : float, optional
        How far an equality may be missed. By default it follows the constraint's own scale.
    integrality : list of bool, optional
        Which variables are whole numbers. `f` gets them as floats, as in SciPy.
    n_objectives : int
        With several, `f` returns one number for each, and the answer is their front.
    vectorized : bool
        Whether `f` and the constraints take many points at once: an array with a row for each,
        or a dict of arrays. Where SciPy gives columns, these are rows.
    noisy : bool
        Whether `f` gives other values at the same point. Promising points are then measured again,
        and `fun` is a mean of fresh measurements.
    max_evaluations : int, optional
        The points at which `f` may be evaluated. The search goes on until they are used. Without
        this or a time limit, it ends when further searches find no improvement.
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
    on_error, timeout, population_size, seed, callbacks, n_jobs, executor, asynchronous
        As in `evolve`.
    keep_genes, checkpoint, checkpoint_interval
        As in `evolve`.

    Returns
    -------
    scipy.optimize.OptimizeResult
        `x` is the best point and `fun` its value; with several objectives, both have a row for
        each point of the front. `success` is False if no point was feasible, no value was finite
        or the target was missed, which `status` tells apart, and `message` says why the run ended.
        `maxcv` is the greatest violation at `x`. `nfev` counts evaluations and `nit` generations.
        `evaluations` has every evaluation, `history` is the logbook, and `seed` repeats the run.
        An exception carries such a result as its attribute `result`.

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
    options = dict(locals())
    if not callable(f):
        raise TypeError(f"f must be a function of a point; got {type(f).__name__}.")
    options["bounds"] = _read_call(_positional, bounds, _unknown, _OPTIONS)
    problem, toolbox, settings = _prepare(f, options)
    with partial_result(lambda result: answer(problem, result, target)) as runs:
        runs.append(run := Evolution(toolbox, **settings))
        run._run()
    return answer(problem, run.result(), target)


# The two catch-alls exist only to name our spelling of SciPy's arguments.
_OPTIONS = {k: one for k, one in inspect.signature(minimize).parameters.items() if k[0] != "_"}
_OPTIONS["bounds"] = _OPTIONS["bounds"].replace(kind=inspect.Parameter.POSITIONAL_OR_KEYWORD)
vars(minimize)["__signature__"] = inspect.Signature([*_OPTIONS.values()], return_annotation=Answer)


class Trial(NamedTuple):
    """A point to measure. Tell its value under its `id`."""

    id: int
    x: Any


class Optimizer:
    """`minimize` by ask and tell, for values that are measured outside Python.

    It takes the arguments of `minimize` but the function. Points may be asked for while others are
    pending, and told in any order. With a checkpoint every step is saved, so the same `Optimizer`
    can be made again in another process. Close it, or use it in a ``with`` block, to free the file.

    Examples
    --------
    >>> from evoframe.space import Real
    >>> with Optimizer({"heat": Real(100, 200)}, max_evaluations=20, seed=0) as lab:
    ...     while trials := lab.ask(2):
    ...         for trial in trials:
    ...             lab.tell(trial.id, (trial.x["heat"] - 163) ** 2)
    >>> round(lab.result().x["heat"])
    163
    """

    def __init__(self, bounds: Any = None, **options: Any) -> None:
        known = {name: one.default for name, one in _OPTIONS.items() if name != "f"}
        options["bounds"] = _read_call((), bounds, options.keys() - known.keys(), known)
        self._problem, toolbox, settings = _prepare(None, known | options)
        self._run = run = Evolution(toolbox, **settings)
        if run._checkpoint:
            run._checkpoint.check_problem(self._with_constraints_anew)
            run._checkpoint.claim(stepped=True)

    with_options_of(minimize)(__init__)

    @property
    def stop_reason(self) -> str | None:
        """Why the search has ended, or None while it goes on."""
        return self._run.stop_reason

    @property
    def pending(self) -> list[Trial]:
        """The trials that were asked for and are not yet told."""
        return [self._trial(batch, number) for number, batch in self._pending().items()]

    @overload
    def ask(self) -> Trial: ...

    @overload
    def ask(self, n: int) -> list[Trial]: ...

    def ask(self, n: int | None = None) -> Trial | list[Trial]:
        """Return the next trial, or a list of `n`. The list is shorter where the budget ends."""
        check_value("n", n, Natural | None)
        run, trials = self._run, list[Trial]()
        with run._saving():
            while len(trials) < (1 if n is None else n) and (following := run._next()):
                trials.append(self._trial(*following))
        if trials or n == 0:
            return trials[0] if n is None else trials
        if not (run.stop_reason or run._settings.asynchronous) and run._context.evaluations_left:
            raise RuntimeError(
                f"This strategy needs the values of all {len(self.pending)} pending trials before "
                'it can go on. Tell them, or use a strategy that doesn\'t wait, such as "auto".'
            )
        if n is None:
            cause = f"has stopped ({run.stop_reason})" if run.stop_reason else "has no trial left"
            raise RuntimeError(f"The search {cause}. Tell any that are pending, and call result().")
        return []

    def tell(self, id: int, value: Any, constraints: Any = None) -> None:
        """Give a trial's value, or one for each objective. NaN says that the trial failed.

        `constraints` are the values that were measured with it, each at most 0 where met.
        """
        run, width = self._run, self._problem.n_constraints
        check_value("id", id, int)
        number = int(id) - run._record._n_known
        if (batch := self._pending().get(number)) is None:
            cause = "was told already" if id in run._record._ids() else "was never asked for"
            raise ValueError(
                f"Trial {id} {cause}. The pending ones are {[trial.id for trial in self.pending]}."
            )
        told: dict[str, Any] = {"evaluate": [value]}
        if constraints is None and width and np.any(np.not_equal(value, value)):
            constraints = [math.nan] * width
        if constraints is not None:
            told["measured"] = as_constraints([constraints], 1)
        if width and np.size(told.get("measured", ())) != width:
            raise ValueError(f"With n_constraints={width}, tell needs so many: constraints=[...].")
        with run._saving(tells=True):
            asked = batch.asked(range(number, number + 1))
            run._tell(batch, run._evaluator.told(asked, number, told))
            run._finish_whole_batches()

    def result(self) -> Answer:
        """Return the best that has been told so far, as `minimize` does. At first `x` is None."""
        if result := self._run._result():
            return answer(self._problem, result, self._run._settings.target)
        return Answer(
            message="No value has been told yet.",
            success=False,
            status=3,
            fun=math.nan,
            x=None,
            nfev=0,
            evaluations=self._run._record._frozen(),
        )

    def close(self) -> None:
        """Leave the checkpoint as one file, and free it for other processes."""
        self._run._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _pending(self) -> dict[int, Batch]:
        """The numbers of the evaluations that are pending, with their batches."""
        end, batches = self._run._n_handed_out, self._run._state.batches
        return {n: one for one in batches for run in one.missing() for n in run if n < end}

    def _trial(self, batch: Batch, number: int) -> Trial:
        (genes,) = batch.asked(range(number, number + 1)).genes
        return Trial(number + self._run._record._n_known, self._problem.argument(genes))

    def _with_constraints_anew(self, stored: Population, number: int) -> Population:
        """Call the constraint functions on stored rows. Told values cannot be measured again."""
        if not self._problem.constraints:
            return stored
        told = {"evaluate": stored.objectives}
        own = self._run._evaluator.told(stored._forgotten(), number, told).population
        earlier = stored.columns.get(CONSTRAINTS, np.empty((len(stored), 0)))
        measured = earlier[:, : -own.columns[CONSTRAINTS].shape[1]]
        return own.with_columns(**{CONSTRAINTS: np.hstack([measured, own.columns[CONSTRAINTS]])})


def _read_call(positional: tuple[Any, ...], bounds: Any, unknown: Any, known: Any) -> Any:
    """Return the bounds. Answer a call in SciPy's style with our way to say the same."""
    for name in unknown:
        hint = f"Write {_OUR_SPELLING[name]}." if name in _OUR_SPELLING else suggest(name, known)
        raise TypeError(f"There is no argument {name!r}. {hint}")
    if positional and bounds is None:
        bounds, positional = positional[0], positional[1:]
    flat = isinstance(bounds, list | tuple | np.ndarray) and len(bounds) and np.isscalar(bounds[0])
    if positional or flat or np.isscalar(bounds):
        raise TypeError(
            "The only argument without a name after f is bounds, a list of (low, high) pairs. "
            "Give a starting point as x0=[...], and other options by name too."
        )
    return bounds


def _prepare(f: Any, options: Mapping[str, Any]) -> tuple[FunctionProblem, Any, dict[str, Any]]:
    """Return the problem, the toolbox and the options of `evolve` for `minimize`'s `options`."""
    args, integer, stepped = options["args"], options["integrality"], f is None
    args = args if isinstance(args, tuple) else (args,)
    shared = options.keys() & inspect.signature(FunctionProblem).parameters.keys() - {"f"}
    problem = FunctionProblem(
        partial(with_args, f, args) if args and f else f,
        integer=False if integer is None else integer,
        **{name: options[name] for name in shared},
    )
    problem.passes_ints = False  # as in SciPy
    _check_bounds(problem)
    chosen = {name: options[name] for name in options.keys() & vars(Settings()).keys()}
    chosen["asynchronous"] = options["asynchronous"] or False
    settings = Settings(**chosen)
    budget, noisy = settings.max_evaluations, settings.noisy
    n_objectives = len(problem.goal.weights)
    usual = 60 if n_objectives == 1 else 100 if n_objectives < 5 else 20 * n_objectives
    problem.population_size = min(usual, max(budget // 8, 8)) if budget else usual
    few = suits(problem.genome, replace(settings, asynchronous=settings.asynchronous or stepped))
    if n_objectives > 1 and settings.checkpoint and Path(settings.checkpoint).is_file():
        # A run keeps its strategy when it is resumed with another budget or other workers.
        few = "surrogate" in str(file.read(Path(settings.checkpoint)).header["settings"]["vary"])
    strategy = options["strategy"] or (
        "auto" if n_objectives == 1 else "surrogate" if few else None
    )
    problem.projects_equalities = noisy or few or strategy != "auto"  # SQP follows them itself
    toolbox = problem.toolbox(strategy)
    configure(toolbox, options["parts"] or {})
    limited = stepped or budget or settings.time_limit is not None
    if not limited and (noisy or settings.asynchronous or not Settings().has_end(toolbox)):
        usual = _EVALUATIONS_PER_VARIABLE * problem.genome.size
        chosen["max_evaluations"] = max(usual, _LEAST_EVALUATIONS)
        chosen["stagnation"] = _PATIENCE if n_objectives == 1 and not noisy else None
    if noisy and n_objectives == 1:
        remeasure(toolbox)
    if options["asynchronous"] is None:
        chosen["asynchronous"] = stepped and can_overlap(toolbox)
    repeated = noisy and n_objectives > 1 and strategy != "surrogate"
    chosen["reevaluate"] = repeated and not chosen["asynchronous"]
    repeats = problem.n_points < math.inf or getattr(problem.genome, "conditional", False)
    chosen["cache"] = repeats and not noisy
    callbacks: Any = settings.callbacks
    chosen["callbacks"] = [*callbacks, Progress()] if options["progress"] else callbacks
    chosen["initial"] = _initial_rows(problem, settings.initial)
    return problem, toolbox, chosen


def _check_bounds(problem: FunctionProblem) -> None:
    if not problem.genome.bounded and problem.start is None:
        raise ValueError("Some variables lack a bound. Give a starting point x0 for them.")
    ends = np.abs([problem.genome.low, problem.genome.high])
    if (ends[np.isfinite(ends)] > _LARGEST_BOUND).any():
        raise ValueError(
            f"Bounds beyond ±{_LARGEST_BOUND:g} would overflow. Use None for no bound, or "
            "search the variable's logarithm."
        )


def _initial_rows(problem: FunctionProblem, table: Any) -> Population | None:
    """Read a warm start. The score of a row is NaN if it has yet to be tried."""
    if table is None:
        return None
    import pandas as pd

    if isinstance(table, str) or hasattr(table, "__fspath__"):
        raise TypeError("initial takes a table, and not its path. Use evoframe.read_table(path).")
    frame = table.to_frame() if isinstance(table, Evaluations) else pd.DataFrame(table)
    if not len(frame := frame.dropna(how="all")):
        return None
    variables = problem.genome.to_columns(np.empty((0, problem.genome.size))).keys()
    if frame.columns.tolist() == list(range(len(variables))):  # bare points
        frame = frame.set_axis(list(variables), axis=1)
    others = {str(k).strip().lower(): column for k, column in frame.items() if k not in variables}

    def numbers(stem: str, count: int) -> np.ndarray:
        names = [unused(name, variables) for name in column_names(stem, count)]
        if stem == "constraint" and names[0] not in others:  # functions' columns may follow it
            names[0] = unused("constraint0", variables)
        try:
            return np.column_stack([pd.to_numeric(others[name]).astype(float) for name in names])
        except (KeyError, ValueError) as error:
            raise ValueError(
                f"initial needs numbers or empty cells in the column(s) {', '.join(names)}. Its "
                f"columns are {', '.join(map(str, frame.columns))}."
            ) from error

    count, n_objectives = len(frame), len(problem.goal.weights)
    values = numbers("value", n_objectives) if others else np.full((count, n_objectives), np.nan)
    state = others.get(unused("state", variables), pd.Series([""] * count))
    failed = state.astype(str).str.strip().str.lower().eq("failed").to_numpy(dtype=bool)
    values[failed] = np.nan
    known = failed | ~np.isnan(values).all(axis=1)
    # Only what came with a value is read. Functions are called anew, since they may have changed.
    width = problem.n_constraints
    if problem.f is None and not (width or problem.constraints):
        width = sum(name.startswith("constraint") for name in others)
    columns = {CONSTRAINTS: numbers("constraint", width)} if width and known.any() else {}
    genes = problem.space.from_columns(frame, strict=False)
    outside = np.isnan(genes).any(axis=1)
    if outside.all() or (outside & ~known).any():
        problem.space.from_columns(frame[outside & (~known | outside.all())])  # raises the cause
    if outside.any():
        warn(f"{outside.sum():,} row(s) of initial lie outside the space, and are left out.")
    return Population(genes, values, np.where(known, 0, np.nan), columns)[np.flatnonzero(~outside)]
