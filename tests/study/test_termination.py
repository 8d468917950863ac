import os
import subprocess
import sys
import time

import psutil
import pytest

pytestmark = [pytest.mark.slow, pytest.mark.skipif(os.name != "posix", reason="needs SIGTERM")]
PATIENCE = 600  # seconds that only a test that fails will wait


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize(
    ("line", "saved"),
    [
        ("compare wine --models forest --repeats 2000 --jobs 2 --out out", "out/cells/*.json"),
        ("benchmark sphere --strategies de --seeds 5000 --jobs 2 --out out", "out/cells/*.json"),
        ("run sphere --generations 100000000 --checkpoint out", "out/*.npz"),
    ],
)
def test_sigterm_saves_what_is_done_and_ends_the_workers(tmp_path, line, saved):
    command = [sys.executable, "-m", "evoframe", *line.split()]
    with psutil.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        try:
            wait_until(lambda: any(tmp_path.glob(saved)) or process.poll() is not None)
            workers = process.children(recursive=True)
            process.terminate()
            errors = process.communicate(timeout=PATIENCE)[1]
        finally:
            if process.poll() is None:
                process.kill()
    assert (process.returncode, "Interrupted" in errors) == (143, True)
    assert "Traceback" not in errors and any(tmp_path.glob(saved))
    assert len(workers) >= 2 * ("--jobs" in line)
    wait_until(lambda: all(map(has_ended, workers)))
    assert not any(tmp_path.rglob("*.tmp"))
