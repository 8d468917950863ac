"""Selection, the generational schemes and survival."""

import numpy as np
import pytest
from deap import tools
from scipy import stats

from evoframe import Optimizer, evolve, operators
from evoframe.problems import FunctionProblem

N = 6000
LEVEL = 0.001
WIDE = [(0, 9999)]


def numbered(rows, objectives):
    return rows(np.arange(len(objectives))[:, None], objectives)


def tournament_counts(n, size):
    """The expected wins of each place, the worst first."""
    return N * np.diff((np.arange(n + 1) / n) ** size)


@pytest.mark.parametrize("size", [1, 2, 3])
def test_tournaments_are_drawn_with_replacement(make_context, rows, size):
    places = np.array([3, 0, 4, 1, 2])
    chosen = operators.tournament.kernel(
        numbered(rows, places), N, make_context(WIDE), tournsize=size
    )
    assert stats.chisquare(np.bincount(chosen), tournament_counts(5, size)[places]).pvalue > LEVEL


def test_random_selection_ignores_fitness(make_context, rows):
    chosen = operators.random_selection.kernel(numbered(rows, range(5)), N, make_context(WIDE))
    assert stats.chisquare(np.bincount(chosen, minlength=5)).pvalue > LEVEL


def test_crowded_tournaments_go_by_front_and_then_by_room(make_context, rows):
    # The worst first: a NaN, a dominated point, a crowded one, a roomy one, and the two ends.
    population = numbered(rows, [[np.nan, 9], [0, 0], [1, 8], [2, 7], [0, 9], [9, 0]])
    chosen = operators.crowded_tournament.kernel(population, N, make_context(WIDE, (1, 1)))
    expected = tournament_counts(6, 2)
    counts = np.bincount(np.minimum(chosen, 4))
    assert stats.chisquare(counts, [*expected[:4], expected[4:].sum()]).pvalue > LEVEL


@pytest.fixture
def marking(make_context):
    """A context whose crossover adds 1000 and mutation 2000, and that selects only row 7."""
    return make_context(
        WIDE,
        select=operators.selection(lambda population, k, context: np.full(k, 7)),
        mate=operators.crossover(
            lambda one, other, context: (one.genes + 1000, other.genes + 1000)
        ),
        mutate=operators.mutation(lambda parents, context: parents.genes + 2000),
    )


@pytest.mark.parametrize(("n", "shares"), [(500, [100, 300, 100]), (15, [3, 9, 3])])
def test_the_papers_scheme_copies_crosses_and_mutates_its_shares(marking, rows, n, shares):
    offspring = operators.copy_cross_mutate(numbered(rows, range(n)), marking)
    fate, parent = np.divmod(offspring.genes[:, 0].astype(int), 1000)
    assert np.bincount(fate).tolist() == shares
    assert sorted(parent[fate == 0]) == [7] * (shares[0] - 1) + [n - 1]
    assert set(parent[fate == 1]) == {7}
    assert stats.kstest(parent[fate == 2], stats.uniform(0, n).cdf).pvalue > LEVEL
    assert (np.isnan(offspring.score) == (fate > 0)).all()


def test_easimples_scheme_crosses_pairs_and_mutates_independently(marking, rows):
    offspring = operators.cross_and_mutate(
        numbered(rows, range(9)), marking, cxpb=0.6, mutpb=0.3, n_offspring=2 * N
    )
    fates = offspring.genes[:, 0].astype(int) // 1000
    assert (fates[0::2] % 2 == fates[1::2] % 2).all()
    expected = N * np.outer([0.7, 0.3], [0.4, 0.6]).ravel()
    assert stats.chisquare(np.bincount(fates[0::2]), expected).pvalue > LEVEL


def test_shuffling_makes_everyone_a_parent_once(marking, rows):
    offspring = operators.shuffle_cross_mutate(numbered(rows, range(9)), marking)
    assert sorted(offspring.genes[:, 0] % 1000) == list(range(9))


@pytest.mark.parametrize(("distinct", "expected"), [(False, [3, 0, 5]), (True, [3, 5, 1])])
def test_mu_plus_lambda_keeps_the_best_and_prefers_offspring(
    make_context, rows, distinct, expected
):
    pool = numbered(rows, [9, 5, 1, 9, np.nan, 7, 2])
    kept = operators.keep_best(pool[:3], pool[3:], make_context(WIDE), distinct=distinct)
    assert kept.genes[:, 0].tolist() == expected


@pytest.mark.parametrize("weights", [(-1, -1), (1, -1), (1, -1, 1)])
@pytest.mark.parametrize("seed", range(5))
def test_nsga2_survival_matches_deaps(make_context, rows, weights, seed):
    context = make_context(WIDE, weights)
    pool = numbered(rows, np.random.default_rng(seed).normal(size=(60, len(weights))))
    individuals = context.representation.individuals(pool)
    for size in (10, 30, 45):
        kept = operators.keep_fronts(pool[:size], pool[size:], context)
        # Among the ends of a front, all at an infinite distance, the choice is free.
        ours, theirs = context.representation.individuals(kept), tools.selNSGA2(individuals, size)
        differing = {one[0] for one in ours} ^ {one[0] for one in theirs}
        assert all(individuals[int(row)].fitness.crowding_dist == np.inf for row in differing)
        assert len(differing) <= 2 * len(weights)


def test_nsga2_survival_copes_with_repeats_infinity_and_nan(make_context, rows):
    pool = numbered(rows, [[np.nan, 9], [1, 1], [2, 2], [2, 2], [3, -np.inf], [0, 0]])
    context = make_context(WIDE, (1, 1))
    for size, expected in ((3, [2, 3, 4]), (5, [1, 2, 3, 4, 5])):
        assert (
            sorted(operators.keep_fronts(pool[:size], pool[size:], context).genes[:, 0]) == expected
        )


@pytest.mark.parametrize("strategy", ["de", "mu_plus_lambda"])
def test_in_steady_state_each_offspring_competes_as_its_value_arrives(strategy):
    def bowl(x):
        return float((x - 1) @ (x - 1))

    toolbox, sizes = FunctionProblem(bowl, [(-5, 5)] * 3).toolbox(strategy), set()

    def watched(survive):
        def counted(population, offspring, context, **options):
            sizes.add((len(population), len(offspring)))
            survivors = survive(population, offspring, context, **options)
            assert (np.sort(survivors.score) >= np.sort(population.score)).all()
            return survivors

        return counted

    toolbox.decorate("survive", watched)
    result = evolve(toolbox, population_size=20, max_evaluations=500, asynchronous=True, seed=0)
    assert sizes == {(20, 1)}
    assert result.n_evaluations == 500 and result.best.fitness.values[0] < 0.01
    assert not any(one.columns for one in result.population)


@pytest.mark.parametrize("strategy", ["de", "mu_plus_lambda"])
def test_steady_state_takes_results_out_of_order(strategy):
    def value(trial):
        return float(trial.x @ trial.x)

    optimizer = Optimizer([(-5, 5)] * 3, strategy=strategy, population_size=20, seed=0)
    pending, rng = optimizer.ask(8), np.random.default_rng(0)
    for _ in range(500):
        trial = pending.pop(rng.integers(8))
        optimizer.tell(trial.id, value(trial))
        pending.append(optimizer.ask())
    assert optimizer.result().fun < 0.02


def test_a_generational_scheme_is_refused_an_asynchronous_run():
    toolbox = FunctionProblem(sum, [(0, 1)]).toolbox("mu_plus_lambda")
    toolbox.register("survive", operators.keep_offspring)
    with pytest.raises(ValueError, match="keep_offspring replaces whole generations"):
        evolve(toolbox, generations=1, asynchronous=True)
