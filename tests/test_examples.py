"""Run the commands of docs/examples in a shell, and check the output that the pages show.

A ``text`` block right after an ``sh`` block holds some paragraphs of its standard output, each
known by its first word. A ``csv`` block is the file that was named last before it. With
``EVOFRAME_REWRITE=1`` the pages get the output, and the pictures of their reports, anew.
"""

import base64
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(os.name != "posix", reason="the commands are a POSIX shell's")

FOLDER = Path(__file__).parents[1] / "docs/examples"
STEP = re.compile(r"^```(sh|csv)\n(.*?)^```\n(?:\n```text\n(.*?)^```\n)?", re.MULTILINE | re.DOTALL)
PICTURE = re.compile(r"^!\[(.*)\]\((.*)\)$", re.MULTILINE)
NUMBER = re.compile(r"\d[\d,]*\.?\d*(?:e[-+]\d+)?")
REWRITE = bool(os.environ.get("EVOFRAME_REWRITE"))


def run_shell(commands, folder):
    script = f'evoframe() {{ {shlex.quote(sys.executable)} -m evoframe "$@"; }}\n{commands}'
    ended = subprocess.run(["sh", "-ec", script], cwd=folder, capture_output=True, encoding="utf-8")
    assert ended.returncode == 0 and "Error" not in ended.stderr, ended.stderr
    return ended.stdout


def excerpt(printed, shown):
    paragraphs = {text.split()[0]: text for text in printed.strip("\n").split("\n\n")}
    return "\n\n".join(paragraphs[text.split()[0]] for text in shown.split("\n\n")) + "\n"


def words_and_numbers(text):
    text = text.replace(",", " , ") if "prediction," in text else text  # CSV has no thousands
    numbers = [float(digits.replace(",", "")) for digits in NUMBER.findall(text)]
    return NUMBER.sub("#", text).split(), numbers


def work_through(name, folder, data=None):
    """Follow a page, and return all that its commands print."""
    page, outputs = FOLDER / name, []
    text = page.read_text("utf-8")
    if data and not data.exists():
        pytest.skip(f"{data.name} is not beside the papers' data sets")
    elif data:
        shutil.copy(data, folder)

    def follow(step):
        kind, body, shown = step.groups()
        if kind == "csv":
            (folder / re.findall(r"`(\S+\.csv)`", text[: step.start()])[-1]).write_text(body)
            return step[0]
        outputs.append(run_shell(body, folder))
        if shown is None:
            return step[0]
        printed = excerpt(outputs[-1], shown)
        if not REWRITE:
            (words, numbers), expected = words_and_numbers(printed), words_and_numbers(shown)
            assert words == expected[0], printed
            assert numbers == pytest.approx(expected[1], rel=0.02), printed
        return f"```sh\n{body}```\n\n```text\n{printed}```\n"

    rewritten = STEP.sub(follow, text)
    report = "".join(file.read_text("utf-8") for file in folder.glob("*.html"))
    drawings = dict(re.findall(r'<img alt="([^"]*)" src="[^,]*,([^"]*)"', report))
    for title, file in PICTURE.findall(text):
        assert title in drawings
        if REWRITE:
            (FOLDER / file).write_bytes(base64.b64decode(drawings[title]))
    if REWRITE:
        page.write_text(rewritten, "utf-8")
    return "\n".join(outputs)


def figures(label, printed):
    return [float(text) for text in re.findall(rf"^ *{label}:? +(-?[\d.]+)", printed, re.MULTILINE)]


@pytest.mark.slow
def test_the_designed_experiment_finds_the_textbooks_optimum(tmp_path):
    printed = work_through("experiment.md", tmp_path)
    best = printed[printed.index("Highest") :]
    assert figures("Highest predicted yield", best)[0] == pytest.approx(80.21, abs=0.01)
    assert figures("time(?: +=)?", best)[0] == pytest.approx(87, abs=0.1)
    assert figures("temperature(?: +=)?", best)[0] == pytest.approx(176.5, abs=0.1)


@pytest.mark.slow
def test_the_risk_score_ranks_better_than_chance(tmp_path, paper_data):
    printed = work_through("risk.md", tmp_path, paper_data.parent / "birthwt.csv")
    assert "better than chance" in printed
    assert figures("Worst class rate", printed)[0] > 0.5
    assert (tmp_path / "formula.txt").read_text().startswith("=")


@pytest.mark.slow
def test_a_short_equation_explains_most_of_the_prices(tmp_path, paper_data):
    printed = work_through("prices.md", tmp_path, paper_data.parent / "regression/ames.csv")
    assert figures("R²", printed)[0] > 0.75
    assert "EXP(" in (tmp_path / "price.sql").read_text()


@pytest.mark.slow
def test_dated_counts_are_scored_forward(tmp_path, paper_data):
    printed = work_through("counts.md", tmp_path, paper_data.parent / "wild/day.csv")
    assert "each predicted from the rows before it" in printed
    assert len(figures("R²", printed)) == 1
