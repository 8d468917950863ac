"""Checked training data, as every learning problem starts from it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from evoframe._rows import check_table, check_weights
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
        inputs, targets = check_table(X, y)
        weights = check_weights(sample_weight, len(inputs))
        classes = None
        if task == "classification":
            classes, targets = np.unique(targets, return_inverse=True)
            if len(np.unique(targets[weights > 0])) < 2:
                raise ValueError("y holds only one class: give weighted rows of at least two.")
        elif targets.dtype.kind not in "biuf" or not np.isfinite(targets).all():
            raise ValueError("For regression, y must hold finite numbers.")
        if not weights.all():
            inputs, targets, weights = (
                inputs[weights > 0],
                targets[weights > 0],
                weights[weights > 0],
            )
        weights = weights / weights.mean()
        if classes is not None:
            return cls(inputs, targets, weights, classes)
        targets = targets.astype(float)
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
