from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from evoframe.study.statistics import corrected_t_test, holm, rank


def test_corrected_t_on_a_worked_case():
    # Mean 0.02 and variance 0.0001, so t = 0.02 / sqrt((1/3 + 1/3) × 0.0001) = sqrt(6).
    # With two degrees of freedom, p = 1 − t / sqrt(t² + 2).
    t, p = corrected_t_test([0.01, 0.02, 0.03], test_over_train=1 / 3)
    assert (t, p) == pytest.approx((6**0.5, 1 - (6 / 8) ** 0.5))


def test_without_overlap_it_is_the_paired_t_test():
    gaps = np.random.default_rng(0).normal(-0.3, 1, 12)
    assert corrected_t_test(gaps, 0) == pytest.approx(tuple(stats.ttest_1samp(gaps, 0)))


def test_without_variance_the_t_test_is_the_sign_test():
    assert corrected_t_test([0, 0, 0], 0.1) == (0, 1)
    assert corrected_t_test([-0.1, 0.2 - 0.3, 0.7 - 0.8], 0.1) == (
        -np.inf,
        stats.binomtest(0, 3).pvalue,
    )
    assert np.isnan(corrected_t_test([0.1], 0.1)).all()


def test_t_test_does_not_depend_on_the_units():
    gaps = np.array([1.0, 2, 4])
    assert corrected_t_test(gaps * 1e-14, 0.1) == pytest.approx(corrected_t_test(gaps, 0.1))


def test_holm_on_a_worked_case():
    # In rising order: 4 × 0.005, 3 × 0.01, 2 × 0.03, and 1 × 0.04 lifted to the one before.
    adjusted = holm([0.01, 0.04, np.nan, 0.03, 0.005])
    np.testing.assert_allclose(adjusted, [0.03, 0.06, np.nan, 0.06, 0.02])


@given(st.lists(st.floats(0, 1), min_size=1, max_size=8))
def test_holm_lies_between_no_adjustment_and_bonferroni(p):
    assert np.all((p <= holm(p)) & (holm(p) <= np.minimum(np.multiply(p, len(p)), 1)))


def test_friedman_on_a_worked_case():
    # Rank sums 5, 8 and 11: 12 / (4 × 3 × 4) × (25 + 64 + 121) − 3 × 4 × 4 = 4.5.
    ranking = rank(pd.DataFrame([[1, 2, 3], [1, 2, 3], [2, 1, 3], [1, 3, 2]], columns=[*"abc"]))
    assert ranking.ranks.to_dict() == {"a": 1.25, "b": 2, "c": 2.75}
    assert (ranking.statistic, ranking.p) == pytest.approx((4.5, np.exp(-4.5 / 2)))
    assert ranking.groups == [("a", "b", "c")]


def test_friedman_corrects_for_ties_as_scipy_does():
    losses = np.random.default_rng(1).integers(0, 3, (6, 4))
    ranking = rank(pd.DataFrame(losses))
    expected = stats.friedmanchisquare(*losses.T)
    assert (ranking.statistic, ranking.p) == pytest.approx(tuple(expected))


def test_wilcoxon_on_a_worked_case():
    # The one loss has rank 2. Of the 64 patterns of signs, three have a rank sum of 2 or less.
    ranking = rank(pd.DataFrame({"b": [1, -2, 3, 4, 5, 6, 0], "a": 0}))
    assert ranking.pairs.iloc[0].tolist() == ["a", "b", 5, 1, 1, 6 / 64, 6 / 64]


def test_groups_join_only_models_that_are_not_told_apart():
    steps = np.arange(1, 15)
    zigzag = np.where(steps % 2, 1, -1) * steps
    ranking = rank(pd.DataFrame({"a": 0, "b": zigzag, "c": 99 * steps, "d": 99 * steps + zigzag}))
    assert [set(group) for group in ranking.groups] == [{"a", "b"}, {"c", "d"}]
    assert rank(pd.DataFrame({"a": 0, "b": steps, "c": 2 * steps})).groups == []


def test_equal_models_do_not_differ():
    ranking = rank(pd.DataFrame({"a": [0.3, 0.1], "b": [0.1 + 0.2, 0.1]}))
    assert (ranking.p, ranking.pairs["p"][0], ranking.groups) == (1, 1, [("a", "b")])


@settings(max_examples=30)
@given(st.lists(st.sampled_from([-3, -2, -1, 1, 2, 3]), min_size=2, max_size=7))
def test_wilcoxon_counts_every_pattern_of_signs_when_gaps_tie(gaps):
    ranks = stats.rankdata(np.abs(gaps))
    sums = np.array(list(product([-1, 1], repeat=len(gaps)))) @ ranks
    expected = np.mean(np.abs(sums) >= abs(np.sign(gaps) @ ranks))
    assert rank(pd.DataFrame({"a": 0, "b": gaps})).pairs["p"][0] == pytest.approx(expected)


def test_wilcoxon_on_equal_gaps_is_the_sign_test():
    ranking = rank(pd.DataFrame({"a": 0, "b": [0.01] * 8 + [-0.01] * 2}))
    assert ranking.pairs["p"][0] == pytest.approx(stats.binomtest(8, 10).pvalue)


def test_wilcoxon_has_no_floor_when_gaps_tie():
    assert rank(pd.DataFrame({"a": 0, "b": [0.01] * 30})).pairs["p"][0] == pytest.approx(2**-29)


def test_ranks_do_not_depend_on_the_units():
    losses = pd.DataFrame(np.random.default_rng(0).integers(1, 9, (12, 3)) + np.arange(3))
    usual, tiny = rank(losses), rank(losses * 1e-14)
    assert tiny.p == usual.p < 0.5
    pd.testing.assert_frame_equal(tiny.pairs, usual.pairs)
