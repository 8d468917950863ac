"""Reports as Markdown, as LaTeX, and as an HTML page that needs no script and no network."""

import base64
import html
import io
from collections.abc import Callable, Iterable, Sequence
from importlib.resources import files
from itertools import groupby
from string import Template

from matplotlib import rc_context

from evoframe._support import escape
from evoframe._version import __version__
from evoframe.report import canvas
from evoframe.report.document import Best, Code, Element, Facts, Heading, Paragraph, Picture, Table

_NARROW, _WIDE = 4.5, 7  # inches; narrower figures go three to a row, and wider ones alone
_LONG_LABEL = 20  # characters; a longer one may be broken, to keep the numbers in view
_FLOAT = Template(r"""\begin{table}[htbp]\centering\caption{$caption}
\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{\begin{tabular}{$columns}\toprule
$header
\midrule
$rows
\bottomrule\end{tabular}}\end{table}""")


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
            rows = (f"<tr><th>{_escape(k)}</th><td>{_escape(items[k])}</td></tr>" for k in items)
            return f'<table class="facts">{"".join(rows)}</table>'
        case Table():
            header, *body = block.typeset()
            lines = "\n".join(_row(row, "td", block.n_labels) for row in body)
            return (
                f'<figure class="table">{_caption(block)}<div class="scroll"><table>\n'
                f"<thead>{_row(header, 'th', block.n_labels)}</thead>\n"
                f"<tbody>{lines}</tbody></table></div></figure>"
            )
        case Picture():
            return _picture(block)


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
        canvas.save(picture.figure, drawing, format="svg", metadata={"Date": None})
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


def markdown(blocks: Iterable[Element], *, picture_prefix: str = "") -> str:
    """Write headings, paragraphs, tables, and links to pictures in ``<prefix><name>.png``."""
    parts, plain = [], escape.markdown
    for block in blocks:
        match block:
            case Heading(text):
                parts.append(f"## {plain(text)}")
            case Paragraph(text):
                parts.append(plain(text))
            case Facts(items):
                parts.append("\n".join(f"- {plain(f'{k}: {items[k]}')}" for k in items))
            case Table(title, note=note):
                parts += [f"**{plain(title)}**", _markdown_table(block), plain(note)]
            case Picture(name, title, note):
                parts += [f"![{plain(title)}]({picture_prefix}{name}.png)", plain(note)]
    return "\n\n".join(filter(None, parts)) + "\n"


def latex(blocks: Iterable[Element]) -> str:
    """Write the tables, each as a float."""
    parts = [r"% Needs \usepackage{booktabs,graphicx}."]
    for table in (block for block in blocks if isinstance(block, Table)):
        cells = (_cells(row, escape.latex, r"\textbf{", "}") for row in table.typeset())
        header, *rows = (" & ".join(row) + r" \\" for row in cells)
        columns = "l" * table.n_labels + "r" * (len(table.header) - table.n_labels)
        caption, body = escape.latex(f"{table.title}. {table.note}".strip()), "\n".join(rows)
        parts.append(_FLOAT.substitute(caption=caption, columns=columns, header=header, rows=body))
    return "\n\n".join(parts) + "\n"


def _markdown_table(table: Table) -> str:
    header, *rows = (_cells(row, escape.markdown, "**", "**") for row in table.typeset())
    rule = ["---" + ":" * (at >= table.n_labels) for at in range(len(header))]
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))


def _cells(row: Sequence[str], escape: Callable[[str], str], start: str, end: str) -> list[str]:
    return [start + escape(cell) + end if isinstance(cell, Best) else escape(cell) for cell in row]
