"""What `minimize` and `Optimizer` make of their arguments: a problem, a toolbox and settings."""

import inspect
import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from deap.base import Toolbox

from evoframe._support.messages import suggest, warn
from evoframe.core.evaluations import Evaluations, column_names, unused
from evoframe.core.logbook import Progress
from evoframe.core.loop import can_overlap
from evoframe.core.population import CONSTRAINTS, Population
from evoframe.core.settings import Settings
from evoframe.operators import configure
from evoframe.operators.strategies.noise import remeasure
from evoframe.operators.strategies.surrogate import suits
from evoframe.problems.constraints import with_args
from evoframe.problems.function import FunctionProblem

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


class Minimization(FunctionProblem):
    """A `FunctionProblem` whose function gets floats, as in SciPy, also for whole numbers."""

    _passes_ints = False


def read_call(positional: tuple[Any, ...], bounds: Any, unknown: Any, known: Any) -> Any:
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


def prepare(
    f: Any, options: Mapping[str, Any], *, stepped: bool = False
) -> tuple[Minimization, Toolbox, dict[str, Any]]:
    """Return the problem, the toolbox and the options of `evolve` for `minimize`'s `options`."""
    if not (stepped or callable(f)):
        raise TypeError(f"f must be a function of a point; got {type(f).__name__}.")
    args, integer = options["args"], options["integrality"]
    args = args if isinstance(args, tuple) else (args,)
    shared = options.keys() & inspect.signature(FunctionProblem).parameters.keys() - {"f"}
    problem = Minimization(
        partial(with_args, f, args) if args and f else f,
        integer=False if integer is None else integer,
        **{name: options[name] for name in shared},
    )
    _check_bounds(problem)
    chosen = {name: options[name] for name in options.keys() & vars(Settings()).keys()}
    chosen["asynchronous"] = options["asynchronous"] or False
    settings = Settings(**chosen)
    budget, noisy = settings.max_evaluations, settings.noisy
    n_objectives = len(problem.goal.weights)
    usual = 60 if n_objectives == 1 else 100 if n_objectives < 5 else 20 * n_objectives
    problem.population_size = min(usual, max(budget // 8, 8)) if budget else usual
    few = suits(problem.genome, replace(settings, asynchronous=settings.asynchronous or stepped))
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
    chosen["callbacks"] = settings.callback_list() + ([Progress()] if options["progress"] else [])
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
        raise TypeError(
            "initial takes a table, and not its path. Read it with evoframe.read_table."
        )
    frame = table.to_frame() if isinstance(table, Evaluations) else pd.DataFrame(table)
    if not len(frame := frame.dropna(how="all")):
        return None
    variables = problem.genome.to_columns(np.empty((0, problem.genome.size))).keys()
    if frame.columns.tolist() == list(range(len(variables))):  # bare points
        frame = frame.set_axis(list(variables), axis=1)
    others = {str(k).strip().lower(): column for k, column in frame.items() if k not in variables}

    def numbers(stem: str, count: int) -> np.ndarray:
        names = [unused(name, variables) for name in column_names(stem, count)]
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
        problem.space.from_columns(
            frame[outside & (~known | outside.all())]
        )  # which says what is wrong
    if outside.any():
        warn(f"{outside.sum():,} row(s) of initial lie outside the space, and are left out.")
    return Population(genes, values, np.where(known, 0, np.nan), columns)[np.flatnonzero(~outside)]
