"""A checkpoint's files: a NumPy archive with a checksum and no pickle, its log, and its lock."""

import hashlib
import io
import json
import os
import re
import zipfile
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from weakref import WeakValueDictionary, finalize

import numpy as np

from evoframe._support.annotations import Array
from evoframe._support.files import replacing
from evoframe.core.checkpoint.codec import as_bytes

FORMAT = "evoframe-checkpoint"
VERSION = 3

_SEAL_LENGTH = 64


class Archive(NamedTuple):
    header: dict[str, Any]
    arrays: dict[str, Array]


def write(path: Path, archive: Archive) -> None:
    """Write an archive whose comment, at its very end, is the checksum of all before it."""
    header = as_bytes(json.dumps({"format": FORMAT, **archive.header, "version": VERSION}).encode())
    buffer = io.BytesIO()
    arrays: dict[str, Any] = archive.arrays
    np.savez(buffer, header=header, **arrays)
    with zipfile.ZipFile(buffer, "a") as zipped:
        zipped.comment = bytes(_SEAL_LENGTH)
    content = buffer.getbuffer()
    content[-_SEAL_LENGTH:] = _seal(content)
    with replacing(path) as file:
        file.write(content)


def read(path: Path) -> Archive:
    """Read a checkpoint, or say why it cannot be."""
    content = path.read_bytes() if zipfile.is_zipfile(path) else b""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as zipped:
            if sum(member.file_size for member in zipped.infolist()) > len(content):
                raise ValueError("a member is compressed")
            array = partial(np.lib.format.read_array, allow_pickle=False)
            arrays = {n.removesuffix(".npy"): array(zipped.open(n)) for n in zipped.namelist()}
        header = json.loads(arrays.pop("header").tobytes())
        version = header["version"] if header["format"] == FORMAT else 0
        if not version > VERSION:
            if version < 1 or content[-_SEAL_LENGTH:] != _seal(content):
                raise ValueError("its version is unknown, or its checksum is wrong")
            return Archive(header, arrays)
    # Damage shows up as almost any exception in zipfile, NumPy or json.
    except Exception as error:
        raise refusal(path, "is damaged, or is not an evoframe checkpoint") from error
    raise refusal(path, f"has format {version}, from a newer evoframe. Upgrade to resume it")


def seal_of(path: Path) -> bytes | None:
    """Return the checksum at a file's end, by which to tell whether it has been replaced."""
    if not path.is_file():
        return None
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - _SEAL_LENGTH, 0))
        return file.read()


def refusal(path: Path, finding: str) -> ValueError:
    return ValueError(
        f"The checkpoint {path} {finding}. It was left untouched; to start afresh, give another "
        "path or delete it."
    )


class Log:
    """Lines of JSON that are only ever appended, so that a save costs no more late than early.

    They stand in a file beside the snapshot while a run goes on, and within it afterwards.
    """

    def __init__(self, checkpoint: Path) -> None:
        self._checkpoint, self._path = checkpoint, checkpoint.with_name(f"{checkpoint.name}.log")
        self.is_apart, self.size = False, 0
        self._held, self._digest = b"", hashlib.sha256()  # the content, while it isn't apart
        if self._path.exists():
            with self._path.open("rb") as file:
                if not re.match(rb'$|\{"(id|gen)": ', file.read(9)):
                    raise ValueError(
                        f"The checkpoint would keep its log in {self._path}, which is another "
                        "file. Move that, or give the checkpoint another name."
                    )

    def load(self, within: Array | None, reference: Any) -> list[dict[str, Any]]:
        """Read the lines that a snapshot refers to by size and digest, and any whole later ones."""
        size, digest = reference
        apart = self._path.read_bytes() if self._path.is_file() else b""
        for content in (apart, b"" if within is None else within.tobytes()):
            if hashlib.sha256(content[:size]).hexdigest() == digest:
                break
        else:
            raise refusal(self._checkpoint, f"needs its log {self._path.name} beside it, whole")
        lines = []
        with suppress(ValueError):  # a kill may have cut the last line short
            for line in content[: content.rfind(b"\n") + 1].splitlines(keepends=True):
                lines.append(json.loads(line))
                self.size += len(line)
        self._held = content[: self.size]
        self._digest.update(self._held)
        return lines

    def append(self, entry: dict[str, Any]) -> None:
        self._set_apart()
        line = json.dumps(entry).encode() + b"\n"
        with self._path.open("r+b", buffering=0) as file:
            file.seek(self.size)  # over what a failed write has left
            if file.write(line) < len(line):
                raise OSError(
                    f"Cannot write {self._path}: the disk is full. Make room, and resume."
                )
        self._digest.update(line)
        self.size += len(line)

    def reference(self, *, apart: bool) -> list[Any]:
        """Return the size and digest of the lines so far; if `apart`, once they are in the file."""
        if apart:
            self._set_apart()
            with self._path.open("r+b") as file:
                os.fsync(file.fileno())
        return [self.size, self._digest.hexdigest()]

    def content(self) -> bytes:
        return self._path.read_bytes()[: self.size] if self.is_apart else self._held

    def remove_file(self) -> None:
        """Call it once the snapshot holds the content."""
        self._held, self.is_apart = self.content(), False
        self._path.unlink(missing_ok=True)

    def _set_apart(self) -> None:
        if not self.is_apart:
            with replacing(self._path) as file:
                file.write(self._held)
            self.is_apart, self._held = True, b""


class Lock:
    """A lock on a hidden file beside the checkpoint. The system frees it if the process dies."""

    def __init__(self, path: Path) -> None:
        from filelock import FileLock  # which takes long to import, as it brings asyncio

        self._path = path
        self._lock = FileLock(path.with_name(f".{path.name[:200]}.lock"), thread_local=False)
        self.release = partial(_release, self._lock)
        finalize(self, self.release)

    @property
    def is_locked(self) -> bool:
        return self._lock.is_locked

    def acquire(self, seal: bytes | None, *, stepped: bool) -> None:
        """Take the lock. Refuse if another run has it, or the file no longer has this `seal`.

        A run that is `stepped` by ask and tell has no end that we could see, so it makes way for
        the next one in its own process.
        """
        if self.is_locked:
            return
        if (idle := _stepped.pop(self._path, None)) is not None:
            idle.release()
        try:
            self._lock.acquire(timeout=0)
        except TimeoutError:
            raise ValueError(
                f"Another run is using the checkpoint {self._path}. Wait for it to end, or give "
                "each run a path of its own."
            ) from None
        if seal_of(self._path) != seal:
            self.release()
            raise ValueError(
                f"Another run has written the checkpoint {self._path} since this one read it. "
                "Start this run again to go on from there, or give each run a path of its own."
            )
        if stepped:
            _stepped[self._path] = self


_stepped: WeakValueDictionary[Path, Lock] = WeakValueDictionary()


def _release(lock: Any) -> None:
    if lock.is_locked:
        with suppress(OSError):  # Windows deletes no open file
            Path(lock.lock_file).unlink()
        lock.release(force=True)


def _seal(content: bytes | memoryview) -> bytes:
    return hashlib.sha256(content[:-_SEAL_LENGTH]).hexdigest().encode()
