"""``evoframe reproduce``: a paper's tables, beside our own runs."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from evoframe.cli.shared import options, studies, terminal
from evoframe.cli.shared.options import option


class PaperName(StrEnum):
    surface = "surface"
    elm = "elm"


def command(
    paper: Annotated[PaperName, typer.Argument(help="The paper whose experiment to run.")],
    quick: Annotated[bool, option("A few sets and splits, in under a minute.", "--quick")] = False,
    out: studies.Folder = Path("evoframe-papers"),
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Rebuild a paper's tables, with the published figures beside ours."""
    from evoframe.study import layout, papers, reproduce

    with studies.running(out, jobs, scheduler, quiet) as how:
        result = reproduce(paper.value, quick=quick, **how)
    files = result.write(out)
    if as_json:
        figures = result.figures.reset_index().to_dict("records")
        tests = studies.as_json(result.study, papers.paper(paper.value).measure, files)
        terminal.show_json({"figures": figures, **tests})
    else:
        studies.show_blocks([*result._comparison(), *layout.troubles(result.study)])
    studies.finish(result.study, files, quiet)
