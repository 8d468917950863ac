import math

import numpy as np
import pytest
from scipy.optimize import LinearConstraint, NonlinearConstraint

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
