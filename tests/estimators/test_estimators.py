import pickle
import random

import numpy as np
import pandas as pd
import pytest
from deap import tools
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.metrics import log_loss, recall_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from evoframe import (
    EvolutionaryELMClassifier,
    ResponseSurfaceClassifier,
    ResponseSurfaceRegressor,
    load,
    save,
)

CLASSIFIERS = [
    "memetic-binary",
    "memetic-multiclass",
    "paper-binary",
    "paper-multiclass",
    "adaptive-elm",
    "paper-elm",
]


@pytest.mark.slow
@pytest.mark.parametrize(
    "kind", [ResponseSurfaceClassifier, ResponseSurfaceRegressor, EvolutionaryELMClassifier]
)
@pytest.mark.filterwarnings("ignore:The model all but abandons")  # some checks have random labels
def test_the_defaults_pass_scikit_learns_checks(kind):
    reason = "A weight is not a repeated row: the row count sets prices and sizes."
    check_estimator(
        kind(),
        expected_failed_checks={"check_sample_weight_equivalence_on_dense_data": reason},
        on_skip=None,
    )


def test_every_method_learns_from_a_mixed_table(name, trained):
    model, X, y = trained(name)
    baseline = y.value_counts(normalize=True).max() if is_classifier(model) else 0
    assert model.score(X, y) > baseline + 0.1
    assert model.target_name_ == "outcome"
    assert model.logbook_.select("gen") == list(range(model.generations + 1))


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_probabilities_agree_with_predictions_and_beat_the_prior(name, trained):
    model, X, y = trained(name)
    probabilities = model.predict_proba(X)
    assert_allclose(probabilities.sum(axis=1), 1)
    assert_array_equal(model.classes_[probabilities.argmax(axis=1)], model.predict(X))
    shares = y.value_counts(normalize=True)
    assert log_loss(y.astype(str), probabilities) < -(shares * np.log(shares)).sum()


def test_one_seed_gives_one_model_and_leaves_global_state(name, quick, trained, output):
    model, X, y = quick(name)
    before = random.getstate(), np.random.get_state()[1].tolist(), X.copy()
    assert_array_equal(output(model.fit(X, y), X), output(trained(name)[0], X))
    assert before[:2] == (random.getstate(), np.random.get_state()[1].tolist())
    assert before[2].equals(X)


def test_without_a_seed_numpys_global_seed_decides(quick):
    model, X, y = quick("paper-binary", generations=2, random_state=None)

    def equation(seed):
        np.random.seed(seed)
        return model.fit(X, y).equation()

    assert equation(1) == equation(1) != equation(2)


def test_another_strategy_runs_the_search_and_is_saved(quick, trained, tmp_path):
    model, X, y = quick("paper-binary", strategy="de")
    assert model.fit(X, y).equation() != trained("paper-binary")[0].equation()
    save(model, tmp_path / "model.json")
    assert load(tmp_path / "model.json").strategy == "de"
    with pytest.raises(ValueError, match="Did you mean 'shade'"):
        model.set_params(strategy="shaed").fit(X, y)


def test_prediction_matches_columns_by_name(name, trained, output):
    model, X, _ = trained(name)
    assert_array_equal(output(model, X.iloc[:, ::-1].assign(extra=0)), output(model, X))
    with pytest.raises(ValueError, match="'dose'"):
        model.predict(X.drop(columns="dose"))


def test_a_pickle_predicts_alike_and_holds_no_rows(name, trained, output):
    model, X, _ = trained(name)
    pickled = pickle.dumps(model)
    assert_array_equal(output(pickle.loads(pickled), X), output(model, X))
    assert not [dose for dose in X["dose"].to_numpy() if dose.tobytes() in pickled]
    assert b"Problem" not in pickled
    assert b"Toolbox" not in pickled


@pytest.mark.slow
def test_a_grid_search_over_a_pipeline_runs_in_two_processes():
    X = np.random.default_rng(0).normal(size=(150, 2))
    pipeline = make_pipeline(StandardScaler(), ResponseSurfaceClassifier(random_state=0))
    grid = {"responsesurfaceclassifier__degree": [1, 2]}
    search = GridSearchCV(pipeline, grid, cv=2, n_jobs=2).fit(X, X.prod(axis=1) > 0)
    assert search.best_estimator_[-1].degree == 2


@pytest.mark.filterwarnings("ignore:The model all but abandons", "ignore:The surface has one term")
@pytest.mark.parametrize("name", ["memetic-binary", "paper-binary", "adaptive-elm", "paper-elm"])
def test_weights_favour_their_class(name, quick):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 2))
    y = np.where(X[:, 0] + rng.normal(0, 1.5, 300) > 0, "a", "b")
    model = quick(name)[0]
    plain = recall_score(y, clone(model).fit(X, y).predict(X), pos_label="b")
    by_row = clone(model).fit(X, y, sample_weight=np.where(y == "b", 8, 1)).predict(X)
    by_class = model.set_params(class_weight={"b": 8}).fit(X, y).predict(X)
    assert_array_equal(by_row, by_class)
    assert recall_score(y, by_class, pos_label="b") > plain + 0.1


def test_balanced_weights_are_inverse_class_sizes(quick):
    model, X, y = quick("memetic-binary", class_weight="balanced")
    by_hand = clone(model).set_params(class_weight=(1 / y.value_counts()).to_dict())
    assert model.fit(X, y).equation() == by_hand.fit(X, y).equation()


def test_rows_of_no_weight_take_no_part(quick, trained):
    model, X, y = quick("memetic-quantity")
    model.fit(pd.concat([X, X.assign(age=1e6)]), pd.concat([y, -y]), np.repeat([3, 0], len(X)))
    assert model.summary() == trained("memetic-quantity")[0].summary()


def test_a_part_can_be_swapped(quick):
    sizes = []

    def select(individuals, k, tournsize):
        sizes.append(tournsize)
        return tools.selTournament(individuals, k, tournsize)

    parts = {"select": select, "select.tournsize": 5}
    model, X, y = quick("paper-binary", generations=2, parts=parts)
    model.fit(X, y)
    assert set(sizes) == {5}


def test_ctrl_c_leaves_the_best_model_so_far(name, quick):
    def interrupt(run):
        if run.generation == 1:
            raise KeyboardInterrupt

    model, X, y = quick(name)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y, callbacks=[interrupt])
    assert (model.stop_reason_, len(model.logbook_)) == ("interrupt", 2)
    assert len(model.predict(X)) == len(X)


def test_ctrl_c_before_any_generation_leaves_it_unfitted(quick):
    def evaluate(individual):
        raise KeyboardInterrupt

    model, X, y = quick("paper-binary", parts={"evaluate": evaluate})
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    with pytest.raises(NotFittedError):
        model.predict(X)


def test_a_time_limit_stops_the_search(name, quick):
    model, X, y = quick(name, generations=10**6, time_limit=1e-9)
    assert model.fit(X, y).stop_reason_ == "time"


def test_progress_is_shown_only_on_request(quick, capsys):
    model, X, y = quick("paper-elm")
    model.fit(X, y)
    assert capsys.readouterr() == ("", "")
    model.set_params(verbose=True).fit(X, y)
    assert "generation 3" in capsys.readouterr().err


def test_a_fitted_model_shows_itself(name, trained):
    model, X, _ = trained(name)
    assert str(model) == model.summary()
    assert "outcome" in model._repr_mimebundle_()["text/html"]
    assert repr(model) == str(clone(model))
    assert model.imputed_values_["age"] == X["age"].median()


@pytest.mark.parametrize(
    ("name", "parameters", "message"),
    [
        ("memetic-binary", {"method": "memtic"}, "Did you mean 'memetic'"),
        ("memetic-binary", {"degree": 0}, "degree must be"),
        ("memetic-binary", {"degree": 2.5}, "degree must be"),
        ("memetic-binary", {"simplicity": -1}, "simplicity must be"),
        ("memetic-binary", {"simplicity": np.inf}, "simplicity must be"),
        ("memetic-binary", {"population_size": 0}, "population_size must be"),
        ("memetic-binary", {"class_weight": "balance"}, "class_weight must be"),
        ("memetic-binary", {"class_weight": {"il": 2}}, "Did you mean 'ill'"),
        ("memetic-binary", {"class_weight": {"ill": -2}}, "class_weight"),
        ("memetic-binary", {"parts": ["sbx"]}, "parts must be"),
        ("memetic-binary", {"random_state": "7"}, "random_state must be"),
        ("paper-binary", {"max_terms": 3}, "no part of method='paper'"),
        ("adaptive-elm", {"n_hidden": 0}, "n_hidden must be"),
        ("adaptive-elm", {"fairness": np.nan}, "fairness must be"),
    ],
)
def test_a_bad_parameter_is_named(name, parameters, message, quick):
    model, X, y = quick(name)
    with pytest.raises(ValueError, match=message):
        model.set_params(**parameters).fit(X, y)


@pytest.mark.parametrize(
    ("name", "spoil", "message"),
    [
        ("adaptive-elm", lambda X, y: (X, ["ill"] * len(y)), "only one class, 'ill'"),
        ("adaptive-elm", lambda X, y: (X[:3], y[:3]), "Too few rows"),
        ("adaptive-elm", lambda X, y: (X.assign(age=np.inf), y), "'age' contains infinity"),
        ("memetic-binary", lambda X, y: (X, y[1:]), "300 rows and y has 299"),
        ("memetic-binary", lambda X, y: (X, y.where(X["smoker"])), "have no target"),
        ("memetic-binary", lambda X, y: (X, X["dose"]), "looks continuous"),
        ("memetic-binary", lambda X, y: (X[["site"]], y), "No column of X varies"),
        ("memetic-binary", lambda X, y: (X, y, -np.ones(len(y))), "negative"),
        ("memetic-quantity", lambda X, y: (X, X["site"]), "Use a classifier"),
    ],
)
def test_bad_data_is_explained(name, spoil, message, quick):
    model, X, y = quick(name)
    with pytest.raises(ValueError, match=message):
        model.fit(*spoil(X, y))
