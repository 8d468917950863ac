"""Runs of the papers' problems that the first release stopped at generation 3."""

import json
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from evoframe import evolve
from evoframe.problems import AdaptiveELMProblem, ELMProblem, ResponseSurfaceProblem

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.mark.parametrize(
    ("name", "make", "best", "mean"),
    [
        ("elm", partial(ELMProblem, n_hidden=3), 0.830233135, 0.783210813),
        ("adaptive", AdaptiveELMProblem, 0.847571570, 0.824490668),
    ],
)
def test_it_resumes_and_ends_where_that_release_did(tmp_path, name, make, best, mean):
    log = resumed(tmp_path, name, make)
    assert (log[-1]["best"], log[-1]["mean"]) == pytest.approx((best, mean))


def test_the_surface_keeps_its_log_and_goes_on_with_todays_draws(tmp_path):
    with np.load(FIXTURES / "checkpoint-v1-surface.npz") as archive:
        stored = json.loads(archive["header"].tobytes())["log"]
    log = resumed(tmp_path, "surface", ResponseSurfaceProblem)
    assert log[:4] == stored
    assert log[-1]["best"] >= stored[-1]["best"]


def resumed(tmp_path, name, make):
    rng, seen = np.random.default_rng(0), []
    X = rng.normal(size=(60, 2))
    problem = make(X, X[:, 0] * X[:, 1] + 0.5 * rng.normal(size=60) > 0)
    result = evolve(
        problem.toolbox(),
        population_size=10,
        generations=12,
        seed=0,
        checkpoint=shutil.copy(FIXTURES / f"checkpoint-v1-{name}.npz", tmp_path),
        callbacks=[lambda run: seen.append(run.generation)],
    )
    assert seen == [*range(4, 13)]
    return result.logbook
