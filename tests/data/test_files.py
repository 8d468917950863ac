import os
import subprocess
import sys
import traceback

import pytest

from evoframe._support.files import check_writable, replacing, write_text

WRITER = """
import sys, time
from evoframe._support.files import replacing
with replacing(sys.argv[1]) as file:
    file.write(b"part")
    file.flush()
    print(flush=True)
    time.sleep(60)
"""


def test_a_killed_writers_file_is_cleared_and_a_live_ones_is_not(tmp_path):
    path = tmp_path / "run.npz"
    with subprocess.Popen([sys.executable, "-c", WRITER, path], stdout=subprocess.PIPE) as writer:
        try:
            writer.stdout.readline()
            write_text(path, "one")
            assert len(list(tmp_path.glob("*.tmp"))) == 1
        finally:
            writer.kill()
    write_text(path, "two")
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "two")


def test_two_writers_of_one_process_both_finish(tmp_path):
    with replacing(tmp_path / "a") as file:
        file.write(b"outer")
        file.flush()
        write_text(tmp_path / "a", "inner")
    assert (tmp_path / "a").read_text() == "outer"


def test_only_abandoned_files_of_the_same_name_go(tmp_path):
    kept = [".b.0123abcd.tmp", ".a.tmp", "a.0123abcd.tmp"]
    for name in [*kept, ".a.0123abcd.tmp", ".a.00000000.tmp"]:
        (tmp_path / name).touch()
        if "0000" not in name:  # that one has only just been opened
            os.utime(tmp_path / name, (0, 0))
    check_writable(tmp_path / "a")
    assert {path.name for path in tmp_path.iterdir()} == {*kept, ".a.00000000.tmp"}


@pytest.mark.parametrize("name", ["absent/out.json", "file/out.json", "folder", "x" * 300])
@pytest.mark.parametrize("act", [check_writable, lambda path: write_text(path, "")])
def test_errors_name_the_users_file(name, act, tmp_path):
    (tmp_path / "file").touch()
    (tmp_path / "folder").mkdir()
    with pytest.raises(OSError, match=f"Cannot write .*{name}: ") as caught:
        act(tmp_path / name)
    assert ".tmp" not in "".join(traceback.format_exception(caught.value))
    assert len(list(tmp_path.iterdir())) == 2


def test_a_long_name_of_wide_characters_is_written(tmp_path):
    write_text(path := tmp_path / ("表" * 84), "text")
    assert path.read_text() == "text"
