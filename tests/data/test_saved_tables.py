"""Tables as spreadsheets, pandas and R save them."""

import datetime
import io
import tracemalloc
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from evoframe import read_table
from evoframe._support import limits
from evoframe.data.cells import is_number, to_number

VALUES = np.random.default_rng(0).normal(5, 2, (8, 4)).round(2)
TABLE = pd.DataFrame(
    {
        "n": [3, 9, 4, 1],
        "size": [1.5, None, 0.1, 7.25],
        "kind": pd.Categorical(["a", "b", None, "a"]),
        "day": pd.to_datetime(["2024-03-01 10:30", None, "2024-03-03 00:00", "2025-01-02 08:00"]),
    }
)


def read(text, **options):
    return read_table(io.StringIO(text), **options)


def workbook(rows, merged=(), **cells):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for span in merged:
        book.active.merge_cells(span)
    for place, value in cells.items():
        book.active[place] = value
    book.save(content := io.BytesIO())
    return io.BytesIO(content.getvalue())


def body(values=VALUES):
    return pd.DataFrame(values).to_csv(index=False, header=False)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("ending", ["csv.gz", "csv.bz2", "csv.xz", "csv.zip", "parquet", "xlsx"])
def test_a_format_is_told_from_the_content(ending, tmp_path):
    path = tmp_path / f"t.{ending}"
    save = {"parquet": TABLE.to_parquet, "xlsx": TABLE.to_excel}.get(ending, TABLE.to_csv)
    save(path, index=False)
    assert_frame_equal(read_table(path.rename(tmp_path / "t")), read(TABLE.to_csv(index=False)))


def test_parquet_keeps_its_types_and_a_named_index(tmp_path):
    table = pd.DataFrame(
        {
            "code": ["10", "NA ", ""],
            "rate": [1.234, 2.5, 1e-7],
            "at": pd.date_range("2024-03-31 01:00", periods=3, freq="h", tz="Europe/Berlin"),
            "ok": [True, False, None],
        },
        pd.Index([7, 3, 5], name="plot"),
    )
    table.to_parquet(tmp_path / "t.parquet")
    found = read_table(tmp_path / "t.parquet")
    assert found.iloc[1].tolist() == [3, "NA", 2.5, pd.Timestamp("2024-03-31 03:00"), "False"]
    assert found.isna().sum().tolist() == [0, 1, 0, 0, 1]
    table.rename_axis(None).to_parquet(tmp_path / "t.parquet")
    assert list(read_table(tmp_path / "t.parquet")) == list(table)


def test_what_unpacks_to_more_than_memory_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "_memory_limit", lambda: 2**26)
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("t.csv", "1,2\n" * 2**22)
    with pytest.raises(MemoryError, match="Use a part"):
        read_table(io.BytesIO(content.getvalue()))


@pytest.mark.parametrize("name", ["São Paulo", "Köln", "£ 5 m²", "5 €", "µg/m³", "it’s", "Tromsø"])
def test_western_text_is_recognised_from_one_word(heard, name):
    table, said = heard(read_table, io.BytesIO(f"place;n\n{name};1\nx;2\n".encode("cp1252")))
    assert table["place"][0] == name and "read as Windows-1252" in said


@pytest.mark.parametrize("text", ["x\n?\n5\n", "°C\n41\n", "½\n7\n", "№\n20\n"])
def test_a_tiny_file_in_utf8_is_taken_for_nothing_else(text):
    assert_frame_equal(read_table(io.BytesIO(text.encode())), read(text))


@pytest.mark.parametrize(
    ("encoding", "name"),
    [("cp1250", "Wrocław"), ("cp1251", "Москва"), ("gbk", "北京"), ("cp1254", "Muğla")],
)
def test_a_guessed_encoding_is_reported_and_can_be_named(heard, encoding, name):
    content = f"place;n\n{name};1\nx;2\n".encode(encoding)
    assert "--encoding" in heard(read_table, io.BytesIO(content))[1]
    assert read_table(io.BytesIO(content), encoding=encoding)["place"][0] == name


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp1252", ["São Paulo", "Nîmes", "Århus", "£ 5 m²"]),
        ("cp1250", ["Łódź", "Kraków", "Gdańsk", "Wrocław"]),
        ("cp1251", ["Москва", "Казань", "Самара", "Пермь"]),
        ("gbk", ["北京", "上海", "广州", "深圳"]),
        ("shift_jis", ["東京都", "大阪府、堺", "さいたま", "ニセコ"]),
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_older_encodings_are_recognised(encoding, names):
    text = "miasto;cena\n" + "".join(f"{name};{n}\n" for n, name in enumerate(names))
    assert read_table(io.BytesIO(text.encode(encoding)))["miasto"].tolist() == names


@pytest.mark.filterwarnings("ignore:The file was read as")
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_an_accent_far_down_decides_the_encoding(encoding):
    text = "n,city\n" + f"5,{'x' * 999}\n" * 300 + "7,Nîmes\n"
    assert read_table(io.BytesIO(text.encode(encoding)))["city"].iloc[-1] == "Nîmes"


def test_a_merged_cell_fills_its_rows(heard):
    rows = [["Sales"], [], ["shop", "n"], ["A", 5], [None, 9], ["B", 2], [None, 4], [None, 7]]
    table, _ = heard(read_table, workbook(rows, ["A1:B2", "A4:A5", "A6:A7"]))
    assert table["shop"].astype(object).fillna("").tolist() == ["A", "A", "B", "B", ""]
    assert "the label above" in heard(read, "shop,n\nA,5\n,9\nB,2\n,4\n")[1]


def test_a_number_too_large_for_its_date_format_stays_a_number():
    book = openpyxl.load_workbook(workbook([["day", "n"], [10**7, 1], [3 * 10**6, 5]]))
    book.active["A2"].number_format = book.active["A3"].number_format = "yyyy-mm-dd"
    book.save(content := io.BytesIO())
    assert read_table(io.BytesIO(content.getvalue()))["day"][0] == 10**7


@pytest.mark.parametrize("place", ["XFD1048576", "XFD2", "B70000", "H40"])
def test_a_stray_cell_is_left_out_and_costs_nothing(place, heard):
    content = workbook([list("abcd"), *VALUES.tolist()], **{place: "x"})
    tracemalloc.start()
    table, said = heard(read_table, content)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_frame_equal(table, pd.DataFrame(VALUES, columns=list("abcd")))
    assert "Skipped" in said and peak < 2**23


def test_many_stray_cells_are_left_out_if_they_make_the_sheet_vast(heard):
    strays = {f"XFD{1048576 - row}": "x" for row in range(20)}
    table, said = heard(read_table, workbook([list("abcd"), *VALUES.tolist()], **strays))
    assert table.shape == VALUES.shape and "and 15 more, far from the table" in said


def test_a_stray_cell_in_the_last_corner_of_an_ods_sheet(heard):
    def row(cells, repeated=1):
        return f'<table:table-row table:number-rows-repeated="{repeated}">{cells}</table:table-row>'

    def numbers(*values):
        return "".join(
            f'<table:table-cell office:value-type="float" office:value="{v}"/>' for v in values
        )

    gap = '<table:table-cell table:number-columns-repeated="16383"/>'
    rows = row(numbers(5, 2)) + row(numbers(7, 1), 3) + row(gap, 1048571) + row(gap + numbers(4))
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="s">{rows}</table:table>')
    table, said = heard(read_table, io.BytesIO(content.getvalue()), header=False)
    assert table.to_numpy().tolist() == [[5, 2], *[[7, 1]] * 3] and "Skipped" in said


@pytest.mark.filterwarnings("ignore:Took line 1 for column names")
def test_years_with_a_gap_are_names_even_above_zeros():
    assert read("1991,1992,1994,1995,1996\n0,0,0,0,0\n0,0,0,7,0\n").shape == (2, 5)


def test_a_first_row_that_alone_is_in_order_gets_a_warning(heard):
    text = "0.1,0.5,1,5,10\n3.2,4.4,1.2,8.1,2.2\n1.2,7.4,3.2,2.1,6.2\n5.2,1.4,9.2,4.1,3.2\n"
    assert "--header" in heard(read, text)[1]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("excel", [False, True])
@pytest.mark.parametrize("index", [None, "plot"])
@pytest.mark.parametrize(
    "levels",
    [
        [["before", "after"], ["height", "width"]],
        [[2023, 2024], ["height", "width"]],
        [["sales", "cost"], [2023, 2024]],
        [["north", "south"], ["before", "after"], ["height", "width"]],
    ],
)
def test_the_levels_of_a_header_from_pandas_are_joined(levels, index, excel, tmp_path):
    columns = pd.MultiIndex.from_product(levels)
    values = np.tile(VALUES, len(columns) // 4)
    saved = pd.DataFrame(values, columns=columns).rename_axis(index)
    path = tmp_path / ("t.xlsx" if excel else "t.csv")
    (saved.to_excel if excel else saved.to_csv)(path)
    table = read_table(path)
    assert list(table) == [index or "x1", *(" ".join(map(str, names)) for names in columns)]
    assert np.array_equal(table.iloc[:, 1:], values)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("age,size,,y\n,h,w,\n", ["age", "size h", "size w", "y"]),
        ("age,size,,\n,h,w,d\n", ["age", "size h", "size w", "size d"]),
        ("A title,,,\nold,,new,\nh,w,h,y\n", ["old h", "old w", "new h", "y"]),
        ("A title,,,\n,h,w,y\n", ["x1", "h", "w", "y"]),
        (",h,w,y\nno,cm,cm,kg\n", ["x1", "h", "w", "y"]),
        ("a,a,b,b\n1,2,1,2\n", ["a 1", "a 2", "b 1", "b 2"]),
        ("2019,2020,2021,2022\n", ["2019", "2020", "2021", "2022"]),
        ("2020,2015,2005,1990\n", ["2020", "2015", "2005", "1990"]),
        ("400,450,500,550\n", ["400", "450", "500", "550"]),
        ("0,1,2,3\n", ["0", "1", "2", "3"]),
        ("2024-01,2024-02,2024-03,2024-04\n", ["2024-01", "2024-02", "2024-03", "2024-04"]),
    ],
)
def test_headers_of_two_rows_or_of_numbers(header, names):
    assert_frame_equal(read(header + body()), pd.DataFrame(VALUES, columns=names))


@pytest.mark.parametrize("first", ["1043,877,2210,515", "5,10,25,50"])
def test_a_first_row_that_may_be_names_gets_a_warning(first, heard):
    assert "--header" in heard(read, f"{first}\n{body()}")[1]
    table, said = heard(read, f"{first}\n{body()}", header=True)
    assert (list(table), said) == (first.split(","), "")


@pytest.mark.parametrize(
    ("cell", "mark", "value"),
    [
        ("CHF 1'202.50", ".", 1202.5),
        ("12,50 kr", ",", 12.5),
        ("kr. 1.250,00", ",", 1250),
        ("1 250,5\xa0zł", ",", 1250.5),
        ("-EUR 3", ".", -3),
        ("USD -3.5", ".", -3.5),
        ("(4.00 GBP)", ".", -4),
        ("KWD 2.750", ".", 2.75),
        ("1.250,00 ALL", ",", 1250),
        ("3 eur", ".", 3),
        ("Fr. –.–", ".", 0),
        ("HK$7", ".", 7),
        ("R 12.50", ".", 12.5),
        ("Fr. 12.–", ".", 12),
        ("12,-", ",", 12),
        (" $-   ", ".", 0),
        (" -   € ", ",", 0),
        ("$    5.00", ".", 5),
    ],
)
def test_amounts_of_money(cell, mark, value):
    assert to_number(cell, mark) == value


@pytest.mark.filterwarnings("error")
def test_the_point_of_an_abbreviation_is_no_decimal_mark():
    assert read("n;price\n1;250 kr.\n5;30 Kr.\n")["price"].tolist() == [250, 30]


def test_codes_are_not_money():
    assert not any(map(is_number, ["SKU 1001", "R 12", "A1", "12 kg", "EUR", "-"]))


def test_mixed_currencies_and_bare_dashes_are_reported(heard):
    table, said = heard(read, "a,b\nEUR 5,1\nUSD 6,–\nEUR 2,4\n")
    assert table["b"].isna().tolist() == [False, True, False]
    assert "mixes 'EUR', 'USD'" in said and "'–' on line 3, read as missing" in said
    assert not heard(read, "a,b\n5,1\n6,-\n2,4\n", missing=["-"])[1]


@pytest.mark.filterwarnings("ignore:The header is one name short")
@pytest.mark.parametrize("separator", " ,;\t|")
@pytest.mark.parametrize("row_names", [True, False])
def test_what_r_writes(separator, row_names):
    rows = [
        ['"7"', '"5\\" pipe"', "2024-03-01 10:30:00", "TRUE", "0.5"],
        ['"2"', '"C:\\new"', "NA", "NA", "1.5"],
        ['"8"', '"\\"a\\", b"', "2024-03-03 08:00:00", "FALSE", "NA"],
        ['"4"', '"rod"', "2024-03-04 09:00:00", "NA", "3.5"],
    ]
    lines = [['"part"', '"at"', '"ok"', '"y"'], *(row[not row_names :] for row in rows)]
    table = read("".join(separator.join(line) + "\n" for line in lines))
    assert list(table) == ["x1"] * row_names + ["part", "at", "ok", "y"]
    assert table["part"].tolist() == ['5" pipe', "C:\\new", '"a", b', "rod"]
    assert table["at"][2] == pd.Timestamp(2024, 3, 3, 8)
    assert table[["at", "ok", "y"]].isna().sum().tolist() == [1, 2, 1]


@pytest.mark.parametrize("text", ['a",b', 'two\nlines "q"', '"', 'a" b'])
def test_an_escaped_quote_may_stand_anywhere(text):
    written = text.replace('"', '\\"')
    assert read(f'"s","y"\n"{written}",1\n"c",2\n"d",5\n')["s"].tolist() == [text, "c", "d"]


def test_a_backslash_before_a_closing_quote_stays():
    assert read('folder,n\n"C:\\",1\n"D:\\a\\",2\n')["folder"].tolist() == ["C:\\", "D:\\a\\"]


def test_a_date_and_a_time_with_a_name_each_stay_apart():
    text = "day time n\n2024-03-01 10:30:00 5\n2024-03-02 11:30:00 7\n"
    assert read(text)["time"].tolist() == ["10:30:00", "11:30:00"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "form",
    ["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%b-%y", "%A, %B %d, %Y"],
)
def test_dates_are_read_where_the_column_shows_their_order(form):
    times = pd.Series([datetime.datetime(2024, 2, day, 15, 30) for day in (1, 12, 13)])
    clocks = {"a": "", "b": " %H:%M", "c": " %I:%M:%S %p", "d": " %H:%M:%S+01:00"}
    written = pd.DataFrame({name: times.dt.strftime(form + one) for name, one in clocks.items()})
    for name, found in read(written.to_csv(sep=";", index=False)).items():
        assert found.tolist() == (times if clocks[name] else times.dt.normalize()).tolist()


def test_doubtful_dates_are_reported(heard):
    table, said = heard(read, "a,n\n01/02/2024,1\n01/03/2024,5\n")
    assert table["a"][0] == "01/02/2024" and "'01/02/2024' on line 2, where day and month" in said
    assert read("a,b\n01/02/2024,25/02/2024\n01/03/2024,01/04/2024\n")["a"][0].month == 2
    table, said = heard(read, "a,n\n25/02/24,1\n01/03/24,5\nsoon,2\n02/03/24,4\n")
    assert table["a"].isna().tolist() == [False, False, True, False]
    assert "'25/02/24' as 2024-02-25" in said and "'soon' on line 4" in said
    assert read("a,b,n\nJan-24,10:30,1\nFeb-24,11:00,5\n").iloc[0].tolist() == [
        "Jan-24",
        "10:30",
        1,
    ]


@pytest.mark.parametrize("row", range(4))
def test_a_row_with_an_infinity_is_neither_names_nor_units(row, heard):
    cars = ["Mazda", "Fiat", "Valiant", "Dino"]
    rows = (f'"{car}" {"Inf" if i == row else i * i + 0.5} {i < 2}' for i, car in enumerate(cars))
    table, said = heard(read_table, io.StringIO("\n".join(['"ratio" "old"', *rows])))
    assert table["x1"].tolist() == cars and table["ratio"].isna().sum() == 1
    assert f"'Inf' on line {row + 2}" in said
