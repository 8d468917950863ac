"""A table with a known polynomial: a product with no main effects, a square and a linear term."""

import numpy as np


def planted(rows, inputs, seed=0):
    """Return inputs and the polynomial plus logistic noise, whose sign is the class."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, inputs))
    signal = 2 * X[:, 3] * X[:, 7] + 1.5 * X[:, 11] ** 2 - X[:, 20] - 1
    return X, signal + rng.logistic(size=rows)


def recovery(model):
    """Count the planted terms that a fitted surface has, and its others but for the constant."""
    names = {"x3·x7", "x11²", "x20"}
    found = len(names & set(model.terms_))
    return found, model.n_terms_ - 1 - found
