"""Python values as JSON, and JSON from an untrusted file as checked Python values."""

import datetime
import inspect
import math
import re
from collections.abc import Callable, Sequence, Sized
from dataclasses import dataclass
from decimal import Decimal
from functools import cache
from operator import attrgetter
from types import NoneType, UnionType
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np
import pandas as pd

from evoframe._support.limits import require_memory

_DTYPES = re.compile(r"object|str|bool|(float|u?int)(8|16|32|64)|(datetime|timedelta)64\[\w+\]")
_KINDS = {str: "text", bool: "true or false", int: "a whole number", list: "a list", dict: "a map"}


@dataclass
class Node:
    """A value in a JSON document, which knows its place and so can say what is wrong where."""

    value: Any
    path: str = ""

    def __getitem__(self, key: str) -> "Node":
        path = f"{self.path}.{key}".lstrip(".")
        if key not in self.of(dict):
            raise ValueError(f"{path} is missing")
        return Node(self.value[key], path)

    def __contains__(self, key: str) -> bool:
        return self.of(dict).get(key) is not None

    def require(self, condition: object, wanted: str) -> None:
        if not condition:
            raise ValueError(f"{self.path} should be {wanted}")

    def of(self, kind: type) -> Any:
        self.require(type(self.value) is kind, _KINDS.get(kind, "null"))
        return self.value

    def entries(self) -> list["Node"]:
        return [Node(value, f"{self.path}[{at}]") for at, value in enumerate(self.of(list))]

    def optional(self, key: str) -> list["Node"]:
        """The entries of a list that may be absent."""
        return self[key].entries() if key in self else []

    def one_of(self, choices: Sequence[str]) -> str:
        self.require(self.of(str) in choices, f"one of {', '.join(choices)}")
        return self.value

    def number(self) -> float:
        is_number = type(self.value) in (int, float) and math.isfinite(self.value)
        self.require(is_number, "a finite number")
        return float(self.value)

    def positive(self) -> float:
        self.require(self.number() > 0, "positive")
        return self.number()

    def index(self, entries: Sized) -> int:
        self.require(0 <= self.of(int) < len(entries), f"a position among {len(entries)}")
        return self.value

    def array(self, *shape: int | None, gaps: bool = False) -> np.ndarray:
        """Finite numbers in this shape, in which None is any length. With `gaps`, null is NaN."""
        cells = np.array(self.of(list), dtype=object)
        fits = cells.ndim == len(shape) and all(
            wanted in (None, length) for wanted, length in zip(shape, cells.shape, strict=True)
        )
        self.require(fits, f"of shape {shape}".replace("None", "any"))
        self.require({*map(type, cells.flat)} <= {int, float, NoneType}, "numbers")
        numbers = cells.astype(float)
        self.require((~np.isinf(numbers) if gaps else np.isfinite(numbers)).all(), "finite")
        return numbers

    def label(self) -> Any:
        """Undo `write_label`."""
        if not isinstance(self.value, dict | list):
            return self.value
        tag = next(iter(self.of(dict)), None)
        self.require(len(self.value) == 1 and tag in _TAGGED, "a label")
        (kind, _, parse), node = _TAGGED[str(tag)], self[str(tag)]
        return parse(*map(Node.label, node.entries())) if kind in _LISTED else parse(node.of(str))

    def classes(self) -> np.ndarray:
        """Undo `write_classes`."""
        self["dtype"].require(_DTYPES.fullmatch(dtype := self["dtype"].of(str)), "a plain type")
        labels = [label.label() for label in self["labels"].entries()]
        distinct = len(set(labels)) == len(labels) >= 2 and None not in labels
        self["labels"].require(distinct, "two or more different labels")
        classes = np.fromiter(labels, dtype=object)
        if "[" in dtype:
            classes = pd.Index(labels).to_numpy()
        if dtype == "str":
            longest = max(len(label.of(str)) for label in self["labels"].entries())
            require_memory(4 * longest * len(labels), "The labels", "The file is damaged.")
        typed = classes.astype(dtype)
        self["labels"].require(np.array_equal(typed, classes), f"of type {dtype}")
        return typed

    def read(self, hint: Any) -> Any:
        """The value that an annotation asks for. A whole number is a count or a position."""
        origin, members = get_origin(hint), get_args(hint)
        if origin is UnionType:
            return None if self.value is None else self.read(members[0])
        if origin in (tuple, list):
            return origin(entry.read(members[0]) for entry in self.entries())
        if origin is dict:
            return {key: self[key].read(members[1]) for key in self.of(dict)}
        if hasattr(hint, "_fields"):
            return self.record(hint)
        if hint is datetime.date:
            return hint.fromisoformat(self.of(str))
        if hint is int:
            return self.index(range(2**31 - 1))
        return self.number() if hint is float else self.of(hint)

    def record(self, kind: Any, **given: Any) -> Any:
        """A named tuple or a dataclass, whose other fields are read by their annotations."""
        for name, hint, default in _fields(kind):
            if name not in given and (name in self or default is inspect.Parameter.empty):
                given[name] = self[name].read(hint)
        return kind(**given)


def write_record(record: Any, **given: Any) -> dict[str, Any]:
    """Undo `Node.record`, leaving out the fields that are None or at their defaults."""
    own = ((name, getattr(record, name), default) for name, _, default in _fields(record.__class__))
    fields = {name: one for name, one, usual in own if isinstance(one, np.ndarray) or one != usual}
    return plain(fields | given)


@cache
def _fields(kind: Any) -> list[tuple[str, Any, Any]]:
    hints, declared = get_type_hints(kind), inspect.signature(kind).parameters
    return [(name, hints[name], one.default) for name, one in declared.items()]


def plain(value: Any) -> Any:
    """A value as JSON: a number that is not finite is null, and a field of None is left out."""
    if hasattr(value, "_fields"):
        return write_record(value)
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, list | tuple):
        return [*map(plain, value)]
    if isinstance(value, dict):
        return {key: plain(entry) for key, entry in value.items() if entry is not None}
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return str(value) if isinstance(value, datetime.date) else value


# Labels that JSON has no word for: the type, its writer and its reader. Subclasses come first.
_TAGGED: dict[str, tuple[Any, Callable[[Any], Any], Callable[..., Any]]] = {
    "datetime": (datetime.datetime, str, pd.Timestamp),
    "date": (datetime.date, str, datetime.date.fromisoformat),
    "time": (datetime.time, str, datetime.time.fromisoformat),
    "timedelta": (datetime.timedelta, lambda span: str(pd.Timedelta(span)), pd.Timedelta),
    "period": (pd.Period, lambda period: [str(period), period.freqstr], pd.Period),
    "interval": (pd.Interval, attrgetter("left", "right", "closed"), pd.Interval),
    "decimal": (Decimal, str, Decimal),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "float": (float, str, float),
    "tuple": (tuple, tuple, lambda *parts: parts),
}
_LISTED = (pd.Period, pd.Interval, tuple)  # written as a list of labels, and the others as text


def write_label(label: Any) -> Any:
    """One label as JSON: itself, or a map from its kind to its spelling."""
    if isinstance(label, np.datetime64 | np.timedelta64):
        label = pd.Index([label])[0]
    elif isinstance(label, np.generic):
        label = label.item()
    if isinstance(label, str | int | None) or (isinstance(label, float) and math.isfinite(label)):
        return label
    for tag, (kind, write, _) in _TAGGED.items():
        if isinstance(label, kind):
            return {tag: [*map(write_label, write(label))] if kind in _LISTED else write(label)}
    raise TypeError(
        f"A label of type {type(label).__name__} cannot be saved. Fit on labels that are text, "
        "numbers, booleans, dates or intervals."
    )


def write_classes(classes: np.ndarray) -> dict[str, Any]:
    """An array of labels, with its dtype."""
    dtype = "str" if classes.dtype.kind == "U" else classes.dtype.name
    labels = [*map(write_label, classes)]
    return {"dtype": dtype if _DTYPES.fullmatch(dtype) else "object", "labels": labels}
