"""Digests of data and models that are the same in every process, and change when they change.

Pickle will not do: it names a function without its code, and its bytes depend on which objects
happen to be shared.
"""

import copyreg
import dis
import hashlib
import sys
import sysconfig
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path, PurePath
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
import pandas as pd

_SCALARS = (type(None), type(...), bool, int, float, complex, str)
_CONSTANTS = (*_SCALARS, bytes, tuple, frozenset, np.generic, FunctionType, type, ModuleType)
_CONTAINERS = (list, dict, set, np.ndarray)
_MUTATORS = {"append", "extend", "insert", "add", "update", "setdefault", "pop", "remove", "clear"}


def fingerprint(value: object) -> str:
    """Return a SHA-256 of `value`; raise TypeError if some part of it cannot be described."""
    return _digest(value, (), {}).hex()


def _digest(value: Any, parents: tuple[int, ...], definitions: dict[object, int]) -> bytes:
    """A function or class is read once, however many ways lead to it."""
    kind = type(value)
    if kind in _SCALARS:
        content = repr(value).encode()
    elif kind is bytes:
        content = value
    elif (is_definition := isinstance(value, type | FunctionType)) and value in definitions:
        content = b"definition %d" % definitions[value]
    elif id(value) in parents:
        content = b"parent %d" % parents.index(id(value))
    else:
        if is_definition:
            definitions[value] = len(definitions)
        parents = (*parents, id(value))
        digests = [_digest(part, parents, definitions) for part in _parts(value)]
        content = b"".join(sorted(digests) if kind in (set, frozenset) else digests)
    return hashlib.sha256(kind.__name__.encode() + b":" + content).digest()


def _parts(value: Any) -> Iterable[object]:
    """Everything that makes `value` what it is."""
    if type(value) in (list, tuple, set, frozenset):
        return value
    if type(value) is dict:
        return list(value.items())
    if isinstance(value, pd.DataFrame):
        return [len(value), *(column for _, column in value.items())]
    if isinstance(value, pd.Series):
        levels = value.dtype if isinstance(value.dtype, pd.CategoricalDtype) else None
        declared = levels and (levels.categories.to_numpy(), levels.ordered)
        return [value.name, str(value.dtype), declared, value.to_numpy()]
    if isinstance(value, np.ndarray) and not isinstance(value, np.ma.MaskedArray):
        content = value.tolist() if value.dtype.hasobject else value.tobytes()
        return [str(value.dtype), value.shape, content]
    if isinstance(value, ModuleType):
        return [value.__name__, _version(value.__name__)]
    if isinstance(value, CodeType):
        names = (value.co_names, value.co_varnames, value.co_freevars)
        return [value.co_code, value.co_consts, value.co_argcount, names]
    if isinstance(value, type | FunctionType):
        return _definition(value)
    return _reduction(value)


def _definition(value: type | FunctionType) -> list[object]:
    """An installed function or class is known by name and version; the user's, by its code."""
    name = (value.__module__, value.__qualname__)
    if _is_installed(value.__module__) and "<" not in value.__qualname__:
        return [name, _version(value.__module__)]
    if isinstance(value, FunctionType):
        return [*_signature_and_code(value), _outer_values(value)]
    methods = {key: method for key, member in vars(value).items() if (method := _method(member))}
    # What the methods assign or collect, such as a count of calls, is no setting.
    assigned = {key for method in methods.values() for key in _names(method.__code__, "STORE_")}
    filled = {key for method in methods.values() for key in _filled(method.__code__)}
    settings = {key: member for key, member in vars(value).items() if not key.startswith("__")}
    for method in methods.values():
        settings |= _outer_values(method)
    return [
        name,
        value.__bases__,
        {key: _signature_and_code(method) for key, method in methods.items()},
        {
            key: setting
            for key, setting in settings.items()
            if key not in {*assigned, *methods}
            and isinstance(setting, _CONSTANTS if key in filled else _CONSTANTS + _CONTAINERS)
        },
    ]


def _method(member: object) -> FunctionType | None:
    function = getattr(member, "__func__", None) or getattr(member, "fget", member)
    return function if isinstance(function, FunctionType) else None


def _signature_and_code(function: FunctionType) -> list[object]:
    return [function.__code__, function.__defaults__, function.__kwdefaults__]


def _outer_values(function: FunctionType) -> dict[str, object]:
    """What a function reads from enclosing scopes, its module and the user's other modules."""
    code, scope = function.__code__, function.__globals__
    values = {name: scope[name] for name in _names(code, "LOAD_GLOBAL") if name in scope}
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # not assigned yet
            values[name] = cell.cell_contents
    attributes = _names(code, ("LOAD_ATTR", "LOAD_METHOD"))
    for name, module in list(values.items()):
        if isinstance(module, ModuleType) and not _is_installed(module.__name__):
            values |= {f"{name}.{key}": vars(module).get(key) for key in attributes}
    return values


def _names(code: CodeType, operations: str | tuple[str, ...]) -> list[str]:
    """The outer names and attributes on which `code` performs the given operations."""
    return sorted(
        {
            step.argval
            for step in _instructions(code)
            if step.opname.startswith(operations)
            and isinstance(step.argval, str)
            and "FAST" not in step.opname
        }
    )


def _filled(code: CodeType) -> Iterator[str]:
    """The names on lines that write into a container."""
    lines = defaultdict(list)
    for step in _instructions(code):
        lines[step.positions and step.positions.lineno].append(step)
    for steps in lines.values():
        names = {step.argval for step in steps if step.opcode in dis.hasname}
        if names & _MUTATORS or any(step.opname == "STORE_SUBSCR" for step in steps):
            yield from names


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _reduction(value: Any) -> list[object]:
    """Any other object is what pickle would rebuild it from."""
    if isinstance(value, PurePath):
        return [str(value)]
    reducer = copyreg.dispatch_table.get(type(value))
    recipe = reducer(value) if reducer else value.__reduce_ex__(4)
    if isinstance(recipe, str):
        return [getattr(value, "__module__", None), recipe, getattr(value, "__wrapped__", None)]
    return [list(part) if isinstance(part, Iterator) else part for part in recipe]


def _is_installed(module: str | None) -> bool:
    package = (module or "").partition(".")[0]
    if package in ("evoframe", "sklearn", *sys.builtin_module_names):
        return True
    file = getattr(sys.modules.get(package), "__file__", None)
    if package == "__main__" or not file:
        return False
    in_library = not {"site-packages", "dist-packages"}.isdisjoint(Path(file).parts)
    has_record = any(Path(file).parent.parent.glob(f"{package}-*.dist-info"))
    return in_library or has_record or Path(file).is_relative_to(sysconfig.get_path("stdlib"))


def _version(module: str) -> str:
    return str(getattr(sys.modules.get(module.partition(".")[0]), "__version__", ""))
