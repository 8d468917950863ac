"""From a file's bytes to its text."""

import bz2
import gzip
import io
import lzma
import re
import unicodedata
import zipfile
import zlib
from typing import Any

from charset_normalizer import CharsetMatch, from_bytes

from evoframe._support.limits import require_memory
from evoframe._support.messages import warn
from evoframe.data.grid import BREAK

# What spreadsheets save. Among all the encodings there are, a short file fits dozens.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "cp1250", "cp1251"]
_ENCODINGS += ["cp1253", "cp1254", "cp932", "cp949", "gb18030", "latin_1"]
# A table has too few words to show its language, so the commonest encodings start ahead.
_PRIORS = {"utf_8": 4.0, "cp1252": 0.85, "latin_1": 0.4}
_COMPRESSED: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"\xfd7zXZ": lzma.open}
_COMPRESSED |= {b"BZh%d1AY" % level: bz2.open for level in range(1, 10)}
_PACKED = (b"\x28\xb5\x2f\xfd", b"7z\xbc\xaf", b"Rar!\x1a", b"\x1f\x8b")
_BINARY = (b"ARROW1", b"SQLite format", b"%PDF-")
_DAMAGE = (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)
_MARKUP = re.compile(r"\s*(<!doctype|<html|<\?xml|<table|(\[\s*)?\{\s*\"[^\"\n]*\"\s*:)", re.I)
_CONTROL = re.compile("[\x01-\x08\x0e-\x19\x1c-\x1e]")
_NOT_TEXT = "it is not text. Save it as CSV or xlsx, or name its --encoding."
_SAMPLE = 20_000
_MEMORY_PER_BYTE = 6


def check_size(n_bytes: int) -> None:
    """Refuse a file whose table would not fit in memory."""
    require_memory(n_bytes * _MEMORY_PER_BYTE, "Reading the file", "Use a part of its rows.")


def unpack(content: bytes) -> bytes:
    """Return what a compressed file, or a zip archive of one file, holds. Leave others alone."""
    try:
        if content.startswith(b"PK\x03\x04"):
            archive = zipfile.ZipFile(io.BytesIO(content))
            check_size(sum(member.file_size for member in archive.infolist()))
            # Folders, and what macOS adds, don't count.
            names = [n for n in archive.namelist() if not re.search(r"/$|__MACOSX|\.DS_Store", n)]
            return archive.read(names[0]) if len(names) == 1 else content
        for signature, opener in _COMPRESSED.items():
            if content.startswith(signature):
                file, unpacked = opener(io.BytesIO(content)), io.BytesIO()
                while unpacked.write(file.read(2**24)):
                    check_size(unpacked.tell())
                return unpacked.getvalue()
    except _DAMAGE as error:
        raise ValueError(f"it is damaged or locked ({error}). Save or fetch it again.") from None
    return content


def decode(content: bytes, encoding: str | None) -> str:
    """Return the text, with one kind of line end and one spelling of each accent."""
    if content.startswith(_PACKED) or (content[257:262] == b"ustar" and b"\0" in content[:100]):
        raise ValueError("it is compressed, or a tar archive. Unpack it first.")
    if content.startswith(_BINARY):
        raise ValueError(_NOT_TEXT)
    text = _decode_as(content, encoding) if encoding else _decode_by_guess(content)
    text = text.replace("\ufeff", "").replace(BREAK, "").rstrip("\x1a")
    sample = text[:_SAMPLE]
    if len(_CONTROL.findall(sample)) > max(2, len(sample) / 50):
        raise ValueError(_NOT_TEXT)
    if _MARKUP.match(sample):
        raise ValueError("it holds JSON, HTML or XML, not a table. Export it as CSV or xlsx.")
    return unicodedata.normalize("NFC", text.replace("\r\n", "\n").replace("\r", "\n"))


def _decode_as(content: bytes, encoding: str) -> str:
    try:
        return content.decode(encoding)
    except LookupError:
        raise ValueError(
            f"there is no encoding {encoding!r}. Try --encoding utf-8, cp1252 or utf-16."
        ) from None
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise ValueError(f"line {line} is not {encoding} text. Try another --encoding.") from None


def _decode_by_guess(content: bytes) -> str:
    matches = from_bytes(content, cp_isolation=_ENCODINGS, threshold=1, preemptive_behaviour=False)
    if not matches:
        raise ValueError(_NOT_TEXT)
    match = max(matches, key=_plausibility)
    western = "cp1252" in match.could_be_from_charset
    unicode = match.encoding == "utf_8" or b"\0" in content
    if not unicode and not (western and match is matches.best()):
        warn(
            f"The file is not UTF-8, and was read as {'cp1252' if western else match.encoding}. If "
            "its words are garbled, pass --encoding, such as cp1250, cp1251, gbk or shift_jis."
        )
    return str(match)


def _plausibility(match: CharsetMatch) -> float:
    prior = max(_PRIORS.get(name, 0) for name in match.could_be_from_charset)
    if match.encoding != "utf_8" and re.search(rb"[\x80-\xff]{4}", match.raw):
        return -prior - match.chaos  # no Western word has so many accents in a row
    return prior + 3 * match.coherence - match.chaos
