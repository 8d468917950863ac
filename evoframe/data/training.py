"""A file or a named set, made ready to learn from: inputs, a target and a task."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pandas as pd

from evoframe._support.messages import counted, warn
from evoframe.data import roles as rules
from evoframe.data.columns import ColumnReader, Origin
from evoframe.data.datasets import open_grid
from evoframe.data.grid import ReadOptions, find_column, find_columns, on_lines, some, split_names
from evoframe.data.outliers import coded_targets
from evoframe.data.read import chosen_kinds, source_name
from evoframe.data.roles import COPY, DATE, GROUP, IDENTIFIER, REMEDIES, Task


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
    force: Sequence[str] = ()


@dataclass(frozen=True)
class TrainingData:
    """The rows that have a target, indexed by line, and an account of what was left out."""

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
    date: str | None  # the column of `X` that holds the date of observation
    keep: list[str]  # for the estimator's parameter of that name
    force: list[str | tuple[str, ...]]  # likewise
    notes: list[str]  # what was done to the table, a line each


def load_training_data(source: str, options: ReadOptions, roles: Roles) -> TrainingData:
    """Read a file, or else the set of that name, and judge its columns."""
    table = open_grid(source, options)
    reader, names = ColumnReader(table, options), table.names
    target = find_column(roles.target or table.target or names[-1], names)
    group = find_column(roles.group, names) if roles.group else None
    kinds = chosen_kinds(names, roles.categories, roles.numbers)
    set_aside = dict.fromkeys(find_columns(roles.ignore, names), "ignored")
    if target == group or target in set_aside:
        raise ValueError(
            f"{target!r} is the target, so it can be neither ignored nor the group. "
            "Choose another target with --target."
        )
    set_aside |= {group: GROUP} if group else {}
    kept = find_columns(roles.keep, names)
    terms = (term for text in roles.force for term in split_names(text, ",", names))
    force = [tuple(find_columns(split_names(term, "*", names), names)) for term in terms]
    for name in (forced := {*chain(*force)}) & {target, *set_aside}:
        why = set_aside.get(name, "the target")
        raise ValueError(f"Cannot force {name!r}, because it is no input ({why}).")
    y, task, notes = _settle_target(reader.read(target, kinds.get(target), True), roles.task, kept)
    others = (name for name in names if name != target and name not in set_aside)
    inputs = {name: reader.read(name, kinds.get(name), times=True).loc[y.index] for name in others}
    classes = pd.factorize(y)[0] if task == "classification" else None
    trusted = {*kinds, *kept, *forced}
    reasons = rules.assign_roles(inputs, classes, trusted, grouped=bool(group), file=table)
    noted = {name: why for name, why in reasons.items() if why in (GROUP, COPY, *REMEDIES)}
    notes += rules.role_notes(noted)
    set_aside |= reasons
    X = pd.DataFrame({name: cells for name, cells in inputs.items() if name not in set_aside})
    if X.columns.empty:
        raise ValueError(_no_inputs(source, set_aside))
    if X.shape[1] > 1 and (leaks := rules.find_leaks(X, y, task)):
        notes.append(
            f"The target {target!r} is all but given away by {some(leaks)} alone. If that is an "
            "index, or is not known until the target is, leave it out with --ignore."
        )
    groups = order = None
    if group := next((name for name, why in set_aside.items() if why == GROUP), None):
        labels = inputs[group] if group in inputs else reader.read(group, "category").loc[y.index]
        groups = pd.Series(rules.number_groups(labels), name=group)
        if alone := labels.isna().sum():
            notes.append(f"{group!r} is missing in {counted(alone)}, each a group of its own.")
    if roles.order_by:
        if (name := find_column(roles.order_by, names)) == target:
            raise ValueError(f"{name!r} is the target, so --order-by needs another column.")
        order = reader.with_clock(reader.read(name, times=True)).loc[y.index]
        if lines := order.index[order.isna()].tolist():
            need = f"--order-by needs {name!r} in every row"
            raise ValueError(f"{need}, and it is missing on {on_lines(lines)}.")
        if order.dtype.kind not in "ifmM":
            order = _as_numbers(order, "--order-by needs numbers, or dates such as 2024-01-31, and")
    for note in notes:
        warn(note)
    # The estimators judge a column with a chosen type too, unless they are told to keep it.
    doubted = [name for name in kinds if name in X and rules.why_set_aside(X[name])]
    return TrainingData(
        name=source_name(source),
        form=table.form if table.has_header else f"{table.form}, no header",
        X=X,
        y=y,
        task=task,
        groups=groups,
        set_aside={name: set_aside[name] for name in names if name in set_aside},
        n_without_target=len(table.cells) - len(y),
        origin=reader.origin,
        lines=y.index.to_numpy(),
        order=order,
        date=rules.observation_date(X),
        keep=[name for name in [*X, target] if name in kept or name in doubted],
        force=[term if len(term) > 1 else term[0] for term in force],
        notes=notes,
    )


def _settle_target(
    y: pd.Series, task: Task | None, keep: Sequence[str]
) -> tuple[pd.Series, Task, list[str]]:
    """Return the target in the rows that have one, the task, and notes."""
    name = str(y.name)
    if task == "regression" and y.dtype.kind not in "if":
        fix = " Choose another --target, leave out --task, or pass --numbers to drop such rows."
        y = _as_numbers(y, "Regression needs numbers, and the target", fix)
    _check_target(y, task)
    coded, notes = coded_targets(name, y.to_numpy(), keep)
    if lost := y.index[y.isna() | coded].tolist():
        y = y.drop(lost)
        notes.append(f"Set aside {counted(len(lost))} with no target {name!r} ({on_lines(lost)}).")
    if task is None:
        task, doubtful = rules.infer_task(y)
        if doubtful:
            other = "regression" if task == "classification" else "classification"
            notes.append(
                f"The target {name!r} has {y.nunique()} different whole numbers, so the task was "
                f"taken for {task}. Pass --task {other} if it isn't."
            )
    if task == "classification" and y.dtype.kind == "f":
        # Labels print as they were written: 1, not 1.0.
        y = y.astype(str) if (y % 1).any() or y.abs().max() > 2**53 else y.astype(np.int64)
    return y, task, notes


def _check_target(y: pd.Series, task: Task | None) -> None:
    """Refuse a target from which there is nothing to learn."""
    if y.nunique() < 2:
        problem = "is constant" if y.count() else "is empty"
        if 0 < y.count() < len(y):
            problem = "has one value. If its missing cells mean something, write a word in them"
    elif y.dtype.kind in "if" or task == "classification":
        return
    elif reason := DATE if y.dtype.kind == "M" else rules.why_set_aside(y):
        problem = f"looks like a column of {reason}{'s' * (reason in (DATE, IDENTIFIER))}"
        problem = f"{problem}. {REMEDIES.get(reason, '')}".rstrip(". ")
    else:
        return
    raise ValueError(f"The target {y.name!r} {problem}. Name the column to predict with --target.")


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
    varied = set(set_aside.values()) - {"empty", "constant"}
    advice = "Use a column anyway with --keep." if varied else "An input must vary."
    return f"No inputs are left after setting aside {listed}. {advice}"
