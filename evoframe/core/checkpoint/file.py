"""The checkpoint file: a NumPy archive with a JSON header and a checksum, and no pickle."""

import hashlib
import io
import json
import zipfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from evoframe._support.arrays import Array
from evoframe._support.files import replacing

FORMAT = "evoframe-checkpoint"
VERSION = 2

_SEAL_LENGTH = 64


class Archive(NamedTuple):
    header: dict[str, Any]
    arrays: dict[str, Array]


def write(path: Path, archive: Archive) -> None:
    """Write an archive whose comment, at its very end, is the checksum of all before it."""
    header = as_bytes(json.dumps({"format": FORMAT, "version": VERSION, **archive.header}).encode())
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
    with path.open("rb") as file:
        try:
            arrays = _read_arrays(file, path.stat().st_size)
            header = json.loads(arrays.pop("header").tobytes())
            version = header["version"] if header["format"] == FORMAT else 0
            if not version > VERSION:
                file.seek(0)
                content = file.read()
                if version < 1 or content[-_SEAL_LENGTH:] != _seal(content):
                    raise ValueError("its version is unknown, or its checksum is wrong")
                return _from_version_1(header, arrays) if version == 1 else Archive(header, arrays)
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


def as_bytes(content: bytes) -> Array:
    return np.frombuffer(content, np.uint8)


def refusal(path: Path, finding: str) -> ValueError:
    return ValueError(
        f"The checkpoint {path} {finding}. It was left untouched; to start afresh, give another "
        "path or delete it."
    )


def _from_version_1(header: dict[str, Any], arrays: dict[str, Array]) -> Archive:
    renamed = {name.replace("witnesses/", "probes/"): array for name, array in arrays.items()}
    renamed["log"] = as_bytes("".join(json.dumps(one) + "\n" for one in header["log"]).encode())
    return Archive(header, renamed)


def _seal(content: bytes | memoryview) -> bytes:
    return hashlib.sha256(content[:-_SEAL_LENGTH]).hexdigest().encode()


def _read_arrays(file: Any, size: int) -> dict[str, Array]:
    with zipfile.ZipFile(file) as archive:
        if sum(member.file_size for member in archive.infolist()) > size:
            raise ValueError("a member is compressed")
        return {
            name.removesuffix(".npy"): np.lib.format.read_array(
                archive.open(name), allow_pickle=False
            )
            for name in archive.namelist()
        }
