import json

import pandas as pd
import pooch
import pytest

from evoframe import load_dataset
from evoframe.cli import main
from evoframe.cli.compare import _MODELS_HELP
from evoframe.report import canvas
from evoframe.study.baselines import catalogue, named_model


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(canvas, "save", lambda *_, **__: None)  # drawing takes most of the time

    def run(line):
        with pytest.raises(SystemExit) as stopped:
            main(line.split())
        out, err = capsys.readouterr()
        return stopped.value.code, out, " ".join(err.replace("│", " ").split())

    return run


def test_a_file_and_a_named_set_are_compared_and_a_rerun_fits_nothing(run):
    X, y = load_dataset("iris")
    X.assign(colour=["red", "blue", None] * 50, species=y).to_csv("mine.csv", sep=";", index=False)
    code, out, _ = run("compare mine.csv wine --models svm:C=10,tree --folds 3")
    assert code == 0
    assert all(word in out for word in ("mine.csv", "svm:C=10", "Friedman"))
    code, again, err = run("compare mine.csv wine --models svm:C=10 tree --folds 3")
    assert (code, again) == (0, out)
    assert "12 from the store" in err
    assert len(pd.read_csv("evoframe-study/study.csv")) == 12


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
