import random

import numpy as np
import pytest
from deap import tools
from scipy import stats

from evoframe import Block, Genome
from evoframe.operators import bit_flip, gaussian, non_uniform, polynomial, uniform_genes

N = 4000
LEVEL = 0.001
MUTATIONS = [non_uniform, polynomial, gaussian, bit_flip]


@pytest.mark.parametrize(("progress", "b"), [(0, 5), (0.3, 5), (0.8, 1)])
def test_non_uniform_has_michalewiczs_steps(make_context, rows, progress, b):
    context = make_context([(-1, 4)], progress=progress)
    steps = non_uniform.kernel(rows([0], n=N), context, b=b, rate=1)[:, 0]
    power = (1 - progress) ** b
    assert stats.binomtest(int((steps > 0).sum()), N).pvalue > LEVEL
    for shares in (steps[steps > 0] / 4, -steps[steps < 0]):
        assert stats.kstest(shares, lambda s: 1 - (1 - s) ** (1 / power)).pvalue > LEVEL


def test_non_uniform_stands_still_at_the_end():
    assert non_uniform([0.3, 0.4], bounds=(0, 1), rate=1, progress=1) == ([0.3, 0.4],)


def test_non_uniform_needs_bounds():
    with pytest.raises(ValueError, match="bounds="):
        non_uniform([0.3, 0.4])


@pytest.mark.parametrize(("value", "eta"), [(1, 20), (-0.8, 2)])
def test_polynomial_matches_deaps(make_context, rows, value, eta):
    ours = polynomial.kernel(rows([value], n=N), make_context([(-1, 4)]), eta=eta, rate=1)
    random.seed(0)
    theirs = [tools.mutPolynomialBounded([value], eta, -1, 4, 1)[0][0] for _ in range(N)]
    assert -1 <= ours.min() <= ours.max() <= 4
    assert stats.ks_2samp(ours[:, 0], theirs).pvalue > LEVEL


def test_gaussian_adds_normal_noise(make_context, rows):
    mutants = gaussian.kernel(rows([2], n=N), make_context([(-99, 99)]), sigma=3, rate=1)
    assert stats.kstest(mutants[:, 0], stats.norm(2, 3).cdf).pvalue > LEVEL


def test_bit_flip_mirrors_genes(make_context, rows):
    context = make_context([(0, 1), (0, 1), (2, 9), (-np.inf, np.inf)])
    assert bit_flip.kernel(rows([[0, 1, 3, 1]]), context, rate=1).tolist() == [[1, 0, 8, 0]]


@pytest.mark.parametrize("operator", MUTATIONS)
@pytest.mark.parametrize(
    ("interleaved", "rate", "chance"), [(False, 0.4, 0.4), (False, None, 0.25), (True, None, 0.5)]
)
def test_each_gene_mutates_alone_at_the_rate(
    make_context, rows, operator, interleaved, rate, chance
):
    genome = Genome(Block("a", 2, 0, 1), Block("b", 2, 0, 1), interleaved=interleaved)
    changed = operator.kernel(rows([0.3] * 4, n=N), make_context(genome), rate=rate) != 0.3
    counts = np.bincount(changed.sum(axis=1), minlength=5)
    assert stats.chisquare(counts, N * stats.binom(4, chance).pmf(range(5))).pvalue > LEVEL
    assert stats.chisquare(changed.sum(axis=0)).pvalue > LEVEL


@pytest.mark.parametrize("operator", MUTATIONS)
def test_an_integer_gene_that_mutates_does_move(make_context, rows, operator):
    context = make_context(Genome.box([(0, 3)], integer=True), progress=0.5, mutate=operator)
    assert set(context.mutate(rows([1], n=500)).genes[:, 0]) <= {0, 2, 3}


def test_first_genes_are_uniform_also_on_an_integers_two_ends(make_context):
    genome = Genome.box([(-1, 4), (-2, 1)], integer=[False, True])
    real, whole = uniform_genes.kernel(N, make_context(genome)).T
    values, counts = np.unique(whole, return_counts=True)
    assert stats.kstest(real, stats.uniform(-1, 5).cdf).pvalue > LEVEL
    assert values.tolist() == [-2, -1, 0, 1]
    assert stats.chisquare(counts).pvalue > LEVEL
