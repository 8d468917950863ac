"""Flags that several commands share, and what turns them into the library's terms."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from evoframe._support.messages import warn
from evoframe._support.specs import parse_value
from evoframe.cli import output

if TYPE_CHECKING:
    from evoframe.data.grid import ReadOptions
    from evoframe.data.training import TrainingData

READING, COLUMNS, MODEL, WORK = "Reading the file", "Columns", "The model", "Time and workers"
_CONNECT_SECONDS = 10

T = TypeVar("T")
TaskName = StrEnum("TaskName", "classification regression")


def option(text: str, *names: str, panel: str | None = None, **settings: Any) -> Any:
    """Declare a flag, for use in `Annotated`."""
    return typer.Option(*names, help=text, rich_help_panel=panel, **settings)


def count(text: str, panel: str | None = None, least: int = 1, **settings: Any) -> Any:
    """Declare a flag that takes a whole number."""
    return option(text, panel=panel, min=least, metavar="N", **settings)


def must(holds: Callable[[Any], object], advice: str) -> Callable[[Any], Any]:
    """Return a flag's `callback`, which refuses a value for which `holds` is false."""

    def check(value: Any) -> Any:
        if value is not None and not holds(value):
            raise typer.BadParameter(advice)
        return value

    return check


def _reading(text: str, metavar: str, **settings: Any) -> Any:
    return option(text, panel=READING, metavar=metavar, **settings)


def _columns(text: str) -> Any:
    return option(f"{text} Repeat it, or list them with commas.", panel=COLUMNS, metavar="COLS")


_POSITIVE = must(lambda seconds: 0 < seconds < math.inf, "give a positive number of seconds.")
_NOT_ZERO = must(bool, "give a number of workers, or -1 for all cores.")
_MARK = must(lambda mark: mark in (".", ","), "give '.' or ','.")

Json = Annotated[bool, option("Print the result as JSON.", "--json")]
Quiet = Annotated[bool, option("Show no progress or notes, only warnings.", "--quiet", "-q")]
Seed = Annotated[int, option("One seed gives one result.", min=0, max=2**32 - 1, metavar="N")]
Settings = Annotated[
    list[str] | None,
    option("Swap or tune a toolbox part: mate=sbx, mate.eta=15.", "--set", metavar="SLOT=VALUE"),
]
Overwrite = Annotated[bool, option("Replace whatever file is in the way.", "--overwrite")]
TimeLimit = Annotated[
    float | None,
    option("Stop searching in time.", panel=WORK, metavar="SECONDS", callback=_POSITIVE),
]
Jobs = Annotated[
    int | None,
    option("Workers; -1 for all.", "--jobs", "-j", panel=WORK, metavar="N", callback=_NOT_ZERO),
]
Scheduler = Annotated[
    str | None, option("Work on this Dask cluster.", panel=WORK, metavar="ADDRESS")
]
_RATE = "ELM: use the most accurate network with this worst class rate."
MinSensitivity = Annotated[float | None, option(_RATE, panel=MODEL, metavar="RATE", min=0, max=1)]


@dataclass(frozen=True)
class Reading:
    """How a file is written. A command that takes a dataclass gets a flag for each field."""

    separator: Annotated[str | None, _reading("One character, 'tab' or 'space'.", "CHAR")] = None
    header: Annotated[
        bool | None, option("Whether the table starts with column names.", panel=READING)
    ] = None
    skip: Annotated[int | None, count("Lines above the table.", READING, 0)] = None
    sheet: Annotated[str | None, _reading("A workbook's sheet, by name or number.", "NAME")] = None
    encoding: Annotated[str | None, _reading("Such as cp1251.", "NAME")] = None
    decimal: Annotated[
        str | None, _reading("The decimal mark, '.' or ','.", "MARK", callback=_MARK)
    ] = None
    missing: Annotated[list[str] | None, _reading("A cell that means missing.", "TEXT")] = None

    def read_options(self) -> ReadOptions:
        from evoframe.data.grid import ReadOptions

        return ReadOptions(**self._given(ReadOptions))

    def _given(self, kind: Any, **more: Any) -> dict[str, Any]:
        values = {field.name: (vars(self) | more).get(field.name) for field in fields(kind)}
        return {name: value for name, value in values.items() if value is not None}


@dataclass(frozen=True)
class Table(Reading):
    """How a table to learn from is written, and what its columns are for."""

    target: Annotated[
        str | None,
        option("The column to predict, by name or number.", metavar="COL", show_default="the last"),
    ] = None
    task: Annotated[TaskName | None, option("Predict classes or a quantity.", panel=COLUMNS)] = None
    ignore: Annotated[list[str] | None, _columns("Leave columns out.")] = None
    keep: Annotated[list[str] | None, _columns("Use columns that would be set aside.")] = None
    categories: Annotated[list[str] | None, _columns("Read columns as categories, as spelt.")] = (
        None
    )
    numbers: Annotated[list[str] | None, _columns("Read columns as numbers.")] = None

    def load(self, source: str, quiet: bool, force: Sequence[str] = ()) -> TrainingData:
        """Read a file or a named set, and say what it holds unless `quiet`."""
        import pandas as pd

        from evoframe.data.training import Roles, load_training_data

        roles = Roles(**self._given(Roles, force=force))
        data = load_training_data(source, self.read_options(), roles)
        data.X.index = data.y.index = pd.Index(data.lines, name="line")  # as notes name rows
        facts = output.describe(data)
        if not quiet:
            title = output.heading(f"Read {data.name}", data.form)
            output.note(title, output.table(["", ""], facts.items(), left=2), "")
        elif set(data.set_aside.values()) - {"ignored", "group"}:
            output.warn(f"Set aside {facts['Set aside']}")
        return data


@dataclass(frozen=True)
class SplitTable(Table):
    """Also how its rows are split for cross-validation."""

    group: Annotated[
        str | None, option("Keep rows that share this column's value together.", metavar="COL")
    ] = None
    order_by: Annotated[
        str | None, option("Predict later rows from earlier ones, in this order.", metavar="COL")
    ] = None
    shuffle: Annotated[bool, option("Shuffle even if there is a trend.", "--shuffle")] = False

    def groups_and_order(self, data: TrainingData) -> tuple[Any, Any]:
        """Return them as a study takes them. The table's key has been judged already."""
        if self.shuffle and self.order_by:
            raise typer.BadParameter("give --order-by or --shuffle, not both.")
        return False if data.groups is None else data.groups, False if self.shuffle else data.order


def use_sensitivity(model: Any, rate: float | None) -> None:
    """Switch an ELM to the network of ``--min-sensitivity``, or else to the nearest."""
    if rate is None:
        return
    if (reach := model.sensitivity_front_["MS"].max()) < rate - 1e-4:
        warn(f"No network has a worst class rate of {rate:g}. The best, {reach:.3f}, is used.")
    model.use_front(rate if math.isnan(reach) else min(rate, reach))


def parse_settings(settings: Sequence[str] | None) -> dict[str, Any]:
    """Turn ``--set`` flags into what `evoframe.operators.configure` takes."""
    parts = {}
    for setting in settings or ():
        key, _, text = (piece.strip() for piece in setting.partition("="))
        if not key or not text:
            reason = f"{setting!r} must look like mate=sbx or mate.eta=15."
            raise typer.BadParameter(reason, param_hint="--set")
        parts[key] = parse_value(text)
    return parts


@contextmanager
def wrong_usage(flag: str | None = None) -> Iterator[None]:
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


def check_table_name(path: Path | None, flag: str) -> None:
    """Refuse, before any work, a name that says a format in which tables cannot be written."""
    if path is not None:
        from evoframe.data import write

        with wrong_usage(flag):
            write.check_table_name(path)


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
        remedy = 'In evoframe\'s folder, run: pip install ".[dask]"'
        raise ImportError(f"--scheduler needs Dask. {remedy}") from None
    try:
        client = Client(scheduler, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise OSError(
            f"Cannot reach a Dask scheduler at {scheduler} ({error}). Check the address, which "
            "looks like tcp://host:8786."
        ) from error
    with client, parallel_config(backend="dask"):
        yield jobs or -1
