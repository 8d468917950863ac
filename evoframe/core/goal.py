"""What a problem optimises, and how its objectives fold into one number."""

from collections.abc import Callable, Sequence

import numpy as np

from evoframe._support.annotations import Array


class Goal:
    """The objectives of a problem: their directions, their names, and how they rank individuals.

    Parameters
    ----------
    weights : sequence of float
        One for each objective, as in DEAP: 1 maximises and −1 minimises.
    names : sequence of str, optional
        Labels for the logbook, by which an operator can also ask for an objective.
    fold : callable, optional
        Turns objectives of shape (n, m) into n scores, the greater the better. A score of −inf
        marks an individual that ranks last under every strategy. With several objectives and no
        fold, individuals have no order.

    Examples
    --------
    >>> goal = Goal((1, -1), names=("C", "S2"), fold=lambda f: f[:, 0] - f[:, 1])
    >>> goal.score(np.array([[0.75, 0.25]])).tolist()
    [0.5]
    """

    def __init__(
        self,
        weights: Sequence[float] = (-1.0,),
        *,
        names: Sequence[str] | None = None,
        fold: Callable[[Array], Array] | None = None,
    ) -> None:
        self.weights = tuple(float(weight) for weight in weights)
        self.names = tuple(names or (f"f{i + 1}" for i in range(len(self.weights))))
        self.fold = fold
        if not self.weights or not all(abs(weight) > 0 for weight in self.weights):
            raise ValueError("Give one weight for each objective: 1 maximises, −1 minimises.")
        if len(self.names) != len(self.weights):
            raise ValueError(f"Give one name for each of the {len(self.weights)} objectives.")
        self._factors, self.signs = np.array(self.weights), np.sign(self.weights)

    @property
    def ordered(self) -> bool:
        """Whether any two individuals can be compared by one number."""
        return self.fold is not None or len(self.weights) == 1

    def score(self, objectives: Array) -> Array:
        """Fold rows of objectives into scores: greater is better, and a NaN gives −inf."""
        if self.fold is not None:
            scores = np.asarray(self.fold(objectives), dtype=float)
            if scores.shape != (len(objectives),):
                raise ValueError("A goal's fold must return one number for each row it is given.")
        elif self.ordered:
            return np.fmax(objectives[:, 0] * self.signs[0], -np.inf)
        else:
            scores = np.zeros(len(objectives))
        if np.count_nonzero(failed := np.isnan(objectives)):
            scores = np.where(failed.any(axis=1), np.nan, scores)
        return np.fmax(scores, -np.inf)

    def reported(self, score: float) -> float:
        """Turn a score into the problem's own terms, where a cost is a cost again, or back."""
        return float(score if self.fold is not None else score * self.signs[0])

    def __repr__(self) -> str:
        return f"Goal({self.weights}, names={self.names})"
