"""A study's reports, as text and as files."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from evoframe._support import escape
from evoframe._support.files import PathLike, replacing, write_text
from evoframe.report import canvas, markup
from evoframe.report.document import Element, Picture
from evoframe.report.page import page
from evoframe.study.store import make_folder


class Report:
    """What comparisons of models and of optimisers share: a table of cells, and its formats."""

    settings: dict[str, str]
    _stem: str

    def _title(self) -> str:
        raise NotImplementedError

    def _blocks(self, measure: str | None, *, pictures: bool) -> list[Element]:
        raise NotImplementedError

    def _tables(self) -> Mapping[str, pd.DataFrame]:
        """The tables to write as CSV, by the endings of their files' names; "" is the cells'."""
        raise NotImplementedError

    def to_csv(self) -> str:
        """Return CSV with a row for each cell."""
        return csv_text(self._tables()[""])

    def to_markdown(self, measure: str | None = None) -> str:
        """Return the tables, and the tests of `measure`, as Markdown."""
        return markup.markdown(self._blocks(measure, pictures=False))

    def to_latex(self, measure: str | None = None) -> str:
        """Return the tables, and the tests of `measure`, as floats for booktabs and graphicx."""
        return markup.latex(self._blocks(measure, pictures=False))

    def to_html(self, measure: str | None = None) -> str:
        """Return the report, with its plots and the tests of `measure`, as one page."""
        return page(self._title(), self.settings["Protocol"], self._blocks(measure, pictures=True))

    def write(self, folder: PathLike, measure: str | None = None) -> list[Path]:
        """Write the report as HTML, CSV, Markdown and LaTeX, and its plots as PNG.

        Parameters
        ----------
        folder : path
            Made if need be. The files' names start with ``study`` or ``benchmark``.
        measure : str, optional
            What the tests compare.

        Returns
        -------
        list of Path
            The files written, the page first.
        """
        blocks = self._blocks(measure, pictures=True)
        return write_report(self, folder, self._stem, self._title(), blocks)


def csv_text(table: pd.DataFrame) -> str:
    guarded = table.copy()
    for name in table.select_dtypes(exclude=["number", "bool"]):
        guarded[name] = [escape.csv_cell(c) if isinstance(c, str) else c for c in table[name]]
    return guarded.to_csv(index=False, lineterminator="\n")


def write_report(
    study: Report, folder: PathLike, stem: str, title: str, blocks: Sequence[Element]
) -> list[Path]:
    """Write the cells and the blocks in every format, to files whose names start with `stem`."""
    make_folder(Path(folder))
    texts = {
        f"{stem}.html": page(title, study.settings["Protocol"], blocks),
        **{f"{stem}{end}.csv": csv_text(table) for end, table in study._tables().items()},
        f"{stem}.md": markup.markdown(blocks, picture_prefix=f"{stem}-"),
        f"{stem}.tex": markup.latex(blocks),
    }
    figures = {f"{stem}-{b.name}.png": b.figure for b in blocks if isinstance(b, Picture)}
    for name, text in texts.items():
        write_text(Path(folder, name), text)
    for name, figure in figures.items():
        with replacing(Path(folder, name)) as file:
            canvas.save(figure, file, format="png")
    return [Path(folder, name) for name in (*texts, *figures)]
