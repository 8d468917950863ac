"""A folder of finished cells, each a small JSON file named by its key."""

import json
import warnings
from dataclasses import asdict
from pathlib import Path
from typing import Any

from evoframe._support.files import PathLike, check_writable, write_text
from evoframe.study.cell import REGRESSION_SCORES, Cell, Outcome

FORMAT = "evoframe-cell"
VERSION = 1


class CellStore:
    """Keeps outcomes by key. Several studies may use one folder, also at the same time."""

    def __init__(self, folder: PathLike) -> None:
        self.folder = Path(folder)
        make_folder(self.folder)

    def get(self, key: str) -> Outcome | None:
        """Return the stored outcome, or None if the cell has to be run."""
        path = self._path(key)
        if not path.exists():
            return None
        try:
            record = json.loads(path.read_bytes())
            if record["format"] != FORMAT or record["key"] != key:
                raise ValueError("not this cell")
            if record["version"] <= VERSION:
                return _outcome(record["outcome"])
        except (ValueError, KeyError, TypeError, RecursionError):
            warnings.warn(f"{path} is damaged, so that cell runs again.", stacklevel=2)
            return None
        raise ValueError(
            f"{path} has format version {record['version']}, and this evoframe reads up to "
            f"{VERSION}. Upgrade evoframe, or use another folder."
        )

    def put(self, key: str, cell: Cell, outcome: Outcome) -> None:
        """Store an outcome. The cell's names are written for people, and never read back."""
        record = {"format": FORMAT, "version": VERSION, "key": key}
        record |= {"cell": cell._asdict(), "outcome": asdict(outcome)}
        write_text(self._path(key), json.dumps(record, allow_nan=False) + "\n")

    def _path(self, key: str) -> Path:
        return self.folder / f"{key}.json"


def make_folder(folder: Path) -> None:
    """Create a folder for results, and find out now whether it can be written to."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise type(error)(
            f"Cannot use {folder} as a folder: {error.strerror}. Choose another place."
        ) from error
    check_writable(folder / "results")


def _outcome(fields: dict[str, Any]) -> Outcome:
    outcome = Outcome(**fields)
    if outcome.confusion is not None:
        rows = outcome.confusion
        square = all(len(row) == len(rows) for row in rows) and sum(map(sum, rows)) > 0
        sound = square and all(type(count) is int and count >= 0 for row in rows for count in row)
    else:
        scores = dict(outcome.scores or {})
        sound = set(scores) == set(REGRESSION_SCORES) and all(map(_is_number, scores.values()))
    numbers = (outcome.size, outcome.fit_seconds, outcome.predict_seconds)
    texts = (outcome.size_unit, outcome.warning)
    if not (sound and all(map(_is_number, numbers)) and all(isinstance(t, str) for t in texts)):
        raise ValueError("not an outcome")
    return outcome


def _is_number(value: object) -> bool:
    return value is None or isinstance(value, int | float)
