import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import balanced_accuracy_score

import evoframe

KINDS = [
    lambda **more: evoframe.ResponseSurfaceClassifier(generations=1, **more),
    lambda **more: evoframe.ResponseSurfaceClassifier(
        "paper", population_size=100, generations=10, **more
    ),
]


def rare(n_rows, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 2)), columns=["a", "b"]).clip(-2.5, 2.5)
    return X, np.where(rng.logistic(size=n_rows) < 1.5 * X["a"] + X["b"] - 3, "yes", "no")


@pytest.mark.parametrize("make", KINDS)
@pytest.mark.parametrize("threshold", [0.2, "auto"])
def test_predict_the_file_and_the_exports_honour_it(make, threshold, tmp_path):
    X, y = rare(500, 0)
    evoframe.save(make(threshold=threshold, random_state=0).fit(X, y), tmp_path / "model.json")
    model = evoframe.load(tmp_path / "model.json")
    assert threshold in ("auto", model.threshold_)
    risks = model.predict_proba(X)[:, 1]
    assert np.array_equal(model.predict(X) == "yes", risks > model.threshold_)
    assert ((risks > model.threshold_) != (risks > 0.5)).any()
    assert f"yes is predicted where its probability is above {model.threshold_}" in str(model)
    if hasattr(model, "equation"):
        exec(model.equation("python"), module := {})
        assert [module["predict"](row) for row in X.to_numpy()] == list(model.predict(X))


def test_a_chosen_threshold_finds_the_rare_class_and_follows_the_front():
    model = KINDS[0](threshold="auto", random_state=0).fit(*rare(1500, 0))
    X, y = rare(4000, 1)
    assert 0.05 < model.threshold_ < 0.2
    assert balanced_accuracy_score(y, model.predict(X)) > 0.76
    assert model.use_front(1).threshold_ == 0.5


@pytest.mark.parametrize("threshold", [0, 1, 30, True, "best", np.nan])
def test_a_threshold_is_a_probability(threshold):
    with pytest.raises(ValueError, match="threshold must be a probability"):
        KINDS[0](threshold=threshold).fit(*rare(100, 0))


def test_three_classes_have_none(quick, trained):
    model, X, y = quick("memetic-multiclass", threshold=0.3)
    with pytest.raises(ValueError, match="two classes, and y has 3"):
        model.fit(X, y)
    assert not hasattr(trained("memetic-multiclass")[0], "threshold_")
