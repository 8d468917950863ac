import random

import numpy as np
import pytest
from deap import algorithms
from scipy.optimize import minimize
from scipy.special import log_softmax
from sklearn.datasets import load_wine, make_circles, make_moons
from sklearn.preprocessing import scale
from sklearn.svm import SVC

from evoframe import evolve, operators
from evoframe.problems import MemeticSurfaceProblem

PLANTED = {(), (3, 7), (11, 11), (20,)}


def planted(task, rows=2000, inputs=25, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, inputs))
    signal = 2 * X[:, 3] * X[:, 7] + 1.5 * X[:, 11] ** 2 - X[:, 20] - 1
    noisy = signal + rng.logistic(size=rows)
    return X, noisy if task == "regression" else noisy > 0


def monomial_values(columns, terms):
    return np.array([columns[[*term]].prod(axis=0) for term in terms])


def run(problem, strategy=None, **options):
    size = {"population_size": problem.population_size, "generations": problem.generations}
    return evolve(problem.toolbox(strategy), **{**size, "seed": 0, **options})


def terms_found(problem, **options):
    return set(problem.decode(run(problem, **options).best).polynomials[0].terms)


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_a_planted_polynomial_is_recovered(task):
    found = terms_found(MemeticSurfaceProblem(*planted(task), task=task), generations=2)
    assert found >= PLANTED and len(found - PLANTED) <= 2


def test_an_exact_polynomial_gets_its_coefficients_and_nothing_more():
    X = np.random.default_rng(0).normal(size=(200, 6))
    problem = MemeticSurfaceProblem(
        X, 4 + 3 * X[:, 0] * X[:, 1] * X[:, 2] - X[:, 5], task="regression"
    )
    (polynomial,) = problem.decode(run(problem, generations=1).best).polynomials
    assert polynomial.terms == ((), (5,), (0, 1, 2))
    np.testing.assert_allclose(polynomial.coefficients, [4, -1, 3], atol=1e-7)


def test_a_wide_table_yields_its_product():
    X = np.random.default_rng(1).normal(size=(1000, 600))
    problem = MemeticSurfaceProblem(X, X[:, 17] * X[:, 555] > 0)
    assert (17, 555) in terms_found(problem, population_size=2, generations=1)


def test_rules_among_indicators_are_learnt():
    flags = np.random.default_rng(0).random((400, 6)) < [0.5, 0.5, 0.5, 0.5, 0.5, 0.03]
    for y in (flags[:, 0] != flags[:, 1], flags[:, :3].all(axis=1), flags[:, 5]):
        problem = MemeticSurfaceProblem(flags, y)
        assert (problem.decode(run(problem, generations=2).best).predict(flags) == y).all()


def test_noise_yields_almost_no_terms():
    rng = np.random.default_rng(0)
    problem = MemeticSurfaceProblem(rng.normal(size=(2000, 10)), rng.random(2000) < 0.5)
    assert len(terms_found(problem, generations=2)) <= 2


@pytest.mark.parametrize("make", [make_moons, make_circles])
def test_curved_boundaries_rival_an_rbf_svm(make):
    X, y = make(3000, noise=0.2, random_state=1)
    X = (X - X[:600].mean(axis=0)) / X[:600].std(axis=0)
    problem = MemeticSurfaceProblem(X[:600], y[:600])
    accuracy = np.mean(problem.decode(run(problem, generations=2).best).predict(X[600:]) == y[600:])
    assert accuracy >= SVC().fit(X[:600], y[:600]).score(X[600:], y[600:]) - 0.02


@pytest.mark.parametrize("classes", [2, 3])
def test_newton_reaches_the_optimum_of_the_stated_objective(classes):
    X, y = load_wine(return_X_y=True)
    X, y = scale(X), np.minimum(y, classes - 1)
    weights = np.random.default_rng(0).uniform(0.5, 1.5, len(y))
    problem = MemeticSurfaceProblem(X, y, sample_weight=weights)
    model = problem.model({(0, (0,)): 40.0, (0, (1, 6)): 0.0, (2 * classes - 4, (6,)): 0.0})
    equations, monomials = zip(*model.coefficient_of, strict=True)
    values = monomial_values(X.T, monomials)
    ridges = np.array([1 if monomial else 1e-3 for monomial in monomials]) * (
        3 if classes == 2 else 1.5
    )

    def objective(coefficients):
        scores = np.zeros((classes, len(y)))
        np.add.at(scores, np.add(equations, classes == 2), coefficients[:, None] * values)
        fit = -log_softmax(scores, axis=0)[y, np.arange(len(y))] @ weights / weights.mean()
        return 2 * fit + ridges @ np.log1p(coefficients**2)

    assert model.deviance == pytest.approx(minimize(objective, np.zeros(len(values))).fun, abs=2e-3)
    reported = problem.evaluate(problem.genes(model.coefficient_of)[None])[0]
    assert (reported[0], reported.sum()) == pytest.approx((model.deviance, model.cost))


def test_regression_is_judged_by_leave_one_out_error():
    X, y = planted("regression", rows=40)
    model = MemeticSurfaceProblem(X, y, task="regression").model({(0, (3, 7)): 0, (0, (20,)): 0})
    design, y = np.column_stack([np.ones(40), X[:, 3] * X[:, 7], X[:, 20]]), scale(y)
    fits = [
        np.linalg.lstsq(design[others], y[others], rcond=None)[0]
        for others in ~np.eye(40, dtype=bool)
    ]
    assert model.deviance == pytest.approx(
        40 * np.log(np.mean((y - (design * fits).sum(axis=1)) ** 2))
    )


def test_constant_and_repeating_terms_are_never_offered():
    rng = np.random.default_rng(0)
    level, x, flag = rng.integers(3, size=300), rng.normal(size=300), rng.random(300) < 0.5
    X = np.column_stack([np.eye(3)[level], 2.0 * flag - 1, np.ones(300), x, x, level < 2])
    problem = MemeticSurfaceProblem(X, rng.random(300) < 0.5, groups=[0, 0, 0, 1, 2, 3, 4, 5])
    model = problem.model({(0, (0,)): 0, (0, (3,)): 0, (0, (5,)): 0})
    offered = {term[1] for _ in range(20) for _, term in model.additions(0, rng)}
    assert len(offered) > 20
    for monomial in offered:
        assert sum(column < 3 for column in monomial) <= 1
        assert monomial.count(3) <= 1 and 4 not in monomial
    assert not offered & {(6,), (0, 7), (1, 7), (2, 7), (7, 7)}


@pytest.mark.parametrize(
    ("operator", "gained", "lost"),
    [("refit", 0, 0), ("add_term", 1, 0), ("drop_term", 0, 1), ("swap_term", 1, 1)],
)
def test_each_move_changes_what_it_says_and_refits(operator, gained, lost):
    problem = MemeticSurfaceProblem(*planted("classification", rows=300))
    before = {(0, ()): 0.0, (0, (3, 7)): 0.1, (0, (20,)): 0.1}
    random.seed(0)
    individual = problem.genome.to_lists(problem.genes(before)[None])[0]
    getattr(operators, operator)(individual, problem=problem)
    after = problem.terms(problem.genome.to_array([individual])[0])
    assert (len(after.keys() - before), len(before.keys() - after)) == (gained, lost)
    assert after == pytest.approx(problem.model(dict.fromkeys(after, 0)).coefficient_of, abs=0.02)


def test_mixing_keeps_shared_terms_and_favours_the_better_parent():
    problem = MemeticSurfaceProblem(*planted("classification", rows=50))
    toolbox = problem.toolbox()
    random.seed(0)
    parents = toolbox.population(n=2)
    for parent, own, cost in zip(parents, [(1,), (2,)], [10, 20], strict=True):
        parent[:] = problem.genome.to_lists(problem.genes({(0, (0,)): 1, (0, own): 1})[None])[0]
        parent.fitness.values = (cost, 0)
    children = [child for _ in range(200) for child in toolbox.mate(*map(toolbox.clone, parents))]
    terms = [problem.decode(child).polynomials[0].terms for child in children]
    shares = [np.mean([(column,) in one for one in terms]) for column in range(3)]
    assert shares == pytest.approx([1, 2 / 3, 1 / 3], abs=0.07)


def test_simplicity_max_terms_and_degree_are_obeyed():
    X, y = planted("classification", rows=400)
    rich, usual, plain = (
        len(terms_found(MemeticSurfaceProblem(X, y, simplicity=s), generations=1))
        for s in (0.2, 1, 8)
    )
    assert rich > usual > plain
    assert terms_found(MemeticSurfaceProblem(X, y, max_terms=1), generations=1) == {()}
    assert terms_found(MemeticSurfaceProblem(X, y, max_terms=3), generations=1) == PLANTED - {(20,)}
    assert max(map(len, terms_found(MemeticSurfaceProblem(X, y, degree=1), generations=1))) == 1


def test_the_front_has_every_size_up_to_the_chosen_and_improves_with_each():
    X, y = load_wine(return_X_y=True)
    problem = MemeticSurfaceProblem(scale(X), y)
    result = run(problem, generations=2)
    front = problem.front(result)
    (chosen,) = (row for row in front if row.chosen)
    assert [row.n_terms for row in front] == list(range(3, 3 + len(front)))
    assert chosen is not front[-1] and front[0].loss > chosen.loss > front[-1].loss
    assert chosen.surface.equation() == problem.decode(result.best).equation()
    assert chosen.error == pytest.approx(np.mean(chosen.surface.predict(scale(X)) != y))


def test_a_large_table_is_searched_on_a_sample_and_refitted_on_all_rows():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(50_000, 2))
    y = X[:, 0] * X[:, 1] + rng.normal(size=len(X))
    problem = MemeticSurfaceProblem(X, y, task="regression")
    (polynomial,) = problem.decode(run(problem, population_size=2, generations=0).best).polynomials
    expected = np.linalg.lstsq(monomial_values(X.T, polynomial.terms).T, y, rcond=None)[0]
    np.testing.assert_allclose(polynomial.coefficients, expected, atol=1e-9)


@pytest.mark.parametrize("strategy", ["ga", "de", "nsga2", "shade"])
def test_other_strategies_run_it_and_report_true_fitness(strategy):
    X, y = load_wine(return_X_y=True)
    problem = MemeticSurfaceProblem(scale(X), y, max_terms=8)
    result = run(problem, strategy, generations=3)
    for one in result.population:
        assert problem.toolbox().evaluate(one) == pytest.approx(one.fitness.values)


def test_it_resumes_exactly_and_runs_in_ea_simple(tmp_path):
    problem = MemeticSurfaceProblem(*planted("classification", rows=150))
    problem.population_size, problem.generations = 4, 4
    run(problem, checkpoint=tmp_path / "run", callbacks=[lambda run: run.generation == 2])
    assert run(problem, checkpoint=tmp_path / "run").population == run(problem).population
    random.seed(0)
    toolbox = problem.toolbox()
    population, _ = algorithms.eaSimple(toolbox.population(n=4), toolbox, 0.5, 1, 2, verbose=False)
    assert all((11, 11) in problem.decode(one).polynomials[0].terms for one in population)


@pytest.mark.parametrize(("is_season", "noise"), [(True, 12), (False, 2)])
def test_under_a_year_of_dates_only_a_clear_slope_goes_on(is_season, noise):
    days = np.arange(240.0)
    truth = 100 + (60 * np.sin((days - 60) * 2 * np.pi / 365) if is_season else days)
    y = truth[:120] + np.random.default_rng(0).normal(0, noise, 120)
    options = {"task": "regression", "shapes": ["linear"], "degree": 1, "dates": [0]}
    problem = MemeticSurfaceProblem(days[:120, None], y, **options)
    forecast = problem.decode(run(problem, generations=0).best).predict(days[120:, None])
    assert forecast.max() == pytest.approx(truth.max(), rel=0.2)
