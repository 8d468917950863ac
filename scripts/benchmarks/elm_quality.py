"""C and S² by tenfold cross-validation on the ELM paper's six sets, for our ELMs and their peers.

Predictions are pooled over the folds. "Search" is the C − S² that a search reached by its own
measure, on the training rows. IntelELM takes minutes, so it runs only when named in --models.
"""

import argparse
import warnings

from _common import print_table, seeded, timed

# isort: split
import numpy as np
from _elm_data import SETS, numbered
from _intelelm import run_intelelm
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC

from evoframe import EvolutionaryELMClassifier
from evoframe.estimators import TableEncoder
from evoframe.metrics import sensitivity_dispersion
from evoframe.problems import AdaptiveELMProblem, ELMProblem
from evoframe.study.baselines import PlainELM, encoded


def random_search(method, problem):
    """A first population as large as the method's whole budget, and no generation after it."""
    budget = problem.population_size * (problem.generations + 1)
    return EvolutionaryELMClassifier(method, population_size=budget, generations=0)


MODELS = {
    "adaptive": EvolutionaryELMClassifier(),
    "adaptive-random": random_search("adaptive", AdaptiveELMProblem),
    "paper": EvolutionaryELMClassifier("paper"),
    "paper-random": random_search("paper", ELMProblem),
    "unevolved": PlainELM(),
    "mlp": encoded(MLPClassifier()),
    "forest": encoded(RandomForestClassifier()),
    "svm": encoded(SVC()),
    "svm-balanced": encoded(SVC(class_weight="balanced")),
    "logistic": encoded(LogisticRegression(max_iter=1000)),
    "logistic-balanced": encoded(LogisticRegression(max_iter=1000, class_weight="balanced")),
}


def fold_results(name, X, y, folds):
    """Yield each fold's predictions, seconds of fitting, and the search's own objective."""
    if name == "intelelm":
        splits = []
        for train, test in folds:
            encode = TableEncoder("range").fit(X.iloc[train]).transform
            splits.append((encode(X.iloc[train]), y[train], encode(X.iloc[test])))
        for seconds, _, predicted in run_intelelm(splits, population_size=30, generations=30):
            yield predicted, seconds, np.nan
        return
    for number, (train, test) in enumerate(folds):
        seconds, model = timed(seeded(MODELS[name], number).fit, X.iloc[train], y[train])
        reached = model.logbook_[-1]["best"] if hasattr(model, "logbook_") else np.nan
        yield model.predict(X.iloc[test]), seconds, reached


def cross_validate(name, X, y, seed):
    folds = list(StratifiedKFold(10, shuffle=True, random_state=seed).split(X, y))
    predictions, seconds, reached = zip(*fold_results(name, X, y, folds), strict=True)
    truth, predicted = y[np.concatenate([test for _, test in folds])], np.concatenate(predictions)
    accuracy, dispersion = np.mean(truth == predicted), sensitivity_dispersion(truth, predicted)
    return accuracy, dispersion, np.mean(reached), np.mean(seconds)


def row(name, tables, seed):
    by_set = np.array([cross_validate(name, X, y, seed) for X, y in tables])
    c, s2, reached, seconds = by_set.mean(axis=0)
    search = "" if np.isnan(reached) else f"{reached:.3f}"
    pairs = (f"{accuracy:.3f} / {dispersion:.3f}" for accuracy, dispersion in by_set[:, :2])
    return name, f"{c:.3f}", f"{s2:.3f}", f"{c - s2:.3f}", search, f"{seconds:.2f}", *pairs


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=[*MODELS, "intelelm"], default=[*MODELS])
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--seed", type=int, default=0, help="of the folds")
    args = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    warnings.filterwarnings("ignore", "The least populated class")  # glass has one of nine rows
    tables = [numbered(name) for name in args.sets]
    print_table(
        ["Model", "C", "S²", "C − S²", "Search", "Fit, s", *args.sets],
        (row(name, tables, args.seed) for name in args.models),
    )


if __name__ == "__main__":
    main()
