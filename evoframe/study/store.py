"""A folder of finished cells, each a small JSON file named by its key."""

import json
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from evoframe._support.files import PathLike, check_writable, write_text
from evoframe._support.messages import warn


class Format(NamedTuple):
    """A kind of cell. `read` takes any version's fields, and raises if they are unsound."""

    name: str
    version: int
    read: Callable[[dict[str, Any]], Any]


class CellStore:
    """Keeps results by key. Several studies may use one folder, also at the same time."""

    def __init__(
        self, folder: PathLike, kind: Format, suffices: Callable[[Any], bool] = bool
    ) -> None:
        self.folder, self.kind, self.suffices = Path(folder), kind, suffices
        make_folder(self.folder)

    def get(self, key: str) -> Any:
        """Return the stored result, or None if the cell has to be run."""
        path = self._path(key)
        if not path.exists():
            return None
        try:
            record = json.loads(path.read_bytes())
            if record["format"] != self.kind.name or record["key"] != key:
                raise ValueError("not this cell")
            if record["version"] <= self.kind.version:
                result = self.kind.read(record["outcome"])
                return result if self.suffices(result) else None
        except (ValueError, KeyError, TypeError, RecursionError):
            warnings.warn(f"{path} is damaged, so that cell runs again.", stacklevel=2)
            return None
        raise ValueError(
            f"{path} has format version {record['version']}, and this evoframe reads up to "
            f"{self.kind.version}. Upgrade evoframe, or use another folder."
        )

    def put(self, key: str, names: Mapping[str, object], result: Any) -> None:
        """Store a dataclass. The cell's names are written for people, and never read back."""
        record = {"format": self.kind.name, "version": self.kind.version, "key": key}
        record |= {"cell": names, "outcome": vars(result)}
        write_text(self._path(key), json.dumps(record, allow_nan=False) + "\n")

    def _path(self, key: str) -> Path:
        return self.folder / f"{key}.json"


def storable(named: Mapping[str, object], describe: Callable[[object], str]) -> dict[str, str]:
    """Describe each value, leaving out with a warning those that cannot be."""
    described = {}
    for name, value in named.items():
        try:
            described[name] = describe(value)
        except Exception as error:  # an object that cannot be pickled may raise anything
            warn(
                f"The cells of {name!r} are not stored, because a change to it could go "
                f"unnoticed: {error}. Keep open files and locks out of what it holds or reads."
            )
    return described


def make_folder(folder: Path) -> None:
    """Create a folder for results, and find out now whether it can be written to."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise type(error)(
            f"Cannot use {folder} as a folder: {error.strerror}. Choose another place."
        ) from error
    check_writable(folder / "results")
