import json
import signal
import subprocess
import sys
import time
from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest

from evoframe import evolve
from evoframe.cli import output
from evoframe.operators import sbx
from evoframe.operators.strategies.registry import STRATEGIES
from evoframe.problems import sphere
from evoframe.problems.registry import PROBLEMS

SMALL = "run sphere --set problem.dimensions=4 --population 10"
ON_DATA = ("surface", "memetic_surface", "elm", "adaptive_elm")


def test_a_run_is_the_librarys_run(cli):
    line = f"{SMALL} --strategy ga --set mate=sbx --set mate.eta=3 --generations 8 --seed 5 --json"
    printed = cli(line).json
    toolbox = sphere(4).toolbox("ga")
    toolbox.register("mate", sbx, eta=3)
    result = evolve(toolbox, population_size=10, generations=8, seed=5)
    (run,) = printed["runs"]
    assert run["genes"] == run["solution"] == result.best
    assert (run["best"], run["evaluations"]) == (*result.best.fitness.values, result.n_evaluations)
    assert printed["parts"]["mate"] == "sbx"


@pytest.mark.parametrize("name", PROBLEMS.built_in)
def test_every_problem_runs(cli, people, name):
    data = "--data people.csv" if name in ON_DATA else ""
    ended = cli(f"run {name} {data} --population 8 --generations 1")
    assert ended.code == 0, ended.err
    assert "generations" in ended.out
    assert ("income" in ended.out) or name != "memetic_surface"


@pytest.mark.parametrize("name", STRATEGIES.built_in)
def test_every_strategy_runs(cli, name):
    """Sampling at random would end far above a hundredth of the first population's best."""
    line = "run sphere --set problem.dimensions=5 --population 20 --json --generations"
    endings = "0 --strategy ga", f"100 --strategy {name}"
    first, last = (cli(f"{line} {ending}").json["runs"][0]["best"] for ending in endings)
    assert last < first / 100


def test_a_quantity_is_regression(cli, people):
    line = "--data people.csv --target noise --population 8 --generations 1 --json"
    assert "r2" in cli(f"run surface {line}").json["runs"][0]["objectives"]
    assert "--task classification" in cli(f"run elm {line}").err


@pytest.mark.parametrize(
    "problem", ["elm", "adaptive_elm", "surface --set problem.objectives=accuracy,dispersion"]
)
def test_the_worst_class_stands_beside_the_dispersion(cli, problem):
    line = f"run {problem} --data wdbc --strategy nsga2 --population 6 --generations 1"
    assert "worst class" in cli(line).out
    run = json.loads(cli(f"{line} --json").out)["runs"][0]
    for one in (run, *run["front"]):
        (accuracy, dispersion), worst = one["objectives"].values(), one["minimum_sensitivity"]
        # Of two classes, of 212 and 357 rows, either may be the worse.
        gaps = np.sqrt(dispersion * np.array([212 / 357, 357 / 212]))
        assert np.isclose(accuracy - gaps, worst).any()


def test_curves_hold_each_seeds_best_so_far(cli):
    runs = cli(f"{SMALL} --seed 3 --seeds 2 --max-evaluations 95 --csv curves.csv --json").json
    curves = pd.read_csv("curves.csv")
    assert [run["seed"] for run in runs["runs"]] == [3, 4]
    for run in runs["runs"]:
        curve = curves[curves["seed"] == run["seed"]]
        assert curve["best"].is_monotonic_decreasing
        assert curve[["evaluations", "best"]].iloc[-1].tolist() == pytest.approx([95, run["best"]])


@pytest.mark.parametrize(
    ("flag", "reason"),
    [
        ("--max-evaluations 4000", "evaluations"),
        ("--stop-at 5", "target"),
        ("--stagnation 1", "stagnation"),
        ("--time-limit 1e-9", "time"),
    ],
)
def test_stopping_flags(cli, flag, reason):
    assert cli(f"{SMALL} --json {flag}").json["runs"][0]["stop_reason"] == reason


def test_hypervolume_is_the_area_under_the_front(cli):
    line = "run zdt1 --set problem.dimensions=3 --population 12 --generations 9 --reference 2,11"
    (run,) = cli(f"{line} --json").json["runs"]
    f1, f2 = np.array([[*one["objectives"].values()] for one in run["front"]]).T
    assert run["hypervolume"] == pytest.approx(np.diff(f1, append=2) @ (11 - f2))
    assert f"{run['hypervolume']:.6g}" in cli(line).out


def test_ctrl_c_reports_the_best_so_far_and_checkpoints_resume(cli, monkeypatch):
    line = f"{SMALL} --strategy shade --generations 6 --seeds 2 --csv curves.csv"
    whole, shown = cli(f"{line} --json").json, []

    def advance(share, detail):
        shown.append(detail.partition(", best")[0])
        if shown[-1] == "seed 1, generation 2" and shown.count(shown[-1]) == 1:
            raise KeyboardInterrupt

    monkeypatch.setattr(output, "progress", lambda *_, **__: nullcontext(advance))
    ended = cli(f"{line} --checkpoint saved")
    assert ended.code == 130
    assert "interrupt" in ended.out
    assert pd.read_csv("curves.csv").groupby("seed")["generation"].max().tolist() == [6, 2]
    assert cli(f"{line} --checkpoint saved --json").json == whole
    assert shown.count("seed 1, generation 1") == shown.count("seed 1, generation 3") == 1
    assert "other settings" in cli(f"{line} --checkpoint saved --set donor.p=0.5").err


@pytest.mark.parametrize(
    ("line", "code", "message"),
    [
        ("run spere", 1, "Did you mean 'sphere'"),
        ("run sphere --strategy shad", 1, "Did you mean 'shade'"),
        ("run sphere --set problem.dimension=3", 2, "Did you mean 'dimensions'"),
        ("run sphere --set problem.dimensions=many", 2, "whole number"),
        ("run sphere --set donor.g=1", 2, "no parameter 'g'"),
        ("run sphere --set donor=sbx", 2, "belongs in the slot `mate`"),
        ("run sphere --set donor.f=-1", 2, "f of rand_1"),
        ("run sphere --set doner=best_1", 2, "Did you mean 'donor'"),
        ("run surface --data people.csv --set problem.degree=-1", 2, "degree"),
        ("run sphere --bounds 0,1", 2, "for a function"),
        ("run sphere --population 3", 1, "at least 4"),
        ("run sphere --population 3 --set donor.f=0.7", 1, "at least 4"),
        ("run sphere --csv nowhere/curves.csv", 1, "Cannot write"),
        ("run sphere --checkpoint people.csv", 1, "takes a folder"),
        ("run sphere --data iris", 2, "reads none"),
        ("run sphere --seeds 0", 2, "--seeds"),
        ("run zdt1 --reference 1", 2, "the problem has 2"),
        ("run zdt1 --strategy de", 1, "nsga2"),
        ("run surface", 2, "learns from a table"),
        ("run surface --data people.csv --csv people.csv", 1, "already uses"),
        ("run surface --data people.csv --set problem.task=regression", 2, "--task"),
    ],
)
def test_bad_input_is_explained(cli, people, line, code, message):
    ended = cli(line)
    assert (ended.code, ended.out) == (code, "")
    assert message in ended.err


def test_an_ignored_part_is_warned_of(cli):
    assert "`mate` has no effect" in cli(f"{SMALL} --generations 1 --set mate=sbx").err


@pytest.mark.slow
def test_workers_give_the_same_runs_and_one_warning(cli):
    line = f"{SMALL} --generations 5 --seeds 3 --set mate=sbx --json"
    on_workers = cli(f"{line} --jobs 2 --checkpoint saved")
    assert on_workers.json == cli(line).json
    assert on_workers.err.count("`mate` has no effect") == 1


@pytest.mark.slow
def test_a_cluster_gives_the_same_runs(cli):
    distributed = pytest.importorskip("distributed")
    line = f"{SMALL} --generations 5 --seeds 3 --json"
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        assert cli(line, "--scheduler", cluster.scheduler_address).json == cli(line).json


@pytest.mark.slow
@pytest.mark.parametrize("jobs", ["1", "2"])
def test_a_real_interrupt_exits_130(tmp_path, jobs):
    line = "-m evoframe run rastrigin --seeds 2 --generations 10000000 --checkpoint saved --jobs"
    with subprocess.Popen(
        [sys.executable, *line.split(), jobs],
        cwd=tmp_path,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        # A shell's background job inherits an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            while process.poll() is None and not list(tmp_path.glob("saved/seed-*.npz")):
                time.sleep(0.1)
            process.send_signal(signal.SIGINT)
            errors = process.communicate(timeout=120)[1]
        finally:
            process.kill()
    assert process.returncode == 130
    assert "Traceback" not in errors


@pytest.mark.parametrize("strategy", ["cma", "lshade", "auto"])
def test_a_strategy_that_sizes_its_population_does_so_here_too(cli, strategy):
    line = f"run sphere --dimensions 4 --strategy {strategy} --max-evaluations 300"
    result = evolve(sphere(4).toolbox(strategy), max_evaluations=300, seed=0)
    assert cli(f"{line} --json").json["runs"][0]["genes"] == result.best
    assert "population" not in cli(line).out
