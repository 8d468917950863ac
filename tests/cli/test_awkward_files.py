"""Spreadsheets whose columns say something, but not in the plainest way."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

QUICK = "--folds 0 --generations 0 --population 6"
x = np.random.default_rng(0).normal(size=40).round(2)
UNITS = [f"{70 + 10 * value:.1f} kg" for value in x]
TICKS = np.where(x > 0, "X", "")


def write(**columns):
    pd.DataFrame(columns).to_csv("data.csv", index=False)


def test_a_lone_missing_cell_keeps_its_row(cli):
    write(x=x, y=2 * x)
    cli(f"fit data.csv {QUICK} --out model.json")
    write(x=[np.nan, 1, np.nan, 1.5, np.nan])
    usual = 2 * np.median(x)
    predicted = cli("predict model.json data.csv").table["prediction"]
    assert predicted.tolist() == pytest.approx([usual, 2, usual, 3, usual])


def test_an_empty_line_in_one_column_is_a_row(cli):
    write(x=x, y=2 * x)
    cli(f"fit data.csv {QUICK} --out model.json")
    Path("new.csv").write_text("x\n1\n\n1.5\n\n")
    ended = cli("predict model.json new.csv")
    assert ended.table["prediction"].tolist() == pytest.approx([2, 2 * np.median(x), 3])


def test_none_among_numbers_can_be_a_class(cli):
    write(x=x, stage=np.select([x > 0.5, x > -0.5], ["2", "1"], "None"))
    result = cli(f"fit data.csv {QUICK} --json --categories stage").json
    assert result["model"]["classes"] == ["1", "2", "None"]


@pytest.mark.parametrize(("cells", "remedy"), [(UNITS, "Move the unit"), (TICKS, "write a word")])
def test_a_column_that_needs_rewriting_gets_its_remedy(cli, cells, remedy):
    write(odd=cells, x=x, y=2 * x)
    as_input = cli(f"fit data.csv {QUICK} --json")
    assert ("odd" in as_input.json["model"]["inputs"]) == (cells is TICKS)
    assert cells is TICKS or remedy in as_input.err
    as_target = cli(f"fit data.csv {QUICK} --target odd")
    assert as_target.code == 1
    assert remedy in as_target.err


def test_keep_is_not_offered_for_constant_inputs(cli):
    write(a=1, b="same", y=x)
    ended = cli("fit data.csv")
    assert (ended.code, "--keep" in ended.err) == (1, False)


def test_a_sheet_of_a_text_file_is_not_passed_over_in_silence(cli):
    write(x=x, y=2 * x)
    assert "--sheet has no effect" in cli(f"fit data.csv {QUICK} --sheet 2").err


@pytest.mark.parametrize(
    "line",
    [
        "fit iris --method paper --max-terms 3",
        "fit iris --model elm --method paper --fairness 2",
        "show model.json --front --precision 3",
    ],
)
def test_flags_that_exclude_each_other_are_wrong_usage(cli, line):
    assert cli(line).code == 2


def test_dates_are_inputs_and_new_rows_are_read_in_the_order_of_fitting(cli):
    days = pd.date_range("2024-01-01", periods=40, freq="3D")
    write(day=days.strftime("%d/%m/%Y"), x=x, y=3 * np.arange(40) + x)
    fitted = cli("fit data.csv --folds 0 --generations 0 --json --out model.json").json
    assert fitted["model"]["inputs"] == {"day": "date", "x": "number"}
    for cell in ("01/02/2024", "2024-02-01"):
        write(day=[cell], x=[0])
        predicted = cli("predict model.json data.csv").table["prediction"]
        assert predicted.tolist() == pytest.approx([31], abs=0.5)


def test_new_dates_of_unknown_order_are_refused(cli):
    write(day=pd.date_range("2024-01-01", periods=40), y=np.arange(40) + x)
    cli(f"fit data.csv {QUICK} --out model.json")
    write(day=["01/02/2024"], note=["new"])
    ended = cli("predict model.json data.csv")
    assert (ended.code, "could be swapped" in ended.err) == (1, True)


@pytest.mark.parametrize("line", ["fit", "predict model.json"])
def test_a_missing_file_argument_is_wrong_usage(cli, line):
    assert cli(line).code == 2
