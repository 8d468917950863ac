import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPTS = Path(__file__).parents[1] / "scripts"
# Arguments that keep a script short, and what it must print. Any other script must print something.
CASES = {
    "compose_toolbox.py": ("", r"at most 3 +cost 1\.5"),
    "evolutionary_elm.py": ("iris --generations 5", r"Held out: +C = (0\.[89]|1\.0)"),
    "swap_strategies.py": ("iris", r"accuracy, dispersion +elm_papers_de +0\.[89]"),
    "feature_selection.py": ("", r"0\.0\d\d  0\.\d\d\d  \w"),
    "from_deap.py": ("", r"(?s)(: +(5\d|60) of 60 ones.*){4}"),
    "knapsack.py": ("", r"feasible: True\nValue 9[23]\d,"),  # the optimum is 937
    "symbolic_regression.py": ("", r"Error 0\.000 "),
    "minimize.py": ("", r"(?s)0\.0000 at .*-1\.4142 at .*'turns': 7"),
    "new_operator.py": ("", r"cauchy +\d\.\d\d "),
    "response_surface.py": (
        "iris --generations 40",
        r"(?s)score\(setosa\).*Held-out error: 0\.[01]",
    ),
}


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    def run(name, arguments):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", [name, *arguments.split()])
        runpy.run_path(str(SCRIPTS / name), run_name="__main__")
        return capsys.readouterr().out

    return run


@pytest.mark.parametrize("name", sorted({p.name for p in SCRIPTS.glob("*.py")} - {"dask_run.py"}))
def test_scripts_run(run, name):
    arguments, expected = CASES.get(name, ("", r"\d"))
    assert re.search(expected, run(name, arguments))


def test_the_response_surface_script_takes_a_quantity(run):
    assert "y = " in run("response_surface.py", "diabetes --generations 3")


def test_the_response_surface_script_suggests_a_name(run):
    with pytest.raises(SystemExit, match="iris"):
        run("response_surface.py", "irsi")


@pytest.mark.slow
def test_the_dask_script_runs(tmp_path):
    pytest.importorskip("distributed")
    ended = subprocess.run(
        [sys.executable, SCRIPTS / "dask_run.py"], cwd=tmp_path, capture_output=True, text=True
    )
    assert ended.returncode == 0, ended.stderr
    assert "wdbc" in ended.stdout and "gamma = " in ended.stdout
