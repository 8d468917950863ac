from math import comb

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy.stats import kstest
from sklearn.metrics import accuracy_score, r2_score

from evoframe import evolve
from evoframe._support.randomness import draw_shares, generator
from evoframe.problems import ResponseSurfaceProblem


def table(rows=90, inputs=3, classes=2, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, inputs))
    X[:, -1] = X[:, -1] > 0
    signal = X[:, 0] * X[:, 1] + X[:, 0] + 0.3 * rng.normal(size=rows)
    if classes is None:
        return X, 50 + 7 * signal
    return X, np.digitize(signal, np.quantile(signal, np.arange(1, classes) / classes))


def flat(problem, coefficients):
    """The DEAP form of an individual with these {monomial: coefficient}."""
    pairs = [(float(t in coefficients), coefficients.get(t, 0.9)) for t in problem.terms]
    return [gene for pair in pairs for gene in pair]


def fitness_of(problem, genes):
    individual = problem.toolbox().individual()
    individual[:] = genes
    individual.fitness.values = problem.toolbox().evaluate(individual)
    return individual.fitness


@pytest.mark.parametrize("degree", [1, 2, 3, 5])
def test_one_dual_gene_for_each_monomial(degree):
    problem = ResponseSurfaceProblem(*table(), degree=degree)
    individual = problem.toolbox().individual()
    assert len(set(problem.terms)) == comb(3 + degree, degree) == len(individual) // 2
    assert individual.selectors.tolist() == individual[0::2]
    assert individual.coefficients.tolist() == individual[1::2]


def test_equation_4_on_a_worked_case():
    X, y = [[-2.0], [-1.0], [1.0], [2.0]], ["a", "a", "a", "b"]
    problem = ResponseSurfaceProblem(X, y, beta=0.25)
    one = fitness_of(problem, flat(problem, {(0,): 1.0}))
    two = fitness_of(problem, flat(problem, {(): -0.75, (0,): 0.5}))
    assert (one.values, one.score) == ((0.75, 1), 0.75 * 0.75 + 0.25)
    assert (two.values, two.score) == ((1.0, 2), 0.75 + 0.25 * 0.5)


def test_a_selector_of_one_half_is_present():
    problem = ResponseSurfaceProblem(*table(inputs=2), degree=1)
    genes = [0.5, 0.1, np.nextafter(0.5, 0), 0.2, 1.0, 0.3]
    assert problem.decode(genes).polynomials[0].terms == ((), (1,))
    assert fitness_of(problem, genes).values[1] == 2


def test_no_term_never_outranks_a_term():
    problem = ResponseSurfaceProblem([[1.0]] * 10, [0] * 9 + [1], degree=1)
    empty = fitness_of(problem, flat(problem, {}))
    worst = fitness_of(problem, flat(problem, {(): 1.0, (0,): 1.0}))
    assert empty.values[0] > worst.values[0]
    assert empty < worst and worst.dominates(empty) and not empty.dominates(worst)


@settings(max_examples=30)
@given(
    rows=st.sampled_from([9, 64, 2041, 4100]),
    classes=st.sampled_from([None, 2, 2, 3]),
    density=st.sampled_from([0.02, 0.1, 0.9]),
    weighted=st.booleans(),
    at_bounds=st.booleans(),
    seed=st.integers(0, 999),
)
def test_batch_fitness_is_what_the_decoded_surface_scores(
    rows, classes, density, weighted, at_bounds, seed
):
    X, y = table(rows, 4, classes, seed)
    rng = np.random.default_rng(seed)
    weights = rng.integers(1, 4, rows) if weighted else None
    task, score = ("classification", accuracy_score) if classes else ("regression", r2_score)
    problem = ResponseSurfaceProblem(X, y, task=task, sample_weight=weights)
    shape = (6, problem.genome.size // 2)
    coefficients = rng.choice([-1.0, 1.0], shape) if at_bounds else rng.uniform(-0.5, 0.5, shape)
    genes = np.hstack([rng.random(shape) < density, coefficients])
    surfaces = map(problem.decode, problem.genome.to_lists(genes))
    expected = [
        (max(score(y, s.predict(X), sample_weight=weights), 0), s.n_terms) for s in surfaces
    ]
    np.testing.assert_allclose(problem.evaluate(genes), expected, atol=1e-12)


@settings(max_examples=20)
@given(
    n_terms=st.sampled_from([0, 1, 3, 17, 80, 231]),
    spread=st.sampled_from([0, 1e-9, 1e-3, 0.1, 2]),
    dtype=st.sampled_from([np.float32, np.float64]),
    seed=st.integers(0, 999),
    shape=st.just((300, 40)),
)
# So large that groups of terms are multiplied apart, and that it is scored in two parts.
@example(n_terms=231, spread=2, dtype=np.float32, seed=0, shape=(3000, 400))
@example(n_terms=150, spread=0.1, dtype=np.float64, seed=0, shape=(3000, 400))
@example(n_terms=3, spread=1e-3, dtype=np.float32, seed=0, shape=(9000, 1900))
def test_alike_polynomials_on_rare_indicators_score_as_a_plain_product_does(
    n_terms, spread, dtype, seed, shape
):
    rng, (rows, size) = np.random.default_rng(seed), shape
    X = np.hstack([rng.normal(size=(rows, 3)), rng.random((rows, 17)) < 0.15])
    y = rng.integers(2, size=rows)
    problem = ResponseSurfaceProblem(X, y)
    present = (rng.permutation(231) < n_terms) & (rng.random((size, 231)) > spread / 10)
    coefficients = (rng.uniform(-1, 1, 231) + spread * rng.normal(size=(size, 231))).astype(dtype)
    design = np.column_stack([X[:, list(term)].prod(axis=1) for term in problem.terms])
    used = present.any(axis=0)
    expected = (((coefficients * present)[:, used] @ design.T[used] > 0) == y).mean(axis=1)
    assert problem.evaluate(np.hstack([present, coefficients]))[:, 0].tolist() == expected.tolist()


def test_outputs_too_near_zero_for_single_precision_are_still_right():
    problem = ResponseSurfaceProblem([[0.3 - 1e-12], [0.3 + 1e-12]], [0, 1], degree=1)
    assert fitness_of(problem, [1, -0.3, 1, 1.0]).values == (1.0, 2)
    assert fitness_of(problem, [1, 0.3, 1, -1.0]).values == (0.0, 2)


def test_outputs_too_near_zero_are_right_among_many_terms_too():
    X = np.column_stack([0.3 + np.tile([-1e-12, 1e-12], 20), np.zeros((40, 20))])
    problem = ResponseSurfaceProblem(X, [0, 1] * 20, degree=1)
    assert fitness_of(problem, [1, -0.3] + [1, 1.0] * 21).values == (1.0, 22)
    assert fitness_of(problem, [1, 0.3] + [1, -1.0] * 21).values == (0.0, 22)


def test_nsga2_trades_accuracy_against_terms():
    X, y = table(200)
    problem = ResponseSurfaceProblem(X, y, beta=0.1)
    result = evolve(problem.toolbox("nsga2"), population_size=60, generations=40, seed=0)
    front = problem.front(result)
    assert len(front) > 1 and sum(row.chosen for row in front) == 1
    assert (np.diff([row.n_terms for row in front]) > 0).all()
    assert (np.diff([row.error for row in front]) < 0).all()
    for row in front:
        assert row.error == pytest.approx(np.mean(row.surface.predict(X) != y))


def test_equation_text():
    problem = ResponseSurfaceProblem(table()[0][:4], ["no", "yes"] * 2)
    surface = problem.decode(flat(problem, {(): 0.5, (0, 0): -0.25, (0, 2): 1.0}))
    assert surface.equation("abc") == "yes if 0.5 − 0.25·a^2 + 1·a·c > 0, else no"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"degree": 0}, "degree must be"),
        ({"beta": 1.5}, "beta must be"),
        ({"y": np.zeros(90)}, "one class"),
        ({"X": np.full((90, 2), np.nan)}, "missing or infinite"),
        ({"y": ["a"] * 90, "task": "regression"}, "finite numbers"),
        ({"X": np.ones((90, 200)), "degree": 5}, "GiB.*memetic"),
    ],
)
def test_bad_input_is_refused(change, message):
    X, y = table()
    with pytest.raises(ValueError, match=message):
        ResponseSurfaceProblem(**{"X": X, "y": y, **change})


@pytest.mark.parametrize("strategy", ["ga", "de", "nsga2"])
def test_a_run_keeps_its_bounds_and_reports_true_fitness(strategy):
    X, y = table(inputs=6)
    problem = ResponseSurfaceProblem(X, y, coefficient_bound=0.1)  # no float32 equals 0.1
    result = evolve(problem.toolbox(strategy), population_size=61, generations=2, seed=0)
    assert len(result.population) == 61
    for individual in result.population:
        surface = problem.decode(individual)
        assert np.abs(individual.coefficients).max() <= 0.1
        assert individual.fitness.values == (np.mean(surface.predict(X) == y), surface.n_terms)


def test_initial_individuals_keep_every_digit():
    problem = ResponseSurfaceProblem(*table())
    genes = flat(problem, {(0,): 0.3})
    result = evolve(problem.toolbox(), population_size=4, generations=0, seed=0, initial=[genes])
    assert result.population[0] == genes


def test_single_precision_draws_are_uniform_and_independent():
    shares = draw_shares(generator(0), (20_001,), np.dtype(np.float32))
    assert shares.dtype == np.float32 and 0 <= shares.min() <= shares.max() < 1
    assert kstest(shares, "uniform").pvalue > 0.01
    assert abs(np.corrcoef(shares[:-1:2], shares[1::2])[0, 1]) < 0.03
