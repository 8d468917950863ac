import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from evoframe._support import escape

AWKWARD = st.text(st.sampled_from('ab1 _*`[]()<>|&~$#\\!{}%^"=-\n\x1b'), max_size=12)


@given(st.text())
def test_terminal_text_is_one_line_without_escape_codes(text):
    shown = escape.terminal(text)
    assert len(shown.splitlines()) <= 1
    assert not re.search("[\x00-\x1f\x7f-\x9f]", shown)


@given(AWKWARD)
def test_markdown_renders_as_the_text_itself(text):
    line = f"a {text} b"
    (inline,) = MarkdownIt().enable("strikethrough").parseInline(escape.markdown(line))
    assert [(token.type, token.content) for token in inline.children] == [
        ("text", escape.terminal(line))
    ]


@given(AWKWARD)
def test_latex_leaves_no_special_character_bare(text):
    ours = r"\\texttt\{\\char34\}|\\text[a-z]+\{\}|\\[&%$#_{}]|\{[\[\]*]?\}"
    assert not re.search(r'[\\&%$#_{}~^<>|"\[\]]', re.sub(ours, "", escape.latex(text)))


def test_latex_spells_out_greek_letters():
    assert escape.latex("β ≈ Ω") == r"\ensuremath{\beta} \ensuremath{\approx} \ensuremath{\Omega}"


@pytest.mark.parametrize("cell", ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t=1"])
def test_formulas_are_disarmed(cell):
    assert escape.csv_cell(cell) == "'" + cell


@pytest.mark.parametrize("cell", ["-1", "+1", "-1.5e-3", "-", "+", "a=b", "", "<b>"])
def test_other_cells_are_untouched(cell):
    assert escape.csv_cell(cell) == cell
