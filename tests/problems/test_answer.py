import math

import numpy as np
import pytest
from scipy.optimize import LinearConstraint, rosen

from evoframe import metrics, minimize
from evoframe.problems import FunctionProblem
from evoframe.space import Real

BOX = [(-5, 5)] * 2
SHORT = {"max_evaluations": 120, "strategy": "de", "seed": 0}


def bowl(x):
    return (x**2).sum()


def root(x):
    return math.sqrt(x[0])


def front(f, bounds=((0, 1),), **options):
    return minimize(f, bounds, n_objectives=2, max_evaluations=500, seed=0, **options)


@pytest.mark.parametrize(
    ("f", "options", "status", "message"),
    [
        (bowl, {}, 0, "budget"),
        (lambda x: np.nan if x[0] < -4 else bowl(x), {}, 0, "budget"),
        (bowl, {"target": -1}, 1, "target was not reached"),
        (bowl, {"constraints": lambda x: 7 - x[0]}, 2, "No feasible point"),
        (bowl, {"constraints": lambda x: np.nan}, 2, "constraints had no finite value"),
        (root, {"constraints": lambda x: x[0] + 1, "on_error": "worst"}, 2, "function failed at"),
        (lambda x: np.inf, {}, 3, "No point had a finite value"),
        (lambda x: np.nan if x[0] < 0 else 1, {"constraints": lambda x: x[0] + 1}, 3, "feasible p"),
    ],
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_status_and_the_message_are_true(f, options, status, message):
    found = minimize(f, BOX, **SHORT, **options)
    assert (found.status, found.success) == (status, status == 0)
    assert message in found.message
    assert ("No feasible" in found.message) == (message == "No feasible point")


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_front_is_a_success_only_with_values_in_every_objective():
    found = front(lambda x: (x[0], np.nan))
    assert not found.success
    with pytest.raises(ValueError, match="no feasible point with finite values"):
        found.choose()
    found = front(lambda x: (x[0], np.inf if x[0] < 0.3 else 1 - x[0]))
    assert found.success and np.isfinite(found.fun).all()


def test_maxcv_is_the_true_violation_also_within_the_tolerance():
    plane = LinearConstraint([1, 1], 1, 1)
    found = minimize(bowl, BOX, constraints=plane, equality_tolerance=0.1, **SHORT)
    assert found.success and 0 < found.maxcv == pytest.approx(abs(found.x.sum() - 1))
    assert metrics.hypervolume(found, [9]) == pytest.approx(9 - found.fun)


def test_integrality_passes_floats_and_integer_passes_ints():
    assert minimize(bowl, BOX, integrality=True, **SHORT).x.dtype == float
    assert FunctionProblem(bowl, BOX, integer=True).decode([1, 2]).dtype == np.int64


@pytest.mark.parametrize("where", ["f", "constraints"])
def test_a_function_of_columns_is_not_read_by_rows_in_a_square_batch(where):
    functions = {"f": lambda X: X.sum(axis=1), where: rosen}
    with pytest.raises(ValueError, match="shape"):
        minimize(bounds=BOX * 4, vectorized=True, population_size=8, **functions, **SHORT)


def test_a_square_batch_is_split_only_until_the_function_has_shown_that_it_takes_rows():
    sizes = []
    problem = FunctionProblem(lambda X: sizes.append(len(X)) or X[:, 0], BOX * 2, vectorized=True)
    problem.evaluate(np.eye(4))
    problem.evaluate(np.eye(4))
    assert sizes == [3, 1, 4]


@pytest.mark.parametrize("unit", [1, 1e-9])
def test_the_knee_and_the_weights_ignore_units(unit):
    found = front(lambda x: (x[0] * unit, max(1 - 4 * x[0], (1 - x[0]) / 4)))
    assert found.choose().x == pytest.approx([0.2], abs=0.03)
    assert found.choose([1, 0]).fun[0] == found.fun[:, 0].min()
    assert found.choose([1, 9]).index == found.fun[:, 1].argmin()
    with pytest.raises(ValueError, match="weights must be 2 numbers"):
        found.choose([1, -1])


def test_a_front_without_a_knee_gives_its_middle():
    assert front(lambda x: (x[0], 1 - x[0] ** 2)).choose().x == pytest.approx([0.618], abs=0.03)


def test_named_points_take_a_mask():
    found = front(lambda x: (x["a"], 1 - x["a"]), {"a": Real(0, 1)})
    mask = found.fun[:, 0] > 0.5
    assert [x["a"] for x in found.x[mask]] == found.fun[mask, 0].tolist()
    assert found.x[mask][found.fun[mask, 0].argmax()] == found.x[found.fun[:, 0].argmax()]
