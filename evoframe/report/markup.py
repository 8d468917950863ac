"""Reports as Markdown and as LaTeX."""

from collections.abc import Callable, Iterable, Sequence

from evoframe._support import escape
from evoframe.report.document import Best, Element, Heading, Paragraph, Picture, Table


def markdown(blocks: Iterable[Element], *, picture_prefix: str = "") -> str:
    """Write headings, paragraphs, tables, and links to pictures in ``<prefix><name>.png``."""
    parts = []
    for block in blocks:
        match block:
            case Heading(text):
                parts.append(f"## {escape.markdown(text)}")
            case Paragraph(text):
                parts.append(escape.markdown(text))
            case Table(title, note=note):
                parts += [f"**{escape.markdown(title)}**", _markdown_table(block)]
                parts.append(escape.markdown(note))
            case Picture(name, title, note):
                parts += [
                    f"![{escape.markdown(title)}]({picture_prefix}{name}.png)",
                    escape.markdown(note),
                ]
    return "\n\n".join(filter(None, parts)) + "\n"


def latex(blocks: Iterable[Element]) -> str:
    """Write the tables, each as a float."""
    tables = [_latex_table(block) for block in blocks if isinstance(block, Table)]
    return "\n\n".join([r"% Needs \usepackage{booktabs,graphicx}.", *tables]) + "\n"


def _markdown_table(table: Table) -> str:
    rows = [_cells(row, escape.markdown, "**", "**") for row in (table.header, *table.rows)]
    widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    rule = ["-" * (width - 1) + "-:"[i >= table.n_labels] for i, width in enumerate(widths)]
    lines = []
    for row in (rows[0], rule, *rows[1:]):
        padded = [
            cell.ljust(width) if i < table.n_labels else cell.rjust(width)
            for i, (cell, width) in enumerate(zip(row, widths, strict=True))
        ]
        lines.append(f"| {' | '.join(padded)} |")
    return "\n".join(lines)


def _latex_table(table: Table) -> str:
    header, *rows = (
        " & ".join(_cells(row, escape.latex, r"\textbf{", "}")) + r" \\"
        for row in (table.header, *table.rows)
    )
    columns = "l" * table.n_labels + "r" * (len(table.header) - table.n_labels)
    caption = escape.latex(f"{table.title}. {table.note}".strip())
    return "\n".join(
        [
            r"\begin{table}[htbp]",
            r"\centering",
            rf"\caption{{{caption}}}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{columns}}}",
            *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
            r"\end{tabular}}",
            r"\end{table}",
        ]
    )


def _cells(row: Sequence[str], escape: Callable[[str], str], start: str, end: str) -> list[str]:
    return [start + escape(cell) + end if isinstance(cell, Best) else escape(cell) for cell in row]
