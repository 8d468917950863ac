"""The fast paths of the paper's response surface give what the plain ones give, bit for bit."""

from functools import wraps
from importlib import import_module

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evoframe import Block, Genome, evolve, operators
from evoframe._support import compiled
from evoframe.operators import dual
from evoframe.problems import ResponseSurfaceProblem

variation = import_module("evoframe.operators.variation")  # the package's name is a decorator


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


@settings(max_examples=30)
@given(
    size=st.integers(2, 60),
    crossed=st.sampled_from([0, 0.3, 0.6]),
    mutated=st.sampled_from([0, 0.2, 0.4]),
    alpha=st.sampled_from([0, 0.5, 3]),
    rate=st.sampled_from([None, 0.5]),
    bound=st.sampled_from([0, 0.1, 1.0]),
    double=st.booleans(),
    block_bytes=st.sampled_from([500, 2**20]),
)
def test_a_generation_in_one_array_is_that_of_the_separate_operators(
    size, crossed, mutated, alpha, rate, bound, double, block_bytes
):
    problem = ResponseSurfaceProblem(*table(40, 2, 2), coefficient_bound=bound)
    parts = {"vary.crossed": crossed, "vary.mutated": mutated}
    parts |= {"mate.alpha": alpha, "mutate.rate": rate}
    options = {"initial": [[1.0, 0.0] * 15]} if double else {}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(variation, "_BLOCK_BYTES", block_bytes)
        fused = run(problem, size, 12, parts, **options)
        patch.setattr(variation, "dual_parts", lambda *_: None)
        patch.setattr(dual, "_FEW", size % 2)  # always one way of copying disputed genes
        assert run(problem, size, 12, parts, **options) == fused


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
    assert compiled.compiled("evoframe.operators.dual_compiled", 10**6)
    assert compiled.compiled("evoframe.problems.surface.signs_compiled", 10**6)
    monkeypatch.setattr(compiled, "_LEAST_GENES", np.inf)
    assert run(problem, 301, 150) == fast
