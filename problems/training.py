"""Checked training data, as every learning problem starts from it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from evoframe.core.genome import Array
from evoframe.core.parameters import check_value

Task = Literal["classification", "regression"]


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """Numeric rows with their targets and weights.

    For classification, `y` holds positions in `classes`. For regression it is standardised, and
    ``y * spread + centre`` is the user's. Rows of weight zero are left out; weights average one.
    """

    X: Array
    y: Array
    weights: Array
    classes: Array | None
    centre: float = 0.0
    spread: float = 1.0

    @classmethod
    def checked(
        cls,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None,
        task: Task = "classification",
    ) -> TrainingSet:
        """Take a user's data, or say what is wrong with it."""
        check_value("task", task, Task)
        inputs, targets = _numbers(X, "X"), np.asarray(y)
        if inputs.ndim != 2 or targets.shape != inputs.shape[:1] or len(inputs) < 2:
            raise ValueError(
                f"X must be a table of at least two rows, and y one value for each; their shapes "
                f"are {inputs.shape} and {targets.shape}."
            )
        weights = (
            np.ones(len(inputs))
            if sample_weight is None
            else _numbers(sample_weight, "sample_weight")
        )
        if weights.shape != targets.shape or (weights < 0).any() or not weights.any():
            raise ValueError("sample_weight must be one number ≥ 0 for each row, and not all zero.")
        classes = None
        if task == "classification":
            classes, targets = _coded(targets)
        if not weights.all():
            inputs, targets, weights = (
                inputs[weights > 0],
                targets[weights > 0],
                weights[weights > 0],
            )
        weights = weights / weights.mean()
        if classes is not None:
            return cls(inputs, targets, weights, classes)
        targets = _numbers(targets, "y")
        centre = (
            float(np.average(targets, weights=weights)) if np.ptp(targets) else float(targets[0])
        )
        spread = float(np.average((targets - centre) ** 2, weights=weights) ** 0.5) or 1.0
        return cls(inputs, (targets - centre) / spread, weights, None, centre, spread)

    @property
    def n_equations(self) -> int:
        """One for regression and for two classes, else one for each class."""
        return 1 if self.classes is None or len(self.classes) == 2 else len(self.classes)

    def subsample(self, size: int, seed: int) -> TrainingSet:
        """Return about `size` rows. Small classes keep more than their share, at a lower weight."""
        if len(self.X) <= size:
            return self
        rng = np.random.default_rng(seed)
        strata = np.zeros(len(self.y), dtype=np.intp) if self.classes is None else self.y
        counts = np.bincount(strata)
        quotas = np.maximum(
            counts * size // len(strata), np.minimum(counts, size // (4 * len(counts)) + 1)
        )
        drawn = [
            rng.choice(np.flatnonzero(strata == s), n, replace=False) for s, n in enumerate(quotas)
        ]
        rows = np.sort(np.concatenate(drawn))
        weights = self.weights[rows] * (counts / np.maximum(quotas, 1))[strata[rows]]
        return replace(self, X=self.X[rows], y=self.y[rows], weights=weights / weights.mean())


def _numbers(values: ArrayLike, name: str) -> Array:
    try:
        numbers = np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"{name} must be numeric ({error}). The estimators take a table as it is, and "
            "evoframe.estimators.TableEncoder prepares one for a problem."
        ) from error
    if numbers.size and not np.isfinite([numbers.min(), numbers.max()]).all():
        raise ValueError(
            f"{name} holds missing or infinite values. Fill them in or drop their rows."
        )
    return numbers


def _coded(labels: Array) -> tuple[Array, Array]:
    try:
        if (labels != labels).any():
            raise TypeError("NaN is no label")
        classes, codes = np.unique(labels, return_inverse=True)
    except TypeError as error:
        raise ValueError(
            "y has missing labels, or labels of mixed types. Mend or drop those rows."
        ) from error
    if len(classes) < 2:
        raise ValueError(f"y has only one class, {classes[0]}. A classifier needs at least two.")
    return classes, codes
