"""A study's files."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from evoframe._support import escape
from evoframe._support.files import PathLike, replacing, write_text
from evoframe.report import canvas, markup
from evoframe.report.document import Block, Picture
from evoframe.report.page import page
from evoframe.study.store import make_folder

if TYPE_CHECKING:
    from evoframe.study.results import Study


def csv_text(table: pd.DataFrame) -> str:
    guarded = table.map(lambda cell: escape.csv_cell(cell) if isinstance(cell, str) else cell)
    return guarded.to_csv(index=False, lineterminator="\n")


def write_report(
    study: "Study", folder: PathLike, stem: str, title: str, blocks: Sequence[Block]
) -> list[Path]:
    """Write the cells and the blocks in every format, to files whose names start with `stem`."""
    make_folder(Path(folder))
    texts = {
        f"{stem}.html": page(title, study.settings["Protocol"], blocks),
        f"{stem}.csv": study.to_csv(),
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
