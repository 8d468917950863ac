import itertools
import pickle
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import evoframe
from evoframe import ResponseSurfaceClassifier, ResponseSurfaceRegressor

QUICK = {"generations": 0, "population_size": 4, "random_state": 0}
pytestmark = pytest.mark.filterwarnings("error")


def quadratic(X, y, **settings):
    return ResponseSurfaceRegressor(degree=2, full_degree=2, **QUICK, **settings).fit(X, y)


def at(model, result):
    return model.predict(pd.DataFrame([result.x]))[0]


@pytest.fixture(scope="module")
def design():
    """A factorial design whose exact peak is at heat = 171.3 and time = 6.4."""
    levels = [150.5, 165.5, 180.5, 195.5], [2, 5, 8, 11], ["a", "b", "c"]
    X = pd.DataFrame(itertools.product(*levels), columns=["heat", "time", "mould"])
    heat, time = (X["heat"] - 171.3) / 10, X["time"] - 6.4
    y = 90 - heat**2 - 0.3 * time**2 + 0.4 * heat * time + X["mould"].map({"a": 0, "b": 4, "c": 1})
    return quadratic(X, y.rename("strength"), extrapolate=False)


def test_it_finds_the_stationary_point_of_a_quadratic(design):
    result = design.optimize(continuous=["time"])
    assert result.x == {
        "heat": pytest.approx(171.3, abs=1e-3),
        "time": pytest.approx(6.4, abs=1e-3),
        "mould": "b",
    }
    assert result.fun == pytest.approx(94) == at(design, result)
    assert (result.on_edge, result.far_from_data, result.notes) == ([], False, [])
    assert result.success


def test_whole_numbers_stay_whole_and_the_rest_adapts(design):
    result = design.optimize()
    assert type(result.x["time"]) is int
    assert result.x == {"heat": pytest.approx(170.5, abs=1e-3), "time": 6, "mould": "b"}
    assert "whole numbers" in result.message


def test_the_minimum_is_in_a_corner_and_says_so(design):
    result = design.optimize(maximize=False)
    assert result.x == {"heat": 195.5, "time": 2, "mould": "a"}
    assert result.on_edge == ["heat", "time"]
    assert "edge" in str(result) and "Lowest predicted strength" in str(result)


def test_bounds_and_fixed_values_hold(design):
    result = design.optimize(bounds={"time": (7.5, None), "mould": ["a", "c"]}, fixed={0: 160})
    assert result.x == {"heat": 160, "time": 8, "mould": "c"}
    assert result.on_edge == ["time"]
    alone = design.optimize(fixed=result.x)
    assert (alone.x, alone.fun, alone.nfev) == (result.x, result.fun, 0)


def test_wide_bounds_end_where_the_model_holds_an_input(design):
    result = design.optimize(False, {"heat": (0, 1000)}, {"time": 2})
    assert 195.5 < result.x["heat"] <= 201
    assert result.far_from_data and "holds" in result.message


def test_a_target_is_hit_or_reported_as_out_of_reach(design):
    assert at(design, design.optimize(target=85.25)) == pytest.approx(85.25, abs=1e-6)
    missed = design.optimize(target=95, continuous=["time"])
    assert not missed.success and "nearest" in missed.message
    assert missed.fun == pytest.approx(94, abs=1e-4)


def test_a_target_is_hit_by_the_most_usual_settings():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 12))).add_prefix("x")
    slopes = np.arange(1.0, 13)
    model = ResponseSurfaceRegressor(degree=1, full_degree=1, **QUICK).fit(X, X @ slopes)
    # The nearest point of a plane, in standard deviations from the medians.
    direction = slopes * X.var(ddof=0)
    expected = X.median() + direction * (30 - X.median() @ slopes) / (direction @ slopes)
    assert model.optimize(target=30).x == pytest.approx(expected.to_dict(), abs=0.15)


def test_coded_levels_are_continuous_and_two_values_are_not():
    X = pd.DataFrame(itertools.product([-1, 0, 1], [-1, 0, 1], [10, 20]), columns=[*"abc"])
    y = 9 - (X["a"] - 0.4) ** 2 - (X["b"] + 0.25) ** 2 + X["c"] / 10
    model = ResponseSurfaceRegressor(force=["a", "b", "c", "a^2", "b^2"], degree=2, **QUICK)
    model.fit(X, y)
    assert model.optimize().x == pytest.approx({"a": 0.4, "b": -0.25, "c": 20}, abs=1e-4)
    assert model.optimize(target=10.5, fixed={"a": 0.4, "b": -0.25}).x["c"] in (10, 20)
    between = model.optimize(target=10.5, fixed={"a": 0.4, "b": -0.25}, bounds={"c": (10, 20)})
    assert between.x["c"] == 15


@pytest.mark.parametrize("whole", [1, 100])
def test_a_mixture_keeps_its_sum(whole, tmp_path):
    shares = np.array([one for one in itertools.product(range(4), repeat=3) if sum(one) == 3])
    X = pd.DataFrame((whole * shares / 3).round(2 * (whole == 1)), columns=[*"abc"])
    a, b, c = shares.T / 3
    model = ResponseSurfaceRegressor(force=["a", "b", "a*b"], degree=2, max_terms=4, **QUICK)
    evoframe.save(model.fit(X, 11 * a + 9 * b + 12 * c + 20 * a * b), tmp_path / "model.json")
    best = evoframe.load(tmp_path / "model.json").optimize()
    assert sum(best.x.values()) == pytest.approx(whole) and f"a + b + c = {whole}" in str(best)
    assert [*best.x.values()] == pytest.approx([0.55 * whole, 0.45 * whole, 0], abs=0.011 * whole)
    hit = model.optimize(target=13, fixed={"c": 0.2 * whole})
    assert (sum(hit.x.values()), hit.fun) == pytest.approx((whole, 13), rel=0.005)
    with pytest.raises(ValueError, match="No settings within"):
        model.optimize(fixed={"a": 0.7 * whole, "b": 0.7 * whole, "c": 0})
    assert sum(model.set_params(keep=["c"]).fit(X, a + b).optimize().x.values()) > 1.5 * whole


def test_a_total_follows_its_parts_and_a_blank_part_counts_as_its_median():
    X = pd.DataFrame(np.random.default_rng(0).uniform(1, 5, (40, 2)), columns=[*"ab"])
    model = ResponseSurfaceRegressor(degree=1, force=["a", "b"], **QUICK)
    model.fit(X.assign(total=X["a"] + X["b"]), X["b"] - X["a"])
    best = model.optimize(fixed={"total": 5}).x
    assert [best["a"], best["b"]] == pytest.approx([X["a"].min(), 5 - X["a"].min()])
    best = model.optimize(fixed={"a": None}).x
    assert best["total"] == pytest.approx(X["a"].median() + best["b"])


def test_one_of_several_indicators_is_set():
    X = pd.DataFrame(np.eye(3, dtype=int)[np.arange(30) % 3], columns=[*"abc"]).assign(t=range(30))
    model = ResponseSurfaceRegressor(degree=1, force=["a", "b", "t"], **QUICK)
    best = model.fit(X, 5 * X["a"] + 7 * X["b"] + X["t"]).optimize()
    assert best.x == {"a": 0, "b": 1, "c": 0, "t": 29}


def test_a_corner_without_data_is_far():
    rng = np.random.default_rng(0)
    height = rng.uniform(0, 1, 200)
    X = pd.DataFrame({"height": height, "reach": height + rng.normal(0, 0.03, 200)})
    model = ResponseSurfaceRegressor(degree=1, full_degree=1, **QUICK)
    apart = model.fit(X, X["height"] - X["reach"]).optimize()
    assert apart.far_from_data and "far from the data" in apart.message
    assert not model.fit(X, X["height"] + X["reach"]).optimize().far_from_data


def test_no_sampled_row_beats_it_and_the_interval_is_the_models(bent):
    model, X, _ = bent
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({name: rng.choice(X[name].dropna(), 20_000) for name in X})
    result = model.optimize(level=0.8)
    with warnings.catch_warnings(action="ignore"):
        assert result.fun >= model.predict(rows).max()
        expected = model.predict_interval(pd.DataFrame([result.x]), 0.8)[0]
    assert result.interval == pytest.approx(tuple(expected))


def test_a_plateau_is_no_edge():
    X = pd.DataFrame({"dose": np.arange(101)})
    model = ResponseSurfaceRegressor(shapes=["hinge"], link="identity", **QUICK)
    result = model.fit(X, 100 - 3 * np.maximum(70 - X["dose"], 0)).optimize()
    assert (result.x, result.on_edge) == ({"dose": 70}, [])
    assert "dose does as well anywhere from 70 to 100" in result.message


def test_levels_come_back_in_their_own_types_after_saving(trained, tmp_path):
    model, X, _ = trained("memetic-quantity")
    evoframe.save(model, tmp_path / "model.json")
    result = evoframe.load(tmp_path / "model.json").optimize()
    assert result.x == model.optimize().x
    assert [type(value) for value in result.x.values()][:6] == [int, float, str, int, bool, int]
    assert list(result.x) == list(X) and result.x["sex"] == "male"
    assert str(pickle.loads(pickle.dumps(result))) == str(result)


def test_a_date_is_one_moment_with_its_own_weekday_month_and_hour(dated):
    model, X, _ = dated
    when = model.optimize().x["when"]
    assert (when.year, when.month, when.day, when.hour in (8, 17)) == (2022, 12, 31, True)
    spring = model.optimize(bounds={"when": ("2021-04-01", "2021-04-07")}, fixed={"price": None})
    assert spring.x["when"].date().isoformat() == "2021-04-04" and spring.x["price"] is None
    assert model.optimize(fixed={"when": X["when"][3]}).x == {
        "price": X["price"].min(),
        "when": X["when"][3],
    }


def test_a_probability_has_the_delta_methods_interval():
    import statsmodels.api as sm

    rng = np.random.default_rng(0)
    X = pd.DataFrame({"dose": rng.uniform(0, 4, 400)})
    y = rng.random(400) < 1 / (1 + np.exp(2 - X["dose"]))
    model = ResponseSurfaceClassifier(degree=1, full_degree=1, **QUICK).fit(X, y)
    result = model.optimize(target=0.7, level=0.95)
    reference = sm.GLM(y, sm.add_constant(X), sm.families.Binomial()).fit()
    expected = reference.get_prediction([[1, result.x["dose"]]]).conf_int()[0]
    assert result.fun == pytest.approx(0.7)
    assert result.interval == pytest.approx(tuple(expected), abs=1e-3)
    assert model.optimize(probability_of=False).x["dose"] == X["dose"].min()


def test_one_of_several_classes(trained):
    model, X, _ = trained("memetic-multiclass")
    with pytest.raises(ValueError, match="probability_of"):
        model.optimize()
    result = model.optimize(probability_of="mid")
    assert result.fun == pytest.approx(model.predict_proba(pd.DataFrame([result.x]))[0, 2])
    assert result.fun >= model.predict_proba(X.dropna())[:, 2].max()


def test_a_file_of_the_first_format_needs_bounds():
    model = evoframe.load(Path(__file__).parents[1] / "fixtures" / "model-v1-regressor.json")
    with pytest.raises(ValueError, match="lacks the range"):
        model.optimize()
    numbers = [name for name, kind in model.input_kinds_.items() if kind == "number"]
    result = model.optimize(bounds=dict.fromkeys(numbers, (0, 1)))
    assert result.interval is None and result.fun == at(model, result)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"bounds": {"haet": (1, 2)}}, "Did you mean 'heat'"),
        ({"bounds": {"heat": 160}}, "a low and a high"),
        ({"bounds": {"heat": (180, 160)}}, "down to"),
        ({"bounds": {"heat": (0, np.inf)}}, "finite"),
        ({"bounds": {"time": (2.2, 2.8)}}, "whole numbers"),
        ({"bounds": {"mould": []}}, "at least one"),
        ({"bounds": [(1, 2)]}, "dict"),
        ({"fixed": {"mould": "z"}}, "no level 'z'"),
        ({"fixed": {"heat": "hot"}}, "finite numbers"),
        ({"fixed": {"heat": 160}, "bounds": {"heat": (1, 2)}}, "both"),
        ({"continuous": ["mould"]}, "cannot be continuous"),
        ({"target": np.nan}, "target"),
        ({"maximize": "min"}, "maximize"),
        ({"probability_of": "a"}, "for classifiers"),
        ({"level": 90}, "between 0 and 1"),
    ],
)
def test_a_bad_argument_is_named(design, arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        design.optimize(**arguments)
