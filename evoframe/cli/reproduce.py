"""``evoframe reproduce``: a paper's tables, beside our own runs."""

from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from evoframe.cli import studies
from evoframe.cli.options import option

PaperName = StrEnum("PaperName", "surface elm")


def command(
    paper: Annotated[PaperName, typer.Argument(help="The paper whose experiment to run.")],
    quick: Annotated[bool, option("A few sets and splits, in under a minute.", "--quick")] = False,
    out: studies.Folder = Path("evoframe-papers"),
    *,
    running: studies.Running,
) -> None:
    """Rebuild a paper's tables, with the published figures beside ours."""
    from evoframe.study import reproduce

    running.check_outputs(out, paper.value)
    running.run(partial(reproduce, paper.value, quick=quick), out)
