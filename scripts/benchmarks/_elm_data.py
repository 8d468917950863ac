"""The six data sets of the ELM paper."""

import numpy as np

from evoframe import load_dataset
from evoframe.estimators import TableEncoder

SETS = ("haberman", "pima", "german-numeric", "vehicle", "glass", "segmentation")


def numbered(name):
    """Return a set's table, and its classes as 0, 1, 2 …"""
    X, y = load_dataset(name)
    return X, np.unique(y, return_inverse=True)[1]


def scaled(name):
    """Return a whole set with its inputs in [−1, 1], for measurements that test nothing."""
    X, y = numbered(name)
    return TableEncoder("range").fit_transform(X), y
