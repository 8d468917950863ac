"""Flags that several commands share, and what turns them into the library's terms.

A command that takes one of these dataclasses gets a flag for each of its fields.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer
from typer import BadParameter

from evoframe._support.registry import parse_value
from evoframe.cli import output

if TYPE_CHECKING:
    from evoframe.data.grid import ReadOptions
    from evoframe.data.training import TrainingData

READING, COLUMNS, MODEL, WORK = "Reading the file", "Columns", "The model", "Time and workers"
_CONNECT_SECONDS = 10

TaskName = StrEnum("TaskName", "classification regression")


def argument(text: str, metavar: str, default: Any = ...) -> Any:
    """Declare an argument, as the default of a parameter."""
    return typer.Argument(default, help=text, metavar=metavar)


def option(text: str, metavar: str | None = None, panel: str | None = None, **settings: Any) -> Any:
    """Declare a flag. Without `names` or a `default`, it has its parameter's name and is None."""
    declared = settings.pop("default", None), *settings.pop("names", ())
    return typer.Option(*declared, help=text, metavar=metavar, rich_help_panel=panel, **settings)


def count(text: str, panel: str | None = None, **settings: Any) -> Any:
    """Declare a flag that takes a whole number, by default from 1."""
    return option(text, "N", panel, **{"min": 1} | settings)


def switch(text: str, *names: str, panel: str | None = None) -> Any:
    """Declare a flag that takes no value."""
    return typer.Option(False, *names, help=text, rich_help_panel=panel)


def must(holds: Callable[[Any], object], advice: str) -> Callable[[Any], Any]:
    """Return a flag's `callback`, which refuses a value for which `holds` is false."""

    def check(value: Any) -> Any:
        if value is not None and not holds(value):
            raise BadParameter(advice)
        return value

    return check


def table_name(path: Path | None) -> Path | None:
    """Refuse a name that says a format in which tables cannot be written."""
    if path is not None:
        from evoframe.data.write import check_table_name

        with wrong_usage():
            check_table_name(path)
    return path


def numbers(text: str, flag: str | None = None) -> list[float]:
    """Read a point, such as 1.5,2."""
    try:
        return [float(number) for number in text.split(",")]
    except ValueError:
        raise BadParameter(f"{text!r} must be numbers, as in 1,2.", param_hint=flag) from None


_POSITIVE = must(lambda seconds: 0 < seconds < math.inf, "give a positive number of seconds.")
_NOT_ZERO = must(bool, "give a number of workers, or -1 for all cores.")
_MARK = must(lambda mark: mark in (".", ","), "give '.' or ','.")

DATA = argument("A file, - for standard input, or a named set.", "DATA")
JSON = switch("Print the result as JSON.", "--json")
QUIET = switch("Show no progress or notes, only warnings.", "--quiet", "-q")
OVERWRITE = switch("Replace whatever file is in the way.", "--overwrite")
SEED = count("One seed gives one result.", default=0, min=0, max=2**32 - 1)
SETTINGS = option("Swap or tune a part: mate=sbx, mate.eta=15.", "SLOT=VALUE", names=["--set"])
REFERENCE = option("Measure hypervolume from here: 1.1,1.1", "POINT", parser=numbers)
TIME_LIMIT = option("Stop searching in time.", "SECONDS", WORK, callback=_POSITIVE)
MIN_SENSITIVITY = option(
    "ELM: use the most accurate network with this worst class rate.", "RATE", MODEL, min=0, max=1
)


@dataclass(frozen=True)
class Work:
    """Where long work runs, and what becomes of its results."""

    jobs: int | None = option(
        "Workers; -1 for all.", "N", WORK, names=["--jobs", "-j"], callback=_NOT_ZERO
    )
    scheduler: str | None = option("Work on this Dask cluster.", "ADDRESS", WORK)
    overwrite: bool = OVERWRITE
    as_json: bool = JSON
    quiet: bool = QUIET

    @contextmanager
    def workers(self) -> Iterator[int]:
        """Yield the `n_jobs` to use, with joblib pointed at the Dask cluster if there is one."""
        if self.scheduler is None:
            yield self.jobs or 1
            return
        from joblib import parallel_config

        try:
            from distributed import Client

            client = Client(self.scheduler, timeout=_CONNECT_SECONDS)
        except ImportError:
            remedy = 'In evoframe\'s folder, run: pip install ".[dask]"'
            raise ImportError(f"--scheduler needs Dask. {remedy}") from None
        except (OSError, ValueError) as error:
            raise OSError(
                f"Cannot reach a Dask scheduler at {self.scheduler} ({error}). Check the address, "
                "which looks like tcp://host:8786."
            ) from error
        with client, parallel_config(backend="dask"):
            yield self.jobs or -1


@dataclass(frozen=True)
class Reading:
    """How a file is written."""

    separator: str | None = option("One character, 'tab' or 'space'.", "CHAR", READING)
    header: bool | None = option("Whether the table starts with column names.", panel=READING)
    skip: int | None = count("Lines above the table.", READING, min=0)
    sheet: str | None = option("A workbook's sheet, by name or number.", "NAME", READING)
    encoding: str | None = option("Such as cp1251.", "NAME", READING)
    decimal: str | None = option("The decimal mark, '.' or ','.", "MARK", READING, callback=_MARK)
    missing: list[str] | None = option("A cell that means missing.", "TEXT", READING)

    def read_options(self) -> ReadOptions:
        from evoframe.data.grid import ReadOptions

        return ReadOptions(**self._given(ReadOptions))

    def _given(self, kind: Any) -> dict[str, Any]:
        values = {field.name: vars(self).get(field.name) for field in fields(kind)}
        return {name: value for name, value in values.items() if value is not None}


@dataclass(frozen=True)
class Table(Reading):
    """How a table to learn from is written, and what its columns are for."""

    target: str | None = option("The column to predict; by default the last.", "COL")
    task: TaskName | None = option("Predict classes or a quantity.", panel=COLUMNS)
    ignore: list[str] | None = option("Leave columns out, as in id,notes.", "COLS", COLUMNS)
    keep: list[str] | None = option("Use columns that would be set aside.", "COLS", COLUMNS)
    categories: list[str] | None = option("Read columns as categories, as spelt.", "COLS", COLUMNS)
    numbers: list[str] | None = option("Read columns as numbers.", "COLS", COLUMNS)

    def load(self, source: str, force: Sequence[str] = ()) -> TrainingData:
        """Read a file or a named set, and say what it holds."""
        from evoframe.data.training import Roles, TrainingData

        roles = Roles(**self._given(Roles), force=force)
        data = TrainingData(source, self.read_options(), roles)
        output.note_table(data)
        return data


@dataclass(frozen=True)
class SplitTable(Table):
    """Also how its rows are split for cross-validation."""

    group: str | None = option("Keep rows that share this column's value together.", "COL")
    order_by: str | None = option("Predict later rows from earlier ones, in this order.", "COL")
    shuffle: bool = switch("Shuffle even if there is a trend.", "--shuffle")

    def groups_and_order(self, data: TrainingData) -> tuple[Any, Any]:
        """Return them as a study takes them. The table's key has been judged already."""
        if self.shuffle and self.order_by:
            raise BadParameter("give --order-by or --shuffle, not both.")
        return False if data.groups is None else data.groups, False if self.shuffle else data.order


def parse_settings(settings: Sequence[str] | None) -> dict[str, Any]:
    """Turn ``--set`` flags into what `evoframe.operators.configure` takes."""
    parts = {}
    for setting in settings or ():
        key, _, text = (piece.strip() for piece in setting.partition("="))
        if not key or not text:
            reason = f"{setting!r} must look like mate=sbx or mate.eta=15."
            raise BadParameter(reason, param_hint="--set")
        parts[key] = parse_value(text)
    return parts


@contextmanager
def wrong_usage(flag: str | None = None, without: Callable[[], Any] = object) -> Iterator[None]:
    """Blame `flag` for what the library refuses in this block, so that the exit code is 2.

    `without` tries the same without the flag. If that is refused alike, the flag is not to blame.
    """
    try:
        yield
    except (ValueError, TypeError) as error:
        try:
            without()
        except (ValueError, TypeError) as other:
            if str(other) == str(error):
                raise error from None
        raise BadParameter(str(error), param_hint=flag) from error
