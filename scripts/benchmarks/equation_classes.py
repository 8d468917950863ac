"""The default classifier's test error and AUC on two-class tables, beside its peers'.

Each table is split ten times, holding out a stratified quarter. "greedy" is the default's first
model, before any evolution.
"""

from _common import print_table

# isort: split
import numpy as np
from _holdout import encoded, mean_scores, parse_arguments
from _tables import CLASSES, short_name
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

from evoframe import ResponseSurfaceClassifier

MODELS = {
    "default": ResponseSurfaceClassifier(),
    "greedy": ResponseSurfaceClassifier(population_size=1, generations=0),
    "logistic": encoded(LogisticRegression(C=0.3, max_iter=1000)),
    "forest": encoded(RandomForestClassifier()),
}


def rows(tables, args):
    def cells(pairs):
        return (f"{error:.3f}, {auc:.3f}" for error, auc, *_ in pairs)

    found = []
    for name in tables:
        own = (
            mean_scores(label, MODELS[label], name, args.splits, args.seed, args.cache)
            for label in args.models
        )
        found.append([(s["error"], s["auc"], s["terms"], s["seconds"]) for s in own])
        yield short_name(name), *cells(found[-1])
    means = np.mean(found, axis=0)
    yield "Mean", *(f"{error:.4f}, {auc:.4f}" for error, auc, *_ in means)
    yield "Terms", *(f"{one:.1f}".replace("nan", "") for one in means[:, 2])
    yield "Fit, s", *(f"{one:.2f}" for one in means[:, 3])


if __name__ == "__main__":
    args = parse_arguments(__doc__, CLASSES, MODELS, [*MODELS], splits=10)
    for group in args.groups:
        print_table([f"{group}: error, AUC", *args.models], rows(CLASSES[group], args))
