"""Checkpoints that releases wrote. Each holds a run of the very call that resumes it here."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import NonlinearConstraint

from evoframe import Evolution, Optimizer, evolve, minimize
from evoframe.operators import islands
from evoframe.problems import FunctionProblem

FIXTURES = Path(__file__).parents[1] / "fixtures"
BOX = [(-5, 5)] * 3

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def ripples(x):
    return float(np.sum((x - 1) ** 2 + 1 - np.cos(3 * (x - 1))))


CALLS = {
    "auto": {},
    "cma": {"strategy": "cma"},
    "lshade": {"strategy": "lshade"},
    "noisy": {"f": lambda x: ripples(x) + np.random.normal(0, 0.1), "noisy": True},
    "discrete": {"integrality": True, "max_evaluations": 200},
    "constrained": {
        "constraints": [
            lambda x: 1000 * (x[0] - 0.5),
            NonlinearConstraint(lambda x: x[1] + x[2], 1, 1),
        ]
    },
    "front": {"f": lambda x: (x @ x, (x - 1) @ (x - 1)), "n_objectives": 2, "max_evaluations": 160},
    "few": {"max_evaluations": 60},
}


@pytest.fixture
def stored(tmp_path):
    def copy(name):
        for file in FIXTURES.glob(f"checkpoint-{name}.npz*"):
            shutil.copy(file, tmp_path)
        path = tmp_path / f"checkpoint-{name}.npz"
        with np.load(path) as archive:
            return path, json.loads(archive["header"].tobytes()), dict(archive)

    return copy


def logged(arrays):
    entries = map(json.loads, arrays["log"].tobytes().splitlines())
    return [entry for entry in entries if "gen" in entry]


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * (name == "discrete")) for name in CALLS]
)
def test_a_run_of_minimize_goes_on_with_its_best_log_and_counts(name, stored):
    path, header, arrays = stored(f"v2-{name}")
    options = {"f": ripples, "bounds": BOX, "max_evaluations": 600, "seed": 0} | CALLS[name]
    f, seen = options.pop("f"), []
    result = minimize(lambda x: seen.append(tuple(x)) or f(x), checkpoint=path, **options)
    assert result.history[: header["generation"] + 1] == logged(arrays)
    assert result.nfev == options["max_evaluations"]
    assert 0 < len(seen) - (result.nfev - header["n_evaluations"]) <= 5  # they recognise it
    assert result.success
    if name == "discrete":
        table = result.evaluations.to_frame()
        assert len(set(seen[4:])) == len(seen) - 4
        assert not table.duplicated(["x0", "x1", "x2"]).any()
    if name not in ("front", "noisy"):
        assert result.fun <= arrays["best/objectives"].item()
    assert minimize(f, checkpoint=path, **options).history == result.history


def test_another_function_is_refused_an_old_checkpoint(stored):
    with pytest.raises(ValueError, match="another problem"):
        minimize(sum, BOX, max_evaluations=600, seed=0, checkpoint=stored("v2-auto")[0])


@pytest.mark.parametrize(
    ("name", "strategy", "options"),
    [
        (
            "islands",
            islands("shade", number=2, interval=3),
            {"population_size": 16, "generations": 12},
        ),
        ("killed", "de", {"population_size": 8, "generations": 110}),
    ],
)
def test_a_run_of_evolve_goes_on_with_its_population(name, strategy, options, stored):
    path, header, arrays = stored(f"v2-{name}")
    toolbox = FunctionProblem(ripples, BOX).toolbox(strategy)
    run = Evolution(toolbox, checkpoint=path, seed=0, **options)
    assert run.population == arrays["population/genes"].tolist()
    assert run.logbook.select("gen") == list(range(header["generation"] + 1))
    result = evolve(toolbox, checkpoint=path, seed=0, **options)
    assert result.logbook[: len(run.logbook)] == run.logbook
    assert len(result.logbook) == options["generations"] + 1
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("strategy", ["shade", "auto"])
def test_individuals_that_waited_for_their_fitness_still_do(strategy, stored):
    path, header, arrays = stored(f"v2-waiting-{strategy}")
    toolbox = FunctionProblem(None, BOX).toolbox(strategy)
    run = Evolution(toolbox, population_size=8, max_evaluations=200, seed=0, checkpoint=path)
    assert run.ask() == arrays["waiting/individuals/genes"][header["waiting"]["rows"]].tolist()
    assert run.population == arrays["population/genes"].tolist()
    while not run.stop_reason:
        run.tell([ripples(np.array(one)) for one in run.ask()])
    assert run.result().n_evaluations == 200
    assert run.best.fitness.values[0] < arrays["best/objectives"].item()


def test_an_optimizer_stored_as_version_3_has_its_table_and_its_pending_trial(stored):
    path, header, _ = stored("v3-lab")
    with Optimizer(BOX, strategy="de", max_evaluations=40, seed=0, checkpoint=path) as lab:
        table = lab.result().evaluations.to_frame()
        assert (header["version"], table["id"].tolist()) == (3, [*range(1, 13)])
        assert table["value"].tolist() == pytest.approx(
            [*map(ripples, table.values[:, 1:4].astype(float))]
        )
        assert [trial.id for trial in lab.pending] == [0]
        while trials := lab.pending or lab.ask(2):
            lab.tell(trials[0].id, ripples(trials[0].x))
        assert lab.result().nfev == 40
