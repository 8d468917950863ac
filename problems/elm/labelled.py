"""The labelled rows that an ELM learns from, and how outputs on them are judged."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import moocore
import numpy as np
from numpy.typing import ArrayLike

from evoframe._support.arrays import Array
from evoframe.metrics import _accuracy_and_dispersion
from evoframe.problems.elm.network import Network
from evoframe.problems.training import TrainingSet, sharpness


@dataclass(frozen=True, eq=False)
class LabelledRows:
    """Inputs, class numbers and positive weights. Outputs have shape (…, classes, rows)."""

    X: Array
    codes: Array
    weights: Array
    classes: Array

    @classmethod
    def read(cls, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None) -> LabelledRows:
        """Check a user's data, and leave out the rows that weigh nothing."""
        data = TrainingSet.checked(X, y, sample_weight)
        assert data.classes is not None
        return cls(data.X, data.y, data.weights, data.classes)

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, which: Array | slice) -> LabelledRows:
        return LabelledRows(self.X[which], self.codes[which], self.weights[which], self.classes)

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
            return np.minimum(sums / self._membership_totals, 1.0)

    def trade_offs(self, rates: Array) -> Array:
        """Return the non-dominated (C, S²) among networks' class rates, by rising C."""
        # Rounded, because equal counts of hits summed in another order differ in the last bit.
        pairs = np.column_stack(_accuracy_and_dispersion(rates, self.shares)).round(12)
        return np.unique(moocore.filter_dominated(pairs, maximise=[True, False]), axis=0)

    def calibrated(self, network: Network, outputs: Array) -> Network:
        """Scale the read-out so that the softmax of `outputs` has the least log loss here."""
        scale = sharpness(outputs.T, self.codes, self.weights)
        return replace(
            network, readout=scale * network.readout, intercept=scale * network.intercept
        )

    @cached_property
    def _own_cells(self) -> Array:
        return self.codes * len(self) + np.arange(len(self))

    @cached_property
    def _without_own(self) -> Array:
        return np.where(self.targets, -np.inf, 0.0)

    @cached_property
    def _membership(self) -> Array:
        return (self.targets * self.weights).T

    @cached_property
    def _membership_totals(self) -> Array:
        return self._membership.sum(axis=0)
