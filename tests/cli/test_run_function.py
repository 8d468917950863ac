import runpy
import shutil
from pathlib import Path

import pandas as pd
import pytest

from evoframe import minimize

CODE = """
import math
from evoframe.space import Choice, Integer

print("loaded")
SPACE = {"word": Choice(["one", "three", "eleven"]), "times": Integer(1, 9)}

def bowl(x, centre=1.0):
    return float(((x - centre) ** 2).sum())

def at_most_one(x):
    return x.sum() - 1

def never(x):
    return 1 + x[0] ** 2

def two(x):
    return x[0], 1 - x[0] + x[1]

def letters(x):
    return abs(len(x["word"]) * x["times"] - 35)

def root(x):
    return math.sqrt(x[0])

OPTIONS = {"flag": Choice(["-O2", "50%", "007", "?", None, (1, 2)]), "n": Integer(1, 3)}

def options(x):
    return len(str(x["flag"])) * x["n"], [x["n"] - 2]

if __name__ == "__main__":
    raise SystemExit("not for evoframe run")
"""
BOX = "--bounds -5,5 --dimensions 2 --max-evaluations 300"


@pytest.fixture(autouse=True)
def mine(cli, monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())  # so that the path is put back
    Path("mine.py").write_text(CODE)


@pytest.mark.parametrize(
    ("flags", "arguments"),
    [
        ("--bounds -5,5 --dimensions 3", {"bounds": [(-5, 5)] * 3}),
        ("--bounds -5,0 --bounds 2,3", {"bounds": [(-5, 0), (2, 3)]}),
        ("--x0 -3,4", {"x0": [-3, 4]}),
        ("--bounds 0,inf --x0 3 --dimensions 2", {"bounds": [(0, None)] * 2, "x0": [3, 3]}),
        ("--x0 0,0 --set problem.args=[2.5]", {"x0": [0, 0], "args": (2.5,)}),
        (
            "--bounds -5,5 --x0 0,0 --strategy de --set donor.f=0.7",
            {"bounds": [(-5, 5)] * 2, "x0": [0, 0], "strategy": "de", "parts": {"donor.f": 0.7}},
        ),
    ],
)
def test_it_gives_the_answer_of_minimize(cli, flags, arguments):
    (run,) = cli(f"run mine.py:bowl {flags} --max-evaluations 12 --seed 4 --json").json["runs"]
    bowl = runpy.run_path("mine.py")["bowl"]
    expected = minimize(bowl, **arguments, max_evaluations=12, seed=4)
    assert (run["solution"], run["best"]) == (expected.x.tolist(), expected.fun)
    assert (run["evaluations"], run["message"]) == (expected.nfev, expected.message)


def test_a_named_space_comes_from_the_file_which_runs_once(cli):
    ended = cli("run mine.py:letters --bounds mine.py:SPACE")
    assert "word = three" in ended.out and "times = 7" in ended.out
    assert ended.err.count("loaded") == 1


def test_constraints_hold_or_their_failure_is_told(cli):
    (run,) = cli(f"run mine.py:bowl {BOX} --constraints mine.py:at_most_one --json").json["runs"]
    assert (run["violation"], run["best"]) == (0, pytest.approx(0.5, abs=1e-3))
    ended = cli(f"run mine.py:bowl {BOX} --constraints mine.py:never --seeds 2")
    assert "No feasible point was found in 2 of 2" in ended.out
    assert "Best solution" not in ended.out and "Median" not in ended.out


def test_several_objectives_give_a_front(cli):
    line = "run mine.py:two --bounds 0,1 --dimensions 2 --max-evaluations 800 --reference 2,2"
    (run,) = cli(f"{line} --set problem.n_objectives=2 --json").json["runs"]
    assert 3.4 < run["hypervolume"] <= 3.5
    assert all(one["objectives"]["f1"] == one["solution"][0] for one in run["front"])


def test_a_checkpoint_goes_on_to_a_larger_budget(cli):
    line = "run mine.py:bowl --x0 3,3 --strategy de --population 10 --json --max-evaluations"
    first, then = (cli(f"{line} {budget} --checkpoint saved") for budget in (100, 200))
    assert "raised from 100 to 200" in then.err
    assert then.json["runs"][0]["evaluations"] == 200
    assert then.json["runs"][0]["best"] < first.json["runs"][0]["best"]


def test_an_error_names_its_line_or_counts_as_worst(cli):
    ended = cli(f"run mine.py:root {BOX}")
    assert ended.code == 1 and "mine.py:root raised ValueError in line 24" in ended.err
    assert cli(f"run mine.py:root {BOX} --set problem.on_error=worst --json").json["runs"]


@pytest.mark.parametrize(
    ("line", "code", "message"),
    [
        ("mine.py:bowl", 2, "say where to search"),
        ("mine.py:bowl --bounds -5,5", 2, "how many variables"),
        ("mine.py:bowl --bounds 5,-5 --dimensions 2", 2, "LOW,HIGH"),
        ("mine.py:bowl --bounds 0,1,0,1", 2, "Repeat the flag"),
        ("mine.py:bowl --bounds 0:1", 2, "must be numbers"),
        ("mine.py:bowl --bounds 0,1 --bounds 0,1 --dimensions 3", 2, "disagree"),
        ("mine.py:bowl --bounds 0,1 --x0 2,2", 2, "outside its bounds"),
        (f"mine.py:bowl {BOX} --set problem.noise=true", 2, "Did you mean 'noisy'"),
        (f"mine.py:bowl {BOX} --set problem.noisy=3", 2, "noisy"),
        (f"mine.py:bowl {BOX} --strategy de --set donor.g=1", 2, "no parameter 'g'"),
        (f"mine.py:bowl {BOX} --generations 5", 2, "--max-evaluations"),
        (f"mine.py:bowl {BOX} --csv mine.py", 1, "already uses"),
        (f"mine.py:two {BOX}", 1, "n_objectives"),
        (f"mine.py:bowls {BOX}", 1, "Did you mean 'bowl'"),
        (f"mine.py {BOX}", 1, "FILE.py:FUNCTION"),
        (f"yours.py:bowl {BOX}", 1, "There is no file"),
    ],
)
def test_bad_input_is_explained(cli, line, code, message):
    ended = cli(f"run {line}")
    assert (ended.code, ended.out) == (code, "")
    assert message in ended.err


@pytest.mark.slow
@pytest.mark.parametrize("seeds", [1, 2])
def test_workers_give_the_same_runs(cli, seeds):
    line = f"run mine.py:bowl {BOX} --constraints mine.py:at_most_one --seeds {seeds} --json"
    line += " --strategy de"  # the default plans for its workers
    assert cli(f"{line} --jobs 2").json == cli(line).json


def test_evaluations_are_written_and_start_the_next_run(cli):
    line = "run mine.py:options --bounds mine.py:OPTIONS --n-constraints 1 --max-evaluations"
    cli(f"{line} 8 --evaluations all.csv")
    cli(f"{line} 4 --initial all.csv --evaluations more.csv")
    first, then = (pd.read_csv(name)[["flag", "n", "value"]] for name in ("all.csv", "more.csv"))
    assert len(first) == len(first.merge(then[:8])) == 8
    assert len(then) == len(then.drop_duplicates(["flag", "n"])) == 12


def test_only_an_untouched_table_of_evaluations_is_replaced(cli):
    line = f"run mine.py:bowl {BOX} --strategy de --evaluations all.csv --csv log.csv"
    assert cli(line).code == cli(f"{line} --seeds 2").code == 0
    table = pd.read_csv("all.csv")
    assert table.groupby("seed").size().tolist() == [300, 300]
    for edited in (table.assign(note="good"), pd.concat([table, table[:1][["x0", "value"]]])):
        edited.to_csv("all.csv", index=False)
        assert "measured results" in cli(f"{line} --overwrite").err
        assert pd.read_csv("all.csv").shape == edited.shape
    Path("all.csv").write_text("my notes")
    assert (cli(line).code, cli(f"{line} --overwrite").code) == (1, 0)


def test_a_failure_keeps_the_evaluations_before_it(cli):
    ended = cli(f"run mine.py:root {BOX} --x0 1,1 --evaluations all.csv --csv log.csv")
    states = pd.read_csv("all.csv")["state"].tolist()
    assert (ended.code, states[0], states[-1]) == (1, "done", "failed")


@pytest.mark.skipif(not shutil.which("awk"), reason="the program is written in awk")
def test_a_program_is_the_function(cli):
    Path("sim.awk").write_text('BEGIN { print "meshing"; print (a - 1)^2 + b^2; exit a < -3 }')
    flags = "--bounds -5,5 --x0 -4,0 --max-evaluations 20 --json --command"
    program = "awk -v a={x0} -v b={x1} -f sim.awk"
    assert "exited with 1" in cli(f"run {flags}", program).err
    (run,) = cli(f"run --on-error worst {flags}", program).json["runs"]
    assert run["best"] < 0.1
