"""The check of an operator."""

import inspect
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial, wraps
from typing import Any, NamedTuple

import numpy as np

from evoframe._support.arrays import Array
from evoframe._support.messages import suggest
from evoframe._support.randomness import borrowed_globals, generator
from evoframe.core.context import Context
from evoframe.core.genome import PERMUTATION, Genome
from evoframe.core.loop import trial_run
from evoframe.core.operator import Operator, Registration
from evoframe.core.population import Population
from evoframe.core.slots import SLOTS, STEPS, has_start
from evoframe.core.validation import check_part
from evoframe.operators.strategies.registry import Strategy
from evoframe.problems import FunctionProblem, Problem
from evoframe.space import Permutation
from evoframe.testing import contract
from evoframe.testing.contract import require, snapshot

Part = Callable[..., Any]

_STEPS = ("start", *STEPS)
_SLOTS = tuple(SLOTS)
_ROW_BY_ROW = ("individual", "mate", "mutate", "recombine", "accept")
_ONLY_LOOKING = ("select", "donor", "accept")
_BOUNDS = [(-5, 5), (0, 1), (-1, 3), (-10, 10), (-2, 8), (-3, 2), (0, 20)]
_OWN_PROBLEM = "It was tried on a cost over seven real genes. If it needs others, pass problem=."
_FEWEST_TO_JUDGE = 10  # new genes, before the share of them out of bounds means anything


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
        raise TypeError(
            f"Give the operator itself, such as evoframe.operators.sbx; got {operator!r}."
        )
    advice = _OWN_PROBLEM if problem is None else ""
    if problem is None and getattr(operator, "genomes", None) == (PERMUTATION,):
        problem, advice = FunctionProblem(_displacement, {"order": Permutation(7)}), ""
    problem = FunctionProblem(np.linalg.norm, _BOUNDS) if problem is None else problem
    contract.require_problem(problem)
    part = partial(operator, **parameters)
    slot = _slot_of(part, slot)
    with contract.blaming(Registration.of(part).name, advice), borrowed_globals():
        trials = _trials(part, slot, problem, strategy)
        outcomes = [trial.run(part) for trial in trials]
        for trial, outcome in zip(trials, outcomes, strict=True):
            _require_valid_result(slot, outcome.value, trial.inputs, trial.size, problem.genome)
            require(
                trial.run(part).frozen == outcome.frozen,
                "gives different results from one seed. Draw only from context.rng in a kernel, "
                "or from `random` in a per-individual function, and keep what must outlast a "
                "call in context.memory.",
            )
        contract.require_no_reseeding(outcomes[0].states, outcomes[1].states)
        if slot in ("mate", "mutate", "recombine"):
            _require_mostly_within_bounds(trials, outcomes)
        require(
            trials[0].run(contract.through_pickle(part)).frozen == outcomes[0].frozen,
            "gives other results after pickling. Pass its settings as keyword parameters.",
        )


def _displacement(point: dict[str, Any]) -> float:
    return float(np.abs(point["order"] - np.sort(point["order"])).sum())


class _Outcome(NamedTuple):
    value: Any
    frozen: str
    states: tuple[Any, Any]  # of the global generators, afterwards


@dataclass(frozen=True)
class _Trial:
    """One call of an operator, which can be made again from the same seed."""

    slot: str
    context: Context
    inputs: tuple[Any, ...]
    size: int
    seed: int

    def run(self, part: Part) -> _Outcome:
        function, _, options = Registration.of(part)
        memory = deepcopy(self.context.memory)
        context = replace(self.context, rng=generator(self.seed), memory=memory)
        inputs = [_writable(one) for one in self.inputs]
        kernel = function if isinstance(function, Operator) and function.slot == self.slot else None
        bounds = _bounds(context)
        with contract.attempting(f"on {self.size} individual(s)"), context._bridging():
            before = contract.global_states()
            if kernel:
                value = kernel.kernel(
                    *inputs, context._adapted(options), **kernel.settings(options)
                )
            else:
                value = self._call_plain(part, context, inputs)
            states = contract.global_states()
        require(
            snapshot(*inputs) == snapshot(*self.inputs),
            "changes its inputs, which the run still uses. Work on a copy: genes.copy().",
        )
        require(
            _bounds(context) == bounds,
            "changes the genome's bounds, which the whole run shares. Work on genome.low.copy().",
        )
        require(
            states == before or not kernel,
            "uses the global random state. A kernel draws from context.rng alone.",
        )
        return _Outcome(value, snapshot(value, memory), states)

    def _call_plain(self, part: Part, context: Context, inputs: list[Any]) -> Any:
        if self.slot in _STEPS:
            return part(*inputs, context)
        if self.slot == "individual":
            return context.genome.to_array([part() for _ in range(self.size)])
        watched = _watched(part) if self.slot in _ONLY_LOOKING else part
        bridge: Any = SLOTS[self.slot].bridge
        value = bridge(watched, context.representation, *inputs)
        if self.slot == "mate":  # the genes, without the attributes that come with them
            return [genes for genes, _ in value]
        return value[0] if self.slot == "mutate" else value


def _slot_of(part: Part, slot: str | None) -> str:
    operator = Registration.of(part).innermost
    if slot is None and isinstance(operator, Operator):
        return operator.slot
    if (
        slot not in _STEPS
        and inspect.isfunction(operator)
        and "context" in inspect.signature(operator).parameters
    ):
        raise TypeError(
            f"{operator.__name__} takes a context, as a kernel does. Say what kind it is with a "
            "decorator, such as @evoframe.operators.mutation."
        )
    if slot is None:
        raise TypeError(
            f'Say where {Registration.of(part).name} goes, as in slot="mutate". '
            f"The slots are {', '.join(_SLOTS)}. Of a strategy, check each step."
        )
    if slot not in _SLOTS:
        raise ValueError(f"There is no slot {slot!r}. {suggest(slot, _SLOTS)}")
    return slot


def _trials(part: Part, slot: str, problem: Problem, strategy: Any) -> list[_Trial]:
    toolbox = problem.toolbox(strategy or ("ga" if problem.goal.ordered else "nsga2"))
    for slot_name, usual in vars(problem.toolbox("de")).items():
        vars(toolbox).setdefault(slot_name, usual)
    least = getattr(Registration.of(part).innermost, "min_population", 1)
    cases = [(max(least, 12), 0.0), (max(least, 21), 0.9)]
    if slot in _ROW_BY_ROW:  # DEAP's algorithms hand these one individual at a time
        cases.append((1, 0.5))
    context, first = trial_run(toolbox, 2 * cases[1][0])
    with contract.attempting("when it is registered"):
        check_part(slot, part, context, cases[0][0])
    pool = _evaluated(first, context)
    trials = []
    for seed, (size, progress) in enumerate(cases):
        now = replace(context, progress=progress, memory={})
        some = pool[:size]
        if slot in STEPS and has_start(toolbox):  # which fills the memory that the steps need
            first = _evaluated(toolbox.start(some, now), now)
            some = toolbox.survive(some[:0], first, now)
        inputs = _inputs(slot, some, pool[-size:], now)
        trials.append(_Trial(slot, now, inputs, size, seed))
    return trials


def _inputs(slot: str, some: Population, others: Population, context: Context) -> tuple[Any, ...]:
    if slot == "survive":  # after `vary`, which may leave it columns and memory
        return some, _evaluated(context.toolbox.vary(some, context), context)
    return {
        "individual": (len(some),),
        "select": (some, len(some) // 8 * 4),  # selTournamentDCD takes multiples of four
        "mate": (some, others),
        "recombine": (some, others.genes),
        "accept": (some, others),
    }.get(slot, (some,))


def _evaluated(population: Population, context: Context) -> Population:
    return context.evaluate(population._forgotten())


def _bounds(context: Context) -> str:
    return snapshot(context.genome.low, context.genome.high, context.genome.integer)


def _writable(value: Any) -> Any:
    """A copy whose arrays may be written to, so that a write shows instead of raising."""
    copy = deepcopy(value)
    if isinstance(copy, Population):
        for array in (copy.genes, copy.objectives, copy.score, *copy.columns.values()):
            array.setflags(write=True)
    return copy


def _watched(part: Part) -> Part:
    @wraps(part)
    def watched(*arguments: Any) -> Any:
        before = snapshot(*arguments)
        result = part(*arguments)
        require(
            snapshot(*arguments) == before,
            "changes the individuals or the list that it is given. Only a crossover, mutation or "
            "recombination may: work on a copy.",
        )
        return result

    return watched


def _require_mostly_within_bounds(trials: list[_Trial], outcomes: list[_Outcome]) -> None:
    new = strays = 0
    for trial, outcome in zip(trials, outcomes, strict=True):
        genes = np.asarray(outcome.value)
        inherited = [genes == getattr(one, "genes", one) for one in trial.inputs]
        new += int(np.sum(~np.any(inherited, axis=0)))
        strays += int(_outside(genes, trial.context.genome).sum())
    require(
        new < _FEWEST_TO_JUDGE or strays <= new / 2,
        f"puts {strays} of its {new} new genes out of bounds, and the loop would pile them up on "
        "the bounds. Scale its steps by genome.high − genome.low, or check it with the problem= "
        "that it is meant for.",
    )


def _require_valid_result(
    slot: str, value: Any, inputs: tuple[Any, ...], size: int, genome: Genome
) -> None:
    """Complain unless `value` is what the slot must give."""
    shape = (size, genome.size)
    if slot == "select":
        _require_rows(np.asarray(value), size, inputs[1])
    elif slot == "accept":
        require(
            np.shape(value) == (size,) and np.asarray(value).dtype == bool,
            f"must give one True or False for each parent and trial; got {_sketch(value)}.",
        )
    elif slot in ("start", *STEPS):
        _require_population(value, inputs, genome, evaluated=slot == "survive")
    elif slot == "mate":
        require(
            isinstance(value, tuple | list | np.ndarray) and len(value) == 2,
            f"must return two arrays of genes, one for each child; got {_sketch(value)}.",
        )
        for child in value:
            _require_genes(child, shape)
            _require_permutations(child, genome)
    else:
        _require_genes(value, shape)
        if slot in ("individual", "mutate"):
            _require_permutations(value, genome)
        if slot == "individual":
            _require_within_bounds(value, genome, "Draw between genome.low and genome.high.")


def _sketch(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return f"an array of {value.dtype} with shape {value.shape}"
    return "None" if value is None else f"a {type(value).__name__}"


def _require_rows(rows: Array, size: int, k: int) -> None:
    require(
        rows.shape == (k,) and rows.dtype.kind in "iu",
        f"was asked for k={k} and gave {_sketch(rows)}. Choose exactly k; a kernel returns their "
        "row numbers as integers.",
    )
    require(
        ((rows >= 0) & (rows < size)).all(),
        "chooses rows that don't exist. Return numbers from 0 to len(population) − 1.",
    )


def _require_genes(genes: Any, shape: tuple[int, int]) -> None:
    require(
        isinstance(genes, np.ndarray) and genes.shape == shape and genes.dtype.kind in "biuf",
        f"returns {_sketch(genes)}. Return a numeric array of shape {shape}: a row of genes for "
        "each individual.",
    )
    require(
        np.isfinite(genes).all(),
        "returns genes that are NaN or infinite. Look for a division by zero, or a root or "
        "logarithm of a negative number.",
    )


def _require_permutations(genes: Array, genome: Genome) -> None:
    require(
        all((np.diff(np.sort(genes[:, block])) == 1).all() for block in genome.permutations),
        "loses or repeats values of a permutation. Only reorder them.",
    )


def _outside(genes: Array, genome: Genome) -> Array:
    return (genes < genome.low) | (genes > genome.high)


def _require_within_bounds(genes: Array, genome: Genome, fix: str) -> None:
    require(not _outside(genes, genome).any(), f"returns genes that are out of bounds. {fix}")


def _require_population(
    value: Any, inputs: tuple[Population, ...], genome: Genome, *, evaluated: bool
) -> None:
    fix = "Make new individuals with context.offspring(parents, genes)."
    require(
        isinstance(value, Population) and len(value),
        f"must return a Population with at least one individual; got {_sketch(value)}. {fix}",
    )
    _require_genes(value.genes, (len(value.score), genome.size))
    _require_within_bounds(value.genes, genome, fix)
    scored = value[~np.isnan(value.score)]
    require(
        _records(scored) <= _records(Population.concatenate(inputs)),
        f"gives an individual a fitness that was measured for other genes. {fix}",
    )
    require(
        not evaluated or len(scored) == len(value),
        "returns individuals without a fitness. Choose among the population and the offspring.",
    )


def _records(population: Population) -> set[bytes]:
    rows = np.column_stack([population.genes, population.objectives]) + 0.0  # no −0.0
    return {row.tobytes() for row in rows}
