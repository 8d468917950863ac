import html
import json
import re
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import brier_score_loss, r2_score, roc_auc_score

QUICK = "--generations 0 --population 4"
read_excel = partial(pd.read_excel, engine="openpyxl")


def write_risks(strength, offset=-2.0, n_rows=600):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(n_rows, 2)).round(3), columns=["dose", "age"])
    table["ill"] = (rng.random(n_rows) < expit(offset + strength * table["dose"])).astype(int)
    table.to_csv("risks.csv", index=False)
    return table


@pytest.fixture
def sales(tmp_path):
    """A level that wanders, so that the days around a row give it away. The rows are shuffled."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"day": pd.date_range("2021-01-01", periods=240).strftime("%d/%m/%Y")})
    table["season"] = np.repeat([*"abcdefghijkl"], 20)
    table["price"] = rng.normal(size=240).round(2)
    table["sold"] = np.repeat(rng.normal(0, 5, 12), 20) + table["price"] + rng.normal(0, 0.3, 240)
    table = table.sample(frac=1, random_state=0)
    table.to_csv(tmp_path / "sales.csv", index=False)
    return table


def test_a_risk_model_is_judged_by_its_probabilities(cli):
    write_risks(0.7)
    ended = cli(f"fit risks.csv --folds 3 {QUICK}")
    assert re.search(r"AUC \(C-statistic\) +0\.[67]\d\d +0\.500", ended.out)
    assert "Brier score" in ended.out and "Calibration slope" in ended.out
    assert "better than chance" in ended.out
    assert "no better" not in ended.out and "Accuracy (C)" not in ended.out
    assert re.search(r"all but abandons class 1 .*Try --", ended.err)


def test_noise_is_not_called_better_than_chance(cli):
    write_risks(0)
    assert "not clearly better than the baseline" in cli(f"fit risks.csv --folds 3 {QUICK}").out


@pytest.mark.parametrize("folds", [0, 2])
def test_balanced_probabilities_are_said_not_to_be_risks(cli, folds):
    write_risks(1.5)
    ended = cli(f"fit risks.csv --balanced --folds {folds} {QUICK}")
    assert "not risks" in ended.out and "abandons" not in ended.err
    assert "risks" not in cli(f"fit risks.csv --folds {folds} {QUICK}").out


def test_the_out_of_fold_file_gives_the_printed_scores(cli):
    table = write_risks(1.0).astype({"ill": "Int64"})
    table.loc[2, "ill"] = None
    table.to_csv("risks.csv", index=False)
    result = cli(f"fit risks.csv --out-of-fold oof.csv --json {QUICK}").json["cross_validation"]
    rows = pd.read_csv("oof.csv")
    assert list(rows) == ["line", "fold", "ill", "prediction", "probability_0", "probability_1"]
    assert rows["line"].tolist()[:3] == [2, 3, 5] and set(rows["fold"]) == {1, 2, 3, 4, 5}
    assert rows["ill"].tolist() == table["ill"].dropna().tolist()
    expected = {
        "auc": roc_auc_score(rows["ill"], rows["probability_1"]),
        "brier": brier_score_loss(rows["ill"], rows["probability_1"]),
        "accuracy": (rows["ill"] == rows["prediction"]).mean(),
    }
    assert {name: result["scores"][name] for name in expected} == pytest.approx(expected)


def test_forward_folds_show_what_shuffled_ones_hide(cli, sales):
    shuffled = cli(f"fit sales.csv --degree 1 --folds 2 --shuffle --json {QUICK}").json
    line = "fit sales.csv --degree 1 --order-by day --out-of-fold oof.xlsx"
    forward = cli(f"{line} --json {QUICK}").json
    r2 = forward["cross_validation"]["scores"]["r2"]
    assert r2 < 0.3 < 0.8 < shuffled["cross_validation"]["scores"]["r2"]
    rows = read_excel("oof.xlsx").set_index(sales.index).sort_index()
    assert rows["fold"].fillna(0).tolist() == np.repeat(range(6), 40).tolist()
    assert r2_score(rows["sold"][40:], rows["prediction"][40:]) == pytest.approx(r2)


def test_a_repeated_identifier_is_the_group_unless_it_is_kept(cli, people):
    people.assign(id=people["id"] % 40)[["id", "income", "bought"]].to_csv("p.csv", index=False)
    usual, kept = (cli(f"fit p.csv --folds 2 --json {QUICK} {f}").json for f in ("", "--keep id"))
    assert (usual["cross_validation"]["group"], kept["cross_validation"]["group"]) == ("id", None)
    assert "it is the group" in usual["notes"][0] and not kept["notes"]
    study = cli("compare p.csv --models baseline --repeats 1 --json")
    assert study.json["settings"]["Notes on p.csv"] == usual["notes"][0]
    study = cli("compare p.csv --keep id --models surface:generations=0 --repeats 1 --json")
    assert "Warnings" not in Path("evoframe-study/study.md").read_text("utf-8")
    assert "groups" not in study.json["settings"]["Data set p.csv"]


def test_what_was_done_is_in_the_page_and_the_json(cli):
    table = pd.DataFrame({"x": np.arange(60) / 7, "y": np.arange(60) + np.cos(np.arange(60))})
    table.loc[:2, "y"] = table.loc[5:7, "x"] = -999
    table.to_csv("coded.csv", index=False)
    notes = cli(f"fit coded.csv --folds 0 --json --report r.html {QUICK}").json["notes"]
    page = html.unescape(Path("r.html").read_text("utf-8"))
    assert [page.count(note) for note in notes if "-999" in note] == [1, 1]


def test_the_remedy_for_an_abandoned_class_works_and_is_saved(cli):
    write_risks(1.0, offset=-3)
    fit = f"fit risks.csv --model elm --hidden 8 --fairness 0 --folds 2 --json {QUICK}"
    ended = cli(f"{fit} --out plain.json")
    assert ended.err.count("abandons") == 1 and "--objective minimum_sensitivity" in ended.err
    remedy = re.search(r"--min-sensitivity \S+\d", ended.err)[0]
    mended = cli(f"{fit} {remedy} --out mended.json")
    assert mended.json["cross_validation"]["scores"]["minimum_sensitivity"] > 0.4
    assert "abandons" not in mended.err
    chosen = cli(f"predict plain.json risks.csv {remedy}").out
    assert chosen == cli("predict mended.json risks.csv").out
    assert chosen != cli("predict plain.json risks.csv").out
    assert "is used" in cli("show plain.json --min-sensitivity 1").err
    assert "holds an ELM" in cli("show plain.json --terms 1").err


def test_the_lists_of_held_and_imputed_values_are_left_to_show(cli, people):
    printed = cli(f"fit people.csv --folds 2 --out model.json {QUICK}").out
    assert len(printed.splitlines()) <= 45
    for heading in ("held within", "imputed as"):
        assert heading in cli("show model.json").out and heading not in printed


def test_recurrence_is_silent_on_small_folds(cli, people):
    people.head(30).to_csv("few.csv", index=False)
    ended = cli(f"fit few.csv --degree 1 --folds 3 {QUICK}")
    assert "Cross-validated" in ended.out and "recurs" not in ended.out


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no device that is always full")
@pytest.mark.parametrize("flag", ["--out", "--out-of-fold"])
def test_a_full_disk_costs_neither_the_results_nor_the_other_files(cli, people, flag):
    other = "--out-of-fold" if flag == "--out" else "--out"
    ended = cli(f"fit people.csv --degree 1 {flag} /dev/full {other} kept --folds 2 {QUICK}")
    assert ended.code == 1 and "log-odds" in ended.out and "Accuracy" in ended.out
    assert "Error: Cannot write /dev/full" in ended.err and "to /dev/full" not in ended.err
    assert Path("kept").stat().st_size


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("p.xlsx", read_excel),
        ("p.tsv", lambda name: pd.read_csv(name, sep="\t")),
        ("p.csv.gz", pd.read_csv),
        ("p.json", lambda name: pd.DataFrame(json.loads(Path(name).read_text("utf-8")))),
    ],
)
def test_predict_writes_what_the_name_says(cli, fit, name, read):
    fit()
    assert cli(f"predict model.json people.csv --out {name}").code == 0
    pd.testing.assert_frame_equal(read(name), cli("predict model.json people.csv").table)


@pytest.mark.parametrize("flags", ["--out p.pdf", "--out p.xlsx --json"])
def test_predict_refuses_a_name_that_it_cannot_honour(cli, flags):
    assert cli(f"predict model.json people.csv {flags}").code == 2
    assert not list(Path().iterdir())


def test_a_threshold_moves_the_decisions_and_not_the_risks(cli):
    write_risks(1.0)
    tables = {}
    for threshold in ("0.5", "0.2", "auto"):
        fitted = cli(f"fit risks.csv --threshold {threshold} --folds 0 --out m.json --json {QUICK}")
        stored = cli("show m.json --json").json["threshold"]
        assert stored == fitted.json["model"]["threshold"]
        assert stored == float(threshold) if threshold != "auto" else 0.05 < stored < 0.3
        table = tables[threshold] = cli("predict m.json risks.csv").table
        assert table["prediction"].tolist() == (table["probability_1"] > stored).tolist()
    assert tables["0.2"]["probability_1"].equals(tables["0.5"]["probability_1"])
    assert cli("fit risks.csv --threshold 20").code == 2
    assert "with --balanced" in cli("fit iris --threshold 0.2").err


def test_forward_folds_are_listed_in_order(cli, sales):
    ended = cli(f"fit sales.csv --degree 1 --order-by day --folds 3 --out-of-fold oof.csv {QUICK}")
    rows = pd.read_csv("oof.csv")
    expected = ((rows["sold"] - rows["prediction"]) ** 2).groupby(rows["fold"]).mean() ** 0.5
    listed = re.search(r"the earliest first: (.*)\.", ended.out)[1].split("; ")
    assert [*map(float, listed)] == pytest.approx(expected.tolist(), abs=0.001)
    assert "the 2 largest folds" in ended.out


def test_a_trend_turns_the_folds_forward_in_fit_and_compare(cli, sales):
    sales.assign(sold=sales.index**1.5).drop(columns="season").to_csv("trend.csv", index=False)
    fitted = cli(f"fit trend.csv --degree 1 --folds 2 --json {QUICK}").json
    assert fitted["cross_validation"]["order_by"] == "day" and "--shuffle" in fitted["remarks"][0]
    line = "compare trend.csv --models baseline --folds 2 -q"
    assert "rows before it in day" in cli(line).out
    assert "rows before" not in cli(f"{line} --shuffle").out


def test_columns_that_give_the_target_away_draw_a_word(cli):
    table = write_risks(1.0).drop(columns="ill")
    table.assign(total=table["dose"] + table["age"]).to_csv("sum.csv", index=False)
    table.assign(high=table["dose"] > 1).to_csv("cut.csv", index=False)
    assert "all but fix the target" in cli(f"fit sum.csv --folds 2 {QUICK}").out
    assert "given away by 'dose'" in cli(f"fit cut.csv --folds 0 -q {QUICK}").err
    honest = cli(f"fit sum.csv --folds 2 --ignore age -q {QUICK}")
    assert "all but" not in honest.out and not honest.err


@pytest.mark.parametrize(("rare", "is_warned"), [("died", True), ("yes", False)])
def test_a_low_threshold_for_the_commoner_class_gets_a_warning(cli, people, rare, is_warned):
    people.assign(bought=np.where(people["income"] > 4000, rare, "no")).to_csv("rare.csv")
    ended = cli("fit rare.csv --threshold 0.2 --generations 0 --folds 0")
    assert ended.code == 0 and ("pass --threshold 0.8" in ended.err) == is_warned
