"""Weka's ARFF, dense or sparse, and KEEL's dialect of it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime

from evoframe._support.limits import require_memory
from evoframe._support.messages import warn
from evoframe.data.cells import to_number
from evoframe.data.grid import Column, Grid, Kind, Row, on_lines, pack, quote, unique_names

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_DECLARATION = re.compile(r"^[ \t]*@(relation|attribute)[ \t]+[^\s,;]", re.I | re.M)
_ATTRIBUTE = re.compile(rf"({_QUOTED}|[^\s{{]+)\s*(.*)")
_TYPE = re.compile(r"([a-z]*)\s*(.*)", re.I)
_VALUE = re.compile(rf"\s*+(?:({_QUOTED})\s*+|(?!['\"])([^,]*+))(,|$)")
_SPACED_VALUE = re.compile(rf"{_QUOTED}|\S+")
_SPARSE_VALUE = re.compile(rf"\s*+([0-9]{{1,9}})\s++({_QUOTED}|[^,'\"][^,]*+)\s*+(?:,\s*+|$)")
_QUOTED_OR_COMMENT = re.compile(rf"(?<![^\s,{{])(?:{_QUOTED}|(%.*))")
_WEIGHT = re.compile(r",\s*\{\s*[0-9.eE+-]+\s*\}$")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
_JAVA_DATE = {"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "dd": "%d"}
_JAVA_DATE |= {"HH": "%H", "mm": "%M", "ss": "%S", "SSS": "%f", "'": ""}
_MISSING = ("?", "<null>", "")
_BYTES_PER_CELL = 24


@dataclass
class _Attribute:
    name: str
    kind: Kind | None
    levels: dict[str, None] = field(default_factory=dict)
    date_format: str | None = None

    @property
    def omitted(self) -> str:
        """What a sparse row means by leaving this attribute out."""
        return "0" if self.kind == "number" else next(iter(self.levels), "")

    def check(self, cell: str) -> str:
        """Return the cell as a grid should hold it."""
        if cell and self.levels and cell not in self.levels:
            # KEEL writes the level 1 as 1.0.
            for level in self.levels:
                if to_number(level) == to_number(cell):
                    return level
            raise ValueError(f"{quote(cell)} is not among the values declared for {self.name!r}")
        if cell and self.date_format:
            try:
                return datetime.strptime(cell, self.date_format).isoformat()
            except (ValueError, re.error):
                return cell
        return cell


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
    names = unique_names([attribute.name for attribute in attributes])
    columns = [
        Column(name, cells, attribute.kind, tuple(attribute.levels))
        for name, cells, attribute in zip(names, packed, attributes, strict=True)
    ]
    return Grid(columns, numbers, "ARFF", target=target if target in names else None)


def _read_header(lines: Iterator[tuple[int, str]]) -> tuple[list[_Attribute], str | None]:
    attributes: list[_Attribute] = []
    unknown: list[int] = []
    target = None
    for number, line in lines:
        keyword, rest = (*_without_comment(line).split(maxsplit=1), "", "")[:2]
        match keyword.lower():
            case "@attribute":
                try:
                    attributes.append(_read_attribute(rest))
                except ValueError as error:
                    raise ValueError(f"line {number}: {error}.") from None
            case "@output" | "@outputs":
                target = _unquote(rest)
            case "@data" if attributes:
                if unknown:
                    warn(f"Skipped {on_lines(unknown)}: neither a declaration nor a % comment.")
                return attributes, target
            case "@data":
                raise ValueError(f"line {number}: @data comes before any @attribute line.")
            case "@relation" | "@input" | "@inputs":
                pass
            case _:
                unknown.append(number)
    raise ValueError("it has no @data line, which ARFF needs above its rows.")


def _read_attribute(declaration: str) -> _Attribute:
    parts = _ATTRIBUTE.fullmatch(declaration)
    if not parts or not parts[2]:
        raise ValueError("an @attribute needs a name and a type")
    name, written = _unquote(parts[1]), parts[2]
    if written.startswith("{") and written.endswith("}"):
        levels = [_unquote(token) for token in _split(written[1:-1]) if token]
        return _Attribute(name, "category", dict.fromkeys(level for level in levels if level))
    kind, detail = _TYPE.findall(written)[0]
    match kind.lower():
        case "numeric" | "real" | "integer":
            return _Attribute(name, "number")
        case "string":
            return _Attribute(name, "category")
        case "date":
            java = _unquote(detail)
            pattern = re.sub("|".join(_JAVA_DATE), lambda found: _JAVA_DATE[found[0]], java)
            return _Attribute(name, None, date_format=pattern)
    raise ValueError(
        f"the type of {name!r} is {quote(written)}, and must be numeric, string, date or a list "
        "in braces (a name with spaces needs quotes)"
    )


def _read_rows(body: list[tuple[int, str]], attributes: list[_Attribute]) -> Iterator[Row]:
    omitted = [attribute.omitted for attribute in attributes]
    checked = [j for j, each in enumerate(attributes) if each.levels or each.date_format]
    weighted = False
    for number, written in body:
        line = _without_comment(written)
        if line.endswith("}") and (weight := _WEIGHT.search(line)):
            line, weighted = line[: weight.start()].rstrip(), True
        try:
            cells = _sparse(line, omitted) if line.startswith("{") else _dense(line, len(omitted))
            for position in checked:
                cells[position] = attributes[position].check(cells[position])
        except ValueError as error:
            raise ValueError(f"line {number}: {error}.") from None
        yield Row(number, cells)
    if weighted:
        warn("The rows' weights, in braces at their ends, are not used.")


def _dense(line: str, width: int) -> list[str]:
    tokens = _split(line) if "," in line or width == 1 else _SPACED_VALUE.findall(line)
    if len(tokens) < width or any(tokens[width:]):
        raise ValueError(f"it has {len(tokens)} values, and the header declares {width}")
    return [_cell(token) for token in tokens[:width]]


def _sparse(line: str, omitted: list[str]) -> list[str]:
    if not line.endswith("}"):
        raise ValueError("the brace of a sparse row is never closed")
    cells, entries, position = omitted.copy(), line[1:-1].strip(), 0
    while position < len(entries):
        if not (entry := _SPARSE_VALUE.match(entries, position)):
            raise ValueError("a sparse row must list pairs of an index and a value")
        if int(entry[1]) >= len(cells):
            raise ValueError(f"index {entry[1]} is past the last attribute, {len(cells) - 1}")
        cells[int(entry[1])] = _cell(entry[2].strip())
        position = entry.end()
    return cells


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


def _cell(token: str) -> str:
    return "" if token in _MISSING else _unquote(token)


def _unquote(token: str) -> str:
    if len(token) < 2 or token[0] not in "'\"" or token[-1] != token[0]:
        return token
    return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), token[1:-1]).strip()


def _without_comment(line: str) -> str:
    if "%" not in line:
        return line
    return _QUOTED_OR_COMMENT.sub(lambda found: "" if found[1] else found[0], line).rstrip()
