"""The evolutionary extreme learning machine, as its paper has it."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Annotated, Any

import numpy as np
from deap.base import Toolbox
from numpy.typing import ArrayLike
from scipy.linalg import lapack

from evoframe import operators
from evoframe._support.annotations import Array, Count, Natural, Range, check_value
from evoframe._support.limits import require_memory
from evoframe.core import Block, Genome, Result
from evoframe.problems.base import Problem
from evoframe.problems.elm.network import (
    LabelledRows,
    Network,
    Objective,
    Rated,
    elm_goal,
    sigmoid_of_negated,
)
from evoframe.problems.training import sharpness, shuffled_classes

# How far rounding may move an output, for each unit of the sizes that magnify it.
_NEAR_TIE = {np.float32: 2.0**-22, np.float64: 1e-13}
_CONDITION_LIMIT = 1e13  # below which the normal equations serve
_CUTOFF = 1e-12  # singular values below this share of the greatest count as zero
_CACHE_CELLS = 2**18


class ELMProblem(Problem):
    """Evolve the hidden layer of a network whose read-out is the Moore–Penrose solution.

    The genome has the blocks ``weights`` (unit by unit) and ``biases``. The objectives are the
    accuracy C and the sensitivity dispersion S², ordered by C − S², and the column
    ``weight_norm`` holds the norm of the read-out. The default toolbox is the paper's:
    DE/rand/1/bin with F = 1 and CR = 0.8, and `accept_cs2`.

    Parameters
    ----------
    X : array-like of shape (rows, inputs)
        Numeric, and already scaled to about [−1, 1].
    y : array-like of shape (rows,)
        Labels of two or more classes.
    n_hidden : int
        Sigmoid units.
    weight_bound : float
        Weights and biases lie within plus and minus this.
    validation_share : float
        This share of each class is kept from the read-out, and alone decides the fitness. By
        default all rows serve for both.
    objective : {"dispersion", "minimum_sensitivity"}
        The second objective. The worst class's sensitivity is maximised, individuals are then
        ordered by the mean of the two objectives, and DE accepts greedily.
    sample_weight : array-like of shape (rows,), optional
        How much each row counts, in the read-out and in the objectives.
    groups : array-like of shape (rows,), optional
        Rows with one label, such as a patient's, stay on one side of the validation split.
    seed : int
        Draws the validation rows.

    References
    ----------
    D. Becerra-Alonso, M. Carbonero-Ruz, F. J. Martínez-Estudillo and A. C. Martínez-Estudillo,
    *A Hybrid Evolutionary Approach to Obtain Better Quality Classifiers*.

    Examples
    --------
    >>> from evoframe import evolve
    >>> X, y = [[-1, -1], [-1, 1], [1, -1], [1, 1]], ["even", "odd", "odd", "even"]
    >>> problem = ELMProblem(X, y, n_hidden=3)
    >>> result = evolve(problem.toolbox(), population_size=10, generations=5, seed=0)
    >>> problem.decode(result.best).predict(X).tolist()
    ['even', 'odd', 'odd', 'even']
    """

    deterministic = True
    population_size = 50
    generations = 50

    def __init__(
        self,
        X: ArrayLike,
        y: ArrayLike,
        *,
        n_hidden: int = 20,
        weight_bound: float = 1.0,
        validation_share: float = 0.0,
        objective: Objective = "dispersion",
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        seed: int = 0,
    ) -> None:
        check_value("n_hidden", n_hidden, Count)
        check_value("weight_bound", weight_bound, Annotated[float, Range(1e-6, 1e6)])
        check_value("validation_share", validation_share, Annotated[float, Range(0, 0.99)])
        check_value("objective", objective, Objective)
        check_value("seed", seed, Natural)
        rows = LabelledRows.read(X, y, sample_weight, groups)
        (n_rows, n_inputs), height = rows.X.shape, int(n_hidden) + 1 + len(rows.classes)
        require_memory(
            8 * (n_rows * (4 * height + 2 * n_inputs) + 3 * height**2 + 8 * height * n_inputs),
            f"An ELM with {n_hidden:,} units and {len(rows.classes):,} classes on {n_rows:,} rows",
            "Lower n_hidden, or use fewer rows or classes.",
        )
        self._n_hidden, self._objective = int(n_hidden), objective
        self._fitted, self._judged = _split(rows, validation_share, seed)
        # −Xᵀ above a row of −1, so that one product gives the exponent in the sigmoid.
        self._inputs = -np.c_[self._fitted.X, np.ones(len(self._fitted))].T.copy()
        # Many rows hold a near tie, and many units on few inputs magnify rounding.
        is_plain = n_rows <= 30_000 and not np.ptp(rows.weights) and abs(rows.X).max() < 1e6
        self._tries_single = is_plain and n_hidden <= 3 * (n_inputs + 1)
        self._longest_row = np.hypot.reduce(self._inputs).max()
        self.genome = Genome(
            Block("weights", self._n_hidden * n_inputs, -weight_bound, weight_bound),
            Block("biases", self._n_hidden, -weight_bound, weight_bound),
        )
        self.goal = elm_goal(objective)

    def evaluate(self, genes: Array) -> tuple[Array, dict[str, Array]]:
        """Return the two objectives of each row of genes, and the column ``weight_norm``."""
        rates, norms = self._measure(genes)
        return self._judged.objectives(rates, self._objective), {"weight_norm": norms}

    def decode(self, individual: Any) -> Network:
        """Return the individual's network, which scores exactly the individual's fitness."""
        return self._decoded(self.genome.to_array([individual]))

    def answer(self, result: Result) -> Network:
        """Return a run's best network, scaled so that softmax(scores) is a probability."""
        return self._calibrated(result.best)

    def trade_offs(self, result: Result) -> Array:
        """Return the non-dominated (C, S²) of a run's best and last individuals, by rising C."""
        return self._front(result)[2]

    def recipe(self, toolbox: Toolbox, strategy: str) -> None:
        """Make differential evolution the paper's: DE/rand/1/bin with the C/S² rule."""
        if strategy == "de":
            toolbox.register("vary", operators.make_trials)
            toolbox.register("donor", operators.rand_1, f=1.0)
            toolbox.register("recombine", operators.binomial, cr=0.8)
            toolbox.register("survive", operators.keep_accepted)
            if self._objective == "dispersion":
                toolbox.register("accept", operators.accept_cs2)

    def parts(self) -> dict[str, Any]:
        """Lend any strategy the C/S² rule, unless the objective is the worst class."""
        return {"accept": operators.accept_cs2} if self._objective == "dispersion" else {}

    def _front(self, result: Result) -> tuple[list[Rated], int, Array]:
        """The front among the last individuals, the answer's place in it, and the trade-offs."""
        candidates = [result.best, *result.population]
        rates = self._class_rates(self.genome.to_array(candidates))
        front, chosen = self._judged.front(rates, lambda i: self._calibrated(candidates[i]))
        return front, chosen, self._judged.trade_offs(rates)

    def _class_rates(self, genes: Array) -> Array:
        return self._measure(genes)[0]

    def _calibrated(self, individual: Any) -> Network:
        """Scale the read-out so that its softmax has the least log loss on the judged rows."""
        network, rows = self.decode(individual), self._judged
        scale = sharpness(network.scores(rows.X), rows.y, rows.weights)
        readout, intercept = scale * network.readout, scale * network.intercept
        return replace(network, readout=readout, intercept=intercept)

    def _decoded(self, genes: Array) -> Network:
        (layer,), _, (readout,), _ = next(self._solved(genes))
        parts = (layer[:, :-1].T, layer[:, -1], readout[:-1], readout[-1], self._fitted.classes)
        return Network(*(part.copy() for part in parts))

    def _solved(self, genes: Array, dtype: Any = np.float64) -> Iterator[tuple[Array, ...]]:
        """Yield layers with their outputs, read-outs and gains, as many at once as fit the cache.

        Every product and factorisation is made for one network, so none depends on its neighbours.
        """
        rows, size = self._fitted, self._n_hidden + 1
        weights = genes[:, self.genome["weights"]].reshape(len(genes), size - 1, rows.X.shape[1])
        layers = np.dstack([weights, genes[:, self.genome["biases"]]]).astype(dtype)
        height, inputs = size + len(rows.classes), self._inputs.astype(dtype, copy=False)
        step = max(1, min(len(genes), _CACHE_CELLS // (height * max(height, len(rows)))))
        # Units, a constant and the targets are stacked: one product then gives both HᵀH and HᵀY.
        stacks = np.ones((step, height, len(rows)))
        stacks[:, size:] = rows.targets
        outputs = stacks[:, :size].astype(dtype, copy=False)
        for start in range(0, len(genes), step):
            some = layers[start : start + step]
            stack, hidden = stacks[: len(some)], outputs[: len(some)]
            stack[:, : size - 1] = sigmoid_of_negated(np.matmul(some, inputs, out=hidden[:, :-1]))
            yield some, hidden, *_least_squares(stack, size, rows.weights)

    def _measure(self, genes: Array) -> tuple[Array, Array]:
        """Each network's class rates, and the norm of its read-out.

        Single precision is tried first, since without AVX-512 its exponential is four times as
        fast. Where rounding could decide a row, and on validation rows, the network is asked.
        """
        judged, unsure = self._judged, np.ones(len(genes), dtype=bool)
        hits, norms = np.empty((len(genes), len(judged)), dtype=bool), np.empty(len(genes))
        for dtype in [*_NEAR_TIE][not self._tries_single :] * (judged is self._fitted):
            tried = iter(np.flatnonzero(unsure))
            for layers, hidden, readouts, gains in self._solved(genes[unsure], dtype):
                some = [*islice(tried, len(layers))]
                margins = judged.margins(readouts.astype(dtype).swapaxes(1, 2) @ hidden)
                hits[some], norms[some] = margins > 0, np.linalg.norm(readouts, axis=(1, 2))
                sizes = self._n_hidden * norms[some]
                if dtype is np.float32:  # a unit's error reaches an output, and the read-out too
                    spreads = 1 + abs(layers).max(axis=(1, 2)) * self._longest_row / 4
                    sizes = sizes / 8 + spreads * (norms[some] + 4 * gains)
                unsure[some] = ~(abs(margins).min(axis=1) > _NEAR_TIE[dtype] * sizes)
        for at in np.flatnonzero(unsure):
            network = self._decoded(genes[[at]])
            hits[at] = network.scores(judged.X).argmax(axis=1) == judged.y
            norms[at] = np.linalg.norm([*network.readout, network.intercept])
        return judged.rates(hits), norms


def _least_squares(stacks: Array, size: int, weights: Array) -> tuple[Array, Array]:
    """Return H⁺Y and the norm of H⁺ for each stack, whose first `size` rows are Hᵀ, the rest Yᵀ."""
    scaled = stacks * np.sqrt(weights) if np.ptp(weights) else stacks
    readouts, gains = np.empty((len(stacks), size, stacks.shape[1] - size)), np.empty(len(stacks))
    for index, moments in enumerate(scaled @ scaled.swapaxes(1, 2)):
        factor, readouts[index], failed = lapack.dposv(moments[:size, :size], moments[:size, size:])
        least = 0 if failed else lapack.dpocon(factor, 1.0)[0]
        gains[index] = least**-0.5 if least > 0 else np.inf
        # No entry of HᵀH exceeds the constant's own, which bounds the matrix's norm.
        if not least * _CONDITION_LIMIT > size * moments[size - 1, size - 1]:
            hidden, targets = scaled[index, :size].T, scaled[index, size:].T
            readouts[index] = np.linalg.lstsq(hidden, targets, rcond=_CUTOFF)[0]
    return readouts, gains


def _split(
    rows: LabelledRows, validation_share: float, seed: int
) -> tuple[LabelledRows, LabelledRows]:
    """The rows that fit the read-out, at least one of each class, and those that judge it."""
    if not validation_share:
        return rows, rows
    groups = np.arange(len(rows)) if rows.groups is None else rows.groups
    # A group is stratified by the rarest of its classes.
    rarest_first = np.argsort(rows.shares[rows.y], kind="stable")
    strata = rows.y[rarest_first][np.unique(groups[rarest_first], return_index=True)[1]]
    chosen = np.zeros(len(strata), dtype=bool)
    for members in shuffled_classes(strata, np.random.default_rng(seed)):
        count = max(1, round(validation_share * len(members)))
        chosen[members[: min(count, len(members) - 1)]] = True
    if not (held_out := chosen[groups]).any():
        raise ValueError("No class has a row to spare for validation: set validation_share=0.")
    return rows[~held_out], rows[held_out]
