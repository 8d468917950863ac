import datetime
import json

import numpy as np
import pandas as pd
import pytest

import evoframe
from evoframe.estimators import TableEncoder


def names_from(when):
    table = pd.DataFrame({"when": when})
    return {name.partition("=")[0] for name in TableEncoder().fit(table).get_feature_names_out()}


def test_the_trend_and_the_cycles_are_found(dated):
    model, X, y = dated
    assert model.input_kinds_ == {"price": "number", "when": "date"}
    assert list(model.feature_names_in_) == ["price", "when"]
    for part in ("days", "month", "weekday", "hour"):
        assert f"{part}(when)" in model.equation()
    assert "days(when) counts the days since 2021-03-01." in model.equation()
    assert model.score(X, y) > 0.98


def test_a_forecast_follows_the_trend_and_holds_it_only_far_ahead(dated):
    model, X, _ = dated

    def forecast(*days):
        return model.predict(pd.DataFrame({"when": pd.to_datetime(days), "price": 5.0}))

    assert X["when"].max() < pd.Timestamp("2023-03-01")
    assert np.diff(forecast("2023-03-08", "2025-03-05")) == pytest.approx(0.05 * 728, rel=0.1)
    with pytest.warns(UserWarning, match=r"'when' lies outside \S+ to 202\d-\S+ in 3 rows"):
        wednesday, saturday, later = forecast("2030-03-06", "2030-03-09", "2041-03-06")
    assert later == wednesday
    assert saturday - wednesday == pytest.approx(20, abs=1)


@pytest.mark.filterwarnings("ignore:Column")
@pytest.mark.parametrize(("noise", "least", "most"), [(0.01, 50, 60), (0.3, 5, 20)])
def test_growth_compounds_for_long_only_if_it_is_clear(noise, least, most):
    X = pd.date_range("2020", periods=201).to_frame(name="day")
    y = np.exp(np.arange(100) / 50 + np.random.default_rng(0).normal(0, noise, 100))
    model = evoframe.ResponseSurfaceRegressor(link="log", generations=0, random_state=0)
    assert least < model.fit(X[:100], y).predict(X[-1:])[0] < most


def test_a_trend_goes_on_at_its_recent_slope_within_widening_intervals(tmp_path):
    X, t = pd.date_range("2010", periods=130, freq="MS").to_frame(name="month"), np.arange(130)
    y = 500 + 5 * t - 7 * np.maximum(t - 60, 0) + 30 * (t % 12 == 11)
    noisy = y[:100] + np.random.default_rng(0).normal(0, 1, 100)
    model = evoframe.ResponseSurfaceRegressor(generations=0, random_state=0).fit(X[:100], noisy)
    assert model.predict(X[100:]) == pytest.approx(y[100:], abs=20)
    low, high = model.predict_interval(X[100:]).T
    assert ((low < y[100:]) & (y[100:] < high)).all() and (high - low)[-1] > 2 * (high - low)[0]
    assert model.contributions(X).sum(axis=1).to_numpy() == pytest.approx(model.predict(X))
    evoframe.save(model, tmp_path / "model.json")
    loaded = evoframe.load(tmp_path / "model.json")
    assert np.array_equal(loaded.predict_interval(X), model.predict_interval(X))


@pytest.mark.parametrize(
    "convert",
    [
        lambda when: when.astype("datetime64[ns]"),
        lambda when: when.dt.tz_localize(datetime.timezone(datetime.timedelta(hours=9))),
        lambda when: when.astype(object),
        lambda when: when.dt.to_period("h"),
        lambda when: when.dt.strftime("%Y-%m-%dT%H:%M"),
    ],
)
def test_every_form_of_a_date_predicts_alike(dated, convert):
    model, X, _ = dated
    other = X.assign(when=convert(X["when"]))
    assert np.array_equal(model.predict(other), model.predict(X))
    exec(model.equation("python"), module := {})
    exported = [module["predict"](row) for row in other[:60].to_dict("records")]
    assert exported == pytest.approx(model.predict(X[:60]))


@pytest.mark.parametrize("cell", ["03/04/2022", 5.0])
def test_what_is_no_plain_date_is_refused(dated, cell):
    with pytest.raises(ValueError, match="'when' holds dates, but contains"):
        dated[0].predict(pd.DataFrame({"when": [cell], "price": 1.0}))


@pytest.mark.parametrize(
    ("periods", "step", "parts"),
    [
        (10, "D", "days"),
        (90, "D", "days weekday"),
        (400, "D", "days weekday month"),
        (36, "MS", "days month"),
        (100, "h", "days hour"),
        (100, "s", "days"),
    ],
)
def test_only_cycles_that_the_dates_can_show_are_used(periods, step, parts):
    when = pd.date_range("1969-12-25", periods=periods, freq=step)
    assert names_from(when) == {f"{part}(when)" for part in parts.split()}


def test_a_mistyped_year_is_named_as_a_date():
    when = pd.Series(pd.date_range("2020-01-01", periods=100))
    when[3] = pd.Timestamp("1920-01-04")
    model = evoframe.ResponseSurfaceRegressor(generations=0, random_state=0)
    with pytest.warns(UserWarning, match="2020-01-01 and 2020-04-09 .* 1920-01-04"):
        model.fit(when.to_frame("when"), np.arange(100.0))
    assert "since 2020-01-01" in model.equation()


@pytest.mark.parametrize("kind", ["paper-binary", "adaptive-elm", "memetic-multiclass"])
def test_every_estimator_keeps_dates_in_its_file(dated, quick, kind, tmp_path):
    _, X, y = dated
    X, y = X[:200].assign(**{"month(when)": X["price"] ** 2}), y[:200]
    model = quick(kind)[0].fit(X, y > y.median())
    evoframe.save(model, tmp_path / "model.json")
    loaded = evoframe.load(tmp_path / "model.json")
    assert np.array_equal(loaded.decision_function(X), model.decision_function(X))
    assert loaded.score(X, y > y.median()) > 0.65


def test_a_damaged_date_is_refused(dated, tmp_path):
    evoframe.save(dated[0], path := tmp_path / "model.json")
    document = json.loads(path.read_text())
    document["columns"][1]["parts"][1]["unit"] = "hour"
    path.write_text(json.dumps(document))
    with pytest.raises(ValueError, match="cycle of the calendar"):
        evoframe.load(path)


def test_a_date_or_one_of_its_parts_can_be_forced(dated):
    _, X, _ = dated
    model = evoframe.ResponseSurfaceRegressor(force=["when", "weekday(when)"], generations=0)
    terms = model.fit(X, X["price"]).terms_
    assert "days(when)" in terms
    assert sum(term.startswith("[weekday(when) = ") for term in terms) >= 6
