"""Weka's ARFF, dense or sparse, and KEEL's dialect of it."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime

from evoframe._support.limits import require_memory
from evoframe._support.messages import warn
from evoframe.data.cells import to_number
from evoframe.data.dates import full_year
from evoframe.data.grid import Grid, Kind, Row, on_lines, pack, quote, some

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_DECLARATION = re.compile(r"^[ \t]*@(relation|attribute)[ \t]+[^\s,;]", re.I | re.M)
_ATTRIBUTE = re.compile(rf"({_QUOTED}|[^\s{{]+)\s*(.*)")
_TYPE = re.compile(r"([a-z]*)\s*(.*)", re.I)
_VALUE = re.compile(rf"\s*+(?:({_QUOTED})\s*+|(?!['\"])([^,]*+))(,|$)")
_SPACED_VALUE = re.compile(rf"{_QUOTED}|[^\s,]+")  # to Weka, spaces and commas are alike
_QUOTED_OR_COMMENT = re.compile(rf"(?<![^\s,{{])(?:{_QUOTED})|(%.*)")
_WEIGHT = re.compile(r",\s*\{\s*[0-9.eE+-]+\s*\}$")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
_JAVA_FIELD = re.compile(r"'((?:[^']|'')*)'|([A-Za-z])\2*|%")
# By a field's letters, or else by its first one.
_JAVA_FIELDS = {"yy": "%y", "y": "%Y", "MMM": "%b", "MMMM": "%B", "M": "%m", "d": "%d", "D": "%j"}
_JAVA_FIELDS |= {"EEEE": "%A", "E": "%a", "H": "%H", "k": "%H", "h": "%I", "K": "%I", "a": "%p"}
_JAVA_FIELDS |= {"m": "%M", "s": "%S", "S": "%f", "Y": "%Y", "G": "AD"}
_JAVA_FIELDS |= {"Z": "%z", "X": "%z", "z": "%Z"}
_ZONE_NAME = re.compile(r"\b(?!OCT|SAT)[A-Z]{2,3}T\b([+-]\d\d:\d\d)?")
_KINDS: dict[str, Kind] = dict.fromkeys(("numeric", "real", "integer"), "number")
_KINDS["string"] = "category"
_MISSING = ("?", "<null>", "")
_BYTES_PER_CELL = 24


@dataclass
class _Attribute:
    name: str
    kind: Kind | None
    levels: dict[str, None] = field(default_factory=dict)
    date_format: str | None = None
    unfit: list[str] = field(default_factory=list)  # the dates that are not in that format

    def cell(self, token: str | None) -> str:
        """Return a value as a grid should hold it. None is one that a sparse row leaves out."""
        if token is None:  # stands for zero, as Weka stores values
            zeros = {"number": "0", None: "1970-01-01"}
            return zeros.get(self.kind, next(iter(self.levels), ""))
        if token in _MISSING:
            return "?" if "" in self.levels else ""
        cell = _unquote(token)
        if cell and self.levels and cell not in self.levels:
            # KEEL writes the level 1 as 1.0.
            for level in self.levels:
                if to_number(level) == to_number(cell):
                    return level
            raise ValueError(f"{quote(cell)} is not among the values declared for {self.name!r}")
        if not (cell and self.date_format):
            return cell
        if not (time := _as_iso(cell, self.date_format)):
            self.unfit.append(cell)
        return time


def _date_format(java: str) -> str:
    """Translate a pattern of Java's SimpleDateFormat for `strptime`."""

    def translate(found: re.Match[str]) -> str:
        if found[2]:
            return _JAVA_FIELDS.get(found[0]) or _JAVA_FIELDS.get(found[2], found[0])
        return (found[1] or found[0]).replace("''", "'").replace("%", "%%")

    return _JAVA_FIELD.sub(translate, java)


def _as_iso(cell: str, date_format: str) -> str:
    text = _ZONE_NAME.sub("UTC", cell) if "%Z" in date_format else cell
    # Java takes a month's name at either length, and a year too.
    for written, meant in (("", ""), ("%y", "%Y"), ("%Y", "%y"), ("%b", "%B"), ("%B", "%b")):
        with suppress(ValueError, re.error):
            time = datetime.strptime(text, used := date_format.replace(written, meant))
            year = full_year(time.year) if "%y" in used else time.year
            return time.replace(year=year, tzinfo=None).isoformat()
    return ""


def is_arff(text: str) -> bool:
    """Tell ARFF and KEEL by their content, since both go by other extensions too."""
    return _DECLARATION.search(text, endpos=200_000) is not None


def read_arff(text: str) -> Grid:
    """Read the header's declarations, then the rows below ``@data``."""
    stripped = enumerate(map(str.strip, text.split("\n")), start=1)
    lines = ((number, line) for number, line in stripped if line and not line.startswith("%"))
    attributes, target = _read_header(lines)
    body = list(lines)
    require_memory(
        len(body) * len(attributes) * _BYTES_PER_CELL,
        f"A table of {len(body):,} rows and {len(attributes):,} columns",
        "Sparse files are read into dense tables, so select fewer attributes first.",
    )
    packed, numbers = pack(_read_rows(body, attributes))
    for dated in (attribute for attribute in attributes if attribute.unfit):
        warn(
            f"Column {dated.name!r} has {some(dated.unfit)}, not in its date pattern, read as "
            "missing. Correct the pattern, or declare a string."
        )
    pairs = zip(packed, attributes, strict=True)
    columns = [replace(column, kind=one.kind, levels=tuple(one.levels)) for column, one in pairs]
    grid = Grid.of(columns, [attribute.name for attribute in attributes], numbers, "ARFF")
    return replace(grid, target=target if target in grid.names else None)


def _read_header(lines: Iterator[tuple[int, str]]) -> tuple[list[_Attribute], str | None]:
    attributes, unknown, target = list[_Attribute](), list[int](), None
    for number, line in lines:
        keyword, rest = (*_without_comment(line).split(maxsplit=1), "", "")[:2]
        match keyword.lower():
            case "@attribute":
                attributes.append(_read_attribute(rest, f"line {number}"))
            case "@output" | "@outputs":
                target = _unquote(rest)
            case "@data" if attributes:
                if unknown:
                    warn(f"Skipped {on_lines(unknown)}: neither a declaration nor a % comment.")
                return attributes, target
            case "@data":
                raise ValueError(f"line {number}: @data comes before any @attribute line.")
            case other if other not in ("@relation", "@input", "@inputs"):
                unknown.append(number)
    raise ValueError("it has no @data line, which ARFF needs above its rows.")


def _read_attribute(declaration: str, place: str) -> _Attribute:
    parts = _ATTRIBUTE.fullmatch(declaration)
    if not parts or not parts[2]:
        raise ValueError(f"{place}: an @attribute needs a name and a type.")
    name, written = _unquote(parts[1]), parts[2]
    if written.startswith("{") and written.endswith("}"):
        # Weka parts levels at spaces too, and KEEL doesn't. Those that never occur are dropped.
        levels = _SPACED_VALUE.findall(written[1:-1])
        with suppress(ValueError):
            levels += _split(written[1:-1])
        return _Attribute(name, "category", dict.fromkeys(map(_unquote, filter(None, levels))))
    kind, detail = _TYPE.findall(written)[0]
    if kind.lower() == "date":
        return _Attribute(name, None, date_format=_date_format(_unquote(detail)))
    if kind.lower() in _KINDS:
        return _Attribute(name, _KINDS[kind.lower()])
    raise ValueError(
        f"{place}: the type of {name!r} is {quote(written)}, and must be numeric, string, date or "
        "a list in braces (a name with spaces needs quotes)."
    )


def _read_rows(body: list[tuple[int, str]], attributes: list[_Attribute]) -> Iterator[Row]:
    omitted = [attribute.cell(None) for attribute in attributes]
    weighted = False
    for number, written in body:
        line = _without_comment(written)
        if line.endswith("}") and (weight := _WEIGHT.search(line)):
            line, weighted = line[: weight.start()].rstrip(), True
        try:
            cells, is_sparse = omitted.copy(), line.startswith("{")
            for j, token in (_sparse if is_sparse else _dense)(line, len(cells)):
                cells[j] = attributes[j].cell(token)
        except ValueError as error:
            raise ValueError(f"line {number}: {error}.") from None
        yield Row(number, cells)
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


def _without_comment(line: str) -> str:
    if "%" not in line:
        return line
    return _QUOTED_OR_COMMENT.sub(lambda found: "" if found[1] else found[0], line).rstrip()
