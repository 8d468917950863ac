"""Model files that also record how their training file was written."""

import json
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from evoframe._support.files import write_text
from evoframe.data.matching import Origin, Schema
from evoframe.estimators import load, save

_FIELD = "training_file"


def save_model(model: Any, path: Path, origin: Origin) -> None:
    """Write what `evoframe.save` writes, and one more field."""
    try:
        with TemporaryDirectory() as folder:
            save(model, copy := Path(folder, "model.json"))
            fields = copy.read_text("utf-8").rstrip().removesuffix("}").rstrip()
    except OSError:
        raise OSError(
            f"Cannot write {path}: the system's folder for temporary files is full or closed. "
            "Make room, or set TMPDIR to another."
        ) from None
    write_text(path, f'{fields},\n  "{_FIELD}": {json.dumps(asdict(origin))}\n}}\n')


def load_model(path: Path) -> Any:
    """Load a model, or say how to make one."""
    try:
        return load(path)
    except OSError as error:
        raise type(error)(
            f"Cannot read the model {path}: {error.strerror or error}. "
            "`evoframe fit DATA --out FILE` writes one."
        ) from error


def schema_of(model: Any, path: Path, *, intervals: bool = False) -> Schema:
    """Return what the model needs of a table. Columns that gave it no input are left out."""
    dates = {name for name, kind in model.input_kinds_.items() if kind == "date"}
    used = {feature.column.source: feature.column for feature in model._encoding.features}
    inputs = {n: None if n in dates else getattr(c, "levels", None) for n, c in used.items()}
    unused = set()
    if hasattr(model, "equation"):
        equation = model._current.equation
        spread = [at for at, *_ in model._curves if intervals and at is not None]
        unused = inputs.keys() - {equation.inputs[at].source for at in [*equation.columns, *spread]}
    columns = list(model.input_kinds_)
    return Schema(inputs, columns, model.target_name_, _origin(path), dates, unused)


def _origin(path: Path) -> Origin | None:
    fields = json.loads(path.read_bytes()).get(_FIELD) if path.is_file() else None
    match {"day_first": {}} | fields if isinstance(fields, dict) else fields:
        case None:
            return None
        case {
            "form": str(form),
            "has_header": bool(has_header),
            "columns": list(columns),
            "decimal_marks": dict(marks),
            "missing": list(missing),
            "day_first": dict(day_first),
        } if all(isinstance(text, str) for text in (*columns, *missing)) and all(
            mark in (".", ",") for mark in marks.values()
        ):
            return Origin(
                form,
                has_header,
                columns,
                marks,
                missing,
                {n: bool(v) for n, v in day_first.items()},
            )
    raise ValueError(f"{path} is a damaged model file: {_FIELD} is malformed. Fit it again.")
