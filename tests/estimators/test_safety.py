"""Far inputs, slips, blanks and deadlines never give a wild model."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from evoframe import EvolutionaryELMClassifier, ResponseSurfaceClassifier, ResponseSurfaceRegressor
from evoframe.estimators.encoding.slips import plausible_range
from evoframe.problems.surface.search import FittedModel

QUICK = {"population_size": 4, "generations": 0, "random_state": 0}


def parabola(noise, **settings):
    X = pd.DataFrame({"x": np.linspace(0, 100, 101)})
    y = 3000 - (X["x"] - 50) ** 2 + np.random.default_rng(0).normal(0, noise, 101)
    return ResponseSurfaceRegressor(**QUICK, **settings).fit(X, y)


def at(*values):
    return pd.DataFrame({"x": values})


@pytest.mark.parametrize(("noise", "extrapolate"), [(200, "auto"), (0, False)])
def test_a_far_input_is_held_at_the_edge_with_a_warning(noise, extrapolate):
    model = parabola(noise, extrapolate=extrapolate)
    assert model.input_ranges_ == {"x": (0, 100)}
    assert "Values are held within\n    x: -10 to 110\n" in str(model)
    with warnings.catch_warnings(action="error"):
        edges = model.contributions(at(-10, 110, 110))
    with pytest.warns(UserWarning, match="Column 'x' lies outside -10 to 110 in 3 rows"):
        assert_array_equal(model.contributions(at(-11, 1000, 1e300)), edges)


def test_holding_can_be_turned_off_and_the_model_says_so():
    model = parabola(200, extrapolate=True)
    assert "It extrapolates" in str(model)
    with warnings.catch_warnings(action="error"):
        assert model.contributions(at(250)).sum(axis=1)[0] == pytest.approx(-37_000, rel=0.1)
        assert list(model.predict(at(250, 1e300))) == [0, 0]


def test_the_cleaner_the_fit_the_further_it_is_followed():
    reaches = [parabola(noise)._current.edges[0].high for noise in (200, 100)]
    assert 110 == reaches[0] < reaches[1] < 500
    with warnings.catch_warnings(action="error"):
        assert parabola(5).predict(at(250))[0] == pytest.approx(-37_000, rel=0.01)


@pytest.mark.filterwarnings("ignore:Column", "ignore:The prediction")
@pytest.mark.parametrize("extrapolate", [False, True])
def test_no_input_gives_nan_or_a_negative_amount(bent, extrapolate):
    model, X, y = bent
    model = clone(model).set_params(extrapolate=extrapolate, generations=0).fit(X, y)
    rng, far = np.random.default_rng(0), [-1e308, -1e6, -1, 0, 1e6, 1e308, np.nan]
    predictions = model.predict(X.assign(**{c: rng.choice(far, 600) for c in X if c != "site"}))
    assert np.isfinite(predictions).all() and predictions.min() >= 0
    assert extrapolate or predictions.max() < y.max() + 0.3 * np.ptp(y)


@pytest.mark.parametrize(
    "kind", [ResponseSurfaceClassifier, ResponseSurfaceRegressor, EvolutionaryELMClassifier]
)
def test_a_few_mistyped_values_do_no_harm(kind):
    X = np.random.default_rng(0).normal([50, 0], [5, 1], (1300, 2))
    y = X[:, 0] - 50 + X[:, 1]
    y = y if kind is ResponseSurfaceRegressor else y > 0
    typed = X[:300].copy()
    typed[:3, 0] = 5000, 520, -7000
    with pytest.warns(UserWarning, match="'x0' lies between .* but for 3 rows"):
        model = kind(**QUICK).fit(typed, y[:300])
    with warnings.catch_warnings(action="ignore"):
        assert model.score(X[300:], y[300:]) > 0.95
    assert 30 < model.input_ranges_["x0"][0] < model.input_ranges_["x0"][1] < 70


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("draw", ["normal", "exponential", "lognormal", "uniform", "poisson"])
def test_long_tails_are_not_taken_for_slips(draw):
    for seed in range(20):
        values = getattr(np.random.default_rng(seed), draw)(size=500).astype(float)
        assert plausible_range(values) == (values.min(), values.max())


@pytest.mark.parametrize("filled", [["shed", "court"], ["yes"], [1.0]])
def test_common_blanks_are_a_level_of_their_own(filled):
    X = pd.DataFrame({"extra": [*filled, None, None] * 30})
    y = 10.0 * X["extra"].isna()
    model = ResponseSurfaceRegressor(**QUICK).fit(X, y)
    assert model.imputed_values_ == {"extra": "(blank)"}
    assert_allclose(model.predict(X), y, atol=1e-4)


def test_no_term_rests_on_a_few_rows():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=900), "kind": ["rare"] * 3 + ["a", "b", "c"] * 299})
    model = ResponseSurfaceRegressor(keep=["y"], **QUICK).fit(
        X, X["x"] + 50 * (X["kind"] == "rare")
    )
    assert ((model.contributions(X) != 0).sum() >= 10).all()


def count_fits(monkeypatch, interrupt_at=None):
    fits, fit = [], FittedModel.__init__

    def counted(*arguments, **options):
        fits.append(1)
        if len(fits) == interrupt_at:
            raise KeyboardInterrupt
        fit(*arguments, **options)

    monkeypatch.setattr(FittedModel, "__init__", counted)
    return fits


def test_a_time_limit_cuts_the_first_generation_short_and_leaves_a_model(monkeypatch):
    rng, y = np.random.default_rng(0), np.arange(600) % 12
    X = 2 * rng.normal(size=(12, 8))[y] + rng.normal(size=(600, 8))
    fits = count_fits(monkeypatch)
    model = ResponseSurfaceClassifier(time_limit=0, generations=0, random_state=0).fit(X, y)
    assert len(fits) < 10 and model.stop_reason_ == "time"
    assert model.score(X, y) > 0.4


@pytest.mark.parametrize("interrupt_at", [1, 8, 40])
def test_ctrl_c_within_the_first_generation_leaves_a_model(bent, monkeypatch, interrupt_at):
    model, X, y = clone(bent[0]), *bent[1:]
    fits = count_fits(monkeypatch, interrupt_at)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    assert len(fits) < interrupt_at + 10 and model.stop_reason_ == "interrupt"
    assert model.score(X, y) > 0.2
