import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from evoframe.estimators import TableEncoder


@pytest.fixture
def table():
    return pd.DataFrame(
        {
            "age": [20.0, 30.0, np.nan, 70.0, 40.0],
            "same": 3,
            "colour": ["red", "blue", None, "red", "green"],
            "empty": np.nan,
            "member": [True, False, True, True, False],
        }
    )


def test_passes_scikit_learns_checks():
    check_estimator(TableEncoder(), on_skip=None)


@pytest.mark.parametrize(
    ("scale", "reference"), [("standard", StandardScaler()), ("range", MinMaxScaler((-1, 1)))]
)
def test_numbers_are_scaled_as_scikit_learn_does(scale, reference):
    X = np.random.default_rng(0).lognormal(size=(50, 3))
    assert_allclose(TableEncoder(scale).fit_transform(X), reference.fit_transform(X), atol=1e-12)


def test_a_mixed_table_is_filled_and_one_hot(table):
    encoder = TableEncoder("range").set_output(transform="pandas")
    assert encoder.fit_transform(table).to_dict("list") == {
        "age": [-1, -0.6, -0.4, 1, -0.2],
        "colour=blue": [0, 1, 0, 0, 0],
        "colour=green": [0, 0, 0, 0, 1],
        "colour=red": [1, 0, 1, 1, 0],
        "member=True": [1, 0, 1, 1, 0],
    }
    assert list(encoder.groups_) == [0, 2, 2, 2, 4]
    assert encoder.input_kinds_["member"] == "category"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "recast",
    [
        lambda table: table.convert_dtypes(),
        lambda table: table.astype(object),
        lambda table: table.astype({"colour": "category", "member": "category"}),
        lambda table: table.to_numpy(),
        lambda table: table.to_numpy().tolist(),
        lambda table: table.astype(object).where(table.notna(), ""),
    ],
)
def test_the_container_and_dtypes_do_not_matter(table, recast):
    expected = TableEncoder().fit_transform(table)
    assert_array_equal(TableEncoder().fit_transform(recast(table)), expected)


def test_numbers_in_an_array_of_text_are_numbers():
    encoder = TableEncoder().fit(np.array([[1.5, "a"], [2.5, "b"], [4, "a"]]))
    assert encoder.input_kinds_ == {"x0": "number", "x1": "category"}


def test_columns_are_matched_by_name(table):
    encoder = TableEncoder().fit(table)
    shuffled = table.iloc[:, ::-1].assign(extra="?")
    assert_array_equal(encoder.transform(shuffled), encoder.transform(table))
    with pytest.raises(ValueError, match=r"lacks the column 'age'.*Did you mean 'Age'"):
        encoder.transform(table.rename(columns={"age": "Age"}))
    with pytest.raises(ValueError, match="repeats the column 'age'"):
        encoder.transform(pd.concat([table, table["age"]], axis=1))
    with pytest.warns(UserWarning, match="fitted order"):
        encoder.transform(table.to_numpy())


def test_numbered_columns_are_matched_by_number():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(9, 3)))
    encoder = TableEncoder().fit(X)
    assert_array_equal(encoder.transform(X[[2, 0, 1]]), encoder.transform(X))
    with pytest.raises(ValueError, match="lacks the column 'x1'"):
        encoder.transform(X.rename(columns={1: 7}))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("fitted", "arriving"),
    [
        ([1, 2, 3], [1.0, 2.0, 3.0]),
        ([1.0, 2.0, 3.0], ["1", "2.0", "3"]),
        (["007", "010", "2.50"], [7, 10, 2.5]),
        (["07", "7", "x"], ["07", 7, "x"]),
        ([False, True, True], ["FALSE", "true", "True"]),
        ([False, True, True], [0.0, 1.0, np.nan]),
    ],
)
def test_a_level_may_arrive_as_another_type(fitted, arriving):
    fitted = pd.DataFrame({"c": pd.Categorical(fitted)})
    encoder = TableEncoder().fit(fitted)
    assert_array_equal(encoder.transform(pd.DataFrame({"c": arriving})), encoder.transform(fitted))


def test_an_unseen_level_gets_the_training_mix(table):
    encoder = TableEncoder().fit(table)
    with pytest.warns(UserWarning, match="'colour'.*'pink'.*mix"):
        assert encoder.transform(table.assign(colour="pink"))[0, 1:4].tolist() == [0.25, 0.25, 0.5]


@pytest.mark.parametrize(("cell", "message"), [(np.inf, "infinity"), ("old", "'old'")])
def test_a_number_column_refuses_other_things(table, cell, message):
    with pytest.raises(ValueError, match=f"'age'.*{message}"):
        TableEncoder().fit(table).transform(table.assign(age=cell))


def test_rounded_centres_are_round():
    X = np.random.default_rng(0).normal([0, 54.3, 1000], [1, 0.5, 20], size=(2000, 3))
    encoder = TableEncoder("rounded").fit(X)
    assert not encoder.transform([[0, 54.3, 1000]]).any()


@settings(max_examples=30)
@given(
    st.lists(st.integers(0, 40), min_size=2, max_size=30),
    st.sampled_from([(1e-12, 0), (1e12, 0), (1, 1e9), (0.1, 0)]),
)
def test_rounded_encoding_ignores_units_and_offsets(values, change):
    X = np.array(values, dtype=float)[:, None]
    plain = TableEncoder("rounded").fit_transform(X)
    changed = TableEncoder("rounded").fit_transform(X * change[0] + change[1])
    assert_allclose(changed, plain, atol=1e-6)
    if len(set(values)) == 2:
        assert set(plain.ravel()) == {0, 1}
    elif plain.size:
        assert abs(plain.mean()) < 0.251
