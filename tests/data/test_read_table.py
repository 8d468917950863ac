import csv
import datetime
import gzip
import io
import math
import unicodedata

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from evoframe import read_table
from evoframe.data.cells import to_number

CLEAN = """\
age,income,city,code,outcome
31,52000.5,Köln,007,yes
45,1250.25,New York,012,no
28,,Köln,120,yes
52,-870.75,Málaga,007,no
39,61000.5,New York,012,yes
61,999.5,Málaga,120,no
"""
HEADER, BODY = CLEAN.split("\n", 1)
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def read(text, **options):
    return read_table(io.StringIO(text), **options)


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    content = io.BytesIO()
    book.save(content)
    return io.BytesIO(content.getvalue())


def test_a_clean_file_reads_without_a_word(heard):
    table, said = heard(read, CLEAN)
    assert not said
    assert table["age"].tolist() == [31, 45, 28, 52, 39, 61]
    assert table["income"].isna().tolist() == [False, False, True, False, False, False]
    assert table["code"].tolist() == ["007", "012", "120"] * 2
    assert table.dtypes.astype(str).tolist() == ["int64", "float64", *["category"] * 3]


SAVED = {
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "UTF-16 without a mark": CLEAN.encode("utf-16-be"),
    "the end of a file in DOS": CLEAN + "\x1a",
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "pipes": CLEAN.replace(",", "|"),
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("52000", "52.000").replace("1250", "1.250"),
    "thousands spaces": EUROPEAN.replace("52000", "52\xa0000").replace("1250", "1 250"),
    "thousands commas": CLEAN.replace("52000.5", '"52,000.5"'),
    "currency": CLEAN.replace("999.5", "$999.50").replace("-870.75", "($870.75)"),
    "minus sign": CLEAN.replace("-", "−"),
    "Excel's hint": "sep=;\n" + EUROPEAN,
    "spaces": CLEAN.replace(",", " , "),
    "space before a quote": CLEAN.replace("New York", ' "New York"'),
    "question mark": CLEAN.replace(",,", ",?,"),
    "NA": CLEAN.replace(",,", ",NA,"),
    "empty rows": "\n" + CLEAN.replace("\n28", "\n\n,,,,\n  \n28") + ",,,,\n\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "empty first column": "," + CLEAN.replace("\n", "\n,"),
    "code fence": f"```csv\n{CLEAN}```\n",
}
REPAIRED = {
    "title": ("Survey of 2024\n\n" + CLEAN, "line 1 "),
    "title with a comma": ("Survey, second wave\n" + CLEAN, "line 1 "),
    "padded title": ("Survey;;;;\n;;;;\n" + EUROPEAN, "line 1 "),
    "export details": ("Exported:,2024-01-31\nRows:,6\n\n" + CLEAN, "lines 1, 2 "),
    "comments": ("# made by hand, twice\n" + CLEAN, "line 1 "),
    "group names": ("Person,,Place,,\n" + CLEAN, "line 1 "),
    "units": (f"{HEADER}\nyears,EUR,,,\n{BODY}", "line 2 "),
    "no units": (f"{HEADER}\n-,-,,,\n{BODY}", "line 2 "),
    "total": (CLEAN + "Total,114380,,,\n", "line 8 "),
    "footnote": (CLEAN + "\nSource: our own survey\n", "line 9 "),
    "header again": (CLEAN.replace("\n52,", f"\n{HEADER}\n52,"), "line 5"),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it_reads_as_the_clean_one(form, write, heard):
    table, said = heard(read_table, write(SAVED[form]))
    assert_frame_equal(table, read(CLEAN))
    assert not said


@pytest.mark.parametrize("form", REPAIRED)
def test_lines_that_are_no_data_are_skipped_and_named(form, heard):
    text, place = REPAIRED[form]
    table, said = heard(read, text)
    assert_frame_equal(table, read(CLEAN))
    assert f"Skipped {place}" in said


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("text", "names", "n_rows"),
    [
        (BODY, ["x1", "x2", "x3", "x4", "x5"], 6),
        ("A title\n" + BODY, ["x1", "x2", "x3", "x4", "x5"], 6),
        ("1,2,3\n4,5,6\n7,8,9\n10,11,12\n", ["x1", "x2", "x3"], 4),
        ("1.5,red\n", ["x1", "x2"], 1),
        ("a,b\n1,2\n", ["a", "b"], 1),
        ("red,yes\nblue,no\nred,no\nblue,yes\n", ["x1", "x2"], 4),
        ("colour,ok\nred,yes\nblue,no\nred,no\nblue,yes\n", ["colour", "ok"], 4),
        ("kind,2019,2020,2021\na,5,3,9\nb,7,1,2\na,4,4,1\n", ["kind", "2019", "2020", "2021"], 3),
        ("0,1,2\n.5,.1,1\n.7,.2,0\n.3,.9,1\n", ["0", "1", "2"], 3),
        (",a\n0,5\n1,7\n", ["x1", "a"], 2),
        ("a,a,a.1,\n1,2,3,4\n", ["a", "a.2", "a.1", "x4"], 1),
        ("price\n1,5\n2,5\n", ["price"], 2),
        ("city\nNew York\nRio de Janeiro\nOslo\nOslo\n", ["city"], 4),
        ("  1  2.5   a\n 10 \t 3.5 b \n  7 1.5 a\n", ["x1", "x2", "x3"], 3),
        ("# a b\n1.5 2.5\n3.5 1.5\n", ["a", "b"], 2),
        ('"a" "b"\n"1" 5 "x y"\n"2" 7 "z"\n', ["x1", "a", "b"], 2),
        ("1,5 2,5\n3,5 1,25\n", ["x1", "x2"], 2),
        ("1,5;2,5\n3,5;1,25\n", ["x1", "x2"], 2),
        ("a,b\n1,x;y\n2,z;w\n", ["a", "b"], 2),
        ("weight,b\n12 kg,x\n13 kg,y\n", ["weight", "b"], 2),
        ("grade,n\nGood,1\nAverage,2\n", ["grade", "n"], 2),
        ("x,kind\noops,a\n2,b\n3,a\n4,b\n5,a\n", ["x", "kind"], 5),
    ],
)
def test_the_header_and_the_separator_are_found(text, names, n_rows):
    table = read(text)
    assert (list(table), len(table)) == (names, n_rows)


@pytest.mark.filterwarnings("ignore")
def test_options_override_the_guesses(write):
    assert list(read("1,5\n3,2\n", header=True)) == ["1", "5"]
    assert read("a,b\nc,d\n", header=False).shape == (2, 2)
    assert list(read("x,y\n1,2\na,b\n3,4\n", skip=2)) == ["a", "b"]
    assert read("1,5\n3,2\n", separator=";")["x1"].tolist() == [1.5, 3.2]
    assert read("a;b\n1.234;1\n", decimal=",")["a"].tolist() == [1234]
    assert read("a,b\n-999,1\n5,2\n", missing=["-999"])["a"].isna().tolist() == [True, False]
    assert read(CLEAN, categories=["age"])["age"][0] == "31"
    assert read(CLEAN, numbers=["code"])["code"][0] == 7
    assert "имя" in read_table(write("имя,b\n1,2\n".encode("cp1251")), encoding="cp1251")


@pytest.mark.parametrize(
    ("text", "value", "flag"),
    [
        ('a,b\n"1,234",1\n"2,500",2\n', 1234, "--decimal ','"),
        ("a;b\n1,234;1\n2,500;2\n", 1.234, "--decimal '.'"),
        ("a;b\n1.234;1\n2.500;2\n", 1.234, "--decimal ','"),
        ("a;b\n1.234;1,5\n2.500;2\n", 1234, ""),
        ("a\tb\n1,234\t1.5\n2,500\t2\n", 1234, ""),
        ("a\tb\n1,234\t1\n0,500\t2\n", 1.234, ""),
        ("a,b\n1.234,1\n2.500,2\n", 1.234, ""),
    ],
)
def test_three_digits_after_a_mark_are_settled_by_the_file_or_reported(text, value, flag, heard):
    table, said = heard(read, text)
    assert table["a"][0] == value
    assert (flag in said and "line 2" in said) if flag else not said


@pytest.mark.parametrize("word", ["about 5", "#DIV/0!", "inf", "1e999", "1_000"])
@pytest.mark.parametrize("n_values", [3, 700])
def test_a_stray_word_is_reported_with_its_line(word, n_values, heard):
    cells = [str(row % n_values) for row in range(700)]
    cells[40] = word
    table, said = heard(read, "a,b\n\n" + "".join(f"{cell},x\n" for cell in cells))
    assert np.flatnonzero(table["a"].isna()).tolist() == [40]
    assert f"{word!r} on line 43" in said


def test_categories_that_include_numbers_stay_categories():
    assert set(read("doors,b\n" + "2,x\n3,x\n4,x\n5more,x\n" * 9)["doors"]) == {
        "2",
        "3",
        "4",
        "5more",
    }


def test_many_codes_are_kept_with_a_word_but_one_leading_zero_makes_no_code(heard):
    table, said = heard(read, "zip,n\n" + "".join(f"{i:05},{i}\n" for i in range(30)) + "99999,05")
    assert (table["zip"][7], table["n"][30]) == ("00007", 5)
    assert "31 categories" in said and "--numbers" in said


def test_none_and_na_among_words_are_not_silently_lost(heard):
    rows = "None,NA,red,NA\n" + "mild,EU,NA,1\n" + "mild,APAC,blue,2\n" * 9
    table, said = heard(read, "pain,region,colour,n\n" + rows)
    assert table.iloc[0, :2].tolist() == ["None", "NA"]
    assert table["colour"].isna().sum() == table["n"].isna().sum() == 1
    assert "'colour' was read as missing" in said
    assert "'region' was read as a category" in said
    assert heard(read, "pain,region,colour,n\n" + rows, categories=["colour"])[0].iloc[1, 2] == "NA"


def test_none_among_a_few_numbers_is_reported(heard):
    assert "'None' on line 3" in heard(read, "garages,b\n1,x\nNone,y\n2,x\n")[1]


def test_labels_that_differ_in_case_or_spaces_are_reported(heard):
    text = "n,ok,gene\n1,yes,AA\n2,Yes,Aa\n3,yes,aa\n4,no,AA\n5,no ,Aa\n"
    table, said = heard(read, text)
    assert table["ok"].tolist() == ["yes", "yes", "yes", "no", "no"]
    assert table["gene"].nunique() == 3
    assert "'yes', 'Yes'" in said and "'no', 'no '" in said
    assert read(text.replace("Aa", "AA").replace("aa", "bb"), categories=["ok"])["ok"][1] == "Yes"


def test_a_short_row_is_padded_and_reported(heard):
    table, said = heard(read, "a,b,c\n1,2,3\n4,5\n6,7,8\n")
    assert math.isnan(table["c"][1]) and "line 3" in said


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,b\n", "no rows"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "line 3 has 3 cells.*--separator"),
        ("1 2 3\n4 5\n6 7 9\n3 1 2\n", "line 2 has 2 cells"),
        ('a,b\n1,x\n2,"y\n3,z\n4,x\n', "line 3 has a quote"),
        ('[{"a": 1}]', "JSON"),
        (gzip.compress(b"a,b\n1,2\n", mtime=0)[:-9], "damaged"),
        (b"\x28\xb5\x2f\xfd", "compressed"),
        (b"PAR1\x15 cut short", "damaged Parquet"),
        (bytes(range(256)) * 4, "not text"),
        (b"PK\x03\x04 cut short", "damaged"),
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_what_is_no_table_is_refused_with_the_cause(content, message, write):
    with pytest.raises(ValueError, match=f"table.csv.*{message}"):
        read_table(write(content))


def test_a_file_in_windows_1252_reads_as_the_clean_one(write):
    with pytest.warns(UserWarning, match="read as Windows-1252"):
        assert_frame_equal(read_table(write(CLEAN.encode("cp1252"))), read(CLEAN))


def test_a_foreign_encoding_is_suspected(write, heard):
    assert "--encoding" in heard(read_table, write("имя,b\n1,2\n".encode("cp1251")))[1]


def test_a_missing_file_gets_a_suggestion(write):
    with pytest.raises(FileNotFoundError, match=r"Did you mean 'table\.csv'"):
        read_table(write(CLEAN).replace("table.csv", "tabel.csv"))


def test_a_table_in_place_of_its_path_is_refused():
    with pytest.raises(TypeError, match="a path or an open file, not DataFrame"):
        read_table(read(CLEAN))


def test_a_workbook_reads_as_its_csv(heard):
    clean = read(CLEAN)
    rows = [list(clean), *clean.astype(object).where(clean.notna(), None).to_numpy().tolist()]
    shifted = [["Survey"], [], *([None, *row] for row in rows)]
    table, said = heard(read_table, workbook(Notes=[["Read me"]], Data=shifted, Empty=[]))
    assert_frame_equal(table, clean)
    assert "'Data', not 'Notes'. Pass --sheet" in said


def test_a_workbooks_own_types_and_sheets():
    first = [["n", "t", "day", "ok"], [1.234, "2,5", datetime.date(2024, 2, 1), True]]
    book = workbook(One=first, Two=[["z"], [5]])
    expected = [1.234, 2.5, pd.Timestamp(2024, 2, 1), "TRUE"]
    assert read_table(book, sheet="one").iloc[0].tolist() == expected
    assert list(read_table(io.BytesIO(book.getvalue()), sheet=2)) == ["z"]
    with pytest.raises(ValueError, match="Did you mean 'Two'"):
        read_table(io.BytesIO(book.getvalue()), sheet="Twoo")


@settings(max_examples=50)
@given(st.floats(-1e12, 1e12), st.sampled_from([",.", ".,", " ,", "'."]))
def test_a_formatted_number_reads_back(value, marks):
    text = f"{value:,.2f}".translate(str.maketrans(",.", marks))
    assert to_number(text, marks[1]) == float(f"{value:.2f}")


LABELS = st.text('ab ,;"\n\té', max_size=5).map("k{}z".format)
ROWS = st.tuples(st.floats(-1e9, 1e9), st.integers(-999, 999), LABELS)


@pytest.mark.filterwarnings("ignore")
@settings(max_examples=40)
@given(st.lists(ROWS, min_size=1, max_size=8), st.sampled_from(",;\t"))
def test_what_the_csv_module_writes_reads_back(rows, separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([("x", "n", "label"), *rows])
    assert [*read(text.getvalue(), categories=["label"]).itertuples(index=False)] == rows


@pytest.mark.filterwarnings("ignore")
@settings(max_examples=70)
@given(st.text('10a,;. "\n\t#-?', max_size=60).map(str.encode) | st.binary(max_size=60))
def test_any_bytes_give_a_table_or_a_clear_error(content):
    try:
        assert not read_table(io.BytesIO(content)).empty
    except ValueError as error:
        assert str(error).startswith("Cannot read the file: ")
        assert str(error).split(": ")[1].startswith(("it ", "line "))


@pytest.mark.filterwarnings("ignore:Skipped line 45", "ignore:.*has 1000000")
@pytest.mark.parametrize(
    ("file", "shape", "first", "n_missing", "n_text"),
    [
        ("synchronous_machine.csv", (557, 5), "Iy", 0, 0),
        ("qsar_fish_toxicity.csv", (908, 7), "x1", 0, 0),
        ("winequality-red.csv", (1599, 12), "fixed acidity", 0, 0),
        ("maternal-health.csv", (1014, 7), "Age", 0, 1),
        ("day.csv", (730, 16), "instant", 0, 0),
        ("hepatitis.data.txt", (155, 20), "x1", 167, 0),
        ("ecoli.data.txt", (336, 9), "x1", 0, 2),
        ("yacht_hydrodynamics.data.txt", (308, 7), "x1", 0, 0),
        ("bone-marrow.arff", (187, 37), "Recipientgender", 81, 26),
        ("Concrete_Data.xlsx", (1030, 9), "Cement (component 1)(kg in a m^3 mixture)", 0, 0),
    ],
)
def test_files_from_the_wild(wild, file, shape, first, n_missing, n_text):
    table = read_table(wild / file)
    assert (table.shape, table.columns[0], table.isna().sum().sum()) == (shape, first, n_missing)
    assert (table.dtypes == "category").sum() == n_text
    if first == "Iy":
        assert table["If"].sum() == pytest.approx(852.577)
