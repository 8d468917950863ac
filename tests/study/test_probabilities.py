import json
from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_validate
from sklearn.svm import SVC

from evoframe.study import compare, load
from evoframe.study.scores import probability_scores

TWO = make_classification(120, 5, flip_y=0.3, random_state=0)


def test_the_slope_of_doubled_log_odds_is_a_half():
    log_odds = np.random.default_rng(0).normal(size=20_000)
    positive = np.random.default_rng(1).random(20_000) < expit(log_odds)
    slopes = [
        probability_scores(positive, expit(k * log_odds))["calibration_slope"] for k in (1, 2)
    ]
    assert slopes == pytest.approx([1, 0.5], abs=0.04)


@pytest.mark.parametrize(
    ("positive", "probability", "expected"),
    [
        ([0, 1], [0, 1], [1, 0, np.nan]),
        ([0, 1], [0.5, 0.5], [0.5, 0.25, np.nan]),
        ([1, 1], [0.5, 1], [np.nan, 0.125, np.nan]),
    ],
)
def test_undefined_scores_are_nan(positive, probability, expected):
    np.testing.assert_equal([*probability_scores(positive, probability).values()], expected)


def test_a_study_has_them_for_two_classes_only(data):
    models = {"logistic": LogisticRegression(), "svm": SVC()}
    study = compare(models, {"two": TWO, "three": data}, folds=3)
    cv = StratifiedKFold(3, shuffle=True, random_state=np.random.RandomState(0))
    own = cross_validate(LogisticRegression(), *TWO, cv=cv, scoring=["roc_auc", "neg_brier_score"])
    logistic, svm = (study.summary.loc["two", name] for name in models)
    assert logistic["auc"] == pytest.approx(own["test_roc_auc"].mean())
    assert logistic["brier"] == pytest.approx(-own["test_neg_brier_score"].mean())
    assert svm["auc"] > 0.5 and np.isnan(svm["brier"])
    assert study.table("auc").loc["three"].isna().all()
    assert "Calibration slope" in study.to_markdown("auc")
    assert "auc" not in compare(models, {"three": data}, folds=2).measures


def test_a_cell_of_version_1_serves_what_it_has_until_more_is_needed(tmp_path):
    def run(**options):
        seen = []
        options |= {"folds": 2, "store": tmp_path, "progress": seen.append}
        study = compare([LogisticRegression()], {"d": TWO}, **options)
        return seen[0].reused, study.summary[["C", "auc"]].iloc[0].tolist(), study.to_markdown()

    _, (accuracy, auc), _ = run()
    record = json.loads((path := min(tmp_path.iterdir())).read_text())
    record["outcome"]["scores"], record["version"] = None, 1
    path.write_text(json.dumps(record))
    reused, scores, text = run()
    np.testing.assert_equal([reused, *scores], [2, accuracy, np.nan])
    assert "older than these scores" in text
    assert run(needs=["auc"])[:2] == (1, [accuracy, auc])


def test_version_2_opens():
    cell = load(Path(__file__).parents[1] / "fixtures" / "cells-v2").cells.iloc[0]
    assert (cell["C"], cell["auc"], cell["brier"]) == (0.75, 0.5, 0.1875)
