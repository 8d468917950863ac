"""From a file's bytes to its text."""

import codecs
import re
import unicodedata

from evoframe._support.messages import warn
from evoframe.data.grid import BREAK, quote

# UTF-32 comes first, because its little-endian mark begins with UTF-16's.
_BYTE_ORDER_MARKS = {
    (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE): "utf-32",
    (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE): "utf-16",
}
_FOREIGN = {
    (b"\x1f\x8b", b"BZh91AY", b"\xfd7zXZ"): "it is compressed. Unpack it first.",
    (b"PAR1\x15", b"ARROW1", b"SQLite format", b"%PDF-"): "it is not text. Export it as CSV.",
}
_MARKUP = re.compile(r"\s*(<!doctype|<html|<\?xml|<table|(\[\s*)?\{\s*\"[^\"\n]*\"\s*:)", re.I)
_CONTROL = re.compile("[\x01-\x08\x0e-\x19\x1c-\x1e]")
_NOT_WESTERN = re.compile(r"\S*([^\x00-\x7f]{3}|[a-z][\x80-\x91\xa1-\xac\xb3\xb9-\xbf][a-z])\S*")
_SAMPLE = 20_000


def decode(content: bytes, encoding: str | None) -> str:
    """Return the text, with one kind of line end and one spelling of each accent."""
    for signatures, problem in _FOREIGN.items():
        if content.startswith(signatures):
            raise ValueError(problem)
    text = _decode_as(content, encoding) if encoding else _decode_by_guess(content)
    text = text.replace("\ufeff", "").replace(BREAK, "").rstrip("\x1a")
    sample = text[:_SAMPLE]
    if len(_CONTROL.findall(sample)) > max(2, len(sample) / 50):
        raise ValueError("it is not text. Save it as CSV or xlsx, or name its --encoding.")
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
    if wide := _wide_encoding(content[:_SAMPLE]):
        return _decode_as(content, wide)
    try:
        return content.decode()
    except UnicodeDecodeError:
        pass
    try:
        text = content.decode("cp1252")
    except UnicodeDecodeError:
        text = content.decode("latin-1")
    if odd := _NOT_WESTERN.search(" ".join(word[:40] for word in text[:_SAMPLE].split())):
        warn(
            f"The file is not UTF-8, so it was read as Windows-1252, which gives {quote(odd[0])}. "
            "If that is garbled, pass --encoding, such as cp1250, cp1251, gbk or shift_jis."
        )
    return text


def _wide_encoding(start: bytes) -> str | None:
    for marks, encoding in _BYTE_ORDER_MARKS.items():
        if start.startswith(marks):
            return encoding
    # Without a mark, UTF-16 shows in the zero half of every digit and separator.
    even, odd = start[::2].count(0), start[1::2].count(0)
    if abs(even - odd) > len(start) / 5:
        return "utf-16-be" if even > odd else "utf-16-le"
    return None
