import random

import numpy as np
import pytest
from deap import tools
from scipy import stats

from evoframe import Block, Genome
from evoframe.operators import blx, sbx, uniform_crossover, weighted_blx

N = 4000
LEVEL = 0.001
# In arrays: four selectors, then their four coefficients.
DUAL = Genome(Block("selectors", 4, 0, 1), Block("coefficients", 4, -9, 9), interleaved=True)
FIRST = [0.5, 0.49, 0.8, 0.1, 1, 2, 3, 4]
SECOND = [0.9, 0.0, 0.49, 0.5, 3, -2, -3, -4]


@pytest.mark.parametrize("operator", [blx, weighted_blx])
@pytest.mark.parametrize("alpha", [0, 0.5])
def test_blx_draws_each_gene_of_each_child_alone_from_the_widened_interval(
    make_context, rows, operator, alpha
):
    context = make_context([(-9, 9)] * 2)
    children = operator.kernel(rows([1, 3], n=N), rows([3, 1], n=N), context, alpha=alpha)
    genes = np.hstack(children).T
    for gene in genes:
        assert stats.kstest(gene, stats.uniform(1 - 2 * alpha, 2 + 4 * alpha).cdf).pvalue > LEVEL
    assert np.abs(np.corrcoef(genes) - np.eye(4)).max() < 0.06


def test_blx_is_clipped_to_the_bounds(make_context, rows):
    child, _ = make_context([(0, 1)], mate=blx).mate(rows([0], n=N), rows([1], n=N))
    counts = [(child.genes == 0).sum(), (child.genes == 1).sum()]
    assert stats.chisquare([*counts, N - sum(counts)], [N / 4, N / 4, N / 2]).pvalue > LEVEL


def test_agreeing_selectors_become_exact_and_their_coefficients_blend(make_context, rows):
    children = weighted_blx.kernel(rows(FIRST, n=N), rows(SECOND, n=N), make_context(DUAL))
    for child in children:
        assert (child[:, :2] == [1, 0]).all()
        assert stats.kstest(child[:, 4], stats.uniform(0, 4).cdf).pvalue > LEVEL
        assert stats.kstest(child[:, 5], stats.uniform(-4, 8).cdf).pvalue > LEVEL
    assert abs(np.corrcoef(children[:, :, 4])[0, 1]) < 0.06


@pytest.mark.parametrize(
    ("f1", "f2", "share"),
    [
        (0.9, 0.3, 0.75),
        (0.1, 0.4, 0.2),
        (0, 0, 0.5),
        (-1, -5, 2 / 3),
        (-3, 3, 1 / 3),
        (0.2, -np.inf, 2 / 3),
        (-np.inf, -np.inf, 0.5),
    ],
)
def test_disputed_genes_are_copied_whole_in_the_ratio_of_fitness(make_context, rows, f1, f2, share):
    children = weighted_blx.kernel(rows(FIRST, f1, N), rows(SECOND, f2, N), make_context(DUAL))
    from_first = children[:, :, 2:4] == FIRST[2:4]
    for part in (slice(2, 4), slice(6, 8)):
        assert (children[:, :, part] == np.where(from_first, FIRST[part], SECOND[part])).all()
    # Two genes in each of two children are four independent draws.
    counts = np.bincount(from_first.sum(axis=(0, 2)), minlength=5)
    assert stats.chisquare(counts, N * stats.binom(4, share).pmf(range(5))).pvalue > LEVEL


def test_each_pair_is_weighted_by_its_own_fitness(make_context, rows):
    first, second = rows([FIRST] * 2, [1, 0]), rows([SECOND] * 2, [0, 1])
    for child in weighted_blx.kernel(first, second, make_context(DUAL)):
        assert child[:, 6:].tolist() == [FIRST[6:], SECOND[6:]]


@pytest.mark.parametrize("eta", [1, 15])
def test_sbx_without_bounds_has_debs_spread(make_context, rows, eta):
    context = make_context([(-np.inf, np.inf)])
    one, other = sbx.kernel(rows([1], n=N), rows([3], n=N), context, eta=eta, rate=1)

    def cdf(beta):
        return np.where(beta <= 1, beta ** (eta + 1) / 2, 1 - beta ** -(eta + 1) / 2)

    np.testing.assert_allclose(one + other, 4)
    assert stats.kstest(np.abs(one - other)[:, 0] / 2, cdf).pvalue > LEVEL


def test_sbx_near_a_bound_matches_deaps(make_context, rows):
    children = sbx.kernel(rows([0.05], n=N), rows([0.6], n=N), make_context([(0, 1)]), eta=1)
    random.seed(0)
    reference = [tools.cxSimulatedBinaryBounded([0.05], [0.6], 1, 0, 1) for _ in range(N)]
    for ours, theirs in zip(children, np.swapaxes(reference, 0, 1), strict=True):
        assert 0 <= ours.min() <= ours.max() <= 1
        assert stats.ks_2samp(ours[:, 0], theirs[:, 0]).pvalue > LEVEL


def test_uniform_crossover_swaps_whole_dual_genes_at_its_rate(make_context, rows):
    first, second = rows(FIRST, n=N), rows(SECOND, n=N)
    one, other = uniform_crossover.kernel(first, second, make_context(DUAL), rate=0.3)
    swapped = one == SECOND
    assert (one == np.where(swapped, SECOND, FIRST)).all()
    assert (other == np.where(swapped, FIRST, SECOND)).all()
    assert (swapped[:, :4] == swapped[:, 4:]).all()
    counts = np.bincount(swapped[:, :4].sum(axis=1), minlength=5)
    assert stats.chisquare(counts, N * stats.binom(4, 0.3).pmf(range(5))).pvalue > LEVEL


def test_the_deap_form_changes_its_arguments_in_place():
    random.seed(0)
    one, other = [0.0] * 50, [1.0] * 50
    returned = blx(one, other, alpha=2, bounds=(0, 1))
    assert returned[0] is one
    assert returned[1] is other
    assert (min(one), max(one), min(other), max(other)) == (0, 1, 0, 1)


def test_sbx_crosses_genes_in_any_unit(make_context, rows):
    def children(unit):
        parents = rows([2 * unit], n=20), rows([7 * unit], n=20)
        return np.divide(sbx.kernel(*parents, make_context([(0, 10 * unit)])), unit)

    assert children(1e-18) == pytest.approx(children(1))
