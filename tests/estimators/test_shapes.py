"""Factors, links and forced terms, as an estimator's user meets them."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.linear_model import RidgeCV

from evoframe import ResponseSurfaceClassifier, ResponseSurfaceRegressor


def regressor(**settings):
    return ResponseSurfaceRegressor(population_size=4, generations=1, random_state=0, **settings)


def forms(model):
    return {factor.form for factor in model._current.used}


def design(seed):
    """A central composite design of 20 runs, with a quadratic response."""
    points = [*product([-1, 1], repeat=3), *(1.68 * np.eye(3)), *(-1.68 * np.eye(3))]
    X = pd.DataFrame([*points, *np.zeros((6, 3))], columns=list("abc"))
    a, b, c = X.to_numpy().T
    mean = 80 + 2 * a + 3 * b + c - 2 * a**2 - 2 * b**2 - 1.5 * c**2 + 2 * a * b - 2.5 * b * c
    return X, mean + np.random.default_rng(seed).normal(0, 1.2, 20), mean


def test_each_planted_shape_is_found_with_its_round_knot(bent):
    model, X, _ = bent
    planted = {"log(size)", "max(0, age − 50)", "[load > 12]", "[dose is missing]"}
    assert set(model.terms_) >= planted and model.n_terms_ <= 8
    assert {"[site in {b, e}]", "[site in {a, c, d, f}]"} & set(model.terms_)
    assert model.link_ == "log"
    assert_allclose(np.exp(model.contributions(X).sum(axis=1)), model.predict(X))


@pytest.mark.parametrize(
    ("settings", "allowed"),
    [
        ({"shapes": ["step"]}, {"step", "levels"}),
        ({"shapes": ["linear", "log"]}, {"linear", "log", "levels"}),
        ({"shapes": ["hinge"], "degree": 1}, {"above", "below", "levels"}),
        ({"degree": 2}, {"linear", "levels"}),
    ],
)
def test_shapes_limit_the_factors(bent, settings, allowed):
    model = regressor(max_terms=10, **settings).fit(bent[1][:300], bent[2][:300])
    assert {"levels"} < forms(model) <= allowed
    assert " in {" not in model.equation()
    assert (model.link_ == "identity") == ("shapes" not in settings)


def test_a_sharp_bend_near_the_end_of_a_column_is_found():
    X = np.arange(300.0)[:, None]
    y = 100 - np.maximum(X[:, 0] - 270, 0) + np.random.default_rng(0).normal(0, 0.1, 300)
    assert "max(0, x0 − 270)" in regressor().fit(X, y).terms_


@pytest.mark.filterwarnings("ignore:Column")
def test_many_weak_inputs_get_a_long_equation_that_keeps_up_with_ridge():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2600, 50))
    y = X @ rng.choice([-1, 1], 50) + rng.normal(0, 5, 2600)
    models = regressor().set_params(generations=0), RidgeCV(np.logspace(-3, 3, 13))
    ours, ridge = (np.std(m.fit(X[:600], y[:600]).predict(X[600:]) - y[600:]) for m in models)
    assert models[0].n_terms_ > 40 and ours < 1.05 * ridge


def test_counts_get_the_poisson_link_and_sums_none():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 3))
    counts = rng.poisson(np.exp(0.5 + X @ [0.7, -0.5, 0.3]))
    model = regressor().fit(X, counts)
    assert model.link_ == "poisson"
    assert model.predict(X).mean() == pytest.approx(counts.mean(), rel=0.01)
    assert regressor().fit(X, 12 + X @ [2, -1, 1] + rng.normal(0, 0.3, 600)).link_ == "identity"


def test_a_log_link_predicts_means_and_not_medians():
    rng = np.random.default_rng(0)
    X = rng.uniform(size=(3000, 1))
    model = regressor(link="log").fit(X, np.exp(2 * X[:, 0] + rng.normal(size=3000)))
    assert model.predict([[0.5]])[0] == pytest.approx(np.exp(1.5), rel=0.1)


def test_forced_terms_stay_in_every_model_of_the_front(bent):
    force = ["dose", "age*dose", ("load", "load"), "dose^2", 0]
    model = regressor(force=force, max_terms=9).fit(*bent[1:])
    for size in model.front_["n_terms"]:
        kept = {"dose", "age·dose", "load²", "dose²", "size"}
        assert kept <= set(model.use_front(size).terms_)


@pytest.mark.parametrize("term", ["a²", "a·b²", "a*b^2"])
def test_a_term_is_forced_as_it_is_printed(term):
    X, y, _ = design(0)
    assert term.replace("*", "·").replace("^2", "²") in regressor(force=[term]).fit(X, y).terms_


def test_a_forced_category_keeps_its_levels_for_every_class(bent):
    _, X, y = bent
    model = ResponseSurfaceClassifier(force=["site"], max_terms=18, generations=0, random_state=0)
    model.fit(X, pd.qcut(y, 3, labels=False))
    assert sum("[site = " in term for term in model.terms_) == 3 * 5


def test_full_degree_is_the_least_squares_quadratic():
    X, y, _ = design(0)
    model = regressor(full_degree=2, max_terms=10).fit(X, y)
    ones = np.column_stack([np.ones(20), X])
    columns = (ones[:, :, None] * ones[:, None, :]).reshape(20, -1)
    assert_allclose(model.predict(X), columns @ np.linalg.lstsq(columns, y, None)[0], atol=2e-3)


def test_a_small_design_shows_its_curvature_unasked():
    for seed in range(3):
        X, y, mean = design(seed)
        assert regressor().fit(X, y).score(X, mean) > 0.85


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"shapes": "log"}, "shapes must be a list"),
        ({"shapes": ["hinges"]}, "Did you mean 'hinge'"),
        ({"link": "logit"}, "link must be"),
        ({"link": "log"}, "never negative"),
        ({"force": "a"}, "force must be a list"),
        ({"force": ["a*B"]}, "Did you mean 'b'"),
        ({"force": ["same"]}, "'same', which gives no term"),
        ({"force": ["a*b"], "degree": 1}, "degree=1 forbids"),
        ({"full_degree": 2, "max_terms": 5}, "less than the 10 terms"),
        ({"full_degree": 4}, "20 rows cannot determine"),
        ({"method": "paper", "shapes": ["log"]}, "no part of method='paper'"),
    ],
)
def test_a_setting_that_cannot_be_met_is_explained(settings, message):
    X, y, _ = design(0)
    with pytest.raises(ValueError, match=message):
        clone(regressor(**settings)).fit(X.assign(same=1), y - 80)


@pytest.mark.parametrize(("sign", "knot"), [(1, 30), (1, 70), (-1, 30), (-1, 50)])
def test_a_hinge_is_not_written_as_a_line_and_the_opposite_hinge(sign, knot):
    X = pd.DataFrame({"speed": np.arange(101.0), "km": np.arange(101.0) * 37 % 101})
    y = (20 + 5 * np.maximum(sign * (X["speed"] - knot), 0)).rename("y")
    inner = f"speed − {knot}" if sign > 0 else f"{knot} − speed"
    model = ResponseSurfaceRegressor(random_state=0).fit(X, y)
    assert model.equation() == f"y = 20 + 5·max(0, {inner})"


def test_a_window_is_two_steps():
    x = np.tile(np.arange(0, 22, 3.0), 5)[:, None]
    y = 50 + 30 * (abs(x[:, 0] - 12) <= 3) + np.random.default_rng(0).normal(size=40)
    assert {"[x0 > 6]", "[x0 > 15]"} <= set(regressor().fit(x, y).terms_)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_repeated_rows_are_not_memorised(n_classes):
    rng, patient = np.random.default_rng(1), np.arange(60).repeat(8)
    X, y = rng.normal(size=(60, 3))[patient], rng.integers(n_classes, size=60)[patient]
    model = ResponseSurfaceClassifier(generations=0, random_state=0).fit(X, y, groups=patient)
    assert np.ptp(model.predict_proba(X), axis=0).max() < 0.4
