"""Atomic writes: a reader sees the old file or the whole new one, never a part."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

PathLike = str | os.PathLike[str]


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """Open a temporary file that takes the place of `path` if the block ends without error."""
    if _is_stream(Path(path)):
        with Path(path).open("ab") as stream:
            yield stream
        return
    target = Path(path).resolve()
    draft = _draft_beside(target)
    try:
        with draft.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        raise _unwritable(path, error) from error
    finally:
        if draft.exists():
            draft.unlink()


def write_text(path: PathLike, text: str) -> None:
    """Write UTF-8 text atomically."""
    with replacing(path) as file:
        file.write(text.encode())


def check_writable(path: PathLike) -> None:
    """Raise now what writing to `path` would raise later, and leave the file as it is."""
    target = Path(path)
    if target.is_dir():
        raise IsADirectoryError(f"Cannot write {path}: it is a folder. Give a file name.")
    if _is_stream(target):
        return
    draft = _draft_beside(target.resolve())
    try:
        draft.touch(exist_ok=False)
    except OSError as error:
        raise _unwritable(path, error) from error
    draft.unlink()


def _is_stream(path: Path) -> bool:
    """Devices and pipes are written into: replacing one would destroy it."""
    # /dev/stdout and its kin may be links to a file that the shell has open.
    redirected = path.as_posix().startswith(("/dev/std", "/dev/fd/"))
    return redirected or path.is_char_device() or path.is_fifo()


def _draft_beside(target: Path) -> Path:
    return target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.tmp")


def _unwritable(path: PathLike, error: OSError) -> OSError:
    return type(error)(
        f"Cannot write {path}: {error.strerror or error}. "
        "Choose a folder that exists, has room and may be written to."
    )
