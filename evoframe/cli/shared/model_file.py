"""Model files that also record how their training file was written."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from evoframe.data.matching import Origin
from evoframe.estimators import save


def save_model(model: Any, path: Path, origin: Origin) -> None:
    """Save a model with the record of its training file."""
    model._origin = asdict(origin)
    save(model, path)
