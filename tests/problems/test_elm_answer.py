"""The steps that turn the adaptive ELM's best settings into a network, against plain references."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax

from evoframe import evolve, metrics
from evoframe.problems import AdaptiveELMProblem
from evoframe.problems.elm.ensemble import (
    fit_member,
    for_dispersion,
    for_worst_class,
    joined,
)
from evoframe.problems.elm.layers import Draw, DualRidge, Ridge, moments_of, whitening
from evoframe.problems.elm.network import LabelledRows


def blobs(n_rows, shares, distance=2.0, seed=0):
    """Normal classes along a line, and their true log-probabilities."""
    rng = np.random.default_rng(seed)
    y = rng.choice(len(shares), n_rows, p=shares)
    centres = distance * np.arange(len(shares))
    X = rng.normal(size=(n_rows, 2)) + np.outer(centres[y], [1, 0])
    logs = np.log(shares)[:, None] - (X[:, 0] - centres[:, None]) ** 2 / 2
    return X, y, log_softmax(logs, axis=0)


def layer_on(shares, n_rows=50, n_units=30):
    X, y, _ = blobs(n_rows, shares, distance=3.0)
    rng = np.random.default_rng(1)
    layer = Draw(X, n_units, 0, rng).layer(np.ones(2), 2.0)
    return layer, LabelledRows.read(X, y, rng.uniform(0.5, 2, n_rows))


def test_the_dual_ridge_is_the_primal_one():
    layer, rows = layer_on([0.3, 0.3, 0.4])
    hidden = layer.outputs(rows.X)
    primal = Ridge(*moments_of(hidden, rows), 0.1 * layer.penalties)
    readout, left_out = DualRidge(hidden, layer.penalties, rows).squared(0.1)
    np.testing.assert_allclose(hidden @ readout, hidden @ primal.readout, atol=1e-3)
    np.testing.assert_allclose(left_out, primal.left_out(hidden, rows), atol=1e-3)


@pytest.mark.parametrize("shares", [[0.5, 0.5], [0.3, 0.3, 0.4]])
def test_the_hinge_read_out_minimises_its_loss_and_foretells_a_refit(shares):
    layer, rows = layer_on(shares)
    hidden, penalties = layer.outputs(rows.X), 0.1 * layer.penalties

    def hinged(kept):
        dual = DualRidge(hidden[kept], layer.penalties, rows[kept])
        return dual.hinge(0.1, dual.squared(0.1)[1])

    readout, left_out = hinged(np.arange(50))
    for target, column in zip(rows.targets, readout.T, strict=True):

        def loss(values, target=target):
            shortfalls = np.where(target, 1 - hidden @ values, hidden @ values).clip(min=0)
            return shortfalls**2 @ rows.weights + penalties @ values**2

        assert loss(column) == pytest.approx(minimize(loss, 0 * column).fun, rel=1e-3)
    refitted = np.transpose([hidden[i] @ hinged(np.arange(50) != i)[0] for i in range(50)])
    assert np.abs(left_out - refitted).mean() < np.abs((hidden @ readout).T - refitted).mean() / 4


def test_the_joined_network_computes_what_its_members_were_stacked_to():
    members = []
    for n_units in (10, 60):
        layer, rows = layer_on([0.3, 0.3, 0.4], n_units=n_units)
        fit = fit_member(layer, [1.0, 0.1], rows, slice(None), rows, hinge=n_units == 10)
        members.append(fit._replace(left_out=(layer.outputs(rows.X) @ fit.readout).T))
    network, scores = joined(members, rows)
    assert len(network.biases) == 70
    np.testing.assert_allclose(network.scores(rows.X), scores.T, atol=1e-9)


def test_a_member_that_knows_nothing_has_little_say_and_twins_have_the_same():
    layer, rows = layer_on([0.5, 0.5], n_rows=200)
    good = fit_member(layer, [1.0], rows, slice(None), rows)
    noise = np.random.default_rng(0).random(good.left_out.shape)

    def say_of(other):
        first, second = np.split(joined([good, other], rows)[0].readout, 2)
        return np.linalg.norm(second) / np.linalg.norm(first)

    assert say_of(good._replace(left_out=noise)) < 0.1
    assert say_of(good) == pytest.approx(1)


def test_a_class_between_two_others_is_not_masked():
    X, y, _ = blobs(300, [1 / 3] * 3, distance=6.0)
    rows = LabelledRows.read(X, y, None)
    nearly_linear = Draw(X, 5, 0, np.random.default_rng(0)).layer(np.ones(2), 0.01)
    member = fit_member(nearly_linear, [1.0], rows, slice(None), rows)
    assert metrics.minimum_sensitivity(y, member.left_out.argmax(axis=0)) < 0.6
    assert metrics.minimum_sensitivity(y, joined([member], rows)[0].predict(X)) > 0.9


def test_whitening_evens_out_the_spread_within_classes():
    X, y, _ = blobs(2000, [0.5, 0.5], distance=0.1)
    X = X @ [[1, 1], [0.3, -0.3]]
    spreads = np.linalg.eigvalsh(np.cov((X @ whitening(LabelledRows.read(X, y, None))).T))
    assert spreads[1] / spreads[0] < 1.2 < 9 < np.linalg.cond(np.cov(X.T))


@pytest.mark.parametrize("fairness", [0, 1, 10])
def test_the_offsets_are_as_good_as_the_best_on_a_grid(fairness):
    X, y, scores = blobs(4000, [0.8, 0.2], distance=1.2)

    def merit(offset):
        predicted = (scores[1] + offset > scores[0]).astype(int)
        spread = metrics.sensitivity_dispersion(y, predicted)
        return np.mean(predicted == y) - fairness * spread

    low, high = for_dispersion(scores, LabelledRows.read(X, y, None), fairness)
    assert merit(high - low) > max(map(merit, np.linspace(0, 2, 41))) - 0.008


def test_the_greatest_fairness_makes_the_rates_equal():
    X, y, scores = blobs(4000, [0.7, 0.2, 0.1])
    offsets = for_dispersion(scores, LabelledRows.read(X, y, None), 1e6)
    assert np.ptp(metrics.sensitivities(y, (scores.T + offsets).argmax(axis=1))) < 0.05


def test_raising_the_worst_classes_ends_with_all_alike():
    X, y, scores = blobs(4000, [0.6, 0.05, 0.3, 0.05], distance=1.5)
    path, expected = for_worst_class(scores, LabelledRows.read(X, y, None))
    assert not path[0].any() and expected[0].min() < 0.05
    assert np.ptp(expected[-1]) < 0.05
    rates = metrics.sensitivities(y, (scores + path[-1, :, None]).argmax(axis=0))
    assert rates == pytest.approx(expected[-1], abs=0.05)


def test_a_class_without_weight_is_never_the_answer():
    X, y, _ = blobs(150, [0.3, 0.3, 0.4])
    problem = AdaptiveELMProblem(
        X, y, n_hidden=20, sample_weight=y != 1, objective="minimum_sensitivity"
    )
    network = problem.answer(evolve(problem.toolbox(), population_size=6, generations=1, seed=0))
    assert set(network.predict(X)) == {0, 2}
