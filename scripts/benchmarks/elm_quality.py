"""C and S² by cross-validation, for our ELMs and their peers.

By default it makes ten folds of the ELM paper's six sets. With --others it makes five folds, from
three seeds, of sixteen other tables. Predictions are pooled over the folds. "Search" is the C − S²
that a search reached by its own measure, on the training rows. IntelELM takes minutes, so it runs
only when named in --models.
"""

import argparse
import time
import warnings

from _common import print_table, seeded

# isort: split
import numpy as np
from _elm_data import OTHERS, SETS, numbered
from _intelelm import run_intelelm
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC

from evoframe import EvolutionaryELMClassifier
from evoframe.estimators import TableEncoder
from evoframe.metrics import minimum_sensitivity, sensitivity_dispersion
from evoframe.study.baselines import PlainELM, encoded


def random_search(method, budget):
    """A first population as large as the method's whole budget, and no generation after it."""
    return EvolutionaryELMClassifier(method, population_size=budget, generations=0)


MODELS = {
    "adaptive": EvolutionaryELMClassifier(),
    "adaptive-random": random_search("adaptive", 12 * 6),
    "adaptive-worst-class": EvolutionaryELMClassifier(objective="minimum_sensitivity"),
    "paper": EvolutionaryELMClassifier("paper"),
    "paper-random": random_search("paper", 50 * 51),
    "unevolved": PlainELM(),
    "mlp": encoded(MLPClassifier()),
    "forest": encoded(RandomForestClassifier()),
    "svm": encoded(SVC()),
    "svm-balanced": encoded(SVC(class_weight="balanced")),
    "logistic": encoded(LogisticRegression(max_iter=1000)),
    "logistic-balanced": encoded(LogisticRegression(max_iter=1000, class_weight="balanced")),
}


def fold_results(name, X, y, folds, seed):
    """Yield each fold's predictions, CPU seconds of fitting, and the search's own objective."""
    if name == "intelelm":
        splits = []
        for train, test in folds:
            encode = TableEncoder("range").fit(X.iloc[train]).transform
            splits.append((encode(X.iloc[train]), y[train], encode(X.iloc[test])))
        for seconds, _, predicted in run_intelelm(splits, population_size=30, generations=30):
            yield predicted, seconds, np.nan
        return
    for number, (train, test) in enumerate(folds, seed * len(folds)):
        start = time.process_time()
        model = seeded(MODELS[name], number).fit(X.iloc[train], y[train])
        seconds = time.process_time() - start
        reached = model.logbook_[-1]["best"] if hasattr(model, "logbook_") else np.nan
        yield model.predict(X.iloc[test]), seconds, reached


def cross_validate(name, X, y, n_folds, seed):
    folds = list(StratifiedKFold(n_folds, shuffle=True, random_state=seed).split(X, y))
    predictions, seconds, reached = zip(*fold_results(name, X, y, folds, seed), strict=True)
    truth, predicted = y[np.concatenate([test for _, test in folds])], np.concatenate(predictions)
    accuracy, dispersion = np.mean(truth == predicted), sensitivity_dispersion(truth, predicted)
    worst = minimum_sensitivity(truth, predicted)
    return accuracy, dispersion, accuracy - dispersion, worst, np.mean(reached), np.mean(seconds)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=[*MODELS, "intelelm"], default=[*MODELS])
    parser.add_argument("--sets", nargs="+")
    parser.add_argument("--others", action="store_true")
    parser.add_argument("--seed", type=int, default=0, help="of the folds")
    args = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    warnings.filterwarnings("ignore", "The least populated class|The model all but abandons|Column")
    sets, n_folds, n_seeds = (OTHERS, 5, 3) if args.others else (SETS, 10, 1)
    tables = {name: numbered(name) for name in args.sets or sets}
    seeds, fair = range(args.seed, args.seed + n_seeds), {}

    def row(name):
        runs = [
            [cross_validate(name, *t, n_folds, seed) for seed in seeds] for t in tables.values()
        ]
        by_set = np.mean(runs, axis=1)
        fair[name] = by_set[:, 2]
        lead = fair[name] - fair[args.models[0]]
        *figures, seconds = by_set.mean(axis=0)
        return (
            name,
            *("" if np.isnan(figure) else f"{figure:.4f}" for figure in figures),
            f"{seconds:.2f}",
            f"{lead.mean():+.4f} ± {lead.std() / max(len(lead) - 1, 1) ** 0.5:.4f}",
            *(f"{accuracy:.4f} / {dispersion:.4f}" for accuracy, dispersion in by_set[:, :2]),
        )

    header = [
        "Model",
        "C",
        "S²",
        "C − S²",
        "Worst class",
        "Search",
        "Fit, s",
        "Lead over the first",
    ]
    print_table([*header, *tables], map(row, args.models))


if __name__ == "__main__":
    main()
