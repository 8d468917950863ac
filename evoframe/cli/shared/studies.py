"""What the commands that run studies share: their folder, progress and printed tables."""

from __future__ import annotations

import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from evoframe.cli.shared import options, terminal
from evoframe.cli.shared.options import option, workers

if TYPE_CHECKING:
    from evoframe.report.document import Element, Table
    from evoframe.study import Benchmark, Status, Study

Folder = Annotated[Path, option("The folder for the reports and finished cells.", metavar="DIR")]


@contextmanager
def as_usage() -> Iterator[None]:
    """What the library refuses here came from a flag, so it is wrong usage."""
    try:
        yield
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None


def check_outputs(out: Path, stem: str, inputs: Sequence[str]) -> None:
    """Refuse, before any work, reports that would replace an input."""
    if out.is_dir():
        endings = (".csv", "-summary.csv", "-curves.csv", ".md", ".tex", ".html")
        options.check_outputs([out / f"{stem}{ending}" for ending in endings], inputs)


@contextmanager
def running(
    out: Path, jobs: int | None, scheduler: str | None, quiet: bool, activity: str = "Fitting"
) -> Iterator[dict[str, Any]]:
    """Yield the options with which a study runs from the command line."""
    store = out / "cells"
    seen: list[Status] = []

    def watch(status: Status) -> None:
        seen[:] = [status]
        # The bar estimates the time left from the share, so stored cells must not count.
        to_run = max(status.total - status.reused, 1)
        advance((status.done - status.reused) / to_run, str(replace(status, seconds_left=None)))

    try:
        with (
            workers(jobs, scheduler) as n_jobs,
            terminal.progress(activity, quiet=quiet) as advance,
        ):
            yield {"store": store, "n_jobs": n_jobs, "progress": watch}
    except KeyboardInterrupt:
        terminal.note(f"The finished cells are in {store}. Run the same command to go on.")
        raise
    if not quiet:
        terminal.note(f"Done: {seen[0]}.")


def show_blocks(blocks: Iterable[Element]) -> None:
    """Print a report's tables and paragraphs."""
    from rich.text import Text

    from evoframe.report.document import Paragraph, Table

    for block in blocks:
        if isinstance(block, Table):
            notes = [Text(block.note, "dim")] if block.note else []
            terminal.show("", terminal.heading(block.title), *_grids(block), *notes)
        elif isinstance(block, Paragraph):
            terminal.show("", Text(block.text))


def _grids(table: Table) -> Iterator[Any]:
    """A table too wide for the screen goes on below, so that no number is broken in two."""
    rows, labels = [table.header, *table.rows], range(table.n_labels)
    widths = [
        2 + max(len(part) for part in (*heading.split(), *cells))
        for heading, *cells in zip(*rows, strict=True)
    ]
    room = shutil.get_terminal_size().columns if terminal.on_screen() else sum(widths)
    parts = [list(labels)]
    for column in range(table.n_labels, len(widths)):
        has_numbers = len(parts[-1]) > table.n_labels
        if has_numbers and sum(widths[kept] for kept in (*parts[-1], column)) > room:
            parts.append(list(labels))
        parts[-1].append(column)
    for columns in parts:
        header, *body = ([row[column] for column in columns] for row in rows)
        grid = terminal.table(header, body, left=table.n_labels)
        if len(parts) > 1:
            for place, column in list(enumerate(columns))[table.n_labels :]:
                grid.columns[place].width = widths[column] - 2
        yield from [grid] if columns is parts[0] else ["", grid]


def as_json(study: Study | Benchmark, measure: str | None, files: Sequence[Path]) -> dict[str, Any]:
    """Return a study's summary and tests, for scripts."""
    from evoframe.study.statistics import TooFewToRankError

    try:
        found = study.ranking(measure)
        ranking = vars(found) | {
            "ranks": dict(found.ranks),
            "pairs": found.pairs.to_dict("records"),
        }
    except TooFewToRankError:
        ranking = None
    return {
        "settings": study.settings,
        "summary": study.summary.reset_index().to_dict("records"),
        **{name: table.to_dict("records") for name, table in study._tests(measure).items()},
        "ranking": ranking,
        "failures": study.failures.to_dict("records"),
        "files": list(files),
    }


def finish(study: Study | Benchmark, files: Sequence[Path], quiet: bool) -> None:
    """Say where the files are, and exit with 1 if a cell failed."""
    if not quiet:
        terminal.note(
            "", f"Wrote {files[0]}, and beside it {', '.join(f.name for f in files[1:])}."
        )
    if len(study.failures):
        raise typer.Exit(1)
