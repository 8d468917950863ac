"""The memetic response surface: evolution searches the terms, and a local search fits them."""

from collections.abc import Mapping
from functools import partial
from math import log
from typing import Annotated, Any, Literal

import numpy as np
from deap.base import Toolbox
from numpy.typing import ArrayLike

from evoframe._support.arrays import Array
from evoframe._support.limits import require_memory
from evoframe._support.parameters import Count, Natural, NonNegative, Range, check_value
from evoframe.core.genome.numeric import Block, Genome
from evoframe.core.goal import Goal
from evoframe.core.state import Result
from evoframe.operators import (
    cross_and_mutate,
    grown_models,
    keep_best,
    local_search,
    mix_terms,
    tournament,
)
from evoframe.operators.crossover import PRESENT
from evoframe.problems.base import Problem
from evoframe.problems.surface.front import models_by_size
from evoframe.problems.surface.model import FrontRow, Polynomial, Surface
from evoframe.problems.surface.search import FittedModel, Search, Term
from evoframe.problems.training import Task, TrainingSet

Degree = Annotated[int, Range(1, 12)] | Literal["auto"]

_AUTO_DEGREE = 4
_TERMS_PER_EQUATION = 40
_MOST_TERMS = 150  # by default, constants aside
_SEARCH_ROWS = (2_000, 20_000)  # the search sees this many at least, and at most
_SEARCH_CELLS = 2_000_000
_LARGEST_INPUT = 1e6


def _cost_as_score(objectives: Array) -> Array:
    return -objectives.sum(axis=1)


class MemeticSurfaceProblem(Problem):
    """A sparse polynomial whose terms are evolved and whose coefficients are fitted.

    The objectives are the deviance and the price of the terms, and their sum is minimised. The
    genome is a row of slots, each a dual gene with its equation and its monomial's factors.

    Parameters
    ----------
    X : array of shape (rows, inputs)
        Numeric and already scaled, with indicators as 0 and 1. On a large table the search sees
        a sample of the rows, and `decode` refits on all of them.
    y : array of shape (rows,)
    degree : int or "auto"
        The highest degree offered; "auto" is 4. Higher degrees cost more.
    simplicity : float
        Multiplies every price: above 1 for simpler models, below 1 for richer ones.
    max_terms : int, optional
        For all equations together, constants included. By default 40 for each equation.
    task : {"classification", "regression"}
        Two classes give log-odds, more give softmax scores, and regression uses squared error.
    sample_weight : array of shape (rows,), optional
    groups : array of shape (inputs,), optional
        Equal for the indicators of one category, which are then never multiplied.
    seed : int
        For the sample of rows, and for `front`.
    """

    goal = Goal((-1, -1), names=("deviance", "price"), fold=_cost_as_score)
    deterministic = True
    strategy = "mu_plus_lambda"
    population_size = 8
    generations = 6

    def __init__(
        self,
        X: ArrayLike,
        y: ArrayLike,
        *,
        degree: int | Literal["auto"] = "auto",
        simplicity: float = 1.0,
        max_terms: int | None = None,
        task: Task = "classification",
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        seed: int = 0,
    ) -> None:
        check_value("degree", degree, Degree)
        check_value("simplicity", simplicity, NonNegative)
        check_value("max_terms", max_terms, Count | None)
        check_value("seed", seed, Natural)
        self._data = data = TrainingSet.checked(X, y, sample_weight, task)
        self._seed = seed
        n_inputs = data.X.shape[1]
        groups = np.arange(n_inputs) if groups is None else np.asarray(groups)
        if groups.shape != (n_inputs,):
            raise ValueError(f"groups must have one entry for each of the {n_inputs} inputs.")
        if data.X.size and max(data.X.max(), -data.X.min()) > _LARGEST_INPUT:
            raise ValueError("X must be scaled, or its products overflow. Standardise its columns.")
        sample = data.subsample(int(np.clip(_SEARCH_CELLS // (n_inputs + 1), *_SEARCH_ROWS)), seed)
        n_slots = _count_slots(max_terms, sample)
        require_memory(
            len(sample.y) * (n_inputs * 32 + n_slots * 64) + n_slots**2 * 32,
            f"A search over {n_inputs:,} inputs with up to {n_slots:,} terms",
            "Use fewer columns or classes, or lower max_terms.",
        )
        degree = _AUTO_DEGREE if degree == "auto" else degree
        self._search = Search(sample, groups, degree, n_slots, simplicity)
        self.genome = _slots(n_slots, data.n_equations, degree, n_inputs)

    def evaluate(self, genes: Array) -> Array:
        return np.array([self._search.objectives(self.terms(row)) for row in genes])

    def terms(self, genes: Array) -> dict[Term, float]:
        """Read one row of genes: each present (equation, monomial), with its coefficient."""
        slots = genes.reshape(len(self.genome.blocks), -1)
        present = slots[:, slots[0] >= PRESENT]
        terms: dict[Term, float] = {}
        shapes = present[2:].T.astype(int).tolist()
        for coefficient, (equation, *factors) in zip(present[1].tolist(), shapes, strict=True):
            term = (equation, tuple(sorted(factor for factor in factors if factor >= 0)))
            terms[term] = terms.get(term, 0.0) + coefficient
        return terms

    def genes(self, terms: Mapping[Term, float]) -> Array:
        """Write terms as one row of genes, leaving out any for which there is no slot."""
        slots = self.genome.low.reshape(len(self.genome.blocks), -1).copy()
        slots[1] = 0
        ordered = {**self._search.constants, **dict(sorted(terms.items()))}
        for slot, ((equation, monomial), coefficient) in zip(
            slots.T, ordered.items(), strict=False
        ):
            slot[: 3 + len(monomial)] = (1, coefficient, equation, *monomial)
        return slots.ravel()

    def model(self, terms: Mapping[Term, float]) -> FittedModel:
        """Fit terms, starting from the coefficients that they have."""
        return FittedModel(self._search, terms)

    def decode(self, individual: Any) -> Surface:
        """Return the individual's surface, refitted on all rows if the search saw a sample."""
        return self._surface(self.terms(super().decode(individual)))

    def front(self, result: Result) -> list[FrontRow]:
        """Return the best surface at each size, up to a few beyond the run's own choice."""
        rows = self.genome.to_array([result.best, *result.population])
        chosen, *others = (self.model(self.terms(genes)) for genes in rows)
        models = models_by_size(chosen, others, self.model({}), np.random.default_rng(self._seed))
        return [self._row(self._surface(one.coefficient_of), one is chosen) for one in models]

    def parts(self) -> dict[str, Any]:
        return {
            "individual": partial(grown_models, problem=self),
            "mate": partial(mix_terms, problem=self),
            "mutate": partial(local_search, problem=self),
        }

    def recipe(self, toolbox: Toolbox, strategy: str) -> None:
        if strategy == "mu_plus_lambda":
            toolbox.register("vary", cross_and_mutate, cxpb=0.5, mutpb=1.0)
            toolbox.register("select", tournament)
            toolbox.register("survive", keep_best, distinct=True)

    def _surface(self, terms: Mapping[Term, float]) -> Surface:
        data = self._data
        coefficients = np.array(list(terms.values()))
        if data is not self._search.data:
            coefficients = self._search.solve_on(data, terms).coefficients
        constant = np.array([not monomial for _, monomial in terms])
        value_of = dict(
            zip(terms, coefficients * data.spread + constant * data.centre, strict=True)
        )
        polynomials = []
        for equation in range(data.n_equations):
            own = sorted((m for e, m in terms if e == equation), key=lambda m: (len(m), m))
            polynomials.append(
                Polynomial(tuple(own), np.array([value_of[equation, m] for m in own]))
            )
        return Surface(tuple(polynomials), data.classes, data.X.shape[1])

    def _row(self, surface: Surface, chosen: bool) -> FrontRow:
        return FrontRow(surface, surface.n_terms, *_scores(surface, self._data), chosen)


def _scores(surface: Surface, data: TrainingSet) -> tuple[float, float]:
    """The mean loss and the error of a surface on the training rows."""
    outputs = surface.decision_function(data.X)
    if data.classes is None:
        squares = float(
            np.average((outputs - data.centre - data.y * data.spread) ** 2, weights=data.weights)
        )
        return squares, squares**0.5
    scores = np.column_stack([np.zeros(len(outputs)), outputs]) if outputs.ndim == 1 else outputs
    losses = np.logaddexp.reduce(scores, axis=1) - scores[np.arange(len(scores)), data.y]
    loss, error = np.average(
        [losses, scores.argmax(axis=1) != data.y], axis=1, weights=data.weights
    )
    return float(loss), float(error)


def _count_slots(max_terms: int | None, data: TrainingSet) -> int:
    n_equations = data.n_equations
    if max_terms is None:
        max_terms = min(_TERMS_PER_EQUATION * n_equations, _MOST_TERMS + 2 * n_equations)
    elif max_terms < n_equations:
        raise ValueError(
            f"max_terms={max_terms} is less than the {n_equations} constants, one for each class. "
            "It counts the terms of all equations together: raise it."
        )
    # Among many inputs, a few chance ones can fit a few rows exactly.
    rows_per_term = max(2.0, log(data.X.shape[1]))
    return min(max_terms, n_equations + max(int(len(data.y) / rows_per_term), 1))


def _slots(n_slots: int, n_equations: int, degree: int, n_inputs: int) -> Genome:
    """The first slots are pinned to the equations' constants. A factor of −1 stands for none."""
    slots = np.arange(n_slots)
    pinned = slots < n_equations
    return Genome(
        Block("selectors", n_slots, pinned, 1),
        Block("coefficients", n_slots),
        Block(
            "equations", n_slots, slots * pinned, np.minimum(slots, n_equations - 1), integer=True
        ),
        *(
            Block(f"factor_{i + 1}", n_slots, -1, np.where(pinned, -1, n_inputs - 1), integer=True)
            for i in range(degree)
        ),
        interleaved=True,
    )
