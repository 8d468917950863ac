"""The evolutionary extreme learning machine, as a classifier."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from evoframe._support import escape
from evoframe.core import Result
from evoframe.estimators.base import EvolvedClassifier, Training, imputations
from evoframe.estimators.encoding.encoder import blocks
from evoframe.problems import AdaptiveELMProblem, ELMProblem, Network, Problem

ARRAYS = ("weights", "biases", "readout", "intercept")


class EvolutionaryELMClassifier(EvolvedClassifier):
    """A one-hidden-layer network, evolved to be accurate and equally so for every class.

    Differential evolution raises the accuracy C and lowers S², the dispersion of the classes'
    success rates.

    Parameters
    ----------
    method : {"adaptive", "paper"}, default="adaptive"
        ``"adaptive"`` judges networks on out-of-sample predictions within the training rows,
        and adapts their gain, ridge and class weights. ``"paper"`` is the
        method of Becerra-Alonso, Carbonero-Ruz, Martínez-Estudillo and Martínez-Estudillo.
    n_hidden : int, optional
        Hidden units. By default the number follows the data, or is 20 for the paper's method.
    fairness : float, default=1.0
        The weight of S² against C: 0 asks for accuracy alone. Adaptive only.
    class_weight : dict or "balanced", optional
        Multiplies the weight of each class's rows.
    population_size, generations : int, optional
        By default, the method's own.
    time_limit : float, optional
        Seconds after which the search stops, at the end of a generation.
    parts : dict, optional
        Toolbox parts to swap or adjust, as `evoframe.operators.configure` takes them.
    verbose : bool, default=False
        Show progress on standard error.
    random_state : int, Generator or RandomState, optional

    Attributes
    ----------
    classes_ : ndarray
    n_hidden_ : int
        Hidden units in the fitted network.
    front_ : DataFrame
        The trade-offs found, as the search measured them: ``C`` and ``S2``.
    imputed_values_, input_kinds_ : dict
        For each column, what stands in for a missing cell, and ``"number"`` or ``"category"``.
    logbook_ : deap.tools.Logbook
    stop_reason_ : str
    """

    _SCALES: ClassVar[dict[str, str]] = {"adaptive": "standard", "paper": "range"}

    def __init__(
        self,
        method: str = "adaptive",
        *,
        n_hidden: int | None = None,
        fairness: float = 1.0,
        class_weight: dict[Any, float] | str | None = None,
        population_size: int | None = None,
        generations: int | None = None,
        time_limit: float | None = None,
        parts: dict[str, Any] | None = None,
        verbose: bool = False,
        random_state: Any = None,
    ) -> None:
        self.method = method
        self.n_hidden = n_hidden
        self.fairness = fairness
        self.class_weight = class_weight
        self.population_size = population_size
        self.generations = generations
        self.time_limit = time_limit
        self.parts = parts
        self.verbose = verbose
        self.random_state = random_state

    @property
    def n_hidden_(self) -> int:
        """Hidden units in the fitted network."""
        check_is_fitted(self)
        return len(self._network.biases)

    @property
    def front_(self) -> pd.DataFrame:
        """The non-dominated pairs of accuracy and dispersion that the search found."""
        check_is_fitted(self)
        return pd.DataFrame(self._trade_offs, columns=["C", "S2"], copy=True)

    def decision_function(self, X: Any) -> np.ndarray:
        """Return the network's scores: positive for ``classes_[1]``, or a column per class."""
        table = self._table(X)
        scores = np.empty((len(table), len(self.classes_)))
        for rows in blocks(len(table), len(self._encoding.features)):
            scores[rows] = self._network.scores(self._encoding.encode(table.iloc[rows]))
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def _pose(self, training: Training, seed: int) -> Problem:
        options: dict[str, Any] = {"sample_weight": training.weights}
        if self.n_hidden is not None:
            options["n_hidden"] = self.n_hidden
        if self.method == "paper":
            return ELMProblem(training.X, training.y, **options)
        return AdaptiveELMProblem(
            training.X, training.y, fairness=self.fairness, seed=seed, **options
        )

    def _keep_model(self, problem: Any, result: Result, training: Training) -> None:
        network, trade_offs = problem.answer(result), problem.trade_offs(result)
        # A product's last bits depend on memory layout, which a model file does not record.
        arrays = {name: np.ascontiguousarray(getattr(network, name), float) for name in ARRAYS}
        self._network: Network = replace(network, **arrays)
        self._trade_offs: np.ndarray = trade_offs

    def _describe(self) -> list[str]:
        columns = list(dict.fromkeys(feature.column for feature in self._encoding.features))
        target = escape.terminal(self._target.name or "y")
        n_inputs = len(self._network.weights)
        model = (
            f"Predicts {target}: {', '.join(map(escape.terminal, self.classes_))}\n"
            f"{n_inputs:,} input{'s' * (n_inputs > 1)} from "
            f"{len(columns):,} column{'s' * (len(columns) > 1)}, "
            f"{self.n_hidden_:,} sigmoid hidden unit{'s' * (self.n_hidden_ > 1)} "
            "and a linear read-out."
        )
        pairs = "".join(f"\n    C = {c:.4f}   S² = {s2:.4f}" for c, s2 in self._trade_offs)
        front = f"Accuracy and dispersion, as the search measured them on the training rows{pairs}"
        return [model, front, *imputations(columns)]
