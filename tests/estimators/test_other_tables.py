"""Tables from pyarrow and Polars, and consoles that lack Unicode."""

import io
import sys

import numpy as np
import pandas as pd
import pytest

import evoframe

pa, pl = pytest.importorskip("pyarrow"), pytest.importorskip("polars")
QUICK = {"max_terms": 6, "generations": 0, "population_size": 4, "random_state": 0}
FORMS = {
    "arrow": lambda table: table,
    "batch": lambda table: table.to_batches()[0],
    "polars": pl.from_arrow,
    "pandas on arrow": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
}


@pytest.fixture(scope="module")
def shifts():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "staff": pd.array(rng.integers(0, 9, 150), dtype="Int64"),
            "site": pd.Categorical(rng.choice(["1", "2", "3"], 150)),
            "open": pd.array(rng.random(150) < 0.5, dtype="boolean"),
            "when": pd.date_range("2020-03-01", periods=150, freq="7h", tz="America/New_York"),
        }
    )
    y = X["staff"] + 4 * (X["site"] == "2") + 3 * X["open"] + 5 * (X["when"].dt.hour == 3)
    X.loc[3] = None
    y = y.astype(float).rename("calls")
    return evoframe.ResponseSurfaceRegressor(**QUICK).fit(X, y), X, y


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("convert", FORMS.values(), ids=FORMS)
def test_they_fit_and_predict_as_pandas_does(shifts, convert):
    model, X, y = shifts
    assert any("hour(when)" in term for term in model.terms_)
    backwards = convert(pa.Table.from_pandas(X.iloc[:, ::-1]))
    assert np.array_equal(model.predict(backwards), model.predict(X))
    other = evoframe.ResponseSurfaceRegressor(**QUICK)
    other.fit(convert(pa.Table.from_pandas(X)), pl.Series("calls", y))
    assert (str(other), list(other.feature_names_in_)) == (str(model), list(X))


def test_a_lazy_table_is_to_be_collected(shifts):
    with pytest.raises(TypeError, match=r"Pass X\.collect\(\)"):
        shifts[0].predict(pl.from_pandas(shifts[1]).lazy())


def test_what_a_model_prints_fits_a_windows_console(trained, monkeypatch):
    model = trained("memetic-quantity")[0]
    assert "−" in model.summary()
    monkeypatch.setattr(sys, "stdout", console := io.TextIOWrapper(io.BytesIO(), "cp1252"))
    print(model, model.equation(), model.front_, model.coefficient_table(), flush=True)
    assert b"(age - 54)" in console.buffer.getvalue()
    assert b"std_error" in console.buffer.getvalue()


def test_the_names_of_hinges_fit_a_windows_console(monkeypatch):
    X = pd.DataFrame({"speed": np.arange(101.0)})
    model = evoframe.ResponseSurfaceRegressor(shapes=["hinge"], generations=0, random_state=0)
    model.fit(X, np.maximum(X["speed"] - 50, 0))
    monkeypatch.setattr(sys, "stdout", console := io.TextIOWrapper(io.BytesIO(), "cp1252"))
    print(model.terms_, *model.terms_, model.contributions(X), model.front_.to_string(), flush=True)
    assert console.buffer.getvalue().count(b"max(0, speed - 50)") >= 3
