"""The table of commands, and what they all do with errors, warnings, Ctrl-C and SIGTERM.

A command is a function `command` in a module of its name, or a function of its name in `studies`.
It imports numeric libraries only when it runs, so that ``--help`` is instant.
"""

import inspect
import io
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from typing import Annotated, Any

import typer

from evoframe._version import __version__
from evoframe.cli import output, studies

_NAMES = "fit predict show optimize suggest compare benchmark reproduce run list"
COMMANDS = _NAMES.split()
INTERRUPTED, TERMINATED = 130, 143

# What the library raises for bad input. Anything else is a fault of ours.
_REFUSALS = (ValueError, TypeError, OSError, MemoryError, ImportError)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command line, and exit with 0, 1 for a failure, 2 for wrong usage, 130 or 143."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    arguments = sys.argv[1:] if arguments is None else arguments
    _build()(arguments, prog_name="evoframe", obj=arguments)


def _build() -> typer.Typer:
    app = typer.Typer(
        help="Evolve readable, class-fair models from your tables, and compare them honestly.",
        epilog="Start with: evoframe fit iris",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_global_options)
    for name in COMMANDS:
        module = studies if hasattr(studies, name) else import_module(f"evoframe.cli.{name}")
        command = getattr(module, name if module is studies else "command")
        app.command(name, cls=getattr(module, "Command", None))(_guarded(command))
    return app


def _show_version(wanted: bool) -> None:
    if wanted:
        output.write(f"evoframe {__version__}\n")
        raise typer.Exit


_VERSION = typer.Option("--version", callback=_show_version, help="Show the version.")


def _global_options(version: Annotated[bool, _VERSION] = False) -> None:
    pass


@contextmanager
def _sigterm_as_interrupt() -> Iterator[None]:
    """Schedulers stop a job by SIGTERM, which must save what Ctrl-C saves, and end the workers."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    received = []

    def interrupt(number: int, frame: object) -> None:
        received.append(number)
        if len(received) == 1:  # a second would interrupt the saving
            raise KeyboardInterrupt

    before = signal.signal(signal.SIGTERM, interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
        if received:
            raise typer.Exit(TERMINATED)


def _guarded(command: Callable[..., None]) -> Callable[..., None]:
    """Also give the command a flag for each field of a dataclass that it takes."""
    own = inspect.signature(command, eval_str=True).parameters
    groups = {
        name: inspect.signature(one.annotation, eval_str=True).parameters
        for name, one in own.items()
        if hasattr(one.annotation, "__dataclass_fields__")
    }

    def guarded(**options: Any) -> None:
        for name, flags in groups.items():
            options[name] = own[name].annotation(**{flag: options.pop(flag) for flag in flags})
        with _sigterm_as_interrupt(), warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: output.warn(message)
            try:
                command(**options)
            except KeyboardInterrupt:
                output.note("Interrupted.")
                raise typer.Exit(INTERRUPTED) from None
            except BrokenPipeError:
                output.abandon_output()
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
