"""Checks on what comes with each row of a table."""

import numpy as np
from numpy.typing import ArrayLike


def check_labels(values: ArrayLike, name: str) -> np.ndarray:
    """Return `values` as a vector in which none is missing."""
    labels = np.asarray(values)
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    if labels.ndim != 1 or not labels.size:
        raise ValueError(f"{name} has shape {labels.shape}: give one label for each row.")
    try:
        missing = (labels != labels).any() or (labels.dtype == object and None in labels)
    except TypeError:  # pandas' NA has no truth value
        missing = True
    if missing:
        raise ValueError(f"{name} has missing labels: leave those rows out.")
    return labels


def check_weights(sample_weight: ArrayLike | None, n_rows: int) -> np.ndarray:
    """Return one weight for each row, all ones if none are given."""
    if sample_weight is None:
        return np.ones(n_rows)
    weights = np.asarray(sample_weight, dtype=float)
    if weights.shape != (n_rows,):
        raise ValueError(
            f"sample_weight has shape {weights.shape}: give one weight for each of {n_rows} rows."
        )
    if not np.isfinite(weights).all() or (weights < 0).any():
        raise ValueError("sample_weight must hold finite numbers, none of them negative.")
    if not weights.any():
        raise ValueError("Every sample weight is zero: give some row a positive weight.")
    return weights
