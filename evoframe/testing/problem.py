"""The check of a problem."""

from typing import Any, NamedTuple

import numpy as np

from evoframe._support.arrays import Array
from evoframe._support.randomness import borrowed_globals, seed_globals
from evoframe.core.functions import Evaluator, as_objectives
from evoframe.core.loop import trial_run
from evoframe.optimize import evolve
from evoframe.problems import Problem
from evoframe.testing import contract
from evoframe.testing.contract import require, snapshot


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
    contract.require_problem(problem)
    with contract.blaming(type(problem).__name__), borrowed_globals():
        with contract.attempting("to make its first population"):
            genes = _some_genes(problem)
        first = _measure(problem, genes)
        _check_randomness(problem, genes, first, noisy)
        require(
            (first.table[:, -1] > -np.inf).any(),
            "gives every individual a fitness of NaN, or the worst possible. Look for a division "
            "by zero, or narrow the bounds to where the fitness is defined.",
        )
        if not noisy:
            _check_single_rows(problem, genes, first.table)
        if problem.genome.bounded:
            corners = np.array([problem.genome.low, problem.genome.high])
            _measure(problem, corners, what="on its bounds, where clipping puts genes")
        _check_run(problem)
        require(
            _close(_measure(contract.through_pickle(problem), genes).table, first.table),
            "gives another fitness after pickling. Keep all that it needs in its attributes.",
        )


class _Measurement(NamedTuple):
    table: Array  # a row for each individual: objectives, extra columns, score
    drew: bool  # from the global generators
    states: tuple[Any, Any]


def _some_genes(problem: Problem) -> Array:
    toolbox = problem.toolbox()
    # With as many rows as genes or objectives, a wrong axis would go unnoticed.
    rows = min({7, 8, 9} - {problem.genome.size, len(problem.goal.weights)})
    return trial_run(toolbox, rows)[1].genes


def _measure(problem: Problem, genes: Array, *, seed: int = 0, what: str = "") -> _Measurement:
    given = genes.copy()
    seed_globals(seed)
    before = contract.global_states()
    with contract.attempting(what or f"to evaluate {len(genes)} individual(s)"):
        objectives, columns = _evaluate(problem, given)
        require(
            all(np.shape(column) == (len(genes),) for column in columns),
            "must give one number for each individual in each of its extra columns.",
        )
        table = np.column_stack([objectives, *columns, problem.goal.score(objectives)])
    require(
        np.array_equal(given, genes),
        "changes the genes that it evaluates, which the run still uses. Work on genes.copy().",
    )
    states = contract.global_states()
    return _Measurement(table, states != before, states)


def _evaluate(problem: Problem, genes: Array) -> tuple[Array, list[Any]]:
    evaluator = Evaluator(problem)
    if problem.vectorized:
        try:
            objectives, columns = evaluator.batch(genes)
        except (ValueError, TypeError, IndexError) as error:
            error.add_note("If it takes one row of genes at a time, set vectorized to False.")
            raise
        return objectives, list(columns.values())
    values, extras = zip(*map(evaluator.one, genes), strict=True)
    objectives = as_objectives(values, len(genes), len(problem.goal.weights))
    return objectives, [[extra[name] for extra in extras] for name in extras[0]]


def _close(one: Array, other: Array) -> bool:
    # A matrix product's last bits depend on the batch that it was part of.
    floor = 1e-12 * min(np.abs(other[np.isfinite(other)]).max(initial=0), 1)
    return one.shape == other.shape and np.allclose(one, other, 1e-6, floor, equal_nan=True)


def _check_randomness(problem: Problem, genes: Array, first: _Measurement, noisy: bool) -> None:
    if first.drew:
        contract.require_no_reseeding(first.states, _measure(problem, genes, seed=1).states)
        require(
            noisy,
            "uses the global random state. Fix its randomness once, as with random_state=0; or, "
            "if the fitness is meant to be noisy, check it with noisy=True.",
        )
        require(
            not problem.deterministic,
            "draws random numbers, and so must not set deterministic = True.",
        )
    require(
        snapshot(_measure(problem, genes).table) == snapshot(first.table),
        "gives the same genes a different fitness the second time. Keep no state between calls, "
        "and draw any noise from `random` or `numpy.random`, which the run seeds.",
    )


def _check_single_rows(problem: Problem, genes: Array, together: Array) -> None:
    alone = np.concatenate([_measure(problem, row[None]).table for row in genes])
    require(
        _close(alone, together),
        "gives an individual another fitness alone than in a batch. A row's fitness and fold must "
        "depend on that row only: look for a sum, mean or norm without axis=1.",
    )


def _check_run(problem: Problem) -> None:
    with contract.attempting("in a short run of its own toolbox"):
        one, other = (
            evolve(problem.toolbox(), population_size=12, generations=2, seed=0) for _ in range(2)
        )
    require(
        snapshot(one.population) == snapshot(other.population),
        "gives two different runs from one seed. Try its recipe's parts with check_operator.",
    )
    with contract.attempting("to decode an individual"):
        problem.decode(one.front[0])
