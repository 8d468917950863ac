"""Every export gives what `predict` gives, for generated models and untidy rows."""

import re
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from sklearn.base import is_classifier

import evoframe
from evoframe.data.roles import NINES

# The spreadsheet engine compiles with warnings of its own.
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::SyntaxWarning")

WORDS = ["yes", "no", "New York", "Straße", "Ёлка", "it's", 'a "b"', "=1+1", "*", "NA", "<25"]
N = 90


def generated(seed):
    """Return a model fitted to a random table, and untidy rows of its columns."""
    rng = np.random.default_rng(seed)
    words = [*rng.choice(WORDS, 3, replace=False), *["Aa", "aa"] * (seed % 3 == 0)]
    grades = rng.choice([0.1, 1, 2.5, 10, 100], 3, replace=False)
    start, step = rng.choice(["1850-02-27", "2023-12-25"]), rng.choice(["9D", "97min"])
    X = pd.DataFrame(
        {
            "size": rng.lognormal(2, 1, N).round(2),
            "a b": np.where(rng.random(N) < 0.15, np.nan, rng.normal(0, 5, N).round(1)),
            "order": pd.Categorical(rng.choice(words, N)),
            "grade": pd.Categorical(rng.choice(grades, N)),
            "when": pd.date_range(start, periods=N, freq=step),
            "clock": [f"{minute // 60}:{minute % 60:02}" for minute in rng.integers(0, 1440, N)],
        }
    )
    effects = {
        "size": [np.log, np.sqrt, np.reciprocal][seed % 3](X["size"]),
        "a b": X["a b"].clip(0).fillna(-9),
        "order": X["order"].cat.codes,
        "grade": X["grade"].cat.codes * X["a b"].fillna(0).add(9),
        "when": X.index / 30 + (X["when"].dt.month % 12 < 3) + (X["when"].dt.hour > 11),
        "clock": X["clock"].str.partition(":")[0].astype(int),
    }
    names = [[*effects][(seed + shift) % 6] for shift in (0, 2, 3)]
    total = sum(effects[name] / effects[name].std() for name in names) + rng.normal(0, 0.1, N)
    y = [total, np.exp(total), total > total.median(), pd.qcut(total, 3, [*"abc"])][seed % 4]
    kind = [evoframe.ResponseSurfaceRegressor, evoframe.ResponseSurfaceClassifier][seed % 4 // 2]
    model = kind(generations=0, force=names, random_state=seed).fit(X[names], y)
    untidy = {
        "size": [None, 1e6, 0, -3, -999, 9999, 99.9, " 7.5 ", "1e1"],
        "a b": [None, "", 1e6, -1e6, -999, -9999, 999.99, "-.5", "+2"],
        "order": [None, "?", "unseen", *(f"{w.upper()} " for w in words), words[0].lower(), "n/a"],
        "grade": [None, 7, f"{grades[0]:.2f}", f" {grades[1]:g}", float(np.float32(grades[2]))],
        "when": [None, "1700-03-01", "1899-12-31 23:59:59", "2100-03-01T13:00", 20240229],
        "clock": [None, "00:00", "23:59:30", "7:05"],
    }
    rows = X[names][:10].astype(object)
    for name in names:
        rows[name] = [*rng.permutation(np.array([*untidy[name], *rows[name]][:10], dtype=object))]
    return model, rows


def followed(name):
    """Return a model that is followed beyond its data, and rows far out and at its poles."""
    x = pd.Series(np.linspace(1, 30, 48), name="x")
    if name == "trend":
        X = pd.DataFrame({"day": pd.date_range("2015-01-01", periods=48, freq="MS")})
        far = pd.to_datetime(["2001-01-01", "2018-12-15", "2020-06-01", "2090-01-01", None])
        return fitted(X, 100 + 5 * x - 3 * (x - 20).clip(0) + np.sin(9 * x)), pd.DataFrame(
            {"day": far}
        )
    y = {"power": 3 * x**1.5, "saturation": 10 * x / (2 + x)}[name]
    return fitted(x.to_frame(), y), pd.DataFrame({"x": [-50, -2, 0, 1e-9, 7, 1e6, None]})


@pytest.fixture(scope="module", params=[*range(6), "power", "saturation", "trend"])
def case(request):
    return (followed if isinstance(request.param, str) else generated)(request.param)


def wanted(model, X):
    """Each export's options, with what it must give."""
    yield {}, model.predict(X)
    if is_classifier(model):
        yield {"probability_of": model.classes_[1]}, model.predict_proba(X)[:, 1]


def assert_same(found, expected):
    close = pytest.approx(list(expected), rel=1e-7, abs=1e-10)
    assert list(found) == (close if expected.dtype.kind == "f" else list(expected))


def as_text(X):
    return X.astype(object).map(str).where(X.notna(), None)


def in_sqlite(X, expression):
    with closing(sqlite3.connect(":memory:")) as database:
        X.to_sql("t", database, index=False)
        return [row[0] for row in database.execute(f"SELECT {expression} FROM t")]


def in_duckdb(X, expression):
    with pytest.importorskip("duckdb").connect(config={"threads": 1}) as database:
        database.register("t", X.assign(row=range(len(X))))
        rows = database.execute(f"SELECT {expression} FROM t ORDER BY row").fetchall()
    return [row[0] for row in rows]


def in_spreadsheet(X, formula):
    """The engine takes a column for each cell of row 2, and so fills the formula down."""
    formulas = pytest.importorskip("formulas")
    function = formulas.Parser().ast(formula)[1].compile()

    def stored(cell):
        if isinstance(cell, pd.Timestamp):
            return (cell - pd.Timestamp(1899, 12, 30)) / pd.Timedelta(days=1)
        return formulas.functions.sh.EMPTY if pd.isna(cell) else cell

    columns = [ord(place[0]) - ord("A") for place in function.inputs]
    rows = X.astype(object).to_numpy()[:, columns]
    return [np.asarray(function(*map(stored, row))).item() for row in rows]


ENGINES = pytest.mark.parametrize("engine", [in_sqlite, in_duckdb])


@ENGINES
def test_sql_predicts_as_the_model_does(case, engine):
    model, X = case
    for options, expected in wanted(model, X):
        assert_same(engine(as_text(X), model.equation("sql", **options)), expected)


def test_the_formula_predicts_as_the_model_does(case):
    model, X = case
    for options, expected in wanted(model, X):
        assert_same(in_spreadsheet(X, model.equation("excel", **options)), expected)


def test_the_module_predicts_as_the_model_does(case):
    (model, X), module = case, {}
    exec(model.equation("python"), module)
    rows = X.to_dict("records")
    assert_same(map(module["predict"], rows), model.predict(X))
    if is_classifier(model):
        np.testing.assert_allclose([*map(module["predict_proba"], rows)], model.predict_proba(X))


def fitted(X, y, kind=evoframe.ResponseSurfaceRegressor, **options):
    return kind(generations=0, random_state=0, **options).fit(X, y)


@pytest.fixture(scope="module")
def line():
    X = pd.DataFrame({"x": np.arange(5.0, 45)})
    return fitted(X, 2 * X["x"] + X["x"] % 3)


@ENGINES
def test_text_that_is_no_plain_number_gives_null(line, engine):
    cells = ["lots", "1,5", "12 kg", "1.2.3", "e5", "5e", "--5", "1-2", "<1", "inf", "0x10", "+"]
    assert set(engine(pd.DataFrame({"x": cells}), line.equation("sql"))) == {None}


@ENGINES
@pytest.mark.parametrize("name", ["x", "0", "select", "it`s a\n--"])
def test_an_absent_column_is_an_error(engine, name):
    X = pd.DataFrame({name: np.arange(20.0)})
    model = fitted(X, X[name], degree=1)
    assert_same(engine(X, model.equation("sql")), model.predict(X))
    with pytest.raises(Exception, match=r"no such column|not found"):
        engine(X.set_axis(["other"], axis=1), model.equation("sql"))


@ENGINES
@pytest.mark.parametrize("names", [[1, 0], ["*/ x /*", "*/ x /*_1"], ["x", "x_1"]])
def test_any_name_finds_its_column(engine, names):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 2)), columns=names)
    model = fitted(X, X @ [2, 1], degree=1)
    assert_same(engine(X, model.equation("sql")), model.predict(X))


def test_every_run_of_nines_is_missing_in_the_formula(line):
    X = pd.DataFrame({"x": [*np.negative(NINES), -99, -998, -9.9, -1999]})
    assert_same(in_spreadsheet(X, line.equation("excel")), line.predict(X))


def test_numeric_levels_match_decimals():
    X = pd.DataFrame({"dose": pd.Categorical(np.resize([1, 2.5, 10], 30))})
    model = fitted(X, X["dose"].cat.codes ** 2)
    with pytest.importorskip("duckdb").connect() as database:
        doses = "SELECT CAST(UNNEST([1, 2.5, 10]) AS DECIMAL(5, 2)) AS dose"
        rows = database.execute(f"SELECT {model.equation('sql')} FROM ({doses}) ORDER BY dose")
        assert_same([row[0] for row in rows.fetchall()], model.predict(X[:3]))


def test_sql_grows_with_the_terms_and_not_with_pairs_of_classes():
    y = np.arange(200) % 20
    X = pd.DataFrame({"u": y % 5 + np.sin(np.arange(200)) / 9, "v": y // 5})
    model = fitted(X, y, evoframe.ResponseSurfaceClassifier, degree=1, full_degree=1)
    sql = model.equation("sql")
    assert len(sql) < 3000 + 150 * model.n_terms_
    assert_same(in_sqlite(X, sql), model.predict(X))


def test_a_formula_of_many_classes_names_its_scores():
    X = pd.DataFrame({"u": np.arange(96) % 12 + np.sin(np.arange(96)) / 9})
    model = fitted(X, X.index % 12, evoframe.ResponseSurfaceClassifier, degree=1, full_degree=1)
    formula = model.equation("excel")
    assert formula.startswith("=LET(")
    # The engine's LET cannot build one name on another, so each is worked out in turn.
    body = formula.removeprefix("=LET(").removesuffix(")")
    depths = np.cumsum([(char == "(") - (char == ")") for char in body])
    *named, result = "".join(
        "\n" if char == "," and not depth else char
        for char, depth in zip(body, depths, strict=True)
    ).split("\n")
    values = {}

    def evaluate(text):
        text = re.sub(r"\w+", lambda word: values.get(word[0], word[0]), text)
        return in_spreadsheet(X[3:4], f"={text}")

    for name, text in zip(named[::2], named[1::2], strict=True):
        values[name] = f"({evaluate(text)[0]})"
    assert_same(evaluate(result), model.predict(X[3:4]))
