"""Real processes, interrupted and killed at varied moments."""

import json
import os
import signal
import subprocess
import sys
import time

import pytest

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform == "win32", reason="POSIX signals")]

# It waits in its last generation when told to, so that no signal can come too late.
SCRIPT = """
import json, signal, sys, time
from deap import tools
from evoframe import evolve
from evoframe.problems import FunctionProblem

signal.signal(signal.SIGINT, signal.default_int_handler)
options, resumed = json.loads(sys.argv[1]), []
wait = options.pop("wait", False)

def announce(run):
    if not resumed:
        resumed.append(run.generation)
        print(run.generation, flush=True)
    if wait and run.generation == 299:
        time.sleep(60)

toolbox = FunctionProblem(lambda x: (x**2).sum(), [(-5, 5)] * 30).toolbox("shade")
toolbox.register("recombine", tools.cxUniform, indpb=0.7)
try:
    result = evolve(
        toolbox, population_size=10, generations=300, seed=0, callbacks=[announce], **options
    )
except KeyboardInterrupt as interrupt:
    print(interrupt.result.logbook[-1]["gen"], flush=True)
    raise
print(result.population, list(result.logbook), result.memory["F"].tolist())
"""


def start(**options):
    """Return the process, and the first generation that it finished."""
    command = [sys.executable, "-c", SCRIPT, json.dumps(options)]
    process = subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, bufsize=0, start_new_session=True
    )
    return process, int(process.stdout.readline())


@pytest.fixture(scope="module")
def uninterrupted():
    return start()[0].communicate(timeout=120)[0]


@pytest.mark.parametrize(("n_jobs", "delays"), [(None, (0, 0.007, 0.023, 0.05)), (2, (0.2,))])
def test_ctrl_c_saves_the_last_generation_and_propagates(tmp_path, uninterrupted, n_jobs, delays):
    checkpoint, reached = str(tmp_path / "run.npz"), -1
    for delay in delays:
        process, first = start(checkpoint=checkpoint, n_jobs=n_jobs, wait=True)
        assert first == reached + 1
        time.sleep(delay)
        os.killpg(process.pid, signal.SIGINT)  # a terminal interrupts the workers too
        output, errors = process.communicate(timeout=120)
        assert process.returncode == -signal.SIGINT, errors
        if (reached := int(output)) == 299:
            break
    assert start(checkpoint=checkpoint)[0].communicate(timeout=120)[0] == uninterrupted


def test_a_run_killed_again_and_again_ends_as_an_uninterrupted_one(tmp_path, uninterrupted):
    options = {"checkpoint": str(tmp_path / "run.npz"), "checkpoint_interval": 0}
    for delay in (0, 0.001, 0.004, 0.011, 0.029, 0.053, 0.097, 0.3):
        process, _ = start(wait=True, **options)
        time.sleep(delay)
        process.kill()
        process.communicate(timeout=120)
    process, first = start(**options)
    assert first > 0
    assert process.communicate(timeout=120)[0] == uninterrupted
