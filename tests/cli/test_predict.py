import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import evoframe

QUICK = "--generations 0 --population 6 --folds 0 --out model.json"


@pytest.fixture
def expected(cli, fit):
    """What a model of people.csv, in which every input counts, predicts for that file."""
    fit("--model elm --hidden 10")
    return cli("predict model.json people.csv").table


def assert_predicts(ended, expected):
    assert_frame_equal(ended.table, expected.reset_index(drop=True))


def test_predictions_are_the_librarys_in_order(people, expected):
    model = evoframe.load("model.json")
    assert list(expected) == ["prediction", "probability_no", "probability_yes"]
    assert expected["prediction"].tolist() == model.predict(people).tolist()
    assert np.array_equal(expected.iloc[:, 1:], model.predict_proba(people))


def test_columns_match_by_name(cli, people, expected):
    other = people.drop(columns=["id", "bought"]).iloc[:, ::-1].assign(extra="x")
    text = other.rename(columns=str.upper).to_csv(index=False, sep="\t")
    assert_predicts(cli("predict model.json -", stdin=text), expected)


@pytest.mark.parametrize("branch", ["007", "012", "120"])
def test_one_row_is_read_as_in_fitting_even_after_a_spreadsheet(cli, people, expected, branch):
    row = people[people["branch"] == branch][:1]
    mangled = row.assign(branch=int(branch), member=row["member"].str.upper())
    for table in (row, mangled):
        assert_predicts(
            cli("predict model.json -", stdin=table.to_csv(index=False)), expected.loc[row.index]
        )


@pytest.mark.parametrize(("thousands", "decimal"), [",.", ".,"])
def test_a_lone_thousands_mark_is_read_as_in_fitting(cli, people, thousands, decimal):
    table = people[["income", "noise", "bought"]]
    written = table.assign(income=[f"{n:,}".replace(",", thousands) for n in table["income"]])
    written.to_csv("local.csv", sep=";", decimal=decimal, index=False)
    cli(f"fit local.csv --model elm --hidden 10 {QUICK}")
    ended = cli("predict model.json -", stdin=f"income;noise\n1{thousands}234;1\n")
    assert not ended.err
    assert_predicts(ended, cli("predict model.json -", stdin="income,noise\n1234,1\n").table)


def test_a_missing_marker_is_remembered(cli, fit):
    fit("--model elm --hidden 10 --missing -999 --ignore branch,member")
    table = cli("predict model.json -", stdin="income,noise\n-999,1\n,1\n").table
    assert table.iloc[0].tolist() == table.iloc[1].tolist()


def test_without_a_header_the_target_may_be_there_or_not(cli, people):
    table = people[["bought", "income", "noise", "id"]]
    table.to_csv("bare.csv", index=False, header=False)
    cli(f"fit bare.csv --target 1 --model elm --hidden 10 {QUICK}")
    whole = cli("predict model.json bare.csv").table
    for columns in (["income", "noise", "id"], ["income", "noise"]):
        text = table[columns][:1].to_csv(index=False, header=False)
        assert_predicts(cli("predict model.json -", stdin=text), whole[:1])


def test_gaps_strays_and_new_levels_each_get_a_row_and_a_word(cli, expected):
    text = "income,noise,branch,member\n,NA,?,\n,,,\nlots,1,999,true\n"
    ended = cli("predict model.json -", stdin=text)
    assert len(ended.table) == 3
    assert "'lots' on line 4" in ended.err and "'999'" in ended.err


def test_out_copy_and_json(cli, expected):
    assert cli("predict model.json people.csv --copy id,branch --out p.csv").out == ""
    assert Path("p.csv").read_text().startswith("id,branch,prediction,")
    assert_frame_equal(pd.DataFrame(cli("predict model.json people.csv --json").json), expected)


def test_a_label_cannot_become_a_formula(cli, people):
    people.replace({"yes": "=1+1", "no": 'a"b'}).to_csv("odd.csv", index=False)
    cli(f"fit odd.csv {QUICK}")
    assert set(cli("predict model.json odd.csv").table["prediction"]) == {"'=1+1", 'a"b'}


def test_a_model_from_python_predicts_a_named_set_and_a_bare_array(cli):
    X, y = evoframe.load_dataset("diabetes")
    np.savetxt("bare.txt", X)
    for inputs, source in ((X, "diabetes"), (X.to_numpy(), "bare.txt")):
        model = evoframe.ResponseSurfaceRegressor(generations=1, population_size=6).fit(inputs, y)
        evoframe.save(model, "model.json")
        table = cli(f"predict model.json {source}").table
        assert table.to_dict("list") == {"prediction": model.predict(inputs).tolist()}


@pytest.mark.parametrize(
    ("line", "stdin", "message"),
    [
        ("model.json -", "incme,noise,branch,member\n1,1,007,true", "'income'.*mean 'incme'"),
        ("model.json -", "900,1,007,true", "no column names"),
        ("model.json people.csv --out people.csv", "", "already uses"),
        ("model.json people.csv --out model.json", "", "already uses"),
        ("people.csv model.json", "", "not an evoframe model"),
        ("absent.json people.csv", "", "Cannot read the model"),
    ],
)
def test_mistakes(cli, expected, line, stdin, message):
    ended = cli(f"predict {line}", stdin=stdin)
    assert (ended.code, ended.out) == (1, "")
    assert all(part in ended.err for part in message.split(".*"))


def test_a_damaged_record_of_the_training_file_is_refused(cli, expected):
    document = json.loads(Path("model.json").read_text())
    document["training_file"]["decimal_marks"] = {"income": 5}
    Path("model.json").write_text(json.dumps(document))
    assert "damaged model file" in cli("predict model.json people.csv").err


def test_the_stored_format_still_opens(cli):
    model = Path(__file__).parents[1] / "fixtures" / "model-from-fit-v1.json"
    ended = cli("predict", model, "-", stdin="x\n1.234\n")
    assert ended.table["prediction"].tolist() == pytest.approx([2468])


@pytest.mark.parametrize("kept", [["income"], ["member", "income"]])
def test_columns_that_the_equation_does_not_use_may_be_absent(cli, fit, people, kept):
    fit("--max-terms 2")
    whole = cli("predict model.json people.csv").table
    ended = cli("predict model.json -", stdin=people[kept].to_csv(index=False))
    assert_predicts(ended, whole)
    assert "'noise', 'branch'" in ended.err and "does not use" in ended.err
    ended = cli("predict model.json -", stdin=people[["noise", "member"]].to_csv(index=False))
    assert ended.code == 1 and "lacks the column 'income', which" in ended.err


def test_a_column_that_only_the_intervals_use_is_needed_for_them(cli):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.uniform(0, 9, 600), "noisy": np.tile(["no", "yes"], 300)})
    table["y"] = 5 * table["x"] + rng.normal(0, np.tile([0.1, 3], 300))
    table.to_csv("rows.csv", index=False)
    cli(f"fit rows.csv --max-terms 2 {QUICK}")
    assert len(cli("predict model.json -", stdin="x\n1\n").table) == 1
    assert "lacks the column 'noisy'" in cli("predict model.json - --interval", stdin="x\n1\n").err


@pytest.mark.parametrize("flags", ["--interval 0.5", "--interval=.5", "--interval --level 0.5"])
def test_the_share_may_follow_the_interval_flag(cli, fit, people, flags):
    fit("--target income")
    ends = cli(f"predict {flags} model.json people.csv").table[["low", "high"]]
    assert np.allclose(ends, evoframe.load("model.json").predict_interval(people, 0.5))
