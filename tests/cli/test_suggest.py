from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from evoframe import suggest
from evoframe.space import Real

ASK = "suggest runs.csv --target strength --maximize"


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def strength(runs):
    return 90 - (runs["heat"] - 163) ** 2 / 100 - (runs["time"] - 4) ** 2


@pytest.fixture
def runs(rng, tmp_path):
    table = pd.DataFrame({"heat": rng.integers(100, 200, 14), "time": rng.uniform(1, 9, 14)})
    table = table.round(1).assign(strength=strength)
    table.to_csv(tmp_path / "runs.csv", index=False)
    return table


def test_suggestions_are_new_good_in_range_and_rounded_as_the_sheet(cli, runs):
    ahead = cli(f"{ASK} -n 4").table
    assert ahead.columns.tolist() == ["heat", "time", "strength"] and set(ahead["strength"]) == {""}
    assert len(pd.concat([runs, ahead]).drop_duplicates(["heat", "time"])) == 18
    assert strength(ahead).max() > 89.7
    for name, decimals in (("heat", 0), ("time", 1)):
        assert ahead[name].between(runs[name].min(), runs[name].max()).all()
        assert ahead[name].round(decimals).equals(ahead[name])


def test_rows_without_a_result_are_not_suggested_again(runs):
    first = suggest(runs, "strength", 3, maximize=True)
    assert first.equals(suggest(runs, "strength", 3, maximize=True))
    second = suggest(pd.concat([runs, first]), "strength", 3, maximize=True)
    assert len(pd.concat([first, second]).drop_duplicates()) == 6


def test_a_sheet_as_people_keep_it_gives_the_same(cli, runs):
    plain = cli(ASK).out
    kept = runs.assign(day=pd.date_range("2024-01-13", periods=14), notes=["odd", *[""] * 13])
    kept.set_axis(range(1, 15)).to_csv("runs.csv", sep=";", decimal=",", index_label="batch")
    ended = cli(ASK)
    assert ended.out == plain
    assert all(f"Set aside {name!r}" in ended.err for name in ("batch", "day", "notes"))


def test_day_numbers_and_a_row_of_sums_change_nothing(runs):
    runs = runs.assign(salt=["A", "B"] * 7, strength=runs["strength"][:-1])
    sums = runs[["heat", "time"]].sum().to_frame().T
    with pytest.warns(UserWarning, match="Set aside 'date'|Left out 1 row"):
        ahead = suggest(pd.concat([runs.assign(date=range(45304, 45318)), sums]), "strength", 2)
    assert ahead.equals(suggest(runs, "strength", 2))


def test_a_total_below_the_sheet_is_no_experiment(cli, runs):
    plain = cli(ASK).out
    pd.concat([runs, runs.sum().round(6).to_frame().T]).to_csv("runs.csv", index=False)
    assert cli(ASK).out == plain


def test_failed_experiments_are_avoided(cli):
    Path("runs.csv").write_text(
        "heat,strength\n100,10\n120,20\n140,30\n160,FAILED\n170,failed\n180,failed\n200,failed\n"
    )
    ended = cli(f"{ASK} -n 2")
    assert ended.table["heat"].max() < 160 and not ended.err


def test_bounds_widen_narrow_and_hold(cli, runs):
    runs.assign(salt=["A", "B"] * 7).to_csv("runs.csv", index=False)
    ended = cli(f"{ASK} -n 2 --bounds time=5,12.25 --bounds salt=B")
    assert ended.table["time"].between(5, 12.25).all() and set(ended.table["salt"]) == {"B"}
    assert "Left out" in ended.err
    Path("space.py").write_text(
        "from evoframe.space import Real\nSPACE = {'heat': Real(300, 400, step=25)}"
    )
    assert set(cli(f"{ASK} -n 2 --bounds space.py:SPACE").table["heat"] % 25) == {0}


def test_a_study_begins_with_no_rows():
    bounds = {"value": Real(1e-3, 1, log=True), "salt": ["A", "B"]}
    ahead = suggest(pd.DataFrame(columns=[*bounds, "y"]), "y", 6, bounds=bounds)
    assert len(ahead.drop_duplicates()) == 6 and ahead["value"].between(1e-3, 1).all()


def test_a_small_space_runs_out():
    table = pd.DataFrame({"a": ["x", "x", "y", "y"], "b": [0, 1, 0, 0], "y": [1, 2, 3, np.nan]})
    with pytest.warns(UserWarning, match="Only 1 "):
        assert suggest(table, "y", 3)[["a", "b"]].to_numpy().tolist() == [["y", 1]]


def test_measured_results_are_never_replaced(cli, runs):
    assert cli(f"{ASK} --out next.csv").code == cli(f"{ASK} --out next.csv").code == 0
    pd.read_csv("next.csv").assign(strength=88).to_csv("next.csv", index=False)
    for name in ("next.csv", "runs.csv"):
        before = Path(name).read_bytes()
        assert cli(f"{ASK} --out {name} --overwrite").code == 1
        assert Path(name).read_bytes() == before


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--target strenght", "Did you mean 'strength'"),
        ("--bounds 1,2", "name the column"),
        ("--bounds haet=1,2", "Did you mean 'heat'"),
        ("--bounds heat=200,100", "low ≤ high"),
        ("--ignore heat,time", "No setting varies"),
    ],
)
def test_bad_input_is_named(cli, runs, flags, message):
    ended = cli(f"{ASK} {flags}")
    assert ended.code and message in ended.err


def test_results_that_are_text_are_refused(runs):
    with pytest.raises(ValueError, match="must be a number"):
        suggest(runs.assign(strength="good"), "strength")
