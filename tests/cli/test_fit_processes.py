import os
import signal
import socket
import subprocess
import sys

import numpy as np
import pytest

import evoframe
from evoframe.cli import options

pytestmark = pytest.mark.slow

QUICK = "fit wine --generations 1 --population 6 --folds 3 --json"
# Says when a generation has finished, so that the test needs no clock.
TALKATIVE = """
import signal, sys
from evoframe.cli import main, output
signal.signal(signal.SIGINT, signal.default_int_handler)
output._QUIET_SECONDS = 0
main(sys.argv[1:])
"""


@pytest.mark.parametrize(
    ("flags", "cue", "stop_reason", "sent"),
    [
        ("--method paper --generations 10000000", "Fitting: ", "interrupt", signal.SIGINT),
        ("--method paper --generations 10000000", "Fitting: ", "interrupt", signal.SIGTERM),
        ("--generations 5 --folds 500", "Cross-validating: ", "generations", signal.SIGINT),
        (
            "--generations 5 --folds 500 --jobs 2",
            "Cross-validating: ",
            "generations",
            signal.SIGINT,
        ),
    ],
)
def test_ctrl_c_or_sigterm_saves_and_prints_the_model(tmp_path, flags, cue, stop_reason, sent):
    command = [sys.executable, "-c", TALKATIVE, *f"fit wdbc --out model.json {flags}".split()]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen(command, cwd=tmp_path, start_new_session=True, **pipes) as process:
        assert any(line.startswith(cue) for line in process.stderr)
        os.killpg(process.pid, sent)  # as a terminal does, to the workers too
        out, err = process.communicate(timeout=120)
    assert process.returncode == 128 + sent
    assert "Traceback" not in err
    model = evoframe.load(tmp_path / "model.json")
    assert model.stop_reason_ == stop_reason
    assert model.equation() in out


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on address space")
@pytest.mark.parametrize(
    ("line", "way_out"),
    [
        ("wide.csv --method paper --degree 5", "Lower the degree"),
        ("levels.csv --keep key --model elm", "100,000 levels"),
        ("iris --method paper --population 5000000", "Lower population_size"),
    ],
)
def test_work_that_cannot_fit_under_a_memory_cap_is_refused(tmp_path, line, way_out):
    np.savetxt(tmp_path / "wide.csv", np.random.default_rng(0).normal(size=(50, 201)))
    rows = "".join(f"k{row},{row % 2}\n" for row in range(100_000))
    (tmp_path / "levels.csv").write_text("key,y\n" + rows)
    capped = "import resource; resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))\n" + TALKATIVE
    command = [sys.executable, "-c", capped, "fit", *line.split()]
    ended = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8")
    assert ended.returncode == 1
    assert "GiB" in ended.stderr and way_out in ended.stderr and "Traceback" not in ended.stderr


def test_workers_and_a_cluster_give_the_same_result(cli):
    distributed = pytest.importorskip("distributed")
    alone = cli(QUICK).json
    assert cli(f"{QUICK} --jobs 2").json == alone
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as cluster:
        assert cli(f"{QUICK} --scheduler {cluster.scheduler_address}").json == alone


def test_an_absent_scheduler_is_named(cli, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(options, "_CONNECT_SECONDS", 1)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        ended = cli(f"{QUICK} --scheduler tcp://127.0.0.1:{closed.getsockname()[1]}")
    assert ended.code == 1 and "Cannot reach a Dask scheduler" in ended.err
