"""A file or a named set, made ready to learn from: inputs, a target and a task."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pandas as pd

from evoframe._support.messages import counted, listed, warn
from evoframe.data import roles as rules
from evoframe.data.columns import ColumnReader
from evoframe.data.grid import ReadOptions, find_column, find_columns, on_lines, some, split_names
from evoframe.data.read import chosen_kinds, open_grid, source_name
from evoframe.data.roles import COPY, DATE, GROUP, IDENTIFIER, REMEDIES, Task, coded_targets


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


class TrainingData:
    """The rows of a file, or else of a named set, that have a target, indexed by line.

    `set_aside` has the reason for each column that is no input, and `notes` says what was done.
    `keep` and `force` are for the estimators' parameters of those names.
    """

    def __init__(self, source: str, options: ReadOptions, roles: Roles) -> None:
        grid = open_grid(source, options)
        reader, names = ColumnReader(grid, options), grid.names
        self.name, self.origin = source_name(source), reader.origin
        self.form = grid.form if grid.has_header else f"{grid.form}, no header"
        target = find_column(roles.target or grid.target or names[-1], names)
        kinds = chosen_kinds(names, roles.categories, roles.numbers)
        kept = find_columns(roles.keep, names)
        reasons = dict.fromkeys(find_columns(roles.ignore, names), "ignored")
        reasons |= {find_column(roles.group, names): GROUP} if roles.group else {}
        if target in reasons:
            raise ValueError(
                f"{target!r} is the target, so it can be neither ignored nor the group. "
                "Choose another target with --target."
            )
        terms = (term for text in roles.force for term in split_names(text, ",", names))
        forced = [tuple(find_columns(split_names(term, "*", names), names)) for term in terms]
        for name in {*chain(*forced)} & {target, *reasons}:
            why = reasons.get(name, "the target")
            raise ValueError(f"Cannot force {name!r}, because it is no input ({why}).")
        self.force = [term if len(term) > 1 else term[0] for term in forced]

        y, task, notes = _settle_target(
            reader.read(target, kinds.get(target), True), roles.task, kept
        )
        self.y, self.task, self.notes = y, task, notes
        self.n_without_target = len(grid.cells) - len(y)
        others = (name for name in names if name != target and name not in reasons)
        inputs = {n: reader.read(n, kinds.get(n), times=True).loc[y.index] for n in others}
        classes = pd.factorize(y)[0] if task == "classification" else None
        trusted = {*kinds, *kept, *chain(*forced)}
        reasons |= (
            found := rules.assign_roles(
                inputs, classes, trusted, grouped=bool(roles.group), file=grid
            )
        )
        notes += rules.role_notes(
            {n: why for n, why in found.items() if why in (GROUP, COPY, *REMEDIES)}
        )
        self.set_aside = {name: reasons[name] for name in names if name in reasons}
        self.X = X = pd.DataFrame({n: cells for n, cells in inputs.items() if n not in reasons})
        if len(names) == 1:
            raise ValueError(f"{self.name} has only one column. If it has more, pass --separator.")
        if X.columns.empty:
            why = listed([f"{name!r} ({why})" for name, why in self.set_aside.items()])
            varied = set(reasons.values()) - {"empty", "constant"}
            advice = "Use a column anyway with --keep." if varied else "An input must vary."
            raise ValueError(f"No inputs are left after setting aside {why}. {advice}")
        if X.shape[1] > 1 and (leaks := [*rules.find_leaks(X, y, task)]):
            notes.append(
                f"The target {target!r} is all but given away by {some(leaks)} alone. If that is "
                "an index, or is not known until the target is, leave it out with --ignore."
            )
        # The estimators judge a column with a chosen type too, unless they are told to keep it.
        kept += [name for name in kinds if name in X and rules.why_set_aside(X[name])]
        self.keep = [name for name in [*X, target] if name in kept]

        self.groups = None
        for name in (name for name, why in reasons.items() if why == GROUP):
            labels = inputs[name] if name in inputs else reader.read(name, "category").loc[y.index]
            self.groups = pd.Series(rules.number_groups(labels), name=name)
            if alone := labels.isna().sum():
                notes.append(f"{name!r} is missing in {counted(alone)}, each a group of its own.")
        self.order = (
            self._order(reader, find_column(roles.order_by, names)) if roles.order_by else None
        )
        for note in notes:
            warn(note)

    def _order(self, reader: ColumnReader, name: str) -> pd.Series:
        """Return the numbers or dates that put the rows in order."""
        if name == self.y.name:
            raise ValueError(f"{name!r} is the target, so --order-by needs another column.")
        order = reader.with_clock(reader.read(name, times=True)).loc[self.y.index]
        if lines := order.index[order.isna()].tolist():
            raise ValueError(f"--order-by needs {name!r}, which is missing on {on_lines(lines)}.")
        return _as_numbers(order, "--order-by needs numbers, or dates such as 2024-01-31, and")


def _settle_target(
    y: pd.Series, task: Task | None, keep: Sequence[str]
) -> tuple[pd.Series, Task, list[str]]:
    """Return the target in the rows that have one, the task, and notes."""
    if task == "regression":
        fix = " Choose another --target, leave out --task, or pass --numbers to drop such rows."
        y = _as_numbers(y, "Regression needs numbers, and the target", fix)
    name, problem = str(y.name), None
    if y.nunique() < 2:
        problem = "is constant." if y.count() else "is empty."
        if 0 < y.count() < len(y):
            problem = "has one value. If its missing cells mean something, write a word in them."
    elif y.dtype.kind not in "if" and task != "classification":
        reason = DATE if y.dtype.kind == "M" else rules.why_set_aside(y)
        plural, remedy = "s" * (reason in (DATE, IDENTIFIER)), REMEDIES.get(reason or "", "")
        problem = reason and f"looks like a column of {reason}{plural}. {remedy}".strip()
    if problem:
        raise ValueError(f"The target {name!r} {problem} Name the column to predict with --target.")
    coded, notes = coded_targets(name, y.to_numpy(), keep)
    if lost := y.index[y.isna() | coded].tolist():
        y = y.drop(lost)
        notes.append(f"Set aside {counted(len(lost))} with no target {name!r} ({on_lines(lost)}).")
    if task is None:
        task, other = rules.infer_task(y)
        if other:
            notes.append(
                f"The target {name!r} has {y.nunique()} different whole numbers, so the task was "
                f"taken for {task}. Pass --task {other} if it isn't."
            )
    if task == "classification" and y.dtype.kind == "f":
        # Labels print as they were written: 1, not 1.0.
        y = y.astype(str) if (y % 1).any() or y.abs().max() > 2**53 else y.astype(np.int64)
    return y, task, notes


def _as_numbers(cells: pd.Series, need: str, fix: str = "") -> pd.Series:
    """Read categories such as 007 as the numbers that they spell."""
    if cells.dtype != "category":
        return cells
    numbers = pd.to_numeric(cells.astype(object), errors="coerce")
    if len(words := cells[numbers.isna() & cells.notna()]):
        raise ValueError(f"{need} {cells.name!r} holds {words.iloc[0]!r}.{fix}")
    return numbers
