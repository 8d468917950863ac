"""The contract that operators, problems and strategies keep, as checks to call on your own."""

import inspect
import pickle
import random
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import replace
from functools import partial, wraps
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from evoframe._support.annotations import Array
from evoframe._support.messages import suggest
from evoframe._support.randomness import borrowed_globals, generator, seed_globals
from evoframe.core import PERMUTATION, Context, Genome, Population, Result
from evoframe.core.functions import RowFunction, as_objectives
from evoframe.core.loop import trial_run
from evoframe.core.operator import Operator, Registration
from evoframe.core.slots import SLOTS, STEPS, has_start
from evoframe.core.validation import check_part
from evoframe.evolution import evolve
from evoframe.operators.strategies.registry import Strategy
from evoframe.problems import FunctionProblem, Problem
from evoframe.space import Permutation

__all__ = ["check_operator", "check_problem", "check_strategy"]

Part = Callable[..., Any]

_STEPS = ("start", *STEPS)
_SEVEN_GENES = [(-5, 5), (0, 1), (-1, 3), (-10, 10), (-2, 8), (-3, 2), (0, 20)]
_OWN_PROBLEM = "It was tried on a cost over seven real genes. If it needs others, pass problem=."
_USE_OFFSPRING = "Make new individuals with context.offspring(parents, genes)."
_FEWEST_TO_JUDGE = 10  # new genes, before the share of them out of bounds means anything
_BOUNDS = np.array([(-5, 5), (0, 1), (-10, 2), (-2, 8), (-3, 2)])
# The last coordinate of the optimum lies on its bound, where a strategy is tempted beyond.
_CENTRE = np.array([0.7, 0.3, 0.6, 0.25, 1.0])


class _Breach(AssertionError):
    """A part does not keep its contract."""


def check_operator(
    operator: Part,
    *,
    slot: str | None = None,
    problem: Problem | None = None,
    strategy: str | Strategy | None = None,
    **parameters: Any,
) -> None:
    """Try an operator on populations of several sizes, early and late in a run.

    It must return finite genes of the right shape, and repeat itself from one seed, also after
    pickling. A kernel must leave its inputs and the global generators alone. A per-individual
    function may draw from those generators, but not seed them. The loop clips genes to their
    bounds, so a crossover or mutation fails on bounds only if most of its new genes lie outside.

    Parameters
    ----------
    operator : callable
        An array kernel under one of the decorators of `evoframe.operators`, or a DEAP function.
    slot : str, optional
        Where a plain function goes: "individual", "select", "mate", "mutate", "donor",
        "recombine", "accept", "start", "vary" or "survive". A kernel knows its own.
    problem : Problem, optional
        Supplies the individuals. By default, a cost over seven real genes with unequal bounds,
        or over a permutation for an operator that takes only those.
    strategy : str or callable, optional
        Supplies the other parts, for a `vary` or `survive` step that needs its own.
    **parameters
        The operator's own, as in ``toolbox.register``.

    Raises
    ------
    AssertionError
        At the first breach, saying what to change.

    Examples
    --------
    >>> from deap import tools
    >>> from evoframe.operators import sbx
    >>> check_operator(sbx, eta=5)
    >>> check_operator(tools.selTournament, slot="select", tournsize=3)
    """
    if not callable(operator):
        raise TypeError(f"Give the operator itself, such as operators.sbx; got {operator!r}.")
    advice = _OWN_PROBLEM if problem is None else ""
    if problem is None and getattr(operator, "genomes", None) == (PERMUTATION,):
        problem = FunctionProblem(lambda x: x["order"] @ np.arange(7), {"order": Permutation(7)})
    problem = FunctionProblem(np.linalg.norm, _SEVEN_GENES) if problem is None else problem
    _require_problem(problem)
    part = partial(operator, **parameters)
    slot = _slot_of(part, slot)
    with _blaming(Registration.of(part).name, advice), borrowed_globals():
        cases = [*_cases(part, slot, problem, strategy)]
        values, frozen, states = zip(*(_apply(part, slot, case) for case in cases), strict=True)
        for case, value, first in zip(cases, values, frozen, strict=True):
            _check_result(slot, value, case, problem.genome)
            if _apply(part, slot, case)[1] != first:
                raise _Breach(
                    "gives different results from one seed. Draw only from context.rng in a "
                    "kernel, or else from `random`, and keep any state in context.memory."
                )
        _check_no_reseeding(*states[:2])
        if slot in ("mate", "mutate", "recombine"):
            _check_mostly_within_bounds(cases, values, problem.genome)
        if _apply(_through_pickle(part), slot, cases[0])[1] != frozen[0]:
            raise _Breach("gives other results after pickling. Pass its settings as parameters.")


class _Case(NamedTuple):
    """One call of an operator, which can be made again from the same seed."""

    context: Context
    inputs: tuple[Any, ...]
    size: int


def _slot_of(part: Part, slot: str | None) -> str:
    operator, name = Registration.of(part).innermost, Registration.of(part).name
    if slot is None and isinstance(operator, Operator):
        return operator.slot
    is_kernel = inspect.isfunction(operator) and "context" in inspect.signature(operator).parameters
    if is_kernel and slot not in _STEPS:
        raise TypeError(f"{name} is a kernel. Mark it with a decorator, as @operators.mutation.")
    if slot is None:
        raise TypeError(f'Say where {name} goes, as in slot="mutate": one of {", ".join(SLOTS)}.')
    if slot not in SLOTS:
        raise ValueError(f"There is no slot {slot!r}. {suggest(slot, SLOTS)}")
    return slot


def _cases(part: Part, slot: str, problem: Problem, strategy: Any) -> Iterator[_Case]:
    toolbox = problem.toolbox(strategy or ("ga" if problem.goal.ordered else "nsga2"))
    vars(toolbox).update(vars(problem.toolbox("de")) | vars(toolbox))
    least = getattr(Registration.of(part).innermost, "min_population", 1)
    sizes = [(max(least, 12), 0.0), (max(least, 21), 0.9)]
    if slot not in (*_STEPS, "select", "donor"):  # DEAP's loops call these on single individuals
        sizes.append((1, 0.5))
    context, first = trial_run(toolbox, 2 * sizes[1][0])
    with _attempting("when it is registered"):
        check_part(slot, part, context, sizes[0][0])
    pool = context.evaluate(first)
    for size, progress in sizes:
        now = replace(context, progress=progress, memory={})
        some, others = pool[:size], pool[-size:]
        if slot in STEPS and has_start(toolbox):  # which fills the memory that the steps need
            started = now.evaluate(toolbox.start(some, now)._forgotten())
            some = toolbox.survive(some[:0], started, now)
        if slot == "survive":  # after `vary`, which may leave it columns and memory
            others = now.evaluate(toolbox.vary(some, now)._forgotten())
        # selTournamentDCD takes multiples of four.
        special: dict[str, Any] = {"n": size, "k": size // 8 * 4, "donors": others.genes}
        named = zip(SLOTS[slot].inputs, (some, others), strict=False)
        yield _Case(now, tuple(special.get(name, usual) for name, usual in named), size)


def _apply(part: Part, slot: str, case: _Case) -> tuple[Any, str, tuple[Any, Any]]:
    """Return the part's result, a snapshot of it, and the global generators' states after it."""
    function, _, options = Registration.of(part)
    context = replace(case.context, rng=generator(case.size), memory=deepcopy(case.context.memory))
    genome, inputs = context.genome, deepcopy(case.inputs)  # writable, so that a write shows
    kernel = function if isinstance(function, Operator) and function.slot == slot else None
    bounds = _snapshot(genome.low, genome.high, genome.integer)
    with _attempting(f"on {case.size} individual(s)"), context._bridging():
        before = _global_states()
        if kernel:
            value = kernel.kernel(*inputs, context._adapted(options), **kernel.settings(options))
        elif bridge := SLOTS[slot].bridge:
            watched = _watched(part) if slot in ("select", "donor", "accept") else part
            value = bridge(watched, context.representation, *inputs)
            if slot in ("mate", "mutate"):  # the genes, without the attributes that come with them
                value = [genes for genes, _ in value] if slot == "mate" else value[0]
        elif slot in _STEPS:
            value = part(*inputs, context)
        else:
            value = genome.to_array([part() for _ in range(case.size)])
        states = _global_states()
    if _snapshot(*inputs) != _snapshot(*case.inputs):
        raise _Breach("changes its inputs, which the run still uses. Work on a copy: genes.copy().")
    if _snapshot(genome.low, genome.high, genome.integer) != bounds:
        raise _Breach("changes the genome's bounds, which the whole run shares. Work on a copy.")
    if kernel and states != before:
        raise _Breach("uses the global random state. A kernel draws from context.rng alone.")
    return value, _snapshot(value, context.memory), states


def _watched(part: Part) -> Part:
    @wraps(part)
    def watched(*arguments: Any) -> Any:
        before, result = _snapshot(*arguments), part(*arguments)
        if _snapshot(*arguments) != before:
            raise _Breach("changes the individuals or the list that it is given. Work on a copy.")
        return result

    return watched


def _check_result(slot: str, value: Any, case: _Case, genome: Genome) -> None:
    if slot == "select":
        rows, k = np.asarray(value), case.inputs[1]
        if rows.shape != (k,) or rows.dtype.kind not in "iu":
            raise _Breach(f"gave {_sketch(rows)} for k={k}. Choose exactly k rows, as integers.")
        if rows.min() < 0 or rows.max() >= case.size:
            raise _Breach("chooses rows that don't exist. They run from 0 to len(population) − 1.")
    elif slot == "accept":
        if np.shape(value) != (case.size,) or np.asarray(value).dtype != bool:
            raise _Breach(f"must give one True or False for each trial; got {_sketch(value)}.")
    elif slot in _STEPS:
        _check_population(slot, value, case.inputs, genome)
    elif slot != "mate":
        _check_genes(slot, value, case.size, genome)
    elif isinstance(value, tuple | list | np.ndarray) and len(value) == 2:
        for genes in value:
            _check_genes(slot, genes, case.size, genome)
    else:
        raise _Breach(f"must return two arrays of genes, one for each child; got {_sketch(value)}.")


def _check_genes(slot: str, genes: Any, size: int, genome: Genome) -> None:
    shape = size, genome.size
    if not isinstance(genes, np.ndarray) or genes.shape != shape or genes.dtype.kind not in "biuf":
        raise _Breach(f"returns {_sketch(genes)}. Return a numeric array of shape {shape}.")
    if not np.isfinite(genes).all():
        raise _Breach("returns genes that are NaN or infinite. Look for a division by zero.")
    steps = (np.diff(np.sort(genes[:, block])) for block in genome.permutations)
    if slot not in ("donor", "recombine") and any((step != 1).any() for step in steps):
        raise _Breach("loses or repeats values of a permutation. Only reorder them.")
    if slot in ("individual", *_STEPS) and _outside(genes, genome).any():
        fix = _USE_OFFSPRING if slot in _STEPS else "Draw between genome.low and genome.high."
        raise _Breach(f"returns genes out of bounds. {fix}")


def _check_population(slot: str, value: Any, inputs: tuple[Any, ...], genome: Genome) -> None:
    def records(one: Population) -> set[bytes]:
        return {row.tobytes() for row in np.column_stack([one.genes, one.objectives]) + 0.0}

    if not isinstance(value, Population) or not len(value):
        raise _Breach(f"must return a Population with rows; got {_sketch(value)}. {_USE_OFFSPRING}")
    _check_genes(slot, value.genes, len(value.score), genome)
    if not records(value[~np.isnan(value.score)]) <= records(Population.concatenate(inputs)):
        raise _Breach(f"gives a fitness that was measured for other genes. {_USE_OFFSPRING}")
    if slot == "survive" and np.isnan(value.score).any():
        raise _Breach("returns individuals without a fitness. Choose among those that it is given.")


def _check_mostly_within_bounds(cases: list[_Case], values: Any, genome: Genome) -> None:
    new = strays = 0
    for case, genes in zip(cases, map(np.asarray, values), strict=True):
        new += np.all([genes != getattr(one, "genes", one) for one in case.inputs], axis=0).sum()
        strays += _outside(genes, genome).sum()
    if new >= _FEWEST_TO_JUDGE and strays > new / 2:
        raise _Breach(
            f"puts {strays} of its {new} new genes out of bounds. Scale its steps by genome.high − "
            "genome.low, or check it with the problem= that it is meant for."
        )


def _outside(genes: Array, genome: Genome) -> Array:
    return (genes < genome.low) | (genes > genome.high)


def _sketch(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return f"an array of {value.dtype} with shape {value.shape}"
    return "None" if value is None else f"a {type(value).__name__}"


def check_problem(problem: Problem, *, noisy: bool = False) -> None:
    """Evaluate a problem about a hundred times, and test what the loop relies on.

    The evaluation must give one fitness for each individual, also on the bounds. It must give the
    same again, alone as in a batch, and after pickling, and leave the genes and the global
    generators alone. A short run must repeat itself, and `decode` must take its individuals.

    Parameters
    ----------
    problem : Problem
    noisy : bool
        Whether the fitness is meant to draw from `random` or `numpy.random`, which the run seeds.

    Raises
    ------
    AssertionError
        At the first breach, saying what to change.

    Examples
    --------
    >>> from evoframe.problems import rastrigin
    >>> check_problem(rastrigin(dimensions=5))
    """
    _require_problem(problem)
    with _blaming(type(problem).__name__), borrowed_globals():
        with _attempting("to make its first population"):
            # With as many rows as genes or objectives, a wrong axis would go unnoticed.
            toolbox = problem.toolbox()
            count = min({7, 8, 9} - {problem.genome.size, len(problem.goal.weights)})
            genes = trial_run(toolbox, count)[1].genes
        seed_globals(0)
        seeded, table, states = _global_states(), _measure(problem, genes), _global_states()
        if states != seeded:
            _measure(problem, genes, seed=1)
            _check_no_reseeding(states, _global_states())
            if not noisy:
                raise _Breach("uses the global random state. If it is meant to, pass noisy=True.")
            if problem.deterministic:
                raise _Breach("draws random numbers, and so must not set deterministic = True.")
        if _snapshot(_measure(problem, genes)) != _snapshot(table):
            raise _Breach(
                "gives the same genes a different fitness the second time. Keep no state between "
                "calls, and draw any noise from `random` or `numpy.random`, which the run seeds."
            )
        if not (table[:, -1] > -np.inf).any():
            raise _Breach("gives every individual a fitness of NaN or the worst. Check its bounds.")
        if not noisy and not _close(np.vstack([_measure(problem, g[None]) for g in genes]), table):
            raise _Breach(
                "gives an individual another fitness alone than in a batch. Look in its fitness "
                "and its fold for a sum, mean or norm without axis=1."
            )
        if problem.genome.bounded:
            corners = np.array([problem.genome.low, problem.genome.high])
            _measure(problem, corners, what="on its bounds, where clipping puts genes")
        with _attempting("in a short run of its own toolbox"):
            run = partial(evolve, population_size=12, generations=2, seed=0)
            one, other = run(problem.toolbox()), run(problem.toolbox())
        if _snapshot(one.population) != _snapshot(other.population):
            raise _Breach("gives two different runs from one seed. Check each of its parts.")
        with _attempting("to decode an individual"):
            problem.decode(one.front[0])
        if not _close(_measure(_through_pickle(problem), genes), table):
            raise _Breach("gives another fitness after pickling. Keep its data in its attributes.")


def _measure(problem: Problem, genes: Array, *, seed: int = 0, what: str = "") -> Array:
    """Return a row for each individual: its objectives, its extra columns and its score."""
    given, evaluator = genes.copy(), RowFunction(problem)
    hint = "If it takes one row of genes at a time, set vectorized to False." * problem.vectorized
    seed_globals(seed)
    with _attempting(what or f"to evaluate {len(genes)} individual(s)", hint):
        if problem.vectorized:
            objectives, columns = evaluator.batch(given)
        else:
            values, extras = zip(*map(evaluator.one, given), strict=True)
            objectives = as_objectives(values, len(genes), len(problem.goal.weights))
            columns = {name: np.array([extra[name] for extra in extras]) for name in extras[0]}
        if any(np.shape(column) != (len(genes),) for column in columns.values()):
            raise _Breach("must give one number for each individual in each of its extra columns.")
        table = np.column_stack([objectives, *columns.values(), problem.goal.score(objectives)])
    if not np.array_equal(given, genes):
        raise _Breach("changes the genes that it evaluates. Work on genes.copy().")
    return table


def _close(one: Array, other: Array) -> bool:
    # A matrix product's last bits depend on the batch that it was part of.
    floor = 1e-12 * min(np.abs(other[np.isfinite(other)]).max(initial=0), 1)
    return one.shape == other.shape and np.allclose(one, other, 1e-6, floor, equal_nan=True)


def check_strategy(
    strategy: str | Strategy, *, n_objectives: int = 1, max_evaluations: int = 3001
) -> None:
    """Run a strategy a few times on a bowl in five variables, and test what users rely on.

    It must end far ahead of random search, keep to the bounds and the budget, settle on the
    feasible side of a constraint, and go on from a checkpoint exactly as if it had never stopped.
    Every built-in strategy passes this check.

    Parameters
    ----------
    strategy : str or callable
        A strategy's name, or a function that registers its steps in a toolbox.
    n_objectives : int
        For a strategy that needs several. They then share their minimum.
    max_evaluations : int
        Of each run, and of random search. Lower it for a strategy that is made for few.

    Raises
    ------
    AssertionError
        At the first breach, saying what to change.

    Examples
    --------
    >>> check_strategy("shade")
    """
    name = strategy if isinstance(strategy, str) else getattr(strategy, "__name__", "The strategy")
    run = partial(_run_on_bowl, strategy, n_objectives, max_evaluations)
    with _blaming(name), tempfile.TemporaryDirectory() as folder:
        whole, seen = run()
        drawn = np.random.default_rng(0).random((max_evaluations, len(_BOUNDS)))
        if not _cost(seen).min() < _cost(drawn).min() / 4:
            raise _Breach("finds no better points than random search. A greater score is better.")
        # The constraint, at a share of 0.3, cuts the centre off. The least feasible cost is 0.16.
        result, seen = run(lambda x: x[:, 0] + 2)
        late = np.median(seen[len(seen) // 2 :, 0])
        if not (result.feasible and _cost(seen[seen[:, 0] <= 0.3]).min() < 0.18 and late < 0.5):
            raise _Breach("doesn't heed constraints. Rank by population.score, not by objectives.")
        path = Path(folder, "run.npz")
        for share in (0, 0.3, 0.6, np.inf):
            result, _ = run(checkpoint=path, callbacks=lambda now, s=share: now.progress > s)
        frozen = {_snapshot(r.population, list(r.logbook), dict(r.memory)) for r in (result, whole)}
        if len(frozen) > 1:
            raise _Breach(
                "goes another way after a checkpoint, or from the same seed. Keep all that it "
                "learns in context.memory, and draw only from context.rng."
            )


def _run_on_bowl(
    strategy: Any, n_objectives: int, budget: int, constraints: Any = None, **options: Any
) -> tuple[Result, Array]:
    """Return a run's result, and every point that it evaluated as shares of the bounds."""
    batches = []

    def bowl(x: Array) -> Array:
        batches.append(shares := (x - _BOUNDS[:, 0]) / np.ptp(_BOUNDS, axis=1))
        return np.outer(_cost(shares), np.arange(1, n_objectives + 1))

    problem = FunctionProblem(
        bowl, _BOUNDS, vectorized=True, n_objectives=n_objectives, constraints=constraints
    )
    with _attempting("in a run" + " with a constraint" * bool(constraints)):
        toolbox = problem.toolbox(strategy)
        result = evolve(toolbox, population_size=24, max_evaluations=budget, seed=0, **options)
    if (seen := np.concatenate(batches)).min() < 0 or seen.max() > 1:
        raise _Breach("evaluates points outside the bounds. Make them with context.offspring.")
    if not options and not result.n_evaluations == len(seen) <= budget:
        raise _Breach(
            f"makes {len(seen)} evaluations, of which {result.n_evaluations} are counted, on a "
            f"budget of {budget}. Evaluate only through the loop or context.evaluate."
        )
    return result, seen


def _cost(shares: Array) -> Array:
    return np.square(shares - _CENTRE).sum(axis=1)


@contextmanager
def _blaming(name: str, advice: str = "") -> Iterator[None]:
    """Put the part's name before any complaint, and `advice` after one about an error."""
    try:
        yield
    except _Breach as breach:
        more = f"\n{advice}" if advice and breach.__cause__ else ""
        raise AssertionError(f"{name} {breach}{more}") from breach.__cause__


@contextmanager
def _attempting(what: str, hint: str = "") -> Iterator[None]:
    """Turn any error into a complaint that says what was being tried."""
    try:
        yield
    except _Breach:
        raise
    except Exception as error:
        told = [f"fails {what}. {type(error).__name__}: {error}", *getattr(error, "__notes__", ())]
        raise _Breach(" ".join([*told, hint]).strip()) from error


def _require_problem(problem: object) -> None:
    if not isinstance(problem, Problem):
        raise TypeError(f"Give an instance of a Problem, such as MyProblem(); got {problem!r}.")


def _through_pickle(part: Any) -> Any:
    try:
        return pickle.loads(pickle.dumps(part))
    except Exception as error:
        raise _Breach(
            f"cannot be pickled, as process pools need ({error}). Define it at the top level of a "
            "module, and keep no open file, lock or generator in it."
        ) from None


def _global_states() -> tuple[Any, Any]:
    return random.getstate(), _snapshot(np.random.get_state(legacy=False))


def _check_no_reseeding(one: tuple[Any, Any], other: tuple[Any, Any]) -> None:
    """Compare the global states that two calls with different seeds left behind."""
    if one[0] == other[0] or one[1] == other[1]:
        raise _Breach("seeds a global random generator. Remove that call: the run seeds it.")


def _snapshot(*values: Any) -> str:
    """Freeze values for an exact comparison in which NaN equals NaN."""

    def plain(value: Any) -> Any:
        value = vars(value) if isinstance(value, Population) else value
        if isinstance(value, Mapping):
            return {name: plain(item) for name, item in value.items()}
        if isinstance(value, list | tuple):
            return [plain(item) for item in value]
        return value.tolist() if isinstance(value, np.ndarray | np.generic) else value

    return repr(plain(values))
