"""Reports as one HTML page that needs no other file, no script and no network."""

import base64
import html
import io
from collections.abc import Iterable, Sequence
from importlib.resources import files
from itertools import groupby
from string import Template

from matplotlib import rc_context

from evoframe._support import escape
from evoframe._version import __version__
from evoframe.report.canvas import save
from evoframe.report.document import Best, Code, Element, Facts, Heading, Paragraph, Picture, Table

_NARROW, _WIDE = 4.5, 7  # inches; narrower figures go three to a row, and wider ones alone
_LONG_LABEL = (
    20  # characters; a longer one may be broken inside a word, to keep the numbers in view
)


def page(title: str, subtitle: str, blocks: Iterable[Element]) -> str:
    """Lay out the blocks; neighbouring pictures share rows."""
    body = []
    for are_pictures, run in groupby(blocks, lambda block: isinstance(block, Picture)):
        parts = "\n".join(map(_block, run))
        body.append(f'<div class="pictures">{parts}</div>' if are_pictures else parts)
    template = Template(files("evoframe.report").joinpath("page.html").read_text("utf-8"))
    return template.substitute(
        title=_escape(title), subtitle=_escape(subtitle), body="\n".join(body), version=__version__
    )


def _block(block: Element) -> str:
    match block:
        case Heading(text):
            return f"<h2>{_escape(text)}</h2>"
        case Paragraph(text):
            return f"<p>{_escape(text)}</p>"
        case Code(text):
            return "<pre>" + "\n".join(map(_escape, text.split("\n"))) + "</pre>"
        case Facts(items):
            rows = (
                f"<tr><th>{_escape(k)}</th><td>{_escape(v)}</td></tr>" for k, v in items.items()
            )
            return f'<table class="facts">{"".join(rows)}</table>'
        case Table():
            return _table(block)
        case Picture():
            return _picture(block)


def _table(table: Table) -> str:
    rows = "\n".join(_row(row, "td", table.n_labels) for row in table.rows)
    return (
        f'<figure class="table">{_caption(table)}<div class="scroll"><table>\n'
        f"<thead>{_row(table.header, 'th', table.n_labels)}</thead>\n"
        f"<tbody>{rows}</tbody></table></div></figure>"
    )


def _row(row: Sequence[str], tag: str, n_labels: int) -> str:
    cells = []
    for index, cell in enumerate(row):
        text = f"<strong>{_escape(cell)}</strong>" if isinstance(cell, Best) else _escape(cell)
        kind = "label" + " long" * (len(cell) > _LONG_LABEL) if index < n_labels else "number"
        cells.append(f'<{tag} class="{kind}">{text}</{tag}>')
    return f"<tr>{''.join(cells)}</tr>"


def _picture(picture: Picture) -> str:
    drawing = io.BytesIO()
    # Text stays text, so that the browser's fonts supply the letters that matplotlib's lack.
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "evoframe"}):
        save(picture.figure, drawing, format="svg", metadata={"Date": None})
    source = "data:image/svg+xml;base64," + base64.b64encode(drawing.getvalue()).decode()
    inches = picture.figure.get_figwidth()
    kind = "wide" if inches > _WIDE else "half" if inches > _NARROW else "third"
    return (
        f'<figure class="{kind}">{_caption(picture)}'
        f'<div class="scroll"><img alt="{_escape(picture.title)}" src="{source}"></div></figure>'
    )


def _caption(block: Table | Picture) -> str:
    return f"<figcaption><h3>{_escape(block.title)}</h3>{_escape(block.note)}</figcaption>"


def _escape(text: object) -> str:
    return html.escape(escape.terminal(text))
