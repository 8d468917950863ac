"""Digests of data and models that are the same in every process, and change when they change.

Pickle will not do: it names a function without its code, and its bytes depend on which objects
happen to be shared.
"""

import copyreg
import hashlib
import inspect
import sys
import sysconfig
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path, PurePath
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
import pandas as pd

from evoframe._support.messages import warn

_SCALARS = (type(None), type(...), bool, int, float, complex, str)
_before_study: dict[bytes, bytes] = {}  # the digests of users' code, by what a study made of them


def fingerprint(value: object) -> str:
    """Return a SHA-256 of `value`."""
    return _digest(value, (), {}).hex()


def fingerprint_with_sources(value: object) -> str:
    """Also cover the files of installed code, as a plug-in under work keeps its version."""
    _digest(value, (), found := dict[object, int](), in_code=True)
    modules = {sys.modules.get(code.__module__) for code in found if not _is_users(code)}
    files = {Path(getattr(module, "__file__", None) or "") for module in modules}
    return fingerprint((value, {file.read_bytes() for file in files if file.suffix == ".py"}))


def storable(named: Mapping[str, object], describe: Callable[[object], str]) -> dict[str, str]:
    """Describe each value, leaving out with a warning those that cannot be."""
    described = {}
    for name, value in named.items():
        try:
            described[name] = describe(value)
        except Exception as error:  # an object that cannot be pickled may raise anything
            warn(
                f"The cells of {name!r} are not stored, because a change to it could go "
                f"unnoticed: {error}. Keep open files and locks out of what it holds or reads."
            )
    return described


@contextmanager
def ignoring_side_effects(values: Iterable[object]) -> Iterator[None]:
    """Keep the fingerprints of `values` through what the block changes, such as a count of fits."""
    before: dict[object, bytes] = {}
    for value in values:
        with suppress(Exception):
            _digest(value, (), found := dict[object, int]())
            before |= {code: _digest(code, (), {}) for code in found if _is_users(code)}
    try:
        yield
    finally:
        for code, digest in before.items():
            with suppress(Exception):
                _before_study[_digest(code, (), {}, in_code=True)] = digest


def _digest(
    value: Any, parents: tuple[int, ...], definitions: dict[object, int], in_code: bool = False
) -> bytes:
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
        if not in_code and _is_users(value):
            digest = _digest(value, (), {}, in_code=True)
            return _before_study.get(digest, digest)
        parents = (*parents, id(value))
        digests = [_digest(part, parents, definitions, in_code) for part in _parts(value)]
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
    if isinstance(value, property | cached_property | classmethod | staticmethod):
        return [getattr(value, name, None) for name in ("fget", "fset", "func", "__func__")]
    if isinstance(value, PurePath):
        return [str(value)]
    # Any other object is what pickle would rebuild it from.
    reducer = copyreg.dispatch_table.get(type(value))
    recipe = reducer(value) if reducer else value.__reduce_ex__(4)
    if isinstance(recipe, str):
        return [getattr(value, "__module__", None), recipe, getattr(value, "__wrapped__", None)]
    return [list(part) if isinstance(part, Iterator) else part for part in recipe]


def _definition(value: type | FunctionType) -> list[object]:
    """An installed function or class is known by name and version; the user's, by its code."""
    name = (value.__module__, value.__qualname__)
    if not _is_users(value):
        return [name, _version(value.__module__)]
    if isinstance(value, type):
        members = {
            key: member
            for key, member in vars(value).items()
            if not key.startswith(("__", "_abc_")) or inspect.isfunction(member)
        }
        return [name, value.__bases__, members]
    # getclosurevars misses the globals that only a nested function or comprehension reads.
    names = sorted(_names(value.__code__))
    read = {key: value.__globals__[key] for key in names if key in value.__globals__}
    read |= inspect.getclosurevars(value).nonlocals
    for key, module in list(read.items()):
        if inspect.ismodule(module) and not _is_installed(module.__name__):
            read[key] = [vars(module).get(attribute) for attribute in names]
    return [value.__code__, value.__defaults__, value.__kwdefaults__, read]


def _names(code: CodeType) -> set[str]:
    return set(code.co_names).union(*map(_names, filter(inspect.iscode, code.co_consts)))


def _is_users(value: object) -> bool:
    return isinstance(value, type | FunctionType) and (
        "<" in value.__qualname__ or not _is_installed(value.__module__)
    )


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
