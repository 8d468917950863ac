"""Results to standard output; progress, notes and warnings to standard error.

Nothing here reads markup in what it is given, so a user's names stay text.
"""

from __future__ import annotations

import json
import math
import os
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout, suppress
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import rich.table
from rich.console import Console
from rich.padding import Padding
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn, TimeRemainingColumn
from rich.text import Text

from evoframe._support.escape import terminal as plain
from evoframe._support.messages import counted, listed
from evoframe.report.document import Heading, Paragraph, Table

if TYPE_CHECKING:
    from evoframe.data.training import TrainingData

Advance = Callable[..., None]  # takes the share of the work that is done, and perhaps a detail
Block = Heading | Paragraph | Table | Text | str

_HEADINGS = {"number": "Numbers", "category": "Categories", "date": "Dates", "time": "Times"}
_UNWRAPPED = 10_000  # columns; a file or a pipe gets whole lines
_QUIET_SECONDS = 10

_command = SimpleNamespace(results=sys.stdout, quiet=False)


@contextmanager
def for_command(quiet: bool) -> Iterator[None]:
    """Keep standard output for results. What a user's code prints goes to standard error."""
    _command.results, _command.quiet = sys.stdout, quiet
    with redirect_stdout(sys.stderr):
        yield


def write(text: str) -> None:
    """Write a result as it is. If the reader has left, carry on without it."""
    try:
        print(text, end="", file=_command.results, flush=True)
    except BrokenPipeError:  # the rest goes nowhere, or Python would complain when it exits
        os.dup2(os.open(os.devnull, os.O_WRONLY), _command.results.fileno())


def show(*blocks: Block) -> None:
    """Print results, one below the other. A string may have several lines."""
    write(_rendered(blocks, _command.results))


def show_json(result: object) -> None:
    """Print a result for scripts."""
    write(as_json(result))


def as_json(result: object) -> str:
    """Return strict JSON."""
    return json.dumps(jsonable(result), indent=2, allow_nan=False) + "\n"


def jsonable(value: Any) -> Any:
    """Return plain data: NumPy's values become Python's, and NaN becomes None."""
    if isinstance(value, dict):
        return {str(key): jsonable(item) for key, item in value.items()}
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [jsonable(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value if isinstance(value, str | int | float | None) else str(value)


def deliver(table: Any, path: Any) -> None:
    """Write a DataFrame to a file or, if there is no path, print it as CSV."""
    from evoframe.data.write import as_csv, escaped, write_table

    if path is None:
        write(as_csv(escaped(table, plain) if _command.results.isatty() else table))
    else:
        write_table(table, path)
        note(f"Wrote {counted(len(table))} to {path}.")


def note(*blocks: Block) -> None:
    """Say something that is no result, unless the command is quiet."""
    if not _command.quiet:
        _say(*blocks)


def warn(message: object) -> None:
    _say(Text.assemble(("Warning: ", "yellow"), _lines(message)))


def error(message: object) -> None:
    _say(Text.assemble(("Error: ", "bold red"), _lines(message)))


@contextmanager
def progress(label: str) -> Iterator[Advance]:
    """Show a bar with the time left on a terminal, and an occasional line elsewhere."""
    if sys.stderr.isatty() and not _command.quiet:
        text = TextColumn("{task.description}", markup=False)
        columns = BarColumn(24), TimeElapsedColumn(), TimeRemainingColumn(), text
        bar = Progress(*columns, console=Console(stderr=True), transient=True)
        bar.speed_estimate_period = math.inf  # or steps over 30 s apart would give no estimate
        with bar:
            task = bar.add_task(plain(label), total=1)
            yield lambda share, detail="": bar.update(
                task, completed=share, description=plain(f"{label}  {detail}")
            )
        return
    note(f"{label} …")
    started = shown = time.monotonic()

    def advance(share: float, detail: str = "") -> None:
        nonlocal shown
        if (now := time.monotonic()) - shown >= _QUIET_SECONDS and 0 < share < 1:
            shown, left = now, (now - started) * (1 - share) / share
            note(f"{label}: {share:.0%}, about {left:,.0f} s left. {detail}".strip())

    yield advance


def _say(*blocks: Block) -> None:
    with suppress(BrokenPipeError):
        print(_rendered(blocks, sys.stderr), end="", file=sys.stderr, flush=True)


def _rendered(blocks: Sequence[Block], file: Any) -> str:
    console = Console(file=file, highlight=False, width=None if file.isatty() else _UNWRAPPED)
    with console.capture() as captured:
        for block in blocks:
            _print(console, block)
    return "".join(line.rstrip(" ") + "\n" for line in captured.get().splitlines())


def _print(console: Console, block: Block) -> None:
    match block:
        case Heading(text) if text:
            console.print(Text(plain(text), "bold"))
        case Paragraph(text) if text:
            console.print(Padding(Text(plain(text)), (0, 0, 0, 2), expand=False))
        case Table(title, note=note):
            _print(console, Heading(title))
            console.print(*_grids(block, console.width))
            _print(console, Paragraph(note))
        case str() | Text():
            console.print(Text(_lines(block)) if isinstance(block, str) else block, soft_wrap=True)


def _grids(table: Table, room: int) -> Iterator[Any]:
    """A table too wide for the screen goes on below, so that no number is broken in two."""
    n, columns = table.n_labels, list(zip(table.header, *table.rows, strict=True))
    widths = [2 + max(map(len, (*head.split(), *map(str, cells)))) for head, *cells in columns]
    fitting = (room - sum(widths[:n])) // max(widths[n:], default=1)
    step = len(columns) if sum(widths) <= room else max(fitting, 1)
    for start in range(n, max(len(columns), n + 1), step):
        shown = columns[:n] + columns[start : start + step]
        grid = rich.table.Table(box=None, show_header=any(table.header), padding=(0, 0, 0, 2))
        for place, (head, *_) in enumerate(shown):
            side: Any = "left" if place < n else "right"
            grid.add_column(Text(plain(head)), header_style="dim", justify=side, overflow="fold")
        for row in list(zip(*shown, strict=True))[1:]:
            grid.add_row(*(Text(plain(cell)) for cell in row))
        yield from [grid] if start == n else ["", grid]


def _lines(text: object) -> str:
    return "\n".join(map(plain, str(text).split("\n")))


def note_table(data: TrainingData) -> None:
    """Say what was read. A quiet command speaks only of columns that it chose to set aside."""
    facts = describe(data)
    note(Table(f"Read {data.name} ({data.form})", ["", ""], [*facts.items()], n_labels=2), "")
    if _command.quiet and set(data.set_aside.values()) - {"ignored", "group"}:
        warn(f"Set aside {facts['Set aside']}")


def describe(data: TrainingData) -> dict[str, str]:
    """Return a few lines on the rows, the inputs and the target, each under its label."""
    unlabelled = f", and {data.n_without_target:,} set aside with no target"
    facts = {"Rows": f"{len(data.y):,}{unlabelled if data.n_without_target else ''}"}
    for kind, names in _by_value(input_kinds(data)).items():
        facts[_HEADINGS[kind]] = f"{len(names):,}: {listed(names)}"
    gaps = data.X.isna().sum()
    where = f" in {listed(list(gaps.index[gaps > 0]))}" if gaps.any() else ""
    facts["Missing cells"] = f"{gaps.sum():,}{where}"
    if reasons := _by_value(data.set_aside):
        aside = "; ".join(f"{listed(names)} ({why})" for why, names in reasons.items())
        guessed = reasons.keys() - {"ignored", "group", "empty", "constant"}
        facts["Set aside"] = aside + (". --keep COL uses one anyway." if guessed else "")
    if data.task == "regression":
        values = f"from {data.y.min():.6g} to {data.y.max():.6g}"
    else:
        values = listed([f"{label} ({n:,})" for label, n in data.y.value_counts().items() if n])
    return facts | {"Target": f"{data.y.name}: {values}", "Task": str(data.task)}


def input_kinds(data: TrainingData) -> dict[str, str]:
    """Say of each input whether it is a number, a date, a time or a category."""
    kinds = {"i": "number", "f": "number", "M": "date", "m": "time"}
    return {name: kinds.get(dtype.kind, "category") for name, dtype in data.X.dtypes.items()}


def _by_value(mapping: Mapping[str, str]) -> dict[str, list[str]]:
    values = dict.fromkeys(mapping.values())
    return {value: [key for key in mapping if mapping[key] == value] for value in values}
