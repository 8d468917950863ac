"""Text that `print` can write whatever the encoding of standard output, such as cp1252."""

import sys


class Text(str):
    """A string that keeps its characters, but prints as escapes those that the output lacks."""

    __slots__ = ()

    def __str__(self) -> str:
        encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
        return self.encode(encoding, "backslashreplace").decode(encoding).replace(r"\u2212", "-")

    def __repr__(self) -> str:
        return str(Text(str.__repr__(self)))
