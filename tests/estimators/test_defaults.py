"""Untidy tables get the right answer by default, with a note and a way to overrule it."""

import datetime

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import evoframe
from evoframe import EvolutionaryELMClassifier, ResponseSurfaceClassifier, ResponseSurfaceRegressor
from evoframe.estimators import TableEncoder
from evoframe.estimators.encoding.slips import mistyped_targets

pytestmark = pytest.mark.filterwarnings("ignore")

QUICK = {"population_size": 4, "generations": 0, "random_state": 0}
KINDS = [ResponseSurfaceClassifier, ResponseSurfaceRegressor, EvolutionaryELMClassifier]
x, z, noise = np.random.default_rng(0).uniform([0, -1, -1], [30, 1, 1], (120, 3)).T
LINE = 10 + 2 * x + noise


def regressor(X, y, **settings):
    return ResponseSurfaceRegressor(**QUICK | settings).fit(pd.DataFrame(X), y)


def at(model, **columns):
    return model.predict(pd.DataFrame(columns))


@pytest.mark.parametrize("kind", KINDS)
def test_a_repeated_key_is_the_group(kind, tmp_path):
    X, y = pd.DataFrame({"patientId": np.arange(120) // 4, "x": x}), (LINE > 40) + 0.0
    with pytest.warns(UserWarning, match="'patientId', so it is the group"):
        model = kind(**QUICK).fit(X, y)
    given = kind(**QUICK).fit(X[["x"]], y, groups=X["patientId"].astype(str))
    evoframe.save(model, tmp_path / "model.json")
    loaded = evoframe.load(tmp_path / "model.json")
    assert_array_equal(loaded.predict(X[["x"]]), given.predict(X))
    assert loaded.set_aside_ == {"patientId": "group"} and loaded.notes_[0] in str(model)
    assert not kind(keep=["patientId"], **QUICK).fit(X, y).notes_


def test_groups_may_be_a_column_s_name_and_are_checked():
    X, model = pd.DataFrame({"site": np.arange(120) % 6, "x": x}), ResponseSurfaceRegressor(**QUICK)
    assert "cluster-robust" in repr(model.fit(X, LINE, groups="site").coefficient_table())
    assert model.set_aside_ == {"site": "group"}
    for groups, message in [("sight", "'site'"), ([1, 2], "120 rows"), ([1] * 120, "two groups")]:
        with pytest.raises(ValueError, match=message):
            model.fit(X, LINE, groups=groups)
    with pytest.raises(ValueError, match="keep names 'sight'"):
        model.set_params(keep=["sight"]).fit(X, LINE)


@pytest.mark.parametrize(
    ("name", "cells", "reason"),
    [
        ("order_id", np.arange(120), "row counter"),
        ("Unnamed: 0", np.arange(120) * 3, "row index"),
        ("name", [f"N{row}" for row in range(120)], "identifier"),
        ("autopsy", np.where(z > 0, "done", None), "copy of the target"),
        ("outcome", [None, *np.where(z[1:] > 0, 3, 4)], "copy of the target"),
        ("dose", np.arange(120), None),
        ("X", np.arange(120), None),
        ("region", [f"R{row % 25}" for row in range(120)], None),
        ("arm_id", np.arange(120) % 3, None),
        ("cost per patient", np.arange(120) // 2, None),
    ],
)
def test_a_data_frame_s_columns_are_judged_and_an_array_s_are_not(name, cells, reason):
    X, model = pd.DataFrame({name: cells, "x": x}), ResponseSurfaceClassifier(degree=1, **QUICK)
    assert model.fit(X, z > 0).set_aside_.get(name) == reason
    assert not model.fit(X.to_numpy(), z > 0).set_aside_


def test_a_forced_identifier_stays():
    assert not regressor({"id": np.arange(120), "x": x}, LINE, force=["id*x"]).set_aside_


def test_the_same_rows_in_another_order_are_refused():
    X, y = pd.DataFrame({"x": x}), pd.Series(LINE)
    with pytest.raises(ValueError, match=r"y\.loc\[X\.index\]"):
        regressor(X.sort_values("x"), y)
    assert regressor(X.set_axis(X.index + 7), y).score(X, y) > 0.99


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%d/%m/%Y", "%b %d, %Y", "%Y%m%d", "integers"])
def test_dates_in_text_are_dates(form):
    days = pd.date_range("2019-01-01", periods=60)
    cells = days.strftime("%Y%m%d").astype(int) if form == "integers" else days.strftime(form)
    model = regressor({"when": cells}, 5.0 * np.arange(60))
    assert at(model, when=cells[[31]]) == pytest.approx(at(model, when=days[[31]])) == 155


@pytest.mark.parametrize(
    "written",
    ["{}:30".format, lambda hour: datetime.time(hour, 30), lambda h: pd.Timedelta(hours=h + 0.5)],
)
def test_a_time_of_day_is_in_hours(written):
    model = regressor({"at": [*map(written, range(24))]}, 3 * np.arange(24) + 1.5)
    assert model.input_kinds_ == {"at": "time"}
    assert_allclose(at(model, at=[written(8), "10:15", 2]), [25.5, 30.75, 6], rtol=1e-3)


@pytest.mark.parametrize("mark", ".,")
def test_numbers_with_bounds_and_strays_are_numbers_and_bands_are_levels(mark):
    cells = ["<1", "oops", "n/a", *(f"{value:.2f}".replace(".", mark) for value in x[3:])]
    X = pd.DataFrame({"x": cells, "band": ["<25", "25-29", ">29"] * 40})
    with pytest.warns(UserWarning, match="also 'oops', read as missing"):
        encoder = TableEncoder().fit(X)
    assert encoder.input_kinds_ == {"x": "number", "band": "category"}
    assert_allclose(
        encoder.transform(X), encoder.transform(X.assign(x=[1, None, None, *x[3:]])), atol=1e-3
    )


def test_labels_that_differ_in_case_are_one_level():
    model = regressor({"smokes": ["yes", "no", "yes", "No "] * 30}, [5.0, 1, 5, 1] * 30)
    assert_allclose(at(model, smokes=["YES", " no", "n/a", "daily"]), [5, 1, 1, 3], atol=1e-3)


@pytest.mark.parametrize("code", [-999, 9999, 999.9, np.float32(-99.99), 99999999])
@pytest.mark.parametrize("count", [0, 1, 90])
def test_a_far_run_of_nines_is_missing(code, count):
    coded, blank = (np.r_[[cell] * count, x[count:]][:, None] for cell in (code, np.nan))
    encoder, expected = TableEncoder().fit(coded), TableEncoder().fit(blank)
    assert_array_equal(encoder.transform([[code], [3]]), expected.transform([[np.nan], [3]]))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "values", [[349, 399, 999], [49, 99, 199, 999], [-1, 0, 9, 99], [0, 999], [999, 1013, 1020]]
)
def test_ordinary_nines_stay_values(values):
    X = np.resize(values, (60, 1))
    assert len(np.unique(TableEncoder().fit_transform(X))) == len(values)


@pytest.mark.parametrize(
    ("cells", "note"),
    [([-999] * 20, "-999 in 20 rows"), (100 * LINE[:2], "(index 0, 1)"), ([0.5], "is 0.5, far")],
)
def test_codes_and_slips_in_the_target_do_not_move_the_line(cells, note):
    y = np.r_[cells, LINE[len(cells) :]]
    model = regressor({"x": x}, y)
    assert_allclose(at(model, x=[5, 25]), [20, 60], atol=0.3)
    assert note in model.notes_[0]
    assert not regressor({"x": x}, y, keep=["y"]).notes_


def test_a_slip_is_found_among_targets_of_very_different_sizes():
    size = np.exp(x / 5)
    y = size**1.5 * (1 + noise / 10)
    y[row := np.argsort(size)[80]] *= 100
    model = regressor({"size": size}, y)
    assert f"(index {row})" in model.notes_[0]
    assert at(model, size=[100]) == pytest.approx(1000, rel=0.1)


@pytest.mark.parametrize("size", [30, 300, 3000])
def test_a_long_tail_is_seldom_taken_for_slips(size):
    rng = np.random.default_rng(0)
    for draws in (
        rng.lognormal(0, 2, (100, size)),
        rng.pareto(1.5, (100, size)),
        rng.lognormal(5, 1, (100, size)) * (rng.random((100, size)) < 0.05),
    ):
        assert sum(mistyped_targets(y).any() for y in draws) <= 2


def test_the_papers_encoding_names_the_slips_that_it_keeps():
    with pytest.warns(UserWarning, match="'x0' lies between .* will drown"):
        assert TableEncoder().fit(np.r_[8765, x][:, None]).input_ranges_["x0"][1] == 8765


def test_far_rows_that_agree_with_the_equation_stay():
    area, y = np.r_[300, 400, x[2:]], 100 * z
    y[:2] = -80
    model = regressor({"area": area, "z": y / 100}, y + 0.2 * area + noise / 10)
    assert not model.notes_ and model.input_ranges_["area"][1] == 400
    steep = np.r_[0.01, x[1:] + 1]
    assert not regressor({"x": steep}, 5 / steep * (1 + noise / 100)).notes_


def test_intervals_of_unequally_weighted_rows_cover():
    rng, model = np.random.default_rng(0), ResponseSurfaceRegressor(degree=1, full_degree=1)
    weights = rng.lognormal(0, 1, 120)
    model.set_params(**QUICK).fit(x[:, None], 2 * x + rng.normal(size=120), sample_weight=weights)
    centred = x - np.average(x, weights=weights)
    truth = np.linalg.norm(weights * centred) / (weights @ centred**2)
    assert model.coefficient_table()["std_error"][1] == pytest.approx(truth, rel=0.25)
