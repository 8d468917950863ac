"""Loading DATA for a command, and saying what was read."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from evoframe.cli.shared import terminal
from evoframe.cli.shared.options import from_flags

if TYPE_CHECKING:
    from evoframe.data.training import TrainingData

_MOST_NAMES = 8
_HEADINGS = {"number": "Numbers", "category": "Categories", "date": "Dates"}


def load_data(source: str, flags: Mapping[str, Any]) -> TrainingData:
    """Read a file or a named set, and say what it holds unless ``flags["quiet"]``.

    `flags` are a command's parameters, named as the fields of `ReadOptions` and `Roles`.
    """
    from evoframe.data.grid import ReadOptions
    from evoframe.data.training import Roles, load_training_data

    data = load_training_data(source, from_flags(ReadOptions, flags), from_flags(Roles, flags))
    facts = describe(data)
    if not flags.get("quiet"):
        title = terminal.heading(f"Read {data.name}", data.form)
        terminal.note(title, terminal.table(["", ""], facts.items(), left=2), "")
    elif set(data.set_aside.values()) - {"ignored", "group"}:
        terminal.warn(f"Set aside {facts['Set aside']}")
    return data


def describe(data: TrainingData) -> dict[str, str]:
    """Return a few lines on the rows, the inputs and the target, each under its label."""
    unlabelled = f", and {data.n_without_target:,} set aside with no target"
    facts = {"Rows": f"{len(data.y):,}{unlabelled if data.n_without_target else ''}"}
    for kind, names in _by_value(_input_kinds(data)).items():
        facts[_HEADINGS[kind]] = f"{len(names):,}: {_listed(names)}"
    gaps = data.X.isna().sum()
    where = f" in {_listed(list(gaps.index[gaps > 0]))}" if gaps.any() else ""
    facts["Missing cells"] = f"{gaps.sum():,}{where}"
    if data.set_aside:
        reasons = _by_value(data.set_aside)
        aside = "; ".join(f"{_listed(names)} ({why})" for why, names in reasons.items())
        guessed = reasons.keys() - {"ignored", "group", "empty", "constant"}
        facts["Set aside"] = aside + (". --keep COL uses one anyway." if guessed else "")
    facts["Target"] = f"{data.y.name}: {_target_values(data)}"
    facts["Task"] = str(data.task)
    return facts


def as_json(data: TrainingData) -> dict[str, Any]:
    """Return what `describe` says, for scripts."""
    return {
        "source": data.name,
        "rows": len(data.y),
        "rows_without_target": data.n_without_target,
        "inputs": _input_kinds(data),
        "missing_cells": data.X.isna().sum().sum(),
        "set_aside": data.set_aside,
        "target": data.y.name,
        "task": str(data.task),
    }


def _input_kinds(data: TrainingData) -> dict[str, str]:
    kinds = {"i": "number", "f": "number", "M": "date"}
    return {name: kinds.get(dtype.kind, "category") for name, dtype in data.X.dtypes.items()}


def _target_values(data: TrainingData) -> str:
    if data.task == "regression":
        return f"from {data.y.min():.6g} to {data.y.max():.6g}"
    return _listed([f"{label} ({n:,})" for label, n in data.y.value_counts().items() if n])


def _by_value(mapping: Mapping[str, str]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for key, value in mapping.items():
        groups[value].append(key)
    return groups


def _listed(names: list[str]) -> str:
    more = len(names) - _MOST_NAMES
    return ", ".join(names) if more < 2 else f"{', '.join(names[:_MOST_NAMES])} and {more:,} more"
