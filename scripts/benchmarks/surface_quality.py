"""Test error, size and fit time on the response-surface paper's ten sets, ours and peers'.

Each set is split ten times, holding out a quarter. "Cost" is the deviance plus the price of the
terms that a memetic search reached on the training rows.
"""

import argparse
import warnings

from _common import print_table, seeded, timed

# isort: split
import numpy as np
from gplearn.genetic import SymbolicClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.model_selection import StratifiedShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures
from sklearn.svm import SVC

from evoframe import ResponseSurfaceClassifier, load_dataset
from evoframe.estimators import TableEncoder
from evoframe.operators import initialization

SETS = "breast-cancer cancer german heart-c heart hepatitis liver pima sick vote".split()  # noqa: SIM905
RANDOM_MODELS = 250  # these take a little longer than the default search


@initialization
def random_models(n, context):
    """Fit random sets of up to 15 terms, three in four of them linear."""
    problem, rng = context.problem, context.rng
    n_inputs = int(context.genome.high[context.genome["factor_1"]].max()) + 1

    def draw():
        degrees = rng.choice([1, 1, 1, 2], rng.integers(1, 16))
        return {(0, tuple(sorted(rng.integers(n_inputs, size=d).tolist()))): 0.0 for d in degrees}

    return np.array([problem.genes(problem.model(draw()).coefficient_of) for _ in range(n)])


def encoded(*steps):
    return make_pipeline(TableEncoder(), *steps)


MODELS = {
    "default": ResponseSurfaceClassifier(),
    "greedy": ResponseSurfaceClassifier(population_size=1, generations=0),
    "random": ResponseSurfaceClassifier(
        population_size=RANDOM_MODELS,
        generations=0,
        parts={"individual": random_models},
    ),
    "logistic": encoded(LogisticRegression(max_iter=1000)),
    "svm": encoded(SVC()),
    "forest": encoded(RandomForestClassifier()),
    "l1-degree-2": encoded(
        PolynomialFeatures(2, include_bias=False),
        LogisticRegressionCV(Cs=10, cv=5, l1_ratios=(1,), solver="liblinear"),
    ),
    "gplearn": encoded(SymbolicClassifier(population_size=500)),
    "paper": ResponseSurfaceClassifier("paper"),
}


def size_of(model):
    """Terms with the constant, or the nodes of gplearn's tree."""
    if hasattr(model, "n_terms_"):
        return model.n_terms_
    if hasattr(model[-1], "coef_"):
        return np.count_nonzero(model[-1].coef_) + 1
    return model[-1]._program.length_ if hasattr(model[-1], "_program") else np.nan


def holdout(model, X, y, args):
    splits = StratifiedShuffleSplit(10, test_size=0.25, random_state=args.seed).split(X, y)
    for number, (train, test) in enumerate(list(splits)[: args.splits]):
        seconds, fitted = timed(seeded(model, number).fit, X.iloc[train], y.iloc[train])
        cost = (
            -fitted.logbook_[-1]["best"] if getattr(fitted, "method", "") == "memetic" else np.nan
        )
        yield 1 - fitted.score(X.iloc[test], y.iloc[test]), size_of(fitted), cost, seconds


def row(name, tables, args):
    by_set = np.array(
        [np.mean(list(holdout(MODELS[name], *table, args)), axis=0) for table in tables]
    )
    error, size, cost, seconds = by_set.mean(axis=0)
    sizes = [f"{value:.1f}".replace("nan", "") for value in (size, np.median(by_set[:, 1]), cost)]
    return name, f"{error:.4f}", *sizes, f"{seconds:.2f}", *(f"{e:.3f}" for e in by_set[:, 0])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=[*MODELS])
    parser.add_argument("--splits", type=int, default=10, help="use only the first so many")
    parser.add_argument("--seed", type=int, default=0, help="of the splits")
    args = parser.parse_args()
    warnings.simplefilter("ignore")  # unseen levels, and peers that stop at their iteration limit
    tables = [load_dataset(name) for name in SETS]
    print_table(
        ["Model", "Error", "Mean size", "Median size", "Cost", "Fit, s", *SETS],
        (row(name, tables, args) for name in args.models),
    )


if __name__ == "__main__":
    main()
