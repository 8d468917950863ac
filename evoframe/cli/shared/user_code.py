"""What a user's Python file defines, named on the command line as ``FILE.py:NAME``."""

import runpy
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from evoframe._support.messages import suggest


def names_code(spec: str) -> bool:
    """Say whether an argument points into a Python file."""
    return spec.endswith(".py") or ".py:" in spec


class UserFiles:
    """Runs each file once and as a module, so not its ``__main__`` block."""

    def __init__(self) -> None:
        self._defined: dict[Path, dict[str, Any]] = {}

    def function(self, spec: str) -> Callable[..., Any]:
        return self._find(spec, "function", callable)

    def variable(self, spec: str) -> Any:
        return self._find(spec, "variable", lambda value: not callable(value))

    def _find(self, spec: str, noun: str, suits: Callable[[Any], bool]) -> Any:
        file, _, name = (f"{spec}:" if spec.endswith(".py") else spec).rpartition(":")
        form = f"Give a {noun} as FILE.py:{noun.upper()}."
        if not (path := Path(file).expanduser().resolve()).is_file():
            raise ValueError(f"There is no file {file}. {form}")
        if path not in self._defined:
            sys.path.append(str(path.parent))  # for the modules beside it
            try:
                self._defined[path] = runpy.run_path(str(path))
            except (Exception, SystemExit) as error:
                raise ImportError(
                    f"Running {file} raised {type(error).__name__}: {error}"
                ) from error
        found = {k: v for k, v in self._defined[path].items() if suits(v) and k[:2] != "__"}
        if not name:
            raise ValueError(f"{form} {file} has: {', '.join(found) or 'none'}.")
        if name not in found:
            raise ValueError(f"{file} has no {noun} {name!r}. {suggest(name, found)}")
        return found[name]
