from collections import Counter
from itertools import permutations

import numpy as np
import pytest
from scipy import stats

from evoframe import Genome, evolve, operators
from evoframe.operators import best_1, binomial, current_to_pbest_1, exponential, rand_1
from evoframe.problems import sphere

N = 4000
LEVEL = 0.001


def assert_evenly_drawn(draws, possible):
    """`possible` lists equally likely outcomes, some perhaps more than once."""
    seen, expected = (Counter(map(tuple, np.round(a, 9) + 0.0)) for a in (draws, possible))
    assert seen.keys() == expected.keys()
    shares = np.array([expected[key] for key in seen]) / len(possible)
    assert stats.chisquare(list(seen.values()), len(draws) * shares).pvalue > LEVEL


# Unit vectors as genes show in each donor who took part, and in what role.
@pytest.mark.parametrize("n", [4, 5])
def test_rand_1_draws_three_distinct_others_evenly(make_context, rows, n):
    x, context = np.eye(n), make_context([(0, 1)] * n)
    donors = np.array([rand_1.kernel(rows(x), context, f=0.7) for _ in range(600)])
    for target in range(n):
        others = permutations(np.delete(x, target, axis=0), 3)
        assert_evenly_drawn(donors[:, target], [a + 0.7 * (b - c) for a, b, c in others])


def test_best_1_starts_from_the_best(make_context, rows):
    x, context = np.eye(4), make_context([(0, 1)] * 4)
    donors = [best_1.kernel(rows(x, [1, 2, 9, 3]), context, f=0.7)[0] for _ in range(300)]
    assert_evenly_drawn(donors, [x[2] + 0.7 * (a - b) for a, b in permutations(x[1:], 2)])


@pytest.mark.parametrize("archived", [0, 2])
def test_current_to_pbest_1_uses_the_best_share_and_the_archive(make_context, rows, archived):
    x, context = np.eye(5 + archived), make_context([(0, 1)] * (5 + archived))
    context.memory["archive"] = x[5:]
    population = rows(x[:5], [0, 7, 1, 8, 9])
    donors = [current_to_pbest_1.kernel(population, context, f=0.7, p=0.6)[0] for _ in range(900)]
    possible = [
        x[0] + 0.7 * (x[best] - x[0]) + 0.7 * (x[a] - x[b])
        for best in (1, 3, 4)
        for a, b in permutations(range(1, len(x)), 2)
        if a < 5
    ]
    assert_evenly_drawn(donors, possible)


@pytest.mark.parametrize("operator", [binomial, exponential])
def test_cr_0_changes_exactly_one_gene_and_cr_1_all(make_context, rows, operator):
    inputs = rows([0] * 5, n=N), np.ones((N, 5)), make_context([(0, 1)] * 5)
    taken = operator.kernel(*inputs, cr=0)
    assert (taken.sum(axis=1) == 1).all()
    assert stats.chisquare(taken.sum(axis=0)).pvalue > LEVEL
    assert operator.kernel(*inputs, cr=1).all()


def test_binomial_takes_one_gene_and_each_other_by_chance(make_context, rows):
    taken = binomial.kernel(rows([0] * 5, n=N), np.ones((N, 5)), make_context([(0, 1)] * 5), cr=0.3)
    counts = np.bincount(taken.sum(axis=1).astype(int) - 1)
    assert stats.chisquare(counts, N * stats.binom(4, 0.3).pmf(range(5))).pvalue > LEVEL


def test_exponential_takes_one_run_of_geometric_length(make_context, rows):
    context = make_context([(0, 1)] * 4)
    taken = exponential.kernel(rows([0] * 4, n=N), np.ones((N, 4)), context, cr=0.6)
    assert ((taken != np.roll(taken, 1, axis=1)).sum(axis=1) <= 2).all()
    counts = np.bincount(taken.sum(axis=1).astype(int) - 1)
    assert stats.chisquare(counts, N * np.array([0.4, 0.24, 0.144, 0.216])).pvalue > LEVEL


def test_columns_give_each_target_its_own_f_and_cr(make_context, rows):
    population = rows(np.eye(4), F=[0.1, 0.2, np.nan, 0.4], CR=[0, 1, np.nan, 0])
    context = make_context([(0, 1)] * 4)
    assert rand_1.kernel(population, context, f=0.9).min(axis=1).tolist() == [
        -0.1,
        -0.2,
        -0.9,
        -0.4,
    ]
    taken = binomial.kernel(population, np.full((4, 4), 7), context, cr=1) == 7
    assert taken.sum(axis=1).tolist() == [1, 4, 4, 1]


def trials_toward(vector, parents, genome, make_context, repair):
    context = make_context(
        genome,
        donor=operators.donor(lambda population, context: np.tile(vector, (len(population), 1))),
        recombine=operators.recombination(lambda targets, donors, context: donors),
    )
    return operators.make_trials(parents, context, repair=repair).genes


def test_the_three_repairs(make_context, rows):
    clip, midpoint, redraw = (
        trials_toward([-3, 1, 9.0], rows([2, 2, 2], n=N), [(0, 4)] * 3, make_context, repair)
        for repair in ("clip", "midpoint", "redraw")
    )
    assert (clip == [0, 1, 4]).all()
    assert (midpoint == [1, 1, 3]).all()
    assert (redraw[:, 1] == 1).all()
    assert stats.kstest(redraw[:, ::2].ravel(), stats.uniform(0, 4).cdf).pvalue > LEVEL


def test_integer_trials_are_rounded_without_bias(make_context, rows):
    genome = Genome.box([(0, 1)] * 4, integer=[True, True, True, False])
    trials = trials_toward(
        [0.5, 0.25, 3, 0.3], rows([0] * 4, n=N), genome, make_context, "midpoint"
    )
    np.testing.assert_allclose(trials.mean(axis=0), [0.5, 0.25, 0.5, 0.3], atol=0.03)


def test_shade_draws_f_and_cr_around_a_remembered_pair(make_context, rows):
    context = make_context([(0, 1)], donor=rand_1, recombine=binomial)
    context.memory.update(F=np.array([0.1, 0.7]), CR=np.array([0.0, 0.7]))
    trials = operators.shade_trials(rows([0.5], n=N), context)
    f, cr = trials.columns["F"], trials.columns["CR"]
    assert (f.max(), cr.min(), cr.max()) == (1, 0, 1)
    for centre, drawn in ((0.1, f[cr < 0.35]), (0.7, f[cr > 0.35])):
        cauchy = stats.cauchy(centre, 0.1)
        shares = np.diff(cauchy.cdf([0, 0.1, 0.2, 0.4, 0.6, 0.7, 0.8, 1, np.inf])) / cauchy.sf(0)
        counts = np.histogram(drawn, [0, 0.1, 0.2, 0.4, 0.6, 0.7, 0.8, 1, 2])[0]
        assert stats.chisquare(counts, len(drawn) * shares).pvalue > LEVEL
    assert stats.kstest(cr[cr > 0.35], stats.norm(0.7, 0.1).cdf).pvalue > LEVEL


def test_shades_update_in_a_worked_case(make_context, rows):
    context = make_context([(0, 9)], accept=operators.accept_greedy)
    context.memory.update(F=np.array([0.3, 0.4]), CR=np.array([0.1, 0.2]))
    parents = rows([[0], [1], [2], [3]], 5)
    trials = rows([[4], [5], [6], [7]], [6, 8, 5, 4], F=[0.2, 0.6, 1, 1], CR=[0.4, 0.8, 1, 1])
    survivors = operators.shade_survival(parents, trials, context)
    assert survivors.genes[:, 0].tolist() == [4, 5, 6, 3]
    # Gains of 1 and 3 weigh ¼ and ¾. The tie survives, and teaches nothing.
    np.testing.assert_allclose(context.memory["F"], [0.4, (0.01 + 0.27) / (0.05 + 0.45)])
    np.testing.assert_allclose(context.memory["CR"], [0.2, 0.1 + 0.6])
    assert sorted(context.memory["archive"][:, 0]) == [0, 1]

    before = dict(context.memory)
    operators.shade_survival(survivors, rows(parents.genes, 0, F=[1] * 4, CR=[1] * 4), context)
    np.testing.assert_equal(context.memory, before)


def test_shade_converges_with_an_archive_the_size_of_the_population():
    result = evolve(sphere(5).toolbox("shade"), population_size=20, generations=100, seed=0)
    assert result.best.fitness.values[0] < 1e-6
    assert result.memory["archive"].shape == (20, 5)
