import datetime
import json
import pickle
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from deap import tools
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression

from evoframe import ResponseSurfaceClassifier, load, operators, save

FIXTURES = Path(__file__).parents[1] / "fixtures"
ROWS = pd.DataFrame({"age": [60, np.nan], "sex": ["male", "female"], "site": "north"})


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


def fixture(kind):
    return json.loads((FIXTURES / f"model-v{1 + (kind == 'bent')}-{kind}.json").read_text())


def test_a_round_trip_keeps_everything(name, trained, output, path):
    model, X, _ = trained(name)
    save(model, path)
    loaded = load(path)
    assert_array_equal(output(loaded, X), output(model, X))
    assert (repr(loaded), str(loaded)) == (repr(model), str(model))
    assert loaded.front_.equals(model.front_)
    assert loaded.logbook_ == model.logbook_
    assert loaded.input_kinds_ == model.input_kinds_
    if hasattr(model, "predict_proba"):
        assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    written = path.read_text()
    save(loaded, path)
    assert path.read_text() == written


@pytest.mark.slow
def test_a_fresh_process_predicts_identically(trained, output, tmp_path):
    names, expected = ["memetic-multiclass", "paper-quantity", "adaptive-elm"], []
    for name in names:
        model, X, _ = trained(name)
        save(model, tmp_path / name)
        expected.append(output(model, X).tolist())
    X.to_pickle(tmp_path / "X")
    script = (
        "import evoframe, pandas; X = pandas.read_pickle('X');"
        f"models = map(evoframe.load, {names});"
        "print([getattr(m, 'decision_function', m.predict)(X).tolist() for m in models])"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path)
    assert json.loads(printed) == expected


def test_the_chosen_row_of_the_front_is_kept(trained, path):
    model, _, _ = trained("memetic-quantity")
    size = model.n_terms_
    save(model.use_front(2), path)
    assert load(path).equation() == model.equation()
    assert load(path).use_front(size).equation() == model.use_front(size).equation()


@pytest.mark.parametrize(
    "labels",
    [
        np.array(["no", "yes"]),
        np.array([b"no", b"yes"]),
        np.array([False, True]),
        np.array([-1, 7], dtype="int8"),
        np.array([0.1, 2.5], dtype="float32"),
        np.array([1, "one"], dtype=object),
        np.array(["2020-01-01", "2021-01-01"], dtype="datetime64[D]"),
        pd.array([1, 2], dtype="Int64"),
        pd.Categorical(["b", "a"], categories=["b", "unused", "a"]),
        pd.to_datetime(["2020-01-01 12:30", "2021-01-01 00:00"]),
        pd.to_datetime(["2020-01-01", "2021-07-01"]).tz_localize("Europe/Madrid"),
        pd.to_timedelta(["1h", "2 days"]),
        pd.period_range("2020-01", periods=2, freq="M"),
        pd.cut([1, 9], [0, 5, np.inf]),
        np.array([datetime.date(2020, 1, 1), datetime.date(2021, 1, 1)]),
        np.array([Decimal("0.1"), Decimal("0.2")]),
    ],
    ids=lambda labels: f"{labels.dtype}-{type(labels[0]).__name__}",
)
def test_labels_of_any_type_survive(labels, path):
    codes = np.arange(40) % 2
    X, y = (codes + np.linspace(0, 0.5, 40))[:, None], labels[codes]
    model = ResponseSurfaceClassifier(degree=1, population_size=2, generations=0, random_state=0)
    save(model.set_params(class_weight={labels[0]: 2}).fit(X, y), path)
    loaded = load(path)
    assert_array_equal(loaded.predict(X), np.asarray(y))
    assert loaded.score(X, y) == 1
    assert list(loaded.class_weight.items()) == [(labels[0], 2)]
    assert loaded.classes_.dtype == model.classes_.dtype or labels.dtype.kind == "S"
    assert not hasattr(loaded, "feature_names_in_")


def test_own_parts_are_recorded_by_name(quick, path):
    parts = {"select": tools.selTournament, "select.tournsize": np.int64(3), "mate": "sbx"}
    model, X, y = quick("paper-binary", generations=1, parts=parts)
    save(model.set_params(random_state=np.random.RandomState(0)).fit(X, y), path)
    assert load(path).parts == parts | {"select": "deap.tools.selection.selTournament"}


def test_our_operators_are_recorded_by_the_names_that_fit_takes(quick, path):
    model, X, y = quick("paper-binary", generations=1, parts={"mate": operators.sbx})
    save(model.fit(X, y), path)
    assert load(path).parts == {"mate": "sbx"}
    assert load(path).fit(X, y).equation() == model.equation()


def test_only_a_fitted_estimator_of_ours_is_saved(path):
    with pytest.raises(NotFittedError):
        save(ResponseSurfaceClassifier(), path)
    with pytest.raises(TypeError, match="got LinearRegression"):
        save(LinearRegression(), path)
    assert not path.exists()


def test_the_first_format_of_a_surface_still_opens():
    model = load(FIXTURES / "model-v1-surface.json")
    assert model.equation() == "log-odds(outcome = well) = 0.5 − 0.25·(age − 54)·[sex = male]"
    assert_allclose(model.decision_function(ROWS), [-1, 0.5])
    assert list(model.predict(ROWS)) == ["ill", "well"]


def test_a_regressor_of_the_first_format_predicts_to_the_last_bit_however_far_out(path):
    """The file and these numbers were both written by release 0.1.0."""
    rows = pd.DataFrame({"age": [61.5, np.nan, 400, -300], "sex": ["male", None, "female", "male"]})
    model = load(FIXTURES / "model-v1-regressor.json")
    assert model.predict(rows).tolist() == [
        200.96154314490073,
        107.42737098784363,
        36894.250631241564,
        36598.122800876095,
    ]
    save(model, path)
    assert_array_equal(load(path).predict(rows), model.predict(rows))


def test_the_second_format_opens():
    model = load(FIXTURES / "model-v2-bent.json")
    assert model.equation(precision=2) == (
        "cost = exp(\n    1\n    + 0.5·log((age + 1)/50)\n    + 0.1·max(0, age − 58)·[sex = male]"
        "\n    − 2·[age is missing]\n    + 0.25·[age > 40]\n)"
    )
    expected = np.exp([1.45 + 0.5 * np.log(61 / 50), -0.75 + 0.5 * np.log(56 / 50)])
    assert_allclose(model.predict(ROWS), expected)
    with pytest.warns(UserWarning, match="Column 'age'|The prediction"):
        assert model.predict(ROWS.assign(age=1e6))[0] == 30


def test_every_form_of_factor_and_every_setting_is_kept(bent, path):
    model, X, y = bent
    save(model, path)
    assert_array_equal(load(path).predict(X), model.predict(X))
    assert (str(load(path)), load(path).input_ranges_) == (str(model), model.input_ranges_)
    settings = {"shapes": ["linear", "log"], "force": ["age", ("age", "site")], "link": "poisson"}
    save(clone(model).set_params(generations=0, extrapolate=True, **settings).fit(X, y), path)
    assert load(path).get_params().items() >= {"extrapolate": True, "link": "poisson"}.items()
    assert [load(path).get_params()[name] for name in settings] == list(settings.values())


def test_the_first_format_of_an_elm_still_opens():
    model = load(FIXTURES / "model-v1-elm.json")
    hidden = 1 / (1 + np.exp(-np.array([[0.75 + 2 - 1, -0.75 + 0.5], [0.125 - 1, -0.125]])))
    assert_allclose(model.decision_function(ROWS), hidden @ [-4, 1] + 2)
    assert list(model.predict(ROWS)) == ["ill", "well"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "truncated"),
        ((FIXTURES / "model-v1-surface.json").read_bytes()[:-40], "truncated"),
        (b"age,sex\n1,2\n", "not an evoframe model"),
        (b'{"name": "package"}', "not an evoframe model"),
        (pickle.dumps({"format": 1}), "not an evoframe model"),
        (b'{"a":' * 100_000, "not an evoframe model"),
        (b'{"format": "evoframe-model", "version": 4}', "newer.*Upgrade"),
        (b'{"format": "evoframe-model", "version": 2}', "estimator is missing"),
    ],
    ids=range(8),
)
def test_other_files_get_a_clear_error(content, message, path):
    path.write_bytes(content)
    with pytest.raises(ValueError, match=message):
        load(path)


def replaced(document, place, value):
    holder = document
    for key in place[:-1]:
        holder = holder[key]
    holder[place[-1]] = value
    return json.dumps(document)


@pytest.mark.parametrize(
    ("kind", "place", "value"),
    [
        ("surface", ["estimator"], "os.system"),
        ("surface", ["chosen"], -1),
        ("surface", ["parameters", "degree"], -1),
        ("surface", ["columns", 0, "scale"], 0),
        ("surface", ["front", 0, "polynomials", 0, 0, "coefficient"], float("nan")),
        ("surface", ["front", 0, "polynomials", 0, 0, "factors"], [["weight"]]),
        ("surface", ["target", "classes", "dtype"], "U2000000000"),
        ("bent", ["front", 0, "link"], "probit"),
        ("bent", ["front", 0, "edges"], {"age": [-1, 90]}),
        ("bent", ["front", 0, "limits"], [3, 2]),
        ("bent", ["front", 0, "polynomials", 0, 2, "factors", 1, "levels"], ["other"]),
        ("elm", ["parameters", "n_hidden"], 10**12),
        ("elm", ["network", "weights"], [[1.0, 2.0]]),
        ("elm", ["network", "biases"], ["1", "2"]),
    ],
)
def test_a_damaged_field_is_named(kind, place, value, path):
    path.write_text(replaced(fixture(kind), place, value))
    with pytest.raises(ValueError, match=f"damaged.*{place[-1]}"):
        load(path)


def places(value, place=()):
    keys = (
        value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    )
    return [p for key in keys for p in [(*place, key), *places(value[key], (*place, key))]]


json_values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.just(10**400)
    | st.floats()
    | st.text(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["date", "interval", "period", "decimal", "a"]), inner)
    ),
    max_leaves=4,
)


@pytest.mark.filterwarnings("ignore")
@settings(max_examples=200)
@given(st.sampled_from(["surface", "elm", "bent"]), st.data(), json_values)
def test_any_edit_gives_a_working_model_or_a_clear_error(path, kind, data, value):
    document = fixture(kind)
    path.write_text(replaced(document, data.draw(st.sampled_from(places(document))), value))
    try:
        model = load(path)
    except ValueError as error:
        assert str(path) in str(error)
    else:
        outputs = getattr(model, "predict_proba", model.predict)(ROWS.to_numpy())
        assert outputs.shape == ((2,) if kind == "bent" else (2, 2))
        assert model.summary()
