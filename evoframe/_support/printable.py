"""Text that `print` can write whatever the encoding of standard output, such as cp1252."""

import re
import sys

_POWER = re.compile("[⁰¹²³⁴-⁹]+")
_PLAIN = str.maketrans("−·–⁰¹²³⁴⁵⁶⁷⁸⁹", "-*-0123456789")


def printable(text: str, *, symbols: bool = True) -> str:
    """Return the text as it is if standard output can encode it, and else in plainer characters.

    Mathematical `symbols` become ASCII, and any other character that is lacking its escape.
    """
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    try:
        text.encode(encoding)
    except UnicodeEncodeError:
        plain = _POWER.sub(r"^\g<0>", text).translate(_PLAIN) if symbols else text
        return plain.encode(encoding, "backslashreplace").decode(encoding)
    return text


class Text(str):
    """A string that keeps its characters, but gives `print` only those that it can write."""

    __slots__ = ()

    def __str__(self) -> str:
        return printable(str.__str__(self))

    def __repr__(self) -> str:
        return printable(str.__repr__(self), symbols=False)


class PythonSource(str):
    """The same for Python code, in whose literals an escape means what the character did."""

    __slots__ = ()

    def __str__(self) -> str:
        return printable(str.__str__(self), symbols=False)
