"""What rows left out say before the search: which link, how much to shrink, how much to select."""

from collections.abc import Sequence
from math import comb, log
from typing import NamedTuple

import numpy as np
from scipy.special import logit, softmax

from evoframe.problems.surface.basis import polynomial_terms
from evoframe.problems.surface.fitted import FittedModel
from evoframe.problems.surface.losses import SquaredLoss, penalty
from evoframe.problems.surface.model import mean_of
from evoframe.problems.surface.search import EXPECTED, LEFT_OUT_CHARGE, Search, Space, Terms

_LINK_MARGIN = 2.0  # in deviance: a plain sum is easier to read
_MOST_DENSE_TERMS = 400
_MOST_QUADRATIC_ROWS = 100
_QUADRATIC_MARGIN = 2.0
_DESIGN_LEVELS = 7
_RIDGES = 300 / 3.0 ** np.arange(8)
# Before any rows are seen: the likeliest ridge and the spread of its logarithm, by `dispersed`.
_RIDGE_PRIOR = {False: (5.0, 1.0), True: (10.0, 1.5)}
_SHARES = np.linspace(0.01, 0.99, 50)
_SHARE_PRIOR = 5.0  # columns were collected because they might matter
_LEAST_SHARE = 0.005
_LEAST_PRICE = (0.4, 2.0)
_LOG_MARGINS = (0.0, 4.0)
_CLASS_LENGTH, _LEAST_CLASS_LENGTH = 0.25, 330.0
_LONG_MODEL = 12  # in a shorter one, the price of length has kept little out
_TOLERATED_LOSS = {False: 0.06, True: 0.04}  # deviance a row beside the dense model, by `dispersed`
_FEW_STEPS = 24
_DISCOUNT, _DISCOUNTED_STEPS = 0.4, 25


class DenseFit(NamedTuple):
    """A model with every term up to a degree, at the ridge that rows left out favour."""

    degree: int
    ridge: float
    left_out: float
    terms: Terms
    logs: bool


def prepared_search(space: Space, links: Sequence[str], seed: int) -> Search:
    """Return the search under the best of `links`, with its ridge, its prices and its starts."""
    searches = []
    for link in links:
        searches.append(search := Search(space, link))
        if space.data.groups is not None:
            search.learn_correlation(FittedModel(search, {}).fit.slopes.residuals)
        if space.shaped and space.data.n_equations == 1:
            weigh_evidence(search)
        if len(links) == 1 or space.deadline.has_passed():
            return searches[0]
    return min(searches, key=lambda search: _squared_cost(search, np.random.default_rng(seed)))


def _squared_cost(search: Search, rng: np.random.Generator) -> float:
    """Judge the search's grown start by left-out squared error, which suits any link."""
    model, data = FittedModel(search, search.starts[-1]), search.space.data
    if not search.starts[-1]:
        model = model.descended([0], rng)
        search.starts = [model.coefficient_of]
    outputs = model.left_out_outputs()
    if search.link != "identity":
        outputs = (mean_of(outputs, search.link) - 1) * (data.centre / data.spread)
    outputs = outputs.clip(data.y.min(), data.y.max() + np.ptp(data.y) / 4)
    squares = SquaredLoss().at(outputs, data.y, data.weights).deviance
    cost = search.loss.comparable(squares, len(outputs)) + model.cost - model.deviance
    return cost + _LINK_MARGIN * (search.link != "identity")


def weigh_evidence(search: Search) -> None:
    """Set the ridge and the price of main effects from a model that has them all.

    Leave-one-out error gives the ridge. Empirical Bayes then gives the share of the terms that
    matter: if it is small they are dear and little shrunk, and if it is large they are cheap, and
    the search starts from that model too. On a small design the terms of a full quadratic take
    the place of the main effects, if they predict better.
    """
    space, n_mains, n_rows = search.space, len(search.basis.mains), len(search.y)
    if not 0 < n_mains <= _MOST_DENSE_TERMS or space.deadline.has_passed():
        return
    dense = _dense_fit(search, 1, logs=False)
    if search.basis.long_tailed:
        logged = _dense_fit(search, 1, logs=True)
        if logged.left_out < dense.left_out + _LOG_MARGINS[search.link != "identity"]:
            dense = logged
    n_squares = len(set(search.basis.mains) - search.basis.indicators)
    n_quadratic = 1 + n_mains + comb(n_mains, 2) + n_squares
    if space.degree > 1 and n_quadratic <= n_rows <= _MOST_QUADRATIC_ROWS:
        quadratic = _dense_fit(search, 2, logs=False)
        # Rows that were not planned have lone corners, where a needless product goes wild.
        is_design = all(len(np.unique(column)) <= _DESIGN_LEVELS for column in space.data.X.T)
        margin = _QUADRATIC_MARGIN + (0 if is_design else len(quadratic.terms) - len(dense.terms))
        if quadratic.left_out < dense.left_out - margin:
            dense = quadratic
    search.prefers_logs |= dense.logs
    search.expect(dense.degree, dense.ridge, 0.0)
    model = FittedModel(search, dense.terms)
    if space.data.groups is not None:
        outputs = model.left_out_outputs()
        search.learn_correlation(search.loss.at(outputs, search.y, space.data.weights).residuals)
        model = FittedModel(search, dense.terms)
    free = np.array([term not in search.fixed for term in model.coefficient_of])
    if not free.any():
        return
    fit, precisions = model.fit, 1 / np.diag(model.inverse)
    effects = np.array([search.traits(one).design_effect for _, one in model.coefficient_of])
    ridges = (search.ridges(model.coefficient_of) / effects)[free]
    information = (np.maximum(precisions - fit.stiffness, 0) / fit.dispersion / effects)[free]
    scores = (fit.coefficients * precisions / fit.dispersion / effects)[free]

    # Where only a share of the terms matter, those have the variance of them all.
    shares = _SHARES[:, None]
    slab = ridges * shares
    log_factors = (scores**2 / (information + slab) - np.log1p(information / slab)) / 2
    likelihoods = np.logaddexp(np.log1p(-shares), np.log(shares) + log_factors).sum(axis=1)
    share = float(softmax(likelihoods + _SHARE_PRIOR * np.log(_SHARES)) @ _SHARES)
    occam = float(np.median(np.log1p(information / (ridges * share))))
    explained = (FittedModel(search, {}).deviance - model.deviance) / search.usual_design_effect
    least = float(np.clip(_LEAST_SHARE * explained, *_LEAST_PRICE))
    price = max(occam - 2 * logit(share), least)
    refund, length = 0.0, max(_CLASS_LENGTH * dense.left_out, _LEAST_CLASS_LENGTH)
    if search.loss.dispersed:  # a deviance of rows left out charges for each term already
        freedom = float(np.median(information / (information + ridges)))
        refund, length = LEFT_OUT_CHARGE * freedom, n_rows
    dense_deviance = _penalised_deviance(search, model)
    for relief in (1, 4, 16):  # brevity gives way, rather than lose much to the dense model
        search.expect(
            dense.degree, dense.ridge * share**0.5, price / relief - refund, length / relief
        )
        grown = _grown_in_stages(search, model.coefficient_of)
        loss = share * (_penalised_deviance(search, grown) - dense_deviance)
        is_free_to_grow = _LONG_MODEL < len(grown) < space.max_terms and not grown.out_of_time
        if loss < _TOLERATED_LOSS[search.loss.dispersed] * n_rows or not is_free_to_grow:
            break
    # Growth from the constant may find a shorter way to a short model, but not to a long one.
    search.starts = [{}] * (len(grown) <= _LONG_MODEL) + [grown.coefficient_of]
    search.best = (np.inf, {})  # the dense model may have had too many terms


def _penalised_deviance(search: Search, model: FittedModel) -> float:
    """If every term matters, its rise as terms are dropped is the loss to expect on new rows.

    A quantity's term that was picked from many is flattered by about its price, which is added.
    """
    kinds = search.inventory(model.coefficient_of).kinds
    picked = sum(
        n * search.prices.of_next(kind, 0) for kind, n in kinds.items() if kind != EXPECTED
    )
    shrinkage = penalty(search.ridges(model.coefficient_of), model.fit.coefficients)[0]
    return (
        search.loss.comparable(model.fit.slopes.deviance, len(search.y))
        + shrinkage
        + picked * search.loss.dispersed
    )


def _grown_in_stages(search: Search, dense: Terms) -> FittedModel:
    """Bend single columns before multiplying any, then grow at a discount and prune."""
    rng = np.random.default_rng(0)
    search.additive = True
    steps = [(0, (code,)) for forms in search.basis.by_form for code in forms.get("step", ())]
    # A window is two steps, neither of which pays alone.
    starts = [dense] + [dict.fromkeys(steps, 0.0)] * (0 < len(steps) <= _FEW_STEPS)
    grown = (FittedModel(search, start).pruned().descended([0], rng) for start in starts)
    additive = min(grown, key=lambda one: one.cost)
    search.additive = False
    if search.loss.dispersed:
        outputs = additive.fit.coefficients @ additive.design.values
        search.learn_noise(
            outputs, additive.fit.slopes, FittedModel(search, {}).fit.slopes.deviance
        )
    search.prices.simplicity *= _DISCOUNT
    model = FittedModel(search, additive.coefficient_of).descended([0], rng, _DISCOUNTED_STEPS)
    search.prices.simplicity = search.space.simplicity
    model = FittedModel(search, model.coefficient_of).descended([0], rng)
    return min(FittedModel(search, additive.coefficient_of), model, key=lambda one: one.cost)


def _dense_fit(search: Search, degree: int, *, logs: bool) -> DenseFit:
    basis = search.basis
    mains = [
        basis.by_form[basis.factors[code].column]["log"][0]
        if logs and code in basis.long_tailed
        else code
        for code in basis.mains
    ]
    monomials = polynomial_terms(basis, mains, degree)
    terms: Terms = {(0, monomial): 0.0 for monomial in monomials}
    centre, spread = _RIDGE_PRIOR[search.loss.dispersed]
    deviances, costs, fits = [], [], []
    for ridge in _RIDGES.tolist():
        search.expect(degree, ridge, 0.0)
        model = FittedModel(search, terms)
        fits.append(terms := model.coefficient_of)
        deviances.append(search.deviance_of(model.left_out_outputs()) / search.usual_design_effect)
        costs.append(deviances[-1] + (log(ridge / centre) / spread) ** 2)
        if costs[-1] > min(costs) + 2 or model.out_of_time:
            break
    ridge = float(np.exp(softmax(-np.array(costs) / 2) @ np.log(_RIDGES[: len(costs)])))
    best = int(np.argmin(costs))
    return DenseFit(degree, ridge, deviances[best], fits[best], logs)
