"""The default response surface on curved boundaries and on a planted polynomial, over ten seeds."""

from _common import print_table

# isort: split
import numpy as np
from _planted import planted, recovery
from sklearn.datasets import make_circles, make_moons
from sklearn.svm import SVC

from evoframe import ResponseSurfaceClassifier, ResponseSurfaceRegressor

SEEDS = range(10)
CURVES = {
    "moons, noise 0.25": lambda seed: make_moons(5500, noise=0.25, random_state=seed),
    "circles, noise 0.2": lambda seed: make_circles(5500, noise=0.2, factor=0.5, random_state=seed),
}


def curve_row(name):
    errors = []
    for seed in SEEDS:
        X, y = CURVES[name](seed)
        models = (ResponseSurfaceClassifier(random_state=seed), SVC())
        errors.append([1 - m.fit(X[:500], y[:500]).score(X[500:], y[500:]) for m in models])
    return name, *(f"{error:.3f}" for error in np.mean(errors, axis=0))


def planted_row(estimator):
    counts = []
    for seed in SEEDS:
        X, y = planted(2000, 25, seed)
        target = y if estimator is ResponseSurfaceRegressor else y > 0
        counts.append(recovery(estimator(random_state=seed).fit(X, target)))
    found, spurious = np.transpose(counts)
    return (
        estimator.__name__,
        f"{(found == 3).sum()} of {len(SEEDS)}",
        spurious.mean(),
        spurious.max(),
    )


if __name__ == "__main__":
    print_table(["500 training rows", "Surface error", "RBF SVM error"], map(curve_row, CURVES))
    print_table(
        ["2,000 × 25", "All three terms found", "Spurious, mean", "Spurious, most"],
        map(planted_row, (ResponseSurfaceClassifier, ResponseSurfaceRegressor)),
    )
