"""Flags that several commands share, and what turns them into the library's terms."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

from evoframe._support.files import check_writable
from evoframe._support.specs import parse_value

READING = "Reading the file"
COLUMNS = "Columns"
WORK = "Time and workers"

_CONNECT_SECONDS = 10

T = TypeVar("T")


class TaskName(StrEnum):
    classification = "classification"
    regression = "regression"


def option(text: str, *names: str, panel: str | None = None, **settings: Any) -> Any:
    """Declare a flag, for use in `Annotated`."""
    return typer.Option(*names, help=text, rich_help_panel=panel, **settings)


def _columns(text: str) -> Any:
    return option(f"{text} Repeat it, or list them with commas.", panel=COLUMNS, metavar="COLS")


def _check_decimal(mark: str | None) -> str | None:
    if mark not in (None, ".", ","):
        raise typer.BadParameter("give '.' or ','.")
    return mark


def _check_seconds(seconds: float | None) -> float | None:
    if seconds is not None and not 0 < seconds < math.inf:
        raise typer.BadParameter("give a positive number of seconds.")
    return seconds


def _check_jobs(jobs: int | None) -> int | None:
    if jobs == 0:
        raise typer.BadParameter("give a number of workers, or -1 for all cores.")
    return jobs


Json = Annotated[bool, option("Print the result as JSON.", "--json")]
Quiet = Annotated[bool, option("Show no progress or notes, only warnings.", "--quiet", "-q")]
Seed = Annotated[int, option("One seed gives one result.", min=0, max=2**32 - 1, metavar="N")]
Settings = Annotated[
    list[str] | None,
    option("Swap or tune a toolbox part: mate=sbx, mate.eta=15.", "--set", metavar="SLOT=VALUE"),
]

TimeLimit = Annotated[
    float | None,
    option("Stop searching in time.", panel=WORK, metavar="SECONDS", callback=_check_seconds),
]
Jobs = Annotated[
    int | None,
    option("Workers; -1 for all.", "--jobs", "-j", panel=WORK, metavar="N", callback=_check_jobs),
]
Scheduler = Annotated[
    str | None, option("Work on this Dask cluster.", panel=WORK, metavar="ADDRESS")
]

Separator = Annotated[
    str | None, option("One character, 'tab' or 'space'.", panel=READING, metavar="CHAR")
]
Header = Annotated[
    bool | None,
    option("Whether the table starts with column names.", "--header/--no-header", panel=READING),
]
Skip = Annotated[int | None, option("Lines above the table.", panel=READING, min=0, metavar="N")]
Sheet = Annotated[
    str | None, option("A workbook's sheet, by name or number.", panel=READING, metavar="NAME")
]
Encoding = Annotated[str | None, option("Such as cp1251.", panel=READING, metavar="NAME")]
Decimal = Annotated[
    str | None,
    option("The decimal mark, '.' or ','.", panel=READING, metavar="MARK", callback=_check_decimal),
]
Missing = Annotated[
    list[str] | None, option("A cell that means missing, as -999.", panel=READING, metavar="TEXT")
]

Target = Annotated[
    str | None,
    option("The column to predict, by name or number.", metavar="COL", show_default="the last"),
]
Task = Annotated[TaskName | None, option("Predict classes or a quantity.", panel=COLUMNS)]
Ignore = Annotated[list[str] | None, _columns("Leave columns out.")]
Keep = Annotated[list[str] | None, _columns("Use columns that would be set aside.")]
Categories = Annotated[list[str] | None, _columns("Read columns as categories, as spelt.")]
Numbers = Annotated[list[str] | None, _columns("Read columns as numbers.")]


def from_flags(kind: Any, flags: Mapping[str, Any]) -> Any:
    """Build a `ReadOptions` or `Roles` from the flags that share its fields' names."""
    given = {name: flags.get(name) for name in kind.__dataclass_fields__}
    return kind(**{name: value for name, value in given.items() if value is not None})


def parse_settings(settings: Sequence[str] | None) -> dict[str, Any]:
    """Turn ``--set`` flags into what `evoframe.operators.configure` takes."""
    parts = {}
    for setting in settings or ():
        key, _, text = (piece.strip() for piece in setting.partition("="))
        if not key or not text:
            raise typer.BadParameter(
                f"{setting!r} must look like mate=sbx or mate.eta=15.", param_hint="--set"
            )
        parts[key] = parse_value(text)
    return parts


@contextmanager
def wrong_usage(flag: str | None) -> Iterator[None]:
    """Blame `flag` for what the library refuses in this block, so that the exit code is 2."""
    try:
        yield
    except (ValueError, TypeError) as error:
        raise typer.BadParameter(str(error), param_hint=flag) from error


def blaming_settings(attempt: Callable[[Mapping[str, Any]], T], settings: Mapping[str, Any]) -> T:
    """Return `attempt(settings)`. Blame ``--set`` for a refusal that only they bring."""
    try:
        return attempt(settings)
    except (ValueError, TypeError) as error:
        if not settings:
            raise
        try:
            attempt({})
        except (ValueError, TypeError) as without:
            if str(without) == str(error):
                raise error from None
        raise typer.BadParameter(str(error), param_hint="--set") from error


def check_outputs(outputs: Sequence[Path | None], inputs: Sequence[str | Path]) -> None:
    """Refuse, before any work, an output that cannot be written or would replace an input."""
    taken = [Path(path).expanduser() for path in inputs]
    for path in filter(None, outputs):
        if any(_same_file(path, other) for other in taken):
            raise ValueError(
                f"Cannot write {path}: this command already uses that file. Choose another name."
            )
        check_writable(path)
        taken.append(path)


def check_table_name(path: Path | None, flag: str) -> None:
    """Refuse, before any work, a name that says a format in which tables cannot be written."""
    if path is not None:
        from evoframe.data import write

        with wrong_usage(flag):
            write.check_table_name(path)


def _same_file(one: Path, other: Path) -> bool:
    if one.exists() and other.exists():
        return one.is_file() and one.samefile(other)
    return one.resolve() == other.resolve()


@contextmanager
def workers(jobs: int | None, scheduler: str | None) -> Iterator[int]:
    """Yield the `n_jobs` to use, with joblib pointed at the Dask cluster if there is one."""
    if scheduler is None:
        yield jobs or 1
        return
    from joblib import parallel_config

    try:
        from distributed import Client
    except ImportError:
        raise ImportError(
            '--scheduler needs Dask. In evoframe\'s folder, run: pip install ".[dask]"'
        ) from None
    try:
        client = Client(scheduler, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise OSError(
            f"Cannot reach a Dask scheduler at {scheduler} ({error}). Check the address, which "
            "looks like tcp://host:8786."
        ) from error
    with client, parallel_config(backend="dask"):
        yield jobs or -1
