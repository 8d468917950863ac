"""Finding the table among notes, and reading a long one as a short one is read."""

import csv
import io
import itertools

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from evoframe import read_table
from evoframe.data import text
from evoframe.data.grid import ReadOptions
from evoframe.data.read import read_grid

NAMES = ["day", "site", "temp", "rain"]
ABOVE = [
    [],
    [["Weather report 2024"], []],
    [["Station:", "Shed"], ["Latitude:", "52.1"]],
    [*([f"Setting{letter}", 3] for letter in "abcdefghijklmnopqrstuvwxyz"), []],
    [["latitude", "longitude", "height", "offset", "zone"], [52.5, 13.4, 38, 0, "GMT"]],
    [["Site", "Owner", "Height", "Area"], ["Shed", "Farm", 120, 7]],
    [["TOA5", "Shed", "CR300", 77, "Std.1", "CPU:shed.CR3"]],
    [["# Shed log"], ["# made by hand; checked"]],
]
UNITS = [[], [["", "", "°C", "mm"]], [["TS", "", "Deg C", "mm"], ["", "", "Avg", "Tot"]]]
BELOW = [
    [],
    [["Source: our own survey"]],
    [["END OF DATA"]],
    [[], ["Legend"], ["M", "Missing"], ["E", "Estimated"]],
    [[], ["temp", "air at noon"], ["rain", "since yesterday"]],
]


def days(n):
    rng = np.random.default_rng(n)
    when = pd.date_range("2024-01-01", periods=n).strftime("%F")
    columns = when, np.resize(["north", "south"], n), rng.normal(9, 5, n).round(2), range(n)
    return [[*row] for row in zip(*columns, strict=True)]


def saved(rows, separator=","):
    csv.writer(content := io.StringIO(), delimiter=separator, lineterminator="\n").writerows(rows)
    return io.StringIO(content.getvalue())


@settings(max_examples=25)
@given(*map(st.sampled_from, (ABOVE, ["", "#", "# "], UNITS, BELOW, ",;\t")), st.booleans())
def test_the_table_is_found_among_notes(above, mark, units, below, separator, padded):
    rows = [*above, [mark + NAMES[0], *NAMES[1:]], *units, *days(12), *below, ["# end"]]
    rows = [row + [""] * (6 - len(row)) * padded for row in rows]
    with pytest.warns(UserWarning, match="Skipped") as said:
        table = read_table(saved(rows, separator))
    assert_frame_equal(table, read_table(saved([NAMES, *days(12)])))
    assert len(said) == 1 + bool(above) + bool(units)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("at", [0, 5, 11])
@pytest.mark.parametrize(
    "row", [["2025-01-01", "north"], ["soon", "west", "broken", 3], ["", "", "", 4], ["2025-01-01"]]
)
def test_untidy_rows_stay_rows(row, at):
    rows = days(12)
    rows[at] = row
    table = read_table(saved([NAMES, *rows]))
    assert (list(table), len(table)) == (NAMES, 12)


@pytest.mark.parametrize(
    "change",
    [
        lambda row: row,
        lambda row: row[:3],
        lambda row: [""] * 4,
        lambda row: NAMES,
        lambda row: ["# a comment"],
        lambda row: [*row[:3], "lots"],
        lambda row: [*row[:2], "inf", "NA"],
        lambda row: [row[0], "two\nlines", "1,5", "$4"],
        lambda row: ["", "NA", "<1", "007"],
    ],
)
def test_pandas_reads_a_long_table_as_we_do(change, heard, monkeypatch):
    rows = [["Title"], NAMES, *days(600), [], ["Source: our own survey"]]
    rows[381] = change(rows[381])
    quick = heard(read_table, saved(rows))
    monkeypatch.setattr(text._Delimited, "parse", lambda *_: None)
    plain = heard(read_table, saved(rows))
    assert_frame_equal(quick[0], plain[0])
    assert quick[1] == plain[1]


def test_the_first_sheet_with_a_table_wins_and_its_errors_are_reported(heard):
    book = openpyxl.Workbook()
    book.active.append(["About this workbook"])
    for name, rows in {"Small": [*days(4), ["", "", "#DIV/0!", 1]], "Large": days(50)}.items():
        sheet = book.create_sheet(name)
        for row in [NAMES, *rows]:
            sheet.append(row)
    book.save(content := io.BytesIO())
    table, said = heard(read_table, io.BytesIO(content.getvalue()))
    assert len(table) == 5 and "'#DIV/0!' on line 6" in said


def dates(cells, name="when"):
    return read_table(saved([[name, "n"], *([cell, 0.5] for cell in cells)]))[name]


@pytest.mark.filterwarnings("ignore:In column")
@pytest.mark.parametrize(
    ("start", "step", "form"),
    [
        ("2023-12-20", "D", "%Y%m%d"),
        ("2023-12-20 08:30", "D", "%d%b%Y:%H:%M:%S"),
        ("2019-01-01", "MS", "%d/%m/%Y"),
        ("2019-01-01", "MS", "%m/%d/%Y"),
        ("2019-01-01", "QS", "%d/%m/%y"),
        ("1950-01-13", "1100D", "%d/%m/%y"),
        ("1930-01-13", "700D", "%d-%b-%y"),
    ],
)
def test_a_series_of_dates(start, step, form):
    expected = pd.date_range(start, periods=26, freq=step)
    assert dates(expected.strftime(form).str.upper()).tolist() == expected.tolist()


@pytest.mark.filterwarnings("ignore:In column")
def test_nobody_is_born_in_the_future():
    assert dates(["13/05/41", "01/02/99"], "birth date").dt.year.tolist() == [1941, 1999]


def test_large_numbers_are_no_dates():
    assert dates([20240131, 19876543, 20451999, 31000000]).dtype.kind == "i"


def test_a_date_takes_the_time_beside_it():
    table = read_table(saved([["date", "time"], ["2024-03-01", "8:30"], ["2024-03-02", "1:05 pm"]]))
    assert table["date"].astype(str).tolist() == ["2024-03-01 08:30:00", "2024-03-02 13:05:00"]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("names", "lines"),
    [(["x"], ["?", "5", "", "abc", "1 2"]), (["x", "k"], ["?,?", "5,a", ",", "abc,d", "7", "-,-"])],
)
def test_a_file_to_predict_keeps_every_row(names, lines):
    for first, last in itertools.product(lines, filter(None, lines)):
        rows = first, lines[(lines.index(first) + lines.index(last)) % len(lines)], last
        grid = read_grid(io.StringIO("\n".join([",".join(names), *rows])), ReadOptions(), names)
        assert (grid.names, len(grid.cells)) == (names, 3), rows
