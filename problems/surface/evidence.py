"""What rows left out say before the search: which link, how much to shrink, how much to select."""

from collections.abc import Sequence
from math import comb, log
from typing import NamedTuple

import numpy as np
from scipy.special import logit, softmax

from evoframe.problems.surface.model import mean_of
from evoframe.problems.surface.search import (
    EXPECTED,
    LEFT_OUT_CHARGE,
    FittedModel,
    Search,
    Space,
    Terms,
)

_LINK_MARGIN = 2.0  # in deviance: a plain sum is easier to read
_MOST_DENSE_TERMS, _MOST_QUADRATIC_ROWS, _DESIGN_LEVELS, _FEW_STEPS = 400, 100, 7, 24
_RIDGES = 300 / 3.0 ** np.arange(8)
# Before any rows are seen: the likeliest ridge and the spread of its logarithm, by `dispersed`.
_RIDGE_PRIOR = {False: (5.0, 1.0), True: (10.0, 1.5)}
_SHARES = np.linspace(0.01, 0.99, 50)
_SHARE_PRIOR = 5.0  # columns were collected because they might matter
_LONG_MODEL = 12  # in a shorter one, the price of length has kept little out
_TOLERATED_LOSS = {False: 0.06, True: 0.04}  # deviance a row beside the dense model, by `dispersed`
_DISCOUNT, _DISCOUNTED_STEPS = 0.4, 25


class DenseFit(NamedTuple):
    """A model with every term up to a degree, at the ridge that rows left out favour."""

    degree: int
    ridge: float
    left_out: float
    terms: Terms


def prepared_search(space: Space, links: Sequence[str]) -> Search:
    """Return the search under the best of `links`, with its ridge, its prices and its starts."""
    searches = []
    for link in links:
        searches.append(search := Search(space, link))
        if (groups := space.data.groups) is not None:
            search.learn_correlation(FittedModel(search, {}).fit.slopes.residuals, groups)
        if space.shaped and space.data.n_equations == 1:
            weigh_evidence(search)
        if len(links) == 1 or space.deadline.has_passed():
            return searches[0]
    return min(searches, key=_squared_cost)


def _squared_cost(search: Search) -> float:
    """Judge the search's grown start by left-out squared error, which suits any link."""
    model, data = FittedModel(search, search.starts[-1]), search.space.data
    if not search.starts[-1]:
        model = model.descended([0], np.random.default_rng(0))
        search.starts = [model.coefficient_of]
    outputs = model.left_out_outputs(data.groups)
    if search.link != "identity":
        outputs = (mean_of(outputs, search.link) - 1) * (data.centre / data.spread)
    errors = data.y - outputs.clip(data.y.min(), data.y.max() + np.ptp(data.y) / 4)
    deviance = search.loss.comparable(errors**2 @ data.weights, len(errors))
    return deviance + model.cost - model.deviance + _LINK_MARGIN * (search.link != "identity")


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
    dense, basis = _dense_fit(search, 1, logs=False), space.basis
    if basis.long_tailed:
        logged = _dense_fit(search, 1, logs=True)
        if logged.left_out < dense.left_out + 2 * _LINK_MARGIN * (search.link != "identity"):
            dense, search.prefers_logs = logged, True
    n_squares = sum(not basis.entries[code].is_indicator for code in basis.mains)
    if space.degree > 1 and 1 + comb(n_mains + 1, 2) + n_squares <= n_rows <= _MOST_QUADRATIC_ROWS:
        quadratic = _dense_fit(search, 2, logs=False)
        # Rows that were not planned have lone corners, where a needless product goes wild.
        is_design = all(len(np.unique(column)) <= _DESIGN_LEVELS for column in space.data.X.T)
        margin = 2 + (0 if is_design else len(quadratic.terms) - len(dense.terms))
        if quadratic.left_out < dense.left_out - margin:
            dense, search.prefers_logs = quadratic, search.link != "identity"
    search.expect(dense.degree, dense.ridge)
    model = FittedModel(search, dense.terms)
    if (groups := space.data.groups) is not None:
        slopes = search.loss.at(model.left_out_outputs(groups), search.y, space.data.weights)
        search.learn_correlation(slopes.residuals, groups)
        model = FittedModel(search, dense.terms)
    free = np.array([term not in space.fixed for term in model.coefficient_of])
    if not free.any():
        return
    fit, precisions = model.fit, 1 / np.diag(model.inverse)
    effects = np.array([search.traits[one].design_effect for _, one in model.coefficient_of])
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
    explained = (FittedModel(search, {}).deviance - model.deviance) / search.design_effect
    least = float(np.clip(explained / 200, 0.4, 2))
    price = max(occam - 2 * logit(share), least)
    refund, length = 0.0, max(dense.left_out / 4, 330)
    if search.loss.dispersed:  # a deviance of rows left out charges for each term already
        freedom = float(np.median(information / (information + ridges)))
        refund, length = LEFT_OUT_CHARGE * freedom, n_rows
    dense_deviance, ridge = _penalised_deviance(search, model), dense.ridge * share**0.5
    for relief in (1, 4, 16):  # brevity gives way, rather than lose much to the dense model
        search.expect(dense.degree, ridge, price / relief - refund, length / relief)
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
    kinds = [search.traits[one].kind for one in model.paid] * search.loss.dispersed
    picked = search.simplicity * sum(search.kind_price(one) for one in kinds if one != EXPECTED)
    return search.loss.comparable(model.fit.deviance, len(search.y)) + model.fit.penalty + picked


def _grown_in_stages(search: Search, dense: Terms) -> FittedModel:
    """Bend single columns before multiplying any, then grow at a discount and prune."""
    rng = np.random.default_rng(0)
    search.additive = True
    steps = [(0, (code,)) for forms in search.basis.by_form for code in forms.get("step", ())]
    # A window is two steps, neither of which pays alone.
    starts = [dense] + [dict.fromkeys(steps, 0.0)] * (0 < len(steps) <= _FEW_STEPS)
    additive = min(FittedModel(search, start).pruned().descended([0], rng) for start in starts)
    search.additive = False
    if search.loss.dispersed:
        total = FittedModel(search, {}).fit.deviance
        search.learn_noise(additive.fit.coefficients @ additive.values, additive.fit.slopes, total)
    search.simplicity *= _DISCOUNT
    model = FittedModel(search, additive.coefficient_of).descended([0], rng, _DISCOUNTED_STEPS)
    search.simplicity = search.space.simplicity
    model = FittedModel(search, model.coefficient_of).descended([0], rng)
    return min(FittedModel(search, additive.coefficient_of), model)


def _dense_fit(search: Search, degree: int, *, logs: bool) -> DenseFit:
    basis = search.basis
    mains = [basis.twins.get(c, c) if logs and c in basis.long_tailed else c for c in basis.mains]
    terms: Terms = {(0, monomial): 0.0 for monomial in basis.polynomial(mains, degree)}
    centre, spread = _RIDGE_PRIOR[search.loss.dispersed]
    deviances, costs, fits = [], [], []
    for ridge in _RIDGES.tolist():
        search.expect(degree, ridge)
        model = FittedModel(search, terms)
        fits.append(terms := model.coefficient_of)
        outputs = model.left_out_outputs(search.space.data.groups)
        deviances.append(model.deviance_of(outputs) / search.design_effect)
        costs.append(deviances[-1] + (log(ridge / centre) / spread) ** 2)
        if costs[-1] > min(costs) + 2 or model.out_of_time:
            break
    ridge = float(np.exp(softmax(-np.array(costs) / 2) @ np.log(_RIDGES[: len(costs)])))
    best = int(np.argmin(costs))
    return DenseFit(degree, ridge, deviances[best], fits[best])
