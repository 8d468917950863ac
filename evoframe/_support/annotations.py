"""Types for annotations, some with ranges, and the check of values against them."""

import math
from dataclasses import dataclass
from numbers import Integral, Real
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


@dataclass(frozen=True)
class Range:
    """Inclusive limits for a parameter, as in ``Annotated[float, Range(0, 2)]``.

    An operator's parameter with such an annotation is checked before the run begins.

    Parameters
    ----------
    low, high : float
        The least and the greatest value. By default there is no greatest.
    """

    low: float
    high: float = math.inf

    def __str__(self) -> str:
        if self.high == math.inf:
            return f"≥ {self.low:g}"
        return f"from {self.low:g} to {self.high:g}"


Probability = Annotated[float, Range(0, 1)]
NonNegative = Annotated[float, Range(0)]
Natural = Annotated[int, Range(0)]
Count = Annotated[int, Range(1)]

_PLAIN: dict[Any, tuple[Any, str]] = {
    float: (Real, "a number"),
    int: (Integral, "a whole number"),
    bool: (bool | np.bool_, "True or False"),
    NoneType: (NoneType, "None"),
}


def check_value(name: str, value: object, hint: Any) -> None:
    """Raise `ValueError` unless `value` is what the annotation `hint` allows."""
    if not _allows(hint, value):
        raise ValueError(f"{name} must be {describe(hint)}; got {value!r}.")


def describe(hint: Any) -> str:
    """Say in words what an annotation allows, or nothing if it is not one that is checked."""
    origin, members = get_origin(hint), get_args(hint)
    if origin in (Union, UnionType):
        return " or ".join(filter(None, map(describe, members)))
    if origin is Literal:
        return " or ".join(map(repr, members))
    if origin is Annotated:
        return " ".join([describe(members[0]), *map(str, _ranges(hint))])
    return _PLAIN[hint][1] if hint in _PLAIN else ""


def _allows(hint: Any, value: Any) -> bool:
    origin, members = get_origin(hint), get_args(hint)
    if origin in (Union, UnionType):
        return any(_allows(member, value) for member in members)
    if origin is Literal:
        return any(isinstance(value, type(member)) and value == member for member in members)
    if origin is Annotated:
        limits = _ranges(hint)
        return _allows(members[0], value) and all(r.low <= value <= r.high for r in limits)
    is_nan = isinstance(value, float) and math.isnan(value)
    if hint in (int, float) and (isinstance(value, bool) or is_nan):
        return False
    return hint not in _PLAIN or isinstance(value, _PLAIN[hint][0])


def _ranges(hint: Any) -> list[Range]:
    return [note for note in get_args(hint)[1:] if isinstance(note, Range)]
