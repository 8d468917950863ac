import html
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import evoframe

QUICK = "--generations 1 --population 6"


def test_fit_says_what_it_read_and_prints_the_model_and_its_scores(cli, people):
    people.loc[3, "noise"] = people.loc[5, "bought"] = None
    people.to_csv("people.csv", index=False)
    ended = cli(f"fit people.csv --degree 1 --out model.json {QUICK}")
    assert ended.code == 0
    for fact in ("119, and 1 set aside", "income, noise", "1 in noise", "id (row counter)"):
        assert fact in ended.err
    assert evoframe.load("model.json").equation() in ended.out
    assert re.search(r"Accuracy +0\.[89]\d\d +0\.[45]\d\d", ended.out)
    assert re.search("income.* 5 of 5 folds", ended.out)


def test_the_model_is_the_librarys_and_one_seed_gives_one_result(cli):
    flags = f"fit diabetes --json --seed 3 --degree 1 --max-terms 4 --folds 2 {QUICK}"
    result = cli(flags).json
    X, y = evoframe.load_dataset("diabetes")
    model = evoframe.ResponseSurfaceRegressor(
        degree=1, max_terms=4, generations=1, population_size=6, random_state=3
    )
    assert result["model"]["equation"] == model.fit(X, y).equation()
    validation = result["cross_validation"]
    assert validation["baseline"]["r2"] <= 0 < 0.35 < validation["scores"]["r2"]
    assert cli(flags).json == result


def test_standard_input_and_the_flags_that_override_guesses(cli, people):
    text = "a,b\n1,2\n" + people.to_csv(index=False, header=False, sep=":")
    flags = "--skip 2 --no-header --separator : --target 2 --ignore x3,x5 --keep x1 --numbers x4"
    data = cli(f"fit - {flags} --folds 0 --json {QUICK}", stdin=text).json["data"]
    assert data["inputs"] == {"x1": "number", "x4": "number", "x6": "category"}
    assert (data["target"], data["task"], data["rows"]) == ("x2", "regression", 120)


def test_groups_keep_repeated_rows_from_flattering_the_model(cli):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(40, 6))).add_prefix("v")
    table = table.assign(who=range(40), y=["a", "b"] * 20)
    pd.concat([table] * 4).to_csv("twins.csv", index=False)

    def accuracy(flag):
        ended = cli(f"fit twins.csv {flag} who --model elm --hidden 60 --json {QUICK}")
        return ended.json["cross_validation"]["scores"]["accuracy"]

    assert accuracy("--group") < 0.7 < 0.9 < accuracy("--ignore")


def test_the_equations_flags_reach_the_estimator(cli, people):
    flags = (
        "--shapes linear,log --link log --force NOISE,noise*member --extrapolate --full-degree 1"
    )
    model = cli(f"fit people.csv --target income {flags} --folds 0 --json {QUICK}").json["model"]
    expected = {
        "shapes": ["linear", "log"],
        "link": "log",
        "force": ["noise", ["noise", "member"]],
        "extrapolate": True,
        "full_degree": 1,
    }
    assert {name: model["parameters"][name] for name in expected} == expected
    assert any(term.startswith("noise·[member") for term in model["terms"])


def test_set_changes_the_run(cli):
    def fitted(settings):
        return cli(f"fit wine --method paper --folds 0 --json {QUICK} {settings}").json["model"]

    swapped = fitted("--set mate=sbx --set mate.eta=2")
    assert swapped["parameters"]["parts"] == {"mate": "sbx", "mate.eta": 2}
    assert swapped["front"] != fitted("")["front"]


def test_a_time_limit_stops_the_search_and_the_folds(cli):
    ended = cli("fit iris --time-limit 0.000001 --json")
    assert (ended.json["model"]["stop_reason"], ended.json["cross_validation"]) == ("time", None)
    assert "Time ran out after 0 of 5 folds" in ended.err


def test_a_fold_that_cannot_be_fitted_costs_only_the_scores(cli):
    text = "x,y\n" + "".join(f"{row / 2},c{row % 22}\n" for row in range(44))
    ended = cli(f"fit - --task classification --model elm --folds 2 --json {QUICK}", stdin=text)
    assert ended.json["cross_validation"] is None
    assert "a fold could not be fitted" in ended.err


def test_the_report_keeps_names_as_text_and_its_command_repeats_the_run(cli, people):
    names = {"income": "<b>[red]$x$", "branch": 'a"b\x1b[2J', "bought": "=1+1"}
    people.rename(columns=names).to_csv("odd names.csv", index=False)
    first = cli(f"fit --report r.html --folds 0 --header --ignore noise {QUICK}", "odd names.csv")
    assert "<b>[red]$x$" in first.out
    assert "\x1b" not in first.out + first.err
    page = Path("r.html").read_text("utf-8")
    assert "<b>[red]" not in page and "&lt;b&gt;[red]$x$" in page
    command = shlex.split(html.unescape(re.search("evoframe fit [^<]+", page)[0]))
    command.remove("--report"), command.remove("r.html")
    assert cli("", *command[1:]).out == first.out


@pytest.mark.parametrize(
    ("flags", "code", "message"),
    [
        ("peple.csv", 1, "Did you mean 'people.csv'"),
        ("iriss", 1, "Did you mean 'iris'"),
        (".", 1, "Cannot read"),
        ("people.csv --target bougt", 1, "Did you mean 'bought'"),
        ("people.csv --out nowhere/model.json", 1, "Cannot write"),
        ("people.csv --out ./people.csv", 1, "already uses that file"),
        ("people.csv --out a --report a", 1, "already uses that file"),
        ("people.csv --target noise --model elm", 1, "is for classes"),
        ("people.csv --set mate=sbz", 2, "Did you mean 'sbx'"),
        ("people.csv --strategy gaa", 2, "Did you mean 'ga'"),
        ("people.csv --set mote=sbx", 2, "no slot 'mote'"),
        ("people.csv --method paper --set mate=sbx --set mate.eta=high", 2, "eta"),
        ("people.csv --out-of-fold rows.pdf", 2, ".xlsx"),
        ("people.csv --out-of-fold rows.csv --folds 0", 2, "--folds"),
        ("people.csv --population 100000000000", 1, "GiB"),
        ("digits --method paper --degree 9", 1, "GiB"),
        ("people.csv --set mate", 2, "mate=sbx"),
        ("people.csv --shapes hing", 2, "Did you mean 'hinge'"),
        ("people.csv --method paper --force income", 2, "no use for it"),
        ("people.csv --force id --ignore id", 1, "ignored"),
        ("people.csv --link log", 1, "is for a quantity"),
        ("people.csv --hidden 5", 2, "--model elm"),
        ("people.csv --model elm --method memetic", 2, "adaptive or paper"),
        ("people.csv --folds 1", 2, "2 or more"),
        ("people.csv --degree 0", 2, "auto"),
        ("people.csv --time-limit nan", 2, "seconds"),
    ],
)
def test_mistakes_get_a_message_and_harm_nothing(cli, people, flags, code, message):
    before = Path("people.csv").read_bytes()
    ended = cli(f"fit {flags}")
    assert (ended.code, ended.out) == (code, "")
    assert message in ended.err
    assert [path.read_bytes() for path in Path().iterdir()] == [before]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "flags", "task", "set_aside"),
    [
        ("synchronous_machine.csv", "", "regression", {}),
        ("qsar_fish_toxicity.csv", "", "regression", {}),
        ("winequality-red.csv", "--task regression", "regression", {}),
        ("maternal-health.csv", "", "classification", {}),
        ("day.csv", "", "regression", {"instant": "row counter"}),
        ("hepatitis.data.txt", "--target 1", "classification", {}),
        ("ecoli.data.txt", "", "classification", {"x1": "identifier"}),
        ("yacht_hydrodynamics.data.txt", "", "regression", {}),
        ("bone-marrow.arff", "", "classification", {}),
        ("Concrete_Data.xlsx", "", "regression", {}),
    ],
)
def test_files_from_the_wild_fit_and_predict(cli, paper_data, file, flags, task, set_aside):
    if not (path := paper_data.parent / "wild" / file).exists():
        pytest.skip("there is no folder of users' files beside EVOFRAME_DATA")
    result = cli(
        f"fit --json --folds 2 --out model.json --generations 0 --population 6 {flags}", path
    ).json
    assert (result["data"]["task"], result["data"]["set_aside"]) == (task, set_aside)
    score = "r2" if task == "regression" else "balanced_accuracy"
    assert (
        result["cross_validation"]["scores"][score] > result["cross_validation"]["baseline"][score]
    )
    assert len(cli("predict model.json", path).table) == result["data"]["rows"]


@pytest.mark.parametrize("flag", ["--out", "--report", "--out-of-fold"])
def test_only_an_earlier_output_is_replaced_and_measured_results_never(cli, people, flag):
    people[["income", "bought"]].to_csv("few.csv", index=False)
    folds = 2 if flag == "--out-of-fold" else 0
    fit = f"fit few.csv --folds {folds} --generations 0 --max-terms 1 {flag} b.csv"
    for table, more in ((people[["bought"]], "--overwrite"), (people[["id"]], "")):
        table.to_csv("b.csv", index=False)
        ended = cli(f"{fit} {more}")
        assert (ended.code, ended.out) == (1, "") and pd.read_csv("b.csv").equals(table)
    assert cli(f"{fit} --overwrite").code == cli(fit).code == 0
