"""Results to standard output; progress, notes and warnings to standard error.

Nothing here reads markup in what it is given, so a user's names stay text.
"""

from __future__ import annotations

import json
import math
import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn, TimeRemainingColumn
from rich.table import Table
from rich.text import Text

from evoframe._support.escape import terminal as plain

if TYPE_CHECKING:
    from evoframe.data.training import TrainingData

Advance = Callable[..., None]  # takes the share of the work that is done, and perhaps a detail

_MOST_NAMES = 8
_HEADINGS = {"number": "Numbers", "category": "Categories", "date": "Dates", "time": "Times"}
_UNWRAPPED = 10_000  # columns; a file or a pipe gets whole lines
_QUIET_SECONDS = 10


def write(text: str) -> None:
    """Write to standard output as it is. If the reader has left, carry on without it."""
    try:
        sys.stdout.write(text)
        sys.stdout.flush()
    except BrokenPipeError:
        abandon_output()


def abandon_output() -> None:
    """Send the rest of standard output nowhere, or Python would complain when it exits."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def show(*parts: RenderableType) -> None:
    """Print results, one below the other. A string may have several lines."""
    write(_rendered(parts, stderr=False))


def show_json(result: object) -> None:
    """Print a result for scripts."""
    write(as_json(result))


def as_json(result: object) -> str:
    """Return strict JSON: NumPy values become plain ones, and NaN becomes null."""
    return json.dumps(_jsonable(result), indent=2, allow_nan=False) + "\n"


def on_screen() -> bool:
    return sys.stdout.isatty()


def heading(text: str, detail: str = "") -> Text:
    """Return a bold line, with a dim remark after it."""
    return Text.assemble((plain(text), "bold"), (f"  {plain(detail)}" if detail else "", "dim"))


def table(header: Sequence[str], rows: Iterable[Sequence[object]], *, left: int = 1) -> Table:
    """Return a borderless table whose first `left` columns are text, and the rest numbers."""
    grid = Table(box=None, header_style="dim", show_header=any(header), padding=(0, 0, 0, 2))
    for position, name in enumerate(header):
        justify: Any = "left" if position < left else "right"
        grid.add_column(Text(plain(name)), justify=justify, overflow="fold")
    for row in rows:
        grid.add_row(*(Text(plain(cell)) for cell in row))
    return grid


def indented(text: str) -> Padding:
    """Return a sentence that stands under a heading, and wraps at its own margin."""
    return Padding(Text(plain(text)), (0, 0, 0, 2), expand=False)


def note(*parts: RenderableType) -> None:
    """Say something that is no result."""
    with suppress(BrokenPipeError):
        print(_rendered(parts, stderr=True), end="", file=sys.stderr, flush=True)


def warn(message: object) -> None:
    note(Text.assemble(("Warning: ", "yellow"), _lines(message)))


def error(message: object) -> None:
    note(Text.assemble(("Error: ", "bold red"), _lines(message)))


@contextmanager
def progress(label: str, *, quiet: bool = False) -> Iterator[Advance]:
    """Show a bar with the time left on a terminal, and an occasional line elsewhere."""
    console = _console(stderr=True)
    if quiet:
        yield lambda share, detail="": None
    elif console.is_terminal:
        text = TextColumn("{task.description}", markup=False)
        detail = TextColumn("{task.fields[detail]}", style="dim", markup=False)
        columns = (text, BarColumn(24), TimeElapsedColumn(), TimeRemainingColumn(), detail)
        bar = Progress(*columns, console=console, transient=True, redirect_stdout=False)
        bar.speed_estimate_period = math.inf  # or steps over 30 s apart would give no estimate
        with bar:
            task = bar.add_task(plain(label), total=1, detail="")
            yield lambda share, detail="": bar.update(task, completed=share, detail=plain(detail))
    else:
        note(f"{label} …")
        started = shown = time.monotonic()

        def advance(share: float, detail: str = "") -> None:
            nonlocal shown
            if (now := time.monotonic()) - shown >= _QUIET_SECONDS and 0 < share < 1:
                shown, left = now, (now - started) * (1 - share) / share
                note(f"{label}: {share:.0%}, about {left:,.0f} s left. {detail}".strip())

        yield advance


def _console(*, stderr: bool) -> Console:
    wraps = (sys.stderr if stderr else sys.stdout).isatty()
    return Console(stderr=stderr, highlight=False, width=None if wraps else _UNWRAPPED)


def _rendered(parts: Sequence[RenderableType], *, stderr: bool) -> str:
    console = _console(stderr=stderr)
    with console.capture() as captured:
        for part in parts:
            is_text = isinstance(part, str)
            console.print(Text(_lines(part)) if is_text else part, soft_wrap=is_text)
    return "".join(line.rstrip(" ") + "\n" for line in captured.get().splitlines())


def _lines(text: object) -> str:
    return "\n".join(map(plain, str(text).split("\n")))


def _jsonable(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _jsonable(item) for key, item in value.items()}
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [_jsonable(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value if isinstance(value, str | int | float | None) else str(value)


def describe(data: TrainingData) -> dict[str, str]:
    """Return a few lines on the rows, the inputs and the target, each under its label."""
    unlabelled = f", and {data.n_without_target:,} set aside with no target"
    facts = {"Rows": f"{len(data.y):,}{unlabelled if data.n_without_target else ''}"}
    for kind, names in _by_value(input_kinds(data)).items():
        facts[_HEADINGS[kind]] = f"{len(names):,}: {listed(names)}"
    gaps = data.X.isna().sum()
    where = f" in {listed(list(gaps.index[gaps > 0]))}" if gaps.any() else ""
    facts["Missing cells"] = f"{gaps.sum():,}{where}"
    if data.set_aside:
        reasons = _by_value(data.set_aside)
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
    groups: dict[str, list[str]] = {}
    for key, value in mapping.items():
        groups.setdefault(value, []).append(key)
    return groups


def listed(names: list[str], most: int = _MOST_NAMES) -> str:
    """Join the first names, and count the rest."""
    more = len(names) - most
    return ", ".join(names) if more < 2 else f"{', '.join(names[:most])} and {more:,} more"
