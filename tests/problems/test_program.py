import shutil

import numpy as np
import pytest

from evoframe.problems import Program
from evoframe.space import Choice, Integer, Permutation, Real

pytestmark = pytest.mark.skipif(not shutil.which("sh"), reason="the programs are shell scripts")


@pytest.fixture
def script(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(text):
        (tmp_path / "sim.sh").write_text(text)
        return "sh sim.sh"

    return write


def test_each_value_is_one_argument_and_stays_text(script, tmp_path):
    space = {
        "word": Choice(["a b; touch made", "$HOME"]),
        "tiny": Real(-1, 1),
        "order": Permutation(3),
        "model": Choice([{"depth": Integer(1, 9)}, {"rate": Real(0, 1)}]),
    }
    sim = script('printf "%s\\n" "$@" > seen; echo 1')
    line = "{word} --t={tiny} {tiny:.1e} {order} {model.depth} {model.rate} '{{word}}'"
    x = {"word": "a b; touch made", "tiny": -1e-5, "order": np.arange(3), "model": {"depth": 4}}
    Program(f"{sim} {line}", space)(x)
    expected = [x["word"], "--t=-0.00001", "-1.0e-05", "0,1,2", "4", "", "{word}"]
    assert (tmp_path / "seen").read_text().splitlines() == expected
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize("text", ["1.5 -2e3", "[1.5, -2000]\\r\\n\\n", "7\\r 1.5\\t-2.0D+03 "])
def test_the_last_line_holds_the_values_and_then_the_constraints(script, text):
    sim = script(f"echo meshing 3; printf '{text}'; echo 9 >&2") + " {x0}"
    assert Program(sim, [(0, 1)], n_constraints=1)([0.5]) == ([1.5], [-2000])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("echo 1; echo diverged >&2; exit 3", "0.5 exited with 3. diverged"),
        ("echo 1; echo done in 5 s", "got 'done in 5 s'"),
        ("echo 1,5", "must hold 1 number"),
        ("true", "got ''"),
    ],
)
def test_a_failure_says_what_the_program_said(script, text, message):
    with pytest.raises(ChildProcessError, match=message):
        Program(script(text) + " {x0}", [(0, 1)])([0.5])


def test_mistakes_in_the_command_are_told_before_it_runs():
    space = {"heat": Real(0, 1), "time": Real(0, 1)}
    for line, message in [
        ("sh {haet}", "Did you mean 'heat'"),
        ("sh heat", "passes no variable"),
        ("no-such-program {heat}", "Cannot run"),
    ]:
        with pytest.raises(ValueError, match=message):
            Program(line, space)
    with pytest.warns(UserWarning, match="does not pass time"):
        Program("sh {heat}", space)
    with pytest.warns(UserWarning, match="no shell"):
        Program("sh {heat} {time} | tail", space)
