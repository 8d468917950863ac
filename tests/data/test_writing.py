import zipfile

import openpyxl
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from evoframe.data import write
from evoframe.data.write import write_table

TABLE = pd.DataFrame({"city": ["Köln", "a,b\tc", None], "n": [1, 2, 3], "p": [0.25, None, -1.5]})
RISKY = pd.DataFrame({"=name": pd.Categorical(["=1+1", "#N/A", "-5", "@x", "007", "a\rb\x01"])})
READERS = {
    "p.csv": pd.read_csv,
    "p": pd.read_csv,
    "P.TSV": pd.read_table,
    "p.xlsx": lambda path: pd.read_excel(path, engine="openpyxl"),
    "p.parquet": pd.read_parquet,
    "p.tsv.gz": pd.read_table,
    **{f"p.csv.{ending}": pd.read_csv for ending in ("gz", "bz2", "xz", "zip")},
}


@pytest.mark.parametrize("name", READERS)
def test_a_file_is_what_its_name_says(name, tmp_path):
    write_table(TABLE.set_axis([7, 7, 2]), tmp_path / name)
    assert_frame_equal(READERS[name](tmp_path / name).fillna(pd.NA), TABLE.fillna(pd.NA))
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_an_archive_names_its_file(tmp_path):
    write_table(TABLE, tmp_path / "p.zip")
    assert zipfile.ZipFile(tmp_path / "p.zip").namelist() == ["p.csv"]


def test_text_is_never_a_formula(tmp_path):
    write_table(RISKY, tmp_path / "p.xlsx")
    cells = openpyxl.load_workbook(tmp_path / "p.xlsx").active["A"]
    assert {cell.data_type for cell in cells} == {"s"}
    assert [cell.value for cell in cells[:6]] == ["=name", "=1+1", "#N/A", "-5", "@x", "007"]
    write_table(RISKY, tmp_path / "p.csv")
    written = pd.read_csv(tmp_path / "p.csv", dtype=str, keep_default_na=False)
    assert written["'=name"].tolist() == ["'=1+1", "#N/A", "-5", "'@x", "007", "a\rb\x01"]


@pytest.mark.parametrize("name", ["p.xls", "p.ods", "p.json", "p.xlsx.gz", "p.tar.gz", "p.csv.zst"])
def test_other_formats_are_refused(name, tmp_path):
    with pytest.raises(ValueError, match=f"{name}. End the name in .csv"):
        write_table(TABLE, tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_a_table_too_long_for_a_sheet_leaves_the_old_file(tmp_path, monkeypatch):
    monkeypatch.setattr(write, "_SHEET_ROWS", 2)
    (tmp_path / "p.xlsx").write_text("old")
    with pytest.raises(ValueError, match="at most 2 rows"):
        write_table(TABLE, tmp_path / "p.xlsx")
    assert (tmp_path / "p.xlsx").read_text() == "old"
