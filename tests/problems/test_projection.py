import math

import numpy as np
import pytest
from scipy.optimize import LinearConstraint, NonlinearConstraint

from evoframe import minimize
from evoframe.problems import FunctionProblem
from evoframe.space import Choice, Permutation, Real

SUMS = np.vstack([np.kron(np.eye(4), np.ones(5)), np.kron(np.ones(4), np.eye(5))])
TOTALS = SUMS @ np.random.default_rng(0).uniform(0, 0.3, 20)


def kept(function, high):
    return NonlinearConstraint(function, -np.inf, high, keep_feasible=True)


@pytest.mark.parametrize(
    ("bounds", "constraint", "integer"),
    [
        ([(0, 1e6)] * 6, LinearConstraint(np.ones(6), 1, 1), False),
        ([(0, 1e9), (0, 1e-9)], LinearConstraint([1e-9, 1e9], 1, 1), False),
        ([(0, 5)] * 20, LinearConstraint(SUMS, TOTALS, TOTALS), False),
        ([(0, 1)] * 20, LinearConstraint(np.ones(20), 5, 5), True),
        ([(0, 10)] * 3, NonlinearConstraint(lambda x: x[0] + x[1] * x[2], 7.5, 7.5), [1, 0, 0]),
        ([(-2, 2)] * 4, {"type": "eq", "fun": lambda x: x @ x - 1}, False),
        ([(-5, 5)] * 3, kept(lambda x: math.log(x[0]) + x[1], 0), False),
        ([(-5, 5)] * 3, kept(lambda x: np.ceil(x.sum()), 0), False),
        ({"o": Permutation(6)}, kept(lambda x: x["o"][0] - x["o"][1], 0), False),
        ({"k": Choice([0, 2]), "r": Real(0, 1)}, kept(lambda x: x["k"] + x["r"], 0.8), False),
    ],
)
def test_every_point_is_moved_onto_the_constraints(bounds, constraint, integer):
    problem = FunctionProblem(None, bounds, integer=integer, constraints=constraint, n_objectives=2)
    genes = problem.project(problem.genome.repair(problem.sample(50)))
    assert all((problem.constraints(row) <= 0).all() for row in genes)
    assert np.array_equal(genes, problem.genome.repair(genes))
    assert len(np.unique(genes, axis=0)) > 20
    assert problem.project(genes) == pytest.approx(genes, rel=1e-7, abs=1e-7)


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_the_default_tolerance_follows_the_scale_and_a_given_one_is_absolute(unit):
    def met(miss, **options):
        product = NonlinearConstraint(lambda x: x[0] * x[1] * unit, 4 * unit, 4 * unit)
        problem = FunctionProblem(None, [(1, 5)] * 2, constraints=product, **options)
        return (problem.constraints(np.array([2, 2 + miss])) <= 0).all()

    assert met(1e-10) and not met(1e-6)
    assert met(1e-4, equality_tolerance=1e-3) == (unit <= 1)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x[0] * x[1] - 1,
        lambda x: x[0] ** 3 - x[1] / 2 - 0.5,
        lambda x: x[0] ** 3 - x[1] ** 3,
    ],
)
def test_a_wide_box_does_not_loosen_an_equality(function):
    problem = FunctionProblem(None, [(-300, 300)] * 2, constraints={"type": "eq", "fun": function})
    assert (
        max(problem.constraints(np.ones(2)))
        <= 0
        < max(problem.constraints(np.array([1 + 1e-5, 1])))
    )


@pytest.mark.parametrize(
    ("function", "limit", "bounds", "root"),
    [
        (lambda x: np.exp(x[0]) + x[1], 2, (0, 700), [0, 1]),
        (lambda x: np.exp(-x.sum()), np.exp(-302), (0, 700), [300, 2]),
        (lambda x: np.exp(-x.sum()) - np.exp(-302), 0, (0, 700), [300, 2]),
        (lambda x: x.prod() ** 8, 256, (1e-3, 1e4), [1, 2]),
        (lambda x: x.prod(), 1e-8, (1e-9, 1e3), [1e-2, 1e-6]),
        (lambda x: x[0] - x[1], 3, (1e6, 1e6 + 10), [1e6 + 5, 1e6 + 2]),
        (lambda x: np.square(x - [30, 40]).sum() - 1, 0, (-1000, 1000), [30, 41]),
    ],
)
def test_an_equality_is_as_tight_whatever_its_values_elsewhere(function, limit, bounds, root):
    equality = NonlinearConstraint(function, limit, limit)
    constraints = FunctionProblem(None, [bounds] * 2, constraints=equality).constraints
    assert (
        max(constraints(np.multiply(root, 1 + 1e-14)))
        <= 0
        < max(constraints(np.add(root, [1e-5, 2e-5])))
    )


@pytest.mark.parametrize("side", [-1, 1])
def test_a_cliff_beside_a_point_does_not_make_an_equality_hold(side):
    equality = {"type": "eq", "fun": lambda x: 1e30 if side * (x[0] - 1) > 0 else x.sum() - 3}
    problem = FunctionProblem(None, [(0, 5)] * 2, constraints=equality)
    assert max(problem.constraints(np.array([1, 2.0]))) <= 0
    assert max(problem.constraints(np.array([1, 2.5]))) > 0


def test_an_equality_of_whole_numbers_allows_for_rounding_and_no_more():
    def met(weights, x):
        equality = {"type": "eq", "fun": lambda x: x @ weights}
        problem = FunctionProblem(None, [(0, 9)] * 3, integer=True, constraints=equality)
        return max(problem.constraints(np.array(x, dtype=float))) <= 0

    assert met([0.1, 0.2, -0.3], [1, 1, 1])
    assert not met([1e6, 2e6 + 1, -3e6], [1, 1, 1])


def test_violations_that_span_many_orders_of_magnitude_are_ranked():
    options = {"strategy": "de", "population_size": 60, "max_evaluations": 60, "seed": 0}
    found = minimize(lambda x: -x[0], [(1, 700)], constraints=lambda x: np.exp(x) - 2, **options)
    assert found.x == found.evaluations.to_frame()["x0"].min()


@pytest.mark.parametrize("seed", range(3))
def test_an_exponential_equality_is_solved_in_a_wide_box(seed):
    curve = NonlinearConstraint(lambda x: np.exp(x[0]) + x[1], 2, 2)
    options = {"constraints": curve, "max_evaluations": 1000, "target": 0.0762, "seed": seed}
    found = minimize(lambda x: (x[0] - 1) ** 2 + x[1] ** 2, [(0, 700), (-5, 5)], **options)
    assert found.success and found.maxcv < 1e-7


@pytest.mark.parametrize("seed", range(4))
def test_an_equality_may_be_solved_at_the_origin(seed):
    curve = {"type": "eq", "fun": lambda x: np.exp(x[0]) + x[1] - x[2] - 1}
    options = {"constraints": curve, "max_evaluations": 600, "target": 1e-7, "seed": seed}
    assert minimize(lambda x: x @ x, [(-5, 7)] * 3, **options).success


def distance(x):
    return ((x - 0.9) ** 2).sum(axis=-1)


@pytest.mark.parametrize("options", [{}, {"strategy": "cma"}, {"noisy": True}, {"x0": [1, 1]}])
def test_the_function_is_never_called_where_a_kept_constraint_is_broken(options):
    ball = kept(lambda x: x @ x, 1)
    found = minimize(
        distance, [(-2, 2)] * 2, constraints=ball, max_evaluations=24, seed=0, **options
    )
    assert (found.evaluations.to_frame().eval("x0**2 + x1**2") <= 1).all()
    assert found.fun < 0.2  # the least is 0.074


def test_a_kept_constraint_that_cannot_be_met_is_refused():
    nowhere = LinearConstraint([1, 1], 3, 4, keep_feasible=True)
    with pytest.raises(ValueError, match="keep_feasible"):
        minimize(pytest.fail, [(0, 1)] * 2, constraints=nowhere)


@pytest.mark.parametrize(("strategy", "budget"), [("de", 600), ("ga", 600), (None, 20)])
def test_a_strategy_without_gradients_meets_an_equality(strategy, budget):
    options = {"constraints": LinearConstraint([1, 1, 1], 1, 1), "strategy": strategy, "seed": 0}
    found = minimize(distance, [(-5, 5)] * 3, max_evaluations=budget, **options)
    assert found.success and found.x == pytest.approx([1 / 3] * 3, abs=0.1)


def test_a_front_spreads_along_an_equality_and_every_evaluation_is_on_it():
    gain, risk = np.linspace(0.02, 0.12, 6), np.linspace(0.03, 0.3, 6)
    found = minimize(
        lambda w: (-w @ gain, np.sqrt(w**2 @ risk**2)),
        [(0, 1)] * 6,
        n_objectives=2,
        constraints=LinearConstraint(np.ones(6), 1, 1),
        strategy="nsga2",
        max_evaluations=2500,
        seed=0,
    )
    sums = found.evaluations.to_frame().filter(regex=r"^x\d").sum(axis=1)
    assert abs(sums - 1).max() < 1e-12
    assert (found.fun.min(axis=0) < [-0.1, 0.04]).all()  # the ends are -0.12 and 0.027


@pytest.mark.parametrize("vectorized", [False, True])
def test_one_call_gives_the_value_and_the_constraints(vectorized):
    def simulate(x):
        return distance(x), [1 - x[..., 0], x[..., 1]]

    options = {"vectorized": vectorized, "max_evaluations": 30, "on_error": "worst", "seed": 0}
    found = minimize(simulate, [(-2, 2)] * 2, n_constraints=2, **options)
    assert found.x == pytest.approx([1, 0], abs=0.01)
    with pytest.raises(ValueError, match="n_constraints=3, f must return a pair"):
        minimize(simulate, [(-2, 2)] * 2, n_constraints=3, **options)
