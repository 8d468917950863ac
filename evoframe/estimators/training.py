"""From the arguments of `fit` to the rows that a model learns from, with a note on each choice."""

import re
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any, Self
from unicodedata import digit

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from evoframe._support.messages import counted, suggest
from evoframe._support.validation import check_weights
from evoframe.data import roles
from evoframe.data.roles import coded_targets
from evoframe.estimators import target as targets
from evoframe.estimators.encoding.columns import Column, Learner, Number, Unused
from evoframe.estimators.encoding.encoder import Encoding, Total, training_table
from evoframe.estimators.encoding.slips import mistyped_targets

_BY_ROW = ("table", "y", "sample_weight", "class_weight", "labels")
_FEWEST_ROWS = 4
_COPIES = 2  # the encoded table, and the working copy that a problem may make of it
_MOST_MISTYPED = 0.1  # with a greater share of such rows, the columns just have long tails
_SUM_ROWS, _SUM_COLUMNS = 1000, 300
_ROUNDING = 0.1  # the most that a constant sum varies, beside its columns


@dataclass(frozen=True, eq=False)
class Training:
    """The rows of one fit, as numbers.

    `sample_weight` is the user's own, which `class_weight` multiplies. `labels` are the rows'
    groups. `n_slips` counts the rows that were left out as mistyped.
    """

    encoding: Encoding
    target: targets.Target
    table: pd.DataFrame
    y: np.ndarray
    sample_weight: np.ndarray
    class_weight: np.ndarray
    labels: pd.Series
    learner: Learner
    notes: list[str]
    n_slips: int = 0

    @cached_property
    def X(self) -> np.ndarray:
        """The table as scaled numbers and indicators."""
        return self.encoding.encode(self.table, copies=_COPIES)

    @cached_property
    def unscaled(self) -> np.ndarray:
        """The table as an equation reads it."""
        return self.encoding.unscaled(self.table)

    @cached_property
    def weights(self) -> np.ndarray | None:
        """The rows' weights, which average 1, or None where all are equal."""
        weights = self.sample_weight * self.class_weight
        return weights / weights.mean() if np.ptp(weights) else None

    @cached_property
    def groups(self) -> np.ndarray | None:
        """Each row's group, numbered from 0, or None where no two rows share one."""
        codes = roles.number_groups(self.labels)
        return codes if codes.max() + 1 < len(codes) else None

    def without(self, slips: np.ndarray, why: str) -> Self:
        """The rows of a quantity other than the `slips`, which a note names."""
        if not slips.any():
            return self
        rows, index = ~slips, ", ".join(map(str, self.table.index[slips][:5]))
        place = f"{self.table.index.name or 'index'} {index}"
        note = f"Left out {counted(slips.sum())} as mistyped ({place}): {why}."
        return replace(
            self,
            target=replace(self.target, spread=float(self.y[rows].std()) or 1.0),
            notes=[*self.notes, f"{note} {roles.OVERRULE}"],
            n_slips=self.n_slips + int(slips.sum()),
            **{name: getattr(self, name)[rows] for name in _BY_ROW},
        )


def prepare(model: Any, X: Any, y: Any, sample_weight: Any, groups: Any) -> Training:
    """Check the arguments of an estimator's `fit`, and learn how to read the table."""
    table, name = training_table(X), targets.target_name(y)
    values = targets.target_values(y, len(table))
    check_alignment(X, y=y, sample_weight=sample_weight, groups=groups)
    keep = frozenset(kept_columns(model.keep, [*table, name or "y"]))
    reasons, labels = {}, pd.Series(np.arange(len(table)))
    if isinstance(groups, str):
        kept_columns([groups], [*table], "groups")
        reasons, labels = {groups: roles.GROUP}, table[groups]
    elif groups is not None:
        if np.shape(groups) != (len(table),):
            raise ValueError(f"groups must hold one label for each of {len(table)} rows.")
        labels = pd.Series(np.asarray(groups))
    coded, notes = coded_targets(name or "y", values, keep)
    given = check_weights(sample_weight, len(table)) * ~coded
    factors = targets.class_factors(getattr(model, "class_weight", None), values, given)
    if not (rows := given * factors > 0).all():
        table, values, labels = table[rows], values[rows], labels[rows]
        given, factors = given[rows], factors[rows]
    if len(table) < _FEWEST_ROWS:
        raise ValueError(
            f"Too few rows to fit: got {len(table)} sample(s) with a positive weight, and at least "
            f"{_FEWEST_ROWS} are needed."
        )
    learn = targets.learn_classes if is_classifier(model) else targets.learn_quantity
    target, values = learn(name, values)
    if getattr(model, "threshold", None) is not None and values.max() > 1:
        raise ValueError(
            f"A threshold decides between two classes, and y has {values.max() + 1}. Leave it "
            "out, or favour a class with --balanced or class_weight."
        )

    robust = model.method != "paper"
    learner = Learner(model._SCALES[model.method], robust, robust, keep)
    encoding = Encoding.learn(table, learner, X)
    trusted = {*keep, *reasons, *forced_columns(getattr(model, "force", None), encoding.names)}
    classes = None if target.classes is None else values
    found = _set_aside(encoding, table, classes, trusted, groups is not None)
    labels = next((table[column] for column in found if found[column] == roles.GROUP), labels)
    notes += [*roles.role_notes(found), *learner.notes]
    reasons |= found
    columns = [
        Unused(c.name, c.kind, reasons[c.name]) if c.name in reasons else c
        for c in encoding.columns
    ]
    totals = _constant_sums([one for one in columns if one.name not in keep], table)
    if not (encoding := replace(encoding, columns=tuple(columns), totals=totals)).features:
        why = " ".join(notes) or "No column of X varies."
        raise ValueError(f"There is nothing to learn from. {why}")
    return Training(encoding, target, table, values, given, factors, labels, learner, notes)


def check_alignment(X: Any, **others: Any) -> None:
    """Refuse pandas objects that hold the same rows in different orders."""
    for name, other in others.items():
        is_indexed = isinstance(X, pd.DataFrame) and isinstance(other, pd.Series | pd.DataFrame)
        if is_indexed and not X.index.equals(other.index) and set(X.index) == set(other.index):
            raise ValueError(
                f"X and {name} have the same index in different orders. Pass {name}.loc[X.index] "
                f"to match the rows by label, or {name}.to_numpy() to match them by position."
            )


def kept_columns(entries: Any, names: list[str], parameter: str = "keep") -> list[str]:
    """The names of the columns that are given by name or by position."""
    entries = () if entries is None else entries
    known = dict(enumerate(names)) | dict(zip(names, names, strict=True))
    if unknown := [one for one in entries if np.ndim(one) or one not in known]:
        hint = suggest(unknown[0], names)
        raise ValueError(f"{parameter} names {unknown[0]!r}, which is not a column. {hint}")
    return [known[one] for one in entries]


def forced_columns(entry: Any, names: list[str]) -> list[Any]:
    """The columns that `force`, or one of its entries, multiplies, a power as often as it says."""
    if isinstance(entry, Integral):
        return [dict(enumerate(names)).get(int(entry), entry)]
    if not isinstance(entry, Iterable):
        return [] if entry is None else [entry]
    if isinstance(entry, str):
        if entry in names:
            return [entry]
        if power := re.fullmatch(r"([^*·]+?)\s*(?:(?:\^|\*\*)\s*([1-9])|([²³⁴]))", entry):
            return [power[1]] * digit(power[2] or power[3])
        if len(entry := re.split(r"\s*(?<!\*)[*·](?!\*)\s*", entry.strip())) == 1:
            return entry
    return [name for part in entry for name in forced_columns(part, names)]


def _set_aside(
    encoding: Encoding, table: pd.DataFrame, classes: Any, keep: set[str], grouped: bool
) -> dict[str, str]:
    """The reason for each column that is no input, judged as it was read."""
    inputs = {
        c.name: pd.Series(c.cells(table[c.name]), name=c.name)
        if isinstance(c, Number) and table[c.name].dtype.kind not in "fiu"
        else table[c.name]
        for c in encoding.columns
        if encoding.named and not isinstance(c, Unused)
    }
    keep = keep | {column.name for column in encoding.columns if column.kind in ("date", "time")}
    return roles.assign_roles(inputs, classes, keep, grouped=grouped)


def read_frame(X: pd.DataFrame, keep: Sequence[str] = ()) -> tuple[pd.DataFrame, str | None]:
    """A table as `fit` reads it, and the column that it would take for the group."""
    table = training_table(X)
    encoding = Encoding.learn(table, Learner("standard", keep=frozenset(keep)), X)
    reasons = _set_aside(encoding, table, None, {*keep}, False)
    return encoding.as_read(table), next((n for n in reasons if reasons[n] == roles.GROUP), None)


def fit_without_slips(training: Training, fit: Callable[[Training], Any]) -> None:
    """Fit so that mistyped cells do no harm. `fit` returns the model, if time remains.

    For classes, a far input is held at its column's end. A quantity's equation would bend toward
    a far input or target, so it is fitted without such rows, and again with any that agree.
    """
    table, y, name = training.table, training.y, training.target.name or "y"
    far_cells, described = _far_inputs(training)
    far = np.any([np.zeros(len(y), dtype=bool), *far_cells.values()], axis=0)
    if training.target.classes is not None or far.mean() > _MOST_MISTYPED:
        held = [f"Column {one}, held at the nearer end. {roles.OVERRULE}" for one in described]
        training, far = replace(training, notes=training.notes + held), np.zeros_like(far)
    if training.target.classes is not None:
        fit(training)
        return

    def without(inputs: np.ndarray, slips: np.ndarray) -> Training:
        values = ", ".join(f"{value:g}" for value in y[slips][:5])
        rest = training.without(inputs, "; ".join(described[:3]))
        rest = rest.without(slips[~inputs], f"{name!r} is {values}, far from the equation")
        learn = replace(training.learner, trim=False, notes=[]).learn
        columns = (
            learn(one.name, rest.table[one.name]) if one.name in far_cells and far.any() else one
            for one in rest.encoding.columns
        )
        return replace(rest, encoding=replace(rest.encoding, columns=tuple(columns)))

    # A row whose target is beyond the others too is a large case, and no slip.
    inputs = far & (y[~far].min() <= y) & (y <= y[~far].max())
    may_slip = ~far & (name not in training.learner.keep)
    slips = (mistyped_targets(y) | mistyped_targets(y, _power_law(training))) & may_slip
    if equation := fit(without(inputs, slips)):
        with warnings.catch_warnings(action="ignore"):
            means = usual = equation.followed.predict(equation.read(table))
            if inputs.any():
                blanked = {column: table[column].mask(own) for column, own in far_cells.items()}
                usual = equation.followed.predict(equation.read(table.assign(**blanked)))
        agree = inputs & (np.abs(y - means) < np.abs(y - usual) / 4)
        found = np.zeros_like(far)
        found[~far] = mistyped_targets(y[~far], means[~far]) & may_slip[~far]
        if agree.any() or (found != slips).any():
            fit(without(inputs & ~agree, found))


def _power_law(training: Training) -> np.ndarray | None:
    """Rough predictions, by which a slip stands out among targets of very different sizes."""
    numbers = [one for one in training.encoding.inputs if isinstance(one, Number)]
    if training.y.min() <= 0 or not 0 < len(numbers) < min(len(training.y) / 4, _SUM_COLUMNS):
        return None
    X = np.ones((len(training.y), len(numbers) + 1))
    for at, one in enumerate(numbers):
        centred = one.read(training.table[one.source])
        is_amount = one.low > 1e-9 * one.high
        X[:, at] = np.log(centred + one.centre) if is_amount else centred / one.scale
    return np.exp(X @ np.linalg.lstsq(X.T @ X, X.T @ np.log(training.y), rcond=None)[0])


def _far_inputs(training: Training) -> tuple[dict[str, np.ndarray], list[str]]:
    """By column, the cells that lie far from the rest, and a description of each such column."""
    far, described = {}, []
    for column in training.encoding.inputs:
        if isinstance(column, Number) and column.trimmed:
            cells = column.cells(training.table[column.source])
            far[column.source] = own = (cells < column.low) | (cells > column.high)
            spell = column.part.spell if column.part else "{:g}".format
            farthest = cells[np.nanargmax(np.abs(cells - column.fill))]
            described.append(
                f"{column.source!r} lies between {spell(column.low)} and {spell(column.high)} but "
                f"for {counted(own.sum())}, as far out as {spell(farthest)}"
            )
    return far, described


def _constant_sums(columns: Sequence[Column], table: pd.DataFrame) -> tuple[Total, ...]:
    """The sums of numeric columns that are the same in every row, as a mixture's shares are."""
    numbers = [one for one in columns if type(one) is Number]
    if not 2 <= len(numbers) <= _SUM_COLUMNS:
        return ()
    sample = table.iloc[:: len(table) // _SUM_ROWS + 1]
    X = np.column_stack([one.cells(sample[one.name]) for one in numbers])
    X = np.unique(X[~np.isnan(X).any(axis=1)], axis=0)
    if len(X) <= len(numbers):  # so few rows obey some sum by chance
        return ()
    scales = np.array([one.scale for one in numbers])
    triangle: Any = np.linalg.qr((X - X.mean(axis=0)) / scales / np.sqrt(len(X)), mode="r")
    is_explained, totals = np.abs(triangle.diagonal()) < 3 * _ROUNDING, []
    for last in np.flatnonzero(is_explained):
        basis = np.flatnonzero(~is_explained[:last])
        slopes = np.linalg.lstsq(triangle[:, basis], triangle[:, last], rcond=None)[0]
        signs = np.r_[-np.rint(slopes * scales[last] / scales[basis]) * (abs(slopes) > 0.01), 1]
        own, signs = np.r_[basis, last][signs != 0], signs[signs != 0]
        sums, slack = (X[:, own] / scales[last]) @ signs, _ROUNDING if signs.min() > 0 else 1e-9
        is_constant = sums.std() < slack * np.median(scales[own]) / scales[last]
        if len(own) > 1 and np.abs(signs).max() == 1 and is_constant:
            named = {numbers[at].name: float(sign) for at, sign in zip(own, signs, strict=True)}
            totals.append(Total(named, float(np.median(X[:, own] @ signs))))
    return tuple(totals)
