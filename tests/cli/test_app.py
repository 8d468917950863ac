import os
import re
import subprocess
import sys

import pytest
import typer

from evoframe import ResponseSurfaceClassifier, __version__
from evoframe.cli.app import COMMANDS
from evoframe.cli.options import parse_settings


def test_help_and_version_load_no_numeric_library():
    calls = [["--help"], ["--version"], *([name, "--help"] for name in COMMANDS)]
    script = f"""
import sys
from evoframe.cli import main
for arguments in {calls}:
    try:
        main(arguments)
    except SystemExit as ended:
        assert not ended.code, arguments
heavy = {{"numpy", "scipy", "pandas", "sklearn", "deap", "matplotlib"}} & set(sys.modules)
assert not heavy, heavy
"""
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr
    assert f"evoframe {__version__}" in ended.stdout


@pytest.mark.slow
def test_a_closed_pipe_is_quiet_and_costs_no_model(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    line = "-m evoframe fit iris --quiet --folds 0 --generations 1 --out model.json"
    ended = subprocess.run(
        [sys.executable, *line.split()], cwd=tmp_path, stdout=writer, stderr=subprocess.PIPE
    )
    os.close(writer)
    assert (ended.returncode, ended.stderr) == (0, b"")
    assert (tmp_path / "model.json").exists()


def test_settings_are_typed():
    parts = parse_settings(["mate=sbx", "mate.eta=15", "a=.5", "b = True", "c=none", "d=x=1"])
    assert parts == {"mate": "sbx", "mate.eta": 15, "a": 0.5, "b": True, "c": None, "d": "x=1"}
    with pytest.raises(typer.BadParameter, match="mate=sbx"):
        parse_settings(["mate"])


def test_a_table_too_wide_for_the_screen_breaks_no_number(cli, monkeypatch):
    line = "run sphere --dimensions 2 --generations 1"
    words = set(cli(line).out.split())
    monkeypatch.setenv("COLUMNS", "32")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    printed = re.sub(r"\x1b\[[\d;]*m", "", cli(line).out)
    assert printed.count("  seed") > 1 and words <= set(printed.split())


def test_what_a_plug_in_prints_is_no_result(cli, monkeypatch):
    fit = ResponseSurfaceClassifier.fit
    monkeypatch.setattr(
        ResponseSurfaceClassifier, "fit", lambda *given, **more: print("hi") or fit(*given, **more)
    )
    ended = cli("fit iris --generations 0 --degree 1 --folds 0 --json")
    assert ended.json["data"]["rows"] == 150 and "hi" in ended.err
