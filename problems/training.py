"""Checked training data, as every learning problem starts from it."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import brentq
from scipy.special import softmax

from evoframe._support.annotations import Array, check_value
from evoframe._support.validation import check_labels, check_weights

Task = Literal["classification", "regression"]

_SHARPNESS = (1e-3, 1e4)


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """Numeric rows with their targets and weights.

    For classification, `y` holds positions in `classes`. For regression it is standardised, and
    ``y * spread + centre`` is the user's. Rows of weight zero are left out; weights average one.
    `groups`, if given, numbers from 0 the sets of rows that belong together, such as a patient's.
    """

    X: Array
    y: Array
    weights: Array
    classes: Array | None
    centre: float = 0.0
    spread: float = 1.0
    groups: Array | None = None

    @classmethod
    def checked(
        cls,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None,
        task: Task = "classification",
        groups: ArrayLike | None = None,
    ) -> Self:
        """Take a user's data, or say what is wrong with it."""
        check_value("task", task, Task)
        inputs, targets = _numbers(X), check_labels(y, "y")
        if len(targets) != len(inputs):
            raise ValueError(f"X has {len(inputs)} rows and y {len(targets)}: give one label each.")
        weights = check_weights(sample_weight, len(inputs))
        classes = None
        if task == "classification":
            if targets.dtype.kind == "f" and (targets % 1).any():
                raise ValueError("y holds fractions, as a quantity does: give class labels.")
            classes, targets = np.unique(targets, return_inverse=True)
            if len(np.unique(targets[weights > 0])) < 2:
                raise ValueError("y holds only one class: give rows of at least two classes.")
        elif targets.dtype.kind not in "biuf" or not np.isfinite(targets).all():
            raise ValueError("For regression, y must hold finite numbers.")
        if groups is not None and np.shape(groups) != weights.shape:
            raise ValueError(f"groups must hold one label for each of the {len(inputs)} rows.")
        labels = None if groups is None else np.asarray(groups)
        data = cls(inputs, targets, weights, classes, groups=labels)
        data = data[slice(None) if weights.all() else weights > 0]
        data = data.weighted(data.weights / weights.max())  # or a sum of huge weights overflows
        if classes is not None:
            return data
        values = data.y.astype(float)
        centre = float(np.average(values, weights=data.weights) if np.ptp(values) else values[0])
        spread = float(np.average((values - centre) ** 2, weights=data.weights) ** 0.5) or 1.0
        return replace(data, y=(values - centre) / spread, centre=centre, spread=spread)

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: Array | slice) -> Self:
        some = replace(self, X=self.X[rows], y=self.y[rows], weights=self.weights[rows])
        if self.groups is None:
            return some
        return replace(some, groups=np.unique(self.groups[rows], return_inverse=True)[1])

    def weighted(self, weights: Array) -> Self:
        """Return the same rows with other weights, scaled to a mean of 1."""
        return replace(self, weights=weights / weights.mean())

    @property
    def n_equations(self) -> int:
        """One for regression and for two classes, else one for each class."""
        return 1 if self.classes is None or len(self.classes) == 2 else len(self.classes)

    def subsample(self, size: int, seed: int) -> Self:
        """Return about `size` rows, or all if there are no more."""
        return self.stratified_sample(size, np.random.default_rng(seed))[1]

    def stratified_sample(self, size: int, rng: np.random.Generator) -> tuple[Array | slice, Self]:
        """Return the numbers of up to about `size` rows, and those rows.

        Small classes get more rows than their share, at a lower weight.
        """
        if len(self) <= size:
            return slice(None), self
        strata = np.zeros(len(self), dtype=np.intp) if self.classes is None else self.y
        classes = shuffled_classes(strata, rng)
        roots = np.sqrt([len(members) for members in classes])
        quotas = np.ceil(size * roots / roots.sum()).astype(int)
        rows = np.sort(np.concatenate([own[:n] for own, n in zip(classes, quotas, strict=True)]))
        drawn, weights, totals = strata[rows], self.weights[rows], np.bincount(strata, self.weights)
        return rows, self[rows].weighted(
            weights * totals[drawn] / np.bincount(drawn, weights)[drawn]
        )


def _numbers(X: ArrayLike) -> Array:
    try:
        inputs = np.asarray(X, dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"X must be a table of numbers: {error}. Encode it first, or use an estimator."
        ) from error
    if inputs.ndim != 2 or not inputs.size:
        raise ValueError(f"X has shape {inputs.shape}: give a table of rows and inputs.")
    if not np.isfinite(inputs).all():
        raise ValueError("X has missing or infinite values. Fill them first, or use an estimator.")
    return inputs


def shuffled_classes(codes: Array, rng: np.random.Generator) -> list[Array]:
    """Return the row numbers of each class that is present, in random order."""
    order = rng.permutation(len(codes))
    order = order[np.argsort(codes[order], kind="stable")]
    return np.split(order, np.flatnonzero(np.diff(codes[order])) + 1)


def sharpness(scores: Array, codes: Array, weights: Array | None) -> float:
    """The positive multiple of `scores` (rows, classes) whose softmax has the least log loss."""
    # As in Platt's scaling, labels fall short of certainty, or separable classes ask for infinity.
    doubt = 1 / (len(codes) + 2)
    labels = (1 - doubt) * np.eye(scores.shape[1])[codes] + doubt / scores.shape[1]

    def slope(factor: float) -> float:
        excess = softmax(factor * scores, axis=1) - labels
        return np.average((excess * scores).sum(axis=1), weights=weights)

    low, high = _SHARPNESS
    return low if slope(low) >= 0 else high if slope(high) <= 0 else brentq(slope, low, high)
