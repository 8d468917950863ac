import shutil
import sqlite3
import subprocess
from itertools import product

import numpy as np
import pandas as pd
import pytest

import evoframe

pytestmark = pytest.mark.filterwarnings("ignore:Column .* (outside|not seen)|The prediction lies")

QUICK = {"generations": 0, "random_state": 0}
LEVELS = ["it's", 'say "a"', "Up", "up", "=1+1", "'); DROP TABLE t; --", "{0}\n*", "é" * 300]
CASES = [
    *(f"{method}-{task}" for method in ("memetic", "paper") for task in ("binary", "multiclass")),
    *("memetic-quantity", "bent", "dated", "timed", "awkward", "threshold"),
]


@pytest.fixture(scope="module")
def case(trained, quick, bent, dated):
    """From a name to a model, and rows that include blanks, far values and unseen levels."""
    rng, regressor = np.random.default_rng(0), evoframe.ResponseSurfaceRegressor
    awkward = pd.DataFrame({'a"b': rng.choice(LEVELS, 300), "select {}": rng.normal(size=300)})
    awkward["grade"] = pd.Categorical(rng.choice([0.5, 1, 2], 300))
    y = (
        awkward['a"b'].map(LEVELS.index) ** 2
        + 5 * awkward["select {}"]
        + 9 * (awkward["grade"] == 0.5)
    )
    timed = pd.DataFrame({"at": pd.date_range("2099-12-25", periods=300, freq="4321s")})
    strict, patients, ill = quick("paper-binary", threshold=0.3)
    made = {
        "bent": bent,
        "dated": dated,
        "awkward": (regressor(force=['a"b'], keep=['a"b'], **QUICK).fit(awkward, y), awkward),
        "timed": (regressor(**QUICK).fit(timed, np.arange(300) - 99.0), timed),
        "threshold": (strict.fit(patients, ill), patients),
    }

    def build(name):
        model, X, *_ = made.get(name) or trained(name)
        X = X[:60].reset_index(drop=True)
        for at, (label, cells) in enumerate(X.items()):
            if cells.dtype.kind in "fi":
                X[label] = cells = cells.astype(float)
                X.loc[[at, at + 10], label] = cells.mean() + np.array([-9, 9]) * cells.std()
            elif cells.dtype.kind == "M":
                X.loc[[1, 2], label] = pd.to_datetime(["1999-02-28", "2100-03-01"])
            elif pd.api.types.is_string_dtype(cells):
                X.loc[at, label] = "unseen"
            if cells.dtype != bool:
                X.loc[20 + at, label] = None
        return model, X

    return build


def wanted(model, X):
    """Each export's options, with what it must give."""
    yield {}, model.predict(X)
    for at, label in enumerate(getattr(model, "classes_", ())):
        yield {"probability_of": label}, model.predict_proba(X)[:, at]


def assert_same(found, expected):
    is_number = expected.dtype.kind == "f"
    assert found == (
        pytest.approx(list(expected), rel=1e-9, abs=1e-12) if is_number else list(expected)
    )


def in_sqlite(X, expression):
    database = sqlite3.connect(":memory:")
    X.to_sql("t", database, index=False)
    rows = database.execute(f"SELECT {expression} FROM t").fetchall()
    database.close()
    return rows


def in_sqlite_as_text(X, expression):
    return in_sqlite(X.astype(object).map(str).where(X.notna(), ""), expression)


def in_duckdb(X, expression):
    with pytest.importorskip("duckdb").connect(config={"threads": 1}) as database:
        database.register("t", X)
        return database.execute(f"SELECT {expression} FROM t").fetchall()


@pytest.mark.parametrize(
    ("kind", "run"),
    [
        *product(CASES, [in_sqlite]),
        *product(["paper-multiclass", "bent", "timed", "awkward"], [in_sqlite_as_text, in_duckdb]),
    ],
)
def test_sql_predicts_as_the_model_does(case, kind, run):
    model, X = case(kind)
    # DuckDB plans slowly, so it gives only the prediction and the first class's probability.
    for options, expected in [*wanted(model, X)][: 2 if run is in_duckdb else None]:
        assert_same([row[0] for row in run(X, model.equation("sql", **options))], expected)


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")
def test_the_formula_predicts_as_the_model_does_in_libreoffice(case, tmp_path):
    openpyxl = pytest.importorskip("openpyxl")
    from openpyxl.formula.translate import Translator

    book, expectations = openpyxl.Workbook(), []
    for kind in CASES:
        model, X = case(kind)
        sheet = book.create_sheet(kind)
        sheet.append(list(X))
        for row in X.astype(object).where(X.notna(), None).itertuples(index=False):
            sheet.append(row)
            for cell in sheet[sheet.max_row]:
                cell.data_type = "s" if isinstance(cell.value, str) else cell.data_type
        for column, (options, expected) in enumerate(wanted(model, X), X.shape[1] + 1):
            if (text := model.equation("excel", **options)).startswith("=LET("):
                continue  # LibreOffice has it only since 24.8
            formula = Translator(text, "A2")
            for row in range(2, len(X) + 2):
                sheet.cell(row, column, formula.translate_formula(f"A{row}"))
            expectations.append((kind, column, expected))
    book.save(tmp_path / "in.xlsx")
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    command = [
        "soffice",
        profile,
        "--headless",
        "--convert-to",
        "xlsx",
        "--outdir",
        "out",
        "in.xlsx",
    ]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, timeout=300)
    book = openpyxl.load_workbook(tmp_path / "out" / "in.xlsx", data_only=True)
    for kind, column, expected in expectations:
        found = [book[kind].cell(row + 2, column).value for row in range(len(expected))]
        assert_same(found, expected)


def test_the_formula_follows_the_sheet_s_own_layout():
    X = pd.DataFrame({"speed": np.arange(101.0)})
    model = evoframe.ResponseSurfaceRegressor(**QUICK).fit(X, 2 * X["speed"])
    assert 'TRIM(A2)=""' in model.equation("excel")
    assert 'TRIM(AB2)=""' in model.equation("excel", columns=[*range(27), "speed"])
    with pytest.raises(ValueError, match=r"lack 'speed'\. Did you mean 'Speed'"):
        model.equation("excel", columns=["Speed"])
    with pytest.raises(ValueError, match="probability_of is for classifiers"):
        model.equation("sql", probability_of=1)


def test_what_a_program_could_not_run_is_refused():
    X = pd.DataFrame(np.random.default_rng(0).random((200, 14)), columns=list("Aabcdefghijklm"))
    model = evoframe.ResponseSurfaceRegressor(full_degree=2, degree=2, **QUICK)
    model.fit(X, X.sum(axis=1))
    with pytest.raises(ValueError, match="Excel takes 8,192"):
        model.equation("excel")
    with pytest.raises(ValueError, match="SQL cannot tell them apart"):
        model.equation("sql")


@pytest.mark.parametrize("engine", [in_sqlite, in_duckdb])
@pytest.mark.parametrize("precision", ["float32", "float64"])
def test_sql_knows_levels_that_are_long_fractions(engine, precision):
    doses = np.resize([0.1, 1 / 3, 0.7, 2], 40).astype(precision)
    X = pd.DataFrame({"dose": pd.Categorical(doses)})
    model = evoframe.ResponseSurfaceRegressor(force=["dose"], **QUICK).fit(X, doses)
    rows = engine(X.astype(precision), model.equation("sql"))
    assert_same([row[0] for row in rows], model.predict(X))


@pytest.mark.parametrize("engine", [in_sqlite, in_duckdb])
def test_sql_over_imported_text_takes_no_gap_for_zero_and_no_odd_date_for_iso(engine):
    X = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=40), "x": np.arange(40) % 7 + 5})
    model = evoframe.ResponseSurfaceRegressor(**QUICK).fit(X, X.index + 3 * X["x"])
    text = pd.DataFrame({"day": ["2024-01-31", "", "31-01-2024"], "x": ["NA", "?", "6"]})
    *found, odd = (row[0] for row in engine(text, model.equation("sql")))
    assert_same(found, model.predict(text[:2].assign(x=np.nan)))
    assert odd is None
