"""The response-surface paper: its dual genes, its fitness and its toolbox."""

from collections.abc import Sequence
from functools import partial
from itertools import combinations_with_replacement
from math import comb
from typing import Any

import numpy as np
from deap.base import Toolbox
from numpy.typing import ArrayLike

from evoframe import operators
from evoframe._support.annotations import Array, Count, NonNegative, Probability, check_value
from evoframe._support.limits import require_memory
from evoframe._support.messages import suggest
from evoframe.core import Block, Genome, Goal, Result
from evoframe.metrics import _accuracy_and_dispersion
from evoframe.operators.crossover import PRESENT
from evoframe.problems.base import Problem
from evoframe.problems.surface.factors import Factor
from evoframe.problems.surface.model import FrontRow, Surface, Term
from evoframe.problems.surface.scoring import Scorer, SignCounter
from evoframe.problems.training import Task, TrainingSet

_SPARSE = 0.7  # below this share of terms in use, picking them out pays
_BYTES_PER_VALUE = 20  # in both precisions, and a working copy
_BYTES_PER_TERM = 500
# 1 maximises and −1 minimises. A task's first two objectives are the paper's.
_SIGNS = {
    "classification": {"accuracy": 1, "terms": -1, "dispersion": -1, "minimum_sensitivity": 1},
    "regression": {"r2": 1, "terms": -1},
}


class ResponseSurfaceProblem(Problem):
    """A sparse polynomial, as del Castillo-Gomariz and García-Pedrajas evolve it.

    The genome has a selector and a coefficient for each monomial. By default the objectives are
    accuracy and the number of terms, and equation 4 of the paper folds them into
    ``fitness.score``; an individual with no term then ranks last. The default toolbox is the
    paper's genetic algorithm, with `weighted_blx` and `non_uniform`.

    Parameters
    ----------
    X : array of shape (rows, inputs)
        Numeric and already scaled.
    y : array of shape (rows,)
        With more than two classes the genome holds a polynomial for each, and the greatest wins.
    degree : int
        The highest degree of a term.
    beta : float
        The weight of simplicity against accuracy, from 0 to 1.
    task : {"classification", "regression"}
        Regression has R², floored at 0, in place of accuracy. Its coefficients are in standard
        deviations of `y` around its mean, so its surface always has a constant.
    sample_weight : array of shape (rows,), optional
        How much each row counts in the objectives.
    coefficient_bound : float
        Coefficients lie within plus and minus this.
    objectives : tuple of str, optional
        Any of ``"accuracy"``, ``"terms"``, ``"dispersion"`` (S²) and ``"minimum_sensitivity"``
        (the worst class rate), in the order of ``fitness.values``; or one string with commas.
        Regression has ``"r2"`` and ``"terms"``. The score is accuracy, the worst class rate or
        their mean, less S²; equation 4 then adds simplicity if the terms are named. With accuracy
        and dispersion alone, differential evolution accepts by `accept_cs2`.

    Attributes
    ----------
    terms : list of tuple
        The monomial of each dual gene, as column numbers.

    References
    ----------
    R. del Castillo-Gomariz and N. García-Pedrajas, *Classification by means of evolutionary
    response surfaces*, ESANN 2006.

    Examples
    --------
    This paper's problem, under the ELM paper's objectives and strategy:

    >>> from evoframe import evolve
    >>> X, y = [[-1, -1], [-1, 1], [1, -1], [1, 1]], ["even", "odd", "odd", "even"]
    >>> problem = ResponseSurfaceProblem(X, y, objectives=("accuracy", "dispersion"))
    >>> result = evolve(problem.toolbox("de"), population_size=20, generations=20, seed=0)
    >>> result.best.fitness.values
    (1.0, 0.0)
    """

    deterministic = True
    strategy = "ga"
    population_size = 500
    generations = 500
    dtype = np.float32  # most of a run is spent moving genes, so halve them

    def __init__(
        self,
        X: ArrayLike,
        y: ArrayLike,
        *,
        degree: int = 2,
        beta: float = 0.5,
        task: Task = "classification",
        sample_weight: ArrayLike | None = None,
        coefficient_bound: float = 1.0,
        objectives: Sequence[str] | str | None = None,
    ) -> None:
        check_value("degree", degree, Count)
        check_value("beta", beta, Probability)
        check_value("coefficient_bound", coefficient_bound, NonNegative)
        self._data = data = TrainingSet.checked(X, y, sample_weight, task)
        n_rows, n_inputs = data.X.shape
        n_terms = comb(n_inputs + int(degree), n_inputs)
        require_memory(
            n_terms * (n_rows * _BYTES_PER_VALUE + _BYTES_PER_TERM + 8 * int(degree)),
            f"The paper's method at degree {degree} on {n_inputs:,} inputs and {n_rows:,} rows",
            'Lower the degree, or use method="memetic", which never builds every term.',
        )
        self.terms = [
            term
            for order in range(degree + 1)
            for term in combinations_with_replacement(range(n_inputs), order)
        ]
        size = n_terms * data.n_equations
        self.genome = Genome(
            Block("selectors", size, 0, 1),
            Block("coefficients", size, -coefficient_bound, coefficient_bound),
            interleaved=True,
        )
        self.goal = _goal(objectives, task, beta, size)
        self._by_class = not {"dispersion", "minimum_sensitivity"}.isdisjoint(self.goal.names)
        values, columns = np.ones((n_terms, n_rows)), data.X.T
        for row, term in zip(values, self.terms, strict=True):
            for column in term:
                row *= columns[column]
        countable = task == "classification" and data.n_equations == 1 and (data.weights == 1).all()
        self._score = SignCounter(data, values, self.terms) if countable else Scorer(data, values)

    def recipe(self, toolbox: Toolbox, strategy: str) -> None:
        """Make the genetic algorithm the paper's."""
        if strategy == "ga":
            # A dual gene for each monomial: a selector in [0, 1] and a coefficient.
            toolbox.register("individual", operators.uniform_genes, problem=self)
            toolbox.register("select", operators.tournament)  # of two
            toolbox.register("mate", operators.weighted_blx)  # Figure 3, with α = 0.5
            toolbox.register("mutate", operators.non_uniform)  # b = 5
            toolbox.register("vary", operators.copy_cross_mutate)  # 20%, 60% and 20%
            toolbox.register("survive", operators.keep_offspring)

    def parts(self) -> dict[str, Any]:
        """Lend any strategy the paper's crossover and mutation, and the C/S² rule if it applies."""
        parts: dict[str, Any] = {"mate": operators.weighted_blx, "mutate": operators.non_uniform}
        if set(self.goal.names) == {"accuracy", "dispersion"}:
            parts["accept"] = operators.accept_cs2
        return parts

    def evaluate(self, genes: Array) -> Array:
        """Return a row of objectives for each row of genes."""
        measures = self._measures(genes)
        return np.array([measures[name] for name in self.goal.names], dtype=float).T

    def decode(self, individual: Any) -> Surface:
        """Return the individual's surface, which has `predict` and `equation`."""
        data = self._data
        selectors, coefficients = super().decode(individual).reshape(2, data.n_equations, -1)
        present = selectors >= PRESENT
        if data.classes is None:
            coefficients = coefficients * present * data.spread
            coefficients[0, 0] += data.centre
            present[0, 0] = True
        sums = [
            [Term(float(values[i]), (*map(Factor, self.terms[i]),)) for i in np.flatnonzero(kept)]
            for kept, values in zip(present, coefficients, strict=True)
        ]
        return Surface(sums, data.classes, data.X.shape[1])

    def front(self, result: Result) -> list[FrontRow]:
        """Return the surfaces of a run's front of trade-offs, by rising size and then error.

        At the default objectives that is the most accurate one of each size. The run's best
        individual is always among them, as the chosen one.
        """
        rest = [i for i, name in enumerate(self.goal.names) if name not in ("accuracy", "r2")]
        distinct = {
            tuple(one.fitness.values[i] for i in rest): one for one in [*result.front, result.best]
        }
        rows = (self._row(one, one is result.best) for one in distinct.values())
        return sorted(rows, key=lambda row: (row.n_terms, row.error))

    def _measures(self, genes: Array) -> dict[str, Array]:
        genes = np.asarray(genes)
        score = None if self._by_class else self._score
        if isinstance(score, SignCounter) and (counted := score.compiled(genes)):
            return {"accuracy": counted[0], "terms": counted[1]}
        coefficients, used, n_terms = self._present(genes)
        if self._data.classes is None:
            n_terms += genes[:, 0] < PRESENT
        if not self._by_class:
            merit = self._score(coefficients, used)
            return {"accuracy": merit, "r2": merit, "terms": n_terms}
        rates = self._score.class_rates(coefficients, used)
        accuracy, dispersion = _accuracy_and_dispersion(rates, self._score.membership.mean(axis=0))
        by_class = {"dispersion": dispersion, "minimum_sensitivity": np.nanmin(rates, axis=1)}
        return {"accuracy": accuracy, "terms": n_terms, **by_class}

    def _class_rates(self, genes: Array) -> Array:
        return self._score.class_rates(*self._present(genes)[:2])

    def _present(self, genes: Array) -> tuple[Array, Array, Array]:
        """Return what a scorer takes, with absent terms at zero, and each row's number of terms."""
        dual = genes.reshape(len(genes), 2, self._data.n_equations, len(self.terms))
        # Populations soon grow sparse, and then most terms are in no individual at all.
        used = (np.fmax.reduce(dual[:, 0], axis=(0, 1), initial=0) >= PRESENT).nonzero()[0]
        if len(used) < _SPARSE * len(self.terms):
            dual = dual[..., used]
        else:
            used = np.arange(len(self.terms))
        present = (dual[:, 0] >= PRESENT).astype(np.result_type(genes, np.float32))
        n_terms = np.einsum("ijk->i", present)
        return np.multiply(present, dual[:, 1], out=present), used, n_terms

    def _row(self, individual: Any, chosen: bool) -> FrontRow:
        data, surface = self._data, self.decode(individual)
        loss = error = 1 - float(self._measures(self.genome.to_array([individual]))["accuracy"][0])
        if data.classes is None:
            residuals = surface.predict(data.X) - data.centre - data.y * data.spread
            error = float(np.average(residuals**2, weights=data.weights) ** 0.5)
        return FrontRow(surface, surface.n_terms, loss, error, chosen)


def equation_4(objectives: Array, names: Sequence[str], beta: float, all_terms: int) -> Array:
    """The paper's fitness: (1 − β)·merit + β·(1 − (terms − 1) / (all terms − 1)).

    The paper's merit is accuracy. Here it is the mean of the objectives that are maximised, less
    the dispersion if that is one. Where the terms are no objective, the merit is the whole score.
    """
    columns = dict(zip(names, objectives.T, strict=True))
    terms, dispersion = columns.pop("terms", None), columns.pop("dispersion", 0)
    merit = sum(columns.values()) / len(columns) - dispersion
    if terms is None:
        return merit
    simplicity = 1 - (terms - 1) / max(all_terms - 1, 1)
    return np.where(terms > 0, (1 - beta) * merit + beta * simplicity, -np.inf)


def _goal(objectives: Sequence[str] | str | None, task: Task, beta: float, all_terms: int) -> Goal:
    """Check the names of the objectives, and return their goal."""
    signs = _SIGNS[task]
    if objectives is None:
        objectives = list(signs)[:2]
    if isinstance(objectives, str):
        objectives = [name.strip() for name in objectives.split(",")]
    if not isinstance(objectives, list | tuple):
        raise ValueError(f"objectives must be a tuple of names, such as {tuple(signs)[:2]}.")
    names = tuple(objectives)
    for name in names:
        if not isinstance(name, str) or name not in signs:
            raise ValueError(f"{name!r} is no objective for {task}. {suggest(name, signs)}")
    if len(set(names)) < len(names):
        raise ValueError(f"objectives names one twice; got {names}. Name each once.")
    if not any(signs[name] > 0 for name in names):
        raise ValueError(f"In {names}, nothing rewards a right answer. Add {next(iter(signs))!r}.")
    fold = partial(equation_4, names=names, beta=beta, all_terms=all_terms)
    return Goal([signs[name] for name in names], names=names, fold=fold)
