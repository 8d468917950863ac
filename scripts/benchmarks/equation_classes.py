"""The default classifier's test error and AUC on two-class tables, beside its peers'.

Each table is split ten times, holding out a stratified quarter. "greedy" is the default's first
model, before any evolution. The slow peers run only if named: --models l1-degree-2 gplearn
"""

from _common import print_table

# isort: split
import numpy as np
from _holdout import encoded, mean_scores, parse_arguments
from _tables import CLASSES, short_name
from gplearn.genetic import SymbolicClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures
from sklearn.svm import SVC

from evoframe import ResponseSurfaceClassifier
from evoframe.estimators import TableEncoder

MODELS = {
    "default": ResponseSurfaceClassifier(),
    "greedy": ResponseSurfaceClassifier(population_size=1, generations=0),
    "logistic": encoded(LogisticRegression(C=0.3, max_iter=1000)),
    "forest": encoded(RandomForestClassifier()),
    "svm": encoded(SVC()),
    "l1-degree-2": make_pipeline(
        TableEncoder(),
        PolynomialFeatures(2, include_bias=False),
        LogisticRegressionCV(Cs=10, cv=5, l1_ratios=(1,), solver="liblinear"),
    ),
    "gplearn": make_pipeline(TableEncoder(), SymbolicClassifier(population_size=500)),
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
    args = parse_arguments(__doc__, CLASSES, MODELS, [*MODELS][:5], splits=10)
    for group in args.groups:
        print_table([f"{group}: error, AUC", *args.models], rows(CLASSES[group], args))
