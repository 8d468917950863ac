"""Weka's ARFF, dense or sparse, and KEEL's dialect of it."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any

import pandas as pd

from evoframe._support.limits import require_memory
from evoframe._support.messages import warn
from evoframe.data.cells import full_year, to_number
from evoframe.data.grid import Grid, distinct_names, on_lines, quote, some

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
# ARFF and KEEL go by other extensions too, so they are told by this.
DECLARATION = re.compile(r"^[ \t]*@(relation|attribute)[ \t]+[^\s,;]", re.I | re.M)
_ATTRIBUTE = re.compile(rf"({_QUOTED}|[^\s{{]*)\s*(([a-z]*)\s*(.*))", re.I)
_VALUE = re.compile(rf"\s*+(?:({_QUOTED})\s*+|(?!['\"])([^,]*+))(,|$)")
_SPACED_VALUE = re.compile(rf"{_QUOTED}|[^\s,]+")  # to Weka, spaces and commas are alike
_QUOTED_OR_COMMENT = re.compile(rf"((?<![^\s,{{])(?:{_QUOTED}))|%.*")
_WEIGHT = re.compile(r",\s*\{\s*[0-9.eE+-]+\s*\}$")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
_JAVA_FIELD = re.compile(r"'((?:[^']|'')*)'|([A-Za-z])\2*|%")
# By a field's letters, or else by its first one.
_JAVA_FIELDS = {"yy": "%y", "y": "%Y", "MMM": "%b", "MMMM": "%B", "M": "%m", "d": "%d", "D": "%j"}
_JAVA_FIELDS |= {"EEEE": "%A", "E": "%a", "H": "%H", "k": "%H", "h": "%I", "K": "%I", "a": "%p"}
_JAVA_FIELDS |= {"m": "%M", "s": "%S", "S": "%f", "Y": "%Y", "G": "AD"}
_JAVA_FIELDS |= {"Z": "%z", "X": "%z", "z": "%Z"}
_ZONE_NAME = re.compile(r"\b(?!OCT|SAT)[A-Z]{2,3}T\b([+-]\d\d:\d\d)?")
# Each type's dtype, and the zero that a sparse row leaves out.
_TYPES: dict[str, tuple[Any, Any]] = dict.fromkeys(("numeric", "real", "integer"), (float, 0.0))
_TYPES |= {"string": ("category", None), "date": ("datetime64[us]", datetime(1970, 1, 1))}
_BYTES_PER_CELL = 24


class _Attribute:
    """A column, as its ``@attribute`` line declares it."""

    def __init__(self, declaration: str, line: int) -> None:
        name, written, kind, detail = _ATTRIBUTE.findall(declaration)[0]
        self.name, self.levels, self._format = _unquote(name), {}, _date_format(_unquote(detail))
        self.unfit: list[str] = []  # the cells that are not of its type
        if written.startswith("{") and written.endswith("}"):
            # Weka parts levels at spaces too, and KEEL doesn't. Those that never occur are dropped.
            levels = _SPACED_VALUE.findall(written[1:-1])
            with suppress(ValueError):
                levels += _split(written[1:-1])
            self.levels = {level: level for level in map(_unquote, filter(None, levels))}
            self.dtype = pd.CategoricalDtype([*self.levels] or None)
            self.zero = next(iter(self.levels), None)
        elif kind.lower() in _TYPES:
            self.dtype, self.zero = _TYPES[kind.lower()]
        else:
            raise ValueError(
                f"line {line}: the type of {self.name!r} is {quote(written)}, and must be numeric, "
                "string, date or a list in braces (a name with spaces needs quotes)."
            )

    def value(self, token: str) -> Any:
        """Return what a token stands for, or None if that is missing."""
        if token in ("?", "<null>", "") or not ((cell := _unquote(token)) or cell in self.levels):
            return None
        if self.levels:
            same = (one for one in self.levels if to_number(one) == to_number(cell))  # 1.0 in KEEL
            if (level := self.levels[cell] if cell in self.levels else next(same, None)) is None:
                raise ValueError(f"{quote(cell)} is not among the values of {self.name!r}")
            return level
        if self.dtype == "category":
            return cell
        value = to_number(cell) if self.dtype is float else _as_date(cell, self._format)
        if pd.isna(value):
            self.unfit.append(cell)
        return value


def _date_format(java: str) -> str:
    """Translate a pattern of Java's SimpleDateFormat for `strptime`."""

    def translate(found: re.Match[str]) -> str:
        if found[2]:
            return _JAVA_FIELDS.get(found[0]) or _JAVA_FIELDS.get(found[2], found[0])
        return (found[1] or found[0]).replace("''", "'").replace("%", "%%")

    return _JAVA_FIELD.sub(translate, java)


def _as_date(cell: str, date_format: str) -> datetime | None:
    text = _ZONE_NAME.sub("UTC", cell) if "%Z" in date_format else cell
    # Java takes a month's name at either length, and a year too.
    for written, meant in (("", ""), ("%y", "%Y"), ("%Y", "%y"), ("%b", "%B"), ("%B", "%b")):
        with suppress(ValueError, re.error):
            used = date_format.replace(written, meant)
            time = datetime.strptime(text, used) if used else datetime.fromisoformat(text)
            return time.replace(full_year(time.year) if "%y" in used else time.year, tzinfo=None)
    return None


def read_arff(text: str) -> Grid:
    """Read the header's declarations, then the rows below ``@data``."""
    bare = (_QUOTED_OR_COMMENT.sub(r"\1", one) if "%" in one else one for one in text.split("\n"))
    lines = ((number, line) for number, line in enumerate(map(str.strip, bare), start=1) if line)
    attributes, target = _read_header(lines)
    if not (body := dict(lines)):
        raise ValueError("it has column names but no rows of data.")
    require_memory(
        len(body) * len(attributes) * _BYTES_PER_CELL,
        f"A table of {len(body):,} rows and {len(attributes):,} columns",
        "Sparse files are read into dense tables, so select fewer attributes first.",
    )
    names, columns = distinct_names(one.name for one in attributes), {}
    rows, index = _read_rows(body, attributes), pd.Index([*body], name="line")
    for name, one, values in zip(names, attributes, zip(*rows, strict=True), strict=True):
        columns[name] = pd.Series(values, index, one.dtype)
        if one.unfit:
            cause = "no number" if one.dtype is float else "not in its date pattern"
            warn(f"Column {name!r} has {some(one.unfit)}, {cause}, read as missing.")
    return Grid(pd.DataFrame(columns), "ARFF", target=target if target in names else None)


def _read_header(lines: Iterator[tuple[int, str]]) -> tuple[list[_Attribute], str | None]:
    attributes, unknown, target = list[_Attribute](), list[int](), None
    for number, line in lines:
        keyword, rest = (*line.split(maxsplit=1), "", "")[:2]
        match keyword.lower():
            case "@attribute":
                attributes.append(_Attribute(rest, number))
            case "@output" | "@outputs":
                target = _unquote(rest)
            case "@data" if attributes:
                if unknown:
                    warn(f"Skipped {on_lines(unknown)}: neither a declaration nor a % comment.")
                return attributes, target
            case other if other not in ("@relation", "@input", "@inputs"):
                unknown.append(number)
    raise ValueError("it has no @data line below its attributes, which ARFF needs above its rows.")


def _read_rows(body: dict[int, str], attributes: list[_Attribute]) -> Iterator[list[Any]]:
    zeros, weighted = [attribute.zero for attribute in attributes], False
    for number, line in body.items():
        if line.endswith("}") and (weight := _WEIGHT.search(line)):
            line, weighted = line[: weight.start()].rstrip(), True
        values = zeros.copy()
        try:
            for j, token in (_sparse if line.startswith("{") else _dense)(line, len(values)):
                values[j] = attributes[j].value(token)
        except ValueError as error:
            raise ValueError(f"line {number}: {error}.") from None
        yield values
    if weighted:
        warn("The rows' weights, in braces at their ends, are not used.")


def _dense(line: str, width: int) -> Iterable[tuple[int, str]]:
    tokens = _split(line) if "," in line or width == 1 else []
    if len(tokens) < width and "" not in tokens:
        spaced = _SPACED_VALUE.findall(line)
        tokens = spaced if len(spaced) == width or not tokens else tokens
    if len(tokens) < width or any(tokens[width:]):
        raise ValueError(f"it has {len(tokens)} values, and the header declares {width}")
    return enumerate(tokens[:width])


def _sparse(line: str, width: int) -> Iterable[tuple[int, str]]:
    if not line.endswith("}"):
        raise ValueError("the brace of a sparse row is never closed")
    tokens = _SPACED_VALUE.findall(line[1:-1])
    if len(tokens) % 2 or not all(index.isdecimal() and len(index) < 10 for index in tokens[::2]):
        raise ValueError("a sparse row must list pairs of an index and a value")
    indices = [*map(int, tokens[::2])]
    if max(indices, default=0) >= width:
        raise ValueError(f"index {max(indices)} is past the last attribute, {width - 1}")
    return zip(indices, tokens[1::2], strict=True)


def _split(text: str) -> list[str]:
    """Split at the commas outside quotes, and leave the quotes on."""
    if "'" not in text and '"' not in text:
        return [token.strip() for token in text.split(",")]
    tokens, position = [], 0
    while value := _VALUE.match(text, position):
        tokens.append(value[1] or value[2].strip())
        if not value[3]:
            return tokens
        position = value.end()
    raise ValueError("a quote is never closed, or no comma follows it")


def _unquote(token: str) -> str:
    if len(token) < 2 or token[0] not in "'\"" or token[-1] != token[0]:
        return token
    return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), token[1:-1]).strip()
