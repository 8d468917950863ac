"""The memetic response surface: evolution searches the terms, and a local search fits them."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property
from math import log
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from evoframe._support.arrays import Array
from evoframe._support.limits import require_memory
from evoframe._support.messages import suggest
from evoframe._support.parameters import Count, Natural, NonNegative, Range, check_value
from evoframe.core.genome import Block, Genome
from evoframe.core.result import Result
from evoframe.operators.crossover import PRESENT
from evoframe.problems.surface.basis import Basis, forced_terms
from evoframe.problems.surface.decoding import Decoder
from evoframe.problems.surface.evidence import prepared_search
from evoframe.problems.surface.extrapolation import Extrapolate, Extrapolation
from evoframe.problems.surface.factors import SHAPES
from evoframe.problems.surface.fitted import FittedModel, models_by_size
from evoframe.problems.surface.law_problem import best_law
from evoframe.problems.surface.local_search import TermProblem
from evoframe.problems.surface.model import LINK_POWERS, FrontRow, Surface
from evoframe.problems.surface.screening import Screen
from evoframe.problems.surface.search import Deadline, Search, Space, TermKey, Terms
from evoframe.problems.training import Task, TrainingSet

Degree = Annotated[int, Range(1, 12)] | Literal["auto"]
FullDegree = Annotated[int, Range(1, 12)] | None
Link = Literal["auto", "identity", "log", "poisson", "reciprocal", "sqrt"]

_AUTO_DEGREE = 4
_SEARCH_ROWS = (2_000, 20_000)  # the search sees this many at least, and at most
_SEARCH_CELLS = 2_000_000
_LARGEST_INPUT = 1e6
_LEAST_SPREAD = 0.15  # of a target over its mean; with less, a logarithm is as good as straight
_MANY_EQUATIONS, _MANY_CELLS = 8, 300_000
_TERMS_PER_EQUATION = 40
_SPARE_TERMS = 10  # beyond a linear model's
_MOST_TERMS = 150  # by default, constants aside


class MemeticSurfaceProblem(TermProblem):
    """A short equation whose terms are evolved and whose coefficients are fitted.

    The objectives are the deviance and the price of the terms, and their sum is minimised. The
    genome is a row of slots, each a dual gene with its equation and its term's factors.

    Parameters
    ----------
    X : array of shape (rows, inputs)
        Without `shapes`, numeric and already scaled, with indicators as 0 and 1. With `shapes`,
        in any units, with NaN for a missing number. On a large table the search sees a sample of
        the rows, and `decode` refits on all of them.
    y : array of shape (rows,)
    degree : int or "auto"
        The most factors in a term; "auto" is 4. More factors cost more.
    simplicity : float
        Multiplies every price: above 1 for simpler models, below 1 for richer ones.
    max_terms : int, optional
        For all equations together, constants included. By default 40 for each equation, or
        room for every input if that is more, up to about 150.
    task : {"classification", "regression"}
        Two classes give log-odds, more give softmax scores, and regression gives a mean.
    sample_weight : array of shape (rows,), optional
    groups : array of shape (inputs,), optional
        Without `shapes`: equal for the indicators of one category, which are never multiplied.
    row_groups : array of shape (rows,), optional
        Equal for rows that belong together. Terms are then chosen and shrunk for new groups.
    seed : int
        For the sample of rows, for choosing the link, and for `front`.
    shapes : collection of {"linear", "log", "hinge", "step", "levels", "missing", "power"}
        The factors on offer. With it the problem centres the columns itself, learns from rows
        left out how much to shrink and to select, and holds its surfaces near the training
        ranges. Without it, the terms are plain products of the columns.
    categories : collection of int
        With `shapes`: the columns that hold a level's number, from 0 up.
    link : {"identity", "log", "poisson", "reciprocal", "sqrt", "auto"}
        For regression, as in `Surface`.
    force : sequence of tuples of int
        Columns whose product is in every model, such as ``[(0,), (0, 2)]``.
    full_degree : int, optional
        Every term up to this degree is in every model.
    extrapolate : bool or "auto"
        With `shapes`: whether surfaces follow their equations beyond the training ranges. Under
        "auto", the rows decide how far.
    dates : collection of int
        The columns that count days. Under "auto", their trends go on at their recent slopes.

    Examples
    --------
    >>> from evoframe import evolve
    >>> X = np.random.default_rng(0).uniform(0, 100, (300, 2))
    >>> y = 5 + 2 * np.maximum(X[:, 1] - 40, 0)
    >>> problem = MemeticSurfaceProblem(X, y, task="regression", shapes=["linear", "hinge"])
    >>> result = evolve(problem.toolbox(), population_size=4, generations=2, seed=0)
    >>> problem.decode(result.best).equation()
    'y = 5 + 2·max(0, x1 − 40)'
    """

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
        row_groups: ArrayLike | None = None,
        seed: int = 0,
        shapes: Collection[str] | None = None,
        categories: Collection[int] = (),
        link: Link = "identity",
        force: Sequence[Sequence[int]] = (),
        full_degree: int | None = None,
        extrapolate: Extrapolate = "auto",
        dates: Collection[int] = (),
    ) -> None:
        check_value("degree", degree, Degree)
        check_value("simplicity", simplicity, NonNegative)
        check_value("max_terms", max_terms, Count | None)
        check_value("seed", seed, Natural)
        check_value("link", link, Link)
        check_value("full_degree", full_degree, FullDegree)
        check_value("extrapolate", extrapolate, Extrapolate)
        check_shapes(shapes)
        self._data = data = _training_set(
            X, y, sample_weight, task, row_groups, blanks=shapes is not None
        )
        self._seed, self._link, self._links = seed, link, _links(link, data)
        is_free = shapes is not None and "power" in shapes and not (force or full_degree)
        self._seeks_laws = is_free and data.classes is None and link not in ("log", "poisson")
        if link in LINK_POWERS and not self._seeks_laws:
            raise ValueError(f"link={link!r} needs the shape 'power', and no forced terms.")
        y = None if data.classes is not None else data.y * data.spread + data.centre
        self._extrapolation = Extrapolation(data.X, y, data.weights, extrapolate, dates)
        n_inputs, n_equations = data.X.shape[1], data.n_equations
        sample = data.subsample(int(np.clip(_SEARCH_CELLS // (n_inputs + 1), *_SEARCH_ROWS)), seed)
        advice = "Use fewer columns or classes, or lower max_terms."
        require_memory(len(sample.y) * n_inputs * 64, f"A search over {n_inputs:,} inputs", advice)
        if shapes is None:
            basis = Basis.of_columns(sample.X, _checked_groups(groups, data, categories))
        else:
            basis = Basis.of_shapes(data.X, sample.X, shapes, set(categories))
            n_inputs = len(basis.mains)
            self.population_size, self.generations = _budget(data)

        degree = _highest_degree(degree, force, full_degree)
        forced = forced_terms(basis, force, full_degree or 0) if force or full_degree else []
        fixed = tuple((equation, one) for one in [(), *forced] for equation in range(n_equations))
        n_slots = count_slots(max_terms, sample, n_inputs, len(fixed))
        require_memory(
            len(sample.y) * (n_inputs * 32 + n_slots * 64) + n_slots**2 * 32,
            f"A search over {n_inputs:,} inputs with up to {n_slots:,} terms",
            advice,
        )
        self._deadline = Deadline()
        screen, shaped = Screen(basis, degree), shapes is not None
        self._space = Space(
            sample, basis, screen, fixed, degree, n_slots, simplicity, shaped, self._deadline
        )
        self.genome = slot_genome(n_slots, n_equations, degree, basis.size)

    def evaluate(self, genes: Array) -> Array:
        """Return the deviance and the price of each row of genes."""
        return np.array([self._search.objectives(self.terms(row)) for row in genes])

    def terms(self, genes: Array) -> dict[TermKey, float]:
        """Read one row of genes: each present (equation, monomial), with its coefficient."""
        return dict.fromkeys(self._space.fixed, 0.0) | read_slots(self.genome, genes)

    def genes(self, terms: Terms) -> Array:
        """Write terms as one row of genes, leaving out any for which there is no slot."""
        fixed = dict.fromkeys(self._space.fixed, 0.0)
        return write_slots(self.genome, fixed | dict(sorted(terms.items())))

    def model(self, terms: Terms) -> FittedModel:
        """Fit terms, starting from the coefficients that they have."""
        return FittedModel(self._search, terms)

    def decode(self, individual: Any) -> Surface:
        """Return the individual's surface, refitted on all rows if the search saw a sample."""
        return self._decoder.surface(self.terms(super().decode(individual)))

    def front(self, result: Result) -> list[FrontRow]:
        """Return the best surface at each size, up to a few beyond the run's own choice.

        With the shape "power", a second run of the same size looks for a law, which is the
        chosen row if it costs less.
        """
        best, *rest = self.genome.to_array([result.best, *result.population])
        chosen = self.model(self.terms(best))
        others = (self.model(self.terms(genes)) for genes in rest)
        models = models_by_size(chosen, others, self.model({}), np.random.default_rng(self._seed))
        decoder = self._decoder
        rows = [decoder.front_row(decoder.surface(m.coefficient_of), m is chosen) for m in models]
        if not self._seeks_laws:
            return rows
        rival, price = rows[models.index(chosen)].surface, chosen.cost - chosen.deviance
        run = {"population_size": len(result.population), "generations": result.logbook[-1]["gen"]}
        space = replace(
            self._space, simplicity=self._space.simplicity * self._search.usual_design_effect
        )
        if not (
            law := best_law(
                rival, price, space, self._link, self._extrapolation.dates, seed=self._seed, **run
            )
        ):
            return rows
        own = decoder.front_row(decoder.held(law), True)
        shorter = [row for row in rows if row.n_terms < own.n_terms and row.loss > own.loss]
        longer = [row for row in rows if row.n_terms > own.n_terms and row.loss < own.loss]
        return [row._replace(chosen=row is own) for row in (*shorter, own, *longer)]

    def _starts(self) -> list[Terms]:
        """The terms that `grown_models` grows from. Once time is up, the best seen so far."""
        search = self._search
        if self._deadline.has_passed():
            return [search.best[1] or search.starts[-1]]
        return search.starts

    @cached_property
    def _search(self) -> Search:
        # Not in the constructor, as it takes time that a deadline must be able to cut short.
        return prepared_search(self._space, self._links, self._seed)

    @cached_property
    def _decoder(self) -> Decoder:
        return Decoder(self._search, self._data, self._extrapolation)


def check_shapes(shapes: Any) -> None:
    """Raise `ValueError` unless `shapes` is None or lists some of `SHAPES`."""
    if shapes is None:
        return
    if isinstance(shapes, str) or not isinstance(shapes, Collection) or not len(shapes):
        raise ValueError(f"shapes must be a list such as ['linear', 'log']; got {shapes!r}.")
    for shape in shapes:
        if not isinstance(shape, str) or shape not in SHAPES:
            raise ValueError(f"shapes has the unknown shape {shape!r}. {suggest(shape, SHAPES)}")


def _budget(data: TrainingSet) -> tuple[int, int]:
    """The population and generations for shaped terms. Evolution gains most on a few classes
    in a small table."""
    if data.X.size > _MANY_CELLS:
        return 2, 1
    if data.n_equations > _MANY_EQUATIONS:
        return 2, 2
    return (4, 2) if data.classes is None else (6, 4)


def _training_set(
    X: Any, y: ArrayLike, sample_weight: ArrayLike | None, task: Task, groups: Any, *, blanks: bool
) -> TrainingSet:
    if not blanks or not (blank := np.isnan(X := np.asarray(X, dtype=float))).any():
        return TrainingSet.checked(X, y, sample_weight, task, groups)
    data = TrainingSet.checked(np.where(blank, 0, X), y, sample_weight, task, groups)
    return replace(data, X=X if sample_weight is None else X[np.asarray(sample_weight) > 0])


def _checked_groups(
    groups: ArrayLike | None, data: TrainingSet, categories: Collection[int]
) -> Array:
    n_inputs = data.X.shape[1]
    groups = np.arange(n_inputs) if groups is None else np.asarray(groups)
    if groups.shape != (n_inputs,):
        raise ValueError(f"groups must have one entry for each of the {n_inputs} inputs.")
    if len(categories):
        raise ValueError("categories needs shapes. Without it, give indicators and their groups.")
    if max(data.X.max(), -data.X.min()) > _LARGEST_INPUT:
        raise ValueError("X must be scaled, or its products overflow. Standardise its columns.")
    return groups


def _highest_degree(degree: Any, force: Sequence[Sequence[int]], full_degree: int | None) -> int:
    needed = max([full_degree or 1, *map(len, force)])
    if degree != "auto" and degree < needed:
        raise ValueError(
            f"force or full_degree keeps a term of degree {needed}, which degree={degree} "
            "forbids. Raise degree, or leave it at 'auto'."
        )
    return max(_AUTO_DEGREE, needed) if degree == "auto" else degree


def _links(link: str, data: TrainingSet) -> list[str]:
    """The links to choose among."""
    if link == "identity" or (link == "auto" and data.classes is not None):
        return ["identity"]
    if data.classes is not None:
        raise ValueError(f"link={link!r} is for task='regression'. Classes always get log-odds.")
    y = data.y * data.spread + data.centre
    possible = data.centre > 0 and y.min() >= -1e-12 * np.ptp(y)
    if link != "auto" and not possible:
        raise ValueError(
            f"link={link!r} needs a target that is never negative, and not always zero; its "
            f"lowest value is {y.min():g}. Use link='identity'."
        )
    if link != "auto":
        return ["identity" if link in LINK_POWERS else link]
    if not possible or data.spread < _LEAST_SPREAD * data.centre or not np.ptp(y):
        return ["identity"]
    is_count = np.abs(y - y.round()).max() < 1e-6 and y.min() < 10
    return ["identity", "poisson" if is_count else "log"]


def count_slots(max_terms: int | None, data: TrainingSet, n_inputs: int, n_fixed: int) -> int:
    """The most terms that a model may have, of which `n_fixed` are constants or forced."""
    n_equations = data.n_equations
    if max_terms is None:
        max_terms = max(_TERMS_PER_EQUATION * n_equations, n_inputs + _SPARE_TERMS)
        max_terms = min(max_terms, _MOST_TERMS + 2 * n_equations)
        max_terms += n_fixed - n_equations
    elif max_terms < n_equations:
        raise ValueError(
            f"max_terms={max_terms} is less than the {n_equations} constants, one for each class. "
            "It counts the terms of all equations together: raise it."
        )
    elif max_terms < n_fixed:
        raise ValueError(
            f"max_terms={max_terms} is less than the {n_fixed} terms that force and full_degree "
            "keep, constants included. Raise it, or keep fewer."
        )
    # Among many inputs, a few chance ones can fit a few rows exactly.
    rows_per_term = max(2.0, log(max(n_inputs, 1)))
    return min(max_terms, max(n_equations + max(int(len(data.y) / rows_per_term), 1), n_fixed))


def slot_genome(n_slots: int, n_equations: int, degree: int, n_factors: int) -> Genome:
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
            Block(f"factor_{i + 1}", n_slots, -1, np.where(pinned, -1, n_factors - 1), integer=True)
            for i in range(degree)
        ),
        interleaved=True,
    )


def read_slots(genome: Genome, genes: Array) -> dict[TermKey, float]:
    slots = np.asarray(genes).reshape(len(genome.blocks), -1)
    present = slots[:, slots[0] >= PRESENT]
    terms: dict[TermKey, float] = {}
    shapes = present[2:].T.astype(int).tolist()
    for coefficient, (equation, *factors) in zip(present[1].tolist(), shapes, strict=True):
        term = (equation, tuple(sorted(factor for factor in factors if factor >= 0)))
        terms[term] = terms.get(term, 0.0) + coefficient
    return terms


def write_slots(genome: Genome, terms: Terms) -> Array:
    slots = genome.low.reshape(len(genome.blocks), -1).copy()
    slots[1] = 0
    for slot, ((equation, monomial), coefficient) in zip(slots.T, terms.items(), strict=False):
        slot[: 3 + len(monomial)] = (1, coefficient, equation, *monomial)
    return slots.ravel()
