import io

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from evoframe import read_table
from evoframe._support import limits

HEAD = """\
% A comment
@RELATION 'toy set'
@attribute 'the size' NUMERIC % in metres
@attribute count integer [0, 10]
@attribute kind {plain, 'a, b', "it's", NA}
@data
"""
DENSE = HEAD + "1.5, 0, plain\n?,1.7,'a, b',\n0,3,'it\\'s' % why not\n\n2,0,NA\n"
SPARSE = HEAD + "{0 1.5}\n{0 ?, 1 1.7, 2 'a, b'}\n{1 3,2 \"it's\"}\n{0 2, 2 NA}\n"


def read(text):
    return read_table(io.StringIO(text))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("text", [DENSE, SPARSE, "\ufeff" + DENSE.replace("\n", "\r\n")])
def test_dense_and_sparse_rows(text):
    levels = ["plain", "a, b", "it's", "NA"]
    expected = {
        "the size": [1.5, None, 0, 2],
        "count": [0, 1.7, 3, 0],
        "kind": pd.Categorical(levels, levels),
    }
    assert_frame_equal(read(text), pd.DataFrame(expected))


def test_strings_and_dates():
    table = read(
        "@relation r\n@attribute s string\n@attribute d date 'dd/MM/yyyy HH:mm'\n"
        "@attribute iso date\n@data\n'50% größer', '01/02/2024 10:30', 2024-02-01T10:30:00\n007,?,?"
    )
    assert table["s"].tolist() == ["50% größer", "007"]
    assert table["d"][0] == table["iso"][0] == pd.Timestamp(2024, 2, 1, 10, 30)


def test_keel():
    table = read(
        "@relation r\n@attribute a real[0.0,1.0]\n@attribute c{1,2}\n@inputs a\n@outputs c\n"
        "@data\n<null>, 1.0\n0.5, 2\n"
    )
    assert table["a"].isna().tolist() == [True, False]
    assert table["c"].tolist() == ["1", "2"]


def test_what_is_passed_over_is_reported(heard):
    table, said = heard(read, "$ no comment\n" + HEAD + "1,2,plain,{0.5}\n")
    assert table.iloc[0].tolist() == [1, 2, "plain"]
    assert "line 1" in said and "weights" in said


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEAD + "1,2\n", "line 7: it has 2 values"),
        (HEAD + "1,2,odd\n", "line 7: 'odd' is not among"),
        (HEAD + "1,2,'plain\n", "line 7: a quote"),
        (HEAD + "{3 1}\n", "line 7: index 3"),
        (HEAD + "{0 1\n", "line 7: the brace"),
        (HEAD.replace("NUMERIC", "relational"), "line 3: the type of 'the size'"),
        (HEAD.replace("@data", ""), "no @data"),
        (HEAD, "no rows"),
    ],
)
def test_faults_are_named(text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


def test_a_sparse_file_too_large_to_make_dense_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "_memory_limit", lambda: 2**27)
    head = "".join(f"@attribute a{j} real\n" for j in range(3000))
    with pytest.raises(MemoryError, match="3,000 rows and 3,000 columns"):
        read(head + "@data\n" + "{}\n" * 3000)


PIECES = st.sampled_from([*"{}'\"\\,%? \n\t@0", "", "@data\n", "@attribute x ", " date ", "1e999"])
EDITS = st.lists(st.tuples(st.integers(0, len(SPARSE)), st.integers(0, 6), PIECES), max_size=4)


@pytest.mark.filterwarnings("ignore")
@settings(max_examples=120)
@given(st.sampled_from([DENSE, SPARSE]), EDITS)
def test_a_mangled_file_gives_a_table_or_a_clear_error(text, edits):
    for start, length, piece in edits:
        text = text[:start] + piece + text[start + length :]
    try:
        assert not read(text).empty
    except ValueError as error:
        assert str(error).split(": ")[1].startswith(("it ", "line "))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("unit", ["'", " ", "\\", ",'a %", "{0 ", ", "])
def test_long_runs_of_one_token_end(unit):
    with pytest.raises(ValueError, match="line 7"):
        read(f"{HEAD}1,2,3{unit * 30_000}}}\n")


def test_a_date_that_does_not_fit_its_pattern_is_not_guessed(heard):
    text = "@relation r\n@attribute d date MM/dd/yyyy\n@data\n02/01/2024\n13/02/2024\n"
    table, said = heard(read, text)
    assert table["d"].isna().tolist() == [False, True] and "'13/02/2024', not in its date" in said


def test_percent_starts_a_comment_anywhere_outside_quotes():
    table = read(
        "@relation r\n@attribute s {'5%',b}%c\n@attribute n real%c\n@data\n'5%',3%\nb,4%,x"
    )
    assert table.to_numpy().tolist() == [["5%", 3], ["b", 4]]


def test_an_omitted_value_is_the_first_level_even_if_that_is_empty():
    table = read("@relation r\n@attribute k {'',t}\n@attribute n real\n@data\n{1 2}\n{0 t}\n{0 ?}")
    assert table["k"][:2].tolist() == ["", "t"]
    assert table["k"].isna().tolist() == [False, False, True]


@pytest.mark.parametrize("levels", ["{x y z}", "{'x' 'y' 'z'}", "{ x,y\tz }"])
def test_spaces_part_values_as_commas_do(levels):
    head = f"@relation r\n@attribute k {levels}\n@attribute a real\n@attribute b real\n@data\n"
    assert read(head + "z 1,2\ny 3 4\n{1 5 2 6}")["k"].tolist() == ["z", "y", "x"]


@pytest.mark.parametrize(
    ("pattern", "cell", "meant"),
    [
        ("d/M/yyyy", "1/2/2024", "2024-02-01"),
        ("M/d/yy h:mm a", "2/1/24 3:05 PM", "2024-02-01 15:05"),
        ("yyMMdd", "650201", "1965-02-01"),
        ("dd.MM.yy", "01.02.1924", "1924-02-01"),
        ("EEE, d MMM yyyy HH:mm:ss Z", "Thu, 1 Feb 2024 10:30:00 +0100", "2024-02-01 10:30"),
        ("EEE MMM dd HH:mm:ss zzz yyyy", "Thu Feb 01 10:30:00 CET 2024", "2024-02-01 10:30"),
        ("yyyy-MM-dd'T'HH:mm:ss.SSSXXX", "2024-02-01T10:30:00.250Z", "2024-02-01 10:30:00.25"),
        ("'day' D 'of' yyyy", "day 32 of 2024", "2024-02-01"),
        ("y-M-d", "24-2-1", "2024-02-01"),
        ("yyyy.MM.dd G", "2024.02.01 AD", "2024-02-01"),
        ("MMM yyyy", "February 2024", "2024-02-01"),
    ],
)
def test_javas_date_patterns(pattern, cell, meant):
    table = read(f'@relation r\n@attribute d date "{pattern}"\n@data\n"{cell}"\n')
    assert table["d"][0] == pd.Timestamp(meant)
