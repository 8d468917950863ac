"""The default equation on curved boundaries, a planted polynomial, designs and far inputs."""

import warnings
from itertools import product

from _common import print_table

# isort: split
import numpy as np
from _planted import planted, recovery
from _tables import QUANTITIES, load, short_name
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


def design_row(noise):
    """R² against the true quadratic, on a central composite design of 20 runs."""
    axes = 1.68 * np.eye(3)
    X = np.array([*product([-1, 1], repeat=3), *axes, *-axes, *np.zeros((6, 3))])
    a, b, c = X.T
    mean = 80 + 2 * a + 3 * b + c - 2 * a**2 - 2 * b**2 - 1.5 * c**2 + 2 * a * b - 2.5 * b * c
    scores = []
    for seed in SEEDS:
        y = mean + np.random.default_rng(seed).normal(0, noise, len(X))
        settings = {}, {"degree": 2, "full_degree": 2}
        models = (ResponseSurfaceRegressor(random_state=seed, **one) for one in settings)
        scores.append([model.fit(X, y).score(X, mean) for model in models])
    return noise, *(f"{score:.3f}" for score in np.mean(scores, axis=0))


def far_row(name):
    """How many target ranges a prediction leaves that range by, with one input ten ranges out."""
    X, y = load(name)
    model, worst = ResponseSurfaceRegressor(random_state=0).fit(X, y), 0
    for column, side in product(X.select_dtypes("number"), (-1, 1)):
        edge = X[column].max() if side > 0 else X[column].min()
        far = X.assign(**{column: edge + side * 10 * (X[column].max() - X[column].min())})
        predictions = model.predict(far)
        worst = max(worst, predictions.max() - y.max(), y.min() - predictions.min())
    return short_name(name), f"{worst / np.ptp(y):.2f}"


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "Column|The prediction")  # that it is held at an edge
    print_table(["500 training rows", "Surface error", "RBF SVM error"], map(curve_row, CURVES))
    print_table(
        ["2,000 × 25", "All three terms found", "Spurious, mean", "Spurious, most"],
        map(planted_row, (ResponseSurfaceClassifier, ResponseSurfaceRegressor)),
    )
    print_table(["Noise", "Default's R²", "Full quadratic's R²"], map(design_row, (1.2, 2.5)))
    print_table(["Table", "Ranges beyond the target's"], map(far_row, QUANTITIES["ten"]))
