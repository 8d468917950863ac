"""A run's state in one file: a NumPy archive with a JSON header, and no pickle."""

import hashlib
import io
import json
import time
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from evoframe._support.arrays import Array
from evoframe._support.files import PathLike, check_writable, replacing
from evoframe._support.messages import warn
from evoframe._support.parameters import NonNegative, check_value
from evoframe._support.randomness import generator
from evoframe.core.population import Population
from evoframe.core.state import State

FORMAT = "evoframe-checkpoint"
VERSION = 1

_COUNTERS = ("generation", "n_evaluations", "improved_at", "evaluated_at", "best_number")
_POPULATIONS = ("population", "best", "witnesses")
_FIELDS = ("genes", "objectives", "score")
_SEAL_LENGTH = 64


class Stored(NamedTuple):
    state: State
    log: list[dict[str, Any]]
    seed: int
    told: bool  # the fitness came through `tell`
    settings: dict[str, Any]


class Checkpoint:
    """The file in which one run is kept."""

    def __init__(self, path: PathLike, interval: float, settings: dict[str, Any]) -> None:
        check_value("checkpoint_interval", interval, NonNegative)
        check_writable(path)
        self.path = Path(path)
        self._interval = interval
        self._settings = settings
        self._saved: State | None = None
        self._saved_at = time.monotonic()

    @property
    def due(self) -> bool:
        return time.monotonic() - self._saved_at >= self._interval

    def save(self, state: State, log: list[dict[str, Any]], seed: int, told: bool) -> None:
        """Replace the file, unless it holds this state already."""
        if state is self._saved:
            return
        header = {
            "format": FORMAT,
            "version": VERSION,
            "settings": self._settings,
            "seed": seed,
            "told": told,
            **{name: getattr(state, name) for name in _COUNTERS},
            "rng": state.rng_state,
            "log": log,
        }
        arrays: dict[str, Any] = {f"memory/{name}": array for name, array in state.memory.items()}
        for name in _POPULATIONS:
            population = getattr(state, name)
            arrays |= {f"{name}/{field}": getattr(population, field) for field in _FIELDS}
            arrays |= {f"{name}/columns/{key}": array for key, array in population.columns.items()}
        arrays["header"] = np.frombuffer(json.dumps(header, default=_listed).encode(), np.uint8)
        with replacing(self.path) as file:
            file.write(_sealed(arrays))
        self._saved, self._saved_at = state, time.monotonic()

    def load(self) -> Stored | None:
        """Read the file if there is one, refusing it unless it has this run's settings."""
        if not self.path.exists():
            return None
        stored = read(self.path)
        self._compare(stored.settings)
        self._saved = stored.state
        return stored

    def refuse_other_problem(self) -> ValueError:
        return _refusal(
            self.path, "is from another problem: its individuals now get a different fitness"
        )

    def _compare(self, stored: dict[str, Any]) -> None:
        names = {**stored, **self._settings}
        changed = [name for name in names if stored.get(name) != self._settings.get(name)]
        before, now = stored.get("generations"), self._settings["generations"]
        if changed == ["generations"] and isinstance(before, int) and now and now > before:
            warn(
                f"Resuming {self.path} with generations raised from {before} to {now}. Operators "
                f"that follow progress won't act as in a run that had {now} from its start."
            )
        elif changed:
            differences = "; ".join(
                f"{name} was {stored.get(name)} and is {self._settings.get(name)}"
                for name in changed
            )
            raise _refusal(self.path, f"was made with other settings: {differences}")


def read(path: Path) -> Stored:
    """Read a checkpoint, or say why it cannot be."""
    with path.open("rb") as file:
        try:
            arrays = _read_archive(file, path.stat().st_size)
            header = json.loads(arrays["header"].tobytes())
            version = header["version"] if header["format"] == FORMAT else 0
            if not version > VERSION:
                content = path.read_bytes()
                if version != VERSION or content[-_SEAL_LENGTH:] != _seal(content):
                    raise ValueError("its version is unknown, or its checksum is wrong")
                return _stored(header, arrays)
        # Damage shows up as almost any exception in zipfile, NumPy or json.
        except Exception as error:
            raise _refusal(path, "is damaged, or is not an evoframe checkpoint") from error
    raise _refusal(path, f"has format {version}, from a newer evoframe. Upgrade to resume it")


def _sealed(arrays: dict[str, Any]) -> memoryview:
    """Make an archive whose comment, at its very end, is the checksum of all before it."""
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)
    with zipfile.ZipFile(buffer, "a") as archive:
        archive.comment = bytes(_SEAL_LENGTH)
    content = buffer.getbuffer()
    content[-_SEAL_LENGTH:] = _seal(content)
    return content


def _seal(content: bytes | memoryview) -> bytes:
    return hashlib.sha256(content[:-_SEAL_LENGTH]).hexdigest().encode()


def _read_archive(file: Any, size: int) -> dict[str, Array]:
    with zipfile.ZipFile(file) as archive:
        if sum(member.file_size for member in archive.infolist()) > size:
            raise ValueError("a member is compressed")
        return {
            name.removesuffix(".npy"): np.lib.format.read_array(
                archive.open(name), allow_pickle=False
            )
            for name in archive.namelist()
        }


def _stored(header: dict[str, Any], arrays: Mapping[str, Array]) -> Stored:
    def under(prefix: str) -> dict[str, Array]:
        return {key.removeprefix(prefix): a for key, a in arrays.items() if key.startswith(prefix)}

    def population(name: str) -> Population:
        genes, objectives, score = (arrays[f"{name}/{field}"] for field in _FIELDS)
        return Population(genes, objectives, score, under(f"{name}/columns/"))

    rng = generator(0)
    rng.bit_generator.state = header["rng"]
    parts: dict[str, Any] = {name: int(header[name]) for name in _COUNTERS}
    parts |= {name: population(name) for name in _POPULATIONS}
    state = State(**parts, memory=under("memory/"), rng_state=rng.bit_generator.state)
    return Stored(state, header["log"], header["seed"], header["told"], header["settings"])


def _listed(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise TypeError(f"A checkpoint cannot hold the {type(value).__name__} that is in the logbook.")


def _refusal(path: Path, finding: str) -> ValueError:
    return ValueError(
        f"The checkpoint {path} {finding}. It was left untouched; to start afresh, give another "
        "path or delete it."
    )
