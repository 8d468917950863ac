"""The network that an extreme learning machine yields, and how it is judged on labelled rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Literal, NamedTuple, Self

import moocore
import numpy as np
from numpy.typing import ArrayLike

from evoframe._support.annotations import Array
from evoframe.core import Goal
from evoframe.metrics import _accuracy_and_dispersion
from evoframe.problems.training import TrainingSet

Objective = Literal["dispersion", "minimum_sensitivity"]

_BLOCK_CELLS = 2**18  # of hidden outputs at once, which take 2 MiB
_LEAST_GAIN = 0.03  # in the worst class rate, from one row of a front to the next


@dataclass(frozen=True, eq=False)
class Network:
    """A classifier with one hidden layer of sigmoid units and a linear read-out.

    Attributes
    ----------
    weights : ndarray of shape (inputs, units)
    biases : ndarray of shape (units,)
    readout : ndarray of shape (units, classes)
    intercept : ndarray of shape (classes,)
    classes : ndarray of shape (classes,)
        The label that each output stands for.
    """

    weights: np.ndarray
    biases: np.ndarray
    readout: np.ndarray
    intercept: np.ndarray
    classes: np.ndarray

    def scores(self, X: ArrayLike) -> np.ndarray:
        """Return ``sigmoid(X @ weights + biases) @ readout + intercept``, a column per class."""
        inputs = np.asarray(X)
        if inputs.ndim != 2 or inputs.shape[1] != len(self.weights):
            raise ValueError(
                f"X has shape {inputs.shape}: give a table of {len(self.weights)} columns."
            )
        scores = np.empty((len(inputs), len(self.classes)))
        step = max(256, _BLOCK_CELLS // max(len(self.biases), 1))
        for rows in (slice(start, start + step) for start in range(0, len(inputs), step)):
            scores[rows] = hidden_layer(inputs[rows], self.weights, self.biases) @ self.readout
        scores += self.intercept
        return scores

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the label of the class with the highest score, for each row."""
        return self.classes[self.scores(X).argmax(axis=1)]


def hidden_layer(X: np.ndarray, weights: np.ndarray, biases: np.ndarray) -> np.ndarray:
    """The units' outputs, of shape (rows, units)."""
    drive = X @ weights
    return sigmoid_of_negated(np.subtract(-biases, drive, out=drive))


def sigmoid_of_negated(values: np.ndarray) -> np.ndarray:
    """Overwrite z with 1 / (1 + exp(z)), several times as fast as SciPy's `expit`."""
    with np.errstate(over="ignore", under="ignore"):
        np.exp(values, out=values)
        values += 1.0
        return np.divide(1.0, values, out=values)


class Rated(NamedTuple):
    """A network with its accuracy C, its dispersion S² and the rate of each class."""

    network: Network
    accuracy: float
    dispersion: float
    rates: Array


class LabelledRows(TrainingSet):
    """Rows of two or more classes. A network's outputs on them have shape (…, classes, rows)."""

    classes: Array

    @classmethod
    def read(cls, X: Any, y: Any, sample_weight: Any, groups: Any = None) -> Self:
        """Check a user's data. Groups of one row each count as none."""
        rows = cls.checked(X, y, sample_weight, groups=groups)
        if rows.n_groups == 1:
            raise ValueError("All rows are in one group, so none can be left out. Omit groups.")
        return replace(rows, groups=None) if rows.n_groups == len(rows) else rows

    @property
    def n_groups(self) -> int:
        """The number of independent observations: of groups, or else of rows."""
        return len(self) if self.groups is None else int(self.groups.max()) + 1

    @cached_property
    def shares(self) -> Array:
        """Each class's share of the weight."""
        return np.bincount(self.y, self.weights, len(self.classes)) / self.weights.sum()

    @cached_property
    def targets(self) -> Array:
        """The outputs asked for: 1 for a row's own class and 0 for the others."""
        return (np.arange(len(self.classes))[:, None] == self.y).astype(float)

    def margins(self, outputs: Array) -> Array:
        """How far each row's own class is ahead of its best rival."""
        cells, without_own = self._own_class
        own = outputs.reshape(*outputs.shape[:-2], -1).take(cells, axis=-1)
        return own - (outputs + without_own).max(axis=-2)

    @cached_property
    def _own_class(self) -> tuple[Array, Array]:
        return self.y * len(self) + np.arange(len(self)), np.where(self.targets, -np.inf, 0).astype(
            "f4"
        )

    def rates(self, hits: Array) -> Array:
        """Each class's weighted mean of `hits`; NaN for a class without rows."""
        membership = (self.targets * self.weights).T
        # A product for each network, since one for all would round by the size of the batch.
        sums = (hits[..., None, :].astype(float) @ membership)[..., 0, :]
        with np.errstate(invalid="ignore"):
            return np.minimum(sums / membership.sum(axis=0), 1.0)

    def objectives(self, rates: Array, objective: Objective = "dispersion") -> Array:
        """Turn class rates of shape (networks, classes) into two objectives for each network."""
        accuracy, second = _accuracy_and_dispersion(rates, self.shares)
        if objective == "minimum_sensitivity":
            second = np.nanmin(rates, axis=1)
        return np.column_stack([accuracy, second])

    def trade_offs(self, rates: Array) -> Array:
        """Return the non-dominated (C, S²) among networks' class rates, by rising C."""
        # Rounded, because equal counts of hits summed in another order differ in the last bit.
        pairs = self.objectives(rates).round(12)
        return np.unique(moocore.filter_dominated(pairs, maximise=[True, False]), axis=0)

    def front(self, rates: Array, network: Callable[[int], Network]) -> tuple[list[Rated], int]:
        """Pick the networks that trade accuracy against the worst class, by its rising rate.

        The first of the candidates' `rates` is the answer's, which stays, and whose place is
        returned too. `network` makes the candidate of a given number.
        """
        accuracy, worst = self.objectives(rates, "minimum_sensitivity").round(12).T
        best = np.flatnonzero(moocore.is_nondominated(np.c_[worst, accuracy], maximise=True))
        kept: list[int] = []
        for index in (best := best[worst[best].argsort()]):
            if not kept or worst[index] >= worst[kept[-1]] + _LEAST_GAIN or index == best[-1]:
                kept.append(index)
        kept = [0, *(i for i in kept if (worst[i], accuracy[i]) != (worst[0], accuracy[0]))]
        kept.sort(key=lambda index: (worst[index], -accuracy[index]))
        pairs = self.objectives(rates).tolist()
        return [Rated(network(i), pairs[i][0], pairs[i][1], rates[i]) for i in kept], kept.index(0)


def elm_goal(objective: Objective, fairness: float = 1.0) -> Goal:
    """Order by C − fairness·S², or by the mean of C and MS in which MS weighs `fairness`."""
    if objective == "dispersion":
        return Goal((1, -1), names=("C", "S2"), fold=partial(_fold, weight=-fairness, total=1))
    return Goal((1, 1), names=("C", "MS"), fold=partial(_fold, weight=fairness, total=1 + fairness))


def _fold(objectives: Array, weight: float, total: float) -> Array:
    return (objectives[:, 0] + weight * objectives[:, 1]) / total
