import errno
import itertools
import json
import os
import random
import shutil
import time
from pathlib import Path

import numpy as np
import pytest

from evoframe import Evolution, evolve, operators
from evoframe.problems import ELMProblem, FunctionProblem, ResponseSurfaceProblem, sphere, zdt1

RUN = {"population_size": 8, "generations": 12, "seed": 0}
BOX = [(-5, 5)] * 4
X = np.random.default_rng(0).normal(size=(40, 3))

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.npz"


def pause(toolbox, path, at=5, **options):
    stop = [lambda run: run.generation == at]
    return evolve(toolbox, checkpoint=path, callbacks=stop, **RUN | options)


def header_of(path):
    with np.load(path, allow_pickle=False) as archive:
        return json.loads(archive["header"].tobytes())


def assert_refused(toolbox, path, message, **options):
    content = path.read_bytes()
    with pytest.raises(ValueError, match=message):
        evolve(toolbox, checkpoint=path, **RUN | options)
    assert path.read_bytes() == content


TOOLBOXES = {
    **{
        name: lambda name=name: sphere(4).toolbox(name)
        for name in ("ga", "de", "nsga2", "shade", "mu_plus_lambda")
    },
    "front": lambda: zdt1(3).toolbox(),
    "surface": lambda: ResponseSurfaceProblem(X, X[:, 0] > 0).toolbox(),
    "elm": lambda: ELMProblem(X, X[:, 0] * X[:, 1] > 0, n_hidden=3).toolbox(),
    "noisy": lambda: FunctionProblem(lambda x: x[0] + random.random(), BOX).toolbox(),
    "rarely lucky": lambda: FunctionProblem(lambda x: -(random.random() < 0.03), BOX).toolbox(),
    "noisy batch": lambda: FunctionProblem(
        lambda x: np.random.normal(x[:, 0]), BOX, vectorized=True
    ).toolbox(),
    "infinite": lambda: FunctionProblem(lambda x: x[0] if x[1] > 3 else np.inf, BOX).toolbox(),
}


@pytest.mark.parametrize("name", [*TOOLBOXES, "classic"])
def test_a_resumed_run_equals_an_uninterrupted_one(name, onemax, path, trace):
    make, seen = TOOLBOXES.get(name, onemax), []
    for at in (0, 5, 9):
        pause(make(), path, at)
    watch = [lambda run: seen.append(run.generation)]
    resumed = evolve(make(), checkpoint=path, callbacks=watch, time_limit=999, n_jobs=1, **RUN)
    assert seen == [10, 11, 12]
    assert trace(resumed) == trace(evolve(make(), **RUN))
    assert trace(evolve(make(), checkpoint=path, **RUN)) == trace(resumed)


def test_shades_memory_is_stored(path):
    paused = pause(sphere(4).toolbox("shade"), path)
    memory = Evolution(sphere(4).toolbox("shade"), checkpoint=path, **RUN).result().memory
    assert set(memory) == {"F", "CR", "archive"}
    assert (memory["F"] != 0.5).any()
    np.testing.assert_equal(memory, paused.memory)


def test_an_unseeded_run_resumes_with_its_own_seed(problem, path, trace):
    seed = pause(problem.toolbox(), path, seed=None).seed
    resumed = evolve(problem.toolbox(), checkpoint=path, **RUN | {"seed": None})
    assert trace(resumed) == trace(evolve(problem.toolbox(), **RUN | {"seed": seed}))


def test_it_saves_every_five_seconds_and_at_the_end(problem, path, monkeypatch):
    now, saved = [0], []

    def tick(run):
        now[0] += 1
        saved.append(header_of(path)["generation"] if path.exists() else None)

    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    evolve(problem.toolbox(), checkpoint=path, callbacks=[tick], **RUN)
    assert saved == [None] * 5 + [4] * 5 + [9] * 3
    assert header_of(path)["generation"] == 12


def test_generations_may_be_raised_with_a_notice(problem, path, trace):
    evolve(problem.toolbox("de"), checkpoint=path, **RUN)
    longer = RUN | {"generations": 20}
    with pytest.warns(UserWarning, match="raised from 12 to 20"):
        resumed = evolve(problem.toolbox("de"), checkpoint=path, **longer)
    assert trace(resumed) == trace(evolve(problem.toolbox("de"), **longer))


@pytest.mark.parametrize(
    "options",
    [
        {"seed": 1},
        {"population_size": 9},
        {"generations": 11},
        {"max_evaluations": 90},
        {"reevaluate": True},
        {"initial": [[0, 0, 0, 0]]},
    ],
    ids=lambda options: next(iter(options)),
)
def test_other_options_are_refused(problem, path, options):
    pause(problem.toolbox(), path)
    assert_refused(problem.toolbox(), path, f"other settings: {next(iter(options))}", **options)


@pytest.mark.parametrize(
    "parts", [{"donor.f": 0.6}, {"donor": "best_1"}, {"individual": lambda: [1, 2, 3, 4]}]
)
def test_other_parts_are_refused(problem, path, parts):
    toolbox = problem.toolbox()
    pause(toolbox, path)
    operators.configure(toolbox, parts)
    assert_refused(toolbox, path, "other settings")


def test_a_refusal_shows_the_difference_and_a_spelt_out_default_is_none(problem, path):
    toolbox = problem.toolbox()
    pause(toolbox, path)
    operators.configure(toolbox, {"donor.f": 0.6})
    assert_refused(toolbox, path, r"donor was rand_1\(\) and is rand_1\(f=0.6\)")
    operators.configure(toolbox, {"donor.f": 0.5})
    evolve(toolbox, checkpoint=path, **RUN)


def test_other_problems_are_refused(problem, f, path):
    best = pause(problem.toolbox(), path, at=11).best
    assert_refused(FunctionProblem(f, BOX[1:]).toolbox(), path, "other settings: genome")
    for other in (
        lambda x: f(x) + 1e-6,
        lambda x: f(x) + (x.tolist() == best),
        lambda x: f(x) + random.random(),
    ):
        assert_refused(FunctionProblem(other, BOX).toolbox(), path, "another problem")


def test_other_data_are_refused(path):
    pause(TOOLBOXES["surface"](), path)
    assert_refused(ResponseSurfaceProblem(X, X[:, 1] > 0).toolbox(), path, "another problem")


def test_rounding_that_depends_on_the_batch_is_not_another_problem(path):
    def f(genes):
        return np.square(genes).sum(axis=1) + len(genes) * 1e-9

    toolbox = FunctionProblem(f, BOX, vectorized=True).toolbox()
    pause(toolbox, path, initial=[[1] * 4] * 3 + [[0] * 4])
    evolve(toolbox, checkpoint=path, initial=[[1] * 4] * 3 + [[0] * 4], **RUN)


def test_a_fitness_that_never_repeats_is_resumed_with_a_warning(path):
    calls = itertools.count()
    toolbox = FunctionProblem(lambda x: next(calls), BOX).toolbox()
    pause(toolbox, path)
    with pytest.warns(UserWarning, match="on trust"):
        assert evolve(toolbox, checkpoint=path, **RUN).stop_reason == "generations"


def test_ask_and_tell_resume_without_calling_a_placeholder(problem, f, path, trace):
    placeholder = FunctionProblem(lambda x: 0, BOX).toolbox()
    for _ in range(13):
        run = Evolution(placeholder, checkpoint=path, checkpoint_interval=0, **RUN)
        run.tell([f(one) for one in run.ask()])
    assert trace(run.result()) == trace(evolve(problem.toolbox(), **RUN))
    assert_refused(placeholder, path, "another problem")


def test_damage_is_refused_wherever_it_is(path):
    toolbox = sphere(2).toolbox()
    pause(toolbox, path, at=0)
    good = path.read_bytes()
    for place in [*range(0, len(good), 11), *range(len(good) - 90, len(good))]:
        path.write_bytes(good[:place] + bytes([good[place] ^ 1]) + good[place + 1 :])
        assert_refused(toolbox, path, "damaged")
    for content in (b"", b"my notes", good[:-1], good[: len(good) // 2], good + b"\n"):
        path.write_bytes(content)
        assert_refused(toolbox, path, "damaged")


def test_a_newer_format_is_named(problem, path):
    header = json.dumps({"format": "evoframe-checkpoint", "version": 4})
    np.savez(path, header=np.frombuffer(header.encode(), np.uint8))
    assert_refused(problem.toolbox(), path, "format 4, from a newer evoframe")


def test_a_pickle_is_never_opened(problem, path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(path.with_name("opened")),)

    np.savez(path, header=np.array([MakesFolder(), *[None] * 9]))
    assert_refused(problem.toolbox(), path, "not an evoframe checkpoint")
    assert list(path.parent.iterdir()) == [path]


def test_a_failed_write_is_an_error_that_leaves_the_last_good_file(problem, path, monkeypatch):
    def disk_full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    pause(problem.toolbox(), path)
    good = path.read_bytes()
    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(OSError, match="No space left"):
        evolve(problem.toolbox(), checkpoint=path, **RUN)
    assert path.read_bytes() == good
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("error", [KeyboardInterrupt, ZeroDivisionError])
@pytest.mark.parametrize("slot", ["evaluate", "donor", "accept"])
def test_a_run_that_breaks_off_in_mid_generation_is_saved(problem, path, trace, slot, error):
    calls = itertools.count()

    def breaking(function):
        def wrapper(*args, **options):
            if next(calls) == 30:
                raise error
            return function(*args, **options)

        return wrapper

    toolbox = problem.toolbox("shade")
    toolbox.decorate(slot, breaking)
    with pytest.raises(error) as raised:
        evolve(toolbox, checkpoint=path, **RUN)
    whole = evolve(toolbox, **RUN)
    if error is KeyboardInterrupt:
        partial = raised.value.result
        assert partial.stop_reason == "interrupt"
        assert list(partial.logbook) == whole.logbook[: header_of(path)["generation"] + 1]
    assert header_of(path)["generation"] >= 2
    assert trace(evolve(toolbox, checkpoint=path, **RUN)) == trace(whole)


@pytest.mark.parametrize("slot", ["individual", "evaluate"])
def test_an_interrupt_before_the_first_generation_has_no_result(problem, path, slot):
    def interrupt(*args):
        raise KeyboardInterrupt

    toolbox = problem.toolbox()
    toolbox.register(slot, interrupt)
    with pytest.raises(KeyboardInterrupt) as raised:
        evolve(toolbox, checkpoint=path, **RUN)
    assert raised.value.result is None
    assert not path.exists()


def test_a_stored_version_1_checkpoint_resumes(path):
    """It holds generation 5 of this very run."""
    shutil.copy(Path(__file__).parents[1] / "fixtures" / "checkpoint-v1.npz", path)
    stored = header_of(path)
    assert (stored["version"], stored["generation"]) == (1, 5)
    result = evolve(sphere(4).toolbox("shade"), checkpoint=path, **RUN)
    assert result.logbook[:6] == stored["log"]
    assert (result.stop_reason, result.n_evaluations) == ("generations", 104)
    assert result.best.fitness.values[0] < stored["log"][-1]["best"]
