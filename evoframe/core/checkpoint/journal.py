"""The stored logbook, kept so that a save costs no more late in a run than early."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

from deap.tools import Logbook

from evoframe._support.files import replacing
from evoframe.core.checkpoint.encoding import Codec
from evoframe.core.checkpoint.file import refusal
from evoframe.core.logbook import Entry, entry_at

# After this many saves, the entries so far move to a file that is only ever appended to.
_SAVES_BETWEEN_MOVES = 100


class Journal:
    """The log as lines of JSON. The checkpoint holds the latest, and at a run's end all of them."""

    def __init__(self, checkpoint: Path, codec: Codec) -> None:
        self._checkpoint, self._codec = checkpoint, codec
        self._path = checkpoint.with_name(f"{checkpoint.name}.log")
        self._lines: list[bytes] = []
        self._moved = self._size = self._saves = 0  # lines, and bytes, in the file
        self._digest = hashlib.sha256()

    @property
    def is_split(self) -> bool:
        return self._moved > 0

    def content(self, logbook: Logbook, length: int, *, whole: bool) -> tuple[bytes, Any]:
        """Return the lines for the checkpoint itself, and its reference to those before them."""
        for number in range(len(self._lines), length):
            entry = {k: self._codec.encode(v) for k, v in entry_at(logbook, number).items()}
            self._lines.append(json.dumps(entry).encode() + b"\n")
        self._saves += 1
        if not whole and self._saves % _SAVES_BETWEEN_MOVES == 0:
            self._move()
        if whole or not self.is_split:
            return b"".join(self._lines), None
        return b"".join(self._lines[self._moved :]), [self._size, self._digest.hexdigest()]

    def discard_file(self) -> None:
        """Call it once the checkpoint holds the whole log."""
        if self.is_split:
            self._path.unlink(missing_ok=True)
            self._moved, self._size, self._digest = 0, 0, hashlib.sha256()

    def read(self, latest: bytes, reference: Any, *, plain: bool) -> list[Entry]:
        """Return all entries. Those of version 1 are `plain` JSON."""
        earlier = b""
        if reference:
            earlier = self._path.read_bytes()[: reference[0]] if self._path.is_file() else b""
            self._digest, self._size = hashlib.sha256(earlier), len(earlier)
            self._moved = earlier.count(b"\n")
            if self._digest.hexdigest() != reference[1]:
                raise refusal(self._checkpoint, f"needs its log {self._path.name} beside it, whole")
        lines = (earlier + latest).splitlines(keepends=True)
        if plain:
            return [json.loads(line) for line in lines]
        self._lines = lines
        return [{k: self._codec.decode(v) for k, v in json.loads(one).items()} for one in lines]

    def _move(self) -> None:
        new = b"".join(self._lines[self._moved :])
        with self._path.open("r+b") if self.is_split else replacing(self._path) as file:
            file.seek(self._size)  # over anything that a killed run wrote after its last save
            file.write(new)
            file.flush()
            os.fsync(file.fileno())
        self._digest.update(new)
        self._moved, self._size = len(self._lines), self._size + len(new)
