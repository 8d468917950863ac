"""The table of commands, and what they all do with errors, warnings, Ctrl-C and SIGTERM.

A command imports numeric libraries only when it runs, so that ``--help`` is instant.
"""

import inspect
import io
import os
import re
import signal
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager, suppress
from typing import Any

import typer

from evoframe._version import __version__
from evoframe.cli import output
from evoframe.cli.fit import fit
from evoframe.cli.named import list_parts
from evoframe.cli.options import switch
from evoframe.cli.run import run
from evoframe.cli.saved import optimize, predict, show
from evoframe.cli.studies import benchmark, compare, reproduce
from evoframe.cli.suggest import suggest

_NAMED_ALIKE: Any = fit, predict, show, optimize, suggest, compare, benchmark, reproduce, run
COMMANDS = {command.__name__: command for command in _NAMED_ALIKE} | {"list": list_parts}
INTERRUPTED, TERMINATED = 130, 143

# What the library raises for bad input. Anything else is a fault of ours.
_REFUSALS = (ValueError, TypeError, OSError, MemoryError, ImportError, BrokenExecutor)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command line, and exit with 0, 1 for a failure, 2 for wrong usage, 130 or 143."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    arguments = sys.argv[1:] if arguments is None else arguments
    named = COMMANDS.keys() & arguments[:1]  # building the others would only take time
    _build(named or COMMANDS)(_with_level(arguments), prog_name="evoframe", obj=arguments)


def _build(names: Iterable[str] = COMMANDS) -> typer.Typer:
    app = typer.Typer(
        callback=_options,
        help="Evolve readable, class-fair models from your tables, and compare them honestly.",
        epilog="Start with: evoframe fit iris",
        no_args_is_help=True,
        invoke_without_command=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name in names:
        app.command(name)(_guarded(COMMANDS[name]))
    return app


def _options(version: bool = switch("Show the version.", "--version")) -> None:
    if version:
        print(f"evoframe {__version__}")
        raise typer.Exit


def _with_level(words: Sequence[str]) -> list[str]:
    """Spell ``--interval 0.8`` as ``--interval --level 0.8``, since a switch takes no value."""
    spelt: list[str] = []
    for word in words:
        if word.startswith("--interval="):
            spelt += ["--interval", "--level", word.partition("=")[2]]
        else:
            is_share = spelt[-1:] == ["--interval"] and re.fullmatch(r"\d*\.?\d+%?", word)
            spelt += ["--level", word] if is_share else [word]
    return spelt


@contextmanager
def _sigterm_as_interrupt() -> Iterator[None]:
    """Schedulers stop a job by SIGTERM, which must save what Ctrl-C saves, and end the workers."""

    def ignore(number: int, frame: object) -> None:
        """A second signal would interrupt the saving."""

    def interrupt(number: int, frame: object) -> None:
        signal.signal(signal.SIGTERM, ignore)
        raise KeyboardInterrupt

    before = signal.signal(signal.SIGTERM, interrupt)
    try:
        yield
    finally:
        if signal.signal(signal.SIGTERM, before) is ignore:
            raise typer.Exit(TERMINATED)


def _guarded(command: Callable[..., None]) -> Callable[..., None]:
    """Also give the command a flag for each field of a dataclass that it takes."""
    own = inspect.signature(command, eval_str=True).parameters
    groups = {
        name: inspect.signature(one.annotation, eval_str=True).parameters
        for name, one in own.items()
        if hasattr(one.annotation, "__dataclass_fields__")
    }

    def guarded(**given: Any) -> None:
        streams = output.for_command(given.get("quiet", False))
        for name, flags in groups.items():
            given[name] = own[name].annotation(**{flag: given.pop(flag) for flag in flags})
        with _sigterm_as_interrupt(), warnings.catch_warnings(), streams:
            warnings.showwarning = lambda message, *_, **__: output.warn(message)
            try:
                with suppress(BrokenPipeError):
                    command(**given)
            except KeyboardInterrupt:
                output.note("Interrupted.")
                raise typer.Exit(INTERRUPTED) from None
            except _REFUSALS as error:
                if os.environ.get("EVOFRAME_DEBUG"):
                    raise
                message = str(error) or "There is not enough memory. Use less data."
                output.error("\n".join([message, *getattr(error, "__notes__", ())]))
                raise typer.Exit(1) from None

    flat = [flag for name, one in own.items() for flag in groups.get(name, {name: one}).values()]
    signature = inspect.Signature([flag.replace(kind=flag.KEYWORD_ONLY) for flag in flat])
    vars(guarded)["__signature__"], guarded.__doc__ = signature, command.__doc__
    guarded.__annotations__ = {flag.name: flag.annotation for flag in flat}
    return guarded
