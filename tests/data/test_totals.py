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
    for _ in range(100):
        n = rng.integers(8, 60)
        table = pd.DataFrame(
            {
                "kind": rng.choice(["a", "b", "rare", None], n, p=[0.5, 0.4, 0.05, 0.05]),
                "count": rng.poisson(rng.choice([0.5, 3, 30]), n),
                "size": rng.lognormal(2, 1.5, n).round(rng.integers(3)),
            }
        )
        assert len(read(table)) == n


def test_a_doubtful_total_stays_with_a_warning(heard):
    table, said = heard(read, pd.DataFrame({"city": ["Ulm", "Gap", "Ayr"], "n": [37, 58, 95]}))
    assert len(table) == 3 and "Line 4 may sum up" in said
