"""A file of new rows, read the way a model's training rows were."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from evoframe._support.messages import suggest, warn
from evoframe.data.columns import ColumnReader
from evoframe.data.grid import Grid, ReadOptions, find_columns, fold, match_name, some
from evoframe.data.read import open_grid, source_name


def read_inputs(
    source: str, options: ReadOptions, model: Any, copied: Sequence[str], intervals: bool
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return a model's inputs from a file or named set, and the `copied` columns as written."""
    kinds, file = model.input_kinds_, source_name(source)
    inputs = {feature.column.source: feature.column for feature in model._encoding.features}
    grid = open_grid(source, options, expected=list(inputs))
    if not grid.has_header:
        grid = _named_by_position(grid, model, options, file)
    copies = {name: grid.text(name) for name in find_columns(copied, grid.names)}
    found = _find_inputs(grid.names, inputs, _needed(model, intervals), file)
    grid = replace(grid, cells=grid.cells.rename(columns=found))
    missing = [*options.missing, *(model._origin.missing if model._origin else ())]
    reader, columns = ColumnReader(grid, replace(options, missing=missing), model._origin), {}
    for name in found.values():
        if kinds[name] == "category":
            labels = grid.text(name).str.strip()
            columns[name] = labels.mask(labels.isin({*missing} - {*inputs[name].levels}))
        else:
            columns[name] = reader.read(name, kinds[name])
    X = pd.DataFrame(columns, grid.cells.index).reindex(columns=[*kinds])
    return X.reset_index(drop=True), pd.DataFrame(copies, X.index).reset_index(drop=True)


def _needed(model: Any, intervals: bool) -> set[str]:
    """Return the columns that make a difference to the answers."""
    if not hasattr(model, "equation"):
        return {*model.input_kinds_}
    equation = model._current
    spread = [at for at, *_ in equation.curves if intervals and at is not None]
    return {equation.inputs[at].source for at in [*equation.columns, *spread]}


def _find_inputs(
    names: list[str], inputs: Collection[str], needed: set[str], file: str
) -> dict[str, str]:
    """Return the input that each column stands for, with its own name but for case and spaces."""
    present, spare = set(names), defaultdict(list)
    for name in present.difference(inputs):
        spare[fold(name)].append(name)
    found = {
        own: n for n in inputs if (own := n if n in present else match_name(n, spare[fold(n)]))
    }
    lacking = [name for name in inputs if name not in present and name not in found.values()]
    # A file with none of the inputs is the wrong file, even for a constant equation.
    if absent := [name for name in lacking if name in needed or not (found or needed)]:
        hint = suggest(absent[0], sorted(present - set(found)))
        raise ValueError(
            f"{file} lacks the column{'s' * (len(absent) > 1)} {some(absent, 10)}, which the model "
            f"needs. {hint if hint.startswith('Did') else 'A column may be empty, but not absent.'}"
        )
    if lacking:
        warn(f"{file} lacks {some(lacking)}, which the equation does not use.")
    return found


def _named_by_position(grid: Grid, model: Any, options: ReadOptions, file: str) -> Grid:
    """Name the columns as in the training file, with or without its target, or as the inputs."""
    origin, inputs, target = model._origin, [*model.input_kinds_], model.target_name_ or ""
    nameless = not origin.has_header if origin else all(name[1:].isdecimal() for name in inputs)
    if not nameless and options.header is None:
        raise ValueError(
            f"{file} has no column names, and the model needs {some(inputs, 10)}. Add a header, "
            "or pass --no-header if the columns are in the order they had in fitting."
        )
    every, given = origin.columns if origin else [*inputs, target], grid.names
    while len(given) > len(every) and not "".join(grid.text(given[-1])).strip():
        given.pop()
    for names in (every, [name for name in every if name != target], inputs):
        if len(names) == len(given):
            return replace(grid, cells=grid.cells[given].set_axis(names, axis=1))
    raise ValueError(
        f"{file} has {len(given)} columns and no header. Give it the {len(every)} columns of "
        f"the training file, with or without the target, or just the model's {len(inputs)} inputs."
    )
