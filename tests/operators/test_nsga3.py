from collections import Counter
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import pdist

from evoframe import Evolution, evolve, metrics, operators, problems, space
from evoframe.core.goal import Goal
from evoframe.operators import reference_directions
from evoframe.operators.strategies import nsga
from evoframe.problems import FunctionProblem


def values(individuals):
    return np.array([one.fitness.values for one in individuals])


def run(problem, parts=None, **options):
    toolbox = problem.toolbox("nsga3")
    operators.configure(toolbox, parts or {})
    return evolve(toolbox, **{"population_size": 28, "generations": 60, "seed": 0} | options)


def changed_dtlz2(change, **options):
    """DTLZ2 in five variables, with `change(objectives, x)` for its objectives."""
    f = problems.dtlz2(5).f
    return FunctionProblem(
        lambda x: change(f(x), x), [(0, 1)] * 5, vectorized=True, n_objectives=3, **options
    )


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.integers(1, 250), st.integers(2, 15))
def test_any_number_of_distinct_directions_lie_on_the_simplex(n, k):
    directions = reference_directions(n, k)
    assert directions.shape == (n, k)
    assert (directions >= 0).all()
    np.testing.assert_allclose(directions.sum(axis=1), 1)
    assert (pdist(directions) > 1e-3).all()


@pytest.mark.parametrize(("k", "layers"), [(3, [12]), (5, [6]), (8, [3, 2]), (15, [2, 1])])
def test_the_papers_sizes_give_the_papers_directions(k, layers):
    make = pytest.importorskip("pymoo.util.ref_dirs").get_reference_directions
    pairs = zip(layers, (1, 0.5), strict=False)
    theirs = np.vstack([make("das-dennis", k, n_partitions=n, scaling=s) for n, s in pairs])
    ours = reference_directions(len(theirs), k)
    assert sorted(ours.round(9).tolist()) == sorted(theirs.round(9).tolist())


def test_further_directions_go_into_gaps():
    assert pdist(reference_directions(100, 3)).min() > 0.49 * 2**0.5 / 12


@pytest.mark.parametrize("seed", range(30))
def test_turns_serve_the_emptiest_niche_first_and_an_empty_one_with_its_nearest(seed):
    rng = np.random.default_rng(seed)
    niches, distances, in_last = rng.integers(8, size=30), rng.random(30), rng.random(30) < 0.8
    turns = nsga._turns(niches, distances, in_last, rng)
    counts, waiting = Counter(niches[~in_last]), set(np.flatnonzero(in_last))
    for row in sorted(waiting, key=turns.__getitem__):
        niche = niches[row]
        assert counts[niche] == min(counts[niches[other]] for other in waiting)
        if not counts[niche]:
            assert distances[row] == distances[niches == niche].min()
        counts[niche] += 1
        waiting.remove(row)


def test_points_join_the_nearest_line_block_by_block(monkeypatch):
    monkeypatch.setattr(nsga, "_BLOCK", 70)
    points, units = np.random.default_rng(0).random((25, 4)), nsga._even_units(10, 4)
    plain = np.array([[np.linalg.norm(p - (p @ u) * u) for u in units] for p in points])
    niches, distances = nsga._associate(points.T, units)
    assert niches.tolist() == plain.argmin(axis=1).tolist()
    np.testing.assert_allclose(distances, plain.min(axis=1))


def test_the_scale_is_where_the_extremes_plane_cuts_the_axes():
    front = np.array([[0.9, 0.1, 0], [0, 0.9, 0.1], [0.1, 0, 0.9], [0.3, 0.3, 0.4]])
    costs = (np.vstack([front, [5, 5, 5]]) * [1, 20, 300] + 7).T
    ideal, scale = nsga._learn_scale(costs, costs[:, :4], {})
    np.testing.assert_allclose([ideal, scale], [[7, 7, 7], [1, 20, 300]])


def test_five_objectives_are_covered_as_well_as_the_directions_allow():
    problem = problems.dtlz2(n_objectives=5)
    result = evolve(problem.toolbox(), population_size=126, generations=150, seed=0)
    best = metrics.igd(nsga._even_units(126, 5), problem.true_front)
    assert metrics.igd(result.front, problem.true_front) < 1.03 * best


def test_units_and_maximising_change_nothing():
    factors = np.array([2.0**-40, -1, 2.0**30])
    problem = changed_dtlz2(lambda f, x: f * factors)
    problem.goal = Goal([-1, 1, -1])
    plain = run(changed_dtlz2(lambda f, x: f))
    np.testing.assert_array_equal(
        values(run(problem).population) / factors, values(plain.population)
    )


def test_given_directions_draw_the_population():
    wanted = [[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 2, 2]]
    found = run(problems.dtlz2(5), {"survive.directions": wanted}, generations=150).front
    assert metrics.igd(found, nsga._units(wanted)) < 0.02


@pytest.mark.parametrize(
    "directions", [5, "even", [], [[1, 0]], [[1, 0, 0], [1]], [[0, 0, 0]], [[1, -1, 1]]]
)
def test_unusable_directions_are_refused(directions):
    with pytest.raises(ValueError, match="directions"):
        run(problems.dtlz2(), {"survive.directions": directions})


def test_one_objective_two_and_a_fold():
    assert run(problems.sphere(4)).best.fitness.values[0] < 0.01
    problem = problems.zdt1(5)
    assert metrics.igd(run(problem, generations=150).front, problem.true_front) < 0.03
    problem.goal = Goal([-1, -1], fold=lambda f: -f.sum(axis=1))
    assert sum(run(problem).best.fitness.values) < 0.8


@pytest.mark.filterwarnings("ignore:The fitness of some")
@pytest.mark.parametrize("failure", [np.nan, np.inf, 1e10, 1e308])
def test_failures_die_out_and_leave_the_spread_alone(failure):
    result = run(changed_dtlz2(lambda f, x: np.where(x[:, 4:] > 0.55, failure, f)))
    assert values(result.population).max() < 1.5
    assert metrics.igd(result.front, problems.dtlz2().true_front) < 0.13


@pytest.mark.filterwarnings("ignore:The fitness of some")
@pytest.mark.parametrize("size", [1, 2, 7])
@pytest.mark.parametrize(
    "change",
    [
        lambda f, x: f * 0,
        lambda f, x: f * np.nan,
        lambda f, x: f * [1, 1, 0],
        lambda f, x: f[:, [0, 0, 1]],
        lambda f, x: np.where(f > 0.7, -np.inf, f),
        lambda f, x: np.where(f > 0.5, -1.7e308, 1.7e308),
    ],
)
def test_degenerate_objectives_keep_the_population_whole(change, size):
    assert len(run(changed_dtlz2(change), population_size=size, generations=8).population) == size


def test_a_small_front_of_whole_numbers_is_found_whole():
    problem = FunctionProblem(
        lambda x: (x[0], x[1], 8 - x[0] - x[1] + x[2]), [(0, 4)] * 3, integer=True, n_objectives=3
    )
    assert len(run(problem, generations=150).front) == 25


def test_a_stopped_run_resumes_exactly(tmp_path):
    problem, path = problems.dtlz1(), tmp_path / "run.npz"
    run(problem, checkpoint=path, callbacks=[lambda run: run.generation == 20])
    resumed, whole = run(problem, checkpoint=path), run(problem)
    assert resumed.population == whole.population
    assert set(resumed.memory) == {"ideal", "worst", "extremes"}


def test_a_reset_draws_one_gene_evenly_from_its_range():
    problem = FunctionProblem(sum, [(1, 4)] * 2, integer=True)
    toolbox = problem.toolbox("nsga3")
    operators.configure(toolbox, {"mutate.rate": 0, "mutate.reset": 0.5})
    run = Evolution(toolbox, population_size=4000, generations=1, initial=[[1, 1]] * 4000, seed=0)
    run.tell([0] * len(run.ask()))
    offspring = np.array(run.ask())
    assert ((offspring > 1).sum(axis=1) == 1).all()
    np.testing.assert_allclose(np.bincount(offspring.max(axis=1))[2:], 500, rtol=0.15)


def test_a_constraint_cuts_the_front_and_the_infeasible_leave_the_scale_alone():
    f = problems.dtlz2(5).f
    problem = changed_dtlz2(
        lambda f, x: np.where(f[:, :1] < 0.5, -1e6, f), constraints=lambda x: 0.5 - f(x)[:, 0]
    )
    result, whole = run(problem, generations=100), problems.dtlz2().true_front
    assert values(result.population)[:, 0].min() >= 0.5
    assert result.memory["ideal"] == pytest.approx([0.5, 0, 0], abs=0.01)
    assert metrics.igd(result.front, whole[whole[:, 0] >= 0.5]) < 0.1


def test_violation_leads_an_infeasible_population_to_the_feasible():
    problem = changed_dtlz2(lambda f, x: f, constraints=lambda x: x[:, 2:].sum(axis=1) - 0.03)
    assert not run(problem, generations=0).feasible
    assert np.array(run(problem).population)[:, 2:].sum(axis=1).max() <= 0.03


def test_permutations_and_named_spaces_have_fronts_too():
    def places(point):
        return [list(point["order"]).index(item) + point["extra"] for item in range(3)]

    variables = {"order": space.Permutation(6), "extra": space.Integer(0, 3)}
    found = run(FunctionProblem(places, variables, n_objectives=3)).front
    assert {one.fitness.values for one in found} == set(permutations([0, 1, 2]))
