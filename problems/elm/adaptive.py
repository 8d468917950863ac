"""An extreme learning machine whose settings evolve, judged on rows left out of its fit."""

from functools import partial
from typing import Annotated, Any, NamedTuple

import numpy as np
from deap.base import Toolbox
from numpy.typing import ArrayLike

from evoframe._support.arrays import Array
from evoframe._support.limits import require_memory
from evoframe._support.parameters import Count, Natural, Range, check_value
from evoframe.core import Block, Genome, Result
from evoframe.metrics import _accuracy_and_dispersion
from evoframe.operators import accept_cs2, binomial, current_to_pbest_1, make_trials
from evoframe.problems.base import Problem
from evoframe.problems.elm.network import Network
from evoframe.problems.elm.objectives import dispersion_goal
from evoframe.problems.elm.readout import Ridge, moments_of
from evoframe.problems.elm.rows import Rows
from evoframe.problems.elm.units import Draw, Layer, relevance
from evoframe.problems.training import stratified_sample

_SEARCH_ROWS = 4000
_SEARCH_UNITS = 128
_ANSWER_UNITS = 1024
_ANSWER_WEIGHTS = 2**20
_REFIT_ROWS = 2048
_SOFTNESS = 0.5
_RIDGE_FACTORS = (0.2, 1.0, 5.0, 25.0)


class _Settings(NamedTuple):
    """What one individual stands for."""

    layer: Layer
    ridge: float
    class_weights: Array
    offsets: Array


class AdaptiveELMProblem(Problem):
    """Evolve how a random hidden layer is shaped, regularised and weighted by class.

    The objectives are C and S² of the leave-one-out predictions, in which a row close to the
    boundary counts as partly right. Large tables are searched on a sample of their rows, and
    networks are then fitted to all of them. The default toolbox is DE/current-to-pbest/1/bin with
    `accept_cs2`.

    The genome's blocks are ``log_gain`` and ``log_steepness`` (of the smooth and of the sharp
    units), ``log_mix`` (the sharp units' say), ``log_ridge``, ``focus`` (on the relevant inputs),
    ``balance`` (the exponent of the class weights) and ``offsets`` (one for each class's output).

    Parameters
    ----------
    X : array-like of shape (rows, inputs)
        Numeric and already standardised; indicators may stay 0 and 1.
    y : array-like of shape (rows,)
        Labels of two or more classes.
    n_hidden : int, optional
        Units in the `answer`. By default they follow the size of the data, up to 1,024.
    fairness : float
        Individuals are ordered by C − fairness·S². With 0, accuracy alone counts.
    sample_weight : array-like of shape (rows,), optional
        How much each row counts, in the read-out and in the objectives.
    seed : int
        Draws the hidden units and the sample of rows.
    """

    deterministic = True
    population_size = 16
    generations = 12

    def __init__(
        self,
        X: ArrayLike,
        y: ArrayLike,
        *,
        n_hidden: int | None = None,
        fairness: float = 1.0,
        sample_weight: ArrayLike | None = None,
        seed: int = 0,
    ) -> None:
        if n_hidden is not None:
            check_value("n_hidden", n_hidden, Count)
        check_value("fairness", fairness, Annotated[float, Range(0, 1e6)])
        check_value("seed", seed, Natural)
        self._rows = Rows.read(X, y, sample_weight)
        self._n_hidden = _suited_size(self._rows) if n_hidden is None else int(n_hidden)
        _check_room(self._rows, self._n_hidden)
        self._fairness, self._seed = float(fairness), seed
        rng = np.random.default_rng([seed, 0])
        self._sampled, self._sample = _sample(self._rows, rng)
        self._n_searched = min(self._n_hidden, _SEARCH_UNITS)
        self._relevance = relevance(self._sample, 2 * min(_SEARCH_UNITS, len(self._sample)), rng)
        self._draw = self._drawn(self._n_searched)
        self.genome = _genome(len(self._rows.classes), self._fairness)
        self.goal = dispersion_goal(self._fairness)

    def evaluate(self, genes: Array) -> Array:
        return np.array([self._objectives(self._left_out(row)) for row in genes]).reshape(-1, 2)

    def decode(self, individual: Any) -> Network:
        """Return the individual's network, of the size searched, fitted to all rows."""
        settings = self._settings(super().decode(individual), self._draw)
        fit = Ridge(*self._moments(settings), settings.ridge * settings.layer.penalties)
        return self._network(settings, fit.readout)

    def answer(self, result: Result) -> Network:
        """Return a run's best individual as a network of full size, fitted to all rows.

        It is scaled so that the softmax of its scores is a probability.
        """
        settings = self._settings(super().decode(result.best), self._drawn(self._n_hidden))
        sample = _reweighted(self._rows, settings.class_weights)[self._sampled]
        moments, hidden = self._moments(settings), settings.layer.outputs(sample.X)
        # Few units regularise by themselves, so the ridge is chosen again at full size.
        readouts, outputs = [], []
        for factor in _RIDGE_FACTORS:
            fit = Ridge(*moments, factor * settings.ridge * settings.layer.penalties)
            readouts.append(fit.readout)
            outputs.append(fit.left_out(hidden, sample) + settings.offsets[:, None])
        best = self.goal.score(np.array([self._objectives(each) for each in outputs])).argmax()
        return self._sample.calibrated(self._network(settings, readouts[best]), outputs[best])

    def trade_offs(self, result: Result) -> Array:
        """Return the non-dominated (C, S²) of a run's best individual and front, by rising C.

        Each leave-one-out prediction counts as right or wrong here, never as partly right.
        """
        genes = self.genome.to_array([result.best, *result.front])
        hits = np.array([self._sample.margins(self._left_out(row)) > 0 for row in genes])
        return self._sample.trade_offs(self._sample.rates(hits))

    def recipe(self, toolbox: Toolbox, strategy: str) -> None:
        if strategy == "de":
            toolbox.register("vary", make_trials, repair="midpoint")
            toolbox.register("donor", current_to_pbest_1, f=0.6, p=0.25)
            toolbox.register("recombine", binomial, cr=0.8)

    def parts(self) -> dict[str, Any]:
        return {"accept": partial(accept_cs2, fairness=self._fairness)}

    def _drawn(self, n_units: int) -> Draw:
        rng = np.random.default_rng([self._seed, n_units])
        return Draw(self._sample.X, n_units - n_units // 2, n_units // 2, rng)

    def _settings(self, genes: Array, draw: Draw) -> _Settings:
        gain, steepness, mix, ridge = np.exp(genes[:4])
        focus, balance = genes[4:6]
        shares = self._rows.shares
        class_weights = np.where(shares > 0, shares, 1.0) ** -balance
        layer = draw.layer(self._relevance**focus, gain, steepness, mix)
        return _Settings(layer, ridge, class_weights, np.where(shares > 0, genes[6:], -1.0))

    def _left_out(self, genes: Array) -> Array:
        layer, ridge, class_weights, offsets = self._settings(genes, self._draw)
        rows, hidden = _reweighted(self._sample, class_weights), layer.outputs(self._sample.X)
        fit = Ridge(*moments_of(hidden, rows), ridge * layer.penalties)
        return fit.left_out(hidden, rows) + offsets[:, None]

    def _objectives(self, outputs: Array) -> tuple[Array, Array]:
        # Whole hits would make a landscape of steps, and the search would chase single rows.
        margins = self._sample.margins(outputs)
        width = _SOFTNESS * margins.std() * len(margins) ** -0.2 + 1e-9
        rates = self._sample.rates(0.5 + 0.5 * np.tanh(margins / width))
        return _accuracy_and_dispersion(rates, self._sample.shares)

    def _moments(self, settings: _Settings) -> tuple[Array, Array]:
        rows, layer = _reweighted(self._rows, settings.class_weights), settings.layer
        size = len(layer.biases)
        gram, cross = np.zeros((size, size)), np.zeros((size, len(rows.classes)))
        for start in range(0, len(rows), _REFIT_ROWS):
            block = rows[start : start + _REFIT_ROWS]
            block_gram, block_cross = moments_of(layer.outputs(block.X), block)
            gram += block_gram
            cross += block_cross
        return gram, cross

    def _network(self, settings: _Settings, readout: Array) -> Network:
        weights, biases, _ = settings.layer
        intercept = readout[-1] / 2 + settings.offsets  # the constant unit gives ½
        return Network(
            weights[:, :-1].copy(), biases[:-1], readout[:-1], intercept, self._rows.classes
        )


def _genome(n_classes: int, fairness: float) -> Genome:
    reach = 0.1 * np.sqrt(np.clip(fairness, 1, 9))
    return Genome(
        Block("log_gain", 1, np.log(0.3), np.log(6)),
        Block("log_steepness", 1, np.log(2), np.log(20)),
        Block("log_mix", 1, np.log(0.01), np.log(3)),
        Block("log_ridge", 1, np.log(1e-3), np.log(30)),
        Block("focus", 1, 0, 1.5),
        Block("balance", 1, 0, 1),
        Block("offsets", n_classes, -reach, reach),
    )


def _reweighted(rows: Rows, class_weights: Array) -> Rows:
    return rows.weighted(rows.weights * class_weights[rows.codes])


def _suited_size(rows: Rows) -> int:
    affordable = max(_SEARCH_UNITS, _ANSWER_WEIGHTS // rows.X.shape[1])
    return min(4 * len(rows), _ANSWER_UNITS, affordable)


def _sample(rows: Rows, rng: np.random.Generator) -> tuple[Array | slice, Rows]:
    """Choose the rows to search on. Rare classes get more than their share, and weigh less."""
    if len(rows) <= _SEARCH_ROWS:
        return slice(None), rows
    chosen, weights = stratified_sample(rows.codes, rows.weights, _SEARCH_ROWS, rng)
    return chosen, rows[chosen].weighted(weights)


def _check_room(rows: Rows, n_hidden: int) -> None:
    n_inputs, n_classes = rows.X.shape[1], len(rows.classes)
    n_sampled = min(len(rows), _SEARCH_ROWS + n_classes)
    size = max(n_hidden, 2 * _SEARCH_UNITS)
    require_memory(
        8 * (4 * size * (size + n_inputs) + n_sampled * (3 * size + 3 * n_inputs + 10 * n_classes)),
        f"An ELM with {n_inputs:,} inputs, {n_hidden:,} units and {n_classes:,} classes",
        "Lower n_hidden, or use fewer inputs or classes.",
    )
