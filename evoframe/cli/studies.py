"""What the commands that run studies share: their folder, progress and printed tables."""

from __future__ import annotations

import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.text import Text

from evoframe.cli import options, output
from evoframe.cli.options import option

if TYPE_CHECKING:
    from evoframe.data.training import TrainingData
    from evoframe.report.document import Table
    from evoframe.study import Status

Folder = Annotated[Path, option("The folder for the reports and finished cells.", metavar="DIR")]


@dataclass(frozen=True)
class Running:
    """How a study runs, and how its results are shown."""

    overwrite: options.Overwrite = False
    jobs: options.Jobs = None
    scheduler: options.Scheduler = None
    as_json: options.Json = False
    quiet: options.Quiet = False

    def check_outputs(self, out: Path, stem: str, inputs: Any = (), tables: Any = ()) -> None:
        """Refuse, before any work, reports that would replace an input or somebody's work."""
        from evoframe.data.write import check_outputs
        from evoframe.study.results import report_files

        present = (file for file in report_files(out, stem) if file[0].exists())
        targets = [table.y.name for table in tables]
        check_outputs(present, inputs, overwrite=self.overwrite, measured=targets)

    def load(self, flags: options.Table, sources: Sequence[str]) -> dict[str, TrainingData]:
        """Read each table, and name it by its file, or by its whole source where those clash."""
        tables = {source: flags.load(source, self.quiet) for source in sources}
        names = [Path(table.name).name for table in tables.values()]
        return {
            name if names.count(name) == 1 else source: tables[source]
            for name, source in zip(names, tables, strict=True)
        }

    def run(self, study: Callable[..., Any], out: Path, *measure: str) -> None:
        """Call `study` with a store, workers and progress; then write and print what it returns."""
        from evoframe.report.document import Paragraph, Table

        result = self._finished(study, out / "cells")
        files = result.write(out, *measure)
        if self.as_json:
            output.show_json(result.to_dict(*measure) | {"files": files})
        for block in () if self.as_json else result._blocks(*measure, brief=True):
            if isinstance(block, Table):
                notes = [Text(block.note, "dim")] if block.note else []
                output.show("", output.heading(block.title), *_grids(block), *notes)
            elif isinstance(block, Paragraph):
                output.show("", Text(block.text))
        if not self.quiet:
            output.note("", f"Wrote {files[0]}, and {len(files) - 1} files beside it.")
        if len(getattr(result, "study", result).failures):
            raise typer.Exit(1)

    def _finished(self, study: Callable[..., Any], store: Path) -> Any:
        seen: list[Status] = []

        def watch(status: Status) -> None:
            seen[:] = [status]
            # The bar estimates the time left from the share, so stored cells must not count.
            share = (status.done - status.reused) / max(status.total - status.reused, 1)
            advance(share, str(replace(status, seconds_left=None)))

        try:
            with (
                options.workers(self.jobs, self.scheduler) as n_jobs,
                output.progress("Running", quiet=self.quiet) as advance,
                redirect_stdout(sys.stderr),  # what a model or a contestant prints is no result
            ):
                result = study(store=store, n_jobs=n_jobs, progress=watch)
        except KeyboardInterrupt:
            output.note(f"The finished cells are in {store}. Run the same command to go on.")
            raise
        if not self.quiet:
            output.note(f"Done: {seen[0]}.")
        return result


def _grids(table: Table) -> Iterator[Any]:
    """A table too wide for the screen goes on below, so that no number is broken in two."""
    rows, labels = [table.header, *table.rows], range(table.n_labels)
    widths = [
        2 + max(len(part) for part in (*heading.split(), *cells))
        for heading, *cells in zip(*rows, strict=True)
    ]
    room = shutil.get_terminal_size().columns if output.on_screen() else sum(widths)
    parts = [list(labels)]
    for column in range(table.n_labels, len(widths)):
        has_numbers = len(parts[-1]) > table.n_labels
        if has_numbers and sum(widths[kept] for kept in (*parts[-1], column)) > room:
            parts.append(list(labels))
        parts[-1].append(column)
    for columns in parts:
        header, *body = ([row[column] for column in columns] for row in rows)
        grid = output.table(header, body, left=table.n_labels)
        for place, column in enumerate(columns if len(parts) > 1 else ()):
            grid.columns[place].width = None if column in labels else widths[column] - 2
        yield from [grid] if columns is parts[0] else ["", grid]
