"""An extreme learning machine whose settings evolve, judged on rows left out of its fit."""

from dataclasses import replace
from functools import partial
from typing import Annotated, Any

import numpy as np
from deap.base import Toolbox
from numpy.typing import ArrayLike

from evoframe._support.arrays import Array
from evoframe._support.limits import require_memory
from evoframe._support.parameters import Count, Natural, Range, check_value
from evoframe.core import Block, Genome, Result
from evoframe.operators import accept_cs2, binomial, current_to_pbest_1, make_trials
from evoframe.problems.base import Problem
from evoframe.problems.elm.answer import (
    Member,
    fit_member,
    for_dispersion,
    for_worst_class,
    joined,
    moments_in_blocks,
)
from evoframe.problems.elm.network import Network
from evoframe.problems.elm.objectives import (
    LabelledRows,
    NetworkFront,
    Objective,
    elm_goal,
    front_among,
    objectives_of,
)
from evoframe.problems.elm.readout import Ridge, moments_of
from evoframe.problems.elm.units import Draw, relevance, whitening
from evoframe.problems.training import stratified_sample

_SEARCH_ROWS = 4000
_SEARCH_UNITS = 128
_ANSWER_UNITS = 1024
_ANSWER_WEIGHTS = 2**20
_SOFTNESS = 0.5
_RIDGE_FACTORS = np.array([25.0, 5.0, 1.0, 0.2, 0.04])
_WHITENED_INPUTS = 500
_TRIAL_UNITS = 256  # on which whitening is tried
# The answer's second network, whose steep units on two inputs each act together like a forest.
_STEEPNESS, _STEEP_FOCUS, _STEEP_BALANCE = 20.0, 0.2, 0.3
_STEEP_RIDGES = np.array([5.0, 1.0, 0.25, 0.05, 0.01])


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
        Units in the `answer`. By default they follow the size of the data, up to 2,048.
    fairness : float
        Individuals are ordered by C − fairness·S². With 0, accuracy alone counts.
    sample_weight : array-like of shape (rows,), optional
        How much each row counts, in the read-out and in the objectives.
    groups : array-like of shape (rows,), optional
        Rows with one label, such as a patient's, are left out together.
    seed : int
        Draws the hidden units and the sample of rows.
    objective : {"dispersion", "minimum_sensitivity"}
        The second objective. The worst class's rate MS is maximised, individuals are then ordered
        by (C + fairness·MS) / (1 + fairness), and DE accepts greedily.

    Examples
    --------
    >>> from evoframe import evolve
    >>> X = np.random.default_rng(0).normal(size=(200, 2))
    >>> problem = AdaptiveELMProblem(X, X[:, 0] * X[:, 1] > 0, n_hidden=50)
    >>> result = evolve(problem.toolbox(), population_size=8, generations=3, seed=0)
    >>> problem.answer(result).predict([[1, 1], [1, -1]]).tolist()
    [True, False]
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
        groups: ArrayLike | None = None,
        seed: int = 0,
        objective: Objective = "dispersion",
    ) -> None:
        if n_hidden is not None:
            check_value("n_hidden", n_hidden, Count)
        check_value("fairness", fairness, Annotated[float, Range(0, 1e6)])
        check_value("seed", seed, Natural)
        check_value("objective", objective, Objective)
        self._rows = LabelledRows.read(X, y, sample_weight, groups)
        self._sizes = _layer_sizes(self._rows, n_hidden)
        _check_room(self._rows, sum(self._sizes))
        self._fairness, self._seed, self._objective = float(fairness), seed, objective
        rng = np.random.default_rng([seed, 0])
        self._sampled, self._sample = _sample(self._rows, rng)
        self._relevance = relevance(self._sample, 2 * min(_SEARCH_UNITS, len(self._sample)), rng)
        self._draw = self._drawn(min(self._sizes[0], _SEARCH_UNITS))
        self.genome = _genome(self._sample, self._fairness)
        self.goal = elm_goal(objective, self._fairness)

    def evaluate(self, genes: Array) -> Array:
        """Return the two objectives of each row of genes."""
        return objectives_of(self._class_rates(genes), self._sample.shares, self._objective)

    def decode(self, individual: Any) -> Network:
        """Return the individual's network, of the size searched, fitted to all rows."""
        layer, ridge, by_class, offsets = self._settings(super().decode(individual), self._draw)
        moments = moments_in_blocks(layer, _reweighted(self._rows, by_class))
        readout = Ridge(*moments, ridge * layer.penalties).readout
        weights, biases = layer.weights[:, :-1].copy(), layer.biases[:-1]
        intercept = readout[-1] / 2 + offsets  # the constant unit gives ½
        return Network(weights, biases, readout[:-1], intercept, self._rows.classes)

    def answer(self, result: Result) -> Network:
        """Return the network of full size that a run's best individual shapes, fitted to all rows.

        Its classes' offsets are set anew for the objective. The softmax of its scores is a
        probability, which leans toward rare classes as far as those offsets do.
        """
        rows, chosen, _ = self._front(result)
        return rows[chosen].network

    def trade_offs(self, result: Result) -> Array:
        """Return the non-dominated (C, S²) of a run's best individual and front, by rising C.

        Each leave-one-out prediction counts as right or wrong here, never as partly right.
        """
        genes = self.genome.to_array([result.best, *result.front])
        hits = np.array([self._sample.margins(self._left_out(row)) > 0 for row in genes])
        return self._sample.trade_offs(self._sample.rates(hits))

    def recipe(self, toolbox: Toolbox, strategy: str) -> None:
        """Make differential evolution greedier, since a run has few evaluations."""
        if strategy == "de":
            toolbox.register("vary", make_trials, repair="midpoint")
            toolbox.register("donor", current_to_pbest_1, f=0.6, p=0.25)
            toolbox.register("recombine", binomial, cr=0.8)

    def parts(self) -> dict[str, Any]:
        """Return the paper's acceptance rule, unless the objective is the worst class."""
        rule = partial(accept_cs2, fairness=self._fairness)
        return {"accept": rule} if self._objective == "dispersion" else {}

    def _front(self, result: Result) -> NetworkFront:
        """The answer, and the same network with offsets that favour the worst class ever more."""
        sample = self._sample
        network, scores = joined(self._members(super().decode(result.best)), sample)
        path, expected = for_worst_class(scores, sample)
        if self._objective == "dispersion":
            chosen = for_dispersion(scores, sample, self._fairness)
        else:
            merits = self.goal.score(objectives_of(expected, sample.shares, self._objective))
            chosen = path[merits.argmax()]
        offsets = np.vstack([chosen, path])
        rates = [sample.rates((scores.T + each).argmax(axis=1) == sample.codes) for each in offsets]

        def shifted(index: int) -> Network:
            return replace(network, intercept=network.intercept + offsets[index])

        return front_among(np.array(rates), sample, shifted)

    def _members(self, genes: Array) -> list[Member]:
        """Fit the networks that the answer joins."""
        evolved, *steep = self._sizes
        fit = partial(fit_member, sampled=self._sampled, judge=self._sample)
        turn = self._whitening(genes)
        layer, ridge, by_class, _ = self._settings(genes, self._drawn(evolved), turn)
        rows = _reweighted(self._rows, by_class)
        # Few units regularise by themselves, so the ridge is chosen again at full size.
        members = [fit(layer, ridge * _RIDGE_FACTORS, rows, hinge=True)]
        for size in steep:
            rng = np.random.default_rng([self._seed, size, 1])
            draw = Draw(self._sample.X, 0, size, rng, paired=True)
            layer = draw.layer(self._relevance**_STEEP_FOCUS, steepness=_STEEPNESS)
            rows = _reweighted(self._rows, self._class_weights(_STEEP_BALANCE))
            ridges = _STEEP_RIDGES * (len(rows) / rows.n_groups)
            members.append(fit(layer, ridges, rows))
        return members

    def _whitening(self, genes: Array) -> Array | None:
        """The matrix that turns the smooth units, if it helps a small network of these settings."""
        sample = self._sample
        if sample.X.shape[1] > _WHITENED_INPUTS:
            return None
        draw = self._drawn(min(self._sizes[0], _TRIAL_UNITS))

        def error(turn: Array | None) -> float:
            layer, ridge, class_weights, _ = self._settings(genes, draw, turn)
            rows, ridges = _reweighted(sample, class_weights), ridge * _RIDGE_FACTORS
            return fit_member(layer, ridges, rows, slice(None), sample).fit.error(sample)

        return min(None, whitening(sample), key=error)

    def _drawn(self, n_units: int) -> Draw:
        rng = np.random.default_rng([self._seed, n_units])
        return Draw(self._sample.X, n_units - n_units // 2, n_units // 2, rng)

    def _settings(self, genes: Array, draw: Draw, turn: Array | None = None) -> tuple[Any, ...]:
        """The layer, the ridge, the class weights and the offsets that some genes stand for."""
        gain, steepness, mix, ridge = np.exp(genes[:4])
        focus, balance = genes[4:6]
        layer = draw.layer(self._relevance**focus, gain, steepness, mix, turn)
        offsets = np.where(self._rows.shares > 0, genes[6:], -1.0)
        return layer, ridge, self._class_weights(balance), offsets

    def _class_weights(self, balance: float) -> Array:
        shares = self._rows.shares
        return np.where(shares > 0, shares, 1.0) ** -balance

    def _left_out(self, genes: Array) -> Array:
        layer, ridge, class_weights, offsets = self._settings(genes, self._draw)
        rows, hidden = _reweighted(self._sample, class_weights), layer.outputs(self._sample.X)
        fit = Ridge(*moments_of(hidden, rows), ridge * layer.penalties)
        return fit.left_out(hidden, rows) + offsets[:, None]

    def _class_rates(self, genes: Array) -> Array:
        rates = np.array([self._soft_rates(self._left_out(row)) for row in genes])
        return rates.reshape(-1, len(self._rows.classes))

    def _soft_rates(self, outputs: Array) -> Array:
        # Whole hits would make a landscape of steps, and the search would chase single rows.
        margins = self._sample.margins(outputs)
        width = _SOFTNESS * margins.std() * len(margins) ** -0.2 + 1e-9
        return self._sample.rates(0.5 + 0.5 * np.tanh(margins / width))


def _genome(rows: LabelledRows, fairness: float) -> Genome:
    reach = 0.1 * np.sqrt(np.clip(fairness, 1, 9))
    return Genome(
        Block("log_gain", 1, np.log(0.3), np.log(6)),
        Block("log_steepness", 1, np.log(2), np.log(20)),
        Block("log_mix", 1, np.log(0.01), np.log(3)),
        Block("log_ridge", 1, np.log(1e-3), np.log(30 * len(rows) / rows.n_groups)),
        Block("focus", 1, 0, 1.5),
        Block("balance", 1, 0, 1),
        Block("offsets", len(rows.classes), -reach, reach),
    )


def _reweighted(rows: LabelledRows, class_weights: Array) -> LabelledRows:
    return rows.weighted(rows.weights * class_weights[rows.codes])


def _layer_sizes(rows: LabelledRows, n_hidden: int | None) -> list[int]:
    """The units of each network in the answer. A long table gains more from a single one."""
    joins = len(rows) <= _SEARCH_ROWS
    if n_hidden is None:
        affordable = max(_SEARCH_UNITS, _ANSWER_WEIGHTS // rows.X.shape[1])
        return [min(4 * len(rows), _ANSWER_UNITS, affordable)] * (1 + joins)
    half = int(n_hidden) // 2
    return [int(n_hidden) - half, half] if joins and half >= _ANSWER_UNITS // 2 else [int(n_hidden)]


def _sample(rows: LabelledRows, rng: np.random.Generator) -> tuple[Array | slice, LabelledRows]:
    """Choose the rows to search on. Rare classes get more than their share, and weigh less."""
    if len(rows) <= _SEARCH_ROWS:
        return slice(None), rows
    chosen, weights = stratified_sample(rows.codes, rows.weights, _SEARCH_ROWS, rng)
    return chosen, rows[chosen].weighted(weights)


def _check_room(rows: LabelledRows, n_hidden: int) -> None:
    n_inputs, n_classes = rows.X.shape[1], len(rows.classes)
    n_sampled = min(len(rows), _SEARCH_ROWS + n_classes)
    size = max(n_hidden, 2 * _SEARCH_UNITS)
    require_memory(
        8 * (4 * size * (size + n_inputs) + n_sampled * (3 * size + 3 * n_inputs + 10 * n_classes)),
        f"An ELM with {n_inputs:,} inputs, {n_hidden:,} units and {n_classes:,} classes",
        "Lower n_hidden, or use fewer inputs or classes.",
    )
