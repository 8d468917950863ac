"""Names of a package that load on first use."""

from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import Any


def find(package: str, homes: Mapping[str, Sequence[str]], name: str) -> Any:
    """Import `name` from the module of `package` under which `homes` lists it."""
    for home, names in homes.items():
        if name in names:
            return getattr(import_module(f"{package}.{home}"), name)
    raise AttributeError(f"module {package!r} has no attribute {name!r}")
