"""The ELM and its rarest class: the warning, the objective and the front."""

import json
import re
import warnings
from copy import deepcopy
from pathlib import Path

import numpy as np
import pytest

import evoframe
from evoframe import EvolutionaryELMClassifier, metrics

RELEASED = Path(__file__).parents[1] / "fixtures" / "model-v1-elm.json"
pytestmark = pytest.mark.filterwarnings("ignore:The model all but abandons")


def grades(n_rows, seed):
    """Two common grades and a rare one that overlaps them."""
    rng = np.random.default_rng(seed)
    y = rng.choice(3, n_rows, p=[0.48, 0.47, 0.05])
    X = rng.normal(size=(n_rows, 2)) + np.array([[0, 0], [2, 0], [1, 0.8]])[y]
    return X, np.array(["low", "high", "rare"])[y]


def fitted(**options):
    model = EvolutionaryELMClassifier(n_hidden=12, generations=4, random_state=0, **options)
    return model.fit(*grades(800, seed=0))


def worst_on_new_rows(model):
    X, y = grades(6000, seed=1)
    return metrics.minimum_sensitivity(y, model.predict(X))


@pytest.fixture(scope="module", params=["adaptive", "paper"])
def model(request):
    return fitted(method=request.param, class_weight={"rare": 3})


@pytest.mark.parametrize("method", ["adaptive", "paper"])
def test_the_warning_names_the_class_and_a_remedy_that_works(method):
    with pytest.warns(UserWarning, match=r"abandons class rare \(\d+% of \d+ rows") as caught:
        assert worst_on_new_rows(fitted(method=method)) < 0.15
    assert caught[0].filename == __file__
    remedy = dict(re.findall(r'(\w+)="(\w+)"', str(caught[0].message)))
    assert remedy["objective"] == "minimum_sensitivity"
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert worst_on_new_rows(fitted(method=method, **remedy)) > 0.4


def test_the_row_of_the_front_that_the_warning_offers_exists():
    with pytest.warns(UserWarning, match="use_front") as caught:
        model = fitted()
    offered = float(re.search(r"use_front\((.*?)\)", str(caught[0].message))[1])
    assert worst_on_new_rows(model.use_front(offered)) > 0.4


def test_the_front_trades_accuracy_for_the_worst_class(model):
    front = model.sensitivity_front_
    assert list(front) == ["C", "MS", "S2", "chosen"] and front.chosen.sum() == 1
    others = front[~front.chosen]
    assert len(others) and (np.diff(others.MS) > 0).all() and (np.diff(others.C) < 0).all()
    assert model.sensitivities_.min() == front.MS[front.chosen].item()
    assert model.sensitivities_.index.tolist() == ["high", "low", "rare"]
    assert f"worst class rate = {model.sensitivities_.min():.4f}   in use" in model.summary()


def test_each_row_predicts_as_it_promises(model):
    model, (X, y) = deepcopy(model), grades(800, seed=0)
    for wanted in model.sensitivity_front_.MS.round(4):
        front = model.use_front(wanted).sensitivity_front_
        assert front.C[front.chosen].item() == front.C[front.MS.round(4) >= wanted].max()
        rates = metrics.sensitivities(y, model.predict(X))
        # The adaptive method's rates are of rows left out.
        leeway = 1e-12 if model.method == "paper" else 0.12
        assert rates == pytest.approx(model.sensitivities_.to_numpy(), abs=leeway)


@pytest.mark.parametrize(("rate", "message"), [(0.99, "at most 0"), (40, "from 0 to 1")])
def test_a_rate_out_of_reach_is_refused(model, rate, message):
    with pytest.raises(ValueError, match=message):
        model.use_front(rate)


def test_a_file_keeps_the_whole_front_and_the_choice(model, tmp_path):
    X, rates = grades(50, seed=2)[0], model.sensitivity_front_.MS
    model = deepcopy(model).use_front(rates.max())
    evoframe.save(model, tmp_path / "model.json")
    loaded = evoframe.load(tmp_path / "model.json")
    assert loaded.sensitivity_front_.equals(model.sensitivity_front_)
    for rate in rates:
        expected = model.use_front(rate).predict_proba(X)
        np.testing.assert_array_equal(loaded.use_front(rate).predict_proba(X), expected)


@pytest.mark.parametrize(
    "damage",
    [
        lambda document: document.update(chosen=99),
        lambda document: document.update(sensitivity_front=[]),
        lambda document: document["sensitivity_front"][0].update(intercept=[0.0]),
        lambda document: document["sensitivity_front"][0].pop("sensitivities"),
    ],
)
def test_a_damaged_front_is_refused(model, tmp_path, damage):
    evoframe.save(model, path := tmp_path / "model.json")
    damage(document := json.loads(path.read_text()))
    path.write_text(json.dumps(document))
    with pytest.raises(ValueError, match="damaged"):
        evoframe.load(path)


def test_a_file_without_that_front_opens_and_says_what_it_lacks(tmp_path):
    evoframe.save(evoframe.load(RELEASED), tmp_path / "again.json")
    model = evoframe.load(tmp_path / "again.json")
    assert model.sensitivity_front_.empty and model.sensitivities_.isna().all()
    assert len(model.front_) and "S² = " in model.summary()
    with pytest.raises(ValueError, match="Fit it again"):
        model.use_front(0.5)


@pytest.mark.parametrize("method", ["adaptive", "paper"])
@pytest.mark.parametrize("strategy", ["ga", "nsga2"])
def test_another_strategy_searches_otherwise_and_still_classifies(method, strategy):
    model = fitted(method=method, strategy=strategy)
    assert model.logbook_.select("mean") != fitted(method=method).logbook_.select("mean")
    assert model.score(*grades(2000, seed=1)) > 0.75
