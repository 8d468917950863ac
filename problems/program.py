"""A program as the function to minimise."""

import re
import shlex
import shutil
import subprocess
from collections.abc import Mapping
from functools import partial
from tempfile import TemporaryFile
from typing import IO, Any

import numpy as np

from evoframe._support.messages import suggest, warn
from evoframe.problems.function import FunctionProblem
from evoframe.space import flattened

_TAIL = 2**16  # bytes of a program's output that are read


class Program:
    """A command line as a function for `minimize`. The last line that it prints is the value.

    Parameters
    ----------
    command : str
        Such as ``sim --heat {heat}``. A variable stands in braces by its name, or as ``{x0}``,
        ``{x1}`` and so on, perhaps with a format: ``{heat:.3f}``. ``{{word}}`` is a word in
        braces. The command is split once and run without a shell, so a value is one argument.
    bounds, x0
        As for `minimize`. They say which variables there are.
    n_objectives, n_constraints : int
        The last line holds the objectives and then the constraints, between spaces or commas.
        Anything else there, or an exit code other than 0, raises `ChildProcessError`.
    """

    def __init__(
        self,
        command: str,
        bounds: Any = None,
        x0: Any = None,
        n_objectives: int = 1,
        n_constraints: int = 0,
    ) -> None:
        space = FunctionProblem(None, bounds, x0=x0).space
        self._words, self._counts = shlex.split(command), (n_objectives, n_constraints)
        known = "|".join(map(re.escape, space.names))
        name = rf"(\{{[\w.]+\}}|{known}|[^\W\d][\w.]*)(?::([\w.+]+))?"
        self._placeholder = re.compile(rf"\{{{name}\}}")
        used = {one for one, _ in self._placeholder.findall(" ".join(self._words)) if one[0] != "{"}
        self._used = used
        for name in used.difference(space.names):
            raise ValueError(
                f"The command's {{{name}}} is no variable. {suggest(name, space.names)}"
            )
        if not used:
            raise ValueError(f"The command passes no variable. Write one as {{{space.names[0]}}}.")
        if not self._placeholder.search(self._words[0]) and not shutil.which(self._words[0]):
            raise ValueError(f"Cannot run {self._words[0]!r}. Give the path of an executable file.")
        passed = tuple(f"{name}." for name in used)
        if unused := [name for name in space.variables if not f"{name}.".startswith(passed)]:
            warn(f"The command does not pass {', '.join(unused)}, so the program cannot use it.")
        for word in {"|", ">", "<", "&&", ";"}.intersection(self._words):
            warn(f"There is no shell, so {word} is a plain argument. Put such steps in a script.")

    def __call__(self, x: Any) -> Any:
        point = x if isinstance(x, Mapping) else {f"x{i}": value for i, value in enumerate(x)}
        spell = partial(_spelt, dict(flattened(point, "", self._used)))
        words = [self._placeholder.sub(spell, word) for word in self._words]
        with TemporaryFile() as out, TemporaryFile() as err:
            code = subprocess.call(words, stdin=subprocess.DEVNULL, stdout=out, stderr=err)
            line, complaint = _last_line(out), _last_line(err)
        if code:
            raise ChildProcessError(f"{shlex.join(words)} exited with {code}. {complaint or line}")
        m, k = self._counts
        numbers = re.findall(r"[^\s,;()\[\]]+", line.lower().replace("d", "e"))  # Fortran's 1D+03
        try:
            values = np.array(numbers, dtype=float).reshape(m + k).tolist()
        except ValueError:
            raise ChildProcessError(
                f"The last line from {shlex.join(words)} must hold {m + k} number(s) and nothing "
                f"else; got {line[-200:]!r}."
            ) from None
        return (values[:m], values[m:]) if k else values


def _spelt(values: dict[str, Any], placeholder: re.Match[str]) -> str:
    """A variable of an option that isn't chosen is empty."""
    name, form = placeholder.groups()
    value = name if name[0] == "{" else values.get(name, "")
    if form and value != "":
        return format(value, form)
    if isinstance(value, float):  # without an exponent, lest -1e-05 be taken for a flag
        return np.format_float_positional(value, trim="-")
    return ",".join(map(str, value)) if isinstance(value, np.ndarray) else str(value)


def _last_line(file: IO[bytes]) -> str:
    file.seek(max(file.seek(0, 2) - _TAIL, 0))
    return "".join(file.read().decode(errors="replace").strip().splitlines()[-1:])
