"""An extreme learning machine whose settings evolve, judged on rows left out of its fit."""

from dataclasses import replace
from functools import partial
from typing import Annotated, Any

import numpy as np
from deap.base import Toolbox
from numpy.typing import ArrayLike

from evoframe._support.annotations import Array, Count, Natural, Range, check_value
from evoframe._support.limits import require_memory
from evoframe.core import Block, Genome, Result
from evoframe.operators import accept_cs2, binomial, current_to_pbest_1, make_trials
from evoframe.problems.base import Problem
from evoframe.problems.elm import ensemble
from evoframe.problems.elm.layers import Draw, Ridge, moments_of, relevance, whitening
from evoframe.problems.elm.network import LabelledRows, Network, Objective, Rated, elm_goal

_SEARCH_ROWS = 4000
_SEARCH_UNITS = 128
_ANSWER_UNITS = 1024
_ANSWER_WEIGHTS = 2**20
_SOFTNESS = 0.5
_FOCUS, _BALANCE = 4, 5  # the places of these genes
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
        check_value("n_hidden", n_hidden, Count | None)
        check_value("fairness", fairness, Annotated[float, Range(0, 1e6)])
        check_value("seed", seed, Natural)
        check_value("objective", objective, Objective)
        self._rows = LabelledRows.read(X, y, sample_weight, groups)
        self._sizes = _layer_sizes(self._rows, n_hidden)
        _check_room(self._rows, sum(self._sizes))
        self._fairness, self._seed, self._objective = float(fairness), seed, objective
        rng = np.random.default_rng([seed, 0])
        self._sampled, self._sample = self._rows.stratified_sample(_SEARCH_ROWS, rng)
        self._relevance = relevance(self._sample, 2 * min(_SEARCH_UNITS, len(self._sample)), rng)
        self._draw = self._drawn(min(self._sizes[0], _SEARCH_UNITS))
        self.genome = _genome(self._sample, self._fairness)
        self.goal = elm_goal(objective, self._fairness)

    def evaluate(self, genes: Array) -> Array:
        """Return the two objectives of each row of genes."""
        return self._sample.objectives(self._class_rates(genes), self._objective)

    def decode(self, individual: Any) -> Network:
        """Return the individual's network, of the size searched, fitted to all rows."""
        genes = super().decode(individual)
        layer, ridge, offsets = self._settings(genes, self._draw)
        moments = ensemble.moments_in_blocks(layer, self._balanced(self._rows, genes[_BALANCE]))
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
        hits = np.array([self._margins(row) > 0 for row in genes])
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

    def _front(self, result: Result) -> tuple[list[Rated], int, Array]:
        """The answer among variants that favour the worst class, its place, and the trade-offs."""
        sample = self._sample
        network, scores = ensemble.joined(self._members(super().decode(result.best)), sample)
        path, expected = ensemble.for_worst_class(scores, sample)
        if self._objective == "dispersion":
            chosen = ensemble.for_dispersion(scores, sample, self._fairness)
        else:
            chosen = path[self.goal.score(sample.objectives(expected, self._objective)).argmax()]
        offsets = np.vstack([chosen, path])
        rates = [sample.rates((scores.T + each).argmax(axis=1) == sample.y) for each in offsets]
        intercepts = network.intercept + offsets
        front, place = sample.front(
            np.array(rates), lambda index: replace(network, intercept=intercepts[index])
        )
        return front, place, sample.trade_offs(np.array([one.rates for one in front]))

    def _members(self, genes: Array) -> list[ensemble.Member]:
        """Fit the networks that the answer joins."""
        evolved, *steep = self._sizes
        fit = partial(ensemble.fit_member, sampled=self._sampled, judge=self._sample)
        layer, ridge, _ = self._settings(genes, self._drawn(evolved), self._whitening(genes))
        rows = self._balanced(self._rows, genes[_BALANCE])
        # Few units regularise by themselves, so the ridge is chosen again at full size.
        members = [fit(layer, ridge * _RIDGE_FACTORS, rows, hinge=True)]
        for size in steep:
            rng = np.random.default_rng([self._seed, size, 1])
            draw = Draw(self._sample.X, 0, size, rng, paired=True)
            layer = draw.layer(self._relevance**_STEEP_FOCUS, steepness=_STEEPNESS)
            rows = self._balanced(self._rows, _STEEP_BALANCE)
            members.append(fit(layer, _STEEP_RIDGES * (len(rows) / rows.n_groups), rows))
        return members

    def _whitening(self, genes: Array) -> Array | None:
        """The matrix that turns the smooth units, if it helps a small network of these settings."""
        sample, rows = self._sample, self._balanced(self._sample, genes[_BALANCE])
        if sample.X.shape[1] > _WHITENED_INPUTS:
            return None
        draw = self._drawn(min(self._sizes[0], _TRIAL_UNITS))

        def error(turn: Array | None) -> float:
            layer, ridge, _ = self._settings(genes, draw, turn)
            member = ensemble.fit_member(layer, ridge * _RIDGE_FACTORS, rows, slice(None), sample)
            return ensemble.squared_error(member.left_out, sample)

        return min(None, whitening(sample), key=error)

    def _drawn(self, n_units: int) -> Draw:
        rng = np.random.default_rng([self._seed, n_units])
        return Draw(self._sample.X, n_units - n_units // 2, n_units // 2, rng)

    def _settings(self, genes: Array, draw: Draw, turn: Array | None = None) -> tuple[Any, ...]:
        """The layer, the ridge and the offsets that some genes stand for."""
        gain, steepness, mix, ridge = np.exp(genes[:4])
        layer = draw.layer(self._relevance ** genes[_FOCUS], gain, steepness, mix, turn)
        return layer, ridge, np.where(self._rows.shares > 0, genes[self.genome["offsets"]], -1.0)

    def _balanced(self, rows: LabelledRows, balance: float) -> LabelledRows:
        """Weigh each row by its class's share to the power of −balance."""
        return rows.weighted(rows.weights * self._rows.shares[rows.y] ** -balance)

    def _margins(self, genes: Array) -> Array:
        """By how much each row of the sample is predicted right when it is left out."""
        layer, ridge, offsets = self._settings(genes, self._draw)
        rows, hidden = self._balanced(self._sample, genes[_BALANCE]), layer.outputs(self._sample.X)
        fit = Ridge(*moments_of(hidden, rows), ridge * layer.penalties)
        return rows.margins(fit.left_out(hidden, rows) + offsets[:, None])

    def _class_rates(self, genes: Array) -> Array:
        margins = np.reshape([self._margins(row) for row in genes], (-1, len(self._sample)))
        # Whole hits would make a landscape of steps, and the search would chase single rows.
        widths = _SOFTNESS * margins.std(axis=1, keepdims=True) * len(self._sample) ** -0.2 + 1e-9
        return self._sample.rates(0.5 + 0.5 * np.tanh(margins / widths))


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


def _layer_sizes(rows: LabelledRows, n_hidden: int | None) -> list[int]:
    """The units of each network in the answer. A long table gains more from a single one."""
    joins = len(rows) <= _SEARCH_ROWS
    if n_hidden is None:
        affordable = max(_SEARCH_UNITS, _ANSWER_WEIGHTS // rows.X.shape[1])
        return [min(4 * len(rows), _ANSWER_UNITS, affordable)] * (1 + joins)
    half = int(n_hidden) // 2
    return [int(n_hidden) - half, half] if joins and half >= _ANSWER_UNITS // 2 else [int(n_hidden)]


def _check_room(rows: LabelledRows, n_hidden: int) -> None:
    n_inputs, n_classes = rows.X.shape[1], len(rows.classes)
    n_sampled = min(len(rows), _SEARCH_ROWS + n_classes)
    size = max(n_hidden, 2 * _SEARCH_UNITS)
    require_memory(
        8 * (4 * size * (size + n_inputs) + n_sampled * (3 * size + 3 * n_inputs + 10 * n_classes)),
        f"An ELM with {n_inputs:,} inputs, {n_hidden:,} units and {n_classes:,} classes",
        "Lower n_hidden, or use fewer inputs or classes.",
    )
