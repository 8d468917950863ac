import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import config_context
from sklearn.datasets import load_iris
from sklearn.metrics import recall_score
from sklearn.model_selection import cross_val_score
from sklearn.tree import DecisionTreeClassifier

from evoframe import evolve, metrics
from evoframe.core.goal import Goal
from evoframe.problems import FunctionProblem


def outcomes(n_classes):
    label = st.integers(0, n_classes - 1)
    rows = st.lists(st.tuples(label, label, st.integers(1, 4)), min_size=1, max_size=40)
    return rows.map(lambda rows: np.array(rows).T)


@settings(max_examples=40)
@given(outcomes(5))
def test_metrics_follow_their_definitions(outcome):
    truth, guess, weights = outcome
    present = np.unique(truth)
    f = recall_score(truth, guess, labels=present, average=None, sample_weight=weights)
    p = np.bincount(truth, weights)[present] / weights.sum()
    c, s2 = f @ p, f**2 @ p - (f @ p) ** 2
    for metric, expected in [
        (metrics.sensitivities, f),
        (metrics.minimum_sensitivity, f.min()),
        (metrics.sensitivity_dispersion, s2),
        (metrics.fair_accuracy, c - s2),
    ]:
        assert metric(truth, guess, sample_weight=weights) == pytest.approx(expected)
        assert metric(truth.repeat(weights), guess.repeat(weights)) == pytest.approx(expected)


@given(outcomes(5))
def test_dispersion_stays_under_the_bound_of_equation_3(outcome):
    truth, guess, _ = outcome
    c = np.mean(truth == guess)
    assert 0 <= metrics.sensitivity_dispersion(truth, guess) <= c - c**2 + 1e-12


@given(outcomes(2).filter(lambda outcome: np.ptp(outcome[0])))
def test_two_classes_follow_equation_7(outcome):
    truth, guess, _ = outcome
    p, (f1, f2) = truth.mean(), metrics.sensitivities(truth, guess)
    expected = p * (1 - p) * (f1 - f2) ** 2
    assert metrics.sensitivity_dispersion(truth, guess) == pytest.approx(expected)


@pytest.mark.parametrize("kind", [list, np.array, pd.Series, pd.Categorical, pd.DataFrame])
def test_text_labels_come_in_sorted_order(kind):
    rates = metrics.sensitivities(kind(["b", "b", "a"]), kind(["b", "new", "a"]))
    assert rates.tolist() == [1, 0.5]


def test_a_class_without_weight_does_not_count():
    truth, guess, weights = [0, 0, 1, 2], [0, 1, 1, 0], [1, 1, 2, 0]
    assert np.isnan(metrics.sensitivities(truth, guess, sample_weight=weights)[2])
    assert metrics.minimum_sensitivity(truth, guess, sample_weight=weights) == 0.5
    assert metrics.sensitivity_dispersion(truth, guess, sample_weight=weights) == 0.0625


@pytest.mark.parametrize(
    ("truth", "guess", "weights", "message"),
    [
        ([0, 1], [0], None, "2 labels"),
        ([], [], None, "shape"),
        ([0, 1], [[0.2, 0.8], [0.6, 0.4]], None, "y_pred has shape"),
        ([0, 1], [0.2, 0.8], None, "not scores"),
        ([0, 1], ["0", "1"], None, "text"),
        ([0, np.nan], [0, 1], None, "missing"),
        (["a", None], ["a", "b"], None, "missing"),
        (pd.array(["a", None], dtype="string"), ["a", "b"], None, "missing"),
        ([0, 1], [0, 1], [1], "one weight for each"),
        ([0, 1], [0, 1], [1, -1], "negative"),
        ([0, 1], [0, 1], [0, 0], "zero"),
    ],
)
def test_bad_input_is_refused(truth, guess, weights, message):
    with pytest.raises(ValueError, match=message):
        metrics.sensitivity_dispersion(truth, guess, sample_weight=weights)


@pytest.mark.parametrize(
    ("name", "expected"),
    [("sensitivity_dispersion", -2 / 9), ("minimum_sensitivity", 0), ("fair_accuracy", 4 / 9)],
)
def test_scorers_make_greater_better(name, expected):
    stump = DecisionTreeClassifier(max_depth=1, random_state=0)  # never predicts the third class
    scorer = getattr(metrics, f"{name}_scorer")
    scores = cross_val_score(stump, *load_iris(return_X_y=True), scoring=scorer, cv=2)
    assert scores == pytest.approx(expected, abs=0.02)


def test_importing_the_metrics_leaves_scikit_learn_alone():
    code = "import sys, evoframe.metrics; sys.exit('sklearn' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("name", [name for name in metrics.__all__ if name.endswith("_scorer")])
def test_a_scorer_remembers_its_request_for_weights(name):
    try:
        with config_context(enable_metadata_routing=True):
            getattr(metrics, name).set_score_request(sample_weight=True)
            routing = getattr(metrics, name).get_metadata_routing()
        assert routing.score.requests["sample_weight"] is True
    finally:
        delattr(metrics, name)  # other tests get a new one


@pytest.mark.parametrize("k", [1, 2, 3, 5])
def test_front_measures_follow_their_definitions(k):
    rng = np.random.default_rng(k)
    front, true_front = rng.integers(6, size=(12, k)), rng.random((9, k)) * 3
    cells = np.indices([4] * k).reshape(k, -1).T
    volume = (front[:, None] <= cells).all(axis=2).any(axis=0).sum()
    gaps = front[:, None] - true_front
    plain, plus = (np.linalg.norm(g, axis=2).min(axis=0).mean() for g in (gaps, gaps.clip(0)))
    maximize = np.arange(k) % 2 == 0
    signs = np.where(maximize, -1, 1)
    assert metrics.hypervolume(front, [4] * k) == volume
    assert metrics.hypervolume(front * signs, 4 * signs, maximize=maximize) == volume
    assert metrics.hypervolume(front, [4] * k, n_samples=2**15) == pytest.approx(volume, rel=0.02)
    assert metrics.igd(pd.DataFrame(front), true_front) == pytest.approx(plain)
    assert metrics.igd_plus(front, true_front) == pytest.approx(plus)
    assert metrics.igd_plus(-front, -true_front, maximize=True) == pytest.approx(plus)


def test_individuals_are_measured_by_their_objectives_and_weights():
    problem = FunctionProblem(lambda x: (x[0] + 5, x[0] + x[1]), [(0, 1)] * 2, n_objectives=2)
    problem.goal = Goal([1, -1])
    front = evolve(problem.toolbox(), population_size=10, generations=3, seed=0).front
    costs = np.array([one.fitness.values for one in front]) * [-1, 1]
    assert metrics.hypervolume(front, [4, 3]) == metrics.hypervolume(costs, [-4, 3]) > 0
    assert metrics.igd_plus(front, [[6, 0]]) == metrics.igd_plus(costs, [[-6, 0]]) > 0


def test_an_empty_front_is_the_worst():
    assert metrics.hypervolume([], [1, 1]) == 0
    assert metrics.igd([], [[0, 1]]) == metrics.igd_plus(np.empty((0, 2)), [[0, 1]]) == np.inf


@pytest.mark.parametrize(
    ("measure", "arguments", "options", "cause"),
    [
        (metrics.hypervolume, ([[1, 2]], [3, 3, 3]), {}, "3 objectives"),
        (metrics.hypervolume, ([1, 2], [3, 3]), {}, "a row for each solution"),
        (metrics.hypervolume, ([[1, 2]], 3), {}, "for each objective"),
        (metrics.hypervolume, ([[1, 2]], [3, np.inf]), {}, "finite"),
        (metrics.hypervolume, ([[1, np.nan]], [3, 3]), {}, "NaN"),
        (metrics.hypervolume, ([[1, 2], [1]], [3, 3]), {}, "one number for each"),
        (metrics.hypervolume, ([[1, 2]], [3, 3]), {"maximize": [1, -1]}, "True or False"),
        (metrics.hypervolume, ([[1, 2]], [3, 3]), {"n_samples": 0}, "n_samples"),
        (metrics.hypervolume, ([[0] * 40], [1] * 40), {}, "at most 31"),
        (metrics.igd, ([[1, 2]], None), {}, "true_front"),
        (metrics.igd_plus, ([[1, 2]], [[0, 1, 2]]), {}, "3 objectives"),
        (metrics.igd_plus, ({"x": [[1, 2]]}, [[0, 1]]), {}, "got a dict"),
    ],
)
def test_bad_fronts_are_refused(measure, arguments, options, cause):
    with pytest.raises(ValueError, match=cause):
        measure(*arguments, **options)


def test_a_volume_that_would_take_hours_is_estimated():
    front = (
        np.eye(10)[np.arange(200) % 10] + np.random.default_rng(0).dirichlet([1] * 10, 200) / 1e6
    )
    with pytest.warns(UserWarning, match="estimated"):
        assert metrics.hypervolume(front, [2] * 10) == pytest.approx(2**10 - 1, rel=0.01)
    assert metrics.hypervolume(np.eye(10), [2] * 10, n_samples=np.inf) == 2**10 - 1
