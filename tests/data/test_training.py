import numpy as np
import pandas as pd
import pytest

from evoframe.data.grid import ReadOptions
from evoframe.data.roles import observation_date
from evoframe.data.training import Roles, TrainingData

pytestmark = pytest.mark.filterwarnings("ignore")

N = 60
RNG = np.random.default_rng(0)
X = RNG.normal(size=N).round(2)
LABELS = ["a", "b"] * (N // 2)
DAYS = pd.date_range("2024-01-01", periods=N)


@pytest.fixture
def load(write):
    def from_columns(columns, **roles):
        path = write(pd.DataFrame(columns).to_csv(index=False))
        return TrainingData(path, ReadOptions(), Roles(**roles))

    return from_columns


@pytest.mark.parametrize(
    ("name", "cells", "reason"),
    [
        ("instant", range(1, N + 1), "row counter"),
        ("n", [*range(20), *range(25, N + 5)], "row counter"),
        ("n", RNG.permutation(N), "identifier"),
        ("CustomerID", RNG.choice(10**6, N, replace=False), "identifier"),
        ("patient_id", np.arange(N) // 2, "group"),
        ("treatment_id", np.arange(N) % 3, None),
        ("day", range(1, N + 1), None),
        ("week_no", range(1, N + 1), None),
        ("Reynolds number", 100 * RNG.choice(10**4, N, replace=False), None),
        ("ticked", ["x", None, None] * 20, None),
        ("ref", [f"AB-{i}" for i in range(N)], "identifier"),
        ("ref", [f"{i:05}" for i in range(N)], "identifier"),
        ("remark", [f"came back on visit {i}, much better" for i in range(N)], "free text"),
        ("when", DAYS, None),
        ("when", DAYS.strftime("%d/%m/%Y"), None),
        ("when", [f"{1 + i % 12}/{1 + i // 12}/2024" for i in range(N)], "date"),
        ("when", DAYS.strftime("%b %d, %Y 10:30"), None),
        ("start_date", 45000 + RNG.integers(300, size=N), "date"),
        ("c", ["same"] * N, "constant"),
        ("c", [None] * N, "empty"),
        ("year", range(1960, 1960 + N), None),
        ("income", np.sort(RNG.choice(10**5, N, replace=False)), None),
        ("acid", RNG.choice(10**5, N, replace=False), None),
        ("band", RNG.choice(["10-19", "20-29"], N), None),
        ("month", DAYS.strftime("%B"), None),
    ],
)
def test_columns_are_judged(load, name, cells, reason):
    columns = {name: cells, "x": X, "y": LABELS}
    data = load(columns)
    assert data.set_aside.get(name) == reason
    assert (name in data.X) == (reason is None)
    assert reason is None or name in load(columns, keep=[name]).X


def test_a_count_that_is_the_only_input_is_kept(load):
    assert list(load({"t": range(N), "y": X}).X) == ["t"]


@pytest.mark.parametrize(
    ("y", "task", "doubtful"),
    [
        (LABELS, "classification", False),
        ([0, 1] * 30, "classification", False),
        ([0.5, 1.5] * 30, "classification", False),
        ([3, 4, 5, 6] * 15, "classification", True),
        (np.arange(N) % 15, "regression", True),
        (np.arange(N) ** 2, "regression", False),
        (X, "regression", False),
    ],
)
def test_the_task_is_inferred_and_a_doubt_names_its_flag(load, heard, y, task, doubtful):
    data, said = heard(load, {"x": X, "y": y})
    assert (data.task, "--task" in said) == (task, doubtful)


def test_rows_without_a_target_are_counted_and_labels_stay_whole(load, heard):
    data, said = heard(load, {"x": X, "y": [None, "NA", *[0, 1] * 29]})
    assert (data.n_without_target, data.X["x"][4], str(data.y[4])) == (2, X[2], "0")
    assert "2 rows with no target 'y' (lines 2, 3)" in said


def test_roles_take_names_in_any_case_positions_and_lists(load, heard):
    columns = {"Y": LABELS, "a,b": X, "c": [*X[1:], "oops"], "d": X, "g": [None, None, *LABELS[2:]]}
    data, said = heard(load, columns, target="y", ignore=["a,b", "3,c"], group="g")
    assert (list(data.X), data.y.name, data.groups.nunique()) == (["d"], "Y", 4)
    assert "oops" not in said


def test_keel_names_its_own_target(write):
    text = "@relation r\n@attribute c {p,q}\n@attribute x real\n@outputs c\n@data\np,.5\nq,.7\np,.1"
    assert TrainingData(write(text), ReadOptions(), Roles()).y.name == "c"


@pytest.mark.parametrize(
    ("y", "roles", "message"),
    [
        (LABELS, {"target": "outcom"}, "Did you mean 'outcome'"),
        (LABELS, {"ignore": ["outcome"]}, "is the target"),
        (LABELS, {"ignore": ["x"]}, "No inputs are left"),
        (LABELS, {"task": "regression"}, "holds 'a'"),
        (["a"] * N, {}, "is constant"),
        ([f"r{i}" for i in range(N)], {}, "identifiers.*--target"),
        (DAYS, {}, "dates.*--target"),
    ],
)
def test_mistakes_are_named(load, y, roles, message):
    with pytest.raises(ValueError, match=message):
        load({"x": X, "outcome": y}, **roles)


SUBSET = RNG.choice(3 * N, N, replace=False)


@pytest.mark.parametrize(
    "name",
    ["", "Unnamed: 0", "...1", "X", "V1", "_c0", "rownames", "row.names", "level_0", "index"],
)
@pytest.mark.parametrize("rows", [SUBSET, np.sort(SUBSET) + 1000])
def test_a_saved_index_is_set_aside(load, name, rows):
    assert list(load({name: rows, "x": X, "y": LABELS}).X) == ["x"]


@pytest.mark.parametrize("names", [("", "X"), ("X.1", "X"), ("...1", "...2"), ("", "Unnamed: 0")])
def test_a_table_saved_twice_loses_both_indexes(load, names):
    columns = {names[0]: range(1, N + 1), names[1]: SUBSET, "X1": X, "X2": X[::-1], "y": LABELS}
    assert list(load(columns).X) == ["X1", "X2"]


@pytest.mark.parametrize("index", [{"": SUBSET}, {"rownames": 1962 + SUBSET / 4}])
def test_an_index_is_no_input_even_if_there_is_no_other(load, index):
    with pytest.raises(ValueError, match=r"row index.*--keep"):
        load(index | {"y": LABELS})


@pytest.mark.parametrize("rows", [[*range(30)] * 2, [*SUBSET[:-1], SUBSET[0] + 0.1]])
def test_an_index_with_repeats_is_set_aside(load, rows):
    assert load({"": rows, "x": X, "y": LABELS}).set_aside == {"x1": "row index"}


@pytest.mark.parametrize(
    "columns",
    [
        {"X": SUBSET, "Y": SUBSET[::-1]},
        {"V1": SUBSET, "V2": X},
        {"weight": SUBSET, "x": X},
        {"index": SUBSET % 5, "row": SUBSET % 7},
        {"": np.abs(X), "x": X},
    ],
)
def test_inputs_that_resemble_an_index_stay(load, columns):
    assert not load(columns | {"y": LABELS}).set_aside


@pytest.mark.parametrize(
    ("leak", "y"),
    [
        (SUBSET, np.where(SUBSET < 70, "a", "b")),
        (np.where(X > 0, "sent", "kept"), [X[0] <= 0, *(X[1:] > 0)]),
        (np.exp(X), X),
    ],
)
def test_a_column_that_gives_the_target_away_is_named(load, heard, leak, y):
    noise = np.random.default_rng(1).normal(size=N)
    assert "by 'leak' alone" in heard(load, {"leak": leak, "noise": noise, "y": y})[1]
    assert "alone" not in heard(load, {"x": X + noise, "noise": noise, "y": y})[1]


def test_rows_sorted_by_their_target_are_no_leak(load, heard):
    assert not heard(load, {"flag": [0] * 58 + [1, 1], "x": X, "y": sorted(LABELS)})[1]


def test_rows_keep_their_lines_and_their_order_in_time(load):
    columns = {"day": DAYS.strftime("%d-%m-%Y"), "site_id": np.arange(N) % 4, "y": [None, *X[1:]]}
    data = load(columns, order_by="day")
    assert data.order.tolist() == DAYS[1:].tolist()
    assert (data.y.index[0], observation_date(data.X), data.groups) == (3, "day", None)
    for cells, message in [(LABELS, "holds 'a'"), ([1, None] * 30, "missing on lines 3, 5")]:
        with pytest.raises(ValueError, match=message):
            load({"day": cells, "x": X, "y": X}, order_by="day")


@pytest.mark.parametrize("name", ["run", "RunOrder", "StdOrder", "Std", "Trial"])
def test_the_run_numbers_of_a_small_experiment_are_set_aside(load, name):
    order = [3, 8, 1, 5, 2, 7, 6, 4]
    data = load({"heat": [150, 200] * 4, name: order, "rank": order[::-1], "y": X[:8]})
    assert data.set_aside == {name: "row counter"}


def test_the_coarsest_key_is_the_group_unless_another_is_chosen(load):
    columns = {"eye_id": np.arange(N) // 1.5, "Subject": np.arange(N) // 2, "x": X, "y": X[::-1]}
    data = load(columns)
    assert data.set_aside == {"eye_id": "identifier", "Subject": "group"}
    assert data.groups.nunique() == 30 and "'Subject', so it is the group" in data.notes[0]
    assert load(columns, keep=["Subject"]).groups.name == "eye_id"
    assert load(columns, group="eye_id").set_aside == {"eye_id": "group", "Subject": "identifier"}


def test_a_coded_target_is_missing_unless_it_is_kept(load):
    columns = {"x": X, "y": [-999, *[0, 1] * 29, -999]}
    data = load(columns)
    assert (data.n_without_target, set(data.y)) == (2, {0, 1})
    assert "-999 in 2 rows, read as missing" in data.notes[0]
    assert (load(columns, keep=["y"]).y.min(), load(columns, keep=["y"]).keep) == (-999, ["y"])


def test_the_date_of_observation_is_no_birth_date(load):
    born, hired = RNG.permutation(DAYS), RNG.permutation(DAYS - pd.Timedelta(days=900))
    assert observation_date(load({"date_of_birth": born, "y": X}).X) is None
    assert observation_date(load({"hired": hired, "dob": DAYS, "seen": born, "y": X}).X) == "seen"


def test_a_time_of_day_is_an_input(load):
    clock = [f"{hour % 24}:{hour:02}" for hour in range(N)]
    assert load({"at": clock, "y": X}).X["at"][27] == pd.Timedelta(hours=1, minutes=25)
