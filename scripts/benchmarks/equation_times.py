"""CPU seconds for a default fit on whole tables, and with many classes beside boosting.

For another version's times, run this with that version first on PYTHONPATH and --skip-many.
"""

import argparse
import time
import warnings

from _common import print_table

# isort: split
from _tables import CLASSES, QUANTITIES, load, short_name
from sklearn.ensemble import HistGradientBoostingClassifier

from evoframe import ResponseSurfaceClassifier, ResponseSurfaceRegressor

TRAINING_ROWS = 5_000


def seconds(model, X, y):
    start = time.process_time()
    model.fit(X, y)
    return time.process_time() - start


def table_rows():
    groups = (
        (QUANTITIES["ten"], ResponseSurfaceRegressor),
        (CLASSES["papers"], ResponseSurfaceClassifier),
    )
    for names, estimator in groups:
        for name in names:
            yield short_name(name), f"{seconds(estimator(random_state=0), *load(name)):.2f}"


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


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--skip-many", action="store_true", help="leave out the many classes")
    args = parser.parse_args()
    warnings.simplefilter("ignore")  # about the tables' cells
    print_table(["Table", "Fit, s"], table_rows())
    if not args.skip_many:
        header = ["Classes", "Fit, s", "Boosting, s", "Ratio", "Error", "Boosting's error", "Terms"]
        print_table(header, many_class_rows())
