"""The default regressor's test RMSE over a random forest's, beside its peers'.

Each table is split five times, holding out a quarter. "greedy" is the default's first model, before
any evolution. The slow peers run only if named: --models default ebm operon --splits 1
"""

from _common import print_table

# isort: split
import numpy as np
from _holdout import encoded, mean_scores, parse_arguments
from _tables import QUANTITIES, short_name
from scipy.stats import gmean
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import RidgeCV
from sklearn.preprocessing import StandardScaler

from evoframe import ResponseSurfaceRegressor

OPERON_SECONDS = 10


def explainable_boosting():
    from interpret.glassbox import ExplainableBoostingRegressor

    return ExplainableBoostingRegressor(outer_bags=2, n_jobs=1)  # it reads categories itself


def operon():
    from pyoperon.sklearn import SymbolicRegressor

    model = SymbolicRegressor(optimizer_iterations=5, max_time=OPERON_SECONDS, n_threads=1)
    return encoded(TransformedTargetRegressor(model, transformer=StandardScaler()))


MODELS = {
    "default": ResponseSurfaceRegressor,
    "greedy": lambda: ResponseSurfaceRegressor(population_size=1, generations=0),
    "ridge": lambda: encoded(RidgeCV(np.logspace(-3, 3, 13))),
    "boosting": lambda: encoded(HistGradientBoostingRegressor()),
    "forest": lambda: encoded(RandomForestRegressor()),
    "ebm": explainable_boosting,
    "operon": operon,
}


def rows(tables, args):
    def scores(label, name):
        return mean_scores(label, MODELS[label](), name, args.splits, args.seed, args.cache)

    found = []
    for name in tables:
        forest = scores("forest", name)["squares"]
        own = [scores(label, name) for label in args.models]
        found.append([(np.sqrt(s["squares"] / forest), s["terms"], s["seconds"]) for s in own])
        yield short_name(name), *(f"{ratio:.2f}" for ratio, _, _ in found[-1])
    ratios, terms, seconds = np.transpose(found, (2, 0, 1))
    yield "Geometric mean", *(f"{one:.3f}" for one in gmean(ratios))
    if "ridge" in args.models:
        worst = (ratios / ratios[:, [args.models.index("ridge")]]).max(axis=0)
        yield "Worst table, over ridge", *(f"{one:.2f}" for one in worst)
    yield "Terms", *(f"{one:.1f}".replace("nan", "") for one in terms.mean(axis=0))
    yield "Fit, s", *(f"{one:.2f}" for one in seconds.mean(axis=0))


if __name__ == "__main__":
    args = parse_arguments(__doc__, QUANTITIES, MODELS, [*MODELS][:5], splits=5)
    for group in args.groups:
        print_table([group, *args.models], rows(QUANTITIES[group], args))
