import io

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from evoframe import read_table

RNG = np.random.default_rng(0)
SALES = pd.DataFrame(
    {
        "region": np.repeat(["north", "south"], 8),
        "shop": np.repeat(list("ABCDE"), [3, 5, 4, 1, 3]),
        "units": RNG.integers(5, 90, 16),
        "margin": RNG.normal(3, 20, 16).round(2),
    }
)


def total(rows, **labels):
    return pd.DataFrame([{**rows[["units", "margin"]].sum().round(2), **labels}])


def grouped(rows, by, label, on_top=False, inner=lambda part: part):
    parts = [
        [inner(part), total(part, **{by: label.format(key)})][:: -1 if on_top else 1]
        for key, part in rows.groupby(by)
    ]
    return pd.concat([piece for pair in parts for piece in pair])


def read(*parts):
    return read_table(io.StringIO(pd.concat(parts)[list(parts[0])].to_csv(index=False)))


GRAND = total(SALES, region="Yhteensä")
MEANS = SALES[["units", "margin"]].mean().round(2)
FORMS = {
    "another language": [SALES, GRAND],
    "no label": [SALES, total(SALES)],
    "on top": [GRAND, SALES],
    "beside text": [SALES, total(SALES, region="合計", shop="all shops")],
    "one column summed": [SALES, GRAND.assign(margin=None)],
    "a sum and a mean": [SALES, GRAND.assign(margin=MEANS["margin"])],
    "a sum of unrounded figures": [SALES, GRAND.assign(units=None, margin=GRAND["margin"] + 0.02)],
    "a total that is out of date": [SALES, total(SALES[:5], region="Total")],
    "means": [SALES, pd.DataFrame([{"region": "Moyenne", **MEANS}])],
    "a total, then means": [SALES, GRAND, pd.DataFrame([{"region": "Moyenne", **MEANS}])],
    "a total, then other statistics": [
        SALES,
        GRAND,
        SALES[["units", "margin"]].agg(["median", "min", "max"]).assign(region=["Q2", "Lo", "Hi"]),
    ],
    "above and below": [GRAND, SALES, GRAND],
    "subtotals at the end": [
        SALES,
        *(total(part, region=f"all {key}") for key, part in SALES.groupby("region")),
        GRAND,
    ],
    "one group's subtotal": [SALES[:3], SALES[3:8], total(SALES[3:8], shop="B all"), SALES[8:]],
    "subtotals": [grouped(SALES, "shop", "{} Ergebnis")],
    "unlabelled subtotals": [grouped(SALES, "shop", "")],
    "subtotals of one name": [grouped(SALES, "shop", "Subtotal"), GRAND],
    "subtotals above": [grouped(SALES, "shop", "{} all", on_top=True), GRAND],
    "subtotals below a total": [GRAND, grouped(SALES, "shop", "{} all")],
    "three levels": [
        grouped(SALES, "region", "{} all", inner=lambda part: grouped(part, "shop", "{} all")),
        GRAND,
    ],
}


@pytest.mark.parametrize("form", FORMS)
def test_totals_are_skipped_and_named(form, heard):
    table, said = heard(read, SALES[:0], *FORMS[form])
    assert_frame_equal(table, read(SALES))
    assert "Skipped line" in said and "a total" in said


def test_totals_are_found_among_rows_that_each_have_a_name(heard):
    names = [f"place {letter}" for letter in "abcdefghijklmnopqrstuv"]
    parts = pd.concat([GRAND, grouped(SALES, "shop", "")])[["units", "margin"]]
    table, _ = heard(read, parts.assign(place=names))
    assert table["units"].tolist() == SALES["units"].tolist()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "columns",
    [
        {"x": [1, 2, 3], "y": [2, 4, 6], "z": [10, 20, 30], "w": [3, 6, 9]},
        {"x": [1, 1, 2, 3, 5, 8, 13, 21], "kind": list("abababab")},
        {"dose": [0, 1, 1, 2, 4, 8], "y": [3.1, 2.5, 4.4, 5.2, 7.9, 9.3]},
        {"x": np.repeat([3.17, 5.21, 9.4, 1.13], 2), "y": np.repeat([71, 15, 33, 90], 2)},
        {"x": [2.31, 4.75, 9.12, 1.07, 4.3125], "kind": list("ababa")},
        {"flag": [0, 0, 0, 0], "kind": ["a", "a", "a", "b"]},
        {"a": [-1, 1, -1, 1, 0], "b": [-1, -1, 1, 1, 0], "run": [*["corner"] * 4, "centre"]},
    ],
)
def test_data_that_happen_to_add_up_stay(columns):
    assert len(read(table := pd.DataFrame(columns))) == len(table)


@pytest.mark.filterwarnings("ignore")
def test_random_tables_keep_their_rows():
    rng = np.random.default_rng(1)
    for _ in range(40):
        n = rng.integers(8, 60)
        table = pd.DataFrame(
            {
                "kind": rng.choice(["a", "b", "rare", None], n, p=[0.5, 0.4, 0.05, 0.05]),
                "count": rng.poisson(rng.choice([0.5, 3, 30]), n),
                "size": rng.lognormal(2, 1.5, n).round(rng.integers(3)),
            }
        )
        assert len(read(table)) == n


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(3))
def test_a_series_beside_its_differences_keeps_its_rows(seed):
    walks = (5 + np.random.default_rng(seed).integers(-2, 3, (60, 2)).cumsum(axis=0) / 10).round(1)
    levels = pd.DataFrame(walks, columns=["u", "v"])
    lags = levels.astype("float32").astype(float)
    table = pd.concat([levels, lags.shift(), lags.diff()], axis=1).set_axis([*"uvabcd"], axis=1)
    assert len(read(table)) == 60


@pytest.mark.parametrize(
    "names", [list("abcdef"), pd.date_range("2024-01-01", periods=6).strftime("%F")]
)
def test_round_figures_in_one_column_show_a_total(names, heard):
    table = pd.DataFrame({"name": [*names, "Razem"], "n": [10, 25, 15, 30, 20, 35, 135]})
    assert heard(read, table)[0]["n"].sum() == 135


@pytest.mark.filterwarnings("ignore")
def test_a_row_that_adds_up_in_one_column_stays_beside_a_true_subtotal():
    rows = [[203.0, 16.31, 20], [65.8, 6.37, 75], [268.8, 22.68, 95]]
    rows += [[94.2, 3.87, 40], [19.8, -25.43, 25], [51.6, 22.65, 65]]
    table = pd.DataFrame(rows, columns=list("uvw")).assign(name=["a", "b", None, "c", "d", "e"])
    assert read(table)["name"].tolist() == list("abcde")


def test_a_doubtful_total_stays_with_a_warning(heard):
    table, said = heard(read, pd.DataFrame({"city": ["Ulm", "Gap", "Ayr"], "n": [37, 58, 95]}))
    assert len(table) == 3 and "Line 4 may sum up" in said


def test_subtotals_that_share_a_label_among_unique_names_are_skipped():
    text = "shop,units\na,10\nb,20\nc,15\nSumma,45\nd,30\ne,25\nf,35\nSumma,90\n"
    with pytest.warns(UserWarning, match="Skipped lines 5, 9"):
        assert read_table(io.StringIO(text))["shop"].tolist() == list("abcdef")
