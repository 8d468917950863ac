"""New rows, read the way a model's training rows were."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import pandas as pd

from evoframe._support.messages import suggest, warn
from evoframe.data.columns import ColumnReader, Notation
from evoframe.data.datasets import open_grid
from evoframe.data.grid import Grid, Kind, ReadOptions, find_columns, fold, match_name, some
from evoframe.data.read import source_name


@dataclass(frozen=True)
class Origin:
    """How the training file was written, for what a short file cannot show by itself."""

    form: str
    has_header: bool
    columns: list[str]
    decimal_marks: dict[str, str]
    missing: list[str] = field(default_factory=list)
    day_first: dict[str, bool] = field(default_factory=dict)
    last_years: dict[str, int] = field(default_factory=dict)
    headings: list[str] = field(default_factory=list)  # of the sheet, from column A on

    @classmethod
    def of(cls, grid: Grid, reader: ColumnReader, options: ReadOptions) -> Self:
        """Record a file, once its columns have been read."""
        facts: dict[str, Any] = {"missing": [*options.missing], "headings": [*grid.headings]}
        return cls(grid.form, grid.has_header, grid.names, **facts, **vars(reader.notation))


@dataclass(frozen=True)
class Schema:
    """What a model needs of a table."""

    inputs: Mapping[str, Sequence[str] | None]  # each one's levels, or None for a number
    columns: Sequence[str]  # all that it was fitted with, useful or not
    target: str | None
    origin: Origin | None
    kinds: Mapping[str, Kind]  # of the dates and the times of day
    unused: Collection[str]  # the inputs that make no difference, and so may be absent

    @classmethod
    def of(cls, model: Any, *, intervals: bool = False) -> Self:
        """Ask a fitted estimator. Columns that gave it no input are left out."""
        kinds = {n: kind for n, kind in model.input_kinds_.items() if kind in ("date", "time")}
        used = {feature.column.source: feature.column for feature in model._encoding.features}
        inputs = {n: None if n in kinds else getattr(c, "levels", None) for n, c in used.items()}
        unused = set()
        if hasattr(model, "equation"):
            equation = model._current
            spread = [at for at, *_ in equation.curves if intervals and at is not None]
            unused = {*inputs} - {equation.inputs[at].source for at in [*equation.columns, *spread]}
        return cls(inputs, [*model.input_kinds_], model.target_name_, model._origin, kinds, unused)


def read_inputs(
    source: str, options: ReadOptions, schema: Schema, copied: Sequence[str] = ()
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the model's inputs from a file or named set, and the `copied` columns as written."""
    grid = open_grid(source, options, expected=list(schema.inputs))
    if not grid.has_header:
        grid = _named_by_position(grid, schema, options, source_name(source))
    found = _find_inputs(grid.names, schema, source_name(source))
    known = Notation()
    if origin := schema.origin:
        options = replace(options, missing=[*options.missing, *origin.missing])
        marks = origin.decimal_marks if grid.form in (origin.form, "one column") else {}
        shown: list[dict[str, Any]] = [marks, origin.day_first, origin.last_years]
        known = Notation(*({found.get(n, n): value for n, value in one.items()} for one in shown))
    reader = ColumnReader(grid, options, known)
    columns = {column.name: column for column in grid.columns}
    inputs = {}
    for name, own in found.items():
        if (levels := schema.inputs[name]) is None:
            inputs[name] = reader.read(own, schema.kinds.get(name, "number"))
        else:
            labels = pd.Series([*columns[own].cells()], dtype=object).str.strip()
            inputs[name] = labels.mask(labels.isin({*options.missing} - {*levels}))
    copies = {name: columns[name].cells() for name in find_columns(copied, grid.names)}
    rows = range(len(grid.lines))
    return pd.DataFrame(inputs, rows).reindex(columns=schema.columns), pd.DataFrame(copies, rows)


def _find_inputs(names: list[str], schema: Schema, file: str) -> dict[str, str]:
    present, inputs = set(names), schema.inputs
    spare = defaultdict(list)
    for name in names:
        if name not in inputs:
            spare[fold(name)].append(name)
    found = {n: n if n in present else match_name(n, spare[fold(n)]) for n in inputs}
    lacking = [name for name, match in found.items() if match is None]
    # A file with none of the inputs is the wrong file, even for a constant equation.
    spared = () if len(lacking) == len(inputs) == len(schema.unused) else schema.unused
    if absent := [name for name in lacking if name not in spared]:
        hint = suggest(absent[0], sorted(present - set(found.values())))
        raise ValueError(
            f"{file} lacks the column{'s' * (len(absent) > 1)} {some(absent, 10)}, which the model "
            f"needs. {hint if hint.startswith('Did') else 'A column may be empty, but not absent.'}"
        )
    if lacking:
        warn(f"{file} lacks {some(lacking)}, which the equation does not use.")
    return {name: match for name, match in found.items() if match is not None}


def _named_by_position(grid: Grid, schema: Schema, options: ReadOptions, file: str) -> Grid:
    """Name the columns as in the training file, with or without its target, or as the inputs."""
    origin, inputs = schema.origin, list(schema.columns)
    nameless = not origin.has_header if origin else all(name[1:].isdecimal() for name in inputs)
    if not nameless and options.header is None:
        raise ValueError(
            f"{file} has no column names, and the model needs {some(inputs, 10)}. Add a header, "
            "or pass --no-header if the columns are in the order they had in fitting."
        )
    every = origin.columns if origin else [*inputs, schema.target or ""]
    orders = [every, [name for name in every if name != schema.target], inputs]
    columns = list(grid.columns)
    while len(columns) > len(every) and columns[-1].is_blank():
        columns.pop()
    for names in orders:
        if len(names) == len(columns):
            named = [replace(c, name=name) for c, name in zip(columns, names, strict=True)]
            return replace(grid, columns=named)
    raise ValueError(
        f"{file} has {len(columns)} columns and no header. Give it the {len(every)} columns of "
        f"the training file, with or without the target, or just the model's {len(inputs)} inputs."
    )
