"""What leaves the command line for other people and programs."""

import io
import re
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest

import evoframe
from evoframe.cli import main

QUICK = "--generations 0 --population 6 --folds 0 --out model.json"


@pytest.mark.parametrize(("flags", "level"), [("--interval", 0.9), ("--level 0.5", 0.5)])
def test_predict_writes_intervals_that_cover_their_share(cli, fit, people, flags, level):
    fit("--target income")
    table = cli(f"predict model.json people.csv {flags}").table
    assert list(table) == ["prediction", "low", "high"]
    inside = people["income"].between(table["low"], table["high"])
    assert inside.mean() == pytest.approx(level, abs=0.1)


def test_classes_have_no_interval(cli, fit):
    fit()
    ended = cli("predict model.json people.csv --interval")
    assert ended.code == 1 and "is for a quantity" in ended.err


def test_the_printed_coefficients_are_the_librarys(cli, people):
    fitted = cli(f"fit people.csv --target income --force noise {QUICK}").out
    assert "without shrinkage" in fitted and "centred as in the equation" in fitted
    table = evoframe.load("model.json").coefficient_table(0.8).set_index("term")
    shown = cli("show model.json --coefficients --level 0.8").out
    cells = re.search(r"^  noise +(.*)", shown, re.MULTILINE)[1].replace(" to ", " ").split()
    expected = table.loc["noise", ["estimate", "std_error", "low", "high", "in_equation"]]
    assert [float(cell) for cell in cells] == pytest.approx(expected.tolist(), rel=0.01)
    assert "80% interval" in shown and "as given" in shown


def test_separation_gets_a_message_and_no_number(cli, people):
    people.assign(bought=people["income"] > 2500).to_csv("split.csv", index=False)
    printed = cli(f"fit split.csv --shapes linear --degree 1 {QUICK}").out
    assert "Separation" in printed and re.search(r"income +– +– +–", printed)


@pytest.mark.parametrize(
    ("flags", "column"), [("", "prediction"), ("--probability-of yes", "probability_yes")]
)
def test_the_sql_gives_what_predict_gives(cli, fit, people, flags, column):
    fit("--threshold 0.3")
    expression = cli(f"show model.json --format sql {flags}").out
    with closing(sqlite3.connect(":memory:")) as database:
        people.to_sql("people", database)
        answers = [row[0] for row in database.execute(f"SELECT {expression} FROM people")]
    assert answers == pytest.approx(cli("predict model.json people.csv").table[column].tolist())


@pytest.mark.parametrize(
    ("flags", "cells"),
    [("", "income in B2, branch in D2"), ("--columns branch,income", "branch in A2, income in B2")],
)
def test_the_formula_fits_the_training_file_or_the_stated_sheet(cli, fit, flags, cells):
    fit("--ignore noise,member")
    ended = cli(f"show model.json --format excel {flags}")
    assert ended.out.startswith("=") and cells in ended.err
    assert set(re.findall(r"\b[A-Z]2\b", ended.out)) == set(re.findall(r"[A-Z]2", cells))


@pytest.mark.parametrize(
    "flags",
    [
        "--level 0.9",
        "--columns income",
        "--probability-of yes",
        "--coefficients --front",
        "--format sql --probability-of maybe",
    ],
)
def test_show_refuses_flags_that_it_would_ignore(cli, fit, flags):
    fit()
    assert cli(f"show model.json {flags}").code == 2


@pytest.mark.parametrize("name", ["people.parquet", "people.csv.gz", "people.csv.zip"])
def test_parquet_and_compressed_text_give_the_same_model(cli, fit, people, name):
    if name.endswith("parquet"):
        pytest.importorskip("pyarrow")
        people.to_parquet(name)
    else:
        people.to_csv(name, index=False)
    fit()
    expected = evoframe.load("model.json").equation()
    assert cli(f"fit {name} --json {QUICK}").json["model"]["equation"] == expected
    assert cli(f"predict model.json {name}").out == cli("predict model.json people.csv").out


def test_output_that_windows_would_encode_as_cp1252_is_utf8(cli, people, monkeypatch):
    with monkeypatch.context() as patch, Path("out.txt").open("wb") as file:
        patch.setattr(sys, "stdout", io.TextIOWrapper(file, "cp1252"))
        with pytest.raises(SystemExit) as ended:
            main(f"fit people.csv {QUICK}".split())
    assert ended.value.code == 0
    assert evoframe.load("model.json").equation() in Path("out.txt").read_text("utf-8")


def test_exports_know_the_markers_of_missing_values(cli, fit, people):
    fit("--missing=-5 --missing unknown --force income,branch")
    rows = people[:3].assign(income=["-5.0", "unknown", "2000"], branch=["unknown", "-5", ""])
    rows.to_csv("new.csv", index=False)
    expected = pytest.approx(cli("predict model.json new.csv").table["probability_yes"].tolist())
    expression, module = cli("show model.json --format sql --probability-of yes").out, {}
    with closing(sqlite3.connect(":memory:")) as database:
        rows.to_sql("t", database)
        assert [row[0] for row in database.execute(f"SELECT {expression} FROM t")] == expected
    exec(cli("show model.json --format python").out, module)
    assert [module["predict_proba"](row)[1] for row in rows.to_dict("records")] == expected
