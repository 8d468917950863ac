"""The network that an extreme learning machine yields."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

_BLOCK_CELLS = 2**18  # of hidden outputs at once, which take 2 MiB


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
