import os
import subprocess
import sys
import time

import psutil
import pytest

pytestmark = [pytest.mark.slow, pytest.mark.skipif(os.name != "posix", reason="needs SIGTERM")]


@pytest.mark.parametrize(
    ("line", "saved"),
    [
        ("compare wine --models forest --repeats 500 --jobs 2 --out out", "out/cells/*.json"),
        ("benchmark sphere --strategies de --seeds 5000 --jobs 2 --out out", "out/cells/*.json"),
        ("run sphere --generations 100000000 --checkpoint out", "out/*.npz"),
    ],
)
def test_sigterm_saves_what_is_done_and_ends_the_workers(tmp_path, line, saved):
    command = [sys.executable, "-m", "evoframe", *line.split()]
    with psutil.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        try:
            deadline = time.monotonic() + 120
            while not any(tmp_path.glob(saved)) and time.monotonic() < deadline:
                time.sleep(0.1)
            workers = process.children(recursive=True)
            process.terminate()
            errors = process.communicate(timeout=60)[1]
        finally:
            if process.poll() is None:
                process.kill()
    assert (process.returncode, "Interrupted" in errors) == (143, True)
    assert "Traceback" not in errors and any(tmp_path.glob(saved))
    assert len(workers) >= 2 * ("--jobs" in line)
    alive = psutil.wait_procs(workers, timeout=10)[1]
    assert all(worker.status() == psutil.STATUS_ZOMBIE for worker in alive)
    assert not any(tmp_path.rglob("*.tmp"))
