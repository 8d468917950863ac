"""Runs of the papers' problems that the first release stopped at generation 3."""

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
        ("surface", ResponseSurfaceProblem, 0.716666667, 0.716666667),
        ("elm", partial(ELMProblem, n_hidden=3), 0.830233135, 0.783210813),
        ("adaptive", AdaptiveELMProblem, 0.847571570, 0.824490668),
    ],
)
def test_it_resumes_and_ends_where_that_release_did(tmp_path, name, make, best, mean):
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
    assert (result.logbook[-1]["best"], result.logbook[-1]["mean"]) == pytest.approx((best, mean))
