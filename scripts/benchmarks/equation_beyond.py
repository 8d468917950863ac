"""The default regressor beyond its rows: laws, the edges of tables, and forecasts.

docs/results/equations.md has the protocols. "greedy" is the first model, before any evolution.
"""

import argparse
import time
import warnings

from _common import print_table

# isort: split
import numpy as np
import pandas as pd
import sympy
from _holdout import encoded
from _tables import QUANTITIES, data_file, load, short_name
from scipy.stats import gmean
from sklearn.linear_model import RidgeCV
from sklearn.metrics import r2_score, root_mean_squared_error

from evoframe import ResponseSurfaceRegressor

SETTINGS = {
    "default": {},
    "greedy": {"population_size": 1, "generations": 0},
    "held": {"extrapolate": False},
    "followed": {"extrapolate": True},
}
EDGE_ROWS = 1_500


def fitted(label, X, y):
    return ResponseSurfaceRegressor(random_state=0, **SETTINGS[label]).fit(X, y)


def law_tables(every):
    """Noisy rows from the lower 60% of each range, and clean rows with an input beyond that."""
    for at, law in pd.read_csv(data_file("laws.tsv"), sep="\t")[::every].iterrows():
        names, *ends = zip(*(one.split(":") for one in law["variables"].split()), strict=True)
        low, high = np.array(ends, dtype=float)
        symbols = {name: sympy.Symbol(name) for name in names}
        formula = sympy.parse_expr(law["formula"], symbols | {"arcsin": sympy.asin})
        function, rng = sympy.lambdify([*symbols.values()], formula), np.random.default_rng(at)
        inner, outer = rng.uniform(0, 0.6, (300, len(names))), rng.random((1000, len(names)))
        X, far = (
            pd.DataFrame(low + shares * (high - low), columns=names)
            for shares in (inner, outer[outer.max(axis=1) > 0.6])
        )
        y, truth = (function(*table.to_numpy().T) for table in (X, far))
        yield law, X, y + rng.normal(0, 0.01 * y.std(), len(y)), far, truth


def law_row(label, every):
    found = []
    for _, X, y, far, truth in law_tables(every):
        start, model = time.process_time(), fitted(label, X, y)
        found.append((time.process_time() - start, r2_score(truth, model.predict(far)) >= 0.99))
    seconds, share = np.mean(found, axis=0)
    return label, f"{share:.2f}", f"{seconds:.2f}"


def edge_splits(group):
    """The highest and the lowest fifth of the input that goes most with the target."""
    for name in QUANTITIES[group]:
        X, y = (part.iloc[:EDGE_ROWS] for part in load(name))
        numbers = X.select_dtypes("number")
        numbers = numbers.loc[:, numbers.nunique() > 10]
        if numbers.empty:
            continue
        column = numbers.corrwith(y, method="spearman").abs().idxmax()
        order, cut = np.argsort(X[column].to_numpy(), kind="stable"), int(0.8 * len(y))
        for side, rows in (("high", order), ("low", order[::-1])):
            train, test = ((X.iloc[part], y.iloc[part]) for part in (rows[:cut], rows[cut:]))
            ridge = encoded(RidgeCV(np.logspace(-3, 3, 13))).fit(*train)
            yield f"{short_name(name)}, {side}", train, test, ridge.predict(test[0])


def forecast_splits(table):
    """The last fifth of each series, beside last year's season plus the mean yearly change."""
    for name, rows in table.groupby("series", sort=False):
        X, y, cut = rows[["date"]], rows["value"].to_numpy(), int(0.8 * len(rows))
        period = round(365.25 / X["date"].diff().mean().days)
        years, season = np.divmod(np.arange(len(y) - cut), period)
        change = np.mean(y[period:cut] - y[: cut - period])
        yield (
            name,
            (X[:cut], y[:cut]),
            (X[cut:], y[cut:]),
            y[cut - period + season] + change * (years + 1),
        )


def ratio_rows(splits, labels):
    """RMSE over the rival's, and the cover of the 90% interval."""
    found = []
    for name, train, (X, y), rival in splits:
        found.append([])
        for model in (fitted(label, *train) for label in labels):
            low, high = model.predict_interval(X).T
            errors = (root_mean_squared_error(y, one) for one in (model.predict(X), rival))
            found[-1] += [np.divide(*errors), np.mean((low <= y) & (y <= high))]
        yield name, *(f"{one:.2f}" for one in found[-1])
    ratios, covers = np.array(found)[:, ::2], np.array(found)[:, 1::2]
    for name, *ends in [
        ("Mean", gmean(ratios), covers.mean(axis=0)),
        ("Worst", ratios.max(axis=0), covers.min(axis=0)),
    ]:
        yield name, *(f"{one:.3f}" for one in np.ravel(ends, "F"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    works = ["laws", "edges", "forecasts"]
    parser.add_argument("--work", nargs="+", choices=works, default=works)
    parser.add_argument("--models", nargs="+", choices=SETTINGS, default=["default"])
    parser.add_argument("--every", type=int, default=1, help="use only every so many laws")
    parser.add_argument("--group", choices=QUANTITIES, default="ten", help="of tables, for edges")
    args = parser.parse_args()
    warnings.simplefilter("ignore")  # that inputs are held
    header = [cell for label in args.models for cell in (label, "cover")]
    if "laws" in args.work:
        print_table(["Laws", "Found", "Fit, s"], (law_row(one, args.every) for one in args.models))
    if "edges" in args.work:
        print_table(["Edges", *header], ratio_rows(edge_splits(args.group), args.models))
    if "forecasts" in args.work:
        series = pd.read_csv(data_file("series.csv"), parse_dates=["date"])
        print_table(["Forecasts", *header], ratio_rows(forecast_splits(series), args.models))
