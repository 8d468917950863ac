"""Escaping, so that a user's names and labels stay text wherever they are shown or printed."""

import re
import sys
import unicodedata

# Control characters, line separators, lone surrogates and the marks that reorder text.
_INVISIBLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")
_MARKUP = re.compile(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])")
# pdfLaTeX knows these only as mathematics. It names letters as Unicode does, but for lambda.
_SYMBOLS = {"≤": "leq", "≥": "geq", "≠": "neq", "≈": "approx", "λ": "lambda", "Λ": "Lambda"}
_SYMBOLS |= {one: unicodedata.name(one).split()[-1].lower() for one in "αβγδεζηθικμνξπρστυφχψω"}
_SYMBOLS |= {one: unicodedata.name(one).split()[-1].title() for one in "ΓΔΘΞΠΣΦΨΩ"}
_LATEX = str.maketrans(
    {
        **{special: "\\" + special for special in "&%$#_{}"},
        # Braces keep these from being read as an argument of the row break before them.
        **{special: "{" + special + "}" for special in "[]*"},
        **{symbol: rf"\ensuremath{{\{name}}}" for symbol, name in _SYMBOLS.items()},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        '"': r"\texttt{\char34}",
        "−": r"\textminus{}",
    }
)


def terminal(text: object) -> str:
    r"""Spell out control characters, as in ``\x1b``, so that text stays on its line."""
    return _INVISIBLE.sub(lambda found: ascii(found[0])[1:-1], str(text))


def latex(text: object) -> str:
    r"""Escape for LaTeX's text mode; in an equation, put the result in ``\text{…}``."""
    return re.sub("-(?=-)", "-{}", terminal(text).translate(_LATEX))


def markdown(text: object) -> str:
    """Escape for a line or a table cell of Markdown."""
    return _MARKUP.sub(lambda found: "\\" + found[0], terminal(text))


def csv_cell(text: object) -> str:
    """Put an apostrophe before what a spreadsheet would run as a formula.

    Numbers and a lone sign are left alone. Quoting is the CSV writer's job.
    """
    cell = str(text)
    bare = cell.strip()
    harmless = bare in ("+", "-") or _NUMBER.fullmatch(bare)
    return f"'{cell}" if bare.startswith(("=", "+", "-", "@")) and not harmless else cell


class Text(str):
    """A string that keeps its characters, but prints as escapes those that the output lacks."""

    __slots__ = ()

    def __str__(self) -> str:
        encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
        return self.encode(encoding, "backslashreplace").decode(encoding).replace(r"\u2212", "-")

    def __repr__(self) -> str:
        return str(Text(str.__repr__(self)))
