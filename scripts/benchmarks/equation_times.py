"""CPU seconds for a default fit: on ten tables, on a large one, and with many classes."""

import argparse
import resource
import time
import warnings

from _common import print_table

# isort: split
import numpy as np
from _holdout import encoded
from _tables import QUANTITIES, load, short_name
from scipy.stats import gmean
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestRegressor

from evoframe import ResponseSurfaceClassifier, ResponseSurfaceRegressor

TRAINING_ROWS = 5_000


def seconds(model, X, y):
    start = time.process_time()
    model.fit(X, y)
    return time.process_time() - start


def table_rows():
    ratios = []
    for name in QUANTITIES["ten"]:
        X, y = load(name)
        models = ResponseSurfaceRegressor(random_state=0), encoded(RandomForestRegressor())
        ours, theirs = (seconds(model, X, y) for model in models)
        ratios.append(ours / theirs)
        yield short_name(name), f"{ours:.2f}", f"{theirs:.2f}", f"{ratios[-1]:.2f}"
    yield "Geometric mean", "", "", f"{gmean(ratios):.2f}"


def large_rows():
    """Run it first or alone: the peak is the whole process's."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100_000, 30))
    y = X[:, 0] * X[:, 5] - X[:, 9] + rng.logistic(size=len(X)) > 0
    ours = seconds(model := ResponseSurfaceClassifier(random_state=0), X, y)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    theirs = seconds(HistGradientBoostingClassifier(early_stopping=False), X, y)
    yield f"{ours:.2f}", f"{theirs:.2f}", f"{ours / theirs:.2f}", f"{peak:.3f}", model.terms_


def many_class_rows():
    X, y = load("keel/letter", most_rows=20_000)
    for n_classes in (18, 26):
        rows = y.index[y.isin(sorted(set(y))[:n_classes])]
        train, test = rows[:TRAINING_ROWS], rows[TRAINING_ROWS:]
        models = (
            ResponseSurfaceClassifier(random_state=0),
            HistGradientBoostingClassifier(random_state=0),
        )
        ours, theirs = (seconds(model, X.loc[train], y.loc[train]) for model in models)
        errors = (f"{1 - model.score(X.loc[test], y.loc[test]):.3f}" for model in models)
        yield (
            n_classes,
            f"{ours:.1f}",
            f"{theirs:.1f}",
            f"{ours / theirs:.1f}×",
            *errors,
            models[0].n_terms_,
        )


WORKS = {
    "large": (["100,000 × 30, s", "Boosting, s", "Ratio", "Peak, GiB", "Terms"], large_rows),
    "tables": (["Table", "Fit, s", "Forest, s", "Ratio"], table_rows),
    "classes": (
        ["Classes", "Fit, s", "Boosting, s", "Ratio", "Error", "Boosting's error", "Terms"],
        many_class_rows,
    ),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", nargs="+", choices=WORKS, default=[*WORKS])
    warnings.simplefilter("ignore")  # about the tables' cells
    for header, rows in map(WORKS.get, parser.parse_args().work):
        print_table(header, rows())
