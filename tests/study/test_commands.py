import json
import re

import pandas as pd
import pooch
import pytest

from evoframe import load_dataset
from evoframe.cli import main
from evoframe.cli.studies import _MODELS_HELP
from evoframe.study.baselines import catalogue, named_model


@pytest.fixture
def run(capsys, tmp_path, monkeypatch, undrawn):
    monkeypatch.chdir(tmp_path)

    def run(line):
        with pytest.raises(SystemExit) as stopped:
            main(line.split())
        out, err = capsys.readouterr()
        return stopped.value.code, out, " ".join(err.replace("│", " ").split())

    return run


def test_a_file_and_a_named_set_are_compared_and_a_rerun_fits_nothing(run):
    X, y = load_dataset("iris")
    X.assign(colour=["red", "blue", None] * 50, species=y).to_csv("mine.csv", sep=";", index=False)
    code, out, _ = run("compare mine.csv wine --models svm:C=10,tree --folds 2")
    assert code == 0
    assert all(word in out for word in ("mine.csv", "svm:C=10", "Friedman"))
    code, again, err = run("compare mine.csv wine --models svm:C=10 --models tree --folds 2")
    assert (code, again) == (0, out)
    assert "8 from the store" in err
    assert len(pd.read_csv("evoframe-study/study.csv")) == 8


def test_json_holds_the_summary_of_a_regression(run):
    code, out, err = run("compare diabetes --models baseline,svm --repeats 2 --json --quiet")
    baseline, svm = json.loads(out)["summary"]
    assert (code, err) == (0, "")
    assert baseline["r2"] < 0 < 0.3 < svm["r2"]


def test_a_failed_cell_gives_exit_code_1_after_the_report(run, tmp_path):
    code, out, _ = run("compare iris --models svm:C=-1,tree --repeats 2")
    assert code == 1
    assert "Failed cells" in out
    assert (tmp_path / "evoframe-study" / "study.html").exists()


@pytest.mark.parametrize(
    ("line", "code", "message"),
    [
        ("compare iris --models forrest", 2, "Did you mean 'forest'"),
        ("compare iris --models surface:degre=3", 2, "Did you mean 'degree'"),
        ("compare iris --models svm:10", 2, "must look like"),
        ("compare iris --measure s2", 2, "Did you mean 'S2'"),
        ("compare iris --folds 3 --test-size 0.2", 2, "not both"),
        ("compare diabetes --models elm", 2, "only classifies"),
        ("compare iris diabetes", 1, "a study for each kind"),
        ("reproduce elms", 2, "'surface', 'elm'"),
    ],
)
def test_mistakes_are_explained_before_anything_is_written(run, tmp_path, line, code, message):
    found, _, err = run(line)
    assert found == code
    assert message in err
    assert not any(tmp_path.iterdir())


def test_an_input_is_never_replaced_by_the_results(run):
    pd.concat(load_dataset("iris"), axis=1).to_csv("study.csv", index=False)
    code, _, err = run("compare study.csv --out .")
    assert code == 1
    assert "already uses that file" in err


def test_reproduce_says_which_file_is_missing(run, monkeypatch, tmp_path):
    def offline(*_, **__):
        raise ConnectionError

    monkeypatch.setenv("EVOFRAME_DATA", str(tmp_path))
    monkeypatch.setattr(pooch, "retrieve", offline)
    code, _, err = run("reproduce elm --quick")
    assert code == 1
    assert "haberman.arff in a folder that EVOFRAME_DATA names" in err


def test_settings_that_name_a_slot_swap_parts():
    model = named_model(
        "surface-paper", {"degree": 3, "mate": "sbx", "mate.eta": 9}, classifies=True
    )
    assert (model.method, model.degree, model.parts) == ("paper", 3, {"mate": "sbx", "mate.eta": 9})


def test_the_help_names_every_model():
    assert ", ".join(catalogue()) in _MODELS_HELP


def test_a_strategy_goes_to_our_models_that_name_none(run):
    models = "baseline,elm-paper:generations=0,elm-paper:generations=0:strategy=shade"
    out = run(f"compare iris --models {models} --strategy ga --repeats 1 --json")[1]
    settings = [text for name, text in json.loads(out)["settings"].items() if "Model" in name]
    assert [re.findall("strategy='(.*?)'", text) for text in settings] == [[], ["ga"], ["shade"]]


def test_benchmark_takes_specs_and_files_and_a_rerun_does_what_changed(run, tmp_path):
    source = "def centre(f, bounds, budget, seed):\n    print('noise')\n    f([{}] * len(bounds))\n"
    line = (
        "benchmark sphere rastrigin:dimensions=3 --set problem.dimensions=2 --seeds 2 --json "
        "--strategies de,ga:mate=sbx:mate.eta=15,peers.py:centre --max-evaluations 10 "
        "--per-variable --population 10 --out results"
    )
    for x, stored in ((1, None), (2, 8)):
        (tmp_path / "peers.py").write_text(source.format(x))
        code, out, err = run(line)
        assert code == 0 and (f"{stored} from the store" in err) == bool(stored)
        assert [row["value"] for row in json.loads(out)["summary"][2::3]] == [2 * x**2, 3 * x**2]
    assert set(pd.read_csv("results/benchmark.csv")["evaluations"]) == {1, 20, 30}


def test_benchmark_runs_both_papers_problems_on_a_table(run):
    line = "benchmark elm surface --data iris --strategies de,ga --seeds 1 --max-evaluations 40"
    code, out, _ = run(f"{line} --population 20 --measure overhead")
    assert code == 0
    assert all(text in out for text in ("elm on iris", "surface on iris", "high is good"))
    assert "Medians." in out


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("benchmark spere --strategies de", "Did you mean 'sphere'"),
        ("benchmark sphere --strategies shad", "Did you mean 'shade'"),
        ("benchmark sphere --strategies de --measure igt", "Did you mean 'igd'"),
        ("benchmark sphere --strategies de --measure igd", "no measure 'igd'"),
        ("benchmark sphere --strategies de --set mate.etta=1", "cannot start"),
        ("benchmark sphere --strategies no.py:f", "no file no.py"),
        ("benchmark sphere --strategies de --data iris", "reads a table"),
        ("benchmark elm --strategies de", "learns from a table"),
        ("compare iris --models svm --strategy ga", "there is none"),
        ("compare iris --models svm --measure auc", "cannot be compared by 'auc'"),
    ],
)
def test_wrong_usage_is_named_before_any_work(run, tmp_path, line, message):
    code, _, err = run(line)
    assert (code, list(tmp_path.iterdir())) == (2, [])
    assert message in err


def test_a_report_that_was_added_to_is_replaced_only_on_request(run, tmp_path):
    line = "compare iris --models baseline --repeats 2 --out ."
    assert run(line)[0] == 0
    for name in ("study.md", "study.csv", "study.html", "study-splits.png"):
        written = (path := tmp_path / name).read_bytes()
        path.write_bytes(written + b"my own notes\n")
        code, _, err = run(line)
        assert code == 1 and name in err and "--overwrite" in err
        assert path.read_bytes().endswith(b"my own notes\n")
        if name != "study-splits.png":
            path.write_bytes(written)
    assert run(f"{line} --overwrite")[0] == 0 and b"my own" not in path.read_bytes()
