"""What `predict` may replace, and that its rows line up with the file's."""

from pathlib import Path

import openpyxl
import pandas as pd
import pytest

import evoframe

TABLE = pd.DataFrame({"x": range(20), "kind": ["a", "b"] * 10, "y": range(5, 65, 3)})


@pytest.fixture(scope="module")
def fitted():
    return evoframe.ResponseSurfaceRegressor(generations=0).fit(TABLE[["x", "kind"]], TABLE["y"])


@pytest.fixture(autouse=True)
def files(cli, fitted):
    TABLE.to_csv("train.csv", index=False)
    TABLE[["x", "kind"]].to_csv("new.csv", index=False)
    evoframe.save(fitted, "model.json")


def assert_kept(cli, name, flags=""):
    before = Path(name).read_bytes()
    ended = cli(f"predict model.json new.csv --out {name} {flags}")
    assert (ended.code, Path(name).read_bytes()) == (1, before)
    return " ".join(ended.err.split())


@pytest.mark.parametrize("name", ["p.csv", "p.tsv.gz", "p.xlsx", "p.json"])
def test_an_empty_file_and_earlier_predictions_are_replaced(cli, name):
    Path(name).touch()
    for flags in ("", "--copy x --interval", ""):
        assert cli(f"predict model.json new.csv --out {name} {flags}").code == 0


@pytest.mark.parametrize(
    "add",
    [
        lambda book: book.create_sheet("notes").append(["mine"]),
        lambda book: book.active.cell(1, 2, "checked"),
        lambda book: book.active.cell(5, 3, "odd"),
        lambda book: book.active.append(["=SUM(A2:A21)"]),
    ],
)
def test_predictions_that_were_added_to_need_overwrite(cli, add):
    cli("predict model.json new.csv --out p.xlsx")
    add(book := openpyxl.load_workbook("p.xlsx"))
    book.save("p.xlsx")
    assert "--overwrite" in assert_kept(cli, "p.xlsx")
    assert cli("predict model.json new.csv --out p.xlsx --overwrite").code == 0


def test_inputs_and_measured_results_are_never_replaced(cli):
    assert "already uses" in assert_kept(cli, "new.csv", "--overwrite")
    assert "measured results" in assert_kept(cli, "train.csv", "--overwrite")
    Path("later.csv").write_text("x,kind,y\n1,a,9\n")
    for name, code in [("train.csv", 1), ("copied.csv", 0), ("copied.csv", 0)]:
        assert cli(f"predict model.json later.csv --copy y --out {name} --overwrite").code == code
    cli("predict model.json new.csv --out p.csv")
    pd.read_csv("p.csv").assign(y=1.5)[["y", "prediction"]].to_csv("p.csv", index=False)
    assert "measured results" in assert_kept(cli, "p.csv", "--overwrite")


@pytest.mark.parametrize("odd", [",", "Total,", "lots,z", "7", "<1,a", "?,?", "about 5,a"])
@pytest.mark.parametrize("at", range(3))
def test_every_row_gets_its_prediction(cli, odd, at):
    rows = ["2,a", "10,b"]
    rows.insert(at, odd)
    found = cli("predict model.json -", stdin="\n".join(["x,kind", *rows])).table["prediction"]
    assert found.drop(at).tolist() == pytest.approx([11, 35], abs=0.01)
