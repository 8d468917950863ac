"""Laws are found, printed as in a textbook, and followed beyond the rows."""

import re
import warnings
from functools import cache

import numpy as np
import pandas as pd
import pytest

import evoframe

LAWS = {
    "kepler": (lambda a, b: a**1.5, r"a\^1\.5"),
    "braking": (lambda a, b: 2 * a + a**2 / b / 2, r"[\d.]+·a \+ 0\.[45]\d*·a²/b"),
    "heat": (lambda a, b: 3 * a**0.8 * b**0.4, r"[\d.]+·a\^0\.8·b\^0\.4"),
    "enzyme": (lambda a, b: 10 * a / (2 + a), r"[\d.]+·a/\(a \+ [12]\.[09]\d*\)"),
    "decay": (lambda a, b: 5 * b * np.exp(-a / 2), r"[\d.]+·b·exp\(−0\.[45]\d*·a\)"),
    "distance": (lambda a, b: np.hypot(a, b), r"sqrt\([\d.]+·a² \+ [\d.]+·b²\)"),
}


def regressor(**settings):
    return evoframe.ResponseSurfaceRegressor(generations=0, random_state=0, **settings)


def rows(low, high, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).uniform(low, high, (80, 2)), columns=[*"ab"])


@cache
def fitted(name):
    X = rows(0.5, 5)
    y = LAWS[name][0](X["a"], X["b"])
    return regressor().fit(X, y.to_numpy() + np.random.default_rng(1).normal(0, y.std() / 500, 80))


@pytest.mark.parametrize("name", LAWS)
def test_a_law_is_printed_and_followed(name):
    (law, text), far = LAWS[name], rows(4, 9)
    assert re.fullmatch(f"y = {text}", fitted(name).equation())
    with warnings.catch_warnings(action="error"):
        assert fitted(name).predict(far) == pytest.approx(law(far["a"], far["b"]), rel=0.02)
    table = fitted(name).coefficient_table()
    assert ((table["estimate"] - table["in_equation"]).abs() < 4 * table["std_error"]).all()


@pytest.mark.filterwarnings("ignore:Column", "ignore:The prediction")
@pytest.mark.parametrize("name", LAWS)
def test_a_saved_or_exported_law_is_finite_everywhere(name, tmp_path):
    cells = [-1e9, -2, 0, 1e-300, 3, 1e9, np.nan]
    X = pd.DataFrame([(a, b) for a in cells for b in cells], columns=[*"ab"])
    evoframe.save(fitted(name), tmp_path / "law.json")
    model = evoframe.load(tmp_path / "law.json")
    assert np.array_equal(model.predict(X), fitted(name).predict(X))
    assert np.isfinite([model.predict(X), *model.predict_interval(X).T]).all()
    exec(model.equation("python"), module := {})
    assert [*map(module["predict"], X.to_dict("records"))] == pytest.approx(model.predict(X))


def test_the_optimum_under_a_reciprocal_is_the_response_s():
    assert fitted("enzyme").link_ == "reciprocal"
    assert fitted("enzyme").optimize().x["a"] > 4.9
    assert fitted("enzyme").optimize(target=5).x["a"] == pytest.approx(2, rel=0.01)


def test_zeros_and_signs_in_the_inputs_are_no_obstacle():
    S = pd.DataFrame({"S": [0, 0.02, 0.06, 0.11, 0.22, 0.56, 1.1] * 2})
    assert regressor().fit(S, (200 * S["S"] / (0.06 + S["S"])).rename("v")).equation() == (
        "v = 200·S/(S + 0.06)"
    )
    X = rows(1, 5).assign(a=np.linspace(-4, 3, 80))
    assert regressor().fit(X, X["a"] ** 3 / X["b"]).equation() == "y = a³/b"


def test_settings_rule_laws_in_and_out():
    X = rows(0.5, 5)
    assert regressor().fit(X, X["a"] ** 1.5).link_ == "identity"
    assert regressor(shapes=["linear", "log"]).fit(X, X["a"] ** 1.5).link_ == "log"
    assert regressor(link="sqrt").fit(X, X["a"] + X["b"]).link_ == "sqrt"
    assert regressor(max_terms=1).fit(X, X["a"] ** 1.5 + X["b"]).n_terms_ == 1
    with pytest.raises(ValueError, match="needs the shape 'power'"):
        regressor(link="reciprocal", force=["a"]).fit(X, X["b"])


def test_only_a_near_exact_line_goes_through_zero():
    X, rng = pd.DataFrame({"height": np.arange(0, 2001, 50.0)}), np.random.default_rng(0)
    line, peak = 17 - 0.0065 * X["height"], pd.DataFrame({"height": [4000]})
    assert regressor().fit(X, line + rng.normal(0, 0.1, 41)).predict(peak) == pytest.approx(-9, 0.1)
    assert regressor(extrapolate=True).fit(X, line + rng.normal(0, 1.5, 41)).predict(peak) == 0
