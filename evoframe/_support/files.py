"""Atomic writes: a reader sees the old file or the whole new one, never a part."""

import os
import re
import secrets
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

PathLike = str | os.PathLike[str]

_TEMPORARY = re.compile(r"\.(.+)\.[0-9a-f]{8}\.tmp")
_LONGEST_STEM = 50  # characters, of up to four bytes each, in a name of at most 255 bytes
_SECONDS_TO_LOCK = 60
_CROWDED = 1000
# A study writes a file for each result, so a crowded folder is listed only once.
_crowded_folders: dict[Path, list[str]] = {}


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """Open a temporary file that takes the place of `path` if the block ends without error.

    Temporary files that killed writers of the same path have left behind are removed.
    """
    with _naming(path):
        if _is_stream(Path(path)):
            with Path(path).open("ab") as stream:
                yield stream
            return
        target = Path(path).resolve()
        with _temporary_beside(target) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, file.name)
            if sys.platform == "win32":  # which cannot rename an open file
                file.close()
            Path(file.name).replace(target)


def write_text(path: PathLike, text: str) -> None:
    """Write UTF-8 text atomically."""
    with replacing(path) as file:
        file.write(text.encode())


def check_writable(path: PathLike) -> None:
    """Raise now what writing to `path` would raise later, and leave the file as it is."""
    with _naming(path):
        with suppress(FileNotFoundError):  # but a name may be too long
            Path(path).stat()
        is_folder = Path(path).is_dir()
        if not is_folder and not _is_stream(Path(path)):
            with _temporary_beside(Path(path).resolve()):
                pass
    if is_folder:
        raise IsADirectoryError(f"Cannot write {path}: it is a folder. Give a file name.")


def _is_stream(path: Path) -> bool:
    """Devices and pipes are written into: replacing one would destroy it."""
    # /dev/stdout and its kin may be links to a file that the shell has open.
    redirected = path.as_posix().startswith(("/dev/std", "/dev/fd/"))
    return redirected or path.is_char_device() or path.is_fifo()


@contextmanager
def _naming(path: PathLike) -> Iterator[None]:
    """Make errors name the user's file, and not the temporary one."""
    try:
        yield
    except OSError as error:
        raise type(error)(
            f"Cannot write {path}: {error.strerror or error}. "
            "Choose a folder that exists, has room and may be written to."
        ) from None


@contextmanager
def _temporary_beside(target: Path) -> Iterator[BinaryIO]:
    """Open a new file, which is locked for as long as its writer lives."""
    with suppress(OSError):  # a folder may be writable but not readable
        _remove_abandoned(target)
    path = target.with_name(f".{target.name[:_LONGEST_STEM]}.{secrets.token_hex(4)}.tmp")
    try:
        with path.open("xb") as file:
            with suppress(OSError):  # where there are no locks, nobody removes the file either
                _lock(file)
            yield file
    finally:
        with suppress(OSError):
            path.unlink()


def _remove_abandoned(target: Path) -> None:
    folder = target.parent
    if (names := _crowded_folders.get(folder)) is None:
        listed = os.listdir(folder)  # noqa: PTH208
        names = [name for name in listed if name.endswith(".tmp")]
        if len(listed) > _CROWDED:
            _crowded_folders[folder] = names
    for found in filter(None, map(_TEMPORARY.fullmatch, names)):
        path = folder / found[0]
        if found[1][:_LONGEST_STEM] != target.name[:_LONGEST_STEM] or not path.is_file():
            continue
        with suppress(OSError):
            # A writer locks its file before it writes, so a new and empty one may yet be locked.
            if path.stat().st_size or time.time() - path.stat().st_mtime > _SECONDS_TO_LOCK:
                with path.open("r+b") as file:
                    _lock(file)
                path.unlink()


def _lock(file: BinaryIO) -> None:
    """Raise `OSError` if another writer holds the file. Windows won't remove an open one anyway."""
    if sys.platform != "win32":
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
