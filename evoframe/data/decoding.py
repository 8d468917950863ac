"""From a file's bytes to its text."""

import re
import unicodedata

from charset_normalizer import CharsetMatch, from_bytes

from evoframe._support.messages import warn
from evoframe.data.grid import BREAK

# What spreadsheets save. Among all the encodings there are, a short file fits dozens.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "cp1250", "cp1251"]
_ENCODINGS += ["cp1253", "cp1254", "cp932", "cp949", "gb18030", "latin_1"]
# A table has too few words to show its language, so the commonest encodings start ahead.
_PRIORS = {"utf_8": 4.0, "cp1252": 0.85, "latin_1": 0.4}
_FOREIGN = {
    (b"\x1f\x8b", b"BZh91AY", b"\xfd7zXZ"): "it is compressed. Unpack it first.",
    (b"PAR1\x15", b"ARROW1", b"SQLite format", b"%PDF-"): "it is not text. Export it as CSV.",
}
_MARKUP = re.compile(r"\s*(<!doctype|<html|<\?xml|<table|(\[\s*)?\{\s*\"[^\"\n]*\"\s*:)", re.I)
_CONTROL = re.compile("[\x01-\x08\x0e-\x19\x1c-\x1e]")
_NOT_TEXT = "it is not text. Save it as CSV or xlsx, or name its --encoding."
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
    return prior + 3 * match.coherence - match.chaos
