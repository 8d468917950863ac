"""A function of the user's, named on the command line as ``FILE.py:FUNCTION``."""

import runpy
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from evoframe._support.messages import suggest


def load_function(spec: str) -> Callable[..., Any]:
    """Run the file as a module, so not its ``__main__`` block, and return the function."""
    file, _, name = spec.rpartition(":")
    if not (path := Path(file).expanduser()).is_file():
        raise ValueError(f"There is no file {file}. Give a function as FILE.py:FUNCTION.")
    sys.path.append(str(path.resolve().parent))  # for the modules beside it
    try:
        names = runpy.run_path(str(path))
    except (Exception, SystemExit) as error:
        raise ImportError(f"Running {file} raised {type(error).__name__}: {error}") from error
    functions = {key: value for key, value in names.items() if callable(value)}
    if name not in functions:
        raise ValueError(f"{file} has no function {name!r}. {suggest(name, functions)}")
    return functions[name]
