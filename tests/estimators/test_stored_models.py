"""Committed files of model formats 2 and 3, which every later release must read alike."""

import json
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose

from evoframe import load, save

FIXTURES = Path(__file__).parents[1] / "fixtures"
FILES = {kind: FIXTURES / f"model-v2-{kind}.json" for kind in ("regressor", "classifier", "elm")}
FILES |= {kind: FIXTURES / f"model-v3-{kind}.json" for kind in ("untidy", "law")}
ROWS = pd.DataFrame(
    {
        "size": [12.5, 1e4],
        "age": [60, None],
        "dose": [None, 0.3],
        "shift": [10, 20],
        "ward": [7, 1],
        "smoker": [True, False],
        "sex": ["male", None],
        "when": ["2021-06-05 08:00", "2023-01-02 17:30"],
        "site": "north",
    }
)
pytestmark = pytest.mark.filterwarnings("ignore:Column .* lies outside")


def test_the_regressor_keeps_its_dates_intervals_table_and_ranges():
    model = load(FILES["regressor"])
    assert_allclose(model.predict(ROWS), [13.569750045059187, 48.73423075267678])
    assert_allclose(model.predict_interval(ROWS), [[12.3241365, 15.033539], [44.599821, 53.592803]])
    row = model.coefficient_table().iloc[1]
    assert_allclose([row["estimate"], row["std_error"]], [0.50581670027, 0.00366075052])
    best = model.optimize(fixed={"size": 20})
    assert repr([best.x[name] for name in ("age", "ward", "smoker", "sex")]) == (
        "[79, 7, True, 'male']"
    )
    assert (best.x["when"], best.on_edge) == (pd.Timestamp("2022-04-03"), ["age"])


def test_the_classifier_keeps_its_thresholds_and_covariance():
    model = load(FILES["classifier"])
    assert_allclose(model.predict_proba(ROWS)[:, 1], [0.5808835996667678, 0.8354759161701623])
    best = model.optimize()
    assert_allclose(best.interval, [0.9362843123405977, 0.988090646587674])
    assert "not risks" in best.message and "not risks" in str(model)
    assert [model.use_front(size).threshold_ for size in (2, 3, 4)] == [0.494, 0.5, 0.44]


def test_the_elm_keeps_its_threshold_and_its_other_networks():
    model = load(FILES["elm"])
    assert_allclose(model.predict_proba(ROWS)[:, 1], [0.5153277970962178, 0.7385819581077625])
    assert (model.threshold_, model.sensitivities_.min()) == pytest.approx((0.4, 0.44))
    assert model.use_front(0.55).sensitivities_.min() == pytest.approx(0.552)


@pytest.mark.filterwarnings("ignore:Column")
def test_format_3_keeps_its_codes_notation_shares_trend_sum_and_notes():
    model = load(FILES["untidy"])
    rows = pd.DataFrame(
        [
            ("01/02/2021", "8:15", "2,5", "B", 0.3, 0.7),
            ("02/01/2024", None, "9999", "new", 0.3, 0.7),
        ],
        columns=["when", "at", "dose", "site", "a", "b"],
    )
    assert_allclose(model.predict(rows), [44.56737304805812, 76.50573315909983])
    assert_allclose(model.predict_interval(rows)[1], [74.45642879109892, 78.50313101996157])
    assert "cluster-robust" in repr(model.coefficient_table())
    assert [model.optimize().x[name] for name in "ab"] == [1, 0]
    assert model.set_aside_ == {"patient": "group"} and "(index 9)" in model.notes_[3]


def test_format_3_keeps_a_law_beyond_its_data():
    assert_allclose(load(FILES["law"]).predict([[200]]), 2000 / 202)


@pytest.mark.filterwarnings("ignore:Column")
def test_an_earlier_file_gains_neither_codes_nor_a_mix_of_levels():
    model = load(FILES["regressor"])
    coded, far = (model.predict(ROWS.assign(size=size)) for size in (99999, 100000))
    assert_allclose(coded, far)
    terms = model.contributions(ROWS.assign(ward=5)).filter(like="ward")
    assert terms.shape[1] and not terms.any(axis=None) and not model.notes_


def fields(value, path=""):
    """The paths of a document's fields, but for those that users' names or the search supply."""
    if isinstance(value, list):
        return {one for entry in value for one in fields(entry, path)}
    if not isinstance(value, dict) or path.endswith(("parameters", "edges", "logbook", "signs")):
        return {path}
    return {one for key, entry in value.items() for one in fields(entry, f"{path}.{key}")}


def test_the_files_have_every_field_that_is_written(trained, bent, dated, tmp_path):
    stored = fields([json.loads(path.read_text()) for path in FILES.values()])
    kinds = ("memetic-multiclass", "memetic-quantity", "adaptive-elm")
    for model, *_ in (*map(trained, kinds), bent, dated):
        save(model, tmp_path / "model.json")
        assert fields(json.loads((tmp_path / "model.json").read_text())) <= stored


def without_defaults(value):
    """Version 2 wrote out the fields that later versions leave at their defaults."""
    if isinstance(value, dict):
        return {
            k: without_defaults(v) for k, v in value.items() if v and (k, v) != ("held", "text")
        }
    return [*map(without_defaults, value)] if isinstance(value, list) else value


@pytest.mark.parametrize("path", FILES.values(), ids=FILES)
def test_nothing_is_lost_on_saving_again(path, tmp_path):
    save(load(path), tmp_path / "model.json")
    before, after = (json.loads(one.read_text()) for one in (path, tmp_path / "model.json"))
    for field in before.keys() - {"version", "written_by", "parameters"}:
        assert without_defaults(after[field]) == without_defaults(before[field])
