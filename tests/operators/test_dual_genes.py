"""The paper's operators on dual genes, and their compiled twins."""

from functools import wraps

import numpy as np
import pytest

from evoframe import Block, Genome, evolve, operators
from evoframe._support import compiled
from evoframe.problems import ResponseSurfaceProblem


def table(rows, inputs, indicators):
    rng = np.random.default_rng(0)
    rare = rng.random((rows, indicators)) < rng.uniform(0.02, 0.6, indicators)
    X = np.hstack([rng.normal(size=(rows, inputs)), rare])
    return X, X[:, 0] + X[:, -1] + rng.normal(size=rows) > 0.5


def run(problem, size, generations, parts=None, **options):
    toolbox = problem.toolbox()
    operators.configure(toolbox, parts or {})
    result = evolve(toolbox, population_size=size, generations=generations, seed=1, **options)
    return np.array(result.population).tobytes(), list(result.logbook)


@pytest.mark.parametrize("slot", ["select", "mate", "mutate"])
def test_the_registered_operators_are_those_that_run(monkeypatch, slot):
    toolbox, calls = ResponseSurfaceProblem(*table(40, 2, 2)).toolbox(), []
    operator = getattr(toolbox, slot).func
    kernel = operator.kernel
    monkeypatch.setattr(operator, "kernel", lambda *a, **k: calls.append(1) or kernel(*a, **k))
    evolve(toolbox, population_size=10, generations=3, seed=0)
    assert len(calls) >= 3


def test_a_decorated_operator_is_still_called():
    toolbox, calls = ResponseSurfaceProblem(*table(40, 2, 2)).toolbox(), []

    def counted(function):
        return wraps(function)(lambda *args: calls.append(1) or function(*args))

    toolbox.decorate("mate", counted)
    evolve(toolbox, population_size=10, generations=2, seed=0)
    assert len(calls) == 6


def test_a_third_block_goes_with_the_dual_gene_that_is_copied(make_context, rows):
    genome = Genome(*(Block(name, 2, 0, 9) for name in ("selectors", "coefficients", "powers")))
    first, second = rows([1, 1, 2, 2, 3, 3], 1, 200), rows([0, 1, 5, 5, 7, 7], 1, 200)
    children = operators.weighted_blx.kernel(first, second, make_context(genome))
    for child, own in zip(children, (3, 7), strict=True):
        assert {tuple(genes) for genes in child[:, ::2]} == {(1, 2, 3), (0, 5, 7)}
        assert (child[:, 5] == own).all()


@pytest.mark.parametrize("n_terms", [1, 3, 6])
def test_few_indicator_terms_are_scored_by_their_patterns(n_terms):
    (X, y), rng = table(600, 0, 5), np.random.default_rng(n_terms)
    problem = ResponseSurfaceProblem(X, y)
    present = (rng.permutation(21) < n_terms) & (rng.random((200, 21)) < 0.9)
    coefficients = rng.choice([-1, -0.5, 0.3, 1], (200, 21))
    design = np.column_stack([X[:, list(term)].prod(axis=1) for term in problem.terms])
    expected = (((coefficients * present) @ design.T > 0) == y).mean(axis=1)
    assert problem.evaluate(np.hstack([present, coefficients]))[:, 0].tolist() == expected.tolist()


@pytest.mark.slow
@pytest.mark.parametrize("shape", [(300, 6, 0), (300, 0, 9), (900, 3, 25)])
def test_the_compiled_kernels_change_no_result(monkeypatch, shape):
    pytest.importorskip("numba")
    problem = ResponseSurfaceProblem(*table(*shape))
    fast = run(problem, 301, 150)
    for twin in ("operators.crossover_compiled", "problems.surface.scoring_compiled"):
        assert compiled.compiled(f"evoframe.{twin}", np.zeros(10**6, np.float32))
    monkeypatch.setattr(compiled, "_LEAST_GENES", np.inf)
    assert run(problem, 301, 150) == fast
