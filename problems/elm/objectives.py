"""How networks are judged: class rates on labelled rows, C against S² or MS, and their front."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Literal, NamedTuple

import moocore
import numpy as np
from numpy.typing import ArrayLike

from evoframe._support.arrays import Array
from evoframe.core import Goal
from evoframe.metrics import _accuracy_and_dispersion
from evoframe.problems.elm.network import Network
from evoframe.problems.training import TrainingSet

Objective = Literal["dispersion", "minimum_sensitivity"]

_LEAST_GAIN = 0.03  # in the worst class rate, from one row of a front to the next


@dataclass(frozen=True, eq=False)
class LabelledRows:
    """Inputs, class numbers and positive weights. Outputs have shape (…, classes, rows)."""

    X: Array
    codes: Array
    weights: Array
    classes: Array
    groups: Array | None = None  # rows with one number are left out together

    @classmethod
    def read(
        cls,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None,
        groups: ArrayLike | None = None,
    ) -> LabelledRows:
        """Check a user's data, and leave out the rows that weigh nothing."""
        data = TrainingSet.checked(X, y, sample_weight, groups=groups)
        assert data.classes is not None
        if data.groups is not None and not data.groups.any():
            raise ValueError("All rows are in one group, so none can be left out. Omit groups.")
        repeated = data.groups is not None and data.groups.max() + 1 < len(data.y)
        return cls(data.X, data.y, data.weights, data.classes, data.groups if repeated else None)

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, which: Array | slice) -> LabelledRows:
        groups = None if self.groups is None else self.groups[which]
        X, codes, weights = self.X[which], self.codes[which], self.weights[which]
        return LabelledRows(X, codes, weights, self.classes, groups)

    @cached_property
    def n_groups(self) -> int:
        """The number of independent observations: of groups, or else of rows."""
        return len(self if self.groups is None else np.unique(self.groups))

    def weighted(self, weights: Array) -> LabelledRows:
        """Return the same rows with other weights, scaled to a mean of 1."""
        return replace(self, weights=weights / weights.mean())

    @cached_property
    def shares(self) -> Array:
        """Each class's share of the weight."""
        return np.bincount(self.codes, self.weights, len(self.classes)) / self.weights.sum()

    @cached_property
    def targets(self) -> Array:
        """The outputs asked for: 1 for a row's own class and 0 for the others."""
        return (np.arange(len(self.classes))[:, None] == self.codes).astype(float)

    def margins(self, outputs: Array) -> Array:
        """How far each row's own class is ahead of its best rival."""
        own = outputs.reshape(*outputs.shape[:-2], -1).take(self._own_cells, axis=-1)
        own -= (outputs + self._without_own).max(axis=-2)
        return own

    def rates(self, hits: Array) -> Array:
        """Each class's weighted mean of `hits`; NaN for a class without rows."""
        # A product for each network, since one for all would round by the size of the batch.
        sums = (hits[..., None, :].astype(float) @ self._membership)[..., 0, :]
        with np.errstate(invalid="ignore"):
            return np.minimum(sums / self._membership.sum(axis=0), 1.0)

    def trade_offs(self, rates: Array) -> Array:
        """Return the non-dominated (C, S²) among networks' class rates, by rising C."""
        # Rounded, because equal counts of hits summed in another order differ in the last bit.
        pairs = np.column_stack(_accuracy_and_dispersion(rates, self.shares)).round(12)
        return np.unique(moocore.filter_dominated(pairs, maximise=[True, False]), axis=0)

    @cached_property
    def _own_cells(self) -> Array:
        return self.codes * len(self) + np.arange(len(self))

    @cached_property
    def _without_own(self) -> Array:
        return np.where(self.targets, -np.inf, 0.0)

    @cached_property
    def _membership(self) -> Array:
        return (self.targets * self.weights).T


def elm_goal(objective: Objective, fairness: float = 1.0) -> Goal:
    """Order by C − fairness·S², or by the mean of C and MS in which MS weighs `fairness`."""
    if objective == "dispersion":
        return Goal((1, -1), names=("C", "S2"), fold=partial(_fold, weight=-fairness, total=1))
    return Goal((1, 1), names=("C", "MS"), fold=partial(_fold, weight=fairness, total=1 + fairness))


def _fold(objectives: Array, weight: float, total: float) -> Array:
    return (objectives[:, 0] + weight * objectives[:, 1]) / total


def objectives_of(rates: Array, shares: Array, objective: Objective) -> Array:
    """Turn class rates of shape (networks, classes) into a pair of objectives for each network."""
    accuracy, second = _accuracy_and_dispersion(rates, shares)
    if objective == "minimum_sensitivity":
        second = np.nanmin(rates, axis=1)
    return np.column_stack([accuracy, second])


class RatedNetwork(NamedTuple):
    """A network with its accuracy C, its dispersion S² and the rate of each class."""

    network: Network
    accuracy: float
    dispersion: float
    rates: Array

    @property
    def minimum_sensitivity(self) -> float:
        """The worst class rate."""
        return float(np.nanmin(self.rates))


class NetworkFront(NamedTuple):
    """Networks by rising worst class rate, which is the answer, and the front of C against S²."""

    rows: list[RatedNetwork]
    chosen: int
    trade_offs: Array


def front_among(
    rates: Array, rows: LabelledRows, network: Callable[[int], Network]
) -> NetworkFront:
    """Pick the front from candidates' class rates on `rows`. The first is the answer, and stays.

    `network` makes the candidate of a given number.
    """
    accuracy, dispersion = _accuracy_and_dispersion(rates, rows.shares)
    # Rounded, because equal counts of hits summed in another order differ in the last bit.
    pairs = np.column_stack([np.nanmin(rates, axis=1), accuracy]).round(12)
    best = np.flatnonzero(moocore.is_nondominated(pairs, maximise=True))
    kept: list[int] = []
    for index in (best := best[pairs[best, 0].argsort()]):
        if not kept or pairs[index, 0] >= pairs[kept[-1], 0] + _LEAST_GAIN or index == best[-1]:
            kept.append(index)
    kept = [0, *(index for index in kept if (pairs[index] != pairs[0]).any())]
    kept.sort(key=lambda index: (pairs[index, 0], -pairs[index, 1]))
    rated = [
        RatedNetwork(network(i), float(accuracy[i]), float(dispersion[i]), rates[i]) for i in kept
    ]
    return NetworkFront(rated, kept.index(0), rows.trade_offs(rates[kept]))
