import pickle

import moocore
import numpy as np
import pytest

from evoframe import metrics, problems
from evoframe.problems.registry import PROBLEMS

DTLZ = [f"dtlz{number}" for number in range(1, 8)]


@pytest.mark.parametrize("k", [2, 3, 8])
@pytest.mark.parametrize("name", DTLZ)
def test_dtlz_matches_pymoos(name, k):
    problem = PROBLEMS[name](n_objectives=k)
    size = problem.genome.size
    peer = pytest.importorskip("pymoo.problems").get_problem(name, n_var=size, n_obj=k)
    x = np.random.default_rng(0).uniform(-0.1, 1.1, (50, size)).clip(0, 1)
    np.testing.assert_allclose(problem.evaluate(x), peer.evaluate(x), rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("name", [*DTLZ, "zdt1", "zdt2", "zdt3"])
def test_the_true_front_is_what_the_best_genes_reach(name):
    problem = pickle.loads(pickle.dumps(PROBLEMS[name]()))
    sample, rng = problem.true_front, np.random.default_rng(0)
    n_position = sample.shape[1] - 1
    x = np.full((20_000, problem.genome.size), 0.5 if name in DTLZ[:5] else 0.0)
    x[:, :n_position] = rng.random((len(x), n_position)) ** (0.01 if name == "dtlz4" else 1)
    reached = moocore.filter_dominated(problem.evaluate(x))
    assert problem.optimum is None
    assert moocore.is_nondominated(sample).all()
    assert metrics.igd(reached, sample) < 0.01
    assert metrics.igd(sample, reached) < 0.03


@pytest.mark.parametrize(
    ("name", "place"), [("sphere", 0), ("rosenbrock", 1), ("rastrigin", 0), ("ackley", 0)]
)
def test_the_optimum_is_reached(name, place):
    problem = PROBLEMS[name](4)
    assert problem.evaluate(np.full((1, 4), place))[0] == pytest.approx(problem.optimum)
    assert problem.true_front is None


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"n_objectives": 1}, "n_objectives must"),
        ({"dimensions": 4, "n_objectives": 5}, "as many dimensions"),
        ({"dimensions": "9"}, "dimensions must"),
    ],
)
def test_impossible_sizes_are_refused(options, cause):
    with pytest.raises(ValueError, match=cause):
        problems.dtlz2(**options)
