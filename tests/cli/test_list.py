import sys

import pytest

from evoframe.operators.composition import OPERATORS
from evoframe.operators.strategies.registry import STRATEGIES
from evoframe.problems.registry import PROBLEMS

MODULE = '''
from evoframe.problems import FunctionProblem

print("chatter")

def halve(individual, share=0.5):
    """Shrink [bold]every[/bold] gene."""
    return ([gene * share for gene in individual],)

def line(length):
    return FunctionProblem(sum, [(0, 1)] * length)

def nothing():
    pass
'''
ENTRY_POINTS = """
[evoframe.operators]
halve = listed_parts:halve
sbx = listed_parts:halve
gone = listed_parts:gone
[evoframe.strategies]
quits = quitting_parts:quits
[evoframe.problems]
line = listed_parts:line
nothing = listed_parts:nothing
"""


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    site = tmp_path / "site"
    (info := site / "listed_parts-1.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: listed-parts\nVersion: 1\n")
    (info / "entry_points.txt").write_text(ENTRY_POINTS)
    (site / "listed_parts.py").write_text(MODULE)
    (site / "quitting_parts.py").write_text("raise SystemExit(3)")
    monkeypatch.syspath_prepend(site)
    yield
    sys.modules.pop("listed_parts", None)


def test_everything_is_listed_with_its_parameters(cli):
    listed, text = cli("list --json").json, cli("list").out
    kinds = {"operators": OPERATORS, "strategies": STRATEGIES, "problems": PROBLEMS}
    for kind, registry in kinds.items():
        assert {entry["name"] for entry in listed[kind]} >= set(registry.built_in)
        assert all(entry["summary"] and entry["summary"] in text for entry in listed[kind])
    for expected in ("eta=15.0", "dimensions=30", "donor=rand_1", "--data degree=2"):
        assert expected in text


def test_a_kind_a_slot_or_a_name_narrows_the_list(cli):
    assert [*cli("list problems --json").json] == ["problems", "broken"]
    assert {entry["slot"] for entry in cli("list mate --json").json["operators"]} == {"mate"}
    assert "a number from 0 to 1" in cli("list sbx").out
    assert "cxpb=0.9" in cli("list nsga2").out
    assert "--set problem.PARAMETER" in cli("list elm").out
    ended = cli("list sbxx")
    assert ended.code == 2
    assert "Did you mean 'sbx'" in ended.err


def test_broken_plugins_are_reported_beside_sound_ones(cli, plugin):
    listed = cli("list --json").json
    assert {fault["name"] for fault in listed["broken"]} == {"sbx", "gone", "quits"}
    (halve,) = (entry for entry in listed["operators"] if entry["name"] == "halve")
    assert (halve["package"], [*halve["parameters"]]) == ("listed-parts", ["share"])
    ended = cli("list")
    assert ended.code == 0
    assert "Shrink [bold]every[/bold] gene. [listed-parts]" in ended.out
    assert "'gone' of the package listed-parts cannot be loaded" in ended.err


def test_plugins_run_by_name(cli, plugin):
    line = "run line --strategy ga --generations 2 --set mutate=halve --set mutate.share=0 --json"
    assert cli(f"{line} --set problem.length=3").json["runs"][0]["solution"] == [0, 0, 0]
    assert "--set problem.length=VALUE" in cli(line).err
    assert "gave a NoneType" in cli("run nothing").err
    assert "cannot be loaded" in cli("run sphere --strategy quits").err


def test_the_start_slot_is_listed(cli):
    assert "cma_start" in cli("list start").out
    assert cli("list cma --json").json["strategies"][0]["parts"]["start"]["name"] == "cma_start"
