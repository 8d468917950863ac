"""A file or a named set, made ready to learn from: inputs, a target and a task."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from evoframe._support.messages import warn
from evoframe.data.columns import ColumnReader
from evoframe.data.datasets import open_grid
from evoframe.data.grid import Grid, ReadOptions, find_column, find_columns, on_lines, some
from evoframe.data.matching import Origin
from evoframe.data.read import chosen_kinds, source_name
from evoframe.data.roles import (
    ONE_VALUE,
    Task,
    check_target,
    find_leaks,
    infer_task,
    is_repeated_key,
    judge_inputs,
)


@dataclass(frozen=True)
class Roles:
    """The user's word on what the columns are for. Whatever is left out is guessed."""

    target: str | None = None
    task: Task | None = None
    group: str | None = None
    ignore: Sequence[str] = ()
    keep: Sequence[str] = ()
    categories: Sequence[str] = ()
    numbers: Sequence[str] = ()
    order_by: str | None = None


@dataclass(frozen=True)
class TrainingData:
    """The rows that have a target, and an account of what was left out."""

    name: str
    form: str
    X: pd.DataFrame
    y: pd.Series
    task: Task
    groups: pd.Series | None
    set_aside: dict[str, str]  # the reason, by column
    n_without_target: int
    origin: Origin
    lines: np.ndarray  # each row's line in the file
    order: pd.Series | None  # numbers or dates, from the column that `Roles.order_by` names
    repeated: list[str]  # the identifiers whose values repeat, which may be groups


def load_training_data(source: str, options: ReadOptions, roles: Roles) -> TrainingData:
    """Read a file, or else the set of that name, and judge its columns."""
    table = open_grid(source, options)
    reader = ColumnReader(table, options)
    target = find_column(roles.target or table.target or table.names[-1], table.names)
    group = find_column(roles.group, table.names) if roles.group else None
    kinds = chosen_kinds(table.names, roles.categories, roles.numbers)
    set_aside = dict.fromkeys(find_columns(roles.ignore, table.names), "ignored")
    if target == group or target in set_aside:
        raise ValueError(
            f"{target!r} is the target, so it can be neither ignored nor the group. "
            "Choose another target with --target."
        )
    if group:
        set_aside[group] = "group"
    labelled, y, task = _settle_target(
        reader.read(target, kinds.get(target), True), table, roles.task
    )
    inputs = {
        name: reader.read(name, kinds.get(name))
        for name in table.names
        if name != target and name not in set_aside
    }
    trusted = {*kinds, *find_columns(roles.keep, table.names)}
    set_aside |= judge_inputs(inputs, trusted, table)
    X = pd.DataFrame({name: cells for name, cells in inputs.items() if name not in set_aside})
    if X.columns.empty:
        raise ValueError(_no_inputs(source, set_aside))
    X = X[labelled].reset_index(drop=True)
    if X.shape[1] > 1 and (leaks := find_leaks(X, y, task)):
        warn(
            f"The target {target!r} is all but given away by {some(leaks)} alone. If that is an "
            "index, or is not known until the target is, leave it out with --ignore."
        )
    order = None
    if roles.order_by:
        name = find_column(roles.order_by, table.names)
        if name == target:
            raise ValueError(f"{name!r} is the target, so --order-by needs another column.")
        cells = inputs[name] if name in inputs and name not in kinds else reader.read(name)
        order = _as_order(cells[labelled], table.lines[labelled])
    return TrainingData(
        name=source_name(source),
        form=table.form if table.has_header else f"{table.form}, no header",
        X=X,
        y=y,
        task=task,
        groups=_number_groups(reader.read(group, "category")[labelled]) if group else None,
        set_aside={name: set_aside[name] for name in table.names if name in set_aside},
        n_without_target=int((~labelled).sum()),
        origin=Origin.of(table, reader, options),
        lines=table.lines[labelled],
        order=order,
        repeated=[n for n, cells in inputs.items() if is_repeated_key(cells, set_aside.get(n))],
    )


def _as_order(cells: pd.Series, lines: np.ndarray) -> pd.Series:
    if cells.isna().any():
        where = on_lines(lines[cells.isna().to_numpy()].tolist())
        raise ValueError(
            f"--order-by needs {cells.name!r} in every row, and it is missing on {where}."
        )
    if cells.dtype.kind in "ifM":
        return cells.reset_index(drop=True)
    need = "--order-by needs numbers, or dates such as 2024-01-31, and"
    return _as_numbers(cells, need).reset_index(drop=True)


def _settle_target(
    y: pd.Series, table: Grid, task: Task | None
) -> tuple[np.ndarray, pd.Series, Task]:
    """Return which rows have a target, its values there, and the task."""
    name = y.name
    if task == "regression" and y.dtype.kind not in "if":
        fix = " Choose another --target, leave out --task, or pass --numbers to drop such rows."
        y = _as_numbers(y, "Regression needs numbers, and the target", fix)
    check_target(y, task)
    labelled = y.notna().to_numpy()
    y = y[labelled].reset_index(drop=True)
    if not labelled.all():
        where = on_lines(table.lines[~labelled].tolist())
        count = int((~labelled).sum())
        warn(f"Set aside {count:,} row{'s' * (count > 1)} with no target {name!r} ({where}).")
    if task is None:
        task, doubtful = infer_task(y)
        if doubtful:
            other = "regression" if task == "classification" else "classification"
            warn(
                f"The target {name!r} has {y.nunique()} different whole numbers, so the task was "
                f"taken for {task}. Pass --task {other} if it isn't."
            )
    if task == "classification" and y.dtype.kind == "f":
        # Labels print as they were written: 1, not 1.0.
        y = y.astype(str) if (y % 1).any() or y.abs().max() > 2**53 else y.astype(np.int64)
    return labelled, y, task


def _as_numbers(cells: pd.Series, need: str, fix: str = "") -> pd.Series:
    """Read categories such as 007 as the numbers that they spell."""
    labels = cells.astype(object) if cells.dtype.kind != "M" else cells.astype(str)
    numbers = pd.to_numeric(labels, errors="coerce")
    if len(words := labels[numbers.isna() & labels.notna()]):
        raise ValueError(f"{need} {cells.name!r} holds {words.iloc[0]!r}.{fix}")
    return numbers


def _no_inputs(source: str, set_aside: dict[str, str]) -> str:
    if not set_aside:
        return f"{source_name(source)} has only one column. If it has more, pass --separator."
    listed = ", ".join(f"{name!r} ({why})" for name, why in list(set_aside.items())[:10])
    varied = set(set_aside.values()) - {"empty", "constant", ONE_VALUE}
    advice = "Use a column anyway with --keep." if varied else "An input must vary."
    return f"No inputs are left after setting aside {listed}. {advice}"


def _number_groups(labels: pd.Series) -> pd.Series:
    """Number the groups. A row without one is a group of its own."""
    name, codes = labels.name, pd.factorize(labels)[0]
    if alone := int((codes < 0).sum()):
        warn(f"{alone:,} rows have no {name!r}, so each counts as a group of its own.")
        codes[codes < 0] = codes.max() + 1 + np.arange(alone)
    if codes.max() == 0:
        raise ValueError(f"All rows have the same {name!r}, and --group needs at least two groups.")
    return pd.Series(codes, name=name)
