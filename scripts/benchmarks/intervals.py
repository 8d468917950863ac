"""How often 90% prediction intervals cover the target on real tables, beside two rivals.

Every row is predicted once, in three-fold cross-validation. It takes about two CPU minutes.
"""

import warnings

from _common import print_table

# isort: split
import numpy as np
from _tables import QUANTITIES, load, short_name
from scipy.special import ndtri
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.model_selection import KFold

from evoframe import ResponseSurfaceRegressor
from evoframe.estimators import TableEncoder

LEVEL = 0.9
MOST_ROWS = 1_200
TABLES = [
    *(name for name in QUANTITIES["unseen"] if not name.startswith("uci/")),
    "AER/TeachingRatings eval prof",
    "AER/PhDPublications articles",
    "AER/Guns violent state murder robbery",
    "carData/Leinhardt infant",
    "datasets/ChickWeight weight Chick",
    "datasets/warpbreaks breaks",
    "Ecdat/Mroz income",
    "MASS/cats Hwt",
    "MASS/mcycle accel",
    "mosaicData/Galton height family",
    "mosaicData/RailTrail volume",
    "openintro/babies bwt case",
]


def intervals(X, y, new):
    """Each method's lows and highs for the new rows."""
    model = ResponseSurfaceRegressor(random_state=0).fit(X, y)
    reach = ndtri((1 + LEVEL) / 2) * np.std(y - model.predict(X), ddof=model.n_terms_)
    encoder = TableEncoder().fit(X)
    boosted = [
        HistGradientBoostingRegressor(loss="quantile", quantile=quantile, random_state=0)
        .fit(encoder.transform(X), y)
        .predict(encoder.transform(new))
        for quantile in ((1 - LEVEL) / 2, (1 + LEVEL) / 2)
    ]
    constant = model.predict(new)[:, None] + [-reach, reach]
    return model.predict_interval(new, LEVEL), constant, np.sort(np.column_stack(boosted))


def measure(name):
    """The rows, three coverages, and the two rivals' interval scores over ours."""
    X, y = load(name, MOST_ROWS)
    y, ends = y.to_numpy(dtype=float), np.empty((3, len(y), 2))
    for train, test in KFold(3, shuffle=True, random_state=0).split(X):
        ends[:, test] = intervals(X.iloc[train], y[train], X.iloc[test])
    low, high = ends[..., 0], ends[..., 1]
    misses = np.maximum(low - y, 0) + np.maximum(y - high, 0)
    scores = (high - low + 2 / (1 - LEVEL) * misses).mean(axis=1)
    return len(y), *(misses == 0).mean(axis=1), *(scores[1:] / scores[0])


def rows():
    found = []
    for name in TABLES:
        n_rows, *figures = measure(name)
        found.append(figures)
        yield short_name(name), f"{n_rows:,}", *(f"{one:.2f}" for one in figures)
    coverages, ratios = np.hsplit(np.array(found), [3])
    means = *coverages.mean(axis=0), *np.exp(np.log(ratios).mean(axis=0))
    yield "Mean", "", *(f"{one:.3f}" for one in means)
    yield "Lowest", "", *(f"{one:.3f}" for one in np.min(found, axis=0))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    rivals = "Constant width", "Boosting"
    print_table(["Table", "Rows", "Coverage", *rivals, *(f"Score: {r}" for r in rivals)], rows())
