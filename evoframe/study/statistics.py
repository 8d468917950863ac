"""Significance tests for comparing models, within one data set and across several."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

ALPHA = 0.05
_DIGITS = 12  # significant ones; scores that differ only by rounding are ties


@dataclass(frozen=True)
class Ranking:
    """How models compare across data sets, or the contestants of a benchmark across problems.

    Attributes
    ----------
    ranks : Series
        Each model's mean rank, best first; 1 is best.
    n_datasets : int
        How many data sets were ranked.
    statistic, p : float
        Friedman's test that all models do equally well, corrected for ties.
    pairs : DataFrame
        Wilcoxon's signed-rank test for each pair: ``model``, ``other``, the ``wins``, ``ties`` and
        ``losses`` of the first, ``p`` and Holm's ``p_holm``.
    groups : list of tuple of str
        The longest runs of neighbours in rank within which no pair differs at the 5% level.
        If Friedman's test finds no difference, all models form one group.
    """

    ranks: pd.Series
    n_datasets: int
    statistic: float
    p: float
    pairs: pd.DataFrame
    groups: list[tuple[str, ...]]


def corrected_t_test(differences: ArrayLike, test_over_train: float) -> tuple[float, float]:
    """Return t and the two-sided p, with the variance widened for overlapping training rows."""
    gaps = np.asarray(differences, float)
    if len(gaps) < 2:
        return np.nan, np.nan
    if np.ptp(gaps) <= np.abs(gaps).max() / 10**_DIGITS:
        # Counts of errors often differ equally by chance, so p is the sign test's and not 0.
        return (float(np.copysign(np.inf, gaps[0])), 2 / 2 ** len(gaps)) if gaps[0] else (0.0, 1.0)
    t = gaps.mean() / np.sqrt((1 / len(gaps) + test_over_train) * gaps.var(ddof=1))
    return float(t), float(2 * stats.t.sf(abs(t), len(gaps) - 1))


def holm(p_values: ArrayLike) -> np.ndarray:
    """Adjust p-values by Holm's step-down method. A NaN is no test, and stays NaN."""
    p = np.array(p_values, float)
    n_tests = np.count_nonzero(~np.isnan(p))
    order = np.argsort(p)[:n_tests]
    p[order] = np.minimum(np.maximum.accumulate(p[order] * np.arange(n_tests, 0, -1)), 1)
    return p


def rank(losses: pd.DataFrame) -> Ranking:
    """Rank the columns (models) over the rows (data sets); lower is better."""
    losses = losses.map(_rounded)
    places = losses.rank(axis=1)
    ranks = places.mean().sort_values(kind="stable").rename("rank")
    # Friedman's test. SciPy's refuses two models, and divides by zero when all are tied.
    centred, degrees = places.to_numpy() - (len(ranks) + 1) / 2, len(ranks) - 1
    statistic = float(degrees * (centred.sum(axis=0) ** 2).sum() / ((centred**2).sum() or 1))
    p = float(stats.chi2.sf(statistic, degrees))
    pairs = pd.DataFrame(
        {"model": model, "other": other, **_wilcoxon((losses[other] - losses[model]).to_numpy())}
        for model, other in combinations(ranks.index, 2)
    )
    pairs["p_holm"] = holm(pairs["p"])
    apart = pairs[(pairs["p_holm"] < ALPHA) & (p < ALPHA)]
    groups = _groups(list(ranks.index), set(zip(apart["model"], apart["other"], strict=True)))
    return Ranking(ranks, len(losses), statistic, p, pairs, groups)


def _rounded(value: float, digits: int = _DIGITS) -> float:
    return float(f"{value:.{digits}g}")


def _wilcoxon(gaps: np.ndarray) -> dict[str, float]:
    """The exact test, also with ties, for which SciPy can only sample permutations."""
    signed = gaps[gaps != 0]
    # A difference keeps fewer digits than its terms. Doubled, the mean ranks of ties are whole.
    ranks = (2 * stats.rankdata([_rounded(abs(gap), _DIGITS - 4) for gap in signed])).astype(int)
    chances = np.zeros(min(ranks[signed > 0].sum(), ranks[signed < 0].sum()) + 1)
    chances[0] = 1  # of each sum of ranks up to the one observed, if the signs are coin tosses
    for step in ranks:
        chances[step:] += chances[:-step]
        chances /= 2
    p = min(2 * chances.sum(), 1.0)
    return {"wins": (gaps > 0).sum(), "ties": (gaps == 0).sum(), "losses": (gaps < 0).sum(), "p": p}


def _groups(ordered: list[str], apart: set[tuple[str, str]]) -> list[tuple[str, ...]]:
    groups, covered = [], 0
    for start in range(len(ordered)):
        stop = start + 1
        while stop < len(ordered) and apart.isdisjoint(combinations(ordered[start : stop + 1], 2)):
            stop += 1
        if stop > max(covered, start + 1):
            groups.append(tuple(ordered[start:stop]))
            covered = stop
    return groups
