import tracemalloc

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.datasets import load_wine
from sklearn.preprocessing import scale

from evoframe import evolve, metrics
from evoframe.problems import AdaptiveELMProblem
from evoframe.problems.elm.layers import Ridge, moments_of, relevance
from evoframe.problems.elm.network import LabelledRows


def search(X, y, **options):
    problem = AdaptiveELMProblem(X, y, **options)
    return problem, evolve(problem.toolbox(), population_size=10, generations=4, seed=0)


def fitted(X, y, **options):
    problem, result = search(X, y, **options)
    return problem.answer(result)


def overlapping(n_rows, seed):
    """Two normal classes, one of them a fifth of the rows."""
    rng = np.random.default_rng(seed)
    y = (rng.random(n_rows) < 0.2).astype(int)
    return rng.normal(size=(n_rows, 2)) + np.outer(y - 0.2, [1.2, 0]), y


def rates_on_new_rows(network):
    X, y = overlapping(5000, seed=1)
    return metrics.sensitivities(y, network.predict(X))


def test_closed_form_leave_one_out_equals_refitting():
    rng = np.random.default_rng(0)
    hidden = np.column_stack([rng.random((20, 6)), np.ones(20)])
    rows = LabelledRows.read(hidden, rng.integers(3, size=20), rng.random(20))
    penalties = np.append(rng.random(6), 0)
    outputs = Ridge(*moments_of(hidden, rows), penalties).left_out(hidden, rows)
    for row in range(20):
        weighted = hidden.T * np.where(np.arange(20) == row, 0, rows.weights)
        readout = np.linalg.solve(weighted @ hidden + np.diag(penalties), weighted @ rows.targets.T)
        np.testing.assert_allclose(outputs[:, row], hidden[row] @ readout, atol=1e-9)


def test_noise_is_not_mistaken_for_skill():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(200, 4)), rng.integers(2, size=200)
    problem, result = search(X, y, n_hidden=100)
    assert problem.trade_offs(result)[:, 0].max() < 0.65
    assert softmax(problem.answer(result).scores(X + 0.1), axis=1).max(axis=1).mean() < 0.7


def test_the_trade_offs_foretell_new_rows():
    problem, result = search(*overlapping(600, seed=0), n_hidden=16)
    front = problem.trade_offs(result)
    assert (np.diff(front, axis=0) > 0).all()
    assert front[:, 0] * 600 == pytest.approx(np.round(front[:, 0] * 600))
    X, y = overlapping(5000, seed=1)
    reached = metrics.fair_accuracy(y, problem.decode(result.best).predict(X))
    assert (front[:, 0] - front[:, 1]).max() == pytest.approx(reached, abs=0.04)


def test_fairness_trades_accuracy_for_even_rates():
    X, y = overlapping(1000, seed=0)
    rates = [rates_on_new_rows(fitted(X, y, n_hidden=8, fairness=f)) for f in (0, 1, 10)]
    majority, minority = np.transpose(rates)
    assert (np.diff(minority) > 0.05).all()
    assert (np.diff(majority) < 0).all()
    assert abs(majority[-1] - minority[-1]) < 0.12


def test_a_class_weight_survives_the_adaptation():
    X, y = overlapping(1000, seed=0)
    networks = [fitted(X, y, n_hidden=8, sample_weight=np.where(y, w, 1)) for w in (1, 4, 40)]
    assert (np.diff([rates_on_new_rows(network)[1] for network in networks]) > 0.08).all()


def test_rows_without_weight_change_nothing():
    X, y = overlapping(100, seed=0)
    weighted = fitted(X, y, n_hidden=8, sample_weight=np.arange(100) < 60)
    np.testing.assert_array_equal(weighted.scores(X), fitted(X[:60], y[:60], n_hidden=8).scores(X))


def test_relevance_finds_inputs_that_matter_only_together():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(800, 15))
    found = relevance(LabelledRows.read(X, X[:, 3] * X[:, 7] > 0, None), 256, rng)
    assert found[[3, 7]].min() > 3 * np.delete(found, [3, 7]).max()


def test_the_size_follows_the_data_unless_given():
    X, y = overlapping(60, seed=0)
    assert len(fitted(X[:20], y[:20]).biases) < len(fitted(X, y).biases)
    assert len(fitted(X, y, n_hidden=1).biases) == 1
    assert len(fitted(X, y, n_hidden=150).biases) == 150


def test_rounding_in_the_inputs_does_not_change_the_answer():
    X, y = load_wine(return_X_y=True)
    plain, shifted = scale(X), scale((X + 1e9) - 1e9)
    expected = fitted(plain, y).scores(plain)
    assert np.abs(fitted(shifted, y).scores(shifted) - expected).max() < 1e-5 * np.ptp(expected)


def test_a_large_table_is_searched_on_a_sample_and_fitted_in_blocks():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100_000, 3))
    y = (X[:, 0] * X[:, 1] > 0).astype(int)
    y[-1] = 2
    tracemalloc.start()
    problem = AdaptiveELMProblem(X, y, n_hidden=200)
    result = evolve(problem.toolbox(), population_size=4, generations=1, seed=0)
    network = problem.answer(result)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100_000 * 200 * 8 / 3
    assert np.mean(network.predict(X[:5000]) == y[:5000]) > 0.93
    assert network.classes.tolist() == [0, 1, 2]


def test_leaving_a_group_out_is_fitting_without_it():
    rng, groups = np.random.default_rng(0), np.repeat([4, 0, 3, 1, 2], [1, 3, 3, 9, 14])
    hidden, penalties = rng.random((30, 5)), np.full(5, 0.1)
    rows = LabelledRows.read(hidden, np.arange(30) % 3, rng.random(30), rng.permutation(groups))
    outputs = Ridge(*moments_of(hidden, rows), penalties).left_out(hidden, rows)
    for out in rows.groups == np.arange(5)[:, None]:
        refitted = Ridge(*moments_of(hidden[~out], rows[~out]), penalties)
        np.testing.assert_allclose(outputs[:, out].T, hidden[out] @ refitted.readout, atol=1e-6)
