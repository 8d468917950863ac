import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_iris
from sklearn.metrics import recall_score
from sklearn.model_selection import cross_val_score
from sklearn.tree import DecisionTreeClassifier

from evoframe import metrics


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
