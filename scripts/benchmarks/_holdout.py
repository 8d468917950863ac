"""Scores on a quarter of the rows held out, for equations and their peers."""

import argparse
import json
import time
import warnings
from pathlib import Path

from _common import seeded

# isort: split
import numpy as np
from _tables import load, short_name
from sklearn.base import is_classifier
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import ShuffleSplit, StratifiedShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler


def encoded(model):
    """Give a peer imputed and scaled numbers, and one-hot categories with blank as a level."""
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    levels = make_pipeline(
        FunctionTransformer(lambda X: X.astype(object).fillna("").astype(str)),
        OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    columns = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        (levels, make_column_selector(dtype_exclude="number")),
    )
    return make_pipeline(columns, model)


def split_scores(model, X, y, number, seed):
    """Fit on the split of that number, and return what was measured."""
    splitter = StratifiedShuffleSplit if is_classifier(model) else ShuffleSplit
    train, test = [*splitter(number + 1, test_size=0.25, random_state=seed).split(X, y)][-1]
    model, start = seeded(model, number), time.process_time()
    with warnings.catch_warnings(action="ignore"):  # unseen levels, and inputs held at an edge
        model.fit(X.iloc[train], y.iloc[train])
        scores = {"seconds": time.process_time() - start, "terms": getattr(model, "n_terms_", None)}
        X, y = X.iloc[test], y.iloc[test].to_numpy()
        if not is_classifier(model):
            return scores | {"squares": np.mean((model.predict(X) - y) ** 2)}
        has_odds = hasattr(model, "predict_proba")  # an SVM has none
        ranks = model.predict_proba(X)[:, 1] if has_odds else model.decision_function(X)
        auc = roc_auc_score(y == model.classes_[1], ranks)
        return scores | {"error": np.mean(model.predict(X) != y), "auc": auc}


def mean_scores(label, model, name, splits, seed, cache=None):
    """Means over the first so many splits of a table. A `cache` folder keeps each split's."""
    table, rows = None, []
    for number in range(splits):
        path = cache and cache / f"{label}-{short_name(name)}-{seed}-{number}.json"
        if path and path.exists():
            rows.append(json.loads(path.read_text()))
            continue
        table = table or load(name)
        rows.append(split_scores(model, *table, number, seed))
        if path:
            cache.mkdir(exist_ok=True)
            path.write_text(json.dumps(rows[-1]))
    return {key: np.array([row[key] for row in rows], dtype=float).mean() for key in rows[0]}


def parse_arguments(description, groups, models, usual, splits):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--groups", nargs="+", choices=groups, default=[*groups])
    parser.add_argument("--models", nargs="+", choices=models, default=usual)
    parser.add_argument("--splits", type=int, default=splits, help="use only the first so many")
    parser.add_argument("--seed", type=int, default=0, help="of the splits")
    parser.add_argument("--cache", type=Path, help="a folder that keeps scores for the next run")
    return parser.parse_args()
