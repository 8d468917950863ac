"""Labels, column names and values as they come from real analyses."""

import numpy as np
import pandas as pd
import pytest

from evoframe import ResponseSurfaceClassifier, ResponseSurfaceRegressor
from evoframe.estimators import TableEncoder

x, z = np.random.default_rng(0).normal(size=(2, 80))
X = pd.DataFrame({"x": x, "z": z})


def fitted(X, y, kind=ResponseSurfaceClassifier):
    return kind(generations=0, random_state=0).fit(X, y)


def test_nan_in_a_list_of_words_is_not_a_class():
    with pytest.raises(ValueError, match="1 of its rows have no target"):
        fitted(X, [np.nan, *np.where(x > 0, "a", "b")[1:].tolist()])


def test_a_list_of_mixed_labels_keeps_their_types():
    model = fitted(X, [1 if value > 0 else "none" for value in x])
    assert model.predict(pd.DataFrame({"x": [2, -2], "z": 0})).tolist() == [1, "none"]


@pytest.mark.parametrize("dicts", [X.to_dict("list"), X.to_dict("records")])
def test_dicts_are_pointed_to_a_data_frame(dicts):
    with pytest.raises(TypeError, match=r"Pass pandas\.DataFrame"):
        fitted(dicts, x > 0)


DAYS = pd.to_datetime(np.where(x > 0, "2020-01-01", "2021-06-01"))


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame({7: x, 5: z}),
        pd.DataFrame({0.5: x, 1.5: z}),
        pd.DataFrame({("a", "b"): x, ("a", "c"): z}),
        X.assign(x=pd.Categorical(DAYS)),
        X.assign(x=pd.Categorical(DAYS - DAYS.min())),
    ],
    ids=["integers", "floats", "two levels", "dates", "durations"],
)
def test_generated_python_reads_the_training_table_s_own_rows(table):
    model, module = fitted(table, 3 * (x > 0) + z, ResponseSurfaceRegressor), {}
    exec(model.equation("python"), module)
    for rows in (table.to_dict("records"), [row for _, row in table.iterrows()]):
        assert [*map(module["predict"], rows)] == pytest.approx(model.predict(table))


def test_dates_as_categories_match_in_any_unit():
    encoder = TableEncoder().fit(pd.DataFrame({"day": pd.Categorical(DAYS.as_unit("s"))}))
    encoded = encoder.transform(pd.DataFrame({"day": DAYS.as_unit("ns")}))
    assert encoded[:, 0].tolist() == (x <= 0).tolist()


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_fractional_levels_match_in_either_precision(dtype):
    levels = np.resize([0.1, 0.7, 1.3], 80)
    table = X.assign(x=pd.Categorical(levels.astype(dtype)))
    model, module = fitted(table, 5 * (levels == 0.7) + z, ResponseSurfaceRegressor), {}
    exec(model.equation("python"), module)
    for other in (levels, levels.astype("float32")):
        rows = X.assign(x=other)
        expected = pytest.approx(5 * (levels == 0.7) + z, abs=1e-6)
        assert [*map(module["predict"], rows.to_dict("records"))] == expected
        assert model.predict(rows) == expected
