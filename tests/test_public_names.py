"""The exported names and the commands' flags, against their snapshot in public_names.txt.

Run this file as a script to write the snapshot again. A line that goes needs its upgrade step in
CHANGELOG.md.
"""

from importlib import import_module
from pathlib import Path

from typer.main import get_command

from evoframe.cli.app import _build

MODULES = "operators problems space metrics plot study testing estimators report"
SNAPSHOT = Path(__file__).with_name("public_names.txt")


def public_names():
    modules = ["evoframe", *(f"evoframe.{name}" for name in MODULES.split())]
    lines = [f"{module}.{name}" for module in modules for name in import_module(module).__all__]
    for name, command in get_command(_build()).commands.items():
        flags = (flag for one in command.params for flag in (*one.opts, *one.secondary_opts))
        lines += [f"evoframe {name} {flag}" for flag in flags if flag.startswith("-")]
    return sorted(lines)


def test_the_public_names_are_those_of_the_snapshot():
    assert public_names() == SNAPSHOT.read_text("utf-8").splitlines()


if __name__ == "__main__":
    SNAPSHOT.write_text("".join(f"{line}\n" for line in public_names()), "utf-8")
